//! The native source: the program runs by itself, at full speed, and a timer samples its registers.

mod descriptor;
mod event;
mod inspect;
mod perf;
mod ptrace;
mod redirect;
mod restart;
mod sampler;
mod snapshot;
mod statuses;
mod syscalls;
mod throttling;
mod tracee;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_cache::CacheSpec;
use stridescope_store::facts::{FailedProcess, Run, TimeUnit, Timer};

use super::follow::{GRACE, Gap};
use super::tether::Tether;
use super::{Request, Source};
use crate::pass::sampled::{Mapping, SampleOptions, SampleRecorder, Tick};
use crate::{Backend, Progress, TraceError, Traced};
use event::{Event, Kind};
use sampler::{Method, Sampler};
use snapshot::SampledProgram;
use throttling::Throttling;

const LAST_EVENTS: Duration = Duration::from_millis(500);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// With fewer, a line's share is uncertain by more than a tenth of the run.
const FEW_SAMPLES: u64 = 100;

/// Turns events into what is stored.
#[derive(Default)]
struct Recording {
    run: Run,
    timer: Timer,
    /// By process.
    live_threads: FxHashMap<u32, FxHashSet<u32>>,
    tethers: FxHashMap<u32, Tether>,
    throttling: Throttling,
    started: Option<u64>,
    latest: u64,
    samples: u64,
    lost_records: u64,
    failed_processes: Vec<FailedProcess>,
}

impl Recording {
    fn take(&mut self, Event { time, pid, kind }: Event, recorder: &mut SampleRecorder) {
        // A status is learnt late.
        if !matches!(kind, Kind::Status(_)) {
            self.latest = time;
        }
        self.started.get_or_insert(time);
        match kind {
            Kind::Sample(sample) => {
                if sample.is_deep {
                    // The callers' frames are in this sample's copy of the stack.
                }
                if sample.nanoseconds == 0 {
                    return;
                }
                let (thread, instruction_address) = (sample.tid, sample.instruction_address);
                let nanoseconds = sample.nanoseconds + self.throttling.take_missed_nanoseconds(thread);
                let tick = Tick { time, pid, thread, instruction_address, nanoseconds };
                let taken = recorder.tick(tick, SampledProgram::of(&sample).as_mut());
                self.samples += u64::from(taken.is_selected);
                self.timer.unknown_addresses += taken.unknown_addresses;
            }
            Kind::Map(event::Mapping { range, file_offset, is_executable: is_code, name }) => {
                let file = Some(&*name).filter(|name| name.is_absolute());
                recorder
                    .map(pid, &Mapping { range, file_offset, is_code, name: &name.to_string_lossy(), file });
            }
            Kind::Fork { parent } => {
                self.live_threads.insert(pid, [pid].into_iter().collect());
                self.tethers.insert(pid, Tether::to(pid));
                recorder.fork(parent, pid);
            }
            Kind::Exec { name } => {
                self.live_threads.insert(pid, [pid].into_iter().collect());
                recorder.exec(pid, &name);
            }
            Kind::Thread { tid } => _ = self.live_threads.entry(pid).or_default().insert(tid),
            Kind::Exit { tid } => {
                // After a loss, the threads that are known may not be all.
                let is_last = |threads: &mut FxHashSet<u32>| threads.remove(&tid) && threads.is_empty();
                if self.live_threads.get_mut(&pid).is_some_and(is_last) && self.lost_records == 0 {
                    self.live_threads.remove(&pid);
                    self.tethers.remove(&pid);
                    recorder.exit(pid);
                }
            }
            Kind::Status(status) => {
                let status = ExitStatus::from_raw(status);
                self.failed_processes.extend(FailedProcess::new(pid, status.code(), status.signal()));
            }
            Kind::Throttle { tid, is_over } => self.throttling.note(tid, time, is_over),
            Kind::Lost(records) => self.lost_records += records,
        }
    }

    fn has_live_processes(&self) -> bool {
        self.live_threads.keys().any(|pid| procfs::process::Process::new(*pid as i32).is_ok())
    }

    /// The last events come a moment after the program's end, and may tell of a child that lives on.
    fn is_over(&self, since_the_end: Duration) -> bool {
        self.started.is_some() && self.live_threads.is_empty()
            || since_the_end > if self.has_live_processes() { GRACE } else { LAST_EVENTS }
    }

    fn run(&self) -> Run {
        let wall_nanoseconds = self.latest.saturating_sub(self.started.unwrap_or(0));
        Run { timer: Some(Timer { wall_nanoseconds, ..self.timer.clone() }), ..self.run.clone() }
    }

    /// Until the program has ended, and what it left running has ended too or had its time.
    fn follow(
        &mut self,
        sampler: &mut Sampler,
        recorder: &mut SampleRecorder,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<ExitStatus, TraceError> {
        let (mut ended, mut next_report) = (None, Instant::now());
        loop {
            sampler.wait();
            let now = Instant::now();
            let batches = sampler.events.try_iter().collect::<Vec<_>>();
            batches.into_iter().flatten().for_each(|event| self.take(event, recorder));
            match ended {
                None => ended = sampler.ending()?.map(|status| (status, now)),
                Some((status, at)) if self.is_over(now - at) => {
                    sampler.stop();
                    sampler.events.iter().flatten().for_each(|event| self.take(event, recorder));
                    return Ok(status);
                }
                Some(_) => {}
            }
            if now >= next_report && self.samples > 0 {
                next_report = now + PROGRESS_EVERY;
                progress(Progress::Accesses(recorder.accesses()));
                recorder.checkpoint(&self.run());
            }
        }
    }

    fn warnings(&self) -> impl Iterator<Item = String> + use<> {
        let few = format!(
            "the samples ({}) are too few to trust; give the program a second or more of work",
            self.samples
        );
        let lost = format!(
            "{} samples or events were lost, so times are too low and names may be missing; try on a quieter machine",
            self.lost_records
        );
        let own_code =
            "timer samples do not show callers, so --function leaves out the functions that a match calls";
        let warnings = [
            (self.has_live_processes(), Gap::StillRunning.warning().into()),
            (self.samples < FEW_SAMPLES, few),
            (self.lost_records > 0, lost),
            (self.run.function.is_some(), own_code.into()),
        ];
        warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning))
    }
}

/// `perf` or `ptrace`: how samples would be taken here.
pub(crate) fn method_name() -> Option<&'static str> {
    Method::choose().ok().map(|method| method.describe().0)
}

/// The time in the kernel and the page faults of all children that have ended.
fn kernel_work() -> Option<[u64; 2]> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    Some(
        [usage.system_time().num_nanoseconds(), usage.minor_page_faults() + usage.major_page_faults()]
            .map(|own| own as u64),
    )
}

pub(crate) struct Native;

impl Source for Native {
    fn record(&self, request: Request) -> Result<Traced, TraceError> {
        record(request, None)
    }
}

/// A second run has `repeated_input`, and nobody wants to see its output again.
pub(crate) fn record(request: Request, repeated_input: Option<Stdio>) -> Result<Traced, TraceError> {
    let Request { options, program, writer, progress } = request;
    let mut command = Command::new(program);
    command.arg0(&options.command[0]).args(&options.command[1..]).envs(options.environment.clone());
    if let Some(input) = repeated_input {
        command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    }
    let (method, before) = (Method::choose()?, kernel_work());
    let (name, period_nanoseconds) = method.describe();
    let mut sampler = Sampler::start(method, command)?;

    let sampling = SampleOptions { every: options.every.map(Into::into), ..SampleOptions::default() };
    let mut recorder = SampleRecorder::new(writer, sampling).timed(options.function.as_deref());
    let cache = options.cache.clone().or_else(CacheSpec::of_host);
    let mut recording = Recording {
        run: Run { time_unit: TimeUnit::Nanoseconds, ..options.run(Backend::Native) },
        timer: Timer { sampler: name.into(), period_nanoseconds, cache, ..Timer::default() },
        ..Recording::default()
    };
    let status = recording.follow(&mut sampler, &mut recorder, progress);
    if let (Some(pattern), 0) = (&options.function, recording.samples) {
        return Err(TraceError::NoSampleMatches(pattern.clone()));
    }
    if let (Some(before), Some(after), None) = (before, kernel_work(), &options.function) {
        [recording.timer.kernel_nanoseconds, recording.timer.page_faults] =
            [0, 1].map(|kind| after[kind].checked_sub(before[kind]));
    }
    let mut run = recording.run();
    if let Ok(status) = status {
        super::note_ending(&mut run, status, !recording.has_live_processes());
    }
    run.warnings.extend(recording.warnings());
    run.failed_processes = recording.failed_processes;
    let traced = Traced::new(&run, recorder.accesses());
    recorder.finish(run)?;
    status.map(|_| traced)
}
