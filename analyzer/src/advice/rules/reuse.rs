//! Reuse: an outer loop fetches the same data again, in a nest for which no better order can be replayed.
//!
//! Each site's miss curve tells how much other data lies between two uses. The loop that carries the reuse is the
//! innermost one whose run fetches that much.

use std::collections::BTreeMap;

use stridescope_program::evolution::{Id, Kind as Value};
use stridescope_store::facts::{AccessType, Facts, Prices, Site};

use crate::advice::code::{Code, Flow, Work, is_float};
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::distance::Distances;
use crate::advice::edit::Kind;
use crate::advice::experiment::Experiment;
use crate::advice::finding::{Cause, Finding};
use crate::advice::occurrence::Program;
use crate::advice::plan::{Remedy, listed};
use crate::advice::proposal::unreplayed;
use crate::advice::{loop_names, prices, rank};
use crate::place::place_of;

/// Of a nest's misses in the last level, the share that a larger cache must catch.
const MIN_CAUGHT_SHARE: f64 = 0.6;
/// Of the run's time, for those misses.
const MIN_SHARE: f64 = 0.02;
/// With fewer, the curve is noise.
const MIN_SAMPLES: u64 = 200;
const SHORT_RUN_BYTES: f64 = 1024.0;
/// Tiling reaches this many loops.
const TILED_LEVELS: usize = 3;

/// The misses of a cache with one of the curve's sizes.
fn misses_at(site: &Site, point: usize) -> f64 {
    let sampled = |place: usize| site.curve.get(place).copied().unwrap_or(0) as f64;
    site.misses[0] as f64 * sampled(point + 1) / sampled(0).max(1.0)
}

/// The sites in one of a function's outermost loops, each with its instruction.
struct Nest<'a> {
    code: &'a Code<'a>,
    sites: Vec<(usize, usize)>,
}

impl<'a> Nest<'a> {
    fn facts(&self) -> &'a Facts {
        self.code.facts
    }

    fn sites_in(&self, index: usize) -> impl Iterator<Item = (usize, &'a Site)> + Clone {
        let own = self.sites.iter().filter(move |(_, at)| self.code.is_in(*at, index));
        own.map(|(site, _)| (*site, &self.facts().sites[*site]))
    }

    /// The bytes of the arrays that a loop keeps fetching.
    fn footprint(&self, index: usize, point: usize) -> f64 {
        let mut fetched: BTreeMap<usize, f64> = BTreeMap::new();
        for (_, site) in self.sites_in(index) {
            for (array, accesses) in &site.arrays {
                *fetched.entry(*array).or_default() +=
                    misses_at(site, point) * *accesses as f64 / site.accesses.max(1) as f64;
            }
        }
        let least = 0.01 * fetched.values().sum::<f64>();
        fetched
            .into_iter()
            .filter(|(_, lines)| *lines > least)
            .map(|(array, _)| self.facts().arrays[array].bytes as f64)
            .sum()
    }

    /// Of a loop. Each of its inner loops waits for its own misses, and starts its streams anew in each run. Nothing
    /// hides the wait for a short run's lines.
    fn cycles(&self, prices: &Prices, index: usize, traffic: &dyn Fn(&Site) -> Traffic) -> f64 {
        let (code, mut by_loop, mut exposed) = (self.code, BTreeMap::<Option<usize>, (f64, f64)>::new(), 0.0);
        code.executed_in(index)
            .for_each(|at| by_loop.entry(code.in_loop[at]).or_default().0 += code.own_executions(at));
        let trips =
            |own: usize| Some(code.executions(code.header(own)?) as f64 / code.entries(own)?.max(1) as f64);
        let trips: BTreeMap<_, _> =
            by_loop.keys().map(|own| (*own, own.and_then(trips).unwrap_or(1.0))).collect();
        for &(site, at) in self.sites.iter().filter(|(_, at)| code.is_in(*at, index)) {
            let (own, trips) = (&self.facts().sites[site], trips[&code.in_loop[at]]);
            let in_runs = |stride: i64| Pattern::of_runs(stride, trips * stride.abs() as f64, i64::MAX);
            let (pattern, distances) = (
                own.stride_bytes.map_or(Pattern::Scattered, in_runs),
                Distances::of_sites(self.facts(), [own]),
            );
            let waiting =
                traffic(own).cycles(prices, &distances, pattern, own.access_type != AccessType::Load);
            let is_short = matches!(pattern, Pattern::Regular { run_bytes: 1.0..SHORT_RUN_BYTES, .. });
            *(if is_short { &mut exposed } else { &mut by_loop.entry(code.in_loop[at]).or_default().1 }) +=
                waiting;
        }
        let of_loop = |(instructions, waiting): &(f64, f64)| {
            cost::overlapped(Work::cycles_to_issue(self.facts(), *instructions), *waiting)
        };
        exposed + by_loop.values().map(of_loop).sum::<f64>()
    }

    /// The loop that comes back to an instruction's data after `bytes` of other data, which the curve's `point` misses.
    fn carrier(&self, at: usize, bytes: f64, point: usize, line_bytes: f64) -> Option<usize> {
        let code = self.code;
        let fetched = |index: usize| {
            line_bytes * self.sites_in(index).map(|(_, site)| misses_at(site, point)).sum::<f64>()
        };
        let is_long = |index: &usize| {
            code.entries(*index).is_some_and(|runs| fetched(*index) >= 1.5 * bytes * runs as f64)
        };
        let index = code.loops_from(code.in_loop[at]).find(is_long)?;
        let each = fetched(index) / code.executions(code.header(index)?).max(1) as f64;
        // Where each iteration sweeps all the data, it is a time step. Where one holds both uses, they lie in two loops.
        let is_time_step = 8.0 * each > bytes && 2.0 * bytes > self.footprint(index, point);
        (!is_time_step && each <= bytes && code.in_loop[at] != Some(index) && !converges(code, index))
            .then_some(index)
    }
}

/// Whether a loop runs until a result of its own arithmetic is good enough. Each iteration then needs the last.
fn converges(code: &Code, index: usize) -> bool {
    let Some(Flow { graph, .. }) = Flow::of_loop(code, index) else { return false };
    let is_computed = |id: Id| matches!(graph.values[id].kind, Value::Operation(own) if is_float(own));
    let taken = graph
        .exits
        .iter()
        .filter(|own| own.to.is_some_and(|to| !code.is_in(to, index) && code.was_taken(own.from, to)));
    let mut tests = taken.filter_map(|own| graph.effects.get(&own.from)?.condition);
    tests.any(|test| graph.ingredients([test]).iter().any(is_computed))
}

/// Whether a loop only repeats a kernel, or could be tiled with one that has most of the misses that matter.
fn was_tried(
    replayed: &[&Experiment],
    code: &Code,
    index: usize,
    share_of: impl Fn(&[usize]) -> f64,
) -> bool {
    replayed.iter().filter(|own| std::ptr::eq(own.hot_loop().code, code)).any(|own| {
        let (hot_loop, kernel) = (own.hot_loop(), own.hot_loop().kernel);
        let Some(level) = (0..kernel.depth()).find(|level| hot_loop.loop_at(*level) == index) else {
            return false;
        };
        let sites = Vec::from_iter(own.nest.body().streams().flat_map(|own| own.sites.iter().copied()));
        match level < kernel.top() {
            true => kernel
                .nest
                .references_in(kernel.path()[level])
                .all(|own| !own.moves_from(level) || own.address.is_some()),
            false => kernel.depth() - level <= TILED_LEVELS && share_of(&sites) >= MIN_CAUGHT_SHARE,
        }
    })
}

fn finding(program: &Program, nest: &Nest, replayed: &[&Experiment], run_cycles: f64) -> Option<Finding> {
    let (facts, code, levels) = (program.facts, nest.code, program.cache.levels());
    let (sizes, last) = (facts.curve_sizes_bytes(), levels.len() - 1);
    // A real third level is shared, and no place to count on.
    let now = sizes.iter().rposition(|size| *size <= levels[last.min(1)].size_bytes)?;
    // A lookup that jumps about has no loop that brings it back.
    let swept = || {
        nest.sites
            .iter()
            .map(|(site, at)| (*at, &facts.sites[*site]))
            .filter(|(_, own)| own.stride_bytes.is_some())
    };
    let total = |point: usize| swept().map(|(_, own)| misses_at(own, point)).sum::<f64>();
    let enough =
        (now + 1..sizes.len()).find(|point| total(*point) <= (1.0 - MIN_CAUGHT_SHARE) * total(now))?;
    let caught = |own: &Site| misses_at(own, now) - misses_at(own, enough);
    let (at, worst) = swept().max_by(|a, b| caught(a.1).total_cmp(&caught(b.1)))?;
    (swept().filter_map(|(_, own)| own.curve.get(now + 1)).sum::<u64>() >= MIN_SAMPLES).then_some(())?;
    let index = nest.carrier(at, sizes[enough] as f64, enough - 1, cost::line_bytes(program.cache) as f64)?;
    let share_of = |sites: &[usize]| {
        sites.iter().map(|own| caught(&facts.sites[*own])).sum::<f64>() / (total(now) - total(enough))
    };
    (!was_tried(replayed, code, index, share_of)).then_some(())?;

    let improved = |own: &Site| {
        let mut traffic = Traffic::of_site(own);
        let kept = if own.stride_bytes.is_some() { misses_at(own, enough) } else { f64::MAX };
        traffic.levels[1..].iter_mut().for_each(|misses| *misses = misses.min(kept));
        Traffic { tlb: traffic.tlb * traffic.levels[last] / (own.misses[last] as f64).max(1.0), ..traffic }
    };
    let cost = |traffic: &dyn Fn(&Site) -> Traffic| {
        let all = Vec::from_iter(nest.sites_in(index).map(|(_, own)| traffic(own)));
        (
            [prices::of(facts), &prices::TYPICAL].map(|own| nest.cycles(own, index, traffic)),
            Traffic::sum(&all, levels.len()).rounded(),
        )
    };
    let [([before, typical_before], misses_before), ([after, typical_after], misses_after)] =
        [cost(&Traffic::of_site), cost(&improved)];
    (before - after >= MIN_SHARE * run_cycles).then_some(())?;

    let mut sufferers = Vec::from_iter(
        nest.sites_in(index).map(|(_, own)| own).filter(|own| caught(own) >= 0.1 * caught(worst)),
    );
    sufferers.sort_by(|a, b| caught(b).total_cmp(&caught(a)));
    let mut arrays: Vec<String> = Vec::new();
    for (array, _) in sufferers.iter().filter_map(|own| own.arrays.first()) {
        arrays.extend(Some(facts.arrays[*array].name.clone()).filter(|name| !arrays.contains(name)));
    }
    let mut chain: Vec<usize> = code.loops_from(code.in_loop[at]).collect();
    chain.reverse();
    let level = chain.iter().position(|own| *own == index)?;
    let name = loop_names::of_loops(program.source, code, &chain, |_| String::new()).swap_remove(level);
    let ([least, most], place) =
        ([enough - 1, enough].map(|point| sizes[point] as f64 / f64::from(1 << 20)), place_of(facts, worst));
    Some(Finding {
        details: vec![
            format!("{name} fetches {} again, after {least} to {most} MiB of other data", listed(&arrays)),
            format!(
                "a cache of {most} MiB would hold that; the gain is an estimate for an order that fetches it once"
            ),
        ],
        related_lines: Vec::from_iter(name.line.filter(|_| name.file == place.file)),
        symptom: "fetches again what an earlier iteration had fetched".into(),
        causes: vec![Cause::Capacity],
        array: worst.arrays.first().map(|(array, _)| *array),
        outermost_loop: Some(name.place()),
        speedup: before / after,
        typical_speedup: rank::hidden_gain(Kind::Reuse, &[], before / after, typical_before / typical_after),
        share_of_run: (before / run_cycles).min(1.0),
        misses_before,
        misses_after,
        sites: nest.sites_in(index).map(|(site, _)| site).collect(),
        ..unreplayed(facts, Remedy::Regroup { in_loop: name }, place)
    })
}

pub(crate) fn find(program: &Program, replayed: &[&Experiment], run_cycles: f64) -> Vec<Finding> {
    let in_function = |code: &Code| {
        let mut nests: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
        for at in (0..code.instructions.len()).filter(|at| code.executions(*at) > 0) {
            let Some(root) = code.loops_from(code.in_loop[at]).last() else { continue };
            nests.entry(root).or_default().extend(code.sites_at(at).iter().map(|site| (*site, at)));
        }
        Vec::from_iter(
            nests
                .into_values()
                .filter_map(|sites| finding(program, &Nest { code, sites }, replayed, run_cycles)),
        )
    };
    program.codes.iter().filter(|_| program.cache.levels().len() > 1).flat_map(in_function).collect()
}
