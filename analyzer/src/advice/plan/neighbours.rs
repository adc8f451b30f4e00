//! The steps that merging loops needs, and what in their source stands against it.

use stridescope_program::syntax::{Linear, Role, Use, holds};

use super::prepare::{
    early_exit, has_call, index_left, last_values, lines, other_comes_last, overlap, statements,
};
use super::scalars::{self, is_private};
use super::{Nest, Plan, Side, Step, other_inputs};
use crate::advice::occurrence::Occurrence;
use crate::advice::source::SourceLoop;

/// Whether one iteration may cover several elements of an array. In the code, that looks like unrolling.
pub(super) fn may_cover_several(own: &SourceLoop) -> bool {
    let elements = || own.uses().filter_map(|each| Some((&each.name, each.subscript.as_ref()?)));
    let variable = own.own().variable.as_ref().filter(|_| own.own().step.is_some_and(|step| step.abs() == 1));
    let mut in_several_places = elements()
        .filter(|(name, one)| elements().any(|(same, other)| same == *name && other.text != one.text));
    let is_cursor =
        |each: &Use| matches!(each.role, Role::Advance(_)) && scalars::is_subscript(own, &each.name);
    has_call(own)
        || own.uses().filter(|each| is_cursor(each)).any(|each| {
            own.uses().any(|other| other.name == each.name && other.span != each.span && is_cursor(other))
        })
        || in_several_places.any(|(_, one)| {
            one.names.iter().any(|name| own.changes(name))
                && variable.is_none_or(|name| !one.plain.contains(name))
        })
}

pub(super) fn is_as_long(own: &SourceLoop, first: &SourceLoop) -> bool {
    let terms = |bound: &Option<Linear>| bound.as_ref().map(|own| own.terms.clone());
    let header =
        |each: &SourceLoop| Some((terms(&each.own().start)?, terms(&each.own().limit)?, each.own().step?));
    own.is_in_call_of(first) && header(own).is_some() && header(own) == header(first)
}

/// A scalar that passes between an array assignment and the code before a later one.
fn set_between(first: &Occurrence, second: &Occurrence) -> Option<String> {
    let ((function, from), (other, to)) = statements(first).next().zip(statements(second).next())?;
    let meets = |own: &Use| {
        let named = || function.uses.iter().filter(|each| each.name == own.name);
        let mut earlier = named().filter(|each| holds(&each.statement, from, None));
        // Two closures or loops may each have their own variable of one name.
        let is_declared_anew = earlier.clone().any(|each| each.role == Role::Declare)
            && named().any(|each| {
                each.role == Role::Declare && (from + 1..=own.span.start.line).contains(&each.span.start.line)
            });
        !is_declared_anew && earlier.any(|each| own.writes() || each.is_scalar() && each.writes())
    };
    let mut between = function
        .uses
        .iter()
        .filter(|each| function.span == other.span && (from + 1..to).contains(&each.span.start.line));
    between.find(|each| each.is_scalar() && meets(each)).map(|each| passes(&each.name))
}

fn passes(name: &str) -> String {
    format!("`{name}` passes from one loop, or from the code between them, to the other")
}

/// How much later one loop's index starts than another's, in iterations.
pub(super) fn start_after(own: &SourceLoop, first: &SourceLoop) -> Option<i64> {
    let (start, other): (&Linear, &Linear) = (own.own().start.as_ref()?, first.own().start.as_ref()?);
    let step = own.own().step.filter(|step| first.own().step == Some(*step) && step.abs() == 1)?;
    (start.terms == other.terms && (start.terms.is_empty() || own.is_in_call_of(first)))
        .then(|| (start.constant - other.constant) * step)
}

fn between<'s>(first: &'s SourceLoop, second: &SourceLoop) -> impl Iterator<Item = &'s Use> {
    let range = first.own().span.end..second.own().span.start;
    first.function.uses.iter().filter(move |each| range.contains(&each.span.start))
}

/// The scalars of two loops must keep apart, and the loops must run together.
pub(super) fn against_merging(first: &SourceLoop, second: &SourceLoop) -> Vec<String> {
    let is_used = |own: &SourceLoop, name: &str| own.uses().any(|each| each.name == name && each.is_scalar());
    let is_shared = |name: &&str| {
        is_used(first, name)
            && is_used(second, name)
            && !(is_private(first, name) && is_private(second, name))
    };
    let shared = scalars::changed(first).into_iter().chain(scalars::changed(second)).find(is_shared);
    let is_apart = first.own().parent != second.own().parent
        || first.own().is_conditional != second.own().is_conditional
        || between(first, second).any(|each| each.role == Role::Jump);
    let last = last_values(second).find(|name| first.changes(name)).map(other_comes_last);
    let apart = is_apart.then(|| "one loop can run without the other".into());
    shared.map(passes).into_iter().chain(apart).chain(last).collect()
}

/// A scalar that keeps the code between two loops from moving ahead of the first.
fn held_back(first: &SourceLoop, second: &SourceLoop) -> Option<String> {
    let meets = |each: &&Use| {
        each.is_scalar()
            && (each.writes() && !is_private(first, &each.name)
                || each.reads() && scalars::changed(first).contains(&&*each.name))
    };
    between(first, second).find(meets).map(|each| passes(&each.name))
}

/// For merging the last `levels` of some kernels. `delays` holds one number for each.
pub(crate) fn for_fusion(occurrences: &[&Occurrence], nest: &Nest, levels: usize, delays: &[i64]) -> Plan {
    let written: Option<Vec<Vec<&SourceLoop>>> =
        occurrences.iter().map(|own| own.written(own.kernel.depth() - levels)).collect();
    let mut plan = Plan::default();
    let mut moved = Vec::new();
    for (number, loops) in written.iter().flatten().enumerate() {
        plan.doubts.extend(early_exit(loops).or_else(|| index_left(loops)));
        let others = written.iter().flatten().enumerate().filter(|(other, _)| *other != number);
        let others = Vec::from_iter(others.map(|(_, own)| own[0]));
        plan.doubts.extend(other_inputs::never_run(occurrences[number], loops[0], &others));
        let (compiled, first) =
            (&nest.statements[nest.kernels[number]].loops, written.iter().flatten().take(1).flatten());
        let mut levels = loops.iter().zip(first).zip(&compiled[compiled.len() - levels..]);
        let faster = levels.find(|((own, first), node)| {
            node.copies > 1 && may_cover_several(own) && !is_as_long(own, first)
        });
        plan.doubts.extend(faster.filter(|_| number > 0).map(|((own, _), _)| {
            format!(
                "the loop at line {} may cover several elements in an iteration, and so outrun the first",
                own.own().span.start.line
            )
        }));
        for earlier in
            written.iter().flatten().take(number).filter(|earlier| earlier[0].is_in_call_of(loops[0]))
        {
            let mut doubts = against_merging(earlier[0], loops[0]);
            doubts.extend(held_back(earlier[0], loops[0]).filter(|_| doubts.is_empty()));
            plan.doubts.extend(doubts);
            let members = Vec::from_iter(written.iter().flatten().map(|own| &own[0].own().span));
            plan.doubts.extend(other_inputs::skipped_between(earlier[0], loops[0], &members));
            let is_between = |each: &&Use| {
                (earlier[0].own().span.end..loops[0].own().span.start).contains(&each.span.start)
                    && written.iter().flatten().all(|own| !own[0].own().span.contains(&each.span.start))
            };
            moved.extend(loops[0].function.uses.iter().filter(is_between));
        }
    }
    plan.doubts.extend(occurrences.iter().filter_map(|own| overlap(own)));
    let unwritten = occurrences.array_windows().filter(|_| written.is_none());
    plan.doubts.extend(unwritten.filter_map(|[first, second]| set_between(first, second)));
    let is_plain = written
        .as_ref()
        .is_some_and(|all| all.iter().all(|own| own[0].is_in_call_of(all[0][0]) && !has_call(own[0])));
    if !is_plain || !moved.is_empty() {
        let lines = if is_plain { lines(moved.into_iter()) } else { Vec::new() };
        plan.steps.push(Step::Separate { band: None, side: Side::Before, lines });
    }
    let starts_of = |all: &Vec<Vec<&SourceLoop>>| -> Option<Vec<Vec<i64>>> {
        all.iter()
            .map(|loops| loops.iter().zip(&all[0]).map(|(own, first)| start_after(own, first)).collect())
            .collect()
    };
    let starts = written.as_ref().and_then(starts_of);
    let shifts =
        delays.iter().enumerate().skip(1).filter(|(_, iterations)| **iterations != 0 || starts.is_none());
    plan.steps.extend(shifts.map(|(kernel, &iterations)| Step::Shift {
        kernel,
        iterations,
        by_first: starts.is_none(),
    }));
    plan.steps
        .push(Step::Fuse { starts: starts.unwrap_or_else(|| vec![vec![0; levels]; occurrences.len()]) });
    plan
}
