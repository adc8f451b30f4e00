//! Follows the pressure waves in the penstocks of a power station after their valves start to close.
//! The inner loop crosses the rows and the buffers swap, but all of it stays in L1; there is nothing to fix.
#[path = "../kernels/harness.rs"]
mod harness;

const PIPES: usize = 5;
const NODES: usize = 90;
const IMPEDANCE: f64 = 40.0;

#[derive(Clone, Copy)]
struct Node {
    head: f64,
    flow: f64,
}

type Plant = [[Node; NODES]; PIPES];

impl Node {
    /// The characteristic that leaves the node downstream (1) or upstream (-1).
    fn wave(&self, direction: f64) -> f64 {
        self.head + direction * self.flow * (IMPEDANCE - 0.02 * self.flow.abs()) // HOT
    }
}

fn step(old: &Plant, new: &mut Plant, opening: f64) {
    for x in 1..NODES - 1 {
        for pipe in 0..PIPES {
            let (down, up) = (old[pipe][x - 1].wave(1.0), old[pipe][x + 1].wave(-1.0)); // HOT
            new[pipe][x] = Node { head: 0.5 * (down + up), flow: (down - up) * (0.5 / IMPEDANCE) }; // HOT
        }
    }
    for (old, new) in old.iter().zip(new) {
        new[0] = Node { head: 200.0, flow: (200.0 - old[1].wave(-1.0)) / IMPEDANCE };
        new[NODES - 1] = Node { head: old[NODES - 2].wave(1.0) - IMPEDANCE * opening, flow: opening };
    }
}

fn close_valves(plant: &mut Plant, steps: usize) {
    let mut spare = *plant;
    let (mut old, mut new) = (&mut *plant, &mut spare);
    for t in 0..steps / 2 * 2 {
        step(old, new, 2.0 / (1.0 + 1e-3 * t as f64)); // HOT
        std::mem::swap(&mut old, &mut new);
    }
}

#[inline(never)]
fn before(plant: &mut Plant, steps: usize) {
    close_valves(plant, steps); // HOT
}

#[inline(never)]
fn after(plant: &mut Plant, steps: usize) {
    close_valves(plant, steps);
}

fn main() {
    let (kernel, steps) = harness::parse_options::<fn(&mut Plant, usize)>(before, after);
    let ripple = harness::samples(0..PIPES * NODES);
    let mut plant: Plant = std::array::from_fn(|pipe| {
        std::array::from_fn(|x| Node { head: 200.0 + ripple[pipe * NODES + x], flow: 2.0 })
    });
    let start = std::time::Instant::now();
    kernel(&mut plant, steps);
    let elapsed = start.elapsed();
    harness::report(plant.iter().flatten().map(|node| &node.head), elapsed);
}
