//! The C library's entry code.

use iced_x86::{Mnemonic, Register};

use super::Instruction;

/// `main`, and the target of the call that runs it if that is direct, from the instructions of `_start`.
pub(crate) fn main_and_its_caller(mut code: impl Iterator<Item = Instruction>) -> Option<(u64, Option<u64>)> {
    let clears_frame =
        |first: &Instruction| first.0.mnemonic() == Mnemonic::Xor && first.0.op0_register() == Register::EBP;
    code.by_ref().take(2).find(clears_frame)?;
    let load = code.find(|each| each.0.op0_register().full_register() == Register::RDI)?;
    let call = code.next().filter(|next| next.0.mnemonic() == Mnemonic::Call)?;
    Some((load.mentioned_address()?, call.branch_target()))
}
