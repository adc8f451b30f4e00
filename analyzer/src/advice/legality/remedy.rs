//! The proof for steps that change no nest.

use stridescope_store::facts::{AccessType, Facts, Site};

use super::verdict::{Proved, unknown};
use crate::advice::plan::Remedy;
use crate::place::is_in_system_library;

/// A compiler lays a padded type out anew everywhere, but nothing else does.
fn keeps_to_program(facts: &Facts, array: usize) -> Proved {
    let own = &facts.arrays[array];
    let copies = |site: &&Site| {
        site.access_type == AccessType::Load
            && site.arrays.iter().any(|(other, _)| *other == array)
            && is_in_system_library(facts, site)
            && facts
                .function_of(site)
                .is_some_and(|name| ["memcpy", "memmove", "mempcpy"].iter().any(|word| name.contains(word)))
    };
    match own.transferred_bytes > Some(0) || facts.sites.iter().any(|site| copies(&site)) {
        // Every call passes through a stack, so that tells nothing.
        true if !own.is_stack() => Err(unknown(format!(
            "{} is also copied or saved as plain bytes, which would have another layout",
            own.name
        ))),
        _ => Ok(None),
    }
}

pub(super) fn judge(facts: &Facts, remedy: &Remedy) -> Vec<Proved> {
    let doubt = match remedy {
        Remedy::Prefetch { .. } => return vec![Ok(Some("a prefetch changes no value".into()))],
        Remedy::Isolate { arrays, .. } => {
            return arrays.iter().map(|array| keeps_to_program(facts, *array)).chain([Ok(None)]).collect();
        }
        Remedy::SortLookups { .. }
        | Remedy::Renumber { .. }
        | Remedy::SortOrRenumber
        | Remedy::LayOutNodes => "whether the lookups or the data can be reordered depends on what they mean",
        Remedy::Interleave { .. } => {
            "all other code that uses these arrays must follow, and none may need one in one piece"
        }
        Remedy::SeparateScatters { .. } => {
            "no update uses another's array, but the loop's other statements and its exits were not checked"
        }
        Remedy::KeepScratch => {
            "an array that starts as zeros must be cleared in each step, and threads need their own"
        }
        Remedy::Regroup { .. } => "no new order could be replayed, so none was checked",
    };
    vec![Err(unknown(doubt))]
}
