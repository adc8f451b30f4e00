//! Names for data: a global's symbol, a block's allocation site, a thread's stack.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::binary::{Frame, Lines, Loaded};
use stridescope_program::naming::{Blocks, Call, Holder};
use stridescope_store::facts::{Array, ArrayKind, file_name};
use stridescope_store::{Database, WriteError};

use super::positions::Positions;
use super::variables::Variables;
use crate::pass::{ArrayReport, Origin, ProcessReport};

/// How many callers may be added to tell two names apart.
const MAX_CALLERS: usize = 2;
const MAX_NAMED: usize = 256;

struct Name {
    kind: ArrayKind,
    text: String,
    variable: Option<String>,
    frame: Option<Frame>,
    /// The next frames outward, or a global's module, for when the text alone is ambiguous.
    callers: Vec<String>,
}

fn place(frame: &Frame) -> Option<String> {
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => Some(format!("{}:{line}", file_name(file))),
        _ => frame.function.as_deref().map(str::to_owned),
    }
}

/// Without debug information, the chain's functions, those outside the system's libraries first.
fn functions_of(chain: &[Call], lines: &mut Lines) -> Vec<Frame> {
    let own = chain.iter().filter(|(binary, _)| !binary.is_system_library());
    let functions = own.chain(chain).map(|(binary, address)| lines.symbol_frame(binary, *address));
    functions.filter(|frame| frame.function.is_some()).take(1 + MAX_CALLERS).collect()
}

/// The ids of the arrays whose allocation is worth parsing the source for.
fn busy_arrays(process: &ProcessReport) -> FxHashSet<u32> {
    let mut accesses: FxHashMap<u32, u64> = FxHashMap::default();
    for (array, count) in process.sites.iter().flat_map(|site| &site.arrays) {
        *accesses.entry(*array).or_default() += count;
    }
    let mut ranked = Vec::from_iter(accesses);
    ranked.sort_unstable_by_key(|(array, count)| (Reverse(*count), *array));
    ranked.into_iter().take(MAX_NAMED).map(|(array, _)| array).collect()
}

fn name_of(origin: &Origin, Holder { variable, frames }: Holder, modules: &[Loaded]) -> Name {
    let plain = |kind, text| Name { kind, text, variable: None, frame: None, callers: Vec::new() };
    let (kind, noun) = match origin {
        Origin::Global { module, symbol_address } => {
            let binary = &modules[*module as usize].binary;
            let symbol = symbol_address.and_then(|address| binary.object_at(address));
            let variable = symbol.map(|symbol| binary.variable_name(&symbol.name));
            let text = variable.clone().unwrap_or_else(|| format!("data of {}", binary.file_name()));
            return Name { variable, callers: vec![binary.file_name()], ..plain(ArrayKind::Global, text) };
        }
        Origin::File(path) => return plain(ArrayKind::Mapping, format!("file {}", file_name(path))),
        Origin::Anonymous { start } => return plain(ArrayKind::Mapping, format!("memory at {start:#x}")),
        Origin::Stack { thread: 0 } => return plain(ArrayKind::Stack, "stack".into()),
        Origin::Stack { thread } => return plain(ArrayKind::Stack, format!("stack of thread {thread}")),
        Origin::Heap => return plain(ArrayKind::Heap, "heap".into()),
        Origin::Allocated(_) => (ArrayKind::Heap, "heap"),
        Origin::Mapped(_) => (ArrayKind::Mapping, "mapping"),
    };

    let mut places = frames.iter().take(1 + MAX_CALLERS).filter_map(place);
    let (Some(frame), Some(place)) = (frames.first(), places.next()) else { return plain(kind, noun.into()) };
    let text = match &variable {
        Some(variable) => format!("{variable} ({place})"),
        None if frame.line.is_some() => format!("{noun} at {place}"),
        None => format!("{noun} from {place}"),
    };
    Name { kind, text, variable, frame: Some(frame.clone()), callers: places.collect() }
}

/// Adds callers where they differ, and then numbers, until no two names are the same.
fn tell_apart(names: &mut [Name]) {
    for depth in 0..=MAX_CALLERS {
        let mut alike: FxHashMap<String, Vec<&mut Name>> = FxHashMap::default();
        names.iter_mut().for_each(|name| alike.entry(name.text.clone()).or_default().push(name));
        for group in alike.values_mut().filter(|group| group.len() > 1) {
            let callers_differ =
                group.iter().any(|name| name.callers.get(depth) != group[0].callers.get(depth));
            for (number, name) in (1..).zip(group) {
                match name.callers.get(depth) {
                    Some(caller) if callers_differ => {
                        let link = if name.kind == ArrayKind::Global { "in" } else { "via" };
                        name.text += &format!(" {link} {caller}");
                    }
                    _ if depth == MAX_CALLERS => name.text += &format!(" #{number}"),
                    _ => {}
                }
            }
        }
    }
}

pub(super) fn store(
    process: &ProcessReport,
    blocks: &mut Blocks,
    variables: &Variables,
    positions: &mut Positions,
    database: &Database,
) -> Result<(), WriteError> {
    let chain_of = |array: &ArrayReport| match &array.origin {
        Origin::Allocated(calls) | Origin::Mapped(calls) => calls
            .iter()
            .map(|(module, address)| (&process.modules[*module as usize].binary, *address))
            .collect(),
        _ => Vec::new(),
    };
    let (chains, busy) = (Vec::from_iter(process.arrays.iter().map(chain_of)), busy_arrays(process));
    let is_busy = |index: usize| busy.contains(&process.arrays[index].id);
    let mut holders = blocks.holders(&chains, is_busy, &mut positions.lines, &mut positions.sources);
    for (holder, chain) in holders.iter_mut().zip(&chains).filter(|(own, _)| own.frames.is_empty()) {
        holder.frames = functions_of(chain, &mut positions.lines);
    }
    for (holder, array) in holders
        .iter_mut()
        .zip(&process.arrays)
        .filter(|(own, array)| own.variable.is_none() && busy.contains(&array.id))
    {
        holder.variable =
            holder.frames.first().and_then(|frame| variables.beside(process, array.id, frame, positions));
    }
    let named = process
        .arrays
        .iter()
        .zip(holders)
        .map(|(array, holder)| name_of(&array.origin, holder, &process.modules));
    let mut names: Vec<Name> = named.collect();
    tell_apart(&mut names);
    for (array, name) in process.arrays.iter().zip(names) {
        let location = name.frame.map(|frame| positions.location(frame, None, database)).transpose()?;
        let stored = Array {
            process: process.id as usize,
            kind: name.kind,
            name: name.text,
            variable: name.variable,
            location,
            first_address: array.span.start,
            last_address: array.span.end.wrapping_sub(1),
            blocks: array.blocks,
            bytes: array.peak_bytes,
            remapped_bytes: array.remapped_bytes,
            transferred_bytes: array.transferred_bytes,
        };
        database.put_array(array.id, &stored)?;
    }
    Ok(())
}
