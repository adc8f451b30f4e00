//! A walk's open loops: which of their iterations run, and which invocations are recorded.

use std::collections::BTreeMap;

use stridescope_program::emulation::{Leap, Value, Watch};
use stridescope_store::facts::Predecessor;

use super::{Late, MAX_BEFORE_SURVEY, MAX_SURVEY, MAX_WAY, Stop, Walk};
use crate::loops::MAX_DEPTH;
use crate::loops::survey::nest::{Invocation, Key, Loop, Nest, Survey};
use crate::loops::survey::routine::Routine;

/// A loop's first run has so many iterations without a leap, unless they take the second number of instructions.
const FIRST_ITERATIONS: (u64, u32) = (24, 100_000);
/// One that is not linear goes on for this many instructions, and for the second number while it fills a table.
const UNBROKEN_INSTRUCTIONS: (u32, u32) = (200_000, 1_500_000);
/// An iteration is observed three times before a leap.
const OBSERVED: u64 = 3;
const MIN_LEAP: u64 = 3;
/// For a run whose end is not in sight.
const MAX_BLIND_ITERATIONS: u64 = 4096;
const MAX_LEAPS: u32 = 64;
/// Of a divided loop: enough for buffers that take turns.
const DIVIDED_ITERATIONS: u64 = 3;
/// As in the probe's pass, an invocation with fewer iterations does not part its neighbours.
const MIN_LINKED_ITERATIONS: u64 = 128;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It is no part of a nest.
    Divided,
    /// The outermost other loop around the sample. It is recorded once it has a leap.
    Joined,
    /// It lies inside that, before then.
    Passed,
    Recorded,
}

pub(super) struct Open {
    pub(super) key: Key,
    role: Role,
    /// Numbers this run.
    pub(super) run: u64,
    /// The runs that it stands for.
    weight: u64,
    entered_at: u32,
    /// Its first iteration was not seen from the start.
    is_entered_late: bool,
    pub(super) watch: Watch,
    /// What is left of a leap, after the iteration in its middle.
    rest: Option<(Leap, u64)>,
    pub(super) leaps: u32,
    blind_iterations: u64,
    pub(super) inner_iterations: u64,
    /// The latest value in it that was not linear.
    latest_bent: Option<Value>,
    is_bent: bool,
    /// Only unknown values can end it.
    pub(super) must_leave: bool,
    pub(super) is_guessed: bool,
}

impl Open {
    /// Takes an address or a condition.
    #[inline]
    pub(super) fn note(&mut self, value: Value) {
        self.latest_bent = value.later_bent(self.latest_bent);
    }
}

impl Walk<'_> {
    fn push(&mut self, index: usize, role: Role, is_entered_late: bool) {
        self.runs += 1;
        self.counters.push(0);
        self.open.push(Open {
            key: (self.context, index),
            role,
            run: self.runs,
            weight: self.weight,
            entered_at: self.machine.clock(),
            is_entered_late,
            watch: Watch::new(&self.machine),
            rest: None,
            leaps: 0,
            blind_iterations: 0,
            inner_iterations: 0,
            latest_bent: None,
            is_bent: false,
            must_leave: false,
            is_guessed: false,
        });
    }

    fn is_divided(&self, index: usize) -> bool {
        self.divided.contains(&self.routine().stored_loops[index].header_address)
    }

    pub(super) fn join_loops(&mut self, at: usize) {
        let code = &self.routine().code;
        for index in Vec::from_iter(code.loops_from(code.in_loop[at])).into_iter().rev() {
            let role = match self.open.last().map(|own| own.role) {
                _ if self.is_divided(index) => Role::Divided,
                None | Some(Role::Divided) => Role::Joined,
                _ => Role::Passed,
            };
            self.push(index, role, true);
        }
    }

    fn begin(&mut self, is_joined: bool, is_partial: bool) {
        let (position, now) = (self.open.len() - 1, self.machine.clock());
        if self.invocations.is_empty() {
            self.deadline = now + if self.found.surveys.is_empty() { MAX_SURVEY.0 } else { MAX_SURVEY.1 };
            // On the way, a loop may have been held past the end of its arrays.
            self.machine.has_lost_memory();
        }
        let follows = self.previous.filter(|_| !is_joined).map(|(shape_id, end)| Predecessor {
            shape_id,
            times: self.weight,
            gap_instructions: (now - end).into(),
        });
        self.invocations.push(Invocation::new(
            position,
            self.open[position].key,
            self.weight,
            self.all_instructions,
        ));
        let last = self.invocations.len() - 1;
        let own = &mut self.invocations[last];
        (own.is_joined, own.is_partial, own.follows) = (is_joined, is_partial, follows);
    }

    fn enter(&mut self, index: usize, is_at_header: bool) -> Result<(), Stop> {
        let around = self.open.last().map(|own| own.role);
        let role = match around {
            Some(Role::Joined | Role::Passed) => Role::Passed,
            Some(Role::Recorded) if self.is_divided(index) => return Err(self.lost(false)),
            _ if self.is_divided(index) => Role::Divided,
            _ => Role::Recorded,
        };
        if self.invocations.first().is_some_and(|own| self.open.len() - own.position >= MAX_DEPTH) {
            return Err(self.lost(true));
        }
        if role == Role::Recorded && self.invocations.is_empty() && self.machine.clock() > MAX_BEFORE_SURVEY {
            return Err(Stop::Done);
        }
        self.push(index, role, !is_at_header);
        if role == Role::Recorded && self.invocations.last().is_none_or(|own| own.root.0 != self.context) {
            self.begin(false, false);
        }
        Ok(())
    }

    fn end_survey(&mut self, is_kept: bool) {
        let (mut counts, mut is_unsure) = (BTreeMap::new(), false);
        for context in &mut self.contexts {
            for (at, own) in context.instructions.iter_mut().enumerate().filter(|(_, own)| own.times > 0) {
                let count: &mut u64 = counts.entry((context.number, at)).or_default();
                *count = count.saturating_add(std::mem::take(&mut own.times));
                is_unsure |=
                    std::mem::take(&mut own.is_unforeseen) & (std::mem::take(&mut own.ways) != [true; 2]);
            }
        }
        let mut nests = std::mem::take(&mut self.found.nests);
        let is_read_late = std::mem::take(&mut self.late) == Late::Trusted;
        nests.iter_mut().for_each(|own| {
            (own.shape.may_branch_otherwise, own.shape.is_read_late) = (is_unsure, is_read_late)
        });
        let survey = Survey { sample: self.sample, is_trusted: !self.has_guessed, nests, counts };
        self.found.surveys.extend(is_kept.then_some(survey));
        self.deadline = self.machine.clock() + MAX_WAY;
    }

    fn end(&mut self, invocation: Invocation, iterations: u64) {
        // What the walk has lost on its way says nothing of the program.
        let (routine, is_true) =
            (self.contexts[invocation.root.0].number, invocation.is_joined || !invocation.has_unknowns());
        let shape = is_true
            .then(|| invocation.shape(&self.contexts, self.all_instructions, &mut self.found.passed))
            .flatten();
        let is_kept = shape.is_some();
        self.found.shapes += 1;
        if iterations >= MIN_LINKED_ITERATIONS {
            self.previous = is_kept.then_some((self.found.shapes, self.machine.clock()));
        }
        let id = self.found.shapes;
        self.found.nests.extend(
            shape.map(|shape| Nest { routine, shape: stridescope_store::facts::Shape { id, ..shape } }),
        );
        if self.invocations.is_empty() {
            self.end_survey(is_kept);
        }
    }

    fn close(&mut self) -> Result<(), Stop> {
        let position = self.open.len() - 1;
        let Open { key, role, weight, inner_iterations, is_guessed, latest_bent, .. } = self.open[position];
        let has_inner_loops = inner_iterations > 0;
        if has_inner_loops && (role == Role::Joined || role == Role::Recorded && is_guessed) {
            return Err(self.divide(position, role == Role::Recorded));
        }
        let iterations = inner_iterations.saturating_add(self.counters[position] + 1);
        for own in &mut self.invocations {
            own.count_run(key, &self.counters[own.position..], weight);
            own.loops.entry(key).or_default().is_guessed |= is_guessed;
        }
        self.open.pop();
        self.counters.pop();
        self.weight = weight;
        if let Some(outer) = self.open.last_mut() {
            outer.inner_iterations =
                outer.inner_iterations.saturating_add(iterations.saturating_mul(weight / outer.weight));
            latest_bent.into_iter().for_each(|value| outer.note(value));
        }
        if let Some(invocation) = self.invocations.pop_if(|own| own.position == position) {
            self.end(invocation, iterations);
        }
        if self.goes_on || self.found.surveys.is_empty() { Ok(()) } else { Err(Stop::Done) }
    }

    /// Those of the running function.
    pub(super) fn close_all(&mut self) -> Result<(), Stop> {
        while self.open.len() > self.first_loop {
            self.close()?;
        }
        Ok(())
    }

    fn innermost(&self) -> Option<usize> {
        self.open[self.first_loop..].last().map(|own| own.key.1)
    }

    #[inline]
    pub(super) fn arrive(&mut self, routine: &Routine, at: usize) -> Result<(), Stop> {
        let code = &routine.code;
        if code.in_loop[at] != self.innermost() {
            while self.innermost().is_some_and(|index| !code.is_in(at, index)) {
                self.close()?;
            }
            let known = self.innermost();
            if code.in_loop[at] != known {
                let new = Vec::from_iter(
                    code.loops_from(code.in_loop[at]).take_while(|index| Some(*index) != known),
                );
                return new
                    .into_iter()
                    .rev()
                    .try_for_each(|index| self.enter(index, routine.headers[index] == at));
            }
        }
        match code.in_loop[at] {
            Some(index) if routine.headers[index] == at => self.repeat(routine, index),
            _ => Ok(()),
        }
    }

    /// The counter up to which iterations may be skipped, since the nest's tables have or need no entries for them.
    fn skippable(&mut self, position: usize) -> u64 {
        let (top, counter) = (&self.open[position], self.counters[position]);
        for own in self.invocations.iter_mut().map(|own| own.loops.entry(top.key).or_default()) {
            own.covered += u64::from(own.covered == counter - 1);
        }
        let Some(own) = self.invocations.last() else { return u64::MAX };
        let (spent, &Loop { covered, has_gaps, .. }) =
            (self.machine.clock() - top.entered_at, &own.loops[&top.key]);
        if has_gaps {
            return u64::MAX;
        }
        let goes_on = covered < FIRST_ITERATIONS.0 && spent < FIRST_ITERATIONS.1
            || top.is_bent && spent < UNBROKEN_INSTRUCTIONS.0
            || spent < UNBROKEN_INSTRUCTIONS.1 && own.has_table_at(position - own.position);
        if goes_on && covered >= counter { covered } else { u64::MAX }
    }

    fn would_spoil_table(&self, position: usize) -> bool {
        matches!(&self.invocations[..], [own] if own.position == position && !own.loops[&own.root].has_gaps && own.has_table_at(0))
    }

    /// Control is back at the header of the innermost loop.
    fn repeat(&mut self, routine: &Routine, index: usize) -> Result<(), Stop> {
        let position = self.open.len() - 1;
        let top = &mut self.open[position];
        self.counters[position] += 1;
        self.weight = top.weight;
        self.previous = self.previous.filter(|(_, end)| *end <= top.entered_at);
        top.is_bent |= self.counters[position] > 1
            && top.latest_bent.is_some_and(|own| own.is_bent_since(top.watch.began_at));
        if top.role == Role::Divided {
            top.watch.pass(&mut self.machine, false);
            return if self.counters[position] > DIVIDED_ITERATIONS { Err(Stop::Done) } else { Ok(()) };
        }
        if let Some((leap, iterations)) = top.rest.take() {
            top.watch.pass(&mut self.machine, false);
            leap.take(&mut self.machine, iterations, position);
            self.counters[position] += iterations;
            return Ok(());
        }
        let (end, counter) = (self.skippable(position), self.counters[position]);
        if end == u64::MAX && self.would_spoil_table(position) {
            // The iterations so far make a shape of their own.
            (self.invocations[0].is_partial, self.counters[position]) = (true, counter - 1);
            return self.close().and(Err(Stop::Done));
        }
        let top = &mut self.open[position];
        // What runs for the first time has new inputs, and so does not seem linear.
        let observes = end > counter + OBSERVED && (counter > 2 || !top.is_entered_late);
        let Some(leap) = top.watch.pass(&mut self.machine, observes) else { return Ok(()) };
        match leap.room {
            _ if top.role == Role::Joined => self.record_joined(routine, index, &leap),
            Some(room) if top.leaps < MAX_LEAPS => {
                // The last two run, since a loop that is tested at the top does nothing in its last.
                self.leap(leap, room.saturating_sub(1).min(end - counter));
                Ok(())
            }
            _ if top.blind_iterations < MAX_BLIND_ITERATIONS => {
                (top.must_leave, top.blind_iterations) = (leap.room.is_none(), top.blind_iterations + 1);
                Ok(())
            }
            _ => Err(self.lost(true)),
        }
    }

    /// Skips some iterations, but for one near their middle, which stands for them all.
    fn leap(&mut self, leap: Leap, iterations: u64) {
        if iterations < MIN_LEAP {
            return;
        }
        let (position, before) = (
            self.open.len() - 1,
            (iterations / 2 + self.draw(iterations) % 8).saturating_sub(4).min(iterations - 1),
        );
        let (top, end) = (&mut self.open[position], self.counters[position] + iterations);
        for own in self.invocations.iter_mut().map(|own| own.loops.entry(top.key).or_default()) {
            own.has_gaps |= end > own.covered;
        }
        leap.take(&mut self.machine, before, position);
        top.watch.restart();
        (top.rest, top.leaps) = (Some((leap, iterations - 1 - before)), top.leaps + 1);
        self.counters[position] += before;
        self.weight = top.weight.saturating_mul(iterations);
    }

    /// Starts the loop again: where it began, if that can be found, and otherwise with the sample's iteration.
    fn record_joined(&mut self, routine: &Routine, index: usize, leap: &Leap) -> Result<(), Stop> {
        let position = self.open.len() - 1;
        let rewound = routine.preheader(index).and_then(|own| own.rewind(leap, &mut self.machine, position));
        if self.late == Late::Forgotten && rewound != Some(true) {
            return Err(Stop::NeedsLateVariables);
        }
        if rewound.is_none() {
            leap.take(&mut self.machine, self.counters[position].wrapping_neg(), position);
        }
        self.open.pop();
        self.counters.pop();
        self.push(index, Role::Recorded, false);
        self.open[position].leaps = 1;
        self.begin(true, rewound.is_none());
        Ok(())
    }

    /// The loop around the sample goes on past its end, until it has shown its steps.
    pub(super) fn is_held(&self, index: Option<usize>) -> bool {
        self.open.last().is_some_and(|own| {
            own.role == Role::Joined && Some(own.key) == index.map(|own| (self.context, own))
        })
    }

    /// Where that loop is among the open ones, until then.
    pub(super) fn joined(&self) -> Option<usize> {
        self.open.iter().position(|own| own.role == Role::Joined)
    }

    /// Whether the next loop to be entered will be a nest.
    pub(super) fn is_between_nests(&self) -> bool {
        self.open.last().is_none_or(|own| own.role == Role::Divided)
    }
}
