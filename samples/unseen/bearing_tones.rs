// Tracks the fault tones of a bearing in a three-axis vibration record with Goertzel filters.
// Healthy: each axis is read with a stride and once for each tone, but from a window that stays in the L1.
#[path = "../kernels/harness.rs"]
mod harness;

const AXES: usize = 3;
const WINDOW: usize = 200;

fn tone_power(signal: impl Iterator<Item = f64>, coefficient: f64) -> f64 {
    let (a, b) = signal.fold((0.0, 0.0), |(a, b), x| (x + coefficient * a - b, a)); // HOT
    a * a + b * b - coefficient * a * b
}

#[inline(never)]
fn before(record: &[f64], coefficients: &[f64]) -> Vec<f64> {
    let mut powers = Vec::with_capacity(record.len() / WINDOW * coefficients.len());
    for window in record.chunks_exact(AXES * WINDOW) {
        for &coefficient in coefficients {
            for axis in 0..AXES {
                let signal = window.chunks_exact(AXES).map(|frame| frame[axis]); // HOT
                powers.push(tone_power(signal, coefficient));
            }
        }
    }
    powers
}

#[inline(never)]
fn after(record: &[f64], coefficients: &[f64]) -> Vec<f64> {
    before(record, coefficients)
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[f64], &[f64]) -> Vec<f64>>(before, after);
    let record = harness::samples(0..n * AXES * WINDOW);
    let coefficients: Vec<_> = (1..=24).map(|tone| 2.0 * (0.11 * f64::from(tone)).cos()).collect();
    let start = std::time::Instant::now();
    let powers = kernel(&record, &coefficients);
    harness::report(&powers, start.elapsed());
}
