//! What all processes share of a window: its clock, and what came of it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use stridescope_cache::CacheSpec;
use stridescope_program::binary::Loaded;
use stridescope_store::facts::{Phase, Run};

use super::counting::{CallEntries, Uncountable};
use crate::TraceError;
use crate::pass::filter::Match;
use crate::pass::process::cost;
use crate::pass::{Process, Recorder};

/// How often a source asks while a duration has yet to start.
const TICK: Duration = Duration::from_millis(20);
/// Cold caches matter if they may explain this much of the misses' cost, and this much of the whole cost.
const COLD_SHARE_OF_MISSES: f64 = 0.3;
const COLD_SHARE_OF_RUN: f64 = 0.05;

pub(crate) struct Schedule {
    pub(crate) phase: Phase,
    pub(super) has_function: bool,
    started: Instant,
    opened: Option<Instant>,
    entries: CallEntries,
    /// The rest is of the processes that have ended. The most calls that one made.
    most_calls: u64,
    recorded_calls: u64,
    has_outlasted_delay: bool,
    cut_loops: BTreeSet<u64>,
    /// By level: the misses, and the most of them that warm caches could have spared.
    misses: Vec<(u64, u64)>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self::new(Phase::default(), false)
    }
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}

impl Schedule {
    /// The clock starts now.
    pub(crate) fn new(phase: Phase, has_function: bool) -> Self {
        let started = Instant::now();
        Self {
            phase,
            has_function,
            started,
            opened: started.checked_add(phase.delay().unwrap_or_default()).filter(|_| !has_function),
            entries: CallEntries::default(),
            most_calls: 0,
            recorded_calls: 0,
            has_outlasted_delay: false,
            cut_loops: BTreeSet::new(),
            misses: Vec::new(),
        }
    }

    pub(super) fn delay_left(&self) -> Option<Duration> {
        self.phase.delay()?.checked_sub(self.started.elapsed())
    }

    pub(super) fn has_closed(&self) -> bool {
        self.opened.zip(self.phase.duration()).is_some_and(|(opened, duration)| opened.elapsed() >= duration)
    }

    /// When the window may next open or close. `is_open` says whether the process that asks is being recorded.
    pub(super) fn next_alarm(&mut self, is_open: bool) -> Option<Duration> {
        self.opened = self.opened.or_else(|| is_open.then(Instant::now));
        let left = |duration: Duration| self.opened.map_or(TICK, |at| duration.saturating_sub(at.elapsed()));
        self.delay_left().or_else(|| self.phase.duration().map(left))
    }

    pub(in crate::pass) fn add_cut_loops(&mut self, process: &Process) {
        self.cut_loops.extend(process.forest.cut_headers());
    }

    pub(in crate::pass) fn cut_loops(&self) -> Vec<u64> {
        self.cut_loops.iter().copied().collect()
    }

    /// Takes a process that has ended.
    pub(in crate::pass) fn add(&mut self, process: &Process, cache: &CacheSpec) {
        let window = &process.window;
        self.add_cut_loops(process);
        self.most_calls = self.most_calls.max(window.calls);
        let until = self.phase.last_call().map_or(window.calls, |last| last.min(window.calls));
        self.recorded_calls = self.recorded_calls.max(until.saturating_sub(self.phase.skip_calls));
        self.has_outlasted_delay |= !window.is_delayed;
        let (levels, (misses, _)) = (cache.levels(), process.sites.tally.totals());
        self.misses.resize(levels.len(), (0, 0));
        for (index, (sum, misses)) in self.misses.iter_mut().zip(misses).enumerate() {
            let copies = if index + 1 < levels.len() { process.threads_started.into() } else { 1 };
            let lines = levels[index].size_bytes / u64::from(levels[index].line_bytes);
            *sum = (sum.0 + misses, sum.1 + misses.min(lines * copies * window.cold_starts));
        }
    }

    fn cold_warning(&self, accesses: u64, cache: &CacheSpec) -> Option<String> {
        let cost_of = |accesses: u64, part: fn(&(u64, u64)) -> u64| {
            cost([accesses].into_iter().chain(self.misses.iter().map(part)))
        };
        let cold = cost_of(0, |own| own.1);
        let matters = cold > COLD_SHARE_OF_MISSES * cost_of(0, |own| own.0)
            && cold > COLD_SHARE_OF_RUN * cost_of(accesses, |own| own.0);
        let levels = cache.levels().iter().zip(&self.misses);
        let (level, (misses, cold)) = levels.rev().find(|(_, own)| own.1 > 0).filter(|_| matters)?;
        let cure = match self.most_calls {
            _ if !self.has_function => "record for longer",
            0 | 1 => "name a function that also holds the code before, or leave out --function",
            _ if self.phase.skip_calls == 0 => "give --skip-calls 1 to warm them",
            _ => "give --calls, so that the code between the calls is traced too",
        };
        let share = 100 * cold / misses;
        Some(format!(
            "nothing warmed the caches before the recording, so up to {share}% of its {} misses may be cold misses that \
             the whole run does not have; {cure}",
            level.name
        ))
    }

    fn uncountable(&self, pattern: &str) -> Option<String> {
        Some(match self.entries.uncountable.as_ref()? {
            Uncountable::InlinedInto(host) => format!(
                "`{pattern}` is inlined into `{host}`, where its calls cannot be told apart, so those are left out; \
                 keep it from being inlined, as with -fno-inline, or leave out --skip-calls and --calls"
            ),
            Uncountable::Goroutines => format!(
                "the calls of `{pattern}` cannot be counted across Go's goroutines, so they are left out; use --delay \
                 and --duration in place of --skip-calls and --calls"
            ),
        })
    }

    /// Every process has ended.
    pub(crate) fn complete(&self, run: &mut Run, accesses: u64) {
        run.cut_loops = self.cut_loops();
        run.warnings.extend(run.cache.as_ref().and_then(|cache| self.cold_warning(accesses, cache)));
        let Some(pattern) = run.function.as_ref().filter(|_| self.phase.counts_calls()) else { return };
        run.recorded_calls = Some(self.recorded_calls);
        run.warnings.extend(self.uncountable(pattern));
        if let Some(asked) =
            self.phase.calls.filter(|asked| self.recorded_calls < asked.get() && !self.has_closed())
        {
            run.warnings.push(format!(
                "`{pattern}` was called only {}, so {} of the {asked} calls that --calls asks for were recorded",
                times(self.most_calls),
                self.recorded_calls
            ));
        }
    }

    /// Why the phase left nothing to record, if it did.
    pub(crate) fn failure(&self, pattern: Option<&str>) -> Option<TraceError> {
        let (Phase { skip_calls, delay_seconds, .. }, calls) = (self.phase, self.most_calls);
        let after = if delay_seconds.is_some() { " after the --delay" } else { "" };
        let message = match (pattern, delay_seconds) {
            (_, Some(delay)) if !self.has_outlasted_delay => format!(
                "the program ended within the --delay of {delay} s, so nothing was recorded; give a shorter one"
            ),
            (Some(pattern), _) if (1..=skip_calls).contains(&calls) => format!(
                "`{pattern}` was called only {}{after}, so --skip-calls {skip_calls} left nothing to record; {}",
                times(calls),
                if calls == 1 { "leave it out".into() } else { format!("give {} at most", calls - 1) }
            ),
            (Some(pattern), _) if let Some(message) = self.uncountable(pattern) => message,
            (Some(pattern), Some(_)) => format!(
                "no function matching `{pattern}` ran{after}, so nothing was recorded; check the name, or give a shorter delay"
            ),
            (None, _) if !self.phase.is_whole() => {
                "the program was starting or waiting throughout the window, so nothing was recorded; give a longer --duration".into()
            }
            _ => return None,
        };
        Some(TraceError::EmptyWindow(message))
    }
}

impl Recorder {
    pub(in crate::pass) fn classify(&mut self, module: &Loaded, address: u64) -> Match {
        match &mut self.filter {
            None => Match::No,
            Some(filter) if self.schedule.phase.counts_calls() => {
                self.schedule.entries.classify(filter, module, address)
            }
            Some(filter) => filter.classify(module, address),
        }
    }
}
