//! Temporary files that go away however this process ends, `kill -9` included.

use std::fs::{DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// What `ps` shows among a sweeper's arguments.
pub const SWEEPER: &str = "sweeper";

/// A shell that removes a path when its input closes, as it does when this process dies. Dropping it ends the
/// shell, and leaves the path alone.
#[derive(Debug)]
pub(crate) struct Sweeper(Option<Child>);

impl Sweeper {
    /// The path must be absolute. The shell keeps `lock` open until the path is gone. Where no shell starts,
    /// the work goes on without one.
    pub(crate) fn start(path: &Path, lock: Option<File>) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r nothing; command -p rm -rf -- "$1""#, SWEEPER]).arg(path);
        // In a group of its own, it is spared by Ctrl-C and by a kill of the whole job.
        shell.process_group(0).current_dir("/").env_clear();
        shell.stdin(Stdio::piped()).stdout(lock.map_or_else(Stdio::null, Stdio::from)).stderr(Stdio::null());
        Self(shell.spawn().ok())
    }

    /// An input that makes the shell wait for another process too.
    fn leash(&self) -> Option<Stdio> {
        Some(self.0.as_ref()?.stdin.as_ref()?.as_fd().try_clone_to_owned().ok()?.into())
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            _ = shell.kill();
            _ = shell.wait();
        }
    }
}

/// A private folder, removed with all that it holds.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    sweeper: Sweeper,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> io::Result<Self> {
        let name = format!("stridescope-{:016x}", RandomState::new().hash_one(std::process::id()));
        let path = std::path::absolute(parent.join(name))?;
        let sweeper = Sweeper::start(&path, None);
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self { path, sweeper })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For a program that reads no input, and keeps all its files here. If it outlives this process, the folder
    /// goes when it ends.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.path).env("TMPDIR", &self.path);
        command.stdin(self.sweeper.leash().unwrap_or_else(Stdio::null));
        command
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.path);
    }
}
