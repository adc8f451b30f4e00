//! Guesses the time that a study still needs, from what its builds and runs have taken so far.

use rustc_hash::FxHashMap;
use stridescope_store::study::{Command, Point, Purpose};

/// What a section is expected to take.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cost {
    /// In runs at the reference point.
    pub runs: f64,
    pub builds: f64,
    pub seconds: f64,
}

impl Cost {
    pub(crate) fn runs(runs: impl Into<f64>) -> Self {
        Self { runs: runs.into(), ..Self::default() }
    }

    pub(crate) fn in_seconds(self, durations: &Durations, reference: &Point) -> Option<f64> {
        let run = if self.runs > 0.0 { durations.run_seconds(reference)? } else { 0.0 };
        Some(self.runs * run + self.builds * durations.latest_build + self.seconds)
    }
}

/// What the commands have taken so far, in seconds.
#[derive(Debug, Default)]
pub(crate) struct Durations {
    /// The sum and the number of the plain runs.
    runs: FxHashMap<Point, (f64, f64)>,
    latest_run: Option<f64>,
    latest_build: f64,
}

impl Durations {
    pub(crate) fn add(&mut self, command: &Command) {
        match command.purpose {
            Purpose::Build => self.latest_build = command.seconds,
            Purpose::Tool => {}
            _ => {
                let (sum, count) = self.runs.entry(command.point.clone()).or_default();
                (*sum, *count, self.latest_run) =
                    (*sum + command.seconds, *count + 1.0, Some(command.seconds));
            }
        }
    }

    /// The mean at a point, or else the latest run at any point.
    pub(crate) fn run_seconds(&self, point: &Point) -> Option<f64> {
        self.runs.get(point).map(|(sum, count)| sum / count).or(self.latest_run)
    }
}
