//! The columns of counts that all profiles share: whichever the trace holds.

use std::ops::Range;

use stridescope_analyzer::explore::Subject;
use stridescope_analyzer::profile::{Counts, Line};
use stridescope_store::facts::Facts;

use super::grid::Grid;
use super::session::Session;
use crate::document::{Cell, Columns, Tone};
use crate::timing::duration;
use crate::units::count;
use crate::wording::{exact_cell, miss_headings, place};

pub(super) fn count_cell(value: u64) -> Cell {
    Cell::number(value as f64, count(value)).toned(if value == 0 { Tone::Muted } else { Tone::Plain })
}

/// Empty for code that accesses nothing.
pub(super) fn stride_cell(stride_bytes: Option<i64>, counts: &Counts) -> Cell {
    match stride_bytes {
        _ if counts.accesses == 0 => Cell::default(),
        Some(bytes) => exact_cell(bytes as f64),
        None => Cell::from("varies").toned(Tone::Muted),
    }
}

/// Adds the counts that this trace has, and says which columns they fill.
pub(super) fn with_counts<'c, T: Copy>(
    columns: Columns<T>,
    facts: &Facts,
    counts: impl Fn(T) -> Option<&'c Counts>,
) -> (Columns<T>, Range<usize>) {
    let (first, has_latency) = (columns.table.columns.len(), facts.has_measurements());
    let of = |row, cell: &dyn Fn(&Counts) -> Cell| counts(row).map(cell).unwrap_or_default();
    let time = |own: &Counts| Cell::number(own.nanoseconds as f64 / 1e9, duration(own.nanoseconds));
    let mean = |own: &Counts| {
        own.measured.mean_latency_cycles().map(|cycles| count_cell(cycles.round() as u64)).unwrap_or_default()
    };
    let amount = if facts.run.cache.is_some() { "accesses" } else { "samples" };
    let columns = columns
        .right("time", |row| of(row, &time))
        .only_if(facts.run.times().is_some())
        .right(amount, |row| of(row, &|own| count_cell(own.accesses)))
        .each(miss_headings(facts, "misses"), |row, level| {
            of(row, &|own| own.misses.get(level).copied().map(count_cell).unwrap_or_default())
        })
        .right("all cycles", |row| of(row, &|own| count_cell(own.measured.latency_cycles)))
        .only_if(has_latency)
        .right("mean cycles", |row| of(row, &mean))
        .only_if(has_latency);
    let filled = first..columns.table.columns.len();
    (columns, filled)
}

/// A table's note, after a warning where its counts are not exact.
pub(super) fn basis(session: &Session, note: &str) -> String {
    match session.tables.latest().is_some_and(|tables| tables.is_estimate) {
        true => format!("Estimated from the rows that pass the filters. {note}"),
        false => note.to_owned(),
    }
}

pub(super) fn line_grid(title: &str, facts: &Facts, lines: &[Line]) -> Grid<Option<Subject>> {
    let source = |line: &Line| line.file.clone().zip(line.line);
    let name = |line: &Line| {
        source(line).map(|(file, number)| place(&file, number)).or_else(|| crate::summary::instruction(line))
    };
    let names = Columns::of(lines)
        .left("line", |line| name(line).map_or(Cell::from("no line").toned(Tone::Muted), Cell::from))
        .left("function", |line| line.function.as_deref().unwrap_or_default())
        .left("array", |line| line.array_name.as_ref().map(ToString::to_string).unwrap_or_default())
        .right("stride", |line| stride_cell(line.stride_bytes, &line.counts));
    let (columns, counted) = with_counts(names, facts, |line| Some(&line.counts));
    let subject = |line: &Line| {
        let own = source(line).map(|(file, number)| Subject::Line(file, number));
        own.or_else(|| line.function.clone().map(Subject::Function))
    };
    Grid::of(title, columns, subject).with_bars(counted)
}
