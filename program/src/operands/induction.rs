//! How far each address moves from one iteration of a loop to the next.
//!
//! One iteration is run on symbols, taking each inner loop's first iteration only. An address has a step if
//! its next value differs from it by something that the loop never changes. A sample then supplies the numbers.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::polynomial::{Polynomial, Symbol};
use super::state::State;
use super::{Snapshot, Step};
use crate::code::Code;
use crate::x86::{Condition, Flow, Operand, Operator};

/// Leaving an inner loop costs as much as its length, so the work is quadratic at worst.
const MAX_INSTRUCTIONS: usize = 4000;
/// A greater distance from a loop's end is not a count of iterations.
const MAX_ITERATIONS: i64 = 1 << 36;

enum Rule {
    Bytes(Polynomial),
    NextPointer,
}

#[derive(Default)]
pub(super) struct Induction {
    /// By instruction, for its first access.
    rules: FxHashMap<usize, Rule>,
    /// For each way out: what reaches zero there, and its step.
    exits: Vec<(Rc<Polynomial>, Polynomial)>,
    /// For each register, how many of the loop's instructions write it.
    writers: [usize; 16],
    narrow: u16,
}

/// The same expression, one iteration later.
fn advanced(value: &Polynomial, end: &State) -> Option<Polynomial> {
    value.substituted(&|symbol| {
        let next = match symbol {
            Symbol::Register(number) => end.registers[*number].clone(),
            Symbol::Memory(address, size_bytes) => end.load(Rc::new(advanced(address, end)?), *size_bytes),
        };
        next.map(Rc::unwrap_or_clone)
    })
}

fn step_of(value: &Polynomial, end: &State) -> Option<Polynomial> {
    // A register that trails another by an iteration shows its step only in the second.
    let step = advanced(&advanced(value, end)?.minus(value)?, end)?;
    (advanced(&step, end)? == step).then_some(step)
}

fn rule_of(address: &Polynomial, end: &State) -> Option<Rule> {
    let is_next_pointer = |symbol: &Symbol| matches!(symbol, Symbol::Memory(table, 8) if step_of(table, end).is_some_and(|step| !step.is_zero()));
    step_of(address, end)
        .map(Rule::Bytes)
        .or_else(|| address.plain_addends().any(is_next_pointer).then_some(Rule::NextPointer))
}

impl Code {
    fn is_back_edge(&self, from: usize, to: usize) -> bool {
        self.in_loop[to].is_some_and(|index| self.header(index) == Some(to) && self.is_in(from, index))
    }

    /// The loop's instructions, each after all that can run before it in one iteration.
    fn in_running_order(&self, index: usize, header: usize) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(header, false)];
        while let Some((at, is_done)) = pending.pop() {
            if is_done {
                order.push(at);
            } else if seen.insert(at) {
                pending.push((at, true));
                let onward =
                    self.successors(at).filter(|to| self.is_in(*to, index) && !self.is_back_edge(at, *to));
                pending.extend(onward.map(|to| (to, false)));
            }
        }
        order.reverse();
        order
    }

    /// The state on going from one instruction to another, which may leave loops inside `index`.
    fn on_edge(&self, mut state: State, (from, to): (usize, usize), index: usize) -> State {
        let left = self
            .loops_from(self.in_loop[from])
            .take_while(|inner| *inner != index && !self.is_in(to, *inner))
            .last();
        let Some(left) = left else { return state };
        state.forget(self.members(left).map(|at| self.operation(at)));
        // Compilers go on from the value that ended the inner loop.
        let on_equality = if to == from + 1 { Condition::NotEqual } else { Condition::Equal };
        if let Some(test) = from.checked_sub(1).map(|test| self.operation(test))
            && let (Operator::Compare, [Operand::Register(a), Operand::Register(b)]) =
                (test.operator, &test.inputs[..])
            && let Some((a, b)) = a.number().zip(b.number())
            && self.instructions[from].condition() == Some(on_equality)
        {
            let value = state.registers[a].clone().or(state.registers[b].clone());
            (state.registers[a], state.registers[b]) = (value.clone(), value);
        }
        state
    }
}

/// One iteration, run on symbols.
struct Iteration {
    /// By instruction, for its first access.
    addresses: Vec<(usize, Rc<Polynomial>)>,
    /// The differences that decide whether the loop is left.
    tests: Vec<Rc<Polynomial>>,
    end: State,
}

impl Iteration {
    fn of(code: &Code, index: usize, are_alike: impl Fn(&Polynomial, &Polynomial) -> bool) -> Option<Self> {
        let header = code.header(index)?;
        let mut arriving = FxHashMap::from_iter([(header, State::at_start())]);
        let (mut addresses, mut tests) = (Vec::new(), Vec::new());
        for at in code.in_running_order(index, header) {
            let Some(mut state) = arriving.remove(&at) else { continue };
            let address = code.operation(at).accesses.first().and_then(|access| state.accessed(access));
            addresses.extend(address.map(|address| (at, address)));
            state.run(code.operation(at));
            for to in code.successors(at) {
                if !code.is_in(to, index) {
                    tests.extend(state.tested.clone());
                } else if to == header || !code.is_back_edge(at, to) {
                    let state = code.on_edge(state.clone(), (at, to), index);
                    arriving.entry(to).and_modify(|known| known.merge(&state, &are_alike)).or_insert(state);
                }
            }
        }
        Some(Self { addresses, tests, end: arriving.remove(&header)? })
    }
}

impl Induction {
    pub(super) fn of(code: &Code, index: usize) -> Option<Self> {
        // The cases of a jump table are out of sight, and may change any register.
        let jumps_blindly = |at: usize| code.instructions[at].flow() == Flow::IndirectJump;
        if code.members(index).count() > MAX_INSTRUCTIONS || code.members(index).any(jumps_blindly) {
            return None;
        }
        let Iteration { mut addresses, tests, end } = Iteration::of(code, index, |_, _| false)?;
        // An unrolled inner loop starts after a varying remainder, at one of several places that all move alike.
        let is_inner = |(at, _): &(usize, _)| code.in_loop[*at] != Some(index);
        if code.loops.iter().any(|each| each.parent == Some(index)) {
            let move_alike = |a: &Polynomial, b: &Polynomial| {
                step_of(a, &end).is_some_and(|step| Some(step) == step_of(b, &end))
            };
            addresses.extend(Iteration::of(code, index, move_alike)?.addresses.into_iter().filter(is_inner));
        }
        let with_step = |distance: Rc<Polynomial>| step_of(&distance, &end).map(|step| (distance, step));
        Some(Self {
            rules: addresses
                .into_iter()
                .filter_map(|(at, address)| Some((at, rule_of(&address, &end)?)))
                .collect(),
            exits: tests.into_iter().filter_map(with_step).collect(),
            writers: std::array::from_fn(|number| {
                code.members(index)
                    .filter(|at| code.operation(*at).written.iter().any(|each| each.number() == Some(number)))
                    .count()
            }),
            narrow: end.narrow,
        })
    }

    /// A register that the loop never writes has its first value throughout. One that a single instruction
    /// steps is at most an iteration ahead.
    fn evaluate(&self, value: &Polynomial, max_writers: usize, snapshot: &mut impl Snapshot) -> Option<u64> {
        let extended =
            |value: u64, is_narrow: bool| if is_narrow { i64::from(value as i32) as u64 } else { value };
        value.evaluated(&mut |symbol| match *symbol {
            Symbol::Register(number) => (self.writers[number] <= max_writers)
                .then(|| extended(snapshot.registers()[number], self.narrow & 1 << number != 0)),
            Symbol::Memory(ref address, size_bytes) => {
                let address = self.evaluate(address, 0, snapshot)?;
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
        let until_exit = |(distance, step): &(Rc<Polynomial>, Polynomial)| {
            let (distance, step) = (self.evaluate(distance, 1, snapshot)?, self.evaluate(step, 0, snapshot)?);
            let left = (distance as i64).wrapping_neg().checked_div(step as i64)?;
            (-2..MAX_ITERATIONS).contains(&left).then_some(left.max(0) as u64)
        };
        self.exits.iter().filter_map(until_exit).min()
    }
}
