//! A kernel: one loop that touches moving memory and has none such inside it, with the loops around it.

use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::Facts;

use super::nest::Node;
use super::{AffineExpr, CompiledNest, Reference};

/// A remainder or a prologue lies within this many steps of the loop that it belongs to.
const PEELED_STEPS: i64 = 4;
const SMALL_TABLE_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Kernel<'n> {
    pub(crate) nest: &'n CompiledNest<'n>,
    pub(crate) leaf: usize,
}

impl<'n> Kernel<'n> {
    pub(crate) fn all_in(nest: &'n CompiledNest<'n>) -> impl Iterator<Item = Self> {
        let sweeps = |node: usize, reference: &Reference| reference.moves_from(nest.nodes[node].level());
        let is_leaf = move |node: usize| {
            let (level, own) =
                (nest.nodes[node].level(), || nest.references.iter().filter(|own| own.node == node));
            let mut inner = nest.references_in(node).filter(|own| own.node != node && sweeps(own.node, own));
            // A search of a small table is part of the work on an element that comes from afar.
            let comes_from_afar =
                own().any(|own| own.stride(level).abs() >= LINE_BYTES as i64 && own.is_stream());
            own().any(|own| sweeps(node, own))
                && inner.all(|own| {
                    comes_from_afar && !own.writes && own.extent.1 - own.extent.0 < SMALL_TABLE_BYTES
                })
        };
        let is_leaf =
            move |node: usize| nest.nodes[node].path.iter().find(|own| is_leaf(**own)) == Some(&node);
        (0..nest.nodes.len()).filter(move |node| is_leaf(*node)).map(move |leaf| Self { nest, leaf })
    }

    /// The number of levels, the leaf's included.
    pub(crate) fn depth(&self) -> usize {
        self.path().len()
    }

    pub(crate) fn innermost(&self) -> usize {
        self.depth() - 1
    }

    pub(crate) fn path(&self) -> &'n [usize] {
        &self.nest.nodes[self.leaf].path
    }

    pub(crate) fn node(&self, level: usize) -> &'n Node {
        &self.nest.nodes[self.path()[level]]
    }

    /// Whether a loop around its nest may walk along its data, unseen. A probe's pass divides only a loop that does not.
    pub(crate) fn may_lack_outer_loop(&self, facts: &Facts) -> bool {
        let shape = self.nest.shape;
        facts.run.timer.is_some()
            && (self.nest.function.loops[shape.loops[0].index].parent.is_some() && shape.invocations == 1
                || shape.is_partial && shape.loops[0].iterations == 1)
    }

    /// The leaf's iterations in all the invocations of its shape.
    pub(crate) fn weight(&self) -> u64 {
        self.node(self.innermost()).iterations.saturating_mul(self.nest.shape.invocations)
    }

    /// The leaf's iterations over the whole run, in whatever shape, judged by its steadiest access.
    pub(crate) fn run_iterations(&self, facts: &Facts) -> Option<f64> {
        let own = self.body().filter(|reference| reference.node == self.leaf);
        let steady = own.max_by(|a, b| a.frequency.total_cmp(&b.frequency))?;
        Some((facts.sites[steady.site].accesses as f64 / steady.frequency.max(1e-6)).max(1.0))
    }

    /// The leaf's references, with those of loops inside it.
    pub(crate) fn body(&self) -> impl Iterator<Item = &'n Reference> + Clone + use<'n> {
        self.nest.references_in(self.leaf)
    }

    /// The body's references that sweep memory often enough to replay.
    pub(crate) fn streams(&self) -> Vec<Reference> {
        self.body().filter(|reference| reference.is_stream()).cloned().collect()
    }

    /// References in the loops from `top` to the leaf, but outside the leaf and its siblings.
    pub(crate) fn surrounding(&self, top: usize) -> impl Iterator<Item = &'n Reference> + use<'n> {
        let outer = &self.path()[top..self.innermost()];
        self.nest.references.iter().filter(move |reference| outer.contains(&reference.node))
    }

    /// How many of the leaf's steps a reference outside the leaf lies from the first access of `own`, if it
    /// is a piece of the same stream: a prologue, a remainder, or a value loaded ahead.
    fn steps_along(&self, outside: &Reference, own: &Reference) -> Option<i64> {
        let (theirs, ours, leaf) = (outside.address.as_ref()?, own.address.as_ref()?, self.innermost());
        let step = Some(ours.form.at(leaf)).filter(|step| *step != 0 && outside.writes == own.writes)?;
        let [lower, upper] = &self.node(leaf).bounds;
        // At either end of a run, the leaf's index is a function of the outer ones.
        let follows = |bound: &AffineExpr| {
            (0..leaf).all(|level| {
                theirs.form.at(level)
                    == ours.form.at(level).wrapping_sub(step.wrapping_mul(bound.at(level)) / bound.at(leaf))
            })
        };
        let steps = (theirs.form.constant - ours.form.constant).div_euclid(step);
        let is_near = |bound: &AffineExpr| (steps + bound.constant / bound.at(leaf)).abs() <= PEELED_STEPS;
        (theirs.table == ours.table
            && [lower, upper].into_iter().any(|bound| follows(bound) && is_near(bound)))
        .then_some(steps)
    }

    /// Accesses that the compiler or the programmer took out of the leaf. In another order they are inside it.
    pub(crate) fn hoisted(&self) -> Vec<Reference> {
        let is_peeled = |outside: &Reference| self.body().any(|own| self.steps_along(outside, own).is_some());
        let matters = |reference: &&Reference| {
            reference.address.is_some() && reference.moves_from(0) && reference.frequency >= 0.9
        };
        self.surrounding(0).filter(matters).filter(|reference| !is_peeled(reference)).cloned().collect()
    }

    /// The outermost level that may be reordered. Above it is a loop that only repeats the same work, such
    /// as a time step, and moving that inward is no advice.
    pub(crate) fn top(&self) -> usize {
        let is_stepped = |node: usize, level: usize| {
            self.nest.references_in(node).any(|reference| reference.is_stepped_by(level))
        };
        // A time step may also read its source or note a result, beside the several nests that it repeats.
        let repeats_nests = |level: usize| {
            let (own, inner) = (self.path()[level], self.path()[level + 1]);
            let is_other_nest = |node: usize| {
                self.nest.is_inside(node, own)
                    && !self.nest.is_inside(node, inner)
                    && self.nest.nodes[node].level() > level + 1
                    && 10 * self.nest.nodes[node].iterations > self.node(self.innermost()).iterations
                    && !is_stepped(node, level)
            };
            level + 1 < self.innermost()
                && !is_stepped(inner, level)
                && (0..self.nest.nodes.len()).any(is_other_nest)
        };
        let repeats = |level: &usize| !is_stepped(self.path()[*level], *level) || repeats_nests(*level);
        (0..self.innermost()).rfind(repeats).map_or(0, |level| level + 1)
    }
}
