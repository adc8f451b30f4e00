//! How much data an instruction ranges over, from a few of its addresses.

use rustc_hash::FxHashSet;

/// About the size of a first-level cache.
const GRANULE_BYTES: u64 = 1 << 15;
const MAX_SAMPLES: u64 = 512;

pub(super) struct Footprint {
    samples: u64,
    granules: FxHashSet<u64>,
    lowest: u64,
    highest: u64,
}

impl Default for Footprint {
    fn default() -> Self {
        Self { samples: 0, granules: FxHashSet::default(), lowest: u64::MAX, highest: 0 }
    }
}

impl Footprint {
    pub(super) fn add(&mut self, address: u64) {
        if self.samples < MAX_SAMPLES {
            self.samples += 1;
            self.granules.insert(address / GRANULE_BYTES);
            (self.lowest, self.highest) = (self.lowest.min(address), self.highest.max(address));
        }
    }

    /// The span overrates blocks that lie far apart. But the more often samples meet in a granule, the fewer granules
    /// there are, as in capture and recapture.
    pub(super) fn bytes(&self) -> u64 {
        let seen = self.granules.len() as u64;
        let all = seen * self.samples / (self.samples - seen + 1);
        (all.max(seen) * GRANULE_BYTES).min(self.highest.saturating_sub(self.lowest).saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_distant_blocks_count_as_their_sizes() {
        for bytes in [40_000, 1 << 20, 64 << 20] {
            let (mut footprint, mut random) = (Footprint::default(), 1u64);
            for sample in 0..300 {
                random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                footprint.add(((sample % 2) << 44) + (random >> 24) % bytes);
            }
            assert!((bytes..6 * bytes).contains(&footprint.bytes()), "{} for {bytes}", footprint.bytes());
        }
    }
}
