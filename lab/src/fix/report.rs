//! What `fix` is asked, and what came of it.

use std::path::PathBuf;
use std::time::Duration;

use stridescope_analyzer::advice::{Advice, Kind};
use stridescope_analyzer::patch::Patch;
use stridescope_store::TraceFile;
use stridescope_tracer::signals::Interrupted;

use super::results::Unsteady;

pub struct Settings {
    pub project: PathBuf,
    pub build: String,
    pub run: String,
    pub time_limit: Duration,
    /// Whether plans that could not be proved are tried too.
    pub tries_unproved: bool,
    pub tolerance: Option<f64>,
    pub ignored: Vec<String>,
    /// The command that traces, up to but without `-o FILE -- PROGRAM`.
    pub tracer: Vec<String>,
    /// Whether that names its source. Otherwise the length of a run chooses.
    pub has_backend: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Kept,
    /// Or not measurably faster, or less so than another change to the same loops.
    Slower,
    Differs,
    Failed,
    Declined,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Slower => "slower",
            Self::Differs => "differs",
            Self::Failed => "failed",
            Self::Declined => "declined",
        }
    }
}

/// Whether the results that were compared depend on what a change's loops compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Dependent,
    /// The program without those loops was not built.
    Untested,
    Independent,
}

/// One change, and what came of it.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// In the project, and as the file was before any change.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub kind: Kind,
    pub change: String,
    pub steps: Vec<String>,
    pub status: Status,
    pub reason: String,
    /// Of the whole program, against the changes that were kept before.
    pub speedup: Option<f64>,
    pub assumptions: String,
    pub changes_rounding: bool,
    /// Whether its steps are proved, and so safe to take by hand.
    pub is_cleared: bool,
    pub check: Check,
    /// Of a build or a run that failed.
    pub log: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    Copying,
    Building,
    Running,
    Tracing { round: usize, is_native: bool },
    Trying { attempt: &'a Attempt, number: usize, count: usize },
    Timing(&'a Attempt),
    Summing,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum End {
    /// Nothing more gains.
    #[default]
    Finished,
    OutOfTime,
    Interrupted(Interrupted),
    /// The changed program could not be traced or run again, for this reason.
    Stopped(String),
}

#[derive(Default)]
pub struct Report {
    pub attempts: Vec<Attempt>,
    pub patch: Patch,
    /// Of the whole patch, and 1 without one.
    pub speedup: f64,
    /// Of one run of the original.
    pub seconds: Option<f64>,
    pub unsteady: Vec<Unsteady>,
    /// Whether the program prints or writes anything that its results can be told by.
    pub has_results: bool,
    /// The files whose absolute paths were made to lead to the copy.
    pub relocated: Vec<PathBuf>,
    pub end: End,
    /// Of the original.
    pub analysis: Option<(TraceFile, Advice)>,
}

impl Report {
    pub fn kept(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|own| own.status == Status::Kept)
    }

    pub fn is_checked(&self) -> bool {
        self.has_results && self.kept().all(|own| own.check == Check::Dependent)
    }

    /// Once, however many rounds find it.
    pub(super) fn decline(&mut self, attempt: Attempt) {
        let is_same = |own: &Attempt| {
            (&own.file, own.line, own.kind, own.status)
                == (&attempt.file, attempt.line, attempt.kind, attempt.status)
        };
        if !self.attempts.iter().any(is_same) {
            self.attempts.push(attempt);
        }
    }
}
