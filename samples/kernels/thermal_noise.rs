//! Adds thermal noise to the paths of random walkers, drawing the numbers for one walker after another.
//! Trap: the inner loop strides, and each element is touched once, so memory allows an interchange. But the
//! generator's state runs through both loops in a register, and `after` deals the numbers out differently.

mod harness;

use std::time::Instant;

const SEED: u64 = 42;
const MULTIPLIER: u64 = 6_364_136_223_846_793_005;
const SCALE: f64 = 1.0 / (1 << 24) as f64;

type Kernel = fn(usize, usize, &mut [f64]);

#[inline(never)]
fn before(steps: usize, walkers: usize, paths: &mut [f64]) {
    let mut state = SEED;
    for walker in 0..walkers {
        for step in 0..steps {
            state = state.wrapping_mul(MULTIPLIER).wrapping_add(1);
            let kick = (state >> 40) as f64 * SCALE - 0.5;
            paths[step * walkers + walker] += kick; // HOT
        }
    }
}

#[inline(never)]
fn after(steps: usize, walkers: usize, paths: &mut [f64]) {
    let mut state = SEED;
    for step in 0..steps {
        for walker in 0..walkers {
            state = state.wrapping_mul(MULTIPLIER).wrapping_add(1);
            let kick = (state >> 40) as f64 * SCALE - 0.5;
            paths[step * walkers + walker] += kick;
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let walkers = 600;
    let mut paths = harness::samples(0..n * walkers);

    let start = Instant::now();
    for _ in 0..4 {
        kernel(n, walkers, &mut paths);
    }
    harness::report(&paths, start.elapsed());
}
