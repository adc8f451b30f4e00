//! Unswitching: a branch whose outcome cannot change within a run of its loop.

use crate::advice::experiment::Experiment;
use crate::advice::plan::{Plan, Step};
use crate::advice::proposal::Proposal;
use crate::place::Place;

const MIN_TRIPS: f64 = 8.0;

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    proposal(experiment).into_iter().collect()
}

fn proposal(experiment: &Experiment) -> Option<Proposal> {
    let hot_loop = experiment.hot_loop();
    let (kernel, code, leaf) = (hot_loop.kernel, hot_loop.code, hot_loop.kernel.innermost());
    let flow = hot_loop.flow(leaf).filter(|_| kernel.node(leaf).mean_trips() >= MIN_TRIPS)?;
    let header = code.header(flow.index)?;
    let is_candidate = |at: &usize| {
        2 * code.executions(*at) > code.executions(header)
            && code.successors(*at).filter(|next| code.is_in(*next, flow.index)).count() == 2
            && flow.tests_invariant(code, *at)
    };
    let branches: Vec<usize> = code.executed_in(flow.index).filter(is_candidate).collect();
    let first = *branches.first()?;
    let own = Proposal::new(
        experiment,
        vec![Plan::of([Step::Unswitch { branches }])],
        hot_loop.worst(kernel.body())?,
    );
    let at = code.location(first).map(|at| &code.facts.locations[at]).filter(|at| at.file == own.place.file);
    let (line, column) = at.map_or((own.place.line, None), |at| (at.line, at.column));
    Some(Proposal {
        details: vec!["write one copy of the loop for each outcome; each may then be vectorized".into()],
        place: Place {
            line,
            column,
            instruction_address: Some(code.instructions[first].address()),
            ..own.place.clone()
        },
        symptom: "the condition does not change within the loop".into(),
        array: None,
        ..own
    })
}
