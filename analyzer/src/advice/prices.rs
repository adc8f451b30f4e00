//! What a line, a page and an instruction cost: as measured on the traced machine, or else on a typical one.

use std::sync::LazyLock;

use stridescope_store::facts::{Facts, LinePrices, Prices};

/// What a program can count on of a typical third level, which other cores and virtual machines share, whatever size the
/// CPU reports.
const THIRD_LEVEL_BYTES: u64 = 8 << 20;

/// Of a recent x86-64 server core.
pub(super) static TYPICAL: LazyLock<Prices> = LazyLock::new(|| {
    let at = |bytes, [stream, short_stride, long_stride, scattered, chased]: [f64; 5]| LinePrices {
        bytes,
        stream,
        run: (2.0 * stream + long_stride) / 3.0,
        long_run: stream,
        short_stride,
        long_stride,
        aligned_load: 2.8 * long_stride,
        aligned_store: 3.7 * long_stride,
        scattered,
        awaited: scattered.midpoint(chased),
        latency: chased,
        chased,
    };
    Prices {
        instructions_per_cycle: 4.4,
        add_cycles: 3.5,
        stored_add_cycles: 7.5,
        beside_stream_cycles: 0.0,
        lines: vec![
            at(512 << 10, [2.2, 2.8, 2.8, 4.0, 10.0]),
            at(THIRD_LEVEL_BYTES, [6.0, 8.0, 14.0, 24.0, 64.0]),
            at(64 << 20, [17.0, 20.0, 27.0, 62.0, 235.0]),
        ],
        pages: vec![(2048, 22.0)],
    }
});

pub(super) fn of(facts: &Facts) -> &Prices {
    facts.run.machine.as_ref().and_then(|own| own.prices.as_ref()).unwrap_or(&TYPICAL)
}

/// A straight line between the points on a logarithmic axis, and level beyond them.
pub(super) fn interpolated(mut points: impl Iterator<Item = (u64, f64)>, at: f64) -> f64 {
    let mut last = points.next().unwrap_or_default();
    for next in points {
        if at < next.0 as f64 {
            let share = (at / last.0 as f64).max(1.0).log2() / (next.0 as f64 / last.0 as f64).log2();
            return last.1 + share * (next.1 - last.1);
        }
        last = next;
    }
    last.1
}

/// The most data that the caches serve much faster than memory does.
pub(super) fn cached_bytes(prices: &Prices) -> u64 {
    let [_, near, .., far] = &prices.lines[..] else { return prices.lines[0].bytes };
    let held = prices.lines.iter().take_while(|own| own.latency <= near.latency.midpoint(far.latency));
    held.last().unwrap_or(near).bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_rises_by_the_same_with_each_doubling_between_two_points() {
        let at = |bytes| interpolated([(4, 10.0), (16, 30.0), (32, 90.0)].into_iter(), bytes);
        assert_eq!([0.0, 4.0, 8.0, 16.0, 32.0, 1e9].map(at), [10.0, 10.0, 20.0, 30.0, 90.0, 90.0]);
        assert_eq!(cached_bytes(&TYPICAL), THIRD_LEVEL_BYTES);
    }
}
