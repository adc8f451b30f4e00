// Tracks decaying topic scores over a stream of words.
// Each word reads a column of a table stored by topic; store the table by word.
#[path = "../kernels/harness.rs"]
mod harness;

const TOPICS: usize = 128;

struct Model {
    vocabulary: usize,
    weight: Vec<f64>,
}

impl Model {
    fn by_topic(&self, topic: usize, word: usize) -> f64 {
        self.weight[topic * self.vocabulary + word] // HOT
    }

    fn by_word(&self, topic: usize, word: usize) -> f64 {
        self.weight[word * TOPICS + topic]
    }
}

#[inline(never)]
fn before(model: &Model, words: &[usize], scores: &mut [f64]) {
    for &word in words {
        for (topic, score) in scores.iter_mut().enumerate() {
            *score = 0.99 * *score + model.by_topic(topic, word); // HOT
        }
    }
}

#[inline(never)]
fn after(model: &Model, words: &[usize], scores: &mut [f64]) {
    for &word in words {
        for (topic, score) in scores.iter_mut().enumerate() {
            *score = 0.99 * *score + model.by_word(topic, word);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Model, &[usize], &mut [f64])>(before, after);
    let word_major = std::env::args().nth(1).as_deref() == Some("after");
    let weight = (0..TOPICS * n)
        .map(|i| {
            let (topic, word) = if word_major { (i % TOPICS, i / TOPICS) } else { (i / n, i % n) };
            ((topic * 31 + word * 17) % 101) as f64
        })
        .collect();
    let model = Model { vocabulary: n, weight };
    let words: Vec<usize> = (0..40_000usize).map(|i| (i * i * 7919 >> 5) % n).collect();
    let mut scores = harness::samples(0..TOPICS);
    let start = std::time::Instant::now();
    for _ in 0..3 {
        kernel(&model, &words, &mut scores);
    }
    harness::report(&scores, start.elapsed());
}
