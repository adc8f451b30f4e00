//! Finds, for each of several geofences, the energy left in the delivery drones that are inside it.
//! Problem: the whole fleet is streamed from memory again for each fence. Fix: interchange.

mod harness;

use std::time::Instant;

struct Drone {
    position: [f64; 3],
    velocity: [f64; 3],
    charge: f64,
    payload: f64,
}

struct Fence {
    west: f64,
    east: f64,
    ceiling: f64,
}

impl Fence {
    fn reserve(&self, drones: &[Drone], mut total: f64) -> f64 {
        for drone in drones {
            let ahead = drone.position[0] + 0.001 * drone.velocity[0]; // HOT
            if ahead > self.west && ahead < self.east && drone.position[2] < self.ceiling {
                total += drone.charge - 0.1 * drone.payload; // HOT
            }
        }
        total
    }
}

type Kernel = fn(&[Drone], &[Fence], &mut [f64]);

#[inline(never)]
fn before(fleet: &[Drone], fences: &[Fence], reserve: &mut [f64]) {
    for (fence, total) in fences.iter().zip(reserve) {
        *total = fence.reserve(fleet, *total);
    }
}

#[inline(never)]
fn after(fleet: &[Drone], fences: &[Fence], reserve: &mut [f64]) {
    for drone in fleet {
        for (fence, total) in fences.iter().zip(&mut *reserve) {
            *total = fence.reserve(std::slice::from_ref(drone), *total);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let launch = |(i, x): (usize, f64)| Drone {
        position: [i as f64 / n as f64, x, 0.5 * x],
        velocity: [x, 1.0 - x, 0.0],
        charge: 1.0 - 0.5 * x,
        payload: x,
    };
    let fleet: Vec<_> = harness::samples(0..n).into_iter().enumerate().map(launch).collect();
    let fence = |west: f64| Fence { west, east: west + 0.05, ceiling: 0.6 };
    let fences: Vec<_> = harness::samples(0..12).into_iter().map(fence).collect();
    let mut reserve = vec![0.0; fences.len()];

    let start = Instant::now();
    kernel(&fleet, &fences, &mut reserve);
    harness::report(&reserve, start.elapsed());
}
