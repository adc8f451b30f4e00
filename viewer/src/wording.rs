//! Numbers, tables and charts as the sections, and the other views, share them.

use stridescope_lab::sections::Timing;
use stridescope_store::facts::{Facts, file_name};

use crate::document::{Axis, Block, Cell, Chart, Columns, Marks, Series, Tone};
use crate::units::{bytes, count};

/// A bar fills this much of its row.
const BAR_THICKNESS: f64 = 0.64;

/// Three significant digits: `0.0123`, `1.20`, `512`, `1024`.
pub(crate) fn figure(value: f64) -> String {
    let decimals = (2.0 - (value.abs() * 1.0005).log10().floor()).clamp(0.0, 6.0) as usize;
    if value == 0.0 { "0".into() } else { format!("{value:.decimals$}") }
}

/// `12.3 ms`, `1.20 s`.
pub(crate) fn time(seconds: f64) -> String {
    if seconds > 0.0 && seconds < 0.9995 {
        format!("{} ms", figure(1e3 * seconds))
    } else {
        format!("{} s", figure(seconds))
    }
}

/// `97.2%`.
pub(crate) fn share(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// `97%`, for sentences.
pub(crate) fn rough_share(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// `1.20x`.
pub(crate) fn times(speedup: f64) -> String {
    figure(speedup) + "x"
}

/// `32 KiB`, without the `.0` of a round size.
pub(crate) fn round_bytes(value: u64) -> String {
    bytes(value).replace(".0 ", " ")
}

pub(crate) fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and c`.
pub(crate) fn listed<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().into()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// `2031-01-31 09:05 UTC`.
pub(crate) fn date(timestamp: &str) -> String {
    format!("{timestamp:.16} UTC").replacen('T', " ", usize::from(timestamp.contains('T')))
}

/// `heat.c:14`.
pub(crate) fn place(file: &str, line: u32) -> String {
    format!("{}:{line}", file_name(file))
}

/// A piece of the user's text, set as code.
pub(crate) fn code(text: &str, width: usize) -> String {
    if text.is_empty() || text.contains('`') {
        text.into()
    } else {
        format!("`{}`", crate::units::shortened(text, width))
    }
}

/// The start of a line of source, set as code.
pub(crate) fn source(text: Option<&str>, width: usize) -> String {
    let text = text.unwrap_or_default();
    code(&format!("{text:.width$}{}", if text.chars().count() > width { "..." } else { "" }), usize::MAX)
}

/// A number, or a dash where it is unknown.
pub(crate) fn cell(value: impl Into<Option<f64>>, text: impl Fn(f64) -> String) -> Cell {
    value.into().map_or_else(|| Cell::from("-").toned(Tone::Muted), |value| Cell::number(value, text(value)))
}

/// With all its digits.
pub(crate) fn exact_cell(value: impl Into<Option<f64>>) -> Cell {
    cell(value, |value| value.to_string())
}

pub(crate) fn count_cell(value: impl Into<Option<u64>>) -> Cell {
    cell(value.into().map(|value| value as f64), |value| count(value as u64))
}

pub(crate) fn bytes_cell(value: impl Into<Option<u64>>) -> Cell {
    cell(value.into().map(|value| value as f64), |value| bytes(value as u64))
}

impl<T: Copy> Columns<T> {
    /// The median, and the deviation beside it.
    pub(crate) fn times<'t>(self, timing: impl Fn(T) -> &'t Timing) -> Self {
        let spread = |deviation| format!("± {}", time(deviation));
        self.right("Time", |item| cell(timing(item).seconds, time))
            .right("Deviation", |item| cell(timing(item).deviation_seconds, spread))
    }
}

/// `-` for what is unknown.
pub(crate) fn or_dash(text: Option<impl Into<String>>) -> String {
    text.map_or("-".into(), Into::into)
}

/// The heading of each cache level's misses.
pub(crate) fn miss_headings(facts: &Facts, noun: &str) -> impl Iterator<Item = String> {
    facts.level_names().into_iter().map(move |level| format!("{level} {noun}"))
}

/// Names and their values, without those that are unknown.
pub(crate) fn properties<'n>(rows: impl IntoIterator<Item = (&'n str, Option<String>)>) -> Block {
    let known: Vec<_> = rows.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    Columns::of(&known)
        .left("", |(name, _)| Cell::from(*name).toned(Tone::Muted))
        .left("", |(_, value)| value)
        .block()
}

/// How the figures were made, or how to read them.
pub(crate) fn aside(text: impl Into<String>) -> Block {
    Block::Paragraph(text.into(), Tone::Muted)
}

/// Where to find what a list that is cut to `limit` leaves out.
pub(crate) fn left_out(all: usize, limit: usize, what: &str) -> Option<Block> {
    (all > limit).then(|| aside(format!("The JSON has {} more {what}.", all - limit)))
}

/// A remark of the analyzer's or the tracer's, as a sentence.
pub(crate) fn sentence(text: &str) -> String {
    capitalised(text) + "."
}

pub(crate) fn warning(text: impl Into<String>) -> Block {
    Block::Paragraph(text.into(), Tone::Warning)
}

pub(crate) fn axis(label: &str) -> Axis {
    Axis { label: label.into(), ..Axis::default() }
}

pub(crate) fn logarithmic(label: &str) -> Axis {
    Axis { is_logarithmic: true, ..axis(label) }
}

pub(crate) fn ticked(axis: Axis, ticks: impl IntoIterator<Item = (f64, String)>) -> Axis {
    Axis { ticks: ticks.into_iter().collect(), ..axis }
}

pub(crate) fn chart<S: Into<String>>(
    title: &str,
    [x, y]: [Axis; 2],
    series: impl IntoIterator<Item = (S, Marks)>,
) -> Block {
    let series = series.into_iter().map(|(name, marks)| Series { name: name.into(), marks }).collect();
    Block::Chart(Chart { title: title.into(), x, y, series })
}

/// The axis of a chart with one row for each name, the first on top.
pub(crate) fn rows(names: impl IntoIterator<Item = String>) -> Axis {
    ticked(Axis::default(), names.into_iter().enumerate().map(|(row, name)| (-(row as f64), name)))
}

/// A box in one of [`rows`].
pub(crate) fn bar(row: usize, from: f64, to: f64) -> [[f64; 2]; 2] {
    [[from, -(row as f64) - BAR_THICKNESS / 2.0], [to, -(row as f64) + BAR_THICKNESS / 2.0]]
}

/// Horizontal bars, the first on top.
pub(crate) fn bars<'n>(title: &str, unit: &str, values: impl Iterator<Item = (&'n str, f64)>) -> Block {
    let (names, boxes): (Vec<String>, _) =
        values.enumerate().map(|(row, (name, value))| (name.into(), bar(row, 0.0, value))).unzip();
    chart(title, [axis(unit), rows(names)], [("", Marks::Boxes(boxes))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [0.012345, 0.9999, 1.2, 99.96, 1024.0, -0.25].map(figure),
            ["0.0123", "1.00", "1.20", "100", "1024", "-0.250"]
        );
        assert_eq!([0.0, 0.01234, 0.9999].map(time), ["0 s", "12.3 ms", "1.00 s"]);
        assert_eq!(date("2031-01-31T09:05:00.250Z"), "2031-01-31 09:05 UTC");
    }
}
