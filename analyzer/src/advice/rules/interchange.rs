//! Interchange: another order of a nest's loops.

use std::ops::Range;

use rayon::prelude::*;

use crate::advice::cost;
use crate::advice::experiment::{Experiment, Prediction};
use crate::advice::plan::{Step, prepare};
use crate::advice::proposal::Proposal;

/// The innermost levels that are permuted, and the orders of them that are replayed.
const MAX_LEVELS: usize = 4;
const MAX_TRIALS: usize = 3;
/// A shorter loop only makes the body of the one around it longer.
const MIN_LONG_TRIPS: f64 = 12.0;
const MAX_KEPT_MISSES: f64 = 0.9;
const WITHOUT_FEWER_MISSES: &str =
    "it saves no misses: it gains by shorter steps, by vectors, or by ending a chain of results";

fn permutations(items: &[usize]) -> Vec<Vec<usize>> {
    let starting_with = |first: usize| {
        let rest: Vec<usize> = items.iter().copied().filter(|item| *item != first).collect();
        permutations(&rest).into_iter().map(move |tail| [vec![first], tail].concat())
    };
    if items.is_empty() { vec![Vec::new()] } else { items.iter().copied().flat_map(starting_with).collect() }
}

/// A rough cost, to choose the orders worth replaying: the lines fetched by a step of each loop, inner loops
/// counting most.
fn stride_cost(experiment: &Experiment, order: &[usize]) -> f64 {
    let line = cost::line_bytes(experiment.cache()) as f64;
    let lines = |stride: f64| (stride / line).min(1.0) + 0.02 * (stride / line).max(1.0).log2();
    let step = |level: &usize| {
        experiment.nest.body().streams().map(|own| lines(own.stride(*level).abs() as f64)).sum::<f64>()
    };
    order.iter().fold(0.0, |outer, level| 0.15 * outer + step(level))
}

/// Whether the data decides how long a level's loop runs, and where its accesses go.
fn is_walk(experiment: &Experiment, level: usize) -> bool {
    let body = experiment.nest.body();
    body.streams().any(|own| own.is_sampled() && (!body.loops[level].is_exact || own.is_scattered_in(level)))
}

/// The levels that may change places, if those from `end` on stay inside.
pub(super) fn free_levels(experiment: &Experiment, end: usize) -> Range<usize> {
    let (hot_loop, loops) = (experiment.hot_loop(), &experiment.nest.body().loops[..end]);
    let runs_once = loops.iter().rposition(|own| own.mean_trips() < 1.5).map_or(0, |level| level + 1);
    hot_loop
        .kernel
        .top()
        .max(end.saturating_sub(MAX_LEVELS))
        .max(runs_once)
        .max(hot_loop.first_written_level())
        .min(end)..end
}

/// The levels around the innermost loops, if those are short or irregular, and two or more are left.
pub(super) fn around_walk(experiment: &Experiment) -> Option<Range<usize>> {
    let loops = &experiment.nest.body().loops;
    let stays = |level: &usize| {
        loops[*level].mean_trips() < MIN_LONG_TRIPS
            || is_walk(experiment, *level) && (level + 1 == loops.len() || !loops[*level].is_exact)
    };
    let end = (0..loops.len()).rev().take_while(stays).last()?;
    Some(free_levels(experiment, end)).filter(|free| free.len() > 1)
}

/// Each order of some levels, with all the others where they are. The cheapest comes first.
fn orders_of(experiment: &Experiment, free: Range<usize>) -> Vec<Vec<usize>> {
    let present: Vec<usize> = (0..experiment.nest.body().loops.len()).collect();
    let whole = |middle: Vec<usize>| [&present[..free.start], &middle, &present[free.end..]].concat();
    let mut orders: Vec<_> = permutations(&present[free.clone()]).into_iter().map(whole).collect();
    let cost = |order: &[usize]| stride_cost(experiment, &order[..free.end]);
    // Steps say little of where an irregular access finds its data again.
    let is_irregular = (free.end..present.len()).any(|level| is_walk(experiment, level));
    orders.retain(|order| {
        cost(order) < 0.97 * cost(&present) || is_irregular && order[free.end - 1] != free.end - 1
    });
    orders.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    orders
}

/// The orders of the levels that look better than the present one, the best first.
pub(super) fn promising_orders(experiment: &Experiment) -> Vec<Vec<usize>> {
    let loops = &experiment.nest.body().loops;
    let (leaf, is_short) = (&loops[loops.len() - 1], around_walk(experiment).is_some());
    if is_walk(experiment, loops.len() - 1) && (!leaf.is_exact || is_short) {
        Vec::new()
    } else {
        orders_of(experiment, free_levels(experiment, loops.len()))
    }
}

/// The step that gives the levels an order, unless they have it.
pub(super) fn step_to(order: &[usize]) -> Option<Step> {
    let is_moved = |place: &usize| order[*place] != *place;
    let moved = &order[(0..order.len()).find(is_moved)?..=(0..order.len()).rfind(is_moved)?];
    Some(Step::Interchange { order: moved.iter().map(|level| order.len() - 1 - level).collect() })
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    let (hot_loop, body) = (experiment.hot_loop(), experiment.nest.body());
    let proposal = |levels: Vec<usize>| {
        let (step, leaf) = (step_to(&levels)?, body.innermost());
        let leaf = (0..=leaf).rfind(|level| levels[*level] != *level)?;
        let improved = body.streams().filter(|own| own.stride(levels[leaf]).abs() < own.stride(leaf).abs());
        let worst_access = hot_loop.worst(improved).or(hot_loop.worst(body.streams()))?;
        let plans = prepare::for_reordering(hot_loop, &experiment.nest, std::slice::from_ref(&step));
        let Step::Interchange { order } = step else { return None };
        let mut details =
            vec![format!("order {}", experiment.wording().order(&plans[0], &order).join(" -> "))];
        let changes_interface =
            worst_access.stride(levels[leaf]) == 0 && experiment.wording().inlining(&plans[0]).is_some();
        let own = Proposal::of_reordering(experiment, plans, worst_access);
        // A short loop costs more to enter than its chain does, so only fewer misses are a reason to make it innermost.
        let Prediction { before, after, .. } = &own.prediction;
        let saves_misses = after.traffic.levels[0] < MAX_KEPT_MISSES * before.traffic.levels[0];
        (saves_misses || leaf < body.innermost() || body.loops[levels[leaf]].mean_trips() >= MIN_LONG_TRIPS)
            .then_some(())?;
        let saves_far_misses = after.traffic.far_misses() < MAX_KEPT_MISSES * before.traffic.far_misses();
        if !saves_misses && !saves_far_misses {
            details.push(WITHOUT_FEWER_MISSES.into());
        }
        details.extend(own.prediction.needs_neighbours.then(|| {
            "interchange the loop beside it that walks the same columns too, which is slower until then"
                .into()
        }));
        Some(Proposal { details, changes_interface, ..own })
    };
    // The best orders may all move an outer loop that must stay, so the best that leaves each in place is tried too.
    let orders = promising_orders(experiment);
    let kept = |order: &Vec<usize>| order.iter().zip(0..).take_while(|(own, level)| **own == *level).count();
    let is_tried = |place: &usize| {
        *place < MAX_TRIALS || orders[..*place].iter().all(|better| kept(better) < kept(&orders[*place]))
    };
    let mut tried: Vec<Vec<usize>> =
        (0..orders.len()).filter(is_tried).map(|place| orders[place].clone()).collect();
    let outer = around_walk(experiment).map_or_else(Vec::new, |free| orders_of(experiment, free));
    let untried: Vec<_> =
        outer.into_iter().take(MAX_TRIALS - 1).filter(|order| !tried.contains(order)).collect();
    tried.extend(untried);
    tried.into_par_iter().filter_map(proposal).collect()
}
