//! Interchange: another order of a nest's loops.

use rayon::prelude::*;

use crate::advice::cost;
use crate::advice::experiment::Experiment;
use crate::advice::plan::{Step, prepare};
use crate::advice::proposal::Proposal;

/// The innermost levels that are permuted, and the orders of them that are replayed.
const MAX_LEVELS: usize = 4;
const MAX_TRIALS: usize = 3;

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

/// The orders of the levels that look better than the present one, the best first.
pub(super) fn promising_orders(experiment: &Experiment) -> Vec<Vec<usize>> {
    let (kernel, loops) = (experiment.hot_loop().kernel, &experiment.nest.body().loops);
    let present: Vec<usize> = (0..loops.len()).collect();
    let runs_once = loops.iter().rposition(|own| own.mean_trips() < 1.5).map_or(0, |level| level + 1);
    let (fixed, free) = present.split_at(
        kernel
            .top()
            .max(loops.len().saturating_sub(MAX_LEVELS))
            .max(runs_once)
            .max(experiment.hot_loop().first_written_level()),
    );
    let cost = |order: &[usize]| stride_cost(experiment, order);
    let mut orders: Vec<_> = permutations(free).into_iter().map(|tail| [fixed, &tail].concat()).collect();
    orders.retain(|order| cost(order) < 0.97 * cost(&present));
    orders.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    orders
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
        let improved = body.streams().filter(|own| own.stride(levels[leaf]).abs() < own.stride(leaf).abs());
        let worst_access = hot_loop.worst(improved).or(hot_loop.worst(body.streams()))?;
        let plans = prepare::for_reordering(hot_loop, &experiment.nest, std::slice::from_ref(&step));
        let Step::Interchange { order } = step else { return None };
        let details = vec![format!("order {}", experiment.wording().order(&plans[0], &order).join(" -> "))];
        Some(Proposal { details, ..Proposal::of_reordering(experiment, plans, worst_access) })
    };
    // The best orders may all move an outer loop that must stay, so the best that leaves each in place is tried too.
    let orders = promising_orders(experiment);
    let kept = |order: &Vec<usize>| order.iter().zip(0..).take_while(|(own, level)| **own == *level).count();
    let is_tried = |place: &usize| {
        *place < MAX_TRIALS || orders[..*place].iter().all(|better| kept(better) < kept(&orders[*place]))
    };
    let tried: Vec<Vec<usize>> =
        (0..orders.len()).filter(is_tried).map(|place| orders[place].clone()).collect();
    tried.into_par_iter().filter_map(proposal).collect()
}
