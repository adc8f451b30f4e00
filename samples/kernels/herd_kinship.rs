//! Blends the genomic relationships of a dairy herd with those from its pedigree, in the lower triangle.
//! The loops go down the columns of matrices stored by rows; interchange them.
#[path = "harness.rs"]
mod harness;

use std::ops::{Index, IndexMut};

struct Matrix {
    order: usize,
    cells: Vec<f64>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.cells[row * self.order + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.cells[row * self.order + column]
    }
}

#[derive(Clone, Copy)]
struct Blend {
    base: f64,
    scale: f64,
    polygenic: f64,
}

impl Blend {
    fn apply(self, genomic: f64, pedigree: f64) -> f64 {
        (1.0 - self.polygenic) * (self.base + self.scale * genomic) + self.polygenic * pedigree
    }
}

#[inline(never)]
fn before(genomic: &mut Matrix, pedigree: &Matrix, blend: Blend) {
    let animals = genomic.order;
    for a in 0..animals {
        genomic[(a, a)] = 1.0 + blend.apply(genomic[(a, a)], pedigree[(a, a)]);
        for b in a + 1..animals {
            genomic[(b, a)] = blend.apply(genomic[(b, a)], pedigree[(b, a)]); // HOT
        }
    }
}

#[inline(never)]
fn after(genomic: &mut Matrix, pedigree: &Matrix, blend: Blend) {
    let animals = genomic.order;
    for b in 0..animals {
        for a in 0..b {
            genomic[(b, a)] = blend.apply(genomic[(b, a)], pedigree[(b, a)]);
        }
        genomic[(b, b)] = 1.0 + blend.apply(genomic[(b, b)], pedigree[(b, b)]);
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Matrix, &Matrix, Blend)>(before, after);
    let mut genomic = Matrix { order: n, cells: harness::samples(0..n * n) };
    let pedigree = Matrix { order: n, cells: harness::samples(17..n * n + 17) };
    let start = std::time::Instant::now();
    kernel(&mut genomic, &pedigree, Blend { base: 0.02, scale: 0.97, polygenic: 0.05 });
    harness::report(&genomic.cells, start.elapsed());
}
