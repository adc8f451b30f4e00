//! A proof speaks for the run only if it saw every invocation of the source's loops.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stridescope_store::facts::{AccessType, Site};

use super::verdict::{Proved, unknown};
use crate::advice::code::frames;
use crate::advice::occurrence::{Occurrence, positions};
use crate::advice::plan::{self, Height, Plan, Side, Step};
use crate::advice::source::SourceLoop;
use crate::place::{real_address, short_name};

const BLOCK_FUNCTIONS: [&str; 3] = ["memset", "memcpy", "memmove"];
/// A loop makes at least so many times the accesses of its remainder.
const MIN_REMAINDER_RATIO: u64 = 1000;

/// One copy for each run of the loop at a height. Lighter ones there are its remainders.
pub(super) fn heaviest_copies<'c, 'a>(
    copies: &'c [Occurrence<'a>],
    height: Height,
) -> Vec<&'c Occurrence<'a>> {
    let mut by_loop: BTreeMap<_, &Occurrence> = BTreeMap::new();
    for own in copies.iter().filter(|own| height < own.kernel.depth()) {
        // For a leaf alone, its remainder is the next loop in the same outer one.
        let node = own.kernel.path()[..own.level(height) + usize::from(height > 0)].last();
        let known = by_loop
            .entry((own.code.instructions[0].address(), own.kernel.nest.shape.id, node))
            .or_insert(own);
        *known = if own.kernel.weight() > known.kernel.weight() { own } else { known };
    }
    let mut all: Vec<&Occurrence> = by_loop.into_values().collect();
    all.sort_by_key(|own| std::cmp::Reverse(own.kernel.weight()));
    // A loop that never runs without a heavier one only finishes its work.
    let mut kept: Vec<&Occurrence> = Vec::new();
    for own in all {
        let top = own.loop_at(own.level(height));
        let heavier: Vec<usize> = kept
            .iter()
            .filter(|other| is_same_copy(own, other))
            .map(|other| other.loop_at(other.level(height)))
            .collect();
        let header = own.code.header(top).unwrap_or(0);
        kept.extend(
            (heavier.is_empty() || heavier.contains(&top) || own.code.may_run_without(header, &heavier))
                .then_some(own),
        );
    }
    kept
}

/// Where the function that holds a location's code was inlined.
fn context(occurrence: &Occurrence, location: Option<usize>) -> Option<Option<usize>> {
    let own = occurrence.name(0);
    let function = own.source.as_ref().map(|own| &own.function.span);
    let mut all = frames(occurrence.program.facts, location);
    let frame = all.find(|at| {
        at.file == own.file
            && function
                .zip(at.line)
                .is_none_or(|(span, line)| (span.start.line..=span.end.line).contains(&line))
    })?;
    Some(frame.inlined_at)
}

fn own_context(occurrence: &Occurrence) -> Option<Option<usize>> {
    occurrence
        .kernel
        .body()
        .find_map(|own| context(occurrence, occurrence.program.facts.sites[own.site].location))
}

fn is_same_copy(own: &Occurrence, other: &Occurrence) -> bool {
    std::ptr::eq(own.code, other.code) && own_context(own) == own_context(other)
}

/// Whether an access belongs to the source of a kernel's loops, from a height inward.
pub(super) fn belongs_to(occurrence: &Occurrence, height: Height) -> impl Fn(&Site) -> bool {
    let (facts, top) = (occurrence.program.facts, occurrence.level(height));
    let lines = positions(
        facts,
        occurrence.kernel.nest.references_in(occurrence.kernel.path()[top]).filter(|own| own.moves_from(top)),
    );
    let source = occurrence.written(top).map(|loops| loops[0]);
    let context = occurrence
        .kernel
        .body()
        .next()
        .and_then(|own| facts.sites[own.site].location)
        .and_then(|at| facts.locations[at].inlined_at);
    move |site| match (source, site.location.map(|at| &facts.locations[at])) {
        (Some(source), _) => {
            source.frame_in(facts, &(source.own().body_start..source.own().span.end), site.location).is_some()
        }
        // An inlined accessor serves other loops too.
        (None, Some(at)) => {
            (context.is_none() || at.inlined_at == context)
                && lines
                    .iter()
                    .any(|(file, line, _)| at.file.as_deref() == Some(file) && at.line == Some(*line))
        }
        _ => false,
    }
}

/// Whether the compiler has put an instruction on the side of the nest to which a step moves its line. It has
/// then proved that step.
fn is_moved_already(own: &Occurrence, plan: &Plan, at: usize) -> bool {
    let (code, top) = (own.code, own.level(plan.outermost()));
    let moves = |step: &Step| {
        let Step::Separate { band: Some(band), side, lines } = step else { return None };
        let inner = &own.name(band.inner).source.as_ref()?.own().span;
        let place = &own.program.facts.locations[code.location(at)?];
        let line = place.line.filter(|line| !(inner.start.line..=inner.end.line).contains(line))?;
        let is_before = code.rank(at) < code.rank(code.header(own.loop_at(top))?);
        Some(
            place.file == own.name(band.inner).file
                && lines.contains(&line)
                && is_before == (*side == Side::Before),
        )
    };
    code.in_loop[at].is_none_or(|index| code.loops_from(Some(own.loop_at(top))).any(|outer| outer == index))
        && plan.steps.iter().any(|step| moves(step) == Some(true))
}

/// The place of a statement in the source's nest that the compiler made a nest or a block copy of its own. An edit
/// would reorder it too.
fn split_off(own: &Occurrence, plan: &Plan) -> Option<String> {
    let height = plan.outermost();
    let (facts, code, top) = (own.program.facts, own.code, own.level(height));
    let lines = positions(facts, own.kernel.nest.references_in(own.kernel.path()[top]));
    let (header, is_in_source) = (code.header(own.loop_at(top))?, belongs_to(own, height));
    let is_apart = |&(number, site): &(usize, &Site)| {
        let is_elsewhere = |at: usize| {
            !code.accesses_frame(at)
                && !code.is_in(at, own.loop_at(top))
                && code.in_loop[at].is_some_and(|index| !code.is_in(header, index))
        };
        let at = site.location.map(|at| &facts.locations[at]);
        let is_known = |(file, line, _): &(&str, u32, _)| {
            at.is_some_and(|at| at.file.as_deref() == Some(file) && at.line == Some(*line))
        };
        // A statement of a leaf runs as often as the rest, and a remainder's lines may differ from its loop's.
        let is_remainder = height == 0
            && own.kernel.body().any(|each| {
                let other = &facts.sites[each.site];
                site.accesses.saturating_mul(MIN_REMAINDER_RATIO) < other.accesses
                    && other.arrays.first().map(|own| own.0) == site.arrays.first().map(|own| own.0)
                    && (site.access_type == AccessType::Load || each.writes)
            });
        code.instruction_of(number).is_some_and(is_elsewhere)
            && !is_remainder
            && site.stride_bytes != Some(0)
            && is_in_source(site)
            && context(own, site.location) == own_context(own)
            && !lines.iter().any(is_known)
    };
    let is_block = |at: &usize| {
        let is_written_in = |loops: Vec<&SourceLoop>| loops[0].holds(facts, code.location(*at));
        code.executions(*at) > 0
            && code.callee(*at).is_some_and(|name| BLOCK_FUNCTIONS.iter().any(|own| name.contains(own)))
            && !code.is_in(*at, own.loop_at(top))
            && own.written(top).is_some_and(is_written_in)
            && context(own, code.location(*at)) == own_context(own)
            && !is_moved_already(own, plan, *at)
    };
    let access =
        facts.sites.iter().enumerate().find(is_apart).and_then(|(number, _)| code.instruction_of(number));
    access.or_else(|| (0..code.instructions.len()).find(is_block)).map(|at| code.place(at))
}

/// The sites in copies of a kernel's outer loops that a compiler made for an empty innermost loop. The lifted nest has
/// taken them in, so the proof saw them.
fn in_empty_versions(own: &Occurrence, height: Height) -> Vec<usize> {
    let (facts, code, is_in_body) = (own.program.facts, own.code, belongs_to(own, 0));
    let (Some(header), Some(_)) =
        (code.header(own.loop_at(own.level(height))), own.written(own.level(height)))
    else {
        return Vec::new();
    };
    let has_no_body = |site: &usize| {
        let around = code.loops_from(code.instruction_of(*site).and_then(|at| code.in_loop[at]));
        around.take_while(|index| !code.is_in(header, *index)).last().is_some_and(|version| {
            code.executed_in(version)
                .flat_map(|at| code.sites_at(at))
                .all(|each| !is_in_body(&facts.sites[*each]))
        })
    };
    let nest = plan::lift(&[own]);
    let inside = nest
        .statements
        .iter()
        .filter(|each| each.schedule.shared_loops(&nest.body().schedule) > own.level(height));
    inside
        .flat_map(|each| &each.references)
        .flat_map(|each| each.sites.iter().copied())
        .filter(has_no_body)
        .collect()
}

fn is_cut(own: &Occurrence, height: Height) -> bool {
    let header = own.code.loops[own.loop_at(own.level(height))].header_address;
    own.program.facts.run.cut_loops.contains(&real_address(header))
}

/// `checked` are the copies that the proof saw.
pub(super) fn is_complete(main: &Occurrence, checked: &[&Occurrence], plan: &Plan) -> Proved {
    let (facts, height) = (main.program.facts, plan.outermost());
    if let Some(place) = checked.iter().find_map(|own| split_off(own, plan)) {
        return Err(unknown(format!(
            "the compiler gave {place} a loop of its own, which was not checked together with the rest"
        )));
    }
    if checked.iter().any(|own| is_cut(own, height)) {
        return Err(unknown(
            "the recorded window holds only a part of a run of these loops; choose one that holds all of it, such as a call of their function",
        ));
    }
    let mut seen: FxHashMap<(u32, usize), u64> = FxHashMap::default();
    for own in checked {
        let (shape, top) = (own.kernel.nest.shape, own.level(height));
        let node = own.kernel.path()[top.saturating_sub(usize::from(height == 0))];
        let inside = shape.sites.iter().filter(|site| {
            own.code.loops_from(Some(site.in_loop)).any(|index| index == own.kernel.nest.nodes[node].index)
        });
        let versions = if height > 0 { in_empty_versions(own, height) } else { Vec::new() };
        let taken_in = shape.sites.iter().filter(|site| versions.contains(&site.site));
        seen.extend(inside.chain(taken_in).map(|site| {
            (
                (shape.id, site.site),
                site.accesses.saturating_mul(shape.invocations).saturating_add(site.dropped_accesses),
            )
        }));
    }
    let mut counted: FxHashMap<usize, u64> = FxHashMap::default();
    seen.into_iter().for_each(|((_, site), accesses)| *counted.entry(site).or_default() += accesses);
    let tops = |like: &Occurrence| {
        checked
            .iter()
            .filter(|own| is_same_copy(own, like))
            .map(|own| own.loop_at(own.level(height)))
            .collect::<Vec<_>>()
    };
    let is_in_source = belongs_to(main, height);
    let is_unchecked = |&(number, site): &(usize, &Site)| {
        let places = || checked.iter().filter_map(|own| Some((*own, own.code.instruction_of(number)?)));
        let is_inside = places().any(|(own, at)| own.code.is_in(at, own.loop_at(own.level(height))));
        let attends = |(own, at): (&Occurrence, usize)| {
            own.code.accesses_frame(at)
                || context(own, site.location) == own_context(own)
                    // A call that only reads has nothing to reorder.
                    && (site.access_type == AccessType::Load || !own.code.may_run_without(at, &tops(own)))
        };
        site.accesses > counted.get(&number).copied().unwrap_or(0)
            && (is_inside || is_in_source(site) && !places().any(attends))
    };
    let own = facts.sites.iter().enumerate().filter(|(_, site)| site.process == main.code.function.process);
    let unchecked: Vec<&Site> = own.filter(is_unchecked).map(|(_, site)| site).collect();
    // Loops that write only their own variables have no dependence through memory, wherever they read.
    let writes = |own: &&Occurrence| {
        let (nest, node) = (own.kernel.nest, own.kernel.path()[own.level(height)]);
        let in_frame =
            |site: usize| own.code.instruction_of(site).is_some_and(|at| own.code.accesses_frame(at));
        nest.references_in(node).any(|each| each.writes && !in_frame(each.site))
    };
    let is_array = |site: &&&Site| site.arrays.iter().any(|(array, _)| !facts.arrays[*array].is_stack());
    match unchecked.iter().max_by_key(|site| (is_array(site), site.access_type != AccessType::Load)) {
        Some(site)
            if checked.iter().any(writes) || is_array(&site) && site.access_type != AccessType::Load =>
        {
            Err(unknown(format!(
                "the trace does not hold every run of {}, and in another the arrays may have overlapped",
                short_name(facts, site.location, site.instruction_address)
            )))
        }
        _ if checked.is_empty() => Err(unknown("the trace holds no run of the whole nest")),
        _ => Ok(None),
    }
}
