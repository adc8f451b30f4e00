//! The files that a program reads, so that a study never resumes on changed ones.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::builds::checksum;
use crate::experiment::Job;

/// Each file's fingerprint, by its path.
pub(crate) type Inputs = BTreeMap<String, String>;

/// A library goes by its bytes, since the build may make it again.
fn fingerprint(path: &Path) -> Option<String> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    Some(match path.file_name()?.to_str()?.split('.').any(|part| part == "so") {
        true => format!("{:08x}", checksum(path)?),
        false => format!("{} bytes at {}.{:09}", file.len(), file.mtime(), file.mtime_nsec()),
    })
}

pub(crate) fn fingerprinted(paths: impl Iterator<Item = PathBuf>) -> Inputs {
    paths.filter_map(|path| Some((path.to_str()?.to_owned(), fingerprint(&path)?))).collect()
}

/// The files that the command names, other than programs. Those that a run leaves as they are, are its inputs.
pub(crate) fn named_by(job: &Job) -> Inputs {
    let words: Vec<String> = shlex::Shlex::new(&job.command()).collect();
    let folder = job.folder.clone().unwrap_or_default();
    let paths = words.iter().flat_map(|word| word.split(['=', '<', ';'])).map(|name| folder.join(name));
    fingerprinted(paths.filter(|path| path.metadata().is_ok_and(|file| file.mode() & 0o111 == 0)))
}

/// Each library's name and file, with links resolved, from the lines `NAME => PATH (ADDRESS)` that `ldd` printed in
/// `folder`.
pub(crate) fn loaded_libraries<'l>(
    listing: &'l str,
    folder: &Path,
) -> impl Iterator<Item = (&'l str, Option<PathBuf>)> {
    let resolved = |place: &str| folder.join(place.rsplit_once(" (")?.0).canonicalize().ok();
    listing
        .lines()
        .filter_map(|line| line.trim().split_once(" => "))
        .map(move |(name, place)| (name, resolved(place)))
}

pub(crate) fn is_unchanged(path: &str, known: &str) -> bool {
    fingerprint(path.as_ref()).is_some_and(|now| now == known)
}

pub(crate) fn is_older(path: &str, time: SystemTime) -> bool {
    std::fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|modified| modified < time)
}

pub(crate) fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
