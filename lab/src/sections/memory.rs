//! A trace, which is stored beside the study: its findings and clusters, and where those lie on a folded axis of data.

use std::ops::RangeInclusive;

use stridescope_analyzer::advice::Advice;
use stridescope_analyzer::clusters::Clustering;
use stridescope_analyzer::profile::Profile;
use stridescope_analyzer::threads::Threads;
use stridescope_store::study::{Plan, Study};
use stridescope_tracer::{Backend, Valgrind, ensure_probe, join_times, leave_untimed};

use super::{Input, Reported, Section};
use crate::runner::{Cost, Lab, Stop, attempt, slowed_by_valgrind};

const MAX_PLOTTED: usize = 24;
/// Shares of the axis: the least that a region gets, and the gap between two.
const MIN_REGION: f64 = 0.06;
const GAP: f64 = 0.03;

fn trace(lab: &mut Lab, backend: Backend) -> Result<String, Stop> {
    let cache = lab.plan().cache.as_ref().filter(|_| backend == Backend::Probe);
    let cache = cache.map(|cache| format!("--cache={cache}"));
    let options: Vec<&str> = ["--backend", backend.name()].into_iter().chain(cache.as_deref()).collect();
    lab.trace(&lab.plan().traced(), &options, slowed_by_valgrind)
}

/// Joins a native run of the same point to a trace, whose new path it returns.
fn with_times(lab: &mut Lab, traced: String) -> Result<String, Stop> {
    let path = lab.scratch("counted.db");
    std::fs::rename(traced, &path)
        .map_err(|error| Stop::Failed(format!("cannot keep the trace: {error}")))?;
    match attempt(trace(lab, Backend::Native))? {
        Ok(timed) => join_times(path.as_ref(), timed.as_ref())?,
        Err(reason) => leave_untimed(path.as_ref(), &reason)?,
    }
    Ok(path)
}

#[derive(Debug, Clone)]
pub struct Memory {
    pub profile: Profile,
    pub advice: Advice,
    pub clustering: Clustering,
    pub threads: Threads,
    /// The largest clusters of the busiest process.
    pub plotted: Vec<Span>,
    /// The parts of them that other code touches too.
    pub shared: Vec<Span>,
    /// Each stretch of touched addresses, under its largest cluster.
    pub regions: Vec<Span>,
}

/// A range on the axis of data addresses with its gaps folded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    /// An index into the clusters.
    pub cluster: usize,
    pub from: f64,
    pub to: f64,
}

fn memory(profile: Profile, input: &Input) -> Memory {
    let Input { advice, clustering, threads, .. } = *input;
    let clusters = &clustering.clusters;
    let is_shown =
        |index: &usize| !clusters[*index].is_startup && clusters[*index].process == clusters[0].process;
    let shown: Vec<usize> = (0..clusters.len()).filter(is_shown).take(MAX_PLOTTED).collect();
    let mut by_address = shown.clone();
    by_address.sort_by_key(|index| clusters[*index].data.start());
    let mut ranges: Vec<(usize, u64, u64)> = Vec::new();
    for index in by_address {
        let (first, last) = clusters[index].data.clone().into_inner();
        match ranges.last_mut().filter(|(_, _, end)| first <= *end) {
            Some((largest, _, end)) => (*largest, *end) = (index.min(*largest), last.max(*end)),
            None => ranges.push((index, first, last)),
        }
    }
    let bytes = |first: u64, last: u64| (last - first) as f64 + 1.0;
    let (all, mut next) = (ranges.iter().map(|(_, first, last)| bytes(*first, *last)).sum::<f64>(), GAP);
    let region = |&(cluster, first, last): &(usize, u64, u64)| {
        let (from, to) = (next, next + (bytes(first, last) / all).max(MIN_REGION));
        next = to + GAP;
        Span { cluster, from, to }
    };
    let regions: Vec<Span> = ranges.iter().map(region).collect();
    let span = |cluster: usize, within: &RangeInclusive<u64>| {
        let data = &clusters[cluster].data;
        let (start, end) = (*data.start().max(within.start()), *data.end().min(within.end()));
        let (&(_, first, last), region) = ranges
            .iter()
            .zip(&regions)
            .find(|((_, first, last), _)| *first <= start && start <= end && end <= *last)?;
        let place = |offset: f64| region.from + (region.to - region.from) * offset / bytes(first, last);
        Some(Span { cluster, from: place((start - first) as f64), to: place(bytes(first, end)) })
    };
    let overlaps = clustering.overlaps.iter().flat_map(|overlap| {
        let sharers = overlap.clusters.iter().filter(|cluster| shown.contains(cluster));
        sharers.filter_map(|cluster| span(*cluster, &overlap.data))
    });
    Memory {
        plotted: shown.iter().filter_map(|cluster| span(*cluster, &(0..=u64::MAX))).collect(),
        shared: overlaps.collect(),
        regions,
        profile,
        advice: advice.clone(),
        clustering: clustering.clone(),
        threads: threads.clone(),
    }
}

impl Section for Memory {
    const NAME: &str = "memory";
    const STORES_TRACE: bool = true;
    type Data = ();

    fn cost(plan: &Plan) -> Cost {
        Cost { seconds: 3.0, ..Cost::runs(if plan.trace_size.is_some() { 11 } else { 26 }) }
    }

    fn measure(lab: &mut Lab, (): &mut Self::Data) -> Result<(), Stop> {
        // Without the probe, lackey would take hours, which an unattended command must not start.
        let probe = Valgrind::find().and_then(|valgrind| ensure_probe(&valgrind, &mut |_| {}));
        probe.map_err(|problem| Stop::Unavailable(problem.to_string()))?;
        let path = match trace(lab, Backend::Probe) {
            Err(Stop::Failed(reason)) if reason.contains("which Valgrind cannot run") => {
                trace(lab, Backend::Native)?
            }
            traced => with_times(lab, traced?)?,
        };
        Ok(lab.writer.add_trace(&path)?)
    }

    fn compute(input: &Input, _: &Study, (): Self::Data) -> Option<Self> {
        Some(memory(Profile::of(input.facts?), input))
    }

    fn report(input: &Input) -> Reported<Self> {
        let of_trace = |facts| Reported::ok(Self::NAME, memory(Profile::of(facts), input));
        input.facts.map_or_else(|| Self::of_study(input), of_trace)
    }
}
