//! The cold functions that a proof about the hot ones needs to see.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::binary::Lines;
use stridescope_store::facts::{Call, Shape};

use crate::loops::FunctionReport;
use crate::pass::{ProcessReport, SiteReport};

/// An array that is walked in shorter steps has no rows to pad and no records to split.
const MIN_STRIDE_BYTES: u64 = 16;
/// Reading the code of more functions would take as long as a short trace.
const MAX_SEARCHED: usize = 2000;
const MAX_ACROSS_CALLS: usize = 48;
const LONGEST_CALL_BYTES: u64 = 8;

/// Where the `cold` functions start that share a nest with a hot one: the caller that has the outer loops, and all that
/// such a nest calls.
pub(super) fn across_calls(
    hot: &[&FunctionReport],
    cold: &[&FunctionReport],
    process: &ProcessReport,
    sites: &[&SiteReport],
) -> Vec<u64> {
    let addresses: FxHashMap<usize, u64> =
        sites.iter().map(|site| (site.id as usize, site.instruction_address)).collect();
    let ran =
        |call: &Call| Vec::from_iter(call.sites.iter().filter_map(|site| addresses.get(&site.site).copied()));
    let is_hot = |address: &u64| hot.iter().any(|own| own.range.contains(address));
    let mut wanted = Vec::new();
    for function in hot.iter().chain(cold) {
        let module = &process.modules[function.module as usize];
        let is_shared = |shape: &&Shape| {
            let has_own_work = is_hot(&function.range.start)
                && shape.sites.iter().any(|site| site.lowest_address < site.highest_address);
            has_own_work || shape.calls.iter().any(|call| call.is_led_on() && ran(call).iter().any(is_hot))
        };
        for call in function.shapes.iter().filter(is_shared).flat_map(|shape| &shape.calls) {
            // A function that only jumps on to another has no site.
            let own = call
                .path
                .last()
                .and_then(|at| module.instructions(&(*at..at.saturating_add(LONGEST_CALL_BYTES))).next());
            wanted.extend(
                ran(call)
                    .into_iter()
                    .chain(own.and_then(|own| own.branch_target()))
                    .chain([function.range.start]),
            );
        }
    }
    wanted.sort_unstable();
    let is_wanted = |own: &&&FunctionReport| {
        wanted
            .get(wanted.partition_point(|at| *at < own.range.start))
            .is_some_and(|at| own.range.contains(at))
    };
    cold.iter().filter(is_wanted).take(MAX_ACROSS_CALLS).map(|own| own.range.start).collect()
}

/// Those of the `cold` functions that call or are called by a hot one with loops, that hold another copy of one of
/// its loops, or that use an array whose storage may be worth changing. `sites` are in order of address.
pub(super) fn to<'f>(
    hot: &[&FunctionReport],
    cold: &[&'f FunctionReport],
    process: &ProcessReport,
    sites: &[&SiteReport],
    lines: &mut Lines,
) -> Vec<&'f FunctionReport> {
    let module = |function: &FunctionReport| &process.modules[function.module as usize];
    let own_sites = |function: &FunctionReport| {
        let from = |address: u64| sites.partition_point(|site| site.instruction_address < address);
        &sites[from(function.range.start)..from(function.range.end)]
    };
    let called = |function: &FunctionReport| {
        module(function)
            .instructions(&function.range)
            .filter_map(|each| each.branch_target())
            .collect::<Vec<_>>()
    };
    let mut positions = |function: &FunctionReport| -> Vec<(Arc<str>, u32)> {
        let position = |site: &&SiteReport| {
            let frames = lines
                .frames(&module(function).binary, module(function).file_address(site.instruction_address));
            frames.into_iter().find(|frame| frame.is_users()).and_then(|frame| frame.file.zip(frame.line))
        };
        own_sites(function).iter().filter_map(position).collect()
    };
    let is_users = |function: &&&FunctionReport| !module(function).binary.is_system_library();
    let looping: Vec<&FunctionReport> =
        hot.iter().filter(is_users).filter(|function| !function.shapes.is_empty()).copied().collect();
    let shapes =
        looping.iter().flat_map(|function| &function.shapes).flat_map(Shape::all_sites).map(|(_, site)| site);
    let has_long_steps = |steps: &[i64]| steps.iter().any(|step| step.unsigned_abs() >= MIN_STRIDE_BYTES);
    let strided: FxHashSet<usize> = shapes
        .filter(|site| site.formula.as_ref().is_some_and(|own| has_long_steps(&own.coefficients)))
        .map(|site| site.site)
        .collect();
    let arrays =
        sites.iter().filter(|site| strided.contains(&(site.id as usize))).flat_map(|site| &site.arrays);
    let arrays: FxHashSet<u32> = arrays.map(|(array, _)| *array).collect();
    let callees: FxHashSet<u64> = looping.iter().flat_map(|function| called(function)).collect();
    let hot_lines: FxHashSet<(Arc<str>, u32)> =
        looping.iter().flat_map(|function| positions(function)).collect();

    let is_near = |function: &&&FunctionReport| looping.iter().any(|own| own.module == function.module);
    let mut need = |function: &FunctionReport| {
        let starts = |target: &u64| looping.iter().any(|own| own.range.start == *target);
        let uses_array = || {
            own_sites(function).iter().flat_map(|site| &site.arrays).any(|(array, _)| arrays.contains(array))
        };
        let has_loops = !function.shapes.is_empty();
        match () {
            () if has_loops && positions(function).iter().any(|line| hot_lines.contains(line)) => Some(0),
            () if has_loops && uses_array() => Some(1),
            () if called(function).iter().any(starts) => Some(2),
            () => (!has_loops
                && callees.contains(&function.range.start)
                && own_sites(function).iter().any(|site| site.accesses > 1))
            .then_some(3),
        }
    };
    let mut found: Vec<_> = cold
        .iter()
        .filter(is_near)
        .take(MAX_SEARCHED)
        .filter_map(|function| Some((need(function)?, *function)))
        .collect();
    found.sort_by_key(|(need, _)| *need);
    found.into_iter().map(|(_, function)| function).collect()
}
