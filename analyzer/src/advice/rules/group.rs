//! The irregular accesses that miss, by array, and what they cost.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_store::facts::{AccessType, Facts, LoopRuns, Prices, Shape, Site, SiteShape};

use super::lookup::{Lookup, Origin};
use crate::advice::code::Work;
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::distance::Distances;
use crate::advice::finding::{Cause, Finding};
use crate::advice::occurrence::Program;
use crate::advice::plan::Remedy;
use crate::advice::prices;
use crate::advice::proposal::unreplayed;
use crate::place::place_of;

/// A site matters if this share of its accesses miss the first level.
const MIN_MISS_RATE: f64 = 0.2;
/// Assumed where the site is in no known loop.
const INSTRUCTIONS_PER_ACCESS: f64 = 15.0;
/// Of an array that is visited nearly in order: how often a run fetches it from afar, the TLB's misses for each such
/// line, and how often the first level fetches one, as for each row of a mesh that borders on it.
const SWEEPS: (f64, f64) = (0.8, 1.3);
const MAX_PAGES_PER_LINE: f64 = 0.1;
const MAX_NEAR_FETCHES: f64 = 3.5;
const MIN_ROW_TRIPS: u64 = 2;
/// Each takes a pass over its loop to understand.
const MAX_SITES: usize = 16;
const MAX_SERIAL_MISSES: f64 = 4.0;
/// A long iteration counts as keeping its lookups apart if that makes them wait so many times longer.
const MIN_SERIAL_FACTOR: f64 = 1.25;
/// For each lookup, of which about a third take the wrong way.
const MISPREDICTION_CYCLES: f64 = 8.0;

/// Whether a site fitted a formula. With a table of addresses, it must walk on from each: a probe or two are no row.
fn is_regular(shape: &Shape, site: &SiteShape) -> bool {
    let only_probes =
        |own: &LoopRuns| own.index == site.in_loop && own.iterations / own.runs.max(1) < MIN_ROW_TRIPS;
    site.formula.as_ref().is_some_and(|own| {
        let mut steps = own.coefficients.iter().rev().skip(usize::from(shape.loops.iter().any(only_probes)));
        own.table.is_none() || steps.any(|step| *step != 0)
    })
}

/// Each site is judged in its longest shape, since a few addresses fit anything.
fn regular_sites(facts: &Facts) -> FxHashSet<usize> {
    let mut longest: FxHashMap<usize, (u64, bool)> = FxHashMap::default();
    for shape in facts.functions.iter().flat_map(|function| &function.shapes) {
        for site in &shape.sites {
            let known = longest.entry(site.site).or_default();
            *known = (site.accesses, is_regular(shape, site)).max(*known);
        }
    }
    longest.into_iter().filter(|(_, (_, is_regular))| *is_regular).map(|(site, _)| site).collect()
}

/// The irregular accesses of one function to one array, within one nest.
pub(super) struct Group<'f> {
    pub(super) facts: &'f Facts,
    pub(super) array: Option<usize>,
    pub(super) sites: Vec<usize>,
    pub(super) worst: &'f Site,
    pub(super) lookup: Option<Lookup>,
    /// Whether the loop stores by one lookup and loads by another, so that the order of its iterations may matter.
    pub(super) passes_on: bool,
    /// Whether an iteration looks it up by several indices, as a mesh's edge does its ends. No order sorts them all.
    pub(super) has_several_indices: bool,
    pub(super) accesses: f64,
    pub(super) traffic: Traffic,
    pub(super) distances: Distances,
}

impl<'f> Group<'f> {
    /// Those that cost enough to matter.
    pub(super) fn all(program: &Program<'f>, run_cycles: f64) -> Vec<Self> {
        let (facts, cache, regular) = (program.facts, program.cache, regular_sites(program.facts));
        let is_scattered = |(index, site): &(usize, &Site)| {
            site.stride_bytes.is_none()
                && site.misses[0] as f64 >= MIN_MISS_RATE * site.accesses as f64
                && cost::site_cycles(facts, site) > 0.005 * run_cycles
                && !regular.contains(index)
        };
        let mut sites: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (number, site) in facts.sites.iter().enumerate().filter(is_scattered) {
            // A helper that is inlined into several nests may be looked up in another way in each.
            let nest = program.code_of(site).and_then(|(code, at)| {
                Some(code.loops[code.loops_from(code.in_loop[at]).last()?].header_address)
            });
            sites
                .entry(((facts.function_of(site), nest), site.arrays.first().map(|(array, _)| *array)))
                .or_default()
                .push(number);
        }
        let group = |((_, array), numbers): ((_, Option<usize>), Vec<usize>)| {
            let sites = Vec::from_iter(numbers.iter().map(|number| &facts.sites[*number]));
            let worst: &Site = sites
                .iter()
                .copied()
                .max_by(|a, b| cost::site_cycles(facts, a).total_cmp(&cost::site_cycles(facts, b)))?;
            let traffic = Traffic::sum(
                &Vec::from_iter(sites.iter().copied().map(Traffic::of_site)),
                cache.levels().len(),
            );
            let accesses = sites.iter().map(|site| site.accesses as f64).sum();
            let distances = Distances::of_sites(facts, sites);
            let lookup = Lookup::of(program, worst);
            let beside = lookup
                .as_ref()
                .zip(array)
                .map_or_else(Vec::new, |(own, array)| beside(program, own, worst, array));
            Some(Group {
                has_several_indices: beside
                    .iter()
                    .any(|(_, other)| lookup.as_ref().is_some_and(|own| own.has_other_index(other))),
                passes_on: beside.iter().any(|(site, _)| site.access_type != AccessType::Load),
                facts,
                distances,
                array,
                sites: numbers,
                worst,
                lookup,
                accesses,
                traffic,
            })
        };
        sites.into_iter().filter_map(group).filter(|own| !own.is_in_order()).collect()
    }

    /// Whether its indices lead through the array nearly in order, as a well numbered mesh's do: each run of its loop
    /// fetches a line about once, and uses a page up before it leaves.
    fn is_in_order(&self) -> bool {
        let (Some(lookup), Some(array), Some(cache)) = (&self.lookup, self.array, &self.facts.run.cache)
        else {
            return false;
        };
        let (bytes, far) = (self.facts.arrays[array].bytes, self.traffic.far_misses());
        let sweeps = far * cost::line_bytes(cache) as f64 / (bytes as f64 * lookup.runs);
        // A TLB that holds the whole array tells nothing, so then the sweeps must be whole.
        let is_telling = bytes > 2 * cache.tlb().size_bytes || sweeps >= SWEEPS.0;
        matches!(lookup.origin, Origin::Index | Origin::Indirect)
            && is_telling
            && sweeps <= SWEEPS.1
            && self.traffic.tlb <= MAX_PAGES_PER_LINE * far
            && self.traffic.levels[0] <= MAX_NEAR_FETCHES * far
    }

    pub(super) fn origin(&self) -> Origin {
        self.lookup.as_ref().map_or(Origin::Unknown, |own| own.origin)
    }

    pub(super) fn compute_cycles(&self) -> f64 {
        let instructions = self.lookup.as_ref().map_or(INSTRUCTIONS_PER_ACCESS, |own| own.instructions);
        let least = self.lookup.as_ref().map_or(0.0, |own| match own.origin {
            Origin::Chase => own.chain_cycles,
            Origin::Search => own.chain_cycles + MISPREDICTION_CYCLES,
            _ => 0.0,
        });
        let (issuing, is_awaited) = (
            Work::cycles_to_issue(self.facts, instructions),
            self.lookup.as_ref().is_some_and(|own| own.is_awaited),
        );
        let lost = MISPREDICTION_CYCLES * f64::from(is_awaited && self.origin().is_known_ahead());
        self.worst.accesses as f64 * (issuing.max(prices::of(self.facts).add_cycles).max(least) + lost)
    }

    pub(super) fn pattern(&self) -> Pattern {
        match self.origin() {
            Origin::Chase | Origin::Search => {
                Pattern::of_walk(self.lookup.as_ref().map_or(0.0, |own| own.run_instructions))
            }
            _ if let Some(Lookup { is_awaited, instructions, .. }) = self.lookup
                // Nothing waits for a store.
                && self.worst.access_type != AccessType::Store
                && self.accesses < MAX_SERIAL_MISSES * self.worst.accesses as f64 =>
            {
                // Several misses in one iteration overlap each other.
                let misses = (self.traffic.far_misses() / self.worst.accesses as f64).max(1.0);
                let instructions = if is_awaited { instructions } else { instructions / misses };
                let own = Pattern::Serial { is_awaited, instructions };
                let is_slow =
                    self.waiting_cycles(own) > MIN_SERIAL_FACTOR * self.waiting_cycles(Pattern::Scattered);
                if is_awaited || is_slow { own } else { Pattern::Scattered }
            }
            _ => Pattern::Scattered,
        }
    }

    pub(super) fn waiting_cycles(&self, pattern: Pattern) -> f64 {
        self.waiting_cycles_at(prices::of(self.facts), pattern)
    }

    pub(super) fn waiting_cycles_at(&self, prices: &Prices, pattern: Pattern) -> f64 {
        self.traffic.cycles(prices, &self.distances, pattern, self.worst.access_type != AccessType::Load)
    }

    pub(super) fn shares_loop(&self, other: &Self) -> bool {
        self.lookup.as_ref().zip(other.lookup.as_ref()).is_some_and(|(own, other)| own.key == other.key)
    }

    /// Its address is known iterations ahead, it comes from beyond the second level, and the core does not get there by itself.
    pub(super) fn wants_prefetch(&self) -> bool {
        self.comes_from_afar()
            && self.origin().is_known_ahead()
            // The ends of a mesh's edge overlap each other already, and one numbering serves them all.
            && matches!(self.pattern(), Pattern::Serial { is_awaited, .. } if is_awaited || !self.has_several_indices)
    }

    pub(super) fn comes_from_afar(&self) -> bool {
        self.traffic.far_misses() >= MIN_MISS_RATE * self.accesses
    }

    /// Whether one order of the lookups serves both.
    pub(super) fn shares_index(&self, other: &Self) -> bool {
        let both = self.lookup.as_ref().zip(other.lookup.as_ref()).filter(|_| self.shares_loop(other));
        // One numbering serves all the ends of a mesh's edges.
        let are_renumbered = self.has_several_indices && other.has_several_indices;
        both.is_some_and(|(own, other)| {
            [own.origin, other.origin] == [Origin::Index; 2]
                && (own.sources == other.sources || are_renumbered && own.index == other.index)
        })
    }

    /// What its loop waits for, in any order of the data.
    pub(super) fn streaming_cycles(&self) -> f64 {
        self.lookup.as_ref().map_or(0.0, |own| own.streaming_cycles)
    }

    /// The first of some that has a line. A compiler gives some instructions none.
    pub(super) fn to_show<'g>(groups: &[&'g Self]) -> &'g Self {
        let has_line = |own: &&&Self| own.facts.location_of(own.worst).is_some_and(|at| at.line.is_some());
        groups.iter().find(has_line).unwrap_or(&groups[0])
    }

    pub(super) fn finding(&self, facts: &Facts, remedy: Remedy, line_bytes: f64) -> Finding {
        let misses = self.traffic.levels[0];
        let is_first_use =
            self.array.is_some_and(|array| misses * line_bytes <= 1.2 * facts.arrays[array].bytes as f64);
        let mut causes = vec![Cause::UnusedBytes, if is_first_use { Cause::Cold } else { Cause::Capacity }];
        causes.extend((self.traffic.tlb > 0.2 * misses).then_some(Cause::Tlb));
        Finding {
            causes,
            array: self.array,
            outermost_loop: self.lookup.as_ref().map(|own| own.name.place()),
            misses_before: self.traffic.rounded(),
            misses_after: self.traffic.rounded(),
            sites: self.sites.clone(),
            ..unreplayed(facts, remedy, place_of(facts, self.worst))
        }
    }
}

/// The accesses to its array in a lookup's loop whose addresses come from other loads.
fn beside<'f>(program: &Program<'f>, lookup: &Lookup, site: &Site, array: usize) -> Vec<(&'f Site, Lookup)> {
    let facts = program.facts;
    let is_near = |own: &&Site| {
        own.stride_bytes.is_none()
            && own.arrays.iter().any(|(each, _)| *each == array)
            && facts.function_of(own) == facts.function_of(site)
    };
    let (loads, stores): (Vec<&Site>, Vec<&Site>) =
        facts.sites.iter().filter(is_near).partition(|own| own.access_type == AccessType::Load);
    let others = [loads, stores].into_iter().flat_map(|own| own.into_iter().take(MAX_SITES));
    let others = others.filter_map(|own| Some((own, Lookup::of(program, own)?)));
    others.filter(|(_, own)| own.key == lookup.key && own.sources != lookup.sources).collect()
}
