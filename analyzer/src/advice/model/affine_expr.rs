//! Affine forms over loop indices.

/// `constant + sum of coefficient * index`. Missing coefficients are zero.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct AffineExpr {
    pub(crate) constant: i64,
    pub(crate) coefficients: Vec<i64>,
}

pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl AffineExpr {
    /// `constant + coefficient * index[level]`.
    pub(crate) fn single(level: usize, coefficient: i64, constant: i64) -> Self {
        Self { constant, coefficients: Vec::new() }.with(level, coefficient)
    }

    /// The same, with one coefficient replaced.
    pub(crate) fn with(mut self, level: usize, coefficient: i64) -> Self {
        self.coefficients.resize(self.coefficients.len().max(level + 1), 0);
        self.coefficients[level] = coefficient;
        self
    }

    pub(crate) fn at(&self, level: usize) -> i64 {
        self.coefficients.get(level).copied().unwrap_or(0)
    }

    pub(crate) fn value(&self, indices: &[i64]) -> i64 {
        let terms = self
            .coefficients
            .iter()
            .zip(indices)
            .map(|(coefficient, index)| coefficient.wrapping_mul(*index));
        terms.fold(self.constant, i64::wrapping_add)
    }

    /// The least and greatest value over a box of indices.
    pub(crate) fn range(&self, indices: &[(i64, i64)]) -> (i64, i64) {
        let ends = self
            .coefficients
            .iter()
            .zip(indices)
            .map(|(c, (low, high))| (c.saturating_mul(*low), c.saturating_mul(*high)));
        ends.fold((self.constant, self.constant), |(low, high), (a, b)| {
            (low.saturating_add(a.min(b)), high.saturating_add(a.max(b)))
        })
    }

    /// The same over nested loops, given the lower and the upper bound of each.
    pub(crate) fn range_within(&self, loops: &[&[Self; 2]]) -> (i64, i64) {
        let greatest = |sign: f64| {
            let mut terms: Vec<f64> = (0..loops.len()).map(|level| sign * self.at(level) as f64).collect();
            let mut sum = 0.0;
            // From the inside out, each index goes to the bound that favours it.
            for (level, bounds) in loops.iter().enumerate().rev() {
                let bound = &bounds[usize::from(terms[level] > 0.0)];
                let (factor, divisor) = (terms[level], -bound.at(level) as f64);
                (0..level).for_each(|outer| terms[outer] += factor * bound.at(outer) as f64 / divisor);
                sum += factor * (bound.constant as f64 / divisor).floor();
            }
            self.constant.saturating_add((sign * sum) as i64)
        };
        (greatest(-1.0), greatest(1.0))
    }

    /// Rewrites the form for `new index[level] = old index[level] + slope * index[outer]`.
    pub(super) fn skew(&mut self, level: usize, outer: usize, slope: i64) {
        if self.at(level) != 0 {
            self.coefficients[outer] = self.at(outer).wrapping_sub(slope.wrapping_mul(self.at(level)));
        }
    }
}
