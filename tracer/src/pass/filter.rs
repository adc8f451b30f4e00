//! `--function`: which instructions belong to a matching function, inlined or not.

use stridescope_program::binary::{Frame, Lines, Loaded};
use stridescope_program::function_pattern::{FunctionPattern, Language};

pub(crate) struct FunctionFilter {
    pattern: FunctionPattern,
    lines: Lines,
}

/// How an instruction stands to the pattern.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Match {
    #[default]
    No,
    /// It is part of an inlined copy of a matching function.
    Inlined,
    /// Where calls are counted: it runs once in each call of an inlined copy.
    InlinedEntry,
    /// The function that holds it matches.
    Function,
}

impl FunctionFilter {
    pub(crate) fn new(pattern: &str) -> Self {
        Self { pattern: FunctionPattern::new(pattern), lines: Lines::default() }
    }

    pub(crate) fn classify(&mut self, module: &Loaded, address: u64) -> Match {
        let (binary, address) = (&module.binary, module.file_address(address));
        let readable = self.lines.symbol_frame(binary, address).function;
        let raw = binary.function_at(address).map(|symbol| &*symbol.name);
        let language = Language::of_binary(binary);
        if readable.as_deref().into_iter().chain(raw).any(|name| self.pattern.accepts(name, language)) {
            return Match::Function;
        }
        // Parsing the C library's DWARF would take longer than most runs.
        if binary.is_system_library() {
            return Match::No;
        }
        let frames = self.lines.frames(binary, address);
        let inlined = frames
            .iter()
            .filter_map(|frame| frame.function.as_deref())
            .any(|name| self.pattern.accepts(name, language));
        if inlined { Match::Inlined } else { Match::No }
    }

    /// The inline frames of an instruction, innermost first, and the place among them of the outermost that matches.
    pub(super) fn inlined_match(&mut self, module: &Loaded, address: u64) -> Option<(Vec<Frame>, usize)> {
        let frames = self.lines.frames(&module.binary, module.file_address(address));
        let language = Language::of_binary(&module.binary);
        let matches = |name: &str| self.pattern.accepts(name, language);
        let place = frames.iter().rposition(|frame| frame.function.as_deref().is_some_and(matches))?;
        Some((frames, place))
    }
}
