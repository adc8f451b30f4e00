//! The trace file: its schema, and the only code that runs SQL.

mod read;
mod schema;

pub use read::TraceFile;

use std::path::PathBuf;

/// Why a trace file cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error("cannot open {path}: {cause}; `stridescope trace -o FILE -- PROGRAM` makes a trace")]
    Open { path: PathBuf, cause: std::io::Error },
    #[error("{0} is not a stridescope trace; `stridescope trace -o FILE -- PROGRAM` makes one")]
    Foreign(PathBuf),
    #[error(
        "{path} has format version {found}, and this stridescope reads up to {known}; upgrade stridescope"
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("{0} is being written; try again when that trace has finished")]
    Busy(PathBuf),
    #[error("{path} is damaged ({cause}); copy it again or repeat the trace")]
    Damaged { path: PathBuf, cause: String },
}
