//! What a sampled process has mapped, as the kernel reports it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::Loaded;

use crate::pass::memory::{Memory, is_anonymous};
use crate::pass::{Label, Origin, Recorder};

/// On x86-64 and arm64 alike, the kernel has the upper half of the addresses.
const KERNEL_START: u64 = 1 << 63;

/// One line of `/proc/PID/maps`, or one of perf's mmap events.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Mapping<'m> {
    pub(crate) range: Range<u64>,
    pub(crate) file_offset: u64,
    pub(crate) is_code: bool,
    /// A path, a name such as `[stack]`, or for anonymous memory `//anon` or nothing.
    pub(crate) name: &'m str,
    /// Where this machine has that very file. Symbols come from there only.
    pub(crate) file: Option<&'m Path>,
}

#[derive(Clone)]
struct CodeMapping {
    range: Range<u64>,
    file_offset: u64,
    name: Arc<str>,
}

#[derive(Clone, Default)]
pub(super) struct Space {
    pub(super) memory: Memory,
    /// The latest last.
    code: Vec<CodeMapping>,
    /// The start of each anonymous mapping, by its end.
    anonymous_starts: FxHashMap<u64, u64>,
}

impl Space {
    pub(super) fn map(&mut self, mapping: &Mapping, pid: u32, recorder: &mut Recorder) {
        let mut range = mapping.range.clone();
        if range.is_empty() {
            return;
        }
        let origin = match mapping.name {
            "[stack]" => Origin::Stack { thread: pid },
            "[heap]" => Origin::Heap,
            "" | "//anon" => {
                // The kernel reports a new block together with the neighbour that it was merged with.
                let neighbour = self.anonymous_starts.insert(range.end, range.start);
                range.end = neighbour.filter(|start| *start > range.start).unwrap_or(range.end);
                Origin::Anonymous { start: range.start }
            }
            path => Origin::File(path.into()),
        };
        if mapping.is_code {
            let module =
                mapping.file.and_then(|file| recorder.module(file, range.start, mapping.file_offset));
            // Unmapping is not reported, so new code is the only sign that a library has gone.
            if let Some(old) = self.memory.module_at(range.start) {
                let old = self.memory.modules[old as usize].clone();
                let is_same = |new: &Loaded| Arc::ptr_eq(&new.binary, &old.binary) && new.bias == old.bias;
                if !module.as_ref().is_some_and(is_same) {
                    self.memory.unmap(&old.range());
                }
            }
            module.into_iter().for_each(|module| _ = self.memory.load(module));
            self.code.retain(|old| old.range != range);
            let (range, file_offset) = (range.clone(), mapping.file_offset);
            self.code.push(CodeMapping { range, file_offset, name: mapping.name.into() });
        }
        self.memory.map(range, origin);
    }

    /// A number that is the address of such code already stays as it is.
    pub(super) fn address_of_code(&self, file: Option<&str>, offset: u64) -> Option<u64> {
        let of_file = || self.code.iter().rev().filter(|code| file.is_none_or(|file| *code.name == *file));
        if of_file().any(|code| code.range.contains(&offset)) {
            return Some(offset);
        }
        let mut addresses = of_file().filter_map(|code| {
            let address = code.range.start.checked_add(offset.checked_sub(code.file_offset)?)?;
            code.range.contains(&address).then_some(address)
        });
        addresses.next().filter(|_| file.is_some() || addresses.next().is_none())
    }

    pub(super) fn vdso_at(&self, address: u64) -> Option<u64> {
        let mapped = self.code.iter().rfind(|code| code.range.contains(&address))?;
        (&*mapped.name == "[vdso]").then_some(mapped.range.start)
    }

    /// What the mappings alone say about code that cannot be read.
    pub(super) fn label_at(&self, address: u64) -> Option<Label> {
        let mapped = self.code.iter().rfind(|code| code.range.contains(&address));
        let module = match mapped.map(|code| &*code.name) {
            Some(name) if is_anonymous(name) => return Some(Label::generated(None)),
            Some(name) => name.trim_matches(['[', ']']).into(),
            None if address >= KERNEL_START => "kernel".into(),
            None => return None,
        };
        Some(Label { module, function: None })
    }
}
