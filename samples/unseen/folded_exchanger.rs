//! Heats the fluid in a tube that is folded in two, then lets each segment warm the wall opposite.
//! Fusion is tempting but illegal: the first half would see its opposites before they are heated.
#[path = "../kernels/harness.rs"]
mod harness;

struct Tube {
    fluid: Vec<f64>,
    wall: Vec<f64>,
}

impl Tube {
    fn heat(&mut self, segment: usize, power: f64) {
        self.fluid[segment] += 0.3 * power + 0.1 * (self.wall[segment] - self.fluid[segment]); // HOT
    }

    fn conduct(&mut self, segment: usize) {
        let opposite = self.fluid.len() - 1 - segment;
        self.wall[segment] += 0.2 * (self.fluid[opposite] - self.wall[segment]); // HOT
    }
}

#[inline(never)]
fn before(tube: &mut Tube, burner: &[f64]) {
    for (segment, &power) in burner.iter().enumerate() {
        tube.heat(segment, power); // HOT
    }
    for segment in 0..burner.len() {
        tube.conduct(segment); // HOT
    }
}

#[inline(never)]
fn after(tube: &mut Tube, burner: &[f64]) {
    for (segment, &power) in burner.iter().enumerate() {
        tube.heat(segment, power);
        tube.conduct(segment);
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Tube, &[f64])>(before, after);
    let mut tube = Tube { fluid: harness::samples(0..n), wall: harness::samples(n..2 * n) };
    let burner = harness::samples(2 * n..3 * n);
    let start = std::time::Instant::now();
    kernel(&mut tube, &burner);
    let elapsed = start.elapsed();
    harness::report(&tube.wall, elapsed);
}
