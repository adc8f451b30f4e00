//! How one loop has run during an invocation.

use stridescope_store::facts::LoopRuns;

use super::MAX_DEPTH;

const SAMPLED_RUNS: usize = 48;

#[derive(Clone, Default)]
pub(super) struct Runs {
    totals: LoopRuns,
    sampled: Vec<([u64; MAX_DEPTH], u64)>,
}

impl Runs {
    pub(super) fn has_run(&self) -> bool {
        self.totals.runs > 0
    }

    pub(super) fn count(&mut self, outer_counters: impl FnOnce() -> [u64; MAX_DEPTH], iterations: u64) {
        let Self { totals, sampled } = self;
        totals.fewest_iterations =
            if totals.runs == 0 { iterations } else { iterations.min(totals.fewest_iterations) };
        totals.most_iterations = iterations.max(totals.most_iterations);
        totals.runs += 1;
        totals.iterations += iterations;
        // Reservoir sampling from a fixed sequence. The first few runs always stay.
        let random = (totals.runs.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ totals.runs << 29)
            .wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let place = ((u128::from(random) * u128::from(totals.runs)) >> 64) as usize;
        if sampled.len() < SAMPLED_RUNS {
            sampled.push((outer_counters(), iterations));
        } else if (4..SAMPLED_RUNS).contains(&place) {
            sampled[place] = (outer_counters(), iterations);
        }
    }

    /// `outer` loops of the nest lie around it.
    pub(super) fn finish(&self, index: usize, outer: usize) -> Option<LoopRuns> {
        let sampled_runs = (self.sampled.iter())
            .map(|(counters, iterations)| Some((counters.get(..outer)?.to_vec(), *iterations)))
            .collect::<Option<_>>()?;
        Some(LoopRuns { index, sampled_runs, ..self.totals })
    }
}
