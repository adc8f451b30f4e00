//! The hot line has one subscript, and it is not that of the index array.

#[inline(never)]
fn area(places: &[[f64; 2]], faces: &[[u32; 3]]) -> f64 {
    let mut sum = 0.0;
    for face in faces {
        let [a, b, c] = face.map(|corner| places[corner as usize]); // HOT
        sum += ((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])).abs();
    }
    sum
}

fn main() {
    let count = std::hint::black_box(60_000u32);
    let places: Vec<[f64; 2]> = (0..count).map(|k| [f64::from(k % 200), f64::from(k / 200)]).collect();
    let corner = |k: u32| (k.wrapping_mul(2_654_435_761) ^ k >> 3).wrapping_mul(40_503) % count;
    let faces: Vec<[u32; 3]> = (0..2 * count).map(|k| [0, 1, 2].map(|own| corner(3 * k + own))).collect();
    println!("{}", (0..4).map(|_| area(std::hint::black_box(&places), &faces)).sum::<f64>());
}
