//! A loop's trip count as a function of the counters around it, fitted to its sampled runs.

use nalgebra::{DMatrix, DVector};
use stridescope_store::facts::LoopRuns;

use super::AffineExpr;

/// A vector or unrolled loop in a triangle gains one iteration in this many rows.
const DENOMINATORS: [i64; 6] = [1, 2, 4, 8, 16, 32];

/// `denominator * iterations <= form`.
#[derive(Debug, PartialEq)]
pub(super) struct Trips {
    pub(super) form: AffineExpr,
    pub(super) denominator: i64,
    /// Whether every run has exactly as many iterations as the bound allows.
    pub(super) is_exact: bool,
}

/// By least squares. A counter that never varies gets slope 0.
fn slopes(samples: &[(Vec<u64>, u64)]) -> Option<DVector<f64>> {
    let depth = Some(samples.first()?.0.len()).filter(|depth| *depth > 0)?;
    let cell = |row: usize, column: usize| *samples[row].0.get(column).unwrap_or(&samples[row].1) as f64;
    let table = DMatrix::from_fn(samples.len(), depth + 1, cell);
    let means = table.row_mean();
    let centred = table.map_with_location(|_, column, value| value - means[column]);
    let counters = centred.columns(0, depth);
    let normal = counters.tr_mul(&counters) + DMatrix::identity(depth, depth) * 1e-6;
    normal.lu().solve(&counters.tr_mul(&centred.column(depth)))
}

impl Trips {
    pub(super) fn of(runs: &LoopRuns) -> Self {
        let most = AffineExpr { constant: runs.most_iterations as i64, coefficients: Vec::new() };
        let constant =
            Self { form: most, denominator: 1, is_exact: runs.fewest_iterations == runs.most_iterations };
        // The last tile of a tiled loop is short, and with few tiles that looks like a slope.
        let is_varied = runs
            .sampled_runs
            .iter()
            .any(|(_, count)| ![runs.fewest_iterations, runs.most_iterations].contains(count));
        let Some(slopes) = is_varied.then(|| slopes(&runs.sampled_runs)).flatten() else { return constant };
        let fit = |denominator: i64| {
            let coefficients = slopes
                .iter()
                .map(|slope| (slope * denominator as f64).round().clamp(-1e6, 1e6) as i64)
                .collect();
            let form = AffineExpr { constant: 0, coefficients };
            let residues = runs.sampled_runs.iter().map(|(counters, iterations)| {
                let counters: Vec<i64> = counters.iter().map(|counter| *counter as i64).collect();
                denominator.wrapping_mul(*iterations as i64).wrapping_sub(form.value(&counters))
            });
            let (least, greatest) = (residues.clone().min()?, residues.max()?);
            let fits = greatest.abs_diff(least) < denominator as u64 && greatest.unsigned_abs() < 1 << 48;
            fits.then(|| Self {
                form: AffineExpr { constant: greatest, ..form.clone() },
                denominator,
                is_exact: true,
            })
        };
        DENOMINATORS.into_iter().find_map(fit).unwrap_or(constant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(trips: impl Fn(u64, u64) -> u64) -> Trips {
        let sampled_runs = (0..40).map(|run| (vec![run % 3, run * 7], trips(run % 3, run * 7))).collect();
        let mut runs = LoopRuns { sampled_runs, ..LoopRuns::default() };
        let counts = || runs.sampled_runs.iter().map(|(_, count)| *count);
        (runs.fewest_iterations, runs.most_iterations) = (counts().min().unwrap(), counts().max().unwrap());
        Trips::of(&runs)
    }

    #[test]
    fn triangles_fit_and_other_counts_are_bounded() {
        let trips = |constant, coefficients: &[i64], denominator, is_exact| Trips {
            form: AffineExpr { constant, coefficients: coefficients.into() },
            denominator,
            is_exact,
        };
        assert_eq!(fitted(|_, _| 9), trips(9, &[], 1, true));
        assert_eq!(fitted(|_, row| 500 - row), trips(500, &[0, -1], 1, true));
        assert_eq!(fitted(|_, row| (row + 9) / 4), trips(9, &[0, 1], 4, true));
        assert_eq!(fitted(|tile, _| if tile == 2 { 5 } else { 32 }), trips(32, &[], 1, false));
        assert_eq!(fitted(|_, row| 1 + row * row % 11), trips(10, &[], 1, false));
    }
}
