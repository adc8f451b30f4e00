//! Updates the daily water budget of a wetland's plots: rain, evaporation, seepage and the total stored.
//! Each process makes its own tour of every transect; fuse the four nests.
#[path = "../kernels/harness.rs"]
mod harness;

#[derive(Clone)]
struct Plot {
    water: f64,
    canopy: f64,
    reeds: f64,
    peat: f64,
    permeability: f64,
    seeped: f64,
    area: f64,
    elevation: f64,
}

impl Plot {
    fn rain(&mut self, depth: f64) {
        self.water += depth * (1.0 - self.canopy); // HOT
    }

    fn evaporate(&mut self, demand: f64) {
        self.water *= 1.0 - demand * self.reeds; // HOT
    }

    fn seep(&mut self) {
        self.seeped = self.permeability * (self.water + self.elevation); // HOT
    }

    fn stored(&self) -> f64 {
        self.area * (self.water + self.peat - self.seeped) // HOT
    }
}

struct Wetland {
    transects: Vec<Vec<Plot>>,
}

impl Wetland {
    fn tour(&mut self, mut process: impl FnMut(&mut Plot)) {
        for transect in &mut self.transects {
            for plot in transect {
                process(plot); // HOT
            }
        }
    }
}

#[inline(never)]
fn before(wetland: &mut Wetland, rain: f64, demand: f64) -> f64 {
    let mut stored = 0.0;
    wetland.tour(|plot| plot.rain(rain)); // HOT
    wetland.tour(|plot| plot.evaporate(demand)); // HOT
    wetland.tour(Plot::seep); // HOT
    wetland.tour(|plot| stored += plot.stored()); // HOT
    stored
}

#[inline(never)]
fn after(wetland: &mut Wetland, rain: f64, demand: f64) -> f64 {
    let mut stored = 0.0;
    wetland.tour(|plot| {
        plot.rain(rain);
        plot.evaporate(demand);
        plot.seep();
        stored += plot.stored();
    });
    stored
}

fn survey(s: f64) -> Plot {
    let (canopy, reeds, peat, permeability) = (0.5 * s, 1.0 - s, s * s, 0.01 * s);
    Plot { water: s, canopy, reeds, peat, permeability, seeped: 0.0, area: 1.0 + s, elevation: 2.0 - s }
}

type Kernel = fn(&mut Wetland, f64, f64) -> f64;

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let transect = |t: usize| harness::samples(t * n..t * n + n / 2 + 37 * t % n).into_iter().map(survey);
    let mut wetland = Wetland { transects: (0..n).map(|t| transect(t).collect()).collect() };
    let start = std::time::Instant::now();
    let stored = kernel(&mut wetland, 0.3, 0.1);
    let elapsed = start.elapsed();
    harness::report(&[stored], elapsed);
}
