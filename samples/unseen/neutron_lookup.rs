//! Decides the fate of each neutron in a bank from the cross sections tabulated at its energy.
//! Every lookup misses in a large table and feeds an unpredictable branch; prefetch the entries ahead.
#[path = "../kernels/harness.rs"]
mod harness;

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

const AHEAD: usize = 16;

#[repr(align(32))]
struct Sections {
    scatter: f64,
    capture: f64,
    neutrons: f64,
    heat: f64,
}

struct Neutron {
    bin: u32,
    weight: f32,
}

#[derive(Default)]
struct Tally {
    chance: f64,
    scattered: f64,
    heat: f64,
    born: f64,
}

impl Tally {
    /// The number that decides a collision is what the collision before has left over.
    #[inline(always)]
    fn collide(&mut self, weight: f64, sections: &Sections) {
        let roll = self.chance + sections.heat; // HOT
        self.chance = if roll >= 1.0 { roll - 1.0 } else { roll };
        if self.chance < sections.scatter {
            self.scattered += weight * (1.0 - self.chance / sections.scatter).sqrt();
        } else if self.chance < sections.scatter + sections.capture {
            self.heat += weight * sections.heat;
        } else {
            self.born += weight * sections.neutrons / (1.0 + self.chance);
        }
    }
}

#[inline(never)]
fn before(bank: &[Neutron], table: &[Sections]) -> Tally {
    let mut tally = Tally::default();
    for neutron in bank {
        tally.collide(neutron.weight.into(), &table[neutron.bin as usize]); // HOT
    }
    tally
}

#[inline(never)]
fn after(bank: &[Neutron], table: &[Sections]) -> Tally {
    let mut tally = Tally::default();
    for (i, neutron) in bank.iter().enumerate() {
        if let Some(coming) = bank.get(i + AHEAD) {
            // SAFETY: a prefetch does not fault, and every x86-64 processor has SSE.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(table.as_ptr().wrapping_add(coming.bin as usize).cast()) };
        }
        tally.collide(neutron.weight.into(), &table[neutron.bin as usize]);
    }
    tally
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[Neutron], &[Sections]) -> Tally>(before, after);
    let table: Vec<Sections> = harness::samples(0..n)
        .iter()
        .map(|s| Sections {
            scatter: 0.2 + 0.3 * s,
            capture: 0.4 - 0.2 * s,
            neutrons: 2.0 + s,
            heat: 0.99 * s,
        })
        .collect();
    let mut state = 88_172_645_463_325_252_u64;
    let bank: Vec<Neutron> = (0..n)
        .map(|_| {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            Neutron { bin: (state % n as u64) as u32, weight: (state >> 56) as f32 / 256.0 }
        })
        .collect();
    let start = std::time::Instant::now();
    let tally = kernel(&bank, &table);
    let elapsed = start.elapsed();
    harness::report(&[tally.scattered, tally.heat, tally.born], elapsed);
}
