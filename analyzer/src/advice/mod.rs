//! Advice: which loop to change, how, what it gains, and whether the run forbids it.
//!
//! `model` turns a stored shape into compiled loops, and `plan` lifts those to the source's nest. Each file of
//! `rules` proposes plans of one kind; `experiment` prices a plan by `replay`, and `legality` judges it.

mod across_ranks;
mod attribution;
pub(crate) mod code;
mod cost;
mod curve;
mod experiment;
mod finding;
mod hot_loop;
mod inlining;
mod legality;
mod limits;
pub(crate) mod loop_names;
pub(crate) mod model;
mod occurrence;
mod pace;
mod plan;
mod proposal;
mod rank;
mod replay;
mod rules;
mod scan;
mod sketch;
pub(crate) mod source;
mod timed;

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use stridescope_store::facts::{Facts, Site};

use crate::place::{Place, place_of};
use code::Code;
use experiment::Experiment;
pub use finding::{
    Advice, Alternative, Cause, Curve, Edit, Finding, Kind, Legality, Misses, RankSpread, TimedLoop,
};
use hot_loop::HotLoop;
use model::{CompiledNest, Kernel};
use occurrence::{Occurrence, Program};
pub use sketch::Sketch;

const MAX_KERNELS: usize = 12;
/// The share of the run's time that a kernel needs to be looked at, and to get a curve.
const MIN_KERNEL_SHARE: f64 = 0.02;
const MIN_CURVE_SHARE: f64 = 0.1;

pub fn advise(facts: &Facts) -> Advice {
    if facts.ranks().len() > 1 { across_ranks::advise(facts) } else { advise_as_one(facts) }
}

fn advise_as_one(facts: &Facts) -> Advice {
    if let Some(timer) = &facts.run.timer {
        return timed::advise(facts, timer);
    }
    let Some(cache) = &facts.run.cache else {
        let limit =
            "this trace holds only samples, and advice needs every access; trace with --backend probe";
        return Advice { limits: vec![limit.into()], ..Advice::default() };
    };
    if facts.functions.is_empty() && facts.modules.iter().all(|module| module.is_loader)
        || facts.processes.iter().all(|process| process.instructions.is_none())
    {
        let limit = "advice needs the program's loops; import a lackey log that has its `I` lines with --exe, or use `stridescope run`";
        let curves = curve::of(facts, cache, facts.sites.iter(), None).into_iter().collect();
        return Advice { limits: vec![limit.into()], curves, ..Advice::default() };
    }
    let (facts, inlined) = inlining::joined(facts);
    let facts = &*facts;
    let codes: Vec<Code> = facts
        .functions
        .iter()
        .zip(inlined)
        .map(|(function, inlined)| Code::with(facts, function, inlined))
        .collect();
    let nests: Vec<Vec<CompiledNest>> = (facts.functions.par_iter())
        .map(|function| {
            function.shapes.iter().map(|shape| CompiledNest::new(facts, function, shape)).collect()
        })
        .collect();
    let program = Program { facts, cache, source: source::Source::of(facts), codes: &codes, nests: &nests };
    let (mut hot_loops, run_cycles) = hot_loops(&program);
    // These three find waiting that the estimate lacks, and every share must be of the same whole.
    let (mut about_data, with_chasing) = rules::irregular::find(&program, run_cycles);
    let (allocation, with_faults) = rules::allocation::find(facts, with_chasing);
    about_data.iter_mut().for_each(|finding| finding.share_of_run *= with_chasing / with_faults);
    about_data.extend(allocation);
    let (false_sharing, run_cycles) = rules::false_sharing::find(facts, with_faults);
    about_data.iter_mut().for_each(|finding| finding.share_of_run *= with_faults / run_cycles);
    hot_loops.retain(|hot_loop| hot_loop.cycles >= MIN_KERNEL_SHARE * run_cycles);
    let untried = hot_loops.split_off(MAX_KERNELS.min(hot_loops.len()));
    hot_loops.par_iter_mut().for_each(|hot_loop| hot_loop.copies = hot_loop.find_copies());

    let experiments = experiment::for_each(&hot_loops);
    // A kernel that hardly waits for memory has nothing to gain from a replay.
    let waits = |experiment: &&Experiment| {
        6.0 * experiment.hot_loop().waiting_cycles(experiment.nest.body().streams())
            > experiment.least_cycles()
    };
    let (replayed, unexplained): (Vec<&Experiment>, Vec<&Experiment>) =
        experiments.par_iter().filter(waits).partition(|experiment| experiment.reproduces(0));
    let worth_changing = |experiment: &&&Experiment| {
        experiment.present_cost().optimized_cycles >= proposal::MIN_SPEEDUP * experiment.least_cycles()
    };
    let for_misses = |experiment: &&Experiment| {
        proposal::choose(
            experiment,
            rules::FOR_MISSES.par_iter().flat_map(|rule| rule(experiment)).collect(),
            run_cycles,
        )
    };
    let for_instructions = |experiment: &Experiment| {
        let proposals = rules::FOR_INSTRUCTIONS.iter().flat_map(|rule| rule(experiment));
        let gaining = proposals.filter(|own| {
            own.prediction.optimized_speedup().max(own.prediction.speedup()) >= rank::MIN_NOTE_SPEEDUP
        });
        gaining.map(|own| own.finding(experiment, own.judge(experiment), run_cycles)).collect::<Vec<_>>()
    };
    let mut all: Vec<Finding> = replayed.par_iter().filter(worth_changing).flat_map(for_misses).collect();
    all.extend(rules::fuse::find(&replayed, run_cycles));
    all.extend(rules::reuse::find(&program, &replayed, run_cycles));
    let tried = replayed.iter().filter(worth_changing).filter(|own| rules::reorders_walk(own));
    let tried: Vec<usize> =
        tried.flat_map(|own| own.nest.body().streams()).flat_map(|own| own.sites.clone()).collect();
    rules::irregular::tell_what_was_tried(&mut about_data, &tried);
    all.extend(false_sharing.into_iter().chain(about_data));
    all.par_extend(experiments.par_iter().flat_map(for_instructions));

    // The copies of a template or a generic function share one line, and one curve.
    let mut busy_lines: Vec<(Place, Vec<&Site>)> = Vec::new();
    for hot_loop in hot_loops.iter().filter(|hot_loop| hot_loop.cycles >= MIN_CURVE_SHARE * run_cycles) {
        let Some(worst) = hot_loop.worst(hot_loop.kernel.body()) else { continue };
        let (place, sites) =
            (place_of(facts, hot_loop.site(worst)), hot_loop.kernel.body().map(|each| hot_loop.site(each)));
        let is_same =
            |other: &Place| place.line.is_some() && (&other.file, other.line) == (&place.file, place.line);
        match busy_lines.iter_mut().find(|(other, _)| is_same(other)) {
            Some((_, all)) => all.extend(sites),
            None => busy_lines.push((place, sites.collect())),
        }
    }
    let nest_curves = busy_lines
        .into_iter()
        .filter_map(|(place, sites)| curve::of(facts, cache, sites.iter().copied(), Some(place)));
    let curves = curve::of(facts, cache, facts.sites.iter(), None).into_iter().chain(nest_curves).collect();
    let mut limits: Vec<String> =
        unexplained.into_iter().filter_map(|own| limits::withheld(own, &all, run_cycles)).collect();
    limits.extend(limits::untried(&untried, run_cycles));
    limits.extend(limits::unfitted(&program, &experiments, &all, run_cycles));
    attribution::to_users_code(facts, &program.source, &mut all);
    let (findings, notes) = rank::split(all);
    Advice { findings, notes, curves, limits, ..Advice::default() }
}

/// Every kernel, the slowest first, and the whole run's estimated time.
fn hot_loops<'a>(program: &'a Program<'a>) -> (Vec<HotLoop<'a>>, f64) {
    let Program { facts, codes, nests, .. } = *program;
    let in_function = |(code, nests): (&'a Code<'a>, &'a Vec<CompiledNest<'a>>)| {
        let mut by_loops: BTreeMap<Vec<usize>, Vec<Kernel>> = BTreeMap::new();
        for kernel in nests.iter().flat_map(Kernel::all_in) {
            by_loops
                .entry((0..kernel.depth()).map(|level| kernel.node(level).index).collect())
                .or_default()
                .push(kernel);
        }
        by_loops
            .into_par_iter()
            .filter_map(|(_, invocations)| invocations.into_iter().rev().max_by_key(Kernel::weight))
            .filter_map(|heaviest| HotLoop::new(Occurrence::new(program, code, heaviest)))
            .collect::<Vec<_>>()
    };
    let mut hot_loops: Vec<HotLoop> = codes.par_iter().zip(nests).flat_map(in_function).collect();
    // A loop that ran both by itself and within an outer one counts once, in its heavier shape.
    hot_loops.sort_by_key(|hot_loop| std::cmp::Reverse(hot_loop.kernel.weight()));
    let mut seen = HashSet::new();
    hot_loops.retain(|hot_loop| seen.insert(hot_loop.kernel.body().map(|reference| reference.site).min()));
    hot_loops.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    // The kernels' own estimates, and a plain one for the rest.
    let (mut issuing, mut waiting) = cost::run_cycles(facts);
    for hot_loop in &hot_loops {
        issuing -= code::Work::cycles_to_issue(hot_loop.work.instructions * hot_loop.iterations);
        waiting -= hot_loop.waiting_cycles(hot_loop.kernel.body());
    }
    let run_cycles = hot_loops.iter().map(|hot_loop| hot_loop.cycles).sum::<f64>()
        + cost::overlapped(issuing.max(0.0), waiting.max(0.0));
    (hot_loops, run_cycles.max(1.0))
}
