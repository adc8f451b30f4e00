//! Finds the response spectrum of an earthquake: the peak sway of oscillators with many natural periods.
//! Nothing is wrong: the record streams past once, and the oscillators stay in the L1 cache.
#[path = "../kernels/harness.rs"]
mod harness;

const PERIODS: usize = 120;
const STEP: f64 = 0.005;

#[derive(Clone, Copy, Default)]
struct Oscillator {
    stiffness: f64,
    damping: f64,
    sway: f64,
    speed: f64,
    peak: f64,
}

impl Oscillator {
    fn with_period(seconds: f64) -> Self {
        let omega = std::f64::consts::TAU / seconds;
        Self { stiffness: omega * omega, damping: 0.1 * omega, ..Self::default() }
    }

    fn shake(&mut self, ground: f64) {
        self.speed -= STEP * (ground + self.damping * self.speed + self.stiffness * self.sway); // HOT
        self.sway += STEP * self.speed;
        self.peak = self.peak.max(self.sway.abs());
    }
}

#[inline(never)]
fn before(record: &[f64], bank: &mut [Oscillator]) {
    for t in 1..record.len() {
        let ground = 0.5 * (record[t - 1] + record[t]);
        for k in 0..bank.len() {
            bank[k].shake(ground); // HOT
        }
    }
}

#[inline(never)]
fn after(record: &[f64], bank: &mut [Oscillator]) {
    for t in 1..record.len() {
        let ground = 0.5 * (record[t - 1] + record[t]);
        for k in 0..bank.len() {
            bank[k].shake(ground);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[f64], &mut [Oscillator])>(before, after);
    let record: Vec<f64> = harness::samples(0..n).iter().map(|x| 6.0 * (x - 0.5)).collect();
    let mut bank: Vec<_> =
        (0..PERIODS).map(|k| Oscillator::with_period(0.05 * 1.04f64.powi(k as i32))).collect();
    let start = std::time::Instant::now();
    kernel(&record, &mut bank);
    harness::report(bank.iter().map(|oscillator| &oscillator.peak), start.elapsed());
}
