//! The steps that must come before the one that gains. The source names them. Where it is not at hand, or hides
//! something in a call, the plan carries each step that cannot be ruled out.

use std::sync::Arc;

use stridescope_program::evolution::{Recurrence, Uses};
use stridescope_program::syntax::{Function, Role, Use, holds};

use super::lift::is_index_known;
use super::scalars::{self, Need, Section};
use super::{Band, Nest, Plan, Side, Step, other_inputs, scratch};
use crate::advice::edit::Kind;
use crate::advice::occurrence::Occurrence;
use crate::advice::source::SourceLoop;

pub(super) fn lines<'u>(uses: impl Iterator<Item = &'u Use>) -> Vec<u32> {
    let mut lines: Vec<u32> = uses
        .flat_map(|each| each.statement.start.line..=each.span.end.line.max(each.statement.start.line))
        .collect();
    lines.sort_unstable();
    lines.dedup();
    lines
}

pub(super) fn has_call(own: &SourceLoop) -> bool {
    own.uses().any(|each| each.role == Role::Call)
}

/// A jump out of one of some loops, which lie in one another.
pub(super) fn early_exit(loops: &[&SourceLoop]) -> Option<String> {
    let leaves = |each: &&Use| {
        each.role == Role::Jump
            && (each.name != "break" || loops.iter().any(|own| each.in_loop == Some(own.index)))
    };
    loops[0]
        .uses()
        .find(leaves)
        .map(|jump| format!("at line {} the loop can be left early", jump.span.start.line))
}

/// A use of what one of some loops leaves in its variable. No step keeps that value.
pub(super) fn index_left(loops: &[&SourceLoop]) -> Option<String> {
    let own = loops.iter().find(|own| own.function.reads_index_of(own.index))?.own();
    Some(format!(
        "the value that the loop at line {} leaves in `{}` is used",
        own.span.start.line,
        own.variable.as_ref()?
    ))
}

/// A scalar that each iteration sets anew, and that is read after the loop.
pub(super) fn last_values(own: &SourceLoop) -> impl Iterator<Item = &str> {
    scalars::changed(own)
        .into_iter()
        .filter(|name| scalars::is_private(own, name) && own.function.reads_after(own.index, name))
}

pub(super) fn other_comes_last(name: &str) -> String {
    format!("the last value of `{name}` is used after the loops, and another iteration may come last")
}

/// A kernel's statements in its source, also where the compiler made its loop.
pub(super) fn statements<'o>(occurrence: &'o Occurrence) -> impl Iterator<Item = (Arc<Function>, u32)> + 'o {
    let (facts, source) = (occurrence.program.facts, occurrence.program.source);
    let places = occurrence.kernel.body().filter_map(|own| facts.location_of(&facts.sites[own.site]));
    places.filter_map(|at| source.function_at(at).zip(at.line))
}

pub(super) fn overlap(occurrence: &Occurrence) -> Option<String> {
    let (_, line) = statements(occurrence)
        .find(|(function, line)| function.overlapping.iter().any(|span| holds(span, *line, None)))?;
    Some(format!(
        "the array assignment at line {line} reads its right side before it writes, and a loop would not"
    ))
}

/// Whether the code shows anything between a band's loops, or any value but an index that its loops carry.
fn may_be_imperfect(occurrence: &Occurrence, nest: &Nest, band: Band) -> bool {
    let (top, body) = (occurrence.level(band.outer), &nest.body().schedule);
    let is_between = |shared: usize| (top + 1..=occurrence.level(band.inner)).contains(&shared);
    nest.statements.iter().any(|other| is_between(other.schedule.shared_loops(body)))
        || occurrence.flow(top).is_none_or(|flow| {
            let uses = Uses::new(&flow.graph, occurrence.code, flow.live_out(occurrence.code));
            let mut carried =
                (top..occurrence.kernel.depth()).flat_map(|level| uses.carried_by(occurrence.loop_at(level)));
            carried.any(|id| uses.recurrence(id) != Recurrence::Induction)
        })
}

fn without_source(occurrence: &Occurrence, nest: &Nest, band: Band, sinks: bool) -> Plan {
    let mut steps = vec![Step::ComputeIndex { variable: None }];
    if may_be_imperfect(occurrence, nest, band) {
        steps.extend(sinks.then_some(Step::Sink { variable: None, band }));
        steps
            .push(Step::ExpandScalar { variable: None, over: (band.inner + 1..=band.outer).rev().collect() });
        steps.extend([Side::Before, Side::After].map(|side| Step::Separate {
            band: Some(band),
            side,
            lines: Vec::new(),
        }));
    }
    // The outer loops may have their source, though the inner ones lie in a callee.
    let outer = occurrence.names()[occurrence.level(band.outer)..occurrence.level(band.inner)].iter();
    let carried = outer
        .filter_map(|name| name.source.as_ref().filter(|own| own.own().is_understood))
        .filter_map(scalars::carried);
    Plan {
        doubts: carried.map(|name| format!("`{name}` passes from one iteration into the next")).collect(),
        ..Plan::of(steps)
    }
}

pub(super) fn from_source(loops: &[&SourceLoop], band: Band, sinks: bool) -> Plan {
    let loops = scalars::with_fixed_elements_as_scalars(loops);
    let loops = &Vec::from_iter(&loops)[..];
    let (top, sections, mut plan) = (loops[0], scalars::sections(loops), Plan::default());
    let mut needs: Vec<(&str, Need)> =
        scalars::changed(top).into_iter().map(|name| (name, scalars::need(top, &sections, name))).collect();
    let is_mended = |needs: &[(&str, Need)], section: &Section, each: &Use| {
        let mut written = section.uses.iter().filter(|other| {
            other.statement == each.statement
                && (other.writes() || matches!(other.role, Role::Call | Role::Jump))
        });
        written.all(|other| {
            other.is_scalar()
                && needs
                    .iter()
                    .all(|(name, need)| *name != other.name || matches!(need, Need::Compute | Need::Reread))
        })
    };
    // The code does not tell one read before the loops from another, so all of them sink or none does.
    let before = || sections.iter().filter(|section| section.side == Some(Side::Before));
    let all_sink = before().all(|section| {
        section.uses.iter().all(|each| each.subscript.is_none() || is_mended(&needs, section, each))
    });
    for (_, need) in needs.iter_mut().filter(|(_, need)| *need == Need::Reread && !(sinks && all_sink)) {
        *need = Need::Expand(loops.len() - 2);
    }
    for &(name, need) in &needs {
        let variable = Some(name.to_owned());
        match need {
            Need::Nothing => {}
            Need::Compute => plan.steps.push(Step::ComputeIndex { variable }),
            Need::Reread => plan.steps.push(Step::Sink { variable, band }),
            Need::Expand(depth) => plan.steps.push(Step::ExpandScalar {
                variable,
                over: (band.outer - depth..=band.outer).rev().collect(),
            }),
            Need::Save => plan.steps.push(Step::ExpandArray { variable, site: None, over: band.outer }),
            Need::Doubt => plan.doubts.push(format!(
                "`{name}` runs on from one iteration into the next, and is no simple function of the indices"
            )),
        }
    }
    plan.steps.sort_by_key(|step| step.kind() == Kind::ExpandScalar);
    for (name, writers, depth) in scalars::scratch_arrays(loops, &sections) {
        let variable = Some(name.to_owned());
        plan.steps.push(match writers.iter().all(|own| own.side == Some(Side::Before) && own.depth == 0) {
            true => Step::ExpandArray { variable, site: None, over: band.outer },
            false => Step::ExpandScalar { variable, over: (band.outer - depth..=band.outer).rev().collect() },
        });
    }
    plan.steps.splice(..0, has_call(top).then_some(Step::ComputeIndex { variable: None }));
    if has_call(top)
        && sections
            .iter()
            .any(|section| section.side.is_some() && section.uses.iter().any(|each| each.role == Role::Call))
    {
        plan.steps
            .push(Step::ExpandScalar { variable: None, over: (band.inner + 1..=band.outer).rev().collect() });
    }
    for side in [Side::Before, Side::After] {
        let moving = sections.iter().filter(|section| section.side == Some(side)).flat_map(|section| {
            let is_header = |each: &Use| loops.iter().any(|own| own.own().span.start == each.statement.start);
            let needs = &needs;
            section
                .uses
                .iter()
                .copied()
                .filter(move |each| !is_mended(needs, section, each) && (each.writes() || !is_header(each)))
        });
        // A statement that holds the inner loop, as an `if` does, has lines on both sides of it.
        let (mut lines, inner) = (lines(moving.clone()), &loops[loops.len() - 1].own().span);
        lines.retain(|line| {
            moving.clone().any(|each| each.span.start.line == *line)
                || if side == Side::Before { *line < inner.start.line } else { *line > inner.end.line }
        });
        plan.steps.extend((!lines.is_empty()).then_some(Step::Separate { band: Some(band), side, lines }));
    }
    plan.doubts.extend(early_exit(loops).or_else(|| index_left(loops)));
    plan.doubts.extend(other_inputs::looked_up(loops));
    let skipped = loops[1..].iter().find(|own| own.own().is_conditional);
    plan.doubts.extend(skipped.map(|own| {
        format!(
            "the loop at line {} runs only under a condition, which each new loop must keep",
            own.own().span.start.line
        )
    }));
    plan.keeps_recurrences = !has_call(top)
        && needs.iter().all(|(name, need)| {
            *need != Need::Compute
                || scalars::is_subscript(top, name)
                || top.uses().all(|each| each.name != *name || !matches!(each.role, Role::Advance(_)))
        });
    let is_declared = |name: &str| top.uses().any(|each| each.name == name && each.role == Role::Declare);
    let is_temporary = |name: &str| {
        let mut all = top.function.uses.iter().filter(|each| each.name == name);
        all.clone().all(|each| top.own().span.contains(&each.span.start) || each.role == Role::Declare)
            && all.any(|each| each.role == Role::Read)
    };
    plan.leaves_no_result = !has_call(top)
        && needs.iter().all(|(name, need)| *need == Need::Compute || scalars::is_private(top, name))
        && !top.uses().any(|each| {
            each.is_scalar()
                && each.role == Role::Write
                && each.is_conditional
                && !is_declared(&each.name)
                && !is_temporary(&each.name)
        });
    plan
}

/// Where the compiler took an iteration out of the innermost loop, its first or last is not the source's.
fn peeled_iteration(occurrence: &Occurrence, nest: &Nest) -> Option<String> {
    let (facts, leaf) = (occurrence.program.facts, occurrence.name(0));
    let body = leaf.source.as_ref().map(|own| (own, own.own().body_start..own.own().span.end));
    let others = nest.statements_in(nest.level(1)).into_iter().filter(|own| *own != nest.kernels[0]);
    let mut sites = others
        .flat_map(|own| &nest.statements[own].references)
        .filter(|own| !own.on_stack)
        .flat_map(|own| &own.sites);
    sites
        .any(|site| {
            body.as_ref()
                .is_none_or(|(own, span)| own.frame_in(facts, span, facts.sites[*site].location).is_some())
        })
        .then(|| format!("the compiler took a part of {leaf} out of it, so its ends are not certain"))
}

/// A new array's indices go in the new order of their loops, so that the innermost walks along it.
fn lay_out_expansions(plan: &mut Plan, reordering: &[Step]) {
    let Some(Step::Interchange { order }) = reordering.first() else { return };
    for step in &mut plan.steps {
        if let Step::ExpandScalar { over, .. } = step {
            over.sort_by_key(|height| order.iter().position(|own| own == height));
        }
    }
}

/// The ways to prepare for steps that reorder loops, the simplest first.
pub(crate) fn for_reordering(occurrence: &Occurrence, nest: &Nest, reordering: &[Step]) -> Vec<Plan> {
    let core = Plan::of(reordering);
    let Some(band) = core.band() else { return vec![core] };
    let (top, bottom) = (occurrence.level(band.outer), occurrence.level(band.inner));
    let mut plans = match occurrence.written(top) {
        Some(loops) => [true, false].map(|sinks| from_source(&loops[..=bottom - top], band, sinks)),
        None => [false, true].map(|sinks| without_source(occurrence, nest, band, sinks)),
    }
    .to_vec();
    // They differ only if one sinks a read.
    plans.dedup_by_key(|plan| plan.steps.iter().any(|step| matches!(step, Step::Sink { .. })));
    let heights =
        (band.inner..=band.outer).flat_map(|outer| (band.inner..outer).map(move |inner| (outer, inner)));
    let mut crossed = heights.filter(|&(outer, inner)| !core.keeps_nesting(outer, inner));
    let unknown = crossed.find(|&(outer, inner)| {
        !is_index_known(occurrence, occurrence.level(outer), occurrence.level(inner))
    });
    let sources = || occurrence.names()[top..].iter().filter_map(|name| name.source.as_ref());
    let is_swapped = sources()
        .zip(sources().skip(1))
        .any(|(outer, inner)| inner.is_in_function_of(outer) && inner.index < outer.index);
    let in_triangle = occurrence.written(top).filter(|_| !nest.body().is_rectangular_from(top));
    let last_value = in_triangle.and_then(|loops| last_values(loops[0]).next());
    // In a triangular solve, each result is needed as soon as it is complete.
    let is_swap = matches!(reordering, [Step::Interchange { order }] if *order == [0, 1]);
    let with_diagonal = |plan: &Plan| {
        let mut plan = plan.clone();
        let (step, side, lines) = plan.steps.iter_mut().find_map(|step| match step.clone() {
            Step::Separate { side, lines, .. } if is_swap && !lines.is_empty() => {
                nest.diagonal(side).map(|_| (step, side, lines))
            }
            _ => None,
        })?;
        *step = Step::KeepOnDiagonal { side, lines };
        plan.doubts.extend(peeled_iteration(occurrence, nest));
        Some(plan)
    };
    plans.extend(Vec::from_iter(plans.iter().filter_map(with_diagonal)));
    for plan in &mut plans {
        scratch::add_expansions(plan, occurrence, nest, band);
        lay_out_expansions(plan, reordering);
        plan.steps.extend_from_slice(reordering);
        plan.doubts.extend(overlap(occurrence));
        if let Some(own) = occurrence.written(top).map(|loops| loops[0]) {
            plan.doubts.extend(
                other_inputs::never_run(occurrence, own, &[])
                    .or_else(|| other_inputs::coincidence(nest, own)),
            );
        }
        plan.doubts.extend(last_value.map(other_comes_last));
        plan.doubts.extend(unknown.map(|(outer, inner)| {
            format!(
                "where {} starts depends on {} in a way that was not followed",
                occurrence.name(inner),
                occurrence.name(outer)
            )
        }));
        plan.doubts
            .extend(is_swapped.then(|| "the compiler has already put these loops in another order".into()));
    }
    plans
}

/// For splitting the leaf: each new loop computes for itself the scalars that it uses.
pub(crate) fn for_distribution(occurrence: &Occurrence, step: Step) -> Plan {
    let mut plan = Plan::default();
    match occurrence.written(occurrence.kernel.innermost()).filter(|loops| !has_call(loops[0])) {
        Some(loops) => {
            let is_read =
                |name: &&str| loops[0].uses().any(|each| each.name == *name && each.role == Role::Read);
            let compute = |name: &str| Step::ComputeIndex { variable: Some(name.into()) };
            plan.steps.extend(scalars::changed(loops[0]).into_iter().filter(is_read).map(compute));
            plan.doubts
                .extend(early_exit(&loops).or_else(|| other_inputs::never_run(occurrence, loops[0], &[])));
        }
        None => plan.steps.push(Step::ComputeIndex { variable: None }),
    }
    plan.doubts.extend(overlap(occurrence));
    plan.steps.push(step);
    plan
}
