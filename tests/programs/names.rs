//! Arrays in vectors, slices and fields.

use std::hint::black_box;

struct Grid {
    heat: Vec<f64>,
    flow: Vec<f64>,
}

impl Grid {
    #[inline(never)]
    fn step(&mut self, n: usize) {
        for i in 0..n {
            self.heat[i] += self.flow[i * 7 % n]; // FIELDS self.heat self.flow
        }
    }
}

#[inline(never)]
fn gather(out: &mut [f64], values: &[f64], picks: &[u32]) {
    for i in 0..out.len() {
        out[i] = values[picks[i] as usize]; // SLICES out values picks
    }
}

#[inline(never)]
fn columns(rows: &Vec<Vec<f64>>, n: usize) -> f64 {
    let mut sum = 0.0;
    for j in 0..n {
        for i in 0..n {
            sum += rows[i][j]; // NESTED rows
        }
    }
    sum
}

fn main() {
    let n = black_box(4000);
    let mut grid = Grid {
        heat: vec![1.0; n], // GET_FIELD
        flow: vec![2.0; n],
    };
    let order: Vec<u32> = (0..n as u32).rev().collect(); // GET_COLLECTED
    grid.step(n);
    gather(&mut grid.flow, &grid.heat, &order);
    println!("{}", columns(black_box(&vec![vec![1.0; 64]; 64]), black_box(64)) + grid.flow[1]);
}
