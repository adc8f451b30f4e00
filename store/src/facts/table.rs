//! The entries that one counter picks from, as row pointers do.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Clones share their entries.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Table(Arc<Vec<i64>>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Entries(Vec<i64>),
    /// For evenly spaced rows: runs of entries from 0, each with its length and the step to each of its entries.
    Steps {
        steps: Vec<(usize, i64)>,
    },
}

impl Table {
    pub const MAX_ENTRIES: usize = 1 << 20;

    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Deref for Table {
    type Target = [i64];

    fn deref(&self) -> &[i64] {
        &self.0
    }
}

impl FromIterator<i64> for Table {
    fn from_iter<I: IntoIterator<Item = i64>>(entries: I) -> Self {
        Self(Arc::new(entries.into_iter().collect()))
    }
}

impl From<Table> for Stored {
    fn from(table: Table) -> Self {
        let steps = Vec::from_iter(
            table.iter().scan(0, |last, own| Some(own.wrapping_sub(std::mem::replace(last, *own)))),
        );
        let steps = Vec::from_iter(steps.chunk_by(i64::eq).map(|run| (run.len(), run[0])));
        if 2 * steps.len() < table.len() { Self::Steps { steps } } else { Self::Entries(table.to_vec()) }
    }
}

impl TryFrom<Stored> for Table {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        match stored {
            Stored::Entries(entries) => Ok(Self(entries.into())),
            Stored::Steps { steps }
                if steps.iter().fold(0, |sum, run| run.0.saturating_add(sum)) <= Self::MAX_ENTRIES =>
            {
                let steps = steps.into_iter().flat_map(|(length, step)| std::iter::repeat_n(step, length));
                let add = |last: &mut i64, step: i64| {
                    *last = last.wrapping_add(step);
                    Some(*last)
                };
                Ok(steps.scan(0, add).collect())
            }
            Stored::Steps { .. } => Err("a table is too long"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_rows_are_stored_briefly_and_either_form_reads_back() {
        let rows: Table = (0..1000).map(|row| 80 * row + if row < 400 { 7 } else { i64::MAX / 2 }).collect();
        for (table, longest) in [(rows, 80), ([5, -3, 9].into_iter().collect(), 8)] {
            let text = serde_json::to_string(&table).unwrap();
            assert!(
                text.len() <= longest && serde_json::from_str::<Table>(&text).unwrap() == table,
                "{text}"
            );
        }
        assert!(serde_json::from_str::<Table>(r#"{"steps": [[99999999999, 1]]}"#).is_err());
    }
}
