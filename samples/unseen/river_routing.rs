// Routes runoff down a river network, from the headwaters to the mouth, one reach after another.
// The reaches are stored in survey order, so each link jumps far; renumber them in the order of the flow.
#[path = "../kernels/harness.rs"]
mod harness;

#[derive(Clone, Default)]
struct Reach {
    storage: f64,
    inflow: f64,
    release: f64,
    downstream: usize,
}

#[inline(always)]
fn route(reaches: &mut [Reach], schedule: &[u32], rain: f64) {
    for &id in schedule {
        let reach = &mut reaches[id as usize];
        let water = reach.storage + std::mem::take(&mut reach.inflow) + rain; // HOT
        let outflow = reach.release * water; // HOT
        reach.storage = water - outflow;
        let next = reach.downstream; // HOT
        if let Some(below) = reaches.get_mut(next) {
            below.inflow += outflow; // HOT
        }
    }
}

#[inline(never)]
fn before(surveyed: &mut [Reach], schedule: &[u32], rain: f64) {
    route(surveyed, schedule, rain); // HOT
}

#[inline(never)]
fn after(renumbered: &mut [Reach], schedule: &[u32], rain: f64) {
    route(renumbered, schedule, rain);
}

fn shuffle(ids: &mut [u32]) {
    let mut state = 1u64;
    for i in (1..ids.len()).rev() {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ids.swap(i, (state >> 33) as usize % (i + 1));
    }
}

fn main() {
    type Kernel = fn(&mut [Reach], &[u32], f64);
    let ((kernel, scattered), n) = harness::parse_options::<(Kernel, bool)>((before, true), (after, false));
    let mut schedule: Vec<u32> = (0..n as u32).collect();
    if scattered {
        shuffle(&mut schedule);
    }
    let mut reaches = vec![Reach::default(); n];
    for (rank, x) in harness::samples(0..n).into_iter().enumerate() {
        let downstream = schedule.get(rank + 1 + (40.0 * x) as usize).map_or(n, |&id| id as usize);
        reaches[schedule[rank] as usize] =
            Reach { storage: x, inflow: 0.0, release: 0.2 + 0.5 * x, downstream };
    }
    let start = std::time::Instant::now();
    for day in 0..6 {
        kernel(&mut reaches, &schedule, 0.01 * f64::from(day));
    }
    let elapsed = start.elapsed();
    harness::report(schedule.iter().map(|&id| &reaches[id as usize].storage), elapsed);
}
