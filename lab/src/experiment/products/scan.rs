//! Lists the files in the folders of a build, and knows those that only a build writes.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The first scan goes no deeper than the level at which it has seen this many files.
const MAX_ENTRIES: usize = 100_000;
const OBJECT_ENDINGS: [&str; 5] = ["o", "obj", "a", "so", "rlib"];
/// ELF, archives, and LLVM's bitcode.
const OBJECT_MAGIC: [&[u8]; 4] = [b"\x7fELF", b"!<ar", b"!<th", b"BC\xc0\xde"];
/// Where build systems remember the flags.
const STATE_FILES: [&str; 5] =
    ["CMakeCache.txt", "cmake_install.cmake", "config.status", ".ninja_log", ".ninja_deps"];

/// Changes with every write: the inode, the size, and the time of the last write.
pub(super) type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

pub(super) fn stamp_of(path: &Path) -> Option<Stamp> {
    path.symlink_metadata().ok().as_ref().map(stamp)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A program, a library, an object or a precompiled header.
    Compiled,
    /// Another file that only a build writes.
    BuildState,
    Other,
}

pub(super) fn kind_of(path: &Path) -> Kind {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let starts_with = |magics: &[&[u8]]| {
        let mut start = [0; 4];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && magics.iter().any(|magic| start.starts_with(magic))
    };
    let may_be_object =
        OBJECT_ENDINGS.contains(&ending) || path.metadata().is_ok_and(|file| file.mode() & 0o100 != 0);
    // libtool's makefiles know objects and libraries by the `.lo` and `.la` files that describe them.
    if (may_be_object && starts_with(&OBJECT_MAGIC))
        || ["gch", "pch"].contains(&ending)
        || (["lo", "la"].contains(&ending) && path.with_file_name(".libs").is_dir())
    {
        return Kind::Compiled;
    }
    let is_state = match (&*name, ending) {
        _ if STATE_FILES.contains(&&*name) || path.iter().any(|part| part == "CMakeFiles") => true,
        ("Makefile" | "build.ninja", _) => {
            let is_cmakes = path.with_file_name("CMakeFiles").exists() && starts_with(&[b"# CM"]);
            is_cmakes || path.with_file_name(format!("{name}.in")).exists()
        }
        // gfortran compresses its modules.
        (_, "mod" | "smod") => starts_with(&[b"\x1f\x8b"]),
        _ => false,
    };
    if is_state { Kind::BuildState } else { Kind::Other }
}

#[derive(Default)]
pub(super) struct Scanner {
    pub roots: Vec<PathBuf>,
    pub skipped: Option<PathBuf>,
    /// Fixed by the first scan, so that a file is never taken for new because an earlier scan stopped short of it.
    pub levels: Option<usize>,
}

impl Scanner {
    /// Links are not followed, and hidden folders other than libtool's are left out.
    pub(crate) fn files(&mut self) -> BTreeMap<PathBuf, Stamp> {
        let (mut found, mut folders, mut seen) = (BTreeMap::new(), self.roots.clone(), 0);
        for level in 1..=self.levels.unwrap_or(usize::MAX) {
            let listed = std::mem::take(&mut folders).into_iter().flat_map(std::fs::read_dir);
            for entry in listed.flatten().flatten() {
                let (path, name) = (entry.path(), entry.file_name());
                let is_hidden = name.as_encoded_bytes().starts_with(b".") && name != ".libs";
                match entry.metadata() {
                    Ok(file) if file.is_dir() && !is_hidden && Some(&path) != self.skipped.as_ref() => {
                        folders.push(path);
                    }
                    Ok(file) if file.is_file() => _ = found.insert(path, stamp(&file)),
                    _ => {}
                }
                seen += 1;
            }
            if self.levels.is_none() && seen > MAX_ENTRIES {
                self.levels = Some(level);
                break;
            } else if folders.is_empty() {
                break;
            }
        }
        self.levels.get_or_insert(usize::MAX);
        found
    }
}
