//! Sounds the strings of a piano as delay lines that all meet at one bridge, a sample at a time.
//! Rings of 1024 samples put every string's write head in the same cache set; pad the rings.
#[path = "../kernels/harness.rs"]
mod harness;

const STRINGS: usize = 88;
const RING: usize = 1024;

struct Piano<const PITCH: usize> {
    rings: Vec<[f32; PITCH]>,
    delay: [usize; STRINGS],
}

impl<const PITCH: usize> Piano<PITCH> {
    fn new() -> Self {
        let delay = std::array::from_fn(|string| (1000.0 * 0.944_f64.powi(string as i32)) as usize);
        Self { rings: vec![[0.0; PITCH]; STRINGS], delay }
    }

    /// Feeds the bridge's motion to every string, and returns the force of the strings on the bridge.
    fn tick(&mut self, clock: usize, bridge: f32) -> f32 {
        let mut force = 0.0;
        for (ring, delay) in self.rings.iter_mut().zip(&self.delay) {
            let arriving = ring[clock.wrapping_sub(*delay) % RING]; // HOT
            ring[clock % RING] = bridge - 0.98 * arriving; // HOT
            force += arriving;
        }
        force
    }

    fn play(&mut self, hammer: &[f64], sound: &mut [f64]) {
        let mut force = 0.0;
        for (clock, (blow, out)) in hammer.iter().zip(sound).enumerate() {
            force = self.tick(clock, *blow as f32 - 0.5 + 0.0001 * force); // HOT
            *out = f64::from(force);
        }
    }
}

#[inline(never)]
fn before(hammer: &[f64], sound: &mut [f64]) {
    Piano::<RING>::new().play(hammer, sound); // HOT
}

#[inline(never)]
fn after(hammer: &[f64], sound: &mut [f64]) {
    Piano::<{ RING + 16 }>::new().play(hammer, sound);
}

type Kernel = fn(&[f64], &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let (hammer, mut sound) = (harness::samples(0..n), vec![1.0; n]);
    let start = std::time::Instant::now();
    kernel(&hammer, &mut sound);
    let elapsed = start.elapsed();
    harness::report(&sound, elapsed);
}
