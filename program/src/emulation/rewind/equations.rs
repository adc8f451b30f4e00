//! Polynomial equations in integers. Each product counts as an unknown of its own until its factors are known.
//!
//! The elimination is modulo a prime, where it is exact. A solution that is no small integer then shows as a huge one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::evolution::{Id, Polynomial};

const PRIME: i128 = (1 << 61) - 1;
/// Larger numbers are hashes or floating point, whose arithmetic is not the integers'.
const MAX_MAGNITUDE: u64 = 1 << 48;

/// Terms that add up to 0, by their sorted factors. The constant has none, and so comes first.
type Row = BTreeMap<Vec<Id>, i128>;

#[derive(Default)]
pub(super) struct Equations {
    rows: Vec<Row>,
    solved: FxHashMap<Id, i128>,
}

fn inverse(value: i128) -> i128 {
    (0..61).rev().fold(1, |power, bit| {
        power * power % PRIME * if (PRIME - 2) >> bit & 1 == 1 { value } else { 1 } % PRIME
    })
}

fn sum(terms: impl Iterator<Item = (Vec<Id>, i128)>) -> Row {
    let mut row = Row::new();
    for (factors, coefficient) in terms {
        let total = row.entry(factors).or_default();
        *total = (*total + coefficient).rem_euclid(PRIME);
    }
    row.retain(|_, coefficient| *coefficient != 0);
    row
}

/// Takes one of a row's terms away, with a multiple of a row that has it once.
fn eliminate(row: &mut Row, term: &[Id], pivot: &Row) {
    if let Some(&times) = row.get(term) {
        let scaled = pivot.iter().map(|(factors, own)| (factors.clone(), -(own * times % PRIME)));
        *row = sum(std::mem::take(row).into_iter().chain(scaled));
    }
}

impl Equations {
    /// `polynomial + step * unknown = value`.
    pub(super) fn add(&mut self, polynomial: &Polynomial, moved: Option<(Id, i64)>, value: i64) {
        let terms =
            polynomial.terms().map(|(factors, coefficient)| (factors.to_vec(), coefficient.cast_signed()));
        let terms =
            terms.chain(moved.map(|(id, step)| (vec![id], step))).chain([(Vec::new(), value.wrapping_neg())]);
        let terms = Vec::from_iter(terms);
        if terms.iter().all(|(_, own)| own.unsigned_abs() < MAX_MAGNITUDE) {
            self.rows.push(sum(terms.into_iter().map(|(factors, own)| (factors, own.into()))));
        }
    }

    pub(super) fn value_of(&self, id: Id) -> Option<i64> {
        self.solved.get(&id).map(|own| (if *own > PRIME / 2 { own - PRIME } else { *own }) as i64)
    }

    pub(super) fn evaluated(&self, polynomial: &Polynomial) -> Option<u64> {
        let small = |id: Id| self.value_of(id).filter(|own| own.unsigned_abs() < MAX_MAGNITUDE);
        polynomial.evaluated(&mut |id| small(id).map(i64::cast_unsigned))
    }

    pub(super) fn unknowns(&self) -> Vec<Id> {
        let all = self.rows.iter().flat_map(|row| row.keys().flatten().copied());
        Vec::from_iter(std::collections::BTreeSet::from_iter(all))
    }

    /// One round. Says whether it has solved for anything new, and gives `None` for a contradiction.
    pub(super) fn solve(&mut self) -> Option<bool> {
        let mut pivots: Vec<(Vec<Id>, Row)> = Vec::new();
        for row in std::mem::take(&mut self.rows) {
            let mut row = sum(row.into_iter().map(|(mut factors, coefficient)| {
                let known = factors.extract_if(.., |id| self.solved.contains_key(id));
                let coefficient = known.fold(coefficient, |product, id| product * self.solved[&id] % PRIME);
                (factors, coefficient)
            }));
            pivots.iter().for_each(|(term, pivot)| eliminate(&mut row, term, pivot));
            let Some((term, &coefficient)) = row.iter().max_by_key(|(factors, _)| factors.len()) else {
                continue;
            };
            let (term, scale) = (Some(term.clone()).filter(|own| !own.is_empty())?, inverse(coefficient));
            row.values_mut().for_each(|own| *own = *own * scale % PRIME);
            pivots.iter_mut().for_each(|(_, other)| eliminate(other, &term, &row));
            pivots.push((term, row));
        }
        let before = self.solved.len();
        for (term, row) in pivots {
            match term[..] {
                [id] if row.keys().all(|own| own.is_empty() || *own == term) => {
                    self.solved.insert(id, (PRIME - row.get(&Vec::new()).unwrap_or(&0)) % PRIME);
                }
                _ => self.rows.push(row),
            }
        }
        Some(self.solved.len() > before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_pointer_and_a_length_give_the_iterations_so_far() {
        let [start, length] = [0, 1].map(Polynomial::symbol);
        let solved = |pointer: i64, known_length: Option<i64>| {
            let mut equations = Equations::default();
            equations.add(&start.plus(8, &length.times(&length).unwrap()).unwrap(), None, 5000 + 8 * 900);
            equations.add(&start, Some((9, 240)), pointer);
            known_length.into_iter().for_each(|own| equations.add(&length, None, own));
            while equations.solve().unwrap() {}
            equations.value_of(9)
        };
        assert_eq!([solved(5000 + 7 * 240, Some(30)), solved(5000 + 7 * 240, None)], [Some(7), None]);
        assert!(solved(5001, Some(30)).unwrap().unsigned_abs() > MAX_MAGNITUDE, "no whole number of steps");
    }
}
