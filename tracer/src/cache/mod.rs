//! The cache model: set-associative LRU levels and a data TLB, indexed by virtual address.
//!
//! Loads and stores are alike. A level sees an access only when the one before it missed. An access that
//! straddles lines touches them all and counts at most one miss a level. The TLB stands for a core's
//! last-level TLB and sees the first level's misses. Left out: instruction fetch, prefetch, write-backs
//! and coherence.

pub(crate) mod curve;
mod level;
mod spec;
mod tally;

use curve::Curve;
pub(crate) use level::Search;
use level::{Avx2, Level, Scalar};
pub use spec::{CacheSpec, CacheSpecError, LevelSpec};
pub use tally::Tally;

/// Longer accesses, which only state-saving instructions make, are cut to this.
pub(crate) const MAX_ACCESS_BYTES: u32 = 255;
const RECENT_SETS: usize = 256;

/// Accesses at evenly spaced addresses, counted in one row of a [`Tally`].
#[derive(Debug, Clone, Copy)]
pub struct Stream {
    pub address: u64,
    pub stride_bytes: i64,
    pub size_bytes: u32,
    pub row: u32,
}

impl Stream {
    pub(crate) fn address_in_round(&self, round: u64) -> u64 {
        self.address.wrapping_add(self.stride_bytes.cast_unsigned().wrapping_mul(round))
    }
}

/// Work that is compiled once for each way of searching a set.
pub(crate) trait Job {
    type Output;
    fn run(self, search: impl Search) -> Self::Output;
}

/// Runs a job with the fastest search that this CPU has.
pub(crate) fn run_fastest<J: Job>(job: J) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = Avx2::detect() {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn run<J: Job>(job: J, avx2: Avx2) -> J::Output {
            job.run(avx2)
        }
        // SAFETY: `detect` found those features.
        return unsafe { run(job, avx2) };
    }
    job.run(Scalar)
}

/// The first level, with each set's most recent line kept apart: most accesses are settled by one compare.
#[derive(Clone)]
struct FirstLevel {
    level: Level,
    recent: [u64; RECENT_SETS],
    /// Zero for a geometry that `recent` cannot serve, which then stays empty.
    recent_mask: u8,
}

impl FirstLevel {
    fn of(spec: &LevelSpec) -> Self {
        let sets = spec.sets();
        // An access's last line must never fall in the set of its first.
        let is_wide =
            (sets - 1) * u64::from(spec.line_bytes) >= MAX_ACCESS_BYTES.into() && spec.line_bytes > 1;
        let serves = sets.is_power_of_two() && sets <= RECENT_SETS as u64 && is_wide;
        Self {
            level: Level::of(spec),
            recent: [u64::MAX; RECENT_SETS],
            recent_mask: if serves { (sets - 1) as u8 } else { 0 },
        }
    }

    #[inline(always)]
    fn misses(&mut self, line: u64, search: impl Search) -> bool {
        if self.recent_mask != 0 {
            self.recent[usize::from(line as u8 & self.recent_mask)] = line;
        }
        self.level.misses(line, search)
    }
}

/// What [`Hierarchy::is_recent`] needs, copied out so that it can stay in registers.
#[derive(Clone, Copy)]
pub(crate) struct Shortcut {
    line_shift: u32,
    set_mask: u8,
}

/// The caches as one thread sees them.
#[derive(Clone)]
pub struct Hierarchy {
    first: FirstLevel,
    outer: Vec<Level>,
    tlb: Level,
    smallest_line_shift: u32,
    curve: Option<Curve>,
}

/// What a waiting thread keeps to itself: its TLB and every level but the last.
pub(crate) struct PrivateCaches {
    first: Option<FirstLevel>,
    outer: Vec<Level>,
    tlb: Level,
}

impl PrivateCaches {
    pub(crate) fn new(spec: &CacheSpec) -> Self {
        let private = &spec.levels()[..spec.levels().len() - 1];
        Self {
            first: private.first().map(FirstLevel::of),
            outer: private.iter().skip(1).map(Level::of).collect(),
            tlb: Level::of(spec.tlb()),
        }
    }
}

impl Hierarchy {
    pub fn new(spec: &CacheSpec) -> Self {
        let line_shifts =
            spec.levels().iter().chain([spec.tlb()]).map(|level| level.line_bytes.trailing_zeros());
        Self {
            first: FirstLevel::of(&spec.levels()[0]),
            outer: spec.levels()[1..].iter().map(Level::of).collect(),
            tlb: Level::of(spec.tlb()),
            smallest_line_shift: line_shifts.min().unwrap_or(0),
            curve: None,
        }
    }

    pub(crate) fn with_curve(spec: &CacheSpec) -> Self {
        Self { curve: Some(Curve::new()), ..Self::new(spec) }
    }

    pub(crate) fn swap_private(&mut self, other: &mut PrivateCaches) {
        other.first.iter_mut().for_each(|first| std::mem::swap(&mut self.first, first));
        self.outer.iter_mut().zip(&mut other.outer).for_each(|(own, theirs)| std::mem::swap(own, theirs));
        std::mem::swap(&mut self.tlb, &mut other.tlb);
    }

    /// Makes `rounds` rounds of one access from each stream, and leaves the streams at their next addresses.
    pub fn sweep(&mut self, streams: &mut [Stream], rounds: u64, tally: &mut Tally) {
        struct Sweep<'a>(&'a mut Hierarchy, &'a mut [Stream], u64, &'a mut Tally);

        impl Job for Sweep<'_> {
            type Output = ();

            #[inline(always)]
            fn run(self, search: impl Search) {
                let Self(caches, streams, rounds, tally) = self;
                let shortcut = caches.shortcut();
                for _ in 0..rounds {
                    for stream in &mut *streams {
                        if !caches.is_recent(shortcut, stream.address, stream.size_bytes) {
                            caches.access(stream.address, stream.size_bytes, stream.row, tally, search);
                        }
                        stream.address = stream.address.wrapping_add_signed(stream.stride_bytes);
                    }
                }
            }
        }

        streams
            .iter_mut()
            .for_each(|stream| stream.size_bytes = stream.size_bytes.clamp(1, MAX_ACCESS_BYTES));
        run_fastest(Sweep(self, streams, rounds, tally));
    }

    /// One access, from outside a [`Job`].
    pub(crate) fn access_once(&mut self, stream: &Stream, tally: &mut Tally) -> u8 {
        if self.is_recent(self.shortcut(), stream.address, stream.size_bytes) {
            return 0;
        }
        self.access(stream.address, stream.size_bytes, stream.row, tally, Scalar)
    }

    pub(crate) fn shortcut(&self) -> Shortcut {
        Shortcut { line_shift: self.first.level.line_shift, set_mask: self.first.recent_mask }
    }

    /// Whether an access would hit and change nothing. The size must be from 1 to [`MAX_ACCESS_BYTES`].
    #[inline(always)]
    pub(crate) fn is_recent(&self, shortcut: Shortcut, address: u64, size_bytes: u32) -> bool {
        let last = address.wrapping_add(size_bytes.into()).wrapping_sub(1);
        let set = address.wrapping_shr(shortcut.line_shift) as u8 & shortcut.set_mask;
        self.first.recent[usize::from(set)] == last.wrapping_shr(shortcut.line_shift)
    }

    /// Returns how many levels missed.
    #[inline(always)]
    pub(crate) fn access(
        &mut self,
        address: u64,
        size_bytes: u32,
        row: u32,
        tally: &mut Tally,
        search: impl Search,
    ) -> u8 {
        let last = address.wrapping_add(size_bytes.into()).wrapping_sub(1);
        let line = address.wrapping_shr(self.first.level.line_shift);
        if (address ^ last).wrapping_shr(self.smallest_line_shift) != 0 {
            return self.straddle(address, last.max(address), row, tally);
        }
        if !self.first.misses(line, search) {
            return 0;
        }
        let mut missed_levels = 1u8;
        for level in &mut self.outer {
            if !level.misses(address.wrapping_shr(level.line_shift), search) {
                break;
            }
            missed_levels = missed_levels.wrapping_add(1);
        }
        let missed_tlb = self.tlb.misses(address.wrapping_shr(self.tlb.line_shift), search);
        self.count(line, missed_levels, missed_tlb, row, tally)
    }

    #[inline(never)]
    fn straddle(&mut self, first: u64, last: u64, row: u32, tally: &mut Tally) -> u8 {
        let lines = |level: &Level| first >> level.line_shift..=last >> level.line_shift;
        if !lines(&self.first.level).fold(false, |missed, line| missed | self.first.misses(line, Scalar)) {
            return 0;
        }
        let misses =
            |level: &mut Level| lines(level).fold(false, |missed, line| missed | level.misses(line, Scalar));
        let missed_levels = 1 + self.outer.iter_mut().map(misses).take_while(|missed| *missed).count() as u8;
        let missed_tlb = misses(&mut self.tlb);
        self.count(last >> self.first.level.line_shift, missed_levels, missed_tlb, row, tally)
    }

    #[inline(always)]
    fn count(&mut self, line: u64, missed_levels: u8, missed_tlb: bool, row: u32, tally: &mut Tally) -> u8 {
        tally.count(row, missed_levels, missed_tlb);
        if Curve::samples(line)
            && let Some(curve) = &mut self.curve
        {
            tally.count_on_curve(row, curve.missed_points(line));
        }
        missed_levels
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(address: u64, size_bytes: u32) -> Stream {
        Stream { address, stride_bytes: 64, size_bytes, row: 0 }
    }

    fn missed_levels(spec: &str, accesses: &[Stream]) -> Vec<u8> {
        let (mut caches, mut tally) = (Hierarchy::new(&spec.parse().unwrap()), Tally::new(2, 1));
        accesses.iter().map(|access| caches.access_once(access, &mut tally)).collect()
    }

    #[test]
    fn the_least_recent_line_is_evicted_and_the_next_level_keeps_it() {
        let lines = [0, 1, 0, 2, 0, 1].map(|line| at(line * 64, 8));
        assert_eq!(missed_levels("L1=128:2:64,L2=1K:2:64", &lines), [2, 2, 0, 2, 0, 1]);
    }

    #[test]
    fn a_straddling_access_fills_both_lines_for_one_miss() {
        let accesses = [at(60, 8), at(0, 1), at(64, 1), at(124, 8), at(u64::MAX - 1, 8)];
        assert_eq!(missed_levels("L1=4K:2:64", &accesses), [1, 0, 0, 1, 1]);
    }

    #[test]
    fn threads_share_only_the_last_level() {
        let spec = "L1=4K:2:64,L2=8K:2:64".parse().unwrap();
        let (mut caches, mut waiting, mut tally) =
            (Hierarchy::new(&spec), PrivateCaches::new(&spec), Tally::new(2, 1));
        assert_eq!(caches.access_once(&at(0, 8), &mut tally), 2);
        caches.swap_private(&mut waiting);
        assert_eq!([0, 64].map(|address| caches.access_once(&at(address, 8), &mut tally)), [1, 2]);
        caches.swap_private(&mut waiting);
        assert_eq!(caches.access_once(&at(0, 8), &mut tally), 0);
        assert_eq!((tally.misses(0), tally.tlb_misses(0)), (vec![3, 2], 2));
    }

    #[test]
    fn the_curve_falls_where_a_repeated_sweep_fits() {
        let (mut caches, mut tally) =
            (Hierarchy::with_curve(&"L1=32K:8:64".parse().unwrap()), Tally::new(1, 1));
        for _ in 0..10 {
            caches.sweep(&mut [at(0, 8)], (4 << 20) / 64, &mut tally);
        }
        let curve = tally.curve(0);
        let missed_at = |bytes| {
            let point = (0..curve::POINTS).find(|point| curve::size_bytes(*point, 64) == bytes).unwrap();
            curve[1 + point] as f64 / curve[0] as f64
        };
        assert!(missed_at(2 << 20) > 0.95 && missed_at(8 << 20) < 0.12, "{curve:?}");
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn vector_and_scalar_code_agree_with_a_list_per_set(
            sets in prop_oneof![1u64..7, Just(16)], ways in 1usize..26,
            accesses in prop::collection::vec((0u64..16_000, 1u32..33), 800),
        ) {
            let spec = format!("L1={}:{ways}:64", sets * ways as u64 * 64).parse().unwrap();
            let (mut fastest, mut scalar) = (Hierarchy::new(&spec), Hierarchy::new(&spec));
            let (mut lists, mut tally, mut misses) = (vec![Vec::new(); sets as usize], Tally::new(1, 2), 0);
            for (address, size) in accesses {
                let mut missed = false;
                for line in address / 64..=(address + u64::from(size) - 1) / 64 {
                    let list = &mut lists[(line % sets) as usize];
                    missed |= !list.contains(&line);
                    list.retain(|other| *other != line);
                    list.insert(0, line);
                    list.truncate(ways);
                }
                misses += u64::from(missed);
                fastest.sweep(&mut [Stream { row: 1, ..at(address, size) }], 1, &mut tally);
                scalar.access_once(&at(address, size), &mut tally);
                prop_assert_eq!([tally.misses(0)[0], tally.misses(1)[0]], [misses; 2]);
            }
        }
    }
}
