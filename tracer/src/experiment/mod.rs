//! Builds and times programs natively, for `compare` and `study`.
//!
//! A `Template` is filled into a [`Job`], which runs to an [`Outcome`]. `Build` does that in a folder of
//! its own, and [`interleave`] repeats several jobs in turn. A program that fails is an outcome, not an
//! error.

mod build;
mod capture;
mod interrupt;
mod job;
mod repeat;
mod template;
mod variants;

pub(crate) use build::Build;
pub use capture::Captured;
pub use interrupt::Interrupted;
pub(crate) use interrupt::Interruption;
pub(crate) use job::Running;
pub use job::{Ending, Job, Outcome};
pub use repeat::{Repeats, Series, interleave};
pub(crate) use template::{Template, Value};
pub use template::{TemplateError, command_line};
pub use variants::{Failure, Measured, Plan, PlanError, Stage, Variant};
