//! What is known of a program without running it: its symbols, debug information, loops and source.

pub mod binary;
pub mod code;
pub mod emulation;
pub mod evolution;
pub mod function_pattern;
pub mod inlined_calls;
pub mod loops;
pub mod naming;
pub mod operands;
mod provenance;
pub mod rewrite;
pub mod source_text;
pub mod syntax;
pub mod valgrind_support;
pub mod x86;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
