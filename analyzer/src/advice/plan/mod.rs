//! A change as a value. One replay prices a plan, one check judges it, and one function words it.
//!
//! `lift` turns compiled loops into a [`Nest`] of the source's statements, `apply` takes a step on a nest, `prepare`
//! and `neighbours` find the steps that the source needs first, `words` says each step, and `recipe`
//! hands them to the rewriter. Where that must write the loops out first, `deferred` finds those steps in what it wrote.

mod apply;
mod bands;
mod between;
mod buffers;
mod deferred;
mod draft;
mod fragments;
mod lift;
pub(super) mod neighbours;
mod nest;
mod other_inputs;
pub(super) mod prepare;
mod recipe;
mod remedy;
mod reroll;
mod rewrite;
mod scalars;
mod scratch;
mod translation;
mod words;

pub(super) use apply::EXPANDED_BYTES;
pub(super) use lift::{lift, rotated_in};
pub(super) use nest::{Dimension, Nest, Schedule, Statement};
pub(super) use recipe::NOT_REWRITTEN;
pub(super) use remedy::{Isolation, Remedy};
pub use rewrite::Rewrite;
pub(super) use scratch::{MAX_BYTES as MAX_SCRATCH_BYTES, is_refilled_unseen};
pub(super) use words::{Wording, listed};

use super::edit::Kind;

/// A loop of a kernel, counted outward from the leaf, which is 0.
pub(super) type Height = usize;

/// The loops that a plan reorders. What lies inside the innermost of them is the body, and moves as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Band {
    pub(super) outer: Height,
    pub(super) inner: Height,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Before,
    After,
}

/// One of the loops that a body is split into.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Part {
    pub(super) sites: Vec<usize>,
    /// Stores of other parts, whose values it uses.
    pub(super) reloaded: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Padding {
    pub(super) array: usize,
    pub(super) row_bytes: i64,
    pub(super) element_bytes: i64,
    pub(super) added_bytes: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Split {
    pub(super) array: Option<usize>,
    /// The addresses of the records that the kernel uses, from the start of the first.
    pub(super) extent: (u64, u64),
    /// For each byte of a record, whether it moves to the new array.
    pub(super) is_hot: Vec<bool>,
    /// The type's name and its hot fields, where the debug information has them.
    pub(super) record: Option<(String, Vec<String>)>,
}

/// A two-dimensional array.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Table {
    pub(super) array: usize,
    pub(super) origin: u64,
    pub(super) rows: i64,
    pub(super) columns: i64,
    pub(super) row_bytes: i64,
    pub(super) element_bytes: i64,
}

/// Where a step has no name of a variable, or no lines, the source was not at hand, and it means any such.
#[derive(Debug, Clone)]
pub(super) enum Step {
    /// Gives a variable its value from the loops' variables, wherever it is used.
    ComputeIndex {
        variable: Option<String>,
    },
    /// Moves the reads of arrays that stand before the band's inner loops into its body.
    Sink {
        variable: Option<String>,
        band: Band,
    },
    ExpandScalar {
        variable: Option<String>,
        /// From the slowest index to the fastest.
        over: Vec<Height>,
    },
    /// Saves a small array for each iteration of a loop, once what stands ahead of its inner loop has run. The site
    /// reads it, unless the compiler keeps it in registers.
    ExpandArray {
        variable: Option<String>,
        site: Option<usize>,
        over: Height,
    },
    /// Gives a buffer a copy for each iteration of a loop, or of a block of it. `name` is for words.
    ExpandBuffer {
        variable: Option<String>,
        name: String,
        over: Height,
        block: Option<i64>,
    },
    /// Distributes what stands on one side of the band's inner loops, or of the second of two loops to fuse.
    Separate {
        band: Option<Band>,
        side: Side,
        lines: Vec<u32>,
    },
    /// In a triangle of two loops that change places: keeps what stands on one side of the inner loop in the new outer
    /// one, beside the first or the last iteration that it went with.
    KeepOnDiagonal {
        side: Side,
        lines: Vec<u32>,
    },
    /// Gives some statements of the leaf their own copy of the two innermost loops, which keeps its order.
    SplitOff {
        sites: Vec<usize>,
        side: Side,
        lines: Vec<u32>,
    },
    /// The new order of the loops, outermost first.
    Interchange {
        order: Vec<Height>,
    },
    /// Makes a loop, or a block of it, the innermost one of every statement that it holds. Its buffers are expanded.
    MoveInward {
        height: Height,
        block: Option<i64>,
    },
    /// Each loop with its tile's length, in their present order.
    Tile {
        lengths: Vec<(Height, i64)>,
    },
    UnrollAndJam {
        factor: i64,
    },
    /// Splits the leaf.
    Distribute {
        parts: Vec<Part>,
    },
    /// Delays one of the kernels to fuse by iterations of its outermost merged loop. With `by_first`, the source does
    /// not show how the loops' indices align, and the delay counts from their first iterations.
    Shift {
        kernel: usize,
        iterations: i64,
        by_first: bool,
    },
    /// Merges the innermost loops of all the kernels. For each kernel, the first index of each of those loops.
    Fuse {
        starts: Vec<Vec<i64>>,
    },
    /// After a fusion: keeps only the latest elements or rows of a temporary, one for each of so many iterations.
    Contract {
        array: usize,
        variable: Option<String>,
        iterations: i64,
        has_rows: bool,
    },
    Remedy(Box<Remedy>),
    Pad(Vec<Padding>),
    SplitRecord(Split),
    Transpose(Table),
    /// Keeps what these sites access in a register during the leaf. The first is the one to name.
    Hoist {
        sites: Vec<usize>,
        stores: bool,
    },
    /// Takes these instructions' tests out of the leaf.
    Unswitch {
        branches: Vec<usize>,
    },
    Unroll {
        factor: i64,
    },
}

#[derive(Debug, Clone, Default)]
pub(super) struct Plan {
    /// In the order in which to take them. The last brings the gain, and only contractions follow it.
    pub(super) steps: Vec<Step>,
    /// What the source shows that no step mends.
    pub(super) doubts: Vec<String>,
    /// Whether the source shows that a recurrence of an outer loop stays whole, ahead of the nest.
    pub(super) keeps_recurrences: bool,
    /// Whether the source shows that no variable accumulates, or keeps what only some iterations give it.
    pub(super) leaves_no_result: bool,
}

impl Step {
    /// The loops whose order it changes.
    fn band(&self) -> Option<Band> {
        let heights: Vec<Height> = match self {
            Self::Interchange { order } => order.clone(),
            Self::Tile { lengths } => lengths.iter().map(|(height, _)| *height).collect(),
            Self::UnrollAndJam { .. } => vec![1, 0],
            Self::MoveInward { height, .. } => vec![*height, 0],
            _ => Vec::new(),
        };
        Some(Band { outer: *heights.iter().max()?, inner: *heights.iter().min()? })
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::ComputeIndex { .. } | Self::Sink { .. } => Kind::ComputeIndex,
            Self::ExpandScalar { .. } | Self::ExpandArray { .. } | Self::ExpandBuffer { .. } => {
                Kind::ExpandScalar
            }
            Self::Separate { .. } | Self::SplitOff { .. } | Self::Distribute { .. } => Kind::Distribute,
            Self::Interchange { .. } | Self::MoveInward { .. } => Kind::Interchange,
            Self::Tile { .. } => Kind::Tile,
            Self::UnrollAndJam { .. } | Self::Unroll { .. } => Kind::Unroll,
            Self::Shift { .. } | Self::KeepOnDiagonal { .. } => Kind::Shift,
            Self::Fuse { .. } => Kind::Fuse,
            Self::Contract { .. } => Kind::Contract,
            Self::Remedy(remedy) => remedy.kind(),
            Self::Pad(_) => Kind::Pad,
            Self::SplitRecord(_) => Kind::Layout,
            Self::Transpose(_) => Kind::Transpose,
            Self::Hoist { .. } => Kind::Hoist,
            Self::Unswitch { .. } => Kind::Unswitch,
        }
    }
}

impl Plan {
    pub(super) fn of(steps: impl Into<Vec<Step>>) -> Self {
        Self { steps: steps.into(), ..Self::default() }
    }

    pub(super) fn main_step(&self) -> &Step {
        self.steps.iter().rfind(|step| !matches!(step, Step::Contract { .. })).unwrap_or(&self.steps[0])
    }

    /// They reuse addresses, and so have a proof of their own.
    pub(super) fn without_contractions(&self) -> Self {
        Self::of(Vec::from_iter(
            self.steps.iter().filter(|step| !matches!(step, Step::Contract { .. })).cloned(),
        ))
    }

    /// Those of the statements that it splits off the leaf.
    pub(super) fn split_sites(&self) -> Option<&[usize]> {
        self.steps
            .iter()
            .find_map(|own| if let Step::SplitOff { sites, .. } = own { Some(&**sites) } else { None })
    }

    pub(super) fn keeps_diagonal(&self) -> bool {
        self.steps.iter().any(|own| matches!(own, Step::KeepOnDiagonal { .. }))
    }

    /// Whether it turns the loops beside the kernel too.
    pub(super) fn turns_all(&self) -> bool {
        matches!(self.main_step(), Step::MoveInward { .. })
    }

    pub(super) fn band(&self) -> Option<Band> {
        self.steps
            .iter()
            .filter_map(Step::band)
            .reduce(|a, b| Band { outer: a.outer.max(b.outer), inner: a.inner.min(b.inner) })
    }

    /// The outermost loop that it edits.
    pub(super) fn outermost(&self) -> Height {
        match self.main_step() {
            Step::Fuse { starts } => starts[0].len() - 1,
            _ => self.band().map_or(0, |band| band.outer),
        }
    }

    /// Whether the loops from one inward still run in their old order, for each iteration of those around them.
    pub(super) fn keeps_order_from(&self, height: Height) -> bool {
        self.steps.iter().all(|step| match step {
            Step::Interchange { order } => {
                order.iter().filter(|own| **own <= height).is_sorted_by(|a, b| a > b)
            }
            Step::MoveInward { height: moved, .. } => height < *moved,
            _ => step.band().is_none_or(|band| height <= band.inner),
        })
    }

    /// Whether `inner` still lies wholly within one iteration of `outer`.
    pub(super) fn keeps_nesting(&self, outer: Height, inner: Height) -> bool {
        self.steps.iter().all(|step| match step {
            Step::Interchange { order } => {
                order.iter().filter(|own| [outer, inner].contains(own)).is_sorted_by(|a, b| a > b)
            }
            _ => step.band().is_none_or(|band| outer > band.outer || inner < band.inner),
        })
    }
}
