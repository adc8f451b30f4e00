//! The hot loop: follows a process's records through calls and loops, and queues their accesses.

use super::Recorder;
use super::code::{Code, Ending, Segment};
use super::filter::Match;
use super::process::Process;
use super::queue::{NO_ACCESS, Queue};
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
    pub(crate) fn consume<'w>(&mut self, words: &'w [u64], recorder: &mut Recorder) -> Option<&'w [u64]> {
        let before = self.time;
        // Held apart from their owners, so that the compiler knows that nothing else changes them.
        let (owned_code, mut owned_queue) = (self.code.take()?, recorder.queue.take().unwrap_or_default());
        let (process, code, queue) = (&mut *self, &*owned_code, &mut *owned_queue);
        let taken = match recorder.filter {
            Some(_) => run_fastest(Reading::<true> { process, code, words, queue, recorder }),
            None => run_fastest(Reading::<false> { process, code, words, queue, recorder }),
        };
        self.drain(&mut owned_queue, recorder);
        (self.code, recorder.queue) = (Some(owned_code), Some(owned_queue));
        recorder.accesses += self.time - before;
        recorder.has_run |= taken > Some(0);
        words.get(taken?..)
    }
}

impl<const FILTERED: bool> Reading<'_, FILTERED> {
    /// Takes one segment, whose operands and addresses start at the given places.
    #[inline(always)]
    fn take_segment(&mut self, segment: &Segment, operand: usize, word: usize) -> Option<()> {
        let Self { process, code, words, queue, recorder } = self;
        let (context, count) = (segment.context, segment.accesses as usize);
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
        loops.instructions = loops.instructions.wrapping_add(segment.instructions.into());
        let (operands, addresses) = (code.operands.get(operand..)?, words.get(word..)?);
        if loops.is_fitting() && (!FILTERED || queue.is_selected) {
            for (operand, &address) in operands.get(..count)?.iter().zip(addresses.get(..count)?) {
                if address != NO_ACCESS {
                    loops.fit(operand.slot, address, &mut process.forest);
                }
            }
        }
        if !queue.try_push(operands, addresses, count) {
            process.push_slowly(queue, operands.get(..count)?, addresses.get(..count)?, recorder);
        }
        Some(())
    }
}

impl<const FILTERED: bool> Job for Reading<'_, FILTERED> {
    /// The number of words taken.
    type Output = Option<usize>;

    #[inline(always)]
    fn run(mut self, _: impl Search) -> Option<usize> {
        let (code, words) = (self.code, self.words);
        let (mut at, mut finder) = (0, RoundFinder::default());
        while let Some(&header) = words.get(at) {
            let Some(path) = code.paths.get(header as usize) else {
                return (header & EVENT_FLAG != 0).then_some(at);
            };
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
            let (mut segment, mut operand) = (&path.first_segment, path.operands.start as usize);
            at = at.wrapping_add(1);
            let mut later = code.later_segments_of(path).iter();
            loop {
                self.take_segment(segment, operand, at)?;
                at = at.wrapping_add(segment.accesses as usize);
                let Some(next) = later.next() else { break };
                (operand, segment) = (operand.wrapping_add(segment.accesses as usize), next);
            }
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
