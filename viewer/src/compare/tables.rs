//! The numbers side by side: totals, functions and arrays.

use stridescope_analyzer::compare::{Comparison, Measure, Trace};
use stridescope_store::facts::file_name;

use super::relative;
use crate::document::{Align, Block, Cell, Columns, Section, Table, Tone};
use crate::units::{bytes, count};
use crate::wording::{bars, capitalised, cell, exact_cell, left_out, share};

/// Smaller changes in misses are not coloured.
const MIN_TONED_CHANGE: f64 = 0.02;
const ABSENT: &str = "-";

/// A count with its change against the baseline's. Only misses are good or bad in themselves.
fn counted(value: Option<u64>, baseline: Option<u64>, unit: fn(u64) -> String, is_judged: bool) -> Cell {
    let Some(value) = value else { return ABSENT.into() };
    let before = baseline.unwrap_or(value) as f64;
    let change = relative(before, value as f64).map_or(String::new(), |change| format!(" ({change})"));
    let tone = match value as f64 - before {
        gap if !is_judged || gap.abs() <= MIN_TONED_CHANGE * before => Tone::Plain,
        ..0.0 => Tone::Good,
        _ => Tone::Bad,
    };
    Cell::number(value as f64, format!("{}{change}", unit(value))).toned(tone)
}

fn width_cell(measure: &Measure) -> Cell {
    cell(measure.bytes_per_access, |width| format!("{width:.1}"))
}

pub(super) fn totals(comparison: &Comparison) -> Option<Section> {
    let traces = &comparison.traces;
    let mut table = Table { columns: vec![(String::new(), Align::Left)], rows: Vec::new() };
    table.columns.extend(traces.iter().map(|trace| (trace.label.clone(), Align::Right)));
    let mut add = |name: &str, cell: &dyn Fn(&Trace) -> Cell| {
        let cells: Vec<Cell> = traces.iter().map(cell).collect();
        if cells.iter().any(|cell| cell.value.is_some()) {
            table.rows.push([vec![name.into()], cells].concat());
        }
    };
    let mut add_count = |name: &str, value: &dyn Fn(&Trace) -> Option<u64>, unit, is_judged| {
        add(name, &|trace| counted(value(trace), value(&traces[0]), unit, is_judged));
    };
    add_count("accesses", &|trace| trace.totals.accesses, count, false);
    add_count("to the stack", &|trace| trace.stack_accesses, count, false);
    for (level, name) in comparison.basis.levels.iter().enumerate() {
        add_count(&format!("{name} misses"), &|trace| Some(trace.totals.misses[level]), count, true);
    }
    add_count("TLB misses", &|trace| trace.totals.tlb_misses, count, true);
    add_count("instructions", &|trace| trace.instructions, count, false);
    add_count("footprint", &|trace| trace.totals.footprint_bytes, bytes, false);
    add_count("bytes moved", &|trace| trace.totals.bytes_moved, bytes, false);
    add("bytes per access", &|trace| width_cell(&trace.totals));
    let charts = comparison.basis.levels.iter().enumerate().map(|(level, name)| {
        let values = traces.iter().map(|trace| (&*trace.label, trace.totals.misses[level] as f64));
        bars(&format!("{name} misses"), "misses", values)
    });
    (!table.rows.is_empty())
        .then(|| Section::new("totals", "Totals", [Block::Table(table)].into_iter().chain(charts)))
}

/// A name, its measure in each trace, and its size in each where the last column is to show that.
pub(super) type Item<'c> = (String, &'c [Option<Measure>], Option<&'c [Option<u64>]>);

/// One row for each item in each trace.
pub(super) fn measures_table(comparison: &Comparison, noun: &str, items: &[Item]) -> Block {
    let (basis, traces) = (&comparison.basis, &comparison.traces);
    let last = if items.iter().any(|(.., sizes)| sizes.is_some()) { "size" } else { "footprint" };
    let mut names = vec![if basis.has_counts { "accesses" } else { "share" }.to_owned()];
    names.extend(basis.levels.iter().map(|level| format!("{level} misses")));
    names.extend(["B/access", "stride", last].map(String::from));
    let cells = |(_, measures, sizes): &Item, trace: usize| {
        let (baseline, measure) = (measures[0].as_ref(), measures[trace].as_ref()?);
        let mut row = vec![match basis.has_counts {
            true => counted(measure.accesses, baseline.and_then(|first| first.accesses), count, false),
            false => cell(measure.share, share),
        }];
        for (level, misses) in measure.misses.iter().enumerate() {
            let before = baseline.map(|first| first.misses[level]);
            let matters = misses.abs_diff(before.unwrap_or(0)) > traces[0].totals.misses[level] / 1000;
            row.push(counted(Some(*misses), before, count, matters));
        }
        let size = counted(sizes.map_or(measure.footprint_bytes, |sizes| sizes[trace]), None, bytes, false);
        row.extend([width_cell(measure), exact_cell(measure.stride_bytes.map(|stride| stride as f64)), size]);
        Some(row)
    };
    Columns::of(items.iter().flat_map(|item| (0..traces.len()).map(move |trace| (item, trace))))
        .left(noun, |(item, trace)| {
            Cell::from(&item.0).toned(if trace == 0 { Tone::Plain } else { Tone::Muted })
        })
        .left("trace", |(_, trace)| &traces[trace].label)
        .each(names, |(item, trace), at| {
            cells(item, trace).and_then(|row| row.into_iter().nth(at)).unwrap_or(ABSENT.into())
        })
        .block()
}

/// The table of the first items that matter, and a word on the rest.
fn listing(comparison: &Comparison, noun: &str, mut items: Vec<Item>, limit: usize) -> Option<Section> {
    let (name, all) = (format!("{noun}s"), items.len());
    items.retain(|(_, measures, _)| comparison.is_notable(measures));
    items.truncate(limit);
    let blocks = [measures_table(comparison, noun, &items)].into_iter().chain(left_out(
        all,
        items.len(),
        "that matter less",
    ));
    let title = format!("{}, largest change first", capitalised(&name));
    (!items.is_empty()).then(|| Section::new(&name, &title, blocks))
}

pub(super) fn functions(comparison: &Comparison, limit: usize) -> Option<Section> {
    let items = comparison.functions.iter().map(|row| {
        let file = row.file.as_ref().filter(|_| row.has_namesake);
        let name = file.map_or(row.name.clone(), |file| format!("{} ({})", row.name, file_name(file)));
        (name, &row.measures[..], None)
    });
    listing(comparison, "function", items.collect(), limit)
}

pub(super) fn arrays(comparison: &Comparison, limit: usize) -> Option<Section> {
    let is_sampled = !comparison.basis.has_counts;
    let items = comparison
        .arrays
        .iter()
        .map(|row| (row.name.clone(), &row.measures[..], is_sampled.then_some(&row.sizes_bytes[..])));
    listing(comparison, "array", items.collect(), limit)
}
