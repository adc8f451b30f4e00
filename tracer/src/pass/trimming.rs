//! When glibc's allocator gives large blocks back to the kernel, so that their next use faults again.
//!
//! Valgrind's heap cannot grow past 8 MiB, and beyond that glibc never trims. So its native policy is followed here,
//! as mallopt(3) gives it, with the large blocks taken to lie together at the top of the heap.

use rustc_hash::FxHashSet;

/// The size from which blocks are mapped by themselves starts here, and rises to that of any such that is freed.
const FIRST_THRESHOLD_BYTES: u64 = 128 << 10;
const LAST_THRESHOLD_BYTES: u64 = 32 << 20;

#[derive(Clone, Default)]
pub(super) struct Trimming {
    threshold_bytes: u64,
    mapped: FxHashSet<u64>,
    /// Of the large blocks in the heap, and of the pages that the heap holds for them.
    live_bytes: u64,
    held_bytes: u64,
    /// Given back, and not yet fetched again.
    returned_bytes: u64,
}

impl Trimming {
    /// How many of the block's bytes take the place of some that were given back.
    pub(super) fn allocate(&mut self, address: u64, bytes: u64) -> u64 {
        let fresh = match bytes {
            ..FIRST_THRESHOLD_BYTES => 0,
            _ if bytes > self.threshold_bytes => {
                self.mapped.insert(address);
                bytes
            }
            _ => {
                self.live_bytes = self.live_bytes.saturating_add(bytes);
                let grown = self.live_bytes.saturating_sub(self.held_bytes);
                self.held_bytes += grown;
                grown
            }
        };
        let again = fresh.min(self.returned_bytes);
        self.returned_bytes -= again;
        again
    }

    pub(super) fn free(&mut self, address: u64, bytes: u64) {
        let returned = if bytes < FIRST_THRESHOLD_BYTES {
            0
        } else if self.mapped.remove(&address) {
            self.threshold_bytes =
                self.threshold_bytes.max(if bytes <= LAST_THRESHOLD_BYTES { bytes } else { 0 });
            bytes
        } else {
            self.live_bytes = self.live_bytes.saturating_sub(bytes);
            let spare =
                Some(self.held_bytes - self.live_bytes).filter(|spare| *spare >= 2 * self.threshold_bytes);
            self.held_bytes -= spare.unwrap_or(0);
            spare.unwrap_or(0)
        };
        self.returned_bytes = self.returned_bytes.saturating_add(returned);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In the last of five steps that each allocate and free some blocks.
    fn mapped_again(blocks: u64, bytes: u64) -> u64 {
        let mut heap = Trimming::default();
        let mut step = || {
            let again = (0..blocks).map(|block| heap.allocate(block, bytes)).sum();
            (0..blocks).for_each(|block| heap.free(block, bytes));
            again
        };
        [(); 5].map(|()| step())[4]
    }

    #[test]
    fn one_block_stays_in_the_heap_unless_it_is_huge_and_several_do_not() {
        assert_eq!(mapped_again(1, 1 << 20), 0);
        assert_eq!(mapped_again(1, 40 << 20), 40 << 20);
        assert_eq!(mapped_again(6, 1 << 20), 6 << 20);
        assert_eq!(mapped_again(6, 1000), 0);
    }
}
