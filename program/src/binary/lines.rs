//! Source positions from DWARF.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dwarf::is_fortran;
use super::{Binary, debug_file, key_of, names};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl Frame {
    pub fn is_users(&self) -> bool {
        self.file.as_deref().is_some_and(|file| !names::is_library_source(file))
    }
}

/// Parses each binary's DWARF on first use. Damaged or missing DWARF gives function names only.
#[derive(Default)]
pub struct Lines {
    loaders: FxHashMap<usize, Option<addr2line::Loader>>,
    /// Demangling is slow, and a few names recur in every frame.
    functions: FxHashMap<(usize, Option<bool>), FxHashMap<String, Arc<str>>>,
    paths: FxHashMap<String, Arc<str>>,
    /// The binaries in which each source file has been met.
    binaries: FxHashMap<Arc<str>, Vec<Arc<Binary>>>,
}

fn remembered(
    known: &mut FxHashMap<String, Arc<str>>,
    raw: &str,
    clean: impl Fn(&str) -> String,
) -> Arc<str> {
    known
        .get(raw)
        .cloned()
        .unwrap_or_else(|| known.entry(raw.into()).insert_entry(clean(raw).into()).get().clone())
}

impl Lines {
    pub fn has_parsed(&self, binary: &Arc<Binary>) -> bool {
        self.loaders.contains_key(&key_of(binary))
    }

    pub(crate) fn binaries_from(&self, source: &str) -> &[Arc<Binary>] {
        self.binaries.get(source).map_or(&[], Vec::as_slice)
    }

    /// The inline frames at an address, innermost first. Never empty.
    pub fn frames(&mut self, binary: &Arc<Binary>, address: u64) -> Vec<Frame> {
        let loader = self.loaders.entry(key_of(binary)).or_insert_with(|| {
            let path = binary.dwarf_path.as_ref()?;
            addr2line::Loader::new_with_sup(path, debug_file::supplement_of(path)).ok()
        });
        let mut frames = Vec::new();
        if let Some(mut found) = loader.as_ref().and_then(|loader| loader.find_frames(address).ok()) {
            while let Ok(Some(frame)) = found.next() {
                let function = frame.function.as_ref().and_then(|function| {
                    // Link-time optimization calls every language C, and a split unit's is not passed on.
                    let is_fortran = is_fortran(function.language).then_some(true);
                    let known = self.functions.entry((key_of(binary), is_fortran)).or_default();
                    Some(remembered(known, &function.raw_name().ok()?, |raw| {
                        binary.source_name(raw, is_fortran)
                    }))
                });
                let (file, line, column) =
                    frame.location.map_or((None, None, None), |at| (at.file, at.line, at.column));
                frames.push(Frame {
                    function,
                    file: file.map(|file| remembered(&mut self.paths, file, names::without_dots)),
                    line: line.filter(|line| *line > 0),
                    column: column.filter(|column| *column > 0),
                });
            }
        }
        for file in frames.iter().filter_map(|frame| frame.file.clone()) {
            let known = self.binaries.entry(file).or_default();
            if !known.iter().any(|other| Arc::ptr_eq(other, binary)) {
                known.push(Arc::clone(binary));
            }
        }
        if frames.is_empty() {
            frames.push(Frame::default());
        }
        if let Some(outermost @ Frame { function: None, .. }) = frames.last_mut() {
            outermost.function = self.symbol_frame(binary, address).function;
        }
        frames
    }

    /// What the symbol table alone says.
    pub fn symbol_frame(&mut self, binary: &Arc<Binary>, address: u64) -> Frame {
        let known = self.functions.entry((key_of(binary), None)).or_default();
        let function = match binary.function_at(address) {
            Some(symbol) => Some(remembered(known, &symbol.name, |raw| binary.source_name(raw, None))),
            None => binary.function_name_at(address).map(Arc::from),
        };
        Frame { function, ..Frame::default() }
    }
}
