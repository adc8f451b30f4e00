//! Computes results from a stored trace. It never starts a program and never prints.

pub mod advice;
pub mod aliasing;
pub mod clusters;
pub mod compare;
pub mod explore;
pub mod outputs;
pub mod patch;
pub mod place;
pub mod profile;
pub mod ranks;
pub mod spread;
pub mod threads;

/// A test starts from the default and sets what it needs.
#[cfg(test)]
fn made<T: Default>(set: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    set(&mut value);
    value
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
