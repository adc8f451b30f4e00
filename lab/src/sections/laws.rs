//! The laws of scaling, and their fits to measurements. `parallel` is the share of one processor's time that
//! can be divided, from 0 to 1.

/// Amdahl's law: the speedup of a fixed problem.
pub(super) fn amdahl(parallel: f64, processors: f64) -> f64 {
    1.0 / (1.0 - parallel + parallel / processors)
}

/// Amdahl's speedup on unlimited processors; infinite where nothing is serial.
pub(super) fn amdahl_limit(parallel: f64) -> f64 {
    amdahl(parallel, f64::INFINITY)
}

/// Gustafson's law: the speedup of a problem whose parallel part grows with the processors.
pub(super) fn gustafson(parallel: f64, processors: f64) -> f64 {
    1.0 - parallel + parallel * processors
}

/// Karp and Flatt's metric: the serial share that would explain a measured speedup. One processor has none.
pub(super) fn karp_flatt(speedup: f64, processors: f64) -> Option<f64> {
    (processors > 1.0).then(|| (1.0 / speedup - 1.0 / processors) / (1.0 - 1.0 / processors))
}

/// `y = intercept + slope * x`.
#[derive(Debug, Clone, Copy)]
pub(super) struct LinearFit {
    pub intercept: f64,
    pub slope: f64,
    /// The weighted sum of the squared residuals.
    pub misfit: f64,
    /// The slope's standard error; two points show none.
    pub slope_error: Option<f64>,
}

impl LinearFit {
    /// Least squares over `[x, y, weight]`. `None` unless x varies.
    pub(crate) fn of(points: impl Iterator<Item = [f64; 3]>) -> Option<Self> {
        let points = Vec::from_iter(points);
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&[x, y, weight]| weight * term(x, y)).sum::<f64>()
        };
        let (mean_x, mean_y) = (sum(&|x, _| x) / sum(&|_, _| 1.0), sum(&|_, y| y) / sum(&|_, _| 1.0));
        let spread = sum(&|x, _| (x - mean_x).powi(2));
        let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread;
        let intercept = mean_y - slope * mean_x;
        let misfit = sum(&|x, y| (y - intercept - slope * x).powi(2));
        let slope_error = (points.len() > 2).then(|| (misfit / (points.len() - 2) as f64 / spread).sqrt());
        let varies = points.iter().any(|point| point[0] != points[0][0]);
        (varies && slope.is_finite()).then_some(Self { intercept, slope, misfit, slope_error })
    }
}

/// Fits `seconds = serial + divisible / processors` to `[processors, seconds]`. Noise is taken to be a share of
/// the time, so that no single point, not even the first, anchors the fit.
pub(super) fn fit_parallel_fraction(points: &[[f64; 2]]) -> Option<f64> {
    let weighted = points.iter().map(|&[processors, seconds]| [1.0 / processors, seconds, seconds.powi(-2)]);
    let LinearFit { intercept: serial, slope: divisible, .. } = LinearFit::of(weighted)?;
    Some(if divisible > 0.0 { divisible / (serial.max(0.0) + divisible) } else { 0.0 })
}

/// `y = factor * x ^ exponent`.
#[derive(Debug, Clone, Copy)]
pub(super) struct PowerLaw {
    pub factor: f64,
    pub exponent: f64,
    pub exponent_error: Option<f64>,
}

impl PowerLaw {
    /// A straight line through the logarithms of `[x, y]`.
    pub(crate) fn fit(points: &[[f64; 2]]) -> Option<Self> {
        let line = LinearFit::of(points.iter().map(|[x, y]| [x.ln(), y.ln(), 1.0]))?;
        Some(Self { factor: line.intercept.exp(), exponent: line.slope, exponent_error: line.slope_error })
    }

    pub(crate) fn at(&self, x: f64) -> f64 {
        self.factor * x.powf(self.exponent)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_textbook_values() {
        let rounded = |value: f64| (100.0 * value).round() / 100.0;
        assert_eq!([0.10, 0.95].map(amdahl_limit).map(rounded), [1.11, 20.0]);
        assert_eq!([0.10, 0.95].map(|parallel| rounded(gustafson(parallel, 64.0))), [7.3, 60.85]);
        assert_eq!((rounded(amdahl(0.95, 1024.0)), amdahl_limit(1.0)), (19.64, f64::INFINITY));
        assert_eq!(
            (karp_flatt(4.0, 4.0), karp_flatt(1.0, 4.0), karp_flatt(1.0, 1.0)),
            (Some(0.0), Some(1.0), None)
        );
    }

    #[test]
    fn a_fit_needs_two_places_and_stays_a_share() {
        assert_eq!(fit_parallel_fraction(&[[1.0, 2.0], [1.0, 2.1]]), None);
        assert_eq!(fit_parallel_fraction(&[[1.0, 2.0], [2.0, 9.0]]), Some(0.0));
        assert_eq!(fit_parallel_fraction(&[[1.0, 2.0], [2.0, 0.7]]), Some(1.0));
        assert!(PowerLaw::fit(&[]).is_none() && PowerLaw::fit(&[[0.0, 1.0], [2.0, 2.0]]).is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn fits_recover_their_parameters_through_five_percent_of_noise(
            parallel in 0.05..0.99f64,
            exponent in 0.5..3.5f64,
            noise in prop::array::uniform6(0.95..1.05f64),
        ) {
            let noisy = |law: &dyn Fn(f64) -> f64| -> Vec<[f64; 2]> {
                [1.0, 2.0, 4.0, 8.0, 16.0, 32.0].into_iter().zip(noise).map(|(x, noise)| [x, law(x) * noise]).collect()
            };
            let fitted = fit_parallel_fraction(&noisy(&|processors| 7.0 / amdahl(parallel, processors))).unwrap();
            prop_assert!((fitted - parallel).abs() < 0.005 + 0.12 * (1.0 - parallel), "{fitted}");
            let law = PowerLaw::fit(&noisy(&|size| 3e-4 * size.powf(exponent))).unwrap();
            prop_assert!((law.exponent - exponent).abs() < 0.04 && (law.factor / 3e-4 - 1.0).abs() < 0.1, "{law:?}");
            prop_assert!((karp_flatt(amdahl(parallel, 8.0), 8.0).unwrap() - (1.0 - parallel)).abs() < 1e-9);
        }
    }
}
