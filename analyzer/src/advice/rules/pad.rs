//! Padding: a longer leading dimension, so that rows stop falling into the same cache sets.

use crate::advice::cost;
use crate::advice::experiment::Experiment;
use crate::advice::finding::Cause;
use crate::advice::model::{Reference, gcd};
use crate::advice::plan::{Padding, Plan, Step};
use crate::advice::proposal::Proposal;
use crate::advice::sketch::Sketch;

/// Rows conflict when their length is a multiple of this many lines.
const ALIGNED_LINES: i64 = 8;
/// A step over a multiple of so many rows, each a line longer, still meets only a set or two.
const MAX_ROWS_IN_STEP: i64 = 32;

/// The row length of one array: its shortest step of many lines, between iterations or between references.
fn row_bytes(references: &[&Reference], levels: usize, line: i64) -> Option<i64> {
    let origin = references.first()?.constant();
    let between =
        references.iter().map(|reference| (reference.constant() - origin + line / 2).div_euclid(line) * line);
    let steps = references.iter().flat_map(|reference| (0..levels).map(|level| reference.stride(level)));
    let row = steps
        .chain(between)
        .filter(|step| *step % (ALIGNED_LINES * line) == 0)
        .fold(0, |row, step| gcd(row, step.into())) as i64;
    (row > 0 && references.iter().all(|own| own.is_affine())).then_some(row)
}

/// With the access to the array that misses most.
fn padding<'e>(experiment: &'e Experiment, array: usize) -> Option<(&'e Reference, Padding)> {
    let (body, line) = (experiment.nest.body(), cost::line_bytes(experiment.cache()));
    let own: Vec<&Reference> = body.streams().filter(|reference| reference.array == Some(array)).collect();
    let (row, worst) =
        (row_bytes(&own, body.loops.len(), line)?, experiment.hot_loop().worst(own.iter().copied())?);
    // Separate blocks are placed by the allocator, and a little more length may not move them.
    let whole = &experiment.facts().arrays[array];
    let is_one_block = whole.last_address.wrapping_sub(whole.first_address) < whole.bytes;
    // An array that is read along one row at a time has no conflicts of its own.
    let keeps_to_rows = worst.stride(body.innermost()).abs() < row
        && own.iter().all(|other| (other.constant() - worst.constant()).abs() <= 2 * row);
    ((is_one_block || whole.bytes / whole.blocks.max(1) >= 4 * row as u64) && !keeps_to_rows).then_some(())?;
    let smallest_step =
        (0..body.loops.len()).map(|level| worst.stride(level).abs()).filter(|step| *step > 0).min();
    let element_bytes = i64::from(worst.size_bytes).min(smallest_step.unwrap_or(line));
    // A plane of 64 rows that each grow by a line grows by a page, and so meets the same sets as before.
    let rows = worst.stride(body.innermost()).abs() / row;
    let is_in_vain = rows > 0 && rows % MAX_ROWS_IN_STEP == 0;
    let added_bytes = if is_in_vain { element_bytes.min(line) } else { line };
    Some((worst, Padding { array, row_bytes: row, element_bytes, added_bytes }))
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    let mut arrays: Vec<usize> =
        experiment.nest.body().streams().filter_map(|reference| reference.array).collect();
    arrays.sort_unstable();
    arrays.dedup();
    let mut padded: Vec<_> = arrays.into_iter().filter_map(|array| padding(experiment, array)).collect();
    let waiting = |own: &Reference| experiment.hot_loop().waiting_cycles([own]);
    padded.sort_by(|a, b| waiting(b.0).total_cmp(&waiting(a.0)));
    let Some(&(worst_access, Padding { row_bytes: row, added_bytes: added, .. })) = padded.first() else {
        return Vec::new();
    };
    // The step has one amount for all its arrays.
    padded.retain(|(_, own)| own.added_bytes == added);
    let describe = |(_, Padding { array, row_bytes: row, element_bytes: element, .. }): &(_, Padding)| {
        let in_elements = (*element <= 8).then(|| {
            format!(" ({} -> {} elements of {element} bytes)", row / element, (row + added) / element)
        });
        format!(
            "leading dimension of {}: {row} -> {} bytes{}",
            experiment.facts().arrays[*array].name,
            row + added,
            in_elements.unwrap_or_default()
        )
    };
    let plan = Plan::of([Step::Pad(padded.iter().map(|(_, padding)| padding.clone()).collect())]);
    let (first, stride) =
        (&experiment.cache().levels()[0], worst_access.stride(experiment.nest.body().innermost()).abs());
    let step = if stride % row == 0 { stride.max(row) } else { row };
    let indexed_in = experiment.hot_loop().place_of_subscript(worst_access).function;
    vec![Proposal {
        changes_interface: indexed_in
            .zip(experiment.hot_loop().name(0).place().function)
            .is_some_and(|(a, b)| a != b),
        details: padded.iter().map(describe).collect(),
        symptom: format!("rows are {row} bytes apart, so they compete for a few cache sets"),
        causes: vec![Cause::Conflict],
        sketch: Some(Sketch::of_padding(
            [step, step / row * (row + added)].map(i64::unsigned_abs),
            first.line_bytes.into(),
            first.sets(),
        )),
        ..Proposal::new(experiment, vec![plan], worst_access)
    }]
}
