//! Sums the spring forces on the knots of a woven sail.
//! The knots are numbered in no order, so the ends of the springs are scattered; number them along the weave.
#[path = "harness.rs"]
mod harness;

type Vector = [f64; 3];

struct Spring {
    ends: [u32; 2],
    stiffness: f32,
}

struct Sail {
    position: Vec<Vector>,
    force: Vec<Vector>,
    springs: Vec<Spring>,
}

impl Sail {
    fn weave(side: usize, number: &[u32]) -> Self {
        let knots = side * side;
        let mut position = vec![[0.0; 3]; knots];
        let mut springs = Vec::with_capacity(2 * knots);
        for (k, belly) in harness::samples(0..knots).into_iter().enumerate() {
            position[number[k] as usize] = [(k % side) as f64, (k / side) as f64, 0.3 * belly];
            if k % side > 0 {
                springs.push(Spring { ends: [number[k - 1], number[k]], stiffness: 9.0 });
            }
            if k >= side {
                springs.push(Spring { ends: [number[k - side], number[k]], stiffness: 4.0 });
            }
        }
        Self { position, force: vec![[0.0, 0.0, 0.1]; knots], springs }
    }

    #[inline(always)]
    fn pull(&mut self) {
        for s in 0..self.springs.len() {
            let [a, b] = self.springs[s].ends.map(|knot| knot as usize);
            let (p, q) = (self.position[a], self.position[b]); // HOT
            let d = [q[0] - p[0], q[1] - p[1], q[2] - p[2]];
            let tension =
                f64::from(self.springs[s].stiffness) * (d[0] * d[0] + d[1] * d[1] + d[2] * d[2] - 1.0);
            for axis in 0..3 {
                self.force[a][axis] += tension * d[axis]; // HOT
                self.force[b][axis] -= tension * d[axis]; // HOT
            }
        }
    }
}

#[inline(never)]
fn before(sail: &mut Sail) {
    sail.pull(); // HOT
}

#[inline(never)]
fn after(renumbered: &mut Sail) {
    renumbered.pull();
}

fn shuffle(numbers: &mut [u32]) {
    let mut state = 1u64;
    for k in (1..numbers.len()).rev() {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        numbers.swap(k, (state >> 33) as usize % (k + 1));
    }
}

fn main() {
    let ((kernel, scattered), side) =
        harness::parse_options::<(fn(&mut Sail), bool)>((before, true), (after, false));
    let mut number: Vec<u32> = (0..(side * side) as u32).collect();
    if scattered {
        shuffle(&mut number);
    }
    let mut sail = Sail::weave(side, &number);
    let start = std::time::Instant::now();
    kernel(&mut sail);
    harness::report(number.iter().map(|&knot| &sail.force[knot as usize][2]), start.elapsed());
}
