//! Command line, test data and output shared by the Rust kernels.

use std::hint::black_box;
use std::time::Duration;

/// Returns the twin and the size that the command line asks for, or exits.
pub fn parse_options<Kernel>(before: Kernel, after: Kernel) -> (Kernel, usize) {
    let args: Vec<String> = std::env::args().collect();
    let n = args.get(2).and_then(|n| n.parse().ok()).filter(|n| (16..=100_000_000).contains(n));
    match (args.len(), args.get(1).map(String::as_str), n) {
        (3, Some("before"), Some(n)) => (black_box(before), n),
        (3, Some("after"), Some(n)) => (black_box(after), n),
        _ => {
            eprintln!("usage: {} before|after N   (16 <= N <= 100000000)", args[0]);
            std::process::exit(2)
        }
    }
}

/// Repeatable values in [0, 1) that look random, one for each index.
pub fn samples(indices: std::ops::Range<usize>) -> Vec<f64> {
    indices.map(|i| f64::from((i as u32).wrapping_mul(2_654_435_761) >> 22) / 1024.0).collect()
}

/// Prints the time and a checksum that is weighted by position, so that moving a value changes it.
pub fn report<'a>(result: impl IntoIterator<Item = &'a f64>, elapsed: Duration) {
    let sum: f64 = result.into_iter().enumerate().map(|(i, x)| (1 + i % 16) as f64 * x * x).sum();
    println!("checksum {sum:.12e}");
    eprintln!("kernel_s {:.6}", elapsed.as_secs_f64());
}
