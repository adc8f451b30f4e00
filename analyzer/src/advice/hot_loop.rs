//! One hot kernel, with what was measured of it: what the rules are given.

use std::ops::Deref;

use stridescope_cache::LINE_BYTES;
use stridescope_program::binary::names::is_fortran_source;
use stridescope_program::syntax::holds;
use stridescope_store::facts::{Location, Site, SiteRole};

use super::code::{Work, frames};
use super::cost;
use super::model::Reference;
use super::occurrence::{Occurrence, Program};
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
        let sites = Vec::from_iter(kernel.body().map(|reference| reference.site));
        let memory =
            sites.iter().map(|site| cost::site_cycles_among(facts, &facts.sites[*site], &sites)).sum();
        let cycles = cost::overlapped(work.cycles() * iterations, memory);
        Some(Self { heaviest, iterations, work, cycles, copies: Vec::new() })
    }

    pub(super) fn site(&self, reference: &Reference) -> &'a Site {
        &self.program.facts.sites[reference.site]
    }

    pub(super) fn has_copy(&self, other: &Occurrence) -> bool {
        let kernel = other.kernel;
        self.copies
            .iter()
            .any(|own| std::ptr::eq(own.kernel.nest, kernel.nest) && own.kernel.leaf == kernel.leaf)
    }

    pub(super) fn steps_over_lines(&self) -> bool {
        self.kernel
            .streams()
            .iter()
            .any(|own| own.stride(self.kernel.innermost()).unsigned_abs() >= LINE_BYTES)
    }

    /// What the misses of some references cost over the whole run.
    pub(super) fn waiting_cycles<'r>(&self, references: impl IntoIterator<Item = &'r Reference>) -> f64 {
        let sites = references.into_iter().flat_map(|reference| &reference.sites);
        sites.map(|site| cost::site_cycles(self.program.facts, &self.program.facts.sites[*site])).sum()
    }

    /// The reference whose misses cost most.
    pub(super) fn worst<'r>(
        &self,
        references: impl IntoIterator<Item = &'r Reference>,
    ) -> Option<&'r Reference> {
        references.into_iter().max_by(|a, b| self.waiting_cycles([*a]).total_cmp(&self.waiting_cycles([*b])))
    }

    /// For an instruction that the compiler gave no line, or one outside its loop: the location of a neighbour.
    fn borrowed_location(&self, reference: &Reference) -> Option<usize> {
        let (facts, at) = (self.program.facts, self.code.instruction_of(reference.site).unwrap_or(0));
        let (site, leaf) = (self.site(reference), self.loop_at(self.kernel.innermost()));
        let written = self.name(0).source.as_ref().filter(|_| self.code.is_in(at, leaf));
        let is_placed = |location: &usize| {
            facts.locations[*location].line.is_some()
                && written.is_none_or(|own| own.holds(facts, Some(*location)))
        };
        // What follows a load is the arithmetic that uses it.
        let neighbour = || {
            let located = self
                .code
                .executed_in(leaf)
                .filter_map(|other| Some((other, self.code.location(other).filter(is_placed)?)));
            located.min_by_key(|(other, _)| (*other < at, other.abs_diff(at))).map(|(_, near)| near)
        };
        site.location.filter(is_placed).is_none().then(neighbour).flatten()
    }

    pub(super) fn place_of(&self, reference: &Reference) -> Place {
        self.place_near(reference, self.borrowed_location(reference))
    }

    fn place_near(&self, reference: &Reference, borrowed: Option<usize>) -> Place {
        let (facts, own) = (self.program.facts, place_of(self.program.facts, self.site(reference)));
        match borrowed {
            Some(near) => Place { column: None, ..own.moved_to(&facts.locations[near]) },
            None => own,
        }
    }

    /// As `place_of`, but in the caller of an inlined helper that only gets the element.
    pub(super) fn place_of_subscript(&self, reference: &Reference) -> Place {
        let (Program { facts, source, .. }, borrowed) = (self.program, self.borrowed_location(reference));
        let own = self.place_near(reference, borrowed);
        let has_subscript = |at: &Location| {
            let (function, line) = (source.function_at(at)?, at.line?);
            let mut elements = function.uses.iter().filter(|each| each.subscript.is_some());
            Some(elements.any(|each| holds(&each.statement, line, None)))
        };
        let location = borrowed.or(self.site(reference).location);
        let mut around = frames(facts, location);
        // The user cannot edit a library's generic function.
        if let Some(at) = frames(facts, location).find(|at| has_subscript(at).is_some())
            && own.file.as_ref().is_some_and(|file| !facts.source_lines.contains_key(file))
        {
            return own.moved_to(at);
        }
        let is_helper =
            around.next().is_some_and(|at| at.line == own.line && has_subscript(at) == Some(false));
        // An elemental procedure gets its elements from a whole array.
        let has_elements = |at: &&Location| {
            has_subscript(at).is_some_and(|own| own || at.file.as_deref().is_some_and(is_fortran_source))
        };
        match around.next().filter(|_| is_helper).filter(has_elements) {
            Some(caller) => own.moved_to(caller),
            None => own,
        }
    }
}
