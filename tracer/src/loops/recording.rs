//! Records an irregular site's addresses in a box of neighbouring iterations, so that other orders can be replayed.

use stridescope_store::facts::AddressSample;

use super::MAX_DEPTH;

const LONGEST_SIDE: u8 = 64;
const MAX_CELLS: usize = 1 << 15;
/// Bounds the time that is spent outside the box.
const MAX_VISITS: u32 = 1 << 18;
/// A site with fewer accesses in an invocation has nothing to gain.
const MIN_ACCESSES: u64 = 1 << 14;

type Cell = [u8; MAX_DEPTH];

#[derive(Clone)]
pub(super) struct Recording {
    depth: usize,
    /// Of the outermost loop. The others count from 0.
    first_counter: u64,
    limits: Cell,
    /// As far as any access has gone.
    sides: Cell,
    accesses: Vec<(Cell, u64)>,
    visits: u32,
}

impl Recording {
    pub(super) fn new(counters: &[u64]) -> Self {
        Self {
            depth: counters.len(),
            first_counter: counters[0],
            limits: [LONGEST_SIDE; MAX_DEPTH],
            sides: [1; MAX_DEPTH],
            accesses: Vec::new(),
            visits: 0,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.visits >= MAX_VISITS
    }

    fn cells(&self) -> usize {
        self.sides.iter().map(|side| usize::from(*side)).product()
    }

    /// Says whether the access lies in the box.
    pub(super) fn take(&mut self, address: u64, counters: &[u64]) -> bool {
        self.visits += 1;
        let mut cell = Cell::default();
        for (level, counter) in counters.iter().enumerate() {
            let place = counter.wrapping_sub(if level == 0 { self.first_counter } else { 0 });
            if place >= self.limits[level].into() {
                self.visits = if level == 0 { MAX_VISITS } else { self.visits };
                return false;
            }
            cell[level] = place as u8;
        }
        self.accesses.push((cell, address));
        self.sides = std::array::from_fn(|level| self.sides[level].max(cell[level] + 1));
        while self.cells() > MAX_CELLS {
            // Of equal sides, the innermost is halved.
            let level = (0..self.depth).max_by_key(|level| self.sides[*level]).unwrap_or(0);
            self.sides[level] /= 2;
            self.limits[level] = self.sides[level];
            self.accesses.retain(|(cell, _)| cell[level] < self.sides[level]);
        }
        true
    }

    pub(super) fn finish(self, lowest_address: u64, accesses: u64) -> Option<AddressSample> {
        (accesses >= MIN_ACCESSES).then_some(())?;
        let (sides, mut offsets) = (&self.sides[..self.depth], vec![None; self.cells()]);
        for (cell, address) in &self.accesses {
            let place =
                |outer: usize, (own, side): (&u8, &u8)| outer * usize::from(*side) + usize::from(*own);
            offsets[cell.iter().zip(sides).fold(0, place)] = Some(address - lowest_address);
        }
        Some(AddressSample { sides: sides.iter().map(|side| (*side).into()).collect(), offsets })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_box_keeps_a_short_loop_whole_and_shrinks_along_the_long_ones() {
        let mut recording = Recording::new(&[7, 0, 0]);
        for step in 0..100 * 100 * 12 {
            let counters = [7 + step / 1200, step / 12 % 100, step % 12];
            if !recording.is_over() {
                recording.take(1000 + step, &counters);
            }
        }
        let sample = recording.finish(1000, MIN_ACCESSES).unwrap();
        assert_eq!(sample.sides, [64, 32, 12]);
        assert_eq!(sample.offsets[(5 * 32 + 31) * 12 + 11], Some(5 * 1200 + 31 * 12 + 11));
    }
}
