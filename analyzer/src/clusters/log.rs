//! The LoG method: cut one axis at its edges, then look again inside each slice.
//!
//! Each slice gets histograms of its own range, so the bins zoom from terabytes to a kilobyte in a few rounds,
//! and one box's edges do not cut through another that shares no code with it.

use ndarray::Array1;
use rayon::prelude::*;

use super::geometry::{AXES, Bins, CODE, DATA, Point, Region, TIME, deal};
use super::space::Space;
use super::{edges, merge};

const MAX_BINS: usize = 256;
/// Clear gaps go first on every axis: a milder step is often one box's edge seen through another box.
const CONTRASTS: [f64; 2] = [32.0, 4.0];
/// Code separates boxes best, and time worst, since loops repeat and run side by side.
const AXIS_ORDER: [usize; 3] = [CODE, DATA, TIME];

pub(super) fn regions(space: &Space, points: &[Point]) -> Vec<Region> {
    cut(space, points, space.depth)
}

fn cut(space: &Space, points: &[Point], rounds: u32) -> Vec<Region> {
    // A smaller fragment adds nothing: the cluster that it belongs to takes in its rows later.
    if points.len() < space.min_rows / 2 {
        return Vec::new();
    }
    let region = Region::around(points);
    let Some(slices) = (rounds > 0).then(|| slices(space, points, &region)).flatten() else {
        return Vec::from_iter(space.is_dense(&region).then_some(region));
    };
    let parts = slices.into_par_iter().flat_map_iter(|slice| cut(space, &slice, rounds - 1));
    merge::compact(space, parts.collect())
}

/// The points between the edges of the first axis that has any.
fn slices(space: &Space, points: &[Point], region: &Region) -> Option<Vec<Vec<Point>>> {
    let bins = AXES.map(|axis| {
        let span = region.spans[axis];
        Bins::new(span, ((span.width() / space.resolution[axis]) as usize).min(MAX_BINS).min(points.len()))
    });
    let mut histograms = [None, None, None];
    for contrast in CONTRASTS {
        for axis in AXIS_ORDER.into_iter().filter(|axis| bins[*axis].count > 1) {
            let bin_of = |point: &Point| bins[axis].of(point.at[axis]);
            let counts = histograms[axis].get_or_insert_with(|| {
                let mut counts = vec![0u32; bins[axis].count];
                points.iter().for_each(|point| counts[bin_of(point)] += 1);
                counts.into_iter().map(f64::from).collect::<Array1<f64>>()
            });
            let edges = edges::find(counts, contrast);
            let slice_of_bin: Vec<usize> =
                (0..counts.len()).map(|bin| edges.partition_point(|edge| *edge <= bin)).collect();
            if !edges.is_empty() && !shatters(counts, &slice_of_bin, space.min_rows) {
                return Some(deal(points, edges.len() + 1, |point| slice_of_bin[bin_of(point)]));
            }
        }
    }
    None
}

/// Whether the edges are only a texture, such as the repeats of a short loop: cutting there would leave much
/// of the region in slices too small to keep.
fn shatters(counts: &Array1<f64>, slice_of_bin: &[usize], min_rows: usize) -> bool {
    let mut rows = vec![0.0; counts.len()];
    counts.iter().zip(slice_of_bin).for_each(|(count, slice)| rows[*slice] += count);
    rows.retain(|rows| (1.0..min_rows as f64).contains(rows));
    rows.len() > 3 && rows.iter().sum::<f64>() > counts.sum() / 4.0
}
