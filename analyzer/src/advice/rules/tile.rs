//! Tiling: works on blocks that stay in the cache, where no order of the loops keeps them there.

use rayon::prelude::*;
use stridescope_cache::PAGE_BYTES;

use super::interchange::{around_walk, free_levels, promising_orders, step_to};
use crate::advice::cost;
use crate::advice::experiment::{Experiment, footprint};
use crate::advice::model::Reference;
use crate::advice::plan::{Statement, Step, prepare};
use crate::advice::proposal::Proposal;

/// A tile's iterations along the loop around the innermost and along that one, if it strides.
const SQUARES: [[i64; 2]; 3] = [[16; 2], [32; 2], [128; 2]];
/// The same for rows that fall into a set or two: few fit there, but each may be long.
const ALIGNED_TILES: [[i64; 2]; 3] = [[128, 8], [8; 2], [32; 2]];
/// The same if the innermost loop streams.
const STRIPS: [[i64; 2]; 3] = [[32, 64], [32, 256], [32, 1024]];
const MAX_THIRD_LENGTH: i64 = 32;
/// Around a walk: whether the two loops are swapped, and the length along each.
const BLOCKS: [(bool, [i64; 2]); 4] = [(false, [16; 2]), (false, [128, 8]), (true, [16; 2]), (true, [64; 2])];
/// Tiling is tried where each line is fetched at least this often.
const MIN_FETCHES_PER_LINE: f64 = 1.8;
const MAX_STENCIL_STEPS: i64 = 4;

/// Blocks of the two loops around a short or irregular one, in their present order or swapped.
fn around(experiment: &Experiment, inner: usize, worst_access: &Reference) -> Vec<Proposal> {
    let (depth, loops) = (experiment.nest.body().loops.len(), &experiment.nest.body().loops);
    let proposal = |(is_swapped, lengths): (bool, [i64; 2])| {
        let mut order: Vec<usize> = (0..depth).collect();
        order.swap(inner - usize::from(is_swapped), inner);
        let lengths = order[inner - 1..=inner].iter().map(|level| depth - 1 - level).zip(lengths).collect();
        let steps: Vec<Step> = step_to(&order).into_iter().chain([Step::Tile { lengths }]).collect();
        let plans = prepare::for_reordering(experiment.hot_loop(), &experiment.nest, &steps);
        Proposal::of_reordering(experiment, plans, worst_access)
    };
    let is_shorter = |(_, [_, length]): &(bool, [i64; 2])| loops[inner].mean_trips() >= 2.0 * *length as f64;
    BLOCKS.into_par_iter().filter(is_shorter).map(proposal).collect()
}

/// Whether one access comes to another's data a few iterations of a level later, as in a stencil.
fn has_neighbours_along(body: &Statement, level: usize) -> bool {
    let follows = |own: &Reference, other: &Reference| {
        let (step, gap) = (own.stride(level).abs(), own.constant().abs_diff(other.constant()).cast_signed());
        own.stride(level) == other.stride(level) && (step / 2..=MAX_STENCIL_STEPS * step).contains(&gap)
    };
    body.streams().any(|own| body.streams().any(|other| own.may_overlap(other) && follows(own, other)))
}

/// The level that walks along the rows of a strided access, if other loops lie between it and the innermost one, as in
/// the transposition of a tensor.
fn far_row_loop(experiment: &Experiment, access: &Reference) -> Option<usize> {
    let (leaf, line) = (experiment.nest.body().innermost(), cost::line_bytes(experiment.cache()));
    let level = free_levels(experiment, leaf + 1).rfind(|level| access.walks_rows_in(*level, line))?;
    (level + 2 < leaf).then_some(level)
}

fn best(tried: Vec<Proposal>) -> Vec<Proposal> {
    Vec::from_iter(
        tried.into_iter().min_by(|a, b| a.prediction.after.cycles.total_cmp(&b.prediction.after.cycles)),
    )
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    let (hot_loop, body, line) =
        (experiment.hot_loop(), experiment.nest.body(), cost::line_bytes(experiment.cache()));
    let (top, depth) = (hot_loop.kernel.top(), body.loops.len());
    let passes = body.loops[top].runs as f64 * body.run_instances / body.instances;
    let fetches_per_line = experiment.measured(body.streams()).levels[0] / passes * line as f64
        / footprint(body.streams()) as f64;
    let Some(worst_access) = hot_loop.worst(body.streams()) else { return Vec::new() };
    if depth - top < 2
        || fetches_per_line * if body.is_rectangular_from(0) { 1.0 } else { 2.0 } < MIN_FETCHES_PER_LINE
    {
        return Vec::new();
    }
    let blocks = around_walk(experiment)
        .map_or_else(Vec::new, |free| best(around(experiment, free.end - 1, worst_access)));
    if worst_access.is_scattered_in(depth - 1) && (!blocks.is_empty() || !body.loops[depth - 1].is_exact) {
        return blocks;
    }
    // The present order, unless another one streams where this one strides: that one is simpler to tile.
    let strides_in = |level: usize| body.streams().any(|reference| reference.stride(level).abs() >= line);
    let streaming = promising_orders(experiment)
        .into_iter()
        .find(|order| strides_in(depth - 1) && !strides_in(order[depth - 1]));
    let (order, levels) = match (streaming, far_row_loop(experiment, worst_access)) {
        (Some(own), _) => (own, 3),
        (None, Some(row)) => ((0..depth - 1).filter(|own| *own != row).chain([row, depth - 1]).collect(), 2),
        (None, None) => (Vec::from_iter(0..depth), 3),
    };
    let (mut tiled, innermost) = (&order[top.max(depth.saturating_sub(levels))..], order[depth - 1]);
    let is_large = |own: &&Reference| footprint([*own]) > experiment.cache().levels()[0].size_bytes;
    // A third loop that takes every large array's access to lines of its own has no reuse to give.
    if let [third, _, _] = tiled
        && body.streams().filter(is_large).all(|own| own.stride(*third).abs() >= line)
        && !has_neighbours_along(body, *third)
    {
        tiled = &tiled[1..];
    }
    let (first, last) = body.loops[innermost].range;
    let proposal = |[around, length]: [i64; 2]| {
        let along = |level: &usize| {
            let own = match level {
                own if *own == innermost => length,
                own if *own == order[depth - 2] || around == length => around,
                _ => around.min(MAX_THIRD_LENGTH),
            };
            (depth - 1 - level, own)
        };
        let steps: Vec<Step> = step_to(&order)
            .into_iter()
            .chain([Step::Tile { lengths: tiled.iter().map(along).collect() }])
            .collect();
        Proposal::of_reordering(
            experiment,
            prepare::for_reordering(hot_loop, &experiment.nest, &steps),
            worst_access,
        )
    };
    let is_aligned =
        |own: &Reference| own.stride(innermost) != 0 && own.stride(innermost) % (PAGE_BYTES as i64 / 2) == 0;
    let lengths = match strides_in(innermost) {
        true if body.streams().any(is_aligned) => ALIGNED_TILES,
        true => SQUARES,
        false => STRIPS,
    };
    let tried: Vec<Proposal> =
        lengths.into_par_iter().filter(|[_, length]| 2 * length <= last - first + 1).map(proposal).collect();
    best(tried).into_iter().chain(blocks).collect()
}
