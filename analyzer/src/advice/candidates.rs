//! The changes that are worth timing. A prediction only has to be promising, since the measurement decides.

use super::experiment::Experiment;
use super::finding::{Finding, Legality};
use super::plan::{Plan, Step};
use super::proposal::Proposal;
use super::{expansion, prices};

const MIN_SPEEDUP: f64 = 1.02;
const MIN_SHARE: f64 = 0.03;
const MAX_PROPOSALS: usize = 5;
/// The other tiles to try, in halves of the predicted lengths: along the outer loops, and along the innermost.
const TILE_HALVES: [[i64; 2]; 6] = [[4, 4], [1, 1], [8, 2], [32, 32], [8, 8], [4, 1]];
const MAX_TILE_SIDE: i64 = 512;

fn other_tiles(plan: &Plan) -> impl Iterator<Item = Plan> {
    let resized = |[outer, inner]: [i64; 2]| {
        let mut plan = plan.clone();
        let Some(Step::Tile { lengths }) = plan.steps.last_mut() else { return None };
        let halves = std::iter::once(inner).chain(std::iter::repeat(outer));
        lengths.iter_mut().rev().zip(halves).for_each(|((_, length), halves)| *length = *length * halves / 2);
        let is_small = lengths.iter().any(|(_, length)| *length <= MAX_TILE_SIDE);
        is_small.then_some(plan)
    };
    TILE_HALVES.into_iter().filter_map(resized)
}

/// Each way to make each of a kernel's best proposals, judged by itself.
pub(super) fn of(experiment: &Experiment, proposals: &[Proposal], run_cycles: f64) -> Vec<Finding> {
    // What a new array costs is the roughest part of a prediction, so that is left to the measurement.
    let hopeful = |own: &Proposal| {
        let (mut own, prices) = (own.clone(), prices::of(experiment.facts()));
        let cycles = expansion::cycles(&own.plans[0], &experiment.nest, prices);
        own.prediction.after.cycles -= cycles;
        own.prediction.after.optimized_cycles -= cycles;
        own
    };
    let mut best = Vec::from_iter(proposals.iter().map(hopeful));
    best.retain(|own| own.prediction.optimized_speedup() >= MIN_SPEEDUP);
    best.sort_by(|a, b| b.prediction.optimized_speedup().total_cmp(&a.prediction.optimized_speedup()));
    let mut all = Vec::new();
    for proposal in best.into_iter().take(MAX_PROPOSALS) {
        let judged = |plan: Plan| {
            let own = Proposal { plans: vec![plan], ..proposal.clone() };
            own.finding(experiment, own.judge(experiment), run_cycles)
        };
        let ways = Vec::from_iter(proposal.plans.iter().cloned().map(judged));
        let open = (0..ways.len()).filter(|own| ways[*own].legality != Legality::Blocked);
        let safest = open.min_by_key(|own| ways[*own].legality).map(|own| &proposal.plans[own]);
        all.extend(ways.into_iter().chain(safest.into_iter().flat_map(other_tiles).map(judged)));
    }
    all
}

/// The most promising first.
pub(super) fn ranked(mut all: Vec<Finding>) -> Vec<Finding> {
    let speedup = |own: &Finding| own.optimised_speedup.unwrap_or(own.speedup).max(own.speedup);
    all.retain(|own| {
        own.legality != Legality::Blocked && speedup(own) >= MIN_SPEEDUP && own.share_of_run >= MIN_SHARE
    });
    all.sort_by(|a, b| b.saving().total_cmp(&a.saving()));
    all
}
