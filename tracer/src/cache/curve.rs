//! The miss-ratio curve: how many of the first level's misses a cache of each size would miss too.
//!
//! One line in 64, chosen by hash, goes through a row of caches that are each 64 times smaller than the
//! size they stand for (spatial sampling; Waldspurger et al., 2015). The hash also picks the set, so the
//! curve is free of conflicts.

use super::level::Level;
use super::search::{Job, Search, run_fastest};

const SAMPLING_SHIFT: u32 = 6;
const WAYS: u32 = 16;
pub(crate) const POINTS: usize = 13;

/// The size that a point stands for: from 64 KiB to 256 MiB, with 64-byte lines.
pub(crate) fn size_bytes(point: usize, line_bytes: u32) -> u64 {
    (u64::from(WAYS) * u64::from(line_bytes)) << SAMPLING_SHIFT << point
}

#[derive(Clone)]
pub(super) struct Curve(Vec<Level>);

#[inline(always)]
fn hash(line: u64) -> u64 {
    line.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Curve {
    pub(super) fn new() -> Self {
        Self((0..POINTS).map(|point| Level::new(1 << point, WAYS, 1)).collect())
    }

    #[inline(always)]
    pub(super) fn samples(line: u64) -> bool {
        hash(line) >> (64 - SAMPLING_SHIFT) == 0
    }

    /// How many of the sizes miss. As in a real hierarchy, a hit spares the larger ones.
    #[inline(never)]
    pub(super) fn missed_points(&mut self, line: u64) -> usize {
        run_fastest((self, hash(hash(line) ^ line << 32).swap_bytes()))
    }
}

impl Job for (&mut Curve, u64) {
    type Output = usize;

    #[inline(always)]
    fn run(self, search: impl Search) -> usize {
        let (Curve(levels), scattered_line) = self;
        for (point, level) in levels.iter_mut().enumerate() {
            if !level.misses(scattered_line, search) {
                return point;
            }
        }
        POINTS
    }
}
