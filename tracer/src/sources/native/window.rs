//! When the phase that was asked for opens and closes. Times are nanoseconds of the monotonic clock.
//!
//! A call is noted while its thread stands still, and so before any later sample of that thread is judged.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_store::facts::Phase;

const NEVER: u64 = u64::MAX;
/// Counting a call stops its thread twice, which takes about half of this.
const SHORT_CALL_NANOSECONDS: u64 = 100_000;
const FEW_CALLS: u64 = 100;
const LINE_BYTES: u64 = 64;

#[derive(Default)]
struct Calls {
    count: u64,
    /// The threads that are in a call, and whether it is recorded.
    running: FxHashMap<u32, bool>,
    opened: Option<u64>,
    last_began: Option<u64>,
    closed: Option<u64>,
    /// For the threads that were in a skipped call as the window opened, when that returned.
    from: FxHashMap<u32, u64>,
    /// For those that were in a recorded call as the last began, when that returned.
    until: FxHashMap<u32, u64>,
    /// The cache lines that have had a breakpoint.
    entry_lines: FxHashSet<u64>,
    return_lines: FxHashSet<u64>,
}

pub(super) struct Window {
    phase: Phase,
    started: u64,
    calls: Mutex<Calls>,
}

fn after(time: u64, span: Duration) -> u64 {
    time.saturating_add(span.as_nanos().try_into().unwrap_or(NEVER))
}

impl Window {
    pub(super) fn new(phase: Phase, started: u64) -> Self {
        Self { phase, started, calls: Mutex::default() }
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end_of_delay(&self) -> u64 {
        after(self.started, self.phase.delay().unwrap_or_default())
    }

    /// As far as it is known by now. It may lie in the future.
    pub(super) fn span(&self) -> Range<u64> {
        let calls = self.calls();
        let start =
            if self.phase.counts_calls() { calls.opened.unwrap_or(NEVER) } else { self.end_of_delay() };
        let end = self.phase.duration().map_or(NEVER, |duration| after(start, duration));
        start..end.min(calls.closed.unwrap_or(NEVER))
    }

    /// The part of it in which this thread's calls are recorded.
    pub(super) fn span_of(&self, tid: u32) -> Range<u64> {
        let (all, calls) = (self.span(), self.calls());
        let until = calls.until.get(&tid).copied().or(calls.last_began).unwrap_or(NEVER);
        calls.from.get(&tid).copied().unwrap_or(all.start)..until.min(all.end)
    }

    pub(super) fn is_delayed(&self, time: u64) -> bool {
        time < self.end_of_delay()
    }

    /// Whether a later call can still open or close it.
    pub(super) fn awaits_calls(&self, time: u64) -> bool {
        let (end, calls) = (self.span().end, self.calls());
        time < end && calls.last_began.is_none() && (calls.opened.is_none() || self.phase.calls.is_some())
    }

    /// Whether a breakpoint shared a cache line with this code, for the thread that made a recorded call or for another.
    pub(super) fn was_at_breakpoint(&self, address: u64, time: u64, is_caller: bool) -> bool {
        let (calls, line) = (self.calls(), address / LINE_BYTES);
        let is_counting = time < calls.last_began.unwrap_or(NEVER) && self.phase.calls.is_some();
        let is_watching = self.phase.calls.is_some() || !calls.running.is_empty();
        if is_caller {
            is_watching && calls.return_lines.contains(&line)
        } else {
            is_counting && calls.entry_lines.contains(&line)
        }
    }

    /// An outermost call begins.
    pub(super) fn enter(&self, tid: u32, time: u64, [entry, return_address]: [u64; 2]) {
        let calls = &mut *self.calls();
        calls.entry_lines.insert(entry / LINE_BYTES);
        calls.return_lines.insert(return_address / LINE_BYTES);
        calls.count += 1;
        let recorded = calls.count.saturating_sub(self.phase.skip_calls);
        if recorded == 1 {
            calls.opened = Some(time);
            calls.from = calls.running.keys().map(|tid| (*tid, NEVER)).collect();
        }
        calls.running.insert(tid, recorded > 0);
        if self.phase.calls.is_some_and(|wanted| wanted.get() == recorded) {
            calls.last_began = Some(time);
            calls.until = calls
                .running
                .iter()
                .filter(|(_, is_recorded)| **is_recorded)
                .map(|(tid, _)| (*tid, NEVER))
                .collect();
        }
    }

    pub(super) fn leave(&self, tid: u32, time: u64) {
        let calls = &mut *self.calls();
        let Some(was_recorded) = calls.running.remove(&tid) else { return };
        let borders = if was_recorded { &mut calls.until } else { &mut calls.from };
        borders.entry(tid).and_modify(|border| *border = time);
        if was_recorded
            && calls.last_began.is_some()
            && !calls.running.values().any(|is_recorded| *is_recorded)
        {
            calls.closed = Some(time);
        }
    }

    /// Why nothing was recorded, if it had not opened by the program's end.
    pub(super) fn why_closed(&self, ended: u64, pattern: &str) -> Option<String> {
        (!self.phase.is_whole() && self.span().start > ended).then_some(())?;
        let later = if self.phase.delay_seconds.is_some() { " after the delay" } else { "" };
        let cause = match (self.phase.delay_seconds, self.calls().count) {
            (Some(delay), _) if self.is_delayed(ended) => {
                let seconds = Duration::from_nanos(ended.saturating_sub(self.started)).as_secs_f64();
                format!(
                    "the program ended after {seconds:.2} s, within the --delay of {delay} s; give a shorter delay"
                )
            }
            (_, 0) => format!(
                "no function matching `{pattern}` was called{later}; check the name, and that the function has a symbol and is not inlined"
            ),
            (_, count) => format!(
                "--skip-calls {} leaves none of the calls of `{pattern}`{later}, which were {count}; skip fewer",
                self.phase.skip_calls
            ),
        };
        Some(format!("nothing was recorded, because {cause}"))
    }

    pub(super) fn warnings(&self, ended: u64) -> impl Iterator<Item = String> + use<> {
        let (span, recorded) = (self.span(), self.calls().count.saturating_sub(self.phase.skip_calls));
        let lacking = self.phase.calls.filter(|wanted| recorded < wanted.get() && ended < span.end);
        let length = span.end.min(ended).saturating_sub(span.start);
        let are_short = recorded > FEW_CALLS && length / recorded < SHORT_CALL_NANOSECONDS;
        let short = "the calls are so short that stopping at each to count it disturbs their times; name a function that calls them, or use --delay and --duration";
        lacking
            .map(|wanted| {
                format!("the program ended after {recorded} of the {wanted} calls that were asked for")
            })
            .into_iter()
            .chain(are_short.then(|| short.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_thread_is_recorded_in_its_own_calls_only() {
        let window = Window::new(Phase { skip_calls: 1, calls: 2.try_into().ok(), ..Phase::default() }, 0);
        window.enter(1, 10, [0; 2]);
        window.enter(2, 20, [0; 2]);
        window.leave(1, 30);
        window.enter(1, 40, [0; 2]);
        assert!(!window.awaits_calls(41));
        window.leave(2, 50);
        window.leave(1, 60);
        assert_eq!(
            [window.span(), window.span_of(1), window.span_of(2), window.span_of(3)],
            [20..60, 30..60, 20..50, 20..40]
        );
    }
}
