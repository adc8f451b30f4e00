//! How a section, or a whole study, ends early.

use std::path::PathBuf;

use stridescope_store::WriteError;
use stridescope_tracer::Problem;
use stridescope_tracer::signals::Interrupted;

#[derive(Debug, thiserror::Error)]
pub enum StudyError {
    #[error(
        "cannot read {path}: {cause}; `stridescope study --init` writes a configuration, and \
         `stridescope study -- PROGRAM ARGS` needs none"
    )]
    NoConfiguration { path: PathBuf, cause: std::io::Error },
    #[error("{0}")]
    Configuration(String),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("interrupted; what was measured is kept, and the same command resumes the study")]
    Interrupted(#[from] Interrupted),
}

/// Why a section ends early.
#[derive(Debug)]
pub(crate) enum Stop {
    Unavailable(String),
    Failed(String),
    /// This ends the whole study.
    Error(StudyError),
}

impl From<Interrupted> for Stop {
    fn from(cause: Interrupted) -> Self {
        Self::Error(cause.into())
    }
}

impl From<WriteError> for Stop {
    fn from(cause: WriteError) -> Self {
        Self::Error(cause.into())
    }
}

/// For a step that a section can do without: its result or the reason, unless the study must end.
pub(crate) fn attempt<T>(result: Result<T, Stop>) -> Result<Result<T, String>, Stop> {
    match result {
        Err(Stop::Unavailable(reason) | Stop::Failed(reason)) => Ok(Err(reason)),
        other => other.map(Ok),
    }
}

/// Takes the packages' names in Debian and in Fedora.
pub(crate) fn require(tool: &str, debian: &str, fedora: &str) -> Result<(), Stop> {
    stridescope_tracer::find_program(tool.as_ref()).map(drop).map_err(|_| {
        Stop::Unavailable(
            Problem::needs_packages(&format!("{tool} is not installed"), debian, fedora).to_string(),
        )
    })
}

/// Ends the section unless the plan has `what` it needs.
pub(crate) fn needs(is_there: bool, what: &str) -> Result<(), Stop> {
    is_there.then_some(()).ok_or_else(|| Stop::Unavailable(format!("it needs {what}")))
}

pub(crate) fn mpi_compiler() -> Result<PathBuf, Stop> {
    stridescope_tracer::mpi_compiler().map_err(|problem| Stop::Unavailable(problem.to_string()))
}
