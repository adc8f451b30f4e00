//! The hot loop: follows a process's records through calls and loops, and queues their accesses.

use stridescope_cache::{Job, Search, run_fastest};

use super::Recorder;
use super::affine_runs::RoundFinder;
use super::calls::Selection;
use super::code::{
    BURST, Code, Ending, Header, IS_WATCHED, NEEDS_SLOW_PATH, Operand, Path, PathSummary, Segment,
};
use super::fast_path::{FastPath, fit};
use super::process::Process;
use super::queue::Queue;
use super::runtime_calls::Realm;

/// Set in a word that starts anything but a record.
pub(crate) const EVENT_FLAG: u64 = 1 << 63;

struct Reading<'a, const FILTERED: bool> {
    process: &'a mut Process,
    code: &'a Code,
    words: &'a [u64],
    queue: &'a mut Queue,
    recorder: &'a mut Recorder,
}

impl Process {
    /// Takes `[header][addresses...]` records up to the first event, and returns the words from there on.
    /// `None` means that a record was malformed.
    pub(crate) fn consume<'w>(&mut self, mut words: &'w [u64], recorder: &mut Recorder) -> Option<&'w [u64]> {
        loop {
            words = self.consume_stretch(words, recorder)?;
            let code = self.code.as_ref()?;
            let Some((_, path)) = words.first().and_then(|header| code.path_at(*header)) else {
                return Some(words);
            };
            let (kind, address) = (path.code_kind, code.first_instruction(path));
            self.watcher().cross(kind, address, recorder);
        }
    }

    /// Also stops where control passes between the program and the threading runtime.
    fn consume_stretch<'w>(&mut self, words: &'w [u64], recorder: &mut Recorder) -> Option<&'w [u64]> {
        let before = self.time;
        // Held apart from their owners, so that the compiler knows that nothing else changes them.
        let (owned_code, mut owned_queue) = (self.code.take()?, recorder.queue.take().unwrap_or_default());
        let (process, code, queue) = (&mut *self, &*owned_code, &mut *owned_queue);
        let taken = match recorder.filter {
            Some(_) => run_fastest(Reading::<true> { process, code, words, queue, recorder }),
            None => run_fastest(Reading::<false> { process, code, words, queue, recorder }),
        };
        self.drain(&mut owned_queue, recorder);
        if self.backoff.is_over_after(taken.unwrap_or(0)) {
            self.backoff.resume_tracking(&owned_code, &mut self.forest, self.threads_started < 2);
        }
        if let Some(is_missing) = self.backoff.review(self.time, &self.sites.tally) {
            self.thread.loops.review(is_missing, &mut self.forest);
        }
        self.watcher().watch(&owned_code, words.get(..taken.unwrap_or(0)).unwrap_or_default(), recorder);
        (self.code, recorder.queue) = (Some(owned_code), Some(owned_queue));
        recorder.accesses += self.time - before;
        self.window.pass(taken.unwrap_or(0));
        recorder.has_run |= taken > Some(0);
        words.get(taken?..)
    }
}

impl<const FILTERED: bool> Reading<'_, FILTERED> {
    /// Does all for a segment but queue its accesses.
    #[inline(always)]
    fn follow(&mut self, segment: Segment, operands: &[Operand], addresses: &[u64]) {
        let Self { process, queue, recorder, .. } = self;
        let context = segment.context;
        if FILTERED
            && queue.is_selected != (process.select(context, &recorder.schedule) == Selection::Recorded)
        {
            process.drain(queue, recorder);
            queue.is_selected = !queue.is_selected;
        }
        let loops = &mut process.thread.loops;
        loops.arrive(context.in_loop, context.at_header, &mut process.forest);
        if loops.wants_accesses() && (!FILTERED || queue.is_selected) {
            fit(operands, addresses, false, loops, &mut process.forest);
        }
        loops.advance(segment.repeats.into(), segment.instructions.into());
    }

    /// Takes the addresses of a record, from `at` on, and returns where they end.
    #[inline(always)]
    fn take(
        &mut self,
        header: Header,
        (summary, path): (&PathSummary, &Path),
        at: usize,
        search: impl Search,
    ) -> Option<usize> {
        let (code, mut operands) = (self.code, self.code.operands_of(path));
        let (words, count) = (self.words.get(at..)?, operands.len());
        let (mut addresses, is_in_bursts) = (words.get(..count)?, !FILTERED && words.len() >= count + BURST);
        let mut is_untracked = false;
        for segment in code.segments_of(path) {
            let own = ..usize::from(segment.accesses);
            let (operands, addresses) = (operands.split_off(own)?, addresses.split_off(own)?);
            let counted = segment.counted_for(|id| self.process.forest.stand_in(id));
            is_untracked |= counted.context.in_loop != segment.context.in_loop;
            self.follow(counted, operands, addresses);
            if !is_in_bursts {
                self.process.push(self.queue, operands, addresses, self.recorder);
            }
        }
        if is_in_bursts {
            let bursts = code.bursts_of(summary, path);
            self.process.push_bursts(self.queue, bursts, words, count, self.recorder, search);
        }
        // A loop around it may have been suspended since it was marked.
        if is_untracked
            && (!summary.is_marked_untracked.get() || !self.process.forest.is_tracked(summary.in_loop()))
        {
            self.process.backoff.mark_untracked(header.path(), code, &self.process.forest);
        }
        Some(at + count)
    }

    /// Takes the records from `at` on that need no slow path, and returns where they end.
    #[inline(always)]
    fn fast_path(&mut self, mut at: usize) -> usize {
        let (code, Process { thread, forest, fibers, .. }) = (self.code, &mut *self.process);
        loop {
            let (words, queue, was_fitting) =
                (&self.words[at..], &mut *self.queue, thread.loops.wants_accesses());
            let is_plain = |word: &u64| {
                code.path_at(*word).is_some_and(|(summary, _)| summary.key.get() < NEEDS_SLOW_PATH)
            };
            if !words.first().is_some_and(is_plain)
                || FILTERED && queue.is_selected != thread.calls.is_selected()
            {
                return at;
            }
            at += match was_fitting {
                true if FILTERED && !queue.is_selected => 0,
                true => {
                    run_fastest(FastPath::<FILTERED, true> { code, words, queue, thread, forest, fibers })
                }
                false => {
                    run_fastest(FastPath::<FILTERED, false> { code, words, queue, thread, forest, fibers })
                }
            };
            if thread.loops.wants_accesses() == was_fitting {
                return at;
            }
        }
    }
}

impl<const FILTERED: bool> Job for Reading<'_, FILTERED> {
    /// The number of words taken.
    type Output = Option<usize>;

    #[inline(always)]
    fn run(mut self, search: impl Search) -> Option<usize> {
        let (code, words) = (self.code, self.words);
        let (mut at, mut finder) = (0, RoundFinder::default());
        let far_side = self.process.thread.sync.far_side();
        while let Some(&header) = words.get(at) {
            let Some((summary, path)) = code.path_at(header) else {
                return (header & EVENT_FLAG != 0).then_some(at);
            };
            if path.code_kind.realm == far_side {
                return Some(at);
            }
            let is_watched = summary.key.get() & IS_WATCHED != 0;
            if is_watched {
                let queued = if !FILTERED || self.queue.is_selected { self.queue.length as u64 } else { 0 };
                if let Some(round) =
                    finder.completed_round(header, at, self.process.time + queued, self.process)
                    && let Some(rounds) = round.continuations(words, at, search)
                {
                    self.process.drain(self.queue, self.recorder);
                    at += self.process.take_rounds(code, &words[..at], round, rounds, self.recorder);
                    finder = RoundFinder::default();
                    continue;
                }
                self.process.backoff.count_arrival(header, summary);
            }
            summary.executions.update(|times| times.wrapping_add(1));
            at = self.take(Header(header), (summary, path), at.wrapping_add(1), search)?;
            // Before a call hides the loop.
            if is_watched {
                finder.note_runs(self.process);
            }
            let Process { thread, forest, fibers, .. } = self.process;
            let (inlined, last_word) = (thread.calls.inlined_now, words[at - 1]);
            match path.ending {
                Ending::Jump => {}
                Ending::Call => thread.call(path.last_instruction, last_word, inlined, (forest, fibers)),
                Ending::Return => thread.leave(last_word, || code.start_of(&words[at..]), (forest, fibers)),
            }
            // The spare places of a burst name the first site.
            if far_side == Realm::Runtime && !self.process.sites.counters.is_empty() {
                at = self.fast_path(at);
            }
        }
        Some(at)
    }
}
