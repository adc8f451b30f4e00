//! What a walk has seen of one invocation of a nest. Each access and run stands for those that were skipped beside it.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use stridescope_program::emulation::Memo;
use stridescope_store::facts::{Call, LoopRuns, Predecessor, Shape, SiteShape};

use super::Passed;
use super::routine::Routine;
use crate::loops::MAX_DEPTH;
use crate::loops::fit::Fit;
use crate::loops::runs::Runs;

const BUSY_ONE_IN: u64 = 8;

/// A function under one chain of calls.
pub(super) struct Context {
    pub(super) number: usize,
    pub(super) routine: Rc<Routine>,
    /// The addresses of the calls that lead to it, from the outermost function that the walk had reached.
    pub(super) path: Vec<u64>,
    /// Its first instruction's, among those of all contexts.
    pub(super) first_number: usize,
    pub(super) instructions: Vec<Executed>,
    /// It jumps on into code that is not followed.
    pub(super) is_opaque: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Executed {
    pub(super) memos: [Memo; 2],
    /// In the present survey.
    pub(super) times: u64,
    /// Of a branch in the present survey: whether it has fallen through, and whether it was taken.
    pub(super) ways: [bool; 2],
    /// Whether its condition was not linear, so that skipped iterations may have gone another way.
    pub(super) is_unforeseen: bool,
}

/// A shape, with the number of its function.
pub(super) struct Nest {
    pub(super) routine: usize,
    pub(super) shape: Shape,
}

/// One invocation of a nest, with those of the functions that it calls.
pub(super) struct Survey {
    /// Of the sample.
    pub(super) sample: u64,
    /// Whether the way there was certain.
    pub(super) is_trusted: bool,
    /// Its own comes last.
    pub(super) nests: Vec<Nest>,
    /// By function and instruction.
    pub(super) counts: BTreeMap<(usize, usize), u64>,
}

/// A context, and an instruction or a loop there.
pub(super) type Key = (usize, usize);

#[derive(Default)]
pub(super) struct Site {
    key: Key,
    operand: usize,
    /// The innermost open loop.
    in_loop: Key,
    pub(super) fit: Fit,
    pub(super) accesses: u64,
    first_address: Option<u64>,
    is_unknown: bool,
}

#[derive(Default)]
pub(super) struct Loop {
    /// The nest's loops around it.
    level: usize,
    sampled: Runs,
    runs: u64,
    iterations: u64,
    /// Up to this counter, every iteration has run in some run or other.
    pub(super) covered: u64,
    /// Whether some below the highest never has, so that a table would lack entries.
    pub(super) has_gaps: bool,
    /// It was left at random, since its exit depends on unknown values.
    pub(super) is_guessed: bool,
}

#[derive(Default)]
pub(super) struct Invocation {
    /// The root's place among the open loops, and its key.
    pub(super) position: usize,
    pub(super) root: Key,
    /// The invocations that it stands for.
    pub(super) weight: u64,
    first_instruction: u64,
    /// It began before the sample, at an iteration that could not be found.
    pub(super) is_partial: bool,
    /// The sample lies in it.
    pub(super) is_joined: bool,
    pub(super) follows: Option<Predecessor>,
    sites: Vec<Site>,
    places: FxHashMap<(Key, usize), usize>,
    pub(super) loops: FxHashMap<Key, Loop>,
}

impl Invocation {
    pub(super) fn new(position: usize, root: Key, weight: u64, first_instruction: u64) -> Self {
        Self { position, root, weight, first_instruction, ..Self::default() }
    }

    pub(super) fn site(&mut self, key: Key, operand: usize, in_loop: Key) -> &mut Site {
        let place = *self.places.entry((key, operand)).or_insert_with(|| {
            self.sites.push(Site { key, operand, in_loop, ..Site::default() });
            self.sites.len() - 1
        });
        &mut self.sites[place]
    }

    pub(super) fn count_run(&mut self, key: Key, counters: &[u64], weight: u64) {
        let (own, (iterations, outer)) =
            (self.loops.entry(key).or_default(), (counters[counters.len() - 1] + 1, counters.len() - 1));
        let times = weight / self.weight;
        (own.level, own.runs) = (outer, own.runs.saturating_add(times));
        own.iterations = own.iterations.saturating_add(times.saturating_mul(iterations));
        own.sampled.count(
            || std::array::from_fn::<_, MAX_DEPTH, _>(|level| *counters.get(level).unwrap_or(&0)),
            iterations,
        );
    }

    /// That of a remainder, whose few accesses fit anything, does not count.
    pub(super) fn has_table_at(&self, level: usize) -> bool {
        let tabled = self.sites.iter().filter(|own| own.fit.level_of_table() == Some(level));
        let most = tabled.map(|own| own.accesses).max();
        most.is_some_and(|most| self.sites.iter().all(|own| own.accesses / BUSY_ONE_IN <= most))
    }

    /// Whether it has addresses or counts that are unknown.
    pub(super) fn has_unknowns(&self) -> bool {
        self.sites.iter().any(|own| own.is_unknown) || self.loops.values().any(|own| own.is_guessed)
    }

    /// Adds its sites to `passed`, whose places they then have for numbers.
    pub(super) fn shape(
        mut self,
        contexts: &[Context],
        instructions: u64,
        passed: &mut Vec<Passed>,
    ) -> Option<Shape> {
        let own = &contexts[self.root.0];
        let mut shape = Shape {
            invocations: self.weight,
            instructions: instructions.saturating_sub(self.first_instruction) / self.weight,
            follows: Vec::from_iter(self.follows),
            is_partial: self.is_partial,
            ..Shape::default()
        };
        let mut calls: BTreeMap<&[u64], Call> = BTreeMap::new();
        let path_of = |context: usize| contexts[context].path.get(own.path.len()..).unwrap_or_default();
        let mut loops = Vec::from_iter(&self.loops);
        loops.sort_unstable_by_key(|(key, _)| **key);
        for (&(context, index), each) in loops {
            let (runs, iterations) = (each.runs, each.iterations);
            let found = LoopRuns { runs, iterations, ..each.sampled.finish(index, each.level)? };
            let header = contexts[context].routine.stored_loops[index].header_address;
            match path_of(context) {
                [] => shape.loops.push(found),
                path => calls.entry(path).or_default().loops.push((header, LoopRuns { index: 0, ..found })),
            }
        }
        let has_gaps = |level: usize| self.loops.values().any(|each| each.level == level && each.has_gaps);
        for site in &mut self.sites {
            let ((context, at), routine) = (site.key, &contexts[site.key.0].routine);
            let (path, number) = (path_of(context), passed.len());
            let index = if path.is_empty() { site.in_loop.1 } else { 0 };
            let mut found = match site.fit.is_unseen() {
                true => SiteShape { site: number, in_loop: index, ..SiteShape::default() },
                false => site.fit.finish_sparse(number, index),
            };
            let is_guessed = self.loops.get(&site.in_loop).is_none_or(|each| each.is_guessed);
            let lacks_entries = found
                .formula
                .as_ref()
                .is_some_and(|own| own.table.as_ref().is_some_and(|(level, _)| has_gaps(*level)));
            if site.is_unknown || lacks_entries || is_guessed && found.lowest_address < found.highest_address
            {
                found.formula = None;
            }
            found.accesses = site.accesses;
            passed.push(Passed {
                instruction_address: routine.code.instructions[at].address(),
                access: routine.code.operation(at).accesses[site.operand],
                data_address: site.first_address,
            });
            if path.is_empty() { &mut shape.sites } else { &mut calls.entry(path).or_default().sites }
                .push(found);
        }
        let opaque =
            Vec::from_iter((0..contexts.len()).filter(|other| contexts[*other].is_opaque).map(path_of));
        let is_followed =
            |path: &&[u64]| !opaque.iter().any(|other| !other.is_empty() && path.starts_with(other));
        let calls = calls.into_iter().filter(|(path, _)| is_followed(path));
        shape.calls = calls.map(|(path, call)| Call { path: path.into(), ..call }).collect();
        (!shape.sites.is_empty() && shape.fits(&own.routine.stored_loops)).then_some(shape)
    }
}

impl Site {
    /// Says whether the access has broken a formula.
    #[inline]
    pub(super) fn observe(&mut self, address: Option<u64>, times: u64, run: u64, counters: &[u64]) -> bool {
        self.accesses = self.accesses.saturating_add(times);
        self.is_unknown |= address.is_none();
        self.first_address = self.first_address.or(address);
        let Some(address) = address else { return false };
        let was_regular = !self.fit.is_irregular();
        !self.fit.try_quickly(address, run, counters[counters.len() - 1])
            && !self.fit.observe(address, 0, run, counters)
            && was_regular
            && self.fit.is_irregular()
    }
}
