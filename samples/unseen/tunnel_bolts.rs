//! Finds the load on the rock bolts of a tunnel for several ground movements.
//! The bolts were allocated in another order than that of the list; allocate them in list order.
#[path = "../kernels/harness.rs"]
mod harness;

struct Bolt {
    stiffness: f64,
    preload: f64,
    direction: [f64; 6],
}

impl Bolt {
    fn new(x: f64) -> Self {
        Bolt { stiffness: 40.0 + x, preload: 5.0 * x, direction: [x, 1.0 - x, 0.2, 0.0, 0.1, x * x] }
    }

    fn load(&self, squeeze: f64) -> f64 {
        self.preload + self.stiffness * squeeze * (self.direction[0] + self.direction[5])
    }
}

fn install(n: usize, in_order: bool) -> Vec<Box<Bolt>> {
    let quality = harness::samples(0..n);
    let mut order: Vec<usize> = (0..n).collect();
    if !in_order {
        order.sort_by_key(|&i| {
            (i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(0x2545_f491_4f6c_dd1d)
        });
    }
    let mut slots: Vec<Option<Box<Bolt>>> = (0..n).map(|_| None).collect();
    for i in order {
        slots[i] = Some(Box::new(Bolt::new(quality[i])));
    }
    slots.into_iter().flatten().collect()
}

#[inline(never)]
fn before_and_after(bolts: &[Box<Bolt>], squeeze: &[f64], total: &mut [f64]) {
    for case in 0..squeeze.len() {
        let mut sum = 0.0;
        for b in 0..bolts.len() {
            sum += bolts[b].load(squeeze[case]); // HOT
        }
        total[case] = sum;
    }
}

type Kernel = fn(&[Box<Bolt>], &[f64], &mut [f64]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before_and_after, before_and_after);
    let bolts = install(n, std::env::args().any(|a| a == "after"));
    let squeeze = harness::samples(1..7);
    let mut total = vec![0.0; squeeze.len()];
    let start = std::time::Instant::now();
    kernel(&bolts, &squeeze, &mut total);
    let elapsed = start.elapsed();
    harness::report(&total, elapsed);
}
