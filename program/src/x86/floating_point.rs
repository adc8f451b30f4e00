//! Code that uses the x87's 80 bits, or the control and status register.

use iced_x86::Mnemonic::*;
use iced_x86::{MemorySize, OpKind, Register};

use super::Instruction;

const ROUNDING_BITS: u64 = 0x6000;
const EXCEPTION_FLAGS: u64 = 0x3f;
const EXCEPTION_MASKS: u64 = 0x1f80;

#[derive(PartialEq)]
pub(crate) enum Role {
    /// Loads, stores and comparisons do not count: code that only formats a `long double` has those too.
    ExtendedArithmetic,
    SetsControl,
    ReadsStatus,
    SetsX87Control,
    ReadsX87Status,
    /// Stores all 80 bits, as for an argument.
    StoresExtended,
}

pub(crate) fn role(instruction: &Instruction) -> Option<Role> {
    match instruction.0.mnemonic() {
        Fadd | Faddp | Fiadd | Fsub | Fsubp | Fisub | Fsubr | Fsubrp | Fisubr | Fmul | Fmulp | Fimul
        | Fdiv | Fdivp | Fidiv | Fdivr | Fdivrp | Fidivr | Fsqrt | Fsin | Fcos | Fsincos | Fptan | Fpatan
        | Fyl2x | Fyl2xp1 | F2xm1 => Some(Role::ExtendedArithmetic),
        Fild | Fistp | Fisttp if converts_integer(instruction) => Some(Role::ExtendedArithmetic),
        Fstp if instruction.0.memory_size() == MemorySize::Float80 => Some(Role::StoresExtended),
        Ldmxcsr | Vldmxcsr => Some(Role::SetsControl),
        Stmxcsr | Vstmxcsr => Some(Role::ReadsStatus),
        Fldcw => Some(Role::SetsX87Control),
        Fnstsw => Some(Role::ReadsX87Status),
        _ => None,
    }
}

/// Whether an x87 instruction takes or gives an integer of 64 bits.
pub(crate) fn converts_integer(instruction: &Instruction) -> bool {
    instruction.0.memory_size() == MemorySize::Int64
}

#[derive(PartialEq)]
pub(crate) enum ConstantUse {
    Load,
    Factor,
    Divisor,
}

/// The constant that an x87 instruction reads, given the program's bytes at an address.
pub(crate) fn x87_constant<'b>(
    instruction: &Instruction,
    bytes_at: impl FnOnce(u64) -> Option<&'b [u8]>,
) -> Option<(ConstantUse, f64)> {
    let uses = [(Fld, ConstantUse::Load), (Fmul, ConstantUse::Factor), (Fdiv, ConstantUse::Divisor)];
    let (_, how) = uses.into_iter().find(|(mnemonic, _)| *mnemonic == instruction.0.mnemonic())?;
    let bytes = bytes_at(instruction.static_address()?)?;
    match instruction.0.memory_size() {
        MemorySize::Float32 => Some((how, f32::from_le_bytes(*bytes.first_chunk()?).into())),
        MemorySize::Float64 => Some((how, f64::from_le_bytes(*bytes.first_chunk()?))),
        _ => None,
    }
}

/// The constant operand, at its place in the whole register.
fn constant(instruction: &iced_x86::Instruction) -> Option<u64> {
    let is_high =
        matches!(instruction.op0_register(), Register::AH | Register::BH | Register::CH | Register::DH);
    let value = instruction.try_immediate(1).ok()?;
    Some(if is_high { value << 8 | 0xff } else { value } & 0xffff)
}

/// Whether the code after a store of MXCSR picks out its exception flags.
pub(crate) fn tests_flags(after: impl Iterator<Item = Instruction>) -> bool {
    let mut masks = after
        .map(|next| next.0)
        .filter(|next| matches!(next.mnemonic(), And | Or | Test))
        .filter_map(|next| constant(&next).map(|bits| (next.mnemonic(), bits)));
    masks.next().is_some_and(|(mnemonic, bits)| mnemonic != Or && (1..=EXCEPTION_FLAGS).contains(&bits))
}

/// The rounding mode that code sets, judged by the instructions before it.
#[derive(PartialEq)]
pub(crate) enum Mode {
    /// To nearest, or as it was.
    Default,
    Directed,
    Variable,
}

pub(crate) fn mode_of_call(before: &[Instruction]) -> Mode {
    let sets_argument =
        |instruction: &iced_x86::Instruction| instruction.op0_register().full_register() == Register::RDI;
    match before.iter().map(|each| each.0).rfind(sets_argument) {
        Some(set) if set.mnemonic() == Xor && set.op1_register() == set.op0_register() => Mode::Default,
        Some(set) if set.mnemonic() == Mov && constant(&set) == Some(0) => Mode::Default,
        _ => Mode::Directed,
    }
}

pub(crate) fn mode_of_load(before: &[Instruction]) -> Mode {
    let since_store =
        before.rsplit(|earlier| matches!(earlier.0.mnemonic(), Stmxcsr | Vstmxcsr | Call | Ret));
    let (mut mode, mut is_cleared) = (Mode::Default, false);
    for Instruction(instruction) in since_store.take(1).flatten() {
        match (instruction.mnemonic(), constant(instruction)) {
            (Or, Some(bits)) if bits & ROUNDING_BITS != 0 => return Mode::Directed,
            (Mov, Some(bits)) if bits & ROUNDING_BITS != 0 && bits & 0x1fff == EXCEPTION_MASKS => {
                return Mode::Directed;
            }
            (And, Some(bits)) => is_cleared |= bits & ROUNDING_BITS == 0 && bits & EXCEPTION_MASKS != 0,
            (Or | Add | Lea, None) if is_cleared && instruction.op0_kind() == OpKind::Register => {
                mode = Mode::Variable;
            }
            _ => {}
        }
    }
    mode
}
