//! The repeated runs at one point, in a few figures.

use serde::Serialize;
use stridescope_analyzer::spread::{Spread, differ};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Timing {
    /// The median, which a cold first run does not move.
    pub seconds: f64,
    pub fastest_seconds: f64,
    pub slowest_seconds: f64,
    /// The sample standard deviation; absent for a single run.
    pub deviation_seconds: Option<f64>,
    pub run_seconds: Vec<f64>,
}

impl Timing {
    /// `None` without a run.
    pub(super) fn of(mut run_seconds: Vec<f64>) -> Option<Self> {
        run_seconds.retain(|seconds| *seconds > 0.0);
        let Spread { median: seconds, deviation: deviation_seconds, lowest, highest, .. } =
            Spread::of(&run_seconds)?;
        Some(Self {
            seconds,
            fastest_seconds: lowest,
            slowest_seconds: highest,
            deviation_seconds,
            run_seconds,
        })
    }

    /// Whether the two differ by more than their noise.
    pub(crate) fn differs_from(&self, other: &Self) -> bool {
        differ(&self.run_seconds, &other.run_seconds)
    }
}
