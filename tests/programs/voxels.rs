//! Sums each layer of a volume that is kept as vectors of vectors, with the last index outermost.

#[inline(never)]
fn layer_sums(volume: &[Vec<Vec<f64>>], side: usize, sums: &mut [f64]) {
    for z in 0..side {
        for y in 0..side {
            for x in 0..side {
                sums[z] += volume[x][y][z]; // HOT
            }
        }
    }
}

fn main() {
    let side = 48 + std::env::args().count();
    let plane = |x: usize| (0..side).map(|y| vec![1.0; side + x * y % 5]).collect();
    let (volume, mut sums): (Vec<_>, _) = ((0..side).map(plane).collect(), vec![0.0; side]);
    layer_sums(&volume, side, &mut sums);
    println!("{}", sums[1]);
}
