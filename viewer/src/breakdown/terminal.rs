//! The table that leads `run` and `analyze`, with two or more lines for each loop.

use stridescope_analyzer::advice::{Advice, Bound, LoopVerdict};
use stridescope_store::facts::Facts;
use unicode_width::UnicodeWidthStr;

use super::words::{self, TITLE};
use crate::advice::wrapped;
use crate::document::Columns;
use crate::units::{printable, shortened};
use crate::wording::rough_share;

const WIDTH: usize = 120;
const NAME_WIDTH: usize = 34;
const MIN_ADVICE_WIDTH: usize = 32;

/// The first four columns' two lines.
fn cells(advice: &Advice, own: &LoopVerdict) -> [[String; 2]; 4] {
    let breakdown = &advice.breakdown;
    let peak = words::peak(own).filter(|_| own.bound() == Some(Bound::Compute));
    let figures = Vec::from_iter(peak.into_iter().chain(words::traffic(breakdown, own))).join("; ");
    let whereabouts =
        Some(words::whereabouts(own)).filter(|text| !text.is_empty()).map(|text| format!(" {text}"));
    [
        [words::name(own), whereabouts.unwrap_or_default()].map(|text| shortened(&text, NAME_WIDTH)),
        [rough_share(own.share_of_run), String::new()],
        [words::bound(breakdown, own), if figures.is_empty() { figures } else { format!(" {figures}") }],
        words::vectors(own),
    ]
}

/// At most `limit` loops. Empty where the trace has nothing to share out.
pub fn text(facts: &Facts, advice: &Advice, limit: usize) -> String {
    const HEADINGS: [&str; 4] = ["loop", "time", "bound by", "vector"];
    let breakdown = &advice.breakdown;
    let loops = Vec::from_iter(breakdown.loops.iter().take(limit).map(|own| (own, cells(advice, own))));
    let width = |column: usize| {
        let texts = loops.iter().flat_map(|(_, cells)| &cells[column]).map(|text| printable(text).width());
        2 + texts.fold(HEADINGS[column].len(), usize::max)
    };
    let room = WIDTH.saturating_sub(2 + (0..HEADINGS.len()).map(width).sum::<usize>()).max(MIN_ADVICE_WIDTH);
    let mut lines: Vec<[String; 5]> = Vec::new();
    for (own, cells) in &loops {
        let to_do = words::what_to_do(advice, own);
        let to_do = textwrap::wrap(
            &to_do,
            textwrap::Options::new(room)
                .subsequent_indent(" ")
                .word_splitter(textwrap::WordSplitter::NoHyphenation),
        );
        let line = |number: usize| {
            let [name, time, bound, vector] =
                cells.each_ref().map(|own| own.get(number).cloned().unwrap_or_default());
            [name, time, bound, vector, to_do.get(number).map_or(String::new(), ToString::to_string)]
        };
        lines.extend(
            (0..to_do.len().max(2)).map(line).filter(|line| line.iter().any(|text| !text.is_empty())),
        );
    }
    let table = Columns::of(&lines)
        .left(HEADINGS[0], |line| &line[0])
        .right(HEADINGS[1], |line| &line[1])
        .left(HEADINGS[2], |line| &line[2])
        .left(HEADINGS[3], |line| &line[3])
        .left("what to do", |line| &line[4])
        .table;
    let rest = words::rest(breakdown, limit).map(|rest| wrapped("  the rest:", &rest));
    if lines.is_empty() && rest.is_none() {
        return String::new();
    }
    let needs_limits = loops.iter().any(|(own, _)| own.bound() == Some(Bound::MemoryBandwidth));
    let limits = words::why_no_limits(facts).filter(|_| needs_limits).map(|reason| wrapped(" ", reason));
    let table = if lines.is_empty() { String::new() } else { table.to_string() };
    format!("{TITLE} ({})\n{table}", words::basis(facts, breakdown))
        + &rest.unwrap_or_default()
        + &limits.unwrap_or_default()
}
