//! Compares the scan of a chip with that of its neighbour on the wafer, which is turned by a quarter.
//! One scan is read by rows and the other by columns, in either loop order; tile both loops.
#[path = "../kernels/harness.rs"]
mod harness;

const TILE: usize = 128;

struct Scan {
    side: usize,
    pixels: Vec<f64>,
    gain: f64,
}

impl Scan {
    fn new(side: usize, seed: usize, gain: f64) -> Self {
        Scan { side, pixels: harness::samples(seed..seed + side * side), gain }
    }

    fn at(&self, x: usize, y: usize) -> f64 {
        self.gain * self.pixels[y * self.side + x] // HOT
    }

    fn turned(&self, x: usize, y: usize) -> f64 {
        self.at(y, self.side - 1 - x) // HOT
    }
}

/// The part of a difference that noise does not explain.
fn excess(a: f64, b: f64, noise: f64) -> f64 {
    ((a - b).abs() - noise).max(0.0)
}

#[inline(never)]
fn before(chip: &Scan, neighbour: &Scan, noise: f64, defects: &mut [f64]) {
    for (y, row) in defects.chunks_exact_mut(chip.side).enumerate() {
        for (x, defect) in row.iter_mut().enumerate() {
            *defect += excess(chip.at(x, y), neighbour.turned(x, y), noise); // HOT
        }
    }
}

#[inline(never)]
fn after(chip: &Scan, neighbour: &Scan, noise: f64, defects: &mut [f64]) {
    for (band, rows) in defects.chunks_mut(TILE * chip.side).enumerate() {
        for left in (0..chip.side).step_by(TILE) {
            let right = chip.side.min(left + TILE);
            for (y, row) in (band * TILE..).zip(rows.chunks_exact_mut(chip.side)) {
                for (x, defect) in (left..right).zip(&mut row[left..right]) {
                    *defect += excess(chip.at(x, y), neighbour.turned(x, y), noise);
                }
            }
        }
    }
}

fn main() {
    type Kernel = fn(&Scan, &Scan, f64, &mut [f64]);
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let (chip, neighbour) = (Scan::new(n, 0, 1.0), Scan::new(n, 77, 0.97));
    let mut defects = harness::samples(3..n * n + 3);
    let start = std::time::Instant::now();
    kernel(&chip, &neighbour, 0.3, &mut defects);
    harness::report(&defects, start.elapsed());
}
