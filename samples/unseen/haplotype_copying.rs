//! Scores chromosomes as mosaics of a reference panel, with the forward pass of a copying model.
//! Each site needs the total of the site before and reads a column of the panel; transpose the panel.
#[path = "../kernels/harness.rs"]
mod harness;

const HAPLOTYPES: usize = 3000;
const SITES: usize = 320;
const SWITCH: f32 = 0.01;

/// Advances the copying probabilities by one site, and returns their new total.
fn advance(old: &[f32], new: &mut [f32], total: f32, seen: f32, dosage: impl Fn(usize) -> f32) -> f32 {
    let (stay, jump) = ((1.0 - SWITCH) / total, SWITCH / HAPLOTYPES as f32);
    let mut sum = 0.0;
    for (h, (new, old)) in new.iter_mut().zip(old).enumerate() {
        *new = (stay * old + jump) * (1.01 - (dosage(h) - seen).abs()); // HOT
        sum += *new;
    }
    sum
}

fn likelihood(chromosome: &[f64], dosage: impl Fn(usize, usize) -> f32) -> f64 {
    let (mut old, mut new) = (vec![1.0; HAPLOTYPES], vec![0.0; HAPLOTYPES]);
    let (mut total, mut score) = (HAPLOTYPES as f32, 0.0);
    for (site, &seen) in chromosome.iter().enumerate() {
        total = advance(&old, &mut new, total, seen as f32, |h| dosage(h, site)); // HOT
        score += f64::from(total).ln();
        std::mem::swap(&mut old, &mut new);
    }
    score
}

#[inline(never)]
fn before(panel: &[f32], chromosomes: &[f64]) -> Vec<f64> {
    let dosage = |h: usize, site: usize| panel[h * SITES + site]; // HOT
    chromosomes.chunks_exact(SITES).map(|c| likelihood(c, dosage)).collect() // HOT
}

#[inline(never)]
fn after(panel: &[f32], chromosomes: &[f64]) -> Vec<f64> {
    let mut by_site = Vec::with_capacity(panel.len());
    for site in 0..SITES {
        by_site.extend((0..HAPLOTYPES).map(|h| panel[h * SITES + site]));
    }
    let dosage = |h: usize, site: usize| by_site[site * HAPLOTYPES + h];
    chromosomes.chunks_exact(SITES).map(|c| likelihood(c, dosage)).collect()
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&[f32], &[f64]) -> Vec<f64>>(before, after);
    let panel: Vec<f32> = harness::samples(0..HAPLOTYPES * SITES).iter().map(|&s| s as f32).collect();
    let chromosomes = harness::samples(3..3 + n * SITES);
    let start = std::time::Instant::now();
    let scores = kernel(&panel, &chromosomes);
    let elapsed = start.elapsed();
    harness::report(&scores, elapsed);
}
