//! Guesses the time that a study still needs, from what its builds and runs have taken so far.

use super::{Point, Purpose, Study};

/// What a section is expected to take.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cost {
    /// In runs at the reference point.
    pub runs: f64,
    pub builds: f64,
    pub seconds: f64,
}

impl Cost {
    pub fn runs(runs: impl Into<f64>) -> Self {
        Self { runs: runs.into(), ..Self::default() }
    }

    pub fn in_seconds(self, study: &Study) -> Option<f64> {
        let run = if self.runs > 0.0 { run_seconds(study, &study.plan.reference())? } else { 0.0 };
        let build = study.commands.iter().rfind(|command| command.purpose == Purpose::Build);
        Some(self.runs * run + self.builds * build.map_or(0.0, |build| build.seconds) + self.seconds)
    }
}

/// The mean of the plain runs at a point, or else the latest at any point.
pub(super) fn run_seconds(study: &Study, point: &Point) -> Option<f64> {
    let runs = study.commands.iter().filter(|run| !matches!(run.purpose, Purpose::Build | Purpose::Tool));
    let here: Vec<f64> = runs.clone().filter(|run| run.point == *point).map(|run| run.seconds).collect();
    match here.len() {
        0 => runs.map(|run| run.seconds).next_back(),
        count => Some(here.iter().sum::<f64>() / count as f64),
    }
}
