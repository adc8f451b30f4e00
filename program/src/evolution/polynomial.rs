//! Integer values as polynomials in the values that are not sums or products.

use std::collections::BTreeMap;

use super::Id;

/// Indices are simple. Anything larger is some other computation, and stands for itself.
const MAX_SYMBOLS: usize = 32;

/// A nonzero coefficient for each sorted product of symbols, in wrapping arithmetic.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<Id>, u64>);

impl Polynomial {
    pub(crate) fn symbol(value: Id) -> Self {
        Self([(vec![value], 1)].into())
    }

    pub(crate) fn constant(value: u64) -> Self {
        Self((value != 0).then_some((Vec::new(), value)).into_iter().collect())
    }

    /// Without its constant term, and that term.
    pub fn split_constant(&self) -> (Self, u64) {
        let mut rest = self.clone();
        let constant = rest.0.remove(&Vec::new());
        (rest, constant.unwrap_or(0))
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// Each product, with its coefficient.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (&[Id], u64)> {
        self.0.iter().map(|(product, coefficient)| (&product[..], *coefficient))
    }

    /// With repeats.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = Id> {
        self.0.keys().flatten().copied()
    }

    fn of_terms(terms: impl Iterator<Item = (Vec<Id>, u64)>) -> Option<Self> {
        let mut sum = Self::default();
        for (product, coefficient) in terms {
            let total = sum.0.entry(product).or_default();
            *total = total.wrapping_add(coefficient);
        }
        sum.0.retain(|_, coefficient| *coefficient != 0);
        (sum.symbols().count() <= MAX_SYMBOLS).then_some(sum)
    }

    /// `self + factor * other`.
    pub(crate) fn plus(&self, factor: u64, other: &Self) -> Option<Self> {
        let scaled =
            other.0.iter().map(|(product, coefficient)| (product.clone(), coefficient.wrapping_mul(factor)));
        Self::of_terms(self.0.clone().into_iter().chain(scaled))
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(u64::MAX, other)
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        Self::of_terms(self.0.iter().flat_map(|(left, a)| {
            other.0.iter().map(move |(right, b)| {
                let mut product = [&left[..], right].concat();
                product.sort_unstable();
                (product, a.wrapping_mul(*b))
            })
        }))
    }

    /// The symbols that are added as they are, as a pointer is.
    pub(crate) fn plain_addends(&self) -> impl Iterator<Item = Id> {
        self.0
            .iter()
            .filter(|(product, coefficient)| product.len() == 1 && **coefficient == 1)
            .map(|term| term.0[0])
    }

    pub(crate) fn substituted(&self, replace: &impl Fn(Id) -> Option<Self>) -> Option<Self> {
        self.0.iter().try_fold(Self::default(), |sum, (product, coefficient)| {
            let term =
                product.iter().try_fold(Self::constant(1), |term, symbol| term.times(&replace(*symbol)?))?;
            sum.plus(*coefficient, &term)
        })
    }

    pub(crate) fn evaluated(&self, value_of: &mut impl FnMut(Id) -> Option<u64>) -> Option<u64> {
        self.0.iter().try_fold(0u64, |sum, (product, coefficient)| {
            let term = product
                .iter()
                .try_fold(*coefficient, |term, symbol| Some(term.wrapping_mul(value_of(*symbol)?)));
            Some(sum.wrapping_add(term?))
        })
    }
}
