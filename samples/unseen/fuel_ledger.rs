//! Works out the fuel, emissions and cost of a year of airline flights.
//! Each column of the ledger takes its own pass; fuse the loops.
#[path = "../kernels/harness.rs"]
mod harness;

#[derive(Clone, Copy, Default)]
struct Flight {
    distance: f64,
    payload: f64,
    wind: f64,
    taxi: f64,
    air_distance: f64,
    fuel: f64,
    carbon: f64,
    cost: f64,
}

impl Flight {
    fn burn(&self) -> f64 {
        self.air_distance * (2.4 + 0.03 * self.payload) + 11.0 * self.taxi
    }
}

#[inline(never)]
fn before(flights: &mut [Flight], price: f64) {
    for i in 0..flights.len() {
        flights[i].air_distance = flights[i].distance * (1.0 + 0.1 * flights[i].wind); // HOT
    }
    for i in 0..flights.len() {
        flights[i].fuel = flights[i].burn(); // HOT
    }
    for i in 0..flights.len() {
        flights[i].carbon = 3.16 * flights[i].fuel; // HOT
    }
    for i in 0..flights.len() {
        flights[i].cost = price * flights[i].fuel + 0.08 * flights[i].carbon; // HOT
    }
}

#[inline(never)]
fn after(flights: &mut [Flight], price: f64) {
    for i in 0..flights.len() {
        flights[i].air_distance = flights[i].distance * (1.0 + 0.1 * flights[i].wind);
        flights[i].fuel = flights[i].burn();
        flights[i].carbon = 3.16 * flights[i].fuel;
        flights[i].cost = price * flights[i].fuel + 0.08 * flights[i].carbon;
    }
}

type Kernel = fn(&mut [Flight], f64);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let mut flights: Vec<Flight> = harness::samples(0..n)
        .into_iter()
        .map(|x| Flight {
            distance: 3000.0 * x,
            payload: 12.0,
            wind: x - 0.5,
            taxi: 9.0,
            ..Flight::default()
        })
        .collect();
    let start = std::time::Instant::now();
    kernel(&mut flights, 0.8);
    let elapsed = start.elapsed();
    harness::report(flights.iter().map(|f| &f.cost), elapsed);
}
