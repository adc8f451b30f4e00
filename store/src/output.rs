//! The right to write one output file.
//!
//! A trace grows under a second name and takes the real one only once it has data. A lock on the file,
//! under either name, keeps a second run away.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::connect::{self, head, is_named, journal_of, with_suffix};
use super::lock::{self, Lock};
use super::replacement::{check_writable, inherit_access};
use super::{WriteError, schema};
use crate::scratch::Sweeper;

/// How long the sweeper of a run that was just killed may take to remove its file.
const SWEEPING: Duration = Duration::from_secs(1);

pub struct Output {
    pub(super) path: PathBuf,
    partial: PathBuf,
    /// Absent once the file has its real name.
    sweeper: Option<Sweeper>,
    /// It holds the lock.
    file: File,
}

/// Only a trace or an empty file may be overwritten, and not a read-only one.
fn check_replaceable(path: &Path) -> Result<(), WriteError> {
    let failed = |error| WriteError::failed(path, error);
    match std::fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(failed(error)),
        Ok(file) if file.is_file() && file.len() == 0 || schema::is_trace(path).map_err(failed)? => {
            check_writable(path).map_err(|_| WriteError::ReadOnly(path.into()))
        }
        Ok(_) => Err(WriteError::NotATrace(path.into())),
    }
}

/// SQLite would remove any file that has the journal's name.
fn check_journal(path: &Path) -> Result<(), WriteError> {
    let (journal, magic) = (journal_of(path), schema::JOURNAL_MAGIC);
    let start = head(&journal, magic.len() as u64);
    let is_journal = start == magic || start.iter().all(|byte| *byte == 0);
    if is_journal { Ok(()) } else { Err(WriteError::NotATrace(journal)) }
}

/// Opens and locks the second name of `target`, which the user calls `path`.
fn lock_partial(target: &Path, path: &Path) -> Result<(PathBuf, File), WriteError> {
    let (failed, deadline) = (|error| WriteError::failed(path, error), Instant::now() + SWEEPING);
    let partial = with_suffix(target, ".partial");
    let mut options = File::options();
    options.write(true).create(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK);
    let mut file = options.open(&partial).map_err(failed)?;
    loop {
        let (lock, opened) = (lock::take(&file), file.metadata().map_err(failed)?);
        match (is_named(&file, &partial), lock) {
            (true, Lock::Free) => return Ok((partial, file)),
            // Runs cannot be kept apart here, so each gets a file of its own, and the last one wins.
            (_, Lock::Unsupported) => {
                drop(file);
                if opened.len() == 0 {
                    _ = std::fs::remove_file(&partial);
                }
                let own =
                    with_suffix(target, &format!(".{:08x}.partial", RandomState::new().hash_one(0) as u32));
                return File::create_new(&own).map(|file| (own, file)).map_err(failed);
            }
            _ if Instant::now() > deadline => return Err(WriteError::InUse(path.into())),
            (true, _) => std::thread::sleep(Duration::from_millis(10)),
            // Its owner has given it the real name.
            (false, _) if opened.nlink() > 0 && is_named(&file, target) => {
                return Err(WriteError::InUse(path.into()));
            }
            (false, _) => file = options.open(&partial).map_err(failed)?,
        }
    }
}

impl Output {
    pub fn claim(path: &Path) -> Result<Self, WriteError> {
        let failed = |error| WriteError::failed(path, error);
        check_replaceable(path)?;
        // A link's target is replaced, not the link.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        check_journal(&target)?;
        let (partial, file) = lock_partial(&target, path)?;
        check_replaceable(&partial)?;
        let sweeper = Some(Sweeper::start(&partial, file.try_clone().ok()));
        file.set_len(0).map_err(failed)?;
        inherit_access(&file, &target);
        let output = Self { path: target, partial, sweeper, file };
        if File::open(&output.path).is_ok_and(|earlier| lock::state(&earlier) == Lock::Taken) {
            return Err(WriteError::InUse(path.into()));
        }
        Ok(output)
    }

    /// Starts from the trace that has the real name.
    pub(super) fn copy_earlier(&self) -> std::io::Result<()> {
        std::io::copy(&mut File::open(&self.path)?, &mut &self.file).map(drop)
    }

    /// A connection to the data, under the name that it has now.
    pub(super) fn connect(&self) -> Result<Connection, Box<dyn std::error::Error>> {
        let path = if self.is_published() { &self.path } else { &self.partial };
        if !is_named(&self.file, path) {
            return Err("it was removed or replaced meanwhile".into());
        }
        Ok(connect::to_write(path, lock::serves_sqlite(&self.file))?)
    }

    pub(super) fn is_published(&self) -> bool {
        self.sweeper.is_none()
    }

    pub(super) fn publish(&mut self) -> Result<(), WriteError> {
        // The traced program may have written a file of that name meanwhile.
        check_replaceable(&self.path)?;
        inherit_access(&self.file, &self.path);
        // SQLite would apply the journal of an earlier, killed run to the new file.
        _ = std::fs::remove_file(journal_of(&self.path));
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
