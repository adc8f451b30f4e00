//! Corrects a lidar sweep for the car's motion, levels it, and finds its highest and its brightest return.
//! Each stage walks the whole cloud again; fuse the four loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct Return {
    position: [f64; 3],
    normal: [f64; 3],
    time: f64,
    intensity: f64,
}

struct Motion {
    speed: f64,
    pitch: f64,
}

impl Return {
    fn deskew(&mut self, motion: &Motion) {
        self.position[0] += motion.speed * self.time; // HOT
    }

    fn level(&mut self, motion: &Motion) {
        self.position[2] -= motion.pitch * self.position[0]; // HOT
    }

    fn reflectance(&self) -> f64 {
        self.intensity * (2.0 - self.normal[0]) // HOT
    }
}

fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

#[inline(never)]
fn before(cloud: &mut [Return], motion: &Motion) -> [f64; 2] {
    cloud.iter_mut().for_each(|point| point.deskew(motion)); // HOT
    cloud.iter_mut().for_each(|point| point.level(motion)); // HOT
    let highest = cloud.iter().map(|point| point.position[2]).fold(0.0, larger); // HOT
    let brightest = cloud.iter().map(Return::reflectance).fold(0.0, larger); // HOT
    [highest, brightest]
}

#[inline(never)]
fn after(cloud: &mut [Return], motion: &Motion) -> [f64; 2] {
    let (mut highest, mut brightest) = (0.0, 0.0);
    for point in cloud {
        point.deskew(motion);
        point.level(motion);
        highest = larger(highest, point.position[2]);
        brightest = larger(brightest, point.reflectance());
    }
    [highest, brightest]
}

type Kernel = fn(&mut [Return], &Motion) -> [f64; 2];

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let mut cloud: Vec<Return> = harness::samples(0..n + 2)
        .windows(3)
        .map(|s| Return {
            position: [s[0], s[1], s[2]],
            normal: [s[1], 0.0, s[0]],
            time: s[2],
            intensity: s[0],
        })
        .collect();
    let start = std::time::Instant::now();
    let extremes = kernel(&mut cloud, &Motion { speed: 1.4, pitch: 0.02 });
    let elapsed = start.elapsed();
    harness::report(cloud.iter().map(|point| &point.position[2]).chain(&extremes), elapsed);
}
