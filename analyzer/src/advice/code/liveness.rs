//! Whether the code after a loop reads what the loop leaves in a variable.

use std::ops::Range;

use rustc_hash::FxHashSet;
use stridescope_program::x86::{Flow, Operand, Operation, Register};

use super::Code;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Read {
    No,
    /// It may be an argument, a result, or part of something whose address was taken.
    May,
    Must,
}

impl Code<'_> {
    /// `meets` says how an instruction reads the variable, and whether its value ends there.
    fn search(&self, start: usize, meets: impl Fn(usize, &Operation) -> (Read, bool)) -> Read {
        let (mut pending, mut seen, mut found) = (vec![start], FxHashSet::default(), Read::No);
        while let Some(at) = pending.pop().filter(|_| found < Read::Must) {
            let (read, ends) = meets(at, self.operation(at));
            found = found.max(read);
            pending.extend(
                self.successors(at).filter(|to| !ends && !self.leads_to_failure(*to) && seen.insert(*to)),
            );
        }
        found
    }

    pub(super) fn register_read_from(&self, start: usize, register: Register) -> Read {
        let is_argument =
            Register::INTEGER_ARGUMENTS.contains(&register) || Register::FLOAT_ARGUMENTS.contains(&register);
        self.search(start, |_, operation| {
            let leaves =
                operation.instruction.jump_target().is_some_and(|target| self.index_of(target).is_none());
            let may_read = match operation.instruction.flow() {
                Flow::Return => Register::RESULTS.contains(&register),
                Flow::Call => is_argument,
                Flow::IndirectJump => true,
                _ => leaves && is_argument,
            };
            let read = match operation.read().any(|own| own == register) {
                true if operation.stack_step_bytes == 0 => Read::Must,
                is_pushed if is_pushed || may_read => Read::May,
                _ => Read::No,
            };
            // After a call, code reads other registers only if the callee keeps them.
            let is_call = operation.instruction.flow() == Flow::Call;
            (
                read,
                if is_call {
                    Register::RESULTS.contains(&register)
                } else {
                    operation.written.contains(&register)
                },
            )
        })
    }

    /// For the bytes of the frame that an instruction stores to.
    pub(super) fn frame_read_from(&self, start: usize, store: usize) -> Read {
        let access = self.operation(store).accesses[0];
        // An inlined callee's variables end with it.
        if self.frame(store) > self.frame(start) {
            return Read::No;
        }
        let Some(bytes) = access.named_bytes() else { return Read::Must };
        let is_pointed_at = (0..self.instructions.len())
            .filter(|at| self.executions(*at) > 0 && self.frame(*at) == self.frame(store))
            .flat_map(|at| &self.operation(at).inputs)
            .any(|input| {
                matches!(input, Operand::Address(own) if own.base == access.address.base)
                    || *input == Operand::Register(Register::STACK_POINTER)
                        && access.address.base == Some(Register::STACK_POINTER)
            });
        let read = self.search(start, |at, operation| {
            let own = operation.accesses.first().filter(|_| self.frame(at) == self.frame(store));
            let own = own.and_then(|own| own.named_bytes()).unwrap_or_default();
            let overlaps = |other: &Range<u64>| other.start < bytes.end && bytes.start < other.end;
            let is_overwritten = operation.stores() && own.start <= bytes.start && bytes.end <= own.end;
            (if operation.loads() && overlaps(&own) { Read::Must } else { Read::No }, is_overwritten)
        });
        read.max(if is_pointed_at { Read::May } else { Read::No })
    }
}
