//! Whose code a finding is in, and what that calls its array.

use stridescope_store::facts::{Facts, Location, Site};

use super::code::frames;
use super::finding::Finding;
use super::source::Source;
use crate::place::{Place, is_in_system_library, real_address};

/// The calls between a finding's loop and its access, outermost first. Callees that were followed count as inlined.
fn inlined_calls(facts: &Facts, finding: &Finding) -> Vec<Place> {
    let Some(edited) = finding.outermost_loop.as_ref().filter(|own| own.function.is_some()) else {
        return Vec::new();
    };
    let is_access = |at: &Location| (&at.file, at.line) == (&finding.place.file, finding.place.line);
    let is_edited = |at: &&Location| (&at.function, &at.file) == (&edited.function, &edited.file);
    let chain = |site: &usize| {
        let from_access =
            Vec::from_iter(frames(facts, facts.sites[*site].location).skip_while(|at| !is_access(at)));
        let calls = from_access.get(1..=from_access.iter().position(is_edited)?)?;
        // The steps through a library's templates tell nothing.
        let is_own =
            |at: &Location| at.file.as_ref().is_some_and(|file| facts.source_lines.contains_key(file));
        let shown = calls.iter().rev().filter(|at| is_own(at) || !calls.iter().any(|other| is_own(other)));
        Some(shown.map(|at| Place::default().moved_to(at)).collect())
    };
    let address = |site: &usize| facts.sites[*site].instruction_address.map(real_address);
    let is_own = |site: &usize| address(site) == finding.place.instruction_address.map(real_address);
    finding
        .sites
        .iter()
        .copied()
        .chain(0..facts.sites.len())
        .filter(is_own)
        .find_map(|site| chain(&site))
        .unwrap_or_default()
}

impl Finding {
    fn site<'f>(&self, facts: &'f Facts) -> Option<&'f Site> {
        let address = self.place.instruction_address;
        // Other programs of the run may have code at the same address.
        let own = facts.sites.iter().filter(|site| address.is_some() && site.instruction_address == address);
        own.min_by_key(|site| facts.function_of(site) != self.place.function)
    }

    /// Its array, under the name that it has at the finding's line.
    pub fn array_name(&self, facts: &Facts) -> Option<String> {
        let array = self.array?;
        let is_touched =
            self.site(facts).is_some_and(|site| site.arrays.iter().any(|(own, _)| *own == array));
        Some(facts.array_as(array, self.variable.as_deref().filter(|_| is_touched)))
    }
}

/// Drops the findings in the system's libraries, and gives the others their variables.
pub(super) fn to_users_code(facts: &Facts, source: &Source, findings: &mut Vec<Finding>) {
    findings.retain_mut(|finding| {
        finding.inlined_calls = inlined_calls(facts, finding);
        let address = finding.place.instruction_address.map(real_address);
        finding.place.instruction_address = address;
        let Some(site) = finding.site(facts) else { return true };
        // A line that the finding was moved away from names other things.
        let line = facts.location_of(site).and_then(|at| at.line);
        let is_in_place = facts.location_of(site).is_some() && line == finding.place.line;
        let stored = site.variable.clone().filter(|_| is_in_place || line.is_none());
        finding.variable = stored.or_else(|| source.variable_of(facts, site).filter(|_| is_in_place));
        let column = finding.variable.as_ref().and_then(|name| source.column_of(&finding.place, name, site));
        finding.place.column = column.or(finding.place.column);
        !is_in_system_library(facts, site)
    });
}
