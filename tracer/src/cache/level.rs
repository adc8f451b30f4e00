//! One set-associative LRU level: a flat array of sets.

use std::cell::Cell;

use super::misses::Miss;
use super::search::{Group, LANES, LATE, REWOUND, Search, WIDE_SET, rewind};

#[derive(Clone)]
pub(super) struct Level {
    groups: Vec<Group>,
    clock: u32,
    geometry: Geometry,
}

#[derive(Clone, Copy)]
struct Geometry {
    ways: u32,
    sets: u64,
    /// For `line % sets` without a division (Lemire, Kaser and Kurz, 2019). Zero where a mask will do.
    reciprocal: u64,
    line_shift: u32,
}

impl Geometry {
    #[inline(always)]
    fn misses(self, groups: &mut [Group], clock: &mut u32, line: u64, search: impl Search) -> bool {
        // Exact for the first 2^32 lines, which hold every address under Valgrind. Higher bits are hashed in.
        let folded = line as u32 ^ ((line >> 32) as u32).wrapping_mul(0x9e37_79b1);
        let set = match self.reciprocal {
            0 => line & self.sets.wrapping_sub(1),
            reciprocal => {
                ((u128::from(reciprocal.wrapping_mul(folded.into())) * u128::from(self.sets)) >> 64) as u64
            }
        };
        search.promote(groups, set as usize, self.ways, !folded, clock)
    }
}

impl Level {
    pub(super) fn new(sets: u64, ways: u32, line_bytes: u32) -> Self {
        let reciprocal = if sets.is_power_of_two() { 0 } else { u64::MAX / sets + 1 };
        Self {
            clock: 0,
            groups: bytemuck::zeroed_vec(sets as usize * (ways as usize).div_ceil(LANES)),
            geometry: Geometry { ways, sets, reciprocal, line_shift: line_bytes.trailing_zeros() },
        }
    }

    pub(super) fn of(spec: &super::LevelSpec) -> Self {
        Self::new(spec.sets(), spec.ways, spec.line_bytes)
    }

    /// Makes the line its set's most recent, and says whether it was absent.
    #[inline(always)]
    pub(super) fn misses(&mut self, line: u64, search: impl Search) -> bool {
        let missed = self.geometry.misses(&mut self.groups, &mut self.clock, line, search);
        self.keep_time();
        missed
    }

    #[inline(always)]
    fn keep_time(&mut self) {
        if self.clock > LATE {
            self.rewind();
        }
    }

    #[cold]
    fn rewind(&mut self) {
        for set in self.groups.chunks_mut((self.geometry.ways as usize).div_ceil(LANES)) {
            let mut stamps: Vec<u32> = set.iter().flat_map(|group| group.stamps).collect();
            rewind(&mut stamps);
            set.iter_mut().zip(stamps.as_chunks().0).for_each(|(group, stamps)| group.stamps = *stamps);
        }
        self.clock = REWOUND;
    }

    #[cfg(test)]
    pub(super) fn age_until(&mut self, ticks_left: u32) {
        self.clock = (LATE / super::search::TICK - ticks_left) * super::search::TICK;
    }

    /// The same for all the lines from one address to another.
    #[inline(always)]
    pub(super) fn misses_any(&mut self, first: u64, last: u64, search: impl Search) -> bool {
        let mut missed = false;
        for line in first >> self.geometry.line_shift..=last >> self.geometry.line_shift {
            missed |= self.misses(line, search);
        }
        missed
    }

    /// Takes the accesses in order, and tells of each that misses. Unless `any_spans`, each lies in one line.
    #[inline(always)]
    pub(super) fn sift(
        &mut self,
        accesses: &[Cell<Miss>],
        any_spans: bool,
        search: impl Search,
        mut on_miss: impl FnMut(Miss),
    ) {
        let (geometry, groups, mut clock) = (self.geometry, &mut self.groups[..], self.clock);
        macro_rules! each {
            () => {
                for access in accesses {
                    let line = access.get().address.wrapping_shr(geometry.line_shift);
                    if geometry.misses(groups, &mut clock, line, search) {
                        on_miss(access.get());
                    }
                }
            };
        }
        // The arms are alike, but the compiler leaves out of each loop what its pattern rules out.
        match (any_spans, geometry.reciprocal, geometry.ways as usize) {
            (false, 0, ..=LANES) => each!(),
            (false, 0, ..=WIDE_SET) => each!(),
            (false, ..) => each!(),
            (true, ..) => {
                for access in accesses.iter().map(Cell::get) {
                    if self.misses_any(access.address, access.last_address(), search) {
                        on_miss(access);
                    }
                }
                return;
            }
        }
        self.clock = clock;
        self.keep_time();
    }
}
