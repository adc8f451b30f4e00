//! What this machine's core pays for a line, by the way in which it is reached and the data that passes between two uses.

use std::hint::black_box;
use std::time::{Duration, Instant};

use stridescope_store::facts::{LinePrices, Prices};

type Line = [u64; 8];

/// The whole table is measured so many times, since other work on the machine comes in spells.
const ROUNDS: usize = 3;
const TRIAL_TIME: Duration = Duration::from_millis(2);
/// The clock is read after at least so many lines. A pass in no order, which is slow, visits at most so many.
const MIN_VISITS: usize = 1 << 13;
const MAX_SLOW_VISITS: usize = 1 << 18;
const CHASE_STEPS: usize = 1 << 13;
const WARMING_ROUNDS: usize = 3;
const MAX_BYTES: u64 = 256 << 20;
/// In lines. An odd step uses all of a cache's sets.
const SHORT_STEP: usize = 5;
const LONG_STEP: usize = 33;
const PAGE_STEP: usize = 64;
/// Columns are walked in blocks of so many rows, whose pages every TLB holds.
const BLOCK_ROWS: usize = 1024;
const TILE_ROWS: usize = 64;
const FEWEST_PAGES: usize = 2048;
const ADDITIONS: usize = 1 << 14;

struct Clock {
    cycles_per_second: f64,
}

impl Clock {
    /// The mean cycles for one of the visits that `pass` makes and counts. A first pass warms the caches.
    fn each(&self, mut pass: impl FnMut() -> usize) -> f64 {
        pass();
        let (started, mut visits) = (Instant::now(), 0);
        while visits == 0 || started.elapsed() < TRIAL_TIME {
            let due = visits + MIN_VISITS;
            while visits < due {
                visits += pass().max(1);
            }
        }
        self.since(started) / visits as f64
    }

    fn since(&self, started: Instant) -> f64 {
        started.elapsed().as_secs_f64() * self.cycles_per_second
    }
}

/// Loads a word of every `step`th line. Returns how many.
fn load(lines: &[Line], step: usize) -> usize {
    // A step that the compiler knew would be unrolled, and prefetchers follow each instruction by itself.
    let (mut at, mut sum, step) = (0, 0, black_box(step));
    while let Some(line) = lines.get(at) {
        (at, sum) = (at.wrapping_add(step), line[1] ^ sum);
    }
    black_box(sum);
    lines.len().div_ceil(step)
}

fn store(lines: &mut [Line], step: usize) -> usize {
    let (mut at, step) = (0, black_box(step));
    while let Some(line) = lines.get_mut(at) {
        (at, line[1]) = (at.wrapping_add(step), at as u64);
    }
    black_box(lines).len().div_ceil(step)
}

/// Every line, column by column. Neighbouring columns lie apart in time, lest one's lines be fetched with the other's.
fn columns(lines: &[Line], step: usize) -> usize {
    let column = |block: &[Line], number: usize| load(block.get(2 * number % step..).unwrap_or(&[]), step);
    let blocks = lines.chunks(BLOCK_ROWS * step);
    blocks.map(|block| (0..step).map(|number| column(block, number)).sum::<usize>()).sum()
}

/// Every word, in tiles. A loop that uses its lines sees only a few of them ahead.
fn tiles(lines: &[Line]) -> usize {
    const RUN_LINES: usize = LinePrices::RUN_BYTES / size_of::<Line>();
    let (row_lines, mut sum) = (LONG_STEP * RUN_LINES, 0);
    for band in lines.chunks(TILE_ROWS * row_lines) {
        for first in (0..row_lines).step_by(RUN_LINES) {
            let runs = band.chunks(row_lines).filter_map(|row| row.get(first..first + RUN_LINES));
            runs.for_each(|run| run.as_flattened().iter().for_each(|word| sum ^= black_box(*word)));
        }
    }
    black_box(sum);
    lines.len()
}

/// Every word, in long runs of which none follows its neighbour.
fn long_runs(lines: &[Line]) -> usize {
    let (runs, mut sum) = (lines.chunks(LinePrices::LONG_RUN_BYTES / size_of::<Line>()), 0);
    for run in (0..SHORT_STEP).flat_map(|first| runs.clone().skip(first).step_by(SHORT_STEP)) {
        run.as_flattened().iter().for_each(|word| sum ^= black_box(*word));
    }
    black_box(sum);
    lines.len()
}

/// Each place in turn of a shuffled order, for a count that is a power of two.
fn shuffled(count: usize) -> impl Iterator<Item = usize> {
    let (mask, shift) = (count - 1, count.ilog2() / 2);
    (0..count).map(move |number| {
        let mixed = number.wrapping_mul(0x9e37_79b1) & mask;
        (mixed ^ mixed >> shift).wrapping_mul(0x85eb_ca6b) & mask
    })
}

fn scatter(lines: &[Line], order: &[u32]) -> usize {
    black_box(order.iter().fold(0, |sum, at| lines[*at as usize][1] ^ sum));
    order.len()
}

/// A chase leaves each line's successor in it, which is as good as a random number.
fn branch(lines: &[Line], order: &[u32]) -> usize {
    order.iter().filter(|at| lines[**at as usize][0] & 16 == 0).for_each(|at| _ = black_box(at));
    order.len()
}

/// After a fast round over all the lines, and then after a slow one.
fn chase(clock: &Clock, lines: &mut [Line], order: &[u32]) -> [f64; 2] {
    for (at, next) in order.iter().zip(order.iter().cycle().skip(1)) {
        lines[*at as usize][0] = u64::from(*next);
    }
    let mut at = u64::from(order[0]);
    let mut follow = |steps: usize| {
        let started = Instant::now();
        at = black_box((0..steps).fold(at, |at, _| lines[at as usize][0]));
        clock.since(started) / steps as f64
    };
    if order.len() > MAX_SLOW_VISITS {
        return [follow(CHASE_STEPS); 2];
    }
    (0..WARMING_ROUNDS).for_each(|_| _ = scatter(lines, order));
    let fresh = follow(CHASE_STEPS);
    follow(order.len());
    [fresh, follow(CHASE_STEPS)]
}

fn line_prices(clock: &Clock, lines: &mut [Line]) -> LinePrices {
    let order = Vec::from_iter(shuffled(lines.len()).map(|at| at as u32));
    let [latency, chased] = chase(clock, lines, &order);
    // Each pass goes on where the last ended.
    let in_parts = |lines: &[Line], visit: fn(&[Line], &[u32]) -> usize| {
        let mut parts = order.chunks(MAX_SLOW_VISITS).cycle();
        clock.each(|| parts.next().map_or(0, |part| visit(lines, part)))
    };
    LinePrices {
        bytes: size_of_val(lines) as u64,
        stream: clock.each(|| load(lines, 1)),
        run: clock.each(|| tiles(lines)),
        long_run: clock.each(|| long_runs(lines)),
        short_stride: clock.each(|| columns(lines, SHORT_STEP)),
        long_stride: clock.each(|| columns(lines, LONG_STEP)),
        aligned_load: clock.each(|| load(lines, PAGE_STEP)),
        aligned_store: clock.each(|| store(lines, PAGE_STEP)),
        latency,
        chased,
        scattered: in_parts(lines, scatter),
        awaited: in_parts(lines, branch),
    }
}

/// For a line on each of some pages.
fn page_cycles(clock: &Clock, lines: &[Line], pages: usize) -> Option<(u64, f64)> {
    let spread = lines.get(..pages * (PAGE_STEP + 1))?;
    Some((pages as u64, clock.each(|| load(spread, PAGE_STEP + 1))))
}

/// Adds up the columns of a table whose rows have so many lines. Returns the table's lines.
fn column_sums(table: &[Line], sums: &mut [Line]) -> usize {
    let sums = sums.as_flattened_mut();
    for row in table.as_flattened().chunks(sums.len()) {
        sums.iter_mut().zip(row).for_each(|(sum, word)| *sum = sum.wrapping_add(*word));
    }
    black_box(sums);
    table.len()
}

/// What it adds for each line that the sums do not fit the first level. They fill half of `held`, which fits the second.
fn beside_stream(clock: &Clock, lines: &mut [Line], held: usize) -> f64 {
    let (sums, table) = lines.split_at_mut(held / 2);
    let [near, far] =
        [PAGE_STEP, sums.len()].map(|count| clock.each(|| column_sums(table, &mut sums[..count])));
    (far - near).max(0.0)
}

/// A scalar update of an array in the first level. It is assembly so that its instructions can be counted.
#[cfg(target_arch = "x86_64")]
fn issue(values: &mut [f64; 1024]) -> usize {
    // SAFETY: the index stays within the two halves of `values`.
    unsafe {
        std::arch::asm!(
            ".p2align 6",
            "2:",
            "movsd {value}, [{first} + 8 * {index}]",
            "mulsd {value}, {factor}",
            "addsd {value}, [{first} + 8 * {index} + 4096]",
            "movsd [{first} + 8 * {index} + 4096], {value}",
            "inc {index}",
            "cmp {index}, 512",
            "jne 2b",
            first = in(reg) values.as_mut_ptr(),
            index = inout(reg) 0usize => _,
            factor = in(xmm_reg) 0.5f64,
            value = out(xmm_reg) _,
            options(nostack),
        );
    }
    7 * 512
}

#[cfg(not(target_arch = "x86_64"))]
fn issue(values: &mut [f64; 1024]) -> usize {
    let (from, to) = values.split_at_mut(512);
    from.iter().zip(to).for_each(|(from, to)| *to += 0.5 * black_box(from));
    7 * 512
}

fn add(term: f64) -> usize {
    black_box((0..ADDITIONS).fold(term, |sum, _| sum + term));
    ADDITIONS
}

fn stored_add(term: f64) -> usize {
    let mut sum = 0.0;
    // SAFETY: both go to a local variable. They are volatile so that the sum does pass through memory.
    (0..ADDITIONS)
        .for_each(|_| unsafe { (&raw mut sum).write_volatile((&raw const sum).read_volatile() + term) });
    ADDITIONS
}

/// The lower of each price.
fn best(mut own: Prices, mut other: Prices) -> Prices {
    let lines =
        own.lines.iter_mut().zip(&mut other.lines).flat_map(|(a, b)| a.each().into_iter().zip(b.each()));
    let pages = own.pages.iter_mut().zip(&mut other.pages).map(|(a, b)| (&mut a.1, &mut b.1));
    let chains = [
        (&mut own.beside_stream_cycles, &mut other.beside_stream_cycles),
        (&mut own.add_cycles, &mut other.add_cycles),
        (&mut own.stored_add_cycles, &mut other.stored_add_cycles),
    ];
    lines.chain(pages).chain(chains).for_each(|(own, other)| *own = own.min(*other));
    Prices { instructions_per_cycle: own.instructions_per_cycle.max(other.instructions_per_cycle), ..own }
}

/// Takes the work on its words out of a run's price, and its line out of a page's.
fn net(mut prices: Prices) -> Prices {
    let (near, beyond) =
        (prices.lines[0], |slow: f64, fast: f64| (slow * slow - fast * fast).max(0.0).sqrt());
    for own in &mut prices.lines {
        own.run = beyond(own.run, near.run).max(own.stream);
        own.long_run = beyond(own.long_run, near.long_run).clamp(own.stream, own.run);
    }
    // Less data never costs more, so a price above the next is that of a bad spell or of crowded pages.
    for larger in (1..prices.lines.len()).rev() {
        let most = prices.lines[larger].each().map(|own| *own);
        prices.lines[larger - 1].each().into_iter().zip(most).for_each(|(own, most)| *own = own.min(most));
    }
    prices.pages.iter_mut().for_each(|(_, cycles)| *cycles = beyond(*cycles, near.long_stride));
    prices
}

/// `memory_bytes` is far more than the caches hold.
pub(super) fn measure(cycles_per_second: f64, second_level_bytes: u64, memory_bytes: u64) -> Option<Prices> {
    let (clock, most) = (Clock { cycles_per_second }, 1 << memory_bytes.min(MAX_BYTES).checked_ilog2()?);
    // This process's allocator asks for huge pages, and most programs do not.
    let mut memory = memmap2::MmapMut::map_anon(most).ok()?;
    memory.fill(1);
    let lines: &mut [Line] = bytemuck::cast_slice_mut(&mut memory);
    let held = 1usize << (second_level_bytes / 2).checked_ilog2()?;
    let sizes = [held].into_iter().chain((3..).map(|power| held << power)).take_while(|bytes| *bytes <= most);
    let round = |_| {
        // The other thread of a shared core halves the rate while it runs, so this is measured at many moments.
        let (mut values, mut issue_cycles) = ([1.0; 1024], f64::MAX);
        let of_size = |bytes: usize| {
            issue_cycles = issue_cycles.min(clock.each(|| issue(&mut values)));
            line_prices(&clock, &mut lines[..bytes / size_of::<Line>()])
        };
        Prices {
            lines: sizes.clone().map(of_size).collect(),
            instructions_per_cycle: issue_cycles.recip(),
            add_cycles: clock.each(|| add(black_box(1.0))),
            stored_add_cycles: clock.each(|| stored_add(black_box(1.0))),
            beside_stream_cycles: beside_stream(&clock, lines, held / size_of::<Line>()),
            pages: (0..).map_while(|power| page_cycles(&clock, lines, FEWEST_PAGES << power)).collect(),
        }
    };
    (0..ROUNDS).map(round).reduce(best).filter(|own| own.lines.len() > 1 && !own.pages.is_empty()).map(net)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_walk_visits_each_line_once() {
        for count in [1 << 11, 1 << 16] {
            let mut order = Vec::from_iter(shuffled(count));
            let neighbours = order.array_windows().filter(|[a, b]| a.abs_diff(*b) == 1).count();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..count) && neighbours < count / 100);
            assert_eq!([SHORT_STEP, LONG_STEP].map(|step| columns(&vec![[0; 8]; count], step)), [count; 2]);
        }
    }
}
