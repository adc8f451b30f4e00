//! How a statement's order decides what its misses cost, and what its instructions do.

use super::code::Work;
use super::cost::{MIN_DENSITY, Pattern, Traffic, Walk};
use super::distance::{LINE_BYTES, PAGE_BYTES};
use super::model::Reference;
use super::plan::{Dimension, Statement};

/// Leaving and entering a short loop.
const RUN_INSTRUCTIONS: f64 = 10.0;
/// With more instructions between two misses of an access, the core does not reach the second while the first waits.
const WINDOW_INSTRUCTIONS: f64 = 100.0;
/// More streams than this overlap each other's misses.
const MAX_SERIAL_STREAMS: usize = 4;
/// See `felt_share`.
const MIN_FELT_SHARE: f64 = 0.35;
/// Wider vectors bring little more, since memory does not keep up.
const MAX_LANES: f64 = 4.0;
/// Vectors do not shorten all of a loop's work, so only this power of their lanes is gained.
const LANES_POWER: f64 = 0.7;
/// A sum that is kept in memory is also stored in each step.
const STORED_SUM_FACTOR: f64 = 1.25;

/// Judged by the innermost loop in which the address moves. `instructions` are those of the whole nest.
pub(super) fn pattern(
    statement: &Statement,
    reference: &Reference,
    run_length: f64,
    instructions: f64,
) -> Pattern {
    let schedule = statement.order();
    let levels = || schedule.dimensions.iter().rev().map(|dimension| dimension.level());
    let mut moving =
        levels().map(|level| (level, reference.stride(level))).filter(|(_, stride)| *stride != 0);
    let Some((level, stride)) = moving.next() else { return Pattern::of_runs(0, 0.0, 0) };
    if reference.is_scattered_in(level) {
        let each = statement.work.instructions / statement.run_instances;
        return if statement.work.chases {
            Pattern::of_walk(each * statement.loops[statement.innermost()].mean_trips())
        } else {
            Pattern::Scattered
        };
    }
    let trips = |level: usize| {
        if Some(level) == schedule.innermost() { run_length } else { statement.loops[level].mean_trips() }
    };
    let (run_bytes, next) = (trips(level) * stride.abs() as f64, moving.next());
    let is_innermost = Some(level) == schedule.innermost();
    // The rows of a packed triangle follow each other too, though its sample spaces them as the longest.
    let is_packed = reference.sample.as_ref().is_some_and(|own| own.is_packed);
    let goes_on = !schedule.is_tiled()
        && next.is_some_and(|(_, next)| is_packed || next.abs() as f64 <= run_bytes + 128.0);
    // The runs of short loops that stay within a line or two make one step of a longer loop.
    let short: f64 = levels()
        .take_while(|own| trips(*own) * (reference.stride(*own).abs() as f64) <= 128.0)
        .map(trips)
        .product();
    let is_lone = short > 1.0
        && !schedule.is_tiled()
        && levels()
            .find(|own| trips(*own) * (reference.stride(*own).abs() as f64) > 128.0)
            .is_some_and(|own| reference.stride(own).abs() > 512)
        && instructions * short >= WINDOW_INSTRUCTIONS * statement.run_instances
        && statement.streams().count() <= MAX_SERIAL_STREAMS;
    let is_tile_row = schedule
        .dimensions
        .iter()
        .any(|own| matches!(own, Dimension::Tile { level: tiled, .. } if *tiled == level));
    let each = statement.work.instructions / statement.run_instances;
    let far = |level: usize, jump_bytes: u64| {
        statement.streams().filter(|own| own.stride(level).unsigned_abs() >= jump_bytes / 2).count() as f64
    };
    let (pattern, level, each) = match next {
        _ if is_lone => {
            let instructions = instructions * short / statement.run_instances;
            return Pattern::Serial { is_awaited: false, instructions };
        }
        _ if goes_on => (Pattern::of_stream(stride), level, each),
        // A run within one line, as over a pixel's channels, is one step of the next loop.
        Some((outer, next)) if run_bytes <= LINE_BYTES && !is_tile_row => {
            (Pattern::of_stream(next), outer, each * trips(level))
        }
        _ => (Pattern::of_runs(stride, run_bytes, next.map_or(0, |(_, next)| next)), level, each),
    };
    match pattern {
        Pattern::Regular { run_bytes: 0.0, jump_bytes, .. } if is_innermost => {
            Pattern::Regular { run_bytes: 0.0, jump_bytes, instructions: each / far(level, jump_bytes) }
        }
        other => other,
    }
}

/// Whether the accesses that step through one array together, as to the fields of a record, fetch nearly every line of
/// it. A prefetcher takes those for a stream. `traffics` are those of the statement's streams.
pub(super) fn leaves_no_gaps(statement: &Statement, reference: &Reference, traffics: &[Traffic]) -> bool {
    let Some(level) = statement.order().innermost() else { return false };
    let (stride, all) = (reference.stride(level), statement.streams().zip(traffics));
    let beside = all.filter(|(own, _)| {
        own.stride(level) == stride && own.constant().abs_diff(reference.constant()) < stride.unsigned_abs()
    });
    let bytes = LINE_BYTES * beside.map(|(_, own)| own.levels[0]).sum::<f64>() / statement.run_instances;
    stride.abs() as f64 > LINE_BYTES
        && !reference.is_scattered_in(level)
        && bytes >= MIN_DENSITY * stride.abs() as f64
}

/// Of an access's misses in a crowded set of the first level, the share that costs time. The model's LRU loses every line
/// of a set that is asked for a few too many, where a real cache loses about the excess.
pub(super) fn felt_share(
    statement: &Statement,
    place: usize,
    traffics: &[Traffic],
    run_length: f64,
    ways: u32,
) -> f64 {
    let Some(level) = statement.order().innermost() else { return 1.0 };
    // Whether it walks down one set, or is one of many streams that pass through the sets together.
    let is_column = |(own, traffic): (&Reference, &Traffic)| {
        let step = own.stride(level).unsigned_abs() as f64;
        (!own.is_scattered_in(level) && traffic.levels[0] >= 0.5 * statement.run_instances).then_some(())?;
        if step < LINE_BYTES / 2.0 { Some(false) } else { (step % PAGE_BYTES == 0.0).then_some(true) }
    };
    let all = Vec::from_iter(statement.streams().zip(traffics).map(is_column));
    let Some(own) = all[place] else { return 1.0 };
    let lines =
        all.iter().filter(|other| **other == Some(own)).count() as f64 * if own { run_length } else { 1.0 };
    if own || lines > f64::from(ways) { (1.0 - f64::from(ways) / lines).max(MIN_FELT_SHARE) } else { 1.0 }
}

/// Of the stream at one place in a statement.
pub(super) fn walk(statement: &Statement, place: usize, length: f64, line_bytes: i64) -> Walk {
    let (streams, innermost) = (Vec::from_iter(statement.streams()), statement.order().innermost());
    let (own, stride_of) =
        (streams[place], |each: &Reference| innermost.map_or(0, |level| each.stride(level)));
    let is_beside = |other: &&Reference| {
        stride_of(other) == stride_of(own) && other.constant().abs_diff(own.constant()) < PAGE_BYTES as u64
    };
    Walk {
        accesses: statement.run_instances * own.frequency.min(1.0),
        length,
        stride_bytes: stride_of(own),
        line_bytes,
        is_first: !streams[..place].iter().any(is_beside),
    }
}

/// How many iterations of a new innermost loop the compiler will run at once.
fn lanes(statement: &Statement, innermost: usize) -> f64 {
    // Those that are only assumed, for the proof, never run.
    let real = statement.references.iter().filter(|own| own.frequency > 0.0);
    let moving = real.filter(|own| own.address.is_none() || own.stride(innermost) != 0);
    let is_dense = |own: &Reference| {
        own.stride(innermost).abs() == i64::from(own.size_bytes) && !own.is_scattered_in(innermost)
    };
    let widest = moving.clone().map(|own| own.size_bytes).max().filter(|_| moving.clone().all(is_dense));
    widest.map_or(1.0, |bytes| (statement.work.vector_bytes / f64::from(bytes)).clamp(1.0, MAX_LANES))
}

/// Another innermost loop has other chains: a sum stays in one place, or a result is the next one's input.
pub(super) fn work_of(statement: &Statement, run_length: f64) -> Work {
    let (mut work, Some(innermost)) =
        (statement.work, statement.schedule.innermost().filter(|_| statement.is_moved))
    else {
        return statement.work;
    };
    let more_runs = 1.0 / run_length - 1.0 / statement.loops[statement.innermost()].mean_trips();
    work.instructions += RUN_INSTRUCTIONS * more_runs.max(0.0) * statement.run_instances;
    let Some((_, leaf)) = statement.leaf.filter(|_| innermost != statement.innermost()) else { return work };
    let stores = statement.streams().filter(|reference| reference.writes);
    let store_feeds = |store: &Reference, level| statement.streams().any(|load| store.feeds(load, level));
    let chain = |store: &Reference| match store.stride(innermost) {
        0 => STORED_SUM_FACTOR * work.add_cycles * statement.run_instances,
        _ if !store_feeds(store, innermost) => 0.0,
        // A recurrence along both loops has about the same way round in either.
        _ => (2.0 * work.add_cycles * statement.run_instances)
            .max(work.chain_cycles * f64::from(store_feeds(store, statement.innermost()))),
    };
    // A sum over both loops stays a chain in either order.
    let kept_chain = if stores.clone().next().is_none() { work.chain_cycles } else { 0.0 };
    let sunk =
        statement.streams().filter(|own| (own.node != leaf || own.is_scalar) && own.stride(innermost) != 0);
    let chain_cycles = stores.map(chain).fold(kept_chain, f64::max);
    let lanes = if chain_cycles == 0.0 { lanes(statement, innermost).powf(LANES_POWER) } else { 1.0 };
    // Vector code that gathers its strides spends most of its instructions on that, and those go.
    let (iterations, instructions) = match work.packed_operations.filter(|_| lanes > 1.0) {
        Some(operations) => {
            let moving = statement.streams().filter(|own| own.stride(innermost) != 0).count() as f64;
            (
                statement.run_instances,
                operations + (moving + Work::OVERHEAD_INSTRUCTIONS) * statement.run_instances,
            )
        }
        None => (work.iterations, work.instructions + sunk.count() as f64 * work.iterations),
    };
    Work {
        iterations: iterations / lanes,
        instructions: instructions / lanes,
        floor_cycles: work.floor_cycles / if work.packed_operations.is_some() { 1.0 } else { lanes.min(2.0) },
        chain_cycles,
        spill_cycles: if kept_chain > 0.0 { work.spill_cycles } else { 0.0 },
        ..work
    }
}
