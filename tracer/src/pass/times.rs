//! What samples tell of code, whether or not its file can be read.

use std::collections::BTreeMap;
use std::sync::Arc;

use stridescope_store::facts::{LoopLength, Step};

/// Names for code whose file cannot be read.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Label {
    pub(crate) module: Arc<str>,
    pub(crate) function: Option<Arc<str>>,
}

impl Label {
    /// For code that the program wrote while it ran.
    pub(crate) fn generated(function: Option<Arc<str>>) -> Self {
        Self { module: "generated code".into(), function }
    }
}

#[derive(Clone, Default)]
pub(crate) struct TimeReport {
    pub(crate) thread: u32,
    pub(crate) instruction_address: u64,
    pub(crate) module: Option<u32>,
    /// Stands in for a module that cannot be read.
    pub(crate) label: Option<Label>,
    pub(crate) samples: u64,
    pub(crate) nanoseconds: u64,
}

#[derive(Default)]
pub(crate) struct TimerReport {
    pub(crate) times: Vec<TimeReport>,
    /// By instruction address and level.
    pub(crate) steps: BTreeMap<(u64, usize), Step>,
    /// By instruction address, in bytes.
    pub(crate) footprints: Vec<(u64, u64)>,
    /// By the address of a loop's header.
    pub(crate) lengths: Vec<(u64, LoopLength)>,
}
