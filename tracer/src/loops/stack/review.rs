//! Following calls and fitting irregular nests take time, so they go on only where advice may come of them.

use super::LoopStack;
use crate::loops::callees::Callees;
use crate::loops::forest::Forest;

/// After so many in a row, a nest's calls are no longer followed.
pub(super) const MAX_VAIN_REVIEWS: u8 = 2;
/// After so many in a row with thin calls, a nest's calls are followed again only after a long one.
pub(super) const MAX_THIN_INVOCATIONS: u8 = 2;
/// A longer call holds whole phases of the program.
const MAX_CALL_INSTRUCTIONS: u64 = 1 << 23;
/// Following that has taken fewer calls and accesses since the last review costs nothing worth saving.
const MIN_EFFORT: u64 = 1 << 10;
/// Accesses that waste their lines matter if one comes in so many instructions.
const INSTRUCTIONS_PER_WASTE: u64 = 256;

impl LoopStack {
    fn is_worth_following(&self, callees: &Callees, is_missing: bool) -> bool {
        let mut all = self.outer_invocations.iter().chain([&self.invocation]);
        let Some(own) = all.rfind(|own| own.position == callees.position) else { return false };
        let wasteful = own.seen_fits().chain(callees.fits()).filter(|fit| fit.wastes_lines());
        let is_wasteful = wasteful.map(|fit| fit.accesses).sum::<u64>() * INSTRUCTIONS_PER_WASTE
            >= self
                .instructions
                .wrapping_sub(own.first_instruction)
                .saturating_sub(callees.waited_instructions);
        let is_brief = !callees.is_in_call()
            || self.instructions.wrapping_sub(callees.called_at) < MAX_CALL_INSTRUCTIONS;
        is_brief && callees.fits().next().is_some() && (is_wasteful || is_missing)
    }

    /// Whether other loops of the nest may not have had their turn yet, as a sweep down the columns after one along the rows.
    fn has_loops_to_come(&self, callees: &Callees, forest: &Forest) -> bool {
        let around = self.below.iter().skip(callees.position).take(callees.outer_levels);
        around.take_while(|open| open.counter == 0).any(|open| forest.nodes[open.id() as usize].forks)
    }

    /// To be called now and then. `is_missing` says whether the program has missed much since the last time.
    pub(crate) fn review(&mut self, is_missing: bool, forest: &mut Forest) {
        let mut hopeless = Vec::new();
        for at in 0..self.callees.len() {
            let is_worth_it = self.is_worth_following(&self.callees[at], is_missing);
            let may_wait = self.has_loops_to_come(&self.callees[at], forest);
            let own = &mut self.callees[at];
            let now = (own.effort(), self.instructions);
            let (effort, instructions) = std::mem::replace(&mut own.reviewed, now);
            let vain = &mut forest.nodes[own.root as usize].vain_reviews;
            match *vain {
                MAX_VAIN_REVIEWS.. => {}
                _ if is_worth_it => *vain = 0,
                _ if now.0.saturating_sub(effort) < MIN_EFFORT => {
                    own.waited_instructions += now.1.saturating_sub(instructions) * u64::from(may_wait);
                }
                // One long call, as to a constructor, says nothing of the nest's others.
                _ if *vain + 1 == MAX_VAIN_REVIEWS
                    && (own.called_at < instructions || may_wait)
                    && let Some(address) = own.give_up_call() =>
                {
                    *vain = 0;
                    forest.given_up_calls.push((own.root, address));
                }
                _ if *vain + 1 == MAX_VAIN_REVIEWS && may_wait => {
                    own.waited_instructions += now.1.saturating_sub(instructions);
                }
                _ => *vain += 1,
            }
            hopeless.extend((*vain >= MAX_VAIN_REVIEWS).then_some(own.position));
        }
        self.drop_callees(|own| hopeless.contains(&own.position), forest);

        if let Some(id) = self.invocation.hopeless.filter(|_| !is_missing && self.is_fitting()) {
            forest.divide(id, self.invocation.root);
            let open = self.below[self.invocation.position..].iter().chain([&self.top]);
            let divided = open.take_while(|open| forest.nodes[open.id() as usize].is_divided).count();
            self.divide(divided.saturating_sub(1), forest);
        }
    }
}
