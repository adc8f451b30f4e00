//! Splits the frames of a strain logger into one trace for each gauge, and finds the roughness of each block.
//! The traces are 1024 samples apart, so the writes of a frame compete for one cache set; pad the traces.
#[path = "../kernels/harness.rs"]
mod harness;

const GAUGES: usize = 96;
const BLOCK: usize = 1024;

struct Traces {
    samples: Vec<f32>,
    pitch: usize,
    filled: usize,
}

impl Traces {
    fn push(&mut self, frame: &[i16], gain: &[f32]) {
        for (gauge, (&count, gain)) in frame.iter().zip(gain).enumerate() {
            self.samples[gauge * self.pitch + self.filled] = gain * f32::from(count); // HOT
        }
        self.filled += 1;
    }

    fn trace(&self, gauge: usize) -> &[f32] {
        &self.samples[gauge * self.pitch..][..self.filled]
    }
}

fn roughness(trace: &[f32]) -> f32 {
    let mut lanes = [0.0; 8];
    for (now, later) in trace.chunks_exact(8).zip(trace[8..].chunks_exact(8)) {
        for lane in 0..8 {
            lanes[lane] += (later[lane] - now[lane]).abs();
        }
    }
    lanes.iter().sum()
}

fn monitor(pitch: usize, stream: &[i16], gain: &[f32], wear: &mut [f64]) {
    let mut traces = Traces { samples: vec![0.0; GAUGES * pitch], pitch, filled: 0 };
    for frame in stream.chunks_exact(GAUGES) {
        traces.push(frame, gain); // HOT
        if traces.filled == BLOCK {
            for (gauge, wear) in wear.iter_mut().enumerate() {
                *wear += f64::from(roughness(traces.trace(gauge)));
            }
            traces.filled = 0;
        }
    }
}

#[inline(never)]
fn before(stream: &[i16], gain: &[f32], wear: &mut [f64]) {
    monitor(BLOCK, stream, gain, wear); // HOT
}

#[inline(never)]
fn after(stream: &[i16], gain: &[f32], wear: &mut [f64]) {
    monitor(BLOCK + 16, stream, gain, wear);
}

fn main() {
    let (kernel, blocks) = harness::parse_options::<fn(&[i16], &[f32], &mut [f64])>(before, after);
    let stream: Vec<i16> =
        (0..blocks * BLOCK * GAUGES).map(|i| ((i as u32).wrapping_mul(2_654_435_761) >> 20) as i16).collect();
    let gain: Vec<f32> = harness::samples(1..1 + GAUGES).iter().map(|&s| 1e-3 * (1.0 + s as f32)).collect();
    let mut wear = vec![0.0; GAUGES];
    let start = std::time::Instant::now();
    kernel(&stream, &gain, &mut wear);
    let elapsed = start.elapsed();
    harness::report(&wear, elapsed);
}
