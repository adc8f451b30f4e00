//! Grows a coat pattern from two chemicals that react and diffuse on a small patch of skin.
//! Nothing is wrong: the rows are read in order and the patch stays in the cache.
#[path = "../kernels/harness.rs"]
mod harness;

const STEPS: usize = 160;
const FEED: f64 = 0.035;
const DECAY: f64 = 0.062;

#[derive(Clone)]
struct Skin {
    side: usize,
    substrate: Vec<f64>,
    pigment: Vec<f64>,
}

fn laplacian(field: &[f64], at: usize, side: usize) -> f64 {
    field[at - side] + field[at - 1] + field[at + 1] + field[at + side] - 4.0 * field[at] // HOT
}

impl Skin {
    /// The rim keeps its values.
    #[inline(always)]
    fn react_into(&self, next: &mut Skin) {
        let side = self.side;
        for row in 1..side - 1 {
            for col in 1..side - 1 {
                let at = row * side + col;
                let (u, v) = (self.substrate[at], self.pigment[at]);
                let made = u * v * v;
                next.substrate[at] =
                    u + 0.16 * laplacian(&self.substrate, at, side) - made + FEED * (1.0 - u);
                next.pigment[at] = v + 0.08 * laplacian(&self.pigment, at, side) + made - (FEED + DECAY) * v;
            }
        }
    }
}

#[inline(never)]
fn before(skin: &mut Skin) {
    let mut next = skin.clone();
    for _ in 0..STEPS {
        skin.react_into(&mut next);
        std::mem::swap(skin, &mut next);
    }
}

#[inline(never)]
fn after(skin: &mut Skin) {
    let mut next = skin.clone();
    for _ in 0..STEPS {
        skin.react_into(&mut next);
        std::mem::swap(skin, &mut next);
    }
}

fn main() {
    let (kernel, side) = harness::parse_options::<fn(&mut Skin)>(before, after);
    let pigment = harness::samples(0..side * side).iter().map(|x| 0.5 * x).collect();
    let mut skin = Skin { side, substrate: vec![0.5; side * side], pigment };
    let start = std::time::Instant::now();
    kernel(&mut skin);
    harness::report(&skin.pigment, start.elapsed());
}
