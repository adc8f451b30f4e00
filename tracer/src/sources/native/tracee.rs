//! The ptrace requests for a stopped thread. nix knows no real-time signals, so those that carry one bypass it.

use nix::libc;

/// x86-64's `user_regs_struct`.
#[derive(Clone, Copy)]
pub(super) struct Registers(pub(super) [u64; 27]);

pub(super) fn request(request: u32, tid: u32, address: usize, data: usize) -> bool {
    // SAFETY: the only pointer ever passed is that of `Registers::transfer`, which outlives the call.
    unsafe { libc::ptrace(request as _, tid, address, data) == 0 }
}

/// A system call.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) number: i64,
    pub(super) arguments: [u64; 6],
}

impl Registers {
    const RAX: usize = 10;
    /// The number of the system call that the thread is in, or -1.
    const ORIG_RAX: usize = 15;
    const RIP: usize = 16;
    const RSP: usize = 19;
    const ARGUMENTS: [usize; 6] = [14, 13, 12, 7, 9, 8];
    const SYSCALL: [u8; 2] = [0x0f, 0x05];

    fn transfer(&mut self, direction: u32, tid: u32) -> bool {
        let mut room = libc::iovec { iov_base: self.0.as_mut_ptr().cast(), iov_len: size_of_val(&self.0) };
        let address = (&raw mut room).expose_provenance();
        request(direction, tid, libc::NT_PRSTATUS as usize, address) && room.iov_len == size_of_val(&self.0)
    }

    /// `None` in a 32-bit process.
    pub(super) fn of(tid: u32) -> Option<Self> {
        let mut registers = Self([0; 27]);
        registers.transfer(libc::PTRACE_GETREGSET as _, tid).then_some(registers)
    }

    pub(super) fn store(mut self, tid: u32) {
        self.transfer(libc::PTRACE_SETREGSET as _, tid);
    }

    pub(super) fn call(&self) -> Call {
        Call { number: self.0[Self::ORIG_RAX] as i64, arguments: Self::ARGUMENTS.map(|index| self.0[index]) }
    }

    pub(super) fn instruction_address(&self) -> u64 {
        self.0[Self::RIP]
    }

    pub(super) fn stack_pointer(&self) -> u64 {
        self.0[Self::RSP]
    }

    pub(super) fn result(&self) -> i64 {
        self.0[Self::RAX] as i64
    }

    /// `int 0x80` has other numbers.
    pub(super) fn is_after_syscall_instruction(&self, tid: u32) -> bool {
        super::inspect::memory(tid, self.0[Self::RIP].wrapping_sub(2), 2) == Self::SYSCALL
    }

    pub(super) fn with_result(mut self, result: i64) -> Self {
        self.0[Self::RAX] = result as u64;
        self
    }

    pub(super) fn with_number(mut self, number: i64) -> Self {
        self.0[Self::ORIG_RAX] = number as u64;
        self
    }

    /// Steps back to the `syscall` instruction that was just run, to make this call.
    pub(super) fn about_to(mut self, call: Call) -> Self {
        self.0[Self::RIP] -= Self::SYSCALL.len() as u64;
        Self::ARGUMENTS.into_iter().zip(call.arguments).for_each(|(index, value)| self.0[index] = value);
        self.with_result(call.number).with_number(-1)
    }
}
