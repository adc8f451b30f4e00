//! Which of a function's followed calls to inline.

use std::collections::BTreeMap;

use stridescope_cache::LINE_BYTES;
use stridescope_program::x86::Flow;
use stridescope_store::facts::{Call, Facts, Formula, Function, Shape, SiteShape};

use super::{decoded, index_of};
use crate::advice::code::known_arguments;
use crate::place::real_address;

/// A loop with fewer iterations has no reuse worth moving a callee's loops for.
const MIN_TRIPS: u64 = 4;
const MAX_INSTRUCTIONS: usize = 1 << 16;

/// The code that a call runs: one function, and those that it jumps on to.
pub(super) struct Callee<'f> {
    pub(super) entry: u64,
    /// In order of address.
    pub(super) functions: Vec<&'f Function>,
}

fn callee<'f>(facts: &'f Facts, process: usize, path: &[u64], calls: &[&Call]) -> Option<Callee<'f>> {
    let holding = |address: u64| {
        let mut own =
            facts.functions.iter().filter(|own| own.process == process && real_address(address) == address);
        own.find_map(|own| Some((own, &own.instructions[index_of(own, address)?])))
    };
    let (_, call) = holding(*path.last()?)?;
    call.callee.as_deref().and_then(known_arguments).is_none().then_some(())?;
    let ran = calls
        .iter()
        .flat_map(|own| &own.sites)
        .map(|site| Some(holding(facts.sites[site.site].instruction_address?)?.0));
    let mut functions: Vec<&Function> = ran.collect::<Option<_>>()?;
    let entry = decoded(call).branch_target().unwrap_or(functions.first()?.instructions[0].address);
    functions.push(holding(entry)?.0);
    functions.sort_by_key(|own| own.instructions[0].address);
    functions.dedup_by_key(|own| own.instructions[0].address);
    // A virtual call that went to several functions has no one body.
    let executed = || functions.iter().flat_map(|own| &own.instructions).filter(|own| own.executions > 0);
    let is_entered = |own: &&Function| {
        let first = own.instructions[0].address;
        first == entry || executed().any(|each| decoded(each).jump_target() == Some(first))
    };
    let stays = |each| match decoded(each) {
        own if own.flow() == Flow::Jump => {
            own.jump_target().is_some_and(|to| functions.iter().any(|own| index_of(own, to).is_some()))
        }
        _ => true,
    };
    (functions.iter().all(is_entered) && executed().all(stays)).then_some(Callee { entry, functions })
}

fn step(formula: &Formula, level: usize) -> u64 {
    match &formula.table {
        Some((indexed, _)) if *indexed == level => LINE_BYTES,
        _ => formula.coefficients.get(level).map_or(0, |step| step.unsigned_abs()),
    }
}

fn moves(site: &SiteShape) -> bool {
    site.lowest_address < site.highest_address
}

/// `calls` are one of the shape's own, and then those inside it.
fn is_worth_inlining(facts: &Facts, function: &Function, shape: &Shape, calls: &[&Call]) -> bool {
    let Some(in_loop) = index_of(function, calls[0].path[0]).and_then(|at| function.instructions[at].in_loop)
    else {
        return false;
    };
    let around = std::iter::successors(Some(in_loop), |index| function.loops[*index].parent);
    let mut around: Vec<_> =
        around.filter_map(|index| shape.loops.iter().find(|runs| runs.index == index)).collect();
    around.reverse();
    let sites = || calls.iter().flat_map(|call| &call.sites);
    let formulas = || sites().filter_map(|site| site.formula.as_ref());
    let sweeps = |own: &&Formula| (around.len()..own.coefficients.len()).any(|level| step(own, level) != 0);
    let is_sampled = sites().any(|site| site.sample.is_some());
    if !formulas().any(|own| sweeps(&own))
        && calls.iter().all(|call| call.loops.is_empty() || sites().all(|site| site.formula.is_some()))
    {
        // The proof needs it, and so does the gain.
        return calls.iter().any(|call| call.is_led_on())
            || shape.sites.iter().any(|site| site.in_loop == in_loop && moves(site));
    }
    // A callee's own nest is judged by itself, unless a loop of the caller could serve it better.
    let depth_alone = |site: &SiteShape| {
        let alone = facts.functions.iter().flat_map(|own| &own.shapes).flat_map(|own| &own.sites);
        alone
            .filter(|own| own.site == site.site)
            .filter_map(|own| Some(own.formula.as_ref()?.coefficients.len()))
            .max()
            .unwrap_or(0)
    };
    let leads_on = |level: usize| {
        let mut all = shape.all_sites().filter_map(|(_, site)| site.formula.as_ref());
        around[level].iterations >= MIN_TRIPS * around[level].runs && all.any(|own| own.leads_on(level))
    };
    let comes_back = |level: usize| {
        let is_served = |own: &Formula| {
            let innermost = own.coefficients.len() - 1;
            step(own, level) == 0
                || step(own, level) < LINE_BYTES
                    && (around.len()..=innermost).any(|inner| step(own, inner) >= LINE_BYTES)
        };
        is_sampled || formulas().filter(sweeps).any(is_served)
    };
    let is_spoilt =
        sites().any(|site| site.formula.is_none() && depth_alone(site) > usize::from(site.sample.is_some()));
    !is_spoilt && (0..around.len()).any(|level| leads_on(level) && comes_back(level))
}

/// By their paths, so each comes after its caller.
pub(super) fn of<'f>(facts: &'f Facts, function: &'f Function) -> BTreeMap<&'f [u64], Callee<'f>> {
    let mut all: BTreeMap<&[u64], Vec<&Call>> = BTreeMap::new();
    function
        .shapes
        .iter()
        .flat_map(|shape| &shape.calls)
        .for_each(|call| all.entry(&call.path).or_default().push(call));
    // Most of its runs must have been followed, since the shapes that lack it are of no use once it is inlined.
    let is_wanted = |address: u64| {
        let balance = function.shapes.iter().map(|shape| {
            let calls: Vec<&Call> =
                shape.calls.iter().filter(|call| call.path.first() == Some(&address)).collect();
            let has_run =
                shape.sites.iter().any(|site| facts.sites[site.site].instruction_address == Some(address));
            let weight = f64::from(has_run) * shape.instructions as f64 * shape.invocations as f64;
            if !calls.is_empty() && is_worth_inlining(facts, function, shape, &calls) {
                weight
            } else {
                -weight
            }
        });
        balance.sum::<f64>() > 0.0
    };
    let (mut chosen, mut room) = (BTreeMap::new(), MAX_INSTRUCTIONS);
    for (path, calls) in all {
        let is_reached = match path {
            [] => false,
            [address] => is_wanted(*address),
            [outer @ .., _] => chosen.contains_key(outer),
        };
        let Some(callee) = is_reached.then(|| callee(facts, function.process, path, &calls)).flatten() else {
            continue;
        };
        if let Some(left) = room.checked_sub(callee.functions.iter().map(|own| own.instructions.len()).sum())
        {
            room = left;
            chosen.insert(path, callee);
        }
    }
    chosen
}
