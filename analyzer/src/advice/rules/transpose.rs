//! Transposition: a table whose columns are walked in an order that no loop of the nest can take over.

use stridescope_store::facts::{AccessType, Site};

use crate::advice::experiment::{Experiment, Prediction};
use crate::advice::finding::{Cause, Finding, Legality};
use crate::advice::model::Reference;
use crate::advice::plan::{Plan, Step, Table};
use crate::advice::proposal::Proposal;
use crate::advice::{cost, rank};
use crate::place::is_in_system_library;

const MIN_ROWS: i64 = 8;
const MIN_PICKED_ROWS: i64 = 3;

/// Whether another loop of the nest walks along the rows.
fn has_row_loop(experiment: &Experiment, reference: &Reference) -> bool {
    let line = cost::line_bytes(experiment.cache());
    (0..experiment.nest.body().innermost()).any(|level| {
        reference.address.as_ref().is_some_and(|own| (1..line).contains(&own.form.at(level).abs()))
    })
}

fn table(experiment: &Experiment, reference: &Reference) -> Option<Table> {
    let (body, line) = (experiment.nest.body(), cost::line_bytes(experiment.cache()));
    let (array, leaf) = (reference.array?, body.innermost());
    let (whole, row_bytes) = (&experiment.facts().arrays[array], reference.stride(leaf).abs());
    // Rows that are blocks of their own lie evenly, with the allocator's header between them.
    let own_bytes = if whole.blocks == 1 { row_bytes } else { (whole.bytes / whole.blocks.max(1)) as i64 };
    let (element_bytes, rows) =
        (i64::from(reference.size_bytes), (whole.bytes as i64).checked_div(own_bytes)?);
    // With a few long columns and many rows, it is an array of records. A few long rows are as many streams, unless the
    // columns are picked in no order.
    let min_rows =
        if (0..leaf).any(|level| reference.jumps_about_in(level)) { MIN_PICKED_ROWS } else { MIN_ROWS };
    let is_table = row_bytes >= 4 * line
        && row_bytes % element_bytes == 0
        && rows >= min_rows
        && (0..=line).contains(&(row_bytes - own_bytes));
    // A triangle's columns are half as long, on average.
    let longest = body.loops[leaf].mean_trips() * if body.is_rectangular_from(0) { 1.0 } else { 2.0 };
    let is_whole_column = 2.0 * longest > rows as f64;
    let has_row_pointers = reference.is_scattered_in(leaf)
        || reference
            .address
            .as_ref()?
            .table
            .as_ref()
            .is_some_and(|(level, _)| *level == leaf && whole.blocks == 1);
    (is_table && is_whole_column && !has_row_pointers).then_some(Table {
        array,
        origin: whole.first_address,
        rows,
        columns: own_bytes / element_bytes,
        row_bytes,
        element_bytes,
    })
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    propose_for(experiment, |own| !has_row_loop(experiment, own))
}

/// For a nest that has a loop along the rows, but whose `findings` show that it must stay outside.
pub(crate) fn instead_of_blocked(experiment: &Experiment, findings: &[Finding]) -> Vec<Proposal> {
    // Samples do not show the other loops over the table, which may lose what this one gains.
    let is_stuck = experiment.facts().run.timer.is_none()
        && findings.iter().any(|own| own.legality == Legality::Blocked)
        && findings.iter().all(|own| own.legality == Legality::Blocked || !rank::gains_enough(own));
    propose_for(experiment, |own| is_stuck && has_row_loop(experiment, own))
}

fn propose_for(experiment: &Experiment, is_wanted: impl Fn(&Reference) -> bool) -> Vec<Proposal> {
    let (hot_loop, facts, streams) =
        (experiment.hot_loop(), experiment.facts(), experiment.nest.body().streams());
    let is_whole = !hot_loop.kernel.may_lack_outer_loop(facts);
    let worst =
        hot_loop.worst(streams.filter(|own| is_whole && is_wanted(own) && table(experiment, own).is_some()));
    let Some((worst, table)) = worst.and_then(|own| Some((own, table(experiment, own)?))) else {
        return Vec::new();
    };
    let mut proposal = Proposal::new(experiment, vec![Plan::of([Step::Transpose(table.clone())])], worst);
    // Each loop that walks along the rows would lose what this one gains, for each element. One that fills it once can follow suit.
    let own = hot_loop.site(worst);
    let accesses = |site: &Site| -> u64 {
        site.arrays.iter().filter(|(array, _)| *array == table.array).map(|(_, count)| count).sum()
    };
    let fills_once = |site: &Site| {
        let bytes = accesses(site).saturating_mul(site.size_bytes.unwrap_or(1).into());
        site.access_type == AccessType::Store && bytes <= facts.arrays[table.array].bytes
    };
    let along_rows = facts.sites.iter().enumerate().filter(|(number, site)| {
        site.stride_bytes
            .is_some_and(|stride| stride != 0 && stride.abs() < cost::line_bytes(experiment.cache()))
            && !proposal.prediction.sites.contains(number)
            && !is_in_system_library(facts, site)
            && !fills_once(site)
    });
    let elements = along_rows.map(|(_, site)| {
        let per_access = (i64::from(site.size_bytes.unwrap_or(1)) / table.element_bytes).max(1) as f64;
        accesses(site) as f64 * per_access
    });
    let share = elements.sum::<f64>() / own.accesses.max(1) as f64;
    let Prediction { before, after, .. } = &mut proposal.prediction;
    for (before, after) in before.times().into_iter().zip(after.times()) {
        *after += share * (*before - *after).max(0.0);
    }
    vec![Proposal {
        details: vec![
            "the gain allows for the other loops that walk along its rows, but for one that only fills it"
                .into(),
        ],
        symptom: format!("steps {} bytes, down a column", table.row_bytes),
        causes: vec![Cause::UnusedBytes],
        ..proposal
    }]
}
