//! One hot kernel, with what was measured of it: what the rules are given.

use std::ops::Deref;

use stridescope_store::facts::{Site, SiteRole};

use super::code::Work;
use super::cost;
use super::model::Reference;
use super::occurrence::Occurrence;
use crate::place::{Place, place_of};

pub(super) struct HotLoop<'a> {
    /// In its heaviest shape.
    heaviest: Occurrence<'a>,
    /// Of the compiled leaf, over the whole run.
    pub(super) iterations: f64,
    /// Of one such iteration.
    pub(super) work: Work,
    /// The estimated time over the whole run.
    pub(super) cycles: f64,
    /// Every occurrence of its source loop. They are sought only for the loops that get advice.
    pub(super) copies: Vec<Occurrence<'a>>,
}

impl<'a> Deref for HotLoop<'a> {
    type Target = Occurrence<'a>;

    fn deref(&self) -> &Occurrence<'a> {
        &self.heaviest
    }
}

impl<'a> HotLoop<'a> {
    /// A loop that waits for other threads is none.
    pub(super) fn new(heaviest: Occurrence<'a>) -> Option<Self> {
        let (facts, kernel) = (heaviest.program.facts, heaviest.kernel);
        kernel
            .body()
            .any(|reference| facts.sites[reference.site].role != Some(SiteRole::Waiting))
            .then_some(())?;
        let iterations = kernel.run_iterations(facts)?;
        let work = Work::of(heaviest.code, kernel, heaviest.flow(kernel.innermost()));
        let memory = kernel.body().map(|reference| cost::site_cycles(&facts.sites[reference.site])).sum();
        let cycles = cost::overlapped(work.cycles() * iterations, memory);
        Some(Self { heaviest, iterations, work, cycles, copies: Vec::new() })
    }

    pub(super) fn site(&self, reference: &Reference) -> &'a Site {
        &self.program.facts.sites[reference.site]
    }

    /// What the misses of some references cost over the whole run.
    pub(super) fn waiting_cycles<'r>(&self, references: impl IntoIterator<Item = &'r Reference>) -> f64 {
        let sites = references.into_iter().flat_map(|reference| &reference.sites);
        sites.map(|site| cost::site_cycles(&self.program.facts.sites[*site])).sum()
    }

    /// The reference whose misses cost most.
    pub(super) fn worst<'r>(
        &self,
        references: impl IntoIterator<Item = &'r Reference>,
    ) -> Option<&'r Reference> {
        references.into_iter().max_by(|a, b| self.waiting_cycles([*a]).total_cmp(&self.waiting_cycles([*b])))
    }

    /// Where a reference is. An instruction that the compiler gave no line takes that of a neighbour in its loop.
    pub(super) fn place_of(&self, reference: &Reference) -> Place {
        let (facts, at) = (self.program.facts, self.code.instruction_of(reference.site).unwrap_or(0));
        let own = place_of(facts, self.site(reference));
        let located = self.code.executed_in(self.loop_at(self.kernel.innermost())).filter_map(|other| {
            let location = &facts.locations[self.code.location(other)?];
            // What follows a load is the arithmetic that uses it.
            location.line.is_some().then_some((other < at, other.abs_diff(at), location))
        });
        match located
            .min_by_key(|(is_before, distance, _)| (*is_before, *distance))
            .filter(|_| own.line.is_none())
        {
            Some((_, _, near)) => Place { file: near.file.clone(), line: near.line, column: None, ..own },
            None => own,
        }
    }
}
