//! Finds the displacement of a ship's hull from a scanned mesh, at several angles of heel.
//! The scanner wrote the triangles in no order, so their corners are scattered; sort them by first corner.
#[path = "../kernels/harness.rs"]
mod harness;

const GIRTH: usize = 800;
const HEELS: [f64; 3] = [0.0, 0.1, 0.2];

type Point = [f64; 3];
type Triangle = [u32; 3];

fn displacement(points: &[Point], triangles: &[Triangle], heel: f64) -> f64 {
    let mut volume = 0.0;
    for triangle in triangles {
        let [a, b, c] = triangle.map(|corner| points[corner as usize]); // HOT
        let plan_area = 0.5 * ((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])); // HOT
        let depth = (a[2] + b[2] + c[2] + heel * (a[1] + b[1] + c[1])) / 3.0; // HOT
        volume += plan_area * depth.max(0.0);
    }
    volume
}

#[inline(never)]
fn before(points: &[Point], scanned: &[Triangle]) -> [f64; 3] {
    HEELS.map(|heel| displacement(points, scanned, heel)) // HOT
}

#[inline(never)]
fn after(points: &[Point], sorted: &[Triangle]) -> [f64; 3] {
    HEELS.map(|heel| displacement(points, sorted, heel))
}

/// The triangles in the order of their first corners.
fn triangle(number: usize) -> Triangle {
    let (station, around) = (number / 2 / (GIRTH - 1), number / 2 % (GIRTH - 1));
    let (here, ahead) = ((station * GIRTH + around) as u32, ((station + 1) * GIRTH + around) as u32);
    if number % 2 == 0 { [here, ahead, ahead + 1] } else { [here, ahead + 1, here + 1] }
}

type Kernel = fn(&[Point], &[Triangle]) -> [f64; 3];

fn main() {
    let ((kernel, sorted), n) = harness::parse_options::<(Kernel, bool)>((before, false), (after, true));
    let points: Vec<Point> = harness::samples(0..n * GIRTH)
        .iter()
        .enumerate()
        .map(|(p, roughness)| {
            let across = 2.0 * (p % GIRTH) as f64 / GIRTH as f64 - 1.0;
            [0.01 * (p / GIRTH) as f64, across, 0.9 - across * across + 0.001 * roughness]
        })
        .collect();
    let count = 2 * (n - 1) * (GIRTH - 1);
    // A prime multiplier permutes the numbers.
    let triangles: Vec<Triangle> =
        (0..count).map(|t| triangle(if sorted { t } else { t * 2_654_435_761 % count })).collect();
    let start = std::time::Instant::now();
    let volumes = kernel(&points, &triangles);
    let elapsed = start.elapsed();
    harness::report(&volumes, elapsed);
}
