//! One thread's call stack, kept by stack pointer: a frame that `longjmp` or an exception skipped is
//! dropped at the next call or return at or above it.

use std::ops::Range;

#[derive(Clone, Copy)]
struct Frame {
    /// Where the return address is stored.
    stack_pointer: u64,
    call_address: u64,
    /// What the loop stack needs to resume the caller.
    loops_mark: u32,
    /// Whether the caller was selected.
    was_selected: bool,
}

#[derive(Clone, Default)]
pub(super) struct CallStack {
    frames: Vec<Frame>,
    /// Whether a function that matches `--function` is the running one or a caller.
    pub(super) is_selected: bool,
    signal_stack_start: u64,
    signal_stack_bytes: u64,
    /// The call that returned last, which is the allocator's when an allocation is reported.
    returned_from: u64,
}

impl CallStack {
    pub(super) fn set_signal_stack(&mut self, stack: Range<u64>) {
        (self.signal_stack_start, self.signal_stack_bytes) =
            (stack.start, stack.end.saturating_sub(stack.start));
    }

    /// Orders a signal's own stack below every other, wherever it lies.
    #[inline(always)]
    pub(super) fn depth_key(&self, stack_pointer: u64) -> u64 {
        let offset = stack_pointer.wrapping_sub(self.signal_stack_start);
        if offset < self.signal_stack_bytes { offset } else { stack_pointer }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, call_address: u64, depth_key: u64, loops_mark: u32) {
        let was_selected = self.is_selected;
        self.frames.push(Frame { stack_pointer: depth_key, call_address, loops_mark, was_selected });
    }

    /// Drops the top frame if its return address is stored at or below the key, and returns its mark.
    #[inline(always)]
    pub(super) fn pop_if_below(&mut self, depth_key: u64) -> Option<u32> {
        let frame = self.frames.pop_if(|frame| frame.stack_pointer <= depth_key)?;
        (self.returned_from, self.is_selected) = (frame.call_address, frame.was_selected);
        Some(frame.loops_mark)
    }

    pub(super) fn depth(&self) -> usize {
        self.frames.len()
    }

    /// The calls in progress, innermost first.
    pub(super) fn calls(&self) -> impl Iterator<Item = u64> {
        self.frames.iter().rev().map(|frame| frame.call_address).take_while(|call| *call != 0)
    }

    /// The call that just returned, then those in progress.
    pub(super) fn calls_of_return(&self) -> impl Iterator<Item = u64> {
        [self.returned_from].into_iter().chain(self.calls())
    }
}
