//! What the machine that ran the program can do at best.

use serde::{Deserialize, Serialize};

/// Rates are those of one thread while no other runs. Bandwidths are of STREAM's triad, in bytes a second.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub cycles_per_second: f64,
    /// Double-precision multiply-adds in the widest vectors, each counted as two operations.
    pub flops: f64,
    /// From each cache level after the first, nearest first.
    pub cache_bandwidths: Vec<f64>,
    pub memory_bandwidth: f64,
    /// Of all the `threads` together.
    pub shared_memory_bandwidth: f64,
    pub threads: u32,
    /// Absent where the trace simulates other caches than this machine's.
    pub prices: Option<Prices>,
}

/// What one core pays, in cycles. Accesses that can overlap cost a fraction of their latency.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    /// Of a short scalar loop whose accesses all hit.
    pub instructions_per_cycle: f64,
    /// The latency of a floating-point addition, and of one whose sum is stored and loaded again.
    pub add_cycles: f64,
    pub stored_add_cycles: f64,
    /// What a stream's line from the second level adds to a loop that also streams from memory. Some cores have too few
    /// buffers for both.
    #[serde(default)]
    pub beside_stream_cycles: f64,
    /// For a line that the second level holds, and then for ever more data beyond that.
    pub lines: Vec<LinePrices>,
    /// A number of pages, and the cycles to find each in a walk over them all. The fewest come first.
    pub pages: Vec<(u64, f64)>,
}

/// For one line, when `bytes` of data pass between two uses of it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LinePrices {
    pub bytes: u64,
    /// Each line follows its neighbour.
    pub stream: f64,
    /// The same in runs that lie apart, as the rows of a tile do, and those of a triangle. Some prefetchers need many
    /// pages to get up to speed.
    pub run: f64,
    /// A trace without it opens without the machine's limits, since 0 is not plausible.
    #[serde(default)]
    pub long_run: f64,
    /// Steps of a few lines, and of many.
    pub short_stride: f64,
    pub long_stride: f64,
    /// Steps of whole pages, which meet the same sets and queues at every level.
    pub aligned_load: f64,
    pub aligned_store: f64,
    /// In no order, with the search for its page: independent loads, loads that a mispredicted branch waits for, and
    /// one load by itself.
    pub scattered: f64,
    pub awaited: f64,
    pub latency: f64,
    /// The same in a long chain of them, which is so slow that a shared cache may lose the data meanwhile.
    pub chased: f64,
}

impl LinePrices {
    pub const RUN_BYTES: usize = 512;
    pub const LONG_RUN_BYTES: usize = 8192;

    pub fn each(&mut self) -> [&mut f64; 11] {
        let Self {
            bytes: _,
            stream,
            run,
            long_run,
            short_stride,
            long_stride,
            aligned_load,
            aligned_store,
            scattered,
            awaited,
            latency,
            chased,
        } = self;
        [
            stream,
            run,
            long_run,
            short_stride,
            long_stride,
            aligned_load,
            aligned_store,
            scattered,
            awaited,
            latency,
            chased,
        ]
    }
}

impl Prices {
    fn is_plausible(&self) -> bool {
        let of_lines = self.lines.iter().copied().flat_map(|mut own| own.each().map(|cycles| *cycles));
        let mut all = of_lines.chain([self.instructions_per_cycle, self.add_cycles, self.stored_add_cycles]);
        all.all(|cycles| (1e-2..1e6).contains(&cycles))
            && self.pages.iter().all(|(_, cycles)| (0.0..1e6).contains(cycles))
            && (0.0..1e6).contains(&self.beside_stream_cycles)
            && self.lines.len() > 1
            && !self.pages.is_empty()
            && self.lines.is_sorted_by(|a, b| 0 < a.bytes && a.bytes < b.bytes)
            && self.pages.is_sorted_by(|a, b| 0 < a.0 && a.0 < b.0)
    }
}

impl Machine {
    /// No other is read from a file.
    pub fn is_plausible(&self) -> bool {
        let rates = [self.cycles_per_second, self.flops, self.memory_bandwidth, self.shared_memory_bandwidth];
        rates.iter().chain(&self.cache_bandwidths).all(|rate| (1e6..1e16).contains(rate))
            && self.threads > 0
            && self.prices.as_ref().is_none_or(Prices::is_plausible)
    }

    /// What each of so many threads gets.
    pub fn memory_bandwidth_among(&self, threads: u32) -> f64 {
        self.memory_bandwidth.min(self.shared_memory_bandwidth / f64::from(threads.clamp(1, self.threads)))
    }
}
