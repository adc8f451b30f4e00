//! Wears down the rails of a line, piece by piece, under the trains of a week.
//! The pieces were allocated in the order of the survey file and are scattered; allocate them in track order.
#[path = "../kernels/harness.rs"]
mod harness;

const TRAINS: usize = 6;

struct Piece {
    curvature: f64,
    cant: f64,
    softness: f64,
    wear: f64,
    next: Option<Box<Piece>>,
}

struct Train {
    tonnes: f64,
    speed: f64,
}

impl Piece {
    fn surveyed(at: usize) -> Box<Self> {
        let (curvature, cant) = ((at % 97) as f64 * 2e-5, (at % 13) as f64 * 0.01);
        Box::new(Self { curvature, cant, softness: 1e-4, wear: 0.0, next: None })
    }
}

/// Allocates the pieces in the given order and links them in track order.
fn lay_track(order: &[usize]) -> Option<Box<Piece>> {
    let mut pieces: Vec<Option<Box<Piece>>> = order.iter().map(|_| None).collect();
    for &at in order {
        pieces[at] = Some(Piece::surveyed(at));
    }
    pieces.into_iter().flatten().rev().fold(None, |next, mut piece| {
        piece.next = next;
        Some(piece)
    })
}

fn shuffle(order: &mut [usize]) {
    let mut state = 88_172_645_463_325_252_u64;
    for i in (1..order.len()).rev() {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        order.swap(i, (state >> 33) as usize % (i + 1));
    }
}

#[inline(never)]
fn before(line: &mut Option<Box<Piece>>, trains: &[Train]) {
    for train in trains {
        let mut here = line.as_deref_mut();
        while let Some(piece) = here {
            let lateral = train.speed * train.speed * piece.curvature - 6.5 * piece.cant; // HOT
            piece.wear += piece.softness * train.tonnes * (1.0 + lateral.abs());
            here = piece.next.as_deref_mut(); // HOT
        }
    }
}

#[inline(never)]
fn after(line: &mut Option<Box<Piece>>, trains: &[Train]) {
    for train in trains {
        let mut here = line.as_deref_mut();
        while let Some(piece) = here {
            let lateral = train.speed * train.speed * piece.curvature - 6.5 * piece.cant;
            piece.wear += piece.softness * train.tonnes * (1.0 + lateral.abs());
            here = piece.next.as_deref_mut();
        }
    }
}

fn main() {
    type Kernel = fn(&mut Option<Box<Piece>>, &[Train]);
    let ((kernel, scattered), n) = harness::parse_options::<(Kernel, bool)>((before, true), (after, false));
    let mut order: Vec<usize> = (0..n).collect();
    if scattered {
        shuffle(&mut order);
    }
    let mut line = lay_track(&order);
    let trains: Vec<Train> = harness::samples(1..TRAINS + 1)
        .iter()
        .map(|x| Train { tonnes: 2e3 * x, speed: 50.0 - 25.0 * x })
        .collect();
    let start = std::time::Instant::now();
    kernel(&mut line, &trains);
    let elapsed = start.elapsed();
    // Taking the list apart in a loop avoids a deep recursive drop.
    let mut wear = Vec::with_capacity(n);
    while let Some(piece) = line {
        wear.push(piece.wear);
        line = piece.next;
    }
    harness::report(&wear, elapsed);
}
