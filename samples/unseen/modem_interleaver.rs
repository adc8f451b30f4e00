//! Undoes the block interleaver of a satellite modem and weights each soft bit by the strength of its burst.
//! Bursts come in as rows and codewords go out as rows, so one side is always strided; tile.
#[path = "../kernels/harness.rs"]
mod harness;

const TILE: usize = 16;

struct Frame {
    bursts: usize,
    burst_length: usize,
    soft_bits: Vec<f64>,
    noise: Vec<f64>,
}

impl Frame {
    fn received(bursts: usize, burst_length: usize) -> Self {
        let soft_bits = harness::samples(0..bursts * burst_length);
        let noise = harness::samples(3..3 + bursts).iter().map(|x| 0.2 + x).collect();
        Self { bursts, burst_length, soft_bits, noise }
    }

    /// What turns a soft bit of this burst into a log-likelihood ratio.
    fn confidence(&self, burst: usize) -> f64 {
        4.0 / self.noise[burst]
    }
}

#[inline(never)]
fn before(frame: &Frame, codewords: &mut [f64]) {
    let (bursts, length) = (frame.bursts, frame.burst_length);
    for burst in 0..bursts {
        let weight = frame.confidence(burst);
        for word in 0..length {
            let bit = frame.soft_bits[burst * length + word] - 0.5;
            codewords[word * bursts + burst] = (weight * bit).clamp(-8.0, 8.0); // HOT
        }
    }
}

#[inline(never)]
fn after(frame: &Frame, codewords: &mut [f64]) {
    let (bursts, length) = (frame.bursts, frame.burst_length);
    for first_word in (0..length).step_by(TILE) {
        for first_burst in (0..bursts).step_by(TILE) {
            for word in first_word..length.min(first_word + TILE) {
                for burst in first_burst..bursts.min(first_burst + TILE) {
                    let bit = frame.soft_bits[burst * length + word] - 0.5;
                    codewords[word * bursts + burst] = (frame.confidence(burst) * bit).clamp(-8.0, 8.0);
                }
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Frame, &mut [f64])>(before, after);
    let frame = Frame::received(n, n + n / 2);
    let mut codewords = vec![1.0; frame.soft_bits.len()];
    let start = std::time::Instant::now();
    kernel(&frame, &mut codewords);
    harness::report(&codewords, start.elapsed());
}
