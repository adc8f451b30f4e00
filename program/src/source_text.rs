//! The user's source files, as they are while the program is traced.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::binary::{Binary, Lines, Staleness, names};
use crate::syntax::Syntax;

const MAX_FILE_BYTES: u64 = 32 << 20;
/// Parsing a larger file would take about as long as a short trace.
const MAX_PARSED_LINES: usize = 50_000;
const MAX_INCLUDE_DEPTH: usize = 2;

#[derive(Default)]
pub struct SourceText {
    files: FxHashMap<Arc<str>, Vec<String>>,
    /// Why some files are not used.
    pub warnings: BTreeSet<String>,
    syntax: Syntax,
    /// The files that `syntax` was given.
    parsed: BTreeSet<Arc<str>>,
    /// Those of them whose macros, functions and includes it has too.
    summarized: BTreeSet<Arc<str>>,
}

fn warning(path: &str, binary: &Binary, staleness: Staleness) -> String {
    let (file, program) = (path.rsplit('/').next().unwrap_or(path), binary.file_name());
    let cause = match staleness {
        Staleness::Changed => format!("{file} has changed since {program} was built"),
        Staleness::Newer(built) => format!("{file} is newer than {built}"),
    };
    format!(
        "{cause}, so its source is not shown, and line numbers are those of the build; rebuild the program"
    )
}

/// `None` also for a file that one of the binaries was not built from.
fn read_lines(path: &str, binaries: &[Arc<Binary>], warnings: &mut BTreeSet<String>) -> Option<Vec<String>> {
    let file = std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() < MAX_FILE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let stale = |binary: &Arc<Binary>| Some(warning(path, binary, binary.staleness(path, &file, &bytes)?));
    if let Some(warning) = binaries.iter().find_map(stale) {
        warnings.insert(warning);
        return None;
    }
    Some(encoding_rs::UTF_8.decode(&bytes).0.lines().map(str::to_owned).collect())
}

impl SourceText {
    /// Of a file that has just been compiled. Lines count from 1.
    pub fn line(&mut self, path: &Arc<str>, line: u32) -> Option<&str> {
        self.line_as_built(&Lines::default(), path, line)
    }

    /// Of a file that `lines` has named, unless it has been edited since the build.
    pub fn line_as_built(&mut self, lines: &Lines, path: &Arc<str>, line: u32) -> Option<&str> {
        let read = || read_lines(path, lines.binaries_from(path), &mut self.warnings).unwrap_or_default();
        let text = self.files.entry(Arc::clone(path)).or_insert_with(read);
        text.get((line as usize).checked_sub(1)?).map(String::as_str)
    }

    /// The syntax, with a file in it if that can be parsed.
    pub(crate) fn parsed(&mut self, lines: &Lines, path: &Arc<str>) -> &Syntax {
        if self.parsed.insert(path.clone())
            && self.line_as_built(lines, path, 1).is_some()
            && self.files[path].len() <= MAX_PARSED_LINES
        {
            self.syntax.parse(path, (1..).zip(self.files[path].iter().map(String::as_str)), None);
        }
        &self.syntax
    }

    fn summarize(&mut self, lines: &Lines, path: &Arc<str>, depth: usize) {
        if !self.summarized.insert(path.clone()) {
            return;
        }
        self.parsed(lines, path);
        self.syntax.summarize(path);
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        for name in self.syntax.includes(path).into_iter().filter(|_| depth < MAX_INCLUDE_DEPTH) {
            self.summarize(lines, &names::without_dots(&format!("{folder}/{name}")).into(), depth + 1);
        }
    }

    /// The lines of the function around a line, and then those of the macros and functions that its loops use.
    /// Empty if the line lies in no function that could be parsed.
    pub fn needed_for(
        &mut self,
        lines: &Lines,
        path: &Arc<str>,
        line: u32,
    ) -> Vec<(String, RangeInclusive<u32>)> {
        self.summarize(lines, path, 0);
        self.syntax.lines_needed(path, line)
    }
}
