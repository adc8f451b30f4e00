//! Balances a map of the contacts between parts of a chromosome, counting each pair in both directions.
//! The mirrored count is read down a column; tile both loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct ContactMap {
    bins: usize,
    reads: Vec<u32>,
    /// Zero for a bin that cannot be mapped.
    bias: Vec<f32>,
}

impl ContactMap {
    fn new(bins: usize) -> Self {
        let noise = harness::samples(0..2 * bins);
        let mut reads = Vec::with_capacity(bins * bins);
        for i in 0..bins {
            reads.extend(noise[i..i + bins].iter().map(|x| (x * (20 + i % 50) as f64) as u32));
        }
        let bias = noise[..bins].iter().map(|&x| if x < 0.02 { 0.0 } else { 0.5 + x as f32 }).collect();
        Self { bins, reads, bias }
    }

    fn balanced(&self, i: usize, j: usize) -> f32 {
        let pairs = self.reads[i * self.bins + j] + self.reads[j * self.bins + i]; // HOT
        pairs as f32 * self.bias[i] * self.bias[j]
    }
}

#[inline(never)]
fn before(map: &ContactMap, out: &mut [f32]) {
    let n = map.bins;
    for i in 0..n {
        for j in 0..n {
            out[i * n + j] = map.balanced(i, j); // HOT
        }
    }
}

#[inline(never)]
fn after(map: &ContactMap, out: &mut [f32]) {
    const BLOCK: usize = 64;
    let n = map.bins;
    for top in (0..n).step_by(BLOCK) {
        for left in (0..n).step_by(BLOCK) {
            for i in top..n.min(top + BLOCK) {
                for j in left..n.min(left + BLOCK) {
                    out[i * n + j] = map.balanced(i, j);
                }
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&ContactMap, &mut [f32])>(before, after);
    let map = ContactMap::new(n);
    let mut out = vec![f32::NAN; n * n];
    let start = std::time::Instant::now();
    kernel(&map, &mut out);
    let elapsed = start.elapsed();
    let coverage: Vec<f64> = out.chunks(n).map(|row| row.iter().map(|&x| f64::from(x)).sum()).collect();
    harness::report(&coverage, elapsed);
}
