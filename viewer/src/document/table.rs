//! The table of every medium, and how one is built a column at a time.

use super::{Block, Tone};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Table {
    pub columns: Vec<(String, Align)>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// For media that cannot sort: a muted first cell that repeats the one above is left blank.
    pub(super) fn text_without_repeats(&self, row: usize, column: usize) -> &str {
        let Some(cell) = self.rows[row].get(column) else { return "" };
        let is_repeat = || self.rows[row - 1].first().is_some_and(|above| above.text == cell.text);
        if column == 0 && row > 0 && cell.tone == Tone::Muted && is_repeat() { "" } else { &cell.text }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    /// The exact number behind the text, for sorting and export.
    pub value: Option<f64>,
    pub tone: Tone,
}

impl Cell {
    pub(crate) fn number(value: f64, text: impl Into<String>) -> Self {
        Self { text: text.into(), value: Some(value), tone: Tone::Plain }
    }

    pub(crate) fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

impl<S: Into<String>> From<S> for Cell {
    fn from(text: S) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// A table in the making, with a row for each item.
pub(crate) struct Columns<T> {
    pub items: Vec<T>,
    pub table: Table,
}

impl<T: Copy> Columns<T> {
    pub(crate) fn of(items: impl IntoIterator<Item = T>) -> Self {
        let items = Vec::from_iter(items);
        Self { table: Table { columns: Vec::new(), rows: vec![Vec::new(); items.len()] }, items }
    }

    pub(super) fn with<C: Into<Cell>>(mut self, heading: &str, align: Align, cell: impl Fn(T) -> C) -> Self {
        self.table.columns.push((heading.into(), align));
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, item)| row.push(cell(*item).into()));
        self
    }

    pub(crate) fn left<C: Into<Cell>>(self, heading: &str, cell: impl Fn(T) -> C) -> Self {
        self.with(heading, Align::Left, cell)
    }

    pub(crate) fn right<C: Into<Cell>>(self, heading: &str, cell: impl Fn(T) -> C) -> Self {
        self.with(heading, Align::Right, cell)
    }

    /// A column of numbers for each heading, such as one for each cache level.
    pub(crate) fn each<C: Into<Cell>>(
        self,
        headings: impl IntoIterator<Item = String>,
        cell: impl Fn(T, usize) -> C,
    ) -> Self {
        headings
            .into_iter()
            .enumerate()
            .fold(self, |all, (index, heading)| all.right(&heading, |item| cell(item, index)))
    }

    /// Keeps the column that was added last only if it is wanted.
    pub(crate) fn only_if(mut self, is_wanted: bool) -> Self {
        self.table.columns.pop_if(|_| !is_wanted);
        self.table.rows.iter_mut().for_each(|row| row.truncate(self.table.columns.len()));
        self
    }

    pub(crate) fn block(self) -> Block {
        Block::Table(self.table)
    }
}
