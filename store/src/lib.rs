//! The trace file: its facts as plain values, its schema, and the only code that runs SQL.

pub mod facts;
pub mod scratch;
pub mod secrets;
pub mod study;

mod amend;
mod columns;
mod connect;
mod insert;
mod lock;
mod merge;
mod output;
mod ranks;
mod read;
mod read_nests;
mod replacement;
mod schema;
mod snapshot;
mod threads;
mod timer;
mod write;

use std::path::{Path, PathBuf};

pub use amend::{add_machine, add_times, add_warning};
pub use merge::{MergeError, Merged, merge};
pub use output::Output;
pub use ranks::add_mpi;
pub use read::TraceFile;
pub use replacement::Replacement;
pub use write::{Database, Id, NewRow, StoredInstruction, known};

/// The `access_type` of a site whose source does not tell loads from stores.
const UNKNOWN_TYPE: &str = "unknown";

/// Whether a file is there and is a trace, of any version.
pub fn is_trace(path: &Path) -> bool {
    schema::is_trace(path).unwrap_or(false)
}

/// What a file of ours holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// Also an imported profile.
    Trace,
    Study,
}

impl Content {
    /// `None` for any other file, and for one that cannot be read.
    pub fn of(path: &Path) -> Option<Self> {
        let is_study = |db: &rusqlite::Connection| {
            let sql = "SELECT EXISTS (SELECT 1 FROM study WHERE key = 'imported_from' AND value = 'null')";
            Ok(db.table_exists(None, "study")? && db.query_row(sql, [], |row| row.get(0))?)
        };
        let is_study = snapshot::peek(path, is_study)?;
        Some(if is_study { Self::Study } else { Self::Trace })
    }
}

/// Why a trace file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot open {path}: {cause}; `stridescope trace -o FILE -- PROGRAM` makes a trace")]
    Open { path: PathBuf, cause: std::io::Error },
    #[error("{0} is not a stridescope trace; `stridescope trace -o FILE -- PROGRAM` makes one")]
    Foreign(PathBuf),
    #[error(
        "{path} has format version {found}, and this stridescope reads up to {known}; upgrade stridescope"
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("{path} has format version {found}, which this stridescope does not read; repeat the trace")]
    Older { path: PathBuf, found: u32 },
    #[error(
        "{path} is unfinished or has an older format, and the copy to read it from cannot be written: {cause}; \
         set TMPDIR to a writable folder with free space"
    )]
    NoRoomToCopy { path: PathBuf, cause: String },
    #[error("{0} is being written; try again when that trace has finished")]
    Busy(PathBuf),
    #[error("{0} was changed while it was being read; try again")]
    Changed(PathBuf),
    #[error(
        "cannot read {path}: {cause}; check its disk, the free memory and the space in TMPDIR, and try again"
    )]
    Unreadable { path: PathBuf, cause: String },
    #[error("{path} is damaged ({cause}); copy it again or repeat the trace")]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{0} holds a study or a profile, but no trace of memory accesses; `stridescope report` shows it, and \
         a study with the section `memory` has a trace"
    )]
    NoTrace(PathBuf),
}

/// Why a trace file cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{0} exists and is not a trace, so it is left alone; choose another file with -o")]
    NotATrace(PathBuf),
    #[error("cannot write {0}: it is read-only, so it is left alone; choose another file with -o")]
    ReadOnly(PathBuf),
    #[error("another run is writing {0}; choose another file with -o, where %p stands for the process id")]
    InUse(PathBuf),
    #[error("cannot write {path}: {cause}; choose a writable folder with free space, using -o")]
    Failed { path: PathBuf, cause: String },
}

impl WriteError {
    fn failed(path: &Path, cause: impl ToString) -> Self {
        Self::Failed { path: path.into(), cause: cause.to_string() }
    }
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
