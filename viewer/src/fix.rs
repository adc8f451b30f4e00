//! What `fix` does and finds, for the terminal and as JSON.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use stridescope_analyzer::advice::Finding;
use stridescope_analyzer::patch::Unmeasured;
use stridescope_lab::fix::{Attempt, Check, End, Progress, Report, Status, Unsteady};

use crate::advice::{named_place, wrapped};
use crate::units::{printable, shortened};
use crate::wording::{counted, listed, time};

const LOG_LINES: usize = 8;
const MIN_TELLING_SECONDS: f64 = 0.02;
const MAX_LISTED: usize = 5;
const LISTED_LOOPS: usize = 6;

/// What became of the patch.
pub struct Delivery<'a> {
    pub path: &'a Path,
    /// Whether an earlier patch lies there.
    pub was_there: bool,
    /// Under `--apply`: whether the files were changed, or else why not.
    pub applied: Option<Result<(), String>>,
}

fn place(attempt: &Attempt) -> String {
    match (&attempt.file, attempt.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        _ => "a loop without source lines".into(),
    }
}

pub fn progress(progress: Progress, left: Duration) -> String {
    let words = match progress {
        Progress::Copying => "copying this folder".into(),
        Progress::Building => "building the original".into(),
        Progress::Running => "running the original".into(),
        Progress::Tracing { round, is_native } => {
            format!(
                "{}{}",
                if is_native { "sampling" } else { "tracing" },
                if round > 1 { " the changed program" } else { "" }
            )
        }
        Progress::Trying { attempt, number, count } => {
            format!("{}: trying {number} of {count}: {}", place(attempt), attempt.change)
        }
        Progress::Timing(attempt) => format!("{}: timing: {}", place(attempt), attempt.change),
        Progress::Summing => "timing the whole patch".into(),
    };
    format!("[at most {}:{:02} left] {}\n", left.as_secs() / 60, left.as_secs() % 60, printable(&words))
}

fn results(report: &Report, is_checked: bool) -> &'static str {
    match report.kept().any(|own| own.changes_rounding) {
        _ if !is_checked => "results unchecked",
        true => "same results up to rounding",
        false => "same results",
    }
}

/// For the patch's first line.
pub fn summary(report: &Report) -> String {
    format!("measured {:.2}x faster, {}.", report.speedup, results(report, report.is_checked()))
}

fn attempt(report: &Report, number: usize, own: &Attempt) -> String {
    let mut text = wrapped(
        &if report.patch.files.is_empty() { " -".into() } else { format!("{number}.") },
        &format!("{}  {}: {}", place(own), own.kind.name(), own.change),
    );
    let gain = own.speedup.map_or(String::new(), |own| format!("the program runs {own:.2}x as fast; "));
    let verdict = match own.status {
        Status::Kept => {
            format!("kept: {gain}{}; {}", own.reason, results(report, own.check == Check::Dependent))
        }
        Status::Declined => format!("declined: {}", own.reason),
        Status::Differs => format!("dropped, since the results differ: {}", own.reason),
        Status::Slower | Status::Failed => format!("dropped: {gain}{}", own.reason),
    };
    let steps = own
        .steps
        .iter()
        .filter(|step| own.status == Status::Declined && own.is_cleared && **step != own.change)
        .map(|step| format!("by hand: {step}"));
    let assumptions = (own.status == Status::Kept).then(|| own.assumptions.clone());
    text.extend([verdict].into_iter().chain(assumptions).chain(steps).map(|own| wrapped("   =", &own)));
    let log = Vec::from_iter(own.log.iter().flat_map(|own| own.lines()));
    let first = log
        .iter()
        .position(|own| own.to_lowercase().contains("error"))
        .unwrap_or(log.len().saturating_sub(LOG_LINES));
    text.extend(
        log.iter()
            .skip(first)
            .take(LOG_LINES)
            .map(|own| format!("   | {}\n", shortened(&printable(own), 150))),
    );
    text
}

fn unsteady(own: &Unsteady) -> String {
    match &own.line {
        Some((number, text)) => format!("line {number} of {} (`{}`)", own.part, shortened(text, 50)),
        None => own.part.clone(),
    }
}

fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = all.len().saturating_sub(MAX_LISTED);
    listed(all.take(MAX_LISTED).chain((more > 0).then(|| format!("{more} more"))))
}

fn notes(report: &Report) -> Vec<String> {
    let relocated = some_of(report.relocated.iter().map(|own| own.display().to_string()));
    let end = match &report.end {
        End::Finished => None,
        End::OutOfTime => {
            Some("the time was up before all was tried; give a longer --time-limit, or a shorter run".into())
        }
        End::Interrupted(_) => Some("interrupted before all was tried".into()),
        End::Stopped(reason) => Some(format!("not all was tried: {reason}")),
    };
    let [unseen, untested] = [Check::Independent, Check::Untested]
        .map(|check| Vec::from_iter(report.kept().filter(|own| own.check == check).map(place)));
    let unchecked = "the results are unchecked, since the program prints and writes nothing to compare; make --run print them";
    [
        (!relocated.is_empty()).then(|| {
            format!("this folder's absolute path stands in {relocated}; in the copy, it leads to the copy")
        }),
        (!report.unsteady.is_empty()).then(|| {
            format!(
                "not compared, since it differs between runs of the original: {}",
                some_of(report.unsteady.iter().map(unsteady))
            )
        }),
        (report.seconds.is_some() && !report.has_results).then(|| unchecked.into()),
        (report.has_results && !unseen.is_empty()).then(|| {
            format!(
                "the output stays the same without the loops at {}, so it checks nothing there; make --run print what they compute",
                some_of(unseen.into_iter())
            )
        }),
        (!untested.is_empty()).then(|| {
            format!(
                "the output is the same, but may not depend on the loops at {}: no program without them was built to find that out",
                some_of(untested.into_iter())
            )
        }),
        (report.seconds.is_some_and(|own| own < MIN_TELLING_SECONDS))
            .then(|| "the run is so short that starting it counts; give it a larger problem".into()),
        end,
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn text(report: &Report, delivery: &Delivery) -> String {
    let is_rival = |own: &&Attempt| own.status == Status::Slower && own.speedup.is_none();
    let mut parts = Vec::new();
    // Without a patch, the verdicts on the loops are the reason.
    if let Some((file, advice)) = report.analysis.as_ref().filter(|_| report.patch.files.is_empty()) {
        parts.push(crate::breakdown::text(file.facts(), advice, LISTED_LOOPS));
    }
    parts.push(
        (1..)
            .zip(report.attempts.iter().filter(|own| !is_rival(own)))
            .map(|(number, own)| attempt(report, number, own))
            .collect(),
    );
    let rivals = Some(report.attempts.iter().filter(is_rival).count()).filter(|own| *own > 0);
    let rivals = rivals.map(|count| {
        format!(
            "{} to the same loops ran slower, or needed more lines to run as fast; --json lists all",
            counted(count, "other change")
        )
    });
    let earlier = (delivery.was_there && report.patch.files.is_empty())
        .then(|| format!("{} is from an earlier run", delivery.path.display()));
    parts.push(
        rivals.into_iter().chain(notes(report)).chain(earlier).map(|own| wrapped("note:", &own)).collect(),
    );
    let (path, seconds) = (delivery.path.to_string_lossy(), report.seconds.unwrap_or_default());
    let gain = format!(
        "{:.2}x faster ({} before), {}",
        report.speedup,
        time(seconds),
        results(report, report.is_checked())
    );
    let command = format!("`patch -p1 < {}`", stridescope_lab::experiment::command_line(&[&*path]));
    parts.push(match &delivery.applied {
        _ if report.patch.files.is_empty() && report.attempts.is_empty() && report.end == End::Finished => {
            "No patch: no change to a loop is predicted to gain.\n".into()
        }
        _ if report.patch.files.is_empty()
            && report.attempts.iter().all(|own| own.status == Status::Declined) =>
        {
            "No patch: no change could be tried.\n".into()
        }
        _ if report.patch.files.is_empty()
            && report.attempts.iter().all(|own| own.status != Status::Slower) =>
        {
            "No patch: no change could be built and run with the same results.\n".into()
        }
        _ if report.patch.files.is_empty() => "No patch: no change was measured to gain.\n".into(),
        None => format!("Wrote {path}: {gain}.\nApply it with {command}.\n"),
        Some(Ok(())) => {
            format!("Wrote and applied {path}: {gain}.\nUndo it with {}.\n", command.replace("-p1", "-R -p1"))
        }
        Some(Err(reason)) => {
            format!("Wrote {path}: {gain}.\nNo file was changed, since {reason}. Try {command}.\n")
        }
    });
    parts.retain(|own| !own.is_empty());
    parts.join("\n")
}

pub fn json(report: &Report, delivery: &Delivery) -> Value {
    let change = |own: &Attempt| {
        json!({
            "file": own.file, "line": own.line, "kind": own.kind.name(), "status": own.status.name(), "reason": own.reason,
            "change": own.change, "steps": own.steps, "speedup": own.speedup, "assumptions": own.assumptions,
            "changes_rounding": own.changes_rounding, "is_checked": own.check == Check::Dependent, "log": own.log,
        })
    };
    let line = |own: &Unsteady| json!({ "in": own.part, "line": own.line.as_ref().map(|own| own.0), "text": own.line.as_ref().map(|own| &own.1) });
    json!({
        "patch": (!report.patch.files.is_empty()).then(|| delivery.path.to_string_lossy()),
        "speedup": report.speedup,
        "seconds": report.seconds,
        "is_applied": delivery.applied == Some(Ok(())),
        "is_checked": report.is_checked(),
        "is_complete": report.end == End::Finished,
        "changes": Vec::from_iter(report.attempts.iter().map(change)),
        "not_compared": Vec::from_iter(report.unsteady.iter().map(line)),
        "notes": notes(report),
    })
}

/// What `analyze --diff` says beside its patch.
pub fn remarks(unmeasured: &Unmeasured, folder: &Path) -> String {
    let declined = |(finding, reason): &(&Finding, String)| {
        format!("no patch for the {} at {}: {reason}", finding.kind.name(), named_place(&finding.place))
    };
    let (is_empty, place) = (unmeasured.patch.files.is_empty(), unmeasured.folder.display());
    let last = match is_empty {
        true => unmeasured
            .declined
            .is_empty()
            .then(|| "no patch, since there is no finding; `stridescope analyze` says why".into()),
        false => (unmeasured.folder != folder).then(|| format!("the patch applies in {place}")),
    };
    unmeasured.declined.iter().map(declined).chain(last).map(|own| wrapped("note:", &own)).collect()
}
