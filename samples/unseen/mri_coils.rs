//! Combines the images from the receiver coils of a scanner, weighted by their noise.
//! Each voxel visits every coil's image in turn; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

const COILS: usize = 32;

struct Scan {
    voxels: usize,
    signal: Vec<f64>,
    weight: [f64; COILS],
}

impl Scan {
    fn power(&self, coil: usize, voxel: usize) -> f64 {
        let at = 2 * (coil * self.voxels + voxel);
        let (re, im) = (self.signal[at], self.signal[at + 1]);
        self.weight[coil] * (re * re + im * im)
    }
}

#[inline(never)]
fn before(scan: &Scan, image: &mut [f64]) {
    for v in 0..scan.voxels {
        let mut total = 0.0;
        for c in 0..COILS {
            total += scan.power(c, v); // HOT
        }
        image[v] = total.sqrt();
    }
}

#[inline(never)]
fn after(scan: &Scan, image: &mut [f64]) {
    image.fill(0.0);
    for c in 0..COILS {
        for v in 0..scan.voxels {
            image[v] += scan.power(c, v);
        }
    }
    for v in 0..scan.voxels {
        image[v] = image[v].sqrt();
    }
}

type Kernel = fn(&Scan, &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let scan = Scan {
        voxels: n,
        signal: harness::samples(0..2 * COILS * n),
        weight: std::array::from_fn(|c| 1.0 / (1.0 + 0.05 * c as f64)),
    };
    let mut image = vec![1.0; n];
    let start = std::time::Instant::now();
    kernel(&scan, &mut image);
    let elapsed = start.elapsed();
    harness::report(&image, elapsed);
}
