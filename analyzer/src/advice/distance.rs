//! Reuse distances: how much data passes between two uses of a line. That decides where a miss is served from.

use stridescope_cache::curve;
use stridescope_store::facts::{Facts, Site};

use super::model::Reference;
use super::plan::{Dimension, Statement};

pub(super) const LINE_BYTES: f64 = stridescope_cache::LINE_BYTES as f64;
pub(super) const PAGE_BYTES: f64 = stridescope_cache::PAGE_BYTES as f64;
/// Assumed of a site without a curve.
const UNKNOWN_BYTES: f64 = (16 << 20) as f64;

#[derive(Debug, Clone)]
pub(super) struct Distances {
    /// Each distance in bytes with the misses that have it, the longest first.
    pub(super) lines: Vec<(f64, f64)>,
    /// The pages between two uses of one that the TLB misses.
    pub(super) pages: f64,
    /// The most misses that the TLB's size explains. Real ones hash a page's number, so a stride crowds no set of theirs.
    pub(super) page_misses: f64,
}

/// What one run of a loop, with those inside it, touches.
struct Sweep {
    instances: f64,
    /// Of the reference.
    lines: f64,
    own_pages: f64,
    /// Its lines, with those that it comes back to by chance, where it jumps about.
    visits: f64,
    /// Of all the statement's streams.
    bytes: f64,
    pages: f64,
}

/// The share of a cache's sets that a stride skips, as the room that each of its lines takes.
pub(super) fn room_bytes(stride_bytes: u64) -> f64 {
    f64::from(stride_bytes.trailing_zeros()).exp2().clamp(LINE_BYTES, PAGE_BYTES)
}

/// The lines or pages that a reference touches in some loops, each with its level and its trips.
fn blocks(reference: &Reference, loops: &[(usize, f64)], block_bytes: f64) -> f64 {
    let extent = reference.extent.1.saturating_sub(reference.extent.0) as f64;
    blocks_if_apart(reference, loops, block_bytes).min(extent / block_bytes + 1.0)
}

/// The same if no two of its runs overlap.
fn blocks_if_apart(reference: &Reference, loops: &[(usize, f64)], block_bytes: f64) -> f64 {
    let step = |level: usize| match reference.is_scattered_in(level) {
        true => PAGE_BYTES,
        false => reference.stride(level).unsigned_abs() as f64,
    };
    let mut steps = Vec::from_iter(loops.iter().map(|(level, trips)| (step(*level), *trips)));
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut run_bytes, mut runs) = (f64::from(reference.size_bytes), 1.0);
    for (step, trips) in steps {
        match step <= run_bytes.max(block_bytes) {
            true => run_bytes += step * (trips - 1.0),
            false => runs *= trips,
        }
    }
    runs * (run_bytes / block_bytes).max(1.0)
}

/// For each loop of a statement, from the innermost outward.
fn sweeps(statement: &Statement, reference: &Reference) -> Vec<Sweep> {
    let schedule = statement.order();
    let tile_of = |level: usize| {
        schedule.dimensions.iter().find_map(|own| match *own {
            Dimension::Tile { level: tiled, length } if tiled == level => Some(length as f64),
            _ => None,
        })
    };
    let mut loops: Vec<(usize, f64)> = Vec::new();
    let sweep = |dimension: &Dimension| {
        let (level, trips) = (dimension.level(), statement.loops[dimension.level()].mean_trips().max(1.0));
        let is_within_tile = matches!(dimension, Dimension::Index { .. });
        loops.retain(|(own, _)| *own != level);
        loops.push((level, tile_of(level).filter(|_| is_within_tile).map_or(trips, |own| own.min(trips))));
        // References that take the same steps through one array share its lines.
        let is_first = |(place, own): &(usize, &Reference)| {
            let is_alike = |other: &Reference| {
                other.may_overlap(own)
                    && loops.iter().all(|(level, _)| other.stride(*level) == own.stride(*level))
            };
            !statement.streams().take(*place).any(is_alike)
        };
        let streams = || statement.streams().enumerate().filter(is_first).map(|(_, own)| own);
        let bytes = |own: &Reference| {
            let steps =
                loops.iter().map(|(level, _)| own.stride(*level).unsigned_abs()).filter(|step| *step > 0);
            blocks(own, &loops, LINE_BYTES) * steps.map(room_bytes).reduce(f64::min).unwrap_or(LINE_BYTES)
        };
        Sweep {
            instances: loops.iter().map(|(_, trips)| trips).product(),
            lines: blocks(reference, &loops, LINE_BYTES),
            own_pages: blocks(reference, &loops, PAGE_BYTES),
            visits: if reference.jumps_about_in(level) {
                blocks_if_apart(reference, &loops, LINE_BYTES)
            } else {
                0.0
            },
            bytes: streams().map(bytes).sum(),
            pages: streams().map(|own| blocks(own, &loops, PAGE_BYTES)).sum(),
        }
    };
    schedule.dimensions.iter().rev().map(sweep).collect()
}

impl Distances {
    /// Where every line comes back after the same data.
    pub(super) fn all(bytes: f64) -> Self {
        Self { lines: vec![(bytes, f64::MAX)], pages: bytes / PAGE_BYTES, page_misses: f64::MAX }
    }

    /// As the tracer sampled them.
    pub(super) fn of_sites<'s>(facts: &Facts, sites: impl IntoIterator<Item = &'s Site>) -> Self {
        let line_bytes = facts.run.cache.as_ref().map_or(LINE_BYTES as u32, |own| own.levels()[0].line_bytes);
        let (mut lines, mut pages) = (Vec::new(), 0.0f64);
        for site in sites {
            let sampled = |place: usize| site.curve.get(place).copied().unwrap_or(0) as f64;
            if sampled(0) == 0.0 {
                lines.push((UNKNOWN_BYTES, site.misses.first().copied().unwrap_or(0) as f64));
            }
            for point in (0..curve::POINTS).filter(|point| sampled(point + 1) > sampled(point + 2)) {
                let misses =
                    site.misses[0] as f64 * (sampled(point + 1) - sampled(point + 2)) / sampled(0).max(1.0);
                lines.push((std::f64::consts::SQRT_2 * curve::size_bytes(point, line_bytes) as f64, misses));
            }
            let array_bytes =
                site.arrays.first().map_or(UNKNOWN_BYTES, |(own, _)| facts.arrays[*own].bytes as f64);
            pages = pages.max(array_bytes / PAGE_BYTES);
        }
        lines.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self { lines, pages, page_misses: f64::MAX }
    }

    /// As a statement's order gives them. Between two of its whole passes lie the nest's `whole_bytes`.
    pub(super) fn of_stream(
        statement: &Statement,
        reference: &Reference,
        whole_bytes: f64,
        tlb_pages: f64,
    ) -> Self {
        let all = sweeps(statement, reference);
        let Some(last) = all.last() else { return Self::all(whole_bytes) };
        // Each first use of a line in a sweep comes at least that sweep's data after the use before.
        let (mut lines, mut counted) = (Vec::new(), 0.0);
        for own in all.iter().rev() {
            let bytes = if own.bytes >= last.bytes { whole_bytes.max(own.bytes) } else { own.bytes };
            // A line that comes back by chance does so after half of the data, on average.
            for (bytes, each) in [(bytes, own.lines), (own.bytes / 2.0, own.visits)] {
                let misses = statement.run_instances * each / own.instances;
                lines.push((bytes, (misses - counted).max(0.0)));
                counted = counted.max(misses);
            }
        }
        let mut overflowing = all.iter().map(|own| own.pages).filter(|pages| *pages > tlb_pages);
        let held = all.iter().take_while(|own| own.pages <= tlb_pages).last();
        let page_misses = statement.run_instances * held.map_or(1.0, |own| own.own_pages / own.instances);
        Self { lines, pages: overflowing.next().unwrap_or(tlb_pages), page_misses }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::advice::model::{Address, AffineExpr};

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_box_has_about_the_lines_that_its_addresses_do(
            element in 0u32..4, [width, rows, gap] in [1i64..200, 1i64..40, 0i64..300], by_columns: bool,
        ) {
            let size_bytes = 1i64 << element;
            let mut loops = [((width + gap) * size_bytes, rows), (size_bytes, width)];
            loops.rotate_left(by_columns.into());
            let address = Address::affine(AffineExpr { constant: 0, coefficients: loops.map(|own| own.0).into() });
            let points = (0..loops[0].1).flat_map(|outer| (0..loops[1].1).map(move |inner| [outer, inner]));
            let addresses = Vec::from_iter(points.map(|point| address.value(&point)));
            let extent = (0, addresses.iter().max().unwrap() + size_bytes as u64 - 1);
            let own = Reference { address: Some(address), size_bytes: size_bytes as u32, extent, ..Reference::default() };
            let real = BTreeSet::from_iter(addresses.iter().map(|address| address / 64)).len() as f64;
            let estimated = blocks(&own, &[0, 1].map(|level| (level, loops[level].1 as f64)), LINE_BYTES);
            // A short row may straddle one more line.
            prop_assert!((0.49 * real..=real + 1.0).contains(&estimated), "{estimated} for {real}");
        }
    }
}
