//! Masters a stereo recording: adds the reverb, widens the image, fades out and sets the level.
//! Each effect runs over the whole recording; fuse the effects.
#[path = "../kernels/harness.rs"]
mod harness;

struct Track {
    left: Vec<f64>,
    right: Vec<f64>,
}

struct Desk {
    wet: f64,
    width: f64,
    gain: f64,
    ceiling: f64,
}

impl Desk {
    fn widened(&self, left: f64, right: f64) -> (f64, f64) {
        let (mid, side) = (0.5 * (left + right), 0.5 * self.width * (left - right));
        (mid + side, mid - side)
    }

    fn limited(&self, x: f64) -> f64 {
        let loud = self.gain * x;
        if loud > self.ceiling { self.ceiling } else { loud }
    }
}

#[inline(never)]
fn before(track: &mut Track, reverb: &[f64], fade: &[f64], desk: &Desk) {
    let frames = fade.len();
    let (left, right, reverb) = (&mut track.left[..frames], &mut track.right[..frames], &reverb[..frames]);
    for t in 0..frames {
        left[t] += desk.wet * reverb[t]; // HOT
        right[t] -= desk.wet * reverb[t]; // HOT
    }
    for t in 0..frames {
        (left[t], right[t]) = desk.widened(left[t], right[t]); // HOT
    }
    for t in 0..frames {
        left[t] *= fade[t]; // HOT
        right[t] *= fade[t]; // HOT
    }
    for t in 0..frames {
        left[t] = desk.limited(left[t]); // HOT
        right[t] = desk.limited(right[t]); // HOT
    }
}

#[inline(never)]
fn after(track: &mut Track, reverb: &[f64], fade: &[f64], desk: &Desk) {
    let frames = fade.len();
    let (left, right, reverb) = (&mut track.left[..frames], &mut track.right[..frames], &reverb[..frames]);
    for t in 0..frames {
        left[t] += desk.wet * reverb[t];
        right[t] -= desk.wet * reverb[t];
        (left[t], right[t]) = desk.widened(left[t], right[t]);
        left[t] *= fade[t];
        right[t] *= fade[t];
        left[t] = desk.limited(left[t]);
        right[t] = desk.limited(right[t]);
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Track, &[f64], &[f64], &Desk)>(before, after);
    let mut track = Track { left: harness::samples(0..n), right: harness::samples(7..n + 7) };
    let reverb = harness::samples(90..n + 90);
    let fade: Vec<f64> = (0..n).map(|t| (8.0 * (n - t) as f64 / n as f64).min(1.0)).collect();
    let desk = Desk { wet: 0.2, width: 1.3, gain: 0.9, ceiling: 0.98 };
    let start = std::time::Instant::now();
    kernel(&mut track, &reverb, &fade, &desk);
    harness::report(track.left.iter().chain(&track.right), start.elapsed());
}
