//! Loops that the edge of a window cuts.
//!
//! A loop that was open already is not fitted, so the loops inside it are nests of their own. Once it comes round, the
//! rest of it is fitted as a shorter loop. The forest lists each loop that has such a partial shape.

use super::{IS_CUT, LoopStack, MAX_OPEN_INVOCATIONS};
use crate::loops::forest::{Forest, MAX_SHORT_INVOCATIONS, NO_LOOP};

impl LoopStack {
    /// The running function, of which no loop is open, turns out to be in the middle of one.
    pub(crate) fn join(&mut self, id: u32, forest: &Forest) {
        if id != NO_LOOP {
            self.join(forest.parent_of(id), forest);
            self.push(id);
            self.top.run |= IS_CUT;
        }
    }

    #[inline(always)]
    pub(super) fn is_in_cut_loop(&self) -> bool {
        self.top.run & IS_CUT != 0 && self.state != NO_LOOP
    }

    /// Opens a loop that lies in a cut one, or that is itself entered in the middle.
    #[cold]
    pub(super) fn open_at_cut(&mut self, id: u32, is_whole: bool, forest: &mut Forest) {
        let may_fit = |id: u32, forest: &Forest| {
            let node = &forest.nodes[id as usize];
            !node.is_divided && node.short_invocations < MAX_SHORT_INVOCATIONS
        };
        let has_room = self.outer_invocations.len() < MAX_OPEN_INVOCATIONS;
        if !is_whole {
            self.push(id);
            self.top.run |= IS_CUT;
        } else if has_room && self.top.counter > 0 && may_fit(self.id(), forest) {
            self.runs_started += 1;
            (self.top.run, self.top.counter, self.top.inner_iterations) = (self.runs_started, 0, 0);
            self.begin_invocation(forest);
            self.invocation.lacks_start = true;
            self.push(id);
        } else {
            self.push(id);
            if has_room && may_fit(id, forest) {
                self.begin_invocation(forest);
            }
        }
    }

    /// The open loops are about to be closed before their end.
    pub(crate) fn note_cut(&self, forest: &mut Forest) {
        let mut invocations = self.outer_invocations.iter().chain([&self.invocation]);
        if let Some(outermost) = invocations.find(|own| !own.seen.is_empty()) {
            let open = self.below.iter().chain([&self.top]).skip(outermost.position);
            forest.cut.extend(open.map(|open| open.id()));
        }
    }
}
