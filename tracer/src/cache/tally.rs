//! Miss counts, in one row for each site or replayed reference.

use super::curve::POINTS;

/// A row holds the TLB's misses; then how many accesses missed exactly 1, 2, ... levels; then how many
/// sampled misses missed exactly 0, 1, ... points of the curve.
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

    pub(crate) fn add_row(&mut self) {
        self.counts.resize(self.counts.len() + self.width, 0);
    }

    pub fn clear(&mut self) {
        self.counts.fill(0);
        self.totals.fill(0);
    }

    #[inline(always)]
    pub(super) fn count(&mut self, row: u32, missed_levels: u8, missed_tlb: bool) {
        let start = (row as usize).wrapping_mul(self.width);
        self.counts[start.wrapping_add(missed_levels.into())] += 1;
        self.totals[usize::from(missed_levels)] += 1;
        if missed_tlb {
            self.counts[start] += 1;
            self.totals[0] += 1;
        }
    }

    pub(super) fn count_on_curve(&mut self, row: u32, missed_points: usize) {
        self.counts[row as usize * self.width + 1 + self.levels + missed_points] += 1;
    }

    /// Per level.
    pub fn misses(&self, row: usize) -> Vec<u64> {
        at_least(&self.counts[row * self.width + 1..][..self.levels])
    }

    /// All rows' misses in each level, and in the TLB.
    pub(crate) fn totals(&self) -> (Vec<u64>, u64) {
        (at_least(&self.totals[1..]), self.totals[0])
    }

    pub fn tlb_misses(&self, row: usize) -> u64 {
        self.counts[row * self.width]
    }

    /// The sampled first-level misses, then how many of them each point of the curve missed. Empty if none.
    pub(crate) fn curve(&self, row: usize) -> Vec<u64> {
        let exactly = &self.counts[row * self.width + 1 + self.levels..][..1 + POINTS];
        if exactly.iter().all(|count| *count == 0) { Vec::new() } else { at_least(exactly) }
    }
}
