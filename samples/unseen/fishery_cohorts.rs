//! Follows the weekly cohorts of a fish stock through a table of numbers by week and by age.
//! A cohort runs down a diagonal of the table; interchange the cohorts and the weeks.
#[path = "../kernels/harness.rs"]
mod harness;

const AGES: usize = 1040;

struct Stock {
    numbers: Vec<f64>,
    effort: Vec<f64>,
    selectivity: Vec<f64>,
}

impl Stock {
    fn survive(&mut self, born: usize, week: usize) {
        let age = week - born;
        let survival = 0.999 - 0.004 * self.effort[week] * self.selectivity[age];
        self.numbers[(week + 1) * AGES + age + 1] = self.numbers[week * AGES + age] * survival; // HOT
    }
}

#[inline(never)]
fn before(stock: &mut Stock) {
    let last = stock.effort.len() - 1;
    for born in 0..last {
        for week in born..last.min(born + AGES - 1) {
            stock.survive(born, week); // HOT
        }
    }
}

#[inline(never)]
fn after(stock: &mut Stock) {
    let last = stock.effort.len() - 1;
    for week in 0..last {
        for born in (week + 2).saturating_sub(AGES)..week + 1 {
            stock.survive(born, week);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Stock)>(before, after);
    let mut stock = Stock {
        numbers: harness::samples(0..n * AGES),
        effort: harness::samples(n..2 * n),
        selectivity: harness::samples(0..AGES),
    };
    let start = std::time::Instant::now();
    kernel(&mut stock);
    let elapsed = start.elapsed();
    harness::report(&stock.numbers[(n - 1) * AGES..], elapsed);
}
