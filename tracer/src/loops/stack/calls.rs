//! Follows a nest into the functions that it calls.

use super::review::MAX_VAIN_REVIEWS;
use super::{Access, LoopStack, Open, RoundAccess, level_to_divide};
use crate::loops::MAX_DEPTH;
use crate::loops::callees::Callees;
use crate::loops::forest::Forest;

/// Of nests that lie in each other's calls. Each costs every access once more.
const MAX_FOLLOWING: usize = 3;

/// What happens in every round, in order.
pub(crate) enum RoundStep {
    Access(RoundAccess),
    Call(u64),
    Return,
}

/// `outer` are the nest's open loops around `top`.
#[inline(never)]
fn fit_slowly(callees: &mut Callees, place: usize, address: u64, outer: &[Open], top: &Open) {
    let level = level_to_divide(&outer[..callees.outer_levels.min(outer.len())], callees.fit_at(place));
    match LoopStack::write_counters(outer, top, &mut [0; MAX_DEPTH]) {
        Some(counters) => callees.observe(place, address, (top.id(), top.run), counters, level),
        None => callees.is_abandoned = true,
    }
}

impl LoopStack {
    pub(crate) fn follows_calls(&self) -> bool {
        !self.callees.is_empty()
    }

    pub(super) fn refresh_following(&mut self) {
        self.is_followed = self.callees.iter().any(Callees::is_following);
    }

    /// Stops following some invocations' calls, and those of their nests for good. One that started again in the
    /// middle would lack the earlier calls.
    pub(super) fn drop_callees(&mut self, is_dropped: impl Fn(&Callees) -> bool, forest: &mut Forest) {
        for dropped in self.callees.extract_if(.., |own| is_dropped(own)) {
            forest.nodes[dropped.root as usize].vain_reviews = MAX_VAIN_REVIEWS;
        }
        self.refresh_following();
    }

    /// Those of the innermost invocation.
    pub(super) fn take_callees(&mut self) -> Option<Callees> {
        let taken = self.callees.pop_if(|own| own.position == self.invocation.position)?;
        self.refresh_following();
        Some(taken)
    }

    #[inline(never)]
    pub(super) fn follow_call(&mut self, address: u64, forest: &mut Forest) {
        // A nest is divided between its calls, so each shape has whole ones.
        let own = self
            .callees
            .last_mut()
            .filter(|own| own.position == self.invocation.position && !own.is_in_call());
        if let Some(level) =
            own.and_then(|own| own.broken_at.take_if(|level| own.position + *level < self.below.len()))
        {
            self.start_anew_inside(level, forest);
        }
        let (root, position) = (self.invocation.root, self.invocation.position);
        if self.is_fitting()
            && self.invocation.may_follow_calls
            && forest.nodes[root as usize].vain_reviews < MAX_VAIN_REVIEWS
            && !forest.nodes[root as usize].is_foreign
            && self.callees.last().is_none_or(|own| own.position != position)
        {
            let spare = std::mem::take(&mut self.spare_callees);
            self.callees.push(spare.restarted(root, position, self.invocation.samples_left, forest));
        }
        for own in &mut self.callees {
            if !own.is_in_call() {
                (own.called_at, own.outer_levels) =
                    (self.instructions, self.below.len().saturating_sub(own.position));
            }
            own.enter(address);
        }
        let surplus =
            self.callees.first().map(|own| own.position).filter(|_| self.callees.len() > MAX_FOLLOWING);
        let is_dropped = |own: &Callees| own.is_abandoned || Some(own.position) == surplus;
        if self.callees.iter().any(is_dropped) {
            self.drop_callees(is_dropped, forest);
        }
        self.refresh_following();
    }

    #[inline(never)]
    pub(super) fn follow_return(&mut self) {
        self.callees.iter_mut().for_each(Callees::leave);
        self.refresh_following();
    }

    /// The innermost loop is ending.
    #[inline(never)]
    pub(super) fn count_callees_run(&mut self) {
        for own in self.callees.iter_mut().filter(|own| own.is_following()) {
            let (outer, top) = (&self.below[own.position..], &self.top);
            own.count_run(top.id(), outer.len(), || Self::counters(outer, top), top.counter.wrapping_add(1));
        }
    }

    #[inline(never)]
    pub(super) fn fit_for_callers(
        &mut self,
        accesses: impl Iterator<Item = Access> + Clone,
        forest: &Forest,
    ) {
        let (Open { run, counter, .. }, mut has_left) = (self.top, false);
        for own in self.callees.iter_mut().filter(|own| own.is_following()) {
            for Access { site, address, ahead, .. } in accesses.clone() {
                let Some(place) = own.place_of(site, forest) else {
                    has_left = true;
                    break;
                };
                let counter = counter.wrapping_add(ahead);
                if !own.fit_at(place).try_quickly(address, run, counter) {
                    fit_slowly(
                        own,
                        place,
                        address,
                        &self.below[own.position..],
                        &Open { counter, ..self.top },
                    );
                }
            }
        }
        if has_left {
            self.refresh_following();
        }
    }

    /// As `take_rounds`, which must follow, for the nests whose calls are followed.
    pub(crate) fn follow_rounds(
        &mut self,
        steps: &[RoundStep],
        iterations: u64,
        rounds: u64,
        forest: &Forest,
    ) {
        let top_in = |access: &RoundAccess, round: u64| Open {
            counter: self.top.counter + round * iterations + access.iterations_begun,
            ..self.top
        };
        for own in &mut self.callees {
            let mut bent = Vec::new();
            for step in steps {
                match step {
                    RoundStep::Call(address) => own.enter(*address),
                    RoundStep::Return => own.leave(),
                    RoundStep::Access(access) => {
                        let Some(place) = own.place_of(access.stream.row, forest) else { continue };
                        let (address, last) =
                            (access.stream.address_in_round(rounds - 1), top_in(access, rounds - 1));
                        if !own.fit_at(place).try_extend(address, last.run, last.counter, rounds) {
                            bent.push((place, access));
                        }
                    }
                }
            }
            for round in 0..if bent.is_empty() { 0 } else { rounds } {
                for &(place, access) in &bent {
                    let (address, top) = (access.stream.address_in_round(round), top_in(access, round));
                    if !own.fit_at(place).try_quickly(address, top.run, top.counter) {
                        fit_slowly(own, place, address, &self.below[own.position..], &top);
                    }
                }
            }
        }
    }
}
