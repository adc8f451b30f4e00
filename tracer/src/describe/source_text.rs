//! The user's source files, as they are while the program is traced.

use std::sync::Arc;

use rustc_hash::FxHashMap;

const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub(crate) struct SourceText(FxHashMap<Arc<str>, Vec<String>>);

fn read_lines(path: &str) -> Option<Vec<String>> {
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() < MAX_FILE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::to_owned).collect())
}

impl SourceText {
    /// Lines count from 1.
    pub(crate) fn line(&mut self, path: &Arc<str>, line: u32) -> Option<&str> {
        let lines = self.0.entry(Arc::clone(path)).or_insert_with(|| read_lines(path).unwrap_or_default());
        lines.get((line as usize).checked_sub(1)?).map(String::as_str)
    }
}
