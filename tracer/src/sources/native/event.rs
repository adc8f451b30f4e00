//! What both samplers report. Times are nanoseconds of the monotonic clock.

use std::ops::Range;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use stridescope_program::operands::Registers;

#[derive(Default)]
pub(super) struct Shared {
    pub(super) stop: AtomicBool,
    /// Until then, a child that fails to start is for the standard library to reap.
    pub(super) has_started: AtomicBool,
    /// Under ptrace, the sampler collects the program's status.
    pub(super) ending: OnceLock<ExitStatus>,
    /// Why the calls of `--function` cannot be counted.
    pub(super) refusal: OnceLock<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Event {
    pub(super) time: u64,
    pub(super) pid: u32,
    pub(super) kind: Kind,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Kind {
    Sample(Box<TimerSample>),
    Map(Mapping),
    /// A new process, not a thread.
    Fork {
        parent: u32,
    },
    Thread {
        tid: u32,
        creator: Option<u32>,
    },
    Exec {
        name: String,
    },
    Exit {
        tid: u32,
    },
    /// How a process ended, as `wait` gives it.
    Status(i32),
    /// Records that the kernel or the queue dropped.
    Lost(u64),
    /// The kernel has stopped a thread's timer, or started it again, to keep under `perf_event_max_sample_rate`.
    Throttle {
        tid: u32,
        is_over: bool,
    },
}

/// Enough for the frames of the callers in most programs.
pub(super) const DEEP_STACK_BYTES: u32 = 32 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct TimerSample {
    pub(super) tid: u32,
    /// The next instruction to run.
    pub(super) instruction_address: u64,
    /// The CPU time that the sample stands for. 0 for one that is taken only for its stack.
    pub(super) nanoseconds: u64,
    /// `None` in 32-bit code.
    pub(super) registers: Option<Registers>,
    pub(super) stack_address: u64,
    /// A copy of the top of the stack, from `stack_address` up.
    pub(super) stack: Vec<u8>,
    /// Whether the copy has `DEEP_STACK_BYTES`, unless the stack ends before, or has a page that was never touched.
    pub(super) is_deep: bool,
}

/// A sample, with when and where it was taken.
pub(super) struct Sampled {
    pub(super) time: u64,
    pub(super) pid: u32,
    pub(super) sample: Box<TimerSample>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Mapping {
    pub(super) range: Range<u64>,
    pub(super) file_offset: u64,
    pub(super) is_executable: bool,
    /// A path, or the kernel's name for it, such as `[stack]` or `//anon`.
    pub(super) name: std::ffi::OsString,
}

pub(super) fn now() -> u64 {
    clock_gettime(ClockId::CLOCK_MONOTONIC)
        .map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}

/// A run of this age may soon be over, and its memory gone.
pub(super) const YOUNG_NANOSECONDS: u64 = 300_000_000;

/// How long samples may wait for their reader.
pub(super) fn pause_since(started: u64) -> std::time::Duration {
    std::time::Duration::from_millis(if now() - started < YOUNG_NANOSECONDS { 1 } else { 8 })
}
