//! Takes the regular part of an innermost loop's run at once, with the same results as one by one.
//!
//! A *round* is the words from one arrival at a loop's first path to the next. When two rounds have gone
//! through the hot loop and the following words carry on from them in straight lines, only the cache model
//! has to see each access: counts, strides and fits follow by arithmetic.

use stridescope_cache::{Search, Stream};

use super::Recorder;
use super::code::Code;
use super::process::Process;

/// Fewer rounds or words do not repay the set-up.
const MIN_ROUNDS: usize = 3;
const MIN_WORDS: usize = 64;
/// The words come from another core's cache.
const PREFETCH_WORDS: usize = 256;

/// Watches the arrivals at paths that start a round.
#[derive(Default)]
pub(super) struct RoundFinder {
    header: u64,
    at: usize,
    time: u64,
    round_words: usize,
    /// While these stay the same, no loop has begun or ended.
    runs: (u64, u64),
}

#[derive(Clone, Copy)]
pub(super) struct Round {
    words: usize,
    recorded_accesses: u64,
}

fn runs_of(process: &Process) -> (u64, u64) {
    (process.thread.loops.runs_started, process.thread.loops.run())
}

impl RoundFinder {
    /// The last round, if it was as long as the one before.
    #[inline(always)]
    pub(super) fn completed_round(
        &mut self,
        header: u64,
        at: usize,
        time: u64,
        process: &Process,
    ) -> Option<Round> {
        let is_same_run = self.runs == runs_of(process) && self.runs.1 != 0;
        let words = if header == self.header && is_same_run { at - self.at } else { 0 };
        let round = (words == self.round_words && words > 0)
            .then(|| Round { words, recorded_accesses: time - self.time });
        (self.header, self.at, self.time, self.round_words) = (header, at, time, words);
        round
    }

    #[inline(always)]
    pub(super) fn note_runs(&mut self, process: &Process) {
        self.runs = runs_of(process);
    }
}

/// How many words from `2 * period` on lie on the lines through the first two periods.
#[inline(always)]
fn linear_words(words: &[u64], period: usize, prefetch: impl Fn(*const u64)) -> usize {
    const BLOCK: usize = 16;
    let length = words.len() - 2 * period;
    let (first, second, third) = (&words[..length], &words[period..][..length], &words[2 * period..]);
    let bend =
        |index: usize| third[index].wrapping_sub(second[index]) ^ second[index].wrapping_sub(first[index]);
    // Whole blocks first, without a branch inside, so that the compiler uses vectors.
    let blocks = first
        .as_chunks::<BLOCK>()
        .0
        .iter()
        .zip(second.as_chunks::<BLOCK>().0)
        .zip(third.as_chunks::<BLOCK>().0);
    let mut straight = 0;
    for ((a, b), c) in blocks {
        for line in 0..BLOCK / 8 {
            prefetch(c.as_ptr().wrapping_add(PREFETCH_WORDS + 8 * line));
        }
        let mut bends = 0;
        for i in 0..BLOCK {
            bends |= c[i].wrapping_sub(b[i]) ^ b[i].wrapping_sub(a[i]);
        }
        if bends != 0 {
            break;
        }
        straight += BLOCK;
    }
    (straight..length).find(|index| bend(*index) != 0).unwrap_or(length)
}

/// Where a round is several evenly spaced copies of a shorter one, as Valgrind's unrolling makes it, leaves only
/// the first. Returns the number of copies.
fn roll_up(streams: &mut Vec<Stream>) -> u64 {
    let Some(length) = (1..streams.len()).find(|at| streams[*at].row == streams[0].row) else { return 1 };
    let copies = (streams.len() / length) as i64;
    let carries_on = |(earlier, later): (&Stream, &Stream)| {
        let step = later.address.wrapping_sub(earlier.address).cast_signed();
        (earlier.row, earlier.stride_bytes) == (later.row, later.stride_bytes)
            && step.checked_mul(copies) == Some(earlier.stride_bytes)
    };
    if !streams.len().is_multiple_of(length) || !streams.iter().zip(&streams[length..]).all(carries_on) {
        return 1;
    }
    for at in 0..length {
        streams[at].stride_bytes =
            streams[at + length].address.wrapping_sub(streams[at].address).cast_signed();
    }
    streams.truncate(length);
    copies as u64
}

impl Round {
    /// How many whole rounds from `at` on carry on the two before, if they are worth taking at once.
    #[inline(always)]
    pub(super) fn continuations(self, words: &[u64], at: usize, search: impl Search) -> Option<u64> {
        let words = &words[at.checked_sub(2 * self.words)?..];
        // Most runs that end too soon, and most irregular ones, show it at one far word.
        let far = MIN_WORDS.div_ceil(self.words).max(MIN_ROUNDS) + 1;
        let last = |round: usize| words.get(round * self.words + self.words - 1).copied();
        let (first, step) = (last(0)?, last(1)?.wrapping_sub(last(0)?));
        if last(far)? != first.wrapping_add(step.wrapping_mul(far as u64)) {
            return None;
        }
        let linear = linear_words(words, self.words, |word| search.prefetch(word));
        (linear >= (far - 1) * self.words).then(|| (linear / self.words) as u64)
    }
}

impl Process {
    /// Takes the rounds that follow `before`. Returns their number of words, or 0 if they do not qualify.
    #[inline(never)]
    pub(super) fn take_rounds(
        &mut self,
        code: &Code,
        before: &[u64],
        round: Round,
        rounds: u64,
        recorder: &mut Recorder,
    ) -> usize {
        let words = &before[before.len() - 2 * round.words..];
        let mut plan = std::mem::take(&mut self.plan);
        let is_planned = plan
            .make(
                code,
                &words[..round.words],
                &words[round.words..][..round.words],
                self.thread.loops.follows_calls(),
            )
            .is_some();
        // `--function` must select all of the round or none of it.
        let is_taken = is_planned
            && [0, plan.streams.len() as u64].contains(&round.recorded_accesses)
            && !self.counts_calls_in(code, &plan.paths, &recorder.schedule);
        if is_taken {
            if round.recorded_accesses == 0 {
                plan.streams.iter_mut().for_each(|stream| stream.row = 0);
                plan.fitted.clear();
                plan.steps.clear();
                self.caches.sweep(&mut plan.streams, rounds, &mut self.unselected);
            } else {
                self.count_rounds(&plan.streams, rounds, recorder);
                let copies = roll_up(&mut plan.streams);
                self.simulate_rounds(&mut plan.streams, copies * rounds, recorder);
            }
            for summary in plan.paths.iter().map(|path| &code.summaries[*path]) {
                summary.executions.update(|times| times + rounds);
                summary.vain_arrivals.set(0);
            }
            self.thread.loops.advance(0, rounds * plan.instructions);
            self.thread.loops.follow_rounds(&plan.steps, plan.iterations, rounds, &self.forest);
            self.thread.loops.take_rounds(&mut plan.fitted, plan.iterations, rounds, &mut self.forest);
        }
        self.plan = plan;
        if is_taken { rounds as usize * round.words } else { 0 }
    }

    pub(super) fn count_rounds(&mut self, streams: &[Stream], rounds: u64, recorder: &mut Recorder) {
        // A site may come several times a round. Its step at each place is the same in every round, or else
        // it is no candidate for the main stride anyway.
        for stream in streams {
            self.sites.count_times(stream.row, stream.address, rounds);
        }
        for stream in streams {
            let last = stream.address_in_round(rounds - 1);
            if self.sites.move_to(stream.row, last) {
                self.review(stream.row, last, stream.stride_bytes.cast_unsigned(), recorder);
            }
        }
    }

    pub(super) fn simulate_rounds(
        &mut self,
        streams: &mut [Stream],
        mut rounds: u64,
        recorder: &mut Recorder,
    ) {
        let accesses = streams.len() as u64;
        loop {
            let unsampled = rounds.min((self.next_sample - self.time) / accesses);
            self.caches.sweep(streams, unsampled, &mut self.sites.tally);
            self.time += unsampled * accesses;
            let Some(left) = (rounds - unsampled).checked_sub(1) else { return };
            for stream in &mut *streams {
                let missed_levels = self.caches.access_once(stream, &mut self.sites.tally);
                if self.time == self.next_sample {
                    self.keep_row(stream.row, stream.address, missed_levels, recorder);
                }
                self.time += 1;
                stream.address = stream.address.wrapping_add_signed(stream.stride_bytes);
            }
            rounds = left;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_evenly_spaced_copies_are_rolled_up() {
        let stream = |(row, address, stride_bytes)| Stream { address, stride_bytes, size_bytes: 8, row };
        let rolled = |round: &[(u32, u64, i64)]| {
            let mut streams = round.iter().copied().map(stream).collect();
            (roll_up(&mut streams), streams.iter().map(|stream| stream.stride_bytes).collect::<Vec<_>>())
        };
        assert_eq!(rolled(&[(1, 100, 16), (2, 900, -128), (1, 108, 16), (2, 836, -128)]), (2, vec![8, -64]));
        assert_eq!(rolled(&[(1, 100, 64), (1, 108, 64)]), (1, vec![64, 64]));
        assert_eq!(rolled(&[(1, 100, 16), (2, 900, 0), (1, 108, 16)]), (1, vec![16, 0, 16]));
        assert_eq!(rolled(&[(1, 100, 0), (2, 900, 0), (1, 100, 0), (3, 900, 0)]).0, 1);
    }

    #[test]
    fn the_scan_stops_at_the_first_word_off_its_line() {
        let mut words: Vec<u64> =
            (0..40).flat_map(|round| [7, 1000 + 8 * round, 9000 - 64 * round]).collect();
        assert_eq!(linear_words(&words, 3, |_| ()), 114);
        for bent in [6, 21, 22, 119] {
            words[bent] += 1;
            assert_eq!(linear_words(&words, 3, |_| ()), bent - 6);
            words[bent] -= 1;
        }
    }
}
