//! Paths that get less attention for a while, since in branchy code most loops never repay it.

use stridescope_cache::Tally;

use super::code::{Code, Header, IS_WATCHED, PathSummary};
use crate::loops::Forest;

/// After this many arrivals without a round to take, a path is not watched until the period is over, and then gets
/// a shorter trial. The patience outlasts a run that the end of a chunk cuts short.
const PATIENCE: u8 = 100;
const TRIAL: u8 = 16;
const PERIOD_WORDS: usize = 1 << 21;
const REVIEW_ACCESSES: u64 = 1 << 17;
/// Code that misses less often has little to gain.
const ACCESSES_PER_MISS: u64 = 32;
/// No loop is suspended in the first periods, so that one period is always a small part of the run.
pub(super) const TRACKED_PERIODS: u32 = 16;

#[derive(Clone, Default)]
pub(super) struct Backoff {
    paths: Vec<usize>,
    words: usize,
    periods: u32,
    /// The process's accesses and first-level misses at the last review.
    reviewed: (u64, u64),
}

impl Backoff {
    /// At a path that is watched for rounds.
    #[inline(always)]
    pub(super) fn count_arrival(&mut self, header: u64, summary: &PathSummary) {
        summary.vain_arrivals.update(|arrivals| arrivals + 1);
        if summary.vain_arrivals.get() >= PATIENCE {
            summary.key.update(|key| key & !IS_WATCHED);
            summary.vain_arrivals.set(PATIENCE - TRIAL);
            self.paths.push(Header(header).path());
        }
    }

    /// Tells a path which of its loops are untracked.
    #[cold]
    pub(super) fn mark_untracked(&mut self, path: usize, code: &Code, forest: &Forest) {
        code.summarize(path, |id| forest.stand_in(id));
        if !code.summaries[path].is_marked_untracked.replace(true) {
            self.paths.push(path);
        }
    }

    /// When the loops are due for a review: whether the process has missed much since the last.
    pub(super) fn review(&mut self, accesses: u64, tally: &Tally) -> Option<bool> {
        (accesses.abs_diff(self.reviewed.0) >= REVIEW_ACCESSES).then_some(())?;
        let misses = tally.totals().0[0];
        let earlier = std::mem::replace(&mut self.reviewed, (accesses, misses));
        Some(misses.abs_diff(earlier.1) * ACCESSES_PER_MISS >= accesses.abs_diff(earlier.0))
    }

    pub(super) fn is_over_after(&mut self, words: usize) -> bool {
        self.words += words;
        self.words >= PERIOD_WORDS
    }

    /// Threads' shares of a loop are compared, so only the loops of a lone thread may be suspended.
    pub(super) fn resume_tracking(&mut self, code: &Code, forest: &mut Forest, is_alone: bool) {
        (self.words, self.periods) = (0, self.periods.saturating_add(1));
        forest.resume_tracking(is_alone && self.periods >= TRACKED_PERIODS);
        for path in self.paths.drain(..) {
            code.summarize(path, |id| id);
            code.summaries[path].is_marked_untracked.set(false);
        }
    }
}
