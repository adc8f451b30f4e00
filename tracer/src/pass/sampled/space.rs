//! What a sampled process has mapped, as the kernel reports it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::binary::Loaded;
use crate::pass::memory::Memory;
use crate::pass::{Origin, Recorder};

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

/// Names for code whose file cannot be read.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Label {
    pub(crate) module: Arc<str>,
    pub(crate) function: Option<Arc<str>>,
}

#[derive(Clone, Default)]
pub(super) struct Space {
    pub(super) memory: Memory,
    /// Code whose file cannot be read, the latest last.
    unread_code: Vec<(Range<u64>, Arc<str>)>,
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
            let binary = mapping.file.and_then(|file| recorder.binary(file));
            let module = binary.and_then(|binary| {
                Some(Loaded { bias: binary.bias_of_code_mapping(range.start, mapping.file_offset)?, binary })
            });
            // Unmapping is not reported, so new code is the only sign that a library has gone.
            if let Some(old) = self.memory.module_at(range.start) {
                let old = self.memory.modules[old as usize].clone();
                let is_same = |new: &Loaded| Arc::ptr_eq(&new.binary, &old.binary) && new.bias == old.bias;
                if !module.as_ref().is_some_and(is_same) {
                    self.memory.unmap(&old.range());
                }
            }
            match module {
                Some(module) => _ = self.memory.load(module),
                None => {
                    self.unread_code.retain(|(old, _)| *old != range);
                    self.unread_code.push((range.clone(), mapping.name.into()));
                }
            }
        }
        self.memory.map(range, origin);
    }

    /// What the mappings alone say about code that cannot be read.
    pub(super) fn label_at(&self, address: u64) -> Option<Label> {
        let mapped = self.unread_code.iter().rfind(|(range, _)| range.contains(&address));
        let module = match mapped {
            Some((_, name)) if matches!(&**name, "" | "//anon") => "generated code".into(),
            Some((_, name)) => name.trim_matches(['[', ']']).into(),
            None if address >= KERNEL_START => "kernel".into(),
            None => return None,
        };
        Some(Label { module, function: None })
    }
}
