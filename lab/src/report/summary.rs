//! What to do first: wrong results and faults, then the largest savings, then what is worth a look.

use std::collections::HashSet;

use stridescope_analyzer::advice::{Finding, Kind, Legality};
use stridescope_analyzer::outputs::Difference;
use stridescope_store::study::Point;

use super::Report;
use crate::sections::Reported;
use crate::sections::model::{WrongPoint, wrong_points};
use crate::sections::profile::{FunctionShare, Source};
use crate::sections::stability::Verdict;
use crate::sections::trend::Entry;

const MAX_ACTIONS: usize = 5;
/// Shares of the run's time.
const MIN_SAVING: f64 = 0.05;
const MIN_HOT_SHARE: f64 = 0.2;
const MIN_LOST_SHARE: f64 = 0.2;
const MAX_PARALLEL_FRACTION: f64 = 0.8;
/// With fewer cores busy, a program is mostly waiting.
const MIN_BUSY_CORES: f64 = 0.5;
const MIN_WAITING_SECONDS: f64 = 0.05;

/// Each `usize` is an index into the list of its section.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// These points print other results than the reference. They name only what their section varies.
    WrongResults {
        section: &'static str,
        points: Vec<Point>,
        reference: Point,
        /// Of the first.
        difference: Difference,
    },
    Repair {
        section: &'static str,
        reason: String,
    },
    /// The program has become slower, by this ratio.
    Regression(f64),
    /// The share of the run that it should save.
    Finding(usize, f64),
    Flags(usize, f64),
    ThreadCount(usize, f64),
    /// The parallel fraction is low.
    SerialPart(f64),
    /// The ranks lose this share of their time.
    LostTime(f64),
    /// It keeps this many cores busy.
    Waiting(f64),
    Vectorize(usize),
    Reorder(usize),
    /// The times are not to be trusted.
    Steady(Verdict),
}

fn wrong_results(report: &Report) -> Vec<Action> {
    let action = |section, reference, wrong: Vec<(Point, &Difference)>| {
        let difference = wrong.first()?.1.clone();
        let points = wrong.into_iter().map(|(point, _)| point).collect();
        Some(Action::WrongResults { section, points, reference, difference })
    };
    let count = |p, is_ranks: bool| Point {
        threads: (!is_ranks).then_some(p),
        ranks: is_ranks.then_some(p),
        ..Point::default()
    };
    let mut actions = Vec::from_iter(report.optimization.result.as_ref().and_then(|all| {
        let with = |flags: &String| Point { flags: Some(flags.clone()), ..Point::default() };
        let wrong = all.points.iter().filter_map(|set| Some((with(&set.flags), set.agreement.difference()?)));
        action(report.optimization.name, with(&all.points[all.reference].flags), wrong.collect())
    }));
    let before_counts = actions.len();
    for (section, is_ranks) in [(&report.threads, false), (&report.ranks, true)] {
        let at = |p| count(p, is_ranks);
        let counts = section.result.iter().flat_map(|all| &all.points);
        let wrong = counts.filter_map(|count| Some((at(count.p), count.agreement.difference()?)));
        actions.extend(action(section.name, at(1), wrong.collect()));
    }
    let in_model = report.study.as_ref().map(wrong_points).unwrap_or_default();
    if let Some(WrongPoint { point: first, p, difference }) =
        in_model.first().filter(|_| actions.len() == before_counts)
    {
        let at = |workers| Point { size: first.size.clone(), ..count(workers, first.ranks == Some(*p)) };
        actions.extend(action(report.model.name, at(1), vec![(at(*p), difference)]));
    }
    actions
}

/// The first reason from each section. What fails one section fails most, in much the same words.
fn repairs(report: &Report) -> Vec<Action> {
    let cannot_run = report.sanity.result.as_ref().is_some_and(|sanity| sanity.runs != Some(true));
    let mut failures = report.failures();
    let mut seen = HashSet::new();
    failures.retain(|(_, reason)| seen.insert(reason.rsplit(": ").next().unwrap_or(reason).to_owned()));
    let failures = failures.into_iter().take(if cannot_run { 1 } else { 2 });
    failures.map(|(section, reason)| Action::Repair { section, reason }).collect()
}

/// The trace may be of a smaller problem, so a change saves no more than its function has in the profile.
fn saving(report: &Report, finding: &Finding) -> f64 {
    let timed = report.profile.result.iter().map(|all| &all.main).filter(|own| own.source != Source::Trace);
    let edited = finding.outermost_loop.as_ref().and_then(|own| own.function.as_ref());
    let function = timed.flat_map(|own| &own.functions).find(|own| Some(&own.name) == edited);
    // A fusion may span several functions.
    let most = function.filter(|_| finding.kind != Kind::Fuse).map_or(1.0, FunctionShare::weight);
    finding.share_of_run.min(most) * (1.0 - 1.0 / finding.speedup)
}

/// The largest first.
fn savings(report: &Report) -> Vec<Action> {
    let reference = report.study.as_ref().map(|study| study.plan.reference()).unwrap_or_default();
    let findings = report.memory.result.iter().flat_map(|memory| memory.advice.findings.iter().enumerate());
    let findings = findings.filter(|(_, finding)| finding.legality != Legality::Blocked);
    let mut all: Vec<(f64, Action)> = findings
        .map(|(index, finding)| (index, saving(report, finding)))
        .map(|(index, saving)| (saving, Action::Finding(index, saving)))
        .collect();
    let flags = report.optimization.result.as_ref().and_then(|optimization| {
        let used = optimization.points.iter().find(|set| {
            Some(&set.flags) == reference.flags.as_ref() && set.is_slower && set.speedup.is_some()
        })?;
        let saving = 1.0 - optimization.points[optimization.fastest].timing.seconds / used.timing.seconds;
        Some((saving, Action::Flags(optimization.fastest, saving)))
    });
    let count = report.threads.result.as_ref().and_then(|threads| {
        let used = threads
            .points
            .iter()
            .find(|count| Some(count.p) == reference.threads && count.speedup.is_some())?;
        let best = &threads.points[threads.best];
        let saving = 1.0 - best.timing.seconds / used.timing.seconds;
        best.timing.differs_from(&used.timing).then_some((saving, Action::ThreadCount(threads.best, saving)))
    });
    all.extend(flags.into_iter().chain(count).filter(|(saving, _)| *saving >= MIN_SAVING));
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().map(|(_, action)| action).collect()
}

/// Changes whose gain has not been measured or predicted.
fn leads(report: &Report, is_trusted: bool) -> impl Iterator<Item = Action> {
    let resources = report.resources.result.as_ref().filter(|used| used.total.seconds > MIN_WAITING_SECONDS);
    let waiting = resources.filter(|used| used.mean_busy_cores < MIN_BUSY_CORES);
    let serial = report.threads.result.as_ref().and_then(|threads| threads.parallel_fraction);
    let has_finding = report.memory.result.as_ref().is_some_and(|memory| !memory.advice.findings.is_empty());
    let is_hot = |share: Option<f64>| share >= Some(MIN_HOT_SHARE);
    // A loop that waits for memory gains nothing from vectors, and mending that often vectorizes it too.
    let mut loops = report.vectorization.result.iter().filter(|_| !has_finding).flat_map(|all| &all.loops);
    let scalar = loops.position(|each| !each.vectorized && is_hot(each.share));
    let mut structs = report.footprint.result.iter().flat_map(|footprint| &footprint.structs).flatten();
    let loose = structs.position(|each| each.is_worth_reordering() && is_hot(each.share));
    let ranks = report.efficiency.result.as_ref().filter(|efficiency| {
        is_trusted && efficiency.mpi.is_some() && !report.prints_other_results(efficiency)
    });
    let leads = [
        ranks
            .map(|ranks| 1.0 - ranks.whole.efficiency)
            .filter(|lost| *lost >= MIN_LOST_SHARE)
            .map(Action::LostTime),
        waiting.filter(|_| is_trusted).map(|used| Action::Waiting(used.mean_busy_cores)),
        serial.filter(|parallel| is_trusted && *parallel < MAX_PARALLEL_FRACTION).map(Action::SerialPart),
        scalar.map(Action::Vectorize),
        loose.map(Action::Reorder),
    ];
    leads.into_iter().flatten()
}

pub(super) fn report(report: &Report) -> Reported<Vec<Action>> {
    let verdict = report.stability.result.as_ref().map(|stability| stability.verdict);
    let doubt = verdict.filter(|verdict| *verdict != Verdict::Steady);
    // On a busy machine, threads and CPU use say more about the neighbours than about the program.
    let is_trusted = doubt.is_none() && report.system.result.as_ref().is_some_and(|system| !system.is_busy);
    let latest = report.trend.result.as_ref().and_then(|trend| trend.points.last());
    let regression = latest.and_then(Entry::change).filter(|ratio| *ratio > 1.0);
    let mut actions = wrong_results(report);
    actions.extend(repairs(report));
    actions.extend(regression.map(Action::Regression));
    actions.extend(savings(report));
    actions.extend(leads(report, is_trusted));
    actions.truncate(MAX_ACTIONS - usize::from(doubt.is_some()));
    actions.extend(doubt.map(Action::Steady));
    Reported::ok("summary", actions)
}
