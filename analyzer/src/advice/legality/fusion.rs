//! The proof for merging neighbouring loops.

use super::verdict::{Proved, unknown};
use super::{contraction, control, coverage, gap, keeps_dependences};
use crate::advice::experiment::Experiment;
use crate::advice::occurrence::Occurrence;
use crate::advice::plan::{Height, Plan};

/// Sequences of invocations checked for one plan. More would take too long.
const MAX_SEQUENCES: usize = 48;

fn follows(first: &Occurrence, second: &Occurrence, height: Height) -> bool {
    let (a, b) = (first.kernel, second.kernel);
    match (first.level(height), std::ptr::eq(a.nest, b.nest)) {
        _ if a.depth() != b.depth() => false,
        (0, _) => b.nest.shape.follows.iter().any(|link| link.shape_id == a.nest.shape.id),
        (top, is_same_shape) => is_same_shape && a.path()[..top] == b.path()[..top] && a.leaf < b.leaf,
    }
}

pub(super) fn judge(experiment: &Experiment, plan: &Plan) -> Vec<Proved> {
    let (height, mut sequences) = (plan.outermost(), vec![Vec::<&Occurrence>::new()]);
    for hot_loop in &experiment.hot_loops {
        let mut copies = coverage::heaviest_copies(&hot_loop.copies, height);
        if experiment.hot_loops.iter().filter(|own| hot_loop.has_copy(own)).count() > 1 {
            let line = |own: &Occurrence<'_>| own.call(height).map(|at| (at.file.clone(), at.line));
            copies.retain(|own| line(own) == line(hot_loop));
        }
        let longer = sequences.iter().flat_map(|earlier| {
            let next =
                copies.iter().filter(|own| earlier.last().is_none_or(|last| follows(last, own, height)));
            next.map(|own| [&earlier[..], &[*own]].concat())
        });
        sequences = longer.take(MAX_SEQUENCES).collect();
    }
    let mut parts = contraction::judge(&sequences, plan);
    for sequence in &sequences {
        for own in sequence {
            parts.extend([control::is_understood(own, own.level(height)), control::is_counted(own, plan)]);
        }
        parts.push(keeps_dependences(sequence, plan, "in one loop it would come first"));
        parts.push(gap::keeps_apart(sequence, height));
    }
    for hot_loop in &experiment.hot_loops {
        // A function that is called several times has its loop at several places of a sequence.
        let checked: Vec<&Occurrence> =
            sequences.iter().flatten().copied().filter(|own| hot_loop.has_copy(own)).collect();
        parts.push(coverage::is_complete(hot_loop, &checked, plan));
    }
    let is_sampled = experiment.facts().run.timer.is_some();
    parts.extend(
        is_sampled.then(|| Err(unknown("samples do not show what the code between the loops accesses"))),
    );
    let calls = |own: &Occurrence| own.code.entries(own.loop_at(own.level(height)));
    let is_apart = |sequence: &Vec<&Occurrence>| sequence.array_windows().any(|[a, b]| calls(a) != calls(b));
    parts.extend(sequences.iter().any(is_apart).then(|| Err(unknown("one loop can run without the other"))));
    parts
}
