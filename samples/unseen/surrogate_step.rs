//! Takes one training step on a surrogate model: weight decay, momentum, the update and a running average.
//! Each whole-vector helper streams its operands from memory again; fuse the helpers' loops.
#[path = "../kernels/harness.rs"]
mod harness;

const MOMENTUM: f64 = 0.9;
const RATE: f64 = 0.01;
const DECAY: f64 = 1e-3;
const UNSCALE: f64 = 1.0 / 8.0;

struct Model {
    weight: Vec<f64>,
    gradient: Vec<f64>,
    velocity: Vec<f64>,
    average: Vec<f64>,
}

fn scale(x: &mut [f64], factor: f64) {
    x.iter_mut().for_each(|x| *x *= factor); // HOT
}

fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += factor * x; // HOT
    }
}

#[inline(never)]
fn before(model: &mut Model) {
    scale(&mut model.gradient, UNSCALE); // HOT
    add_scaled(&mut model.gradient, DECAY, &model.weight); // HOT
    scale(&mut model.velocity, MOMENTUM); // HOT
    add_scaled(&mut model.velocity, 1.0 - MOMENTUM, &model.gradient); // HOT
    add_scaled(&mut model.weight, -RATE, &model.velocity); // HOT
    scale(&mut model.average, 0.99); // HOT
    add_scaled(&mut model.average, 0.01, &model.weight); // HOT
}

#[inline(never)]
fn after(model: &mut Model) {
    let state = model.velocity.iter_mut().zip(&mut model.average);
    for ((weight, gradient), (velocity, average)) in
        model.weight.iter_mut().zip(&mut model.gradient).zip(state)
    {
        *gradient *= UNSCALE;
        *gradient += DECAY * *weight;
        *velocity *= MOMENTUM;
        *velocity += (1.0 - MOMENTUM) * *gradient;
        *weight += -RATE * *velocity;
        *average *= 0.99;
        *average += 0.01 * *weight;
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&mut Model)>(before, after);
    let [weight, gradient, velocity, average] = [0, 1, 2, 3].map(|k| harness::samples(k * n..(k + 1) * n));
    let mut model = Model { weight, gradient, velocity, average };
    let start = std::time::Instant::now();
    kernel(&mut model);
    let elapsed = start.elapsed();
    harness::report(&model.average, elapsed);
}
