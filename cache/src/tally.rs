//! Miss counts, in one row for each site or replayed reference.

use std::array::from_fn;
use std::cell::Cell;

use super::curve::POINTS;

/// A row holds the TLB's misses; then each level's; then how many sampled misses missed exactly 0, 1, ...
/// points of the curve.
#[derive(Clone)]
pub struct Tally {
    counts: Vec<u64>,
    /// The start of a row, summed over all rows.
    totals: Vec<u64>,
    levels: usize,
    width: usize,
}

fn at_least(exactly: &[u64]) -> Vec<u64> {
    (0..exactly.len()).map(|index| exactly[index..].iter().sum()).collect()
}

impl Tally {
    pub fn new(levels: usize, rows: usize) -> Self {
        let width = 1 + levels + 1 + POINTS;
        Self { counts: vec![0; rows * width], totals: vec![0; 1 + levels], levels, width }
    }

    pub fn add_row(&mut self) {
        self.counts.resize(self.counts.len() + self.width, 0);
    }

    pub fn clear(&mut self) {
        self.counts.fill(0);
        self.totals.fill(0);
    }

    /// Gives a row's counts from one level on, where 0 is the TLB and the others are numbered from 1.
    #[inline(always)]
    pub(super) fn counts<'t, const LEVELS: usize>(
        &'t mut self,
        level: usize,
    ) -> impl Fn(u32) -> [&'t Cell<u64>; LEVELS] {
        let counts = Cell::from_mut(self.counts.get_mut(level..).unwrap_or_default()).as_slice_of_cells();
        let width = self.width;
        move |row| from_fn(|level| &counts[(row as usize).wrapping_mul(width).wrapping_add(level)])
    }

    /// Follows what was added through `counts`.
    pub(super) fn add_to_total(&mut self, level: usize, misses: usize) {
        self.totals[level] += misses as u64;
    }

    pub(super) fn count_on_curve(&mut self, row: u32, missed_points: usize) {
        self.counts[row as usize * self.width + 1 + self.levels + missed_points] += 1;
    }

    /// Per level.
    pub fn misses(&self, row: usize) -> &[u64] {
        &self.counts[row * self.width + 1..][..self.levels]
    }

    /// All rows' misses in each level, and in the TLB.
    pub fn totals(&self) -> (Vec<u64>, u64) {
        (self.totals[1..].to_vec(), self.totals[0])
    }

    pub fn tlb_misses(&self, row: usize) -> u64 {
        self.counts[row * self.width]
    }

    /// The sampled first-level misses, then how many of them each point of the curve missed. Empty if none.
    pub fn curve(&self, row: usize) -> Vec<u64> {
        let exactly = &self.counts[row * self.width + 1 + self.levels..][..1 + POINTS];
        if exactly.iter().all(|count| *count == 0) { Vec::new() } else { at_least(exactly) }
    }
}
