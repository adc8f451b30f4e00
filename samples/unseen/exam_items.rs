//! Rates how well each question of an exam separates strong candidates from weak ones.
//! The marks are stored by candidate but read by question; interchange the loops.
#[path = "../kernels/harness.rs"]
mod harness;

const QUESTIONS: usize = 480;

struct Candidate {
    ability: f64,
    marks: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    sum: f64,
    with_ability: f64,
}

impl Tally {
    fn add(&mut self, mark: f64, ability: f64) {
        self.sum += mark;
        self.with_ability += mark * ability;
    }

    /// The mean ability of those who earned the marks.
    fn discrimination(self) -> f64 {
        if self.sum > 0.0 { self.with_ability / self.sum } else { 0.0 }
    }
}

#[inline(never)]
fn before(sitting: &[Candidate], rating: &mut [f64]) {
    for q in 0..rating.len() {
        let mut tally = Tally::default();
        for c in 0..sitting.len() {
            tally.add(sitting[c].marks[q], sitting[c].ability); // HOT
        }
        rating[q] = tally.discrimination();
    }
}

#[inline(never)]
fn after(sitting: &[Candidate], rating: &mut [f64]) {
    let mut tallies = vec![Tally::default(); rating.len()];
    for c in 0..sitting.len() {
        for q in 0..rating.len() {
            tallies[q].add(sitting[c].marks[q], sitting[c].ability);
        }
    }
    for q in 0..rating.len() {
        rating[q] = tallies[q].discrimination();
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[Candidate], &mut [f64])>(before, after);
    let sitting: Vec<Candidate> = (0..n)
        .map(|c| {
            let marks = harness::samples(c * QUESTIONS..(c + 1) * QUESTIONS);
            Candidate { ability: marks[..5].iter().sum::<f64>() - 2.0, marks }
        })
        .collect();
    let mut rating = vec![0.0; QUESTIONS];
    let start = std::time::Instant::now();
    kernel(&sitting, &mut rating);
    harness::report(&rating, start.elapsed());
}
