// Measures the time-warped distance between two gestures with two swapped rows.
// Healthy: both rows are read in order and stay in cache; the twins are the same.
#[path = "../kernels/harness.rs"]
mod harness;

fn advance(x: f64, pattern: &[f64], above: &[f64], row: &mut [f64]) {
    row[0] = above[0] + (x - pattern[0]).abs();
    for j in 1..pattern.len() {
        let best = above[j].min(above[j - 1]).min(row[j - 1]); // HOT
        row[j] = best + (x - pattern[j]).abs(); // HOT
    }
}

#[inline(never)]
fn before(trace: &[f64], pattern: &[f64], cost: &mut Vec<f64>) {
    let mut row = vec![0.0; pattern.len()];
    for &x in trace {
        advance(x, pattern, cost, &mut row); // HOT
        std::mem::swap(cost, &mut row);
    }
}

#[inline(never)]
fn after(trace: &[f64], pattern: &[f64], cost: &mut Vec<f64>) {
    let mut row = vec![0.0; pattern.len()];
    for &x in trace {
        advance(x, pattern, cost, &mut row);
        std::mem::swap(cost, &mut row);
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[f64], &[f64], &mut Vec<f64>)>(before, after);
    let trace = harness::samples(77..77 + 2 * n);
    let pattern = harness::samples(0..n);
    let mut cost = vec![0.0; n];
    let start = std::time::Instant::now();
    for _ in 0..4 {
        kernel(&trace, &pattern, &mut cost);
    }
    harness::report(&cost, start.elapsed());
}
