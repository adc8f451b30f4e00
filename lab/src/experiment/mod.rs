//! Builds and times programs natively, for `compare` and `study`.
//!
//! A `Template` is filled into a [`Job`], which runs to an [`Outcome`]. `Build` does that in a folder of
//! its own, and [`interleave`] repeats several jobs in turn. A program that fails is an outcome, not an
//! error.

mod build;
mod capture;
mod compilers;
mod diagnostics;
mod job;
mod products;
mod repeat;
mod template;
mod variants;
mod verdict;
mod watchdog;

pub(crate) use build::{Build, Setting, is_lone_compiler};
pub use capture::Captured;
pub(crate) use compilers::is_compiler;
pub(crate) use diagnostics::without_source;
pub use job::{Ending, Job, Outcome};
pub(crate) use job::{Running, end_with_parent};
pub(crate) use products::{Guard, guard_products};
pub(crate) use repeat::take_turns;
pub use repeat::{Repeats, Series, interleave};
pub(crate) use template::{Template, Value};
pub use template::{TemplateError, command_line};
pub use variants::{Experiment, ExperimentError, MeasuredVariant, Variant};
pub use verdict::judge;
