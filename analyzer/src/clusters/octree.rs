//! The octree method: divide until cells are evenly filled, drop the thin ones, and merge on the way back up.
//!
//! Cells are halved by rank, as if the rows were spread evenly along each axis, so the tree is as fine on a
//! small hot table as on a large matrix. Density is measured on the folded axes, where noise stays thin.
//! No nodes are stored: each returns a bounded list of merged regions.

use rayon::prelude::*;

use super::geometry::{AXES, Bins, Point, Region, Span, deal};
use super::merge;
use super::space::Space;

/// With no more rows than this, a cell's evenness cannot be judged.
const FEW_ROWS: usize = 12;
/// Among few rows, a gap that takes this much of the cell sets a stray apart.
const STRAY_GAP: f64 = 0.7;
/// Fewer rows than this can be close together by chance.
const FEWEST_DENSE_ROWS: usize = 4;
/// The most bins in which a cell's evenness is judged, and the rows wanted in each.
const MAX_BINS: usize = 16;
const ROWS_PER_BIN: usize = 8;
/// A bin this many times fuller or emptier than the mean makes a cell uneven.
const UNEVEN: f64 = 3.0;

pub(super) fn regions(space: &Space, points: &[Point]) -> Vec<Region> {
    fill(space, points, space.depth)
}

fn fill(space: &Space, points: &[Point], levels: u32) -> Vec<Region> {
    if points.len() < FEWEST_DENSE_ROWS {
        return Vec::new();
    }
    let cell = Region::around(points);
    let middles = AXES.map(|axis| match (levels, points.len()) {
        (0, _) => None,
        (_, ..=FEW_ROWS) => before_stray(space, points, axis, cell.spans[axis]),
        _ => middle(space, points, axis, cell.spans[axis]),
    });
    if middles == [None; 3] {
        return Vec::from_iter(space.is_dense(&cell).then_some(cell));
    }
    let lower_ends = middles.map(|middle| middle.unwrap_or(u64::MAX));
    let octant_of =
        |point: &Point| AXES.iter().map(|&axis| usize::from(point.at[axis] > lower_ends[axis]) << axis).sum();
    let octants = deal(points, 8, octant_of).into_par_iter();
    merge::compact(space, octants.flat_map_iter(|octant| fill(space, &octant, levels - 1)).collect())
}

/// The last position of the cell's lower half on one axis, or `None` if the cell is even along it.
fn middle(space: &Space, points: &[Point], axis: usize, span: Span) -> Option<u64> {
    let resolved = (span.width() / space.resolution[axis]) as usize;
    let bins = Bins::new(span, (points.len() / ROWS_PER_BIN).clamp(4, MAX_BINS).min(resolved));
    if bins.count < 2 {
        return None;
    }
    let mut filled = [(0u32, 0u64); MAX_BINS];
    for point in points {
        let (rows, last) = &mut filled[bins.of(point.at[axis])];
        *rows += 1;
        *last = point.at[axis].max(*last);
    }
    let filled = &filled[..bins.count];
    let mean = points.len() as f64 / bins.count as f64;
    if filled.iter().all(|(rows, _)| (mean / UNEVEN..mean * UNEVEN).contains(&f64::from(*rows))) {
        return None;
    }
    // Halving by rank would leave cells astride an empty stretch at every level.
    let used: Vec<usize> = (0..bins.count).filter(|bin| filled[*bin].0 > 0).collect();
    let widest = used.array_windows().map(|[before, after]| (after - before - 1, *before)).max();
    if let Some((_, before)) = widest.filter(|(empty, _)| *empty >= (bins.count / 4).max(1)) {
        return Some(filled[before].1);
    }
    let sorted = &space.sorted[axis];
    let ranks = sorted.partition_point(|at| *at < span.first)..sorted.partition_point(|at| *at <= span.last);
    Some(sorted[(ranks.start + ranks.end - 1) / 2].min(span.last - 1))
}

/// The last position before a gap that takes most of a small cell. One row of noise would otherwise stretch the
/// cell, and then every region that it merges with.
fn before_stray(space: &Space, points: &[Point], axis: usize, span: Span) -> Option<u64> {
    let mut positions: Vec<u64> = points.iter().map(|point| point.at[axis]).collect();
    positions.sort_unstable();
    let least_gap = (span.width() * STRAY_GAP).max(space.resolution[axis]);
    positions
        .array_windows()
        .find(|[before, after]| (after - before) as f64 > least_gap)
        .map(|[before, _]| *before)
}
