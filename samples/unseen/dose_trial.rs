//! Steps the virtual patients of a drug trial through an hour of absorption, distribution and clearance.
//! Each transfer is a loop over all the patients; fuse the loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct Rates {
    absorption: f64,
    uptake: f64,
    release: f64,
    clearance: f64,
}

struct Cohort {
    gut: Vec<f64>,
    plasma: Vec<f64>,
    tissue: Vec<f64>,
    exposure: Vec<f64>,
}

impl Cohort {
    fn dosed(patients: usize) -> Self {
        let draw = |seed| harness::samples(seed..seed + patients);
        Self { gut: draw(0), plasma: draw(5), tissue: draw(41), exposure: draw(97) }
    }

    fn compartments(&mut self) -> [&mut [f64]; 4] {
        let n = self.gut.len();
        [&mut self.gut[..n], &mut self.plasma[..n], &mut self.tissue[..n], &mut self.exposure[..n]]
    }
}

#[inline(never)]
fn before(cohort: &mut Cohort, k: &Rates) {
    let [gut, plasma, tissue, exposure] = cohort.compartments();
    let n = gut.len();
    for p in 0..n {
        plasma[p] += k.absorption * gut[p]; // HOT
    }
    for p in 0..n {
        gut[p] *= 1.0 - k.absorption; // HOT
    }
    for p in 0..n {
        let moved = k.uptake * plasma[p] - k.release * tissue[p]; // HOT
        plasma[p] -= moved;
        tissue[p] += moved;
    }
    for p in 0..n {
        plasma[p] *= 1.0 - k.clearance; // HOT
    }
    for p in 0..n {
        exposure[p] += plasma[p] + 0.3 * tissue[p]; // HOT
    }
}

#[inline(never)]
fn after(cohort: &mut Cohort, k: &Rates) {
    let [gut, plasma, tissue, exposure] = cohort.compartments();
    for p in 0..gut.len() {
        let absorbed = plasma[p] + k.absorption * gut[p];
        gut[p] *= 1.0 - k.absorption;
        let moved = k.uptake * absorbed - k.release * tissue[p];
        tissue[p] += moved;
        plasma[p] = (absorbed - moved) * (1.0 - k.clearance);
        exposure[p] += plasma[p] + 0.3 * tissue[p];
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Cohort, &Rates)>(before, after);
    let mut cohort = Cohort::dosed(n);
    let rates = Rates { absorption: 0.4, uptake: 0.12, release: 0.05, clearance: 0.09 };
    let start = std::time::Instant::now();
    kernel(&mut cohort, &rates);
    harness::report(&cohort.exposure, start.elapsed());
}
