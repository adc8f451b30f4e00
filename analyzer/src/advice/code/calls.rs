//! The calls that a proof can see through, and those that end the run.

use stridescope_program::binary::names::is_failure;
use stridescope_program::syntax::is_math_function;
use stridescope_program::x86::{Flow, Instruction, Operation, Register};
use stridescope_store::facts::Function;

use super::Code;

const BINARY_MATH: [&str; 7] = ["pow", "atan2", "hypot", "fmod", "fmin", "fmax", "copysign"];
const CONTAINERS: [&str; 4] = ["std::vector<", "std::array<", "std::span<", "std::valarray<"];
const MAX_STEPS_TO_FAILURE: usize = 200;

/// The registers that a function reads, if all that it ran touches only them, its own frame and constants.
fn arguments_of(function: &Function) -> Option<Vec<Register>> {
    let ran = function.instructions.iter().filter(|each| each.executions > 0);
    let operations: Vec<Operation> =
        ran.map(|each| Operation::of(Instruction::at(&each.bytes, each.address))).collect();
    let keeps_frame_pointer = operations.iter().any(|each| {
        each.written == [Register::FRAME_POINTER]
            && each.accesses.is_empty()
            && each.read().eq([Register::STACK_POINTER])
    });
    let is_own = |base| {
        base == Some(Register::STACK_POINTER) || keeps_frame_pointer && base == Some(Register::FRAME_POINTER)
    };
    let is_pure = |each: &Operation| {
        let is_inside =
            |target| function.instructions.binary_search_by_key(&target, |own| own.address).is_ok();
        let is_constant = each.instruction.static_address().is_some()
            && !each.stores()
            && each.written.iter().all(|own| own.number().is_none());
        !matches!(each.instruction.flow(), Flow::Call | Flow::IndirectJump | Flow::Other)
            && each.instruction.jump_target().is_none_or(is_inside)
            && (is_constant || each.accesses.iter().all(|access| is_own(access.address.base)))
    };
    // A register that it has set before, in the order of its code, is taken to be no argument.
    let is_read = |register: &Register| {
        let reads = |each: &Operation| each.read().any(|own| own == *register);
        let sets = |each: &Operation| each.written.contains(register);
        let entry = operations.iter().take_while(|each| each.instruction.flow() == Flow::Next);
        entry
            .clone()
            .find(|each| reads(each) || sets(each))
            .map_or_else(|| operations.iter().any(reads), reads)
    };
    let arguments = Register::INTEGER_ARGUMENTS.into_iter().chain(Register::FLOAT_ARGUMENTS).filter(is_read);
    operations.iter().all(is_pure).then(|| arguments.collect())
}

/// The same for a function of a standard library, by its name.
pub(in crate::advice) fn known_arguments(callee: &str) -> Option<Vec<Register>> {
    if is_math_function(callee) {
        let is_binary = BINARY_MATH.iter().any(|name| callee.starts_with(name));
        return Some(Register::FLOAT_ARGUMENTS[..=usize::from(is_binary)].into());
    }
    CONTAINERS.iter().find(|name| callee.starts_with(*name))?;
    let arguments = [("::operator[]", 2), ("::at", 2), ("::size", 1), ("::data", 1)];
    let (_, count) = arguments.iter().find(|(end, _)| callee.ends_with(end))?;
    Some(Register::INTEGER_ARGUMENTS[..*count].into())
}

impl Code<'_> {
    pub(in crate::advice) fn callee(&self, at: usize) -> Option<&str> {
        self.function.instructions[at].callee.as_deref()
    }

    /// For a call that writes no memory, and reads none that a kernel writes: the registers of its arguments.
    pub(in crate::advice) fn pure_arguments(&self, at: usize) -> Option<Vec<Register>> {
        if let Some(arguments) = known_arguments(self.callee(at)?) {
            return Some(arguments);
        }
        let target = self.instructions[at].branch_target()?;
        let is_target = |other: &&Function| {
            other.process == self.function.process
                && other.instructions.first().is_some_and(|first| first.address == target)
        };
        arguments_of(self.facts.functions.iter().find(is_target)?)
    }

    /// Whether code goes straight to a call of `sqrt`, as it does to set `errno` for a negative number.
    pub(in crate::advice) fn sets_errno(&self, start: usize) -> bool {
        let end = (start..self.instructions.len()).find(|at| self.instructions[*at].flow() != Flow::Next);
        end.and_then(|at| self.callee(at)).is_some_and(|name| ["sqrt", "sqrtf"].contains(&name))
    }

    /// Whether code that never ran can only end the run, as after a failed bounds check.
    pub(in crate::advice) fn leads_to_failure(&self, start: usize) -> bool {
        let (mut pending, mut steps) = (vec![start], 0..MAX_STEPS_TO_FAILURE);
        while let Some(at) = pending.pop() {
            if self.executions(at) > 0
                || steps.next().is_none()
                || matches!(self.instructions[at].flow(), Flow::Return | Flow::IndirectJump)
            {
                return false;
            }
            // What has no successor is a trap, or a jump to the function's cold part.
            if !self.callee(at).is_some_and(is_failure) {
                pending.extend(self.successors(at));
            }
        }
        true
    }
}
