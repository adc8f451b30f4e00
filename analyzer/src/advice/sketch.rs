//! A finding's order of accesses in miniature, before and after its change. The loops are cut down to a few
//! iterations; their order, strides and tiles are the finding's own.

use super::model::Reference;
use super::plan::{Dimension, Schedule};

/// Iterations of each loop, and of each tile.
const SIDE: usize = 8;
const TILE: usize = 4;
/// Loops or repeats that are drawn at most.
const PASSES: usize = 4;
const STEPS: usize = 32;

/// Two paths across the same grid of cells.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sketch {
    /// What the grid shows.
    pub caption: &'static str,
    /// Cells as `[column, row]`, in the order in which they are visited.
    pub before: Vec<[usize; 2]>,
    pub after: Vec<[usize; 2]>,
}

fn over_time(places: impl IntoIterator<Item = usize>) -> Vec<[usize; 2]> {
    places.into_iter().enumerate().map(|(step, place)| [step, place]).collect()
}

/// All pairs of indices below `trips`, with index `inner` running fastest, within tiles of these lengths.
fn visits(trips: [usize; 2], inner: usize, tile: [usize; 2]) -> Vec<[usize; 2]> {
    let mut points: Vec<[usize; 2]> =
        (0..trips[0]).flat_map(|a| (0..trips[1]).map(move |b| [a, b])).collect();
    let outer = 1 - inner;
    points.sort_by_key(|at| [at[outer] / tile[outer], at[inner] / tile[inner], at[outer], at[inner]]);
    points
}

impl Sketch {
    /// From the two innermost loops whose relation the schedule changes for this access.
    pub(super) fn of_reordering(worst_access: &Reference, schedule: &Schedule) -> Option<Self> {
        let depth = schedule.dimensions.iter().map(|own| own.level() + 1).max()?;
        let place = |level: usize| schedule.dimensions.iter().rposition(|own| own.level() == level);
        let is_tiled = |level: usize| {
            schedule
                .dimensions
                .iter()
                .any(|own| matches!(own, Dimension::Tile { .. }) && own.level() == level)
        };
        let step = |level: usize| worst_access.stride(level).unsigned_abs();
        let of_pair = |mut pair: [usize; 2]| {
            // The level that moves through neighbouring addresses comes first, and one that stands still last.
            pair.sort_by_key(|level| step(*level).wrapping_sub(1));
            let is_matrix = step(pair[1]) != 0;
            let trips = [SIDE, if is_matrix { SIDE } else { PASSES }];
            let tile = pair.map(|level| if is_tiled(level) { TILE } else { SIDE });
            let before = visits(trips, usize::from(pair[1] > pair[0]), [SIDE; 2]);
            let after = visits(trips, usize::from(place(pair[1]) > place(pair[0])), tile);
            (step(pair[0]) != 0 && before != after).then(|| match is_matrix {
                true => Self { caption: "The array, with neighbours in memory side by side", before, after },
                false => {
                    let [before, after] = [before, after].map(|path| over_time(path.iter().map(|at| at[0])));
                    Self { caption: "Time across, the array's elements down", before, after }
                }
            })
        };
        let mut pairs: Vec<[usize; 2]> =
            (0..depth).rev().flat_map(|b| (0..b).rev().map(move |a| [a, b])).collect();
        pairs.sort_by_key(|pair| pair.iter().any(|level| step(*level) == 0));
        pairs.into_iter().find_map(of_pair)
    }

    pub(super) fn of_fusion(loops: usize) -> Self {
        let path =
            |inner| over_time(visits([SIDE, loops.min(PASSES)], inner, [SIDE; 2]).iter().map(|at| at[0]));
        Self { caption: "Time across, the shared data down", before: path(0), after: path(1) }
    }

    pub(super) fn of_distribution(parts: usize) -> Self {
        let visited = |inner| visits([SIDE, parts.min(PASSES)], inner, [SIDE; 2]);
        let path = |inner| over_time(visited(inner).iter().map(|[element, part]| part * SIDE + element));
        Self { caption: "Time across, each new loop's data down", before: path(1), after: path(0) }
    }

    pub(super) fn of_padding([row_bytes, padded_bytes]: [u64; 2], line_bytes: u64, sets: u64) -> Self {
        let path =
            |row: u64| over_time((0..STEPS as u64).map(|index| (index * row / line_bytes % sets) as usize));
        Self {
            caption: "The array's rows across, the cache set of each down",
            before: path(row_bytes),
            after: path(padded_bytes),
        }
    }

    pub(super) fn of_layout(record_bytes: u64, hot_bytes: u64, line_bytes: u64) -> Self {
        let path = |step: u64| {
            // Lines that are skipped are not fetched, so they are not drawn.
            let cell = |index: u64| {
                [index * step % line_bytes * SIDE as u64 / line_bytes, (index * step / line_bytes).min(index)]
            };
            (0..SIDE as u64).map(|index| cell(index).map(|at| at as usize)).collect()
        };
        Self {
            caption: "Eight records; each row is a cache line that is fetched",
            before: path(record_bytes),
            after: path(hot_bytes),
        }
    }

    /// Stored accesses as they came, against the same in order of address.
    pub(crate) fn of_stored(addresses: impl Iterator<Item = u64>) -> Option<Self> {
        let addresses: Vec<u64> = addresses.take(STEPS).collect();
        let mut ranks: Vec<usize> =
            addresses.iter().map(|own| addresses.iter().filter(|other| *other < own).count()).collect();
        let before = over_time(ranks.clone());
        ranks.sort_unstable();
        let caption = "Stored accesses of this line: time across, addresses down";
        (ranks.len() >= SIDE).then(|| Self { caption, before, after: over_time(ranks) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::model::{Address, AffineExpr};

    fn sketch(strides: &[i64], order: &[usize], tile: &[i64]) -> Sketch {
        let address = Some(Address {
            form: AffineExpr { constant: 0, coefficients: strides.into() },
            table: None,
            sampled: None,
        });
        let tiles = order.iter().zip(tile).map(|(&level, &length)| Dimension::Tile { level, length });
        let dimensions =
            tiles.chain(order.iter().map(|&level| Dimension::Index { level, shift: 0 })).collect();
        Sketch::of_reordering(
            &Reference { address, ..Reference::default() },
            &Schedule { positions: Vec::new(), dimensions },
        )
        .unwrap()
    }

    #[test]
    fn an_interchange_turns_a_column_walk_into_a_row_walk() {
        let Sketch { before, after, .. } = sketch(&[0, 8, 4096], &[0, 2, 1], &[]);
        assert_eq!((&before[..2], &after[..2]), (&[[0, 0], [0, 1]][..], &[[0, 0], [1, 0]][..]));
    }

    #[test]
    fn a_tile_turns_back_early_and_a_vector_is_drawn_over_time() {
        assert_eq!(sketch(&[8, 4096], &[0, 1], &[32, 32]).after[TILE - 1..=TILE], [[0, TILE - 1], [1, 0]]);
        let Sketch { before, after, .. } = sketch(&[0, 8], &[0, 1], &[32, 256]);
        assert_eq!((before[TILE], after[TILE]), ([TILE, TILE], [TILE, 0]));
    }

    #[test]
    fn padding_spreads_rows_over_the_sets() {
        let Sketch { before, after, .. } = Sketch::of_padding([4096, 4160], 64, 64);
        assert_eq!((before[5], after[5]), ([5, 0], [5, 5]));
    }
}
