//! Finds how closely each pixel of an airborne hyperspectral image matches the spectrum of a crop.
//! The image is stored band by band but read pixel by pixel; make the band the outermost loop.
#[path = "../kernels/harness.rs"]
mod harness;

const BANDS: usize = 425;
/// The detectors at each end of a line are masked.
const MARGIN: usize = 2;

struct Cube {
    lines: usize,
    width: usize,
    radiance: Vec<f64>,
}

struct Band {
    index: usize,
    haze: f64,
    crop: f64,
}

#[derive(Clone, Copy, Default)]
struct Match {
    dot: f64,
    norm: f64,
}

impl Match {
    fn add(&mut self, band: &Band, radiance: f64) {
        let reflected = radiance - band.haze;
        self.dot += reflected * band.crop;
        self.norm += reflected * reflected;
    }

    fn score(self) -> f64 {
        if self.norm > 0.0 { self.dot / self.norm.sqrt() } else { 0.0 }
    }
}

impl Cube {
    fn get(&self, band: usize, line: usize, x: usize) -> f64 {
        self.radiance[(band * self.lines + line) * self.width + x] // HOT
    }
}

#[inline(never)]
fn before(cube: &Cube, bands: &[Band], map: &mut [f64]) {
    for line in 0..cube.lines {
        for x in MARGIN..cube.width - MARGIN {
            let mut found = Match::default();
            for band in bands {
                found.add(band, cube.get(band.index, line, x)); // HOT
            }
            map[line * cube.width + x] = found.score();
        }
    }
}

#[inline(never)]
fn after(cube: &Cube, bands: &[Band], map: &mut [f64]) {
    let mut found = vec![Match::default(); map.len()];
    for band in bands {
        for (line, row) in found.chunks_exact_mut(cube.width).enumerate() {
            for x in MARGIN..cube.width - MARGIN {
                row[x].add(band, cube.get(band.index, line, x));
            }
        }
    }
    for (score, found) in map.iter_mut().zip(found) {
        *score = found.score();
    }
}

fn main() {
    type Kernel = fn(&Cube, &[Band], &mut [f64]);
    let (kernel, lines) = harness::parse_options::<Kernel>(before, after);
    let width = 1024;
    let cube = Cube { lines, width, radiance: harness::samples(0..BANDS * lines * width) };
    let crop = harness::samples(3..BANDS + 3);
    // Water vapour blanks out some bands.
    let bands: Vec<_> = (0..BANDS)
        .filter(|b| !(195..212).contains(b) && !(285..315).contains(b))
        .map(|index| Band { index, haze: 2.0 / (10 + index) as f64, crop: crop[index] })
        .collect();
    let mut map = vec![0.0; lines * width];
    let start = std::time::Instant::now();
    kernel(&cube, &bands, &mut map);
    harness::report(&map, start.elapsed());
}
