//! Whose code a finding is in, and what that calls its array.

use stridescope_store::facts::Facts;

use super::finding::Finding;
use super::source::Source;
use crate::place::{is_in_system_library, real_address};

/// Drops the findings in the system's libraries, and gives the others their variables.
pub(super) fn to_users_code(facts: &Facts, source: &Source, findings: &mut Vec<Finding>) {
    findings.retain_mut(|finding| {
        let address = finding.place.instruction_address.map(real_address);
        finding.place.instruction_address = address;
        // Other programs of the run may have code at the same address.
        let own = facts.sites.iter().filter(|site| address.is_some() && site.instruction_address == address);
        let Some(site) = own.min_by_key(|site| facts.function_of(site) != finding.place.function) else {
            return true;
        };
        // A line that the finding was moved away from names other things.
        let is_in_place = facts.location_of(site).is_some_and(|at| at.line == finding.place.line);
        finding.variable = source.variable_of(facts, site).filter(|_| is_in_place);
        !is_in_system_library(facts, site)
    });
}
