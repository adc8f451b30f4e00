//! What happened to each hot loop nest, in words.

use stridescope_analyzer::compare::{Change, Comparison, Match, NestRow, Step, Vector};

use super::tables::{Item, measures_table};
use super::{grouped, long_place, named_place};
use crate::document::{Block, Section};
use crate::units::count;
use crate::wording::{left_out, listed};

fn step(step: &Step) -> String {
    format!("{} steps {} bytes instead of {}", step.array, step.after_bytes, step.before_bytes)
}

fn width(vector: &Vector) -> String {
    match vector.lanes {
        Some(lanes) => format!("{lanes} wide ({} bytes)", vector.bytes),
        None => format!("{} bytes wide", vector.bytes),
    }
}

fn vectorized(before: &Option<Vector>, after: &Option<Vector>, moves_same_data: bool) -> String {
    match (before, after) {
        (Some(before), Some(after)) => format!("vectorized {} instead of {}", width(after), width(before)),
        (None, Some(after)) if moves_same_data => {
            format!("vectorized {}, moving the same data in wider accesses", width(after))
        }
        (None, Some(after)) => format!("vectorized {}", width(after)),
        (_, None) => "no longer vectorized".into(),
    }
}

fn hoisted(loads: &[String], stores: &[String], is_undone: bool) -> String {
    let parts =
        [("loads of", loads), ("stores to", stores)].into_iter().filter(|(_, arrays)| !arrays.is_empty());
    let what = match loads == stores {
        true => format!("loads and stores of {}", listed(loads)),
        false => listed(parts.map(|(kind, arrays)| format!("{kind} {}", listed(arrays)))),
    };
    match is_undone {
        false => format!("hoisted the {what} out of the inner loop"),
        true => format!("the {what} are now repeated in the inner loop"),
    }
}

pub(super) fn described(change: &Change) -> String {
    match change {
        Change::Interchanged { order, step: own } => {
            let order = order
                .iter()
                .map(|[before, after]| format!(" from {} to {}", before.join(", "), after.join(", ")));
            let effect = own.iter().map(|own| format!(", so {}", step(own)));
            ["interchanged".into()].into_iter().chain(order).chain(effect).collect()
        }
        Change::Tiled { is_undone: false } => "tiled".into(),
        Change::Tiled { .. } => "no longer tiled".into(),
        Change::Vectorized { before, after, moves_same_data } => vectorized(before, after, *moves_same_data),
        Change::Unrolled { factor, is_undone: false } => format!("unrolled by {factor}"),
        Change::Unrolled { factor, .. } => format!("no longer unrolled by {factor}"),
        Change::Jammed { factor, is_undone: false } => format!("outer loop unrolled by {factor} and jammed"),
        Change::Jammed { factor, .. } => format!("outer loop no longer unrolled by {factor}"),
        Change::UnrolledFully { trips, is_undone: false } => {
            format!("inner loop of {trips} trips unrolled completely")
        }
        Change::UnrolledFully { trips, .. } => format!("inner loop of {trips} trips no longer unrolled"),
        Change::Fused { loops } => format!("{loops} loops fused into one"),
        Change::Distributed { loops } => format!("split into {loops} loops"),
        Change::Hoisted { loads, stores, is_undone } => hoisted(loads, stores, *is_undone),
        Change::Stack { before, after } => {
            let place = if after < before { "kept in registers" } else { "now on the stack" };
            format!("locals {place} ({} stack accesses instead of {})", count(*after), count(*before))
        }
        Change::LibraryCall { function, is_partial, is_undone } => {
            let part = if *is_partial { "partly " } else { "" };
            match is_undone {
                false => format!("{part}replaced by a library call, {function}"),
                true => format!("{part}takes the place of a library call, {function}"),
            }
        }
        Change::Restrided(own) => step(own),
        Change::Iterations { ratio } => format!("runs {ratio:.2} times as many iterations"),
        Change::Unchanged => "unchanged".into(),
        Change::SameShape => "the same shape, with other counts".into(),
        Change::Gone => "gone".into(),
        Change::New => "new".into(),
        Change::Unknown => "its statements ran in both, but only one trace has them as a hot loop".into(),
    }
}

fn sentence(changes: &[Change]) -> String {
    changes.iter().map(described).collect::<Vec<_>>().join("; ")
}

/// Where the nest is now, if that is elsewhere.
fn whereabouts(row: &NestRow, trace: usize) -> String {
    let Some((old, new)) = row.places[0].as_ref().zip(row.places[trace].as_ref()) else {
        return String::new();
    };
    match row.matched_by {
        _ if old.function == new.function && (row.matched_by == Match::Position || old.line == new.line) => {
            String::new()
        }
        Match::Position => format!(" (now {})", long_place(new)),
        Match::Arrays => format!(" (now {}, matched by its arrays)", long_place(new)),
        Match::Elimination => format!(" (taken to be {}, the only new hot loop)", long_place(new)),
    }
}

/// One sentence for each set of traces in which the same happened.
fn stories(comparison: &Comparison, row: &NestRow) -> Vec<String> {
    let changed = row.changes.iter().enumerate().filter(|(_, changes)| !changes.is_empty());
    let stories = grouped(changed.map(|(trace, changes)| {
        (sentence(changes) + &whereabouts(row, trace), &*comparison.traces[trace].label)
    }));
    let told = |(story, labels): (String, Vec<&str>)| {
        if comparison.traces.len() > 2 { format!("{}: {story}", listed(labels)) } else { story }
    };
    stories.into_iter().map(told).collect()
}

pub(super) fn section(comparison: &Comparison, limit: usize) -> Option<Section> {
    let rows: Vec<_> =
        comparison.nests.iter().filter_map(|row| Some((row, row.place()?))).take(limit).collect();
    let mut blocks = Vec::new();
    if comparison.traces.len() == 2 {
        let told = rows
            .iter()
            .map(|(row, place)| format!("{}: {}", long_place(place), stories(comparison, row).concat()));
        blocks.push(Block::List(told.collect()));
    } else {
        blocks.extend(rows.iter().flat_map(|(row, place)| {
            [Block::Heading(long_place(place)), Block::List(stories(comparison, row))]
        }));
    }
    let items: Vec<Item> =
        rows.iter().map(|(row, place)| (named_place(place), &row.measures[..], None)).collect();
    blocks.push(measures_table(comparison, "nest", &items));
    blocks.extend(left_out(comparison.nests.len(), rows.len(), "that matter less"));
    (!rows.is_empty()).then(|| Section::new("nests", "Loop nests, largest change first", blocks))
}
