//! When the phase that was asked for opens and closes. Times are nanoseconds of the monotonic clock.
//!
//! Each process counts its own calls, and has its own window. A call is noted while its thread stands still, and so
//! before any later sample of that thread is judged.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::Phase;

const NEVER: u64 = u64::MAX;
/// Counting a call stops its thread twice, which takes about half of this.
const SHORT_CALL_NANOSECONDS: u64 = 100_000;
const FEW_CALLS: u64 = 100;

/// One process's.
#[derive(Clone, Default)]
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
}

#[derive(Default)]
struct Counts {
    /// By pid.
    processes: FxHashMap<u32, Calls>,
    latest_opening: Option<u64>,
    /// The cache lines that have had a breakpoint.
    entry_lines: FxHashSet<u64>,
    return_lines: FxHashSet<u64>,
}

pub(super) struct Window {
    phase: Phase,
    started: u64,
    counts: Mutex<Counts>,
}

fn after(time: u64, span: Duration) -> u64 {
    time.saturating_add(span.as_nanos().try_into().unwrap_or(NEVER))
}

impl Window {
    pub(super) fn new(phase: Phase, started: u64) -> Self {
        Self { phase, started, counts: Mutex::default() }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_calls<T>(&self, pid: u32, read: impl FnOnce(&Calls) -> T) -> T {
        read(self.counts().processes.get(&pid).unwrap_or(&Calls::default()))
    }

    fn end_of_delay(&self) -> u64 {
        after(self.started, self.phase.delay().unwrap_or_default())
    }

    fn span_by(&self, calls: &Calls) -> Range<u64> {
        let start =
            if self.phase.counts_calls() { calls.opened.unwrap_or(NEVER) } else { self.end_of_delay() };
        let end = self.phase.duration().map_or(NEVER, |duration| after(start, duration));
        start..end.min(calls.closed.unwrap_or(NEVER))
    }

    /// From the first process's opening to the last one's closing, as far as they are known. It may lie in the future.
    pub(super) fn span(&self) -> Range<u64> {
        let counts = self.counts();
        let spans =
            counts.processes.values().filter(|calls| calls.opened.is_some()).map(|calls| self.span_by(calls));
        spans
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or_else(|| self.span_by(&Calls::default()))
    }

    pub(super) fn span_of_process(&self, pid: u32) -> Range<u64> {
        self.with_calls(pid, |calls| self.span_by(calls))
    }

    /// The part of that in which this thread's calls are recorded.
    pub(super) fn span_of_thread(&self, pid: u32, tid: u32) -> Range<u64> {
        self.with_calls(pid, |calls| {
            let (all, until) = (self.span_by(calls), calls.until.get(&tid).copied().or(calls.last_began));
            calls.from.get(&tid).copied().unwrap_or(all.start)..until.unwrap_or(NEVER).min(all.end)
        })
    }

    /// Of any process, by this time.
    pub(super) fn latest_opening(&self, time: u64) -> Option<u64> {
        if self.phase.counts_calls() { self.counts().latest_opening } else { Some(self.end_of_delay()) }
            .filter(|opened| *opened <= time)
    }

    pub(super) fn is_delayed(&self, time: u64) -> bool {
        time < self.end_of_delay()
    }

    /// Whether a later call can still open or close the process's window.
    pub(super) fn awaits_calls(&self, pid: u32, time: u64) -> bool {
        self.with_calls(pid, |calls| {
            time < self.span_by(calls).end
                && calls.last_began.is_none()
                && (calls.opened.is_none() || self.phase.calls.is_some())
        })
    }

    /// Whether a breakpoint shared a cache line with this code, for the thread that made a recorded call or for another.
    pub(super) fn was_at_breakpoint(&self, pid: u32, address: u64, time: u64, is_caller: bool) -> bool {
        let (counts, line) = (self.counts(), address / LINE_BYTES);
        let Some(calls) = counts.processes.get(&pid) else { return false };
        if is_caller {
            (self.phase.calls.is_some() || !calls.running.is_empty()) && counts.return_lines.contains(&line)
        } else {
            self.phase.calls.is_some()
                && time < calls.last_began.unwrap_or(NEVER)
                && counts.entry_lines.contains(&line)
        }
    }

    /// An outermost call begins.
    pub(super) fn enter(&self, pid: u32, tid: u32, time: u64, [entry, return_address]: [u64; 2]) {
        let counts = &mut *self.counts();
        counts.entry_lines.insert(entry / LINE_BYTES);
        counts.return_lines.insert(return_address / LINE_BYTES);
        let calls = counts.processes.entry(pid).or_default();
        calls.count += 1;
        let is_recorded = self.phase.records_call(calls.count);
        if is_recorded && calls.opened.is_none() {
            (calls.opened, counts.latest_opening) = (Some(time), Some(time));
            calls.from = calls.running.keys().map(|tid| (*tid, NEVER)).collect();
        }
        calls.running.insert(tid, is_recorded);
        if self.phase.last_call() == Some(calls.count) {
            calls.last_began = Some(time);
            calls.until = calls
                .running
                .iter()
                .filter(|(_, is_recorded)| **is_recorded)
                .map(|(tid, _)| (*tid, NEVER))
                .collect();
        }
    }

    pub(super) fn leave(&self, pid: u32, tid: u32, time: u64) {
        let mut counts = self.counts();
        let Some(calls) = counts.processes.get_mut(&pid) else { return };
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

    /// The child counts on from its parent's number. One that starts in the last call is recorded until it ends.
    pub(super) fn fork(&self, parent: u32, pid: u32) {
        let processes = &mut self.counts().processes;
        let Some(&Calls { count, opened, last_began, closed, .. }) = processes.get(&parent) else {
            return drop(processes.remove(&pid));
        };
        let mut calls = Calls { count, opened, last_began, closed, ..Calls::default() };
        if last_began.is_some() && closed.is_none() {
            calls.running.insert(pid, true);
            calls.until.insert(pid, NEVER);
        }
        processes.insert(pid, calls);
    }

    fn most_calls(&self) -> u64 {
        self.counts().processes.values().map(|calls| calls.count).max().unwrap_or(0)
    }

    /// The most that one process has recorded. Without `--calls`, counting ends as the window opens.
    pub(super) fn recorded_calls(&self) -> Option<u64> {
        self.phase.calls.map(|_| self.most_calls().saturating_sub(self.phase.skip_calls))
    }

    /// Why nothing was recorded, if it had not opened by the program's end.
    pub(super) fn why_closed(&self, ended: u64, pattern: &str) -> Option<String> {
        (!self.phase.is_whole() && self.span().start > ended).then_some(())?;
        let later = if self.phase.delay_seconds.is_some() { " after the delay" } else { "" };
        let cause = match (self.phase.delay_seconds, self.most_calls()) {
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
        let (span, recorded) = (self.span(), self.recorded_calls().unwrap_or(0));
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
        window.enter(1, 1, 10, [0; 2]);
        window.fork(1, 9);
        window.enter(1, 2, 20, [0; 2]);
        window.leave(1, 1, 30);
        window.enter(1, 1, 40, [0; 2]);
        assert!(!window.awaits_calls(1, 41) && window.awaits_calls(9, 41));
        window.leave(1, 2, 50);
        window.leave(1, 1, 60);
        assert_eq!([1, 2, 3].map(|tid| window.span_of_thread(1, tid)), [30..60, 20..50, 20..40]);
        window.enter(9, 9, 70, [0; 2]);
        assert_eq!(
            [window.span_of_process(1), window.span_of_process(9), window.span()],
            [20..60, 70..NEVER, 20..NEVER]
        );
    }
}
