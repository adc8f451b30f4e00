//! One thread's open loops, with their counters.
//!
//! The stack follows whatever code runs next, so recursion, `longjmp`, exceptions, signal handlers and suspension can
//! end a loop early but cannot corrupt it. An invocation that was not followed all through loses its shape.

mod calls;
mod cut;
mod review;
mod suspend;

use stridescope_cache::Stream;

use super::MAX_DEPTH;
use super::callees::Callees;
use super::fit::Fit;
use super::forest::{Forest, MAX_SAMPLED_SITES, MAX_SHORT_INVOCATIONS, NO_LOOP, Node};
use super::invocation::Invocation;
use super::weights::Weights;
pub(crate) use calls::RoundStep;
pub(crate) use suspend::SuspendedLoops;

/// An invocation with fewer iterations, over all its loops, does not part its neighbours.
const MIN_LINKED_ITERATIONS: u64 = 128;
/// A loop may be divided if each of its iterations holds this many inner ones.
const LONG_ITERATION: u64 = 1 << 15;
/// A nest whose sites are mostly irregular is fitted again only if its invocation had this many iterations.
const MIN_HOPEFUL_ITERATIONS: u64 = 1 << 14;
/// Bounds the memory of a recursion through loops.
const MAX_OPEN_INVOCATIONS: usize = 64;

/// No loop's id has this bit.
const IS_FITTED: u32 = 1 << 29;
/// Marks the number of a run whose start was not seen.
const IS_CUT: u64 = 1 << 63;

#[derive(Clone, Copy, Default)]
struct Open {
    /// The loop's id, with `IS_FITTED` if it is.
    state: u32,
    parent: u32,
    counter: u64,
    /// Numbers this entry into the loop.
    run: u64,
    /// The iterations of the finished runs inside it.
    inner_iterations: u64,
}

impl Open {
    fn id(&self) -> u32 {
        self.state & !IS_FITTED
    }
}

/// A busy site that fitted all through a long iteration of an outer loop may break early in a later one.
fn level_to_divide(outer: &[Open], fit: &Fit) -> Option<usize> {
    let is_long = |open: &Open| (1..=open.inner_iterations / LONG_ITERATION).contains(&open.counter);
    // The iterations of a callee's loops show only in its accesses.
    let calls_long = |open: &Open| (1..=fit.accesses / LONG_ITERATION).contains(&open.counter);
    let level = outer.iter().rposition(is_long).or_else(|| outer.iter().position(calls_long));
    level.filter(|_| fit.accesses >= LONG_ITERATION / 4)
}

/// An access by the running function.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) site: u32,
    pub(crate) slot: u16,
    pub(crate) address: u64,
    /// Its iterations ahead of the innermost counter.
    pub(crate) ahead: u64,
}

/// An access that is made in every round.
#[derive(Clone, Copy)]
pub(crate) struct RoundAccess {
    pub(crate) stream: Stream,
    pub(crate) slot: u16,
    /// Within the round.
    pub(crate) iterations_begun: u64,
}

#[derive(Default)]
pub(crate) struct LoopStack {
    /// The innermost open loop, of whichever function, or a stand-in for none.
    top: Open,
    /// What lies under `top`.
    below: Vec<Open>,
    /// The length of `below` when the running function was called. Its own loops lie beyond that.
    base: u32,
    /// The running function's innermost loop, or `NO_LOOP`, with `IS_FITTED` if it is.
    state: u32,

    /// The innermost invocation being fitted.
    invocation: Invocation,
    outer_invocations: Vec<Invocation>,
    spare_invocations: Vec<Invocation>,
    /// Of the invocations whose calls are followed, outermost first.
    callees: Vec<Callees>,
    /// Kept for its capacity.
    spare_callees: Callees,
    /// Whether any of those follows the running function.
    is_followed: bool,
    /// The last shape's id, and the instruction count at its end.
    previous: Option<(u32, u64)>,
    pub(crate) runs_started: u64,
    instructions: u64,
    /// Kept only where other threads may run the same loops.
    weights: Option<Weights>,
}

impl LoopStack {
    /// For the child of a fork: the same calls and loops, but nothing fitted so far.
    pub(crate) fn forked(&self) -> Self {
        let unfitted = |open: &Open| Open { state: open.id(), ..*open };
        let (top, below) = (unfitted(&self.top), self.below.iter().map(unfitted).collect());
        Self {
            top,
            below,
            base: self.base,
            state: self.id(),
            runs_started: self.runs_started,
            ..Self::default()
        }
    }

    pub(crate) fn instructions(&self) -> u64 {
        self.instructions
    }

    pub(crate) fn start_weighing(&mut self, forest: &Forest) {
        let weights = self.weights.insert(Weights::default());
        let open =
            self.below.iter().chain([&self.top]).filter(|open| forest.nodes[open.id() as usize].depth == 1);
        open.for_each(|open| weights.open(open.id(), self.instructions));
    }

    pub(crate) fn stop_weighing(&mut self) {
        self.weights = None;
    }

    /// Loops' ids, each with its instructions since the last call.
    pub(crate) fn take_weights(&mut self) -> Vec<(u32, u64)> {
        self.weights.as_mut().map_or_else(Vec::new, |weights| weights.take(self.instructions))
    }

    #[inline(always)]
    pub(crate) fn is_fitting(&self) -> bool {
        self.state & IS_FITTED != 0
    }

    /// Whether the running function's accesses are fitted, to its own loops or to a caller's.
    #[inline(always)]
    pub(crate) fn wants_accesses(&self) -> bool {
        self.is_fitting() | self.is_followed
    }

    /// Of the running function's innermost loop.
    #[inline(always)]
    pub(crate) fn id(&self) -> u32 {
        self.state & !IS_FITTED
    }

    /// The number of the running function's innermost run, or 0.
    #[inline(always)]
    pub(crate) fn run(&self) -> u64 {
        if self.state == NO_LOOP { 0 } else { self.top.run }
    }

    #[inline(always)]
    fn refresh_state(&mut self) {
        self.state = if self.below.len() > self.base as usize { self.top.state } else { NO_LOOP };
    }

    /// Returns a mark for `leave_function`.
    #[inline(always)]
    pub(crate) fn call(&mut self, address: u64, forest: &mut Forest) -> u32 {
        if self.is_fitting() | !self.callees.is_empty() {
            self.follow_call(address, forest);
        }
        self.state = NO_LOOP;
        std::mem::replace(&mut self.base, self.below.len() as u32)
    }

    #[inline(always)]
    pub(crate) fn leave_function(&mut self, mark: u32, forest: &mut Forest) {
        if self.state != NO_LOOP {
            self.move_far(NO_LOOP, false, forest);
        }
        if !self.callees.is_empty() {
            self.follow_return();
        }
        self.base = mark;
        self.refresh_state();
    }

    /// Control reaches code whose innermost loop is `id`.
    #[inline(always)]
    pub(crate) fn arrive(&mut self, id: u32, at_header: bool, forest: &mut Forest) {
        if id == self.id() {
            self.top.counter = self.top.counter.wrapping_add(at_header.into());
        } else {
            self.move_to(id, at_header, forest);
        }
    }

    /// The same, for another loop than the present one. Most moves go one level out or in.
    #[inline(always)]
    pub(crate) fn move_to(&mut self, id: u32, at_header: bool, forest: &mut Forest) {
        if self.state != NO_LOOP && self.top.parent == id {
            self.close(forest);
            self.top.counter = self.top.counter.wrapping_add(at_header.into());
        } else if forest.nodes[id as usize].parent == self.id() {
            self.open(id, at_header, forest);
        } else {
            self.move_far(id, at_header, forest);
        }
    }

    #[inline(never)]
    fn move_far(&mut self, id: u32, at_header: bool, forest: &mut Forest) {
        let Node { depth, parent, .. } = forest.nodes[id as usize];
        // The running function's open loops are a chain from one of its outermost, so their number is a depth.
        while self.id() != id && self.below.len() - self.base as usize >= depth as usize {
            self.close(forest);
        }
        if self.id() == id {
            self.top.counter = self.top.counter.wrapping_add(at_header.into());
            return;
        }
        if parent != self.id() {
            self.move_far(parent, false, forest);
        }
        self.open(id, at_header, forest);
    }

    fn is_root(id: u32, forest: &Forest) -> bool {
        !forest.nodes[id as usize].is_divided && forest.is_unnested(id)
    }

    #[inline(always)]
    fn push(&mut self, id: u32) {
        self.runs_started += 1;
        let fitted = self.state & IS_FITTED;
        // Field by field: a wider load would have to wait for the latest store to the counter.
        let Open { state, parent, counter, run, inner_iterations } = self.top;
        self.below.push(Open { state, parent, counter, run, inner_iterations });
        self.top = Open { state: id | fitted, parent: self.id(), run: self.runs_started, ..Open::default() };
        self.state = id | fitted;
    }

    #[inline(always)]
    fn open(&mut self, id: u32, at_header: bool, forest: &mut Forest) {
        let is_whole = at_header || !forest.has_unseen_fibers || self.is_fitting();
        if !is_whole || self.is_in_cut_loop() {
            return self.open_at_cut(id, is_whole, forest);
        }
        if let Some(weights) = self.weights.as_mut().filter(|_| self.state == NO_LOOP) {
            weights.open(id, self.instructions);
        }
        self.push(id);
        if self.is_fitting() {
            self.invocation.is_abandoned |= self.below.len() - self.invocation.position >= MAX_DEPTH;
        } else if forest.nodes[id as usize].short_invocations < MAX_SHORT_INVOCATIONS
            && Self::is_root(id, forest)
            && self.outer_invocations.len() < MAX_OPEN_INVOCATIONS
        {
            self.begin_invocation(forest);
        }
    }

    #[inline(never)]
    fn begin_invocation(&mut self, forest: &mut Forest) {
        self.state |= IS_FITTED;
        self.top.state = self.state;
        let fresh = self.spare_invocations.pop().unwrap_or_default();
        self.outer_invocations.push(std::mem::replace(&mut self.invocation, fresh));
        self.root_invocation_at(self.below.len(), forest);
    }

    fn root_invocation_at(&mut self, position: usize, forest: &mut Forest) {
        let root = self.below.get(position).unwrap_or(&self.top).id();
        (self.invocation.root, self.invocation.position) = (root, position);
        (self.invocation.first_instruction, self.invocation.suspensions) =
            (self.instructions, forest.suspensions_in(root));
        self.invocation.is_abandoned = forest.has_untracked_in(root);
        self.invocation.samples_left = forest.samples_for(root);
        self.invocation.may_follow_calls =
            forest.nodes[root as usize].thin_invocations < review::MAX_THIN_INVOCATIONS;
    }

    /// The counters from the invocation's root to the innermost loop.
    fn counters(below: &[Open], top: &Open) -> [u64; MAX_DEPTH] {
        let mut counters = [0; MAX_DEPTH];
        Self::write_counters(below, top, &mut counters);
        counters
    }

    /// The same in place, since a copy would have to wait for the stores. `None` if they are too many.
    #[inline(always)]
    fn write_counters<'c>(below: &[Open], top: &Open, room: &'c mut [u64; MAX_DEPTH]) -> Option<&'c [u64]> {
        room.iter_mut().zip(below).for_each(|(counter, open)| *counter = open.counter);
        *room.get_mut(below.len())? = top.counter;
        room.get(..=below.len())
    }

    #[inline(always)]
    fn close(&mut self, forest: &mut Forest) {
        let (id, is_outermost) = (self.top.id(), self.below.len() == self.base as usize + 1);
        if let Some(weights) = self.weights.as_mut().filter(|_| is_outermost) {
            weights.close(id, self.instructions);
        }
        let iterations = self.top.counter.wrapping_add(1).wrapping_add(self.top.inner_iterations);
        forest.note_run(id, iterations, self.is_followed);
        if self.is_followed {
            self.count_callees_run();
        }
        if self.is_fitting() {
            self.count_run(iterations, forest);
        }
        if let Some(outer) = self.below.pop() {
            let inner_iterations =
                outer.inner_iterations.wrapping_add(if is_outermost { 0 } else { iterations });
            self.top = Open { inner_iterations, ..outer };
            self.state = if is_outermost { NO_LOOP } else { outer.state };
        }
    }

    #[inline(never)]
    fn count_run(&mut self, iterations: u64, forest: &mut Forest) {
        let (closed, outer) = (&self.top, &self.below[self.invocation.position..]);
        self.invocation.count_run(
            closed.id(),
            || Self::counters(outer, closed),
            closed.counter.wrapping_add(1),
        );
        if outer.is_empty() {
            if let Some(id) = self.invocation.hopeless.filter(|_| iterations < MIN_HOPEFUL_ITERATIONS) {
                forest.divide(id, self.invocation.root);
            }
            self.end_invocation(iterations >= MIN_LINKED_ITERATIONS, forest);
        }
    }

    fn end_invocation(&mut self, is_linked: bool, forest: &mut Forest) {
        self.keep_shape(is_linked, forest);
        let outer = self.outer_invocations.pop().unwrap_or_default();
        self.spare_invocations.push(std::mem::replace(&mut self.invocation, outer));
    }

    /// Leaves the invocation empty.
    fn keep_shape(&mut self, is_linked: bool, forest: &mut Forest) {
        let (mut callees, ended) = (self.take_callees(), &mut self.invocation);
        let is_whole = !ended.is_abandoned && ended.suspensions == forest.suspensions_in(ended.root);
        if is_whole
            && !ended.seen.is_empty()
            && let Some(mut shape) =
                ended.take_shape(forest, self.instructions.wrapping_sub(ended.first_instruction))
        {
            shape.calls = callees.as_mut().and_then(|callees| callees.finish(forest)).unwrap_or_default();
            forest.cut.extend(ended.lacks_start.then_some(ended.root));
            let previous =
                self.previous.and_then(|(id, end)| Some((id, ended.first_instruction.checked_sub(end)?)));
            let id = forest.shapes.add(ended.root, shape, previous.filter(|_| is_linked));
            self.previous = if is_linked { id.map(|id| (id, self.instructions)) } else { self.previous };
        }
        ended.reset();
        if let Some(callees) = callees {
            let thin = &mut forest.nodes[callees.root as usize].thin_invocations;
            *thin = if callees.are_thin() { thin.saturating_add(1) } else { 0 };
            self.spare_callees = callees;
        }
    }

    /// Counts iterations of the innermost loop that `arrive` was not told of, and instructions.
    #[inline(always)]
    pub(crate) fn advance(&mut self, iterations: u64, instructions: u64) {
        self.top.counter = self.top.counter.wrapping_add(iterations);
        self.instructions = self.instructions.wrapping_add(instructions);
    }

    #[inline(always)]
    pub(crate) fn fit(&mut self, accesses: impl Iterator<Item = Access> + Clone, forest: &mut Forest) {
        if self.is_followed {
            self.fit_for_callers(accesses.clone(), forest);
        }
        self.fit_own(accesses.map(|own| (own.slot, own.address, own.ahead)), forest);
    }

    #[inline(always)]
    fn fit_own(&mut self, mut accesses: impl Iterator<Item = (u16, u64, u64)>, forest: &mut Forest) {
        while self.is_fitting() {
            let (fits, Open { run, counter, .. }) = (&mut self.invocation.fits[..], self.top);
            let (slot, address, ahead) = loop {
                let Some(access @ (slot, address, ahead)) = accesses.next() else { return };
                let fit = fits.get_mut(usize::from(slot));
                if !fit.is_some_and(|fit| fit.try_quickly(address, run, counter.wrapping_add(ahead))) {
                    break access;
                }
            };
            self.top.counter = counter.wrapping_add(ahead);
            self.fit_slowly(slot, address, forest);
            self.top.counter = counter;
        }
    }

    #[inline(never)]
    fn fit_slowly(&mut self, slot: u16, address: u64, forest: &mut Forest) {
        if self.invocation.is_abandoned || !self.is_fitting() {
            return;
        }
        let invocation = &mut self.invocation;
        if slot as usize >= invocation.fits.len() {
            invocation.fits.resize_with(slot as usize + 1, Fit::default);
        }
        let (fit, outer) = (&mut invocation.fits[slot as usize], &self.below[invocation.position..]);
        // A recursive call may have suspended the site's loop, so that its code counts for an outer one.
        let room = &mut [0; MAX_DEPTH];
        let Some(counters) = Self::write_counters(outer, &self.top, room)
            .filter(|own| fit.belongs_under(self.top.id(), own.len()))
        else {
            return invocation.is_abandoned = true;
        };
        if fit.is_unseen() {
            invocation.seen.push(slot);
        }
        if fit.is_irregular() {
            fit.observe(address, self.top.id(), self.top.run, counters);
            return;
        }
        let unbroken = level_to_divide(outer, fit)
            .or(fit.level_of_full_table())
            .map(|level| (level, fit.without_table()));
        if fit.observe(address, self.top.id(), self.top.run, counters) {
            return;
        }
        if let Some((level, unbroken)) = unbroken.filter(|_| !fit.has_moved_within_its_array()) {
            fit.restore(unbroken);
            self.start_anew_inside(level, forest);
            return self.fit_slowly(slot, address, forest);
        }
        fit.start_sample(counters, &mut invocation.samples_left);
        if invocation.is_mostly_irregular(self.top.id()) {
            invocation.hopeless.get_or_insert(self.top.id());
            // A lone loop has no other order, and one with very many such sites cannot be replayed.
            let is_alone = outer.is_empty()
                && forest.is_innermost(self.top.id())
                && self.callees.last().is_none_or(|own| own.position != invocation.position);
            if is_alone
                || forest.nodes[invocation.root as usize].is_foreign
                || invocation.seen_fits().filter(|fit| fit.is_irregular()).count()
                    > MAX_SAMPLED_SITES as usize
            {
                self.divide(outer.len(), forest);
            }
        }
    }

    /// The iterations so far make a shape of their own.
    fn start_anew_inside(&mut self, level: usize, forest: &mut Forest) {
        let outer = &self.below[self.invocation.position..];
        for depth in 0..=level {
            let (open, around) = (&outer[depth], &outer[..depth]);
            let iterations = open.counter + u64::from(depth < level);
            self.invocation.count_run(open.id(), || Self::counters(around, open), iterations);
        }
        self.keep_shape(false, forest);
        self.divide(level, forest);
    }

    /// Gives up the loops down to `level`. An open loop inside them becomes the root of a new invocation.
    fn divide(&mut self, level: usize, forest: &mut Forest) {
        let position = self.invocation.position + level + 1;
        for open in self.below.iter_mut().chain([&mut self.top]).take(position).skip(self.invocation.position)
        {
            open.state = open.id();
            forest.nodes[open.id() as usize].is_divided = true;
        }
        self.refresh_state();
        self.take_callees();
        self.invocation.reset();
        if position > self.below.len() {
            return self.end_invocation(false, forest);
        }
        self.root_invocation_at(position, forest);
    }

    /// Goes through `rounds` more rounds of the innermost loop, each of `iterations` iterations. Leaves in
    /// `accesses` those that had to be fitted one by one.
    pub(crate) fn take_rounds(
        &mut self,
        accesses: &mut Vec<RoundAccess>,
        iterations: u64,
        rounds: u64,
        forest: &mut Forest,
    ) {
        let before = self.top.counter;
        let counter =
            |access: &RoundAccess, round: u64| before + round * iterations + access.iterations_begun;
        if self.is_fitting() && !self.invocation.is_abandoned {
            accesses.retain(|access| {
                let (address, counter) =
                    (access.stream.address_in_round(rounds - 1), counter(access, rounds - 1));
                let fit = self.invocation.fits.get_mut(access.slot as usize);
                !fit.is_some_and(|fit| fit.try_extend(address, self.top.run, counter, rounds))
            });
            for round in 0..if accesses.is_empty() { 0 } else { rounds } {
                let in_round = |access: &RoundAccess| {
                    (access.slot, access.stream.address_in_round(round), counter(access, round) - before)
                };
                self.fit_own(accesses.iter().map(in_round), forest);
            }
        }
        self.top.counter = before + rounds * iterations;
    }
}
