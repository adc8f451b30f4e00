//! Finds how long a spike takes along each axon of a growing nerve, at several temperatures.
//! The axons grew in turns, so the segments of one are scattered over the heap; allocate them together.
#[path = "../kernels/harness.rs"]
mod harness;

const AXONS: usize = 2000;
const TEMPERATURES: [f64; 4] = [33.0, 35.0, 37.0, 39.0];

struct Segment {
    length: f64,
    diameter: f64,
    myelin: f64,
    parent: Option<Box<Segment>>,
}

#[derive(Default)]
struct Axon {
    tip: Option<Box<Segment>>,
}

impl Axon {
    fn grow(&mut self, noise: f64) {
        let (length, diameter, myelin) = (0.5 + noise, 2.0 - noise, noise * noise);
        self.tip = Some(Box::new(Segment { length, diameter, myelin, parent: self.tip.take() }));
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        std::iter::successors(self.tip.as_deref(), |s| s.parent.as_deref()) // HOT
    }

    #[inline(always)]
    fn delay(&self, celsius: f64) -> f64 {
        let warmth = 1.0 + 0.04 * (celsius - 37.0);
        self.segments().map(|s| s.length / (s.diameter * (warmth + 5.0 * s.myelin))).sum() // HOT
    }
}

#[inline(always)]
fn survey(nerve: &[Axon]) -> Vec<f64> {
    let mut delays = Vec::new();
    for celsius in TEMPERATURES {
        for axon in nerve {
            delays.push(axon.delay(celsius)); // HOT
        }
    }
    delays
}

#[inline(never)]
fn before(scattered: &[Axon]) -> Vec<f64> {
    survey(scattered) // HOT
}

#[inline(never)]
fn after(together: &[Axon]) -> Vec<f64> {
    survey(together)
}

fn main() {
    let (together, n) = harness::parse_options(false, true);
    let noise = harness::samples(0..n);
    let mut state = 1_u64;
    let mut events: Vec<(usize, f64)> = Vec::with_capacity(n);
    for x in noise {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        events.push(((state >> 33) as usize % AXONS, x));
    }
    let mut nerve: Vec<Axon> = std::iter::repeat_with(Axon::default).take(AXONS).collect();
    if together {
        let mut history = vec![Vec::new(); AXONS];
        events.iter().for_each(|&(axon, x)| history[axon].push(x));
        for (axon, growth) in nerve.iter_mut().zip(&history) {
            growth.iter().for_each(|&x| axon.grow(x));
        }
    } else {
        events.iter().for_each(|&(axon, x)| nerve[axon].grow(x));
    }
    let start = std::time::Instant::now();
    let delays = if together { after(&nerve) } else { before(&nerve) };
    harness::report(&delays, start.elapsed());
    // Dropping a long chain would recurse deeply.
    std::mem::forget(nerve);
}
