//! Moves a solute one step along a chromatography column.
//! Fusing the loops is tempting but illegal: the second needs a flux that the first has yet to compute.
#[path = "../kernels/harness.rs"]
mod harness;

struct Packing {
    velocity: f64,
    capacity: f64,
}

impl Packing {
    /// The part of the solute that is not bound to the packing.
    fn mobile(&self, total: f64) -> f64 {
        total * (1.0 - self.capacity * (1.0 - 0.5 * total))
    }

    fn flux(&self, upstream: f64) -> f64 {
        self.velocity * self.mobile(upstream)
    }
}

#[inline(never)]
fn before(packing: &Packing, solute: &mut [f64], flux: &mut [f64]) {
    let plates = solute.len();
    for p in 1..plates - 1 {
        flux[p] = packing.flux(solute[p - 1]); // HOT
    }
    for p in 1..plates - 1 {
        solute[p] += flux[p] - flux[p + 1]; // HOT
    }
    solute[0] = 0.0;
    solute[plates - 1] = solute[plates - 2];
}

#[inline(never)]
fn after(packing: &Packing, solute: &mut [f64], flux: &mut [f64]) {
    let plates = solute.len();
    for p in 1..plates - 1 {
        flux[p] = packing.flux(solute[p - 1]);
        solute[p] += flux[p] - flux[p + 1];
    }
    solute[0] = 0.0;
    solute[plates - 1] = solute[plates - 2];
}

type Kernel = fn(&Packing, &mut [f64], &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let packing = Packing { velocity: 0.3, capacity: 0.4 };
    let mut solute = harness::samples(0..n);
    let mut flux = vec![0.1; n];
    let start = std::time::Instant::now();
    kernel(&packing, &mut solute, &mut flux);
    let elapsed = start.elapsed();
    harness::report(&solute, elapsed);
}
