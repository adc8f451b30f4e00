//! An exported file or a page that takes its name only once it is whole.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::scratch::Scratch;

const DRAFT: &str = "draft";

/// A failure or a kill before [`Self::finish`] leaves an earlier file as it was. A device, a pipe, a link and a
/// file in a read-only folder cannot be replaced, so they are written directly, from the first write on.
pub struct Replacement {
    path: PathBuf,
    file: Option<File>,
    scratch: Option<Scratch>,
}

impl Replacement {
    pub fn of(path: &Path) -> Self {
        Self { path: path.into(), file: None, scratch: None }
    }

    /// Like [`std::fs::write`].
    pub fn put(path: &Path, text: &str) -> io::Result<()> {
        let mut replacement = Self::of(path);
        replacement.write_all(text.as_bytes())?;
        replacement.finish()
    }

    fn open(&mut self) -> io::Result<File> {
        let earlier = std::fs::symlink_metadata(&self.path).ok();
        let is_plain =
            |file: &std::fs::Metadata| file.is_file() && access(&self.path, AccessFlags::W_OK).is_ok();
        let Some(folder) = self.path.parent().filter(|_| earlier.as_ref().is_none_or(is_plain)) else {
            return File::create(&self.path);
        };
        let scratch = match Scratch::inside(folder) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return File::create(&self.path),
            scratch => self.scratch.insert(scratch?),
        };
        let file = File::create(scratch.path().join(DRAFT))?;
        // Some file systems have no permissions.
        _ = earlier.map(|earlier| file.set_permissions(earlier.permissions()));
        Ok(file)
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        Ok(self.file.insert(file))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file()?;
        self.scratch.iter().try_for_each(|scratch| std::fs::rename(scratch.path().join(DRAFT), &self.path))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
