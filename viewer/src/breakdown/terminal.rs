//! The table that leads `run` and `analyze`: a row for each loop, with its figures under it.

use stridescope_analyzer::advice::{Advice, Bound};
use stridescope_store::facts::Facts;
use unicode_width::UnicodeWidthStr;

use super::words::{self, TITLE};
use crate::advice::wrapped;
use crate::document::Columns;
use crate::document::terminal::Screen;
use crate::units::shortened;
use crate::wording::rough_share;

const WIDTH: usize = 120;
const NAME_WIDTH: usize = 36;
const FUNCTION_WIDTH: usize = 70;
const INDENT: &str = "      ";
const LAST_HEADING: &str = "what to do";

/// At most `limit` loops. Empty where the trace has nothing to share out.
pub fn text(facts: &Facts, advice: &Advice, limit: usize) -> String {
    let (breakdown, screen) = (&advice.breakdown, Screen::plain(WIDTH));
    let (loops, rest) = (&breakdown.loops[..limit.min(breakdown.loops.len())], words::rest(breakdown, limit));
    if loops.is_empty() && rest.is_none() {
        return String::new();
    }
    let table = Columns::of(loops)
        .left("loop", |own| shortened(&words::name(own), NAME_WIDTH))
        .right("time", |own| rough_share(own.share_of_run))
        .left("bound by", |own| words::bound(breakdown, own))
        .left(LAST_HEADING, |_| "")
        .table
        .to_string();
    let (heading, rows) = table.split_once('\n').unwrap_or_default();
    let mut text = format!("{TITLE} ({})\n", words::basis(facts, breakdown));
    text.extend((!loops.is_empty()).then(|| format!("{heading}\n")));
    for (row, own) in rows.lines().zip(loops) {
        let padding = " ".repeat((heading.width() - LAST_HEADING.len()).saturating_sub(row.width()));
        text += &screen.wrapped(&format!("{row}{padding}"), &words::what_to_do(advice, own));
        let whereabouts = words::whereabouts(own).map(|text| shortened(&text, FUNCTION_WIDTH));
        text += &screen.wrapped(
            INDENT,
            &Vec::from_iter(whereabouts.into_iter().chain(words::figures(breakdown, own))).join("; "),
        );
    }
    text.extend(rest.map(|rest| screen.wrapped("  the rest: ", &rest)));
    let needs_limits = loops.iter().any(|own| own.bound() == Some(Bound::MemoryBandwidth));
    text.extend(words::why_no_limits(facts).filter(|_| needs_limits).map(|reason| wrapped(" ", reason)));
    text
}
