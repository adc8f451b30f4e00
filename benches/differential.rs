//! The differential test of plans at length: `cargo bench --bench differential [-- KERNELS [FIRST]]`.

// The tests use the rest of this module.
#![expect(dead_code)]

#[path = "../tests/e2e/differential/mod.rs"]
mod differential;
#[path = "../tests/e2e/support.rs"]
mod support;

use differential::{BATCH, Outcome, PROOFS};

const KERNELS: usize = 2000;

fn main() {
    // Cargo adds `--bench`.
    let mut numbers = std::env::args().filter_map(|word| word.parse::<usize>().ok());
    let (kernels, first) = (numbers.next().unwrap_or(KERNELS), numbers.next().unwrap_or(0));
    let outcome = Outcome::of(first / BATCH..(first + kernels).div_ceil(BATCH));
    outcome.uncleared.iter().for_each(|line| println!("not cleared: {line}"));
    outcome.faults.iter().for_each(|line| println!("FAULT: {line}"));
    println!("\n| Build | Legal by construction | Cleared |\n|---|--:|--:|");
    outcome.legal.iter().for_each(|(build, (all, cleared))| println!("| `{build}` | {all} | {cleared} |"));
    println!(
        "\n{} kernels, {} cleared plans, {} faults; {:.1}% of the legal kernels cleared.",
        outcome.kernels,
        outcome.cleared_plans,
        outcome.faults.len(),
        100.0 * outcome.cleared_share()
    );
    outcome.declined.iter().for_each(|line| println!("declined: {line}"));
    println!(
        "The rewrites made {} cleared plans, and declined {}.",
        outcome.rewritten,
        outcome.declined.len()
    );
    for (proof, _) in PROOFS {
        println!(
            "Without the proof for {proof}, {} plans would change the results.",
            outcome.saved_by.get(proof).unwrap_or(&0)
        );
    }
    assert!(outcome.faults.is_empty());
}
