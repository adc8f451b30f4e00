//! One thread's calls and loops, kept in step.

use std::ops::Range;

use super::SyncState;
use crate::loops::{Forest, LoopStack};
use crate::pass::calls::{CallStack, Frame, Selection};
use crate::pass::fibers::{Fiber, Fibers};

#[derive(Default)]
pub(in crate::pass) struct Thread {
    /// The source's own number for it, which may be reused.
    pub(in crate::pass) slot: u64,
    /// From 1, in order of starting; 0 once it has ended.
    pub(in crate::pass) number: u32,
    pub(in crate::pass) calls: CallStack,
    pub(in crate::pass) loops: LoopStack,
    pub(in crate::pass) sync: SyncState,
}

/// A return from this little below the innermost frame is a jump in disguise, or a signal handler's.
const NEAR_BYTES: u64 = 1 << 13;
/// A handler that lowers the stack pointer by no more has put in a call, as Go does to preempt a goroutine.
const INJECTED_CALL_BYTES: u64 = 256;

impl Thread {
    /// `stack_pointer` is where the return address is stored. `inlined` is the selection of an inlined match that calls.
    #[inline(always)]
    pub(in crate::pass) fn call(
        &mut self,
        call_address: u64,
        stack_pointer: u64,
        inlined: Selection,
        (forest, fibers): (&mut Forest, &mut Fibers),
    ) {
        let depth_key = self.calls.depth_key(stack_pointer);
        if self.calls.top() <= depth_key {
            self.jump(depth_key, None, forest, fibers);
        }
        self.push(call_address, depth_key, forest);
        self.calls.selection = self.calls.selection.or(inlined);
    }

    #[inline(always)]
    fn push(&mut self, call_address: u64, depth_key: u64, forest: &mut Forest) {
        self.calls.push(call_address, depth_key, self.loops.call(call_address, forest));
    }

    /// `target` gives the instruction that runs next, if that is known.
    #[inline(always)]
    pub(in crate::pass) fn leave(
        &mut self,
        stack_pointer: u64,
        target: impl FnOnce() -> Option<u64>,
        (forest, fibers): (&mut Forest, &mut Fibers),
    ) {
        let depth_key = self.calls.depth_key(stack_pointer);
        if self.calls.top() == depth_key {
            self.pop(forest);
        } else if !self.jump(depth_key, target(), forest, fibers) && self.calls.top() - depth_key > NEAR_BYTES
        {
            // A fiber starts. Its function gets a frame, so that its loops can be set aside.
            self.push(0, depth_key.saturating_add(8), forest);
        }
    }

    #[inline(always)]
    fn pop(&mut self, forest: &mut Forest) {
        if let Some(mark) = self.calls.pop() {
            self.loops.leave_function(mark, forest);
        }
    }

    /// Control has come to another frame than the innermost. Says whether that frame is known; it is then left.
    #[cold]
    fn jump(
        &mut self,
        depth_key: u64,
        target: Option<u64>,
        forest: &mut Forest,
        fibers: &mut Fibers,
    ) -> bool {
        let known = self.calls.find(depth_key).or_else(|| {
            self.resume(fibers.take_at(depth_key)?, forest);
            self.calls.find(depth_key)
        });
        let found = known.or_else(|| {
            let calling = |calls: &CallStack| {
                calls.frames.iter().rposition(|own| target.is_some_and(|to| own.returns_to(to)))
            };
            let depth = calling(&self.calls).or_else(|| {
                self.resume(fibers.take_returning_to(target?)?, forest);
                calling(&self.calls)
            })?;
            self.calls.follow_move(depth, depth_key);
            Some(depth)
        });
        let above = || self.calls.frames.iter().rposition(|own| own.stack_pointer > depth_key);
        self.set_aside(found.or_else(above).map_or(0, |depth| depth + 1), forest, fibers);
        found.inspect(|_| self.pop(forest)).is_some()
    }

    /// Leaves the calls from a depth inward. If they have loops open, they wait as a fiber.
    fn set_aside(&mut self, depth: usize, forest: &mut Forest, fibers: &mut Fibers) {
        let Some(&outermost) = self.calls.frames.get(depth) else { return };
        let floor = self.calls.frames.get(depth + 1).map_or(self.loops.mark(), |own| own.loops_mark);
        if !self.loops.has_loops_above(floor) {
            return self.unwind_to(depth, forest);
        }
        let frames = self.calls.frames.split_off(depth);
        let loops = self.loops.suspend(frames.len(), outermost.loops_mark, floor, forest);
        let selection = std::mem::replace(&mut self.calls.selection, outermost.callers_selection);
        if let Some(stale) = fibers.add(Fiber { frames, selection, loops }) {
            self.end_fiber(stale, forest);
        }
    }

    fn resume(&mut self, Fiber { mut frames, selection, loops }: Fiber, forest: &Forest) {
        let (mark, rise) = (self.loops.mark(), self.loops.resume(loops, forest));
        frames.iter_mut().for_each(|own| own.loops_mark = own.loops_mark.wrapping_add(rise));
        (frames[0].loops_mark, frames[0].callers_selection) =
            (mark, std::mem::replace(&mut self.calls.selection, selection));
        self.calls.frames.append(&mut frames);
    }

    pub(in crate::pass) fn end_fiber(&mut self, fiber: Fiber, forest: &mut Forest) {
        let depth = self.calls.depth();
        self.resume(fiber, forest);
        self.unwind_to(depth, forest);
    }

    /// The same, for one that may yet go on unseen.
    pub(in crate::pass) fn cut_fiber(&mut self, fiber: Fiber, forest: &mut Forest) {
        let depth = self.calls.depth();
        self.resume(fiber, forest);
        self.loops.note_cut(forest);
        self.unwind_to(depth, forest);
    }

    /// At an edge of the window: ends the open loops, and keeps the calls. `loop_at` gives the loop that a call is in
    /// the middle of. The running function is left in none.
    pub(in crate::pass) fn cut_loops(
        &mut self,
        forest: &mut Forest,
        mut loop_at: impl FnMut(u64, &mut Forest) -> u32,
    ) {
        let mut calls = self.calls.clone();
        self.loops.note_cut(forest);
        self.end(forest);
        for frame in &mut calls.frames {
            self.loops.join(loop_at(frame.call_address, forest), forest);
            frame.loops_mark = self.loops.call(frame.call_address, forest);
        }
        self.calls = calls;
    }

    fn unwind_to(&mut self, depth: usize, forest: &mut Forest) {
        (depth..self.calls.depth()).for_each(|_| self.pop(forest));
    }

    /// Ends every call and loop.
    pub(in crate::pass) fn end(&mut self, forest: &mut Forest) {
        self.unwind_to(0, forest);
        self.loops.leave_function(0, forest);
    }

    pub(in crate::pass) fn enter_signal(
        &mut self,
        interrupted_stack_pointer: u64,
        signal_stack: Range<u64>,
        forest: &mut Forest,
    ) {
        self.calls.set_signal_stack(signal_stack);
        self.push(0, self.calls.depth_key(interrupted_stack_pointer.wrapping_sub(1)), forest);
    }

    pub(in crate::pass) fn leave_signal(&mut self, restored_stack_pointer: u64, forest: &mut Forest) {
        let depth_key = self.calls.depth_key(restored_stack_pointer.wrapping_sub(1));
        while self.calls.depth() > 0 && self.calls.top() <= depth_key {
            self.pop(forest);
        }
        let is_injected =
            |own: &&mut Frame| own.is_signal() && own.stack_pointer - depth_key <= INJECTED_CALL_BYTES;
        if let Some(frame) = self.calls.frames.last_mut().filter(is_injected) {
            frame.stack_pointer = depth_key + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn called(calls: &[(u64, u64)], state: (&mut Forest, &mut Fibers)) -> Thread {
        let mut thread = Thread::default();
        for &(call, stack_pointer) in calls {
            let inlined = if call == 2 { Selection::Recorded } else { Selection::Outside };
            thread.call(call, stack_pointer, inlined, (state.0, state.1));
        }
        thread
    }

    #[test]
    fn skipped_frames_go_at_the_next_call() {
        let (forest, fibers) = (&mut Forest::default(), &mut Fibers::default());
        let mut thread = called(&[(1, 900), (2, 800), (3, 700), (4, 800)], (forest, fibers));
        assert_eq!(thread.calls.calls().collect::<Vec<_>>(), [4, 1]);
        assert!(!thread.calls.is_selected());
        thread.leave(800, || None, (forest, fibers));
        assert_eq!(thread.calls.calls_of_return().collect::<Vec<_>>(), [4, 1]);
    }

    #[test]
    fn a_handler_on_a_higher_stack_leaves_the_interrupted_frames() {
        let (forest, fibers) = (&mut Forest::default(), &mut Fibers::default());
        let mut thread = called(&[(1, 900)], (forest, fibers));
        thread.enter_signal(900, 5000..5100, forest);
        thread.call(2, 5050, Selection::Outside, (forest, fibers));
        thread.leave(5050, || None, (forest, fibers));
        thread.leave(5090, || None, (forest, fibers));
        thread.leave_signal(900, forest);
        assert_eq!(thread.calls.calls().collect::<Vec<_>>(), [1]);
    }

    #[test]
    fn a_stack_that_was_moved_keeps_its_frames() {
        let (forest, fibers) = (&mut Forest::default(), &mut Fibers::default());
        let mut thread = called(&[(100, 900), (200, 800), (300, 700)], (forest, fibers));
        thread.leave(50_700, || Some(305), (forest, fibers));
        thread.call(310, 50_700, Selection::Outside, (forest, fibers));
        assert_eq!(thread.calls.calls().collect::<Vec<_>>(), [310, 200, 100]);
    }
}
