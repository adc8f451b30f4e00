//! Reads columns and tables, and says what is wrong with them.

use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Row};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::ReadError;
use crate::facts::Named;

/// In nanoseconds, 52 days. Thousands of such counts can still be added up.
pub(super) const MAX_COUNT: u64 = 1 << 52;

/// A failure before the file's name is attached.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error("{0}")]
    Invalid(String),
}

impl Fault {
    pub(super) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// False where the machine failed, and the file may well be sound.
    pub(super) fn blames_file(&self) -> bool {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, TooBig, TypeMismatch, Unknown};
        let Self::Sql(error) = self else { return true };
        error.sqlite_error_code().is_none_or(|code| {
            matches!(
                code,
                DatabaseCorrupt | NotADatabase | ConstraintViolation | TooBig | TypeMismatch | Unknown
            )
        })
    }

    pub(super) fn in_file(self, path: &Path) -> ReadError {
        let (path, cause) = (path.into(), self.to_string());
        if self.blames_file() {
            ReadError::Damaged { path, cause }
        } else {
            ReadError::Unreadable { path, cause }
        }
    }
}

/// Positions in a list of facts, by stored id.
#[derive(Default)]
pub(super) struct Indexes {
    /// The ids from 1 to this one are the first positions, as nearly all are.
    unbroken: u32,
    others: FxHashMap<i64, u32>,
}

impl Indexes {
    pub(super) fn of(&self, id: i64) -> Result<usize, Fault> {
        if (1..=self.unbroken.into()).contains(&id) {
            return Ok(id as usize - 1);
        }
        let index = self
            .others
            .get(&id)
            .ok_or_else(|| Fault::Invalid(format!("a row refers to the missing id {id}")))?;
        Ok(*index as usize)
    }

    /// The position of the fact whose id a column holds.
    pub(super) fn at(&self, row: &Row, column: usize) -> Result<usize, Fault> {
        self.of(row.get(column)?)
    }

    pub(super) fn optional_at(&self, row: &Row, column: usize) -> Result<Option<usize>, Fault> {
        optional(row, column, |row, column| self.at(row, column))
    }

    pub(super) fn push(&mut self, id: i64) {
        if self.others.is_empty() && id == i64::from(self.unbroken) + 1 {
            self.unbroken += 1;
        } else {
            self.others.insert(id, self.unbroken + self.others.len() as u32);
        }
    }
}

pub(super) fn for_each(
    db: &Connection,
    sql: &str,
    mut visit: impl FnMut(&Row) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut query = db.prepare(sql)?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

/// Loads a table with an `id` column, which becomes column 0.
pub(super) fn table<T>(
    db: &Connection,
    columns_from: &str,
    into: &mut Vec<T>,
    mut convert: impl FnMut(&Row, &Indexes) -> Result<T, Fault>,
) -> Result<Indexes, Fault> {
    let mut indexes = Indexes::default();
    for_each(db, &format!("SELECT id, {columns_from} ORDER BY id"), |row| {
        into.push(convert(row, &indexes)?);
        indexes.push(row.get(0)?);
        Ok(())
    })?;
    Ok(indexes)
}

pub(super) fn rows<T>(
    db: &Connection,
    sql: &str,
    convert: impl FnMut(&Row) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    db.prepare(sql)?.query_and_then([], convert)?.collect()
}

/// Reads a column that may be null.
pub(super) fn optional<T>(
    row: &Row,
    column: usize,
    read: impl FnOnce(&Row, usize) -> Result<T, Fault>,
) -> Result<Option<T>, Fault> {
    (row.get_ref(column)? != ValueRef::Null).then(|| read(row, column)).transpose()
}

/// A 64-bit pattern stored in SQLite's signed integer.
pub(super) fn unsigned(row: &Row, column: usize) -> Result<u64, Fault> {
    Ok(row.get(column).map(i64::cast_unsigned)?)
}

pub(super) fn count(row: &Row, column: usize) -> Result<u64, Fault> {
    let count = unsigned(row, column)?;
    if count < MAX_COUNT { Ok(count) } else { Err(Fault::invalid("a count is impossible")) }
}

pub(super) fn named<T: Named>(row: &Row, column: usize) -> Result<T, Fault> {
    let text = row.get_ref(column)?.as_str().map_err(Fault::invalid)?;
    T::from_name(text).ok_or_else(|| Fault::Invalid(format!("unknown kind `{text}`")))
}

pub(super) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T, Fault> {
    serde_json::from_str(row.get_ref(column)?.as_str().map_err(Fault::invalid)?).map_err(Fault::invalid)
}
