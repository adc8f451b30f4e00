//! The part of a run that was asked for.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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

    pub fn delay(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.delay_seconds?).ok()
    }

    pub fn duration(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.duration_seconds?).ok()
    }
}
