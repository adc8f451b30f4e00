//! A model of the time by problem size and processors, the cost of a message, and what they predict.

mod fit;

use std::collections::BTreeMap;

pub use fit::{Fit, Formula, Growth};
use serde::{Deserialize, Serialize};
use stridescope_analyzer::outputs::{Agreement, Difference};
use stridescope_store::study::{Plan, Point, Runs, Status, Study, Target};

use super::agreement::agreements;
use super::efficiency::Efficiency;
use super::ranks::{self, Ranks};
use super::scaling::from_one;
use super::sizes::Sizes;
use super::threads::Threads;
use super::{Input, Reported, Section, Timing};
use crate::experiment::Job;
use crate::runner::{Cost, Lab, Stop, attempt, mpi_compiler, needs};

const PING_PONG: &str = include_str!("../../../mpi/pingpong.c");
const NOISY: &str = "the ping-pong's times do not grow with the size, as on a busy machine";
const DEFAULT_COUNTS: [u32; 6] = [1, 2, 4, 16, 64, 256];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Grid {
    points: Vec<Point>,
    /// How many ranks or threads can run at once.
    cores: u32,
    /// Bytes, and the seconds that such a message takes one way.
    messages: Vec<[f64; 2]>,
    /// Why there are none, though there are ranks.
    note: Option<String>,
}

/// The runs of this section and of the sweeps before it.
fn runs(study: &Study) -> Runs<'_> {
    study.runs(&[Sizes::NAME, Threads::NAME, Ranks::NAME, Model::NAME])
}

fn ping_pong(lab: &mut Lab) -> Result<Vec<[f64; 2]>, Stop> {
    let compiler = mpi_compiler()?;
    needs(lab.plan().launcher.is_some(), "a `launcher`")?;
    let (source, program) = (lab.write_scratch("pingpong.c", PING_PONG)?, lab.scratch("pingpong"));
    lab.ask(&[&*compiler.to_string_lossy(), "-O2", &source, "-o", &program])?;
    let point = Point { ranks: Some(2), ..Point::default() };
    let printed = lab.launch("the ping-pong", Job::new([program]), &point)?;
    let message = |line: &str| {
        let (bytes, seconds) = line.split_once("pingpong ")?.1.trim().split_once(' ')?;
        Some([bytes.parse().ok()?, seconds.parse().ok()?])
    };
    let messages: Vec<[f64; 2]> = printed.lines().filter_map(message).collect();
    let silent =
        || Stop::Failed("the launcher did not connect two ranks; it must belong to mpicc's library".into());
    (!messages.is_empty()).then_some(messages).ok_or_else(silent)
}

#[derive(Debug, Clone, Serialize)]
pub struct Model {
    /// Whether p counts ranks, rather than threads.
    pub counts_ranks: bool,
    #[serde(flatten)]
    pub fit: Fit,
    /// The form that predicted the held-out points less well.
    pub other: Fit,
    /// False where the data cannot tell the two apart.
    pub forms_differ: bool,
    pub points: Vec<Tested>,
    /// The counts that are left out, because their output differs from that of one.
    pub wrong_counts: Vec<u32>,
    pub network: Option<Network>,
    /// Why there is none, though there are ranks.
    pub network_note: Option<String>,
    pub target: Option<Target>,
    /// The mean of the program's sends, at which the target's network is compared with this one.
    pub message_bytes: Option<f64>,
    pub predictions: Vec<Prediction>,
}

/// A point whose output differs from that of one thread or rank at its size. Its count is left out of the fit.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct WrongPoint {
    pub point: Point,
    pub p: u32,
    pub difference: Difference,
}

#[derive(Debug, Clone, Serialize)]
pub struct Tested {
    pub n: f64,
    pub p: u32,
    pub seconds: f64,
    /// By a fit that has not seen this point.
    pub predicted_seconds: f64,
    pub error: f64,
}

/// A message takes `latency + bytes / bandwidth`.
#[derive(Debug, Clone, Serialize)]
pub struct Network {
    pub latency_seconds: f64,
    pub bytes_per_second: f64,
    /// Bytes and seconds, as measured.
    pub messages: Vec<[f64; 2]>,
}

impl Network {
    pub fn seconds(&self, bytes: f64) -> f64 {
        self.latency_seconds + bytes / self.bytes_per_second
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Forecast {
    pub seconds: f64,
    /// Over one processor of the same machine.
    pub speedup: f64,
    pub efficiency: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Prediction {
    pub n: f64,
    pub p: u32,
    #[serde(flatten)]
    pub here: Forecast,
    /// By the other form.
    pub other_seconds: f64,
    pub on_target: Option<Forecast>,
}

fn forecast(formula: &Formula, n: f64, p: u32) -> Forecast {
    let seconds = formula.seconds(n, p.into());
    let speedup = formula.seconds(n, 1.0) / seconds;
    Forecast { seconds, speedup, efficiency: speedup / f64::from(p) }
}

/// Computing scales with the processor's power, and communication with the cost of a typical message. Without a
/// measured network, communication is taken to scale like computing.
fn on_target(formula: Formula, target: Target, network: Option<&Network>, message_bytes: f64) -> Formula {
    let power = target.power.unwrap_or(1.0);
    let slowdown = network.map_or(1.0 / power, |here| {
        let byte_time = target.byte_time.unwrap_or(1.0 / here.bytes_per_second);
        (target.latency.unwrap_or(here.latency_seconds) + message_bytes * byte_time)
            / here.seconds(message_bytes)
    });
    Formula { k1: formula.k1 / power, k2: formula.k2 * slowdown, k3: formula.k3 / power, ..formula }
}

fn counts_ranks(study: &Study) -> bool {
    study.plan.ranks.iter().any(|count| *count > 1)
}

fn count_of(study: &Study, point: &Point) -> Option<u32> {
    if counts_ranks(study) { point.ranks } else { point.threads }
}

/// The first of each count.
pub(crate) fn wrong_points(study: &Study) -> Vec<WrongPoint> {
    let (grid, runs) = (Model::stored(study).unwrap_or_default(), runs(study));
    let (mut by_size, mut wrong) = (BTreeMap::<_, Vec<&Point>>::new(), BTreeMap::new());
    for point in grid.points.iter().filter(|point| !runs.at(point).is_empty()) {
        by_size.entry(&point.size).or_default().push(point);
    }
    for points in by_size.values().filter(|points| count_of(study, points[0]) == Some(1)) {
        for (point, agreement) in points.iter().zip(agreements(&study.plan, &runs, points[0], points)) {
            if let (Some(p), Agreement::Differs(difference)) = (count_of(study, point), agreement) {
                wrong.entry(p).or_insert(WrongPoint { point: (*point).clone(), p, difference });
            }
        }
    }
    wrong.into_values().collect()
}

impl Section for Model {
    const NAME: &str = "model";
    type Data = Grid;

    fn cost(plan: &Plan) -> Cost {
        Cost::runs(plan.ranks.len().max(plan.threads.len()) as f64 * f64::from(plan.sweep_runs()) / 2.0)
    }

    fn measure(lab: &mut Lab, grid: &mut Self::Data) -> Result<(), Stop> {
        let plan = lab.plan().clone();
        let has_ranks = counts_ranks(&lab.study);
        let counts = from_one(if has_ranks { &plan.ranks } else { &plan.threads });
        let is_number = |size: &&String| size.parse().is_ok_and(|size: f64| size > 0.0 && size.is_finite());
        let sizes: Vec<&String> = plan.sizes.iter().filter(is_number).collect();
        needs(
            counts.len() > 1 && sizes.len() > 1 && counts.len() * sizes.len() >= 6,
            "lists of numeric `sizes` and of `ranks` or `threads`, three of one and two of the other",
        )?;
        grid.cores = lab.study.processors;
        if has_ranks {
            grid.cores = ranks::cores(lab)?;
            match attempt(ping_pong(lab))? {
                Ok(messages) => grid.messages = messages,
                Err(reason) => grid.note = Some(reason),
            }
        }
        // Ranks that share a core say nothing about a larger machine.
        for count in counts.into_iter().filter(|count| *count <= grid.cores) {
            let mut point = plan.reference();
            *(if has_ranks { &mut point.ranks } else { &mut point.threads }) = Some(count);
            grid.points
                .extend(sizes.iter().map(|size| Point { size: Some((*size).clone()), ..point.clone() }));
        }
        let done = runs(&lab.study);
        let mut missing = grid.points.clone();
        missing.retain(|point| done.at(point).len() < plan.sweep_runs() as usize);
        lab.sweep(&missing, plan.sweep_runs())
    }

    fn compute(_: &Input, study: &Study, grid: Self::Data) -> Option<Self> {
        let message_bytes = Efficiency::stored(study).and_then(|runs| runs.mean_message_bytes());
        let wrong_counts: Vec<u32> = wrong_points(study).iter().map(|wrong| wrong.p).collect();
        let (plan, runs) = (&study.plan, runs(study));
        let observe = |point: &Point| {
            let p = count_of(study, point).filter(|p| !wrong_counts.contains(p))?;
            Some([point.size.as_ref()?.parse().ok()?, p.into(), Timing::of(runs.seconds(point))?.seconds])
        };
        let observed: Vec<fit::Observation> = grid.points.iter().filter_map(observe).collect();
        let (fit, other, forms_differ) = fit::choose(&observed)?;
        let tested = |(&[n, p, seconds], &error): (&fit::Observation, &f64)| Tested {
            n,
            p: p as u32,
            seconds,
            predicted_seconds: seconds * (1.0 + error),
            error,
        };
        let is_timed = !grid.messages.is_empty();
        let network = fit::message_cost(&grid.messages).map(|[latency_seconds, byte_time]| Network {
            latency_seconds,
            bytes_per_second: 1.0 / byte_time,
            messages: grid.messages,
        });
        let moved = |target| on_target(fit.formula, target, network.as_ref(), message_bytes.unwrap_or(0.0));
        let (moved, largest) =
            (plan.target.map(moved), observed.iter().map(|point| point[0]).fold(0.0, f64::max));
        let sizes =
            if plan.predict_sizes.is_empty() { &[largest, 2.0 * largest][..] } else { &plan.predict_sizes };
        let mut counts =
            if plan.predict_counts.is_empty() { DEFAULT_COUNTS.into() } else { plan.predict_counts.clone() };
        counts.sort_unstable();
        let predict = |(n, p): (f64, u32)| Prediction {
            n,
            p,
            here: forecast(&fit.formula, n, p),
            other_seconds: other.formula.seconds(n, p.into()),
            on_target: moved.map(|formula| forecast(&formula, n, p)),
        };
        Some(Model {
            counts_ranks: counts_ranks(study),
            wrong_counts,
            points: observed.iter().zip(&fit.errors).map(tested).collect(),
            predictions: sizes.iter().flat_map(|n| counts.iter().map(|p| (*n, *p))).map(predict).collect(),
            network_note: grid.note.or((is_timed && network.is_none()).then(|| NOISY.into())),
            target: plan.target,
            fit,
            other,
            forms_differ,
            network,
            message_bytes,
        })
    }

    /// Says why runs that succeeded give no fit.
    fn report(input: &Input) -> Reported<Self> {
        let mut section = Self::of_study(input);
        let is_measured =
            |study: &&Study| study.section(Self::NAME).is_some_and(|own| own.status == Status::Ok);
        if let Some(study) = input.study.filter(is_measured).filter(|_| section.status == Status::Unavailable)
        {
            let proviso = if wrong_points(study).is_empty() { "" } else { " and print the same results" };
            let needed = format!("{} timed points, at two or more counts that have cores", fit::MIN_POINTS);
            section.reason = Some(format!("the fit needs {needed}{proviso}"));
        }
        section
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_scales_computing_and_communication_apart() {
        let formula = Formula { growth: Growth::Logarithmic, k1: 1.0, exponent: 1.0, k2: 1.0, k3: 4.0 };
        let here = Network { latency_seconds: 1.0, bytes_per_second: 8.0, messages: Vec::new() };
        let mut target = Target::default();
        (target.latency, target.byte_time, target.power) = (Some(2.0), Some(0.5), Some(2.0));
        // A message of 8 bytes takes 2 s here and 6 s there.
        let there = forecast(&on_target(formula, target, Some(&here), 8.0), 32.0, 4);
        assert_eq!([there.seconds, there.speedup, there.efficiency], [4.0 + 6.0 + 2.0, 1.5, 0.375]);
    }
}
