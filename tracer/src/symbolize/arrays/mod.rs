//! Names for data: a global's symbol, a block's allocation site, a thread's stack.

mod variables;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::binary::{Frame, Lines, Loaded, names};
use stridescope_store::facts::{Array, ArrayKind, file_name};
use stridescope_store::{Database, WriteError};

use super::positions::Positions;
use crate::pass::{ArrayReport, Origin, ProcessReport};

/// How many callers may be added to tell two names apart.
const MAX_CALLERS: usize = 2;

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

/// The chain's frames in the user's source, or failing that its functions outside the system's libraries.
fn telling_frames(chain: &[(u32, u64)], modules: &[Loaded], lines: &mut Lines) -> Vec<Frame> {
    let calls = || chain.iter().map(|(module, address)| (&modules[*module as usize].binary, *address));
    let own = || calls().filter(|(binary, _)| !binary.is_system_library());
    let in_source = own().flat_map(|(binary, address)| lines.frames(binary, address));
    let mut frames: Vec<Frame> =
        in_source.filter(|frame| frame.is_users() && frame.line.is_some()).take(1 + MAX_CALLERS).collect();
    if frames.is_empty() {
        let functions = own().chain(calls()).map(|(binary, address)| lines.symbol_frame(binary, address));
        frames = functions.filter(|frame| frame.function.is_some()).take(1 + MAX_CALLERS).collect();
    }
    frames
}

fn variable_at(frame: &Frame, positions: &mut Positions) -> Option<String> {
    let line = positions.source_line(frame.file.as_ref()?, frame.line?)?;
    variables::receiving(line, frame.column? as usize - 1).map(str::to_owned)
}

/// Fortran's `allocate (a(n), b(n))` gives all its calls one position, but makes them in the order written.
fn name_allocate_lists(names: &mut [Name], positions: &mut Positions) {
    let mut by_statement: FxHashMap<(Frame, Vec<String>), Vec<&mut Name>> = FxHashMap::default();
    for name in names {
        if let Some(frame) = name.frame.clone() {
            by_statement.entry((frame, name.callers.clone())).or_default().push(name);
        }
    }
    for ((frame, _), group) in by_statement {
        let line =
            frame.file.as_ref().zip(frame.line).and_then(|(file, line)| positions.source_line(file, line));
        let listed = line.and_then(variables::allocate_list).filter(|listed| listed.len() == group.len());
        let Some((listed, place)) = listed.zip(place(&frame)) else { continue };
        for (name, variable) in group.into_iter().zip(listed) {
            (name.text, name.variable) = (format!("{variable} ({place})"), Some(variable.into()));
        }
    }
}

/// A line that allocates for several callers is a helper, and the callers' lines say more. Drops such frames.
fn skip_helpers(chains: &mut [Vec<Frame>]) {
    for _ in 0..MAX_CALLERS {
        let mut callers: FxHashMap<Frame, FxHashSet<Frame>> = FxHashMap::default();
        for chain in &*chains {
            if let [own, caller, ..] = &chain[..] {
                callers.entry(own.clone()).or_default().insert(caller.clone());
            }
        }
        let is_helper = |frame: &Frame| {
            frame.line.is_some() && callers.get(frame).is_some_and(|callers| callers.len() > 1)
        };
        chains
            .iter_mut()
            .filter(|chain| chain.len() > 1 && is_helper(&chain[0]))
            .for_each(|chain| drop(chain.remove(0)));
    }
}

/// `frames` are those of an allocation's calls.
fn name_of(origin: &Origin, frames: &[Frame], modules: &[Loaded], positions: &mut Positions) -> Name {
    let plain = |kind, text| Name { kind, text, variable: None, frame: None, callers: Vec::new() };
    let (kind, noun) = match origin {
        Origin::Global { module, symbol_address } => {
            let binary = &modules[*module as usize].binary;
            let symbol = symbol_address.and_then(|address| binary.object_at(address));
            let variable = symbol.map(|symbol| names::readable(&symbol.name));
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

    let mut places = frames.iter().filter_map(place);
    let (Some(frame), Some(place)) = (frames.first(), places.next()) else { return plain(kind, noun.into()) };
    let variable = variable_at(frame, positions);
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
    positions: &mut Positions,
    database: &Database,
) -> Result<(), WriteError> {
    let frames_of = |array: &ArrayReport| match &array.origin {
        Origin::Allocated(chain) | Origin::Mapped(chain) => {
            telling_frames(chain, &process.modules, &mut positions.lines)
        }
        _ => Vec::new(),
    };
    let mut chains: Vec<Vec<Frame>> = process.arrays.iter().map(frames_of).collect();
    skip_helpers(&mut chains);
    let named = process
        .arrays
        .iter()
        .zip(&chains)
        .map(|(array, frames)| name_of(&array.origin, frames, &process.modules, positions));
    let mut names: Vec<Name> = named.collect();
    name_allocate_lists(&mut names, positions);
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
