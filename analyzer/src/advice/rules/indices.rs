//! How the irregular accesses of one loop relate: which share an index, and which feed each other.

use std::collections::BTreeSet;

use stridescope_program::evolution::{Graph, Id, Kind, Polynomial};
use stridescope_program::x86::Operator;

use super::group::Group;
use super::lookup::{is_counter, is_fixed};
use crate::advice::code::{Code, Flow};
use crate::advice::occurrence::Program;

/// One irregular access.
pub(super) struct Access {
    pub(super) site: usize,
    /// Equal for the accesses whose addresses are linear in the same value.
    pub(super) index: usize,
    /// Equal for those whose addresses are the same.
    pub(super) element: usize,
}

pub(super) struct Indices<'a> {
    pub(super) code: &'a Code<'a>,
    flow: Flow,
    pub(super) accesses: Vec<Access>,
}

/// For each value, whether it differs between iterations.
fn moving(graph: &Graph) -> Vec<bool> {
    let mut all = vec![false; graph.values.len()];
    for (id, value) in graph.values.iter().enumerate() {
        all[id] = match value.kind {
            Kind::Carried(..) => !is_fixed(graph, id) || all[value.inputs[0]],
            Kind::Call => true,
            _ => value.inputs.iter().chain(&value.selectors).any(|own| all[*own]),
        };
    }
    all
}

/// What is left of an address without its scale and its base. Two loads of one place are the same index.
fn index_of<'g>(graph: &'g Graph, moving: &[bool], mut id: Id) -> (bool, &'g Polynomial) {
    use Operator::{Add, Copy, Multiply, ShiftLeft, Subtract};
    loop {
        let value = &graph.values[id];
        let mut inputs = value.inputs.iter().filter(|own| moving[**own]).map(|own| graph.original(*own));
        match (value.kind, inputs.next()) {
            (Kind::Reload | Kind::Operation(Add | Copy | Multiply | ShiftLeft | Subtract), Some(first)) => {
                if !inputs.all(|own| is_multiple(graph, moving, own, first)) {
                    return (false, &value.polynomial);
                }
                id = first;
            }
            (Kind::Load, _) => return (true, &graph.values[value.selectors[0]].polynomial),
            _ => return (false, &value.polynomial),
        }
    }
}

/// As the second term of `x + 2 * x` is.
fn is_multiple(graph: &Graph, moving: &[bool], id: Id, of: Id) -> bool {
    let value = &graph.values[id];
    id == of
        || matches!(value.kind, Kind::Operation(Operator::Multiply | Operator::ShiftLeft))
            && value.inputs.iter().all(|input| !moving[*input] || graph.original(*input) == of)
}

/// A number for each different key.
fn number<K: PartialEq>(known: &mut Vec<K>, key: K) -> usize {
    known.iter().position(|own| *own == key).unwrap_or_else(|| {
        known.push(key);
        known.len() - 1
    })
}

impl<'a> Indices<'a> {
    /// For the loop of some groups, if they have several sites.
    pub(super) fn of(program: &Program<'a>, groups: &[&Group]) -> Option<Self> {
        groups.iter().flat_map(|own| &own.sites).nth(1)?;
        let ((code, _), in_loop) = (program.code_of(groups[0].worst)?, groups[0].lookup.as_ref()?.in_loop);
        let flow = Flow::of_loop(code, in_loop)?;
        let (graph, moving) = (&flow.graph, moving(&flow.graph));
        let (mut indices, mut elements, mut accesses) = (Vec::new(), Vec::new(), Vec::new());
        for (at, effect) in &graph.effects {
            let Some(address) = effect.address.filter(|own| moving[*own]) else { continue };
            let is_irregular = |site: &&usize| program.facts.sites[**site].stride_bytes.is_none();
            accesses.extend(code.sites_at(*at).iter().filter(is_irregular).map(|site| Access {
                site: *site,
                index: number(&mut indices, index_of(graph, &moving, address)),
                element: number(&mut elements, &graph.values[address].polynomial),
            }));
        }
        Some(Self { code, flow, accesses })
    }

    /// Whether more indices pick from an array than the copies of one access have. None may be a hash.
    pub(super) fn are_several(&self, array: usize) -> bool {
        let (facts, graph) = (self.code.facts, &self.flow.graph);
        let own = self
            .accesses
            .iter()
            .filter(|own| facts.sites[own.site].arrays.iter().any(|(each, _)| *each == array));
        let count = |location: Option<Option<usize>>| {
            let here =
                own.clone().filter(|own| location.is_none_or(|at| facts.sites[own.site].location == at));
            BTreeSet::from_iter(here.map(|own| own.index)).len()
        };
        let is_hashed = |access: &Access| {
            let address =
                self.code.instruction_of(access.site).and_then(|at| graph.effects.get(&at)?.address);
            graph.ingredients(address).iter().any(|id| {
                matches!(
                    graph.values[id].kind,
                    Kind::Call | Kind::Operation(Operator::Xor | Operator::Divide | Operator::And)
                )
            })
        };
        own.clone().all(|own| !is_hashed(own) && count(Some(facts.sites[own.site].location)) < count(None))
    }

    /// The instructions that the stores among some sites need. `None` if there is no store, or if they need a call or
    /// what an earlier iteration computed.
    pub(super) fn slice(&self, sites: &[usize]) -> Option<BTreeSet<usize>> {
        let Flow { graph, index, .. } = &self.flow;
        let stores = sites.iter().filter_map(|site| self.code.instruction_of(*site));
        let stores = BTreeSet::from_iter(
            stores.filter(|at| graph.effects.get(at).is_some_and(|own| own.stored.is_some())),
        );
        let tests = graph.effects.values().filter(|own| own.controlled.iter().any(|at| stores.contains(at)));
        let needed = stores.iter().flat_map(|at| [graph.effects[at].address, graph.effects[at].stored]);
        let origins = graph.origins(needed.chain(tests.map(|own| own.condition)).flatten());
        let stands_alone = |id: Id| match graph.values[id].kind {
            Kind::Carried(_, own) => own != *index || is_counter(graph, id),
            kind => kind != Kind::Call,
        };
        (!stores.is_empty() && origins.iter().all(stands_alone))
            .then(|| origins.iter().map(|id| graph.values[id].at).chain(stores).collect())
    }
}
