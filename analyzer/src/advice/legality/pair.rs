//! Whether two references touch the same byte in iterations that stand in a given relation.

use std::cmp::Ordering;

use super::solver::{Row, System};
use crate::advice::model::{Address, AffineExpr, Reference, gcd};
use crate::advice::plan::Statement;

const MAX_DISTANCE_BITS: u32 = 40;

#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) statement: &'a Statement,
    pub(super) reference: &'a Reference,
}

/// How the second reference's index compares with the first's at one level.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Relation {
    pub(super) levels: (usize, usize),
    pub(super) ordering: Ordering,
    /// Added to the second index before comparing.
    pub(super) shift: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alias {
    No,
    May,
    Must,
}

impl Placed<'_> {
    /// Whether it really ran at every point of its loops' bounds.
    fn is_exact(&self) -> bool {
        self.reference.is_certain && self.statement.loops.iter().all(|node| node.is_exact)
    }

    /// The address as rows: the level that picks one, where each starts, and the form within a row.
    fn rows(&self, address: &Address) -> Option<(usize, Vec<i64>, AffineExpr)> {
        let within = AffineExpr { constant: 0, ..address.form.clone() };
        if let Some((level, table)) = &address.table {
            return Some((*level, table.iter().map(|entry| entry + address.form.constant).collect(), within));
        }
        let level = (0..self.statement.loops.len()).max_by_key(|level| address.form.at(*level).abs())?;
        let (0.., last @ ..1_000_000) = self.statement.loops[level].range else { return None };
        let starts = (0..=last)
            .map(|index| address.form.constant.wrapping_add(index.wrapping_mul(address.form.at(level))));
        Some((level, starts.collect(), within.with(level, 0)))
    }
}

/// Two references of which one writes, with their loops' bounds. The first's indices come first.
pub(super) struct Pair {
    system: System,
    split: usize,
    /// The first address less the second; `None` where that is not affine.
    difference: Option<Row>,
    /// The same where it is so only within one iteration of a level, as for a buffer that is allocated anew in each.
    within_row: Option<(usize, Row)>,
    sizes: (i128, i128),
    is_exact: bool,
}

impl Pair {
    /// `None` if they cannot conflict at all.
    pub(super) fn new(first: Placed, second: Placed) -> Option<Self> {
        let (a, b) = (first.reference, second.reference);
        ((a.writes || b.writes) && !a.is_scalar && !b.is_scalar && a.may_overlap(b)).then_some(())?;
        let mut pair = Self {
            system: System::default(),
            split: first.statement.loops.len(),
            difference: None,
            within_row: None,
            sizes: (a.size_bytes.into(), b.size_bytes.into()),
            is_exact: first.is_exact() && second.is_exact(),
        };
        let width = pair.split + second.statement.loops.len();
        let row = |of_first: &AffineExpr, of_second: &AffineExpr, sign: i64| -> Row {
            let own = (0..pair.split).map(|level| of_first.at(level).into());
            let other =
                (0..width - pair.split).map(|level| i128::from(sign) * i128::from(of_second.at(level)));
            own.chain(other)
                .chain([i128::from(of_first.constant) + i128::from(sign) * i128::from(of_second.constant)])
                .collect()
        };
        let none = AffineExpr::default();
        pair.system.at_least_zero.extend(
            first.statement.loops.iter().flat_map(|node| &node.bounds).map(|bound| row(bound, &none, 1)),
        );
        pair.system.at_least_zero.extend(
            second.statement.loops.iter().flat_map(|node| &node.bounds).map(|bound| row(&none, bound, 1)),
        );
        let (Some(address_a), Some(address_b)) = (&a.address, &b.address) else { return Some(pair) };
        if address_a.table.is_none() && address_b.table.is_none() {
            pair.difference = Some(row(&address_a.form, &address_b.form, -1));
        } else if let Some(((level_a, starts_a, within_a), (level_b, starts_b, within_b))) =
            first.rows(address_a).zip(second.rows(address_b))
        {
            let reach = |within: &AffineExpr, placed: Placed| {
                let (low, high) = within.range(&placed.statement.ranges());
                (low, high.saturating_add(i64::from(placed.reference.size_bytes) - 1))
            };
            match match_rows((&starts_a, reach(&within_a, first)), (&starts_b, reach(&within_b, second))) {
                Rows::Apart => return None,
                Rows::Tangled => {
                    let mut distances = starts_a.iter().zip(&starts_b).map(|(a, b)| a.wrapping_sub(*b));
                    let is_alike = level_a == level_b && starts_a.len() == starts_b.len();
                    let distance =
                        distances.next().filter(|first| is_alike && distances.all(|own| own == *first));
                    pair.within_row = distance
                        .map(|constant| (level_a, row(&AffineExpr { constant, ..within_a }, &within_b, -1)));
                }
                Rows::InStep { shift, distance } => {
                    pair.system.zero.push(row(
                        &AffineExpr::single(level_a, 1, shift),
                        &AffineExpr::single(level_b, 1, 0),
                        -1,
                    ));
                    pair.difference =
                        Some(row(&AffineExpr { constant: distance, ..within_a }, &within_b, -1));
                }
            }
        }
        Some(pair)
    }

    pub(super) fn meets(&self, relations: &[Relation]) -> Alias {
        let within_row = self.within_row.as_ref().filter(|(level, _)| {
            relations.contains(&Relation { levels: (*level, *level), ordering: Ordering::Equal, shift: 0 })
        });
        let Some(difference) = self.difference.as_ref().or(within_row.map(|(_, own)| own)) else {
            return Alias::May;
        };
        let (mut system, last) = (self.system.clone(), difference.len() - 1);
        for &Relation { levels, ordering, shift } in relations {
            let sign = if ordering == Ordering::Less { -1 } else { 1 };
            let mut row = vec![0; last + 1];
            (row[levels.0], row[self.split + levels.1]) = (-sign, sign);
            row[last] = sign * i128::from(shift) - i128::from(ordering != Ordering::Equal);
            if ordering == Ordering::Equal { &mut system.zero } else { &mut system.at_least_zero }.push(row);
        }
        // The accesses overlap at a few distances, and only those in step with the strides can occur.
        let step = difference[..last].iter().fold(0, |step, coefficient| gcd(step, *coefficient));
        let possible = (1 - self.sizes.0..self.sizes.1).filter(|distance| {
            (difference[last] - distance).checked_rem(step).unwrap_or(difference[last] - distance) == 0
        });
        let at_distance = |distance: i128| {
            let mut system = system.clone();
            system.zero.push([&difference[..last], &[difference[last] - distance]].concat());
            match system.has_solution() {
                Some(false) => Alias::No,
                Some(true) if self.is_exact => Alias::Must,
                _ => Alias::May,
            }
        };
        possible.map(at_distance).max().unwrap_or(Alias::No)
    }

    /// Of the nearest two instances that meet in these relations: how far the second is ahead, for each of `axes`.
    pub(super) fn distance(&self, relations: &[Relation], axes: &[Relation]) -> Vec<i64> {
        let mut known = relations.to_vec();
        let nearest = |axis: &Relation| {
            let at = |distance: i64, ordering| Relation { ordering, shift: axis.shift - distance, ..*axis };
            let within = |reach: i64| {
                self.meets(
                    &[&known[..], &[at(reach + 1, Ordering::Less), at(-reach - 1, Ordering::Greater)]]
                        .concat(),
                ) != Alias::No
            };
            let (mut low, mut high) = (
                0,
                (0..MAX_DISTANCE_BITS).map(|bits| (1 << bits) - 1).find(|reach| within(*reach)).unwrap_or(0),
            );
            while low < high {
                if within(low.midpoint(high)) {
                    high = low.midpoint(high)
                } else {
                    low = low.midpoint(high) + 1
                }
            }
            let distance = if self.meets(&[&known[..], &[at(low, Ordering::Equal)]].concat()) == Alias::No {
                -low
            } else {
                low
            };
            known.push(at(distance, Ordering::Equal));
            distance
        };
        axes.iter().map(nearest).collect()
    }
}

enum Rows {
    Apart,
    /// Row `k` of the first meets only row `k + shift` of the second, and starts `distance` after it.
    InStep {
        shift: i64,
        distance: i64,
    },
    Tangled,
}

/// Each side gives its rows' starts, and the first and last byte used relative to a start.
fn match_rows((starts_a, reach_a): (&[i64], (i64, i64)), (starts_b, reach_b): (&[i64], (i64, i64))) -> Rows {
    let [rows_a, rows_b] = [starts_a, starts_b].map(|starts| {
        let mut rows: Vec<(i64, i64)> = starts.iter().copied().zip(0..).collect();
        rows.sort();
        rows
    });
    let (mut found, mut from) = (None, 0);
    for (start, index) in rows_a {
        let ends_before =
            |(other, _): &&(i64, i64)| other.saturating_add(reach_b.1) < start.saturating_add(reach_a.0);
        from += rows_b[from..].iter().take_while(ends_before).count();
        for (other, other_index) in rows_b[from..]
            .iter()
            .take_while(|(other, _)| other.saturating_add(reach_b.0) <= start.saturating_add(reach_a.1))
        {
            let relation = (other_index - index, start.wrapping_sub(*other));
            if *found.get_or_insert(relation) != relation {
                return Rows::Tangled;
            }
        }
    }
    found.map_or(Rows::Apart, |(shift, distance)| Rows::InStep { shift, distance })
}
