//! A block from `Vec`, and accesses that are inlined from the standard library.

#[inline(never)]
fn total(cells: &[f64]) -> f64 {
    cells.iter().sum() // USE_VEC
}

fn main() {
    let cells = vec![1.0; std::hint::black_box(2000)]; // GET_VEC
    println!("{}", total(&cells));
}
