//! Merging by λ-compactness: regions that are close and of like density become one.

use std::cmp::Reverse;

use super::geometry::{AXES, CODE, DATA, Region, TIME};
use super::space::Space;

/// A merged box may have this many times the volume of its parts. The two halves of a sweep through an
/// array, which lie corner to corner, need 2.
const LAMBDA: f64 = 3.0;
/// Densities within this factor are alike.
const ALIKE: f64 = 4.0;
/// A gap of up to this part of the wider region is no gap.
const CLOSE: f64 = 1.0 / 16.0;
/// Nor is one that this many rows would fill, since chance leaves those.
const CHANCE_ROWS: f64 = 6.0;
/// Nor is one of this many times the resolution. A loop's accesses can have much arithmetic between them.
const NEAR: [f64; 3] = [1.0, 2.0, 1.0];
/// Bounds memory and the quadratic search; the smallest regions go first.
const MAX_REGIONS: usize = 1024;

/// Merges until no pair is compact. Larger regions choose first.
pub(super) fn compact(space: &Space, mut regions: Vec<Region>) -> Vec<Region> {
    loop {
        regions.sort_by_key(|region| Reverse(region.rows));
        let mut merged: Vec<Measured> = Vec::with_capacity(regions.len());
        for region in regions.iter().map(|region| Measured::new(space, *region)) {
            match merged.iter_mut().find(|larger| larger.is_compact_with(space, &region)) {
                Some(larger) => *larger = Measured::new(space, larger.region.union(&region.region)),
                None => merged.push(region),
            }
        }
        if merged.len() == regions.len() {
            regions.truncate(MAX_REGIONS);
            return regions;
        }
        regions = merged.iter().map(|measured| measured.region).collect();
    }
}

struct Measured {
    region: Region,
    extents: [f64; 3],
    /// The widest gap on each axis across which a neighbour is still close.
    reach: [f64; 3],
}

impl Measured {
    fn new(space: &Space, region: Region) -> Self {
        let extents = space.extents(&region);
        let share = CLOSE + CHANCE_ROWS / region.rows as f64;
        let reach = AXES.map(|axis| (extents[axis] * share).max(NEAR[axis] * space.resolution[axis]));
        Self { region, extents, reach }
    }

    fn is_compact_with(&self, space: &Space, other: &Self) -> bool {
        let gap = |axis: usize| self.region.spans[axis].gap(other.region.spans[axis]);
        let is_close = |axis: usize| gap(axis) <= self.reach[axis].max(other.reach[axis]);
        let volume = |extents: [f64; 3]| extents.iter().product::<f64>();
        is_close(CODE)
            && AXES.into_iter().all(is_close)
            // Other code on other data is another cluster, however close.
            && (gap(CODE) == 0.0 || gap(DATA) == 0.0)
            && self.is_alike(other)
            && volume(space.extents(&self.region.union(&other.region)))
                <= LAMBDA * (volume(self.extents) + volume(other.extents))
    }

    fn is_alike(&self, other: &Self) -> bool {
        let rows = self.region.rows as f64 / other.region.rows as f64;
        // A sliver thinner than the resolution may count as anything from its true width up to that.
        let most_ratio = |a: &Self, b: &Self, axes: &[usize]| -> f64 {
            axes.iter().map(|&axis| a.extents[axis] / b.region.spans[axis].width()).product()
        };
        let alike = |axes: &[usize]| {
            rows <= ALIKE * most_ratio(self, other, axes)
                && 1.0 / rows <= ALIKE * most_ratio(other, self, axes)
        };
        // Code is a few spikes, so its width says little, unless it is the great width of noise.
        let is_like_code = (1.0 / ALIKE..=ALIKE).contains(&(self.extents[CODE] / other.extents[CODE]));
        // A sweep is a line, with a rate on each axis but no area.
        alike(&AXES) || (is_like_code && (alike(&[TIME, DATA]) || (alike(&[TIME]) && alike(&[DATA]))))
    }
}
