//! Moves sand downwind across a dune field for a few steps, with two rasters that swap.
//! The sweep runs down the columns of row-major rasters; interchange its loops.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::{Index, IndexMut};

const STEPS: usize = 2;

struct Raster {
    width: usize,
    height: usize,
    cells: Vec<f64>,
}

impl Index<(usize, usize)> for Raster {
    type Output = f64;

    fn index(&self, (x, y): (usize, usize)) -> &f64 {
        &self.cells[y * self.width + x] // HOT
    }
}

impl IndexMut<(usize, usize)> for Raster {
    fn index_mut(&mut self, (x, y): (usize, usize)) -> &mut f64 {
        &mut self.cells[y * self.width + x] // HOT
    }
}

#[inline(always)]
fn transported(sand: &Raster, wind: &Raster, x: usize, y: usize) -> f64 {
    let here = sand[(x, y)]; // HOT
    let creep = sand[(x, y - 1)] + sand[(x, y + 1)] - 2.0 * here; // HOT
    here + 0.1 * creep + 0.3 * wind[(x, y)] * (sand[(x - 1, y)] - here) // HOT
}

#[inline(never)]
fn before(sand: &mut Raster, next: &mut Raster, wind: &Raster) {
    for _ in 0..STEPS {
        for x in 1..sand.width {
            for y in 1..sand.height - 1 {
                next[(x, y)] = transported(sand, wind, x, y); // HOT
            }
        }
        std::mem::swap(sand, next);
    }
}

#[inline(never)]
fn after(sand: &mut Raster, next: &mut Raster, wind: &Raster) {
    for _ in 0..STEPS {
        for y in 1..sand.height - 1 {
            for x in 1..sand.width {
                next[(x, y)] = transported(sand, wind, x, y);
            }
        }
        std::mem::swap(sand, next);
    }
}

fn main() {
    let (kernel, height) = harness::parse_options::<fn(&mut Raster, &mut Raster, &Raster)>(before, after);
    let width = 750;
    let raster = |seed| Raster { width, height, cells: harness::samples(seed..seed + width * height) };
    let (mut sand, mut next, wind) = (raster(0), raster(0), raster(77));
    let start = std::time::Instant::now();
    kernel(&mut sand, &mut next, &wind);
    let elapsed = start.elapsed();
    harness::report(&sand.cells, elapsed);
}
