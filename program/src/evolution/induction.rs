//! Induction variables, and the steps of what is computed from them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Graph, Id, Kind, Polynomial, Slice};
use crate::code::Code;

impl Graph {
    /// The symbols that a polynomial depends on. Unlike in `origins`, what cancels out is left out.
    fn symbols_behind(&self, polynomial: &Polynomial) -> Slice {
        self.closure(polynomial.symbols(), |id| {
            let inputs = self.values[id].inputs.iter().chain(&self.values[id].selectors);
            inputs.flat_map(|input| self.values[*input].polynomial.symbols())
        })
    }

    /// Whether each iteration adds something to a carried value. Inner loops may add to it in turn.
    pub(super) fn only_advances(&self, carried: Id) -> bool {
        self.advances_from(self.values[carried].inputs[1], carried, &mut FxHashMap::default())
    }

    fn advances_from(&self, value: Id, start: Id, known: &mut FxHashMap<(Id, Id), bool>) -> bool {
        if let Some(answer) = known.get(&(value, start)) {
            return *answer;
        }
        known.insert((value, start), false);
        let polynomial = &self.values[value].polynomial;
        let mut passes_on = |addend: Id| match &self.values[addend] {
            _ if addend <= start => addend == start,
            own if matches!(own.kind, Kind::Carried(..)) && own.at != self.values[start].at => {
                self.advances_from(own.inputs[1], addend, known)
                    && self.advances_from(own.inputs[0], start, known)
            }
            own => {
                matches!(own.kind, Kind::Choice(_))
                    && own.inputs.iter().all(|input| self.advances_from(*input, start, known))
            }
        };
        let rest = polynomial
            .plain_addends()
            .find(|addend| passes_on(*addend))
            .and_then(|own| polynomial.minus(&Polynomial::symbol(own)));
        let answer = rest.is_some_and(|rest| !self.symbols_behind(&rest).contains(start));
        known.insert((value, start), answer);
        answer
    }

    /// Whether a value is the same in every iteration of one run of a loop.
    pub fn is_invariant(&self, code: &Code, id: Id, index: usize) -> bool {
        self.is_invariant_sum(code, &self.values[id].polynomial, index)
    }

    fn is_invariant_sum(&self, code: &Code, polynomial: &Polynomial, index: usize) -> bool {
        let is_inside =
            |id: Id| !matches!(self.values[id].kind, Kind::Entry(_)) && code.is_in(self.values[id].at, index);
        let inside = self.closure(polynomial.symbols(), |id| {
            let inputs = self.values[id]
                .inputs
                .iter()
                .chain(&self.values[id].selectors)
                .filter(move |_| is_inside(id));
            inputs.flat_map(|input| self.values[*input].polynomial.symbols())
        });
        inside.iter().filter(|id| is_inside(*id)).all(|id| match &self.values[id] {
            own if matches!(own.kind, Kind::Carried(..)) => {
                self.values[own.inputs[1]].polynomial == own.polynomial
            }
            own => !matches!(own.kind, Kind::Load | Kind::Call),
        })
    }

    /// Whether each iteration of an innermost loop adds the same to a value that it carries.
    pub(super) fn is_affine(&self, code: &Code, carried: Id, index: usize) -> bool {
        let own = &self.values[carried];
        let step = self.values[own.inputs[1]].polynomial.minus(&own.polynomial);
        step.is_some_and(|step| self.is_invariant_sum(code, &step, index))
    }
}

/// How values change from one iteration of a region's outermost loop to the next, taking each inner loop's first
/// iteration.
pub(crate) struct Steps<'g> {
    graph: &'g Graph,
    index: usize,
    known: RefCell<FxHashMap<Id, Option<Polynomial>>>,
}

impl<'g> Steps<'g> {
    pub(crate) fn new(graph: &'g Graph, index: usize) -> Self {
        Self { graph, index, known: RefCell::default() }
    }

    /// `None` unless it is the same for every iteration.
    pub(crate) fn of(&self, id: Id) -> Option<Polynomial> {
        let now = &self.graph.values[id].polynomial;
        let next = now.substituted(&|symbol| Polynomial::symbol(symbol).plus(1, &self.of_symbol(symbol)?))?;
        next.minus(now).filter(|step| self.stays(step))
    }

    fn stays(&self, polynomial: &Polynomial) -> bool {
        polynomial.symbols().all(|symbol| self.of_symbol(symbol).is_some_and(|step| step.is_zero()))
    }

    fn of_symbol(&self, id: Id) -> Option<Polynomial> {
        if let Some(step) = self.known.borrow().get(&id) {
            return step.clone();
        }
        // Cuts a cycle.
        self.known.borrow_mut().insert(id, None);
        let step = self.work_out(id);
        self.known.borrow_mut().insert(id, step.clone());
        step
    }

    fn work_out(&self, id: Id) -> Option<Polynomial> {
        let (values, value) = (&self.graph.values, &self.graph.values[id]);
        match value.kind {
            Kind::Carried(_, index) if index == self.index => {
                let own = values[value.inputs[1]].polynomial.minus(&value.polynomial)?;
                // Or else it may trail another variable by an iteration.
                if self.stays(&own) { Some(own) } else { self.of(value.inputs[1]) }
            }
            Kind::Carried(..) => self.of(value.inputs[0]),
            // An unrolled loop starts after a varying remainder, at one of several places that all move alike.
            Kind::Choice(_) if !value.selectors.iter().any(|test| self.graph.depends_on_data(*test)) => self
                .of(value.inputs[0])
                .filter(|step| value.inputs.iter().all(|input| self.of(*input).as_ref() == Some(step))),
            Kind::Call => None,
            _ => {
                let is_address = |address: Id| {
                    value.selectors.iter().any(|own| values[*own].polynomial == values[address].polynomial)
                };
                let mut stores = self.graph.effects.values().filter(|effect| effect.stored.is_some());
                let is_stored =
                    value.kind == Kind::Load && stores.any(|store| store.address.is_some_and(is_address));
                let mut inputs = value.inputs.iter().chain(&value.selectors);
                (!is_stored && inputs.all(|input| self.stays(&values[*input].polynomial)))
                    .then(Polynomial::default)
            }
        }
    }
}
