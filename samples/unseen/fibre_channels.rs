//! Mixes the power of the wavelength channels in an optical fibre by Raman scattering, span after span.
//! The channels' records are 8 KiB apart, so one time slot of all of them shares a cache set; pad the records.
#[path = "../kernels/harness.rs"]
mod harness;

const CHANNELS: usize = 80;
const SLOTS: usize = 1024;

struct Link<const PITCH: usize> {
    power: Vec<[f64; PITCH]>,
    detuning: [f64; CHANNELS],
}

impl<const PITCH: usize> Link<PITCH> {
    fn launch() -> Self {
        let mut power = vec![[0.0; PITCH]; CHANNELS];
        for (c, record) in power.iter_mut().enumerate() {
            record[..SLOTS].copy_from_slice(&harness::samples(c * SLOTS..(c + 1) * SLOTS));
        }
        Self { power, detuning: std::array::from_fn(|c| c as f64 / CHANNELS as f64 - 0.5) }
    }

    /// The gain is linear in the spacing of two channels, so two moments of the spectrum are enough.
    #[inline(always)]
    fn cross_span(&mut self, gain: f64) {
        for slot in 0..SLOTS {
            let (mut total, mut moment) = (0.0, 0.0);
            for c in 0..CHANNELS {
                total += self.power[c][slot]; // HOT
                moment += self.detuning[c] * self.power[c][slot];
            }
            for c in 0..CHANNELS {
                self.power[c][slot] *= 1.0 + gain * (moment - self.detuning[c] * total); // HOT
            }
        }
    }
}

#[inline(never)]
fn before(link: &mut Link<SLOTS>, spans: usize) {
    for _ in 0..spans {
        link.cross_span(2e-4); // HOT
    }
}

#[inline(never)]
fn after(link: &mut Link<{ SLOTS + 8 }>, spans: usize) {
    for _ in 0..spans {
        link.cross_span(2e-4);
    }
}

fn transmit<const PITCH: usize>(kernel: fn(&mut Link<PITCH>, usize), spans: usize) {
    let mut link = Link::launch();
    let start = std::time::Instant::now();
    std::hint::black_box(kernel)(&mut link, spans);
    harness::report(link.power.iter().flat_map(|record| &record[..SLOTS]), start.elapsed());
}

fn main() {
    match harness::parse_options(false, true) {
        (false, spans) => transmit(before, spans),
        (true, spans) => transmit(after, spans),
    }
}
