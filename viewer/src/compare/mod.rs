//! A comparison, worded once as a document, and as JSON.

mod findings;
mod json;
mod nests;
mod tables;
mod trial;
mod verdict;

use stridescope_analyzer::compare::{Comparison, Gate, Stage};
use stridescope_analyzer::place::Place;

pub use json::json;
pub use verdict::gate_sentence;

use crate::advice::named_place;
use crate::document::terminal::Screen;
use crate::document::{Document, html, markdown};
use crate::units::printable;

/// For the page and the window, which have room.
const MANY_ROWS: usize = 25;

/// What the command line adds to a comparison.
#[derive(Debug, Clone, Copy)]
pub struct Presentation<'c> {
    pub comparison: &'c Comparison,
    pub gate: Option<&'c Gate>,
    /// The most functions, nests and arrays to list.
    pub rows: usize,
}

/// For the window.
#[cfg(feature = "gui")]
pub(crate) fn document(comparison: &Comparison) -> Document {
    Presentation { comparison, gate: None, rows: MANY_ROWS }.document()
}

impl Presentation<'_> {
    fn document(self) -> Document {
        let Self { comparison, gate, rows } = self;
        let mut sections = vec![verdict::section(comparison, gate)];
        sections.extend(comparison.trial.as_ref().map(trial::section));
        if comparison.traces.len() > 1 {
            let all = [
                tables::totals(comparison),
                findings::section(comparison),
                nests::section(comparison, rows),
                tables::functions(comparison, rows),
                tables::arrays(comparison, rows),
            ];
            sections.extend(all.into_iter().flatten());
        }
        let labels: Vec<&str> = match &comparison.trial {
            Some(trial) => trial.entrants.iter().map(|entrant| entrant.label.as_str()).collect(),
            None => comparison.traces.iter().map(|trace| trace.label.as_str()).collect(),
        };
        let title = match labels[..] {
            [first, second] => format!("{second} against {first}"),
            [first, ..] => format!("{} builds against {first}", labels.len() - 1),
            [] => "Nothing to compare".into(),
        };
        let cache = comparison.traces.first().and_then(|trace| trace.run.cache.as_ref());
        let subtitle = cache
            .filter(|_| comparison.basis.has_same_cache)
            .map(|cache| format!("Simulated cache: {cache}"));
        Document { title, subtitle: subtitle.unwrap_or_default(), sections }
    }

    /// Fitted to standard output.
    pub fn text(self) -> String {
        Screen::of_stdout().page(&self.document())
    }

    pub fn markdown(self) -> String {
        markdown::page(&self.document())
    }

    pub fn html(self) -> String {
        html::page(&Self { rows: self.rows.max(MANY_ROWS), ..self }.document())
    }
}

/// A line for standard error as a stage begins. Timing gets one line for all its runs.
pub fn progress(stage: Stage, label: &str, is_first_run: bool) -> Option<String> {
    match stage {
        Stage::Build => Some(format!("building {}\n", printable(label))),
        Stage::Run => is_first_run.then(|| "timing each in turn\n".into()),
        Stage::Trace => Some(format!("tracing {}\n", printable(label))),
    }
}

/// The labels under each distinct key, in the order of first appearance.
fn grouped<'l, K: PartialEq>(pairs: impl Iterator<Item = (K, &'l str)>) -> Vec<(K, Vec<&'l str>)> {
    let mut groups: Vec<(K, Vec<&str>)> = Vec::new();
    for (key, label) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, labels)) => labels.push(label),
            None => groups.push((key, vec![label])),
        }
    }
    groups
}

/// `matmul.c:14 in multiply`.
fn long_place(place: &Place) -> String {
    match place.function.as_ref().filter(|_| place.line.is_some()) {
        Some(function) => format!("{} in {}", named_place(place), crate::units::shortened(function, 60)),
        None => named_place(place),
    }
}

/// `-87%`, `+3.1%`, `12x`; `None` below a twentieth of a percent.
fn relative(before: f64, after: f64) -> Option<String> {
    let percent = 100.0 * (after - before) / before;
    match percent.abs() {
        size if size.is_nan() || size < 0.05 => None,
        f64::INFINITY => Some("new".into()),
        999.5.. => Some(format!("{:.0}x", after / before)),
        _ if percent < -99.95 && after > 0.0 => Some("-99.9%".into()),
        size if size < 9.95 || percent < -99.0 && after > 0.0 => Some(format!("{percent:+.1}%")),
        _ => Some(format!("{percent:+.0}%")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_is_never_rounded_to_all_or_nothing() {
        let shown = [0.0, 0.01, 13.0, 100.0, 103.1, 250.0, 1200.0]
            .map(|after| super::relative(100.0, after).unwrap_or_default());
        assert_eq!(shown, ["-100%", "-99.9%", "-87%", "", "+3.1%", "+150%", "12x"]);
        assert_eq!((super::relative(0.0, 0.0), super::relative(0.0, 1.0).unwrap()), (None, "new".into()));
    }
}
