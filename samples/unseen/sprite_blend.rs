// Blends a sprite onto a canvas at an offset, clipped to the canvas.
// The inner loop runs down the columns of both images; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct Image {
    side: usize,
    data: Vec<f64>,
}

impl Image {
    fn get(&self, x: usize, y: usize) -> f64 {
        self.data[y * self.side + x] // HOT
    }

    fn blend(&mut self, x: usize, y: usize, ink: f64) {
        let p = &mut self.data[y * self.side + x]; // HOT
        *p += 0.25 * (ink - *p); // HOT
    }
}

#[inline(never)]
fn before(canvas: &mut Image, sprite: &Image, at: usize) {
    let end = canvas.side.min(at + sprite.side);
    for x in at..end {
        for y in at..end {
            canvas.blend(x, y, sprite.get(x - at, y - at)); // HOT
        }
    }
}

#[inline(never)]
fn after(canvas: &mut Image, sprite: &Image, at: usize) {
    let end = canvas.side.min(at + sprite.side);
    for y in at..end {
        for x in at..end {
            canvas.blend(x, y, sprite.get(x - at, y - at));
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Image, &Image, usize)>(before, after);
    let mut canvas = Image { side: n, data: harness::samples(0..n * n) };
    let sprite = Image { side: n, data: harness::samples(9..n * n + 9) };
    let start = std::time::Instant::now();
    for _ in 0..7 {
        kernel(&mut canvas, &sprite, 5);
    }
    harness::report(&canvas.data, start.elapsed());
}
