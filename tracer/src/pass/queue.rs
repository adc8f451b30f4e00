//! Accesses on their way to the cache model and the counters.
//!
//! Following control flow and counting accesses each need most of the CPU's registers, so they take turns:
//! records are unpacked into a flat queue, and a tight loop empties it.

use std::ops::Range;

use stridescope_cache::{BATCH, Batch, Hierarchy, Job, Search, Stream, run_fastest};
use stridescope_store::NewRow;

use super::Recorder;
use super::code::{BURST, Burst, NO_ACCESS, Operand};
use super::process::Process;
use super::sites::Counters;

/// Long enough for each side's tables to be reused before the other side evicts them.
pub(super) const CAPACITY: usize = 2048;
/// The words come from another core's cache.
pub(super) const PREFETCH_WORDS: usize = 128;
const _: () = assert!(CAPACITY + BURST <= BATCH);

pub(super) struct Queue {
    addresses: [u64; CAPACITY + BURST],
    sites: [u32; CAPACITY + BURST],
    sizes: [u8; CAPACITY + BURST],
    pub(super) length: usize,
    /// Whether the queued accesses are recorded. The others still warm and evict the caches.
    pub(super) is_selected: bool,
}

impl Default for Queue {
    fn default() -> Self {
        Self { addresses: [0; _], sites: [0; _], sizes: [0; _], length: 0, is_selected: true }
    }
}

impl Queue {
    /// Writes a whole burst at a place below [`CAPACITY`], and leaves the length to the caller.
    #[inline(always)]
    pub(super) fn put(&mut self, at: usize, burst: &Burst, addresses: &[u64; BURST]) {
        self.sites[at..at + BURST].copy_from_slice(&burst.sites);
        self.sizes[at..at + BURST].copy_from_slice(&burst.sizes);
        self.addresses[at..at + BURST].copy_from_slice(addresses);
    }
}

struct Counting<'a> {
    queue: &'a Queue,
    places: Range<usize>,
    caches: &'a mut Hierarchy,
    counters: &'a mut [Counters],
}

impl Job for Counting<'_> {
    /// The place of the first access that needs more, or the end. With a step, it was counted and its site is
    /// due for a review.
    type Output = (usize, Option<u64>);

    #[inline(always)]
    fn run(self, search: impl Search) -> Self::Output {
        let Self { queue, places, caches, counters } = self;
        let (mut batch, end) = (Batch::new(caches), places.end.min(CAPACITY + BURST));
        let stop = 'counting: {
            for place in places.start..end {
                let (address, size_bytes) = (queue.addresses[place], queue.sizes[place]);
                // Looked up first, so that a hit runs straight through.
                let own = &mut counters[queue.sites[place] as usize];
                if !batch.hits_by_hint(address, size_bytes) {
                    std::hint::cold_path();
                    if address == NO_ACCESS {
                        break 'counting (place, None);
                    }
                    batch.take(address, size_bytes, queue.sites[place], search);
                }
                if let step @ Some(_) = own.count(address) {
                    std::hint::cold_path();
                    break 'counting (place, step);
                }
            }
            (end, None)
        };
        batch.finish();
        stop
    }
}

impl Process {
    /// Queues the first `count` addresses, which at least a burst of other words must follow.
    #[inline(always)]
    pub(super) fn push_bursts(
        &mut self,
        queue: &mut Queue,
        bursts: &[Burst],
        addresses: &[u64],
        mut count: usize,
        recorder: &mut Recorder,
        search: impl Search,
    ) {
        for (burst, addresses) in bursts.iter().zip(addresses.as_chunks().0) {
            if queue.length >= CAPACITY {
                self.drain(queue, recorder);
            }
            let (at, taken) = (queue.length % CAPACITY, count.min(BURST));
            search.prefetch(addresses.as_ptr().wrapping_add(PREFETCH_WORDS));
            queue.put(at, burst, addresses);
            (queue.length, count) = (at + taken, count - taken);
            if count == 0 {
                break;
            }
        }
    }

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
            (queue.sites[at], queue.sizes[at]) = (operand.site, operand.size_bytes);
            (queue.addresses[at], queue.length) = (*address, at + 1);
        }
    }

    #[inline(never)]
    pub(super) fn drain(&mut self, queue: &mut Queue, recorder: &mut Recorder) {
        let (length, mut at) = (std::mem::take(&mut queue.length), 0);
        if !queue.is_selected {
            for (&address, &size_bytes) in queue.addresses[..length].iter().zip(&queue.sizes) {
                if address != NO_ACCESS {
                    let stream = Stream { address, stride_bytes: 0, size_bytes: size_bytes.into(), row: 0 };
                    self.caches.access_once(&stream, &mut self.unselected);
                }
            }
            return;
        }
        while at < length {
            let end = at + (self.next_sample - self.time).min((length - at) as u64) as usize;
            let (caches, counters) = (&mut self.caches, &mut self.sites.counters[..]);
            let (place, step) = run_fastest(Counting { queue, places: at..end, caches, counters });
            self.time += (place - at) as u64;
            at = place + 1;
            if place == length {
                break;
            }
            let (site, address) = (queue.sites[place], queue.addresses[place]);
            match step {
                Some(step) => self.review(site, address, step, recorder),
                None if address == NO_ACCESS => continue,
                None => self.count_row(site, address, queue.sizes[place], recorder),
            }
            self.time += 1;
        }
        self.caches.pass_misses_outward(&mut self.sites.tally);
    }

    /// A row goes through the caches alone, since it says which levels it missed.
    fn count_row(&mut self, site: u32, address: u64, size_bytes: u8, recorder: &mut Recorder) {
        self.caches.pass_misses_outward(&mut self.sites.tally);
        let stream = Stream { address, stride_bytes: 0, size_bytes: size_bytes.into(), row: site };
        let missed_levels = self.caches.access_once(&stream, &mut self.sites.tally);
        if let Some(step) = self.sites.counters[site as usize].count(address) {
            self.review(site, address, step, recorder);
        }
        self.keep_row(site, address, missed_levels, recorder);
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
        recorder.keep(NewRow {
            process: self.id(),
            time: self.time,
            address,
            site,
            array,
            thread: if self.thread.number == 0 { NewRow::NO_THREAD } else { self.thread.number },
            missed_levels: Some(missed_levels),
            ..NewRow::default()
        });
        self.next_sample = recorder.sampler.next_from(self.time + 1);
    }
}
