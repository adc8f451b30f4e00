//! Whether one program is faster than another, from pairs of runs that were made in turn.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// A smaller gain is not worth an edit, and may come from where the code happens to lie.
pub(super) const MIN_SPEEDUP: f64 = 1.04;
/// High, since the pairs are looked at again after each new one.
const CONFIDENCE: f64 = 0.995;
const MIN_PAIRS: usize = 4;
/// A few runs in a row can agree on a smaller gain by sharing one disturbance.
const CLEAR_SPEEDUP: f64 = 1.1;
/// There may be more than the first number only while they take less than so many seconds.
const MAX_PAIRS: [usize; 2] = [12, 60];
const PATIENCE_SECONDS: f64 = 12.0;
const TRIMMED_SHARE: f64 = 0.2;

/// The seconds of the old and of the new.
#[derive(Debug, Default)]
pub(super) struct Pairs(pub(super) Vec<[f64; 2]>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Faster,
    NoFaster,
    TooNoisy,
}

impl Pairs {
    /// The speed-up between its least and its greatest likely value: Tukey and McLaughlin's interval for the trimmed mean
    /// of the logarithms, which a few disturbed runs do not widen.
    pub(super) fn speedup(&self) -> [f64; 3] {
        let mut all = Vec::from_iter(self.0.iter().map(|[old, new]| (old / new).ln()));
        all.sort_by(f64::total_cmp);
        let (count, cut) = (all.len() as f64, (TRIMMED_SHARE * all.len() as f64) as usize);
        let kept = &all[cut..all.len() - cut];
        let Ok(student) = StudentsT::new(0.0, 1.0, kept.len() as f64 - 1.0) else {
            return [0.0, kept.mean().exp(), f64::INFINITY];
        };
        let deviation = all.iter().map(|own| own.clamp(kept[0], kept[kept.len() - 1])).std_dev();
        let margin = student.inverse_cdf(CONFIDENCE) * deviation * count.sqrt() / kept.len() as f64;
        [-margin, 0.0, margin].map(|own| (kept.mean() + own).exp())
    }

    /// `None` while more pairs may tell.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        let ([low, middle, high], count) = (self.speedup(), self.0.len());
        let is_long = self.0.iter().flatten().sum::<f64>() > PATIENCE_SECONDS;
        let is_last = count >= MAX_PAIRS[usize::from(!is_long)];
        match () {
            () if count >= 3 && self.0.iter().all(|[old, new]| *new > 1.2 * old) => Some(Verdict::NoFaster),
            () if count < MIN_PAIRS => None,
            () if middle >= MIN_SPEEDUP && low > MIN_SPEEDUP.sqrt() => {
                (low > CLEAR_SPEEDUP || count >= MAX_PAIRS[0]).then_some(Verdict::Faster)
            }
            () if high < MIN_SPEEDUP || count >= 2 * MIN_PAIRS && middle < 1.0 && high < 1.2 => {
                Some(Verdict::NoFaster)
            }
            () if is_last && high < 1.1 => Some(Verdict::NoFaster),
            () => is_last.then_some(Verdict::TooNoisy),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each run takes up to `noise` longer than it would.
    fn verdict(speedup: f64, noise: f64, draws: &[f64]) -> Verdict {
        let mut pairs = Pairs::default();
        let next = |[a, b]: &[f64; 2]| {
            pairs.0.push([1.0 + noise * a, (1.0 + noise * b) / speedup]);
            pairs.verdict()
        };
        draws.as_chunks().0.iter().find_map(next).unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn a_gain_is_told_from_noise(draws in prop::collection::vec(0.0..1.0, 120)) {
            prop_assert_eq!(verdict(1.5, 0.2, &draws), Verdict::Faster);
            prop_assert_eq!(verdict(0.9, 0.02, &draws), Verdict::NoFaster);
            prop_assert_ne!(verdict(1.0, 0.1, &draws), Verdict::Faster);
        }
    }

    #[test]
    fn a_small_gain_needs_more_than_a_few_pairs() {
        let of = |count: usize| Pairs(vec![[1.06, 1.0]; count]).verdict();
        assert_eq!([of(MIN_PAIRS), of(MAX_PAIRS[0])], [None, Some(Verdict::Faster)]);
    }

    #[test]
    fn wide_noise_is_called_so() {
        let draws = Vec::from_iter((0..120).map(|number| f64::from(number * 7 % 11) / 10.0));
        assert_eq!(verdict(1.15, 4.0, &draws), Verdict::TooNoisy);
    }
}
