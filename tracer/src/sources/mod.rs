//! Where accesses come from.

mod child;
mod follow;
mod lackey;
pub(crate) mod native;
pub(crate) mod perf_mem;
pub(crate) mod probe;
mod shortcuts;
mod tether;
pub(crate) mod under_valgrind;
pub(crate) mod valgrind;
mod valgrind_limits;
mod valgrind_log;

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

pub use child::find_program;

use stridescope_store::facts::{Phase, Run};

use crate::pass::Writer;
use crate::{Progress, TraceError, TraceOptions, Traced, signals};

/// A way to run a program and record its accesses.
pub(crate) trait Source {
    /// Whether times that are measured inside the program mean anything.
    fn keeps_native_speed(&self) -> bool {
        true
    }

    fn records_phase(&self, _phase: &Phase) -> bool {
        false
    }

    /// Runs the program to its end, and stores its trace.
    fn record(&self, request: Request) -> Result<Traced, TraceError>;
}

pub(crate) struct Request<'r> {
    pub(crate) options: &'r TraceOptions,
    /// Where the command's first word leads.
    pub(crate) program: &'r Path,
    pub(crate) writer: Writer,
    pub(crate) progress: &'r mut dyn FnMut(Progress),
}

/// `is_whole` says whether every process was recorded to its own end.
fn note_ending(run: &mut Run, status: ExitStatus, is_whole: bool) {
    (run.exit_code, run.signal) = (status.code(), status.signal());
    run.complete = is_whole && run.signal.is_none() && !signals::is_interrupted();
}
