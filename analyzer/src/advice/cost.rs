//! From misses to time.
//!
//! The figures are cycles of a recent x86-64 core, as throughput: misses that can overlap cost a fraction of
//! their latency. docs/advice.md compares the resulting gains with measured ones.

use stridescope_cache::CacheSpec;
use stridescope_store::facts::{Facts, Process, Site, SiteRole};

use super::code::Work;
use super::finding::Misses;

/// How well the hardware can hide an access's misses.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    /// The addresses are known ahead. This share of the lines follow their neighbour, and so are prefetched.
    Regular { prefetched: f64 },
    /// The addresses come from independent loads.
    Scattered,
    /// The same, but a mispredicted branch or a long iteration lets few of them overlap.
    Serial,
    /// Each address comes from the load before.
    Chased,
}

/// Cycles for a line from the second level, from a later one, and from memory; then for a TLB miss.
const PREFETCHED: [f64; 4] = [2.5, 11.0, 18.0, 8.0];
const STRIDED: [f64; 4] = [3.5, 20.0, 40.0, 16.0];
const SCATTERED: [f64; 4] = [4.0, 22.0, 44.0, 16.0];
const CHASED: [f64; 4] = [10.0, 60.0, 200.0, 25.0];
/// A prefetcher follows steps up to this size, and needs a few lines to notice a stream.
const PREFETCH_STRIDE_BYTES: u64 = 64;
const PREFETCH_START_BYTES: f64 = 256.0;
const SMALL_THIRD_LEVEL_BYTES: u64 = 16 << 20;
/// Assumed where only the accesses were counted.
pub(super) const INSTRUCTIONS_PER_ACCESS: f64 = 3.0;
/// A written line must also be written back, which a stream hides better than single misses do.
const WRITE_FACTORS: (f64, f64) = (1.3, 1.8);

impl Pattern {
    /// For runs of `run_bytes` in steps of `stride_bytes`.
    pub(super) fn of_stream(stride_bytes: i64, run_bytes: f64) -> Self {
        let is_followed = stride_bytes.unsigned_abs() <= PREFETCH_STRIDE_BYTES;
        Self::Regular {
            prefetched: if is_followed { run_bytes / (run_bytes + PREFETCH_START_BYTES) } else { 0.0 },
        }
    }

    pub(super) fn of_site(site: &Site) -> Self {
        site.stride_bytes.map_or(Self::Scattered, |stride| Self::of_stream(stride, 1e9))
    }

    fn write_factor(self) -> f64 {
        let prefetched = if let Self::Regular { prefetched } = self { prefetched } else { 0.0 };
        prefetched * WRITE_FACTORS.0 + (1.0 - prefetched) * WRITE_FACTORS.1
    }

    fn cycles(self, source: usize) -> f64 {
        match self {
            Self::Regular { prefetched } => {
                prefetched * PREFETCHED[source] + (1.0 - prefetched) * STRIDED[source]
            }
            Self::Scattered => SCATTERED[source],
            Self::Serial => SCATTERED[source].midpoint(CHASED[source]),
            Self::Chased => CHASED[source],
        }
    }

    /// The cycles for each level's misses, and the TLB's.
    fn price(self, levels: impl Iterator<Item = f64>, tlb: f64, writes: bool) -> f64 {
        let (mut levels, mut cycles) = (levels.enumerate().peekable(), 0.0);
        while let Some((level, misses)) = levels.next() {
            cycles += match levels.peek() {
                Some((_, further)) => (misses - further).max(0.0) * self.cycles(level.min(1)),
                // Where the model stops at two levels, a real third one serves some of the rest.
                None if level < 2 => misses * (self.cycles(1) + self.cycles(2)) / 2.0,
                None => misses * self.cycles(2),
            };
        }
        cycles * if writes { self.write_factor() } else { 1.0 } + tlb * self.cycles(3)
    }
}

/// Miss counts that can be scaled.
#[derive(Debug, Clone, Default)]
pub(super) struct Traffic {
    pub(super) levels: Vec<f64>,
    pub(super) tlb: f64,
}

impl Traffic {
    pub(super) fn of_site(site: &Site) -> Self {
        Self {
            levels: site.misses.iter().map(|misses| *misses as f64).collect(),
            tlb: site.tlb_misses as f64,
        }
    }

    pub(super) fn scaled(&self, factor: f64) -> Self {
        Self { levels: self.levels.iter().map(|misses| misses * factor).collect(), tlb: self.tlb * factor }
    }

    pub(super) fn sum<'t>(parts: impl IntoIterator<Item = &'t Self>, levels: usize) -> Self {
        parts.into_iter().fold(Self { levels: vec![0.0; levels], tlb: 0.0 }, |sum, part| Self {
            levels: sum.levels.iter().zip(&part.levels).map(|(a, b)| a + b).collect(),
            tlb: sum.tlb + part.tlb,
        })
    }

    pub(super) fn rounded(&self) -> Misses {
        Misses {
            levels: self.levels.iter().map(|misses| misses.round() as u64).collect(),
            tlb: self.tlb.round() as u64,
        }
    }

    /// As `cycles`, for a kernel with this much data. What any third level would hold does not come from memory.
    pub(super) fn cycles_within(&self, footprint_bytes: u64, pattern: Pattern, writes: bool) -> f64 {
        let mut traffic = self.clone();
        traffic
            .levels
            .extend((self.levels.len() == 2 && footprint_bytes <= SMALL_THIRD_LEVEL_BYTES).then_some(0.0));
        traffic.cycles(pattern, writes)
    }

    pub(super) fn tlb_cycles(&self, pattern: Pattern) -> f64 {
        self.tlb * pattern.cycles(3)
    }

    pub(super) fn cycles(&self, pattern: Pattern, writes: bool) -> f64 {
        pattern.price(self.levels.iter().copied(), self.tlb, writes)
    }
}

/// Arithmetic and misses overlap, but not perfectly.
pub(super) fn overlapped(compute_cycles: f64, memory_cycles: f64) -> f64 {
    compute_cycles.hypot(memory_cycles)
}

pub(super) fn site_cycles(site: &Site) -> f64 {
    Pattern::of_site(site).price(
        site.misses.iter().map(|misses| *misses as f64),
        site.tlb_misses as f64,
        false,
    )
}

/// The whole run's time to issue its instructions, and to wait for its misses.
pub(super) fn run_cycles(facts: &Facts) -> (f64, f64) {
    // Under `--function`, only the accesses say how much of the run was recorded.
    let counted = |process: &Process| process.instructions.filter(|_| facts.run.function.is_none());
    let estimated = |site: &Site| {
        let work = SiteRole::work_of(site.role, site.accesses, site.size_bytes.unwrap_or(0)) as f64;
        if site.role.is_some() { work } else { INSTRUCTIONS_PER_ACCESS * work }
    };
    let uncounted = facts.sites.iter().filter(|site| counted(&facts.processes[site.process]).is_none());
    let instructions = facts.processes.iter().filter_map(counted).map(|count| count as f64);
    let working = facts.sites.iter().filter(|site| site.role != Some(SiteRole::Waiting));
    (
        Work::cycles_to_issue(instructions.chain(uncounted.map(estimated)).sum()),
        working.map(site_cycles).sum(),
    )
}

pub(super) fn line_bytes(cache: &CacheSpec) -> i64 {
    cache.levels()[0].line_bytes.into()
}
