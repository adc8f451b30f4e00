//! The copies of the project. The one in use is moved to one path, so that all build and run alike.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stridescope_analyzer::patch::Patch;
use stridescope_store::scratch::Scratch;
use stridescope_tracer::signals::Interruption;

use super::error::{FixError, copying};
use super::relocation::Relocation;

const LEFT_OUT: [&str; 3] = [".git", ".hg", ".svn"];
const COMPILED: [&str; 14] =
    ["c", "cc", "cpp", "cxx", "c++", "f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "rs"];
/// A larger file is data.
const MAX_BUILD_FILE_BYTES: u64 = 16 << 20;
/// The original's, the best so far, and the one on trial.
const COPIES: u64 = 3;

/// By path, each file's size and the time of its last change.
pub(super) type Listing = BTreeMap<PathBuf, (u64, i64, i64)>;

pub(super) struct Workspace {
    scratch: Scratch,
    pub(super) project: PathBuf,
    /// Of the copy in use: its sources, and the folder for `{exe}`.
    pub(super) sources: PathBuf,
    pub(super) built: PathBuf,
    pub(super) relocation: Relocation,
    /// The files in which the project's path was replaced.
    pub(super) relocated: Vec<PathBuf>,
    /// What each copy has of the changes.
    patches: Vec<Patch>,
    active: usize,
}

fn is_compiled(path: &Path) -> bool {
    path.extension().is_some_and(|own| COMPILED.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Everything in a folder, each after its own folder.
fn entries(folder: &Path, skipped: &Path) -> Result<Vec<(PathBuf, Metadata)>, FixError> {
    let (mut all, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(next) = pending.pop() {
        for entry in fs::read_dir(&next).map_err(copying(&next))?.flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let Some(about) =
                entry.metadata().ok().filter(|_| path != skipped && !LEFT_OUT.iter().any(|own| name == *own))
            else {
                continue;
            };
            pending.extend(about.is_dir().then(|| path.clone()));
            all.push((path, about));
        }
    }
    Ok(all)
}

/// Keeps its time, by which `make` goes.
fn copy_file(from: &Path, to: &Path, about: &Metadata, relocation: Option<&Relocation>) -> io::Result<bool> {
    let bytes =
        relocation.filter(|_| about.len() < MAX_BUILD_FILE_BYTES).map(|_| fs::read(from)).transpose()?;
    let moved = bytes.filter(|own| memchr::memchr(0, own).is_none()).and_then(|own| relocation?.of(&own));
    _ = fs::remove_file(to);
    moved.as_ref().map_or_else(|| fs::copy(from, to).map(drop), |own| fs::write(to, own))?;
    fs::set_permissions(to, PermissionsExt::from_mode(about.mode() | 0o600))?;
    File::open(to)?.set_modified(about.modified()?).map(|()| moved.is_some())
}

impl Workspace {
    pub(super) fn new(project: &Path, interruption: &Interruption) -> Result<Self, FixError> {
        let scratch = Scratch::new().map_err(copying(project))?;
        let root = scratch.path().canonicalize().map_err(copying(project))?;
        let is_plain =
            |own: &&str| own.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        let name = project.file_name().and_then(|own| own.to_str()).filter(is_plain).unwrap_or("project");
        let (sources, built) = (root.join("now/in").join(name), root.join("now/out"));
        let (relocation, all) = (Relocation::new(project, &sources), entries(project, &root)?);
        let bytes = COPIES * all.iter().map(|(_, about)| about.blocks() * 512).sum::<u64>();
        if nix::sys::statvfs::statvfs(&root)
            .is_ok_and(|own| own.blocks_available() * own.fragment_size() < bytes)
        {
            return Err(FixError::Refused(format!(
                "the copies of this folder need {} MiB, more than {} has free; start in the project's own folder, or set TMPDIR",
                bytes >> 20,
                std::env::temp_dir().display()
            )));
        }
        fs::create_dir_all(&sources).map_err(copying(project))?;
        let mut own = Self {
            scratch,
            project: project.into(),
            sources,
            built,
            relocation,
            relocated: Vec::new(),
            patches: vec![Patch::default()],
            active: 0,
        };
        for (path, about) in all {
            interruption.check()?;
            let is_moved = own.take(&path, &about).map_err(copying(&path))?;
            own.relocated.extend(path.strip_prefix(project).ok().filter(|_| is_moved).map(Path::to_owned));
        }
        // What was built before has the original's paths in its debug information.
        own.touch_sources().map(|()| own)
    }

    /// Copies one entry of the project, and says whether it named that.
    fn take(&self, path: &Path, about: &Metadata) -> io::Result<bool> {
        let in_copy = |own: &Path| {
            own.strip_prefix(&self.project).map_or(own.to_owned(), |rest| self.sources.join(rest))
        };
        if about.is_dir() {
            fs::create_dir(in_copy(path))?;
        } else if about.is_symlink() {
            let target = path.canonicalize().or_else(|_| fs::read_link(path))?;
            symlink(in_copy(&target), in_copy(path))?;
        } else if about.is_file() {
            return copy_file(path, &in_copy(path), about, Some(&self.relocation));
        }
        Ok(false)
    }

    fn now(&self) -> PathBuf {
        self.built.parent().unwrap_or(&self.built).into()
    }

    fn touch_sources(&self) -> Result<(), FixError> {
        let all = entries(&self.sources, Path::new(""))?;
        let mut sources = all.iter().filter(|(path, about)| about.is_file() && is_compiled(path));
        sources.try_for_each(|(path, _)| {
            File::open(path).and_then(|own| own.set_modified(SystemTime::now())).map_err(copying(path))
        })
    }

    /// A file as it was copied, whatever the user has made of it since.
    pub(super) fn original(&self, name: &Path) -> io::Result<Vec<u8>> {
        let home = if self.active == 0 { self.now() } else { self.file("0") };
        let copied =
            fs::read(home.join(self.sources.strip_prefix(self.now()).unwrap_or(&self.sources)).join(name))?;
        let present = fs::read(self.project.join(name)).ok();
        Ok(present.filter(|own| self.relocation.of(own).as_ref() == Some(&copied)).unwrap_or(copied))
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(super) fn enter(&mut self, copy: usize) -> Result<(), FixError> {
        if copy != self.active {
            let [parked, wanted] = [self.active, copy].map(|own| self.file(&own.to_string()));
            fs::rename(self.now(), parked)
                .and_then(|()| fs::rename(wanted, self.now()))
                .map_err(copying(&self.project))?;
            self.active = copy;
        }
        Ok(())
    }

    /// Another copy, with all that was built in this one.
    pub(super) fn duplicate(&mut self, copy: usize) -> Result<usize, FixError> {
        self.enter(copy)?;
        let (now, new) = (self.now(), self.file(&self.patches.len().to_string()));
        fs::create_dir(&new).map_err(copying(&self.project))?;
        for (path, about) in entries(&now, Path::new(""))? {
            let to = new.join(path.strip_prefix(&now).unwrap_or(&path));
            match about.file_type() {
                kind if kind.is_dir() => fs::create_dir(to),
                kind if kind.is_symlink() => fs::read_link(&path).and_then(|target| symlink(target, to)),
                kind if kind.is_file() => copy_file(&path, &to, &about, None).map(drop),
                _ => Ok(()),
            }
            .map_err(copying(&path))?;
        }
        self.patches.push(self.patches[copy].clone());
        Ok(self.patches.len() - 1)
    }

    /// Gives the copy in use these changes, and no others.
    pub(super) fn write(&mut self, patch: &Patch) -> Result<(), FixError> {
        let old = std::mem::replace(&mut self.patches[self.active], patch.clone());
        let undone = old
            .files
            .iter()
            .filter(|(name, _)| !patch.files.contains_key(*name))
            .map(|(name, own)| (name, &own.original));
        let done = patch
            .files
            .iter()
            .filter(|(name, own)| old.files.get(*name).is_none_or(|old| old.current != own.current));
        let mut has_header = false;
        for (name, bytes) in undone.chain(done.map(|(name, own)| (name, &own.current))) {
            fs::write(self.sources.join(name), self.relocation.of(bytes).as_ref().unwrap_or(bytes))
                .map_err(copying(name))?;
            has_header |= !is_compiled(name);
        }
        // Many makefiles do not know which headers a source includes.
        if has_header { self.touch_sources() } else { Ok(()) }
    }

    pub(super) fn listing(&self) -> Result<Listing, FixError> {
        let all = entries(&self.now(), Path::new(""))?.into_iter();
        let stamp = |about: &Metadata| {
            if about.is_dir() { (0, 0, 0) } else { (about.len(), about.ctime(), about.ctime_nsec()) }
        };
        Ok(all.map(|(path, about)| (path, stamp(&about))).collect())
    }

    /// Takes back what a run has written or removed, so that the next finds the same.
    pub(super) fn undo(&self, before: &Listing, after: &Listing) {
        for path in after.keys().rev().filter(|own| !before.contains_key(*own)) {
            _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
        for path in before.keys().filter(|own| before.get(*own) != after.get(*own)) {
            let original = path.strip_prefix(&self.sources).map(|own| self.project.join(own));
            original
                .iter()
                .for_each(|own| _ = own.symlink_metadata().and_then(|about| self.take(own, &about)));
        }
    }
}
