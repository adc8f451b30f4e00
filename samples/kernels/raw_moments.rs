//! The first three raw moments of a long series, each written as an iterator chain.
//! Problem: the series is streamed through the cache three times. Fix: fuse the three sums.

mod harness;

use std::time::Instant;

type Kernel = fn(&[f64]) -> [f64; 3];

#[inline(never)]
fn before(series: &[f64]) -> [f64; 3] {
    let first: f64 = series.iter().sum(); // HOT
    let second: f64 = series.iter().map(|x| x * x).sum(); // HOT
    let third: f64 = series.iter().map(|x| x * x * x).sum(); // HOT
    [first, second, third].map(|sum| sum / series.len() as f64)
}

#[inline(never)]
fn after(series: &[f64]) -> [f64; 3] {
    let (mut first, mut second, mut third) = (0.0, 0.0, 0.0);
    for x in series {
        first += x;
        second += x * x;
        third += x * x * x;
    }
    [first, second, third].map(|sum| sum / series.len() as f64)
}

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let series = harness::samples(0..n);
    let mut moments = [0.0; 3];

    let start = Instant::now();
    for _ in 0..4 {
        moments = kernel(&series);
    }
    harness::report(&moments, start.elapsed());
}
