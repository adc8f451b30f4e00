//! Replays the logged currents of a battery farm to find each cell's final charge and its wear.
//! Each cell's iterator steps over all the other cells; interchange to replay a minute at a time.
#[path = "../kernels/harness.rs"]
mod harness;

#[derive(Clone, Copy)]
struct Cell {
    charge: f64,
    wear: f64,
}

impl Cell {
    fn draw(self, current: f64) -> Cell {
        let net = current - 0.5;
        Cell { charge: self.charge - 0.01 * net, wear: self.wear + net * net * self.charge }
    }
}

struct Log {
    cells: usize,
    amps: Vec<f64>,
}

impl Log {
    fn of_cell(&self, cell: usize) -> impl Iterator<Item = f64> {
        self.amps[cell..].iter().step_by(self.cells).copied() // HOT
    }

    fn minutes(&self) -> impl Iterator<Item = &[f64]> {
        self.amps.chunks_exact(self.cells)
    }
}

#[inline(never)]
fn before(log: &Log, farm: &mut [Cell]) {
    for (c, cell) in farm.iter_mut().enumerate() {
        *cell = log.of_cell(c).fold(*cell, Cell::draw); // HOT
    }
}

#[inline(never)]
fn after(log: &Log, farm: &mut [Cell]) {
    for minute in log.minutes() {
        for (cell, &current) in farm.iter_mut().zip(minute) {
            *cell = cell.draw(current);
        }
    }
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Log, &mut [Cell])>(before, after);
    let log = Log { cells: 560, amps: harness::samples(0..560 * n) };
    let mut farm = vec![Cell { charge: 0.8, wear: 0.0 }; log.cells];
    let start = std::time::Instant::now();
    kernel(&log, &mut farm);
    let elapsed = start.elapsed();
    harness::report(farm.iter().flat_map(|cell| [&cell.charge, &cell.wear]), elapsed);
}
