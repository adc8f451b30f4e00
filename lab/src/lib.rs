//! Builds, runs and times programs: studies with their reports, the variants of a comparison, and patches.

pub mod experiment;
pub mod fix;
pub mod machine;
pub mod report;
mod runner;
pub mod sections;
pub mod study;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
