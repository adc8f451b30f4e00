//! The right to write one output file.
//!
//! A trace grows under a second name and takes the real one only once it has data. A lock on the file,
//! under either name, keeps a second run away.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{WriteError, schema};
use crate::scratch::Sweeper;

/// How long the sweeper of a run that was just killed may take to remove its file.
const SWEEPING: Duration = Duration::from_secs(1);

pub(crate) struct Output {
    pub(super) path: PathBuf,
    partial: PathBuf,
    /// Absent once the file has its real name.
    sweeper: Option<Sweeper>,
    _lock: File,
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn lock(file: &File, path: &Path) -> Result<(), WriteError> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(WriteError::InUse(path.into())),
        // Some network file systems have no locks, and a trace there is still worth having.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

/// Only a trace or an empty file may be overwritten.
fn check_replaceable(path: &Path) -> Result<(), WriteError> {
    match std::fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(WriteError::failed(path, error)),
        Ok(file) if file.is_file() && file.len() == 0 => Ok(()),
        Ok(_) if schema::is_trace(path).map_err(|error| WriteError::failed(path, error))? => Ok(()),
        Ok(_) => Err(WriteError::NotATrace(path.into())),
    }
}

/// Opens and locks the second name of `path`.
fn lock_partial(partial: &Path, path: &Path) -> Result<File, WriteError> {
    let (failed, deadline) = (|error| WriteError::failed(path, error), Instant::now() + SWEEPING);
    let mut options = File::options();
    options.write(true).create(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK);
    let mut file = options.open(partial).map_err(failed)?;
    loop {
        let is_locked = lock(&file, path).is_ok();
        let opened = file.metadata().map_err(failed)?;
        let has_name = std::fs::metadata(partial).is_ok_and(|named| named.ino() == opened.ino());
        match (has_name, is_locked) {
            (true, true) => return Ok(file),
            _ if Instant::now() > deadline => return Err(WriteError::InUse(path.into())),
            (true, false) => std::thread::sleep(Duration::from_millis(10)),
            (false, _) if opened.nlink() == 0 => file = options.open(partial).map_err(failed)?,
            // Its owner has given it the real name.
            (false, _) => return Err(WriteError::InUse(path.into())),
        }
    }
}

impl Output {
    pub(crate) fn claim(path: &Path) -> Result<Self, WriteError> {
        let failed = |error| WriteError::failed(path, error);
        check_replaceable(path)?;
        // A link's target is replaced, not the link. An absolute path also keeps SQLite from seeing a URI.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        let partial = with_suffix(&target, ".partial");
        let file = lock_partial(&partial, path)?;
        check_replaceable(&partial)?;
        let sweeper = Some(Sweeper::start(&partial, file.try_clone().ok()));
        file.set_len(0).map_err(failed)?;
        let output = Self { path: target, partial, sweeper, _lock: file };
        if let Ok(earlier) = File::open(&output.path) {
            lock(&earlier, path)?;
        }
        Ok(output)
    }

    /// Where the data is now.
    pub(super) fn current_path(&self) -> &Path {
        if self.is_published() { &self.path } else { &self.partial }
    }

    pub(super) fn is_published(&self) -> bool {
        self.sweeper.is_none()
    }

    pub(super) fn publish(&mut self) -> Result<(), WriteError> {
        // The traced program may have written a file of that name meanwhile.
        check_replaceable(&self.path)?;
        // SQLite would apply the journal of an earlier, killed run to the new file.
        _ = std::fs::remove_file(with_suffix(&self.path, "-journal"));
        std::fs::rename(&self.partial, &self.path).map_err(|error| WriteError::failed(&self.path, error))?;
        self.sweeper = None;
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_published() {
            _ = std::fs::remove_file(&self.partial);
        }
    }
}
