//! Converts the slowness logs of a field's boreholes to travel times, and notes each hole's mean speed.
//! A running sum down each hole sits between two other statements; distribute them, so that it can turn.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::{Index, IndexMut};

const DEPTHS: usize = 6000;
const SPACING: f64 = 0.5;

struct Section {
    holes: usize,
    values: Vec<f64>,
}

impl Index<(usize, usize)> for Section {
    type Output = f64;

    fn index(&self, (depth, hole): (usize, usize)) -> &f64 {
        &self.values[depth * self.holes + hole]
    }
}

impl IndexMut<(usize, usize)> for Section {
    fn index_mut(&mut self, (depth, hole): (usize, usize)) -> &mut f64 {
        &mut self.values[depth * self.holes + hole]
    }
}

#[inline(never)]
fn before(slowness: &Section, statics: &[f64], time: &mut Section, speed: &mut [f64]) {
    for hole in 0..time.holes {
        time[(0, hole)] = statics[hole];
        for depth in 1..DEPTHS {
            time[(depth, hole)] = time[(depth - 1, hole)] + SPACING * slowness[(depth, hole)]; // HOT
        }
        speed[hole] = SPACING * DEPTHS as f64 / time[(DEPTHS - 1, hole)];
    }
}

#[inline(never)]
fn after(slowness: &Section, statics: &[f64], time: &mut Section, speed: &mut [f64]) {
    for hole in 0..time.holes {
        time[(0, hole)] = statics[hole];
    }
    for depth in 1..DEPTHS {
        for hole in 0..time.holes {
            time[(depth, hole)] = time[(depth - 1, hole)] + SPACING * slowness[(depth, hole)];
        }
    }
    for hole in 0..time.holes {
        speed[hole] = SPACING * DEPTHS as f64 / time[(DEPTHS - 1, hole)];
    }
}

type Kernel = fn(&Section, &[f64], &mut Section, &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let slowness = Section { holes: n, values: harness::samples(0..DEPTHS * n) };
    let mut time = Section { holes: n, values: vec![-1.0; DEPTHS * n] };
    let (statics, mut speed) = (harness::samples(0..n), vec![0.0; n]);
    let start = std::time::Instant::now();
    kernel(&slowness, &statics, &mut time, &mut speed);
    let elapsed = start.elapsed();
    harness::report(&speed, elapsed);
}
