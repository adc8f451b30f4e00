//! Scatters: a loop that updates several arrays at irregular places needs room for them all. In loops of their own, each
//! has the caches to itself.

use std::collections::BTreeSet;

use stridescope_store::facts::{Facts, Prices};

use super::group::Group;
use super::indices::Indices;
use crate::advice::code::Work;
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::distance::Distances;
use crate::advice::edit::Kind;
use crate::advice::finding::{Cause, Finding};
use crate::advice::plan::Remedy;
use crate::advice::{prices, rank};

/// A group's misses and their distances, where its own array is all the data. That is `bytes` of `all_bytes`.
fn alone(facts: &Facts, group: &Group, bytes: f64, all_bytes: f64) -> Option<(Traffic, Distances)> {
    let cache = facts.run.cache.as_ref()?;
    // A uniform lookup misses as often as its line is not among those that fit.
    let kept = |size_bytes: u64| {
        let [own, all] = [bytes, all_bytes].map(|data| (1.0 - size_bytes as f64 / data).max(0.0));
        if all > 0.0 { own / all } else { 1.0 }
    };
    let levels = group
        .traffic
        .levels
        .iter()
        .zip(cache.levels())
        .map(|(misses, level)| misses * kept(level.size_bytes));
    let traffic = Traffic { levels: levels.collect(), tlb: group.traffic.tlb * kept(cache.tlb().size_bytes) };
    let lines =
        group.distances.lines.iter().map(|(distance, misses)| (distance * bytes / all_bytes, *misses));
    Some((traffic, Distances { lines: lines.collect(), ..group.distances }))
}

/// For the groups of one loop, the costliest first. With the cycles that they take now.
pub(super) fn estimate(
    facts: &Facts,
    groups: &[&Group],
    indices: &Indices,
    line: f64,
) -> Option<(Finding, f64)> {
    let (lead, code) = (groups.first()?, indices.code);
    let arrays: Vec<usize> = groups.iter().map(|own| own.array).collect::<Option<_>>()?;
    (arrays.len() > 1 && BTreeSet::from_iter(&arrays).len() == arrays.len()).then_some(())?;
    let touches = |site: usize, array: usize| facts.sites[site].arrays.iter().any(|(own, _)| *own == array);
    let slice = |&array: &usize| {
        let sites = indices.accesses.iter().map(|own| own.site).filter(|site| touches(*site, array));
        let slice = indices.slice(&Vec::from_iter(sites))?;
        let mut used = slice.iter().flat_map(|at| code.sites_at(*at));
        (!used.any(|site| arrays.iter().any(|other| *other != array && touches(*site, *other))))
            .then_some(slice)
    };
    let slices: Vec<BTreeSet<usize>> = arrays.iter().map(slice).collect::<Option<_>>()?;
    // What several updates need is fetched and computed again in each of their loops.
    let mut seen = BTreeSet::new();
    let repeated = Vec::from_iter(slices.iter().flatten().copied().filter(|at| !seen.insert(*at)));
    let streams = repeated.iter().flat_map(|at| code.sites_at(*at));
    let fetching: f64 = streams.map(|site| cost::site_cycles(facts, &facts.sites[*site])).sum();
    let overhead = Work::OVERHEAD_INSTRUCTIONS * (groups.len() - 1) as f64 * lead.worst.accesses as f64;
    let issuing = Work::cycles_to_issue(
        facts,
        overhead + repeated.iter().map(|at| code.own_executions(*at)).sum::<f64>(),
    );

    let bytes = |array: &usize| facts.arrays[*array].bytes.max(1) as f64;
    let all_bytes = arrays.iter().map(bytes).sum();
    let after = groups.iter().zip(&arrays).map(|(own, array)| alone(facts, own, bytes(array), all_bytes));
    let after: Vec<(Traffic, Distances)> = after.collect::<Option<_>>()?;
    let times = |prices: &Prices| {
        let price = |traffic: &Traffic, distances: &Distances| {
            traffic.cycles(prices, distances, Pattern::Scattered, true)
        };
        let now: f64 = groups.iter().map(|own| price(&own.traffic, &own.distances)).sum();
        let then: f64 = after.iter().map(|(traffic, distances)| price(traffic, distances)).sum();
        let before = cost::overlapped(lead.compute_cycles(), now + lead.streaming_cycles());
        (
            before,
            before
                / cost::overlapped(
                    lead.compute_cycles() + issuing,
                    then + fetching + lead.streaming_cycles(),
                ),
        )
    };
    let [(cycles, speedup), (_, typical)] = [prices::of(facts), &prices::TYPICAL].map(times);
    let (levels, in_loop) = (lead.traffic.levels.len(), lead.lookup.as_ref()?.name.clone());
    let mebibytes = |bytes: f64| bytes / f64::from(1 << 20);
    let largest = arrays.iter().map(bytes).fold(0.0, f64::max);
    let finding = Finding {
        details: vec![format!(
            "each loop would range over at most {:.1} MiB, in place of {:.1}; the gain is an estimate",
            mebibytes(largest),
            mebibytes(all_bytes)
        )],
        symptom: format!(
            "one of {} arrays that are updated at irregular places, and evict each other",
            arrays.len()
        ),
        causes: vec![Cause::Capacity],
        speedup,
        typical_speedup: rank::hidden_gain(Kind::Distribute, &[], speedup, typical),
        misses_before: Traffic::sum(groups.iter().map(|own| &own.traffic), levels).rounded(),
        misses_after: Traffic::sum(after.iter().map(|(own, _)| own), levels).rounded(),
        sites: groups.iter().flat_map(|own| own.sites.iter().copied()).collect(),
        ..lead.finding(facts, Remedy::SeparateScatters { in_loop, loops: arrays.len() }, line)
    };
    rank::gains_enough(&finding).then_some((finding, cycles))
}
