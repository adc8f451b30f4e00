//! A number, as far as it tells which pointer it was made from.

use crate::x86::Register;

/// A value with more roots could be anything.
const MAX_ROOTS: usize = 12;

/// Where a value came from that may be a pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Root {
    /// The start of the binary.
    Static,
    Frame(Frame),
    /// What a register held when the function was called.
    Argument(Register),
    /// What a place in the frame holds that the function did not fill itself.
    Slot(Frame, i64),
    /// What an instruction loaded or computed, by its index.
    Result(usize),
    /// The stack that an instruction set aside, as for `alloca`.
    Reserved(usize),
    Many,
}

/// The stack pointer at the function's entry, or after the function has aligned it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Frame {
    Entry,
    Aligned,
}

/// How much an offset says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    Exact,
    /// It holds on the first path to get here, as in a loop's first iteration.
    First,
    /// Something unknown is added to it.
    #[default]
    Partial,
}

/// The default is an unknown integer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Value {
    /// Sorted. Each is added to it on some path. What has been multiplied is an index, and is left out.
    pub(crate) roots: Vec<Root>,
    /// Those that are subtracted. Compilers reach one array by its distance from another.
    less: Vec<Root>,
    pub(crate) offset: i64,
    pub(crate) precision: Precision,
}

fn union(first: impl IntoIterator<Item = Root>, second: impl IntoIterator<Item = Root>) -> Vec<Root> {
    let mut all = Vec::from_iter(first.into_iter().chain(second));
    all.sort_unstable();
    all.dedup();
    if all.len() > MAX_ROOTS || all.contains(&Root::Many) { vec![Root::Many] } else { all }
}

fn without<'r>(roots: &'r [Root], others: &'r [Root]) -> impl Iterator<Item = Root> + 'r {
    roots.iter().copied().filter(|root| *root == Root::Many || !others.contains(root))
}

impl Value {
    pub(crate) fn constant(offset: i64) -> Self {
        Self { offset, precision: Precision::Exact, ..Self::default() }
    }

    pub(crate) fn of(root: Root, offset: i64) -> Self {
        Self { roots: vec![root], ..Self::constant(offset) }
    }

    pub(crate) fn sole_root(&self) -> Option<Root> {
        <[Root; 1]>::try_from(&self.roots[..]).ok().filter(|_| self.less.is_empty()).map(|[root]| root)
    }

    pub(crate) fn as_constant(&self) -> Option<i64> {
        (self.roots.is_empty() && self.less.is_empty() && self.precision == Precision::Exact)
            .then_some(self.offset)
    }

    /// The one place in the frame that it points at.
    pub(crate) fn slot(&self) -> Option<(Frame, i64)> {
        let Root::Frame(frame) = self.sole_root()? else { return None };
        (self.precision == Precision::Exact).then_some((frame, self.offset))
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        Self {
            roots: union(without(&self.roots, &other.less), without(&other.roots, &self.less)),
            less: union(without(&self.less, &other.roots), without(&other.less, &self.roots)),
            offset: self.offset.wrapping_add(other.offset),
            precision: self.precision.max(other.precision),
        }
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        let (roots, less) = (other.less.clone(), other.roots.clone());
        self.plus(&Self { roots, less, offset: other.offset.wrapping_neg(), precision: other.precision })
    }

    pub(crate) fn times(&self, factor: i64) -> Self {
        let scaled = Self { offset: self.offset.wrapping_mul(factor), ..self.as_integer() };
        // gcc aligns an array on the stack by dividing its address, and multiplies again at each access.
        let reserved = self.roots.iter().copied().filter(|root| matches!(root, Root::Reserved(_)));
        if factor == 1 { self.clone() } else { Self { roots: reserved.collect(), ..scaled } }
    }

    pub(crate) fn as_integer(&self) -> Self {
        let is_known = self.roots.is_empty() && self.less.is_empty();
        let precision = if is_known { self.precision } else { Precision::Partial };
        Self { offset: self.offset, precision, ..Self::default() }
    }

    pub(crate) fn blurred(&self) -> Self {
        Self { precision: Precision::Partial, ..self.clone() }
    }

    /// Either of the two. A null pointer beside another leaves that as it is.
    pub(crate) fn or(&self, other: &Self) -> Self {
        let is_null = |own: &Self, beside: &Self| own.as_constant() == Some(0) && !beside.roots.is_empty();
        match () {
            () if is_null(other, self) => self.clone(),
            () if is_null(self, other) => other.clone(),
            () => Self {
                roots: union(self.roots.iter().copied(), other.roots.iter().copied()),
                less: union(self.less.iter().copied(), other.less.iter().copied()),
                offset: self.offset,
                precision: match self == other {
                    true => self.precision,
                    false => self.precision.max(Precision::First),
                },
            },
        }
    }

    pub(super) fn renamed(&self, name: impl Fn(Root) -> Root) -> Self {
        Self { roots: union(self.roots.iter().copied().map(name), []), ..self.clone() }
    }
}
