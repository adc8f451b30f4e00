//! Lets sand creep downhill and downwind across a strip of dunes, swapping two height maps at each step.
//! Clean: the rows are read in order, and both maps stay in the second-level cache.
#[path = "../kernels/harness.rs"]
mod harness;

const WIDTH: usize = 150;
const ROWS: usize = 100;

fn creep_row(north: &[f64], here: &[f64], south: &[f64], next: &mut [f64]) {
    for x in 1..WIDTH - 1 {
        let around = north[x] + south[x] + here[x - 1] + here[x + 1]; // HOT
        next[x] = here[x] + 0.05 * (around - 4.0 * here[x]) - 0.1 * (here[x] - here[x - 1]);
    }
}

#[inline(never)]
fn before(steps: usize, height: &mut Vec<Vec<f64>>, spare: &mut Vec<Vec<f64>>) {
    for _ in 0..steps {
        for (rows, next) in height.windows(3).zip(&mut spare[1..]) {
            creep_row(&rows[0], &rows[1], &rows[2], next);
        }
        std::mem::swap(height, spare);
    }
}

type Kernel = fn(usize, &mut Vec<Vec<f64>>, &mut Vec<Vec<f64>>);

fn main() {
    // The twins are the same.
    let (kernel, n) = harness::parse_options::<Kernel>(before, before);
    let mut height: Vec<_> = (0..ROWS).map(|y| harness::samples(y * WIDTH..(y + 1) * WIDTH)).collect();
    let mut spare = height.clone();
    let start = std::time::Instant::now();
    kernel(n, &mut height, &mut spare);
    let elapsed = start.elapsed();
    harness::report(height.iter().flatten(), elapsed);
}
