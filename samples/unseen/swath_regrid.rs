//! Resamples a satellite swath onto a map strip whose rows run almost along the track.
//! A row of the map cuts across the scan lines, and a column would stride the map instead; tile the map.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::Range;

const PIXELS: usize = 510;
const MAP_ROWS: usize = 400;
const TILE: usize = 128;

struct Swath {
    scans: Vec<Vec<f64>>,
}

impl Swath {
    /// The pixel under a map cell. The rotation is in units of 1/1024.
    fn under(&self, row: usize, column: usize) -> f64 {
        let scan = ((1000 * column + 8 * (MAP_ROWS - 1 - row)) >> 10).min(self.scans.len() - 1);
        let pixel = ((1000 * row + 8 * column) >> 10).min(PIXELS - 1);
        self.scans[scan][pixel] // HOT
    }
}

fn paint(swath: &Swath, row: usize, columns: Range<usize>, line: &mut [f64]) {
    for (cell, column) in line[columns.clone()].iter_mut().zip(columns) {
        *cell = 0.5 * (*cell + swath.under(row, column)); // HOT
    }
}

#[inline(never)]
fn before(swath: &Swath, map: &mut [f64]) {
    for (row, line) in map.chunks_exact_mut(swath.scans.len()).enumerate() {
        paint(swath, row, 0..swath.scans.len(), line); // HOT
    }
}

#[inline(never)]
fn after(swath: &Swath, map: &mut [f64]) {
    let width = swath.scans.len();
    for (band, lines) in map.chunks_mut(TILE * width).enumerate() {
        for first in (0..width).step_by(TILE) {
            for (row, line) in lines.chunks_exact_mut(width).enumerate() {
                paint(swath, band * TILE + row, first..width.min(first + TILE), line);
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Swath, &mut [f64])>(before, after);
    let swath = Swath { scans: (0..n).map(|s| harness::samples(s * PIXELS..(s + 1) * PIXELS)).collect() };
    let mut map = harness::samples(5..5 + MAP_ROWS * n);
    let start = std::time::Instant::now();
    kernel(&swath, &mut map);
    let elapsed = start.elapsed();
    harness::report(&map, elapsed);
}
