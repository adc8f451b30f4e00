//! Builds a climate chronology from tree rings: the mean and spread of the growth index in each year.
//! A year's rings lie in a different vector for every core; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

const YEARS: usize = 1100;

struct Core {
    /// Zero where the ring is missing.
    widths: Vec<f64>,
    vigour: f64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    depth: f64,
    sum: f64,
    squares: f64,
}

impl Tally {
    fn add(&mut self, index: f64) {
        if index > 0.0 {
            self.depth += 1.0;
            self.sum += index;
            self.squares += index * index;
        }
    }

    fn summary(&self) -> [f64; 2] {
        let mean = self.sum / self.depth.max(1.0);
        [mean, self.squares / self.depth.max(1.0) - mean * mean]
    }
}

#[inline(never)]
fn before(cores: &[Core]) -> Vec<[f64; 2]> {
    let mut chronology = Vec::with_capacity(YEARS);
    for year in 0..YEARS {
        let mut tally = Tally::default();
        for c in 0..cores.len() {
            tally.add(cores[c].widths[year] * cores[c].vigour); // HOT
        }
        chronology.push(tally.summary());
    }
    chronology
}

#[inline(never)]
fn after(cores: &[Core]) -> Vec<[f64; 2]> {
    let mut tallies = vec![Tally::default(); YEARS];
    for c in 0..cores.len() {
        for year in 0..YEARS {
            tallies[year].add(cores[c].widths[year] * cores[c].vigour);
        }
    }
    tallies.iter().map(Tally::summary).collect()
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[Core]) -> Vec<[f64; 2]>>(before, after);
    let cores: Vec<Core> = (0..n)
        .map(|c| Core {
            widths: harness::samples(c * YEARS..(c + 1) * YEARS),
            vigour: 1.5 + 0.1 * (c % 9) as f64,
        })
        .collect();
    let start = std::time::Instant::now();
    let chronology = kernel(&cores);
    harness::report(chronology.iter().flatten(), start.elapsed());
}
