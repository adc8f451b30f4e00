//! Whether a plan keeps the program's results. It is cleared only by a proof, and whatever is not understood stops
//! that proof. The addresses are those of one run, so other inputs may alias differently.

mod constants;
mod contraction;
mod control;
mod coverage;
mod fusion;
mod gap;
mod memory;
mod pair;
mod remedy;
mod scalars;
mod solver;
mod storage;
mod surveys;
mod verdict;

use std::collections::BTreeSet;

use stridescope_store::facts::Facts;

pub(super) use contraction::window;
pub(super) use verdict::Verdict;

use super::experiment::Experiment;
use super::finding::Legality;
use super::model::Reference;
use super::occurrence::Occurrence;
use super::plan::{self, Nest, Plan, Step};
use crate::place::short_name;
use memory::Conflict;
use verdict::{Objection, Proved, blocked, unknown};

/// `a` as the source has it at the access, or else the trace's name for the data.
fn array_name(occurrence: &Occurrence, reference: &Reference) -> Option<String> {
    let facts = occurrence.program.facts;
    let written =
        occurrence.program.source.array_at(facts, facts.sites[reference.site].location, reference.writes);
    written.map(|name| format!("`{name}`")).or_else(|| Some(facts.arrays[reference.array?].name.clone()))
}

fn place(occurrence: &Occurrence, reference: &Reference) -> String {
    let site = &occurrence.program.facts.sites[reference.site];
    let own = occurrence.code.instruction_of(reference.site).map(|at| occurrence.code.place(at));
    own.unwrap_or_else(|| short_name(occurrence.program.facts, site.location, site.instruction_address))
}

/// `top` is the outermost level that the plan edits, and `how` says what it would do to the two accesses.
fn describe(
    occurrence: &Occurrence,
    top: usize,
    Conflict { references: [(_, first), (_, second)], distance }: Conflict,
    how: &str,
) -> Proved {
    let array = array_name(occurrence, if first.writes { first } else { second }).unwrap_or("memory".into());
    let [here, there] = [second, first].map(|own| place(occurrence, own));
    let Some(mut distance) = distance else {
        return Err(unknown(match first.site == second.site && first.address.is_none() {
            true => format!(
                "{here} writes to {array} at addresses that do not follow the loops, as with a running index, so its results may depend on the order"
            ),
            false => format!(
                "{here} and {there} may touch the same element of {array}, and their addresses, bounds or conditions leave it open"
            ),
        }));
    };
    distance.retain(|(level, _)| (top..occurrence.kernel.depth()).contains(level));
    let name = |is_wanted: fn(i64) -> bool| {
        distance.iter().find(|(_, own)| is_wanted(*own)).map(|(level, _)| &occurrence.names()[*level])
    };
    let when = match (name(i64::is_positive), name(i64::is_negative)) {
        (Some(outer), Some(inner)) => {
            format!(" in an earlier iteration of {outer} and a later one of {inner}")
        }
        (Some(outer), None) => format!(" in an earlier iteration of {outer}"),
        (None, Some(inner)) => format!(" in a later iteration of {inner}"),
        (None, None) => String::new(),
    };
    let along: Vec<String> = distance
        .iter()
        .map(|(level, own)| format!("{own} in {}", occurrence.names()[*level].short()))
        .collect();
    let (verb, past) =
        (if second.reads { "reads" } else { "overwrites" }, if first.writes { "wrote" } else { "read" });
    let along = if along.is_empty() { String::new() } else { format!(" (distance {})", along.join(", ")) };
    Err(blocked(format!("{here} {verb} an element of {array} that {there} {past}{when}{along}; {how}")))
}

/// No two accesses to one place change their order.
fn keeps_dependences(occurrences: &[&Occurrence], plan: &Plan, how: &str) -> Proved {
    let (own, top) = (occurrences[0], occurrences[0].level(plan.outermost()));
    let mut lifted = plan::lift(occurrences);
    for own in occurrences {
        lifted.assume_stores(&control::written_by_other_data(own, own.level(plan.outermost())));
    }
    let nest = plan.without_contractions().apply(&lifted);
    if nest.has_unplanned_moves {
        return Err(unknown(
            "the compiled code has statements between its loops that could not be matched with the source",
        ));
    }
    if memory::is_out_of_step(&nest) {
        return Err(unknown(
            "the compiled loops start their iterations at another place than the source's do",
        ));
    }
    let (compiled, node) = (own.kernel.nest, own.kernel.path()[top]);
    let variables = compiled
        .references_in(node)
        .filter(|each| occurrences.len() == 1 && compiled.is_variable(each, node));
    let private = plan.band().map_or_else(Vec::new, |band| lifted.private_references(band));
    let variables: BTreeSet<usize> = variables.chain(private).map(|each| each.site).collect();
    memory::conflict(&nest, |each| variables.contains(&each.site))
        .map_or(Ok(None), |conflict| describe(own, top, conflict, how))
}

/// In a fused nest, the kernel that would come too early.
pub(super) fn too_early(nest: &Nest) -> Option<usize> {
    let Conflict { references: [_, (statement, _)], .. } = memory::conflict(nest, |_| false)?;
    nest.kernels.iter().position(|kernel| *kernel == statement).filter(|kernel| *kernel > 0)
}

/// For a plan that edits one kernel's loops: each part of the proof, for each copy and invocation.
fn of_kernel(experiment: &Experiment, plan: &Plan) -> Vec<Proved> {
    let (hot_loop, height) = (experiment.hot_loop(), plan.outermost());
    let copies = coverage::heaviest_copies(&hot_loop.copies, height);
    let of_copy = |own: &&Occurrence| {
        let mut parts = vec![control::is_understood(own, own.level(height))];
        match plan.main_step() {
            Step::Hoist { sites, .. } => parts.push(scalars::can_hoist(own, sites)),
            Step::Unswitch { branches } => parts.push(scalars::can_unswitch(own, branches)),
            Step::Distribute { .. } => {
                parts.extend([control::is_counted(own, plan), scalars::can_distribute(own)]);
                parts.push(keeps_dependences(&[own], plan, "in separate loops it would come first"));
            }
            _ => {
                // Bounds that the data decides may make up dependences, but the user must check those too.
                let kept = keeps_dependences(&[own], plan, "the change would reverse the two");
                match control::is_counted(own, plan) {
                    Ok(_) => parts.push(kept),
                    Err(objection) => parts.extend([Err(objection), kept.map_err(Objection::into_doubt)]),
                }
                parts.extend(plan.split_sites().map(|sites| scalars::can_split(own, sites)));
                // What a call does with the registers is not known, so they would all seem to matter.
                if parts[0].is_ok() {
                    parts.extend(scalars::can_reorder(own, plan));
                }
            }
        }
        parts
    };
    let of_samples = experiment.facts().run.timer.as_ref().map(|_| surveys::show_enough(&copies, plan));
    copies
        .iter()
        .flat_map(of_copy)
        .chain([coverage::is_complete(hot_loop, &copies, plan)])
        .chain(of_samples)
        .collect()
}

/// The arrays of some statements that do not overlap, if any of them is written.
fn distinct_arrays(experiment: &Experiment, plan: &Plan) -> Vec<String> {
    let nest = plan.without_contractions().apply(&experiment.nest);
    let changed = nest.statements.iter().filter(|own| own.is_changed).flat_map(|own| &own.references);
    let mut references: Vec<&Reference> =
        changed.filter(|own| !own.is_scalar && !own.sites.is_empty()).collect();
    references.sort_by_key(|own| own.extent);
    // Each set of references that overlap, and the last byte of the set.
    let mut sets: Vec<(Vec<&Reference>, u64)> = Vec::new();
    for own in &references {
        match sets.last_mut().filter(|(set, last)| own.extent.0 <= *last && own.array == set[0].array) {
            Some((set, last)) => (*last, ()) = (own.extent.1.max(*last), set.push(own)),
            None => sets.push((vec![own], own.extent.1)),
        }
    }
    let sources: Option<Vec<_>> =
        experiment.kernels().iter().map(|own| own.written(own.level(plan.outermost()))).collect();
    let elements =
        sources.iter().flatten().flat_map(|loops| loops[0].uses()).filter(|each| each.subscript.is_some());
    let written: BTreeSet<String> = elements.map(|each| format!("`{}`", each.name)).collect();
    let own_name =
        |(set, _): &(Vec<&Reference>, u64)| Some(experiment.facts().arrays[set[0].array?].name.clone());
    // With fewer sets than names, two of the source's names mean one array.
    let names = if !written.is_empty() && written.len() <= sets.len() {
        written
    } else {
        sets.iter().filter_map(own_name).collect()
    };
    if names.len() > 1 && references.iter().any(|own| own.writes) {
        names.into_iter().collect()
    } else {
        Vec::new()
    }
}

/// For a plan that has no nest.
pub(super) fn judge_unreplayed(facts: &Facts, plan: &Plan) -> Verdict {
    Verdict::of(match plan.main_step() {
        Step::Remedy(remedy) => remedy::judge(facts, remedy),
        _ => Vec::new(),
    })
}

pub(super) fn judge(experiment: &Experiment, plan: &Plan) -> Verdict {
    let is_sampled = experiment.facts().run.timer.is_some();
    let (mut parts, reorders) = match plan.main_step() {
        Step::Pad(_) | Step::Transpose(_) | Step::SplitRecord(_) if is_sampled => {
            (vec![Err(unknown("samples do not show what else relies on how this data is stored"))], false)
        }
        Step::Unroll { .. } => (vec![Ok(Some("no access changes its order".into()))], false),
        Step::Pad(paddings) => (
            paddings.iter().map(|own| storage::keeps_to_rows(experiment, own.array, own.row_bytes)).collect(),
            false,
        ),
        Step::Transpose(table) => (vec![storage::keeps_to_elements(experiment, table)], false),
        Step::SplitRecord(split) => (vec![storage::keeps_to_records(experiment, split)], false),
        Step::Remedy(_) => return judge_unreplayed(experiment.facts(), plan),
        Step::Fuse { .. } => (fusion::judge(experiment, plan), true),
        _ => (of_kernel(experiment, plan), true),
    };
    // The source's reasons are the plainer ones.
    parts.splice(..0, plan.doubts.iter().map(|doubt| Err(unknown(doubt))));
    let verdict = Verdict::of(parts);
    match verdict.legality {
        Legality::NoDependenceSeen if reorders => {
            Verdict { distinct_arrays: distinct_arrays(experiment, plan), ..verdict }
        }
        _ => verdict,
    }
}
