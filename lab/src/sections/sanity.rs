//! Whether the program builds, runs and repeats itself: two runs, and on request one under Memcheck.

use serde::{Deserialize, Serialize};
use stridescope_analyzer::outputs::{self, Compared, Expected};
use stridescope_store::study::{Plan, Point, Purpose, Status, Study};

use super::{Input, Reported, Section};
use crate::runner::{Cost, Lab, Stop, attempt, require, slowed_by_valgrind};

const MAX_ERRORS: usize = 100;
const MAX_TIMINGS: usize = 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memcheck {
    /// Absent where it did not run.
    pub errors: Option<Vec<MemoryError>>,
    /// Why it did not, though it was asked for.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MemoryError {
    pub kind: ErrorKind,
    /// In Memcheck's words.
    pub message: String,
    /// The innermost frame with a source line, such as `fill (grid.c:12)`.
    pub place: String,
    /// What the address lies in or near.
    pub address: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Uninitialised,
    OutOfBounds,
    Other,
}

/// An error is a message, followed by frames.
fn errors(log: &str) -> Vec<MemoryError> {
    let lines: Vec<&str> =
        log.lines().filter_map(|line| Some(line.strip_prefix("==")?.split_once("==")?.1.trim())).collect();
    let is_frame = |line: &&&str| line.starts_with("at 0x") || line.starts_with("by 0x");
    let error = |report: &[&str]| {
        let first_frame = report.iter().position(|line| is_frame(&line))?;
        let message =
            *report[..first_frame].last().filter(|_| !report[0].starts_with("Process terminating"))?;
        let frames = || {
            report[first_frame..]
                .iter()
                .take_while(is_frame)
                .filter_map(|line| Some(line.split_once(": ")?.1))
        };
        let has_line = |frame: &&str| !frame.contains("(in /") && !frame.contains("(vg_replace_");
        let address = report.iter().find(|line| line.starts_with("Address 0x"));
        let is_access = message.starts_with("Invalid read") || message.starts_with("Invalid write");
        let is_freed = address.is_some_and(|at| at.ends_with(" free'd") && !at.contains("not stack'd"));
        Some(MemoryError {
            kind: match () {
                () if message.contains("uninitialised") => ErrorKind::Uninitialised,
                () if is_access && !is_freed => ErrorKind::OutOfBounds,
                () => ErrorKind::Other,
            },
            message: message.into(),
            place: frames().find(has_line).or(frames().next())?.into(),
            address: address.map(|line| (*line).into()),
        })
    };
    lines.split(|line| line.is_empty()).filter_map(error).take(MAX_ERRORS).collect()
}

fn run_memcheck(lab: &mut Lab) -> Result<Vec<MemoryError>, Stop> {
    require("valgrind", "valgrind", "valgrind")?;
    let point = Point { size: lab.plan().sizes.first().cloned(), ..lab.plan().reference() };
    let options = [
        "--tool=memcheck",
        "--command-line-only=yes",
        "-q",
        "--vgdb=no",
        "--leak-check=no",
        "--trace-children=yes",
    ];
    let job = slowed_by_valgrind(lab.job(&point)?).under(["valgrind"].into_iter().chain(options));
    let outcome = attempt(lab.run_tool("Memcheck", &job, &point))?;
    // A program that crashes under Memcheck has usually been told why.
    let log = match &outcome {
        Ok(outcome) => outcome.stderr.text(),
        Err(_) => lab.study.commands.last().map(|command| command.stderr.clone()).unwrap_or_default(),
    };
    match (outcome, errors(&log)) {
        (Err(reason), found) if found.is_empty() => Err(Stop::Failed(reason)),
        (_, found) => Ok(found),
    }
}

/// A check that could not be made is `None`.
#[derive(Debug, Clone, Serialize)]
pub struct Sanity {
    pub builds: Option<bool>,
    pub runs: Option<bool>,
    pub same_output: Option<bool>,
    /// Byte for byte, rather than within the tolerance.
    pub is_identical: bool,
    pub is_silent: bool,
    pub tolerance: f64,
    pub difference: Option<Difference>,
    /// The first lines that differ only in numbers that seem to be times or rates.
    pub timings: Vec<Difference>,
    pub memcheck: Option<Memcheck>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    pub line: usize,
    pub from_end: bool,
    /// Absent where that run's output had ended.
    pub first: Option<String>,
    pub second: Option<String>,
}

impl From<outputs::Difference> for Difference {
    fn from(at: outputs::Difference) -> Self {
        Self { line: at.line, from_end: at.from_end, first: at.expected, second: at.found }
    }
}

fn fault(sanity: &Sanity) -> Option<String> {
    let errors = sanity.memcheck.as_ref().and_then(|memcheck| memcheck.errors.as_ref()?.first());
    let error = errors.map(|error| format!("Memcheck found a fault in {}: {}", error.place, error.message));
    let at = sanity.difference.as_ref().map(|at| (at.line, if at.from_end { " from the end" } else { "" }));
    error.or(at.map(|(line, end)| format!("two runs print different output, from line {line}{end}")))
}

impl Section for Sanity {
    const NAME: &str = "sanity";
    type Data = Option<Memcheck>;

    fn cost(plan: &Plan) -> Cost {
        Cost::runs(if plan.memcheck { 12 } else { 2 })
    }

    fn measure(lab: &mut Lab, memcheck: &mut Self::Data) -> Result<(), Stop> {
        let point = lab.plan().reference();
        lab.job(&point)?;
        let runs = attempt((0..2).try_for_each(|_| lab.run(Purpose::Check, &point).map(drop)))?;
        if lab.plan().memcheck {
            let found = attempt(run_memcheck(lab))?;
            *memcheck = Some(Memcheck { reason: found.as_ref().err().cloned(), errors: found.ok() });
        }
        runs.map_err(Stop::Failed)
    }

    fn compute(_: &Input, study: &Study, memcheck: Self::Data) -> Option<Self> {
        let of = |purpose| study.commands_of(Self::NAME).filter(move |command| command.purpose == purpose);
        // A resumed study may have begun the section twice.
        let runs: Vec<_> = of(Purpose::Check).collect();
        let runs = &runs[runs.len().saturating_sub(2)..];
        let tolerance = super::agreement::tolerance(&study.plan);
        let succeeded = runs.as_array().filter(|both| both.iter().all(|run| run.failure.is_none()));
        let outputs = succeeded.map(|[first, second]| (&first.stdout, &second.stdout));
        let compare =
            |(first, second): (&String, &String)| Expected::new(&[first], &tolerance).compare(second, None);
        let Compared { difference, timings } = outputs.map(compare).unwrap_or_default();
        Some(Sanity {
            builds: study.plan.build.as_ref().map(|_| !runs.is_empty()),
            runs: (!runs.is_empty()).then_some(outputs.is_some()),
            same_output: outputs.map(|_| difference.is_none()),
            is_identical: outputs.is_some_and(|(first, second)| first == second),
            is_silent: outputs.is_some_and(|(first, second)| first.is_empty() && second.is_empty()),
            tolerance: tolerance.relative,
            difference: difference.map(Difference::from),
            timings: timings.into_iter().take(MAX_TIMINGS).map(Difference::from).collect(),
            memcheck,
        })
    }

    /// Its commands may all succeed, and still show a fault.
    fn report(input: &Input) -> Reported<Self> {
        let section = Self::of_study(input);
        match section.result.as_ref().filter(|_| section.status == Status::Ok).and_then(fault) {
            Some(reason) => Reported { status: Status::Failed, reason: Some(reason), ..section },
            None => section,
        }
    }
}
