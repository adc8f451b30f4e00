//! How far each address moves from one iteration of a loop to the next.
//!
//! Scalar evolution gives the step as a formula in what the loop never changes. A sample then supplies the numbers.

use rustc_hash::FxHashMap;

use super::{Snapshot, Step};
use crate::code::Code;
use crate::evolution::{Graph, Id, Kind, Polynomial, Region, Steps, Variable};
use crate::x86::{Flow, Register};

/// A greater distance from a loop's end is not a count of iterations.
const MAX_ITERATIONS: i64 = 1 << 36;

enum Rule {
    Bytes(Polynomial),
    NextPointer,
}

/// Where a sample has a symbol's value.
enum Source {
    /// With the number of the loop's instructions that write it, and whether it is read as 32 bits.
    Register {
        number: usize,
        writers: usize,
        is_narrow: bool,
    },
    Memory {
        address: Polynomial,
        size_bytes: u32,
    },
}

pub(super) struct Induction {
    /// By instruction, for its first access.
    rules: FxHashMap<usize, Rule>,
    /// For each way out: what reaches zero there, and its step.
    exits: Vec<(Polynomial, Polynomial)>,
    sources: FxHashMap<Id, Source>,
}

fn source(code: &Code, graph: &Graph, id: Id, writers: impl Fn(Register) -> usize) -> Option<Source> {
    let value = &graph.values[id];
    match value.kind {
        Kind::Entry(Variable::Register(register)) | Kind::Carried(Variable::Register(register), _) => {
            Some(Source::Register {
                number: register.number()?,
                writers: writers(register),
                is_narrow: value.is_narrow,
            })
        }
        Kind::Entry(Variable::Slot(first, end)) | Kind::Carried(Variable::Slot(first, end), _) => {
            let (at, _) = graph.slots.iter().find(|(_, slot)| **slot == (first..end))?;
            let address = code.operation(*at).accesses[0].address;
            let base = address.base.map(|base| Polynomial::symbol(base.ordinal())).unwrap_or_default();
            let address = base.plus(1, &Polynomial::constant(address.displacement))?;
            Some(Source::Memory { address, size_bytes: (end - first) as u32 })
        }
        Kind::Load => {
            let address = graph.values[value.selectors[0]].polynomial.clone();
            Some(Source::Memory { address, size_bytes: code.operation(value.at).accesses[0].size_bytes? })
        }
        _ => None,
    }
}

impl Induction {
    pub(super) fn of(code: &Code, index: usize) -> Option<Self> {
        // The cases of a jump table are out of sight, and may change any register.
        code.members(index).all(|at| code.instructions[at].flow() != Flow::IndirectJump).then_some(())?;
        let mut writers: FxHashMap<Register, usize> = FxHashMap::default();
        code.members(index)
            .flat_map(|at| &code.operation(at).written)
            .for_each(|each| *writers.entry(*each).or_default() += 1);
        let writers = |register: Register| writers.get(&register).copied().unwrap_or(0);
        let slot = |at: usize| {
            let access = code.operation(at).accesses.first()?;
            access.named_bytes().filter(|_| access.address.base.is_none_or(|base| writers(base) == 0))
        };
        let follows = |_, to| code.is_in(to, index);
        let graph = Graph::of(&Region {
            code,
            entry: code.header(index)?,
            follows: &follows,
            slot: &slot,
            pure_arguments: &|_| None,
        })?;
        let steps = Steps::new(&graph, index);
        let is_next_pointer = |id: Id| {
            let value = &graph.values[id];
            value.kind == Kind::Load
                && code.operation(value.at).accesses[0].size_bytes == Some(8)
                && steps.of(value.selectors[0]).is_some_and(|step| !step.is_zero())
        };
        let rule = |address: Id| {
            let by_table = || {
                graph.values[address]
                    .polynomial
                    .plain_addends()
                    .any(is_next_pointer)
                    .then_some(Rule::NextPointer)
            };
            steps.of(address).map(Rule::Bytes).or_else(by_table)
        };
        let moving = graph.effects.iter().filter_map(|(at, effect)| Some((*at, rule(effect.address?)?)));
        let tests = graph.exits.iter().filter_map(|exit| graph.effects[&exit.from].condition);
        let is_own = |id: &Id| !matches!(graph.values[*id].kind, Kind::Carried(_, other) if other != index);
        let sources = (0..graph.values.len())
            .filter(is_own)
            .filter_map(|id| Some((id, source(code, &graph, id, writers)?)));
        Some(Self {
            rules: moving
                .chain(graph.slots.keys().map(|at| (*at, Rule::Bytes(Polynomial::default()))))
                .collect(),
            exits: tests
                .filter_map(|test| Some((graph.values[test].polynomial.clone(), steps.of(test)?)))
                .collect(),
            sources: sources.collect(),
        })
    }

    /// A register that the loop never writes has its first value throughout. One that a single instruction
    /// steps is at most an iteration ahead.
    fn evaluate(&self, value: &Polynomial, max_writers: usize, snapshot: &mut impl Snapshot) -> Option<u64> {
        let extended =
            |value: u64, is_narrow: bool| if is_narrow { i64::from(value as i32) as u64 } else { value };
        value.evaluated(&mut |symbol| match *self.sources.get(&symbol)? {
            Source::Register { number, writers, is_narrow } => {
                (writers <= max_writers).then(|| extended(snapshot.registers()[number], is_narrow))
            }
            Source::Memory { ref address, size_bytes } => {
                let address = self.evaluate(address, 0, snapshot).filter(|_| matches!(size_bytes, 4 | 8))?;
                Some(extended(snapshot.read(address, size_bytes)?, size_bytes < 8))
            }
        })
    }

    /// `None` where the code shows no step, or this sample lacks a value that it needs.
    pub(super) fn step(&self, instruction: usize, snapshot: &mut impl Snapshot) -> Option<Step> {
        match self.rules.get(&instruction)? {
            Rule::Bytes(step) => self.evaluate(step, 0, snapshot).map(|bytes| Step::Bytes(bytes as i64)),
            Rule::NextPointer => Some(Step::NextPointer),
        }
    }

    /// The iterations until the nearest counted exit, give or take one.
    pub(super) fn iterations_left(&self, snapshot: &mut impl Snapshot) -> Option<u64> {
        let until_exit = |(distance, step): &(Polynomial, Polynomial)| {
            let (distance, step) = (self.evaluate(distance, 1, snapshot)?, self.evaluate(step, 0, snapshot)?);
            let left = (distance as i64).wrapping_neg().checked_div(step as i64)?;
            (-2..MAX_ITERATIONS).contains(&left).then_some(left.max(0) as u64)
        };
        self.exits.iter().filter_map(until_exit).min()
    }
}
