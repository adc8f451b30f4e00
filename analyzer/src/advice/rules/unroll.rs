//! Unrolling: a tiny body that is mostly loop overhead, or unroll-and-jam where outer iterations share loads.

use crate::advice::code::Work;
use crate::advice::experiment::Experiment;
use crate::advice::plan::{Plan, Step, prepare};
use crate::advice::proposal::Proposal;

const TINY_INSTRUCTIONS: f64 = 7.0;
const JAM_INSTRUCTIONS: f64 = 16.0;
const FACTOR: i64 = 4;
const MIN_TRIPS: f64 = 32.0;

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    proposal(experiment).into_iter().collect()
}

fn proposal(experiment: &Experiment) -> Option<Proposal> {
    let (hot_loop, body) = (experiment.hot_loop(), experiment.nest.body());
    let (kernel, leaf, instructions) = (hot_loop.kernel, body.innermost(), hot_loop.work.instructions);
    (kernel.node(leaf).mean_trips() >= MIN_TRIPS && instructions <= JAM_INSTRUCTIONS).then_some(())?;
    let shared = body
        .streams()
        .filter(|own| leaf > kernel.top() && own.stride(leaf) != 0 && own.stride(leaf - 1) == 0);
    if let Some(reference) = hot_loop.worst(shared) {
        let plans =
            prepare::for_reordering(hot_loop, &experiment.nest, &[Step::UnrollAndJam { factor: FACTOR }]);
        let symptom = format!("the same elements are used in every iteration of {}", hot_loop.name(1));
        return Some(Proposal { symptom, ..Proposal::new(experiment, plans, reference) });
    }
    let reference = hot_loop.worst(body.streams()).filter(|_| instructions <= TINY_INSTRUCTIONS)?;
    Some(Proposal {
        details: vec!["-O3 or -funroll-loops may do it".into()],
        symptom: format!(
            "the loop's body has only {instructions:.0} instructions, of which {} run the loop",
            Work::OVERHEAD_INSTRUCTIONS
        ),
        ..Proposal::new(experiment, vec![Plan::of([Step::Unroll { factor: FACTOR }])], reference)
    })
}
