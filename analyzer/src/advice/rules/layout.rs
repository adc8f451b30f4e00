//! Layout: a loop that uses a few fields of each record drags the others through the cache.

use std::ops::Range;

use stridescope_store::facts::{ArrayKind, Record};

use crate::advice::code::frames;
use crate::advice::cost;
use crate::advice::experiment::Experiment;
use crate::advice::finding::Cause;
use crate::advice::hot_loop::HotLoop;
use crate::advice::model::Reference;
use crate::advice::plan::{Plan, Split, Step, listed};
use crate::advice::proposal::Proposal;
use crate::advice::sketch::Sketch;

/// Without a record type, a longer step is more likely a column of a matrix.
const MAX_UNTYPED_STRIDE_BYTES: i64 = 256;
const MAX_PADDING_BYTES: usize = 7;

/// The start of the first record that some references reach. Records are counted from their array's start.
fn origin(hot_loop: &HotLoop, references: &[&Reference], record_bytes: u64) -> u64 {
    let (facts, lowest) =
        (hot_loop.program.facts, references.iter().map(|own| own.extent.0).min().unwrap_or(0));
    let array = references[0].array.map(|array| &facts.arrays[array]);
    let start = match array.filter(|own| facts.run.timer.is_none() || own.kind == ArrayKind::Global) {
        Some(array) if array.blocks <= 1 => array.first_address,
        // A vector that has grown lies in another block than its first.
        Some(array) => start_by_names(hot_loop, references, record_bytes, Some(array.first_address))
            .unwrap_or(array.first_address),
        None if facts.run.timer.is_some() => {
            start_by_names(hot_loop, references, record_bytes, None).unwrap_or(lowest)
        }
        None => lowest,
    };
    lowest.wrapping_sub(lowest.wrapping_sub(start) % record_bytes)
}

/// Which bytes of a record the references touch.
fn used_bytes(hot_loop: &HotLoop, references: &[&Reference], record_bytes: u64) -> Vec<bool> {
    used_from(origin(hot_loop, references, record_bytes), references, record_bytes)
}

fn used_from(origin: u64, references: &[&Reference], record_bytes: u64) -> Vec<bool> {
    let mut used = vec![false; record_bytes as usize];
    for reference in references {
        // The references of an unrolled loop share their extent.
        let address =
            if reference.is_affine() { reference.constant().cast_unsigned() } else { reference.extent.0 };
        let offset = address.wrapping_sub(origin).cast_signed().rem_euclid(record_bytes as i64) as u64;
        (offset..offset + u64::from(reference.size_bytes))
            .for_each(|byte| used[(byte % record_bytes) as usize] = true);
    }
    used
}

/// Each field's name, and its bytes with any padding after them.
fn spans(record: &Record) -> impl Iterator<Item = (&String, Range<usize>)> {
    let ends = record.fields.iter().skip(1).map(|field| field.offset_bytes).chain([record.size_bytes]);
    record
        .fields
        .iter()
        .zip(ends)
        .map(|(field, end)| (&field.name, field.offset_bytes as usize..end as usize))
}

fn count(bytes: &[bool]) -> usize {
    bytes.iter().filter(|byte| **byte).count()
}

/// Whether more of a field is unused than padding explains.
fn is_partly_used(bytes: &[bool]) -> bool {
    (1..=bytes.len().saturating_sub(MAX_PADDING_BYTES + 1)).contains(&count(bytes))
}

/// The bytes that move if every field with a used one moves whole.
fn whole_fields(record: &Record, used: &[bool]) -> Vec<bool> {
    let mut moved = used.to_vec();
    spans(record).for_each(|(_, span)| {
        moved.get_mut(span).filter(|own| is_partly_used(own)).into_iter().for_each(|own| own.fill(true))
    });
    moved
}

/// The names of the hot fields, and of the cold ones.
fn split_fields(record: &Record, used: &[bool]) -> (Vec<String>, Vec<String>) {
    let is_hot =
        |(_, span): &(_, Range<usize>)| used.get(span.clone()).is_some_and(|bytes| bytes.contains(&true));
    let (hot, cold): (Vec<_>, Vec<_>) = spans(record).partition(is_hot);
    let names = |fields: Vec<(&String, _)>| fields.into_iter().map(|(name, _)| name.clone()).collect();
    (names(hot), names(cold))
}

/// The words of the source around some accesses.
fn words_at<'s>(hot_loop: &HotLoop<'s>, references: &[&Reference]) -> Vec<&'s str> {
    let facts = hot_loop.program.facts;
    // A callee may get one member of the record, and name only that member's own.
    let lines =
        references.iter().flat_map(|own| frames(facts, hot_loop.site(own).location)).filter_map(|at| {
            Some(
                facts
                    .source_lines
                    .get(at.file.as_ref()?)?
                    .range(at.line?.saturating_sub(1)..=at.line?.saturating_add(1)),
            )
        });
    // Where the record's start is open too, any word would fit some field.
    let is_open = facts.run.timer.is_some();
    let words = |text: &'s str| {
        let is_border = |c: char| !c.is_alphanumeric() && c != '_';
        let members = text.split(['.', '>', '%']).skip(1).filter_map(move |own| own.split(is_border).next());
        members.chain(text.split(is_border).filter(move |_| !is_open))
    };
    lines.flatten().flat_map(|(_, text)| words(text)).collect()
}

/// The percentage of a record's touched fields that are among some words.
fn named(record: &Record, used: &[bool], words: &[&str]) -> usize {
    let (hot, _) = split_fields(record, used);
    hot.iter().filter(|field| words.iter().any(|word| word.eq_ignore_ascii_case(field))).count() * 100
        / hot.len().max(1)
}

/// Where a block's start is not known, a record starts where the touched fields are those that the source names. A `likely`
/// start wins a tie.
fn start_by_names(
    hot_loop: &HotLoop,
    references: &[&Reference],
    record_bytes: u64,
    likely: Option<u64>,
) -> Option<u64> {
    let (words, lowest) = (words_at(hot_loop, references), references.iter().map(|own| own.extent.0).min()?);
    let records = hot_loop.code.function.records.iter().filter(|own| own.size_bytes == record_bytes);
    let starts = records.flat_map(|record| {
        let starts = record.fields.iter().map(move |own| lowest.wrapping_sub(own.offset_bytes));
        likely.into_iter().chain(starts).map(move |start| (record, start))
    });
    let score = |(record, start): &(&Record, u64)| {
        named(record, &used_from(*start, references, record_bytes), &words)
    };
    starts.rev().max_by_key(score).map(|(_, start)| start)
}

/// The record type whose touched fields the loop's source names.
fn record_of<'s>(hot_loop: &HotLoop<'s>, references: &[&Reference], stride: u64) -> Option<&'s Record> {
    let words = words_at(hot_loop, references);
    let named = |record: &Record| named(record, &used_bytes(hot_loop, references, record.size_bytes), &words);
    let fitting = hot_loop.code.function.records.iter().filter(|record| {
        (1..=1 << 14).contains(&record.size_bytes) && stride.is_multiple_of(record.size_bytes)
    });
    // Without the source, only a sole record of exactly the right size is believed.
    let is_sole = |record: &Record| {
        words.is_empty()
            && hot_loop.program.facts.run.timer.is_none()
            && record.size_bytes == stride
            && fitting.clone().filter(|other| other.size_bytes == stride).count() == 1
    };
    fitting
        .clone()
        .filter(|record| named(record) > 0 || is_sole(record))
        .max_by_key(|record| (named(record), record.size_bytes))
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    let is_whole = !experiment.hot_loop().kernel.may_lack_outer_loop(experiment.facts());
    is_whole.then(|| proposal(experiment)).flatten().into_iter().collect()
}

fn proposal(experiment: &Experiment) -> Option<Proposal> {
    let (hot_loop, body, leaf) =
        (experiment.hot_loop(), experiment.nest.body(), experiment.nest.body().innermost());
    let line = cost::line_bytes(experiment.cache());
    // Where an outer loop fills the gaps, the order of the loops is at fault, not the layout.
    let skips_bytes = |reference: &&Reference| {
        let stride = reference.stride(leaf).abs();
        (line / 4..=1 << 14).contains(&stride)
            && (0..leaf).all(|level| !(1..stride).contains(&reference.stride(level).abs()))
    };
    let worst_access = hot_loop.worst(body.streams().filter(skips_bytes))?;
    let stride = worst_access.stride(leaf).abs();
    let is_field = |reference: &Reference| {
        reference.may_overlap(worst_access) && reference.stride(leaf) == worst_access.stride(leaf)
    };
    let fields: Vec<&Reference> = body.streams().filter(|reference| is_field(reference)).collect();
    let record = record_of(hot_loop, &fields, stride as u64);
    // Blocks that lie one step apart, and that no type describes, are the rows of an array.
    let is_rows = worst_access.array.map(|array| &experiment.facts().arrays[array]).is_some_and(|array| {
        // Samples do not show blocks.
        experiment.facts().run.timer.is_some()
            || array.blocks > 1 && array.bytes <= array.blocks.saturating_mul(stride as u64)
    });
    let record_bytes = record
        .map(|record| record.size_bytes)
        .or((stride <= MAX_UNTYPED_STRIDE_BYTES && !is_rows).then_some(stride as u64))?;
    let used = used_bytes(hot_loop, &fields, record_bytes);
    let (hot_bytes, record_bytes) = (count(&used) as i64, record_bytes as i64);
    // A loop that passes over the records once is filling or reading them, which must happen in any layout.
    let passes =
        body.run_instances * stride as f64 / (worst_access.extent.1 - worst_access.extent.0 + 1) as f64;
    (2 * hot_bytes <= record_bytes && passes >= 1.9).then_some(())?;

    // An array or a struct within the record moves whole, unless that would take too much along.
    let whole = record.map(|record| whole_fields(record, &used)).filter(|own| 2 * count(own) <= own.len());
    let (is_piecemeal, moved) = (record.is_some() && whole.is_none(), whole.unwrap_or(used));
    let names = record.map(|record| {
        let (mut hot, cold) = split_fields(record, &moved);
        for (name, _) in spans(record).filter(|(_, span)| moved.get(span.clone()).is_some_and(is_partly_used))
        {
            hot.iter_mut()
                .filter(|own| *own == name)
                .for_each(|own| *own = format!("the used part of {name}"));
        }
        (record.name.clone(), (hot, cold))
    });
    let details = match &names {
        Some((_, (hot, cold))) => {
            vec![format!("hot fields: {}", listed(hot)), format!("cold fields: {}", listed(cold))]
        }
        None => vec!["no record type of the debug information could be matched with it".into()],
    };
    let extent =
        (origin(hot_loop, &fields, record_bytes as u64), fields.iter().map(|own| own.extent.1).max()?);
    let split = Split {
        array: worst_access.array,
        extent,
        is_hot: moved,
        record: names.map(|(name, (hot, _))| (name, hot)),
    };
    Some(Proposal {
        details,
        changes_interface: is_piecemeal,
        symptom: format!("the loop uses {hot_bytes} of each record's {record_bytes} bytes"),
        causes: vec![Cause::UnusedBytes],
        sketch: Some(Sketch::of_layout(record_bytes as u64, hot_bytes as u64, line as u64)),
        ..Proposal::new(experiment, vec![Plan::of([Step::SplitRecord(split)])], worst_access)
    })
}
