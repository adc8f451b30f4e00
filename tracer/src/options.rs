//! What to trace, and how.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use stridescope_cache::CacheSpec;
use stridescope_store::facts::{Phase, Run};

use crate::launch::{self, with_rank};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Backend {
    /// The probe; lackey where the probe cannot be built; native where Valgrind is missing or cannot run the
    /// program.
    #[default]
    Auto,
    Probe,
    Lackey,
    /// The CPU's own samples, through perf.
    PerfMem,
    /// A timer's samples of the registers, at full speed.
    Native,
}

impl Backend {
    pub const ALL: &[Self] = &[Self::Auto, Self::Probe, Self::Lackey, Self::PerfMem, Self::Native];

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Probe => "probe",
            Self::Lackey => "lackey",
            Self::PerfMem => "perf-mem",
            Self::Native => "native",
        }
    }
}

#[derive(Debug, Clone)]
pub struct TraceOptions {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// A running process, to be sampled natively in place of a command.
    pub pid: Option<u32>,
    /// `%p` stands for the tracer's process id, `%r` for its MPI rank and `%%` for `%`. Where several ranks
    /// run and `%r` is missing, the rank goes before the extension.
    pub output: PathBuf,
    pub backend: Backend,
    /// Without it, the step adapts to the run. For perf-mem it is the sampling period.
    pub every: Option<NonZeroU64>,
    /// Records only while a function that matches this glob is on the stack.
    pub function: Option<String>,
    pub phase: Phase,
    /// Without it, this machine's caches.
    pub cache: Option<CacheSpec>,
    /// An event for perf-mem to sample in place of loads and stores. With it, `Auto` means perf-mem.
    pub event: Option<String>,
    /// Also records the program's MPI calls.
    pub mpi: bool,
    /// Runs the program a second time, natively, for real times.
    pub measure: bool,
    /// Added to the program's.
    pub(crate) environment: Vec<(&'static str, OsString)>,
}

impl TraceOptions {
    pub fn new(command: Vec<OsString>) -> Self {
        Self {
            command,
            pid: None,
            output: "stridescope.db".into(),
            backend: Backend::Auto,
            every: None,
            function: None,
            phase: Phase::default(),
            cache: None,
            event: None,
            mpi: false,
            measure: false,
            environment: Vec::new(),
        }
    }

    /// What is known of the run before it starts.
    pub(crate) fn run(&self, backend: Backend) -> Run {
        Run {
            command: self.command.iter().map(|word| word.to_string_lossy().into()).collect(),
            source: backend.name().into(),
            function: self.function.clone(),
            phase: self.phase,
            is_attached: self.pid.is_some(),
            launch: launch::of_this_process(),
            ..Run::default()
        }
    }

    /// The output's name in this process.
    pub fn expanded_output(&self) -> PathBuf {
        let launch = launch::of_this_process().unwrap_or_default();
        let name = |rank| expand(self.output.as_os_str().as_bytes(), std::process::id(), rank);
        let rank = launch.rank.unwrap_or(0);
        let path = PathBuf::from(OsString::from_vec(name(rank)));
        if launch::has_company(&launch) && name(0) == name(1) {
            with_rank(&path, &rank.to_string())
        } else {
            path
        }
    }
}

fn expand(mut pattern: &[u8], pid: u32, rank: u32) -> Vec<u8> {
    let mut name = Vec::new();
    loop {
        let text;
        (text, pattern) = match pattern {
            [] => return name,
            [b'%', b'p', rest @ ..] => (pid.to_string().into_bytes(), rest),
            [b'%', b'r', rest @ ..] => (rank.to_string().into_bytes(), rest),
            [byte @ b'%', b'%', rest @ ..] | [byte, rest @ ..] => (vec![*byte], rest),
        };
        name.extend(text);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_known_placeholders_change() {
        assert_eq!(super::expand(b"a.%r.%p %%p 50%.db%", 77, 3), b"a.3.77 %p 50%.db%");
    }
}
