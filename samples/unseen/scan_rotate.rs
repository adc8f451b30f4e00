// Stacks exposures of a scanned page, turned by a quarter, onto an average.
// One image is read by column while the other is written by row; tile.
#[path = "../kernels/harness.rs"]
mod harness;

const TILE: usize = 32;

fn turned(page: &[f64], n: usize, x: usize, y: usize) -> f64 {
    page[(n - 1 - x) * n + y] // HOT
}

#[inline(never)]
fn before(page: &[f64], stack: &mut [f64], n: usize) {
    for (y, row) in stack.chunks_exact_mut(n).enumerate() {
        for (x, out) in row.iter_mut().enumerate() {
            *out += 0.25 * turned(page, n, x, y); // HOT
        }
    }
}

#[inline(never)]
fn after(page: &[f64], stack: &mut [f64], n: usize) {
    for y0 in (0..n).step_by(TILE) {
        for x0 in (0..n).step_by(TILE) {
            for y in y0..n.min(y0 + TILE) {
                for x in x0..n.min(x0 + TILE) {
                    stack[y * n + x] += 0.25 * turned(page, n, x, y);
                }
            }
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[f64], &mut [f64], usize)>(before, after);
    let page = harness::samples(0..n * n);
    let mut stack = harness::samples(1..n * n + 1);
    let start = std::time::Instant::now();
    for _ in 0..4 {
        kernel(&page, &mut stack, n);
    }
    harness::report(&stack, start.elapsed());
}
