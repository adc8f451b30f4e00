//! Adds up the winter chill that each orchard block has received.
//! The log is stored by hour but read by block; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

const HOURS: usize = 1000;

struct Log {
    blocks: usize,
    celsius: Vec<f64>,
}

impl Log {
    fn reading(&self, hour: usize, block: usize) -> f64 {
        self.celsius[hour * self.blocks + block]
    }
}

/// Cool hours count in full, and warm ones undo some chill.
fn chill(celsius: f64) -> f64 {
    let off = celsius - 6.0;
    1.0 - 0.02 * off * off
}

#[inline(never)]
fn before(log: &Log, shelter: &[f64], units: &mut [f64]) {
    for b in 0..log.blocks {
        for h in 0..HOURS {
            let at_bud = log.reading(h, b) + shelter[b]; // HOT
            units[b] += chill(at_bud);
        }
    }
}

#[inline(never)]
fn after(log: &Log, shelter: &[f64], units: &mut [f64]) {
    for h in 0..HOURS {
        for b in 0..log.blocks {
            let at_bud = log.reading(h, b) + shelter[b];
            units[b] += chill(at_bud);
        }
    }
}

type Kernel = fn(&Log, &[f64], &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let mut celsius = harness::samples(0..n * HOURS);
    for t in &mut celsius {
        *t = 18.0 * *t - 2.0;
    }
    let log = Log { blocks: n, celsius };
    let shelter = harness::samples(0..n);
    let mut units = vec![0.0; n];
    let start = std::time::Instant::now();
    kernel(&log, &shelter, &mut units);
    let elapsed = start.elapsed();
    harness::report(&units, elapsed);
}
