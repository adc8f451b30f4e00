//! Nests of several shapes. Each is repeated for the CPU seconds in the argument, and runs at least once.

use std::hint::black_box;
use std::time::Instant;

unsafe extern "C" {
    safe fn clock() -> i64;
}

#[inline(never)]
fn nest_box(n: usize, a: &mut [f64], b: &[f64]) {
    for j in 1..n {
        for i in 0..n - 1 {
            a[i * n + j] += b[(i + 1) * n + j];
        }
    }
}

#[inline(never)]
fn nest_triangle(n: usize, x: &mut [f64], y: &[f64]) {
    for i in 0..n {
        for j in i..n {
            x[i * n + j] = y[i * n + j] + y[j * n + i];
        }
    }
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let n = black_box(203);
    let (mut a, b) = (vec![1.0; n * n], vec![2.0; n * n]);
    for nest in [nest_box, nest_triangle] {
        let end = clock() + (1e6 * seconds) as i64;
        nest(n, &mut a, &b);
        while clock() < end {
            // On a busy machine each turn would otherwise end in `clock`, where ptrace takes no sample.
            let asked = Instant::now();
            while asked.elapsed().as_millis() < 20 {
                nest(n, black_box(&mut a), &b);
            }
        }
    }
}
