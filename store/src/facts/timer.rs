//! What a timer's samples of the registers show.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stridescope_cache::CacheSpec;

/// How a run was sampled.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timer {
    /// `perf` or `ptrace`. For display only.
    pub sampler: String,
    /// The least CPU time between two samples of a thread.
    pub period_nanoseconds: u64,
    /// From the program's start to its end.
    pub wall_nanoseconds: u64,
    /// Accesses next to a sample whose address its registers do not give. They are in no count and no row.
    pub unknown_addresses: u64,
    /// The caches that the program ran on. They were not simulated.
    pub cache: Option<CacheSpec>,
    /// CPU time in the kernel, which no sample shows. Absent where only a part of the program was recorded.
    pub kernel_nanoseconds: Option<u64>,
    pub page_faults: Option<u64>,
}

impl Timer {
    pub(crate) fn add_rank(&mut self, own: &Self) {
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        self.wall_nanoseconds = self.wall_nanoseconds.max(own.wall_nanoseconds);
        self.unknown_addresses = self.unknown_addresses.saturating_add(own.unknown_addresses);
        self.kernel_nanoseconds = sum(self.kernel_nanoseconds, own.kernel_nanoseconds);
        self.page_faults = sum(self.page_faults, own.page_faults);
    }

    /// With the kernel's work of an average rank.
    pub(super) fn of_one_in(&self, ranks: usize) -> Self {
        let part = |all: Option<u64>| Some(all? / ranks.max(1) as u64);
        Self {
            kernel_nanoseconds: part(self.kernel_nanoseconds),
            page_faults: part(self.page_faults),
            ..self.clone()
        }
    }
}

/// The CPU time that one thread spent on one instruction, in user mode.
#[derive(Debug, Clone, Default)]
pub struct CodeTime {
    pub process: usize,
    /// The kernel's id.
    pub thread: u32,
    pub instruction_address: u64,
    pub module: Option<usize>,
    /// The innermost inline frame in the user's code.
    pub location: Option<usize>,
    pub samples: u64,
    pub nanoseconds: u64,
}

/// How an access's address changes from one iteration of a loop to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Bytes(i64),
    /// It follows the next pointer of a table, as to the next row of a `double **`.
    NextPointer,
}

/// Estimates for a loop, as compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LoopLength {
    /// Of one run of it.
    pub iterations: u64,
    /// The CPU time of one iteration, with all inside it. Known where several samples fall in one run.
    pub picoseconds: Option<u64>,
}

/// Empty where the trace has no times. The keys are a process and an address in its code.
#[derive(Debug, Clone, Default)]
pub struct Timing {
    pub code: Vec<CodeTime>,
    /// By an instruction that accesses memory: its step in its own loop, then in each loop around that.
    pub steps: BTreeMap<(usize, u64), [Option<Step>; Self::LEVELS]>,
    /// By an instruction that accesses memory: the estimated bytes that it ranges over.
    pub footprints: BTreeMap<(usize, u64), u64>,
    /// By a loop's header.
    pub lengths: BTreeMap<(usize, u64), LoopLength>,
}

impl Timing {
    pub const LEVELS: usize = 4;
}
