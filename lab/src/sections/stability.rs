//! How much equal runs differ.

use serde::Serialize;
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;
use stridescope_store::study::{Plan, Purpose, Study};

use super::{Input, Section, Timing};
use crate::runner::{Cost, Lab, Stop};

const OUTLIER_SIGMAS: f64 = 3.0;
/// With more noise than this, or with fewer runs, the times of other sections are only rough.
const MAX_RELATIVE_DEVIATION: f64 = 0.1;
const MIN_RUNS: usize = 3;
/// Starting a process takes about a millisecond.
const MIN_SECONDS: f64 = 0.005;
const CURVE_POINTS: u32 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Steady,
    Noisy,
    TooFewRuns,
    TooShort,
}

#[derive(Debug, Clone, Serialize)]
pub struct Stability {
    #[serde(flatten)]
    pub timing: Timing,
    pub mean_seconds: f64,
    pub geometric_mean_seconds: f64,
    pub relative_deviation: Option<f64>,
    /// Indexes into `run_seconds` of the runs more than three deviations from the mean.
    pub outliers: Vec<usize>,
    /// Whether any could be: among n values, none lies beyond (n - 1) / sqrt(n) deviations.
    pub can_have_outliers: bool,
    /// The smallest relative change that two such series would tell from noise, at 95% confidence.
    pub resolution: Option<f64>,
    pub verdict: Verdict,
    pub allows_conclusions: bool,
    pub histogram: Vec<Bin>,
    /// The normal distribution of the same mean and deviation, as seconds and runs in a bin.
    #[serde(skip)]
    pub normal_curve: Vec<[f64; 2]>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Bin {
    pub from_seconds: f64,
    pub to_seconds: f64,
    pub runs: usize,
}

fn judge(timing: Timing) -> Stability {
    let (times, count) = (&timing.run_seconds, timing.run_seconds.len() as f64);
    let (mean, deviation) = (times.mean(), timing.deviation_seconds);
    let relative_deviation = deviation.map(|deviation| deviation / mean);
    let is_outlier =
        |index: &usize| deviation.is_some_and(|sigma| (times[*index] - mean).abs() > OUTLIER_SIGMAS * sigma);
    let student = StudentsT::new(0.0, 1.0, 2.0 * count - 2.0).ok().map(|student| student.inverse_cdf(0.975));
    let verdict = match relative_deviation {
        _ if times.len() < MIN_RUNS => Verdict::TooFewRuns,
        _ if timing.seconds < MIN_SECONDS => Verdict::TooShort,
        Some(noise) if noise > MAX_RELATIVE_DEVIATION => Verdict::Noisy,
        _ => Verdict::Steady,
    };

    // The Rice rule.
    let bins = (2.0 * count.cbrt()).ceil() as usize;
    let lowest = timing.fastest_seconds;
    let width = (timing.slowest_seconds - lowest).max(1e-3 * mean) / bins as f64;
    let bin_of = |time: &f64| (((time - lowest) / width) as usize).min(bins - 1);
    let bin = |index: usize| Bin {
        from_seconds: lowest + index as f64 * width,
        to_seconds: lowest + (index + 1) as f64 * width,
        runs: times.iter().filter(|time| bin_of(time) == index).count(),
    };
    let curve = deviation.and_then(|sigma| {
        let normal = Normal::new(mean, sigma).ok()?;
        let places = (0..=CURVE_POINTS).map(|step| {
            mean + OUTLIER_SIGMAS * sigma * (2.0 * f64::from(step) / f64::from(CURVE_POINTS) - 1.0)
        });
        Some(places.filter(|time| *time > 0.0).map(|time| [time, count * width * normal.pdf(time)]).collect())
    });
    Stability {
        mean_seconds: mean,
        geometric_mean_seconds: times.geometric_mean(),
        relative_deviation,
        outliers: (0..times.len()).filter(is_outlier).collect(),
        can_have_outliers: (count - 1.0) / count.sqrt() > OUTLIER_SIGMAS,
        resolution: relative_deviation
            .zip(student)
            .map(|(noise, student)| student * noise * (2.0 / count).sqrt()),
        verdict,
        allows_conclusions: verdict == Verdict::Steady,
        histogram: (0..bins).map(bin).collect(),
        normal_curve: curve.unwrap_or_default(),
        timing,
    }
}

impl Section for Stability {
    const NAME: &str = "stability";
    type Data = ();

    fn cost(plan: &Plan) -> Cost {
        Cost::runs(plan.repeats + 1)
    }

    fn measure(lab: &mut Lab, (): &mut Self::Data) -> Result<(), Stop> {
        let point = lab.plan().reference();
        lab.run(Purpose::WarmUp, &point)?;
        lab.sweep(&[point], lab.plan().repeats)
    }

    fn compute(_: &Input, study: &Study, (): Self::Data) -> Option<Self> {
        Timing::of(study.runs(&[Self::NAME]).seconds(&study.plan.reference())).map(judge)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(times: &[f64]) -> Stability {
        judge(Timing::of(times.into()).unwrap())
    }

    #[test]
    fn small_series_by_hand() {
        let wide = of(&[1.0, 2.0, 4.0]);
        assert!((wide.geometric_mean_seconds - 2.0).abs() < 1e-12 && wide.verdict == Verdict::Noisy);
        assert_eq!(wide.histogram.iter().map(|bin| bin.runs).collect::<Vec<_>>(), [1, 1, 1]);
        // Student's t is 2.776 at four degrees of freedom, and the deviation is 1%.
        let narrow = of(&[0.99, 1.0, 1.01]);
        assert!(narrow.allows_conclusions && (narrow.resolution.unwrap() - 0.02267).abs() < 1e-4);
        assert_eq!([of(&[1.0]).verdict, of(&[0.001; 5]).verdict], [Verdict::TooFewRuns, Verdict::TooShort]);
    }

    #[test]
    fn one_slow_run_in_twenty_is_an_outlier() {
        let times: Vec<f64> =
            (0..20).map(|run| if run == 7 { 1.3 } else { 1.0 + 0.001 * f64::from(run) }).collect();
        assert_eq!((of(&times).outliers, of(&times[..10]).can_have_outliers), (vec![7], false));
        assert_eq!(of(&times).histogram.iter().map(|bin| bin.runs).sum::<usize>(), 20);
    }
}
