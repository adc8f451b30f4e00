//! Calls that control has jumped out of while their loops were open. A fiber or a goroutine comes back to its own,
//! perhaps on another thread. Those that an exception left wait in vain, and end when room is needed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::calls::{Frame, Selection};
use crate::loops::SuspendedLoops;

const MAX_FIBERS: usize = 1024;
/// A stack that is moved goes on soon after.
const RECENT_FIBERS: usize = 4;

pub(super) struct Fiber {
    pub(super) frames: Vec<Frame>,
    pub(super) selection: Selection,
    pub(super) loops: SuspendedLoops,
}

#[derive(Default)]
pub(super) struct Fibers {
    /// By the order in which they were left.
    waiting: BTreeMap<u64, Fiber>,
    /// For each place of a return address, the latest fiber that has a frame there.
    by_stack_pointer: FxHashMap<u64, u64>,
    left: u64,
}

impl Fibers {
    /// Returns one that is not expected to go on: its stack is now this one's, or it is the oldest of too many.
    pub(super) fn add(&mut self, fiber: Fiber) -> Option<Fiber> {
        let places = |own: &Fiber| own.frames.iter().map(|frame| frame.stack_pointer).collect::<Vec<_>>();
        let own = places(&fiber);
        let earlier = own.last().and_then(|top| self.by_stack_pointer.get(top)).copied();
        let stale = earlier.filter(|id| places(&self.waiting[id]) == own).and_then(|id| self.take(id));
        self.left += 1;
        self.by_stack_pointer.extend(own.into_iter().map(|place| (place, self.left)));
        self.waiting.insert(self.left, fiber);
        stale.or_else(|| (self.waiting.len() > MAX_FIBERS).then(|| self.take_oldest())?)
    }

    fn take(&mut self, id: u64) -> Option<Fiber> {
        let fiber = self.waiting.remove(&id)?;
        for frame in &fiber.frames {
            if self.by_stack_pointer.get(&frame.stack_pointer) == Some(&id) {
                self.by_stack_pointer.remove(&frame.stack_pointer);
            }
        }
        Some(fiber)
    }

    pub(super) fn selections(&self) -> impl Iterator<Item = Selection> {
        self.waiting.values().map(|fiber| fiber.selection)
    }

    pub(super) fn take_oldest(&mut self) -> Option<Fiber> {
        self.take(*self.waiting.keys().next()?)
    }

    pub(super) fn take_at(&mut self, stack_pointer: u64) -> Option<Fiber> {
        self.take(*self.by_stack_pointer.get(&stack_pointer)?)
    }

    pub(super) fn take_returning_to(&mut self, address: u64) -> Option<Fiber> {
        let mut recent = self.waiting.iter().rev().take(RECENT_FIBERS);
        let (&id, _) = recent.find(|(_, own)| own.frames.iter().any(|frame| frame.returns_to(address)))?;
        self.take(id)
    }
}
