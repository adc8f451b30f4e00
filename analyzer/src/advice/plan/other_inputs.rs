//! What the source shows of dependences that this run's input did not have.

use std::collections::BTreeSet;

use stridescope_program::syntax::{Loop, Span, Subscript, Use};

use super::Nest;
use crate::advice::model::Reference;
use crate::advice::occurrence::Occurrence;
use crate::advice::source::SourceLoop;

fn elements(own: &SourceLoop) -> impl Iterator<Item = (&Use, &Subscript)> + Clone {
    own.uses().filter_map(|each| Some((each, each.subscript.as_ref()?)))
}

/// An access under a condition that never held, to other elements than those that the loops are seen to write.
/// `others` are the loops that it is to be merged with.
pub(super) fn never_run(occurrence: &Occurrence, top: &SourceLoop, others: &[&SourceLoop]) -> Option<String> {
    let (code, all) = (occurrence.code, elements(top));
    // A compiler computes an arm's addresses ahead of its test, but makes no store there.
    let has_run = |arm: &Span| {
        let stores = all.clone().any(|(own, _)| own.writes() && own.arm.as_ref() == Some(arm));
        let mut executed = (0..code.instructions.len()).filter(|at| code.executions(*at) > 0);
        executed.any(|at| {
            top.frame_in(code.facts, arm, code.location(at)).is_some()
                && (!stores || code.operation(at).stores() && !code.accesses_frame(at))
        })
    };
    let may_meet = |(own, subscript): &(&Use, &Subscript)| {
        let meets = |(other, theirs): (&Use, &Subscript)| {
            other.name == own.name && (own.writes() || other.writes()) && theirs.text != subscript.text
        };
        // The proof for memory has the elements that every iteration reaches. Another function may have other names.
        let is_seen = all.clone().any(|(other, theirs)| {
            other.arm.is_none() && (&other.name, &theirs.text) == (&own.name, &subscript.text)
        });
        all.clone().any(meets)
            || !is_seen && others.iter().any(|other| !other.is_in_call_of(top) || elements(other).any(meets))
    };
    let (own, _) =
        all.clone().filter(may_meet).find(|(own, _)| own.arm.as_ref().is_some_and(|arm| !has_run(arm)))?;
    Some(format!(
        "line {} did not run, and with other input its access to `{}` may depend on the order",
        own.span.start.line, own.name
    ))
}

/// The scalars whose values say how far an access lies from a store to the same array, each with that array.
fn offsets(top: &SourceLoop) -> Vec<(&str, &str)> {
    let is_fixed = |name: &&String| {
        let is_index = top.function.loops.iter().any(|own| own.variable.as_ref() == Some(name));
        let is_scalar = top.uses().any(|own| own.name == **name && own.is_scalar());
        is_scalar && !is_index && !top.changes(name) && !elements(top).any(|(own, _)| own.name == **name)
    };
    let mut all = Vec::new();
    for (store, written) in elements(top).filter(|(own, _)| own.writes()) {
        let others = elements(top)
            .filter(|(own, _)| own.name == store.name && !own.is_implied)
            .flat_map(|(_, own)| &own.names);
        all.extend(
            others
                .filter(|name| !written.names.contains(name))
                .filter(is_fixed)
                .map(|name| (&**name, &*store.name)),
        );
    }
    all.sort_unstable();
    all.dedup();
    all
}

/// One of those that was such that the two accesses were one.
pub(super) fn coincidence(nest: &Nest, top: &SourceLoop) -> Option<String> {
    let (name, array) = *offsets(top).first()?;
    let all = &nest.body().references;
    let is_alone =
        |store: &Reference| all.iter().all(|own| !own.may_overlap(store) || own.address == store.address);
    let is_met = |store: &Reference| {
        store.reads || all.iter().any(|own| !std::ptr::eq(own, store) && own.address == store.address)
    };
    let stores = || all.iter().filter(|own| own.writes);
    let has_hoisted = top.fixed_elements(top).any(|each| each.name == array) || nest.statements.len() > 1;
    (!has_hoisted && stores().all(is_alone) && stores().any(is_met))
        .then(|| format!("in this run `{name}` made two accesses to `{array}` the same, and another value may make them depend on the order"))
}

/// What picks an element's place: the uses in its subscript, and in the statements that set the scalars there.
fn selectors<'t>(top: &'t SourceLoop, element: &Use, subscript: &Subscript) -> Vec<&'t Use> {
    let is_header = |own: &Span| top.function.loops.iter().any(|each| each.span.start == own.start);
    let sets_index = |each: &&Use| each.is_scalar() && each.writes() && subscript.names.contains(&each.name);
    let mut statements = Vec::from_iter(top.uses().filter(sets_index).map(|each| &each.statement));
    // In `out[k++] = x` the value does not pick the place.
    statements.retain(|own| {
        !is_header(own) && !elements(top).any(|(each, _)| each.writes() && each.statement == **own)
    });
    let picks = |own: &&Use| {
        own.name != element.name
            && (element.span.contains(&own.span.start) || statements.contains(&&own.statement))
    };
    let mut all = Vec::from_iter(top.uses().filter(picks));
    // Nor does the element that a macro stands for, which is the last that it names.
    let is_in_macro = |own: &Use| own.is_implied && own.span == element.span;
    let meant = all.iter().rfind(|own| is_in_macro(own) && own.subscript.is_some()).map(|own| &own.name);
    all.retain(|own| !is_in_macro(own) || Some(&own.name) != meant);
    // A reference is its element, whose value picks nothing.
    if element.span.end.column == element.span.start.column + element.name.len() as u32 {
        let is_inner = |own: &Use| {
            elements(top).any(|(outer, _)| outer.span != own.span && outer.span.contains(&own.span.start))
        };
        all.retain(|own| own.subscript.is_none() || is_inner(own));
    }
    all
}

/// The values that the loops are given, and that pick elements of an array which one of them writes. A loop's own bound,
/// as the length of a row, keeps the rows apart whatever it is.
pub(super) fn subscript_inputs<'t>(tops: &[&'t SourceLoop]) -> BTreeSet<&'t str> {
    let all = || tops.iter().flat_map(|top| elements(top).map(move |own| (*top, own)));
    let written =
        BTreeSet::from_iter(all().filter(|(_, (own, _))| own.writes()).map(|(_, (own, _))| &own.name));
    let is_given = |top: &SourceLoop, own: &Use| {
        let nest = &top.own().span;
        let meets = |other: &&Loop| nest.contains(&other.span.start) || other.span.contains(&nest.start);
        let is_in_header = |each: &Use| {
            let mut loops = top.function.loops.iter().filter(meets);
            loops.any(|other| (other.span.start..other.body_start).contains(&each.span.start))
        };
        let is_bound = top.function.uses.iter().any(|each| each.name == own.name && is_in_header(each));
        own.subscript.is_some() || own.is_scalar() && !is_bound && !top.changes(&own.name)
    };
    let inputs =
        all().filter(|(_, (own, _))| written.contains(&own.name)).flat_map(|(top, (own, subscript))| {
            selectors(top, own, subscript).into_iter().filter(move |each| is_given(top, each))
        });
    inputs
        .map(|own| &*own.name)
        .chain(tops.iter().flat_map(|top| offsets(top)).map(|(name, _)| name))
        .collect()
}

/// A store whose place is looked up by several loops' indices. Their tables kept its places apart in this run only.
pub(super) fn looked_up(loops: &[&SourceLoop]) -> Option<String> {
    elements(loops[0]).filter(|(own, _)| own.writes()).find_map(|(store, subscript)| {
        let all = selectors(loops[0], store, subscript).into_iter();
        let all = Vec::from_iter(all.filter_map(|own| Some((own, own.subscript.as_ref()?))));
        let indices = loops.iter().filter_map(|own| own.own().variable.as_ref());
        (indices.filter(|name| all.iter().any(|(_, own)| own.names.contains(name))).count() > 1).then(|| {
            let (line, table) = (store.span.start.line, &all[0].0.name);
            format!("`{table}` picks what line {line} writes, and with other values two iterations may write the same")
        })
    })
}

/// Code between two loops to merge that may not have run, and that shares an array with the first.
pub(super) fn skipped_between(first: &SourceLoop, second: &SourceLoop, merged: &[&Span]) -> Option<String> {
    let range = first.own().span.end..second.own().span.start;
    let is_optional = |own: &&Use| {
        own.in_loop != first.own().parent || own.arm.as_ref().is_some_and(|arm| range.contains(&arm.start))
    };
    let meets = |own: &&Use| {
        own.subscript.is_some()
            && elements(first).any(|(other, _)| other.name == own.name && (own.writes() || other.writes()))
    };
    let own = first
        .function
        .uses
        .iter()
        .filter(|own| {
            range.contains(&own.span.start) && !merged.iter().any(|span| span.contains(&own.span.start))
        })
        .filter(is_optional)
        .find(meets)?;
    Some(format!(
        "line {} uses `{}` between the loops, and with other input may use other elements",
        own.span.start.line, own.name
    ))
}
