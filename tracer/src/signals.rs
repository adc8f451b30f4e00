//! Ctrl-C and its kin as an error value, so that a trace is finished, children are ended and folders are removed.
//!
//! One handler notes each signal and wakes [`wait`] through a socket (the self-pipe trick). A handler, unlike a
//! signal mask, covers the threads that are already running, and is not inherited by the programs that they start.

use std::ffi::c_void;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::unistd::Pid;

const FATAL: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

/// The latest of [`FATAL`], or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);
/// A bit for each signal that [`relay_to`] has not seen: those that a process sent, and those from the terminal.
static PENDING: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
/// The handler writes to the first, and [`wait`] reads the second.
static WAKE_UP: OnceLock<[UnixStream; 2]> = OnceLock::new();
/// The number of live guards, and the actions that the first one replaced.
static GUARDS: Mutex<(usize, Vec<(Signal, SigAction)>)> = Mutex::new((0, Vec::new()));

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted {
    signal: i32,
}

impl Interrupted {
    /// 128 plus the signal, as in a shell.
    pub fn exit_code(self) -> u8 {
        128 + self.signal as u8
    }
}

/// While one lives, a signal that would end this process is only noted, and a write past `ulimit -f` fails as on a
/// full disk. Hold one for as long as there is something to finish or clean up.
#[derive(Debug)]
pub struct Interruption(());

extern "C" fn note(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    if FATAL.iter().any(|fatal| *fatal as i32 == signal) {
        RECEIVED.store(signal, SeqCst);
        // SAFETY: the kernel passes the signal's description.
        let is_from_terminal = unsafe { (*info).si_code } == libc::SI_KERNEL;
        PENDING[usize::from(is_from_terminal)].fetch_or(1 << signal, SeqCst);
    }
    let error = Errno::last_raw();
    _ = WAKE_UP.get().map(|[sender, _]| (&*sender).write(&[0]));
    Errno::set_raw(error);
}

/// Returns the action that it replaces. An ignored signal, such as SIGHUP under `nohup`, stays ignored.
pub(crate) fn handle(signal: Signal) -> Option<SigAction> {
    let action = SigAction::new(SigHandler::SigAction(note), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: all zeros is a valid action, which the first call only fills in. The handler uses atomics and makes
    // one system call.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut current);
        (current.sa_sigaction != libc::SIG_IGN).then(|| sigaction(signal, &action).ok())?
    }
}

impl Interruption {
    pub fn catch() -> Self {
        let mut guards = GUARDS.lock().unwrap_or_else(PoisonError::into_inner);
        if guards.0 == 0 {
            RECEIVED.store(0, SeqCst);
            PENDING.iter().for_each(|signals| signals.store(0, SeqCst));
            // Without the socket, a wait may only last until its limit.
            if let Ok(ends) = UnixStream::pair().map(<[_; 2]>::from)
                && ends.iter().all(|end| end.set_nonblocking(true).is_ok())
            {
                _ = WAKE_UP.set(ends);
            }
            let signals = FATAL.into_iter().chain([Signal::SIGXFSZ]);
            guards.1 = signals.filter_map(|signal| Some((signal, handle(signal)?))).collect();
        }
        guards.0 += 1;
        Self(())
    }

    /// Acts as if Ctrl-C had come from the terminal, or SIGTERM where that is ignored. The caller sends the
    /// returned signal to the program's processes.
    pub fn trigger(&self) -> Signal {
        let guards = GUARDS.lock().unwrap_or_else(PoisonError::into_inner);
        let signal = guards.1.first().map_or(Signal::SIGTERM, |(caught, _)| *caught);
        RECEIVED.store(signal as i32, SeqCst);
        PENDING[1].fetch_or(1 << signal as i32, SeqCst);
        signal
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        if is_interrupted() { Err(Interrupted { signal: RECEIVED.load(SeqCst) }) } else { Ok(()) }
    }
}

impl Drop for Interruption {
    fn drop(&mut self) {
        let mut guards = GUARDS.lock().unwrap_or_else(PoisonError::into_inner);
        guards.0 -= 1;
        if guards.0 == 0 {
            for (signal, action) in guards.1.drain(..) {
                // SAFETY: this is the action that was in place before.
                _ = unsafe { sigaction(signal, &action) };
            }
        }
    }
}

pub(crate) fn is_interrupted() -> bool {
    RECEIVED.load(SeqCst) != 0
}

/// Waits until an input can be read or a signal has come. Says which inputs can, and whether a signal has. Only one
/// thread at a time is sure to be woken.
pub(crate) fn wait(inputs: &[BorrowedFd], limit: Duration) -> (Vec<bool>, bool) {
    let receiver = WAKE_UP.get().map(|[_, receiver]| receiver);
    let all = inputs.iter().copied().chain(receiver.map(AsFd::as_fd));
    let mut waits: Vec<PollFd> = all.map(|input| PollFd::new(input, PollFlags::POLLIN)).collect();
    let was_cut_short = ppoll(&mut waits, Some(limit.into()), None).is_err();
    let mut ready: Vec<bool> = waits.iter().map(|wait| wait.any().unwrap_or(true)).collect();
    let woken = receiver.filter(|_| ready.pop() == Some(true) || was_cut_short);
    (ready, woken.is_some_and(|mut receiver| receiver.read(&mut [0; 64]).is_ok()))
}

/// Passes on the signals that have come since the last call. The terminal's reach the program by themselves, unless
/// they came before it had started.
pub(crate) fn relay_to(program: Option<Pid>, is_new: bool) {
    let [sent, from_terminal] = PENDING.each_ref().map(|signals| signals.swap(0, SeqCst));
    let due = if is_new { sent | from_terminal } else { sent };
    for signal in FATAL.into_iter().filter(|signal| due & 1 << *signal as i32 != 0) {
        _ = program.map(|program| kill(program, signal));
    }
}
