// Looks up the properties of steam at logged operating points of a boiler, and adds up its heat duty.
// A lookup takes one value from each of six big tables; keep the six properties of a state together.
mod harness;

struct Columns {
    density: Vec<f32>,
    enthalpy: Vec<f32>,
    entropy: Vec<f32>,
    capacity: Vec<f32>,
    viscosity: Vec<f32>,
    conductivity: Vec<f32>,
}

struct Tables {
    columns: Columns,
    records: Vec<[f32; 6]>,
}

impl Columns {
    fn state(&self, at: usize) -> [f32; 6] {
        [
            self.density[at],      // HOT
            self.enthalpy[at],     // HOT
            self.entropy[at],      // HOT
            self.capacity[at],     // HOT
            self.viscosity[at],    // HOT
            self.conductivity[at], // HOT
        ]
    }
}

fn duty([density, enthalpy, entropy, capacity, viscosity, conductivity]: [f32; 6]) -> f64 {
    f64::from(density * (enthalpy - 0.3 * entropy) + capacity * viscosity / (0.1 + conductivity))
}

#[inline(never)]
fn before(tables: &Tables, shift: &[u32]) -> f64 {
    shift.iter().map(|&at| duty(tables.columns.state(at as usize))).sum() // HOT
}

#[inline(never)]
fn after(tables: &Tables, shift: &[u32]) -> f64 {
    shift.iter().map(|&at| duty(tables.records[at as usize])).sum()
}

fn main() {
    let (kernel, n) = harness::parse_options::<fn(&Tables, &[u32]) -> f64>(before, after);
    let [density, enthalpy, entropy, capacity, viscosity, conductivity] =
        std::array::from_fn(|k| harness::samples(k * n..(k + 1) * n).iter().map(|&x| x as f32).collect());
    let columns = Columns { density, enthalpy, entropy, capacity, viscosity, conductivity };
    let tables = Tables { records: (0..n).map(|at| columns.state(at)).collect(), columns };
    let mut state = 1_u64;
    let log: Vec<_> = (0..n)
        .map(|_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((state >> 33) % n as u64) as u32
        })
        .collect();
    let start = std::time::Instant::now();
    let duties: Vec<_> = log.chunks(5000).map(|shift| kernel(&tables, shift)).collect();
    harness::report(&duties, start.elapsed());
}
