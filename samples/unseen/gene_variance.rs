// Sums the squared deviation of each gene over the cells of an assay.
// Each gene is read across the vectors of all cells; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct Assay {
    cells: Vec<Vec<f64>>,
    baseline: Vec<f64>,
}

impl Assay {
    fn deviation(&self, cell: usize, gene: usize) -> f64 {
        self.cells[cell][gene] - self.baseline[gene] // HOT
    }
}

#[inline(never)]
fn before(assay: &Assay, spread: &mut [f64]) {
    for (gene, out) in spread.iter_mut().enumerate() {
        let mut sum = *out;
        for cell in 0..assay.cells.len() {
            sum += assay.deviation(cell, gene).powi(2); // HOT
        }
        *out = sum;
    }
}

#[inline(never)]
fn after(assay: &Assay, spread: &mut [f64]) {
    for cell in 0..assay.cells.len() {
        for (gene, out) in spread.iter_mut().enumerate() {
            *out += assay.deviation(cell, gene).powi(2);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Assay, &mut [f64])>(before, after);
    let cells = (0..2 * n).map(|c| harness::samples(c * n..(c + 1) * n)).collect();
    let assay = Assay { cells, baseline: harness::samples(0..n) };
    let mut spread = vec![0.0; n];
    let start = std::time::Instant::now();
    for _ in 0..2 {
        kernel(&assay, &mut spread);
    }
    harness::report(&spread, start.elapsed());
}
