//! Scores a few frames of speech against a hidden Markov model with the Viterbi recursion.
//! The best way into a state is sought down a column of the transitions; make the source the outer loop.
#[path = "../kernels/harness.rs"]
mod harness;

const FRAMES: usize = 3;

struct Model {
    states: usize,
    /// Costs, with a row for each source state.
    transition: Vec<f64>,
    mean: Vec<f64>,
}

impl Model {
    fn cost(&self, from: usize, to: usize) -> f64 {
        self.transition[from * self.states + to]
    }

    fn mismatch(&self, state: usize, feature: f64) -> f64 {
        4.0 * (feature - self.mean[state]).powi(2)
    }
}

fn cheaper(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

#[inline(never)]
fn before(model: &Model, features: &[f64], mut score: Vec<f64>) -> Vec<f64> {
    for &feature in features {
        score = (0..model.states)
            .map(|to| {
                let ways = score.iter().enumerate().map(|(from, s)| s + model.cost(from, to)); // HOT
                ways.fold(f64::INFINITY, cheaper) + model.mismatch(to, feature) // HOT
            })
            .collect();
    }
    score
}

#[inline(never)]
fn after(model: &Model, features: &[f64], mut score: Vec<f64>) -> Vec<f64> {
    for &feature in features {
        let mut next = vec![f64::INFINITY; model.states];
        for (from, s) in score.iter().enumerate() {
            for (to, best) in next.iter_mut().enumerate() {
                *best = cheaper(*best, s + model.cost(from, to));
            }
        }
        for (to, best) in next.iter_mut().enumerate() {
            *best += model.mismatch(to, feature);
        }
        score = next;
    }
    score
}

fn main() {
    type Kernel = fn(&Model, &[f64], Vec<f64>) -> Vec<f64>;
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let model = Model { states: n, transition: harness::samples(0..n * n), mean: harness::samples(5..n + 5) };
    let (features, prior) = (harness::samples(1..FRAMES + 1), harness::samples(9..n + 9));
    let start = std::time::Instant::now();
    let score = kernel(&model, &features, prior);
    harness::report(&score, start.elapsed());
}
