//! Which part of a process is recorded, and when its source need not trace at all.
//!
//! Whether an access is recorded is settled here alone, by the calls that it is made in. A source that can be steered
//! is told to trace from just before the first call that matters, and to rest when no more is expected.

mod counting;
mod idle;
mod schedule;
mod steering;

pub(crate) use idle::{Step, Watches};
pub(crate) use schedule::Schedule;
pub(crate) use steering::Orders;

use super::Process;
use super::calls::Selection;
use super::code::{Code, Context};
use super::filter::Match;
use super::window_state::Mode;

impl Process {
    #[cold]
    fn begin_call(&mut self, schedule: &Schedule) -> Selection {
        if self.window.is_delayed {
            return if schedule.phase.counts_calls() { Selection::Skipped } else { Selection::Recorded };
        }
        self.window.calls += 1;
        let is_recorded = schedule.phase.records_call(self.window.calls);
        self.memory.is_outside_window = !is_recorded;
        if is_recorded { Selection::Recorded } else { Selection::Skipped }
    }

    /// An inlined call is part of its caller's nest, so that is cut at the window's edges.
    #[cold]
    fn begin_inlined_call(&mut self, in_loop: u32, schedule: &Schedule) {
        let next = self.begin_call(schedule);
        let previous = std::mem::replace(&mut self.thread.calls.inlined_call, next);
        if (previous == Selection::Recorded) != (next == Selection::Recorded)
            && self.window.mode == Mode::Tracing
        {
            self.join_loops(in_loop);
        }
    }

    /// The running thread comes to some code. Says whether that is recorded.
    #[inline(always)]
    pub(super) fn select(&mut self, context: Context, schedule: &Schedule) -> Selection {
        if self.thread.calls.selection == Selection::Outside {
            match context.matches {
                Match::Function => self.thread.calls.selection = self.begin_call(schedule),
                Match::InlinedEntry => self.begin_inlined_call(context.in_loop, schedule),
                Match::No | Match::Inlined => {}
            }
        }
        let calls = &mut self.thread.calls;
        calls.inlined_now = match context.matches {
            Match::No | Match::Function => Selection::Outside,
            _ if schedule.phase.counts_calls() => calls.inlined_call,
            _ => Selection::Recorded,
        };
        let selection = calls.selection.or(calls.inlined_now);
        self.window.has_matched |= selection != Selection::Outside;
        selection
    }

    /// Whether some paths begin calls that have to be counted one by one.
    pub(super) fn counts_calls_in(&self, code: &Code, paths: &[usize], schedule: &Schedule) -> bool {
        let mut segments = paths.iter().flat_map(|path| code.segments_of(&code.paths[*path]));
        schedule.phase.counts_calls()
            && self.thread.calls.selection == Selection::Outside
            && segments.any(|own| matches!(own.context.matches, Match::Function | Match::InlinedEntry))
    }
}
