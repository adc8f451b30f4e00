//! The bulk of a `rep movs` or `rep stos`, taken at once with the same counts as element by element.

use stridescope_cache::Stream;
use stridescope_store::facts::{AccessType, SiteRole};

use super::calls::Selection;
use super::code::{SiteKey, Surroundings};
use super::{Process, Recorder};
use crate::loops::RoundAccess;

/// More elements of the instruction that the running thread has just executed, at rising addresses.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct BlockOperation {
    pub(crate) instruction_address: u64,
    /// A fill has none.
    pub(crate) source: Option<u64>,
    pub(crate) destination: u64,
    pub(crate) element_bytes: u32,
    pub(crate) elements: u64,
}

impl BlockOperation {
    /// A longer one comes in pieces, so that signals and other threads have their turn.
    pub(crate) const MAX_ELEMENTS: u64 = 1 << 20;

    /// The same, so many elements further on.
    pub(crate) fn after(self, elements: u64) -> Self {
        let moved = |address: u64| address.wrapping_add(elements * u64::from(self.element_bytes));
        Self { source: self.source.map(moved), destination: moved(self.destination), ..self }
    }
}

impl Process {
    pub(crate) fn take_block(&mut self, operation: BlockOperation, recorder: &mut Recorder) {
        let BlockOperation { instruction_address, source, destination, element_bytes, elements } = operation;
        let context = (&mut *self, &mut *recorder).context_of(instruction_address);
        let (load, store) =
            (source.map(|source| (AccessType::Load, source)), (AccessType::Store, destination));
        let mut streams = Vec::with_capacity(2);
        for (access_type, address) in load.into_iter().chain([store]) {
            let key = SiteKey { instruction_address, access_type, size_bytes: element_bytes, ordinal: 0 };
            let (row, _) = (&mut *self, &mut *recorder).site_of(key, context);
            self.sites.set_role(row, SiteRole::Block);
            streams.push(Stream {
                address,
                stride_bytes: element_bytes.into(),
                size_bytes: element_bytes,
                row,
            });
        }
        let accesses = elements * streams.len() as u64;
        let instructions = SiteRole::work_of(Some(SiteRole::Block), accesses, element_bytes);
        self.block_instructions += instructions;
        self.thread.loops.advance(0, instructions);

        let calls = &self.thread.calls;
        if recorder.filter.is_some() && calls.selection.or(calls.inlined_now) != Selection::Recorded {
            streams.iter_mut().for_each(|stream| stream.row = 0);
            return self.caches.sweep(&mut streams, elements, &mut self.unselected);
        }
        if self.thread.loops.is_fitting() {
            // The first element shows that the site is irregular, and the others then only widen its bounds.
            for (skipped, rounds) in [(0, 1), (1, elements - 1)].into_iter().filter(|(_, rounds)| *rounds > 0)
            {
                let fitted = |stream: &Stream| RoundAccess {
                    stream: Stream { address: stream.address_in_round(skipped), ..*stream },
                    slot: self.forest.slot_of(stream.row, instruction_address, context.in_loop),
                    iterations_begun: 0,
                };
                let mut fitted = streams.iter().map(fitted).collect();
                self.thread.loops.take_rounds(&mut fitted, 0, rounds, &mut self.forest);
            }
        }
        self.count_rounds(&streams, elements, recorder);
        self.simulate_rounds(&mut streams, elements, recorder);
        recorder.accesses += accesses;
    }
}
