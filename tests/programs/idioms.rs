//! Nests in idioms that a parser or a proof may trip over.

macro_rules! solid {
    ($pores:expr) => {
        (1.0 - $pores) * 1.5
    };
}

/// The inner loop has no variable, and the running offset has another type.
#[inline(never)]
fn compact(sites: u32, layers: u32, pores: &mut [f64]) {
    for site in 0..sites {
        let mut load = 0.0;
        let mut at = site as usize;
        for _ in 0..layers {
            let own = pores[at];
            load += solid!(own);
            pores[at] = own * (1.0 - 1e-4 * load);
            at += sites as usize;
        }
    }
}

/// The loop that made `flow` runs just before these, and the one that sums it just after.
#[inline(never)]
fn advance(flow: &mut [f64], level: &[f64]) {
    let count = flow.len();
    for i in 0..count {
        flow[i] += 0.5 * level[i];
    }
    for i in 0..count {
        let factor;
        (flow[i], factor) = (flow[i] + 1.0, level[i]);
        flow[i] *= factor;
    }
    for i in 0..count {
        let excess = flow[i] - level[i];
        flow[i] += 0.1 * excess;
    }
}

struct Brine {
    heat: Vec<f64>,
    salt: Vec<f64>,
}

/// Its loop hides both parameters.
fn mix(into: &mut [f64], share: f64, from: &[f64]) {
    for (into, from) in into.iter_mut().zip(from) {
        *into += share * from;
    }
}

/// Merged, the calls borrow each array in both ways.
#[inline(never)]
fn stir(brine: &mut Brine) {
    mix(&mut brine.heat, 0.25, &brine.salt);
    mix(&mut brine.salt, 0.5, &brine.heat);
    mix(&mut brine.heat, 0.125, &brine.salt);
}

fn main() {
    let n: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut pores: Vec<f64> = (0..n * n).map(|k| f64::from(k % 11) * 0.05).collect();
    compact(n, n, &mut pores);
    let mut flow: Vec<f64> = pores.iter().map(|own| own + 1.0).collect();
    advance(&mut flow, &pores);
    println!("{:?}", flow.iter().sum::<f64>());
    let mut brine = Brine { heat: flow, salt: pores };
    stir(&mut brine);
    println!("{:?}", brine.heat.iter().sum::<f64>());
}
