//! Whether two builds nest their loops differently.
//!
//! Unrolling, vectorizing, padding and another problem size all change a stream's strides, but not their order
//! of magnitude among the levels. So a level is known by the rank of its stride in each stream.

use std::collections::BTreeSet;

use super::walk::{Stream, Walk};

const MAX_LEVELS: usize = 5;
const MAX_UNROLLED_TRIPS: f64 = 64.0;

type Pattern = ((Option<usize>, bool), Vec<usize>);

/// Each stream's ranks over the innermost `depth` levels: 0 where it stands still, 1 for its smallest stride.
fn patterns(walk: &Walk, depth: usize, by_array: bool) -> BTreeSet<Pattern> {
    let pattern = |stream: &Stream| {
        let strides = &stream.strides[stream.strides.len() - depth..];
        let sizes: BTreeSet<u64> =
            strides.iter().map(|stride| stride.unsigned_abs()).filter(|size| *size > 0).collect();
        let ranks = strides.iter().map(|stride| sizes.range(..=stride.unsigned_abs()).count()).collect();
        (!sizes.is_empty()).then_some(((stream.array.filter(|_| by_array), stream.writes), ranks))
    };
    walk.streams.iter().filter_map(pattern).collect()
}

pub(super) fn share_an_array(old: &Walk, new: &Walk) -> bool {
    old.sweeps().any(|a| new.sweeps().any(|b| a.array == b.array))
}

/// The identity comes first.
fn permutations(length: usize) -> Vec<Vec<usize>> {
    (0..length).fold(vec![Vec::new()], |shorter, item| {
        let inserted = |order: Vec<usize>| {
            (0..=item).rev().map(move |at| [&order[..at], &[item], &order[at..]].concat())
        };
        shorter.into_iter().flat_map(inserted).collect()
    })
}

/// For each of the innermost levels of `new`, its place among as many innermost levels of `old`. `None` where the
/// order is the same, or no other order explains the streams.
pub(super) fn permutation(old: &Walk, new: &Walk) -> Option<Vec<usize>> {
    let depth = old.levels.len().min(new.levels.len()).min(MAX_LEVELS);
    let by_array = share_an_array(old, new);
    let [mut before, mut after] = [old, new].map(|walk| patterns(walk, depth, by_array));
    before.retain(|(key, _)| after.iter().any(|(other, _)| key == other));
    after.retain(|(key, _)| before.iter().any(|(other, _)| key == other));
    let score = |order: &Vec<usize>| {
        let moved = |(key, ranks): &Pattern| (*key, order.iter().map(|level| ranks[*level]).collect());
        before.iter().filter(|pattern| after.contains(&moved(pattern))).count()
    };
    // Of equals the last is taken, which is the identity if that is among them.
    let best = permutations(depth).into_iter().rev().max_by_key(score)?;
    (!best.is_sorted() && 2 * score(&best) > before.len().min(after.len())).then_some(best)
}

/// The bytes that a stream ranges over in its innermost `depth` levels, were there no gaps.
fn reach(walk: &Walk, stream: &Stream, depth: usize) -> f64 {
    let levels = walk.levels.iter().zip(&stream.strides).rev().take(depth);
    levels.map(|(level, stride)| level.trips * stride.abs() as f64).fold(0.0, f64::max)
}

/// Whether `new` has more levels, and its inner ones cover only a part of what they covered in `old`.
pub(super) fn is_tiled(old: &Walk, new: &Walk) -> bool {
    let (depth, deeper) = (old.levels.len(), new.levels.len());
    let is_cut = |before: &Stream| {
        let whole = reach(old, before, depth);
        let mut partners = new.sweeps().filter(|after| after.key() == before.key()).peekable();
        partners.peek().is_some()
            && partners.all(|after| {
                reach(new, after, depth) <= 0.55 * whole
                    && (0.8..2.0).contains(&(reach(new, after, deeper) / whole))
            })
    };
    deeper > depth && old.sweeps().any(is_cut)
}

/// The trips of the innermost loop of `old`, if `new` does them all at once and so starts at the loop around it.
pub(super) fn unrolled_away(old: &Walk, new: &Walk) -> Option<u64> {
    let (trips, parent) = (old.levels[old.innermost()].trips, old.innermost().checked_sub(1)?);
    let follows_parent = |after: &Stream| {
        old.streams.iter().filter(|before| before.key() == after.key() && before.strides[parent] != 0).any(
            |before| {
                let steps = after.inner_stride() as f64 / before.strides[parent] as f64;
                steps >= 1.0 && (0.8..1.25).contains(&(old.iterations / new.iterations / (trips * steps)))
            },
        )
    };
    let is_unrolled = (2.0..=MAX_UNROLLED_TRIPS).contains(&trips) && new.sweeps().next().is_some();
    (is_unrolled && new.sweeps().all(follows_parent)).then_some(trips as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `c[i][j] += a[i][k] * b[k][j]` in a given order of i, j and k, each loop unrolled by its factor.
    fn multiply(n: i64, order: &[usize], factors: [i64; 3]) -> Walk {
        let strides = [[8 * n, 8, 0], [8 * n, 0, 8], [0, 8, 8 * n]]
            .map(|array| order.iter().map(|level| array[*level] * factors[*level]).collect::<Vec<_>>());
        let trips: Vec<f64> = order.iter().map(|level| (n / factors[*level]) as f64).collect();
        Walk::sketch(&strides.each_ref().map(Vec::as_slice), &trips)
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn the_order_is_seen_through_unrolling_and_another_size(
            order in Just(vec![0, 1, 2]).prop_shuffle(), n in 100..900i64, factors in [1..9i64, 1..9, 1..9],
        ) {
            let (old, new) = (multiply(500, &[0, 1, 2], [1; 3]), multiply(n, &order, factors));
            prop_assert_eq!(permutation(&old, &new), Some(order).filter(|order| !order.is_sorted()));
            prop_assert!(!is_tiled(&old, &new) && unrolled_away(&old, &new).is_none());
        }
    }

    #[test]
    fn inlining_into_an_outer_loop_is_neither_interchange_nor_tiling() {
        let (called, inlined) =
            (Walk::sketch(&[&[800]], &[100.0]), Walk::sketch(&[&[8, 800]], &[100.0, 100.0]));
        assert!(permutation(&called, &inlined).is_none() && !is_tiled(&called, &inlined));
    }

    #[test]
    fn tiles_and_short_loops() {
        let plain = Walk::sketch(&[&[8, 800]], &[100.0, 100.0]);
        let tiled = Walk::sketch(&[&[80, 8000, 8, 800]], &[10.0; 4]);
        assert!(
            is_tiled(&plain, &tiled) && !is_tiled(&tiled, &plain) && permutation(&plain, &tiled).is_none()
        );
        let (short, flat) = (Walk::sketch(&[&[24, 8]], &[100.0, 3.0]), Walk::sketch(&[&[24]], &[100.0]));
        assert_eq!(unrolled_away(&short, &flat), Some(3));
    }
}
