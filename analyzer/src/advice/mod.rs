//! Advice: which loop to change, how, what it gains, and whether the run forbids it.
//!
//! `model` turns a stored shape into compiled loops, and `plan` lifts those to the source's nest. Each file of
//! `rules` proposes plans of one kind; `experiment` prices a plan by `replay`, and `legality` judges it. `time` says where
//! the run's time goes, and what came of each hot loop. `surveyed` prepares a timer's trace for all that.

mod across_ranks;
mod attribution;
mod candidates;
mod carrier;
pub(crate) mod code;
mod cost;
mod curve;
mod distance;
mod edit;
mod expansion;
mod experiment;
mod finding;
mod hot_loop;
mod inlining;
mod legality;
mod limits;
pub(crate) mod loop_names;
mod loop_verdict;
pub(crate) mod model;
mod occurrence;
mod pace;
mod plan;
mod prices;
mod proposal;
mod rank;
mod replay;
mod rules;
mod scan;
mod sketch;
pub(crate) mod source;
mod surveyed;
mod time;
mod timed_loops;
mod waits;

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use stridescope_cache::CacheSpec;
use stridescope_store::facts::Facts;

pub use carrier::{Carrier, NamedLoop, carrier};
use code::{Code, Inlined};
pub use edit::{Edit, Kind};
use experiment::Experiment;
pub use finding::{Advice, Alternative, Cause, Curve, Finding, Legality, Misses, RankSpread, TimedLoop};
use hot_loop::HotLoop;
pub use loop_verdict::{Basis, Bottleneck, Bound, Breakdown, LoopVerdict, Outcome, Rest, Scope, Usage};
use model::{CompiledNest, Kernel};
use occurrence::{Occurrence, Program};
pub use plan::Rewrite;
pub use sketch::Sketch;
use source::Source;
use time::{RunTime, Trial, Tried};

const MAX_KERNELS: usize = 16;
/// The share of the run's time that a kernel needs to be looked at.
const MIN_KERNEL_SHARE: f64 = 0.02;
/// The same for one of several in a function that all step over lines, and have twice that together.
const MIN_SIBLING_SHARE: f64 = 0.004;

pub fn advise(facts: &Facts) -> Advice {
    if facts.ranks().len() > 1 { across_ranks::advise(facts) } else { advise_as_one(facts) }
}

/// The same, with [`Advice::candidates`].
pub fn candidates(facts: &Facts) -> Advice {
    if facts.ranks().len() <= 1 {
        return advise_on(facts, Search::Candidates);
    }
    let advice = across_ranks::advise(facts);
    Advice { candidates: candidates::ranked([&*advice.findings, &advice.notes].concat()), ..advice }
}

#[derive(Clone, Copy, PartialEq)]
enum Search {
    Findings,
    Candidates,
}

/// For a trace whose loops are not known. `limit` says what to do about that, and `reason` is its gist.
fn without_loops(facts: &Facts, limit: &str, reason: &str) -> Advice {
    Advice {
        limits: vec![limit.into()],
        curves: Vec::from_iter(
            facts.run.cache.as_ref().and_then(|cache| curve::of(facts, cache, facts.sites.iter(), None)),
        ),
        breakdown: time::breakdown(
            &RunTime::of(facts, &[], &[]),
            &Source::of(facts),
            [&[], &[]],
            &[],
            Some(reason),
        ),
        ..Advice::default()
    }
}

fn advise_as_one(facts: &Facts) -> Advice {
    advise_on(facts, Search::Findings)
}

fn advise_on(facts: &Facts, search: Search) -> Advice {
    if let Some(timer) = &facts.run.timer {
        return of_samples(facts, timer.cache.as_ref(), search);
    }
    let Some(cache) = &facts.run.cache else {
        let limit =
            "this trace holds only samples, and advice needs every access; trace with --backend probe";
        return without_loops(facts, limit, "the trace has only samples of its accesses");
    };
    if facts.functions.is_empty() && facts.modules.iter().all(|module| module.is_loader)
        || facts.processes.iter().all(|process| process.instructions.is_none())
    {
        let limit = "advice needs the program's loops; import a lackey log that has its `I` lines with --exe, or use `stridescope run`";
        return without_loops(facts, limit, "the trace has its accesses, but not its loops");
    }
    let ((facts, inlined), source) = rayon::join(|| inlining::joined(facts), || Source::of(facts));
    with_program(&facts, &inlined, cache, &source, |program| of_program(program, search))
}

/// The kernels are replayed once for the misses that a timer does not count, and then advised on as if it had.
fn of_samples(facts: &Facts, cache: Option<&CacheSpec>, search: Search) -> Advice {
    let Some(cache) = cache else {
        let limit = "the kernel does not describe this CPU's caches, so nothing can be replayed; trace again with --cache";
        return without_loops(facts, limit, "this CPU's caches are not known; trace again with --cache");
    };
    let ((counted, arrays), source) =
        rayon::join(|| surveyed::counted(facts, cache.levels().len()), || Source::of(facts));
    let (joined, inlined) = inlining::joined(&counted);
    let modelled = with_program(&joined, &inlined, cache, &source, |program| {
        let time = RunTime::of(program.facts, program.codes, &[]);
        let (kernels, _) = slowest(hot_loops(program), &time);
        surveyed::modelled(program.facts, &experiment::for_each(&kernels), &time)
    });
    let mut advice = with_program(&modelled, &inlined, cache, &source, |program| of_program(program, search));
    for finding in advice.findings.iter_mut().chain(&mut advice.notes).chain(&mut advice.candidates) {
        finding.array = finding.array.map(|own| arrays.original(own));
    }
    Advice { loops: timed_loops::of(facts, &source), ..advice }
}

fn with_program<T>(
    facts: &Facts,
    inlined: &[Inlined],
    cache: &CacheSpec,
    source: &Source,
    work: impl for<'a> FnOnce(&'a Program<'a>) -> T,
) -> T {
    let sites = code::SiteIndex::default();
    let codes: Vec<Code> = (facts.functions.par_iter().zip(inlined))
        .map(|(function, inlined)| Code::with(facts, function, inlined.clone(), sites.clone()))
        .collect();
    let nests: Vec<Vec<CompiledNest>> = (facts.functions.par_iter())
        .map(|function| {
            function.shapes.iter().map(|shape| CompiledNest::new(facts, function, shape)).collect()
        })
        .collect();
    work(&Program { facts, cache, source, codes: &codes, nests: &nests })
}

/// The kernels to replay, and those that matter but are too many.
fn slowest<'a>(mut all: Vec<HotLoop<'a>>, time: &RunTime) -> (Vec<HotLoop<'a>>, Vec<HotLoop<'a>>) {
    if all.first().is_some_and(|own| own.program.facts.run.timer.is_some()) {
        all.retain(surveyed::is_regular);
        all.iter_mut().for_each(|own| own.cycles = time.cycles_at(own.kernel.body().map(|each| each.site)));
    }
    all.iter_mut().for_each(|own| own.cycles += time.added_waits(own.kernel.body().map(|each| each.site)));
    all.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    let is_sibling =
        |own: &HotLoop| own.cycles >= MIN_SIBLING_SHARE * time.cycles() && own.steps_over_lines();
    let siblings = Vec::from_iter(all.iter().filter(|own| is_sibling(own)).map(|own| (own.code, own.cycles)));
    all.retain(|own| {
        let together =
            siblings.iter().filter(|(code, _)| std::ptr::eq(*code, own.code)).map(|(_, cycles)| cycles);
        own.cycles >= MIN_KERNEL_SHARE * time.cycles()
            || is_sibling(own) && together.sum::<f64>() >= 2.0 * MIN_KERNEL_SHARE * time.cycles()
            || own.kernel.body().any(|each| time.share_at(each.site) >= MIN_KERNEL_SHARE)
    });
    let untried = all.split_off(MAX_KERNELS.min(all.len()));
    (all, untried)
}

fn of_program<'a>(program: &'a Program<'a>, search: Search) -> Advice {
    let (&Program { facts, cache, codes, .. }, hot_loops) = (program, hot_loops(program));
    let (mut time, is_counted) = (RunTime::of(facts, codes, &hot_loops), facts.run.timer.is_none());
    let mut about_data = Vec::new();
    if is_counted {
        // These three find waiting that the estimate lacks, and every share must be of the same whole.
        about_data = rules::irregular::find(program, &mut time);
        about_data.extend(rules::allocation::find(facts, &mut time));
        about_data.splice(..0, rules::false_sharing::find(facts, &mut time));
    }
    let run_cycles = time.cycles();
    let with_share =
        |(own, cycles): (Finding, f64)| Finding { share_of_run: (cycles / run_cycles).min(1.0), ..own };
    let mut about_data: Vec<Finding> = about_data.into_iter().map(with_share).collect();
    let estimated = Vec::from_iter(about_data.iter().map(|own| Trial {
        sites: own.sites.clone(),
        result: Tried::Changes(vec![(own.kind, own.speedup)]),
    }));
    let (mut hot_loops, untried) = slowest(hot_loops, &time);
    hot_loops.par_iter_mut().for_each(|hot_loop| hot_loop.copies = hot_loop.find_copies());

    let experiments = experiment::for_each(&hot_loops);
    // A kernel that hardly waits for memory has nothing to gain from a replay.
    let waits = |experiment: &&Experiment| {
        let (cost, sampled) = (
            experiment.present_cost(),
            experiment.hot_loop().waiting_cycles(experiment.nest.body().streams()),
        );
        6.0 * sampled.max(cost.memory_cycles).max(cost.typical_memory_cycles) > experiment.least_cycles()
    };
    let (replayed, unexplained): (Vec<&Experiment>, Vec<&Experiment>) =
        experiments.par_iter().filter(waits).partition(|experiment| experiment.reproduces(0));
    let worth_changing = |experiment: &&&Experiment| {
        experiment.present_cost().optimized_cycles >= rank::MIN_NOTE_SPEEDUP * experiment.least_cycles()
    };
    let for_misses = |experiment: &&Experiment| {
        let mut proposals: Vec<_> = rules::FOR_MISSES.par_iter().flat_map(|rule| rule(experiment)).collect();
        // A plan that finds no access to change has no gain to compare.
        proposals.retain(|own| !own.prediction.sites.is_empty() && own.is_fully_worded(experiment));
        let needs_copies = |band| plan::is_refilled_unseen(experiment.hot_loop(), &experiment.nest, band);
        proposals.retain(|own| !own.plans[0].band().is_some_and(needs_copies));
        let changes = proposals.iter().map(|own| (own.kind(), own.prediction.speedup())).collect();
        let further =
            (search == Search::Candidates).then(|| candidates::of(experiment, &proposals, run_cycles));
        let mut chosen = proposal::choose(experiment, proposals, run_cycles);
        let transposed = rules::transpose::instead_of_blocked(experiment, &chosen);
        let transposed = proposal::choose(experiment, transposed, run_cycles);
        chosen.extend(transposed.into_iter().filter(|own| own.legality != Legality::Blocked));
        ((chosen, further.unwrap_or_default()), trial(experiment.hot_loop(), Tried::Changes(changes)))
    };
    let for_instructions = |experiment: &Experiment| {
        let proposals = rules::FOR_INSTRUCTIONS.iter().flat_map(|rule| rule(experiment));
        let gaining = proposals.filter(|own| {
            own.prediction.optimized_speedup().max(own.prediction.speedup()) >= rank::MIN_NOTE_SPEEDUP
        });
        gaining.map(|own| own.finding(experiment, own.judge(experiment), run_cycles)).collect::<Vec<_>>()
    };
    let ((all, further), mut trials): ((Vec<_>, Vec<_>), Vec<Trial>) =
        replayed.par_iter().filter(worth_changing).map(for_misses).unzip();
    trials.extend(unexplained.iter().map(|own| trial(own.hot_loop(), Tried::Unreproduced)));
    trials.extend(experiments.iter().map(|own| trial(own.hot_loop(), Tried::Needless)));
    trials.extend(estimated);
    trials.extend(untried.iter().map(|own| trial(own, Tried::LeftOut)));
    let mut all: Vec<Finding> = all.into_iter().flatten().collect();
    let [mergers, other_mergers] = rules::fuse::find(&replayed, run_cycles);
    all.extend(mergers);
    all.extend(rules::reuse::find(program, &replayed, run_cycles));
    let tried = replayed.iter().filter(worth_changing).filter(|own| rules::reorders_walk(own));
    let tried: Vec<usize> =
        tried.flat_map(|own| own.nest.body().streams()).flat_map(|own| own.sites.clone()).collect();
    rules::irregular::tell_what_was_tried(&mut about_data, &tried);
    all.extend(about_data);
    all.par_extend(experiments.par_iter().flat_map(for_instructions));

    let curves = if is_counted { curve::of_run(facts, cache, &hot_loops, run_cycles) } else { Vec::new() };
    let mut limits: Vec<String> =
        unexplained.into_iter().filter_map(|own| limits::withheld(own, &all, run_cycles)).collect();
    limits.dedup();
    limits.extend(limits::untried(&untried, run_cycles));
    limits.extend(limits::unfitted(program, &experiments, &all, run_cycles));
    all.iter_mut().for_each(|finding| time.reweigh(finding));
    attribution::to_users_code(facts, program.source, &mut all);
    let mut further = further.concat();
    further.extend(other_mergers.into_iter().filter(|_| search == Search::Candidates));
    further.iter_mut().for_each(|finding| time.reweigh(finding));
    attribution::to_users_code(facts, program.source, &mut further);
    further.extend(all.iter().filter(|_| search == Search::Candidates).cloned());
    let (findings, notes) = rank::split(all);
    let breakdown = time::breakdown(&time, program.source, [&findings, &notes], &trials, None);
    Advice {
        findings,
        notes,
        candidates: candidates::ranked(further),
        curves,
        limits,
        breakdown,
        ..Advice::default()
    }
}

fn trial(hot_loop: &HotLoop, result: Tried) -> Trial {
    Trial { sites: hot_loop.kernel.body().map(|own| own.site).collect(), result }
}

/// Every kernel, the slowest first.
fn hot_loops<'a>(program: &'a Program<'a>) -> Vec<HotLoop<'a>> {
    let Program { codes, nests, .. } = *program;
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
    hot_loops
}
