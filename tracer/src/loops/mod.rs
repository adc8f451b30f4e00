//! Loops: found in the binary, followed with a counter each, and fitted to the addresses they produce.

mod callees;
mod fit;
mod forest;
mod invocation;
mod recording;
mod runs;
mod shapes;
mod stack;
mod survey;
mod weights;

pub(crate) use forest::{Forest, FunctionReport};
pub(crate) use stack::{Access, LoopStack, RoundAccess, RoundStep, SuspendedLoops};
pub(crate) use survey::{Passed, Surveyor};

/// Deeper nests are followed, but not fitted.
pub(crate) const MAX_DEPTH: usize = 8;
