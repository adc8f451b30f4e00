//! Distribution and then interchange: a body whose statements want opposite orders becomes two nests.

use stridescope_program::syntax::{Role, Span, Use, lines_of};

use crate::advice::cost;
use crate::advice::experiment::Experiment;
use crate::advice::model::Reference;
use crate::advice::plan::{Side, Step, prepare};
use crate::advice::proposal::Proposal;
use crate::advice::source::SourceLoop;

/// The moving access that one at a fixed place goes with, by the store that both feed. A compiler takes those at fixed
/// places out of the loop, and may give them any line.
fn partner<'e>(experiment: &'e Experiment, fixed: &Reference) -> Option<&'e Reference> {
    let (hot_loop, body) = (experiment.hot_loop(), experiment.nest.body());
    let graph = &hot_loop.flow(hot_loop.level(1))?.graph;
    let effect = |own: &Reference| graph.effects.get(&hot_loop.code.instruction_of(own.site)?);
    body.references.iter().filter(|own| own.writes).find_map(|store| {
        let made_of = graph.ingredients(effect(store)?.stored);
        let feeds =
            |own: &Reference| effect(own).and_then(|own| own.loaded).is_some_and(|id| made_of.contains(id));
        (store.site == fixed.site || feeds(fixed)).then_some(())?;
        body.streams().find(|own| own.stride(body.innermost()) != 0 && feeds(own))
    })
}

/// The body's statements, in sets that share no name which any of them writes.
fn independent_sets(leaf: &SourceLoop) -> Vec<Vec<Span>> {
    let uses = || leaf.uses().filter(|each| each.statement.start != leaf.own().span.start);
    let mut sets: Vec<Vec<Span>> = Vec::new();
    for statement in uses().map(|each| &each.statement) {
        let of = |span: &Span| Vec::from_iter(uses().filter(|each| each.statement == *span));
        let meets = |other: &Span| {
            let shares = |own: &&Use| {
                of(other).iter().any(|each| each.name == own.name && (each.writes() || own.writes()))
            };
            // Lines are all that tells the statements' accesses apart.
            lines_of(other).any(|line| lines_of(statement).contains(&line))
                || of(statement).iter().any(shares)
        };
        if sets.iter().all(|set| !set.contains(statement)) {
            let met = Vec::from_iter(sets.extract_if(.., |set| set.iter().any(meets)));
            sets.push([met.concat(), vec![statement.clone()]].concat());
        }
    }
    sets
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    Vec::from_iter(proposal(experiment))
}

fn proposal(experiment: &Experiment) -> Option<Proposal> {
    let (hot_loop, body, facts) = (experiment.hot_loop(), experiment.nest.body(), experiment.facts());
    let outer = body.innermost().checked_sub(1).filter(|own| *own >= hot_loop.kernel.top())?;
    let [top, leaf] = hot_loop.written(outer)?[..] else { return None };
    let is_plain = top.uses().all(|each| each.role != Role::Jump);
    let sets = Some(independent_sets(leaf)).filter(|own| is_plain && own.len() > 1)?;
    let lies_in = |own: &Reference, set: &[Span]| {
        let site =
            (own.stride(outer + 1) == 0).then(|| partner(experiment, own)).flatten().unwrap_or(own).site;
        let line = leaf.frame_in(facts, &leaf.own().span, facts.sites[site].location).and_then(|at| at.line);
        set.iter().any(|span| line.is_some_and(|line| lines_of(span).contains(&line)))
    };
    let line = cost::line_bytes(experiment.cache());
    let strides = |set: &[Span], level: usize| {
        body.streams().filter(|own| lies_in(own, set) && own.stride(level).abs() >= line).count()
    };
    let (staying, turned): (Vec<_>, Vec<_>) =
        sets.into_iter().partition(|set| strides(set, outer + 1) < strides(set, outer));
    let [staying, turned] = [staying.concat(), turned.concat()];
    (!staying.is_empty() && strides(&turned, outer + 1) > strides(&turned, outer)).then_some(())?;

    let first = |set: &[Span]| set.iter().map(|own| own.start).min();
    let mut lines = Vec::from_iter(staying.iter().flat_map(lines_of));
    lines.sort_unstable();
    lines.dedup();
    let split = Step::SplitOff {
        sites: body.references.iter().filter(|own| lies_in(own, &staying)).map(|own| own.site).collect(),
        side: if first(&staying) < first(&turned) { Side::Before } else { Side::After },
        lines,
    };
    let steps = [split, Step::Interchange { order: vec![0, 1] }];
    let worst_access = hot_loop.worst(body.streams().filter(|own| lies_in(own, &turned)))?;
    let mut plans = prepare::for_reordering(hot_loop, &experiment.nest, &steps);
    // A value that is computed or read anew would have to be so in each part that uses it.
    plans.retain(|plan| {
        !plan.steps.iter().any(|own| {
            matches!(
                own,
                Step::ComputeIndex { variable: Some(_) } | Step::Sink { .. } | Step::KeepOnDiagonal { .. }
            )
        })
    });
    let hidden = leaf.uses().find(|each| each.role == Role::Call).map(|call| {
        format!(
            "`{}` must only read, or it may pass a value from one part of the body to the other",
            call.name
        )
    });
    plans.iter_mut().for_each(|plan| plan.doubts.extend(hidden.clone()));
    (!plans.is_empty()).then(|| Proposal::of_reordering(experiment, plans, worst_access))
}
