//! Scalar evolution: how the values in registers and in fixed memory change from one iteration to the next.
//!
//! A loop is run once on symbols, which gives a graph of its values in static single assignment form (`build`).
//! Sums and products are also kept as polynomials. `induction` finds their steps, and `recurrence` says what kind
//! of value each loop carries.

mod build;
mod control;
mod induction;
mod polynomial;
mod recurrence;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::x86::{Condition, Operator, Register};
pub(crate) use induction::Steps;
pub use polynomial::Polynomial;
pub use recurrence::{LiveOut, Recurrence, Uses};

/// The work is quadratic at worst.
pub const MAX_INSTRUCTIONS: usize = 4000;

/// An index into [`Graph::values`].
pub type Id = usize;

/// The code to follow.
pub struct Region<'a> {
    pub code: &'a Code,
    pub entry: usize,
    /// Whether to follow control from one instruction to another.
    pub follows: &'a dyn Fn(usize, usize) -> bool,
    /// For an instruction whose access stays in one place, the bytes there. Such memory counts as a variable.
    pub slot: &'a dyn Fn(usize) -> Option<Range<u64>>,
    /// For a call whose result depends only on its arguments, their registers.
    pub pure_arguments: &'a dyn Fn(usize) -> Option<Vec<Register>>,
}

impl Region<'_> {
    fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        self.code.successors(at).filter(move |to| (self.follows)(at, *to))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variable {
    Register(Register),
    /// Bytes that are always accessed together: the first, and the one after the last.
    Slot(u64, u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Constant(u64),
    /// What a variable holds as the region is entered.
    Entry(Variable),
    /// What a variable holds as an iteration of a loop starts. The inputs are its first value and its next.
    Carried(Variable, usize),
    /// One of the inputs, by a branch or a conditional move. With a condition, the second if that holds.
    Choice(Option<Condition>),
    Operation(Operator),
    /// Its input, read back from a slot.
    Reload,
    /// Read from other memory.
    Load,
    /// Returned by a function that is not known to be pure.
    Call,
}

#[derive(Debug)]
pub struct Value {
    pub kind: Kind,
    /// The instruction that gives it.
    pub at: usize,
    pub inputs: Vec<Id>,
    /// What picks it without going into it: a load's address, or a choice's conditions.
    pub selectors: Vec<Id>,
    pub polynomial: Polynomial,
    /// Whether it is read as an integer of 32 bits.
    pub(crate) is_narrow: bool,
}

/// What an instruction does beyond its variables.
#[derive(Debug, Default)]
pub struct Effect {
    /// Of its first access, unless that is to a slot.
    pub address: Option<Id>,
    pub loaded: Option<Id>,
    pub stored: Option<Id>,
    /// What a conditional jump tests.
    pub condition: Option<Id>,
    /// The instructions that such a jump runs or skips.
    pub controlled: Vec<usize>,
    /// Of a call that is not known to be pure.
    pub arguments: Vec<Id>,
}

/// An edge that was not followed.
pub struct Exit {
    pub from: usize,
    /// `None` outside the function.
    pub to: Option<usize>,
    /// The variables that the region may have changed.
    pub changed: Vec<(Variable, Id)>,
}

#[derive(Default)]
pub struct Graph {
    /// Each comes after its inputs, but for a carried value's next.
    pub values: Vec<Value>,
    /// For each instruction that was reached.
    pub effects: BTreeMap<usize, Effect>,
    pub exits: Vec<Exit>,
    /// Where an instruction reads or writes a slot.
    pub slots: FxHashMap<usize, Range<u64>>,
}

impl Graph {
    /// The value of which this one is a copy.
    pub fn original(&self, mut id: Id) -> Id {
        while matches!(self.values[id].kind, Kind::Reload | Kind::Operation(Operator::Copy)) {
            id = self.values[id].inputs[0];
        }
        id
    }

    /// The values that a loop carries from one iteration to the next, whether or not anything uses them.
    pub fn carried_by(&self, index: usize) -> impl Iterator<Item = Id> {
        (0..self.values.len())
            .filter(move |id| matches!(self.values[*id].kind, Kind::Carried(_, own) if own == index))
    }

    /// For each value, whether `next` leads to it from one of `starts`, which count too.
    fn closure<I: IntoIterator<Item = Id>>(
        &self,
        starts: impl IntoIterator<Item = Id>,
        next: impl Fn(Id) -> I,
    ) -> Slice {
        let (mut found, mut pending) = (vec![false; self.values.len()], Vec::from_iter(starts));
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut found[id], true) {
                pending.extend(next(id));
            }
        }
        Slice(found)
    }

    /// Everything that some values depend on, over any number of iterations.
    pub fn origins(&self, starts: impl IntoIterator<Item = Id>) -> Slice {
        self.closure(starts, |id| self.values[id].inputs.iter().chain(&self.values[id].selectors).copied())
    }

    /// What a carried value's next one depends on, leaving out what its loop starts from.
    pub fn within_iteration(&self, carried: Id) -> Slice {
        self.closure([self.values[carried].inputs[1]], |id| {
            let value = &self.values[id];
            let is_beside = matches!(value.kind, Kind::Carried(..)) && value.at == self.values[carried].at;
            value.inputs.iter().skip(is_beside.into()).chain(&value.selectors).copied()
        })
    }

    /// What goes into some values, without addresses and conditions.
    pub fn ingredients(&self, starts: impl IntoIterator<Item = Id>) -> Slice {
        self.closure(starts, |id| self.values[id].inputs.iter().copied())
    }

    /// Whether a value depends on what is read from arrays or returned by calls.
    pub fn depends_on_data(&self, id: Id) -> bool {
        self.depends_on_data_but_for(id, &[])
    }

    /// The same, where some values are known to be constants.
    pub fn depends_on_data_but_for(&self, id: Id, constants: &[Id]) -> bool {
        let origins = self.closure([id], |id| {
            self.values[id]
                .inputs
                .iter()
                .chain(&self.values[id].selectors)
                .copied()
                .filter(move |_| !constants.contains(&id))
        });
        origins
            .iter()
            .any(|own| matches!(self.values[own].kind, Kind::Load | Kind::Call) && !constants.contains(&own))
    }
}

/// A set of values.
pub struct Slice(Vec<bool>);

impl Slice {
    pub fn contains(&self, id: Id) -> bool {
        self.0[id]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Id> + Clone {
        (0..self.0.len()).filter(|id| self.0[*id])
    }
}
