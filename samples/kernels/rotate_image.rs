//! Rotates a square image clockwise by a quarter turn.
//! Problem: rows become columns, so either loop order strides through one image. Fix: tile both loops.

mod harness;

use std::time::Instant;

type Kernel = fn(usize, &[f64], &mut [f64]);

#[inline(never)]
fn before(n: usize, image: &[f64], out: &mut [f64]) {
    for y in 0..n {
        for x in 0..n {
            out[y * n + x] = image[(n - 1 - x) * n + y]; // HOT
        }
    }
}

#[inline(never)]
fn after(n: usize, image: &[f64], out: &mut [f64]) {
    const TILE: usize = 64;
    for top in (0..n).step_by(TILE) {
        for left in (0..n).step_by(TILE) {
            for y in top..n.min(top + TILE) {
                for x in left..n.min(left + TILE) {
                    out[y * n + x] = image[(n - 1 - x) * n + y];
                }
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let mut image = harness::samples(0..n * n);
    let mut out = harness::samples(0..n * n);

    let start = Instant::now();
    for _ in 0..3 {
        kernel(n, &image, &mut out);
        std::mem::swap(&mut image, &mut out);
    }
    harness::report(&image, start.elapsed());
}
