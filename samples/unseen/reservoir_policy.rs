// Finds the value of each water level of a reservoir by backward induction over the weeks.
// The best release is sought down a column of the payoff table; interchange, with the band limits swapped.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::Index;

struct Table {
    levels: usize,
    cells: Vec<f64>,
}

impl Index<(usize, usize)> for Table {
    type Output = f64;
    fn index(&self, (to, from): (usize, usize)) -> &f64 {
        &self.cells[to * self.levels + from] // HOT
    }
}

#[inline(never)]
fn before(payoff: &Table, reach: usize, weeks: usize) -> Vec<f64> {
    let n = payoff.levels;
    let (mut later, mut value) = (vec![0.0; n], vec![0.0; n]);
    for _ in 0..weeks {
        for from in 0..n {
            let mut best = 0.0;
            for to in from.saturating_sub(reach)..n.min(from + reach + 1) {
                let gain = payoff[(to, from)] + 0.98 * later[to]; // HOT
                best = if gain > best { gain } else { best };
            }
            value[from] = best;
        }
        std::mem::swap(&mut later, &mut value);
    }
    later
}

#[inline(never)]
fn after(payoff: &Table, reach: usize, weeks: usize) -> Vec<f64> {
    let n = payoff.levels;
    let (mut later, mut value) = (vec![0.0; n], vec![0.0; n]);
    for _ in 0..weeks {
        value.fill(0.0);
        for to in 0..n {
            for from in to.saturating_sub(reach)..n.min(to + reach + 1) {
                let gain = payoff[(to, from)] + 0.98 * later[to];
                value[from] = if gain > value[from] { gain } else { value[from] };
            }
        }
        std::mem::swap(&mut later, &mut value);
    }
    later
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Table, usize, usize) -> Vec<f64>>(before, after);
    let cells = harness::samples(0..n * n).iter().enumerate().map(|(i, x)| x * (1 + i % n) as f64).collect();
    let payoff = Table { levels: n, cells };
    let start = std::time::Instant::now();
    let value = kernel(&payoff, n / 2, 3);
    harness::report(&value, start.elapsed());
}
