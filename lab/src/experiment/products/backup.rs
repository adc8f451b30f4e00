//! Copies of the files as the user had them.
//!
//! The user may edit a source, and another job may write its log, while a build runs. So a file that is no build
//! product is put back only if it is gone, is a makefile's target, or was rewritten by build after build.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use stridescope_store::scratch::Scratch;

use super::ageing::Ageing;
use super::makefile::is_makefile;
use super::scan::{Kind, Scanner, Stamp, kind_of, stamp_of};
use crate::experiment::build::is_lone_compiler;

const MAX_COPIED_BYTES: u64 = 1 << 30;
/// For the files that no build is known to write.
const MAX_OTHER_BYTES: u64 = 1 << 20;
const MAX_OTHER_COPIES: usize = 5000;

#[derive(Default)]
pub(super) struct Backup {
    scanner: Scanner,
    ageing: Ageing,
    /// A lone compiler does not look at times.
    needs_ageing: bool,
    scratch: Option<Scratch>,
    copied_bytes: u64,
    copies_made: usize,
    /// The user's files, each with its copy if one was made.
    originals: BTreeMap<PathBuf, Option<PathBuf>>,
    /// At the latest scan.
    stamps: BTreeMap<PathBuf, Stamp>,
    /// As each file was last seen.
    kinds: BTreeMap<PathBuf, Kind>,
    builds: usize,
    /// How many builds wrote or removed each file.
    changed: BTreeMap<PathBuf, usize>,
}

/// make goes by the time, so that is copied too.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

fn put_back(saved: &Path, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    // A program that is running cannot be written to, but it can be replaced.
    let partial = path.with_file_name(format!(".stridescope-{}", std::process::id()));
    copy(saved, &partial)
        .and_then(|()| std::fs::rename(&partial, path))
        .inspect_err(|_| _ = std::fs::remove_file(&partial))
}

/// As a log has.
fn has_only_grown(saved: &Path, path: &Path) -> bool {
    let mut start = Vec::new();
    std::fs::read(saved).is_ok_and(|old| {
        let read = File::open(path)
            .and_then(|file| io::copy(&mut io::Read::take(file, old.len() as u64), &mut start));
        read.is_ok() && start == old && path.metadata().is_ok_and(|file| file.len() > old.len() as u64)
    })
}

impl Backup {
    pub(crate) fn new(roots: Vec<PathBuf>, skipped: Option<PathBuf>, build: &str) -> Self {
        let mut backup = Self {
            scanner: Scanner { roots, skipped, levels: None },
            ageing: Ageing::new(build),
            needs_ageing: !is_lone_compiler(build),
            scratch: Scratch::new().ok(),
            ..Self::default()
        };
        backup.read_makefiles();
        backup
    }

    /// The folders that they lead to are guarded too.
    fn read_makefiles(&mut self) {
        let mut read = BTreeSet::new();
        loop {
            self.scanner.levels = None;
            for path in self.scanner.files().into_keys().filter(|path| is_makefile(path)) {
                if kind_of(&path) == Kind::Other && read.insert(path.clone()) {
                    self.ageing.rules.read(&path);
                }
            }
            let roots = &mut self.scanner.roots;
            let known = roots.len();
            for folder in self.ageing.rules.folders.drain(..) {
                // A folder above would bring in all its other projects.
                if !roots.iter().any(|root| folder.starts_with(root) || root.starts_with(&folder)) {
                    roots.push(folder);
                }
            }
            if roots.len() == known {
                return;
            }
        }
    }

    fn is_product(&self, path: &Path) -> bool {
        self.kinds.get(path).is_some_and(|kind| *kind != Kind::Other) || self.ageing.follows_variant(path)
    }

    fn is_target(&self, path: &Path) -> bool {
        self.is_product(path) || self.ageing.rules.making(path).is_some()
    }

    /// The files that have come, gone or changed since the last call: targets first, then the shallowest.
    fn rescan(&mut self) -> Vec<PathBuf> {
        let mut files = self.scanner.files();
        // TMPDIR may lie among the sources.
        files.retain(|path, _| self.scratch.as_ref().is_none_or(|own| !path.starts_with(own.path())));
        let before = std::mem::replace(&mut self.stamps, files);
        let all: BTreeSet<&PathBuf> = before.keys().chain(self.stamps.keys()).collect();
        let differs = |path: &&PathBuf| before.get(*path) != self.stamps.get(*path);
        let mut paths: Vec<PathBuf> = all.into_iter().filter(differs).cloned().collect();
        let present = paths.iter().filter(|path| self.stamps.contains_key(*path));
        self.kinds.extend(present.map(|path| (path.clone(), kind_of(path))));
        paths.sort_by_cached_key(|path| (!self.is_target(path), path.iter().count()));
        paths
    }

    fn save(&mut self, path: &Path, bytes: u64) -> Option<PathBuf> {
        (self.is_target(path) || (bytes <= MAX_OTHER_BYTES && self.copies_made < MAX_OTHER_COPIES))
            .then_some(())?;
        self.copied_bytes = Some(self.copied_bytes + bytes).filter(|all| *all <= MAX_COPIED_BYTES)?;
        self.copies_made += 1;
        let saved = self.scratch.as_ref()?.path().join(self.copies_made.to_string());
        copy(path, &saved).ok().map(|()| saved)
    }

    /// What has changed outside a build is the user's.
    pub(crate) fn before_build(&mut self) {
        for path in self.rescan() {
            self.changed.remove(&path);
            self.originals.remove(&path);
            if let Some(&(_, bytes, ..)) = self.stamps.get(&path) {
                let saved = self.save(&path, bytes);
                self.originals.insert(path, saved);
            }
        }
        if self.needs_ageing {
            let is_removable = |path| self.originals.get(path).is_none_or(Option::is_some);
            self.ageing.apply(self.stamps.keys().map(|path| (path, self.kinds[path], is_removable(path))));
        }
    }

    pub(crate) fn after_build(&mut self) {
        self.ageing.undo();
        self.builds += 1;
        for path in self.rescan() {
            *self.changed.entry(path).or_default() += 1;
        }
    }

    /// Copies a file into `folder`, under a name that is free.
    fn keep(path: &Path, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let free =
            (1..u32::MAX).map(|number| folder.join(format!("{name}.{number}"))).find(|to| !to.exists());
        copy(path, &free.unwrap_or_default())
    }

    /// Returns the files that stay as the builds left them, and the folder with the versions that were replaced
    /// though they may not have been a build's.
    pub(crate) fn restore(&self) -> (Vec<PathBuf>, Option<PathBuf>) {
        let folder = self.scanner.roots.first().map(|root| root.join(".stridescope/overwritten"));
        let (mut left, mut has_kept) = (Vec::new(), false);
        for (path, &count) in &self.changed {
            let is_certain = self.is_target(path) || !path.exists();
            let stays = match self.originals.get(path) {
                _ if stamp_of(path).as_ref() != self.stamps.get(path) => false,
                None => self.is_product(path) && std::fs::remove_file(path).is_err() && path.exists(),
                Some(None) => is_certain,
                Some(Some(saved)) if is_certain => put_back(saved, path).is_err(),
                // Half is enough, since cleaning counts as a build.
                Some(Some(saved)) if count < 2 || 2 * count < self.builds || has_only_grown(saved, path) => {
                    false
                }
                Some(Some(saved)) if std::fs::read(saved).ok() == std::fs::read(path).ok() => {
                    put_back(saved, path).is_err()
                }
                Some(Some(saved)) => {
                    let is_kept = folder.as_ref().is_some_and(|folder| Self::keep(path, folder).is_ok());
                    has_kept |= is_kept;
                    !is_kept || put_back(saved, path).is_err()
                }
            };
            left.extend(stays.then(|| path.clone()));
        }
        (left, folder.filter(|_| has_kept))
    }
}
