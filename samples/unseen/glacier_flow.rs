//! Integrates the shear of a glacier from its bed upwards to get the speed of each layer and the ice flux.
//! The sliding and the flux around each column's loop block a better order; distribute, then interchange.
#[path = "../kernels/harness.rs"]
mod harness;

const LAYERS: usize = 150;

struct Glacier {
    slope: Vec<f64>,
    /// One row for each layer, from the bed up.
    softness: Vec<Vec<f64>>,
    speed: Vec<Vec<f64>>,
    flux: Vec<f64>,
}

fn sliding(slope: f64) -> f64 {
    slope * slope / (0.2 + slope)
}

fn shear(layer: usize, slope: f64) -> f64 {
    (LAYERS - layer) as f64 * 1e-3 * slope
}

#[inline(never)]
fn before(ice: &mut Glacier) {
    for (x, &slope) in ice.slope.iter().enumerate() {
        ice.speed[0][x] = sliding(slope);
        for z in 1..LAYERS {
            let gain = ice.softness[z][x] * shear(z, slope); // HOT
            ice.speed[z][x] = ice.speed[z - 1][x] + gain; // HOT
        }
        ice.flux[x] = 0.2 * ice.speed[0][x] + 0.8 * ice.speed[LAYERS - 1][x];
    }
}

#[inline(never)]
fn after(ice: &mut Glacier) {
    for (x, &slope) in ice.slope.iter().enumerate() {
        ice.speed[0][x] = sliding(slope);
    }
    for z in 1..LAYERS {
        for (x, &slope) in ice.slope.iter().enumerate() {
            let gain = ice.softness[z][x] * shear(z, slope);
            ice.speed[z][x] = ice.speed[z - 1][x] + gain;
        }
    }
    for x in 0..ice.slope.len() {
        ice.flux[x] = 0.2 * ice.speed[0][x] + 0.8 * ice.speed[LAYERS - 1][x];
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Glacier)>(before, after);
    let layers = || (0..LAYERS).map(|z| harness::samples(z * n..(z + 1) * n)).collect();
    let mut ice = Glacier {
        slope: harness::samples(3..n + 3),
        softness: layers(),
        speed: layers(),
        flux: vec![1.0; n],
    };
    let start = std::time::Instant::now();
    kernel(&mut ice);
    let elapsed = start.elapsed();
    harness::report(&ice.flux, elapsed);
}
