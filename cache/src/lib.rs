//! The cache model: set-associative LRU levels and a data TLB, indexed by virtual address.
//!
//! Loads and stores are alike. A level sees an access only when the one before it missed. An access that
//! straddles lines touches them all and counts at most one miss a level. The TLB stands for a core's
//! last-level TLB and sees the first level's misses. Left out: instruction fetch, prefetch, write-backs
//! and coherence.

mod batch;
pub mod curve;
mod first;
mod level;
mod misses;
mod outer_levels;
mod search;
mod spec;
mod tally;

pub use batch::Batch;
use batch::{SHORT_STRIDE_BYTES, Sweep};
use curve::Curve;
use first::FirstLevel;
use level::Level;
pub use misses::BATCH;
use misses::Misses;
use outer_levels::OuterLevels;
pub use search::{Job, Search, run_fastest};
pub use spec::{CacheSpec, CacheSpecError, LevelSpec};
pub use tally::Tally;

/// The usual sizes, for what does not follow the simulated caches.
pub const LINE_BYTES: u64 = 64;
pub const PAGE_BYTES: u64 = 4096;

/// Longer accesses, which only state-saving instructions make, are cut to this.
pub const MAX_ACCESS_BYTES: u32 = 255;

/// The misses of so many accesses stay in the real first-level cache.
const SWEEP_BATCH: usize = 512;

/// Accesses at evenly spaced addresses, counted in one row of a [`Tally`].
#[derive(Debug, Clone, Copy)]
pub struct Stream {
    pub address: u64,
    pub stride_bytes: i64,
    pub size_bytes: u32,
    pub row: u32,
}

impl Stream {
    pub fn address_in_round(&self, round: u64) -> u64 {
        self.address.wrapping_add(self.stride_bytes.cast_unsigned().wrapping_mul(round))
    }
}

/// The caches as one thread sees them.
#[derive(Clone)]
pub struct Hierarchy {
    first: Box<FirstLevel>,
    outer: Vec<Level>,
    tlb: Level,
    smallest_line_bytes: u64,
    misses: Box<Misses>,
    curve: Option<Curve>,
}

/// What a waiting thread keeps to itself: its TLB and every level but the last.
pub struct PrivateCaches {
    first: Option<Box<FirstLevel>>,
    outer: Vec<Level>,
    tlb: Level,
}

impl PrivateCaches {
    pub fn new(spec: &CacheSpec) -> Self {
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
        let line_sizes = spec.levels().iter().chain([spec.tlb()]).map(|level| u64::from(level.line_bytes));
        Self {
            first: FirstLevel::of(&spec.levels()[0]),
            outer: spec.levels()[1..].iter().map(Level::of).collect(),
            tlb: Level::of(spec.tlb()),
            smallest_line_bytes: line_sizes.min().unwrap_or(0),
            misses: Misses::new(),
            curve: None,
        }
    }

    pub fn with_curve(spec: &CacheSpec) -> Self {
        Self { curve: Some(Curve::new()), ..Self::new(spec) }
    }

    pub fn swap_private(&mut self, other: &mut PrivateCaches) {
        other.first.iter_mut().for_each(|first| std::mem::swap(&mut self.first, first));
        self.outer.iter_mut().zip(&mut other.outer).for_each(|(own, theirs)| std::mem::swap(own, theirs));
        std::mem::swap(&mut self.tlb, &mut other.tlb);
    }

    /// Makes `rounds` rounds of one access from each stream, and leaves the streams at their next addresses.
    pub fn sweep(&mut self, streams: &mut [Stream], mut rounds: u64, tally: &mut Tally) {
        streams
            .iter_mut()
            .for_each(|stream| stream.size_bytes = stream.size_bytes.clamp(1, MAX_ACCESS_BYTES));
        let rounds_per_batch = (SWEEP_BATCH / streams.len().max(1)).max(1) as u64;
        let skips = streams.iter().all(|stream| stream.stride_bytes.unsigned_abs() <= SHORT_STRIDE_BYTES);
        while rounds > 0 && !streams.is_empty() {
            let taken = rounds.min(rounds_per_batch);
            for streams in streams.chunks_mut(BATCH) {
                match skips {
                    true => run_fastest(Sweep::<true> { caches: self, streams, rounds: taken }),
                    false => run_fastest(Sweep::<false> { caches: self, streams, rounds: taken }),
                }
                self.pass_misses_outward(tally);
            }
            rounds -= taken;
        }
    }

    /// Returns how many levels missed.
    #[inline]
    pub fn access_once(&mut self, stream: &Stream, tally: &mut Tally) -> u8 {
        let (mut clock, size_bytes) = (self.first.clock, stream.size_bytes.clamp(1, MAX_ACCESS_BYTES));
        if self.first.hits_by_hint(&mut clock, stream.address, size_bytes as u8) {
            self.first.set_clock(clock);
            return 0;
        }
        run_fastest(Sweep::<false> {
            caches: self,
            streams: &mut [Stream { size_bytes, ..*stream }],
            rounds: 1,
        });
        self.pass_misses_outward(tally)
    }

    /// Takes the first level's misses through the rest. Returns the most levels that one of them missed.
    #[inline]
    pub fn pass_misses_outward(&mut self, tally: &mut Tally) -> u8 {
        if self.misses.count == 0 { 0 } else { run_fastest(OuterLevels { caches: self, tally }) }
    }
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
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
        assert_eq!((tally.misses(0), tally.tlb_misses(0)), (&[3, 2][..], 2));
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
        #![proptest_config(seeded(300))]

        #[test]
        fn vector_and_scalar_code_agree_with_a_list_per_set(
            sets in prop_oneof![1u64..7, Just(8), Just(16)], ways in [1usize..20, 1usize..20], more_sets in 0u64..9,
            ticks_left in 0u32..400, accesses in prop::collection::vec((0u64..8000, 0u64..2, 1u32..33), 800),
        ) {
            let (sets, ways) = ([sets, sets + more_sets], [ways[0].min(ways[1]), ways[0].max(ways[1])]);
            let [near, far] = [0, 1].map(|at| format!("{}:{}:64", sets[at] * ways[at] as u64 * 64, ways[at]));
            let spec = format!("L1={near},L2={far}").parse().unwrap();
            let (mut fastest, mut scalar) = (Hierarchy::new(&spec), Hierarchy::new(&spec));
            fastest.first.age_until(ticks_left);
            let mut lists = sets.map(|sets| vec![Vec::new(); sets as usize]);
            let (mut tally, mut misses) = (Tally::new(2, 2), [0; 2]);
            for (offset, far, size) in accesses {
                // Lines that are far apart share a hint. Past 2^32 lines, a set that no mask gives comes from a hash.
                let address = offset + (far << if sets.iter().all(|sets| sets.is_power_of_two()) { 46 } else { 20 });
                for level in 0..2 {
                    let mut missed = false;
                    for line in address / 64..=(address + u64::from(size) - 1) / 64 {
                        let list = &mut lists[level][(line % sets[level]) as usize];
                        missed |= !list.contains(&line);
                        list.retain(|other| *other != line);
                        list.insert(0, line);
                        list.truncate(ways[level]);
                    }
                    if !missed {
                        break;
                    }
                    misses[level] += 1;
                }
                fastest.sweep(&mut [Stream { row: 1, ..at(address, size) }], 1, &mut tally);
                let streams = &mut [at(address, size)];
                Sweep::<false> { caches: &mut scalar, streams, rounds: 1 }.run(search::Scalar);
                if scalar.misses.count > 0 {
                    OuterLevels { caches: &mut scalar, tally: &mut tally }.run(search::Scalar);
                }
                prop_assert_eq!([tally.misses(0), tally.misses(1)], [misses; 2]);
            }
        }

        #[test]
        fn a_sweep_counts_the_same_as_its_accesses_one_by_one(
            streams in prop::collection::vec((1u64 << 24..257 << 16, -4200i64..4200, 1u32..40), 1..9),
            rounds in 0u64..700, has_short_strides: bool,
        ) {
            let spec = "L1=2K:4:64,L2=32K:16:64,TLB=64K:4:4K".parse().unwrap();
            let shortened = |(address, stride, size): (u64, i64, u32)| (address & !0x3c0, stride % 17, size % 17 + 1);
            let streams = streams.into_iter().map(|each| if has_short_strides { shortened(each) } else { each });
            let mut streams: Vec<Stream> = (streams.zip(0..))
                .map(|((address, stride_bytes, size_bytes), row)| Stream { address, stride_bytes, size_bytes, row })
                .collect();
            let [(mut single, mut expected), (mut swept, mut tally)] =
                [(); 2].map(|()| (Hierarchy::with_curve(&spec), Tally::new(2, streams.len())));
            for round in 0..rounds {
                for stream in &streams {
                    single.access_once(&Stream { address: stream.address_in_round(round), ..*stream }, &mut expected);
                }
            }
            swept.sweep(&mut streams, rounds, &mut tally);
            for row in 0..streams.len() {
                let counts = |tally: &Tally| (tally.misses(row).to_vec(), tally.tlb_misses(row), tally.curve(row));
                prop_assert_eq!(counts(&tally), counts(&expected));
            }
            prop_assert_eq!(tally.totals(), expected.totals());
        }
    }
}
