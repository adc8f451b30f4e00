//! The native source: the program runs by itself, at full speed, and a timer samples its registers.

mod breakpoints;
mod callers;
mod counter;
mod descriptor;
mod entries;
mod event;
mod helper;
mod inspect;
mod perf;
mod perf_records;
mod ptrace;
mod queue;
mod recording;
mod redirect;
mod restart;
mod sampler;
mod selection;
mod snapshot;
mod statuses;
mod syscalls;
mod target;
mod throttling;
mod tracee;
mod window;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use stridescope_store::facts::Phase;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub use helper::{ATTACH_COMMAND, help_attach};
pub(crate) use recording::UNDECIDED;
pub(crate) use target::Target;

use super::follow::{GRACE, Gap};
use super::{Request, Source};
use crate::pass::Writer;
use crate::{Progress, TraceError, TraceOptions, Traced, signals};
use event::now;
use recording::Recording;
use sampler::{Method, Sampler};
use window::Window;

const LAST_EVENTS: Duration = Duration::from_millis(500);
/// The kernel's counts stand for the window if they are read within this part of its length after its end.
const LATE_ONE_IN: u64 = 20;

/// `perf` or `ptrace`: how samples would be taken here.
pub(crate) fn method_name() -> Option<&'static str> {
    Method::choose(false).ok().map(|method| method.describe().0)
}

/// The time in the kernel and the page faults of all children that have ended.
fn kernel_work() -> Option<[u64; 2]> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    Some(
        [usage.system_time().num_nanoseconds(), usage.minor_page_faults() + usage.major_page_faults()]
            .map(|own| own as u64),
    )
}

fn note_kernel_work(recording: &mut Recording, before: Option<[u64; 2]>, after: Option<[u64; 2]>) {
    [recording.timer.kernel_nanoseconds, recording.timer.page_faults] =
        [0, 1].map(|kind| after?[kind].checked_sub(before?[kind]));
}

pub(crate) struct Native;

impl Source for Native {
    fn records_phase(&self, _phase: &Phase) -> bool {
        true
    }

    fn record(&self, request: Request) -> Result<Traced, TraceError> {
        record(request, None)
    }
}

/// Until the program has ended, and what it left running has ended too or had its time.
fn follow(
    sampler: &mut Sampler,
    recording: &mut Recording,
    progress: &mut dyn FnMut(Progress),
) -> Result<ExitStatus, TraceError> {
    let mut ended = None;
    loop {
        sampler.wait();
        let now = Instant::now();
        sampler.events.ready().into_iter().flatten().flatten().for_each(|event| recording.take(event));
        // The last events come a moment after the program's end, and may tell of a child that lives on.
        let patience = || if recording.has_live_processes() { GRACE } else { LAST_EVENTS };
        match ended {
            None => ended = sampler.ending()?.map(|status| (status, now)),
            Some((status, at)) if recording.has_seen_all_end() || now - at > patience() => {
                sampler.stop();
                sampler.events.rest().flatten().for_each(|event| recording.take(event));
                return Ok(status);
            }
            Some(_) => {}
        }
        recording.report(progress);
    }
}

/// A second run has `repeated_input`, and nobody wants to see its output again.
pub(crate) fn record(request: Request, repeated_input: Option<Stdio>) -> Result<Traced, TraceError> {
    let Request { options, program, writer, progress } = request;
    let mut command = Command::new(program);
    command.arg0(&options.command[0]).args(&options.command[1..]).envs(options.environment.clone());
    let is_repeated = repeated_input.is_some();
    if let Some(input) = repeated_input {
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    }
    let (method, before) = (Method::choose(options.function.is_some())?, kernel_work());
    let (description, window) = (method.describe(), Arc::new(Window::new(options.phase, now())));
    let counted = options.function.clone().filter(|_| options.phase.counts_calls());
    let mut sampler = Sampler::start(method, command, &window, counted)?;

    let mut recording = Recording::new(options, writer, description, window);
    recording.wants_shapes = !is_repeated;
    let status = follow(&mut sampler, &mut recording, progress);
    if let Some(refusal) = sampler.refusal() {
        return Err(TraceError::EmptyWindow(refusal));
    }
    if options.function.is_none() && options.phase.is_whole() {
        note_kernel_work(&mut recording, before, kernel_work());
    }
    let has_survivors = recording.has_live_processes();
    let traced = recording.finish(|run| {
        status.iter().for_each(|status| super::note_ending(run, *status, !has_survivors));
        run.warnings.extend(has_survivors.then(|| Gap::StillRunning.warning().into()));
    })?;
    status.map(|_| traced)
}

/// Samples a running process until the window closes, the user interrupts or the process ends, and leaves it running.
pub(crate) fn attach(
    target: &Target,
    options: &TraceOptions,
    writer: Writer,
    progress: &mut dyn FnMut(Progress),
) -> Result<Traced, TraceError> {
    let method = Method::choose(options.function.is_some())?;
    let description = method.describe();
    let mut sampler = Sampler::attach(method, target.pid)?;
    let (started, before) = (now(), target.kernel_work());
    let (window, past, mut warnings) =
        (Arc::new(Window::new(options.phase, started)), target.past(started), target.warnings());
    let mut recording = Recording::new(options, writer, description, Arc::clone(&window));
    let take = |batch: Vec<event::Event>, recording: &mut Recording| {
        for mut event in batch {
            target.localize(&mut event);
            recording.take(event);
        }
    };
    take(past, &mut recording);
    let mut is_sampling = true;
    while is_sampling && now() < window.span().end && !signals::is_interrupted() && !target.has_ended() {
        sampler.wait();
        is_sampling =
            sampler.events.ready().map(|all| all.for_each(|batch| take(batch, &mut recording))).is_some();
        recording.report(progress);
    }
    let (stopped, after) = (now(), target.kernel_work());
    sampler.stop();
    sampler.events.rest().for_each(|batch| take(batch, &mut recording));
    if after.is_some() {
        recording.latest = stopped;
    }
    let is_in_time = stopped.saturating_sub(window.span().end) <= (stopped - started) / LATE_ONE_IN;
    if options.function.is_none()
        && options.phase.delay_seconds.is_none()
        && is_in_time
        && !recording.has_forked
    {
        note_kernel_work(&mut recording, before, after);
    }
    warnings.extend(
        (!is_sampling)
            .then(|| "the helper that took the samples was killed, so the later ones are missing".into()),
    );
    let traced = recording.finish(|run| {
        run.complete = is_sampling;
        run.warnings.extend(warnings);
    })?;
    // The process may still be at work, which would spoil a measurement of the machine.
    Ok(Traced { is_over: false, ..traced })
}
