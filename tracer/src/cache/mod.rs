//! The cache model: set-associative LRU levels and a data TLB, indexed by virtual address.
//!
//! Loads and stores are alike. A level sees an access only when the one before it missed. An access that
//! straddles lines touches them all and counts at most one miss a level. The TLB stands for a core's
//! last-level TLB and sees the first level's misses. Left out: instruction fetch, prefetch, write-backs
//! and coherence.

mod level;
mod spec;

use level::Level;
pub use spec::{CacheSpec, CacheSpecError, LevelSpec};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// 0 is a hit in the first level.
    pub missed_levels: u8,
    pub missed_tlb: bool,
}

/// The caches as one thread sees them.
#[derive(Clone)]
pub struct Hierarchy {
    first: Level,
    outer: Vec<Level>,
    tlb: Level,
    #[cfg(target_arch = "x86_64")]
    has_avx2: bool,
}

/// What a waiting thread keeps to itself: its TLB and every level but the last.
pub(crate) struct PrivateCaches(Vec<Level>);

impl PrivateCaches {
    pub(crate) fn new(spec: &CacheSpec) -> Self {
        let private = &spec.levels()[..spec.levels().len() - 1];
        Self([spec.tlb()].into_iter().chain(private).map(Level::new).collect())
    }
}

impl Hierarchy {
    pub fn new(spec: &CacheSpec) -> Self {
        Self {
            first: Level::new(&spec.levels()[0]),
            outer: spec.levels()[1..].iter().map(Level::new).collect(),
            tlb: Level::new(spec.tlb()),
            #[cfg(target_arch = "x86_64")]
            has_avx2: is_x86_feature_detected!("avx2"),
        }
    }

    pub(crate) fn swap_private(&mut self, other: &mut PrivateCaches) {
        let levels = [&mut self.tlb, &mut self.first].into_iter().chain(&mut self.outer);
        levels.zip(&mut other.0).for_each(|(own, theirs)| std::mem::swap(own, theirs));
    }

    #[inline(always)]
    pub fn access(&mut self, address: u64, size_bytes: u32) -> Outcome {
        let last = address.saturating_add(u64::from(size_bytes.saturating_sub(1)));
        let line = address >> self.first.line_shift;
        if line == last >> self.first.line_shift && self.first.is_most_recent(line) {
            return Outcome::default();
        }
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: the CPU has AVX2, as `new` checked.
            return unsafe { self.walk_avx2(address, last) };
        }
        self.walk_scalar(address, last)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn walk_avx2(&mut self, first: u64, last: u64) -> Outcome {
        self.walk(
            first,
            last,
            #[inline(always)]
            |level, line| level.misses_avx2(line),
        )
    }

    #[inline(never)]
    fn walk_scalar(&mut self, first: u64, last: u64) -> Outcome {
        self.walk(first, last, Level::misses)
    }

    #[inline(always)]
    fn walk(&mut self, first: u64, last: u64, misses: impl Fn(&mut Level, u64) -> bool) -> Outcome {
        let misses_any = {
            #[inline(always)]
            |level: &mut Level| {
                let (mut line, last_line) = (first >> level.line_shift, last >> level.line_shift);
                let mut missed = misses(level, line);
                while line != last_line {
                    line += 1;
                    missed |= misses(level, line);
                }
                missed
            }
        };
        if !misses_any(&mut self.first) {
            return Outcome::default();
        }
        let mut missed_levels = 1;
        for level in &mut self.outer {
            if !misses_any(level) {
                break;
            }
            missed_levels += 1;
        }
        Outcome { missed_levels, missed_tlb: misses_any(&mut self.tlb) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn missed_levels(spec: &str, accesses: &[(u64, u32)]) -> Vec<u8> {
        let mut caches = Hierarchy::new(&spec.parse().unwrap());
        accesses.iter().map(|&(address, size)| caches.access(address, size).missed_levels).collect()
    }

    #[test]
    fn the_least_recent_line_is_evicted_and_the_next_level_keeps_it() {
        let lines = [0, 1, 0, 2, 0, 1].map(|line| (line * 64, 8));
        assert_eq!(missed_levels("L1=128:2:64,L2=1K:2:64", &lines), [2, 2, 0, 2, 0, 1]);
    }

    #[test]
    fn a_straddling_access_fills_both_lines_for_one_miss() {
        assert_eq!(missed_levels("L1=1K:2:64", &[(60, 8), (0, 1), (64, 1), (u64::MAX - 1, 8)]), [1, 0, 0, 1]);
    }

    #[test]
    fn threads_share_only_the_last_level() {
        let spec = "L1=1K:2:64,L2=4K:2:64".parse().unwrap();
        let (mut caches, mut waiting) = (Hierarchy::new(&spec), PrivateCaches::new(&spec));
        assert_eq!(caches.access(0, 8), Outcome { missed_levels: 2, missed_tlb: true });
        caches.swap_private(&mut waiting);
        assert_eq!(caches.access(0, 8), Outcome { missed_levels: 1, missed_tlb: true });
        assert_eq!(caches.access(64, 8), Outcome { missed_levels: 2, missed_tlb: false });
        caches.swap_private(&mut waiting);
        assert_eq!(caches.access(0, 8).missed_levels, 0);
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn vector_and_scalar_code_agree_with_a_list_per_set(
            sets in 1u64..7, ways in 1usize..26, lines in prop::collection::vec(0u64..120, 600),
        ) {
            let spec = format!("L1={}:{ways}:64", sets * ways as u64 * 64).parse().unwrap();
            let (mut fastest, mut scalar) = (Hierarchy::new(&spec), Hierarchy::new(&spec));
            let mut lists = vec![Vec::new(); sets as usize];
            for line in lines {
                let list = &mut lists[(line % sets) as usize];
                let missed = !list.contains(&line);
                list.retain(|other| *other != line);
                list.insert(0, line);
                list.truncate(ways);
                prop_assert_eq!(fastest.access(line * 64, 8).missed_levels, u8::from(missed));
                prop_assert_eq!(scalar.walk_scalar(line * 64, line * 64 + 7).missed_levels, u8::from(missed));
            }
        }
    }
}
