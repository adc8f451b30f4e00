//! Reads the vectorizers' remarks: gcc's, in its forms before and since version 9, and clang's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const SUCCESSES: [&str; 3] = ["loop vectorized", "vectorized loop", "loop versioned for vectorization"];
/// gcc 8 says one of these after the reason for which it gives up on a loop.
const VERDICTS: [&str; 4] =
    ["bad ", "unexpected pattern", "can't determine vectorization", "can't vectorize"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct LoopRemarks {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Judged by indentation.
    pub last_line: u32,
    /// Only of a hot loop.
    pub text: Option<String>,
    /// What the compiler said of the copies that it vectorized.
    pub successes: Vec<String>,
    /// And of those that it did not.
    pub reasons: Vec<String>,
}

impl LoopRemarks {
    pub(super) fn covers(&self, file: &str, line: u32) -> bool {
        self.file == file && (self.line..=self.last_line).contains(&line)
    }
}

type Place<'r> = (&'r str, u32, u32);

#[derive(Clone, Copy)]
struct Remark<'r> {
    place: Place<'r>,
    /// Up to gcc 8, every remark is a note.
    is_note: bool,
    text: &'r str,
}

/// `FILE:LINE:COLUMN: KIND: TEXT`.
fn remark(line: &str) -> Option<Remark<'_>> {
    let (kind, (place, text)) = [": optimized: ", ": missed: ", ": remark: ", ": note: "]
        .into_iter()
        .find_map(|kind| Some((kind, line.split_once(kind)?)))?;
    let mut parts = place.rsplitn(3, ':');
    let (column, line, file) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?);
    let text = text.rsplit_once(" [-Rpass").map_or(text, |(text, _)| text).trim();
    Some(Remark { place: (file, line, column), is_note: kind == ": note: ", text })
}

/// gcc 8 words its failures on straight-line code as it does those on loops.
fn is_about_loop(note: &str, next: Option<&Remark>) -> bool {
    let has_verdict = next.is_some_and(|next| VERDICTS.iter().any(|verdict| next.text.starts_with(verdict)));
    let names_loop =
        ["loop", "iteration", "vectorization not profitable"].iter().any(|word| note.contains(word));
    note.starts_with("not vectorized") && !note.contains("basic block") && (has_verdict || names_loop)
}

fn add(texts: &mut Vec<String>, text: &str) {
    let text = text.trim_start_matches("not vectorized").trim_start_matches([':', ',', ' ']);
    if !texts.iter().any(|known| known == text) {
        texts.push(text.into());
    }
}

/// gcc gives a loop's reasons after it, and clang before it; both put them at the statement to blame. A loop
/// comes up once for each copy of it.
pub(super) fn loops(report: &str) -> Vec<LoopRemarks> {
    let remarks: Vec<Remark> = report.lines().filter_map(remark).collect();
    let (mut all, mut awaiting_reason, mut early_reasons) =
        (BTreeMap::<Place, LoopRemarks>::new(), None, Vec::new());
    for (index, &Remark { place, is_note, text }) in remarks.iter().enumerate() {
        let earlier = awaiting_reason.take();
        if SUCCESSES.iter().any(|start| text.starts_with(start)) {
            add(&mut all.entry(place).or_default().successes, text);
            early_reasons.clear();
        } else if is_note {
            if is_about_loop(text, remarks.get(index + 1)) {
                add(&mut all.entry(place).or_default().reasons, text);
            }
        } else if let Some(reason) = text.strip_prefix("loop not vectorized: ") {
            early_reasons.push(reason);
        } else if text == "couldn't vectorize loop" {
            all.entry(place).or_default();
            awaiting_reason = Some(place);
        } else if text.starts_with("loop not vectorized") || text.contains("vectorization is not beneficial")
        {
            let reasons = &mut all.entry(place).or_default().reasons;
            early_reasons.extend(text.starts_with("the cost").then_some(text));
            early_reasons.drain(..).for_each(|reason| add(reasons, reason));
        } else if let Some(place) = earlier {
            add(&mut all.entry(place).or_default().reasons, text);
        }
    }
    let placed = |((file, line, column), said): (Place, LoopRemarks)| LoopRemarks {
        file: file.into(),
        line,
        column,
        last_line: line,
        ..said
    };
    all.into_iter().map(placed).collect()
}

#[cfg(test)]
mod tests {
    /// From gcc 8.5, on four loops.
    const NOTES: &str = "\
v.c:5:5: note: use not simple.
v.c:5:5: note: loop vectorized
v.c:5:5: note: not vectorized: not enough data-refs in basic block.
v.c:6:14: note: not vectorized: no vectype for stmt: vect__4.8_55 = MEM[(double *)vectp_y.6_53];
 scalar_type: vector(2) double
v.c:6:14: note: not vectorized: no grouped stores in basic block.
v.c:10:5: note: not vectorized: unsupported use in stmt.
v.c:10:5: note: unexpected pattern.
v.c:16:9: note: not vectorized: vectorization not profitable.
v.c:20:5: note: not vectorized: loop contains function calls or data references that cannot be analyzed
v.c:24:1: note: basic block vectorized
";

    #[test]
    fn gcc_8_s_notes_on_loops_are_told_from_those_on_basic_blocks() {
        let loops = super::loops(NOTES);
        let counts: Vec<_> =
            loops.iter().map(|each| (each.line, each.successes.len(), each.reasons.len())).collect();
        assert_eq!(counts, [(5, 1, 0), (10, 0, 1), (16, 0, 1), (20, 0, 1)]);
        assert_eq!(loops[1].reasons, ["unsupported use in stmt."]);
    }
}
