//! What stops `fix` before it can try anything.

use std::io;
use std::path::{Path, PathBuf};

use stridescope_tracer::signals::Interrupted;

use crate::experiment::TemplateError;

#[derive(Debug, thiserror::Error)]
pub enum FixError {
    #[error("in {0}: {1}")]
    Template(&'static str, TemplateError),
    #[error("cannot copy {0}: {1}; make it readable, or set TMPDIR to a folder with room for the project")]
    Copy(PathBuf, io::Error),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

pub(super) fn copying(path: &Path) -> impl FnOnce(io::Error) -> FixError {
    move |error| FixError::Copy(path.into(), error)
}
