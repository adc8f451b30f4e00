//! What one innermost loop waits for, and how far its waits overlap each other and its arithmetic.

use super::cost::{Pattern, norm, overlapped};

/// A stream hides behind arithmetic better than single misses do.
const STREAM_OVERLAP_POWER: f64 = 2.7;
/// Times the price of a stride's line, in a loop with one stride and with many.
const LONE_STRIDE_FACTOR: f64 = 1.1;
const MANY_STRIDES_FACTOR: f64 = 0.8;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Waits {
    /// For lines that a prefetcher brings.
    streamed: f64,
    /// For the strides: all of them, and the costliest.
    strided: f64,
    worst_stride: f64,
    others: f64,
}

impl Waits {
    /// `price` gives an access's cycles in any pattern.
    pub(super) fn add(&mut self, pattern: Pattern, price: impl Fn(Pattern) -> f64) {
        let cycles = price(pattern);
        match pattern {
            Pattern::Regular { run_bytes: 0.0, .. } => {
                (self.strided, self.worst_stride) = (self.strided + cycles, self.worst_stride.max(cycles));
            }
            Pattern::Regular { .. } => {
                let streamed = price(Pattern::of_stream(0)).min(cycles);
                (self.streamed, self.others) = (self.streamed + streamed, self.others + cycles - streamed);
            }
            _ => self.others += cycles,
        }
    }

    /// A loop with one stride has fewer misses in flight than the bare one that was priced, and one with many has more.
    fn exposed(&self) -> f64 {
        let strides = self.strided / self.worst_stride.max(f64::MIN_POSITIVE);
        self.others + self.strided * (LONE_STRIDE_FACTOR / strides.max(1.0).sqrt()).max(MANY_STRIDES_FACTOR)
    }

    pub(super) fn cycles(&self) -> f64 {
        self.streamed + self.exposed()
    }

    /// The time of the loop. A prefetcher works beside its arithmetic, while other misses hold that up.
    pub(super) fn beside(&self, compute_cycles: f64) -> f64 {
        overlapped(norm([compute_cycles, self.streamed], STREAM_OVERLAP_POWER), self.exposed())
    }
}
