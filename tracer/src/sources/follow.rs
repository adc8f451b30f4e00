//! Runs a program under Valgrind to its end, and reads its accesses meanwhile.

use std::os::fd::BorrowedFd;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use stridescope_store::facts::Run;

use super::child::Child;
use super::shortcuts::Shortcuts;
use super::valgrind_log::Log;
use crate::pass::{Process, Recorder};
use crate::{Progress, TraceError, signals};

/// How long processes that outlive the program are still followed.
pub(super) const GRACE: Duration = Duration::from_secs(2);
pub(super) const TICK: Duration = Duration::from_millis(100);

/// The reading side of one of Valgrind's tools.
pub(crate) trait Reader {
    /// The descriptors that `read` waits on.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;
    /// Takes what has arrived on the descriptors whose flag is set. Says whether there was anything.
    fn read(&mut self, ready: &[bool], recorder: &mut Recorder) -> Result<bool, TraceError>;
    /// Whether every process has ended and been read to its end.
    fn is_drained(&self) -> bool;
    fn running(&self) -> Vec<&Process>;
    /// Retires the processes that remain.
    fn finish(self: Box<Self>, recorder: &mut Recorder) -> Ended;
}

pub(crate) struct Ended {
    /// Why some process was not recorded to its own end.
    pub(crate) gap: Option<Gap>,
    pub(crate) log: Log,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    StillRunning,
    NeverStarted,
    Killed,
}

impl Gap {
    pub(super) fn warning(self) -> &'static str {
        match self {
            Self::StillRunning => {
                "the program left processes running, and their later accesses are missing; make it wait for them"
            }
            Self::NeverStarted => {
                "one of the program's processes was killed as it started, or Valgrind could not start it; trace that one by itself to see why"
            }
            Self::Killed => "one of the program's processes was killed, or Valgrind could not run it",
        }
    }
}

/// Runs the command to its end, reading its accesses meanwhile. Completes `run`.
pub(crate) fn follow(
    command: Command,
    mut source: Box<dyn Reader>,
    recorder: &mut Recorder,
    run: &mut Run,
    progress: &mut dyn FnMut(Progress),
) -> Result<Log, TraceError> {
    let status = watch(command, &mut *source, recorder, run, progress);
    // Also after a failure, since the rows so far refer to the processes' sites.
    let mut ended = source.finish(recorder);
    super::note_ending(run, status?, ended.gap.is_none());
    // The program's own death is reported by its signal.
    let gap = ended.gap.filter(|gap| recorder.has_run && (*gap != Gap::Killed || run.signal.is_none()));
    ended.log.has_lost_process = gap == Some(Gap::Killed);
    run.warnings.extend(gap.map(|gap| gap.warning().into()));
    run.failed_processes.clone_from(&ended.log.failed_processes);
    Ok(ended.log)
}

fn watch(
    command: Command,
    source: &mut dyn Reader,
    recorder: &mut Recorder,
    run: &Run,
    progress: &mut dyn FnMut(Progress),
) -> Result<ExitStatus, TraceError> {
    let mut child = Child::spawn(command)?;
    let mut exited: Option<(ExitStatus, Instant)> = None;
    let (started, mut shortcuts) = (Instant::now(), Shortcuts::of(run));
    let mut next_tick = started;
    loop {
        let (ready, signalled) = signals::wait(&source.descriptors(), TICK);
        let busy = source.read(&ready, recorder)?;
        child.relay_signals();
        let now = Instant::now();
        if exited.is_none() && (signalled || !busy) {
            exited = child.try_wait()?.map(|status| (status, now));
        }
        if let Some((status, at)) = exited
            && (source.is_drained() || now > at + GRACE)
        {
            return Ok(status);
        }
        if now >= next_tick {
            next_tick = now + TICK;
            progress(Progress::Accesses(recorder.accesses));
            if let Some(text) = shortcuts.due_after(now - started).filter(|_| exited.is_none()) {
                progress(Progress::Hint(&text));
            }
            if !recorder.is_cooling_down() {
                recorder.checkpoint(source.running().into_iter(), run);
            }
        }
    }
}
