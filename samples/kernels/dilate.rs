//! Grey-scale dilation by a two-pixel horizontal element, on an image held as `Vec<Vec<f64>>`.
//! Problem: `x` is the outer loop, so every step moves to another row. Fix: interchange.
#![allow(clippy::needless_range_loop, reason = "the order of the indices is the subject")]

mod harness;

use std::time::Instant;

type Kernel = fn(&[Vec<f64>], &mut [Vec<f64>]);

#[inline(never)]
fn before(image: &[Vec<f64>], out: &mut [Vec<f64>]) {
    let (height, width) = (image.len(), image[0].len());
    for x in 0..width - 1 {
        for y in 0..height {
            out[y][x] = image[y][x].max(image[y][x + 1]); // HOT
        }
    }
}

#[inline(never)]
fn after(image: &[Vec<f64>], out: &mut [Vec<f64>]) {
    let (height, width) = (image.len(), image[0].len());
    for y in 0..height {
        for x in 0..width - 1 {
            out[y][x] = image[y][x].max(image[y][x + 1]);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let width = 450;
    let image: Vec<_> = (0..n).map(|y| harness::samples(y * width..(y + 1) * width)).collect();
    let mut out = image.clone();

    let start = Instant::now();
    for _ in 0..4 {
        kernel(&image, &mut out);
    }
    harness::report(out.iter().flatten(), start.elapsed());
}
