//! Fits `T(n, p) = k1 * n^a / p + k2 * c(p) + k3`, and tests it on points that the fit has not seen.

use std::collections::BTreeSet;

use nalgebra::{Matrix3, Vector3};
use serde::Serialize;
use stridescope_analyzer::spread::Spread;

const EXPONENTS: [f64; 2] = [0.0, 5.0];
/// The first search takes steps of 0.1, and each further one looks closer around the best.
const STEPS: u32 = 50;
const SEARCHES: u32 = 3;
/// One more than the constants, so that a point can be held out.
pub(super) const MIN_POINTS: usize = 5;
/// With more points than this, several are held out at once, so that the cost stays linear.
const MAX_FOLDS: usize = 31;
/// How many standard errors one form must be ahead of the other.
const MIN_LEAD: f64 = 2.0;

/// `[n, p, seconds]`.
pub(super) type Observation = [f64; 3];

/// How communication grows with the processors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Growth {
    /// As in a tree.
    #[serde(rename = "log2 p")]
    Logarithmic,
    /// As when one talks to each of the others.
    #[serde(rename = "p - 1")]
    Linear,
}

impl Growth {
    pub fn name(self) -> &'static str {
        match self {
            Self::Logarithmic => "log2 p",
            Self::Linear => "p - 1",
        }
    }

    fn at(self, p: f64) -> f64 {
        match self {
            Self::Logarithmic => p.log2(),
            Self::Linear => p - 1.0,
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Formula {
    pub growth: Growth,
    pub k1: f64,
    pub exponent: f64,
    pub k2: f64,
    pub k3: f64,
}

impl Formula {
    pub fn seconds(&self, n: f64, p: f64) -> f64 {
        self.k1 * n.powf(self.exponent) / p + self.k2 * self.growth.at(p) + self.k3
    }
}

/// The weights, none negative, whose sum of the terms comes closest to 1 in each row, and the squared misfit.
/// Three terms are few enough to solve the normal equations of every subset.
fn closest_to_one(rows: impl Iterator<Item = [f64; 3]>) -> Option<([f64; 3], f64)> {
    let rows: Vec<Vector3<f64>> = rows.map(Vector3::from).collect();
    let products: Matrix3<f64> = rows.iter().map(|row| row * row.transpose()).sum();
    let sums: Vector3<f64> = rows.iter().sum();
    let solved = |subset: u32| {
        // A term that is left out gets the equation `weight = 0`.
        let used = Matrix3::from_diagonal(&Vector3::from_fn(|term, _| f64::from(subset >> term & 1)));
        let matrix = used * products * used + (Matrix3::identity() - used);
        let factors = matrix.cholesky()?;
        // A term that the others already explain adds nothing.
        let is_needed = |term| factors.l_dirty()[(term, term)].powi(2) > 1e-12 * matrix[(term, term)];
        let weights = factors.solve(&(used * sums));
        let misfit: f64 = rows.iter().map(|row| (row.dot(&weights) - 1.0).powi(2)).sum();
        (0..3).all(|term| is_needed(term) && weights[term] >= 0.0).then_some((weights.into(), misfit))
    };
    (1..8).filter_map(solved).min_by(|a, b| a.1.total_cmp(&b.1))
}

/// Least squares of the relative errors, since noise multiplies a time.
fn fit(points: &[Observation], growth: Growth) -> Option<Formula> {
    let with_exponent = |exponent: f64| {
        let terms =
            |&[n, p, time]: &Observation| [n.powf(exponent) / p, growth.at(p), 1.0].map(|term| term / time);
        let ([k1, k2, k3], misfit) = closest_to_one(points.iter().map(terms))?;
        Some((Formula { growth, k1, exponent, k2, k3 }, misfit))
    };
    let ([mut low, mut high], mut best) = (EXPONENTS, None);
    for _ in 0..SEARCHES {
        let step = (high - low) / f64::from(STEPS);
        let tried = (0..=STEPS).filter_map(|index| with_exponent(low + step * f64::from(index)));
        let exponent = best.insert(tried.min_by(|a, b| a.1.total_cmp(&b.1))?.0).exponent;
        (low, high) = ((exponent - step).max(EXPONENTS[0]), (exponent + step).min(EXPONENTS[1]));
    }
    best
}

#[derive(Debug, Clone, Serialize)]
pub struct Fit {
    #[serde(flatten)]
    pub formula: Formula,
    /// The root mean square of the held-out points' relative errors.
    pub held_out_error: f64,
    /// For each point, the relative error of a fit that has not seen it.
    #[serde(skip)]
    pub(super) errors: Vec<f64>,
}

impl Fit {
    fn of(points: &[Observation], growth: Growth) -> Option<Self> {
        let folds = points.len().min(MAX_FOLDS);
        let without = |fold: usize| {
            let others = points.iter().enumerate().filter(|(index, _)| index % folds != fold);
            fit(&others.map(|(_, point)| *point).collect::<Vec<_>>(), growth)
        };
        let formulas: Vec<Formula> = (0..folds).map(without).collect::<Option<_>>()?;
        let error = |(index, &[n, p, time]): (usize, &Observation)| {
            formulas[index % folds].seconds(n, p) / time - 1.0
        };
        let errors: Vec<f64> = points.iter().enumerate().map(error).collect();
        let held_out_error =
            (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt();
        Some(Self { formula: fit(points, growth)?, held_out_error, errors })
    }
}

/// The form that predicts better, the other, and whether the data tell them apart.
pub(super) fn choose(points: &[Observation]) -> Option<(Fit, Fit, bool)> {
    let distinct = |axis: usize| BTreeSet::from_iter(points.iter().map(|point| point[axis].to_bits())).len();
    let (sizes, counts) = (distinct(0), distinct(1));
    (points.len() >= MIN_POINTS && sizes > 1 && counts > 1).then_some(())?;
    let (mut better, mut worse) = (Fit::of(points, Growth::Logarithmic)?, Fit::of(points, Growth::Linear)?);
    if worse.held_out_error < better.held_out_error {
        std::mem::swap(&mut better, &mut worse);
    }
    let leads: Vec<f64> = worse.errors.iter().zip(&better.errors).map(|(a, b)| a.abs() - b.abs()).collect();
    let lead = Spread::of(&leads)?;
    // Any curve passes through two counts.
    let differ =
        counts > 2 && lead.mean > (MIN_LEAD * lead.deviation? / (leads.len() as f64).sqrt()).max(1e-6);
    Some((better, worse, differ))
}

/// Fits `latency + bytes * byte_time` to `[bytes, seconds]`.
pub(super) fn message_cost(messages: &[[f64; 2]]) -> Option<[f64; 2]> {
    let terms = messages.iter().map(|[bytes, seconds]| [1.0 / seconds, bytes / seconds, 0.0]);
    let ([latency, byte_time, _], _) = closest_to_one(terms)?;
    (latency > 0.0 && byte_time > 0.0).then_some([latency, byte_time])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each time is off by up to 2%.
    fn noisy(truth: Formula, counts: &[f64], mut seed: u64) -> Vec<Observation> {
        let grid = [100.0, 200.0, 400.0, 800.0].into_iter().flat_map(|n| counts.iter().map(move |p| (n, *p)));
        let observe = |(n, p)| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            [n, p, truth.seconds(n, p) * (0.98 + 0.04 * (seed >> 11) as f64 / (1u64 << 53) as f64)]
        };
        grid.map(observe).collect()
    }

    #[test]
    fn known_constants_are_recovered_from_noisy_times() {
        for (growth, k2, exponent, k1) in
            [(Growth::Logarithmic, 0.05, 2.0, 2e-5), (Growth::Linear, 0.01, 3.0, 1e-7)]
        {
            let truth = Formula { growth, k1, exponent, k2, k3: 0.1 };
            for seed in 1..=4 {
                let (fit, _, differ) =
                    choose(&noisy(truth, &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0], seed)).unwrap();
                let found = fit.formula;
                assert!(differ && found.growth == growth && fit.held_out_error < 0.025, "{fit:?}");
                assert!((found.exponent - exponent).abs() < 0.04, "{found:?}");
                let ratios = [found.k1 / k1, found.k2 / k2, found.k3 / truth.k3];
                assert!(
                    ratios.iter().zip([0.25, 0.06, 0.1]).all(|(ratio, room)| (ratio - 1.0).abs() < room),
                    "{found:?}"
                );
                assert!((found.seconds(1600.0, 128.0) / truth.seconds(1600.0, 128.0) - 1.0).abs() < 0.06);
            }
        }
    }

    #[test]
    fn two_counts_or_no_communication_cannot_tell_the_forms_apart() {
        let truth = Formula { growth: Growth::Linear, k1: 2e-5, exponent: 2.0, k2: 0.05, k3: 0.1 };
        for seed in 1..=10 {
            assert!(!choose(&noisy(truth, &[1.0, 8.0], seed)).unwrap().2);
            assert!(!choose(&noisy(Formula { k2: 0.0, ..truth }, &[1.0, 2.0, 4.0], seed)).unwrap().2);
        }
        assert!(choose(&noisy(truth, &[4.0], 1)).is_none());
    }

    #[test]
    fn a_message_costs_its_latency_and_its_bytes() {
        let [latency, byte_time] =
            message_cost(&[1.0, 1e3, 1e6].map(|bytes| [bytes, 2e-6 + bytes * 1e-9])).unwrap();
        assert!((latency / 2e-6 - 1.0).abs() < 1e-9 && (byte_time / 1e-9 - 1.0).abs() < 1e-9);
        assert!(message_cost(&[]).is_none());
    }
}
