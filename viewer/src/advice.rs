//! Findings for the terminal, drawn like compiler diagnostics on the user's source.

use std::fmt::Write;

use stridescope_analyzer::advice::{Advice, Alternative, Curve, Finding, Kind, Legality};
use stridescope_analyzer::patch::preview;
use stridescope_analyzer::place::Place;
use stridescope_store::facts::{Facts, file_name};
use unicode_width::UnicodeWidthStr;

use crate::document::Columns;
use crate::document::terminal::Screen;
use crate::excerpt::Excerpt;
use crate::units::{bytes, count, printable, shortened};
use crate::wording::{round_bytes, share};

pub(crate) const WIDTH: usize = 110;
const MAX_FINDINGS: usize = 3;
const MAX_NOTES: usize = 3;
/// A level with a smaller part of the first level's misses says nothing.
pub(crate) const NEGLIGIBLE_BELOW_ONE_IN: u64 = 200;

fn factor(value: f64) -> String {
    if value < 3.0 { format!("{value:.1}") } else { format!("{value:.0}") }
}

pub(crate) fn gain(finding: &Finding) -> String {
    let (low, high) = finding.speedup_range();
    if factor(low) == factor(high) {
        format!("about {}x", factor(low))
    } else {
        format!("{} to {}x", factor(low), factor(high))
    }
}

/// `matmul.c:14`, or the address.
pub(crate) fn short_place(place: &Place) -> String {
    match (&place.file, place.line) {
        (Some(file), Some(line)) => format!("{}:{line}", file_name(file)),
        _ => format!("{:#x}", place.instruction_address.unwrap_or(0)),
    }
}

/// The same, but an address comes with its function.
pub(crate) fn named_place(place: &Place) -> String {
    match &place.function {
        Some(function) if place.file.is_none() || place.line.is_none() => {
            format!("{function} at {}", short_place(place))
        }
        _ => short_place(place),
    }
}

/// `matmul.c:14:71 in multiply`.
pub(crate) fn long_place(place: &Place) -> String {
    let column = place.column.map_or(String::new(), |column| format!(":{column}"));
    let function =
        place.function.as_ref().map_or(String::new(), |name| format!(" in {}", shortened(name, 70)));
    format!("{}{column}{function}", short_place(place))
}

/// Breaks at blanks, and indents the further lines to match.
pub(crate) fn wrapped(prefix: &str, text: &str) -> String {
    Screen::plain(WIDTH).wrapped(&format!("{prefix} "), text)
}

/// The loops and the access, with a mark under the access.
fn excerpt_text(excerpt: &Excerpt, gutter: usize) -> String {
    let (mut text, mut previous) = (String::new(), None);
    for (number, line) in &excerpt.lines {
        if previous.replace(*number).is_some_and(|previous| previous + 1 < *number) {
            text += "...\n";
        }
        _ = writeln!(text, "{}", format!("{number:>gutter$} | {line}").trim_end());
        if excerpt.place.line == Some(*number) {
            _ = writeln!(text, "{:gutter$} | {}", "", excerpt.mark(WIDTH - gutter - 3));
        }
    }
    text
}

/// Each level's name, with its misses before and after.
pub(crate) fn changed_misses(facts: &Facts, finding: &Finding) -> Vec<(String, [u64; 2])> {
    let (before, after) = (&finding.misses_before, &finding.misses_after);
    let levels = before.levels.iter().zip(&after.levels).map(|(old, new)| [*old, *new]);
    let all =
        facts.replayed_level_names().into_iter().zip(levels).chain([("TLB".into(), [before.tlb, after.tlb])]);
    all.filter(|(_, [old, new])| {
        before != after && *old.max(new) > before.levels.first().unwrap_or(&0) / NEGLIGIBLE_BELOW_ONE_IN
    })
    .collect()
}

fn misses(facts: &Facts, finding: &Finding) -> Option<String> {
    let change = |(name, [old, new]): (String, [u64; 2])| format!("{name} {} -> {}", count(old), count(new));
    let changes: Vec<String> = changed_misses(facts, finding).into_iter().map(change).collect();
    let method = match finding.kind {
        Kind::Irregular => "if in order",
        Kind::Reuse => "if fetched once",
        _ if !finding.is_replayed => "by estimate",
        _ if facts.run.timer.is_some() => "modelled, from samples",
        _ => "in replay",
    };
    (!changes.is_empty()).then(|| format!("misses: {} {method}", changes.join(", ")))
}

fn warning(legality: Option<Legality>) -> &'static str {
    match legality {
        Some(Legality::NoDependenceSeen) => "",
        Some(Legality::Unknown) => ", check first",
        Some(Legality::Blocked) => ", blocked",
        None => ", unchecked",
    }
}

fn alternative(alternative: &Alternative) -> String {
    let blocked = warning(alternative.legality);
    format!("{} ({}x{blocked})", alternative.change, factor(alternative.speedup))
}

pub(crate) fn legality(finding: &Finding) -> String {
    let distinct = finding
        .distinct_arrays
        .split_last()
        .map(|(last, others)| format!("it takes {} and {last} to be distinct", others.join(", ")));
    let reasons = finding.evidence.iter().cloned().chain(distinct).collect::<Vec<_>>().join("; ");
    match finding.legality {
        Legality::NoDependenceSeen if reasons.is_empty() => {
            "no dependence seen in this run forbids it".into()
        }
        Legality::NoDependenceSeen => format!("no dependence seen in this run forbids it; {reasons}"),
        Legality::Unknown => format!("check first: {reasons}"),
        Legality::Blocked => format!("blocked: {reasons}"),
    }
}

/// The edit of a cleared finding, under a line that says so.
pub(crate) fn diff(facts: &Facts, finding: &Finding) -> Option<(&'static str, String)> {
    let hunks = (finding.legality == Legality::NoDependenceSeen).then(|| preview(facts, finding).ok())??;
    let lines = hunks.lines().map(|own| printable(&own.replace('\t', "        ")) + "\n");
    Some(("the edit, which `stridescope fix` would build, check and time", lines.collect()))
}

fn diagnostic(facts: &Facts, number: usize, finding: &Finding, has_diff: bool) -> String {
    let place = &finding.place;
    let lines =
        finding.inlined_calls.iter().chain([place]).flat_map(|own| &own.line).chain(&finding.related_lines);
    let gutter = lines.max().map_or(2, |line| line.to_string().len().max(2));
    let (state, verb) = match finding.legality {
        Legality::Blocked => (" (blocked)", "would be "),
        Legality::Unknown if finding.kind != Kind::Irregular => (" (check first)", ""),
        _ => ("", ""),
    };
    let title = printable(&format!("{number}. {}{state}: {}", finding.kind.name(), finding.change));
    let worth = format!("{verb}{} faster, {:.0}% of the run", gain(finding), 100.0 * finding.share_of_run);
    let mut text = match WIDTH.checked_sub(title.width() + worth.len() + 3) {
        Some(room) => {
            format!("{title}   {:room$}{worth}\n", "", room = room.min(60usize.saturating_sub(title.width())))
        }
        None => format!("{title}\n   {worth}\n"),
    };
    let [loops, excerpt] = Excerpt::of(facts, finding);
    for (number, own) in finding.inlined_calls.iter().chain([place]).enumerate() {
        _ = writeln!(text, "{:gutter$}--> {}", "", printable(&long_place(own)));
        text.extend(loops.iter().filter(|_| number == 0).map(|loops| excerpt_text(loops, gutter)));
    }
    text.extend(excerpt.iter().map(|excerpt| excerpt_text(excerpt, gutter)));
    let remarks = remarks(facts, finding, excerpt.is_some(), misses(facts, finding));
    let remark = |words: &str| wrapped(&format!("{:gutter$} =", ""), words);
    text.extend(remarks.iter().map(|own| remark(own)));
    if let Some((title, hunks)) = has_diff.then(|| diff(facts, finding)).flatten() {
        text += &remark(&format!("{title}:"));
        text.extend(hunks.lines().map(|own| format!("{:gutter$}   {own}\n", "")));
    }
    text
}

/// One line for each, unless the title says it all.
fn steps(finding: &Finding) -> Vec<String> {
    match &finding.steps[..] {
        [only] if only.change == finding.change => Vec::new(),
        [only] => vec![format!("step: {}", only.change)],
        all => all.iter().zip(1..).map(|(step, number)| format!("step {number}: {}", step.change)).collect(),
    }
}

/// What there is to say under a finding's source. `misses` is for a medium that does not draw them.
pub(crate) fn remarks(
    facts: &Facts,
    finding: &Finding,
    has_excerpt: bool,
    misses: Option<String>,
) -> Vec<String> {
    let causes: Vec<&str> = finding.causes.iter().map(|cause| cause.name()).collect();
    let array =
        finding.array.zip(finding.array_name(facts)).map(|(array, name)| match &facts.arrays[array] {
            // Its size is that of the whole stack.
            own if own.is_stack() => format!("array: {name}; "),
            own => format!("array: {name}, {}; ", bytes(own.bytes)),
        });
    let tried: Vec<String> = finding.alternatives.iter().map(alternative).collect();
    let unoptimised = finding.optimised_speedup.map(|speedup| {
        format!(
            "this loop keeps its variables in memory, as at -O0, which hides gain; optimised, expect about {}x",
            factor(speedup)
        )
    });
    let typical = finding.typical_speedup.map(|speedup| {
        format!("this CPU hides some of the gain; on a typical server, expect about {}x", factor(speedup))
    });
    let unplaced =
        finding.place.line.is_none().then_some("building with -g would add source lines and loop names");
    ((!has_excerpt).then(|| format!("this access: {}", finding.symptom)).into_iter())
        .chain([format!("{}cause: {}", array.unwrap_or_default(), causes.join(", "))])
        .chain(finding.details.iter().cloned())
        .chain(steps(finding))
        .chain(misses)
        .chain(unoptimised)
        .chain(typical)
        .chain([legality(finding)])
        .chain((!tried.is_empty()).then(|| format!("also tried: {}", tried.join("; "))))
        .chain(unplaced.map(String::from))
        .collect()
}

pub(crate) fn why_none(facts: &Facts) -> &'static str {
    match facts.run.timer {
        Some(_) => {
            "no change to a regular loop is predicted to gain enough; --backend probe also judges the others"
        }
        None => "no change is predicted to gain enough to advise it",
    }
}

/// What is shown in full. The rest gets a line each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InFull {
    FirstFindings,
    /// Each with its diff.
    Findings,
    NotesToo,
}

pub fn findings(facts: &Facts, advice: &Advice, in_full: InFull) -> String {
    let (notes_in_full, has_diffs) = (in_full == InFull::NotesToo, in_full == InFull::Findings);
    let most = if in_full == InFull::FirstFindings { MAX_FINDINGS } else { usize::MAX };
    let in_full = advice.findings.iter().take(most).chain(advice.notes.iter().filter(|_| notes_in_full));
    let mut parts: Vec<String> =
        in_full.zip(1..).map(|(finding, number)| diagnostic(facts, number, finding, has_diffs)).collect();
    if notes_in_full && !advice.notes.is_empty() {
        parts.insert(
            advice.findings.len(),
            "Notes, which gain too little, are blocked, or only save instructions:\n".into(),
        );
    }
    // Without stored code nothing was judged, and the limits say why.
    if advice.findings.is_empty() && (!facts.functions.is_empty() || advice.limits.is_empty()) {
        parts.insert(0, format!("No findings: {}.\n", why_none(facts)));
    }
    let in_brief = |label: &str, note: &Finding| {
        let state = if note.kind == Kind::Irregular { "" } else { warning(Some(note.legality)) };
        // Half a change must not read like the whole.
        let change = match note.steps.len() {
            0 | 1 => note.change.clone(),
            steps => format!("{}, but only by the {steps} steps that --notes shows", note.change),
        };
        let worth = gain(note);
        wrapped(
            label,
            &format!("{} at {}: {change} ({worth}{state})", note.kind.name(), named_place(&note.place)),
        )
    };
    parts.push(
        advice
            .findings
            .iter()
            .zip(1..)
            .skip(most)
            .map(|(own, number)| in_brief(&format!("{number}."), own))
            .collect(),
    );
    let notes =
        advice.notes.iter().take(if notes_in_full { 0 } else { MAX_NOTES }).map(|own| in_brief("note:", own));
    let more = Some(advice.notes.len().saturating_sub(MAX_NOTES)).filter(|more| *more > 0 && !notes_in_full);
    let notes =
        notes.chain(more.map(|more| wrapped("note:", &format!("and {more} more, which --notes shows"))));
    parts.push(notes.chain(advice.limits.iter().map(|limit| wrapped("note:", limit))).collect());
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// The miss-ratio curves as a table, at every other size.
pub fn curves(advice: &Advice) -> String {
    let Some(first) = advice.curves.first() else { return String::new() };
    let shown = |curve: &Curve| -> Vec<(u64, f64)> {
        curve.points.iter().take(1).chain(curve.points.iter().skip(1).step_by(2)).copied().collect()
    };
    let table = Columns::of(&advice.curves)
        .left("cache of", |curve| curve.place.as_ref().map_or("whole run".into(), short_place))
        .each(shown(first).into_iter().map(|(size, _)| round_bytes(size)), |curve, at| {
            shown(curve).get(at).map(|(_, ratio)| share(*ratio)).unwrap_or_default()
        })
        .table;
    format!("Miss ratio by cache size\n{table}")
}
