//! Fusion: neighbouring loops that sweep the same data become one, so that it is fetched once.
//!
//! Candidates are overlaps: one data range reached by two instruction ranges. They are taken from the shapes'
//! exact extents, which the sampled rows only approximate.

use crate::advice::experiment::{Experiment, footprint};
use crate::advice::finding::{Cause, Finding, Legality};
use crate::advice::hot_loop::HotLoop;
use crate::advice::legality::{self, Verdict};
use crate::advice::model::{Kernel, Node};
use crate::advice::plan::{Plan, Step, neighbours};
use crate::advice::proposal::Proposal;
use crate::advice::sketch::Sketch;

/// Loops count as neighbours when at most this many instructions run between them: a return and a call.
const MAX_GAP_INSTRUCTIONS: u64 = 300;
const MAX_LOOPS: usize = 6;
/// Loops that leave out the boundary are a little shorter.
const MAX_TRIP_DIFFERENCE: f64 = 0.05;
/// Enough for the radius of a stencil.
const MAX_DELAY: i64 = 8;
/// Of what a merger across functions saves, the share at which those within each are preferred.
const MIN_NEAR_SHARE: f64 = 0.33;

/// How many levels could be merged, if `second` runs directly after `first`.
fn neighbouring_levels(first: &HotLoop, second: &HotLoop) -> Option<usize> {
    let (a, b) = (first.kernel, second.kernel);
    let shared = if std::ptr::eq(a.nest, b.nest) {
        a.path().iter().zip(b.path()).take_while(|(a, b)| a == b).count()
    } else {
        0
    };
    // Anything else inside or between the two must be negligible, as a remainder loop is.
    let is_minor = |kernel: Kernel, other: Kernel| {
        other.node(other.innermost()).iterations * 20 < kernel.node(kernel.innermost()).iterations
    };
    let is_alone = |kernel: Kernel| {
        let mut others = Kernel::all_in(kernel.nest).filter(|other| {
            other.leaf != kernel.leaf && other.nest.is_inside(other.leaf, kernel.path()[shared])
        });
        others.all(|other| is_minor(kernel, other))
    };
    // The loops of inlined callees are not in the order in which they run.
    let is_inlined = |own: &HotLoop| {
        own.code.header(own.loop_at(own.kernel.innermost())).is_some_and(|at| own.code.frame(at) > 0)
    };
    if is_inlined(first) || is_inlined(second) {
        return None;
    }
    // Two copies of one loop are the compiler's unrolling of the loop around it, unless they come from two calls.
    let calls = first.call(0).zip(second.call(0));
    let are_two_calls =
        calls.is_some_and(|(own, other)| own.inlined_at == other.inlined_at && own.line != other.line);
    if first.has_copy(second) && !are_two_calls {
        return None;
    }
    // A compiler may lay the loops out in another order than they run.
    let rank =
        |own: &HotLoop| own.code.header(own.loop_at(own.kernel.innermost())).map(|at| own.code.rank(at));
    let adjacent = if shared > 0 {
        a.leaf < b.leaf
            && rank(first) < rank(second)
            && Kernel::all_in(a.nest)
                .all(|other| !(a.leaf + 1..b.leaf).contains(&other.leaf) || is_minor(a, other))
    } else {
        let link = b.nest.shape.follows.iter().find(|link| link.shape_id == a.nest.shape.id);
        let usual = |times: u64| 2 * times > a.nest.shape.invocations.max(b.nest.shape.invocations);
        let in_order = !std::ptr::eq(a.nest, b.nest)
            && a.nest.shape.id < b.nest.shape.id
            && a.nest.function.process == b.nest.function.process;
        in_order
            && link.is_some_and(|link| link.gap_instructions <= MAX_GAP_INSTRUCTIONS && usual(link.times))
    };
    (adjacent
        && a.depth() == b.depth()
        && shared < a.depth()
        && shared >= a.top().max(b.top())
        && is_alone(a)
        && is_alone(b))
    .then(|| a.depth() - shared)
}

/// The same, if their loops are as long and their accesses regular.
fn link(first: &Experiment, second: &Experiment) -> Option<usize> {
    let levels = neighbouring_levels(first.hot_loop(), second.hot_loop())?;
    let is_like = |(own, other): (&Node, &Node)| {
        (own.mean_trips() / other.mean_trips() - 1.0).abs() <= MAX_TRIP_DIFFERENCE
    };
    let is_replayed = |own: &Experiment| {
        let references = &own.nest.body().references;
        own.hot_loop().waiting_cycles(references.iter().filter(|each| !each.is_stream() || each.is_sampled()))
            <= 0.2 * own.hot_loop().waiting_cycles(references)
    };
    let merged = first.nest.body().loops.iter().zip(&second.nest.body().loops).rev().take(levels);
    (is_replayed(first) && is_replayed(second) && { merged }.all(is_like)).then_some(levels)
}

fn shares_data(first: &Experiment, second: &Experiment) -> bool {
    let [own, other] = [first, second].map(|each| each.nest.body().streams());
    let apart = footprint(own.clone()).saturating_add(footprint(other.clone()));
    apart.saturating_sub(footprint(own.chain(other))) > first.cache().levels()[0].size_bytes
}

/// With the least delays that keep every dependence, or else with none.
fn plan(experiment: &Experiment, levels: usize) -> Plan {
    let mut delays = vec![0; experiment.hot_loops.len()];
    let with =
        |delays: &[i64]| neighbours::for_fusion(experiment.kernels(), &experiment.nest, levels, delays);
    while let Some(early) = legality::too_early(&with(&delays).apply(&experiment.nest)) {
        if delays[early] == MAX_DELAY {
            return with(&vec![0; delays.len()]);
        }
        let delay = delays[early] + 1;
        delays[early..].iter_mut().for_each(|own| *own = delay.max(*own));
    }
    with(&delays)
}

/// The plan with each contraction that keeps it cleared.
fn contracted(experiment: &Experiment, mut best: (Plan, Verdict)) -> (Plan, Verdict) {
    let (fused, hot_loop) = (best.0.apply(&experiment.nest), experiment.hot_loop());
    let (facts, height) = (experiment.facts(), best.0.outermost());
    let stores = experiment
        .nest
        .kernels
        .iter()
        .flat_map(|own| experiment.nest.statements[*own].streams())
        .filter(|own| own.writes);
    for store in stores {
        let Some((array, iterations)) = store
            .array
            .and_then(|array| Some((array, legality::window(&fused, array, hot_loop.level(height))?)))
        else {
            continue;
        };
        let variable = hot_loop.program.source.array_at(facts, facts.sites[store.site].location, true);
        let mut plan = best.0.clone();
        plan.steps.push(Step::Contract { array, variable, iterations, has_rows: height > 0 });
        let verdict =
            (best.1.legality == Legality::NoDependenceSeen).then(|| legality::judge(experiment, &plan));
        best = verdict
            .filter(|own| own.legality == Legality::NoDependenceSeen)
            .map_or(best, |verdict| (plan, verdict));
    }
    best
}

fn finding(experiment: &Experiment, plan: Plan, verdict: Verdict, run_cycles: f64) -> Option<Finding> {
    let (plan, verdict) = contracted(experiment, (plan, verdict));
    let (&last, earlier) = experiment.nest.kernels.split_last()?;
    let earlier: Vec<_> =
        earlier.iter().flat_map(|body| experiment.nest.statements[*body].streams()).collect();
    let again = experiment.nest.statements[last]
        .streams()
        .filter(|own| earlier.iter().any(|other| other.may_overlap(own)));
    let places: Vec<String> = (0..experiment.hot_loops.len())
        .map(|kernel| experiment.wording().loop_place(kernel, plan.outermost()))
        .collect();
    let wording = experiment.wording();
    let functions = wording.functions(plan.outermost());
    let across =
        (functions.len() > 1).then(|| format!("they are in different functions: {}", functions.join(", ")));
    let proposal = Proposal {
        details: [format!("the loops at {} sweep the same data", places.join(", "))]
            .into_iter()
            .chain(across)
            .collect(),
        symptom: "fetches again what an earlier loop had fetched".into(),
        causes: vec![Cause::Capacity],
        sketch: Some(Sketch::of_fusion(places.len())),
        ..Proposal::new(experiment, vec![plan], experiment.hot_loop().worst(again)?)
    };
    // Overlapping two chains is a gain too, but this tool advises on memory.
    let saves_misses =
        proposal.prediction.after.memory_cycles < 0.85 * proposal.prediction.before.memory_cycles;
    // Where other statements stand in the nests, they are no neighbours.
    (saves_misses && !proposal.prediction.nest.has_unplanned_moves)
        .then(|| proposal.finding(experiment, (0, verdict), run_cycles))
}

/// From the first loop on, the longest stretch that shares data and is cleared; or else the least doubtful.
fn stretch<'a>(run: &[&Experiment<'a>], levels: usize) -> Option<(Experiment<'a>, Plan, Verdict)> {
    let joins = |length: &usize| {
        run[..length - 1].iter().any(|earlier| shares_data(earlier, run[length - 1]))
            && run[1..*length].iter().any(|later| shares_data(run[0], later))
    };
    let mut best: Option<(Experiment, Plan, Verdict)> = None;
    for length in (2..=run.len().min(MAX_LOOPS)).rev().filter(joins) {
        let legality = best.as_ref().map(|(.., verdict)| verdict.legality);
        if legality != Some(Legality::NoDependenceSeen) {
            let experiment =
                Experiment::new(&run[..length].iter().map(|own| own.hot_loop()).collect::<Vec<_>>());
            let plan = plan(&experiment, levels);
            let verdict = legality::judge(&experiment, &plan);
            if legality.is_none_or(|known| verdict.legality < known || known == Legality::Blocked) {
                best = Some((experiment, plan, verdict));
            }
        }
    }
    best
}

fn find_in(mut run: &[&Experiment], levels: usize, run_cycles: f64) -> Vec<Finding> {
    let mut findings = Vec::new();
    while run.len() > 1 {
        let mut best = stretch(run, levels);
        // A first loop that only casts doubt on the merger of the others is left out of it.
        if let Some((own, _, verdict)) = &best
            && verdict.legality == Legality::Unknown
            && let Some(rest) = stretch(&run[1..], levels).filter(|(rest, _, verdict)| {
                verdict.legality == Legality::NoDependenceSeen
                    && rest.hot_loops.len() + 1 >= own.hot_loops.len()
            })
        {
            (best, run) = (Some(rest), &run[1..]);
        }
        let taken = best
            .as_ref()
            .filter(|(.., verdict)| verdict.legality != Legality::Blocked)
            .map_or(1, |(own, ..)| own.hot_loops.len());
        findings.extend(
            best.and_then(|(experiment, plan, verdict)| finding(&experiment, plan, verdict, run_cycles)),
        );
        run = &run[taken..];
    }
    findings
}

/// The mergers to advise, and their rivals. Each experiment has one kernel.
pub(crate) fn find(experiments: &[&Experiment], run_cycles: f64) -> [Vec<Finding>; 2] {
    let next = |first: &&Experiment| {
        experiments.iter().enumerate().find_map(|(number, second)| Some((number, link(first, second)?)))
    };
    let links: Vec<Option<(usize, usize)>> = experiments.iter().map(next).collect();
    let from = |(start, own): (usize, &Option<(usize, usize)>)| {
        let (_, levels) = own.filter(|(_, levels)| !links.contains(&Some((start, *levels))))?;
        let follows = |member: &usize| links[*member].filter(|(_, own)| *own == levels).map(|(next, _)| next);
        let run: Vec<&Experiment> = std::iter::successors(Some(start), follows)
            .take(experiments.len())
            .map(|own| experiments[own])
            .collect();
        // Loops of one function are far easier to merge, and a neighbour elsewhere only adds a little to that.
        let in_functions = run.chunk_by(|a, b| std::ptr::eq(a.hot_loop().code, b.hot_loop().code));
        let within = Vec::from_iter(in_functions.flat_map(|own| find_in(own, levels, run_cycles)));
        let is_one = run.iter().all(|own| std::ptr::eq(own.hot_loop().code, run[0].hot_loop().code));
        let across = if is_one { Vec::new() } else { find_in(&run, levels, run_cycles) };
        let saving = |all: &[Finding]| {
            let weighed = |own: &Finding| match own.legality {
                Legality::NoDependenceSeen => own.saving(),
                Legality::Unknown => own.saving() / 2.0,
                Legality::Blocked => 0.0,
            };
            all.iter().map(weighed).sum::<f64>()
        };
        let is_near = is_one || saving(&within) > MIN_NEAR_SHARE * saving(&across);
        Some(if is_near { (within, across) } else { (across, within) })
    };
    let (best, rivals): (Vec<_>, Vec<_>) = links.iter().enumerate().filter_map(from).unzip();
    [best.concat(), rivals.concat()]
}
