//! Tells a source when to trace, and mends the loops and threads at each edge.

use std::time::Duration;

use super::Schedule;
use crate::loops::Forest;
use crate::pass::calls::Selection;
use crate::pass::code::Surroundings;
use crate::pass::filter::Match;
use crate::pass::memory::Memory;
use crate::pass::threads::Thread;
use crate::pass::window_state::Mode;
use crate::pass::{Process, Recorder};

/// Which call is the last cannot be known, so tracing rests after this many words without a match. They take about as
/// long as translating a program anew. Each rest that proves too early makes the next wait four times as long.
const PATIENCE_WORDS: u64 = 1 << 25;
/// A recursion uses up credit without beginning a call. Past this many requests, tracing it is quicker.
const MAX_VAIN_REQUESTS: u32 = 4096;

pub(crate) struct Orders {
    /// The code is translated anew, and its watches are asked for again.
    pub(crate) switch_to: Option<Mode>,
    /// Visits to watched code that need no orders. Each begins one call at most.
    pub(crate) credit: u64,
    /// When to ask again in any case.
    pub(crate) alarm: Option<Duration>,
}

fn loop_at(address: u64, memory: &Memory, forest: &mut Forest) -> u32 {
    let module = memory.module_at(address).map(|index| (index, &memory.modules[index as usize]));
    let (id, _) = forest.locate(address, module);
    forest.stand_in(id)
}

fn join_loops(thread: &mut Thread, in_loop: u32, memory: &Memory, forest: &mut Forest) {
    thread.cut_loops(forest, |call, forest| loop_at(call, memory, forest));
    thread.loops.join(in_loop, forest);
}

impl Process {
    /// From here on, the running thread is in the middle of a loop, and of its callers'.
    pub(super) fn join_loops(&mut self, in_loop: u32) {
        join_loops(&mut self.thread, in_loop, &self.memory, &mut self.forest);
    }

    fn all_threads(&self) -> impl Iterator<Item = &Thread> {
        self.waiting.values().map(|(thread, _)| thread).chain([&self.thread])
    }

    fn is_recording(&self) -> bool {
        let threads = self.all_threads().map(|own| own.calls.selection.or(own.calls.inlined_now));
        threads.chain(self.fibers.selections()).any(|own| own == Selection::Recorded)
    }

    /// Whether a source that is tracing could stop.
    pub(crate) fn may_rest(&self, schedule: &Schedule) -> bool {
        let (window, phase) = (&self.window, &schedule.phase);
        let is_quiet = window.quiet_words >> (2 * window.starts.saturating_sub(1)).min(32) >= PATIENCE_WORDS;
        // An inlined call is not seen to return.
        let has_returned = || self.all_threads().all(|own| own.calls.inlined_call != Selection::Recorded);
        let expects_none = match phase.last_call() {
            Some(last) => window.calls >= last && (is_quiet || has_returned()),
            None => is_quiet && (window.calls > phase.skip_calls || !phase.counts_calls()),
        };
        window.mode == Mode::Tracing
            && window.starts > 0
            && schedule.has_function
            && expects_none
            && !self.is_recording()
    }

    /// The mode to go on in, and the credit.
    fn next_mode(&mut self, is_held: bool, schedule: &Schedule) -> (Mode, u64) {
        let window = &mut self.window;
        window.vain_requests += u32::from(is_held && window.calls == window.calls_when_asked);
        window.calls_when_asked = window.calls;
        let (window, phase) = (&self.window, &schedule.phase);
        // The last skipped call is traced, to warm the caches.
        let untraced_calls = phase.skip_calls.saturating_sub(1).saturating_sub(window.calls);
        let is_past_last = phase.last_call().is_some_and(|last| window.calls >= last);
        match window.mode {
            mode if mode == Mode::Over || schedule.has_closed() => (Mode::Over, 0),
            _ if window.is_delayed => (Mode::Idle, u64::MAX),
            _ if !schedule.has_function => (Mode::Tracing, 0),
            Mode::Tracing if window.starts == 0 => (Mode::Idle, untraced_calls),
            Mode::Tracing if !self.may_rest(schedule) => (Mode::Tracing, 0),
            Mode::Tracing => (if is_past_last { Mode::Over } else { Mode::Idle }, 0),
            _ if untraced_calls > 0 && window.vain_requests < MAX_VAIN_REQUESTS => {
                (Mode::Idle, untraced_calls)
            }
            _ => (if is_held || self.is_recording() { Mode::Tracing } else { Mode::Idle }, 0),
        }
    }

    /// Everything that the process has done has been read. `held` is the thread that stands before watched code, and
    /// `positions` has each thread's slot and next instruction.
    pub(crate) fn steer(
        &mut self,
        held: Option<u64>,
        positions: &[[u64; 2]],
        recorder: &mut Recorder,
    ) -> Orders {
        let is_delayed = recorder.schedule.delay_left().is_some();
        let was_delayed = std::mem::replace(&mut self.window.is_delayed, is_delayed);
        let (previous, (mode, credit)) =
            (self.window.mode, self.next_mode(held.is_some(), &recorder.schedule));
        match (previous, mode) {
            (Mode::Idle, Mode::Tracing) => self.start_tracing(held, positions, recorder),
            (Mode::Tracing, Mode::Idle | Mode::Over) => self.stop_tracing(mode, recorder),
            _ => {}
        }
        self.window.mode = mode;
        let is_open = mode == Mode::Tracing && self.window.calls >= recorder.schedule.phase.skip_calls;
        let alarm = recorder
            .schedule
            .next_alarm(is_open && (self.time > 0 || recorder.schedule.phase.skip_calls == 0));
        let switch_to = (mode != previous || was_delayed != is_delayed).then_some(mode);
        Orders { switch_to, credit, alarm: alarm.filter(|_| mode != Mode::Over) }
    }

    fn start_tracing(&mut self, held: Option<u64>, positions: &[[u64; 2]], recorder: &mut Recorder) {
        let phase = recorder.schedule.phase;
        let is_warming = self.window.calls < phase.skip_calls;
        (self.window.starts, self.window.quiet_words) = (self.window.starts + 1, 0);
        self.window.cold_starts += u64::from(!is_warming);
        self.memory.is_outside_window = is_warming;
        self.forest.has_unseen_fibers = phase.delay_seconds.is_some();
        for &[slot, address] in positions {
            let context = (&mut *self, &mut *recorder).context_of(address);
            // Had an earlier iteration come to this header, tracing would have started there.
            let is_entering = held == Some(slot)
                && context.at_header
                && phase.delay_seconds.is_none()
                && (context.matches == Match::Function || !phase.counts_calls());
            let in_loop = if is_entering { self.forest.parent_of(context.in_loop) } else { context.in_loop };
            let running = Some(&mut self.thread).filter(|own| own.slot == slot);
            if let Some(thread) = self.waiting.get_mut(&slot).map(|(thread, _)| thread).or(running) {
                join_loops(thread, self.forest.stand_in(in_loop), &self.memory, &mut self.forest);
            }
        }
        self.watcher().cross_edge(phase.delay_seconds.is_some() || phase.counts_calls(), recorder);
    }

    fn stop_tracing(&mut self, next: Mode, recorder: &mut Recorder) {
        self.memory.is_outside_window = true;
        let waiting = self.waiting.values_mut().map(|(thread, _)| thread);
        for thread in waiting.chain([&mut self.thread]) {
            thread.cut_loops(&mut self.forest, |_, _| 0);
        }
        while let Some(fiber) = self.fibers.take_oldest() {
            self.thread.cut_fiber(fiber, &mut self.forest);
        }
        self.watcher().cross_edge(next == Mode::Over, recorder);
    }
}
