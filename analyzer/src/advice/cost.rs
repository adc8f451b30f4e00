//! From misses to time.
//!
//! The figures are cycles of a recent x86-64 core, as throughput: misses that can overlap cost a fraction of
//! their latency. docs/advice.md compares the resulting gains with measured ones.

use stridescope_cache::{CacheSpec, LevelSpec};
use stridescope_store::facts::{Facts, Process, Site, SiteRole};

use super::finding::Misses;

/// How well the hardware can hide an access's misses.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    /// The addresses are known ahead. This share of the lines follow their neighbour, and so are prefetched. The
    /// others lie this far apart.
    Regular { prefetched: f64, jump_bytes: u64 },
    /// The addresses come from independent loads.
    Scattered,
    /// The same, but a mispredicted branch or a long iteration lets few of them overlap.
    Serial,
    /// Each address comes from the load before.
    Chased,
}

/// Cycles for a line from the second level, from a later one, and from memory; then for a TLB miss.
const PREFETCHED: [f64; 4] = [2.2, 6.0, 17.0, 11.0];
const NEAR: [f64; 4] = [2.8, 8.0, 20.0, 22.0];
const FAR: [f64; 4] = [2.8, 14.0, 27.0, 22.0];
const SCATTERED: [f64; 4] = [4.0, 22.0, 44.0, 22.0];
const CHASED: [f64; 4] = [10.0, 60.0, 200.0, 40.0];
/// A stream's line that is evicted before it is used up: no prefetcher expects it again.
const REFETCH_CYCLES: f64 = 10.0;
/// A prefetcher follows steps up to this size, and needs a few lines to notice a stream.
const PREFETCH_STRIDE_BYTES: u64 = 64;
const PREFETCH_START_BYTES: f64 = 256.0;
/// Another, which is slower, follows steps up to this size. None follows longer ones.
const NEAR_STRIDE_BYTES: u64 = 512;
/// Steps of whole pages also meet the same banks and queues at every level.
const PAGE_BYTES: u64 = 4096;
const ALIGNED_FACTOR: f64 = 2.0;
/// What a program can count on of a third level, which other cores and virtual machines share, whatever size the CPU
/// reports. Data that is larger by a few doublings comes wholly from memory.
const THIRD_LEVEL_BYTES: f64 = (8 << 20) as f64;
const DOUBLINGS_TO_MEMORY: f64 = 3.0;
/// The place of that size in a site's curve.
const THIRD_LEVEL_POINT: usize = 8;
/// Assumed where only the accesses were counted.
pub(super) const INSTRUCTIONS_PER_ACCESS: f64 = 3.0;
/// A written line must also be written back, which a stream hides better than single misses do.
const WRITE_FACTORS: (f64, f64) = (1.05, 1.3);
/// Beyond this gain, limits that the model lacks take over, and only this power of the rest is seen.
const PLAIN_GAIN: f64 = 3.0;
const FURTHER_GAIN_POWER: f64 = 0.75;

impl Pattern {
    /// For runs of `run_bytes` in steps of `stride_bytes`, which start `next_bytes` apart.
    pub(super) fn of_runs(stride_bytes: i64, run_bytes: f64, next_bytes: i64) -> Self {
        match stride_bytes.unsigned_abs() {
            ..=PREFETCH_STRIDE_BYTES => Self::Regular {
                prefetched: run_bytes / (run_bytes + PREFETCH_START_BYTES),
                jump_bytes: next_bytes.unsigned_abs(),
            },
            jump_bytes => Self::Regular { prefetched: 0.0, jump_bytes },
        }
    }

    pub(super) fn of_stream(stride_bytes: i64) -> Self {
        Self::of_runs(stride_bytes, 1e9, 0)
    }

    pub(super) fn of_site(site: &Site) -> Self {
        site.stride_bytes.map_or(Self::Scattered, Self::of_stream)
    }

    pub(super) fn prefetched(self) -> f64 {
        if let Self::Regular { prefetched, .. } = self { prefetched } else { 0.0 }
    }

    fn cycles(self, source: usize) -> f64 {
        let unforeseen = match self {
            Self::Regular { jump_bytes: ..=NEAR_STRIDE_BYTES, .. } => NEAR[source],
            Self::Regular { prefetched: 0.0, jump_bytes } if jump_bytes % PAGE_BYTES == 0 && source < 3 => {
                ALIGNED_FACTOR * FAR[source]
            }
            Self::Regular { .. } => FAR[source],
            Self::Scattered => SCATTERED[source],
            Self::Serial => SCATTERED[source].midpoint(CHASED[source]),
            Self::Chased => CHASED[source],
        };
        self.prefetched() * PREFETCHED[source] + (1.0 - self.prefetched()) * unforeseen
    }

    /// The cycles for each level's misses, and the TLB's. Of what misses the second level, at least `from_memory`
    /// is that far away, as a share.
    fn price(self, levels: &[f64], tlb: f64, writes: bool, from_memory: f64) -> f64 {
        let (first, second) = (
            levels.first().copied().unwrap_or(0.0),
            levels.get(1).or(levels.first()).copied().unwrap_or(0.0),
        );
        let farthest = levels.iter().skip(2).last().copied().unwrap_or(0.0).max(from_memory * second);
        let lines = (first - second).max(0.0) * self.cycles(0)
            + (second - farthest).max(0.0) * self.cycles(1)
            + farthest * self.cycles(2);
        let write_factor = self.prefetched() * WRITE_FACTORS.0 + (1.0 - self.prefetched()) * WRITE_FACTORS.1;
        let (lines, pages) = (lines * if writes { write_factor } else { 1.0 }, tlb * self.cycles(3));
        // Where the addresses are known ahead, one access's page is sought while another's line is on its way.
        if matches!(self, Self::Regular { .. }) { overlapped(lines, pages) } else { lines + pages }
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

    /// As `cycles`, for a kernel with this much data.
    pub(super) fn cycles_within(&self, footprint_bytes: u64, pattern: Pattern, writes: bool) -> f64 {
        let from_memory =
            ((footprint_bytes as f64 / THIRD_LEVEL_BYTES).log2() / DOUBLINGS_TO_MEMORY).clamp(0.0, 1.0);
        pattern.price(&self.levels, self.tlb, writes, from_memory)
    }

    /// What comes on top for a stream in short steps that misses far more often than it reaches a new line.
    pub(super) fn refetch_cycles(&self, accesses: f64, stride_bytes: i64, line_bytes: i64) -> f64 {
        let lines = accesses * stride_bytes.abs() as f64 / line_bytes as f64;
        if (1..=line_bytes / 4).contains(&stride_bytes.abs()) {
            (self.levels[0] - 2.0 * lines).max(0.0) * REFETCH_CYCLES
        } else {
            0.0
        }
    }

    pub(super) fn tlb_cycles(&self, pattern: Pattern) -> f64 {
        self.tlb * pattern.cycles(3)
    }

    pub(super) fn cycles(&self, pattern: Pattern, writes: bool) -> f64 {
        // Where the model stops at two levels, a real third one serves some of the rest.
        pattern.price(&self.levels, self.tlb, writes, if self.levels.len() > 2 { 0.25 } else { 0.5 })
    }
}

/// Arithmetic and misses overlap, but not perfectly.
pub(super) fn overlapped(compute_cycles: f64, memory_cycles: f64) -> f64 {
    compute_cycles.hypot(memory_cycles)
}

/// The gain that a machine shows, for one that the prices give.
pub(super) fn tempered(gain: f64) -> f64 {
    gain.min(PLAIN_GAIN * (gain / PLAIN_GAIN).powf(FURTHER_GAIN_POWER))
}

pub(super) fn site_cycles(site: &Site) -> f64 {
    let traffic = Traffic::of_site(site);
    let beyond = site
        .curve
        .get(THIRD_LEVEL_POINT)
        .zip(traffic.levels.first())
        .map(|(sampled, first)| first * *sampled as f64 / site.curve[0].max(1) as f64);
    match beyond.zip(traffic.levels.get(1)) {
        Some((beyond, second)) => Pattern::of_site(site).price(
            &traffic.levels,
            traffic.tlb,
            false,
            0.5 * (beyond / second.max(1.0)).min(1.0),
        ),
        None => traffic.cycles(Pattern::of_site(site), false),
    }
}

/// Those that are work.
pub(super) fn run_instructions(facts: &Facts) -> f64 {
    // Under `--function`, only the accesses say how much of the run was recorded.
    let counted = |process: &Process| process.instructions.filter(|_| facts.run.function.is_none());
    let estimated = |site: &Site| {
        let work = SiteRole::work_of(site.role, site.accesses, site.size_bytes.unwrap_or(0)) as f64;
        if site.role.is_some() { work } else { INSTRUCTIONS_PER_ACCESS * work }
    };
    let uncounted = facts.sites.iter().filter(|site| counted(&facts.processes[site.process]).is_none());
    let instructions = facts.processes.iter().filter_map(counted).map(|count| count as f64);
    instructions.chain(uncounted.map(estimated)).sum()
}

/// What a program can count on of a cache level.
pub(super) fn usable_bytes(level: usize, spec: &LevelSpec) -> u64 {
    if level < 2 { spec.size_bytes } else { spec.size_bytes.min(THIRD_LEVEL_BYTES as u64) }
}

pub(super) fn line_bytes(cache: &CacheSpec) -> i64 {
    cache.levels()[0].line_bytes.into()
}
