//! The time with each flag set.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use stridescope_analyzer::outputs::Agreement;
use stridescope_store::study::{Plan, Point, Purpose, Study};

use super::agreement::agreements;
use super::{Input, Section, Timing};
use crate::runner::{Cost, Lab, Stop, attempt, checksum, needs};

/// Runs without optimisation take several times as long.
const RUNS_PER_FLAG_SET: f64 = 2.0;
/// A flag that holds one of these lets the compiler change the results of floating-point arithmetic.
const UNSAFE_MATH: [&str; 9] = [
    "-Ofast",
    "-ffast-math",
    "-funsafe-math",
    "-fassociative-math",
    "-freciprocal-math",
    "-ffinite-math-only",
    "-fcx-limited-range",
    "model=fast",
    "-fast",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct BuiltPoint {
    point: Point,
    program_bytes: Option<u64>,
    /// Equal ones reveal a build that ignores its flags.
    checksum: Option<u32>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Optimization {
    /// Those that ran, in the configuration's order.
    pub points: Vec<FlagSet>,
    /// Indexes into `points`: the fastest whose output does not differ, and the one that outputs are checked against.
    pub fastest: usize,
    pub reference: usize,
    /// Every flag set gave the same file, which suggests that the build ignores them.
    pub is_one_program: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct FlagSet {
    pub flags: String,
    #[serde(flatten)]
    pub timing: Timing,
    #[serde(flatten)]
    pub agreement: Agreement,
    /// Over the first flag set whose output does not differ. Absent where its own does.
    pub speedup: Option<f64>,
    /// Whether the fastest beats it by more than the noise.
    pub is_slower: bool,
    pub build_seconds: Option<f64>,
    pub program_bytes: Option<u64>,
}

/// Lowest for the flags that are likeliest to compute what the source says.
fn risk(flags: &str) -> (bool, u32, usize) {
    let words = || flags.split_whitespace();
    let level = words().filter_map(|word| word.strip_prefix("-O")).next_back();
    let is_unsafe =
        words().any(|word| UNSAFE_MATH.iter().any(|flag| word.starts_with(flag) || word.ends_with(flag)));
    (is_unsafe, level.map_or(0, |level| level.parse().unwrap_or(2)), words().count())
}

impl Section for Optimization {
    const NAME: &str = "optimization";
    const COMPARES_OUTPUTS: bool = true;
    type Data = Vec<BuiltPoint>;

    fn cost(plan: &Plan) -> Cost {
        let builds = plan.flags.len() as f64;
        Cost { builds, ..Cost::runs(builds * RUNS_PER_FLAG_SET * f64::from(plan.sweep_runs())) }
    }

    fn measure(lab: &mut Lab, variants: &mut Self::Data) -> Result<(), Stop> {
        let plan = lab.plan().clone();
        needs(!plan.flags.is_empty(), "a configuration with a `build` and a list of `flags`")?;
        let points: Vec<Point> =
            plan.flags.iter().map(|flags| Point { flags: Some(flags.clone()), ..plan.reference() }).collect();
        for point in &points {
            let program = attempt(lab.program(point))?.ok().and_then(|(_, program)| program);
            let program_bytes = program.as_ref().and_then(|path| path.metadata().ok()).map(|file| file.len());
            let checksum = program.as_deref().and_then(checksum);
            variants.push(BuiltPoint { point: point.clone(), program_bytes, checksum });
            if lab.builds.is_in_place() {
                // Timed now, before the next build replaces it. A failure comes up again below.
                _ = attempt(lab.sweep(std::slice::from_ref(point), plan.sweep_runs()))?;
            }
        }
        lab.sweep(&points, plan.sweep_runs())
    }

    fn compute(_: &Input, study: &Study, variants: Self::Data) -> Option<Self> {
        let runs = study.runs(&[Self::NAME]);
        let timed: Vec<_> =
            variants.iter().filter_map(|each| Some((each, Timing::of(runs.seconds(&each.point))?))).collect();
        let points: Vec<_> = timed.iter().map(|(variant, _)| &variant.point).collect();
        let reference = (0..points.len()).min_by_key(|index| {
            (risk(points[*index].flags.as_deref().unwrap_or_default()), Reverse(*index))
        })?;
        let agreements = agreements(&study.plan, &runs, points[reference], &points);
        let right = || (0..timed.len()).filter(|index| agreements[*index].difference().is_none());
        let (first, fastest) =
            (right().next()?, right().min_by(|a, b| timed[*a].1.seconds.total_cmp(&timed[*b].1.seconds))?);
        let is_same_file = |a: &BuiltPoint, b: &BuiltPoint| a.checksum.is_some() && a.checksum == b.checksum;
        let builds = || study.commands_of(Self::NAME).filter(|each| each.purpose == Purpose::Build);
        let flag_set = |((variant, timing), agreement): (&(&BuiltPoint, Timing), &Agreement)| FlagSet {
            flags: variant.point.flags.clone().unwrap_or_default(),
            agreement: agreement.clone(),
            speedup: agreement.difference().is_none().then(|| timed[first].1.seconds / timing.seconds),
            is_slower: timing.seconds > timed[fastest].1.seconds
                && timing.differs_from(&timed[fastest].1)
                && !is_same_file(variant, timed[fastest].0),
            timing: timing.clone(),
            build_seconds: builds()
                .filter(|each| each.point == variant.point)
                .last()
                .map(|last| last.seconds),
            program_bytes: variant.program_bytes,
        };
        let is_one_program =
            timed.len() > 1 && timed.iter().all(|(variant, _)| is_same_file(variant, timed[0].0));
        let points = timed.iter().zip(&agreements).map(flag_set).collect();
        Some(Self { points, fastest, reference, is_one_program })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_most_cautious_flags_are_the_reference() {
        let rising = ["-g", "-O1", "-O2", "-O2 -march=native", "-O0 -O3", "-O1 -ffast-math", "-Ofast"];
        assert!(rising.map(super::risk).is_sorted_by(|a, b| a < b));
    }
}
