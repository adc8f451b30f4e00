//! How long a loop's iteration takes, from how far it gets between two samples of one thread.

use rustc_hash::FxHashMap;

const MIN_PAIRS: u64 = 6;
const MIN_ITERATIONS: u64 = 6;
/// If samples often fall in different runs of the loop, it may also have run any number of times between the others.
const MAX_RESTARTS_ONE_IN: u64 = 8;

/// When a sample was taken.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moment {
    pub thread: u32,
    /// Among its thread's samples.
    pub ordinal: u64,
    /// The thread's CPU time since the one before.
    pub nanoseconds: u64,
}

#[derive(Clone, Default)]
pub(super) struct Pace {
    /// By thread: its latest sample's ordinal, and the iterations that were left.
    latest: FxHashMap<u32, (u64, u64)>,
    pairs: u64,
    restarts: u64,
    iterations: u64,
    nanoseconds: u64,
}

impl Pace {
    /// `has_restarted` says whether a loop around this one has moved on since the sample before. Returns the same for
    /// the loops inside it.
    pub(super) fn add(&mut self, moment: Moment, left: u64, has_restarted: bool) -> bool {
        let latest = self.latest.insert(moment.thread, (moment.ordinal, left));
        let before = latest.filter(|(ordinal, _)| ordinal + 1 == moment.ordinal && !has_restarted);
        let Some((_, before)) = before else { return has_restarted };
        self.pairs += 1;
        match before.checked_sub(left) {
            Some(done) => {
                self.iterations = self.iterations.saturating_add(done);
                self.nanoseconds = self.nanoseconds.saturating_add(moment.nanoseconds);
            }
            None => self.restarts += 1,
        }
        before != left
    }

    pub(super) fn picoseconds(&self) -> Option<u64> {
        let is_sure = self.pairs >= MIN_PAIRS
            && self.iterations >= MIN_ITERATIONS
            && MAX_RESTARTS_ONE_IN * self.restarts <= self.pairs;
        is_sure.then(|| self.nanoseconds.saturating_mul(1000) / self.iterations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a loop of 1000 iterations that gets so far in each microsecond between two samples.
    fn pace_of(iterations: u64) -> Option<u64> {
        let mut pace = Pace::default();
        for ordinal in 0..200 {
            pace.add(
                Moment { thread: 1, ordinal, nanoseconds: 1000 },
                999 - ordinal * iterations % 1000,
                false,
            );
        }
        pace.picoseconds()
    }

    #[test]
    fn only_a_loop_that_outlasts_several_samples_has_a_pace() {
        assert_eq!([10, 50, 400, 7321].map(pace_of), [Some(100_000), Some(20_000), None, None]);
    }
}
