// Evaluates the position of a moon at a rising series of times, from Chebyshev segments.
// Healthy: each axis steps through interleaved coefficients, but a segment is small and is used many times.
#[path = "../kernels/harness.rs"]
mod harness;

const TERMS: usize = 14;

type Segment = [[f64; 3]; TERMS];

#[inline(always)]
fn position(segments: &[Segment], time: f64) -> [f64; 3] {
    let index = (time as usize).min(segments.len() - 1);
    let x = 2.0 * (time - index as f64) - 1.0;
    std::array::from_fn(|axis| {
        let (mut b1, mut b2) = (0.0, 0.0);
        for term in segments[index].iter().rev() {
            (b1, b2) = (term[axis] + 2.0 * x * b1 - b2, b1); // HOT
        }
        b1 - x * b2
    })
}

#[inline(never)]
fn before(segments: &[Segment], ticks: usize, range: &mut [f64]) {
    for (day, sum) in range.iter_mut().enumerate() {
        for tick in 0..ticks {
            let p = position(segments, (day as f64 + tick as f64 / ticks as f64) / 4.0);
            *sum += p.iter().map(|c| c * c).sum::<f64>().sqrt();
        }
    }
}

#[inline(never)]
fn after(segments: &[Segment], ticks: usize, range: &mut [f64]) {
    for (day, sum) in range.iter_mut().enumerate() {
        for tick in 0..ticks {
            let p = position(segments, (day as f64 + tick as f64 / ticks as f64) / 4.0);
            *sum += p.iter().map(|c| c * c).sum::<f64>().sqrt();
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[Segment], usize, &mut [f64])>(before, after);
    let values = harness::samples(0..n / 4 * 3 * TERMS);
    let segments: Vec<Segment> = values
        .chunks_exact(3 * TERMS)
        .map(|c| std::array::from_fn(|t| [c[3 * t], c[3 * t + 1], c[3 * t + 2]]))
        .collect();
    let mut range = vec![0.0; n];
    let start = std::time::Instant::now();
    kernel(&segments, 96, &mut range);
    harness::report(&range, start.elapsed());
}
