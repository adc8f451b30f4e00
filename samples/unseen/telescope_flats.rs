// Combines exposures into a flat field: the mean of each pixel without its darkest and brightest value.
// An iterator steps through the stack a whole exposure at a time; interchange, with a summary for each pixel.
#[path = "../kernels/harness.rs"]
mod harness;

struct Stack {
    pixels: usize,
    counts: Vec<f64>,
    gain: Vec<f64>,
}

impl Stack {
    fn pixel(&self, p: usize) -> impl Iterator<Item = f64> + '_ {
        let raw = self.counts[p..].iter().step_by(self.pixels);
        raw.zip(&self.gain).map(|(count, gain)| count * gain) // HOT
    }
}

#[derive(Clone, Copy)]
struct Summary {
    sum: f64,
    low: f64,
    high: f64,
}

impl Summary {
    const EMPTY: Self = Self { sum: 0.0, low: f64::MAX, high: f64::MIN };

    fn with(self, x: f64) -> Self {
        Self {
            sum: self.sum + x,
            low: if x < self.low { x } else { self.low },
            high: if x > self.high { x } else { self.high },
        }
    }

    fn trimmed_mean(self, count: usize) -> f64 {
        (self.sum - self.low - self.high) / (count - 2) as f64
    }
}

#[inline(never)]
fn before(stack: &Stack) -> Vec<f64> {
    (0..stack.pixels)
        .map(|p| stack.pixel(p).fold(Summary::EMPTY, Summary::with)) // HOT
        .map(|summary| summary.trimmed_mean(stack.gain.len()))
        .collect()
}

#[inline(never)]
fn after(stack: &Stack) -> Vec<f64> {
    let mut summaries = vec![Summary::EMPTY; stack.pixels];
    for (exposure, gain) in stack.counts.chunks(stack.pixels).zip(&stack.gain) {
        for (summary, count) in summaries.iter_mut().zip(exposure) {
            *summary = summary.with(count * gain);
        }
    }
    summaries.iter().map(|summary| summary.trimmed_mean(stack.gain.len())).collect()
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Stack) -> Vec<f64>>(before, after);
    let pixels = 90 * 70;
    let stack = Stack { pixels, counts: harness::samples(0..n * pixels), gain: harness::samples(1..n + 1) };
    let start = std::time::Instant::now();
    let flat = kernel(&stack);
    harness::report(&flat, start.elapsed());
}
