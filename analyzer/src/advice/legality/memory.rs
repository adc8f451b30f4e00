//! Dependences through memory that a plan would reverse. They are found by real address, so aliasing shows.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::pair::{Alias, Pair, Placed, Relation};
use crate::advice::model::Reference;
use crate::advice::plan::{Dimension, Nest, Schedule};

/// Pairs of references tested for one plan. More would take too long.
const MAX_PAIRS: usize = 4000;

/// Two accesses to one place whose order the plan would reverse.
pub(super) struct Conflict<'n> {
    /// Each with its statement's number. The earlier access comes first.
    pub(super) references: [(usize, &'n Reference); 2],
    /// Levels, each with how many iterations later the second access comes. `None` where the bounds or addresses
    /// are too loose to be sure that there is a conflict.
    pub(super) distance: Option<Vec<(usize, i64)>>,
}

fn relation(first: Dimension, second: Dimension, ordering: Ordering) -> Relation {
    let shift = |own| if let Dimension::Index { shift, .. } = own { shift } else { 0 };
    Relation { levels: (first.level(), second.level()), ordering, shift: shift(second) - shift(first) }
}

/// Each way in which the second's time compares with the first's as `ordering` says. `tie` is how it does between
/// two references of one instance. Tiles may fall anywhere, so two indices may always share one.
fn ways(first: &Schedule, second: &Schedule, ordering: Ordering, tie: Ordering) -> Vec<Vec<Relation>> {
    let (shared, mut equal, mut all) = (first.shared_loops(second), Vec::new(), Vec::new());
    for (own, other) in first.dimensions.iter().zip(&second.dimensions).take(shared) {
        all.push([&equal[..], &[relation(*own, *other, ordering)]].concat());
        equal.extend(matches!(own, Dimension::Index { .. }).then(|| relation(*own, *other, Equal)));
    }
    all.extend(
        (second.positions[shared].cmp(&first.positions[shared]).then(tie) == ordering).then_some(equal),
    );
    all
}

/// The relations under which the second ran after the first, and would run before it.
fn reversals(first: Placed, second: Placed, tie: Ordering) -> Vec<Vec<Relation>> {
    let (a, b) = (first.statement, second.statement);
    let (old, new) =
        (ways(&a.original, &b.original, Greater, tie), ways(&a.schedule, &b.schedule, Less, tie));
    let contradicts = |own: &Relation, other: &Relation| {
        (own.levels, own.shift) == (other.levels, other.shift) && own.ordering != other.ordering
    };
    let both = old.iter().flat_map(|old| new.iter().map(move |new| (old, new)));
    both.filter(|(old, new)| !old.iter().any(|own| new.iter().any(|other| contradicts(own, other))))
        .map(|(old, new)| [&old[..], new].concat())
        .collect()
}

/// The loops that two statements share, before the plan or else after it.
fn axes(first: Placed, second: Placed) -> Vec<Relation> {
    let shared = |own: &Schedule, other: &Schedule| {
        let both = own.dimensions.iter().zip(&other.dimensions).take(own.shared_loops(other));
        both.filter(|(own, _)| matches!(own, Dimension::Index { .. }))
            .map(|(own, other)| relation(*own, *other, Equal))
            .collect::<Vec<_>>()
    };
    let (old, new) = (
        shared(&first.statement.original, &second.statement.original),
        shared(&first.statement.schedule, &second.statement.schedule),
    );
    if new.len() > old.len() { new } else { old }
}

/// Whether a store that always runs would, within its loops' bounds, go where it never did. A compiler that moves the start
/// of an outer loop's body to its end shifts the rest by an iteration.
pub(super) fn is_out_of_step(nest: &Nest) -> bool {
    let mut exact = nest.statements.iter().filter(|own| {
        own.is_changed && own.is_rectangular_from(0) && own.loops.iter().all(|node| node.is_exact)
    });
    exact.any(|statement| {
        let bounds = Vec::from_iter(statement.loops.iter().map(|node| &node.bounds));
        let stores = statement
            .references
            .iter()
            .filter(|own| own.writes && own.is_certain && !own.is_scalar && own.is_affine());
        stores.filter_map(|own| Some((own, own.address.as_ref()?.form.range_within(&bounds)))).any(
            |(own, (first, last))| {
                // Both ends have moved the same way, where a remainder that was taken in moves one.
                let (low, high) =
                    (own.extent.0.cast_signed(), own.extent.1.cast_signed() + 1 - i64::from(own.size_bytes));
                first < low && last < high || first > low && last > high
            },
        )
    })
}

/// In a nest to which a plan was applied: the first certain conflict, or else an uncertain one. References for which
/// `is_variable` are left to scalar evolution.
pub(super) fn conflict<'n>(nest: &'n Nest, is_variable: impl Fn(&Reference) -> bool) -> Option<Conflict<'n>> {
    let moved = nest.statements.iter().enumerate().filter(|(_, own)| own.is_changed);
    let all: Vec<(usize, usize, Placed)> = moved
        .flat_map(|(number, statement)| {
            statement
                .references
                .iter()
                .zip(0..)
                .map(move |(reference, place)| (number, place, Placed { statement, reference }))
        })
        .filter(|(.., own)| !is_variable(own.reference))
        .collect();
    let pairs = all.iter().flat_map(|first| all.iter().map(move |second| (first, second)));
    let meeting = pairs.filter_map(|(first, second)| Some((first, second, Pair::new(first.2, second.2)?)));
    let mut doubt = None;
    for (tested, (&(a, a_place, first), &(b, b_place, second), pair)) in meeting.enumerate() {
        let references = [(a, first.reference), (b, second.reference)];
        for relations in reversals(first, second, b_place.cmp(&a_place)) {
            match if tested < MAX_PAIRS { pair.meets(&relations) } else { Alias::May } {
                Alias::No => {}
                Alias::May if tested < MAX_PAIRS => {
                    _ = doubt.get_or_insert(Conflict { references, distance: None })
                }
                Alias::May => return Some(Conflict { references, distance: None }),
                Alias::Must => {
                    let axes = axes(first, second);
                    let distance =
                        axes.iter().map(|axis| axis.levels.1).zip(pair.distance(&relations, &axes)).collect();
                    return Some(Conflict { references, distance: Some(distance) });
                }
            }
        }
    }
    doubt
}

#[cfg(test)]
#[path = "memory_tests.rs"]
mod tests;
