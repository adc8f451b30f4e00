//! Interchange around buffers: an outer loop that walks along the rows becomes the innermost one of all that it holds.

use crate::advice::cost;
use crate::advice::experiment::Experiment;
use crate::advice::model::Reference;
use crate::advice::plan::{MAX_SCRATCH_BYTES, Plan, Step, listed, prepare};
use crate::advice::proposal::Proposal;

/// Its runs are long enough for a prefetcher, and the copies of the buffers still small beside the data.
const BLOCK: i64 = 128;
const MIN_TRIPS: f64 = 8.0;
/// The copies' addresses take a table with an entry for each iteration.
const MAX_INDEX: i64 = 1 << 20;

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    Vec::from_iter(proposal(experiment))
}

fn proposal(experiment: &Experiment) -> Option<Proposal> {
    let (hot_loop, nest, line) =
        (experiment.hot_loop(), &experiment.nest, cost::line_bytes(experiment.cache()));
    let (body, facts) = (nest.body(), experiment.facts());
    let walks_columns = |own: &Reference, level: usize| {
        own.walks_rows_in(level, line)
            && (level + 1..body.loops.len()).any(|inner| own.stride(inner).abs() >= line)
    };
    let outer = hot_loop.kernel.top().max(hot_loop.first_written_level())..body.innermost();
    let level = { outer }.rfind(|level| body.streams().any(|own| walks_columns(own, *level)))?;
    let (height, own) = (body.innermost() - level, &body.loops[level]);
    let is_box = nest.statements_in(level).into_iter().all(|number| {
        let mut inner = nest.statements[number].loops[level + 1..].iter();
        inner.all(|each| each.bounds.iter().all(|bound| bound.at(level) == 0))
    });
    (is_box && own.mean_trips() >= MIN_TRIPS && own.range.0 >= 0 && own.range.1 <= MAX_INDEX).then_some(())?;
    // The other rules deal with small ones.
    let buffers =
        Some(nest.buffers(height)).filter(|all| all.iter().any(|own| own.bytes >= MAX_SCRATCH_BYTES))?;

    let block = (own.range.1 >= 2 * BLOCK).then_some(BLOCK);
    let mut names = Vec::new();
    let step = Step::MoveInward { height, block };
    let Plan { mut steps, mut doubts, .. } =
        prepare::for_reordering(hot_loop, nest, std::slice::from_ref(&step)).remove(0);
    // The last step takes in every statement where it stands, with its scalars.
    steps.retain(|own| matches!(own, Step::ComputeIndex { .. }));
    for buffer in &buffers {
        let site = &facts.sites[buffer.site];
        let variable = hot_loop.program.source.variable_of(facts, site);
        let block_name = site.arrays.first().map(|(array, _)| facts.arrays[*array].name.clone());
        let name = variable.as_ref().map(|name| format!("`{name}`")).or(block_name)?;
        if !names.contains(&name) {
            steps.push(Step::ExpandBuffer { variable, name: name.clone(), over: height, block });
            names.push(name);
        }
    }
    steps.push(step);
    let doubt = format!(
        "each iteration of {} must set what it reads of {}, as in this run, and nothing after the loop may need what is left there",
        hot_loop.name(height),
        listed(&names)
    );
    doubts.push(doubt);
    let worst_access = hot_loop.worst(body.streams().filter(|own| walks_columns(own, level)))?;
    let own = Proposal::of_reordering(experiment, vec![Plan { doubts, ..Plan::of(steps) }], worst_access);
    Some(Proposal { sketch: None, ..own })
}
