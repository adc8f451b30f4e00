//! Which sources work on this machine, and what mends the others.

use std::fmt;

use crate::sources::find_program;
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
}

fn trial(backend: Backend) -> Result<u64, TraceError> {
    let folder = tempfile::tempdir().map_err(TraceError::system("make a temporary folder"))?;
    let program = find_program("/bin/true".as_ref())?;
    let options = TraceOptions {
        backend,
        output: folder.path().join("trial.db"),
        ..TraceOptions::new(vec![program.into()])
    };
    crate::trace(&options, &mut |_| {}).map(|traced| traced.accesses)
}

/// Really traces a tiny program with each source.
pub fn check() -> Checkup {
    let describe =
        |valgrind: Valgrind| Some(format!("{} at {}", valgrind.version()?, valgrind.program.display()));
    let diagnose = |error| match error {
        TraceError::Unavailable(problem) => problem,
        other => Problem::needs_packages(&other.to_string(), "--reinstall valgrind", "valgrind"),
    };
    Checkup {
        valgrind: Valgrind::find().ok().and_then(describe),
        cache: crate::cache::CacheSpec::of_host(),
        sources: [Backend::Probe, Backend::Lackey, Backend::PerfMem]
            .map(|backend| (backend, trial(backend).map_err(diagnose)))
            .into(),
    }
}
