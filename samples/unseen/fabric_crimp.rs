//! Presses together the warp and the weft yarns of a woven fabric where they cross.
//! Each family is stored along its own yarns, so one is crossed in either order; tile the crossings.
#[path = "../kernels/harness.rs"]
mod harness;

use std::ops::Range;

const TILE: usize = 256;

struct Yarn {
    compliance: f64,
    height: Vec<f64>,
}

fn press_pick(weft: &mut Yarn, pick: usize, warp: &mut [Yarn], ends: Range<usize>) {
    for (end, weft_height) in warp[ends.clone()].iter_mut().zip(&mut weft.height[ends]) {
        let overlap = 0.3 - (end.height[pick] - *weft_height); // HOT
        end.height[pick] += end.compliance * overlap; // HOT
        *weft_height -= weft.compliance * overlap;
    }
}

#[inline(never)]
fn before(warp: &mut [Yarn], weft: &mut [Yarn]) {
    let ends = warp.len();
    for (pick, yarn) in weft.iter_mut().enumerate() {
        press_pick(yarn, pick, warp, 0..ends); // HOT
    }
}

#[inline(never)]
fn after(warp: &mut [Yarn], weft: &mut [Yarn]) {
    let ends = warp.len();
    for (band, yarns) in weft.chunks_mut(TILE).enumerate() {
        for first in (0..ends).step_by(TILE) {
            for (offset, yarn) in yarns.iter_mut().enumerate() {
                press_pick(yarn, band * TILE + offset, warp, first..ends.min(first + TILE));
            }
        }
    }
}

fn spin(count: usize, length: usize, compliance: f64) -> Vec<Yarn> {
    (0..count).map(|y| Yarn { compliance, height: harness::samples(y * length..(y + 1) * length) }).collect()
}

type Kernel = fn(&mut [Yarn], &mut [Yarn]);

fn main() {
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let picks = n.div_ceil(400);
    let (mut warp, mut weft) = (spin(n, picks, 0.2), spin(picks, n, 0.3));
    let start = std::time::Instant::now();
    kernel(&mut warp, &mut weft);
    let elapsed = start.elapsed();
    harness::report(warp.iter().chain(&weft).flat_map(|yarn| &yarn.height), elapsed);
}
