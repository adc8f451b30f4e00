//! Starts the program under one of the two samplers, each of which has a thread of its own.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::event::{Event, Shared};
use super::perf::{self, Timers};
use super::ptrace::{self, Interrupter};
use crate::sources::child::Child;
use crate::{Problem, TraceError, signals};

const WAIT: Duration = Duration::from_millis(8);
const CHOICE_VARIABLE: &str = "STRIDESCOPE_SAMPLER";
/// Several seconds' worth, which covers the reading of a large program's symbols.
const QUEUED_BATCHES: usize = 2048;

pub(super) enum Method {
    Perf(Timers),
    /// With the reason why perf events are not used.
    Ptrace(Option<io::Error>),
}

impl Method {
    pub(super) fn choose() -> Result<Self, Problem> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Problem { cause: "native sampling works on x86-64 only".into(), cure: None });
        }
        let problem = |cause: String| Problem { cause, cure: Some(format!("unset {CHOICE_VARIABLE}")) };
        match std::env::var_os(CHOICE_VARIABLE).unwrap_or_default().to_string_lossy().as_ref() {
            "" => Ok(Timers::open().map_or_else(|error| Self::Ptrace(Some(error)), Self::Perf)),
            "perf" => Timers::open().map(Self::Perf).map_err(|error| {
                problem(format!("{CHOICE_VARIABLE} asks for perf events, which fail: {error}"))
            }),
            "ptrace" => Ok(Self::Ptrace(None)),
            other => Err(problem(format!("{CHOICE_VARIABLE} is `{other}`, and not `perf` or `ptrace`"))),
        }
    }

    /// Its name, and the least CPU time between two samples of a thread.
    pub(super) fn describe(&self) -> (&'static str, u64) {
        match self {
            Self::Perf(_) => ("perf", perf::PERIOD_NANOSECONDS),
            Self::Ptrace(_) => ("ptrace", ptrace::PERIOD_NANOSECONDS),
        }
    }
}

pub(super) struct Sampler {
    child: Child,
    /// Closed once the sampler has stopped.
    pub(super) events: Receiver<Vec<Event>>,
    shared: Arc<Shared>,
    is_tracing: bool,
}

fn cannot_start(command: &Command) -> impl Fn(TraceError) -> TraceError + use<> {
    let name = command.get_program().to_string_lossy().into_owned();
    move |error| match error {
        TraceError::System { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
            TraceError::NoProgram(format!(
                "{name} needs an interpreter or a loader that is missing; check that it runs without stridescope"
            ))
        }
        TraceError::System { cause, .. } => TraceError::NotRunnable(format!(
            "{name} cannot be started: {cause}; check that it runs without stridescope"
        )),
        other => other,
    }
}

/// Makes the child wait before `exec` until the returned thread has seized it.
fn interrupt(
    command: &mut Command,
    events: SyncSender<Vec<Event>>,
    shared: Arc<Shared>,
) -> io::Result<JoinHandle<io::Result<()>>> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    let our_end = ours.as_raw_fd();
    let wait_to_be_seized = move || {
        // With its own copy open, the child would wait for ever if this process were killed now.
        // SAFETY: the thread keeps the descriptor open until it has read what follows, so this is that copy.
        unsafe { nix::libc::close(our_end) };
        let mut is_seized = [0];
        theirs.write_all(&std::process::id().to_ne_bytes())?;
        theirs.read_exact(&mut is_seized)?;
        if is_seized == [1] { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    };
    // SAFETY: the closure makes four system calls and allocates nothing.
    unsafe { command.pre_exec(wait_to_be_seized) };
    Ok(std::thread::spawn(move || {
        let mut pid = [0; 4];
        if ours.read_exact(&mut pid).is_err() {
            return Ok(());
        }
        let seized = Interrupter::seize(u32::from_ne_bytes(pid));
        _ = ours.write_all(&[seized.is_ok().into()]);
        seized.map(|interrupter| interrupter.serve(&events, &shared))
    }))
}

fn both_forbidden(perf: Option<io::Error>, ptrace: &io::Error) -> TraceError {
    let perf = perf.map_or(format!("{CHOICE_VARIABLE} rules them out"), |error| error.to_string());
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let is_paranoid = level.trim().parse().is_ok_and(|level: i32| level > 2);
    let hint = if is_paranoid {
        ""
    } else {
        "; leave the debugger or sandbox that forbids them, or use --backend probe"
    };
    TraceError::Unavailable(Problem {
        cause: format!("native sampling needs perf events ({perf}) or ptrace ({ptrace}){hint}"),
        cure: is_paranoid.then(|| "sudo sysctl kernel.perf_event_paranoid=2".into()),
    })
}

impl Sampler {
    pub(super) fn start(method: Method, mut command: Command) -> Result<Self, TraceError> {
        let ((sender, events), shared) = (sync_channel(QUEUED_BATCHES), Arc::<Shared>::default());
        let (theirs, explain) = (Arc::clone(&shared), cannot_start(&command));
        let is_tracing = matches!(method, Method::Ptrace(_));
        let child = match method {
            Method::Perf(timers) => {
                let child = Child::spawn(command).map_err(explain)?;
                std::thread::spawn(move || timers.serve(&sender, &theirs.stop));
                child
            }
            Method::Ptrace(refusal) => {
                let thread =
                    interrupt(&mut command, sender, theirs).map_err(TraceError::system("make a socket"))?;
                Child::spawn(command).map_err(|error| {
                    shared.stop.store(true, Ordering::Release);
                    match thread.join() {
                        Ok(Err(cause)) => both_forbidden(refusal, &cause),
                        _ => explain(error),
                    }
                })?
            }
        };
        shared.has_started.store(true, Ordering::Release);
        Ok(Self { child, events, shared, is_tracing })
    }

    /// For a moment, or until a signal comes. Under ptrace each sample raises SIGCHLD, which is for the
    /// sampler's thread.
    pub(super) fn wait(&self) {
        if self.is_tracing {
            std::thread::sleep(WAIT)
        } else {
            _ = signals::wait(&[], WAIT)
        }
        self.child.relay_signals();
    }

    pub(super) fn ending(&mut self) -> Result<Option<ExitStatus>, TraceError> {
        if !self.is_tracing {
            return self.child.try_wait();
        }
        let ending = self.shared.ending.get().copied();
        self.child.reaped = ending.is_some();
        Ok(ending)
    }

    pub(super) fn stop(&self) {
        self.shared.stop.store(true, Ordering::Release);
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}
