//! Accesses on their way to the cache model and the counters.
//!
//! Following control flow and counting accesses each need most of the CPU's registers, so they take turns:
//! records are unpacked into a flat queue, and a tight loop empties it.

use super::code::Operand;
use super::process::Process;
use super::sites::Counters;
use super::{Recorder, Sample};
use crate::cache::{Hierarchy, Job, Search, Tally, run_fastest};

/// Stands for the address of a masked access that did not happen.
pub(super) const NO_ACCESS: u64 = u64::MAX;
/// Small enough to stay in the first-level cache.
const CAPACITY: usize = 512;
/// Copying this many at once is cheaper than a loop whose length cannot be predicted.
pub(super) const BURST: usize = 4;

pub(super) struct Queue {
    operands: [Operand; CAPACITY + BURST],
    addresses: [u64; CAPACITY + BURST],
    pub(super) length: usize,
    /// Whether the queued accesses are recorded. The others still warm and evict the caches.
    pub(super) is_selected: bool,
}

impl Default for Queue {
    fn default() -> Self {
        Self { operands: [Operand::default(); _], addresses: [0; _], length: 0, is_selected: true }
    }
}

impl Queue {
    /// Adds the first `count` of each list, if there is room.
    #[inline(always)]
    pub(super) fn try_push(
        &mut self,
        operands: &[Operand; BURST],
        addresses: &[u64; BURST],
        count: usize,
    ) -> bool {
        let at = self.length;
        if at >= CAPACITY {
            return false;
        }
        self.operands[at..at + BURST].copy_from_slice(operands);
        self.addresses[at..at + BURST].copy_from_slice(addresses);
        self.length = at.wrapping_add(count);
        true
    }
}

struct Counting<'a> {
    operands: &'a [Operand],
    addresses: &'a [u64],
    caches: &'a mut Hierarchy,
    tally: &'a mut Tally,
    counters: &'a mut [Counters],
}

/// The last access that was counted.
#[derive(Default)]
struct Counted {
    /// How many were taken from the queue.
    taken: usize,
    /// `None` if it was masked.
    missed_levels: Option<u8>,
    /// Set if its site is due for a review.
    step: Option<u64>,
}

impl Job for Counting<'_> {
    type Output = Counted;

    /// Stops after the first access that needs more than counting.
    #[inline(always)]
    fn run(self, search: impl Search) -> Counted {
        let Self { operands, addresses, caches, tally, counters } = self;
        let shortcut = caches.shortcut();
        let mut last_miss = (usize::MAX, 0);
        let counted = |index: usize, (missed_at, levels): (usize, u8), step| Counted {
            taken: index + 1,
            missed_levels: Some(if missed_at == index { levels } else { 0 }),
            step,
        };
        for (index, (operand, &address)) in operands.iter().zip(addresses).enumerate() {
            if !caches.is_recent(shortcut, address, operand.size_bytes.into()) {
                if address == NO_ACCESS {
                    return Counted { taken: index + 1, ..Counted::default() };
                }
                last_miss =
                    (index, caches.access(address, operand.size_bytes.into(), operand.site, tally, search));
            }
            if let step @ Some(_) = counters[operand.site as usize].count(address) {
                return counted(index, last_miss, step);
            }
        }
        counted(operands.len() - 1, last_miss, None)
    }
}

impl Process {
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        queue: &mut Queue,
        operands: &[Operand],
        addresses: &[u64],
        recorder: &mut Recorder,
    ) {
        for (operand, address) in operands.iter().zip(addresses) {
            if queue.length >= CAPACITY {
                self.drain(queue, recorder);
            }
            let at = queue.length % CAPACITY;
            (queue.operands[at], queue.addresses[at], queue.length) = (*operand, *address, at + 1);
        }
    }

    #[inline(never)]
    pub(super) fn drain(&mut self, queue: &mut Queue, recorder: &mut Recorder) {
        let (length, mut at) = (std::mem::take(&mut queue.length), 0);
        if !queue.is_selected {
            for (operand, &address) in queue
                .operands
                .iter()
                .zip(&queue.addresses[..length])
                .filter(|(_, address)| **address != NO_ACCESS)
            {
                let stream = crate::cache::Stream {
                    address,
                    stride_bytes: 0,
                    size_bytes: operand.size_bytes.into(),
                    row: 0,
                };
                self.caches.access_once(&stream, &mut self.unselected);
            }
            return;
        }
        while at < length {
            let end =
                at + (self.next_sample - self.time).saturating_add(1).min((length - at) as u64) as usize;
            let (operands, addresses) = (&queue.operands[at..end], &queue.addresses[at..end]);
            let (caches, tally, counters) =
                (&mut self.caches, &mut self.sites.tally, &mut self.sites.counters[..]);
            let Counted { taken, missed_levels, step } =
                run_fastest(Counting { operands, addresses, caches, tally, counters });
            let (site, address) = (operands[taken - 1].site, addresses[taken - 1]);
            at += taken;
            self.time += taken as u64 - 1;
            let Some(missed_levels) = missed_levels else { continue };
            if let Some(step) = step {
                self.review(site, address, step, recorder);
            }
            if self.time == self.next_sample {
                self.keep_row(site, address, missed_levels, recorder);
            }
            self.time += 1;
        }
    }

    pub(super) fn review(&mut self, site: u32, address: u64, step: u64, recorder: &mut Recorder) {
        let array = self.memory.array_id_at(address, &mut recorder.ids);
        self.sites.credit(site, array, false, &mut recorder.ids);
        self.sites.review(site, step);
    }

    /// Makes the access at the present time a row.
    pub(super) fn keep_row(&mut self, site: u32, address: u64, missed_levels: u8, recorder: &mut Recorder) {
        let array = self.memory.array_id_at(address, &mut recorder.ids);
        let site = self.sites.credit(site, array, true, &mut recorder.ids);
        recorder.keep(Sample {
            time: self.time,
            address,
            site,
            array,
            thread: if self.thread.number == 0 { Sample::NO_THREAD } else { self.thread.number },
            missed_levels: Some(missed_levels),
            ..Sample::default()
        });
        self.next_sample = recorder.sampler.next_from(self.time + 1);
    }
}
