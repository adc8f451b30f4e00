//! Where a process stands to the window that is recorded.

use super::filter::Match;
use super::runtime_calls::CodeKind;

/// The numbers are the probe's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Tracing,
    /// Only calls, allocations and watched code are reported.
    Idle,
    Over,
}

#[derive(Clone, Default)]
pub(super) struct Window {
    pub(super) mode: Mode,
    pub(super) is_delayed: bool,
    /// The outermost calls of a match that have begun since the delay.
    pub(super) calls: u64,
    /// Words that were traced since a match last ran.
    pub(super) quiet_words: u64,
    pub(super) has_matched: bool,
    /// How often tracing has started; and how often with caches that nothing had warmed.
    pub(super) starts: u32,
    pub(super) cold_starts: u64,
    /// The calls at the last request for orders, and the requests that came without a new call.
    pub(super) calls_when_asked: u64,
    pub(super) vain_requests: u32,
}

impl Window {
    /// A child goes on counting its parent's calls.
    pub(super) fn forked(&self) -> Self {
        Self { cold_starts: 0, ..self.clone() }
    }

    pub(super) fn pass(&mut self, words: usize) {
        let has_matched = std::mem::take(&mut self.has_matched);
        self.quiet_words = if has_matched { 0 } else { self.quiet_words + words as u64 };
    }
}

/// What is known of an instruction that an idle source has named.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) kind: CodeKind,
    /// The start of its function, and that instruction's kind.
    pub(super) entry: (u64, CodeKind),
    pub(super) matches: Match,
    /// Set for a call that starts a team.
    pub(super) fork: Option<CodeKind>,
}
