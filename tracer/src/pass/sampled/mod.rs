//! The pass over accesses that come one by one, without the code between them: a CPU's or a timer's samples,
//! and the files of tools that log only accesses.
//!
//! A source tells a [`SampleRecorder`] what each process maps, and gives it each [`Access`]. Counts are then
//! counts of what was given. A source that gives every access may ask for a cache model too.

mod adopt;
mod caches;
mod footprint;
mod process;
mod space;
mod timer;

use std::collections::BTreeMap;

pub(crate) use space::Mapping;
pub(crate) use timer::Tick;

use stridescope_cache::CacheSpec;
use stridescope_program::binary::Loaded;
use stridescope_program::emulation::DeepSnapshot;
use stridescope_program::operands::Snapshot;
use stridescope_store::facts::{AccessType, Run, ServedBy};
use stridescope_store::{Database, WriteError};

use super::filter::FunctionFilter;
use super::{Label, ProcessReport, Recorder, Task, Writer};
use caches::WaitingThreads;
use process::SampledProcess;
use timer::Taken;

/// Each takes a few kilobytes.
const MAX_PROCESSES_WITHOUT_CACHES: usize = 4096;

/// One access. What the source lacks is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Access {
    /// Without it, the ordinal among the process's accesses.
    pub(crate) time: Option<u64>,
    /// 0 if unknown.
    pub(crate) pid: u32,
    /// Stored as it is.
    pub(crate) thread: Option<u32>,
    /// 0 if unknown.
    pub(crate) instruction_address: u64,
    pub(crate) data_address: u64,
    pub(crate) access_type: Option<AccessType>,
    pub(crate) size_bytes: Option<u32>,
    pub(crate) latency_cycles: Option<u32>,
    pub(crate) served_by: Option<ServedBy>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SampleOptions {
    /// Every n-th access of a process becomes a row. Without it the step adapts, which needs times that are
    /// ordinals.
    pub(crate) every: Option<u64>,
    /// Only for a source that gives every access. It also turns on the counting of strides.
    pub(crate) cache: Option<CacheSpec>,
    /// Whether times and pids are stored as the `time` and `process` that they are. Otherwise time starts at the
    /// first access, and processes are numbered from 1.
    pub(crate) is_verbatim: bool,
}

pub(crate) struct SampleRecorder {
    recorder: Recorder,
    options: SampleOptions,
    /// By pid.
    processes: BTreeMap<u32, SampledProcess>,
    waiting: WaitingThreads,
    first_time: Option<u64>,
    /// Set by an access that is earlier than one before it.
    needs_sorting: bool,
    has_stale_misses: bool,
    /// Once a process has been stored with its misses, it is too late to forget them.
    has_stored_misses: bool,
}

impl SampleRecorder {
    pub(crate) fn new(writer: Writer, options: SampleOptions) -> Self {
        let cache = options.cache.clone().unwrap_or_else(CacheSpec::typical);
        Self {
            recorder: Recorder::new(cache, options.every, None, writer),
            options,
            processes: BTreeMap::new(),
            waiting: WaitingThreads::default(),
            first_time: None,
            needs_sorting: false,
            has_stale_misses: false,
            has_stored_misses: false,
        }
    }

    /// In all processes, so far.
    pub(crate) fn accesses(&self) -> u64 {
        self.recorder.accesses
    }

    pub(crate) fn has_process(&self, pid: u32) -> bool {
        self.processes.contains_key(&pid)
    }

    /// Whether one more process fits the memory that an import should take.
    pub(crate) fn has_room(&self) -> bool {
        self.processes.len()
            < self.options.cache.as_ref().map_or(MAX_PROCESSES_WITHOUT_CACHES, caches::max_processes)
    }

    /// Stores every process, to make room for others that may have run at the same time.
    pub(crate) fn exit_all(&mut self) {
        std::mem::take(&mut self.processes).values().for_each(|process| self.describe(process));
        self.waiting.clear();
        (self.needs_sorting, self.has_stored_misses) = (true, true);
    }

    /// Where a process has the code at an offset in a file. Without the file's name, only one file may fit.
    pub(crate) fn address_of_code(&self, pid: u32, file: Option<&str>, offset: u64) -> Option<u64> {
        self.processes.get(&pid)?.space.address_of_code(file, offset)
    }

    /// The binary that a process has at an address.
    pub(crate) fn module_at(&self, pid: u32, address: u64) -> Option<&Loaded> {
        let memory = &self.processes.get(&pid)?.space.memory;
        Some(&memory.modules[memory.module_at(address)? as usize])
    }

    /// Where the vDSO starts, if it holds the address.
    pub(crate) fn vdso_at(&self, pid: u32, address: u64) -> Option<u64> {
        self.processes.get(&pid)?.space.vdso_at(address)
    }

    fn replace(&mut self, process: SampledProcess) {
        if let Some(ended) = self.processes.insert(process.pid, process) {
            self.describe(&ended);
        }
    }

    fn describe(&self, process: &SampledProcess) {
        self.recorder.writer.describe(process.report(&self.options));
    }

    fn retire(&self, process: &SampledProcess) {
        if process.id.is_some() || self.recorder.filter.is_none() {
            return self.describe(process);
        }
        // It has no stored id, and comes after the programs that its pid ran before.
        let report = ProcessReport { id: u32::MAX - process.pid, ..process.report(&self.options) };
        self.recorder.writer.send(Task::Note(Box::new(report)));
    }

    /// A new process, with a copy of its parent's mappings.
    pub(crate) fn fork(&mut self, parent_pid: u32, pid: u32) {
        let parent = self.processes.get(&parent_pid);
        self.replace(parent.map_or_else(|| SampledProcess::new(pid), |parent| parent.fork(pid)));
    }

    /// The process starts again with nothing mapped.
    pub(crate) fn exec(&mut self, pid: u32, program: &str) {
        let mut process = SampledProcess::new(pid);
        process.parent = self.processes.get(&pid).and_then(|earlier| earlier.id.or(earlier.parent));
        process.program = program.into();
        self.replace(process);
    }

    /// Names a process whose `exec` was not seen.
    pub(crate) fn name(&mut self, pid: u32, program: &str) {
        let process = self.processes.entry(pid).or_insert_with(|| SampledProcess::new(pid));
        if process.program.is_empty() {
            process.program = program.into();
        }
    }

    /// A mapping hides whatever was at its addresses.
    pub(crate) fn map(&mut self, pid: u32, mapping: &Mapping) {
        let process = self.processes.entry(pid).or_insert_with(|| SampledProcess::new(pid));
        process.map(mapping, &mut self.recorder);
    }

    pub(crate) fn record(&mut self, access: Access) {
        self.record_labelled(access, None, || None);
    }

    /// `label` is asked, once for each site, what the source itself calls code that cannot be read here. Where the
    /// instruction's address is only an offset, `file` numbers the file that it lies in.
    pub(crate) fn record_labelled(
        &mut self,
        mut access: Access,
        file: Option<u32>,
        label: impl FnOnce() -> Option<Label>,
    ) {
        let process = self.processes.entry(access.pid).or_insert_with(|| SampledProcess::new(access.pid));
        if let Some(time) = &mut access.time {
            let origin = if self.options.is_verbatim { 0 } else { *self.first_time.get_or_insert(*time) };
            *time = time.wrapping_sub(origin);
            self.needs_sorting |= time.cast_signed() < process.last_time;
            process.last_time = time.cast_signed();
        }
        if let Some(spec) = &self.options.cache {
            process.switch_to(access.thread, &mut self.waiting, spec);
        }
        process.record(&access, file, label, &self.options, &mut self.recorder);
        if self.waiting.is_thrashing(self.accesses()) && !self.has_stored_misses {
            self.forget_misses();
        }
    }

    /// For a source that turns out not to give every access.
    pub(crate) fn forget_misses(&mut self) {
        if self.options.cache.take().is_some() {
            self.has_stale_misses = true;
            self.processes.values_mut().for_each(|process| process.caches = None);
            self.waiting.clear();
        }
    }

    /// Makes the file whole as of now, so that it survives a kill of the tracer. Cheap to call often.
    pub(crate) fn checkpoint(&mut self, run: &Run) {
        if (self.accesses() > 0 || self.recorder.keeps_empty) && !self.recorder.is_cooling_down() {
            for process in self.processes.values() {
                self.recorder
                    .writer
                    .describe(ProcessReport { is_running: true, ..process.report(&self.options) });
            }
            self.recorder.checkpoint([].into_iter(), run);
        }
    }

    /// Without any access, no file is made.
    pub(crate) fn finish(mut self, mut run: Run) -> Result<(), WriteError> {
        run.warnings.extend(self.waiting.warning(self.options.cache.is_some()));
        self.processes.values().for_each(|process| self.retire(process));
        if self.recorder.sampler.is_fixed() {
            self.recorder
                .writer
                .send(Task::Append(self.recorder.sampler.preview(&Default::default()).samples));
        }
        if self.needs_sorting {
            self.recorder.writer.send(Task::Amend(Database::sort_rows));
        }
        if self.has_stale_misses {
            self.recorder.writer.send(Task::Amend(Database::clear_missed_levels));
        }
        self.recorder.finish(Run { cache: self.options.cache, ..run })
    }

    /// For a source of ticks. Its file is made even if the program ends before the first.
    pub(crate) fn timed(mut self, function: Option<&str>) -> Self {
        (self.recorder.filter, self.recorder.keeps_empty) = (function.map(FunctionFilter::new), true);
        self
    }

    /// `snapshot` is absent where the code is not x86-64.
    pub(crate) fn tick(&mut self, tick: Tick, snapshot: Option<&mut impl Snapshot>) -> Taken {
        let process = self.processes.entry(tick.pid).or_insert_with(|| SampledProcess::new(tick.pid));
        let filter = self.recorder.filter.as_mut().filter(|_| tick.needs_own_match);
        let Some(accesses) = process.ticks.add(tick, snapshot, &process.space, filter) else {
            return Taken::default();
        };
        process.see_thread(Some(tick.thread), &self.options, &mut self.recorder);
        accesses.iter().flatten().for_each(|access| self.record(*access));
        Taken {
            is_selected: true,
            unknown_addresses: accesses.iter().filter(|seen| seen.is_none()).count() as u64,
        }
    }

    /// Finds the shapes of the loops around a sample. `address` is the next instruction to run.
    pub(crate) fn look_ahead(&mut self, pid: u32, time: u64, address: u64, snapshot: &mut dyn DeepSnapshot) {
        let process = self.processes.get_mut(&pid).filter(|own| own.id.is_some());
        process.into_iter().for_each(|own| own.look_ahead(time, address, snapshot, &mut self.recorder));
    }

    /// Stores a process that has ended, and frees its memory.
    pub(crate) fn exit(&mut self, pid: u32) {
        self.processes.remove(&pid).iter().for_each(|process| self.retire(process));
    }
}
