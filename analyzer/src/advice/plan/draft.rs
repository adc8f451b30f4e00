//! Compiled loops on their way to a nest of the source's statements.

use stridescope_program::x86::Flow;
use stridescope_store::facts::Facts;

use crate::advice::code::Code;
use crate::advice::model::{CompiledNest, Node, Reference};

pub(super) struct Draft<'a> {
    pub(super) facts: &'a Facts,
    pub(super) code: &'a Code<'a>,
    /// One shape, and the copies of its root that the compiler put after it.
    pub(super) nest: CompiledNest<'a>,
    /// The loops that turned out to be pieces of others.
    pub(super) is_absorbed: Vec<bool>,
    /// The sites that load for the next iteration of their loop, and now stand at the start of that.
    pub(super) rotated: Vec<usize>,
}

/// gcc gathers two elements by a load of a whole vector, and then one over its high half.
fn loses_high_half(code: &Code, at: usize) -> bool {
    let [register] = code.operation(at).written[..] else { return false };
    let mut later =
        (at + 1..code.instructions.len()).take_while(|own| code.instructions[*own].flow() == Flow::Next);
    let next = later
        .find(|own| code.operation(*own).read().any(|read| read == register))
        .map(|own| code.operation(own));
    code.instructions[at].name().contains("mov")
        && next.is_some_and(|own| {
            own.instruction.name().contains("movhp") && own.loads() && own.written == [register]
        })
}

impl<'a> Draft<'a> {
    /// Variables are left out, since scalar evolution judges those.
    pub(super) fn new(code: &'a Code<'a>, mut nest: CompiledNest<'a>) -> Self {
        let roots: Vec<usize> =
            nest.references.iter().map(|reference| nest.nodes[reference.node].path[0]).collect();
        let is_variable: Vec<bool> =
            nest.references.iter().zip(roots).map(|(own, root)| nest.is_variable(own, root)).collect();
        let mut is_variable = is_variable.into_iter();
        nest.references.retain(|_| is_variable.next() == Some(false));
        for own in nest.references.iter_mut().filter(|own| own.size_bytes == 16 && !own.writes) {
            if code.instruction_of(own.site).is_some_and(|at| loses_high_half(code, at)) {
                (own.size_bytes, own.extent.1) = (8, own.extent.1.saturating_sub(8).max(own.extent.0));
            }
        }
        Self {
            facts: code.facts,
            code,
            is_absorbed: vec![false; nest.nodes.len()],
            rotated: Vec::new(),
            nest,
        }
    }

    pub(super) fn node(&self, node: usize) -> &Node {
        &self.nest.nodes[node]
    }

    pub(super) fn parent(&self, node: usize) -> Option<usize> {
        self.node(node).path.iter().rev().nth(1).copied()
    }

    pub(super) fn children(&self, parent: Option<usize>) -> Vec<usize> {
        (0..self.nest.nodes.len())
            .filter(|node| self.parent(*node) == parent && !self.is_absorbed[*node])
            .collect()
    }

    pub(super) fn location(&self, reference: &Reference) -> Option<usize> {
        self.facts.sites[reference.site].location
    }

    /// Orders the references and the loops of one iteration.
    pub(super) fn rank(&self, reference: &Reference) -> usize {
        let at = self.code.instruction_of(reference.site).filter(|_| !self.rotated.contains(&reference.site));
        at.map_or(0, |at| self.code.rank(at))
    }

    pub(super) fn rank_of_loop(&self, node: usize) -> usize {
        self.code.executed_in(self.node(node).index).map(|at| self.code.rank(at)).min().unwrap_or(0)
    }

    /// The first and the last byte that a reference's formula gives over its loops' bounds.
    pub(super) fn reach(&self, reference: &Reference) -> (i64, i64) {
        let (first, last) = (reference.extent.0.cast_signed(), reference.extent.1.cast_signed());
        let Some(address) = reference.address.as_ref().filter(|address| address.table.is_none()) else {
            return (first, last);
        };
        let bounds = self.node(reference.node).path.iter().map(|node| &self.node(*node).bounds);
        let (low, high) = address.form.range_within(&bounds.collect::<Vec<_>>());
        (low, high.saturating_add(i64::from(reference.size_bytes) - 1))
    }
}
