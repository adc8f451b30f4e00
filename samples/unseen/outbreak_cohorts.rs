//! Sums the infectious pressure on each day of an outbreak, from a table of cases by day of onset and day of count.
//! The triangle has one row for each day of onset but is summed down its columns; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct Ledger {
    days: usize,
    /// The people who fell ill on one day and are still at large on a later one.
    at_large: Vec<f64>,
    /// How infectious a case is, by days since its onset.
    shedding: Vec<f64>,
}

impl Ledger {
    fn new(days: usize) -> Self {
        let shedding = (0..days).map(|age| (1.0 + age as f64).powf(-1.2)).collect();
        Self { days, at_large: harness::samples(0..days * days), shedding }
    }

    fn pressure(&self, onset: usize, day: usize) -> f64 {
        self.at_large[onset * self.days + day] * self.shedding[day - onset] // HOT
    }
}

/// People meet less at the weekend.
fn contact_rate(day: usize) -> f64 {
    if day % 7 >= 5 { 0.7 } else { 1.1 }
}

#[inline(never)]
fn before(ledger: &Ledger, imported: f64) -> Vec<f64> {
    let mut force = vec![0.0; ledger.days];
    for day in 0..ledger.days {
        let mut total = imported;
        for onset in 0..=day {
            total += ledger.pressure(onset, day); // HOT
        }
        force[day] = total * contact_rate(day);
    }
    force
}

#[inline(never)]
fn after(ledger: &Ledger, imported: f64) -> Vec<f64> {
    let mut force = vec![imported; ledger.days];
    for onset in 0..ledger.days {
        for day in onset..ledger.days {
            force[day] += ledger.pressure(onset, day);
        }
    }
    for day in 0..ledger.days {
        force[day] *= contact_rate(day);
    }
    force
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Ledger, f64) -> Vec<f64>>(before, after);
    let ledger = Ledger::new(n);
    let start = std::time::Instant::now();
    let force = kernel(&ledger, 0.05);
    harness::report(&force, start.elapsed());
}
