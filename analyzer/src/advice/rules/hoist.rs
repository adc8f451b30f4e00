//! Hoisting: a load or store whose address does not change in its loop.

use crate::advice::experiment::Experiment;
use crate::advice::model::Reference;
use crate::advice::plan::{Plan, Step};
use crate::advice::proposal::Proposal;

const MIN_TRIPS: f64 = 8.0;

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    let (hot_loop, facts) = (experiment.hot_loop(), experiment.facts());
    let (kernel, code, leaf) = (hot_loop.kernel, hot_loop.code, hot_loop.kernel.innermost());
    // Spills and a compiler's own constants are not the programmer's to move.
    let is_programmers = |reference: &&Reference| {
        code.instruction_of(reference.site).is_some_and(|at| !code.accesses_frame(at))
            && !reference.array.is_some_and(|array| facts.arrays[array].is_constant_pool())
    };
    let is_fixed = |own: &&Reference| own.node == kernel.leaf && !own.moves_from(leaf) && own.frequency > 0.9;
    let mut fixed: Vec<&Reference> = kernel.body().filter(is_fixed).filter(is_programmers).collect();
    fixed.sort_by_key(|own| own.writes);
    let Some(&chosen) = fixed.last().filter(|_| kernel.node(leaf).mean_trips() >= MIN_TRIPS) else {
        return Vec::new();
    };
    let plan = Plan::of([Step::Hoist {
        sites: fixed.iter().rev().map(|own| own.site).collect(),
        stores: chosen.writes,
    }]);
    let may_alias = kernel.body().any(|other| other.moves_from(leaf) && (other.writes || chosen.writes));
    let aliasing = "the compiler must assume aliasing with the loop's other pointers; a local variable or `restrict` rules that out";
    vec![Proposal {
        details: Vec::from_iter(may_alias.then(|| aliasing.into())),
        symptom: format!(
            "{} the same place in every iteration",
            if chosen.writes { "stores to" } else { "loads" }
        ),
        ..Proposal::new(experiment, vec![plan], chosen)
    }]
}
