// Tunes the beamlets of a radiotherapy plan one at a time, each against the dose error that the last left.
// The steps must stay in order and each walks a column; store the influence matrix transposed.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::Index;

/// Dose in a voxel from a beamlet, stored by voxel or by beamlet.
struct Influence<const BY_BEAMLET: bool> {
    voxels: usize,
    beamlets: usize,
    dose: Vec<f64>,
}

impl<const BY_BEAMLET: bool> Index<(usize, usize)> for Influence<BY_BEAMLET> {
    type Output = f64;
    fn index(&self, (voxel, beamlet): (usize, usize)) -> &f64 {
        let at = if BY_BEAMLET { beamlet * self.voxels + voxel } else { voxel * self.beamlets + beamlet };
        &self.dose[at]
    }
}

#[inline(always)]
fn tune<const T: bool>(influence: &Influence<T>, order: &[usize], error: &mut [f64]) {
    let mut weight = vec![1.0; influence.beamlets];
    for &b in order {
        let (mut slope, mut curvature) = (0.0, 1e-9);
        for (v, e) in error.iter().enumerate() {
            let dose = influence[(v, b)]; // HOT
            slope += dose * e;
            curvature += dose * dose;
        }
        // A beamlet cannot take dose away.
        let change = f64::max(-slope / curvature, -weight[b]);
        weight[b] += change;
        for (v, e) in error.iter_mut().enumerate() {
            *e += change * influence[(v, b)]; // HOT
        }
    }
}

#[inline(never)]
fn before(influence: &Influence<false>, order: &[usize], error: &mut [f64]) {
    tune(influence, order, error); // HOT
}

#[inline(never)]
fn after(influence: &Influence<true>, order: &[usize], error: &mut [f64]) {
    tune(influence, order, error);
}

fn main() {
    let (by_beamlet, n) = harness::parse_options(false, true);
    let beamlets = 1100;
    let influence = Influence { voxels: n, beamlets, dose: harness::samples(0..n * beamlets) };
    // The dose engine can write either order, so the copy is not timed.
    let mut dose = Vec::with_capacity(n * beamlets);
    for b in 0..beamlets {
        dose.extend((0..n).map(|v| influence[(v, b)]));
    }
    let transposed = Influence { voxels: n, beamlets, dose };
    let order: Vec<_> =
        harness::samples(0..beamlets).iter().map(|x| (x * beamlets as f64) as usize).collect();
    let mut error = harness::samples(7..n + 7);
    let start = std::time::Instant::now();
    if by_beamlet {
        after(&transposed, &order, &mut error);
    } else {
        before(&influence, &order, &mut error);
    }
    harness::report(&error, start.elapsed());
}
