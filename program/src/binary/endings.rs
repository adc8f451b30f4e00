//! The calls after which control does not go on.

use super::{Binary, names};
use crate::x86::{Flow, Instruction};

/// A function that only reports a failure is short.
const MAX_BYTES: u64 = 1024;
const UNWINDING: [&str; 3] = ["_Unwind_Resume", "__cxa_rethrow", "alloc::raw_vec::handle_error"];

impl Binary {
    /// `call` is the address of the instruction.
    pub fn never_returns(&self, call: u64) -> bool {
        let target = self.instruction_at(call).and_then(|own| self.function_at(own.branch_target()?));
        let has_no_way_back = target.map(|own| &own.range).is_some_and(|range| {
            let leaves = |own: Instruction| {
                matches!(own.flow(), Flow::Return | Flow::IndirectJump)
                    || own.jump_target().is_some_and(|to| !range.contains(&to))
            };
            range.end - range.start <= MAX_BYTES && !self.instructions(range.clone()).any(leaves)
        });
        has_no_way_back
            || self
                .callee_at(call)
                .is_some_and(|name| names::is_failure(&name) || UNWINDING.contains(&&*name))
    }
}
