//! Where calls are counted: which instruction begins one.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::{Frame, Loaded, key_of, may_reorder_loops};
use stridescope_program::code::Code;
use stridescope_program::function_pattern::Language;
use stridescope_program::inlined_calls::{Part, entries};
use stridescope_program::loops::Loops;

use crate::pass::filter::{FunctionFilter, Match};
use crate::pass::runtime_calls::is_outlined;

/// Why some calls are neither counted nor recorded.
pub(super) enum Uncountable {
    InlinedInto(Arc<str>),
    /// A thread's stack does not tell one goroutine's call from a recursion in another's.
    Goroutines,
}

#[derive(Default)]
pub(super) struct CallEntries {
    /// By binary and function, and then by instruction. Addresses are the file's.
    functions: FxHashMap<(usize, u64), FxHashMap<u64, Match>>,
    pub(super) uncountable: Option<Uncountable>,
}

fn number_of(frames: &[Frame], known: &mut FxHashMap<Vec<Frame>, usize>) -> usize {
    let next = known.len();
    *known.entry(frames.into()).or_insert(next)
}

impl CallEntries {
    /// Only the first instruction of a function matches, since the call stack knows the rest.
    pub(super) fn classify(&mut self, filter: &mut FunctionFilter, module: &Loaded, address: u64) -> Match {
        let Some(range) = module.function_range_at(address) else { return Match::No };
        let key = (key_of(&module.binary), module.file_address(range.start));
        let function =
            self.functions.entry(key).or_insert_with(|| read(filter, module, range, &mut self.uncountable));
        function.get(&module.file_address(address)).copied().unwrap_or_default()
    }
}

fn read(
    filter: &mut FunctionFilter,
    module: &Loaded,
    range: Range<u64>,
    uncountable: &mut Option<Uncountable>,
) -> FxHashMap<u64, Match> {
    let (binary, start, mut found) = (&module.binary, module.file_address(range.start), FxHashMap::default());
    if let Language::Go = Language::of_binary(binary) {
        if module.instructions(&range).any(|own| filter.classify(module, own.address()) != Match::No) {
            *uncountable = Some(Uncountable::Goroutines);
        }
        return found;
    }
    if filter.classify(module, range.start) == Match::Function {
        // gcc names a region's body after its function, but a thread that enters it makes no call.
        if binary.function_at(start).is_none_or(|symbol| !is_outlined(&symbol.name)) {
            found.insert(start, Match::Function);
        }
        return found;
    }
    if binary.dwarf_path.is_none() || binary.is_system_library() {
        return found;
    }
    let (mut copies, mut positions, mut host) = (FxHashMap::default(), FxHashMap::default(), None);
    let mut part_at = |address: u64| {
        let (frames, outermost) = filter.inlined_match(module, address)?;
        host = frames.last()?.function.clone();
        let copy = number_of(&frames[outermost + 1..], &mut copies);
        Some(Part { copy, position: number_of(&frames, &mut positions) })
    };
    let parts: Vec<Option<Part>> = module.instructions(&range).map(|own| part_at(own.address())).collect();
    if copies.is_empty() {
        return found;
    }
    let loops = Loops::of_function(module, &range);
    let instructions = module.instructions(&range).map(|own| (own, loops.innermost_at(own.address())));
    let code = Code::new(instructions, loops.loops.clone());
    let address_of = |at: usize| module.file_address(code.instructions[at].address());
    for (copy, entries) in entries(&code, &parts, may_reorder_loops(binary, start)).into_iter().enumerate() {
        if entries.is_empty() {
            *uncountable = Some(Uncountable::InlinedInto(host.clone().unwrap_or_default()));
            continue;
        }
        for at in (0..parts.len()).filter(|at| parts[*at].is_some_and(|part| part.copy == copy)) {
            found.entry(address_of(at)).or_insert(Match::Inlined);
        }
        found.extend(entries.into_iter().map(|at| (address_of(at), Match::InlinedEntry)));
    }
    found
}
