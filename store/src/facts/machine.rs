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
}

impl Machine {
    /// No other is read from a file.
    pub fn is_plausible(&self) -> bool {
        let rates = [self.cycles_per_second, self.flops, self.memory_bandwidth, self.shared_memory_bandwidth];
        rates.iter().chain(&self.cache_bandwidths).all(|rate| (1e6..1e16).contains(rate)) && self.threads > 0
    }

    /// What each of so many threads gets.
    pub fn memory_bandwidth_among(&self, threads: u32) -> f64 {
        self.memory_bandwidth.min(self.shared_memory_bandwidth / f64::from(threads.clamp(1, self.threads)))
    }
}
