//! Lets the antibodies of each cow in a national herd wane, and counts the unprotected week by week.
//! The loop uses two fields of a wide record; keep those in arrays of their own.
#[path = "../kernels/harness.rs"]
mod harness;

const WEEKS: usize = 12;

struct Cow {
    titre: f64,
    milk_yield: [f64; 10],
    retention: f64,
    location: [f64; 2],
    weight: f64,
    age: f64,
}

struct Herd {
    cows: Vec<Cow>,
    titre: Vec<f64>,
    retention: Vec<f64>,
}

#[inline(never)]
fn before(herd: &mut Herd, threshold: f64) -> usize {
    let mut unprotected = 0;
    for cow in &mut herd.cows {
        cow.titre *= cow.retention; // HOT
        unprotected += usize::from(cow.titre < threshold);
    }
    unprotected
}

#[inline(never)]
fn after(herd: &mut Herd, threshold: f64) -> usize {
    let mut unprotected = 0;
    for (titre, retention) in herd.titre.iter_mut().zip(&herd.retention) {
        *titre *= retention;
        unprotected += usize::from(*titre < threshold);
    }
    unprotected
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Herd, f64) -> usize>(before, after);
    let titre = harness::samples(0..n);
    let retention: Vec<f64> = titre.iter().rev().map(|s| 0.9 + 0.1 * s).collect();
    let cow = |(&titre, &retention)| Cow {
        titre,
        milk_yield: [25.0; 10],
        retention,
        location: [titre, retention],
        weight: 600.0,
        age: 4.0,
    };
    let mut herd = Herd { cows: titre.iter().zip(&retention).map(cow).collect(), titre, retention };
    let mut result = Vec::new();
    let mut threshold = 0.2;
    let start = std::time::Instant::now();
    for _ in 0..WEEKS {
        let exposed = kernel(&mut herd, threshold) as f64 / n as f64;
        threshold = 0.2 + 0.1 * exposed;
        result.push(exposed);
    }
    let elapsed = start.elapsed();
    let last = &herd.cows[n - 1];
    result.push(last.location[0] + last.milk_yield[0] * last.age / last.weight);
    harness::report(&result, elapsed);
}
