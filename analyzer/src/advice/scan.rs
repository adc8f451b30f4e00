//! The range of each of a statement's loops, in any order of its indices.

use super::model::AffineExpr;
use super::plan::{Dimension, Statement};

/// Bounds the growth of the elimination. Dropping a bound only costs some empty inner loops.
const MAX_BOUNDS: usize = 64;

pub(super) struct Scan {
    /// For each of the schedule's dimensions: its index, and what to add to that for the time.
    order: Vec<(usize, i64)>,
    /// For each dimension: forms in its index and those before it, all at least zero.
    bounds: Vec<Vec<AffineExpr>>,
    /// The current point: the statement's indices, and then one for each dimension, used if it is a tile.
    pub(super) point: Vec<i64>,
}

impl Scan {
    pub(super) fn new(statement: &Statement) -> Self {
        let (mut domain, levels) = (statement.mean_domain(), statement.loops.len());
        let index = |(place, dimension): (usize, &Dimension)| match *dimension {
            Dimension::Index { level, shift } => (level, shift),
            Dimension::Tile { level, length } => {
                let tile = levels + place;
                domain.extend([
                    AffineExpr::single(level, 1, 0).with(tile, -length),
                    AffineExpr::single(level, -1, length - 1).with(tile, length),
                ]);
                (tile, 0)
            }
        };
        let order: Vec<(usize, i64)> = statement.schedule.dimensions.iter().enumerate().map(index).collect();
        let (mut bounds, width) = (vec![Vec::new(); order.len()], levels + order.len());
        // Fourier-Motzkin elimination, from the innermost index out.
        for (own, &(index, _)) in bounds.iter_mut().zip(&order).rev() {
            *own = domain.extract_if(.., |form| form.at(index) != 0).collect::<Vec<_>>();
            for lower in own.iter().filter(|form| form.at(index) > 0) {
                for upper in own.iter().filter(|form| form.at(index) < 0) {
                    let (a, b) = (-upper.at(index), lower.at(index));
                    let mix = |of_lower: i64, of_upper: i64| {
                        a.saturating_mul(of_lower).saturating_add(b.saturating_mul(of_upper))
                    };
                    let coefficients =
                        (0..width).map(|other| mix(lower.at(other), upper.at(other))).collect();
                    let implied = AffineExpr { constant: mix(lower.constant, upper.constant), coefficients };
                    if domain.len() < MAX_BOUNDS && !domain.contains(&implied) {
                        domain.push(implied);
                    }
                }
            }
        }
        Self { point: vec![0; width], order, bounds }
    }

    /// The first and the last time in one dimension, given the times in those before it.
    pub(super) fn range(&mut self, place: usize) -> (i64, i64) {
        let (index, shift) = self.order[place];
        self.point[index] = 0;
        let (mut first, mut last) = (-1 << 48, 1 << 48);
        for form in &self.bounds[place] {
            match (form.at(index), form.value(&self.point)) {
                // Most coefficients are these, and a division takes longer than all the rest.
                (1, rest) => first = first.max(rest.saturating_neg()),
                (-1, rest) => last = last.min(rest),
                (coefficient @ 1.., rest) => first = first.max(rest.div_euclid(coefficient).saturating_neg()),
                (coefficient, rest) => last = last.min(rest.div_euclid(coefficient.saturating_neg())),
            }
        }
        (first.saturating_add(shift), last.saturating_add(shift))
    }

    pub(super) fn set(&mut self, place: usize, time: i64) {
        let (index, shift) = self.order[place];
        self.point[index] = time - shift;
    }
}
