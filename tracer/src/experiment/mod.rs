//! Builds and times programs natively, for `compare` and `study`.
//!
//! A [`Template`] is filled into a [`Job`], which runs to an [`Outcome`]. [`Build`] does that in a folder of
//! its own, and [`interleave`] repeats several jobs in turn. A program that fails is an outcome, not an
//! error.

mod build;
mod capture;
mod interrupt;
mod job;
mod repeat;
mod template;
mod variants;

pub use build::Build;
pub use capture::Captured;
pub use interrupt::{Interrupted, Interruption};
pub use job::{Ending, Job, Outcome, Running};
pub use repeat::{Repeats, Series, interleave};
pub use template::{Template, TemplateError, Value, command_line};
pub use variants::{Failure, Measured, Plan, PlanError, Stage, Variant};
