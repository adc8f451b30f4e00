//! Turns a sampler's events into what is stored.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_cache::CacheSpec;
use stridescope_store::facts::{FailedProcess, Run, TimeUnit, Timer};

use super::event::{self, Event, Kind, Sampled};
use super::selection::{Selected, Selection};
use super::snapshot::SampledProgram;
use super::throttling::Throttling;
use super::window::Window;
use crate::pass::Writer;
use crate::pass::sampled::{Mapping, SampleOptions, SampleRecorder, Tick};
use crate::sources::tether::Tether;
use crate::{Backend, Progress, TraceError, TraceOptions, Traced};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// With fewer, a line's share is uncertain by more than a tenth of the run.
const FEW_SAMPLES: u64 = 100;
/// Doubtful time up to this part of the recorded time is lost in the noise of sampling.
const DOUBTFUL_ONE_IN: u64 = 20;
/// How the warning about samples with unknown callers starts.
pub(crate) const UNDECIDED: &str = "times may be too low, because the callers are unknown";

pub(super) struct Recording {
    recorder: SampleRecorder,
    run: Run,
    pub(super) timer: Timer,
    window: Arc<Window>,
    selection: Option<Selection>,
    /// By process.
    live_threads: FxHashMap<u32, FxHashSet<u32>>,
    /// Absent where the processes are not stridescope's to end or to judge.
    tethers: Option<FxHashMap<u32, Tether>>,
    throttling: Throttling,
    started: Option<u64>,
    pub(super) latest: u64,
    latest_kept: u64,
    next_report: Instant,
    samples: u64,
    nanoseconds: u64,
    /// The part of that in code which a breakpoint may have slowed.
    slowed_nanoseconds: u64,
    lost_records: u64,
    pub(super) has_forked: bool,
    pub(super) wants_shapes: bool,
    failed_processes: Vec<FailedProcess>,
}

impl Recording {
    /// The sampler is as it describes itself.
    pub(super) fn new(
        options: &TraceOptions,
        writer: Writer,
        (sampler, period_nanoseconds): (&str, u64),
        window: Arc<Window>,
    ) -> Self {
        let sampling = SampleOptions { every: options.every.map(Into::into), ..SampleOptions::default() };
        let cache = options.cache.clone().or_else(CacheSpec::of_host);
        Self {
            recorder: SampleRecorder::new(writer, sampling).timed(options.function.as_deref()),
            run: Run { time_unit: TimeUnit::Nanoseconds, ..options.run(Backend::Native) },
            timer: Timer { sampler: sampler.into(), period_nanoseconds, cache, ..Timer::default() },
            window,
            selection: options.function.as_deref().map(Selection::new),
            live_threads: FxHashMap::default(),
            tethers: options.pid.is_none().then(FxHashMap::default),
            throttling: Throttling::default(),
            started: None,
            latest: 0,
            latest_kept: 0,
            next_report: Instant::now(),
            samples: 0,
            nanoseconds: 0,
            slowed_nanoseconds: 0,
            lost_records: 0,
            has_forked: false,
            wants_shapes: true,
            failed_processes: Vec::new(),
        }
    }

    /// Records a sample that is inside `--function`, if its call is in the window.
    fn keep(
        &mut self,
        Selected { sampled: Sampled { time, pid, sample }, caller, needs_own_match }: Selected,
    ) {
        let span = self.window.span_of_thread(pid, caller);
        if !span.contains(&time) {
            return;
        }
        if let Some(mut program) =
            SampledProgram::of(&sample).filter(|own| self.wants_shapes && own.is_worth_a_walk(time))
        {
            self.recorder.look_ahead(pid, time, sample.instruction_address, &mut program);
        }
        if sample.nanoseconds == 0 {
            return;
        }
        let nanoseconds = sample.nanoseconds.min(time - span.start).max(1);
        if self.window.was_at_breakpoint(pid, sample.instruction_address, time, sample.tid == caller) {
            self.slowed_nanoseconds += nanoseconds;
        }
        // A worker's sample has waited for its verdict, and rows are in order of time.
        self.latest_kept = self.latest_kept.max(time);
        let (time, thread, instruction_address) = (self.latest_kept, sample.tid, sample.instruction_address);
        let tick = Tick { time, pid, thread, instruction_address, nanoseconds, needs_own_match };
        let taken = self.recorder.tick(tick, SampledProgram::of(&sample).as_mut());
        self.samples += u64::from(taken.is_selected);
        self.nanoseconds += nanoseconds;
        self.timer.unknown_addresses += taken.unknown_addresses;
    }

    /// Lets the selection, if there is one, learn something, and keeps the samples that this decides.
    fn select(&mut self, learn: impl FnOnce(&mut Selection, &SampleRecorder)) {
        let Some(selection) = &mut self.selection else { return };
        learn(selection, &self.recorder);
        std::mem::take(&mut selection.outcome.selected).into_iter().for_each(|selected| self.keep(selected));
    }

    fn take_sample(&mut self, mut sampled: Sampled) {
        let tid = sampled.sample.tid;
        if sampled.sample.nanoseconds > 0 {
            sampled.sample.nanoseconds += self.throttling.take_missed_nanoseconds(tid);
        }
        if self.selection.is_none() {
            self.keep(Selected { sampled, caller: tid, needs_own_match: false });
        } else if self.window.span_of_process(sampled.pid).contains(&sampled.time) {
            self.select(|selection, recorder| selection.offer(sampled, recorder));
        }
    }

    fn end_thread(&mut self, pid: u32, tid: u32) {
        self.select(|selection, _| selection.end_thread(pid, tid));
        // After a loss, the threads that are known may not be all.
        let is_last = |threads: &mut FxHashSet<u32>| threads.remove(&tid) && threads.is_empty();
        if self.live_threads.get_mut(&pid).is_some_and(is_last) && self.lost_records == 0 {
            self.select(|selection, _| selection.end_process(Some(pid)));
            self.live_threads.remove(&pid);
            self.tethers.iter_mut().for_each(|tethers| _ = tethers.remove(&pid));
            self.recorder.exit(pid);
        }
    }

    pub(super) fn take(&mut self, Event { time, pid, kind }: Event) {
        // A status is learnt late.
        if !matches!(kind, Kind::Status(_)) {
            self.latest = time;
        }
        self.started.get_or_insert(time);
        match kind {
            Kind::Sample(sample) => self.take_sample(Sampled { time, pid, sample }),
            Kind::Map(event::Mapping { range, file_offset, is_executable: is_code, name }) => {
                let file = Some(Path::new(&name)).filter(|name| name.is_absolute());
                self.recorder
                    .map(pid, &Mapping { range, file_offset, is_code, name: &name.to_string_lossy(), file });
            }
            Kind::Fork { parent } => {
                self.has_forked = true;
                self.live_threads.insert(pid, [pid].into_iter().collect());
                self.tethers.iter_mut().for_each(|tethers| _ = tethers.insert(pid, Tether::to(pid)));
                self.recorder.fork(parent, pid);
            }
            Kind::Exec { name } => {
                self.select(|selection, _| selection.end_process(Some(pid)));
                self.live_threads.insert(pid, [pid].into_iter().collect());
                self.recorder.exec(pid, &name);
            }
            Kind::Thread { tid, creator } => {
                self.live_threads.entry(pid).or_default().insert(tid);
                creator.into_iter().for_each(|creator| {
                    self.select(|selection, _| selection.begin_thread(pid, tid, creator))
                });
            }
            Kind::Exit { tid } => self.end_thread(pid, tid),
            Kind::Status(status) if self.tethers.is_some() => {
                let status = ExitStatus::from_raw(status);
                self.failed_processes.extend(FailedProcess::new(pid, status.code(), status.signal()));
            }
            Kind::Status(_) => {}
            Kind::Throttle { tid, is_over } => self.throttling.note(tid, time, is_over),
            Kind::Lost(records) => self.lost_records += records,
        }
    }

    /// Shows the progress and makes the file whole, if that is due.
    pub(super) fn report(&mut self, progress: &mut dyn FnMut(Progress)) {
        if Instant::now() >= self.next_report && self.samples > 0 {
            self.next_report = Instant::now() + PROGRESS_EVERY;
            progress(Progress::Accesses(self.recorder.accesses()));
            self.recorder.checkpoint(&self.run());
        }
    }

    pub(super) fn has_live_processes(&self) -> bool {
        self.live_threads.keys().any(|pid| procfs::process::Process::new(*pid as i32).is_ok())
    }

    pub(super) fn has_seen_all_end(&self) -> bool {
        self.started.is_some() && self.live_threads.is_empty()
    }

    fn run(&self) -> Run {
        let span = self.window.span();
        let wall_nanoseconds =
            self.latest.min(span.end).saturating_sub(self.started.unwrap_or(0).max(span.start));
        Run {
            timer: Some(Timer { wall_nanoseconds, ..self.timer.clone() }),
            recorded_calls: self.window.recorded_calls(),
            ..self.run.clone()
        }
    }

    fn undecided_nanoseconds(&self) -> Option<u64> {
        let undecided = self.selection.as_ref()?.outcome.undecided_nanoseconds;
        (undecided > self.nanoseconds / DOUBTFUL_ONE_IN).then_some(undecided)
    }

    fn warnings(&self) -> impl Iterator<Item = String> + use<> {
        let cure = match () {
            () if self.tethers.is_none() => {
                "sample for longer, and give the id of the process that does the work"
            }
            () if self.run.phase.is_whole() => "give the program a second or more of work",
            () => "record a second or more of work",
        };
        let few = format!("the samples ({}) are too few to trust; {cure}", self.samples);
        let lost = format!(
            "{} samples or events were lost, so times are too low and names may be missing; try on a quieter machine",
            self.lost_records
        );
        let undecided = self.undecided_nanoseconds().map(|undecided| {
            let [undecided, recorded] = [undecided, self.nanoseconds].map(|own| Duration::from_nanos(own).as_secs_f64());
            format!(
                "{UNDECIDED} for {undecided:.2} s that --function left out, beside the {recorded:.2} s that it kept: \
                 code without unwind tables, very large stacks or very short OpenMP regions hide them; \
                 name a function nearer to the work, or use --backend probe"
            )
        });
        let slowed = "times may be too high, because hot code shares a cache line with a breakpoint that counts the calls; \
                      build with -falign-functions=64, or use --delay and --duration";
        let warnings = [
            (self.samples < FEW_SAMPLES).then_some(few),
            (self.lost_records > 0).then_some(lost),
            undecided,
            (self.slowed_nanoseconds > self.nanoseconds / DOUBTFUL_ONE_IN).then(|| slowed.into()),
        ];
        warnings.into_iter().flatten().chain(self.window.warnings(self.latest))
    }

    /// Stores the trace, unless it has nothing of what was asked for. `complete` adds how the run ended.
    pub(super) fn finish(mut self, complete: impl FnOnce(&mut Run)) -> Result<Traced, TraceError> {
        self.select(|selection, _| selection.end_process(None));
        let pattern = self.run.function.as_deref();
        if let Some(cause) = self.window.why_closed(self.latest, pattern.unwrap_or_default()) {
            return Err(TraceError::EmptyWindow(cause));
        }
        if let (Some(pattern), 0) = (pattern, self.samples) {
            let cure = match () {
                () if self.run.phase.counts_calls() => {
                    "the recorded calls are too short, so record more of them"
                }
                () if self.run.phase.is_whole() && self.tethers.is_some() => {
                    "check the name, build with -g, and give the function a second or more of work"
                }
                () => "check the name, build with -g, and record for a time in which the function runs",
            };
            let hidden =
                self.undecided_nanoseconds().map_or("", |_| ", as far as the stacks could be unwound");
            return Err(TraceError::EmptyWindow(format!(
                "no sample fell in a function matching `{pattern}`{hidden}, so nothing was recorded; {cure}"
            )));
        }
        let mut run = self.run();
        complete(&mut run);
        run.warnings.extend(self.warnings());
        run.failed_processes = self.failed_processes;
        let traced = Traced::new(&run, self.recorder.accesses());
        self.recorder.finish(run)?;
        Ok(traced)
    }
}
