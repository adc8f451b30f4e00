//! The exact addresses of the accesses just before and after a sample.
//!
//! The registers are carried forward through the instructions that are sure to follow, and backward through
//! those that are sure to have run. A register that cannot be worked out becomes unknown, with its addresses.

use super::{Registers, STACK_POINTER, SampledCode};
use crate::x86::{Address, Flow, Operand, Operation, Operator, Register};

/// Instructions on each side. More would only repeat the picture of an unrolled loop.
const REACH: usize = 8;
/// So many quick instructions may finish together with a slow one before them.
const SKID: usize = 4;

/// An access that a sample saw.
#[derive(Debug, PartialEq)]
pub struct Sighting {
    pub instruction: usize,
    /// Among the instruction's accesses.
    pub operand: usize,
    pub address: Option<u64>,
}

#[derive(Clone, Copy)]
struct Known([Option<u64>; 16]);

impl Known {
    fn address(&self, address: Address) -> Option<u64> {
        let value =
            |register: Option<Register>| register.map_or(Some(0), |register| self.0[register.number()?]);
        let scaled = value(address.index)?.wrapping_mul(address.scale);
        Some(value(address.base)?.wrapping_add(scaled).wrapping_add(address.displacement))
    }

    fn result(&self, operation: &Operation) -> Option<u64> {
        let value = |input: &Operand| match *input {
            Operand::Register(register) => self.0[register.number()?],
            Operand::Constant(value) => Some(value),
            Operand::Address(address) => self.address(address),
            Operand::Memory => None,
        };
        let values: Vec<u64> = operation.inputs.iter().map(value).collect::<Option<_>>()?;
        match (operation.operator, &values[..]) {
            _ if operation.width_bytes < 8 => None,
            (Operator::Copy | Operator::Add, [only]) => Some(*only),
            (Operator::Add, [left, right]) => Some(left.wrapping_add(*right)),
            (Operator::Subtract, [left, right]) => Some(left.wrapping_sub(*right)),
            (Operator::Multiply, [left, right]) => Some(left.wrapping_mul(*right)),
            (Operator::ShiftLeft, [left, right]) => Some(left << (right % 64)),
            _ => None,
        }
    }

    /// Forgets what the instruction writes, but for its target's value from `solve`, and a step of the stack.
    fn across(self, operation: &Operation, direction: i64, solve: impl Fn(usize) -> Option<u64>) -> Self {
        let mut known = self;
        operation
            .written
            .iter()
            .filter_map(|register| register.number())
            .for_each(|number| known.0[number] = None);
        if let Some(Operand::Register(target)) = operation.target
            && let Some(number) = target.number()
        {
            known.0[number] = solve(number);
        }
        if operation.stack_step_bytes != 0 {
            let step = direction * operation.stack_step_bytes;
            known.0[STACK_POINTER] = self.0[STACK_POINTER].map(|pointer| pointer.wrapping_add_signed(step));
        }
        known
    }

    fn after(self, operation: &Operation) -> Self {
        self.across(operation, 1, |_| self.result(operation))
    }

    /// Only a step, which adds to a register something that does not depend on it, can be undone.
    fn before(self, operation: &Operation) -> Self {
        self.across(operation, -1, |target| {
            let result_from = |value: u64| {
                let mut known = self;
                known.0[target] = Some(value);
                known.result(operation).filter(|_| operation.operator != Operator::ShiftLeft)
            };
            // Wrapping arithmetic of these kinds is a polynomial of at most the second degree.
            let [step, one, two] = [result_from(0)?, result_from(1)?, result_from(2)?];
            (one == step.wrapping_add(1) && two == step.wrapping_add(2))
                .then_some(self.0[target]?.wrapping_sub(step))
        })
    }
}

/// Whether it only copies, adds or compares general-purpose registers.
fn is_quick(operation: &Operation) -> bool {
    matches!(operation.operator, Operator::Copy | Operator::Add | Operator::Subtract | Operator::Compare)
        && operation.accesses.is_empty()
        && operation.width_bytes >= 4
        && operation.read().all(|register| register.number().is_some())
}

impl SampledCode {
    /// The instruction that is sure to have run just before this one.
    fn predecessor(&self, at: usize) -> Option<usize> {
        let previous = at.checked_sub(1).filter(|_| !self.jumps_to.contains_key(&at))?;
        matches!(self.code.instructions[previous].flow(), Flow::Next | Flow::ConditionalJump)
            .then_some(previous)
    }

    /// The instruction that a sample's time belongs to. The CPU takes the interrupt once the instruction that
    /// held it up has finished, so that is the one before, unless it can be interrupted half-way. Stepping and
    /// comparing registers holds nothing up, so their time goes to an access just before them.
    pub fn culprit(&self, next: usize) -> usize {
        if self.code.instructions[next].repeats() {
            return next;
        }
        let in_loop = self.code.in_loop[next];
        let jump = self.jumps_to.get(&next).copied().filter(|from| self.code.in_loop[*from] == in_loop);
        // Where two ways join within a loop, compilers let the likelier one fall through.
        let is_header = in_loop.is_some_and(|index| self.code.header(index) == Some(next));
        let falls_in = |at: &usize| {
            !is_header
                && self.code.instructions[*at].flow() == Flow::Next
                && self.code.in_loop[*at] == in_loop
        };
        let joining =
            next.checked_sub(1).filter(|at| falls_in(at) && !self.code.instructions[*at].is_padding());
        let Some(previous) = self.predecessor(next).or(joining) else { return jump.unwrap_or(next) };
        let mut earlier = std::iter::successors(Some(previous), |at| self.predecessor(*at)).take(1 + SKID);
        let slow = earlier.find(|at| !is_quick(self.code.operation(*at)));
        slow.filter(|at| !self.accesses(*at).is_empty()).unwrap_or(previous)
    }

    /// In the order of execution. `next` is the instruction that the sample stopped before.
    pub fn sightings(&self, next: usize, registers: &Registers) -> Vec<Sighting> {
        let now = Known(registers.map(Some));
        let mut states = Vec::new();
        let mut known = now;
        for at in std::iter::successors(self.predecessor(next), |at| self.predecessor(*at)).take(REACH) {
            // Any instruction might be the target of a jump table.
            known =
                if self.has_jump_table { Known([None; 16]) } else { known.before(self.code.operation(at)) };
            states.push((at, known));
        }
        states.reverse();
        known = now;
        for at in (next..self.code.instructions.len()).take(REACH) {
            states.push((at, known));
            known = known.after(self.code.operation(at));
            if self.code.instructions[at].flow() != Flow::Next {
                break;
            }
        }
        let culprit = self.culprit(next);
        let of_instruction = |(instruction, known): (usize, Known)| {
            self.accesses(instruction).iter().enumerate().map(move |(operand, access)| Sighting {
                instruction,
                operand,
                address: known.address(access.address).filter(|_| access.is_plain),
            })
        };
        let is_sure = |sighting: &Sighting| !self.has_jump_table || sighting.instruction >= next.min(culprit);
        states.into_iter().flat_map(of_instruction).filter(is_sure).collect()
    }
}
