// Fills the pulse-height spectrum of each of a detector's eight rings from a list of events.
// Eight 4 MB spectra compete for the last cache and the TLB; distribute, to fill them one by one.
mod harness;

const BINS: usize = 500_000;

struct Ring {
    height: Vec<u32>,
    spectrum: Vec<f64>,
}

impl Ring {
    fn count(&mut self, event: usize, weight: f32) {
        self.spectrum[self.height[event] as usize] += f64::from(weight); // HOT
    }
}

#[inline(never)]
fn before(rings: &mut [Ring; 8], weights: &[f32]) {
    let [tracker, presampler, front, middle, back, hadronic, tail, muon] = rings;
    for (event, &weight) in weights.iter().enumerate() {
        tracker.count(event, weight); // HOT
        presampler.count(event, weight); // HOT
        front.count(event, weight); // HOT
        middle.count(event, weight); // HOT
        back.count(event, weight); // HOT
        hadronic.count(event, weight); // HOT
        tail.count(event, weight); // HOT
        muon.count(event, weight); // HOT
    }
}

#[inline(never)]
fn after(rings: &mut [Ring; 8], weights: &[f32]) {
    for ring in rings {
        for (event, &weight) in weights.iter().enumerate() {
            ring.count(event, weight);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut [Ring; 8], &[f32])>(before, after);
    let mut state = 1_u64;
    let mut digitise = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 33) % BINS as u64) as u32
    };
    let mut rings = std::array::from_fn(|_| Ring {
        height: (0..n).map(|_| digitise()).collect(),
        spectrum: vec![0.5; BINS],
    });
    let weights: Vec<_> = harness::samples(0..n).iter().map(|&w| w as f32).collect();
    let start = std::time::Instant::now();
    kernel(&mut rings, &weights);
    let elapsed = start.elapsed();
    harness::report(rings.iter().flat_map(|ring| ring.spectrum.iter()), elapsed);
}
