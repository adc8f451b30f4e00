//! Irregular accesses: pointer chasing, searches and gathers. They can be prefetched, or put in order.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_store::facts::{AccessType, Facts, LoopRuns, Prices, Shape, Site, SiteShape};

use super::lookup::{Lookup, Origin};
use crate::advice::code::Work;
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::distance::Distances;
use crate::advice::finding::{Cause, Finding, Kind};
use crate::advice::loop_verdict::Bottleneck;
use crate::advice::occurrence::Program;
use crate::advice::plan::Remedy;
use crate::advice::prices;
use crate::advice::proposal::unreplayed;
use crate::advice::rank;
use crate::advice::time::RunTime;
use crate::place::place_of;

/// A site matters if this share of its accesses miss the first level.
const MIN_MISS_RATE: f64 = 0.2;
/// Assumed where the site is in no known loop.
const INSTRUCTIONS_PER_ACCESS: f64 = 15.0;
const MIN_ROW_TRIPS: u64 = 2;
/// Each takes a pass over its loop to understand.
const MAX_STORES: usize = 16;
const MAX_SERIAL_MISSES: f64 = 4.0;
/// For each lookup, of which about a third take the wrong way.
const MISPREDICTION_CYCLES: f64 = 8.0;
/// For each lookup, in a radix sort that carries its record along.
const SORTING_CYCLES: f64 = 50.0;
/// A prefetch must come this early, even if nothing else waits.
const LEAD_CYCLES: f64 = 300.0;
const DISTANCES: (u64, u64) = (4, 16);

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

/// The irregular accesses of one function to one array.
struct Group<'f> {
    facts: &'f Facts,
    array: Option<usize>,
    sites: Vec<usize>,
    worst: &'f Site,
    lookup: Option<Lookup>,
    /// Whether the loop stores by one lookup and loads by another, so that the order of its iterations may matter.
    passes_on: bool,
    accesses: f64,
    traffic: Traffic,
    distances: Distances,
}

impl Group<'_> {
    fn origin(&self) -> Origin {
        self.lookup.as_ref().map_or(Origin::Unknown, |own| own.origin)
    }

    fn compute_cycles(&self) -> f64 {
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
        let lost = MISPREDICTION_CYCLES * f64::from(is_awaited && self.origin() == Origin::Index);
        self.worst.accesses as f64 * (issuing.max(prices::of(self.facts).add_cycles).max(least) + lost)
    }

    fn pattern(&self) -> Pattern {
        match self.origin() {
            Origin::Chase | Origin::Search => {
                Pattern::of_walk(self.lookup.as_ref().map_or(0.0, |own| own.run_instructions))
            }
            // Several misses in one iteration overlap each other.
            _ if let Some(Lookup { is_awaited, is_long, instructions, .. }) = self.lookup
                && (is_awaited || is_long)
                && self.accesses < MAX_SERIAL_MISSES * self.worst.accesses as f64 =>
            {
                Pattern::Serial { is_awaited, instructions }
            }
            _ => Pattern::Scattered,
        }
    }

    fn waiting_cycles(&self, pattern: Pattern) -> f64 {
        self.waiting_cycles_at(prices::of(self.facts), pattern)
    }

    fn waiting_cycles_at(&self, prices: &Prices, pattern: Pattern) -> f64 {
        self.traffic.cycles(prices, &self.distances, pattern, self.worst.access_type != AccessType::Load)
    }

    fn shares_loop(&self, other: &Self) -> bool {
        self.lookup.as_ref().zip(other.lookup.as_ref()).is_some_and(|(own, other)| own.key == other.key)
    }

    /// Its address is known iterations ahead, it comes from beyond the second level, and the core does not get there by itself.
    fn wants_prefetch(&self) -> bool {
        let from_afar = self.traffic.far_misses() >= MIN_MISS_RATE * self.accesses;
        from_afar && self.origin() == Origin::Index && matches!(self.pattern(), Pattern::Serial { .. })
    }

    fn finding(&self, facts: &Facts, remedy: Remedy, line_bytes: f64) -> Finding {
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

/// Whether a lookup's loop also stores into its array, at an address that comes from other loads.
fn stores_elsewhere(program: &Program, lookup: &Lookup, site: &Site, array: usize) -> bool {
    let facts = program.facts;
    let is_store = |own: &&Site| {
        own.access_type != AccessType::Load
            && own.stride_bytes.is_none()
            && own.arrays.iter().any(|(each, _)| *each == array)
            && facts.function_of(own) == facts.function_of(site)
    };
    let mut others =
        facts.sites.iter().filter(is_store).take(MAX_STORES).filter_map(|own| Lookup::of(program, own));
    others.any(|own| own.key == lookup.key && own.sources != lookup.sources)
}

/// What is wrong, and what to do.
fn diagnosis(group: &Group) -> (String, Remedy) {
    let (symptom, remedy) = match (group.origin(), group.lookup.as_ref().and_then(|own| own.index.clone())) {
        (Origin::Chase, _) => {
            ("each address comes from the load before, so every miss is waited for", Remedy::LayOutNodes)
        }
        (Origin::Search, _) => (
            "a search waits for each miss before its next step",
            Remedy::SortLookups { by: Some("their key".into()) },
        ),
        (Origin::Index, Some(index)) => {
            let symptom = format!("the address comes from {index}, and jumps about");
            return match group.passes_on || group.lookup.as_ref().is_some_and(|own| own.is_list_of_neighbours)
            {
                true => (symptom, Remedy::Renumber { index }),
                false => (symptom, Remedy::SortLookups { by: Some(index) }),
            };
        }
        (Origin::Indirect, _) => {
            ("the address comes from loaded data, and jumps about", Remedy::SortOrRenumber)
        }
        _ => ("the addresses follow no pattern", Remedy::SortLookups { by: None }),
    };
    (symptom.into(), remedy)
}

/// With the cycles that it takes now.
fn reordering(facts: &Facts, group: &Group, line: f64) -> (Finding, f64) {
    // In order, a line would serve as many accesses as it holds elements. A node is taken as half a line.
    let element_bytes = if group.origin() == Origin::Chase {
        line / 2.0
    } else {
        f64::from(group.worst.size_bytes.unwrap_or(8))
    };
    let lines = group.accesses * (element_bytes / line).min(1.0);
    let after = Traffic {
        levels: group.traffic.levels.iter().map(|misses| misses.min(lines)).collect(),
        tlb: group.traffic.tlb.min(lines * line / 4096.0),
    };
    let (compute, writes) = (group.compute_cycles(), group.worst.access_type != AccessType::Load);
    // The loop's streams, such as its indices, are fetched in any order of the data.
    let with_streams = |waiting: f64| {
        cost::overlapped(compute, waiting + group.lookup.as_ref().map_or(0.0, |own| own.streaming_cycles))
    };
    let (cycles, (symptom, remedy)) = (with_streams(group.waiting_cycles(group.pattern())), diagnosis(group));
    let sorted = group.lookup.as_ref().filter(|_| matches!(remedy, Remedy::SortLookups { .. }));
    let in_order =
        with_streams(after.cycles(prices::of(facts), &group.distances, Pattern::of_stream(0), writes));
    let gain = cycles / (in_order + sorted.map_or(0.0, |own| SORTING_CYCLES * own.distinct));
    let finding = Finding {
        details: vec![
            "smaller elements or huge pages might help too".into(),
            "the gain is an estimate for the same data visited in order, not a replay".into(),
        ],
        symptom,
        // Nodes can lie exactly in their order, while lookups and neighbours only come nearer.
        speedup: if group.origin() == Origin::Chase { gain } else { cost::tempered(gain) },
        misses_after: after.rounded(),
        ..group.finding(facts, remedy, line)
    };
    (finding, cycles)
}

/// `others` are the rest of the loop's irregular accesses, which wait as they did.
fn prefetch(facts: &Facts, group: &Group, others: &[&Group], line: f64) -> Option<(Finding, f64)> {
    let lookup = group.lookup.as_ref()?;
    let [[before, after], typical] = [prices::of(facts), &prices::TYPICAL].map(|prices| {
        let rest: f64 = others.iter().map(|own| own.waiting_cycles_at(prices, own.pattern())).sum();
        // Once it is fetched ahead, its wait also overlaps the others'.
        let [now, ahead] =
            [group.pattern(), Pattern::Scattered].map(|own| group.waiting_cycles_at(prices, own));
        [rest + now, cost::overlapped(rest, ahead)]
            .map(|waiting| cost::overlapped(group.compute_cycles(), waiting))
    });
    let needed = (LEAD_CYCLES * group.worst.accesses as f64 / group.compute_cycles()) as u64;
    let distance = needed.next_power_of_two().clamp(DISTANCES.0, DISTANCES.1);
    let remedy = Remedy::Prefetch { in_loop: lookup.name.clone(), iterations: distance };
    let finding = Finding {
        details: vec![format!(
            "its address follows from {}; read that ahead only while the index stays in range",
            lookup.index.as_ref()?
        )],
        symptom: "each lookup's miss is waited for before the next one starts".into(),
        speedup: before / after,
        typical_speedup: rank::hidden_gain(Kind::Prefetch, &[], before / after, typical[0] / typical[1]),
        ..group.finding(facts, remedy, line)
    };
    Some((finding, before))
}

/// Each finding comes with its cycles. `time` has priced each irregular miss as if others overlapped it, and gets the rest.
pub(crate) fn find(program: &Program, time: &mut RunTime) -> Vec<(Finding, f64)> {
    let (facts, cache, run_cycles) = (program.facts, program.cache, time.cycles());
    let (regular, line) = (regular_sites(facts), cost::line_bytes(cache) as f64);
    let is_scattered = |(index, site): &(usize, &Site)| {
        site.stride_bytes.is_none()
            && site.misses[0] as f64 >= MIN_MISS_RATE * site.accesses as f64
            && cost::site_cycles(facts, site) > 0.005 * run_cycles
            && !regular.contains(index)
    };
    let mut sites: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (number, site) in facts.sites.iter().enumerate().filter(is_scattered) {
        sites
            .entry((facts.function_of(site), site.arrays.first().map(|(array, _)| *array)))
            .or_default()
            .push(number);
    }
    let group = |((_, array), numbers): ((_, Option<usize>), Vec<usize>)| {
        let sites = Vec::from_iter(numbers.iter().map(|number| &facts.sites[*number]));
        let worst: &Site = sites
            .iter()
            .copied()
            .max_by(|a, b| cost::site_cycles(facts, a).total_cmp(&cost::site_cycles(facts, b)))?;
        let traffic =
            Traffic::sum(&Vec::from_iter(sites.iter().copied().map(Traffic::of_site)), cache.levels().len());
        let accesses = sites.iter().map(|site| site.accesses as f64).sum();
        let distances = Distances::of_sites(facts, sites);
        let lookup = Lookup::of(program, worst);
        Some(Group {
            passes_on: lookup
                .as_ref()
                .zip(array)
                .is_some_and(|(own, array)| stores_elsewhere(program, own, worst, array)),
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
    let groups: Vec<Group> = sites.into_iter().filter_map(group).collect();
    let surplus = |own: &Group| {
        let real = own.waiting_cycles(own.pattern());
        let assumed = own.sites.iter().map(|site| cost::site_cycles(facts, &facts.sites[*site])).sum();
        (cost::overlapped(own.compute_cycles(), real) - cost::overlapped(own.compute_cycles(), assumed))
            .max(0.0)
    };
    let finding = |own: &Group| {
        let others: Vec<&Group> =
            groups.iter().filter(|other| !std::ptr::eq(*other, own) && other.shares_loop(own)).collect();
        match own.wants_prefetch() {
            _ if own.lookup.as_ref().is_some_and(|own| own.is_prefetched) => None,
            true => prefetch(facts, own, &others, line),
            false => others.iter().all(|other| !other.wants_prefetch()).then(|| reordering(facts, own, line)),
        }
    };
    for own in &groups {
        let cause = if matches!(own.origin(), Origin::Chase | Origin::Search) {
            Bottleneck::PointerChasing
        } else {
            Bottleneck::ScatteredAccesses
        };
        let worst = own.sites.iter().filter(|site| std::ptr::eq(&facts.sites[**site], own.worst));
        worst.for_each(|site| time.add_wait(*site, cause, surplus(own)));
    }
    groups.iter().filter_map(finding).collect()
}

/// Says of each reordering of data whether other orders of its loops were replayed too.
pub(crate) fn tell_what_was_tried(findings: &mut [Finding], tried_sites: &[usize]) {
    for own in findings.iter_mut().filter(|own| own.kind == Kind::Irregular) {
        own.details.push(match own.sites.iter().any(|site| tried_sites.contains(site)) {
            true => {
                "no change to the loops helps as much: swapping and blocking those around it were replayed"
                    .into()
            }
            false => "other orders of the loops were not tried".into(),
        });
    }
}
