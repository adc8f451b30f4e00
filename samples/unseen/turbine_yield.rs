//! Estimates the energy and the wear of a wind turbine from a long record of the weather.
//! Each stage sweeps a record that outgrows the caches; fuse the stages into one loop.
#[path = "../kernels/harness.rs"]
mod harness;

struct Turbine {
    shear: f64,
    swept: f64,
    rated: f64,
    cut_in: f64,
}

impl Turbine {
    fn power(&self, speed: f64, density: f64) -> f64 {
        let free = 0.22 * self.swept * density * speed.powi(3);
        if speed < self.cut_in { 0.0 } else { free.min(self.rated) }
    }
}

struct Record {
    speed: Vec<f64>,
    density: Vec<f64>,
    wake: Vec<f64>,
    power: Vec<f64>,
}

#[inline(never)]
fn before(turbine: &Turbine, record: &mut Record) -> [f64; 3] {
    let Record { speed, density, wake, power } = record;
    // From the height of the mast to that of the hub.
    speed.iter_mut().for_each(|v| *v *= turbine.shear); // HOT
    for (v, loss) in speed.iter_mut().zip(wake.iter()) {
        *v *= 1.0 - 0.2 * loss; // HOT
    }
    for ((p, &v), &rho) in power.iter_mut().zip(speed.iter()).zip(density.iter()) {
        *p = turbine.power(v, rho); // HOT
    }
    let energy = power.iter().sum(); // HOT
    let thrust = speed.iter().zip(density.iter()).map(|(v, rho)| rho * v * v).sum(); // HOT
    let wear = power.iter().zip(wake.iter()).map(|(p, loss)| p * loss).sum(); // HOT
    [energy, thrust, wear]
}

#[inline(never)]
fn after(turbine: &Turbine, record: &mut Record) -> [f64; 3] {
    let Record { speed, density, wake, power } = record;
    let (mut energy, mut thrust, mut wear) = (0.0, 0.0, 0.0);
    for (((v, p), &rho), loss) in speed.iter_mut().zip(power).zip(density.iter()).zip(wake.iter()) {
        let hub = *v * turbine.shear * (1.0 - 0.2 * loss);
        let output = turbine.power(hub, rho);
        (*v, *p) = (hub, output);
        energy += output;
        thrust += rho * hub * hub;
        wear += output * loss;
    }
    [energy, thrust, wear]
}

fn main() {
    type Kernel = fn(&Turbine, &mut Record) -> [f64; 3];
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let between = |seed: usize, low: f64, high: f64| -> Vec<f64> {
        harness::samples(seed..seed + n).into_iter().map(|x| low + (high - low) * x).collect()
    };
    let mut record = Record {
        speed: between(0, 3.0, 14.0),
        density: between(11, 1.1, 1.3),
        wake: harness::samples(29..n + 29),
        power: vec![f64::NAN; n],
    };
    let turbine = Turbine { shear: 1.25, swept: 11.3, rated: 4200.0, cut_in: 3.0 };
    let start = std::time::Instant::now();
    let totals = kernel(&turbine, &mut record);
    harness::report(&totals, start.elapsed());
}
