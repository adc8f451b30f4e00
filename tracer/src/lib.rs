//! Records or imports a program's memory accesses, follows them in one pass, and stores facts. It never judges
//! or draws.

pub mod doctor;
pub mod import;
pub mod signals;

mod build_cache;
mod c_string;
mod error;
mod lackey_log;
mod launch;
mod loops;
mod measure;
mod mpi;
mod options;
mod pass;
mod problem;
mod progress;
mod sources;
mod symbolize;
mod trace;

pub use build_cache::private_cache;
pub use error::TraceError;
pub use launch::rank_among_several;
pub use measure::{UNTIMED, join_times, leave_untimed};
pub use mpi::build::compiler as mpi_compiler;
pub use options::{Backend, TraceOptions};
pub use problem::Problem;
pub use progress::{Progress, Traced};
pub use sources::find_program;
pub use sources::native::{ATTACH_COMMAND, help_attach};
pub use sources::probe::build::ensure_built as ensure_probe;
#[cfg(any(test, fuzzing))]
pub use sources::probe::fuzzing;
pub use sources::valgrind::Valgrind;
pub use trace::trace;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
