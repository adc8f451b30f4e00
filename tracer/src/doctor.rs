//! Which sources work on this machine, and what mends the others.

use std::fmt;

use crate::scratch::Scratch;
use crate::sources::native;
use crate::sources::valgrind::Valgrind;
use crate::{Backend, TraceError, TraceOptions};

/// Why a source cannot run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Problem {
    pub cause: String,
    /// A shell command.
    pub cure: Option<String>,
}

impl Problem {
    /// Takes the packages' names in Debian and in Fedora.
    pub(crate) fn needs_packages(cause: &str, debian: &str, fedora: &str) -> Self {
        let has = |manager: &str| std::path::Path::new("/usr/bin").join(manager).exists();
        let sudo = if nix::unistd::geteuid().is_root() { "" } else { "sudo " };
        let cure = if has("dnf") {
            format!("{sudo}dnf install {fedora}")
        } else if has("pacman") {
            format!("{sudo}pacman -S valgrind gcc")
        } else {
            format!("{sudo}apt-get install {debian}")
        };
        Self { cause: cause.into(), cure: Some(cure) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.cure.iter().try_for_each(|cure| write!(out, "; run `{cure}`"))
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Checkup {
    /// Its version and path.
    pub valgrind: Option<String>,
    /// The default `--cache`, where the kernel describes one.
    pub cache: Option<crate::cache::CacheSpec>,
    /// For each source, the accesses that a trial trace recorded.
    pub sources: Vec<(Backend, Result<u64, Problem>)>,
    /// How the native source takes its samples: `perf` or `ptrace`.
    pub sampler: Option<&'static str>,
}

fn trial(backend: Backend) -> Result<u64, TraceError> {
    let folder = Scratch::new().map_err(TraceError::system("make a temporary folder"))?;
    // Sampling needs a program that lasts for some samples.
    let command: &[&str] = match backend {
        Backend::Native | Backend::PerfMem => {
            &["/bin/sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"]
        }
        _ => &["/bin/true"],
    };
    let options = TraceOptions {
        backend,
        output: folder.path().join("trial.db"),
        ..TraceOptions::new(command.iter().map(Into::into).collect())
    };
    crate::trace(&options, &mut |_| {}).map(|traced| traced.accesses)
}

/// Really traces a tiny program with each source.
pub fn check() -> Checkup {
    let describe =
        |valgrind: Valgrind| Some(format!("{} at {}", valgrind.version()?, valgrind.program.display()));
    let diagnose = |backend, error| match error {
        TraceError::Unavailable(problem) => problem,
        other if [Backend::Native, Backend::PerfMem].contains(&backend) => {
            Problem { cause: other.to_string(), cure: None }
        }
        other => Problem::needs_packages(&other.to_string(), "--reinstall valgrind", "valgrind"),
    };
    Checkup {
        valgrind: Valgrind::find().ok().and_then(describe),
        cache: crate::cache::CacheSpec::of_host(),
        sources: [Backend::Probe, Backend::Lackey, Backend::PerfMem, Backend::Native]
            .map(|backend| (backend, trial(backend).map_err(|error| diagnose(backend, error))))
            .into(),
        sampler: native::method_name(),
    }
}
