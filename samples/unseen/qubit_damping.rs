// Advances the phase of the amplitudes of a quantum register by three shears, then damps them.
// Five short routines each sweep vectors that are larger than the caches; fuse them into one sweep.
#[path = "../kernels/harness.rs"]
mod harness;

fn scale(x: &mut [f64], factor: f64) {
    x.iter_mut().for_each(|a| *a *= factor); // HOT
}

fn add_scaled(x: &mut [f64], factor: f64, y: &[f64]) {
    x.iter_mut().zip(y).for_each(|(a, b)| *a += factor * b); // HOT
}

#[inline(never)]
fn before(re: &mut [f64], im: &mut [f64], angle: f64, keep: f64) {
    add_scaled(re, -0.5 * angle, im); // HOT
    add_scaled(im, angle, re); // HOT
    add_scaled(re, -0.5 * angle, im); // HOT
    scale(im, keep); // HOT
    scale(re, keep); // HOT
}

#[inline(never)]
fn after(re: &mut [f64], im: &mut [f64], angle: f64, keep: f64) {
    for (a, b) in re.iter_mut().zip(im) {
        *a += -0.5 * angle * *b;
        *b += angle * *a;
        *a += -0.5 * angle * *b;
        *b *= keep;
        *a *= keep;
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut [f64], &mut [f64], f64, f64)>(before, after);
    let (mut re, mut im) = (harness::samples(0..n), harness::samples(n..2 * n));
    let start = std::time::Instant::now();
    for step in 1..=4 {
        kernel(&mut re, &mut im, 0.05 * f64::from(step), 0.999);
    }
    harness::report(re.iter().chain(&im), start.elapsed());
}
