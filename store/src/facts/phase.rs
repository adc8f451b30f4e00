//! The part of a run that was asked for.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Run;

/// The window to record. The delay passes first. Then calls of the `--function` count: the outermost ones, on any
/// thread. The window closes with its last call or at the end of its duration, whichever is first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub skip_calls: u64,
    pub calls: Option<NonZeroU64>,
    /// From the program's start.
    pub delay_seconds: Option<f64>,
    /// From the window's opening.
    pub duration_seconds: Option<f64>,
}

impl Phase {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    pub fn counts_calls(&self) -> bool {
        self.skip_calls > 0 || self.calls.is_some()
    }

    pub fn is_timed(&self) -> bool {
        self.delay_seconds.is_some() || self.duration_seconds.is_some()
    }

    /// Calls are numbered from 1.
    pub fn last_call(&self) -> Option<u64> {
        self.calls.map(|calls| self.skip_calls.saturating_add(calls.get()))
    }

    pub fn records_call(&self, number: u64) -> bool {
        number > self.skip_calls && self.last_call().is_none_or(|last| number <= last)
    }

    pub fn delay(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.delay_seconds?).ok()
    }

    pub fn duration(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.duration_seconds?).ok()
    }
}

impl Run {
    /// Whether only a part of the run was asked for.
    pub fn is_partial(&self) -> bool {
        self.function.is_some() || !self.phase.is_whole() || self.is_attached
    }

    /// That part in words, such as "calls 3 to 4 of `solve`" or "2 s after the first 10 s".
    pub fn window(&self) -> Option<String> {
        let (phase, first) = (&self.phase, self.phase.skip_calls.saturating_add(1));
        let last =
            self.recorded_calls.map(|calls| phase.skip_calls.saturating_add(calls)).or(phase.last_call());
        let calls = self.function.as_ref().map(|pattern| match last {
            _ if !phase.counts_calls() => format!("`{pattern}`"),
            Some(last) if last <= first => format!("call {first} of `{pattern}`"),
            Some(last) => format!("calls {first} to {last} of `{pattern}`"),
            None => format!("`{pattern}` from call {first} on"),
        });
        if self.is_attached {
            let time = phase.duration_seconds.map_or("a part".into(), |duration| format!("{duration} s"));
            let function = calls.map_or(String::new(), |calls| format!("{calls} in "));
            return Some(format!("{function}{time} of a running process"));
        }
        let time = match (phase.delay_seconds, phase.duration_seconds, &calls) {
            (None, None, _) => return calls,
            (None, Some(duration), None) => format!("the first {duration} s"),
            (Some(delay), None, None) => format!("the run after {delay} s"),
            (Some(delay), Some(duration), None) => format!("{duration} s after the first {delay} s"),
            (None, Some(duration), Some(calls)) => format!("{calls} for {duration} s"),
            (Some(delay), None, Some(calls)) => format!("{calls} after {delay} s"),
            (Some(delay), Some(duration), Some(calls)) => format!("{calls} for {duration} s after {delay} s"),
        };
        Some(time)
    }
}
