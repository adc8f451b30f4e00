//! One set-associative LRU level: a flat array of sets, each a list of tags with the most recent first.

use std::cell::Cell;

use super::LevelSpec;
use super::misses::Miss;
use super::search::{Group, LANES, Pair, Search, promote_one_by_one};

/// A level with no more tags than this stays in the real core's own caches.
const CACHED_BYTES: usize = 1 << 17;
/// A larger one's sets are asked for so many accesses ahead. The core drops the requests of a longer burst.
const PREFETCH_ACCESSES: usize = 12;

#[derive(Clone)]
pub(super) struct Level {
    pairs: Vec<Pair>,
    ways: u32,
    sets: u64,
    /// For `line % sets` without a division (Lemire, Kaser and Kurz, 2019). Zero where a mask will do.
    reciprocal: u64,
    line_shift: u32,
}

/// Exact below line 2^32 - 1, as every address under Valgrind is. Higher bits are hashed in.
#[inline(always)]
fn fold(line: u64) -> u32 {
    line as u32 ^ ((line >> 32) as u32).wrapping_mul(0x9e37_79b1)
}

#[inline(always)]
fn remainder(line: u32, sets: u64, reciprocal: u64) -> usize {
    ((u128::from(reciprocal.wrapping_mul(line.into())) * u128::from(sets)) >> 64) as usize
}

#[inline(always)]
fn groups_of(pairs: &mut [Pair]) -> &mut [Group] {
    bytemuck::cast_slice_mut(pairs)
}

impl Level {
    pub(super) fn of(spec: &LevelSpec) -> Self {
        let (sets, ways) = (spec.sets(), spec.ways);
        Self {
            pairs: bytemuck::zeroed_vec((sets as usize * (ways as usize).div_ceil(LANES)).div_ceil(2)),
            ways,
            sets,
            reciprocal: if sets.is_power_of_two() { 0 } else { u64::MAX / sets + 1 },
            line_shift: spec.line_bytes.trailing_zeros(),
        }
    }

    #[inline(always)]
    fn set_of(&self, line: u64) -> usize {
        match self.reciprocal {
            0 => (line & (self.sets - 1)) as usize,
            reciprocal => remainder(fold(line), self.sets, reciprocal),
        }
    }

    #[inline(always)]
    fn prefetch(&self, access: &Cell<Miss>, search: impl Search) {
        let set = self.set_of(access.get().address.wrapping_shr(self.line_shift));
        let group = set.wrapping_mul((self.ways as usize).div_ceil(LANES));
        search.prefetch(self.pairs.as_ptr().cast::<Group>().wrapping_add(group).cast());
    }

    /// Makes the line its set's most recent, and says whether it was absent.
    #[inline(always)]
    fn misses(&mut self, line: u64, search: impl Search) -> bool {
        let set = self.set_of(line);
        let (groups, ways, tag) = (groups_of(&mut self.pairs), self.ways, !fold(line));
        match (ways as usize).div_ceil(LANES) {
            1 => search.promote::<1>(&mut groups.as_chunks_mut().0[set], ways, tag),
            2 => search.promote::<2>(&mut groups.as_chunks_mut().0[set], ways, tag),
            each => promote_one_by_one(&mut groups[set * each..], ways, tag),
        }
    }

    /// The same for all the lines from one address to another.
    #[inline(always)]
    pub(super) fn misses_any(&mut self, first: u64, last: u64, search: impl Search) -> bool {
        let mut missed = false;
        for line in first >> self.line_shift..=last >> self.line_shift {
            missed |= self.misses(line, search);
        }
        missed
    }

    /// Takes the accesses in order, and tells of each whether it missed. With `are_plain`, each lies in one line, among
    /// the first 2^32. `MOSTLY_LATEST` says that most find their line at the front of its set.
    #[inline(always)]
    pub(super) fn sift<const MOSTLY_LATEST: bool>(
        &mut self,
        accesses: &[Cell<Miss>],
        are_plain: bool,
        search: impl Search,
        mut visit: impl FnMut(&Cell<Miss>, bool),
    ) {
        let Self { ways, sets, reciprocal, line_shift, .. } = *self;
        let is_large = !MOSTLY_LATEST && size_of_val(&self.pairs[..]) > CACHED_BYTES;
        let mut ahead = accesses[..if is_large { accesses.len() } else { 0 }].iter();
        ahead.by_ref().take(PREFETCH_ACCESSES).for_each(|access| self.prefetch(access, search));
        macro_rules! each {
            ($groups:literal, $set_of:expr) => {{
                let all = groups_of(&mut self.pairs).as_chunks_mut::<$groups>().0;
                let Some(all @ [_, ..]) = all.get_mut(..sets as usize) else { return };
                let line_of = |access: &Cell<Miss>| access.get().address.wrapping_shr(line_shift) as u32;
                for access in accesses {
                    if let Some(later) = ahead.next() {
                        search.prefetch(all.as_ptr().wrapping_add($set_of(line_of(later), all.len())).cast());
                    }
                    let line = line_of(access);
                    let set = &mut all[$set_of(line, all.len())];
                    visit(
                        access,
                        !(MOSTLY_LATEST && set[0].0[0] == !line) && search.promote(set, ways, !line),
                    );
                }
            }};
        }
        let masked = |line: u32, sets: usize| line as usize & (sets - 1);
        let divided = |line: u32, _| remainder(line, sets, reciprocal);
        match (are_plain, reciprocal, (ways as usize).div_ceil(LANES)) {
            (true, 0, 1) => each!(1, masked),
            (true, 0, 2) => each!(2, masked),
            (true, _, 1) => each!(1, divided),
            (true, _, 2) => each!(2, divided),
            _ => {
                for access in accesses {
                    if let Some(later) = ahead.next() {
                        self.prefetch(later, search);
                    }
                    visit(access, self.misses_any(access.get().address, access.get().last_address(), search));
                }
            }
        }
    }
}
