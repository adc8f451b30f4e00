//! Inserts rows of plain Rust values.

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, params_from_iter};

/// A value as a column holds it. Unlike with rusqlite's own conversion, any `u64` fits, as its bit pattern.
pub(super) trait Column {
    fn value(&self) -> ValueRef<'_>;
}

macro_rules! integer_columns {
    ($($integer:ty),*) => {$(
        impl Column for $integer {
            fn value(&self) -> ValueRef<'_> {
                ValueRef::Integer(*self as i64)
            }
        }
    )*};
}
integer_columns!(bool, u8, u32, u64, usize, i64);

impl Column for &str {
    fn value(&self) -> ValueRef<'_> {
        (*self).into()
    }
}

impl Column for String {
    fn value(&self) -> ValueRef<'_> {
        self.as_str().into()
    }
}

impl Column for &[u8] {
    fn value(&self) -> ValueRef<'_> {
        (*self).into()
    }
}

impl<T: Column> Column for Option<T> {
    fn value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Null, T::value)
    }
}

/// Lets SQLite choose the id.
pub(super) const NEW_ID: &dyn Column = &None::<i64>;

/// `into` is like `REPLACE INTO sites`, and `row` has all of that table's columns. Returns the row's id.
pub(super) fn insert(db: &Connection, into: &str, row: &[&dyn Column]) -> rusqlite::Result<usize> {
    let mut statement = db.prepare_cached(&format!("{into} VALUES (?{})", ",?".repeat(row.len() - 1)))?;
    statement.execute(params_from_iter(row.iter().map(|column| ToSqlOutput::Borrowed(column.value()))))?;
    Ok(db.last_insert_rowid() as usize)
}
