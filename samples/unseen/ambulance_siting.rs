//! Opens ambulance posts one after another, each time at the site meant for the worst-served district.
//! Opening a post reads a column of a table of travel times kept by district; store the table by site.
#[path = "../kernels/harness.rs"]
mod harness;

const DISTRICTS: usize = 3000;

type Table = Vec<Vec<f32>>;

/// Lowers each district's response time to its time from a new post, and returns the worst district.
fn open_post(response: &mut [f32], travel: impl Iterator<Item = f32>) -> usize {
    let (mut worst, mut longest) = (0, 0.0);
    for (district, (best, minutes)) in response.iter_mut().zip(travel).enumerate() {
        *best = if minutes < *best { minutes } else { *best }; // HOT
        if *best > longest {
            (worst, longest) = (district, *best);
        }
    }
    worst
}

#[inline(never)]
fn before(by_district: &Table, posts: usize, response: &mut [f32]) {
    let mut site = 0;
    for _ in 0..posts {
        site = open_post(response, by_district.iter().map(|times| times[site])); // HOT
    }
}

#[inline(never)]
fn after(by_site: &Table, posts: usize, response: &mut [f32]) {
    let mut site = 0;
    for _ in 0..posts {
        site = open_post(response, by_site[site].iter().copied());
    }
}

type Kernel = fn(&Table, usize, &mut [f32]);

fn main() {
    let ((kernel, by_site), n) = harness::parse_options::<(Kernel, bool)>((before, false), (after, true));
    let places: Vec<[f32; 2]> = harness::samples(0..DISTRICTS)
        .iter()
        .enumerate()
        .map(|(d, &east)| [east as f32, (d * d % 1009) as f32 / 1009.0])
        .collect();
    // Driving east takes longer than driving west.
    let minutes = |site: &[f32; 2], district: &[f32; 2]| {
        let (east, north) = (district[0] - site[0], district[1] - site[1]);
        40.0 * (east.abs() + north.abs()) + 5.0 * east
    };
    let table: Table = places
        .iter()
        .map(|a| places.iter().map(|b| if by_site { minutes(a, b) } else { minutes(b, a) }).collect())
        .collect();
    let mut response = vec![f32::MAX; DISTRICTS];
    let start = std::time::Instant::now();
    kernel(&table, n, &mut response);
    let elapsed = start.elapsed();
    let response: Vec<f64> = response.into_iter().map(f64::from).collect();
    harness::report(&response, elapsed);
}
