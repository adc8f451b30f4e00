//! Builds a star's spectrum shell by shell, blending the opacities of the two nearest tabulated temperatures.
//! The table has a row for each wavelength, but a shell reads two columns; store it transposed.
#[path = "../kernels/harness.rs"]
mod harness;

const TEMPERATURES: usize = 1500;
const SHELLS: usize = 1200;

/// The tabulated temperature below that of the gas, and the weight of the one above.
fn bracket(heat: f64) -> (usize, f64) {
    let place = heat * (TEMPERATURES - 1) as f64;
    (place as usize, place.fract())
}

/// The light that leaves a shell of gas.
fn transfer(entering: f64, opacity: f64, glow: f64) -> f64 {
    entering + 0.01 * opacity * (glow - entering)
}

#[inline(never)]
fn before(table: &[f64], shells: &[f64], spectrum: &mut [f64]) {
    for &heat in shells {
        let (t, weight) = bracket(heat);
        for (light, row) in spectrum.iter_mut().zip(table.chunks_exact(TEMPERATURES)) {
            let opacity = row[t] + weight * (row[t + 1] - row[t]); // HOT
            *light = transfer(*light, opacity, heat);
        }
    }
}

#[inline(never)]
fn after(table: &[f64], shells: &[f64], spectrum: &mut [f64]) {
    let n = spectrum.len();
    for &heat in shells {
        let (t, weight) = bracket(heat);
        let (cool, warm) = table[t * n..(t + 2) * n].split_at(n);
        for (light, (cool, warm)) in spectrum.iter_mut().zip(cool.iter().zip(warm)) {
            *light = transfer(*light, cool + weight * (warm - cool), heat);
        }
    }
}

type Kernel = fn(&[f64], &[f64], &mut [f64]);

fn main() {
    let ((kernel, transposed), n) = harness::parse_options::<(Kernel, bool)>((before, false), (after, true));
    let opacity = |wave: usize, t: usize| ((wave * 37 + t * 101) % 1024) as f64 / 1024.0;
    let table: Vec<f64> = (0..n * TEMPERATURES)
        .map(|i| if transposed { opacity(i % n, i / n) } else { opacity(i / TEMPERATURES, i % TEMPERATURES) })
        .collect();
    let shells = harness::samples(0..SHELLS);
    let mut spectrum = harness::samples(0..n);
    let start = std::time::Instant::now();
    kernel(&table, &shells, &mut spectrum);
    let elapsed = start.elapsed();
    harness::report(&spectrum, elapsed);
}
