//! Subtracts the blank from each well of a culture screen and integrates its growth curve from its own start.
//! The set-up and the ranking of each well hold the strided loop inside; distribute, so that it can turn.
#[path = "../kernels/harness.rs"]
mod harness;

const WELLS: usize = 1536;

struct Reading {
    hours: f64,
    blank: f64,
    density: Vec<f64>,
}

/// Returns the well with the largest area.
#[inline(never)]
fn before(readings: &mut [Reading], path: &[f64], area: &mut [f64]) -> usize {
    let (first, later) = readings.split_first_mut().unwrap();
    let mut best = 0;
    for well in 0..WELLS {
        let inoculum = first.density[well] - first.blank;
        area[well] = 0.0;
        for reading in later.iter_mut() {
            reading.density[well] -= reading.blank + inoculum; // HOT
            area[well] += reading.hours * reading.density[well]; // HOT
        }
        area[well] /= path[well];
        if area[well] > area[best] {
            best = well;
        }
    }
    best
}

#[inline(never)]
fn after(readings: &mut [Reading], path: &[f64], area: &mut [f64]) -> usize {
    let (first, later) = readings.split_first_mut().unwrap();
    let mut best = 0;
    let mut inoculum = [0.0; WELLS];
    for well in 0..WELLS {
        inoculum[well] = first.density[well] - first.blank;
        area[well] = 0.0;
    }
    for reading in later.iter_mut() {
        for well in 0..WELLS {
            reading.density[well] -= reading.blank + inoculum[well];
            area[well] += reading.hours * reading.density[well];
        }
    }
    for well in 0..WELLS {
        area[well] /= path[well];
        if area[well] > area[best] {
            best = well;
        }
    }
    best
}

fn main() {
    let (kernel, n) =
        harness::parse_options::<fn(&mut [Reading], &[f64], &mut [f64]) -> usize>(before, after);
    let mut readings: Vec<Reading> = (0..n)
        .map(|t| Reading {
            hours: 0.02 + 0.001 * (t % 5) as f64,
            blank: 0.01 * (t % 3) as f64,
            density: harness::samples(t * WELLS..(t + 1) * WELLS),
        })
        .collect();
    let path: Vec<f64> = harness::samples(9..9 + WELLS).iter().map(|s| 0.9 + 0.2 * s).collect();
    let mut area = vec![0.0; WELLS];
    let start = std::time::Instant::now();
    let best = kernel(&mut readings, &path, &mut area);
    let elapsed = start.elapsed();
    harness::report(area.iter().chain(&readings[n - 1].density).chain(&[best as f64]), elapsed);
}
