//! What a CPU measures about the accesses that it samples.

use super::named_enum;

named_enum! {
    /// Where the CPU found an access's data, nearest first.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
    pub enum ServedBy {
        /// The smaller cache that some cores have in front of their L1.
        L0 = "L0",
        L1 = "L1",
        /// The line was already on its way into the first level.
        FillBuffer = "LFB",
        L2 = "L2",
        L3 = "L3",
        /// Another socket's or core complex's cache.
        RemoteCache = "remote-cache",
        Memory = "RAM",
        RemoteMemory = "remote-RAM",
        /// It missed the first level, and the CPU does not say where it went then.
        BeyondL1 = "beyond-L1",
        /// A fourth level, a device, or uncached or persistent memory.
        Other = "other",
    }
}

/// Sums over hardware samples. All zero where the source measures nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Measured {
    /// The samples that have a latency.
    pub timed_samples: u64,
    /// The sum of their latencies.
    pub latency_cycles: u64,
    pub served: [u64; ServedBy::ALL.len()],
}

impl Measured {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn mean_latency_cycles(&self) -> Option<f64> {
        (self.timed_samples > 0).then(|| self.latency_cycles as f64 / self.timed_samples as f64)
    }

    pub fn samples_served_by(&self, level: ServedBy) -> u64 {
        self.served[level as usize]
    }

    /// The levels that served any sample, nearest first, each with its number of samples.
    pub fn levels(&self) -> impl Iterator<Item = (ServedBy, u64)> + use<> {
        ServedBy::ALL.into_iter().zip(self.served).filter(|(_, samples)| *samples > 0)
    }

    pub fn add_sample(&mut self, latency_cycles: Option<u32>, served_by: Option<ServedBy>) {
        if let Some(cycles) = latency_cycles {
            self.timed_samples += 1;
            self.latency_cycles += u64::from(cycles);
        }
        if let Some(level) = served_by {
            self.served[level as usize] += 1;
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.timed_samples = self.timed_samples.saturating_add(other.timed_samples);
        self.latency_cycles = self.latency_cycles.saturating_add(other.latency_cycles);
        self.served.iter_mut().zip(other.served).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
}
