//! Registers, each at its full width, and the calling convention.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(u8);

const GENERAL: u8 = 16;
const FIRST_MASK: u8 = GENERAL + 32;

impl Register {
    pub const STACK_POINTER: Self = Self(4);
    pub const FRAME_POINTER: Self = Self(5);
    pub const FLAGS: Self = Self(FIRST_MASK + 8);
    /// The x87 registers form a stack, so their names say nothing. They count as one.
    const X87: Self = Self(Self::FLAGS.0 + 1);

    /// rdi, rsi, rdx, rcx, r8 and r9.
    pub const INTEGER_ARGUMENTS: [Self; 6] = [Self(7), Self(6), Self(2), Self(1), Self(8), Self(9)];
    pub const FLOAT_ARGUMENTS: [Self; 8] =
        [Self(16), Self(17), Self(18), Self(19), Self(20), Self(21), Self(22), Self(23)];
    /// rax, rdx, xmm0 and xmm1.
    pub const RESULTS: [Self; 4] = [Self(0), Self(2), Self(16), Self(17)];

    pub(super) fn of(register: iced_x86::Register) -> Option<Self> {
        let number = || register.full_register().number() as u8;
        match register {
            _ if register.is_gpr() => Some(Self(number())),
            _ if register.is_vector_register() => Some(Self(GENERAL + number())),
            _ if register.is_k() => Some(Self(FIRST_MASK + number())),
            _ => (register.is_st() || register.is_mm()).then_some(Self::X87),
        }
    }

    /// By the number that DWARF has for it.
    pub(crate) fn of_dwarf(number: u16) -> Option<Self> {
        const FIRST: [u8; 8] = [0, 2, 1, 3, 6, 7, 5, 4];
        (number < 32).then(|| Self(FIRST.get(usize::from(number)).copied().unwrap_or(number as u8)))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..=Self::X87.0).map(Self)
    }

    /// Its place among all.
    pub(crate) fn ordinal(self) -> usize {
        self.0.into()
    }

    /// Those that a call may change: all but rbx, rsp, rbp and r12 to r15.
    pub(crate) fn caller_saved() -> impl Iterator<Item = Self> {
        Self::all().filter(|each| !matches!(each.0, 3..=5 | 12..=15))
    }

    pub(crate) fn vector_number(self) -> Option<usize> {
        (GENERAL..FIRST_MASK).contains(&self.0).then(|| (self.0 - GENERAL).into())
    }

    /// Of a general-purpose register, in the order of their encoding: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, and
    /// r8 to r15.
    pub fn number(self) -> Option<usize> {
        (self.0 < GENERAL).then_some(self.0.into())
    }
}
