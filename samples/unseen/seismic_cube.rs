//! Adds a seismic survey stored as time slices to a stack stored as traces, with a gain for depth.
//! The two cubes run in opposite orders, so one is always strided; tile the time and receiver loops.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::{Index, IndexMut};

const LINES: usize = 3;
const TILE: usize = 16;

struct Cube {
    shape: [usize; 3],
    values: Vec<f64>,
}

impl Cube {
    fn new(shape: [usize; 3], seed: usize) -> Cube {
        Cube { shape, values: harness::samples(seed..seed + shape.iter().product::<usize>()) }
    }

    fn offset(&self, [a, b, c]: [usize; 3]) -> usize {
        (a * self.shape[1] + b) * self.shape[2] + c
    }
}

impl Index<[usize; 3]> for Cube {
    type Output = f64;

    fn index(&self, at: [usize; 3]) -> &f64 {
        &self.values[self.offset(at)]
    }
}

impl IndexMut<[usize; 3]> for Cube {
    fn index_mut(&mut self, at: [usize; 3]) -> &mut f64 {
        let offset = self.offset(at);
        &mut self.values[offset]
    }
}

#[inline(never)]
fn before(slices: &Cube, gain: &[f64], traces: &mut Cube) {
    let [lines, receivers, times] = traces.shape;
    for line in 0..lines {
        for r in 0..receivers {
            for t in 0..times {
                traces[[line, r, t]] += gain[t] * slices[[t, line, r]]; // HOT
            }
        }
    }
}

#[inline(never)]
fn after(slices: &Cube, gain: &[f64], traces: &mut Cube) {
    let [lines, receivers, times] = traces.shape;
    for line in 0..lines {
        for r0 in (0..receivers).step_by(TILE) {
            for t0 in (0..times).step_by(TILE) {
                for r in r0..receivers.min(r0 + TILE) {
                    for t in t0..times.min(t0 + TILE) {
                        traces[[line, r, t]] += gain[t] * slices[[t, line, r]];
                    }
                }
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Cube, &[f64], &mut Cube)>(before, after);
    let times = 2000;
    let slices = Cube::new([times, LINES, n], 0);
    let mut traces = Cube::new([LINES, n, times], 9);
    let gain = harness::samples(0..times);
    let start = std::time::Instant::now();
    kernel(&slices, &gain, &mut traces);
    let elapsed = start.elapsed();
    harness::report(&traces.values, elapsed);
}
