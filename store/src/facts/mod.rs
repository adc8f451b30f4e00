//! What a trace file holds, as plain values. Every `usize` that names another fact is an index into
//! the matching list of [`Facts`].

mod failures;
mod hardware;
mod labels;
mod machine;
mod named;
mod nests;
mod phase;
mod ranks;
mod table;
mod threads;
mod timer;

use std::collections::BTreeMap;

pub use failures::{FailedProcess, ended_by};
pub use hardware::{Measured, ServedBy};
pub use labels::DataName;
pub use machine::{LinePrices, Machine, Prices};
pub(crate) use named::Named;
use named::named_enum;
pub use nests::{
    AddressSample, Call, Field, Formula, Function, Instruction, Loop, LoopRuns, Predecessor, Record, Shape,
    SiteShape,
};
pub use phase::Phase;
pub use ranks::{
    Launch, MergedRank, MpiEvent, MpiInterval, MpiRank, MpiRole, MpiSite, Team, absent_ranks, named_ranks,
};
pub use ranks::{is_mpi_runtime, is_openmp_runtime};
use serde::{Deserialize, Serialize};
pub use table::Table;
pub use threads::{Datum, ParallelLoop, Race, SharedWrite, ThreadCounts, Threading};
pub use timer::{CodeTime, LoopLength, Step, Timer, Timing};

use stridescope_cache::{CacheSpec, curve};

use crate::secrets::{Secrets, masked_words};

/// Everything in a trace but its rows, which are streamed.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub run: Run,
    pub processes: Vec<Process>,
    pub modules: Vec<Module>,
    /// By process and module: what was added to the addresses in the module's file.
    pub load_biases: BTreeMap<(usize, usize), u64>,
    pub locations: Vec<Location>,
    pub sites: Vec<Site>,
    pub arrays: Vec<Array>,
    pub functions: Vec<Function>,
    pub threading: Threading,
    /// Excerpts around the hot loops, by file and line.
    pub source_lines: BTreeMap<String, BTreeMap<u32, String>>,
    pub timing: Timing,
    /// In order of rank. Empty without `--mpi`.
    pub mpi: Vec<MpiRank>,
}

/// How the trace was made, and how the program ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub command: Vec<String>,
    /// The backend that recorded it. For display only.
    pub source: String,
    pub time_unit: TimeUnit,
    /// False when the program or the tracer was stopped before the program's own end.
    pub complete: bool,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Sources list every process that did not exit with 0, and the file keeps those that spoil the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_processes: Vec<FailedProcess>,
    /// Exit statuses that the reader has been told mean success, besides 0.
    #[serde(skip)]
    pub accepted_statuses: Vec<i32>,
    /// One row stands for this many accesses.
    pub every: u64,
    /// Whether each row was drawn at random from its `every` accesses, rather than being the first.
    pub jittered: bool,
    /// The simulated cache. Absent when the trace has no miss counts.
    pub cache: Option<CacheSpec>,
    /// The `--function` pattern.
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Phase::is_whole")]
    pub phase: Phase,
    /// The process was running already, and the phase's seconds count from when the samples began.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_attached: bool,
    /// Where calls were counted: the most that one process recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_calls: Option<u64>,
    /// The headers of the loops that have a shape from a run which an edge of the window cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cut_loops: Vec<u64>,
    /// The `--event` that perf sampled.
    pub event: Option<String>,
    /// perf took one sample in this many events. Absent if it aimed at a rate, or if that is unknown.
    pub period: Option<u64>,
    /// What the recording lacks and why, in sentences for the user.
    pub warnings: Vec<String>,
    /// Set where a timer took the samples. The trace then has real times, and its counts are counts of samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer: Option<Timer>,
    /// Set where a second, native run gave real times to a trace of another source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_run: Option<Timer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Machine>,
    /// Set where a launcher such as `mpirun` started the tracer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
}

impl Run {
    /// How its real times were taken, if it has any.
    pub fn times(&self) -> Option<&Timer> {
        self.timer.as_ref().or(self.timed_run.as_ref())
    }

    /// Without the secrets among the command's arguments.
    pub fn masked(self) -> Self {
        let secrets = Secrets::of_words(&self.command);
        let warnings = self.warnings.iter().map(|warning| secrets.mask_output(warning)).collect();
        Self { command: masked_words(&self.command), warnings, ..self }
    }

    /// Settles the simulated cache: the given one, or else this machine's.
    pub fn choose_cache(&mut self, given: Option<CacheSpec>) -> CacheSpec {
        let cache = given.or_else(CacheSpec::of_host).unwrap_or_else(|| {
            let cache = CacheSpec::typical();
            self.warnings.push(format!(
                "the kernel does not describe this CPU's caches, so {cache} is assumed; set --cache"
            ));
            cache
        });
        self.cache.insert(cache).clone()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    /// The ordinal among a process's recorded accesses.
    #[default]
    Accesses,
    Nanoseconds,
}

/// One address space: `exec` starts a new one under the same pid. Where several are summed, the first has the
/// counts, sites and rows of them all.
#[derive(Debug, Clone, Default)]
pub struct Process {
    /// The value of the `process` column of `accesses`.
    pub id: u32,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub program: String,
    pub accesses: u64,
    pub threads: u32,
    /// Executed, also outside `--function`. Waiting counts for nothing, and a block operation by its bytes.
    pub instructions: Option<u64>,
}

/// An executable or shared library.
#[derive(Debug, Clone, Default)]
pub struct Module {
    pub path: String,
    /// The dynamic loader, whose accesses are start-up noise.
    pub is_loader: bool,
}

impl Module {
    /// Whether it is a library that the user did not write, and would not edit.
    pub fn is_system_library(&self) -> bool {
        let is_installed = ["/usr/", "/lib"].iter().any(|root| self.path.starts_with(root));
        self.is_loader || is_installed && self.path.contains(".so") || self.path.contains("/vgpreload_")
    }

    /// Its time is mostly spent waiting for other threads or ranks.
    pub fn is_parallel_runtime(&self) -> bool {
        is_openmp_runtime(&self.path) || is_mpi_runtime(&self.path)
    }
}

/// One frame of an instruction's source position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The call that this frame was inlined at.
    pub inlined_at: Option<usize>,
}

named_enum! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
    pub enum AccessType {
        #[default]
        Load = "load",
        Store = "store",
        /// A load and a store of the same bytes by one instruction; one access.
        Modify = "modify",
    }
}

named_enum! {
    /// Why a site's accesses are no measure of the program's work.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum SiteRole {
        /// `rep movs` or `rep stos`: an access for each element, though the CPU moves whole lines.
        Block = "block",
        /// In a spin-wait loop, or in the OpenMP or MPI runtime.
        Waiting = "waiting",
    }
}

impl SiteRole {
    /// A block operation does as much work as a loop with one instruction for each so many bytes.
    pub(crate) const BLOCK_BYTES: u64 = 32;

    /// The ordinary accesses that take as long as these.
    pub fn work_of(role: Option<Self>, accesses: u64, size_bytes: u32) -> u64 {
        match role {
            None => accesses,
            Some(Self::Block) => accesses.saturating_mul(size_bytes.into()) / Self::BLOCK_BYTES,
            Some(Self::Waiting) => 0,
        }
    }
}

/// One memory operand of one instruction in one process, with counts over the whole stream.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub process: usize,
    pub instruction_address: Option<u64>,
    pub access_type: AccessType,
    /// Set where the source does not tell loads from stores; `access_type` then means nothing.
    pub lacks_type: bool,
    pub size_bytes: Option<u32>,
    pub role: Option<SiteRole>,
    pub module: Option<usize>,
    /// The innermost inline frame in the user's code.
    pub location: Option<usize>,
    /// What the source calls its data there, as in `grid->cells`. Only busy sites have one, and only where that is sure.
    pub variable: Option<String>,
    pub accesses: u64,
    /// Per cache level; empty when the trace has no cache model.
    pub misses: Vec<u64>,
    pub tlb_misses: u64,
    /// A sample of its first-level misses: their number, then how many a cache of each of
    /// [`Facts::curve_sizes_bytes`] would miss too. Empty if none was sampled.
    pub curve: Vec<u64>,
    /// The step between consecutive addresses, if one step makes up most of them.
    pub stride_bytes: Option<i64>,
    /// Rows stored for this site. Kept only under a fixed `--every`, to reveal aliasing.
    pub rows: Option<u64>,
    /// The arrays it touched and its accesses to each, largest first. Estimated where there are several.
    pub arrays: Vec<(usize, u64)>,
    /// The latencies and serving levels of its hardware samples.
    pub measured: Measured,
    /// The CPU time that a timer's samples give to its instruction; 0 where the trace has none.
    pub nanoseconds: u64,
}

named_enum! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    pub enum ArrayKind {
        Global = "global",
        #[default]
        Heap = "heap",
        Stack = "stack",
        Mapping = "mapping",
    }
}

/// Named data: a global, a thread's stack, or all the blocks allocated by one chain of calls.
#[derive(Debug, Clone, Default)]
pub struct Array {
    pub process: usize,
    pub kind: ArrayKind,
    /// Ready for display, such as `grid`, `heap at heat.c:27` or `stack of thread 2`.
    pub name: String,
    /// A global's symbol, or the variable that received the block.
    pub variable: Option<String>,
    /// Where the user's code allocated it.
    pub location: Option<usize>,
    pub first_address: u64,
    pub last_address: u64,
    pub blocks: u64,
    /// The most bytes that were live at once.
    pub bytes: u64,
    /// Over all its blocks, the bytes that glibc would map anew because it had given freed ones back.
    pub remapped_bytes: u64,
    /// The most of it that one system call read or wrote, or that `realloc` handed on. `None` where the source does not show that.
    pub transferred_bytes: Option<u64>,
}

impl Array {
    pub fn is_stack(&self) -> bool {
        self.kind == ArrayKind::Stack
    }

    /// Whether it is a module's data without symbols, where a compiler keeps its constants.
    pub fn is_constant_pool(&self) -> bool {
        self.kind == ArrayKind::Global && self.variable.is_none()
    }
}

/// One stored access.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Row {
    pub time: u64,
    pub data_address: u64,
    /// Index into [`Facts::sites`], which holds the process, instruction, type and size.
    pub site: u32,
    /// Index into [`Facts::arrays`].
    pub array: Option<u32>,
    /// Numbered from 1 in each process, in order of starting; in samples and imports, the source's own id.
    pub thread: Option<u32>,
    /// How many cache levels it missed: 0 is a hit in the first.
    pub missed_levels: Option<u8>,
    /// As the CPU measured it.
    pub latency_cycles: Option<u32>,
    pub served_by: Option<ServedBy>,
}

impl Facts {
    /// The names of the simulated cache levels, nearest first.
    pub fn level_names(&self) -> Vec<String> {
        self.run.cache.iter().flat_map(|cache| cache.levels()).map(|level| level.name.clone()).collect()
    }

    /// The same for the levels in which advice counts misses. In a timer's trace, only replays do.
    pub fn replayed_level_names(&self) -> Vec<String> {
        let cache = self.run.cache.as_ref().or(self.run.timer.as_ref().and_then(|own| own.cache.as_ref()));
        cache.iter().flat_map(|cache| cache.levels()).map(|level| level.name.clone()).collect()
    }

    /// Whether any access has a latency or a serving level.
    pub fn has_measurements(&self) -> bool {
        self.sites.iter().any(|site| !site.measured.is_empty())
    }

    /// The cache sizes of the miss-ratio curve.
    pub fn curve_sizes_bytes(&self) -> Vec<u64> {
        let line_bytes = self.run.cache.iter().map(|cache| cache.levels()[0].line_bytes);
        line_bytes
            .flat_map(|bytes| (0..curve::POINTS).map(move |point| curve::size_bytes(point, bytes)))
            .collect()
    }

    pub fn location_of(&self, site: &Site) -> Option<&Location> {
        site.location.map(|index| &self.locations[index])
    }

    /// The site's function, or its module's file name in brackets where there are no symbols.
    pub fn function_of(&self, site: &Site) -> Option<String> {
        self.function_at(site.location, site.module)
    }

    /// The same, for any code.
    pub fn function_at(&self, location: Option<usize>, module: Option<usize>) -> Option<String> {
        location
            .and_then(|location| self.locations[location].function.clone())
            .or_else(|| module.map(|module| format!("[{}]", file_name(&self.modules[module].path))))
    }
}

/// The last component of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
