// Chooses the instruments of a planetary lander that give the most science for each mass budget.
// The table has a row for each instrument but is filled budget by budget; interchange the loops.
mod harness;

struct Instrument {
    grams: usize,
    science: f64,
}

fn best_with(earlier: &[f64], instrument: &Instrument, budget: usize) -> f64 {
    let without = earlier[budget]; // HOT
    match budget.checked_sub(instrument.grams) {
        Some(rest) => without.max(earlier[rest] + instrument.science), // HOT
        None => without,
    }
}

#[inline(never)]
fn before(instruments: &[Instrument], best: &mut [Vec<f64>]) {
    for budget in 0..best[0].len() {
        best[0][budget] = 0.0;
        for (k, instrument) in instruments.iter().enumerate() {
            best[k + 1][budget] = best_with(&best[k], instrument, budget); // HOT
        }
    }
}

#[inline(never)]
fn after(instruments: &[Instrument], best: &mut [Vec<f64>]) {
    let budgets = best[0].len();
    best[0].fill(0.0);
    for (k, instrument) in instruments.iter().enumerate() {
        for budget in 0..budgets {
            best[k + 1][budget] = best_with(&best[k], instrument, budget);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[Instrument], &mut [Vec<f64>])>(before, after);
    let instruments: Vec<_> = (harness::samples(0..n).into_iter().zip(harness::samples(n..2 * n)))
        .map(|(mass, science)| Instrument { grams: 10 + (300.0 * mass) as usize, science })
        .collect();
    // Every row is kept, so that the choice can be traced back.
    let mut best = vec![vec![-1.0; 2001]; n + 1];
    let start = std::time::Instant::now();
    kernel(&instruments, &mut best);
    harness::report(&best[n], start.elapsed());
}
