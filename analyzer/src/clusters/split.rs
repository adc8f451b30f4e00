//! Boundaries that density cannot show: between neighbouring arrays, and between neighbouring loops.

use rustc_hash::FxHashMap;

use super::geometry::{CODE, DATA, NO_ARRAY, Point, Span, deal};

/// Smaller neighbours, such as scalar globals, stay together.
const SMALLEST_ARRAY_BYTES: f64 = 256.0;
/// Two parts of code are two loops if control passes between them this rarely, relative to a random mix.
const RARELY: f64 = 0.1;

/// Cuts wherever an array has a range to itself. Arrays whose blocks interleave stay together.
pub(super) fn by_array(points: Vec<Point>, min_rows: usize) -> Vec<Vec<Point>> {
    let mut arrays: FxHashMap<u32, (Span, usize)> = FxHashMap::default();
    for point in points.iter().filter(|point| point.array != NO_ARRAY) {
        let (span, rows) = arrays.entry(point.array).or_insert((Span::EMPTY, 0));
        *span = span.hull(Span::at(point.at[DATA]));
        *rows += 1;
    }
    let mut arrays: Vec<(Span, usize)> = arrays.into_values().collect();
    arrays.sort_unstable();
    arrays.dedup_by(|(span, rows), (earlier, earlier_rows)| {
        let interleaves = span.first <= earlier.last;
        if interleaves {
            *earlier = earlier.hull(*span);
            *earlier_rows += *rows;
        }
        interleaves
    });
    let stands_alone =
        |(span, rows): &(Span, usize)| span.width() >= SMALLEST_ARRAY_BYTES && *rows >= min_rows;
    let starts: Vec<u64> = (arrays.array_windows())
        .filter(|[before, after]| stands_alone(before) || stands_alone(after))
        .map(|[_, (after, _)]| after.first)
        .collect();
    if starts.is_empty() {
        return vec![points];
    }
    deal(&points, starts.len() + 1, |point| starts.partition_point(|start| *start <= point.at[DATA]))
}

/// Cuts the code wherever the two sides take turns instead of running together. `points` are in order of time.
pub(super) fn by_loop(points: Vec<Point>, min_rows: usize) -> Vec<Vec<Point>> {
    let (mut pending, mut loops) = (vec![points], Vec::new());
    while let Some(points) = pending.pop() {
        match loop_boundary(&points, min_rows) {
            Some(last) => pending.extend(deal(&points, 2, |point| usize::from(point.at[CODE] > last))),
            None => loops.push(points),
        }
    }
    loops
}

/// The instruction after which consecutive rows cross least often, if that is rare.
fn loop_boundary(points: &[Point], min_rows: usize) -> Option<u64> {
    // Per instruction: its rows, and the jumps that start there minus those that end there, going up.
    let mut instructions: FxHashMap<u64, (usize, i64)> = FxHashMap::default();
    for (index, point) in points.iter().enumerate() {
        let code = point.at[CODE];
        let neighbours = [&points[index.saturating_sub(1)], points.get(index + 1).unwrap_or(point)];
        let (rows, jumps) = instructions.entry(code).or_default();
        *rows += 1;
        *jumps += neighbours.iter().map(|other| other.at[CODE].cmp(&code) as i64).sum::<i64>();
    }
    let mut instructions: Vec<_> = instructions.into_iter().collect();
    instructions.sort_unstable();
    let (mut below, mut crossings) = (0, 0);
    let mut best = (RARELY, None);
    for (code, (rows, jumps)) in instructions {
        below += rows;
        crossings += jumps;
        let above = points.len() - below;
        let if_mixed = 2.0 * below as f64 * above as f64 / points.len() as f64;
        if below.min(above) >= min_rows && crossings as f64 / if_mixed < best.0 {
            best = (crossings as f64 / if_mixed, Some(code));
        }
    }
    best.1
}
