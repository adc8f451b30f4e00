//! Joins the files of a run's ranks. One file is open at a time, so memory does not grow with their number.

mod runs;
mod tables;

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::write::{connect, put_run};
use super::{Output, ReadError, TraceFile, WriteError};
use crate::facts::Run;
use runs::Runs;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(
        "{0} names no rank; trace each rank under its launcher: `mpirun -n 4 stridescope trace -o app.%r.db -- ./app`"
    )]
    NoRank(PathBuf),
    #[error("rank {rank} is in both {first} and {second}; give each rank once")]
    Twice { rank: u32, first: PathBuf, second: PathBuf },
    #[error("{first} and {second} come from different runs: {difference}; give the files of one run")]
    DifferentRuns { first: PathBuf, second: PathBuf, difference: &'static str },
    #[error("{0} is both an input and the output, so it is left alone; choose another file with -o")]
    OutputIsInput(PathBuf),
    #[error("{0} is missing or empty, and no other file is there to merge; check the names")]
    Nothing(PathBuf),
    #[error("interrupted; nothing was written")]
    Interrupted,
}

#[derive(Debug)]
pub struct Merged {
    pub run: Run,
    pub rows: u64,
    /// The inputs that were missing or empty, as a rank that died early leaves them.
    pub skipped: Vec<PathBuf>,
}

/// The output is replaced only once all the inputs have been accepted.
pub fn merge(
    inputs: &[PathBuf],
    output: &Path,
    is_interrupted: &dyn Fn() -> bool,
) -> Result<Merged, MergeError> {
    let check = || if is_interrupted() { Err(MergeError::Interrupted) } else { Ok(()) };
    let identity = |path: &Path| std::fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    if identity(output).is_some_and(|own| inputs.iter().any(|input| identity(input) == Some(own))) {
        return Err(MergeError::OutputIsInput(output.into()));
    }
    let mut claimed = Output::claim(output)?;
    let failed = |error: Box<dyn std::error::Error>| WriteError::failed(output, error);
    let db = connect(&claimed).map_err(failed)?;
    let (mut runs, mut skipped) = (Runs::default(), Vec::new());
    for input in inputs {
        check()?;
        let size = std::fs::metadata(input).map(|file| file.is_file().then_some(file.len()));
        if matches!(size.map_err(|error| error.kind()), Ok(Some(0)) | Err(ErrorKind::NotFound)) {
            skipped.push(input.clone());
            continue;
        }
        let file = TraceFile::open(input)?;
        runs.add(&file)?;
        file.snapshot.attach_to(&db)?;
        tables::append(&db, &file).map_err(failed)?;
    }
    check()?;
    let rows = runs.rows;
    let run =
        runs.finish().ok_or_else(|| MergeError::Nothing(inputs.first().cloned().unwrap_or_default()))?;
    put_run(&db, &run).map_err(failed)?;
    drop(db);
    claimed.publish()?;
    Ok(Merged { run, rows, skipped })
}
