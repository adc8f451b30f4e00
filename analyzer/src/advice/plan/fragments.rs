//! Gives a loop back the iterations that the compiler split off: peeled ones, remainders and epilogues.

use super::draft::Draft;
use crate::advice::code::frames;
use crate::advice::model::{AffineExpr, Reference};

/// A fragment has fewer iterations than a few compiled ones stand for.
const MAX_COMPILED_ITERATIONS: i64 = 2;
const MAX_PEELED_ITERATIONS: i64 = 4;

/// The reference that a fragment's belongs to, and the iterations to add before and after its loop.
struct Match {
    reference: usize,
    added: [i64; 2],
}

impl Draft<'_> {
    fn position(&self, reference: &Reference) -> Option<(&Option<String>, u32, Option<u32>)> {
        let at = &self.facts.locations[self.location(reference)?];
        Some((&at.file, at.line?, at.column))
    }

    /// Whether a piece is the same access in another version of the loop, which ran in a few outer iterations. Those are
    /// too few to give it the same formula, so it must start where the formula has each of them start.
    fn is_version(&self, piece: &Reference, own: &Reference) -> bool {
        let (Some(runs), Some((first, second))) =
            (self.nest.shape.loops.get(piece.node), piece.address.as_ref().zip(own.address.as_ref()))
        else {
            return false;
        };
        let starts_alike = |(counters, _): &(Vec<u64>, u64)| {
            let point = Vec::from_iter(counters.iter().map(|own| own.cast_signed()).chain([0]));
            first.form.value(&point) == second.form.value(&point)
        };
        let level = self.node(own.node).level();
        piece.node != own.node
            && self.parent(piece.node) == self.parent(own.node)
            && (runs.most_iterations == 1 || piece.stride(level) == own.stride(level))
            && !runs.sampled_runs.is_empty()
            && runs.sampled_runs.iter().all(starts_alike)
    }

    fn matched(&self, piece: &Reference, node: usize) -> Option<Match> {
        let (level, limit) = (
            self.node(node).level(),
            MAX_COMPILED_ITERATIONS * self.node(node).copies + MAX_PEELED_ITERATIONS,
        );
        let candidate = |(reference, own): (usize, &Reference)| {
            (self.nest.is_inside(own.node, node) && (own.writes == piece.writes || own.writes && own.reads))
                .then_some(())?;
            let ((low, high), step) = (self.reach(own), own.stride(level));
            let beyond = [
                low.saturating_sub_unsigned(piece.extent.0),
                piece.extent.1.cast_signed().saturating_sub(high),
            ];
            // Row pointers and irregular accesses say nothing of where their next would be.
            let is_foreseen = own
                .address
                .as_ref()
                .is_some_and(|address| address.table.as_ref().is_none_or(|(own, _)| *own != level));
            let is_twin = self.position(own).is_some() && self.position(own) == self.position(piece);
            // One that follows a formula moves as its loop's first or last iteration does.
            let follows = |edge: &AffineExpr| {
                let at_edge = |outer: usize| {
                    own.stride(outer).wrapping_sub(step.wrapping_mul(edge.at(outer)) / edge.at(level))
                };
                (0..level).all(|outer| piece.stride(outer) == at_edge(outer))
            };
            let is_free = !(piece.is_affine() && own.is_affine())
                || is_twin && !piece.is_certain
                || self.is_version(piece, own);
            (is_free || self.node(node).bounds.iter().any(follows)).then_some(())?;
            // Straight code lies a whole number of the loop's steps from its first.
            let is_straight = own.node == node
                && self.parent(node) == Some(piece.node)
                && piece.is_affine()
                && own.is_affine();
            (!is_straight
                || (piece.constant() - own.constant()).checked_rem(step).is_none_or(|rest| rest == 0))
            .then_some(())?;
            let iterations = |bytes: i64| match bytes {
                ..=0 => Some(0),
                _ if !is_foreseen => is_twin.then_some(0),
                _ => Some((bytes - 1).checked_div(step.abs())? + 1).filter(|count| *count <= limit),
            };
            let mut added = [iterations(beyond[0])?, iterations(beyond[1])?];
            added.rotate_left(usize::from(step < 0));
            Some((added[0] + added[1], !is_twin, Match { reference, added }))
        };
        let found = self
            .nest
            .references
            .iter()
            .enumerate()
            .filter_map(candidate)
            .min_by_key(|(added, differs, _)| (*added, *differs));
        found.map(|(.., found)| found)
    }

    fn lengthen(&mut self, node: usize, added: [i64; 2]) {
        let (own, level) = (self.node(node), self.node(node).level());
        let growth = 1.0 + (added[0] + added[1]) as f64 / own.mean_trips();
        for other in
            (0..self.nest.nodes.len()).filter(|other| self.nest.is_inside(*other, node)).collect::<Vec<_>>()
        {
            let own = &mut self.nest.nodes[other];
            own.iterations = (own.iterations as f64 * growth) as u64;
            own.runs = if other == node { own.runs } else { (own.runs as f64 * growth) as u64 };
        }
        for (bound, added) in self.nest.nodes[node].bounds.iter_mut().zip(added) {
            bound.constant += added * bound.at(level).abs();
        }
        for number in 0..self.nest.references.len() {
            let own = &self.nest.references[number];
            let [low, high] = if own.stride(level) < 0 { [added[1], added[0]] } else { added }
                .map(|count| (count * own.stride(level)).unsigned_abs());
            if self.nest.is_inside(own.node, node) {
                self.nest.references[number].extent =
                    (own.extent.0.saturating_sub(low), own.extent.1.saturating_add(high));
            }
        }
    }

    /// Takes some references into a loop, if each is one of its own in an iteration at its edge.
    pub(super) fn absorb(&mut self, node: usize, is_piece: impl Fn(&Self, &Reference) -> bool) -> bool {
        let pieces: Vec<usize> = (0..self.nest.references.len())
            .filter(|own| is_piece(self, &self.nest.references[*own]))
            .collect();
        let Some(matches) = pieces
            .iter()
            .map(|own| self.matched(&self.nest.references[*own], node))
            .collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        self.lengthen(
            node,
            [0, 1].map(|end| matches.iter().map(|found| found.added[end]).max().unwrap_or(0)),
        );
        for (piece, found) in pieces.iter().zip(&matches) {
            let Reference { sites, extent, .. } = self.nest.references[*piece].clone();
            let own = &mut self.nest.references[found.reference];
            own.sites.extend(sites);
            own.extent = (own.extent.0.min(extent.0), own.extent.1.max(extent.1));
        }
        pieces.iter().rev().for_each(|piece| _ = self.nest.references.remove(*piece));
        true
    }

    /// Whether a reference outside a loop was written inside it, as far as the lines tell.
    pub(super) fn shares_line(&self, reference: &Reference, node: usize) -> bool {
        let line = |own: &Reference| self.position(own).map(|(file, line, _)| (file, line));
        line(reference).is_some() && self.nest.references_in(node).any(|own| line(own) == line(reference))
    }

    /// A sibling loop is a piece of a heavier one if it has the same statements.
    pub(super) fn absorb_siblings(&mut self, node: usize) {
        let weight = |draft: &Self, own: usize| {
            draft.nest.references_in(own).map(|each| draft.node(each.node).iterations).max()
        };
        for other in self.children(self.parent(node)).into_iter().filter(|other| *other != node) {
            // Two loops may each have inlined one helper.
            let calls =
                |own: &Reference| Vec::from_iter(frames(self.facts, self.location(own)).map(|at| at.line));
            let is_twin = |piece: &Reference| {
                let mut all = self.nest.references_in(node);
                all.any(|own| self.position(own) == self.position(piece) && calls(own) == calls(piece))
            };
            let located: Vec<&Reference> =
                self.nest.references_in(other).filter(|piece| self.position(piece).is_some()).collect();
            let is_short = self.node(other).mean_trips() <= self.node(node).copies as f64;
            let is_piece = if located.is_empty() { is_short } else { located.into_iter().any(is_twin) };
            if is_piece
                && weight(self, other) <= weight(self, node)
                && self.absorb(node, |draft, own| draft.nest.is_inside(own.node, other))
            {
                for inner in 0..self.nest.nodes.len() {
                    self.is_absorbed[inner] |= self.nest.is_inside(inner, other);
                }
            }
        }
    }

    /// What follows an outermost loop is in no shape. It is taken to go on for as long as its arrays allow.
    pub(super) fn assume_remainder(&mut self, node: usize) {
        let room = |own: &Reference| {
            let (array, (low, high), step) = (&self.facts.arrays[own.array?], self.reach(own), own.stride(0));
            let bytes = if step < 0 {
                low.saturating_sub_unsigned(array.first_address)
            } else {
                array.last_address.cast_signed().saturating_sub(high)
            };
            bytes.max(0).checked_div(step.abs())
        };
        let added = self.nest.references_in(node).filter_map(room).fold(self.node(node).copies, i64::min);
        if self.node(node).copies > 1 {
            self.lengthen(node, [0, added]);
        }
    }
}
