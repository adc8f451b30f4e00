//! Follows an outbreak of measles through the age groups of many towns.
//! Nothing is wrong: the contact matrix is read by columns, but it is small and stays in the cache.
#[path = "../kernels/harness.rs"]
mod harness;

const AGES: usize = 18;
const DAYS: usize = 40;

type ByAge = [f64; AGES];

struct Disease {
    /// Daily contacts, with a row for each infectious age group.
    contacts: Vec<ByAge>,
    onset: f64,
    recovery: f64,
}

struct Town {
    susceptible: ByAge,
    exposed: ByAge,
    infectious: ByAge,
}

impl Town {
    fn new(unvaccinated: f64) -> Self {
        let mut infectious = [0.0; AGES];
        infectious[1] = 1e-3;
        Town { susceptible: [0.05 + 0.3 * unvaccinated; AGES], exposed: [0.0; AGES], infectious }
    }

    #[inline(always)]
    fn advance(&mut self, disease: &Disease) -> f64 {
        let mut cases = 0.0;
        let sick = self.infectious;
        for age in 0..AGES {
            let force: f64 = disease.contacts.iter().zip(&sick).map(|(row, i)| row[age] * i).sum(); // HOT
            let infected = self.susceptible[age] * force / (1.0 + force);
            let fell_ill = disease.onset * self.exposed[age];
            self.susceptible[age] -= infected;
            self.exposed[age] += infected - fell_ill;
            self.infectious[age] += fell_ill - disease.recovery * sick[age];
            cases += fell_ill;
        }
        cases
    }
}

#[inline(always)]
fn outbreak(disease: &Disease, towns: &mut [Town]) -> Vec<f64> {
    let mut curve = vec![0.0; DAYS];
    for town in towns {
        for cases in &mut curve {
            *cases += town.advance(disease); // HOT
        }
    }
    curve
}

#[inline(never)]
fn before(disease: &Disease, towns: &mut [Town]) -> Vec<f64> {
    outbreak(disease, towns) // HOT
}

#[inline(never)]
fn after(disease: &Disease, towns: &mut [Town]) -> Vec<f64> {
    outbreak(disease, towns)
}

fn main() {
    type Kernel = fn(&Disease, &mut [Town]) -> Vec<f64>;
    let (kernel, n) = harness::parse_options::<Kernel>(before, after);
    let contacts = (0..AGES).map(|a| std::array::from_fn(|b| 0.8 / (1 + a.abs_diff(b)) as f64)).collect();
    let disease = Disease { contacts, onset: 0.1, recovery: 0.125 };
    let mut towns: Vec<_> = harness::samples(0..n).into_iter().map(Town::new).collect();
    let start = std::time::Instant::now();
    let curve = kernel(&disease, &mut towns);
    harness::report(&curve, start.elapsed());
}
