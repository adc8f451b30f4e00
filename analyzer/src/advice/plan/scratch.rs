//! Small arrays that each iteration of an outer loop fills again.

use std::collections::BTreeSet;

use stridescope_store::facts::AccessType;

use super::{Band, Nest, Plan, Side, Statement, Step};
use crate::advice::model::Reference;
use crate::advice::occurrence::Occurrence;

/// A copy for each iteration would cost too much of a larger one.
pub(crate) const MAX_BYTES: u64 = 256;

/// A reference, with its statement's number and its place there.
type Numbered<'n> = (usize, usize, &'n Reference);

impl Nest {
    /// The references in the loop at `top` around the kernel, in sets that overlap, each with its last byte.
    pub(super) fn overlapping(&self, top: usize) -> Vec<(Vec<Numbered<'_>>, u64)> {
        let numbered = |number: usize| {
            self.statements[number].references.iter().zip(0..).map(move |(own, place)| (number, place, own))
        };
        let mut all = Vec::from_iter(self.statements_in(top).into_iter().flat_map(numbered));
        all.retain(|(.., own)| !own.is_scalar);
        all.sort_by_key(|(.., own)| own.extent);
        let mut sets: Vec<(Vec<Numbered>, u64)> = Vec::new();
        for own in all {
            match sets.last_mut().filter(|(_, last)| own.2.extent.0 <= *last) {
                Some((set, last)) => (*last, ()) = (own.2.extent.1.max(*last), set.push(own)),
                None => sets.push((vec![own], own.2.extent.1)),
            }
        }
        sets
    }

    /// Those sets that are written, are small, and stay where they are throughout the levels from `top` to `bottom`.
    fn scratch(&self, top: usize, bottom: usize) -> Vec<Vec<Numbered<'_>>> {
        let mut sets = self.overlapping(top);
        let stays = |&(number, _, own): &Numbered| {
            let shared = self.statements[number].original.shared_loops(&self.body().original);
            own.is_sampled() || (top..shared.min(bottom + 1)).all(|level| own.stride(level) == 0)
        };
        sets.retain(|(set, last)| {
            last - set[0].2.extent.0 < MAX_BYTES
                && set.iter().all(stays)
                && set.iter().any(|(.., own)| own.writes)
        });
        sets.into_iter().map(|(set, _)| set).collect()
    }

    /// If a site reads scratch that is written only ahead of the inner loop of the loop at `top`: all the later reads of
    /// it, and its size.
    pub(super) fn saved_by(&self, site: usize, top: usize) -> Option<(Vec<(usize, usize)>, i64)> {
        let set =
            self.scratch(top, top).into_iter().find(|set| set.iter().any(|(.., own)| own.site == site))?;
        let bytes = set.iter().map(|(.., own)| own.extent.1).max()? - set[0].2.extent.0 + 1;
        let later = Vec::from_iter(
            set.into_iter().filter(|(number, ..)| self.side_of(*number, top) != Some(Side::Before)),
        );
        (!later.is_empty() && later.iter().all(|(.., own)| !own.writes)).then(|| {
            (later.into_iter().map(|(number, place, _)| (number, place)).collect(), bytes.cast_signed())
        })
    }

    /// The references to arrays that each iteration of a band fills before it reads them. Their order is of no account.
    pub(crate) fn private_references(&self, band: Band) -> Vec<&Reference> {
        let (top, bottom) = (self.level(band.outer), self.level(band.inner));
        // The bytes that a store fills in every run of its own loop.
        let filled = |statement: &Statement, own: &Reference| {
            let (inner, form) =
                (statement.innermost(), &own.address.as_ref().filter(|_| own.is_affine())?.form);
            let is_dense = inner == bottom
                || inner == bottom + 1 && own.stride(inner).unsigned_abs() == u64::from(own.size_bytes);
            let is_sure = own.is_certain
                && statement.loops[top..].iter().all(|node| node.is_exact)
                && statement.is_rectangular_from(0);
            let (first, last) = form.range(&statement.ranges());
            (own.writes && !own.reads && is_dense && is_sure && (0..top).all(|level| own.stride(level) == 0))
                .then(|| first.cast_unsigned()..last.cast_unsigned() + u64::from(own.size_bytes))
        };
        let is_private = |set: &Vec<Numbered>| {
            let is_covered = |&(number, place, load): &Numbered| {
                let reading = &self.statements[number];
                let is_earlier = |&&(other, other_place, _): &&Numbered| {
                    let writing = &self.statements[other];
                    match other == number {
                        true => other_place < place && writing.innermost() == bottom,
                        false => {
                            writing.original.shared_loops(&reading.original) == bottom + 1
                                && writing.original.positions < reading.original.positions
                        }
                    }
                };
                let ranges = Vec::from_iter(
                    set.iter()
                        .filter(is_earlier)
                        .filter_map(|(other, _, own)| filled(&self.statements[*other], own)),
                );
                (load.extent.0..=load.extent.1).all(|byte| ranges.iter().any(|range| range.contains(&byte)))
            };
            // What is left at the end must be the last iteration's too.
            let is_refilled =
                |own: &Numbered| filled(&self.statements[own.0], own.2).is_some() || is_covered(own);
            set.iter().all(|(number, ..)| {
                self.statements[*number].original.shared_loops(&self.body().original) > bottom
            }) && set.iter().all(is_refilled)
        };
        self.scratch(top, bottom).into_iter().filter(is_private).flatten().map(|(.., own)| own).collect()
    }
}

/// Saves each array that is written only ahead of a band's inner loops, and read in them. The source may have named it.
pub(super) fn add_expansions(plan: &mut Plan, occurrence: &Occurrence, nest: &Nest, band: Band) {
    let (top, facts) = (nest.level(band.outer), occurrence.program.facts);
    // The step names one array, so no other name may reach it.
    let elements = occurrence.names()[top]
        .source
        .iter()
        .flat_map(|own| own.uses())
        .filter(|each| each.subscript.is_some());
    let has_alias =
        elements.map(|each| &each.name).collect::<BTreeSet<_>>().len() > nest.overlapping(top).len();
    let reader = |set: Vec<Numbered>| {
        let (later, _) = nest.saved_by(set[0].2.site, top).filter(|_| !has_alias)?;
        let sites = later.iter().map(|(number, place)| nest.statements[*number].references[*place].site);
        let names = BTreeSet::from_iter(
            sites.clone().filter_map(|site| occurrence.program.source.variable_of(facts, &facts.sites[site])),
        );
        { sites }.next().filter(|_| names.len() <= 1)
    };
    let readers = Vec::from_iter(nest.scratch(top, top).into_iter().filter_map(reader));
    let is_sole = readers.len() == 1
        && plan.steps.iter().filter(|step| matches!(step, Step::ExpandArray { .. })).count() == 1;
    for reader in readers {
        let name = occurrence.program.source.variable_of(facts, &facts.sites[reader]);
        let is_named = |step: &&mut Step| matches!(step, Step::ExpandArray { variable, site: None, .. } if *variable == name || is_sole && name.is_none());
        if let Some(Step::ExpandArray { site, .. }) = plan.steps.iter_mut().find(is_named) {
            *site = Some(reader);
        } else if let Some(place) =
            plan.steps.iter().position(|step| matches!(step, Step::Separate { side: Side::Before, .. }))
        {
            plan.steps
                .insert(place, Step::ExpandArray { variable: name, site: Some(reader), over: band.outer });
        }
    }
}

/// Whether a call in a band's outer loop, which was not followed, seems to fill a large array anew that the kernel then
/// reads. Another order would need a copy of that for each iteration, which no replay has priced.
pub(crate) fn is_refilled_unseen(occurrence: &Occurrence, nest: &Nest, band: Band) -> bool {
    let (top, code, facts) = (nest.level(band.outer), occurrence.code, occurrence.program.facts);
    let is_refilled = |own: &Reference| {
        let reads: u64 = own.sites.iter().map(|site| facts.sites[*site].accesses).sum();
        let stores = facts
            .sites
            .iter()
            .filter(|site| site.access_type != AccessType::Load)
            .flat_map(|site| &site.arrays);
        let stores: u64 = stores.filter(|(array, _)| Some(*array) == own.array).map(|(_, count)| count).sum();
        2 * stores >= reads
    };
    let is_shared = |own: &&Reference| {
        !own.writes && !own.on_stack && own.stride(top) == 0 && own.extent.1 - own.extent.0 >= MAX_BYTES
    };
    code.executed_in(occurrence.loop_at(top)).any(|at| code.is_call(at) && code.pure_arguments(at).is_none())
        && nest.body().streams().filter(is_shared).any(is_refilled)
}
