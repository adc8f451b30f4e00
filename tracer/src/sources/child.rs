//! The traced program as a child process: finding it, starting it, and passing signals on to it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal;
use nix::unistd::{AccessFlags, Pid, access};

use crate::{TraceError, signals};

/// Looks for a program as a shell does.
pub fn find_program(name: &OsStr) -> Result<PathBuf, TraceError> {
    let candidates: Vec<PathBuf> = if name.as_bytes().contains(&b'/') {
        vec![name.into()]
    } else {
        let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        std::env::split_paths(&folders)
            .map(|folder| folder.join(name))
            .filter(|path| path.is_file())
            .collect()
    };
    let runnable =
        |path: &&PathBuf| path.is_file() && access(*path, AccessFlags::X_OK | AccessFlags::R_OK).is_ok();
    if let Some(path) = candidates.iter().find(runnable) {
        return Ok(path.clone());
    }
    let name = name.to_string_lossy().into_owned();
    Err(match candidates.iter().find(|path| path.exists()) {
        Some(path) if path.is_dir() => TraceError::NotRunnable(format!("{name} is a folder; name a program")),
        Some(_) => {
            TraceError::NotRunnable(format!("{name} is not executable and readable; run `chmod +rx` on it"))
        }
        None if Path::new(&name).is_file() => {
            TraceError::NoProgram(format!("{name} is not on the PATH; write ./{name}"))
        }
        None => {
            TraceError::NoProgram(format!("there is no program {name}; check its path, or build it first"))
        }
    })
}

/// Killed when dropped, and when the tracer dies.
pub(super) struct Child {
    process: std::process::Child,
    pub(super) reaped: bool,
}

impl Child {
    pub(super) fn relay_signals(&self) {
        signals::relay_to((!self.reaped).then(|| Pid::from_raw(self.process.id() as i32)), false);
    }

    /// Its end wakes [`signals::wait`].
    pub(super) fn spawn(mut command: Command) -> Result<Self, TraceError> {
        signals::handle(Signal::SIGCHLD);
        let tracer = Pid::this();
        let prepare = move || {
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            // The tracer may have died already.
            if Pid::parent() == tracer { Ok(()) } else { Err(nix::Error::ESRCH.into()) }
        };
        // SAFETY: the closure makes two system calls and allocates nothing.
        let process = unsafe { command.pre_exec(prepare) }
            .spawn()
            .map_err(TraceError::system("start Valgrind or perf"))?;
        signals::relay_to(Some(Pid::from_raw(process.id() as i32)), true);
        Ok(Self { process, reaped: false })
    }

    pub(super) fn try_wait(&mut self) -> Result<Option<ExitStatus>, TraceError> {
        let status = self.process.try_wait().map_err(TraceError::system("wait for the program"))?;
        self.reaped = status.is_some();
        Ok(status)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped {
            _ = self.process.kill();
            _ = self.process.wait();
        }
    }
}
