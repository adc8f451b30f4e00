//! The flat profile: exact counts, summed by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stridescope_store::facts::{DataName, Facts, Measured, Site};

/// Each level's miss is taken to cost this many times the one before, which is about right for L2, L3
/// and memory. It only orders lines.
const COST_PER_LEVEL: f64 = 4.0;
const NEGLIGIBLE_BELOW_ONE_IN: u128 = 500;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Counts {
    pub accesses: u64,
    /// Per cache level.
    pub misses: Vec<u64>,
    pub tlb_misses: u64,
    pub measured: Measured,
    /// CPU time from a timer's samples; 0 where the trace has none. A line's, and the total, include the
    /// instructions that access no memory.
    pub nanoseconds: u64,
}

impl Counts {
    pub fn of<'f>(facts: &Facts, sites: impl IntoIterator<Item = &'f Site>) -> Self {
        let levels = facts.run.cache.as_ref().map_or(0, |cache| cache.levels().len());
        let mut counts = Self { misses: vec![0; levels], ..Self::default() };
        for site in sites {
            counts.accesses = counts.accesses.saturating_add(site.accesses);
            counts.measured.add(&site.measured);
            counts.nanoseconds = counts.nanoseconds.saturating_add(site.nanoseconds);
            counts.tlb_misses = counts.tlb_misses.saturating_add(site.tlb_misses);
            counts
                .misses
                .iter_mut()
                .zip(&site.misses)
                .for_each(|(sum, misses)| *sum = sum.saturating_add(*misses));
        }
        counts
    }
}

/// Sorts the worst first. Without simulated misses, the measured latency decides.
pub(crate) fn badness(misses: &[u64], measured: &Measured, accesses: u64) -> Reverse<(u128, u64)> {
    let cost: f64 =
        (0..).zip(misses).map(|(level, misses)| *misses as f64 * COST_PER_LEVEL.powi(level)).sum();
    Reverse((if misses.is_empty() { measured.latency_cycles.into() } else { cost as u128 }, accesses))
}

/// Time at a fixed address is spent waiting for other accesses, or for arithmetic.
fn moving_time(site: &Site) -> u64 {
    if site.stride_bytes == Some(0) { 0 } else { site.nanoseconds }
}

/// A source line, a whole function where there is no debug information, or code without any name.
#[derive(Debug, Clone)]
pub struct Line {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// Only in [`Profile::instructions`].
    pub instruction_address: Option<u64>,
    pub counts: Counts,
    /// The array that the line's worst access mostly touches, as an index into [`Facts::arrays`].
    pub array: Option<usize>,
    /// What to call that access's data on this line.
    pub array_name: Option<DataName>,
    /// That access's main stride.
    pub stride_bytes: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct Profile {
    pub totals: Counts,
    /// Worst first. Together they make up the totals.
    pub lines: Vec<Line>,
    /// The line that has no name, divided by instruction. Worst first.
    pub instructions: Vec<Line>,
}

impl Line {
    fn of(facts: &Facts, sites: &[&Site], nanoseconds: u64) -> Self {
        let worst = sites.iter().min_by_key(|site| {
            (Reverse(moving_time(site)), badness(&site.misses, &site.measured, site.accesses))
        });
        Self {
            file: None,
            line: None,
            function: None,
            instruction_address: None,
            array: worst.and_then(|site| site.arrays.first()).map(|(array, _)| *array),
            array_name: worst.and_then(|site| facts.data_of(site)),
            stride_bytes: worst.and_then(|site| site.stride_bytes),
            counts: Counts { nanoseconds, ..Counts::of(facts, sites.iter().copied()) },
        }
    }

    fn rank(&self) -> impl Ord + use<> {
        (
            Reverse(self.counts.nanoseconds),
            badness(&self.counts.misses, &self.counts.measured, self.counts.accesses),
        )
    }

    fn has_name(&self) -> bool {
        self.file.is_some() || self.line.is_some() || self.function.is_some()
    }
}

fn unnamed_instructions(facts: &Facts) -> Vec<Line> {
    let mut by_address: BTreeMap<Option<u64>, (Vec<&Site>, u64)> = BTreeMap::new();
    for site in facts.sites.iter().filter(|site| site.location.is_none() && site.module.is_none()) {
        by_address.entry(site.instruction_address).or_default().0.push(site);
    }
    for time in facts.timing.code.iter().filter(|time| time.location.is_none() && time.module.is_none()) {
        by_address.entry(Some(time.instruction_address)).or_default().1 += time.nanoseconds;
    }
    let line_of = |(instruction_address, (sites, nanoseconds)): (_, (Vec<&Site>, u64))| Line {
        instruction_address,
        ..Line::of(facts, &sites, nanoseconds)
    };
    let mut lines: Vec<Line> = by_address.into_iter().map(line_of).collect();
    lines.sort_by_cached_key(Line::rank);
    lines
}

impl Profile {
    pub fn of(facts: &Facts) -> Self {
        let key_of = |location: Option<usize>, module: Option<usize>| {
            let at = location.map(|location| &facts.locations[location]);
            let (file, line) = at.map_or((None, None), |at| (at.file.as_deref(), at.line));
            (file, line, facts.function_at(location, module))
        };
        // Comparing names is slow, so each position in the code looks its line up once.
        let (mut indexes, mut known) = (BTreeMap::new(), FxHashMap::default());
        let mut index_of = |location, module| -> usize {
            *known.entry((location, module)).or_insert_with(|| {
                let next = indexes.len();
                *indexes.entry(key_of(location, module)).or_insert(next)
            })
        };
        let of_sites: Vec<usize> =
            facts.sites.iter().map(|site| index_of(site.location, site.module)).collect();
        let of_times: Vec<usize> =
            facts.timing.code.iter().map(|time| index_of(time.location, time.module)).collect();
        let (mut sites, mut times) = (vec![Vec::new(); indexes.len()], vec![0; indexes.len()]);
        facts.sites.iter().zip(of_sites).for_each(|(site, index)| sites[index].push(site));
        facts.timing.code.iter().zip(of_times).for_each(|(time, index)| times[index] += time.nanoseconds);
        let line_of = |((file, line, function), index): ((Option<&str>, _, _), usize)| Line {
            file: file.map(str::to_owned),
            line,
            function,
            ..Line::of(facts, &sites[index], times[index])
        };
        let mut lines: Vec<Line> = indexes.into_iter().map(line_of).collect();
        lines.sort_by_cached_key(Line::rank);
        let totals = Counts { nanoseconds: times.iter().sum(), ..Counts::of(facts, &facts.sites) };
        Self { totals, lines, instructions: unnamed_instructions(facts) }
    }

    /// At most `limit` lines and unnamed instructions, without those that are negligible beside the worst.
    pub fn worst_lines(&self, limit: usize) -> Vec<Line> {
        let cost = |line: &Line| {
            badness(&line.counts.misses, &line.counts.measured, 0).0.0 + u128::from(line.counts.nanoseconds)
        };
        let named = self.lines.iter().filter(|line| line.has_name()).take(limit);
        let mut lines: Vec<&Line> = named.chain(self.instructions.iter().take(limit)).collect();
        lines.sort_by_key(|line| line.rank());
        let matters = |line: &&&Line| NEGLIGIBLE_BELOW_ONE_IN * cost(line) >= cost(lines[0]);
        lines.iter().take(limit).take_while(matters).map(|line| (*line).clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use stridescope_store::facts::Location;

    use super::*;

    #[test]
    fn lines_are_ranked_by_costly_misses_and_show_their_worst_access() {
        let mut facts = Facts::default();
        facts.run.cache = Some("L1=1K:1:64,L2=4K:1:64".parse().unwrap());
        for (line, misses, stride) in [(7, [30, 0], 8), (9, [1, 0], 8), (9, [10, 10], 4096)] {
            let (mut location, mut site) = (Location::default(), Site::default());
            location.line = Some(line);
            (site.location, site.accesses) = (Some(facts.locations.len()), 100);
            (site.misses, site.stride_bytes) = (misses.into(), Some(stride));
            facts.locations.push(location);
            facts.sites.push(site);
        }
        let profile = Profile::of(&facts);
        let summary: Vec<_> =
            profile.lines.iter().map(|line| (line.line, line.counts.accesses, line.stride_bytes)).collect();
        assert_eq!(summary, [(Some(9), 200, Some(4096)), (Some(7), 100, Some(8))]);
        assert_eq!(profile.totals.misses, [41, 10]);
    }
}
