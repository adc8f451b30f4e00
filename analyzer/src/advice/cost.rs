//! From misses to time.
//!
//! A miss has the price of its pattern at its reuse distance. docs/advice.md compares the resulting gains with measured ones.

use stridescope_cache::{CacheSpec, LevelSpec};
use stridescope_store::facts::{AccessType, Facts, LinePrices, Prices, Process, Site, SiteRole};

use super::distance::{Distances, LINE_BYTES, PAGE_BYTES, room_bytes};
use super::finding::Misses;
use super::prices::{self, interpolated};

/// How well the hardware can hide an access's misses.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    /// The addresses are known ahead. They come in runs of neighbours, if any, that start this far apart. Where it
    /// is known, so many instructions lie between two that are single.
    Regular { run_bytes: f64, jump_bytes: u64, instructions: f64 },
    /// The addresses come from independent loads.
    Scattered,
    /// The same, but few of them overlap: a mispredicted branch may wait for each, and so many instructions lie between.
    Serial { is_awaited: bool, instructions: f64 },
    /// Each address comes from the load before.
    Chased,
}

/// A stream's line that is evicted before it is used up: no prefetcher expects it again, so it costs more than a stride's.
const REFETCH_FACTOR: f64 = 2.0;
/// A prefetcher follows steps up to this size, and needs a few lines to notice a stream.
const PREFETCH_STRIDE_BYTES: u64 = 64;
const PREFETCH_START_BYTES: f64 = 256.0;
/// Of the lines that it steps over, what a stream fetches.
pub(super) const MIN_DENSITY: f64 = 0.7;
/// Another, which is slower, follows steps up to this size. None follows longer ones.
const NEAR_STRIDE_BYTES: u64 = 512;
/// A run of this length is as good as an endless one.
const STREAM_BYTES: usize = 64 << 10;
/// A core sees so many instructions ahead of one that waits.
const WINDOW_INSTRUCTIONS: f64 = 220.0;
/// The same for a stride, which a prefetcher follows a little further.
const STRIDE_WINDOW_INSTRUCTIONS: f64 = 300.0;
const LONG_WALK_INSTRUCTIONS: f64 = 2.0 * WINDOW_INSTRUCTIONS;
/// A core seeks about so many pages at once, unless each access waits for the last.
const LONE_PAGE_FACTOR: f64 = 2.0;
/// Of a page's price, what a stride in a real loop pays on top of its line's.
const STRIDE_PAGE_SHARE: f64 = 0.65;
/// The first level of a TLB, which is not simulated, holds fewer pages than this. A hit behind it costs this share of a
/// long stride from the second level.
const FIRST_TLB_PAGES: f64 = 128.0;
const FIRST_TLB_SHARE: f64 = 0.5;
/// Times the wait for a page-aligned load, and for a store, by itself. A real loop hides some of the one, and mostly loads
/// before the other.
const ALIGNED_FACTORS: [f64; 2] = [0.9, 1.2];
/// To take a page's fault, clear it, and later unmap it.
pub(super) const FAULT_CYCLES: f64 = 6000.0;
/// Assumed where only the accesses were counted.
pub(super) const INSTRUCTIONS_PER_ACCESS: f64 = 3.0;
/// A written line must also be written back, which a stream hides better than single misses do.
const WRITE_FACTORS: [f64; 2] = [1.05, 1.3];
/// Two kinds of work would add up with 1, and hide each other wholly with a large power.
const OVERLAP_POWER: f64 = 1.6;
/// Beyond this gain, limits that the model lacks take over, and only this power of the rest is seen.
const PLAIN_GAIN: f64 = 5.0;
const FURTHER_GAIN_POWER: f64 = 0.85;

/// From 0 for a stride that uses four sets of the first level or more, to 1 for one that uses a single set. A bare loop is
/// held up by four sets too, but one with any other work is not.
fn alignment(stride_bytes: u64) -> f64 {
    ((room_bytes(stride_bytes.max(1)) / PAGE_BYTES).log2() / 2.0 + 1.0).max(0.0)
}

impl Pattern {
    /// For runs of `run_bytes` in steps of `stride_bytes`, which start `next_bytes` apart.
    pub(super) fn of_runs(stride_bytes: i64, run_bytes: f64, next_bytes: i64) -> Self {
        match stride_bytes.unsigned_abs() {
            ..=PREFETCH_STRIDE_BYTES => {
                Self::Regular { run_bytes, jump_bytes: next_bytes.unsigned_abs(), instructions: 0.0 }
            }
            jump_bytes => Self::Regular { run_bytes: 0.0, jump_bytes, instructions: 0.0 },
        }
    }

    pub(super) fn of_stream(stride_bytes: i64) -> Self {
        Self::of_runs(stride_bytes, 1e9, 0)
    }

    /// For a walk of so many instructions, in which each address follows from the load before. Short ones overlap.
    pub(super) fn of_walk(instructions: f64) -> Self {
        match instructions < LONG_WALK_INSTRUCTIONS {
            true => Self::Serial { is_awaited: true, instructions },
            false => Self::Chased,
        }
    }

    pub(super) fn of_site(site: &Site) -> Self {
        site.stride_bytes.map_or(Self::Scattered, Self::of_stream)
    }

    /// The share of the lines that follow their neighbour.
    pub(super) fn prefetched(self) -> f64 {
        if let Self::Regular { run_bytes, .. } = self {
            run_bytes / (run_bytes + PREFETCH_START_BYTES)
        } else {
            0.0
        }
    }

    fn line_cycles(self, prices: &LinePrices, writes: bool) -> f64 {
        let [streamed, single] = if writes { WRITE_FACTORS } else { [1.0; 2] };
        match self {
            Self::Regular { run_bytes: 0.0, jump_bytes, instructions } => {
                let plain = match jump_bytes {
                    // At worst, the lines between come too.
                    1..=NEAR_STRIDE_BYTES => (single * prices.short_stride)
                        .min(streamed * prices.stream * jump_bytes as f64 / LINE_BYTES),
                    0 => single * prices.short_stride,
                    _ => single * prices.long_stride,
                };
                let aligned = ALIGNED_FACTORS[usize::from(writes)]
                    * if writes { prices.aligned_store } else { prices.aligned_load };
                let crowded = plain + (aligned - plain).max(0.0) * alignment(jump_bytes);
                crowded.max(prices.latency * (instructions / STRIDE_WINDOW_INSTRUCTIONS).min(1.0))
            }
            Self::Regular { run_bytes, .. } => {
                let lengths =
                    [LinePrices::RUN_BYTES, LinePrices::LONG_RUN_BYTES, STREAM_BYTES].map(|own| own as u64);
                streamed
                    * interpolated(
                        lengths.into_iter().zip([prices.run, prices.long_run, prices.stream]),
                        run_bytes,
                    )
            }
            Self::Scattered => single * prices.scattered,
            Self::Serial { is_awaited, instructions } => {
                let least = if is_awaited { prices.awaited } else { prices.scattered };
                least.max(prices.latency * (instructions / WINDOW_INSTRUCTIONS).min(1.0))
            }
            Self::Chased => prices.chased,
        }
    }
}

/// One reference in its innermost loop, over the whole run.
pub(super) struct Walk {
    pub(super) accesses: f64,
    pub(super) length: f64,
    pub(super) stride_bytes: i64,
    pub(super) line_bytes: i64,
    /// False if an earlier reference goes to the same pages.
    pub(super) is_first: bool,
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

    /// Those of the second level, or of the only one.
    pub(super) fn far_misses(&self) -> f64 {
        self.levels.get(1).or(self.levels.first()).copied().unwrap_or(0.0)
    }

    pub(super) fn rounded(&self) -> Misses {
        Misses {
            levels: self.levels.iter().map(|misses| misses.round() as u64).collect(),
            tlb: self.tlb.round() as u64,
        }
    }

    /// What an innermost loop's accesses cost beyond the price of their misses: a stream in short steps may miss far more
    /// often than it reaches a new line, and one in long steps needs a new page even where it hits.
    pub(super) fn further_cycles(&self, prices: &Prices, pattern: Pattern, walk: &Walk) -> f64 {
        let (step, line_bytes, each) =
            (walk.stride_bytes.abs(), walk.line_bytes, prices.lines[0].long_stride);
        let lines = walk.accesses * step as f64 / line_bytes as f64;
        if (1..=line_bytes / 4).contains(&step) && pattern.prefetched() > 0.5 {
            return (self.levels[0] - 2.0 * lines).max(0.0) * REFETCH_FACTOR * each;
        }
        let turns = (step as f64 / PAGE_BYTES).min(1.0);
        let is_far = matches!(pattern, Pattern::Regular { .. }) && turns * walk.length > FIRST_TLB_PAGES;
        let hits = if is_far && walk.is_first { (walk.accesses - self.levels[0]).max(0.0) } else { 0.0 };
        turns * hits * FIRST_TLB_SHARE * each
    }

    pub(super) fn tlb_cycles(&self, prices: &Prices, distances: &Distances, pattern: Pattern) -> f64 {
        // Where addresses follow no order, the price of a line from beyond the second level has that of its page.
        let further = (self.tlb - self.far_misses()).max(0.0);
        let misses = match pattern {
            Pattern::Regular { .. } => {
                self.tlb.min(distances.page_misses) * (1.0 - pattern.prefetched() / 2.0)
            }
            Pattern::Scattered => further,
            Pattern::Serial { .. } | Pattern::Chased => LONE_PAGE_FACTOR * further,
        };
        misses * interpolated(prices.pages.iter().copied(), distances.pages)
    }

    /// What misses the second level has the longest of the `distances`.
    pub(super) fn cycles(
        &self,
        prices: &Prices,
        distances: &Distances,
        pattern: Pattern,
        writes: bool,
    ) -> f64 {
        let first = self.levels.first().copied().unwrap_or(0.0);
        let mut left = self.far_misses();
        let mut lines = (first - left).max(0.0) * pattern.line_cycles(&prices.lines[0], writes);
        // Misses that no distance explains are conflicts, which the next level serves.
        for &(bytes, misses) in distances.lines.iter().chain(&[(0.0, f64::MAX)]) {
            // A stride of many pages crowds the second level's sets in virtual addresses, but not in physical ones.
            let is_spread = matches!(pattern, Pattern::Regular { jump_bytes, .. } if jump_bytes as f64 > PAGE_BYTES)
                && (1.0..=prices.lines[0].bytes as f64).contains(&bytes);
            let (taken, beyond) = (misses.min(left), prices.lines[usize::from(!is_spread)..].iter());
            lines +=
                taken * interpolated(beyond.map(|own| (own.bytes, pattern.line_cycles(own, writes))), bytes);
            left -= taken;
        }
        // No prefetcher follows a stride to another page, so its line is asked for only once that is found. Otherwise one
        // access's page is sought while another's line is on its way. The price of an aligned line has that of its page.
        match (pattern, self.tlb_cycles(prices, distances, pattern)) {
            (Pattern::Regular { run_bytes: 0.0, jump_bytes, .. }, pages) => {
                lines + STRIDE_PAGE_SHARE * pages * (1.0 - alignment(jump_bytes))
            }
            (_, pages) => lines.hypot(pages),
        }
    }
}

pub(super) fn norm(parts: [f64; 2], power: f64) -> f64 {
    parts.iter().map(|own| own.max(0.0).powf(power)).sum::<f64>().powf(power.recip())
}

/// Arithmetic and misses overlap, but not perfectly.
pub(super) fn overlapped(compute_cycles: f64, memory_cycles: f64) -> f64 {
    norm([compute_cycles, memory_cycles], OVERLAP_POWER)
}

/// The gain that a machine shows, for one that the prices give.
pub(super) fn tempered(gain: f64) -> f64 {
    gain.min(PLAIN_GAIN * (gain / PLAIN_GAIN).powf(FURTHER_GAIN_POWER))
}

/// Its stride and its array.
pub(super) fn stream_of(site: &Site) -> (Option<i64>, Option<usize>) {
    (site.stride_bytes, site.arrays.first().map(|(array, _)| *array))
}

pub(super) fn site_cycles(facts: &Facts, site: &Site) -> f64 {
    site_cycles_among(facts, site, &[])
}

/// `others` are the sites of its loop. In an update the load misses, and pays for the store that follows.
pub(super) fn site_cycles_among(facts: &Facts, site: &Site, others: &[usize]) -> f64 {
    if site.misses.iter().all(|misses| *misses == 0) {
        return 0.0;
    }
    let mut all = others.iter().map(|own| &facts.sites[*own]).chain([site]);
    let writes = all.any(|own| own.access_type != AccessType::Load && stream_of(own) == stream_of(site));
    Traffic::of_site(site).cycles(
        prices::of(facts),
        &Distances::of_sites(facts, [site]),
        Pattern::of_site(site),
        writes,
    )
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
pub(super) fn usable_bytes(facts: &Facts, level: usize, spec: &LevelSpec) -> u64 {
    if level < 2 { spec.size_bytes } else { spec.size_bytes.min(prices::cached_bytes(prices::of(facts))) }
}

pub(super) fn line_bytes(cache: &CacheSpec) -> i64 {
    cache.levels()[0].line_bytes.into()
}
