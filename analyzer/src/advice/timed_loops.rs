//! The tree of the loops that a timer's samples fell in, with their times, lengths and strides.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use stridescope_store::facts::{Facts, Step, Timing};

use super::code::Code;
use super::finding::TimedLoop;
use super::loop_names::{self, LoopName};
use super::source::Source;
use crate::place::Place;

type Steps = [Option<Step>; Timing::LEVELS];

/// A hot function with its times.
struct Timed<'f> {
    facts: &'f Facts,
    source: &'f Source,
    code: &'f Code<'f>,
    /// For each instruction, over all threads: its nanoseconds.
    times: Vec<u64>,
}

impl Timed<'_> {
    /// The loops around one, outermost first, and itself.
    fn path_to(&self, index: usize) -> Vec<usize> {
        let mut path: Vec<usize> = self.code.loops_from(Some(index)).collect();
        path.reverse();
        path
    }

    fn names(&self, index: usize) -> Vec<LoopName> {
        loop_names::of_loops(self.source, self.code, &self.path_to(index), |_| String::new())
    }

    /// A loop's instructions, without those of the loops inside it.
    fn own(&self, index: usize) -> impl Iterator<Item = usize> + Clone {
        self.code
            .executed_in(index)
            .filter(move |at| self.code.function.instructions[*at].in_loop == Some(index))
    }

    fn steps(&self, at: usize) -> Option<&Steps> {
        self.facts
            .timing
            .steps
            .get(&(self.code.function.process, self.code.function.instructions[at].address))
    }

    fn iterations(&self, index: usize) -> Option<u64> {
        let function = self.code.function;
        let whole = function.shapes.iter().filter(|shape| !shape.is_partial || shape.loops[0].index != index);
        let counted = whole.flat_map(|shape| &shape.loops).filter(|runs| runs.index == index);
        let estimated =
            || self.facts.timing.lengths.get(&(function.process, function.loops[index].header_address));
        counted.map(|runs| runs.iterations / runs.runs).max().or_else(|| Some(estimated()?.iterations))
    }

    fn place(&self, at: usize) -> Place {
        let instruction = &self.code.function.instructions[at];
        let found =
            instruction.location.map(|location| self.facts.locations[location].clone()).unwrap_or_default();
        let (file, line, column, function) = (found.file, found.line, found.column, found.function);
        Place { file, line, column, function, instruction_address: Some(instruction.address) }
    }

    /// Those with any time, each followed by the loops inside it.
    fn loops(&self) -> Vec<TimedLoop> {
        let all = &self.code.function.loops;
        let mut totals = vec![0; all.len()];
        for (instruction, nanoseconds) in self.code.function.instructions.iter().zip(&self.times) {
            self.code.loops_from(instruction.in_loop).for_each(|index| totals[index] += nanoseconds);
        }
        let timed = |index: usize| {
            // A loop is named best from inside, so follow the time inward.
            let slowest_in = |outer: &usize| {
                (0..all.len())
                    .filter(|inner| all[*inner].parent == Some(*outer))
                    .max_by_key(|inner| totals[*inner])
            };
            let depth = self.path_to(index).len() - 1;
            let name = self.names(std::iter::successors(Some(index), slowest_in).last()?).swap_remove(depth);
            let bytes = |at: usize| match self.steps(at)?[0]? {
                Step::Bytes(bytes) => (bytes != 0).then_some(bytes),
                Step::NextPointer => None,
            };
            let mut strides_bytes: Vec<i64> = self.own(index).filter_map(bytes).collect();
            strides_bytes.sort_by_key(|bytes| (Reverse(bytes.unsigned_abs()), *bytes));
            strides_bytes.dedup();
            let header = self.place(self.code.header(index)?);
            // The header's instruction may come from an inlined function, which the loop does not belong to.
            let on_line = self
                .own(index)
                .map(|at| self.place(at))
                .find(|at| (&at.file, at.line) == (&name.file, name.line));
            let function = on_line.map_or(header.function.clone(), |at| at.function);
            Some(TimedLoop {
                place: Place { file: name.file, line: name.line, column: None, function, ..header },
                variable: name.variable,
                depth,
                nanoseconds: totals[index],
                iterations: self.iterations(index),
                strides_bytes,
            })
        };
        (0..all.len()).filter(|index| totals[*index] > 0).filter_map(timed).collect()
    }
}

/// The same function in several processes, or at several addresses, has the same places.
fn is_same_place(a: &Place, b: &Place) -> bool {
    (&a.file, a.line, &a.function) == (&b.file, b.line, &b.function)
        && (a.line.is_some() || a.instruction_address == b.instruction_address)
}

/// Adds up the nests that several processes ran alike.
fn merged(loops: &[TimedLoop]) -> Vec<TimedLoop> {
    let mut nests: Vec<Vec<TimedLoop>> = Vec::new();
    for nest in loops.chunk_by(|_, next| next.depth > 0) {
        let is_same = |known: &&mut Vec<TimedLoop>| {
            known.len() == nest.len()
                && known
                    .iter()
                    .zip(nest)
                    .all(|(a, b)| a.depth == b.depth && is_same_place(&a.place, &b.place))
        };
        match nests.iter_mut().find(is_same) {
            Some(known) => {
                known.iter_mut().zip(nest).for_each(|(own, other)| own.nanoseconds += other.nanoseconds)
            }
            None => nests.push(nest.to_vec()),
        }
    }
    nests.sort_by_key(|nest| Reverse(nest[0].nanoseconds));
    nests.concat()
}

/// Empty for a trace that no timer took.
pub(super) fn of(facts: &Facts, source: &Source) -> Vec<TimedLoop> {
    let mut by_instruction: FxHashMap<(usize, u64), u64> = FxHashMap::default();
    for time in facts.timing.code.iter().filter(|_| facts.run.timer.is_some()) {
        *by_instruction.entry((time.process, time.instruction_address)).or_default() += time.nanoseconds;
    }
    let mut loops = Vec::new();
    for function in facts.functions.iter().filter(|_| facts.run.timer.is_some()) {
        let time_at = |address: u64| by_instruction.remove(&(function.process, address)).unwrap_or_default();
        let times =
            function.instructions.iter().map(|instruction| instruction.address).map(time_at).collect();
        loops.extend(Timed { facts, source, code: &Code::new(facts, function), times }.loops());
    }
    merged(&loops)
}
