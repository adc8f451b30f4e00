//! How much equal runs differ.

use stridescope_lab::sections::stability::{Stability, Verdict};

use super::{Context, Words};
use crate::document::{Marks, Tone};
use crate::wording::{aside, axis, chart, counted, listed, properties, share, time};

pub(super) fn words(context: Context, stability: &Stability) -> Words {
    let (timing, noise) = (&stability.timing, stability.relative_deviation.map(share).unwrap_or_default());
    let verdict = match stability.verdict {
        Verdict::Steady => format!(" and varies by {noise}, which is steady enough for conclusions"),
        Verdict::TooFewRuns => ", but so few runs do not show whether the noise allows conclusions".into(),
        Verdict::TooShort => {
            ", which is too short for conclusions, since starting a process takes about 1 ms".into()
        }
        _ => format!(", but varies by {noise}, which is too noisy for any but rough conclusions"),
    };
    let run = |index: &usize| format!("run {} ({})", index + 1, time(timing.run_seconds[*index]));
    let outliers = match stability.outliers.is_empty() {
        true if stability.can_have_outliers => "none".into(),
        true => "none; it takes 11 runs or more for one to lie so far out".into(),
        false => listed(stability.outliers.iter().map(run)),
    };
    let bins = stability
        .histogram
        .iter()
        .filter(|bin| bin.runs > 0)
        .map(|bin| [[bin.from_seconds, 0.0], [bin.to_seconds, bin.runs as f64]]);
    let series = [
        ("runs", Marks::Boxes(bins.collect())),
        ("fitted normal curve", Marks::Line(stability.normal_curve.clone())),
    ];
    let both = |a, b| Some(format!("{} and {}", time(a), time(b)));
    let deviation = timing.deviation_seconds.map(|deviation| format!("{} ({noise})", time(deviation)));
    let resolution = stability.resolution.map(|change| format!("{}, at 95% confidence", share(change)));
    let runs = counted(timing.run_seconds.len(), "run");
    let blocks = vec![
        chart("Distribution of the times", [axis("seconds"), axis("runs")], series),
        properties([
            ("Geometric mean", Some(time(stability.geometric_mean_seconds))),
            ("Mean and median", both(stability.mean_seconds, timing.seconds)),
            ("Standard deviation", deviation),
            ("Fastest and slowest", both(timing.fastest_seconds, timing.slowest_seconds)),
            ("Outliers beyond 3 sigma", Some(outliers)),
            ("Smallest change that shows", resolution),
        ]),
        aside(format!(
            "Wall-clock time of {runs}{}, after a first run that was discarded.",
            context.at(|plan| plan.reference())
        )),
    ];
    let tone = if stability.allows_conclusions { Tone::Good } else { Tone::Warning };
    (format!("A run takes {}{verdict}.", time(timing.seconds)), tone, blocks)
}
