//! A trace of a timer's samples has shapes, but no counts. This gives it the counts that those imply, and the misses of
//! their replay, so that it is advised on as any other.

mod arrays;

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stridescope_store::facts::{Facts, Shape, SiteShape};

pub(super) use arrays::Arrays;

use super::cost::Traffic;
use super::experiment::Experiment;
use super::hot_loop::HotLoop;
use super::time::RunTime;

/// An irregular access that comes this often would have misses that no replay shows.
const MIN_IRREGULAR_FREQUENCY: f64 = 0.2;

fn accesses(shape: &Shape, site: &SiteShape) -> u64 {
    site.accesses.saturating_mul(shape.invocations).saturating_add(site.dropped_accesses)
}

/// With the accesses of the invocations that were surveyed, and no misses yet.
pub(super) fn counted(facts: &Facts, levels: usize) -> (Facts, Arrays) {
    let mut facts = facts.clone();
    let arrays = Arrays::separate(&mut facts);
    // A callee's accesses are in its own shapes, and again in its callers'.
    let mut counts: FxHashMap<usize, u64> = FxHashMap::default();
    for function in &facts.functions {
        let mut own: FxHashMap<usize, u64> = FxHashMap::default();
        for (shape, (_, site)) in
            function.shapes.iter().flat_map(|shape| std::iter::repeat(shape).zip(shape.all_sites()))
        {
            let count = own.entry(site.site).or_default();
            *count = count.saturating_add(accesses(shape, site));
            facts.sites[site.site].stride_bytes =
                site.formula.as_ref().and_then(|own| own.coefficients.last().copied());
        }
        own.into_iter()
            .for_each(|(site, count)| _ = counts.insert(site, count.max(*counts.get(&site).unwrap_or(&0))));
    }
    for (number, site) in facts.sites.iter_mut().enumerate() {
        site.misses = vec![0; levels];
        site.accesses = counts.get(&number).copied().unwrap_or(site.accesses);
    }
    (facts, arrays)
}

/// Whether a replay would have all of a kernel's accesses that may miss.
pub(super) fn is_regular(hot_loop: &HotLoop) -> bool {
    let small = hot_loop.program.cache.levels()[0].size_bytes;
    hot_loop.kernel.body().all(|own| {
        own.address.is_some()
            || own.frequency < MIN_IRREGULAR_FREQUENCY
            || own.extent.0 > 0 && own.extent.1 - own.extent.0 < small
    })
}

/// How many times its surveyed invocations a nest has run, where samples show the pace of one of its loops.
fn times_by_pace(hot_loop: &HotLoop, time: &RunTime) -> Option<f64> {
    let (code, function) = (hot_loop.code, hot_loop.code.function);
    (0..hot_loop.kernel.depth()).find_map(|level| {
        let index = hot_loop.loop_at(level);
        let length =
            code.facts.timing.lengths.get(&(function.process, function.loops[index].header_address))?;
        // A pace includes the time in callees, and a loop's time does not.
        code.executed_in(index).all(|at| !code.is_call(at)).then_some(())?;
        let iterations =
            1e3 * time.nanoseconds_in(code, index) / length.picoseconds.filter(|own| *own > 0)? as f64;
        Some(iterations / code.executions(code.header(index)?).max(1) as f64)
    })
}

/// A nest's kernels, by its function and root.
#[derive(Default)]
struct Calibration {
    by_pace: Option<f64>,
    measured_cycles: f64,
    modelled_cycles: f64,
}

/// With the misses of the experiments' nests, and with their counts as of the whole run. Where no pace tells how often
/// a nest ran, it is taken to run as fast as the model says.
pub(super) fn modelled(facts: &Facts, experiments: &[Experiment], time: &RunTime) -> Facts {
    let replays: Vec<(Vec<(usize, Traffic)>, f64)> =
        experiments.par_iter().map(Experiment::modelled).collect();
    let (mut nests, mut misses) = (BTreeMap::<(usize, usize), Calibration>::new(), FxHashMap::default());
    for (experiment, (traffic, cycles)) in experiments.iter().zip(replays) {
        let hot_loop = experiment.hot_loop();
        let function = facts.functions.element_offset(hot_loop.code.function).unwrap_or(0);
        let own = nests.entry((function, hot_loop.loop_at(0))).or_default();
        own.by_pace = own.by_pace.or_else(|| times_by_pace(hot_loop, time));
        (own.measured_cycles, own.modelled_cycles) =
            (own.measured_cycles + experiment.cycles, own.modelled_cycles + cycles);
        traffic.into_iter().for_each(|(site, own)| _ = misses.entry(site).or_insert(own));
    }
    let (mut facts, mut factors) = (facts.clone(), FxHashMap::default());
    for ((function, root), own) in nests {
        let factor = own.by_pace.unwrap_or(own.measured_cycles / own.modelled_cycles.max(1.0));
        for shape in facts.functions[function].shapes.iter_mut().filter(|shape| shape.loops[0].index == root)
        {
            for number in 0..shape.sites.len() {
                // The other invocations are taken to be like these, as a finding's evidence says.
                let others = (accesses(shape, &shape.sites[number]) as f64 * (factor - 1.0)).ceil() as u64;
                let site = &mut shape.sites[number];
                site.dropped_accesses = site.dropped_accesses.saturating_add(others);
                factors.insert(site.site, factor);
            }
        }
    }
    for (number, factor) in factors {
        let site = &mut facts.sites[number];
        site.accesses = ((site.accesses as f64 * factor) as u64).saturating_sub(1).max(1);
        if let Some(own) = misses.get(&number).map(|own| own.scaled(factor).rounded()) {
            (site.misses, site.tlb_misses) = (own.levels, own.tlb);
        }
    }
    facts
}
