//! Stores the hottest functions: their code, shapes, source text and record types. Related ones get no source text.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::binary::{self, Loaded, Record, records_near};
use stridescope_program::x86::{Disassembler, Flow};
use stridescope_store::facts::{Shape, SiteShape};
use stridescope_store::{Database, Id, StoredInstruction, WriteError};

use super::positions::Positions;
use super::{related, stored};
use crate::loops::FunctionReport;
use crate::pass::{ProcessReport, SiteReport};

const MAX_FUNCTIONS: usize = 24;
/// More than the largest function that is searched for loops is likely to have.
const MAX_INSTRUCTIONS: usize = 1 << 16;
/// Of the process's accesses, of its misses at any level, or of the code that it ran.
const MIN_SHARE: f64 = 0.01;
/// The length of an average one.
const INSTRUCTION_BYTES: f64 = 4.0;
/// Of its first-level misses, for a nest's samples of addresses to be stored.
const MIN_SAMPLED_SHARE: f64 = 0.05;
/// Source lines stored before and after a line that ran, where its function is not known.
const CONTEXT_LINES: u32 = 3;
const RECORD_STRIDES: RangeInclusive<u64> = 16..=1 << 14;

pub(super) fn store(
    process: &ProcessReport,
    positions: &mut Positions,
    database: &Database,
) -> Result<(), WriteError> {
    let mut sites: Vec<&SiteReport> = process.sites.iter().collect();
    sites.sort_unstable_by_key(|site| site.instruction_address);
    let counts =
        |site: &SiteReport, kind: usize| site.misses.get(kind).copied().unwrap_or(site.work()) as f64;
    let kinds = 0..=process.sites.first().map_or(0, |site| site.misses.len());
    let totals: Vec<f64> =
        kinds.map(|kind| process.sites.iter().map(|site| counts(site, kind)).sum()).collect();
    // Arithmetic in registers takes time too. A system library's may be a spin-wait.
    let bytes_run = |function: &FunctionReport| {
        let is_own = !process.modules[function.module as usize].binary.is_system_library();
        let stretches = function.stretches.iter().filter(|_| is_own);
        stretches
            .map(|(first, last, times)| (last.wrapping_sub(*first) as f64 + 1.0) * *times as f64)
            .sum::<f64>()
    };
    let all_bytes_run = INSTRUCTION_BYTES * process.instructions.max(1) as f64;
    let share_of = |function: &FunctionReport| {
        let from = |address: u64| sites.partition_point(|site| site.instruction_address < address);
        let own = sites[from(function.range.start)..from(function.range.end)]
            .iter()
            .filter(|site| site.module == Some(function.module));
        let share = |(kind, total): (usize, &f64)| {
            own.clone().map(|site| counts(site, kind)).sum::<f64>() / total.max(1.0)
        };
        // Instructions are also counted outside `--function`, and accesses are not.
        let of_code =
            if own.clone().any(|site| site.accesses > 0) { bytes_run(function) / all_bytes_run } else { 0.0 };
        totals.iter().enumerate().map(share).fold(of_code, f64::max)
    };
    let is_editable =
        |function: &&FunctionReport| !process.modules[function.module as usize].binary.is_loader();
    let mut ranked: Vec<_> = process
        .functions
        .iter()
        .filter(is_editable)
        .map(|function| (function.time_share.unwrap_or_else(|| share_of(function)), function))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

    let hot = ranked.iter().take(MAX_FUNCTIONS).take_while(|(share, _)| *share >= MIN_SHARE).count();
    let functions: Vec<&FunctionReport> = ranked.into_iter().map(|(_, function)| function).collect();
    let (hot, cold) = functions.split_at(hot);
    let (mut hot, mut cold) = (hot.to_vec(), cold.to_vec());
    let across_calls = related::across_calls(&hot, &cold, process, &sites);
    hot.extend(cold.extract_if(.., |own| across_calls.contains(&own.range.start)));
    let related = related::to(&hot, &cold, process, &sites, &mut positions.lines);
    let misses: FxHashMap<usize, u64> =
        sites.iter().map(|site| (site.id as usize, site.misses.first().copied().unwrap_or(0))).collect();

    let vectorized = vectorized(&hot, process);

    database.clear_functions(process.id)?;
    for (function, is_hot) in hot
        .iter()
        .map(|own| (*own, true))
        .chain(related.into_iter().take(MAX_FUNCTIONS).map(|own| (own, false)))
    {
        let module = &process.modules[function.module as usize];
        let mut stored = stored::function(process.id, function, records_for(function, module));
        stored.vectorizes = vectorized.contains(&function.range.start);
        for shape in &mut stored.shapes {
            let sampled = shape.all_sites().filter(|(_, site)| site.sample.is_some());
            let sampled: u64 = sampled.filter_map(|(_, site)| misses.get(&site.site)).sum();
            for (_, site) in shape.all_sites_mut() {
                let own = misses.get(&site.site).copied().unwrap_or(0);
                site.sample.take_if(|_| (sampled as f64) < MIN_SAMPLED_SHARE * totals[0] || own == 0);
            }
        }
        let id = database.add_function(&stored)?;
        let lines = store_code(id, function, module, positions, database)?;
        if is_hot {
            store_source(lines, positions, database)?;
        }
    }
    Ok(())
}

/// Where the functions start whose compiler would vectorize a new innermost loop. Reading that takes time, so only
/// those are asked that have long steps.
fn vectorized(functions: &[&FunctionReport], process: &ProcessReport) -> Vec<u64> {
    let has_long_steps = |site: &SiteShape| {
        let is_long = |step: &i64| step.unsigned_abs() > *RECORD_STRIDES.start();
        site.sample.is_some()
            || site
                .formula
                .as_ref()
                .is_some_and(|own| own.table.is_some() || own.coefficients.last().is_some_and(is_long))
    };
    let in_module = |(module, number): (&Loaded, u32)| {
        let own = functions.iter().filter(|own| own.module == number && !module.binary.is_system_library());
        let own = own
            .filter(|own| own.shapes.iter().flat_map(Shape::all_sites).any(|(_, site)| has_long_steps(site)));
        let starts = Vec::from_iter(own.map(|own| module.file_address(own.range.start)));
        let found = if starts.is_empty() { starts } else { binary::vectorized(&module.binary, &starts) };
        Vec::from_iter(found.into_iter().map(|start| start.wrapping_add(module.bias)))
    };
    process.modules.iter().zip(0..).flat_map(in_module).collect()
}

/// The record types that the function may be stepping through.
fn records_for(function: &FunctionReport, module: &Loaded) -> Vec<Record> {
    let formulas = function
        .shapes
        .iter()
        .flat_map(|shape| shape.all_sites())
        .filter_map(|(_, site)| site.formula.as_ref());
    let strides =
        formulas.filter_map(|formula| formula.coefficients.last()).map(|stride| stride.unsigned_abs());
    let strides: FxHashSet<u64> = strides.filter(|stride| RECORD_STRIDES.contains(stride)).collect();
    // An unrolled loop steps over several records at once.
    let is_wanted = |size: u64| {
        size >= *RECORD_STRIDES.start()
            && strides.iter().any(|stride| stride % size == 0 && stride / size <= 16)
    };
    if strides.is_empty() || module.binary.is_system_library() {
        return Vec::new();
    }
    records_near(&module.binary, module.file_address(function.range.start), is_wanted).unwrap_or_default()
}

/// Returns the lines of source that ran.
fn store_code(
    id: Id,
    function: &FunctionReport,
    module: &Loaded,
    positions: &mut Positions,
    database: &Database,
) -> Result<BTreeSet<(Arc<str>, u32)>, WriteError> {
    let code: Vec<_> = module.instructions(&function.range).take(MAX_INSTRUCTIONS).collect();
    let mut executions = vec![0; code.len()];
    for &(first, last, times) in &function.stretches {
        let start = code.partition_point(|instruction| instruction.address() < first);
        (start..code.len())
            .take_while(|index| code[*index].address() <= last)
            .for_each(|index| executions[index] += times);
    }
    let (binary, mut disassembler) = (&module.binary, Disassembler::compact());
    let mut lines = BTreeSet::new();
    for (instruction, executions) in code.iter().zip(executions) {
        let address = module.file_address(instruction.address());
        let with_lines = (executions > 0 || function.time_share.is_some()) && !binary.is_system_library();
        let in_loop = function.loop_at(instruction.address());
        if with_lines {
            let frames = positions.lines.frames(binary, address).into_iter().filter(|frame| frame.is_users());
            lines.extend(frames.filter_map(|frame| frame.file.zip(frame.line)));
        }
        let is_call = instruction.flow() == Flow::Call;
        let stored = StoredInstruction {
            address: instruction.address(),
            bytes: binary
                .bytes_at(address)
                .and_then(|bytes| bytes.get(..instruction.length_bytes()))
                .unwrap_or_default(),
            text: disassembler.text(instruction),
            location: positions.store(binary, address, with_lines, database)?.location,
            in_loop,
            executions,
            callee: is_call.then(|| binary.callee_at(address)).flatten(),
        };
        database.add_instruction(id, &stored)?;
    }
    Ok(lines)
}

/// Whole functions where they can be parsed, so that the analyzer can parse them too.
pub(super) fn store_source(
    lines: BTreeSet<(Arc<str>, u32)>,
    positions: &mut Positions,
    database: &Database,
) -> Result<(), WriteError> {
    let mut wanted: Vec<(Arc<str>, RangeInclusive<u32>)> = Vec::new();
    for (file, line) in lines {
        if !wanted.iter().any(|(own, range)| {
            *own == file && range.contains(&line) && range.clone().count() > 2 * CONTEXT_LINES as usize + 1
        }) {
            let needed = positions.sources.needed_for(&positions.lines, &file, line);
            wanted.extend(
                needed
                    .is_empty()
                    .then(|| (file, line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES))),
            );
            wanted.extend(needed.into_iter().map(|(file, range)| (file.into(), range)));
        }
    }
    for (file, number) in wanted
        .iter()
        .flat_map(|(file, range)| range.clone().map(move |number| (file, number)))
        .collect::<BTreeSet<_>>()
    {
        if let Some(text) = positions.source_line(file, number) {
            database.put_source_line(file, number, text)?;
        }
    }
    Ok(())
}
