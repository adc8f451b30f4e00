//! One state of a trace file, which stays the same for as long as it is read.
//!
//! A finished trace is only ever replaced, so it is enough to keep it open. One that may still change is copied
//! with its journal, and rolled back to its last commit there. A reader thus never holds a run up, and needs
//! neither locks nor the right to write.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode};

use super::ReadError;
use super::columns::Fault;
use super::connect::{self, head, is_named, journal_of};
use super::lock::{self, Lock};
use super::schema::{self, version};
use crate::scratch::Scratch;

/// Each try is spoilt only by a commit, and those come ever more rarely.
const COPY_TRIES: usize = 20;
/// Without locks, any file may be growing. A larger one is read in place all the same, and watched for changes.
const MAX_PRECAUTION_BYTES: u64 = 256 << 20;

pub(super) struct Snapshot {
    /// As the user gave it.
    name: PathBuf,
    /// The file itself or its copy.
    place: PathBuf,
    file: File,
    stamp: Option<(u64, SystemTime)>,
    /// Still reads the file once another has taken its name.
    first: Mutex<Connection>,
    /// Last, since NFS cannot remove a folder while a file in it is open.
    _copy: Option<Scratch>,
}

fn stamp(file: &File) -> Option<(u64, SystemTime)> {
    file.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

fn has_journal(path: &Path) -> bool {
    head(&journal_of(path), 8) == schema::JOURNAL_MAGIC
}

/// Tells transactions apart: the file's header counts the commits, and a journal's has a random number.
fn transaction(path: &Path) -> (Option<u64>, Vec<u8>, Vec<u8>) {
    (path.metadata().ok().map(|file| file.ino()), head(path, 100), head(&journal_of(path), 28))
}

/// Unlike `fs::copy`, it does not pass on a read-only file's permissions.
fn copy_bytes(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop)
}

/// False if a commit came in between. The journal goes second, so it covers every page that had changed.
fn copy_with_journal(path: &Path, copy: &Path) -> io::Result<bool> {
    let before = transaction(path);
    copy_bytes(path, copy)?;
    File::create(journal_of(copy))?;
    if has_journal(path) {
        match copy_bytes(&journal_of(path), &journal_of(copy)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            copied => copied?,
        }
    }
    Ok(transaction(path) == before)
}

/// Rolls the copy back to its last commit, and brings it to the current format.
fn prepare_copy(copy: &Path) -> rusqlite::Result<()> {
    let mut db = connect::to_write(copy, false)?;
    db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF")?;
    schema::migrate(&mut db)
}

/// Asks a file of any version one question, and copies it only if it is half written.
pub(super) fn peek<T>(path: &Path, ask: impl FnOnce(&Connection) -> Result<T, Fault>) -> Option<T> {
    let path = &path.canonicalize().ok().filter(|path| super::is_trace(path))?;
    match has_journal(path) {
        true => Snapshot::of_copy(path, path).ok()?.read(ask).ok(),
        false => ask(&connect::to_read(path).ok()?).ok(),
    }
}

impl Snapshot {
    pub(super) fn open(name: &Path) -> Result<Self, ReadError> {
        let unopened = |cause| ReadError::Open { path: name.into(), cause };
        if !schema::is_trace(name).map_err(unopened)? {
            return Err(ReadError::Foreign(name.into()));
        }
        // The journal lies beside a link's target.
        let path = &name.canonicalize().map_err(unopened)?;
        let file = File::open(path).map_err(unopened)?;
        let writer = lock::state(&file);
        if writer == Lock::Free && has_journal(path) && lock::serves_sqlite(&file) {
            // A killed run left it. Where this fails, as in a read-only folder, the copy is rolled back.
            _ = connect::to_write(path, true).and_then(|db| version(&db));
        }
        let is_small = stamp(&file).is_some_and(|(bytes, _)| bytes <= MAX_PRECAUTION_BYTES);
        let snapshot = match writer {
            _ if writer == Lock::Taken || has_journal(path) => Self::of_copy(name, path),
            Lock::Unsupported if is_small && let Ok(copied) = Self::of_copy(name, path) => Ok(copied),
            _ => match Self::at(name, path, file, None)? {
                in_place if is_named(&in_place.file, path) && in_place.version()? >= schema::VERSION => {
                    Ok(in_place)
                }
                _ => Self::of_copy(name, path),
            },
        }?;
        match snapshot.version()? {
            schema::VERSION => Ok(snapshot),
            found if found < schema::FIRST_VERSION => Err(ReadError::Older { path: name.into(), found }),
            found => Err(ReadError::Newer { path: name.into(), found, known: schema::VERSION }),
        }
    }

    fn at(name: &Path, place: &Path, file: File, copy: Option<Scratch>) -> Result<Self, ReadError> {
        let stamp = stamp(&file);
        let first = connect::to_read(place).map_err(|error| Fault::from(error).in_file(name))?.into();
        Ok(Self { name: name.into(), place: place.into(), file, stamp, first, _copy: copy })
    }

    fn of_copy(name: &Path, path: &Path) -> Result<Self, ReadError> {
        let no_room =
            |cause: &dyn ToString| ReadError::NoRoomToCopy { path: name.into(), cause: cause.to_string() };
        let folder = Scratch::new().map_err(|error| no_room(&error))?;
        let copy = folder.path().join("copy.db");
        let mut tries = 1;
        while !copy_with_journal(path, &copy).map_err(|error| no_room(&error))? {
            if tries == COPY_TRIES {
                return Err(ReadError::Busy(name.into()));
            }
            tries += 1;
            std::thread::sleep(Duration::from_millis(20));
        }
        prepare_copy(&copy).map_err(|error| match (error.sqlite_error_code(), Fault::Sql(error)) {
            (_, fault) if !fault.blames_file() => no_room(&fault),
            (Some(ErrorCode::DatabaseCorrupt), fault) => fault.in_file(name),
            _ => Fault::invalid("its tables do not fit its version").in_file(name),
        })?;
        Self::at(name, &copy, File::open(&copy).map_err(|error| no_room(&error))?, Some(folder))
    }

    fn version(&self) -> Result<u32, ReadError> {
        self.read(|db| Ok(version(db)?))
    }

    /// Several threads can read at once.
    pub(super) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, ReadError> {
        let own = connect::to_read(&self.place).ok().filter(|_| is_named(&self.file, &self.place));
        let result = match own {
            Some(db) => read(&db),
            None => read(&self.first.lock().unwrap_or_else(PoisonError::into_inner)),
        };
        // Another program has written into it, as `cp` does.
        if stamp(&self.file) != self.stamp {
            return Err(ReadError::Changed(self.name.clone()));
        }
        result.map_err(|fault| fault.in_file(&self.name))
    }

    /// Makes the tables those of the schema `input` in `db`.
    pub(super) fn attach_to(&self, db: &Connection) -> Result<(), ReadError> {
        let attached = db.execute("ATTACH ? AS input", [connect::immutable_uri(&self.place)]);
        if !is_named(&self.file, &self.place) {
            return Err(ReadError::Changed(self.name.clone()));
        }
        attached.map(drop).map_err(|error| Fault::from(error).in_file(&self.name))
    }
}
