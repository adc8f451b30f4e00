//! Updates chess ratings from a table of results in which each pair appears once.
//! The lower triangle is read by columns; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

struct League {
    rating: Vec<f64>,
    score: Vec<Vec<f64>>,
}

impl League {
    fn new(players: usize) -> Self {
        let score = (0..players).map(|p| harness::samples(p * players..p * players + p)).collect();
        League { rating: harness::samples(0..players), score }
    }
}

fn expected(lead: f64) -> f64 {
    0.5 + 0.25 * lead
}

#[inline(never)]
fn before(league: &League, change: &mut [f64]) {
    let players = league.rating.len();
    for a in 0..players {
        for b in a + 1..players {
            let result = league.score[b][a]; // HOT
            let surprise = result - expected(league.rating[a] - league.rating[b]);
            change[a] += surprise;
        }
    }
    for a in 0..players {
        change[a] *= 16.0 / (players - a) as f64;
    }
}

#[inline(never)]
fn after(league: &League, change: &mut [f64]) {
    let players = league.rating.len();
    for b in 1..players {
        for a in 0..b {
            let result = league.score[b][a];
            let surprise = result - expected(league.rating[a] - league.rating[b]);
            change[a] += surprise;
        }
    }
    for a in 0..players {
        change[a] *= 16.0 / (players - a) as f64;
    }
}

type Kernel = fn(&League, &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let league = League::new(n);
    let mut change = vec![0.0; n];
    let start = std::time::Instant::now();
    kernel(&league, &mut change);
    let elapsed = start.elapsed();
    harness::report(&change, elapsed);
}
