//! Says which costly code got no advice, and why.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use stridescope_store::facts::Site;

use super::cost;
use super::edit::Kind;
use super::experiment::Experiment;
use super::finding::Finding;
use super::hot_loop::HotLoop;
use super::occurrence::Program;
use crate::place::{is_in_system_library, place_of, short_name};

/// Misses that cost a smaller share of the run are not worth a remark.
const MIN_SHARE: f64 = 0.1;
/// An access that misses less often already uses its lines.
const MIN_MISS_RATE: f64 = 0.3;

/// For a kernel whose replay failed.
pub(super) fn withheld(experiment: &Experiment, findings: &[Finding], run_cycles: f64) -> Option<String> {
    let (hot_loop, streams) = (experiment.hot_loop(), experiment.nest.body().streams());
    (hot_loop.waiting_cycles(streams.clone()) >= MIN_SHARE * run_cycles).then_some(())?;
    let worst = hot_loop.worst(streams)?;
    findings
        .iter()
        .all(|own| ![Kind::Irregular, Kind::Prefetch].contains(&own.kind) || !own.sites.contains(&worst.site))
        .then_some(())?;
    let site = hot_loop.site(worst);
    let place = (hot_loop.name(0).file_and_line())
        .unwrap_or_else(|| short_name(experiment.facts(), site.location, site.instruction_address));
    Some(format!("no prediction for the loop at {place}: its replay does not reproduce its measured misses"))
}

pub(super) fn untried(hot_loops: &[HotLoop], run_cycles: f64) -> Option<String> {
    let percent = 100.0 * hot_loops.iter().map(|own| own.cycles).sum::<f64>() / run_cycles;
    (!hot_loops.is_empty()).then(|| {
        format!("no change was tried on further loops that take {percent:.0}% of the run; --function narrows the trace to some")
    })
}

/// For the lines whose misses no replay and no finding covers.
pub(super) fn unfitted(
    program: &Program,
    experiments: &[Experiment],
    findings: &[Finding],
    run_cycles: f64,
) -> Vec<String> {
    let facts = program.facts;
    let streams = experiments.iter().flat_map(|own| &own.nest.statements).flat_map(|own| own.streams());
    let replayed: FxHashSet<usize> = streams.flat_map(|own| own.sites.iter().copied()).collect();
    let is_open = |(number, site): &(usize, &Site)| {
        !replayed.contains(number)
            && site.misses[0] as f64 >= MIN_MISS_RATE * site.accesses as f64
            && !is_in_system_library(facts, site)
    };
    let mut lines: BTreeMap<String, (f64, &Site)> = BTreeMap::new();
    for (_, site) in facts.sites.iter().enumerate().filter(is_open) {
        lines.entry(short_name(facts, site.location, site.instruction_address)).or_insert((0.0, site)).0 +=
            cost::site_cycles(facts, site);
    }
    let remark = |(name, (cycles, site)): (String, (f64, &Site))| {
        (cycles >= MIN_SHARE * run_cycles).then_some(())?;
        let place = place_of(facts, site);
        findings
            .iter()
            .all(|own| (&own.place.file, own.place.line) != (&place.file, place.line))
            .then_some(())?;
        let (code, at) = program.code_of(site)?;
        let reason = match code.in_loop[at] {
            None => "its loop lies in a caller, whose call could not be followed",
            Some(_) => "its addresses follow no formula of the loops around it",
        };
        Some(format!("no change to the loops was tried for the misses at {name}: {reason}"))
    };
    lines.into_iter().filter_map(remark).collect()
}
