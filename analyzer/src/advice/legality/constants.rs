//! Values that a loop seems to carry, though they never change.

use stridescope_program::evolution::{Id, Kind, Variable};
use stridescope_program::x86::Operand;

use crate::advice::code::{Code, Flow};

/// Whether a carried value is a constant that the code only loads again, as after a call. So is a field that the loop never
/// writes, if the source is at hand to show that no variable takes turns between two.
pub(super) fn is_constant(code: &Code, flow: &Flow, id: Id, has_source: bool) -> bool {
    let graph = &flow.graph;
    let Kind::Carried(Variable::Register(register), _) = graph.values[id].kind else { return false };
    let source = |at: usize| {
        let own = code.operation(at);
        let is_fixed =
            own.read().next().is_none() && (!own.loads() || own.instruction.static_address().is_some());
        let field = own
            .accesses
            .first()
            .filter(|own| has_source && own.address.index.is_none() && own.address.base.is_some());
        let field = field
            .filter(|_| own.inputs == [Operand::Memory])
            .map(|own| (own.address.displacement, own.size_bytes));
        ((is_fixed || field.is_some()) && !code.is_call(at))
            .then(|| (own.operator, &own.inputs, own.instruction.static_address(), field))
    };
    let first = code.executed_in(flow.index).map(|at| code.rank(at)).min().unwrap_or(0);
    let earlier =
        (0..code.instructions.len()).filter(|at| code.executions(*at) > 0 && code.rank(*at) < first);
    let start = earlier
        .filter(|at| code.operation(*at).written.contains(&register))
        .max_by_key(|at| code.rank(*at))
        .and_then(source);
    let made_of = graph.ingredients([id]);
    start.is_some()
        && made_of.iter().map(|id| &graph.values[id]).all(|own| match own.kind {
            Kind::Carried(variable, _) => variable == Variable::Register(register),
            Kind::Entry(variable) => {
                variable == Variable::Register(register) || matches!(variable, Variable::Slot(..))
            }
            Kind::Choice(_) => true,
            Kind::Load => source(own.at) == start && code.instructions[own.at].static_address().is_some(),
            _ => source(own.at) == start,
        })
}

/// Each such value, and the copies that it is made of.
pub(super) fn all(code: &Code, flow: &Flow, has_source: bool) -> Vec<Id> {
    let carried = flow.graph.carried_by(flow.index).filter(|id| is_constant(code, flow, *id, has_source));
    flow.graph.ingredients(carried).iter().collect()
}
