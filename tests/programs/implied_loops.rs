//! Nests that iterators and calls hide. Each kernel walks down the columns, or sweeps the same data again.

struct Matrix {
    rows: usize,
    columns: usize,
    cells: Vec<f64>,
}

impl Matrix {
    fn column_square(&self, column: usize) -> f64 {
        let mut sum = 0.0;
        for row in 0..self.rows {
            sum += self.cells[row * self.columns + column].powi(2);
        }
        sum
    }
}

#[inline(never)]
fn squares(matrix: &Matrix, out: &mut [f64]) {
    for (column, square) in out.iter_mut().enumerate() {
        *square = matrix.column_square(column);
    }
}

#[inline(never)]
fn products(cells: &[f64], weights: &[f64]) -> Vec<f64> {
    let n = weights.len();
    (0..n).map(|j| weights.iter().enumerate().map(|(i, w)| w * cells[i * n + j]).sum::<f64>()).collect()
}

#[inline(never)]
fn offset(cells: &mut [f64], offsets: &[f64]) {
    let n = offsets.len().max(1);
    for (j, &amount) in offsets.iter().enumerate() {
        cells.iter_mut().skip(j).step_by(n).for_each(|cell| *cell = 0.5 * *cell + amount);
    }
}

#[inline(never)]
fn peaks(cells: &[f64], n: usize, out: &mut [f64]) {
    for j in 0..out.len() {
        out[j] = cells.chunks(n).fold(0.0, |peak, row| f64::max(peak, row[j]));
    }
}

#[inline(never)]
fn kick(speeds: &mut [f64], forces: &[f64]) -> f64 {
    for (speed, force) in speeds.iter_mut().zip(forces) {
        *speed += 0.01 * force;
    }
    let work: f64 = speeds.iter().zip(forces).map(|(v, f)| v * f).sum();
    work
}

fn main() {
    let n: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut matrix =
        Matrix { rows: n, columns: n, cells: (0..n * n).map(|k| (k % 11) as f64 * 0.3).collect() };
    let (mut out, forces) = (vec![0.0; n], vec![0.7; n * n]);
    squares(&matrix, &mut out);
    let sums = products(&matrix.cells, &out);
    offset(&mut matrix.cells, &sums);
    peaks(&matrix.cells, n.max(1), &mut out);
    for _ in 0..5 {
        println!("{:?}", kick(&mut matrix.cells, &forces));
    }
    println!("{sums:?} {out:?}");
}
