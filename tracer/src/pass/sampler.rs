//! Chooses the accesses that become rows.
//!
//! The adaptive step is a power of two, and one access is drawn from each window of that length. When the
//! rows fill up, the step doubles and one row of each two stays, so they always cover the whole run evenly.

use rustc_hash::FxHashSet;
use stridescope_store::NewRow;

use super::sums::Renaming;

/// Enough for the plots and the clusters. A row costs as much to store and cluster as 200 accesses to trace, so
/// until the step reaches `CHEAP_STEP`, a smaller limit keeps the rows a small part of a run's time.
const MAX_ROWS: usize = 1 << 17;
const SHORT_RUN_ROWS: usize = 1 << 16;
const CHEAP_STEP: u64 = 1 << 11;
const PREVIEW_ROWS: usize = 1 << 14;
const BATCH_ROWS: usize = 1 << 15;

/// Rows to commit. Jittered rows replace the stored ones; the others follow them.
pub(crate) struct Rows {
    pub(crate) samples: Vec<NewRow>,
    pub(crate) every: u64,
    pub(crate) jittered: bool,
}

pub(super) struct Sampler(Rows);

/// Which of a window's accesses is drawn: SplitMix64's mixing function, from a fixed seed.
fn offset_in(window: u64, step: u64) -> u64 {
    let mut bits = window.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ step.wrapping_mul(0xd1b5_4a32_d192_ed03);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits ^ (bits >> 31)) & (step - 1)
}

/// Whether a row drawn at `step` stays at twice that step: whether it lies in the drawn half of its window.
fn survives_doubling(time: u64, step: u64) -> bool {
    (time ^ offset_in(time >> step.trailing_zeros() >> 1, 2 * step)) & step == 0
}

impl Rows {
    fn halve(&mut self) {
        let step = self.every;
        self.samples.retain(|sample| survives_doubling(sample.time, step));
        self.every *= 2;
    }
}

impl Sampler {
    pub(super) fn new(every: Option<u64>) -> Self {
        Self(Rows { samples: Vec::new(), every: every.unwrap_or(1), jittered: every.is_none() })
    }

    pub(super) fn is_fixed(&self) -> bool {
        !self.0.jittered
    }

    /// The first time from `time` on that is sampled.
    pub(super) fn next_from(&self, time: u64) -> u64 {
        let step = self.0.every;
        if self.is_fixed() {
            return time.div_ceil(step).saturating_mul(step);
        }
        let drawn = |window: u64| window * step + offset_in(window, step);
        let window = time >> step.trailing_zeros();
        if drawn(window) >= time { drawn(window) } else { drawn(window + 1) }
    }

    /// Returns a batch to store where the step is fixed, since nothing bounds the rows then.
    pub(super) fn keep(&mut self, sample: NewRow) -> Option<Vec<NewRow>> {
        let rows = &mut self.0;
        rows.samples.push(sample);
        if !rows.jittered {
            return (rows.samples.len() == BATCH_ROWS).then(|| std::mem::take(&mut rows.samples));
        }
        if rows.samples.len() >= if rows.every < CHEAP_STEP { SHORT_RUN_ROWS } else { MAX_ROWS } {
            rows.halve();
        }
        None
    }

    /// Makes a process's rows the latest of the sum that it has joined.
    pub(super) fn rename(&mut self, process: u32, renaming: &Renaming) {
        let rows = &mut self.0.samples;
        let renamed = |row: NewRow| NewRow {
            process: 0,
            time: renaming.start_time + row.time,
            site: renaming.sites.get(&row.site).copied().unwrap_or(0),
            array: renaming.arrays.get(&row.array).copied().unwrap_or(0),
            ..row
        };
        let own: Vec<NewRow> = rows.extract_if(.., |row| row.process == process).map(renamed).collect();
        rows.extend(own);
    }

    /// Rows for a checkpoint: those not yet stored, or a coarse version of the adaptive ones. The rows of the
    /// `withheld` processes wait.
    pub(super) fn preview(&mut self, withheld: &FxHashSet<u32>) -> Rows {
        let is_due = |row: &NewRow| !withheld.contains(&row.process);
        if self.is_fixed() {
            return Rows { samples: self.0.samples.extract_if(.., |row| is_due(row)).collect(), ..self.0 };
        }
        let mut rows = Rows { samples: self.0.samples.iter().copied().filter(is_due).collect(), ..self.0 };
        while rows.samples.len() > PREVIEW_ROWS {
            rows.halve();
        }
        rows
    }

    pub(super) fn finish(self) -> Rows {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampled(every: Option<u64>, accesses: u64) -> Rows {
        let mut sampler = Sampler::new(every);
        let mut time = sampler.next_from(0);
        while time < accesses {
            assert!(sampler.keep(NewRow { time, ..NewRow::default() }).is_none());
            time = sampler.next_from(time + 1);
        }
        sampler.finish()
    }

    #[test]
    fn a_fixed_step_keeps_its_multiples() {
        let times: Vec<u64> = sampled(Some(7), 22).samples.iter().map(|sample| sample.time).collect();
        assert_eq!(times, [0, 7, 14, 21]);
        assert_eq!(sampled(Some(u64::MAX), 1000).samples.len(), 1);
    }

    #[test]
    fn adaptive_rows_are_bounded_even_and_free_of_aliasing() {
        for accesses in [1000, 3_000_000, 5_000_000_000] {
            let rows = sampled(None, accesses);
            let count = rows.samples.len() as f64;
            assert!(rows.samples.len() <= MAX_ROWS);
            let share = |test: &dyn Fn(u64) -> bool| {
                rows.samples.iter().filter(|row| test(row.time)).count() as f64 / count
            };
            assert!((count * rows.every as f64 / accesses as f64 - 1.0).abs() < 0.001);
            assert!((share(&|time| time < accesses / 10) - 0.1).abs() < 0.001);
            assert!((share(&|time| time % 4 == 1) - 0.25).abs() < 0.01);
        }
    }
}
