//! Computes the stiffness of a plywood sheet from scans of a face veneer and a core laid across it.
//! The core is read by columns and the face by rows; tile the loops.
#[path = "../kernels/harness.rs"]
mod harness;

const TILE: usize = 16;

struct Veneer {
    side: usize,
    density: Vec<f64>,
}

impl Veneer {
    fn scan(side: usize, seed: usize) -> Self {
        Veneer { side, density: harness::samples(seed..seed + side * side) }
    }

    fn modulus(&self, along: usize, across: usize) -> f64 {
        4.0 + 14.0 * self.density[along * self.side + across]
    }
}

#[inline(never)]
fn before(face: &Veneer, core: &Veneer, sheet: &mut [f64]) {
    let n = face.side;
    for y in 0..n {
        for x in 0..n {
            let cross = core.modulus(x, y); // HOT
            sheet[y * n + x] = 0.9 * face.modulus(y, x) + 0.1 * cross;
        }
    }
}

#[inline(never)]
fn after(face: &Veneer, core: &Veneer, sheet: &mut [f64]) {
    let n = face.side;
    for y0 in (0..n).step_by(TILE) {
        for x0 in (0..n).step_by(TILE) {
            for y in y0..n.min(y0 + TILE) {
                for x in x0..n.min(x0 + TILE) {
                    let cross = core.modulus(x, y);
                    sheet[y * n + x] = 0.9 * face.modulus(y, x) + 0.1 * cross;
                }
            }
        }
    }
}

type Kernel = fn(&Veneer, &Veneer, &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let face = Veneer::scan(n, 0);
    let core = Veneer::scan(n, 31);
    let mut sheet = vec![1.0; n * n];
    let start = std::time::Instant::now();
    kernel(&face, &core, &mut sheet);
    let elapsed = start.elapsed();
    harness::report(&sheet, elapsed);
}
