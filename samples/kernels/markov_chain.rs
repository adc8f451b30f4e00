//! Advances the state distribution of a Markov chain with a dense transition matrix, in a flat, bounds-
//! checked `Vec`.
//! Problem: the inner loop walks down a column of the matrix. Fix: interchange.

mod harness;

use std::time::Instant;

type Kernel = fn(usize, &[f64], &[f64], &mut [f64]);

#[inline(never)]
fn before(n: usize, transition: &[f64], now: &[f64], next: &mut [f64]) {
    for to in 0..n {
        for from in 0..n {
            next[to] += now[from] * transition[from * n + to]; // HOT
        }
    }
}

#[inline(never)]
fn after(n: usize, transition: &[f64], now: &[f64], next: &mut [f64]) {
    for from in 0..n {
        for to in 0..n {
            next[to] += now[from] * transition[from * n + to];
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let transition = harness::samples(0..n * n);
    let mut now = harness::samples(0..n);

    let start = Instant::now();
    for _ in 0..3 {
        let mut next = vec![0.0; n];
        kernel(n, &transition, &now, &mut next);
        let total: f64 = next.iter().sum();
        now = next.iter().map(|p| p / total).collect();
    }
    harness::report(&now, start.elapsed());
}
