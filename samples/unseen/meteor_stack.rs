//! Stacks a night of colour frames from a meteor camera, keeping each pixel's brightest value.
//! Each pixel visits every frame in turn; interchange the pixels and the frames.
#[path = "../kernels/harness.rs"]
mod harness;

type Colour = [f32; 3];

const FRAMES: usize = 7200;

struct Frame {
    gain: f32,
    pixels: Vec<Colour>,
}

impl Frame {
    fn exposed(&self, pixel: usize) -> Colour {
        self.pixels[pixel].map(|level| self.gain * level) // HOT
    }
}

fn brighter(a: Colour, b: Colour) -> Colour {
    std::array::from_fn(|band| if b[band] > a[band] { b[band] } else { a[band] })
}

#[inline(never)]
fn before(night: &[Frame], stack: &mut [Colour]) {
    for (pixel, peak) in stack.iter_mut().enumerate() {
        *peak = night.iter().map(|frame| frame.exposed(pixel)).fold(*peak, brighter); // HOT
    }
}

#[inline(never)]
fn after(night: &[Frame], stack: &mut [Colour]) {
    for frame in night {
        for (pixel, peak) in stack.iter_mut().enumerate() {
            *peak = brighter(*peak, frame.exposed(pixel));
        }
    }
}

type Kernel = fn(&[Frame], &mut [Colour]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let night: Vec<Frame> = (0..FRAMES)
        .map(|f| Frame {
            gain: 1.0 + (f % 97) as f32 / 100.0,
            pixels: harness::samples(f * n..(f + 1) * n)
                .iter()
                .map(|&s| [s as f32, 1.0 - s as f32, (s * s) as f32])
                .collect(),
        })
        .collect();
    let mut stack = vec![[0.0; 3]; n];
    let start = std::time::Instant::now();
    kernel(&night, &mut stack);
    let elapsed = start.elapsed();
    let levels: Vec<f64> = stack.iter().flatten().map(|&level| f64::from(level)).collect();
    harness::report(&levels, elapsed);
}
