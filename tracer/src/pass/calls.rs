//! One thread's call stack, kept by stack pointer: a frame that `longjmp` or an exception skipped is
//! dropped at the next call or return at or above it.

use std::ops::Range;

const LONGEST_CALL_BYTES: u64 = 8;
/// Frames that lie farther apart are not taken to move together.
const LARGEST_MOVED_FRAME_BYTES: u64 = 1 << 14;

/// How running code stands to `--function`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Selection {
    #[default]
    Outside,
    /// In a call that lies outside the window.
    Skipped,
    Recorded,
}

impl Selection {
    /// The outermost match decides for all within it.
    #[inline(always)]
    pub(super) fn or(self, inner: Self) -> Self {
        if self == Self::Outside { inner } else { self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// Where the return address is stored.
    pub(super) stack_pointer: u64,
    /// 0 for a signal, or the start of a fiber.
    pub(super) call_address: u64,
    /// What the loop stack needs to resume the caller.
    pub(super) loops_mark: u32,
    pub(super) callers_selection: Selection,
}

impl Frame {
    /// No return address is stored at an odd place.
    pub(super) fn is_signal(&self) -> bool {
        self.call_address == 0 && self.stack_pointer % 2 == 1
    }

    pub(super) fn returns_to(&self, address: u64) -> bool {
        (2..=LONGEST_CALL_BYTES).contains(&address.wrapping_sub(self.call_address))
    }
}

#[derive(Clone, Default)]
pub(super) struct CallStack {
    pub(super) frames: Vec<Frame>,
    /// That of the running function as a whole.
    pub(super) selection: Selection,
    /// That of the latest call of an inlined match; and the same while its code is running.
    pub(super) inlined_call: Selection,
    pub(super) inlined_now: Selection,
    signal_stack_start: u64,
    signal_stack_bytes: u64,
    /// The call that returned last, which is the allocator's when an allocation is reported.
    returned_from: u64,
}

impl CallStack {
    #[inline(always)]
    pub(super) fn is_selected(&self) -> bool {
        self.selection == Selection::Recorded
    }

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
        let callers_selection = self.selection;
        self.frames.push(Frame { stack_pointer: depth_key, call_address, loops_mark, callers_selection });
    }

    /// Drops the top frame, and returns its mark.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<u32> {
        let frame = self.frames.pop()?;
        (self.returned_from, self.selection) = (frame.call_address, frame.callers_selection);
        Some(frame.loops_mark)
    }

    /// Where the innermost return address is stored.
    #[inline(always)]
    pub(super) fn top(&self) -> u64 {
        self.frames.last().map_or(u64::MAX, |frame| frame.stack_pointer)
    }

    pub(super) fn find(&self, depth_key: u64) -> Option<usize> {
        self.frames.iter().rposition(|frame| frame.stack_pointer == depth_key)
    }

    /// The stack that holds a frame has been copied, and that frame's return address is now at the key.
    pub(super) fn follow_move(&mut self, depth: usize, depth_key: u64) {
        let is_apart = |[outer, inner]: &[Frame; 2]| {
            outer.stack_pointer.wrapping_sub(inner.stack_pointer) > LARGEST_MOVED_FRAME_BYTES
        };
        let first = self.frames[..=depth].array_windows().rposition(is_apart).map_or(0, |outer| outer + 1);
        let distance = depth_key.wrapping_sub(self.frames[depth].stack_pointer);
        for frame in &mut self.frames[first..=depth] {
            frame.stack_pointer = frame.stack_pointer.wrapping_add(distance);
        }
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
