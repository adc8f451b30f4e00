//! Undoes unrolling and vectorizing, so that a loop's index counts the source's iterations.
//!
//! One compiled iteration that stands for several touches runs of evenly spaced elements, and each run is one of the
//! source's references. To see more copies than there are only adds orders that a plan must keep.

use std::collections::{BTreeMap, BTreeSet};

use stridescope_program::x86::packed_arithmetic;

use super::draft::Draft;
use crate::advice::model::{AffineExpr, Reference, gcd};

const MAX_COPIES: i64 = 256;

/// The references of one loop that move alike and are all loads or all stores.
struct Group {
    members: Vec<Reference>,
    stride_bytes: i64,
}

impl Group {
    /// The size of the elements that its accesses hold, if the loop has this many copies.
    fn element_bytes(&self, member: &Reference, copies: i64) -> i64 {
        i64::from(member.size_bytes).min((self.stride_bytes / copies).abs())
    }

    fn elements<'g>(&'g self, copies: i64) -> BTreeMap<i64, &'g Reference> {
        let of_member = |member: &'g Reference| {
            let offsets =
                (0..i64::from(member.size_bytes)).step_by(self.element_bytes(member, copies) as usize);
            offsets.map(move |offset| (member.constant() + offset, member))
        };
        self.members.iter().rev().flat_map(of_member).collect()
    }

    /// Where the runs start, and the elements that lie in none.
    fn runs(&self, copies: i64) -> (Vec<i64>, Vec<i64>) {
        let (elements, step) = (self.elements(copies), self.stride_bytes / copies);
        let run = |first: i64| (0..copies).map(move |copy| first + copy * step);
        let starts: Vec<i64> = elements
            .keys()
            .copied()
            .filter(|first| run(*first).all(|own| elements.contains_key(&own)))
            .collect();
        let covered: BTreeSet<i64> = starts.iter().flat_map(|first| run(*first)).collect();
        (starts, elements.keys().copied().filter(|own| !covered.contains(own)).collect())
    }

    fn rerolled(&self, level: usize, copies: i64) -> Vec<Reference> {
        let (elements, (starts, rest), step) =
            (self.elements(copies), self.runs(copies), self.stride_bytes / copies);
        let extent = self
            .members
            .iter()
            .map(|own| own.extent)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        let reference = |first: &i64| {
            let mut own = elements[first].clone();
            (own.size_bytes, own.sites) = (self.element_bytes(&own, copies) as u32, Vec::new());
            // It reaches as far as its copies do, within what the group touched.
            let span = (self.stride_bytes - step).unsigned_abs();
            own.extent = (
                own.extent.0.saturating_sub(span).max(extent.0),
                own.extent.1.saturating_add(span).min(extent.1),
            );
            own.address.iter_mut().for_each(|address| {
                address.form = AffineExpr { constant: *first, ..address.form.clone() }.with(level, step)
            });
            own
        };
        let mut found: Vec<Reference> = starts.iter().chain(&rest).map(reference).collect();
        for member in &self.members {
            let distance = |own: &&mut Reference| {
                let ahead = member.constant() - own.constant();
                (ahead % step != 0, !(0..copies).contains(&(ahead / step)), ahead.abs())
            };
            found.iter_mut().min_by_key(distance).into_iter().for_each(|own| own.sites.extend(&member.sites));
        }
        found
    }
}

impl Draft<'_> {
    /// The most elements that one expression of the source seems to give in an iteration.
    fn most_copies(&self, groups: &[Group], lane_bytes: i64) -> i64 {
        let mut counts: BTreeMap<_, i64> = BTreeMap::new();
        for (number, group) in groups.iter().enumerate() {
            for member in &group.members {
                let at =
                    self.location(member).map(|at| &self.facts.locations[at]).map(|at| (at.line, at.column));
                *counts.entry((number, at)).or_default() +=
                    (i64::from(member.size_bytes) / lane_bytes).max(1);
            }
        }
        counts.into_values().max().unwrap_or(1)
    }

    fn copies_in(&self, node: usize, groups: &[Group]) -> i64 {
        let code: Vec<_> =
            self.code.executed_in(self.node(node).index).map(|at| self.code.instructions[at]).collect();
        let members = || groups.iter().flat_map(|group| &group.members);
        // Without arithmetic, the narrowest access shows the element.
        let narrowest = members().map(|own| own.size_bytes).min().unwrap_or(8).min(8);
        let lane_bytes = i64::from(packed_arithmetic(&code).map_or(narrowest, |(_, bytes)| bytes.max(1)));
        let is_vector = packed_arithmetic(&code).is_some() || members().any(|own| own.size_bytes > 8);
        let fits = |group: &Group, copies: i64| {
            let keeps_elements = |own: &Reference| {
                let element = group.element_bytes(own, copies);
                element == i64::from(own.size_bytes)
                    || is_vector
                        && element >= lane_bytes.min(narrowest.into())
                        && i64::from(own.size_bytes) % element == 0
            };
            // A later copy may take from a register what an earlier one stored.
            let is_forwarded = !group.members[0].writes
                && groups.iter().any(|other| {
                    other.members[0].writes
                        && other.stride_bytes == group.stride_bytes
                        && other.members[0].may_overlap(&group.members[0])
                });
            group.stride_bytes % copies == 0
                && group.members.iter().all(keeps_elements)
                && (is_forwarded || group.runs(copies).1.is_empty())
        };
        let most = self.most_copies(groups, if is_vector { lane_bytes } else { i64::MAX }).min(MAX_COPIES);
        (2..=most).rfind(|copies| groups.iter().all(|group| fits(group, *copies))).unwrap_or(1)
    }

    /// Loops inside it must have been rerolled.
    pub(super) fn reroll(&mut self, node: usize) {
        let level = self.node(node).level();
        let is_indexed = |own: &Reference| {
            own.address
                .as_ref()
                .and_then(|address| address.table.as_ref())
                .is_some_and(|(own, _)| *own == level)
        };
        let inner =
            (0..self.nest.nodes.len()).filter(|other| *other != node && self.nest.is_inside(*other, node));
        if self.nest.references_in(node).any(is_indexed)
            || inner.flat_map(|other| &self.node(other).bounds).any(|bound| bound.at(level) != 0)
        {
            return;
        }
        let mut by_motion: BTreeMap<_, Vec<Reference>> = BTreeMap::new();
        for own in self.nest.references_in(node).filter(|own| own.stride(level) != 0) {
            let motion = own
                .address
                .as_ref()
                .map(|address| (address.form.coefficients.clone(), address.table.clone()));
            by_motion.entry((own.node, own.writes, own.array, motion)).or_default().push(own.clone());
        }
        let group = |members: Vec<Reference>| Group { stride_bytes: members[0].stride(level), members };
        let groups: Vec<Group> = by_motion.into_values().map(group).collect();
        let copies = if groups.is_empty() { 1 } else { self.copies_in(node, &groups) };
        if copies == 1 {
            return;
        }
        let is_inside: Vec<bool> =
            (0..self.nest.nodes.len()).map(|other| self.nest.is_inside(other, node)).collect();
        self.nest.references.retain(|own| !is_inside[own.node] || own.stride(level) == 0);
        // Each copy of an irregular access stays one of its own.
        let irregular =
            self.nest.references.iter_mut().filter(|own| is_inside[own.node] && own.address.is_none());
        irregular.for_each(|own| own.frequency /= copies as f64);
        self.nest.references.extend(groups.iter().flat_map(|group| group.rerolled(level, copies)));
        for (other, own) in self.nest.nodes.iter_mut().enumerate().filter(|(other, _)| is_inside[*other]) {
            own.iterations = own.iterations.saturating_mul(copies as u64);
            own.runs = own.runs.saturating_mul(if other == node { 1 } else { copies as u64 });
        }
        let own = &mut self.nest.nodes[node];
        own.copies = copies;
        own.bounds[1] = finer(&own.bounds[1], level, copies);
    }
}

/// An upper bound on a counter, as one on an index that takes `copies` steps for each of the counter's.
fn finer(upper: &AffineExpr, level: usize, copies: i64) -> AffineExpr {
    let denominator = -upper.at(level);
    let coefficients = upper.coefficients.iter().map(|own| own.saturating_mul(copies)).collect();
    let constant = upper.constant.saturating_add(denominator).saturating_mul(copies) - denominator;
    let mut bound = AffineExpr { constant, coefficients }.with(level, -denominator);
    let factor = bound.coefficients.iter().fold(0, |factor, own| gcd(factor, (*own).into())) as i64;
    bound.coefficients.iter_mut().for_each(|own| *own /= factor);
    bound.constant = bound.constant.div_euclid(factor);
    bound
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_loop_in_a_triangle_gets_back_its_remainder() {
        // 4 * (counter + 1) <= 99 - row
        assert_eq!(
            finer(&AffineExpr::single(1, -4, 95).with(0, -1), 1, 4),
            AffineExpr::single(1, -1, 98).with(0, -1)
        );
        assert_eq!(finer(&AffineExpr::single(0, -1, 9), 0, 2), AffineExpr::single(0, -1, 19));
    }
}
