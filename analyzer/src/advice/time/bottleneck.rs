//! What sets the time of some code if every access hits.

use stridescope_program::x86::Operator;

use crate::advice::code::{Code, Flow, Work, longest_chain};
use crate::advice::loop_verdict::Bottleneck;

/// A chain of one step of an integer is the loop's own counter.
const COUNTER_CYCLES: f64 = 2.0;

/// Of one iteration, with its kind.
pub(super) fn chain(flow: Option<&Flow>) -> (f64, Bottleneck) {
    let (cycles, operators) = longest_chain(flow);
    let is_sum =
        |own: &Operator| matches!(own, Operator::FloatAdd | Operator::FloatSubtract | Operator::MultiplyAdd);
    let kind = match () {
        () if cycles <= COUNTER_CYCLES => Bottleneck::Instructions,
        () if operators.contains(&Operator::Divide) => Bottleneck::DivisionChain,
        () if operators.iter().any(is_sum) && !operators.contains(&Operator::FloatMultiply) => {
            Bottleneck::SumChain
        }
        () => Bottleneck::DependencyChain,
    };
    (cycles, kind)
}

/// Takes each instruction with the times that it runs, and the cycles of the chain through them all.
pub(super) fn computing(
    code: &Code,
    executed: &[(usize, f64)],
    chain: (f64, Bottleneck),
) -> (f64, Option<Bottleneck>) {
    let total = |counts: &dyn Fn(usize) -> bool| {
        executed.iter().filter(|(at, _)| counts(*at)).map(|(_, times)| times).sum()
    };
    let divides = |at: usize| code.operation(at).operator == Operator::Divide;
    let others = [(Work::cycles_to_divide(total(&divides)), Bottleneck::Divisions), chain];
    let issuing = (Work::cycles_to_issue(code.facts, total(&|_| true)), Bottleneck::Instructions);
    let (cycles, cause) =
        others.into_iter().fold(issuing, |most, own| if own.0 > most.0 { own } else { most });
    (cycles, Some(cause))
}
