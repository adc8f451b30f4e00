//! Tiling: works on blocks that stay in the cache, where no order of the loops keeps them there.

use rayon::prelude::*;

use super::interchange::{promising_orders, step_to};
use crate::advice::cost;
use crate::advice::experiment::{Experiment, footprint};
use crate::advice::plan::{Step, prepare};
use crate::advice::proposal::Proposal;

/// Tile lengths in iterations: for an inner loop that strides, and for one that streams.
const SQUARE_LENGTHS: [i64; 3] = [16, 32, 128];
const STRIP_LENGTHS: [i64; 3] = [64, 256, 1024];
/// Tiling is tried where each line is fetched at least this often.
const MIN_FETCHES_PER_LINE: f64 = 1.8;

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
    // The present order, unless another one streams where this one strides: that one is simpler to tile.
    let strides_in = |level: usize| body.streams().any(|reference| reference.stride(level).abs() >= line);
    let streaming = promising_orders(experiment)
        .into_iter()
        .find(|order| strides_in(depth - 1) && !strides_in(order[depth - 1]));
    let order = streaming.unwrap_or_else(|| (0..depth).collect());
    let (tiled, innermost) = (&order[top.max(depth.saturating_sub(3))..], order[depth - 1]);
    let (first, last) = body.loops[innermost].range;
    let proposal = |length: i64| {
        let along = |level: &usize| {
            (
                depth - 1 - level,
                if *level == innermost || strides_in(innermost) { length } else { SQUARE_LENGTHS[1] },
            )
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
    let lengths = if strides_in(innermost) { SQUARE_LENGTHS } else { STRIP_LENGTHS };
    let tried: Vec<Proposal> =
        lengths.into_par_iter().filter(|length| 2 * length <= last - first + 1).map(proposal).collect();
    tried
        .into_iter()
        .min_by(|a, b| a.prediction.after.cycles.total_cmp(&b.prediction.after.cycles))
        .into_iter()
        .collect()
}
