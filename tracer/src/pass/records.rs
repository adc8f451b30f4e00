//! The hot loop: follows a process's records through calls and loops, and queues their accesses.

use super::Recorder;
use super::code::{Code, Ending, Operand, Path, Segment};
use super::filter::Match;
use super::process::Process;
use super::queue::{BURST, NO_ACCESS, Queue};
use super::rounds::RoundFinder;
use crate::cache::{Job, Search, run_fastest};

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
    /// Takes `[path][addresses...]` records up to the first event, and returns the words from there on.
    /// `None` means that a record was malformed.
    pub(crate) fn consume<'w>(&mut self, mut words: &'w [u64], recorder: &mut Recorder) -> Option<&'w [u64]> {
        loop {
            words = self.consume_stretch(words, recorder)?;
            let code = self.code.as_ref()?;
            let Some(path) = words.first().and_then(|header| code.paths.get(*header as usize)) else {
                return Some(words);
            };
            self.cross(path.border, code.first_instruction(path), recorder);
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
        self.watch(&owned_code, words.get(..taken.unwrap_or(0)).unwrap_or_default(), recorder);
        (self.code, recorder.queue) = (Some(owned_code), Some(owned_queue));
        recorder.accesses += self.time - before;
        recorder.has_run |= taken > Some(0);
        words.get(taken?..)
    }
}

impl<const FILTERED: bool> Reading<'_, FILTERED> {
    /// Does all for a segment but queue its accesses, which come first in the two lists.
    #[inline(always)]
    fn follow(&mut self, segment: &Segment, operands: &[Operand], addresses: &[u64]) {
        let Self { process, queue, recorder, .. } = self;
        let context = segment.context;
        if FILTERED {
            let top = &mut process.thread.calls.top;
            top.selected |= context.matches == Match::Function;
            if queue.is_selected != (top.selected || context.matches == Match::Inlined) {
                process.drain(queue, recorder);
                queue.is_selected = !queue.is_selected;
            }
        }
        let loops = &mut process.thread.loops;
        loops.arrive(context.in_loop, context.at_header, &mut process.forest);
        if loops.is_fitting() && (!FILTERED || queue.is_selected) {
            for (operand, &address) in operands.iter().zip(addresses).take(segment.accesses.into()) {
                if address != NO_ACCESS {
                    loops.fit(operand.slot, address, operand.repeat.into(), &mut process.forest);
                }
            }
        }
        loops.advance(segment.repeats.into(), segment.instructions.into());
    }

    /// Takes the addresses of a record, from `at` on, and returns where they end.
    #[inline(always)]
    fn take(&mut self, path: &Path, mut at: usize) -> Option<usize> {
        let (code, words) = (self.code, self.words);
        if path.is_short
            && let Some(addresses) = words.get(at..at.wrapping_add(BURST)).and_then(<[u64]>::first_chunk)
        {
            let (operands, count) = (&path.first_operands, usize::from(path.first_segment.accesses));
            self.follow(&path.first_segment, operands, addresses);
            while !self.queue.try_push(operands, addresses, count) {
                self.process.drain(self.queue, self.recorder);
            }
            return Some(at.wrapping_add(count));
        }
        let mut operands = code.operands_of(path);
        for segment in code.segments_of(path) {
            let (own, addresses) = (
                operands.split_off(..usize::from(segment.accesses))?,
                words.get(at..at + usize::from(segment.accesses))?,
            );
            self.follow(segment, own, addresses);
            self.process.push(self.queue, own, addresses, self.recorder);
            at += own.len();
        }
        Some(at)
    }
}

impl<const FILTERED: bool> Job for Reading<'_, FILTERED> {
    /// The number of words taken.
    type Output = Option<usize>;

    #[inline(always)]
    fn run(mut self, _: impl Search) -> Option<usize> {
        let (code, words) = (self.code, self.words);
        let (mut at, mut finder) = (0, RoundFinder::default());
        let far_side = self.process.thread.strand.far_side();
        while let Some(&header) = words.get(at) {
            let Some(path) = code.paths.get(header as usize) else {
                return (header & EVENT_FLAG != 0).then_some(at);
            };
            if path.border.realm == far_side {
                return Some(at);
            }
            if path.starts_round {
                let queued = if !FILTERED || self.queue.is_selected { self.queue.length as u64 } else { 0 };
                if let Some(round) =
                    finder.completed_round(header, at, self.process.time + queued, self.process)
                    && let Some(rounds) = round.continuations(words, at)
                {
                    self.process.drain(self.queue, self.recorder);
                    at += self.process.take_rounds(code, &words[..at], round, rounds, self.recorder);
                    finder = RoundFinder::default();
                    continue;
                }
            }
            path.executions.update(|times| times.wrapping_add(1));
            at = self.take(path, at.wrapping_add(1))?;
            let Process { thread, forest, .. } = self.process;
            match path.ending {
                Ending::Jump => {}
                Ending::Call => thread.call(
                    path.last_instruction,
                    words[at - 1],
                    FILTERED && self.queue.is_selected,
                    forest,
                ),
                Ending::Return => thread.unwind(words[at - 1], forest),
            }
            if path.starts_round {
                finder.note_runs(self.process);
            }
        }
        Some(at)
    }
}
