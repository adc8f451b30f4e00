//! Whether linear constraints have an integer solution: the Omega test (Pugh, 1991).

use std::collections::BTreeMap;

use crate::advice::model::gcd;

/// Constraints derived before giving up. Real nests need a few hundred.
const BUDGET: usize = 20_000;

/// Coefficients, then the constant.
pub(super) type Row = Vec<i128>;

/// Rows of one length.
#[derive(Clone, Default)]
pub(super) struct System {
    pub(super) zero: Vec<Row>,
    pub(super) at_least_zero: Vec<Row>,
}

/// `a * p + b * q`; `None` on overflow.
fn combine(a: i128, p: &[i128], b: i128, q: &[i128]) -> Option<Row> {
    p.iter().zip(q).map(|(p, q)| a.checked_mul(*p)?.checked_add(b.checked_mul(*q)?)).collect()
}

/// Divides by the coefficients' common factor, rounding the constant down. Returns the factor and the
/// constant's remainder.
fn reduce(row: &mut Row) -> (i128, i128) {
    let last = row.len() - 1;
    let factor = row[..last].iter().fold(0, |factor, coefficient| gcd(factor, *coefficient));
    if factor == 0 {
        return (0, row[last]);
    }
    let remainder = row[last].rem_euclid(factor);
    row.iter_mut().for_each(|entry| *entry = entry.div_euclid(factor));
    (factor, remainder)
}

impl System {
    /// `None` if the question is too hard.
    pub(super) fn has_solution(self) -> Option<bool> {
        self.solve(&mut BUDGET.clone())
    }

    fn solve(mut self, budget: &mut usize) -> Option<bool> {
        while let Some(equation) = self.zero.pop() {
            if !self.substitute(equation)? {
                return Some(false);
            }
        }
        // Keeps the tightest of parallel constraints. Opposite ones may contradict, or pin a value.
        let mut tightest: BTreeMap<Row, i128> = BTreeMap::new();
        for mut row in std::mem::take(&mut self.at_least_zero) {
            let is_constant = reduce(&mut row).0 == 0;
            let constant = row.pop()?;
            if !is_constant {
                tightest.entry(row).and_modify(|known| *known = constant.min(*known)).or_insert(constant);
            } else if constant < 0 {
                return Some(false);
            }
        }
        for (coefficients, constant) in &tightest {
            let opposite: Row = coefficients.iter().map(|coefficient| -coefficient).collect();
            let row = [coefficients, &[*constant][..]].concat();
            match tightest.get(&opposite).map(|other| constant.saturating_add(*other)) {
                Some(..0) => return Some(false),
                Some(0) => self.zero.push(row),
                _ => self.at_least_zero.push(row),
            }
        }
        if self.zero.is_empty() { self.eliminate(budget) } else { self.solve(budget) }
    }

    /// Removes one variable by an equation. False if the equation has no solution.
    fn substitute(&mut self, mut equation: Row) -> Option<bool> {
        loop {
            if reduce(&mut equation).1 != 0 {
                return Some(false);
            }
            let used = (0..equation.len() - 1).filter(|variable| equation[*variable] != 0);
            let Some(variable) = used.min_by_key(|variable| equation[*variable].abs()) else {
                return Some(true);
            };
            let pivot = equation[variable];
            // With a unit coefficient this solves for the variable. Otherwise it is one step of Euclid's
            // algorithm: a change of variable that leaves smaller coefficients.
            let mut quotients: Row = equation.iter().map(|entry| entry.div_euclid(pivot)).collect();
            quotients[variable] = i128::from(pivot.abs() == 1);
            for row in self.zero.iter_mut().chain(&mut self.at_least_zero).chain([&mut equation]) {
                *row = combine(1, row, -row[variable], &quotients)?;
            }
        }
    }

    /// Fourier-Motzkin elimination of the easiest variable.
    fn eliminate(self, budget: &mut usize) -> Option<bool> {
        let rows = &self.at_least_zero;
        let bounds =
            |variable: usize, sign: i128| rows.iter().filter(move |row| row[variable].signum() == sign);
        let largest =
            |variable, sign| bounds(variable, sign).map(|row| row[variable].abs()).max().unwrap_or(0);
        let used = (0..rows.first().map_or(0, |row| row.len() - 1))
            .filter(|variable| rows.iter().any(|row| row[*variable] != 0));
        let difficulty = |variable: &usize| {
            (
                largest(*variable, 1).min(largest(*variable, -1)),
                bounds(*variable, 1).count() * bounds(*variable, -1).count(),
            )
        };
        let Some(variable) = used.min_by_key(difficulty) else { return Some(true) };
        *budget = budget.checked_sub(rows.len() + difficulty(&variable).1)?;

        // The real shadow holds every solution; the dark one only points under which a solution lies.
        let shadow = |is_dark: bool| {
            let mut at_least_zero: Vec<Row> = bounds(variable, 0).cloned().collect();
            for (lower, upper) in
                bounds(variable, 1).flat_map(|lower| bounds(variable, -1).map(move |upper| (lower, upper)))
            {
                let (a, b) = (-upper[variable], lower[variable]);
                let mut row = combine(a, lower, b, upper)?;
                let constant = row.last_mut()?;
                *constant = constant.checked_sub(if is_dark { (a - 1).checked_mul(b - 1)? } else { 0 })?;
                at_least_zero.push(row);
            }
            Some(Self { zero: Vec::new(), at_least_zero })
        };
        let real = shadow(false)?.solve(budget)?;
        if !real || difficulty(&variable).0 <= 1 || shadow(true)?.solve(budget)? {
            return Some(real);
        }
        // Any solution that remains lies close to one of the variable's bounds.
        let sign = if largest(variable, 1) <= largest(variable, -1) { 1 } else { -1 };
        let opposite = largest(variable, -sign);
        for bound in bounds(variable, sign) {
            let own = bound[variable].abs();
            for distance in 0..=(opposite.checked_mul(own)? - opposite - own) / opposite {
                *budget = budget.checked_sub(rows.len())?;
                let mut plane = bound.clone();
                *plane.last_mut()? -= distance;
                if (Self { zero: vec![plane], ..self.clone() }).solve(budget)? {
                    return Some(true);
                }
            }
        }
        Some(false)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(1500))]

        #[test]
        fn agrees_with_trying_every_point(
            zero in prop::collection::vec(prop::collection::vec(-9i128..10, 4), 0..2),
            mut at_least_zero in prop::collection::vec(prop::collection::vec(-9i128..10, 4), 1..6),
        ) {
            for (variable, sign) in (0..3).flat_map(|variable| [(variable, 1), (variable, -1)]) {
                at_least_zero.push((0..4).map(|column| if column == 3 { 4 } else { sign * i128::from(column == variable) }).collect());
            }
            let value = |row: &Row, point: i128| row[0] * (point % 9 - 4) + row[1] * (point / 9 % 9 - 4) + row[2] * (point / 81 - 4) + row[3];
            let holds = |point| zero.iter().all(|row| value(row, point) == 0) && at_least_zero.iter().all(|row| value(row, point) >= 0);
            let expected = (0..729).any(holds);
            prop_assert_eq!(System { zero, at_least_zero }.has_solution(), Some(expected));
        }
    }
}
