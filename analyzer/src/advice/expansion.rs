//! What the arrays that a plan makes of scalars cost outside the kernel.

use stridescope_store::facts::Prices;

use super::cost::{FAULT_CYCLES, Pattern, Traffic};
use super::distance::{Distances, LINE_BYTES, PAGE_BYTES};
use super::plan::{EXPANDED_BYTES, Height, Nest, Plan, Step};

/// A smaller array stays in a cache, and comes from the heap that the program already has.
const MIN_BYTES: f64 = (128 << 10) as f64;
/// glibc gives a larger block back to the kernel each time.
const MAX_KEPT_BYTES: f64 = (32 << 20) as f64;

fn of_array(nest: &Nest, over: &[Height], prices: &Prices) -> f64 {
    let (body, trips) =
        (nest.body(), |height: Height| nest.body().loops[nest.level(height)].mean_trips().max(1.0));
    let elements: f64 = over.iter().copied().map(trips).product();
    let runs = body.run_instances / (0..=over.iter().copied().max().unwrap_or(0)).map(trips).product::<f64>();
    let bytes = elements * EXPANDED_BYTES as f64;
    if bytes < MIN_BYTES {
        return 0.0;
    }
    // The loops that set it and use it keep the old order.
    let old_innermost = over.iter().copied().min().unwrap_or(0);
    let faster = over.iter().copied().skip_while(|height| *height != old_innermost).skip(1);
    let step_bytes = EXPANDED_BYTES as f64 * faster.map(trips).product::<f64>();
    let misses = |block_bytes: f64| runs * elements * (step_bytes / block_bytes).min(1.0);
    let pass =
        Traffic { levels: vec![misses(LINE_BYTES), runs * bytes / LINE_BYTES], tlb: misses(PAGE_BYTES) };
    let faults = bytes / PAGE_BYTES * if bytes > MAX_KEPT_BYTES { runs } else { 1.0 };
    let waits =
        |writes| pass.cycles(prices, &Distances::all(bytes), Pattern::of_stream(step_bytes as i64), writes);
    waits(true) + waits(false) + faults * FAULT_CYCLES
}

/// Over the whole run.
pub(super) fn cycles(plan: &Plan, nest: &Nest, prices: &Prices) -> f64 {
    let of_step = |step: &Step| match step {
        Step::ExpandScalar { over, .. } => of_array(nest, over, prices),
        _ => 0.0,
    };
    plan.steps.iter().map(of_step).sum()
}
