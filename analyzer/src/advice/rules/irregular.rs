//! Irregular accesses: pointer chasing and gathers, which no change to the loops can help.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use stridescope_cache::CacheSpec;
use stridescope_program::evolution;
use stridescope_store::facts::{AccessType, Facts, Formula, Site};

use crate::advice::code::{Code, Flow, Work};
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::finding::{Cause, Finding, Kind};
use crate::place::place_of;

/// A site matters if this share of its accesses miss the first level.
const MIN_MISS_RATE: f64 = 0.2;
/// Assumed where the site is in no known loop.
const INSTRUCTIONS_PER_ACCESS: f64 = 15.0;

/// Sites that fitted a formula, or whose table of addresses is walked in more than one place.
fn regular_sites(facts: &Facts) -> FxHashSet<usize> {
    let fitted = facts.functions.iter().flat_map(|function| &function.shapes).flat_map(|shape| &shape.sites);
    let is_regular =
        |formula: &Formula| formula.table.is_none() || formula.coefficients.iter().any(|step| *step != 0);
    fitted.filter(|site| site.formula.as_ref().is_some_and(is_regular)).map(|site| site.site).collect()
}

/// How the site's address comes about, and the instructions that its loop runs for each of its accesses.
fn inspect(codes: &[Code], site: &Site) -> Option<(Option<Pattern>, f64)> {
    let mut own = codes.iter().filter(|code| code.function.process == site.process);
    let (code, at) = own.find_map(|code| Some((code, code.index_of(site.instruction_address?)?)))?;
    let Flow { index, graph } = Flow::of_loop(code, code.in_loop[at]?)?;
    let origins = graph.origins(graph.effects.get(&at)?.address);
    let loads: Vec<usize> =
        origins.iter().filter(|id| graph.values[*id].kind == evolution::Kind::Load).collect();
    let address_of = |load: usize| graph.origins(graph.values[load].selectors.iter().copied());
    let moves = |load: &usize| graph.carried_by(index).any(|carried| address_of(*load).contains(carried));
    let pattern = match loads.iter().any(|load| address_of(*load).contains(*load)) {
        true => Some(Pattern::Chased),
        false => loads.iter().any(moves).then_some(Pattern::Scattered),
    };
    Some((
        pattern,
        code.executed_in(index).map(|each| code.executions(each) as f64).sum::<f64>()
            / code.executions(at).max(1) as f64,
    ))
}

/// Also returns the run's cycles anew, since `run_cycles` prices a chased miss as merely scattered.
pub(crate) fn find(facts: &Facts, cache: &CacheSpec, codes: &[Code], run_cycles: f64) -> (Vec<Finding>, f64) {
    let (regular, line) = (regular_sites(facts), cost::line_bytes(cache) as f64);
    let is_scattered = |(index, site): &(usize, &Site)| {
        site.stride_bytes.is_none()
            && site.misses[0] as f64 >= MIN_MISS_RATE * site.accesses as f64
            && cost::site_cycles(site) > 0.005 * run_cycles
            && !regular.contains(index)
    };
    // One finding for each array in each function.
    let mut groups: BTreeMap<_, Vec<&Site>> = BTreeMap::new();
    for (_, site) in facts.sites.iter().enumerate().filter(is_scattered) {
        groups
            .entry((facts.function_of(site), site.arrays.first().map(|(array, _)| *array)))
            .or_default()
            .push(site);
    }
    let finding = |((_, array), sites): ((_, Option<usize>), Vec<&Site>)| {
        let worst = *sites.iter().max_by(|a, b| cost::site_cycles(a).total_cmp(&cost::site_cycles(b)))?;
        let (origin, instructions) = inspect(codes, worst).unwrap_or((None, INSTRUCTIONS_PER_ACCESS));
        let before = Traffic::sum(
            &sites.iter().map(|site| Traffic::of_site(site)).collect::<Vec<_>>(),
            cache.levels().len(),
        );
        // In order, a line would serve as many accesses as it holds elements. A node is taken as half a line.
        let element_bytes = if origin == Some(Pattern::Chased) {
            line / 2.0
        } else {
            f64::from(worst.size_bytes.unwrap_or(8))
        };
        let lines =
            sites.iter().map(|site| site.accesses as f64).sum::<f64>() * (element_bytes / line).min(1.0);
        let after = Traffic {
            levels: before.levels.iter().map(|misses| misses.min(lines)).collect(),
            tlb: before.tlb.min(lines * line / 4096.0),
        };
        let compute = worst.accesses as f64 * Work::cycles_to_issue(instructions).max(Work::ADD_CYCLES);
        let writes = worst.access_type != AccessType::Load;
        let cycles = cost::overlapped(compute, before.cycles(origin.unwrap_or(Pattern::Scattered), writes));
        let (symptom, change) = match origin {
            Some(Pattern::Chased) => (
                "each address comes from the load before, so every miss is waited for",
                "lay the nodes out in the order of their visits, or use an array",
            ),
            Some(_) => (
                "the address comes from loaded data, and jumps about",
                "sort or renumber the data so that neighbours are used together",
            ),
            None => ("the addresses follow no pattern", "visit the data in order, or make it smaller"),
        };
        let is_first_use =
            array.is_some_and(|array| before.levels[0] * line <= 1.2 * facts.arrays[array].bytes as f64);
        let mut causes = vec![Cause::UnusedBytes, if is_first_use { Cause::Cold } else { Cause::Capacity }];
        causes.extend((before.tlb > 0.2 * before.levels[0]).then_some(Cause::Tlb));
        let surplus = cycles - cost::overlapped(compute, before.cycles(Pattern::Scattered, false));
        let finding = Finding {
            details: vec![
                "no change to the loops helps here; smaller elements, huge pages or software prefetch might"
                    .into(),
                "the gain is an estimate for the same data visited in order, not a replay".into(),
            ],
            symptom: symptom.into(),
            causes,
            array,
            evidence: vec!["whether the data can be reordered depends on what it means".into()],
            speedup: cycles / cost::overlapped(compute, after.cycles(Pattern::of_stream(0, 1e9), writes)),
            misses_before: before.rounded(),
            misses_after: after.rounded(),
            ..Finding::new(Kind::Irregular, change.into(), place_of(facts, worst))
        };
        Some((finding, (cycles, surplus.max(0.0))))
    };
    let (mut findings, (cycles, surpluses)): (Vec<Finding>, (Vec<f64>, Vec<f64>)) =
        groups.into_iter().filter_map(finding).collect();
    let run_cycles = (run_cycles + surpluses.iter().sum::<f64>()).max(cycles.iter().sum());
    for (finding, cycles) in findings.iter_mut().zip(cycles) {
        finding.share_of_run = cycles / run_cycles;
    }
    (findings, run_cycles)
}
