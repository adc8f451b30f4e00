//! Sets aside the loops of some calls, which may go on later and on another thread, as a fiber's do.

use super::{LoopStack, Open};
use crate::loops::callees::Callees;
use crate::loops::forest::Forest;
use crate::loops::invocation::Invocation;

pub(crate) struct SuspendedLoops {
    /// Outermost first, as are the two that follow.
    open: Vec<Open>,
    invocations: Vec<Invocation>,
    callees: Vec<Callees>,
    /// The place on the loop stack above which they lay, and the base of their innermost function.
    floor: usize,
    base: u32,
    calls: usize,
    runs_started: u64,
    instructions: u64,
}

impl LoopStack {
    /// The mark that the running function's next call would get.
    pub(crate) fn mark(&self) -> u32 {
        self.base
    }

    pub(crate) fn has_loops_above(&self, floor: u32) -> bool {
        self.below.len() > floor as usize
    }

    fn weigh(&mut self, open: &[Open], is_opening: bool, forest: &Forest) {
        let Some(weights) = &mut self.weights else { return };
        for id in open.iter().map(Open::id).filter(|id| forest.nodes[*id as usize].depth == 1) {
            if is_opening {
                weights.open(id, self.instructions)
            } else {
                weights.close(id, self.instructions)
            }
        }
    }

    /// Leaves some `calls` with their loops still open. `mark` is the outermost call's, and `floor` its callee's base.
    pub(crate) fn suspend(&mut self, calls: usize, mark: u32, floor: u32, forest: &Forest) -> SuspendedLoops {
        let floor = floor as usize;
        self.below.push(self.top);
        let open = self.below.split_off(floor + 1);
        self.top = self.below.pop().unwrap_or_default();
        let mut invocations = Vec::new();
        while self.invocation.position > floor {
            let outer = self.outer_invocations.pop().unwrap_or_default();
            invocations.insert(0, std::mem::replace(&mut self.invocation, outer));
        }
        let callees = self.callees.extract_if(.., |own| own.position > floor).collect();
        (0..calls).for_each(|_| self.follow_return());
        let base = std::mem::replace(&mut self.base, mark);
        self.refresh_state();
        self.weigh(&open, false, forest);
        let (runs_started, instructions) = (self.runs_started, self.instructions);
        SuspendedLoops { open, invocations, callees, floor, base, calls, runs_started, instructions }
    }

    /// Goes on with them, as calls of the running function. Returns what to add to the marks within them.
    pub(crate) fn resume(&mut self, loops: SuspendedLoops, forest: &Forest) -> u32 {
        let (rise, pause) =
            (self.below.len().wrapping_sub(loops.floor), self.instructions.wrapping_sub(loops.instructions));
        for own in &mut self.callees {
            (0..loops.calls).for_each(|_| own.enter(0));
        }
        self.weigh(&loops.open, true, forest);
        for open in loops.open {
            self.below.push(std::mem::replace(&mut self.top, open));
        }
        for mut own in loops.invocations {
            (own.position, own.first_instruction) =
                (own.position.wrapping_add(rise), own.first_instruction.wrapping_add(pause));
            self.outer_invocations.push(std::mem::replace(&mut self.invocation, own));
        }
        for mut own in loops.callees {
            (own.position, own.called_at) =
                (own.position.wrapping_add(rise), own.called_at.wrapping_add(pause));
            self.callees.push(own);
        }
        (self.base, self.runs_started) =
            (loops.base.wrapping_add(rise as u32), self.runs_started.max(loops.runs_started));
        self.refresh_state();
        self.refresh_following();
        rise as u32
    }
}
