//! What a loop does that the trace cannot see through: calls, atomics and exits that depend on data.

use stridescope_program::x86;

use crate::advice::code::{Code, Flow, Source, Variable, is_pure_call};

/// Parts of the names of functions that end a run, as after a failed bounds check.
const FAILURES: [&str; 8] = ["panic", "fail", "abort", "throw", "error", "exit", "stop", "assert"];
const MAX_STEPS_TO_FAILURE: usize = 40;

/// The instruction, and what it does, to follow the words "the loop".
pub(super) fn in_loop(code: &Code, loop_index: usize, flow: &Flow) -> Option<(usize, String)> {
    code.executed_in(loop_index).find_map(|instruction| {
        let operation = &code.operations[instruction];
        let decoded = &operation.instruction;
        let hazard = match code.function.instructions[instruction].callee.as_deref() {
            Some(callee) if is_pure_call(callee) => return None,
            Some(callee) => format!("calls `{callee}`, whose effects were not checked"),
            None if operation.is_call() => "makes a call whose effects were not checked".into(),
            None if decoded.is_atomic() => "makes an atomic access, whose order other threads can see".into(),
            None if decoded.is_invalid() || decoded.flow() == x86::Flow::IndirectJump => {
                "has control flow that could not be followed".into()
            }
            None if decoded.is_string_instruction() => {
                "copies a block of memory, which was not checked".into()
            }
            None if leaves_on_data(code, instruction, loop_index, flow) => {
                "can be left early, depending on the data".into()
            }
            None if keeps_last_match(code, instruction, loop_index, flow) => {
                "keeps a value from the last iteration that meets a condition, and which one is last depends \
                 on the order"
                    .into()
            }
            None => return None,
        };
        Some((instruction, hazard))
    })
}

fn leaves_on_data(code: &Code, instruction: usize, loop_index: usize, flow: &Flow) -> bool {
    code.operations[instruction].is_conditional_jump()
        && code
            .successors(instruction)
            .any(|next| !code.is_in(next, loop_index) && !leads_to_failure(code, next))
        && flow.origins(Source::Instruction(instruction)).instructions().any(|origin| flow.loads(origin))
}

/// A write under a condition on data, to a variable that the loop never reads back but later code does.
fn keeps_last_match(code: &Code, instruction: usize, loop_index: usize, flow: &Flow) -> bool {
    let own = || {
        code.executed_in(loop_index)
            .filter(|each| code.function.instructions[*each].in_loop == Some(loop_index))
    };
    let Some(header) = code.header_of(loop_index) else { return false };
    let is_conditional =
        |each: usize| 100 * u128::from(code.executions(each)) < 99 * u128::from(code.executions(header));
    let tests_data = |each: usize| {
        code.operations[each].is_conditional_jump()
            && flow.origins(Source::Instruction(each)).instructions().any(|origin| flow.loads(origin))
    };
    if code.function.instructions[instruction].in_loop != Some(loop_index)
        || !is_conditional(instruction)
        || code.operations[instruction].is_call()
    {
        return false;
    }
    let is_kept = |variable: Variable| {
        variable != Variable::Register(x86::Register::FLAGS)
            && !flow.carried.contains(&variable)
            && own().all(|each| {
                is_conditional(each) || flow.written_by(code, each).all(|other| other != variable)
            })
            && (matches!(variable, Variable::Slot(_)) || code.is_read_after(loop_index, variable))
    };
    // A value that the loop itself goes on to use is a temporary.
    flow.effects(Source::Instruction(instruction)).instructions().next().is_none()
        && flow.written_by(code, instruction).any(is_kept)
        && own().any(tests_data)
}

fn leads_to_failure(code: &Code, mut at: usize) -> bool {
    for _ in 0..MAX_STEPS_TO_FAILURE {
        let operation = &code.operations[at];
        if code.executions(at) > 0 || operation.is_conditional_jump() {
            return false;
        }
        if operation.is_call() {
            let callee = code.function.instructions[at].callee.as_deref().unwrap_or_default();
            return FAILURES.iter().any(|word| callee.contains(word));
        }
        match code.successors(at).next() {
            Some(next) => at = next,
            // A trap, or a jump to the function's cold part.
            None => return operation.instruction.flow() != x86::Flow::Return,
        }
    }
    false
}
