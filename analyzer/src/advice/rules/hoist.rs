//! Hoisting: a load or store whose address does not change in its loop.

use super::speedup_with;
use crate::advice::code::{Flow, Work};
use crate::advice::finding::{Finding, Kind, Legality};
use crate::advice::hot_loop::HotLoop;
use crate::advice::model::Reference;
use crate::advice::proposal::finding;

pub(super) fn note(hot_loop: &HotLoop, _: &Flow, run_cycles: f64) -> Option<Finding> {
    let (kernel, code, leaf) = (hot_loop.kernel, hot_loop.code, hot_loop.kernel.innermost());
    // Spills and a compiler's own constants are not the programmer's to move.
    let is_programmers = |reference: &Reference| {
        let decoded = code.instruction_of(reference).map(|at| &code.operations[at].instruction);
        let is_spill = decoded.is_none_or(|decoded| reference.on_stack && decoded.addresses_frame());
        let is_constant =
            reference.array.is_some_and(|array| hot_loop.facts.arrays[array].is_constant_pool());
        !is_spill && !is_constant
    };
    let is_fixed = |reference: &&Reference| {
        reference.node == kernel.leaf && !reference.moves_from(leaf) && reference.frequency > 0.9
    };
    let fixed: Vec<&Reference> =
        kernel.body().filter(is_fixed).filter(|reference| is_programmers(reference)).collect();
    let chosen = *fixed
        .iter()
        .max_by_key(|reference| reference.writes)
        .filter(|_| kernel.node(leaf).mean_trips() >= 8.0)?;

    let is_reloaded =
        chosen.writes && fixed.iter().any(|other| !other.writes && other.extent == chosen.extent);
    let chain_cycles = if is_reloaded {
        hot_loop.work.chain_cycles.min(Work::ADD_CYCLES)
    } else {
        hot_loop.work.chain_cycles
    };
    let work =
        Work { instructions: hot_loop.work.instructions - fixed.len() as f64, chain_cycles, ..hot_loop.work };
    let moving = || kernel.body().filter(|other| other.moves_from(leaf) && (other.writes || chosen.writes));
    let (legality, evidence) = match moving().any(|other| other.may_overlap(chosen)) {
        true => {
            (Legality::Unknown, "the loop also sweeps the array that holds it, and may reach this element")
        }
        false => (Legality::NoDependenceSeen, "no other access in the loop reached this place"),
    };
    let verb = if chosen.writes { "stores to" } else { "loads" };
    let aliasing = moving().next().map(|_| "the compiler must assume aliasing with the loop's other pointers; a local variable or `restrict` rules that out".into());
    Some(Finding {
        change: format!("keep this value in a local variable during {}", hot_loop.loop_names()[leaf]),
        details: aliasing.into_iter().collect(),
        symptom: format!("{verb} the same place in every iteration"),
        legality,
        evidence: vec![evidence.into()],
        speedup: speedup_with(hot_loop, work),
        ..finding(hot_loop, Kind::Hoist, chosen, leaf, run_cycles)
    })
}
