//! A thread's hardware breakpoints, which change no code and which its children do not inherit.

use nix::libc;
use nix::sys::ptrace::getsiginfo;
use nix::unistd::Pid;

use super::tracee::request;

/// Of `u_debugreg` in x86-64's `struct user`.
const REGISTERS_OFFSET: usize = 848;
const CONTROL_REGISTER: usize = 7;

/// The addresses in the four debug registers, with 0 for one that is off.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Breakpoints(pub(super) [u64; 4]);

impl Breakpoints {
    fn control(self) -> u64 {
        (0..).zip(self.0).map(|(index, address)| u64::from(address != 0) << (2 * index)).sum()
    }

    /// The thread must be stopped.
    pub(super) fn change_to(&mut self, wanted: Self, tid: u32) -> std::io::Result<()> {
        let old = std::mem::replace(self, wanted);
        let addresses =
            wanted.0.into_iter().enumerate().filter(|(index, address)| ![0, old.0[*index]].contains(address));
        let control = (wanted.control() != old.control()).then(|| (CONTROL_REGISTER, wanted.control()));
        let set = |(index, value): (usize, u64)| {
            request(libc::PTRACE_POKEUSER as _, tid, REGISTERS_OFFSET + 8 * index, value as usize)
        };
        if addresses.chain(control).all(set) { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    }
}

/// Whether the SIGTRAP that the thread has stopped for comes from one.
pub(super) fn has_hit_one(tid: u32) -> bool {
    getsiginfo(Pid::from_raw(tid as i32)).is_ok_and(|signal| signal.si_code == libc::TRAP_HWBKPT)
}
