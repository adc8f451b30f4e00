//! The one pass over a stream of every access. A source describes code and feeds records to a
//! [`Process`]; the [`Recorder`] holds what all processes share, and hands results to the writing thread.

mod affine_runs;
mod backoff;
mod block_operation;
mod calls;
mod code;
mod fast_path;
mod fibers;
pub(crate) mod filter;
mod memory;
mod process;
mod queue;
#[cfg(any(test, fuzzing))]
pub(crate) mod random_flow;
mod records;
mod round_plan;
mod runtime_calls;
pub(crate) mod sampled;
mod sampler;
mod sites;
mod sums;
pub(crate) mod threads;
mod times;
mod trimming;
mod window;
mod window_state;
mod writer;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use block_operation::BlockOperation;
pub(crate) use code::{Ending, Item};
pub(crate) use memory::{ArrayReport, MAX_BLOCKS, Origin, Spot};
pub(crate) use process::{Process, ProcessReport};
pub(crate) use records::EVENT_FLAG;
pub(crate) use sampler::Rows;
pub(crate) use sites::SiteReport;
pub(crate) use times::{Label, TimeReport, TimerReport};
pub(crate) use window::{Orders, Schedule, Step, Watches};
pub(crate) use writer::{Cooldown, Task, Writer};

use stridescope_cache::CacheSpec;
use stridescope_program::binary::{Binary, Loaded};
use stridescope_store::NewRow;
use stridescope_store::facts::Run;

use filter::FunctionFilter;
use sampler::Sampler;

/// The last ids handed out; they are the keys of the stored tables.
#[derive(Default)]
struct Ids {
    process: u32,
    site: u32,
    array: u32,
}

pub(crate) struct Recorder {
    cache: CacheSpec,
    filter: Option<FunctionFilter>,
    pub(crate) schedule: Schedule,
    sampler: Sampler,
    sums: sums::Sums,
    /// Absent only while the hot loop has borrowed it.
    queue: Option<Box<queue::Queue>>,
    ids: Ids,
    /// Keyed by inode and time too, since a traced build may replace a file.
    binaries: FxHashMap<(PathBuf, u64, i64, i64), Option<Arc<Binary>>>,
    writer: Writer,
    /// Stands in for a file that Valgrind runs in place of the user's.
    pub(crate) substitute: Option<(PathBuf, PathBuf)>,
    /// Accesses recorded so far, in all processes.
    pub(crate) accesses: u64,
    /// Whether any process has run, recorded or not.
    pub(crate) has_run: bool,
    /// Whether the source tells of each thread as it is created, and not only once it runs.
    pub(crate) sees_clones: bool,
    /// Whether a file is made even without an access.
    keeps_empty: bool,
}

impl Recorder {
    pub(crate) fn new(cache: CacheSpec, every: Option<u64>, function: Option<&str>, writer: Writer) -> Self {
        Self {
            cache,
            filter: function.map(FunctionFilter::new),
            schedule: Schedule::default(),
            sampler: Sampler::new(every),
            sums: sums::Sums::default(),
            queue: None,
            ids: Ids::default(),
            binaries: FxHashMap::default(),
            writer,
            substitute: None,
            accesses: 0,
            has_run: false,
            sees_clones: false,
            keeps_empty: false,
        }
    }

    /// The user's own file, for one that Valgrind names.
    pub(crate) fn original_of(&self, path: &Path) -> PathBuf {
        match &self.substitute {
            Some((copy, original)) if copy == path => original.clone(),
            _ => path.into(),
        }
    }

    pub(crate) fn binary(&mut self, path: &Path) -> Option<Arc<Binary>> {
        let path = &self.original_of(path);
        let file = std::fs::metadata(path).ok()?;
        let key = (path.to_owned(), file.ino(), file.mtime(), file.mtime_nsec());
        self.binaries.entry(key).or_insert_with(|| Binary::open(path).map(Arc::new)).clone()
    }

    /// The file that a mapping of code comes from, where it is loaded.
    pub(crate) fn module(&mut self, path: &Path, start: u64, file_offset: u64) -> Option<Loaded> {
        let binary = self.binary(path)?;
        Some(Loaded { bias: binary.bias_of_code_mapping(start, file_offset)?, binary })
    }

    fn keep(&mut self, sample: NewRow) {
        if let Some(batch) = self.sampler.keep(sample) {
            batch.iter().for_each(|sample| self.sums.keep_apart(sample.process));
            self.writer.send(Task::Append(batch));
        }
    }

    /// Stores a process that has ended.
    pub(crate) fn retire(&mut self, mut process: Process) {
        process.end_threads(self);
        self.schedule.add(&process, &self.cache);
        let mut report = process.report(self);
        match self.sums.add(&mut report) {
            Some(renaming) => {
                self.sampler.rename(report.id, &renaming);
                self.writer.send(Task::List(Box::new(report.row()), Some(renaming.sum)));
            }
            None if report.accesses == 0 && (self.filter.is_some() || !self.schedule.phase.is_whole()) => {
                self.writer.send(Task::Note(Box::new(report)))
            }
            None => self.writer.describe(report),
        }
    }

    /// Makes the file whole as of now, so that it survives a kill of the tracer.
    pub(crate) fn checkpoint<'a>(&mut self, running: impl Iterator<Item = &'a Process>, run: &Run) {
        if self.accesses == 0 && !self.keeps_empty {
            return;
        }
        let mut withheld = FxHashSet::default();
        for process in running {
            self.schedule.add_cut_loops(process);
            if self.sums.is_apart(process.id(), &process.program, process.time) {
                self.writer.describe(ProcessReport { is_running: true, ..process.report(self) });
            } else {
                withheld.insert(process.id());
            }
        }
        self.sums.changed().for_each(|sum| self.writer.send(Task::Describe(Box::new(sum))));
        let rows = self.sampler.preview(&withheld);
        self.writer.commit(rows, Run { cut_loops: self.schedule.cut_loops(), ..run.clone() });
    }

    /// Whether a checkpoint now would have to wait for the last one, or take more than its share of time.
    pub(crate) fn is_cooling_down(&self) -> bool {
        self.writer.is_cooling_down()
    }

    /// Every process must have been retired.
    pub(crate) fn finish(mut self, run: Run) -> Result<(), stridescope_store::WriteError> {
        self.sums.changed().for_each(|sum| self.writer.send(Task::Describe(Box::new(sum))));
        if self.accesses > 0 || self.keeps_empty {
            self.writer.commit(self.sampler.finish(), run);
        }
        self.writer.close()
    }
}
