//! A nest as the source has it: a tree of loops and statements.
//!
//! The tree lies in the statements' schedules. An instance of a statement runs at a time that alternates constant
//! positions with indices, and times are compared from the left. Statements whose positions start alike share loops.

use super::Side;
use crate::advice::code::Work;
use crate::advice::model::{AffineExpr, Node, Reference};

/// Leaves room between two positions for the loops that a step puts there.
pub(super) const SPACING: i64 = 1 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dimension {
    /// A level's index, delayed by some iterations.
    Index { level: usize, shift: i64 },
    /// The number of the tile that holds a level's index.
    Tile { level: usize, length: i64 },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Schedule {
    /// Of each loop among its siblings, and then of the statement in its innermost loop.
    pub(crate) positions: Vec<i64>,
    pub(crate) dimensions: Vec<Dimension>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Statement {
    /// The loops that give it its indices and its domain, outermost first.
    pub(crate) loops: Vec<Node>,
    /// In the order in which they run.
    pub(crate) references: Vec<Reference>,
    /// When it runs, and when it did before any step.
    pub(crate) schedule: Schedule,
    pub(crate) original: Schedule,
    /// The statement of the unchanged nest that it stems from.
    pub(crate) origin: usize,
    /// If it is the body of a compiled innermost loop: which of the lifted occurrences has that, and its node there.
    pub(crate) leaf: Option<(usize, usize)>,
    /// Its instances in one invocation, and over the whole run.
    pub(crate) instances: f64,
    pub(crate) run_instances: f64,
    /// Over the whole run.
    pub(crate) work: Work,
    /// Whether a step has changed its order or its addresses, and whether one has changed anything.
    pub(crate) is_moved: bool,
    pub(crate) is_changed: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Nest {
    pub(crate) statements: Vec<Statement>,
    /// The bodies of the hot loops that plans are about.
    pub(crate) kernels: Vec<usize>,
    /// The kernels that fusion is to delay, each with its iterations.
    pub(super) delays: Vec<(usize, i64)>,
    /// The statements that already have their place in the loops that are to change places.
    pub(super) on_diagonal: Vec<usize>,
    /// Set when a step had to move code that no step of its plan names.
    pub(crate) has_unplanned_moves: bool,
}

impl Dimension {
    pub(crate) fn level(self) -> usize {
        let (Self::Index { level, .. } | Self::Tile { level, .. }) = self;
        level
    }
}

impl Schedule {
    /// The number of loops that two statements share.
    pub(crate) fn shared_loops(&self, other: &Self) -> usize {
        let equal =
            self.positions.iter().zip(&other.positions).take_while(|(own, theirs)| own == theirs).count();
        equal.min(self.dimensions.len()).min(other.dimensions.len())
    }

    pub(crate) fn innermost(&self) -> Option<usize> {
        self.dimensions.last().map(|dimension| dimension.level())
    }

    pub(crate) fn is_tiled(&self) -> bool {
        self.dimensions.iter().any(|dimension| matches!(dimension, Dimension::Tile { .. }))
    }
}

impl Statement {
    pub(crate) fn innermost(&self) -> usize {
        self.loops.len() - 1
    }

    /// The schedule by which its accesses miss.
    pub(crate) fn order(&self) -> &Schedule {
        if self.is_moved { &self.schedule } else { &self.original }
    }

    /// The references that sweep memory often enough to replay.
    pub(crate) fn streams(&self) -> impl Iterator<Item = &Reference> + Clone {
        self.references.iter().filter(|reference| reference.is_stream())
    }

    pub(crate) fn ranges(&self) -> Vec<(i64, i64)> {
        self.loops.iter().map(|each| each.range).collect()
    }

    /// The iteration domain, as forms that are at least zero. Ragged loops get their mean length.
    pub(crate) fn mean_domain(&self) -> Vec<AffineExpr> {
        let bounds = |(level, node): (usize, &Node)| {
            let is_ragged = !node.is_exact && node.mean_trips() < 0.7 * (node.range.1 + 1) as f64;
            let [lower, upper] = node.bounds.clone();
            // Its start may move with an outer index, as a band's does.
            let mean = AffineExpr::single(level, -1, node.mean_trips().ceil() as i64 - 1);
            let mean = (0..level).fold(mean, |own, outer| own.with(outer, -lower.at(outer)));
            [lower, if is_ragged { mean } else { upper }]
        };
        self.loops.iter().enumerate().flat_map(bounds).collect()
    }

    /// Whether no bound of the levels from `top` inward depends on another of them.
    pub(crate) fn is_rectangular_from(&self, top: usize) -> bool {
        let mut inner = self.loops.iter().enumerate().skip(top);
        inner.all(|(level, node)| {
            node.bounds.iter().all(|bound| (top..level).all(|outer| bound.at(outer) == 0))
        })
    }
}

impl Nest {
    /// If the kernel's innermost loop starts or ends at the index of the loop around it: what is added to that.
    pub(super) fn diagonal(&self, side: Side) -> Option<i64> {
        let (body, leaf) = (self.body(), self.body().innermost());
        let (bound, sign) = if side == Side::Before { (0, -1) } else { (1, 1) };
        let (bound, outer) = (&body.loops[leaf].bounds[bound], leaf.checked_sub(1)?);
        let is_diagonal =
            [bound.at(outer), bound.at(leaf)] == [sign, -sign] && (0..outer).all(|own| bound.at(own) == 0);
        let is_rolled = body.loops[outer..].iter().all(|own| own.is_exact);
        (is_diagonal && is_rolled).then_some(sign * bound.constant)
    }

    /// Lets a store follow each load of some sites, in iterations that are not known.
    pub(crate) fn assume_stores(&mut self, sites: &[usize]) {
        let is_meant = |own: &&Reference| {
            !own.writes && own.sites.iter().chain([&own.site]).any(|site| sites.contains(site))
        };
        let store = |own: &Reference| Reference {
            reads: false,
            writes: true,
            is_certain: false,
            frequency: 0.0,
            sites: Vec::new(),
            ..own.clone()
        };
        for Statement { references, .. } in &mut self.statements {
            references.extend(Vec::from_iter(references.iter().filter(is_meant).map(store)));
        }
    }

    pub(crate) fn body(&self) -> &Statement {
        &self.statements[self.kernels[0]]
    }
}
