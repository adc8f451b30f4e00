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
    pub(super) signal_stack: Range<u64>,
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
    #[inline(always)]
    fn depth_key(&self, stack_pointer: u64) -> u64 {
        if self.signal_stack.contains(&stack_pointer) {
            stack_pointer - self.signal_stack.start
        } else {
            stack_pointer
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, call_address: u64, stack_pointer: u64, selected: bool) {
        self.callers.push(self.top);
        let selected = selected || self.top.selected;
        self.top = Frame { stack_pointer: self.depth_key(stack_pointer), call_address, selected };
    }

    /// Drops the top frame if its return address is stored at or below `stack_pointer`.
    #[inline(always)]
    pub(super) fn pop_if_below(&mut self, stack_pointer: u64) -> bool {
        if self.top.stack_pointer > self.depth_key(stack_pointer) {
            return false;
        }
        let Some(caller) = self.callers.pop() else { return false };
        self.returned_from = std::mem::replace(&mut self.top, caller).call_address;
        true
    }

    pub(super) fn depth(&self) -> usize {
        self.callers.len()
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
