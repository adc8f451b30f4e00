// Totals the shipping cost of parcels under several rate plans, looked up by route.
// Parcels arrive in random route order; sort them once by route.
#[path = "../kernels/harness.rs"]
mod harness;

struct Parcel {
    route: u32,
    kilos: f32,
}

fn cost(rates: &[f64], parcel: &Parcel) -> f64 {
    let at = 4 * parcel.route as usize;
    rates[at] + rates[at + 1] * f64::from(parcel.kilos) // HOT
}

#[inline(never)]
fn before(rates: &[f64], parcels: &mut [Parcel], totals: &mut [f64]) {
    for (plan, total) in totals.iter_mut().enumerate() {
        let floor = 0.05 * plan as f64;
        for parcel in parcels.iter() {
            *total += cost(rates, parcel).max(floor); // HOT
        }
    }
}

#[inline(never)]
fn after(rates: &[f64], parcels: &mut [Parcel], totals: &mut [f64]) {
    parcels.sort_unstable_by_key(|p| p.route);
    for (plan, total) in totals.iter_mut().enumerate() {
        let floor = 0.05 * plan as f64;
        for parcel in parcels.iter() {
            *total += cost(rates, parcel).max(floor);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[f64], &mut [Parcel], &mut [f64])>(before, after);
    let rates = harness::samples(0..8 * n);
    let mut state = 1u64;
    let mut parcels: Vec<Parcel> = (0..n)
        .map(|i| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            Parcel { route: ((state >> 33) % (2 * n as u64)) as u32, kilos: (i % 30) as f32 }
        })
        .collect();
    let mut totals = vec![0.0; 24];
    let start = std::time::Instant::now();
    for _ in 0..1 {
        kernel(&rates, &mut parcels, &mut totals);
    }
    harness::report(&totals, start.elapsed());
}
