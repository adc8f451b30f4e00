//! Hands a signal back to the main thread, for which the kernel meant it.
//!
//! Any thread that passes through a stop takes its process's pending signals. The main thread's `pause` or `read`
//! would then go on waiting.

use nix::libc::{self, c_int, siginfo_t};
use nix::sys::ptrace::{getsiginfo, setsiginfo};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::inspect::Status;

/// From `kill`, a terminal or an alarm, these are always for the whole process.
const FOR_THE_PROCESS: [c_int; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGWINCH,
];

/// The signals on their way, by process and number.
#[derive(Default)]
pub(super) struct Redirections(FxHashMap<(u32, c_int), siginfo_t>);

impl Redirections {
    /// The thread has stopped to take a signal. Says whether the main thread is to have it instead.
    pub(super) fn takes(&mut self, pid: u32, tid: u32, signal: c_int) -> bool {
        let thread = Pid::from_raw(tid as i32);
        if tid == pid {
            // Otherwise its handler would be told that the tracer sent it.
            self.0.remove(&(pid, signal)).iter().for_each(|sent| _ = setsiginfo(thread, sent));
            return false;
        }
        let is_for_main = |sent: &siginfo_t| {
            FOR_THE_PROCESS.contains(&signal)
                && [libc::SI_USER, libc::SI_KERNEL].contains(&sent.si_code)
                && Status::of(pid, pid).can_take(signal)
        };
        let Some(sent) = getsiginfo(thread).ok().filter(is_for_main) else { return false };
        // SAFETY: the call takes no pointer.
        let is_sent = unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, signal) } == 0;
        self.0.extend(is_sent.then_some(((pid, signal), sent)));
        is_sent
    }
}
