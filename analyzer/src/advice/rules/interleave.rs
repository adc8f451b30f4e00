//! Interleaving: values that one irregular index picks from several arrays would share a line, if they shared a record.

use std::collections::{BTreeMap, BTreeSet};

use stridescope_store::facts::{AccessType, Facts, Prices};

use super::group::Group;
use super::indices::{Access, Indices};
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::edit::Kind;
use crate::advice::finding::Finding;
use crate::advice::plan::{Remedy, listed};
use crate::advice::{prices, rank};
use crate::place::is_in_system_library;

/// What `malloc` aligns to. A record whose size divides it never straddles two lines.
const ALIGNMENT_BYTES: u64 = 16;

/// The values of one index.
struct Record {
    /// The sites that miss.
    sites: Vec<usize>,
    bytes: u64,
    /// The share of their misses that would remain.
    kept: f64,
}

fn record(facts: &Facts, groups: &[&Group], accesses: &[&Access], line: f64) -> Option<Record> {
    let size = |own: &Access| u64::from(facts.sites[own.site].size_bytes.unwrap_or(8));
    let elements = BTreeMap::from_iter(accesses.iter().map(|own| (own.element, size(own))));
    let sites = accesses.iter().map(|own| own.site);
    let sites = Vec::from_iter(sites.filter(|site| groups.iter().any(|own| own.sites.contains(site))));
    let misses = || sites.iter().map(|site| Traffic::of_site(&facts.sites[*site]).far_misses());
    let alignment = elements.values().copied().max()?.max(1);
    let bytes = elements.values().sum::<u64>().next_multiple_of(alignment);
    let straddled =
        if ALIGNMENT_BYTES.is_multiple_of(bytes) { 0.0 } else { (bytes - alignment) as f64 / line };
    let kept = (1.0 + straddled) * misses().reduce(f64::max)? / misses().sum::<f64>();
    (kept < 1.0).then_some(Record { sites, bytes, kept })
}

/// What the loops that stream through only some of the arrays would lose. One that fills an array once hardly counts.
fn lost_cycles(facts: &Facts, arrays: &BTreeSet<usize>) -> f64 {
    let mut by_function: BTreeMap<_, (BTreeSet<usize>, f64)> = BTreeMap::new();
    for site in facts.sites.iter().filter(|own| own.stride_bytes.is_some_and(|stride| stride != 0)) {
        for &(array, accesses) in site.arrays.iter().filter(|(array, _)| arrays.contains(array)) {
            let bytes = accesses.saturating_mul(site.size_bytes.unwrap_or(1).into());
            let fills = site.access_type == AccessType::Store && bytes <= facts.arrays[array].bytes;
            if !fills && !is_in_system_library(facts, site) {
                let (used, cycles) = by_function.entry(facts.function_of(site)).or_default();
                used.insert(array);
                *cycles += cost::site_cycles(facts, site) * accesses as f64 / site.accesses.max(1) as f64;
            }
        }
    }
    by_function.values().map(|(used, cycles)| cycles * (arrays.len() as f64 / used.len() as f64 - 1.0)).sum()
}

/// For the groups of one loop, the costliest first. With the cycles that they take now.
pub(super) fn estimate(
    facts: &Facts,
    groups: &[&Group],
    indices: &Indices,
    line: f64,
) -> Option<(Finding, f64)> {
    let mut by_index: BTreeMap<usize, Vec<&Access>> = BTreeMap::new();
    indices.accesses.iter().for_each(|own| by_index.entry(own.index).or_default().push(own));
    let records = Vec::from_iter(by_index.values().filter_map(|own| record(facts, groups, own, line)));
    let record_of = |site: &usize| records.iter().find(|own| own.sites.contains(site));
    let merged =
        Vec::from_iter(groups.iter().filter(|own| own.sites.iter().any(|site| record_of(site).is_some())));
    let (lead, levels) = (merged.first()?, groups[0].traffic.levels.len());
    let left = |group: &&Group| {
        let of_site = |site: &usize| {
            Traffic::of_site(&facts.sites[*site]).scaled(record_of(site).map_or(1.0, |own| own.kept))
        };
        Traffic::sum(&Vec::from_iter(group.sites.iter().map(of_site)), levels)
    };
    let after = Vec::from_iter(groups.iter().map(left));
    let arrays = BTreeSet::from_iter(merged.iter().filter_map(|own| own.array));
    let lost = lost_cycles(facts, &arrays);
    let times = |prices: &Prices| {
        let price = |group: &Group, traffic: &Traffic, pattern| {
            traffic.cycles(prices, &group.distances, pattern, group.worst.access_type != AccessType::Load)
        };
        // An iteration's first miss is waited for as long as before, and only the others overlap it.
        let first = Traffic::of_site(lead.worst);
        let instructions = lead.lookup.as_ref().map_or(0.0, |own| own.instructions);
        let is_awaited = lead.lookup.as_ref().is_some_and(|own| own.is_awaited);
        let exposed = price(lead, &first, Pattern::Serial { is_awaited, instructions })
            - price(lead, &first, Pattern::Scattered);
        let now = groups.iter().map(|own| price(own, &own.traffic, Pattern::Scattered)).sum();
        let then = groups.iter().zip(&after).map(|(own, left)| price(own, left, Pattern::Scattered)).sum();
        let [before, after] = [now, then].map(|waiting: f64| {
            cost::overlapped(lead.compute_cycles(), waiting + exposed.max(0.0) + lead.streaming_cycles())
        });
        (before, before / (after + lost))
    };
    let [(cycles, speedup), (_, typical)] = [prices::of(facts), &prices::TYPICAL].map(times);
    let sites = Vec::from_iter(records.iter().flat_map(|own| own.sites.iter().copied()));
    let widest = records.iter().max_by_key(|own| own.sites.len())?;
    let name_of = |own: &&&Group| Some(facts.array_as(own.array?, own.worst.variable.as_deref()));
    let finding = Finding {
        details: vec![
            format!(
                "one index picks them from {}",
                listed(&Vec::from_iter(merged.iter().filter_map(name_of)))
            ),
            "the gain is an estimate, which allows for the loops that stream through only some of them"
                .into(),
        ],
        symptom: format!(
            "one of {} lines that a lookup fetches, for {} bytes in all",
            widest.sites.len(),
            widest.bytes
        ),
        speedup,
        typical_speedup: rank::hidden_gain(Kind::Layout, &[], speedup, typical),
        misses_before: Traffic::sum(groups.iter().map(|own| &own.traffic), levels).rounded(),
        misses_after: Traffic::sum(&after, levels).rounded(),
        sites,
        ..Group::to_show(&Vec::from_iter(merged.iter().map(|own| **own))).finding(
            facts,
            Remedy::Interleave { bytes: widest.bytes },
            line,
        )
    };
    rank::gains_enough(&finding).then_some((finding, cycles))
}
