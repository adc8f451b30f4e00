//! The traced program as a child process: finding it, starting it, and passing signals on to it.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{AccessFlags, Pid, access};

use crate::TraceError;

const FATAL: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// Looks for a program as a shell does.
pub(crate) fn find_program(name: &OsStr) -> Result<PathBuf, TraceError> {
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

/// While this lives, signals that would end the tracer are read from a descriptor instead, so that the trace
/// is finished first. Threads started later inherit that.
pub(crate) struct Signals {
    queue: SignalFd,
    original_mask: SigSet,
    pub(super) interrupted: bool,
}

pub(crate) fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros is a valid action, and without a new action the call only fills in the current one.
    unsafe {
        let mut action: nix::libc::sigaction = std::mem::zeroed();
        nix::libc::sigaction(signal as i32, std::ptr::null(), &raw mut action);
        action.sa_sigaction == nix::libc::SIG_IGN
    }
}

fn is_pending(signal: Signal) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    // SAFETY: both calls get a valid set.
    unsafe {
        nix::libc::sigpending(&raw mut pending) == 0
            && nix::libc::sigismember(&raw const pending, signal as i32) == 1
    }
}

impl Signals {
    pub(crate) fn catch() -> nix::Result<Self> {
        // A blocked signal is queued even if it is ignored, as SIGHUP is under `nohup`.
        // With SIGXFSZ blocked, a write past `ulimit -f` fails as on a full disk.
        let others = [Signal::SIGCHLD, Signal::SIGXFSZ];
        let caught: SigSet = FATAL.into_iter().filter(|signal| !is_ignored(*signal)).chain(others).collect();
        let queue = SignalFd::with_flags(&caught, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { queue, original_mask: caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?, interrupted: false })
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// Waits until a descriptor can be read. False if a signal has asked to stop.
    pub(crate) fn wait_for(&mut self, input: BorrowedFd) -> bool {
        while !self.interrupted {
            let mut waits = [input, self.queue.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            _ = poll(&mut waits, PollTimeout::NONE);
            let [is_ready, is_signalled] = waits.map(|wait| wait.any().unwrap_or(true));
            while is_signalled && let Ok(Some(info)) = self.queue.read_signal() {
                self.interrupted |= FATAL.iter().any(|signal| *signal as u32 == info.ssi_signo);
            }
            if is_ready {
                break;
            }
        }
        !self.interrupted
    }

    pub(super) fn relay_to(&mut self, child: &Child) {
        while let Ok(Some(info)) = self.queue.read_signal() {
            let Ok(signal) = Signal::try_from(info.ssi_signo as i32) else { continue };
            if !FATAL.contains(&signal) {
                continue;
            }
            self.interrupted = true;
            // What the terminal sends reaches the program by itself.
            if info.ssi_code != nix::libc::SI_KERNEL && !child.reaped {
                _ = kill(Pid::from_raw(child.process.id() as i32), signal);
            }
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        while let Ok(Some(_)) = self.queue.read_signal() {}
        _ = self.original_mask.thread_set_mask();
    }
}

/// Killed when dropped, and when the tracer dies.
pub(super) struct Child {
    process: std::process::Child,
    pub(super) reaped: bool,
}

impl Child {
    pub(super) fn spawn(mut command: Command, signals: &Signals) -> Result<Self, TraceError> {
        let (mask, tracer) = (signals.original_mask, Pid::this());
        let prepare = move || {
            mask.thread_set_mask()?;
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            // The tracer may have died already.
            if Pid::parent() == tracer { Ok(()) } else { Err(nix::Error::ESRCH.into()) }
        };
        // SAFETY: the closure makes three system calls and allocates nothing.
        let process = unsafe { command.pre_exec(prepare) }
            .spawn()
            .map_err(TraceError::system("start Valgrind or perf"))?;
        // A Ctrl-C that came before the child existed has not reached it.
        for signal in FATAL.into_iter().filter(|signal| is_pending(*signal)) {
            _ = kill(Pid::from_raw(process.id() as i32), signal);
        }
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
