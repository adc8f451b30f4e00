// Moves a plasma's distribution from velocity-major to position-major order, with a drag term on the way.
// The source is read along rows and the target is written down columns; tile the loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct Plane {
    width: usize,
    data: Vec<f64>,
}

impl Plane {
    fn row(&self, r: usize) -> &[f64] {
        &self.data[r * self.width..][..self.width]
    }

    fn blend(&mut self, r: usize, c: usize, value: f64) {
        let cell = &mut self.data[r * self.width + c];
        *cell = 0.5 * (*cell + value); // HOT
    }
}

#[inline(never)]
fn before(by_speed: &Plane, drag: &[f64], by_place: &mut Plane) {
    for (v, d) in drag.iter().enumerate() {
        let keep = 1.0 - 0.1 * d;
        for (x, pair) in by_speed.row(v).windows(2).enumerate() {
            by_place.blend(x, v, keep * (pair[0] + d * (pair[1] - pair[0]))); // HOT
        }
    }
}

#[inline(never)]
fn after(by_speed: &Plane, drag: &[f64], by_place: &mut Plane) {
    const TILE: usize = 64;
    for x0 in (0..by_speed.width - 1).step_by(TILE) {
        let x1 = by_speed.width.min(x0 + TILE + 1);
        for (v, d) in drag.iter().enumerate() {
            let keep = 1.0 - 0.1 * d;
            for (x, pair) in by_speed.row(v)[x0..x1].windows(2).enumerate() {
                by_place.blend(x0 + x, v, keep * (pair[0] + d * (pair[1] - pair[0])));
            }
        }
    }
}

fn main() {
    const SPEEDS: usize = 1200;
    let (kernel, n) = harness::parse_options::<fn(&Plane, &[f64], &mut Plane)>(before, after);
    let by_speed = Plane { width: n + 1, data: harness::samples(0..SPEEDS * (n + 1)) };
    let mut by_place = Plane { width: SPEEDS, data: harness::samples(0..SPEEDS * n) };
    let drag = harness::samples(0..SPEEDS);
    let start = std::time::Instant::now();
    for _ in 0..2 {
        kernel(&by_speed, &drag, &mut by_place);
    }
    harness::report(&by_place.data, start.elapsed());
}
