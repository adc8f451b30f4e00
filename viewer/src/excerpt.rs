//! The few lines of source that show a finding: its loops and its access.

use std::collections::BTreeSet;

use stridescope_analyzer::advice::Finding;
use stridescope_analyzer::place::Place;
use stridescope_store::facts::Facts;
use unicode_width::UnicodeWidthStr;

use crate::units::printable;
use crate::wording::code;

const MAX_WIDTH: usize = 150;
/// Gaps of up to this many lines are filled.
const MAX_GAP_LINES: u32 = 2;

pub(crate) struct Excerpt<'f> {
    /// The access, or the call that leads to it.
    pub place: &'f Place,
    /// What goes under that.
    words: String,
    /// By number, without the indentation that all share.
    pub lines: Vec<(u32, String)>,
    /// The access's column in its line.
    offset: usize,
}

impl<'f> Excerpt<'f> {
    /// The loops to edit, if the access lies in a function that they call, and then the access. Each is `None` without
    /// its source.
    pub(crate) fn of(facts: &Facts, finding: &'f Finding) -> [Option<Self>; 2] {
        let call = finding.inlined_calls.first();
        let in_caller = call
            .zip(finding.outermost_loop.as_ref())
            .and_then(|(call, edited)| Some(edited.line?..=call.line?));
        let is_beside = call.is_some_and(|call| call.file == finding.place.file);
        let (callers, own): (Vec<u32>, Vec<u32>) = finding
            .related_lines
            .iter()
            .partition(|line| is_beside && in_caller.as_ref().is_some_and(|all| all.contains(line)));
        let loops = call.zip(in_caller).and_then(|(call, lines)| {
            let callee = finding.inlined_calls.get(1).unwrap_or(&finding.place).function.as_ref();
            let words = format!("calls {}", callee.map_or("a function".into(), |name| code(name, 60)));
            Self::at(facts, call, words, &[callers, vec![*lines.start()]].concat())
        });
        [loops, Self::at(facts, &finding.place, finding.symptom.clone(), &own)]
    }

    fn at(facts: &Facts, place: &'f Place, words: String, related_lines: &[u32]) -> Option<Self> {
        let (source, own) = (facts.source_lines.get(place.file.as_ref()?)?, place.line?);
        let expand = |text: &str| printable(&text.replace('\t', "    "));
        let own_text = source.get(&own)?;
        let before = place.column.and_then(|column| own_text.get(..column.saturating_sub(1) as usize));
        let offset =
            expand(before.unwrap_or(&own_text[..own_text.len() - own_text.trim_start().len()])).width();

        let mut numbers: BTreeSet<u32> = related_lines.iter().copied().chain([own]).collect();
        let pairs = numbers.iter().zip(numbers.iter().skip(1));
        numbers.extend(
            pairs
                .filter(|(a, b)| **b - **a <= MAX_GAP_LINES + 1)
                .flat_map(|(a, b)| *a..*b)
                .collect::<Vec<_>>(),
        );
        let mut lines: Vec<(u32, String)> =
            numbers.into_iter().filter_map(|number| Some((number, expand(source.get(&number)?)))).collect();
        let texts = lines.iter().map(|(_, text)| text).filter(|text| !text.trim().is_empty());
        let indent = texts.map(|text| text.len() - text.trim_start_matches(' ').len()).min().unwrap_or(0);
        lines.iter_mut().for_each(|(_, text)| *text = text.chars().skip(indent).take(MAX_WIDTH).collect());
        Some(Self { place, words, lines, offset: offset.saturating_sub(indent).min(MAX_WIDTH) })
    }

    /// The line that goes under the access. The words go on whichever side of the mark has room in `width`.
    pub(crate) fn mark(&self, width: usize) -> String {
        let (offset, words) = (self.offset, printable(&self.words));
        match offset.checked_sub(words.len() + 1).filter(|_| offset + words.len() + 2 > width) {
            Some(room) => format!("{:room$}{words} ^", ""),
            None => format!("{:offset$}^ {words}", ""),
        }
    }
}
