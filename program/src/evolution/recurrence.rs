//! What kind of value a loop carries. Whatever is not recognised is `State`.

use super::{Graph, Id, Kind, Slice, Variable};
use crate::code::Code;
use crate::x86::{Condition, Operator};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recurrence {
    /// It grows by steps that do not depend on data, so the indices give it.
    Induction,
    /// It does not depend on data, but is no induction variable.
    Sequence,
    /// `x = x op e`, whose partial results nothing uses. Its order changes at most the rounding.
    Reduction {
        rounds: bool,
    },
    /// Only its last value is used, and every iteration gives it one.
    LastValue,
    /// Only its last value is used, which the last iteration that meets a condition gives.
    LastMatch,
    State,
}

/// A value that code after the region reads.
#[derive(Debug, Clone, Copy)]
pub struct LiveOut {
    pub variable: Variable,
    pub value: Id,
    /// False if only a call or a return might read it.
    pub is_certain: bool,
}

/// The values that have any effect, and what uses each.
pub struct Uses<'g> {
    graph: &'g Graph,
    code: &'g Code,
    pub live_out: Vec<LiveOut>,
    live: Slice,
    users: Vec<Vec<Id>>,
}

impl<'g> Uses<'g> {
    pub fn new(graph: &'g Graph, code: &'g Code, live_out: Vec<LiveOut>) -> Self {
        let effects = graph.effects.values().flat_map(|effect| {
            [effect.address, effect.stored, effect.condition]
                .into_iter()
                .flatten()
                .chain(effect.arguments.iter().copied())
        });
        let live = graph.origins(effects.chain(live_out.iter().map(|out| out.value)));
        let mut users = vec![Vec::new(); graph.values.len()];
        for id in live.iter() {
            graph.values[id]
                .inputs
                .iter()
                .chain(&graph.values[id].selectors)
                .for_each(|input| users[*input].push(id));
        }
        Self { graph, code, live_out, live, users }
    }

    pub fn is_live(&self, id: Id) -> bool {
        self.live.contains(id)
    }

    pub fn users(&self, id: Id) -> &[Id] {
        &self.users[id]
    }

    /// What depends on a value, with the value itself.
    pub fn dependents(&self, id: Id) -> Slice {
        self.graph.closure([id], |id| self.users[id].iter().copied())
    }

    /// The same, but not by way of an address.
    pub fn results(&self, id: Id) -> Slice {
        self.graph.closure([id], |id| {
            self.users[id].iter().copied().filter(|user| self.graph.values[*user].kind != Kind::Load)
        })
    }

    /// The values that one loop carries and something uses.
    pub fn carried_by(&self, index: usize) -> impl Iterator<Item = Id> {
        let changes = |id: &Id| {
            self.graph.values[self.graph.values[*id].inputs[1]].polynomial
                != self.graph.values[*id].polynomial
        };
        self.graph.carried_by(index).filter(|id| self.is_live(*id)).filter(changes)
    }

    fn is_innermost(&self, index: usize) -> bool {
        self.graph.values.iter().all(|value| match value.kind {
            Kind::Carried(_, other) => other == index || !self.code.is_in(value.at, index),
            _ => true,
        })
    }

    /// Of a carried value.
    pub fn recurrence(&self, id: Id) -> Recurrence {
        let (graph, fed) = (self.graph, self.dependents(id));
        let is_counted = |own: Id| match graph.values[own].kind {
            Kind::Carried(_, index) if self.is_innermost(index) => graph.is_affine(self.code, own, index),
            Kind::Carried(..) => graph.only_advances(own),
            _ => true,
        };
        let update = graph.within_iteration(id);
        let is_data = update.iter().any(|own| matches!(graph.values[own].kind, Kind::Load | Kind::Call));
        if !is_data && is_counted(id) && update.iter().filter(|own| fed.contains(*own)).all(is_counted) {
            return Recurrence::Induction;
        }
        let unused = !self.has_effects(&fed);
        match unused.then(|| self.reduction(id, &fed).or_else(|| self.last_value(&fed))).flatten() {
            Some(recurrence) => recurrence,
            None if is_data => Recurrence::State,
            None => Recurrence::Sequence,
        }
    }

    /// Whether any of these values is stored, is passed on, forms an address, or decides any of that or an exit.
    fn has_effects(&self, values: &Slice) -> bool {
        let effects = &self.graph.effects;
        let is_plain = |at: &usize| {
            effects[at].stored.is_none()
                && effects[at].arguments.is_empty()
                && effects[at].controlled.is_empty()
        };
        effects.iter().any(|(at, effect)| {
            let stays =
                || self.code.successors(*at).all(|to| self.code.in_loop[to] == self.code.in_loop[*at]);
            [effect.address, effect.stored]
                .iter()
                .flatten()
                .chain(&effect.arguments)
                .any(|id| values.contains(*id))
                || effect.condition.is_some_and(|test| values.contains(test))
                    && !(stays() && effect.controlled.iter().all(is_plain))
        })
    }

    /// For a value that is only passed along until another takes its place.
    fn last_value(&self, fed: &Slice) -> Option<Recurrence> {
        let (graph, mut replacements) = (self.graph, Vec::<Id>::new());
        for value in fed.iter().map(|id| &graph.values[id]) {
            match value.kind {
                Kind::Carried(..) | Kind::Reload | Kind::Operation(Operator::Copy) => {}
                Kind::Choice(_) if value.selectors.iter().all(|test| !fed.contains(*test)) => {
                    replacements.extend(value.inputs.iter().filter(|input| !fed.contains(**input)));
                }
                _ => return None,
            }
        }
        let is_fixed =
            |id: Id| matches!(graph.values[graph.original(id)].kind, Kind::Constant(_) | Kind::Entry(_));
        let is_alike = |id: &Id| {
            is_fixed(*id) && graph.values[*id].polynomial == graph.values[replacements[0]].polynomial
        };
        let is_never_reset = fed.iter().all(|id| {
            !matches!(graph.values[id].kind, Kind::Carried(..)) || fed.contains(graph.values[id].inputs[1])
        });
        Some(match replacements.is_empty() {
            true => Recurrence::LastValue,
            // A flag that is only ever raised.
            false if is_never_reset && replacements.iter().all(is_alike) => {
                Recurrence::Reduction { rounds: false }
            }
            false => Recurrence::LastMatch,
        })
    }

    /// For `if (e > x) x = e`, in any of its forms.
    fn extremum(&self, choice: Id) -> Option<Operator> {
        let (values, own) = (&self.graph.values, &self.graph.values[choice]);
        let (Kind::Choice(Some(condition)), [test]) = (own.kind, &own.selectors[..]) else { return None };
        let (Kind::Operation(Operator::Compare), &[left, right]) =
            (values[*test].kind, &values[*test].inputs[..])
        else {
            return None;
        };
        let is_same = |a: Id, b: Id| values[a].polynomial == values[b].polynomial;
        let takes_left = is_same(own.inputs[1], left) && is_same(own.inputs[0], right);
        (takes_left || is_same(own.inputs[1], right) && is_same(own.inputs[0], left)).then_some(())?;
        match (condition, takes_left) {
            (Condition::Greater, true) | (Condition::Less, false) => Some(Operator::Maximum),
            (Condition::Less, true) | (Condition::Greater, false) => Some(Operator::Minimum),
            _ => None,
        }
    }

    /// The operator by which a value accumulates, `Copy` if it only passes the sum along, or `None`.
    fn accumulates(&self, id: Id, fed: &Slice) -> Option<Operator> {
        use Operator::*;
        let (graph, value) = (self.graph, &self.graph.values[id]);
        let taken: Vec<Id> = value.inputs.iter().copied().filter(|input| fed.contains(*input)).collect();
        let is_shuffled = |input: &Id| graph.values[graph.original(*input)].kind == Kind::Operation(Shuffle);
        // A vector's elements are added up by adding it to a shuffled copy.
        let is_once = taken.len() == 1 || taken.len() == 2 && taken.iter().any(is_shuffled);
        let is_first = is_once && fed.contains(value.inputs[0]) && taken.len() == 1;
        match value.kind {
            Kind::Choice(_) if value.selectors.iter().any(|test| fed.contains(*test)) => {
                self.extremum(id).filter(|_| !taken.is_empty())
            }
            Kind::Choice(_) => (taken.len() == value.inputs.len()).then_some(Copy),
            Kind::Carried(..) => fed.contains(value.inputs[1]).then_some(Copy),
            Kind::Reload | Kind::Operation(Copy | Round) => Some(Copy),
            Kind::Operation(Shuffle) => {
                self.code.in_loop[value.at].is_some_and(|index| !self.is_innermost(index)).then_some(Copy)
            }
            Kind::Operation(Compare) => {
                self.users[id].iter().all(|user| graph.values[*user].selectors.contains(&id)).then_some(Copy)
            }
            Kind::Operation(operator @ (Minimum | Maximum | And | Or)) => Some(operator),
            Kind::Operation(operator @ (Add | Multiply | Xor | FloatAdd | FloatMultiply)) => {
                is_once.then_some(operator)
            }
            Kind::Operation(Subtract) => is_first.then_some(Add),
            Kind::Operation(FloatSubtract | MultiplyAdd) => is_first.then_some(FloatAdd),
            _ => None,
        }
    }

    fn reduction(&self, id: Id, fed: &Slice) -> Option<Recurrence> {
        let (graph, own) = (self.graph, &self.graph.values[id]);
        let mut operators = fed.iter().map(|each| self.accumulates(each, fed)).collect::<Option<Vec<_>>>()?;
        operators.retain(|operator| *operator != Operator::Copy);
        operators.dedup();
        // Another variable that is carried beside it holds a partial result, unless it only mirrors the sum.
        let next = graph.original(own.inputs[1]);
        let is_mirror =
            |other: Id| graph.original(graph.values[other].inputs[1]) == next && self.users[other].is_empty();
        let beside =
            fed.iter().filter(|other| *other != id && matches!(graph.values[*other].kind, Kind::Carried(..)));
        let is_final = |out: &LiveOut| {
            let value = graph.original(out.value);
            matches!(own.kind, Kind::Carried(variable, _) if variable == out.variable)
                || value == next
                || matches!(graph.values[next].kind, Kind::Choice(_))
                    && graph.values[next].inputs.contains(&value)
        };
        let is_whole = beside.filter(|other| graph.values[*other].at == own.at).all(is_mirror)
            && self.live_out.iter().filter(|out| out.is_certain && fed.contains(out.value)).all(is_final);
        match operators[..] {
            [operator] if is_whole => Some(Recurrence::Reduction {
                rounds: matches!(operator, Operator::FloatAdd | Operator::FloatMultiply),
            }),
            _ => None,
        }
    }
}
