//! A loop must do only what its values show, and end where its bounds say.

use stridescope_program::evolution::Id;
use stridescope_program::x86;

use super::constants;
use super::verdict::{Objection, Proved, unknown};
use crate::advice::code::{Code, Flow};
use crate::advice::occurrence::Occurrence;
use crate::advice::plan::Plan;

pub(super) fn flow<'o>(occurrence: &'o Occurrence, level: usize) -> Result<&'o Flow, Objection> {
    occurrence.flow(level).ok_or_else(|| unknown("the loop is too large for its values to be followed"))
}

/// The instructions that ran, and whose address is a given one.
fn seen_at(code: &Code, Flow { graph, .. }: &Flow, address: Id) -> impl Iterator<Item = usize> {
    let is_same = move |other: Id| graph.values[other].polynomial == graph.values[address].polynomial;
    let all = graph
        .effects
        .iter()
        .filter(move |(at, own)| code.executions(**at) > 0 && own.address.is_some_and(is_same));
    all.map(|(at, _)| *at)
}

/// The sites, from a level inward, at whose addresses other data would make a store that never ran.
pub(super) fn written_by_other_data(occurrence: &Occurrence, level: usize) -> Vec<usize> {
    let (code, Some(flow)) = (occurrence.code, occurrence.flow(level)) else { return Vec::new() };
    let unrun =
        flow.graph.effects.iter().filter(|(at, own)| own.stored.is_some() && code.executions(**at) == 0);
    let seen = unrun.filter_map(|(_, own)| own.address).flat_map(|address| seen_at(code, flow, address));
    seen.flat_map(|at| code.sites_at(at)).copied().collect()
}

/// What an instruction does that the values do not show, to follow the words "the loop".
fn opaque(code: &Code, flow: &Flow, at: usize) -> Option<String> {
    let (instruction, effect) = (&code.instructions[at], &flow.graph.effects[&at]);
    let is_seen = |address: Id| seen_at(code, flow, address).next().is_some();
    Some(match instruction.flow() {
        x86::Flow::Call if effect.arguments.is_empty() => return None,
        x86::Flow::Call => match code.callee(at) {
            Some(callee) => format!("calls `{callee}`, whose effects were not checked"),
            None => "makes a call whose effects were not checked".into(),
        },
        x86::Flow::IndirectJump | x86::Flow::Trap | x86::Flow::Other => {
            "has control flow that could not be followed".into()
        }
        _ if instruction.is_atomic() => "makes an atomic access, whose order other threads can see".into(),
        _ if instruction.is_string_instruction() => "copies a block of memory, which was not checked".into(),
        _ if effect.stored.is_some() && code.executions(at) == 0 && !effect.address.is_some_and(is_seen) => {
            "has a store that other data would run, whose address was never seen".into()
        }
        _ => return None,
    })
}

/// Every instruction from a level inward has effects that are known.
pub(super) fn is_understood(occurrence: &Occurrence, level: usize) -> Proved {
    let (code, flow) = (occurrence.code, flow(occurrence, level)?);
    match flow.graph.effects.keys().find_map(|at| Some((*at, opaque(code, flow, *at)?))) {
        Some((at, what)) => Err(unknown(format!("at {} the loop {what}", code.place(at)))),
        None => Ok(None),
    }
}

/// The loops that a plan edits run for counts that only the indices and invariants decide.
pub(super) fn is_counted(occurrence: &Occurrence, plan: &Plan) -> Proved {
    let (code, top) = (occurrence.code, occurrence.level(plan.outermost()));
    let bottom = occurrence.level(plan.band().map_or(0, |band| band.inner));
    let (flow @ Flow { graph, index, .. }, edited) =
        (flow(occurrence, top)?, Vec::from_iter((top..=bottom).map(|level| occurrence.loop_at(level))));
    let constants = constants::all(code, flow, occurrence.written(top).is_some());
    // A path that is never taken can make a loop of straight code.
    let repeats = |own: usize| {
        code.header(own)
            .is_some_and(|header| code.entries(own).is_none_or(|entries| code.executions(header) > entries))
    };
    let is_in_inner_loop =
        |at: usize| code.loops_from(code.in_loop[at]).take_while(|own| own != index).any(repeats);
    for (&at, effect) in &graph.effects {
        let Some(test) = effect.condition else { continue };
        let ways = || code.successors(at).filter(|to| !code.leads_to_failure(*to));
        let leaves = |own: &usize| code.is_in(at, *own) && ways().any(|to| !code.is_in(to, *own));
        let skips = |own: &usize| {
            !code.is_in(at, *own) && effect.controlled.iter().any(|other| code.is_in(*other, *own))
        };
        // In `if (x[i] == 5 && i > k) break`, the exit's own test shows no data. A compiler's copies of one test are alike.
        let picks_exit = |own: &usize| {
            let is_exit = |other: &&usize| {
                code.is_in(**other, *own)
                    && code.successors(**other).any(|to| !code.is_in(to, *own) && !code.leads_to_failure(to))
            };
            let tests =
                effect.controlled.iter().filter(is_exit).filter_map(|other| graph.effects[other].condition);
            let tests = Vec::from_iter(tests.map(|own| graph.values[own].polynomial.split_constant().0));
            code.is_in(at, *own) && tests.array_windows().any(|[a, b]| a != b)
        };
        let is_unwritten = || occurrence.written(top).is_none();
        let what = match graph.depends_on_data_but_for(test, &constants) {
            true if edited.iter().any(leaves) || edited.iter().any(picks_exit) && is_unwritten() => {
                "can be left early, or runs for a count that depends on the data"
            }
            true if edited.iter().any(skips) => "skips its inner loop, depending on the data",
            false if is_in_inner_loop(at) && leaves(index) => "can be left early, from an inner loop",
            _ => continue,
        };
        return Err(unknown(format!("at {} the loop {what}", code.place(at))));
    }
    let is_fixed_in_source = |level: usize| {
        occurrence.written(top).is_some_and(|loops| {
            let (own, header) = (
                loops[level - top].own(),
                loops[level - top].own().span.start..loops[level - top].own().body_start,
            );
            let mut read = loops[0].uses().filter(|each| header.contains(&each.span.start) && each.reads());
            read.all(|each| {
                Some(&each.name) == own.variable.as_ref() || each.is_scalar() && !loops[0].changes(&each.name)
            })
        })
    };
    let nest = crate::advice::plan::lift(&[occurrence]);
    match (top + 1..=bottom).find(|level| !nest.body().loops[*level].is_exact && !is_fixed_in_source(*level))
    {
        Some(level) => Err(unknown(format!(
            "the iterations of {} follow no bounds that could be rewritten",
            occurrence.names()[level]
        ))),
        None => Ok(None),
    }
}
