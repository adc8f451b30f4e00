//! Starts one of the two samplers, each of which has a thread of its own, on a new program or a running one.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

use super::counter::Counter;
use super::event::{Shared, now, pause_since};
use super::perf::Timers;
use super::ptrace::{self, Interrupter};
use super::queue::{self, Consumer, Producer};
use super::window::Window;
use super::{helper, inspect, perf_records};
use crate::sources::child::Child;
use crate::{Problem, TraceError, signals};

const CHOICE_VARIABLE: &str = "STRIDESCOPE_SAMPLER";

pub(super) enum Method {
    Perf(Timers),
    /// With the reason why perf events are not used.
    Ptrace(Option<io::Error>),
}

impl Method {
    pub(super) fn choose(wants_callers: bool) -> Result<Self, Problem> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Problem { cause: "native sampling works on x86-64 only".into(), cure: None });
        }
        let problem = |cause: String| Problem { cause, cure: Some(format!("unset {CHOICE_VARIABLE}")) };
        match std::env::var_os(CHOICE_VARIABLE).unwrap_or_default().to_string_lossy().as_ref() {
            "" => Ok(Timers::open(wants_callers).map_or_else(|error| Self::Ptrace(Some(error)), Self::Perf)),
            "perf" => Timers::open(wants_callers).map(Self::Perf).map_err(|error| {
                problem(format!("{CHOICE_VARIABLE} asks for perf events, which fail: {error}"))
            }),
            "ptrace" => Ok(Self::Ptrace(None)),
            other => Err(problem(format!("{CHOICE_VARIABLE} is `{other}`, and not `perf` or `ptrace`"))),
        }
    }

    /// Its name, and the least CPU time between two samples of a thread.
    pub(super) fn describe(&self) -> (&'static str, u64) {
        match self {
            Self::Perf(_) => ("perf", perf_records::PERIOD_NANOSECONDS),
            Self::Ptrace(_) => ("ptrace", ptrace::PERIOD_NANOSECONDS),
        }
    }
}

pub(super) struct Sampler {
    /// Absent for a process that was running already.
    child: Option<Child>,
    /// Closing it ends the helper.
    helper: Option<ChildStdin>,
    /// Closed once the sampler has stopped.
    pub(super) events: Consumer,
    shared: Arc<Shared>,
    is_tracing: bool,
    started: u64,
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
    (events, shared, window): (Producer, Arc<Shared>, Arc<Window>),
    counted: Option<String>,
    only_counts: bool,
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
        let counter = counted.map(|pattern| Counter::new(&pattern, Arc::clone(&window)));
        let seized = Interrupter::seize(u32::from_ne_bytes(pid), counter, only_counts);
        _ = ours.write_all(&[seized.is_ok().into()]);
        seized.map(|mut interrupter| interrupter.serve(&events, &shared, &window))
    }))
}

fn both_forbidden(perf: Option<io::Error>, ptrace: &io::Error) -> TraceError {
    let perf = perf.map_or(format!("{CHOICE_VARIABLE} rules them out"), |error| error.to_string());
    let is_paranoid = inspect::kernel_setting("perf_event_paranoid") > Some(2);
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

fn cannot_count(ptrace: &io::Error) -> TraceError {
    let cause = format!(
        "counting calls needs ptrace ({ptrace}); leave the debugger or sandbox that forbids it, or use --delay and --duration"
    );
    TraceError::Unavailable(Problem { cause, cure: None })
}

/// `scope` is Yama's.
fn cannot_attach(
    pid: u32,
    perf: Option<io::Error>,
    ptrace: &io::Error,
    scope: Option<i32>,
    is_root: bool,
) -> TraceError {
    let tracer = inspect::status(pid, pid).map_or(0, |status| status.tracerpid);
    let (cause, cure) = match scope {
        _ if tracer != 0 => (
            format!("process {pid} is being traced by process {tracer}; end that debugger or tracer first"),
            None,
        ),
        Some(level @ (1 | 2)) if !is_root => (
            format!(
                "the kernel forbids attaching to process {pid}, since kernel.yama.ptrace_scope is {level} and perf events are not in use; sample it with sudo, or allow it"
            ),
            Some("sudo sysctl kernel.yama.ptrace_scope=0".into()),
        ),
        _ => {
            let perf = perf.map_or(format!("{CHOICE_VARIABLE} rules them out"), |error| error.to_string());
            let is_paranoid = inspect::kernel_setting("perf_event_paranoid") > Some(2);
            let hint = if is_paranoid {
                ""
            } else {
                "; leave the sandbox that forbids them, or give its container SYS_PTRACE"
            };
            (
                format!("attaching to process {pid} needs perf events ({perf}) or ptrace ({ptrace}){hint}"),
                is_paranoid.then(|| "sudo sysctl kernel.perf_event_paranoid=2".into()),
            )
        }
    };
    TraceError::Unavailable(Problem { cause, cure })
}

fn cannot_attach_timers(pid: u32, error: &io::Error) -> TraceError {
    let cure = match error.raw_os_error() {
        Some(nix::libc::EMFILE) => "raise the limit on open files",
        _ => "sample it with sudo",
    };
    let cause = format!(
        "perf events cannot be attached to process {pid}: {error}; {cure}, or set {CHOICE_VARIABLE}=ptrace"
    );
    TraceError::Unavailable(Problem { cause, cure: None })
}

impl Sampler {
    /// `counted` is the pattern of the function whose calls open and close the window.
    pub(super) fn start(
        method: Method,
        mut command: Command,
        window: &Arc<Window>,
        counted: Option<String>,
    ) -> Result<Self, TraceError> {
        let ((sender, events), shared) = (queue::open(), Arc::<Shared>::default());
        let explain = cannot_start(&command);
        let (timers, refusal) = match method {
            Method::Perf(timers) => (Some(timers), None),
            Method::Ptrace(refusal) => (None, refusal),
        };
        let has_timers = timers.is_some();
        let is_tracing = !has_timers || counted.is_some();
        let links = (sender.clone(), Arc::clone(&shared), Arc::clone(window));
        let tracer = is_tracing.then(|| interrupt(&mut command, links, counted, has_timers));
        let tracer = tracer.transpose().map_err(TraceError::system("make a socket"))?;
        let child = Child::spawn(command).map_err(|error| {
            shared.stop.store(true, Ordering::Release);
            match tracer.map(JoinHandle::join) {
                Some(Ok(Err(cause))) if has_timers => cannot_count(&cause),
                Some(Ok(Err(cause))) => both_forbidden(refusal, &cause),
                _ => explain(error),
            }
        })?;
        shared.has_started.store(true, Ordering::Release);
        let sampler = Self { child: Some(child), helper: None, events, shared, is_tracing, started: now() };
        timers.into_iter().for_each(|timers| sampler.serve(timers, sender.clone()));
        Ok(sampler)
    }

    pub(super) fn attach(method: Method, pid: u32) -> Result<Self, TraceError> {
        let (sender, events) = queue::open();
        let mut sampler = Self {
            child: None,
            helper: None,
            events,
            shared: Arc::default(),
            is_tracing: false,
            started: now(),
        };
        match method {
            Method::Perf(mut timers) => {
                timers.attach(pid).map_err(|error| cannot_attach_timers(pid, &error))?;
                sampler.serve(timers, sender);
            }
            Method::Ptrace(refusal) => {
                let (scope, is_root) =
                    (inspect::kernel_setting("yama/ptrace_scope"), nix::unistd::geteuid().is_root());
                let explain = |error| cannot_attach(pid, refusal, &error, scope, is_root);
                sampler.helper = helper::start(pid, sender).map_err(explain)?;
            }
        }
        Ok(sampler)
    }

    fn serve(&self, timers: Timers, events: Producer) {
        let shared = Arc::clone(&self.shared);
        std::thread::spawn(move || timers.serve(&events, &shared.stop));
    }

    /// For a moment, or until a signal comes. Under ptrace each sample raises SIGCHLD, which is for the
    /// sampler's thread.
    pub(super) fn wait(&self) {
        if self.is_tracing {
            std::thread::sleep(pause_since(self.started))
        } else {
            _ = signals::wait(&[], pause_since(self.started))
        }
        self.child.iter().for_each(Child::relay_signals);
    }

    pub(super) fn ending(&mut self) -> Result<Option<ExitStatus>, TraceError> {
        let Some(child) = &mut self.child else { return Ok(None) };
        if !self.is_tracing {
            return child.try_wait();
        }
        let ending = self.shared.ending.get().copied();
        child.reaped = ending.is_some();
        Ok(ending)
    }

    /// Why the calls could not be counted.
    pub(super) fn refusal(&self) -> Option<String> {
        self.shared.refusal.get().cloned()
    }

    pub(super) fn stop(&mut self) {
        self.shared.stop.store(true, Ordering::Release);
        self.helper = None;
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yama_is_named_where_it_is_the_cause() {
        let said =
            |scope| cannot_attach(0, None, &io::ErrorKind::PermissionDenied.into(), scope, false).to_string();
        assert!(said(Some(1)).ends_with("run `sudo sysctl kernel.yama.ptrace_scope=0`"), "{}", said(Some(1)));
        assert!(!said(None).contains("yama") && !said(Some(0)).contains("yama"));
    }
}
