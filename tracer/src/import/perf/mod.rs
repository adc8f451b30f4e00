//! perf's recordings, in its binary form and its two text forms. Each reader turns its input into [`Event`]s.

mod call_chain;
mod columns;
pub(super) mod data;
mod data_source;
mod files;
mod layout;
pub(super) mod mem_report;
mod records;
mod sample_line;
pub(crate) mod script;
mod side_band;
mod tasks;

use std::ops::Range;
use std::sync::Arc;

use stridescope_store::Database;
use stridescope_store::facts::{Run, TimeUnit};

use super::ImportError;
use super::context::Context;
use crate::pass::Label;
use crate::pass::sampled::{Access, Mapping, SampleRecorder};
use call_chain::Offsets;
use files::{Files, Identity};
use tasks::Tasks;

/// What a table or a spreadsheet leaves between columns.
const COLUMN_MARKS: [char; 3] = ['|', ',', ';'];

/// The line without such marks at its end. Those of C++'s `operator|` and `operator,` stay.
fn without_empty_columns(line: &str) -> &str {
    let kept = line.trim_end_matches(|c: char| COLUMN_MARKS.contains(&c) || c.is_whitespace());
    let is_operators = |mark: &&str| kept.ends_with("operator") && line[kept.len()..].starts_with(mark);
    &line[..kept.len() + ["||", "|", ","].into_iter().find(is_operators).map_or(0, str::len)]
}

const RECORD_AGAIN: &str = "record with `perf mem record -- PROGRAM` (or without a PMU, `perf record -e page-faults -c 1 -d -- PROGRAM`)";
/// The arguments of `perf script` that print all that is read.
pub(crate) const SCRIPT_ARGUMENTS: &str = "--ns -G -F pid,tid,time,event,addr,data_src,weight,ip --show-mmap-events --show-task-events --show-lost-events";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct MemorySample<'s> {
    pub(crate) pid: Option<u32>,
    tid: Option<u32>,
    time: Option<u64>,
    instruction_address: u64,
    /// Whether that is from a call chain, where it may be an offset in its file.
    is_frame: bool,
    data_address: u64,
    data_source: u64,
    weight: u64,
    /// What perf calls the process, the function and its file; empty if it does not say.
    program: &'s str,
    symbol: &'s str,
    module: &'s str,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Map<'m> {
    pub(crate) pid: u32,
    range: Range<u64>,
    file_offset: u64,
    is_code: bool,
    name: &'m str,
    identity: Identity,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Event<'e> {
    Sample(MemorySample<'e>),
    Map(Map<'e>),
    /// A new thread, or a new process if the pids differ.
    Fork {
        pid: u32,
        tid: u32,
        parent_pid: u32,
    },
    Name {
        pid: u32,
        tid: u32,
        name: &'e str,
        is_exec: bool,
    },
    /// One of its threads has ended.
    Exit {
        pid: u32,
    },
    Lost(u64),
    Other,
}

/// Takes a recording's events, in order of time.
#[derive(Default)]
pub(crate) struct Session {
    files: Files,
    tasks: Tasks,
    offsets: Offsets,
    has_clock: bool,
    has_address: bool,
    lost: u64,
}

impl MemorySample<'_> {
    fn label(&self) -> Option<Label> {
        let known = |name: &&str| !["", "[unknown]", "???"].contains(name);
        let function =
            Some(self.symbol.rsplit_once("+0x").map_or(self.symbol, |(name, _)| name)).filter(known);
        let module = match self.module {
            "[kernel.kallsyms]" => Some("kernel"),
            other => Some(other).filter(known).map(|name| name.trim_matches(['[', ']'])),
        };
        function
            .or(module)
            .map(|_| Label { module: module.unwrap_or("").into(), function: function.map(Arc::from) })
    }
}

impl Session {
    /// For a recording that was made here just now, so that its paths can be trusted.
    pub(crate) fn of_this_machine() -> Self {
        Self { files: Files::all_local(), ..Self::default() }
    }

    fn sample(&mut self, sample: &MemorySample, recorder: &mut SampleRecorder) {
        let access_type = data_source::access_type(sample.data_source);
        // AMD samples operations of every kind, and most touch no memory.
        if sample.data_address == 0 && access_type.is_none() {
            return;
        }
        self.has_address |= sample.data_address != 0;
        self.has_clock |= sample.time.is_some();
        let pid = sample.pid.or_else(|| self.tasks.pid_of(sample.tid?)).unwrap_or(0);
        if !sample.program.is_empty() {
            recorder.name(pid, sample.program);
        }
        let (instruction_address, file) = self.offsets.place(sample, pid, recorder);
        let access = Access {
            time: sample.time,
            pid,
            thread: sample.tid,
            instruction_address,
            data_address: sample.data_address,
            access_type,
            size_bytes: None,
            // Newer CPUs put other latencies in the upper half, and 0 means that none was measured.
            latency_cycles: Some(sample.weight as u32).filter(|cycles| *cycles > 0),
            served_by: data_source::served_by(sample.data_source),
        };
        recorder.record_labelled(access, file, || sample.label());
    }

    pub(crate) fn take(&mut self, event: Event, recorder: &mut SampleRecorder) {
        match event {
            Event::Sample(sample) => self.sample(&sample, recorder),
            Event::Map(Map { pid, range, file_offset, is_code, name, identity }) => {
                self.tasks.see(pid, pid);
                let file = is_code.then(|| self.files.local_copy(name, &identity)).flatten();
                recorder.map(pid, &Mapping { range, file_offset, is_code, name, file: file.as_deref() });
            }
            Event::Fork { pid, tid, parent_pid } => {
                self.tasks.start(pid, tid);
                if pid != parent_pid {
                    recorder.fork(parent_pid, pid);
                }
            }
            Event::Name { pid, tid, name, is_exec } => {
                self.tasks.see(pid, tid);
                if is_exec {
                    recorder.exec(pid, name);
                } else if pid == tid {
                    recorder.name(pid, name);
                }
            }
            // The program of `--exe` is looked for in each process at the end.
            Event::Exit { .. } if self.files.has_program() => {}
            Event::Exit { pid } => self.tasks.exit(pid).into_iter().for_each(|gone| recorder.exit(gone)),
            Event::Lost(records) => self.lost = self.lost.saturating_add(records),
            Event::Other => {}
        }
    }

    pub(crate) fn has_address(&self) -> bool {
        self.has_address
    }

    pub(crate) fn report_to(&self, run: &mut Run) {
        run.time_unit = if self.has_clock { TimeUnit::Nanoseconds } else { TimeUnit::Accesses };
        run.warnings.extend(self.offsets.warning());
        if self.lost > 0 {
            run.warnings
                .push(format!("perf lost {} records; a longer sampling period loses fewer", self.lost));
        }
    }
}

/// Stores the events that `read` gives to the session.
fn store(
    name: String,
    database: Database,
    context: &mut Context,
    read: impl FnOnce(&mut Session, &mut SampleRecorder, &mut Run) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let options = context.without_cache();
    context.record(database, options, |context, recorder| {
        let given = context.executable.as_ref().map(|executable| executable.binary.path.clone());
        let offsets = Offsets::with_program(context.executable.as_ref().map(|executable| executable.at(0)));
        let mut session = Session { files: Files::with_program(given), offsets, ..Session::default() };
        read(&mut session, recorder, &mut context.run)?;
        session.report_to(&mut context.run);
        match &context.executable {
            _ if !session.has_address => {
                let problem = format!(
                    "has no sample with a data address; {RECORD_AGAIN}, then import perf.data or the output of `perf script {SCRIPT_ARGUMENTS}`"
                );
                Err(ImportError::Unusable { name, problem })
            }
            Some(executable) if session.files.is_program_another_build() => Err(executable.mismatch()),
            _ => Ok(()),
        }
    })
}
