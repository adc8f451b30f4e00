//! Whose code a finding is in, and what that calls its array.

use stridescope_store::facts::Facts;

use super::finding::Finding;
use super::source::Source;
use crate::place::is_in_system_library;

/// Drops the findings in the system's libraries, and gives the others their variables.
pub(super) fn to_users_code(facts: &Facts, source: &Source, findings: &mut Vec<Finding>) {
    findings.retain_mut(|finding| {
        let address = finding.place.instruction_address;
        let mut own = facts.sites.iter().filter(|site| {
            address.is_some()
                && site.instruction_address == address
                && facts.function_of(site) == finding.place.function
        });
        let Some(site) = own.next() else { return true };
        finding.variable = source.variable_of(facts, site);
        !is_in_system_library(facts, site)
    });
}
