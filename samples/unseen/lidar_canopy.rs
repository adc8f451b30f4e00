//! Traces sunlight down through a voxel model of a city's trees, as measured by laser scanning.
//! The loops run x, y, z from the outside in, but x is the fastest index in memory; reverse their order.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::{Index, IndexMut};

const LEVELS: usize = 64;

struct Voxels {
    nx: usize,
    ny: usize,
    data: Vec<f64>,
}

impl Voxels {
    fn sampled(nx: usize, ny: usize, seed: usize) -> Self {
        Self { nx, ny, data: harness::samples(seed..seed + nx * ny * LEVELS) }
    }
}

impl Index<[usize; 3]> for Voxels {
    type Output = f64;
    fn index(&self, [x, y, z]: [usize; 3]) -> &f64 {
        &self.data[(z * self.ny + y) * self.nx + x]
    }
}

impl IndexMut<[usize; 3]> for Voxels {
    fn index_mut(&mut self, [x, y, z]: [usize; 3]) -> &mut f64 {
        &mut self.data[(z * self.ny + y) * self.nx + x]
    }
}

/// The share of the light that passes a voxel with this density of leaves.
fn gap_fraction(leaves: f64) -> f64 {
    let depth = 0.05 * leaves;
    1.0 - depth * (1.0 - 0.5 * depth)
}

#[inline(never)]
fn before(leaves: &Voxels, light: &mut Voxels) {
    for x in 0..leaves.nx {
        for y in 0..leaves.ny {
            for z in (0..LEVELS - 1).rev() {
                light[[x, y, z]] = light[[x, y, z + 1]] * gap_fraction(leaves[[x, y, z]]); // HOT
            }
        }
    }
}

#[inline(never)]
fn after(leaves: &Voxels, light: &mut Voxels) {
    for z in (0..LEVELS - 1).rev() {
        for y in 0..leaves.ny {
            for x in 0..leaves.nx {
                light[[x, y, z]] = light[[x, y, z + 1]] * gap_fraction(leaves[[x, y, z]]);
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Voxels, &mut Voxels)>(before, after);
    let leaves = Voxels::sampled(n, n * 2 / 3, 0);
    let mut light = Voxels::sampled(n, n * 2 / 3, 19);
    let start = std::time::Instant::now();
    kernel(&leaves, &mut light);
    harness::report(&light.data, start.elapsed());
}
