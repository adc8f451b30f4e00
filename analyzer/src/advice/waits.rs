//! What one innermost loop waits for, and how far its waits overlap each other and its arithmetic.

use stridescope_store::facts::Prices;

use super::cost::{Pattern, Traffic, norm, overlapped};

/// A stream hides behind arithmetic better than single misses do.
const STREAM_OVERLAP_POWER: f64 = 2.2;
/// So many lines from the second level can hold up one from memory.
const MAX_NEAR_LINES: f64 = 2.0;
/// Times the price of a line, in a loop with one such access and with many: for strides, and for the starts of runs.
const STRIDE_FACTORS: [f64; 2] = [1.1, 0.8];
const START_FACTORS: [f64; 2] = [1.0, 0.6];

/// The waits of accesses of one pattern.
#[derive(Debug, Clone, Copy, Default)]
struct Alike {
    all: f64,
    worst: f64,
}

impl Alike {
    fn add(&mut self, cycles: f64) {
        (self.all, self.worst) = (self.all + cycles, self.worst.max(cycles));
    }

    /// The more accesses miss, the more of their misses are in flight at once.
    fn cycles(&self, [lone, many]: [f64; 2]) -> f64 {
        let count = self.all / self.worst.max(f64::MIN_POSITIVE);
        self.all * (lone / count.max(1.0).sqrt()).max(many)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Waits {
    /// For lines that a prefetcher brings.
    streamed: f64,
    strides: Alike,
    /// For the lines of a run that come before a prefetcher has caught up.
    starts: Alike,
    others: f64,
    /// The streams' lines from the second level, and from memory.
    near_lines: f64,
    far_lines: f64,
}

impl Waits {
    /// `price` gives an access's cycles in any pattern.
    pub(super) fn add(&mut self, pattern: Pattern, price: impl Fn(Pattern) -> f64) {
        let cycles = price(pattern);
        match pattern {
            Pattern::Regular { run_bytes: 0.0, .. } => self.strides.add(cycles),
            Pattern::Regular { .. } => {
                let streamed = price(Pattern::of_stream(0)).min(cycles);
                self.streamed += streamed;
                self.starts.add(cycles - streamed);
            }
            _ => self.others += cycles,
        }
    }

    pub(super) fn count(&mut self, pattern: Pattern, traffic: &Traffic) {
        if pattern.prefetched() > 0.5 {
            self.near_lines += (traffic.levels[0] - traffic.far_misses()).max(0.0);
            self.far_lines += traffic.levels[traffic.levels.len() - 1];
        }
    }

    fn exposed(&self) -> f64 {
        self.others + self.strides.cycles(STRIDE_FACTORS).hypot(self.starts.cycles(START_FACTORS))
    }

    pub(super) fn cycles(&self) -> f64 {
        self.streamed + self.exposed()
    }

    /// The time of the loop. A prefetcher works beside its arithmetic, while other misses hold that up.
    pub(super) fn beside(&self, compute_cycles: f64, prices: &Prices) -> f64 {
        let crowding = prices.beside_stream_cycles * self.near_lines.min(MAX_NEAR_LINES * self.far_lines);
        overlapped(norm([compute_cycles, self.streamed], STREAM_OVERLAP_POWER) + crowding, self.exposed())
    }
}
