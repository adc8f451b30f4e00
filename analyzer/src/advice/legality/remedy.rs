//! The proof for steps that change no nest, or one that is known only from a timer's samples.

use stridescope_store::facts::{AccessType, Facts, Site};

use super::scalars::carries_state;
use super::verdict::{Proved, blocked, unknown};
use crate::advice::code::Code;
use crate::advice::loop_names::LoopName;
use crate::advice::plan::Remedy;
use crate::place::is_in_system_library;

/// Loops that would change places, innermost first.
#[derive(Clone, Copy)]
pub(crate) struct Sampled<'a> {
    pub(crate) code: &'a Code<'a>,
    pub(crate) loops: &'a [usize],
    pub(crate) names: &'a [LoopName],
}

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

/// Only the code can show a dependence here, and only one through registers.
fn keeps_scalars(Sampled { code, loops, names }: Sampled) -> Proved {
    match (1..loops.len()).find(|level| carries_state(code, loops[*level], loops[0])) {
        Some(level) => Err(blocked(format!(
            "a value updated in {} is carried in a variable from one iteration of {} into the next, so the results depend on the order",
            names[0], names[level]
        ))),
        None => Ok(None),
    }
}

pub(super) fn judge(facts: &Facts, remedy: &Remedy, loops: Option<Sampled>) -> Vec<Proved> {
    let doubt = match remedy {
        Remedy::Prefetch { .. } => return vec![Ok(Some("a prefetch changes no value".into()))],
        Remedy::Isolate { arrays, .. } => {
            return arrays.iter().map(|array| keeps_to_program(facts, *array)).chain([Ok(None)]).collect();
        }
        Remedy::SortLookups { .. }
        | Remedy::Renumber { .. }
        | Remedy::SortOrRenumber
        | Remedy::LayOutNodes => "whether the lookups or the data can be reordered depends on what they mean",
        Remedy::KeepScratch => {
            "an array that starts as zeros must be cleared in each step, and threads need their own"
        }
        Remedy::Regroup { .. } => "no new order could be replayed, so none was checked",
        Remedy::PadRows { .. } => {
            return vec![Err(unknown("samples do not show what else relies on the rows' length"))];
        }
        Remedy::MakeInnermost { .. } | Remedy::Tile { .. } => {
            "samples do not show whether one iteration needs another's results"
        }
    };
    loops.map(keeps_scalars).into_iter().chain([Err(unknown(doubt))]).collect()
}
