//! `fix`: makes the advised changes in a copy of a project, and keeps those that are measured to gain with the same results.

mod apply;
mod bench;
mod error;
mod pairs;
mod relocation;
mod report;
mod results;
mod search;
mod trial;
mod workspace;

use std::time::Duration;

use stridescope_analyzer::patch::Patch;
use stridescope_tracer::signals::Interruption;

pub use apply::apply;
use bench::{Bench, Stop};
pub use error::FixError;
pub use report::{Attempt, Check, End, Progress, Report, Settings, Status};
use results::Reference;
pub use results::Unsteady;
use search::Search;

/// The original runs twice, and up to so often if that takes less than so many seconds.
const REFERENCE_RUNS: usize = 4;
const REFERENCE_SECONDS: f64 = 3.0;
/// A changed program may take so many times as long as the original, and so many seconds more.
const RUN_LIMIT: (f64, f64) = (5.0, 5.0);
const LOG_LINES: usize = 20;

fn search(
    settings: &Settings,
    report: &mut Report,
    progress: &mut dyn FnMut(Progress, Duration),
    interruption: &Interruption,
) -> Result<(), Stop> {
    progress(Progress::Copying, settings.time_limit);
    let mut bench =
        Bench::new(&settings.project, [&settings.build, &settings.run], settings.time_limit, interruption)?;
    report.relocated.clone_from(&bench.workspace.relocated);
    progress(Progress::Building, bench.time_left());
    bench.build(0, &Patch::default())?;
    progress(Progress::Running, bench.time_left());
    let mut runs = vec![bench.run(0)?, bench.run(0)?];
    while runs.len() < REFERENCE_RUNS && runs.len() as f64 * runs[1].seconds() < REFERENCE_SECONDS {
        runs.push(bench.run(0)?);
    }
    let reference = Reference::new(runs, settings.tolerance, settings.ignored.clone());
    (report.unsteady, report.has_results) = reference.coverage();
    report.seconds = Some(reference.seconds());
    bench.run_limit = Duration::from_secs_f64((RUN_LIMIT.0 * reference.seconds() + RUN_LIMIT.1).ceil());
    Search { settings, bench, reference, report, progress, best: 0, spare: None, seen: Default::default() }
        .run()
}

/// `progress` is also told the time that is left. Once the original has been traced, whatever happens gives a report.
pub fn fix(settings: &Settings, progress: &mut dyn FnMut(Progress, Duration)) -> Result<Report, FixError> {
    let (interruption, mut report) = (Interruption::catch(), Report { speedup: 1.0, ..Report::default() });
    report.end = match search(settings, &mut report, progress, &interruption) {
        Ok(()) => interruption.check().map_or_else(End::Interrupted, |()| End::Finished),
        Err(Stop::OutOfTime) => End::OutOfTime,
        Err(Stop::Fatal(FixError::Interrupted(signal))) => End::Interrupted(signal),
        Err(Stop::Failed(reason, _)) if report.analysis.is_some() => End::Stopped(reason),
        Err(Stop::Fatal(error)) if report.analysis.is_some() => End::Stopped(error.to_string()),
        Err(Stop::Fatal(error)) => return Err(error),
        Err(Stop::Failed(reason, log)) => {
            let lines = Vec::from_iter(log.lines());
            let is_missing = ["No such file", "no program", "not found", "No rule to make"]
                .iter()
                .any(|own| log.contains(own) || reason.contains(own));
            let cure = match is_missing {
                true => {
                    "the commands run in a copy of this folder, which must hold all that they reach by relative paths"
                }
                false => "both commands must succeed as they are",
            };
            return Err(FixError::Refused(format!(
                "{reason}, before any change; {cure}\n{}",
                lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
            )));
        }
    };
    Ok(report)
}
