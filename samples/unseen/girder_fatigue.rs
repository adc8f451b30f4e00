// Accumulates fatigue damage and peak stress for each gauge on a girder, from interleaved records.
// An iterator steps through the whole log once for each gauge; interchange, to read record by record.
#[path = "../kernels/harness.rs"]
mod harness;

#[derive(Clone, Copy, Default)]
struct Wear {
    previous: f64,
    peak: f64,
    damage: f64,
}

impl Wear {
    fn record(self, stress: f64) -> Wear {
        let swing = (stress - self.previous).abs();
        let peak = if stress > self.peak { stress } else { self.peak };
        Wear { previous: stress, peak, damage: self.damage + swing * swing * swing }
    }
}

fn channel(log: &[f32], gauge: usize, gauges: usize) -> impl Iterator<Item = f64> + '_ {
    log[gauge..].iter().step_by(gauges).map(|&strain| f64::from(strain)) // HOT
}

#[inline(never)]
fn before(log: &[f32], modulus: &[f64], wear: &mut [Wear]) {
    let gauges = wear.len();
    for (gauge, (state, e)) in wear.iter_mut().zip(modulus).enumerate() {
        *state = channel(log, gauge, gauges).fold(*state, |w, strain| w.record(e * strain)); // HOT
    }
}

#[inline(never)]
fn after(log: &[f32], modulus: &[f64], wear: &mut [Wear]) {
    for record in log.chunks_exact(wear.len()) {
        for ((state, e), &strain) in wear.iter_mut().zip(modulus).zip(record) {
            *state = state.record(e * f64::from(strain));
        }
    }
}

fn main() {
    const GAUGES: usize = 360;
    let (kernel, n) = harness::parse_options::<fn(&[f32], &[f64], &mut [Wear])>(before, after);
    let log: Vec<f32> = harness::samples(0..n * GAUGES).iter().map(|&x| x as f32).collect();
    let modulus = harness::samples(1..GAUGES + 1);
    let mut wear = vec![Wear::default(); GAUGES];
    let start = std::time::Instant::now();
    kernel(&log, &modulus, &mut wear);
    harness::report(wear.iter().flat_map(|w| [&w.peak, &w.damage]), start.elapsed());
}
