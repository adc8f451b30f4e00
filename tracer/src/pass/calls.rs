//! One thread's call stack, kept by stack pointer: a frame that `longjmp` or an exception skipped is
//! dropped at the next call or return at or above it.

use std::ops::Range;

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    /// Where the return address is stored.
    stack_pointer: u64,
    pub(super) call_address: u64,
    /// Whether a function that matches `--function` is this one or a caller.
    pub(super) selected: bool,
}

#[derive(Clone)]
pub(super) struct CallStack {
    pub(super) top: Frame,
    callers: Vec<Frame>,
    signal_stack: Range<u64>,
    /// The call that returned last, which is the allocator's when an allocation is reported.
    returned_from: u64,
}

impl Default for CallStack {
    fn default() -> Self {
        let top = Frame { stack_pointer: u64::MAX, ..Frame::default() };
        Self { top, callers: Vec::new(), signal_stack: 0..0, returned_from: 0 }
    }
}

impl CallStack {
    /// Orders a signal's own stack below every other, wherever it lies.
    fn depth_key(&self, stack_pointer: u64) -> u64 {
        if self.signal_stack.contains(&stack_pointer) {
            stack_pointer - self.signal_stack.start
        } else {
            stack_pointer
        }
    }

    #[inline]
    pub(super) fn call(&mut self, call_address: u64, stack_pointer: u64, selected: bool) {
        self.unwind(stack_pointer);
        self.callers.push(self.top);
        let selected = selected || self.top.selected;
        self.top = Frame { stack_pointer: self.depth_key(stack_pointer), call_address, selected };
    }

    /// Drops the frames whose return address is stored at or below `stack_pointer`.
    #[inline]
    pub(super) fn unwind(&mut self, stack_pointer: u64) {
        let key = self.depth_key(stack_pointer);
        while self.top.stack_pointer <= key
            && let Some(caller) = self.callers.pop()
        {
            self.returned_from = std::mem::replace(&mut self.top, caller).call_address;
        }
    }

    pub(super) fn enter_signal(&mut self, interrupted_stack_pointer: u64, signal_stack: Range<u64>) {
        self.signal_stack = signal_stack;
        self.call(0, interrupted_stack_pointer.wrapping_sub(1), false);
    }

    pub(super) fn leave_signal(&mut self, restored_stack_pointer: u64) {
        self.unwind(restored_stack_pointer.wrapping_sub(1));
    }

    /// The calls in progress, innermost first.
    pub(super) fn calls(&self) -> impl Iterator<Item = u64> {
        [&self.top]
            .into_iter()
            .chain(self.callers.iter().rev())
            .map(|frame| frame.call_address)
            .take_while(|call| *call != 0)
    }

    /// The call that just returned, then those in progress.
    pub(super) fn calls_of_return(&self) -> impl Iterator<Item = u64> {
        [self.returned_from].into_iter().chain(self.calls())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(stack: &CallStack) -> Vec<u64> {
        stack.calls().collect()
    }

    #[test]
    fn skipped_frames_go_at_the_next_call() {
        let mut stack = CallStack::default();
        for (call, stack_pointer) in [(1, 900), (2, 800), (3, 700), (4, 800)] {
            stack.call(call, stack_pointer, call == 2);
        }
        assert_eq!(calls(&stack), [4, 1]);
        assert!(!stack.top.selected);
        stack.unwind(800);
        assert_eq!(stack.calls_of_return().collect::<Vec<_>>(), [4, 1]);
    }

    #[test]
    fn a_handler_on_a_higher_stack_leaves_the_interrupted_frames() {
        let mut stack = CallStack::default();
        stack.call(1, 900, false);
        stack.enter_signal(900, 5000..5100);
        stack.call(2, 5050, false);
        stack.unwind(5050);
        stack.unwind(5090);
        stack.leave_signal(900);
        assert_eq!(calls(&stack), [1]);
    }
}
