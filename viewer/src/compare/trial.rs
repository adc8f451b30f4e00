//! The variants' native times, their outputs, and the logs of those that failed.

use stridescope_analyzer::compare::{Agreement, Entrant, Failure, Stage, Trial};

use crate::agreement::both_lines;
use crate::document::{Align, Block, Cell, Section, Table, Tone};
use crate::units::{bytes, shortened};
use crate::wording::{aside, bars, listed, time};

/// A long log is shown by its two ends.
const LOG_END_LINES: usize = 15;
const MAX_LINE_CHARS: usize = 300;
const IF_HARMLESS: &str = "If that is harmless, raise --tolerance, give --absolute-tolerance for noise around zero, \
                           or skip such lines with --ignore TEXT.";

pub(super) fn conclusion(trial: &Trial) -> (String, Tone) {
    let Some((winner, reference)) = trial.winner.zip(trial.reference) else {
        return ("No variant could be built and run.".into(), Tone::Bad);
    };
    let label = |index: &usize| trial.entrants[*index].label.as_str();
    let (best, first, ties) = (label(&winner), label(&reference), listed(trial.ties.iter().map(label)));
    let is_right =
        |each: &&Entrant| each.spread.is_some() && !matches!(each.agreement, Some(Agreement::Differs(_)));
    if trial.entrants.iter().filter(is_right).count() == 1 {
        return (format!("No other variant both ran and printed what {first} did."), Tone::Bad);
    }
    if trial.entrants[winner].seconds.len() < 2 {
        return (
            format!("{best} was fastest in a single run, which cannot tell a gain from noise."),
            Tone::Plain,
        );
    }
    let tied = if ties.is_empty() { String::new() } else { format!(" Within noise of it: {ties}.") };
    match trial.entrants[winner].pace.filter(|pace| pace.is_beyond_noise) {
        Some(pace) => {
            (format!("{best} is fastest: {:.2}x the speed of {first}.{tied}", pace.speedup), Tone::Good)
        }
        None if winner == reference => {
            (format!("No variant with the same output is faster than {first}.{tied}"), Tone::Plain)
        }
        None => (
            format!("No variant is faster than {first} by more than the noise; more --repeats may tell."),
            Tone::Plain,
        ),
    }
}

fn failed(failure: &Failure) -> String {
    let subject = if failure.stage == Stage::Trace { "tracing" } else { failure.stage.name() };
    format!("the {subject} {}", failure.reason)
}

/// What is wrong with a variant, in one sentence each.
pub(super) fn problems(entrant: &Entrant) -> impl Iterator<Item = String> {
    let differs = matches!(entrant.agreement, Some(Agreement::Differs(_)))
        .then(|| format!("{} prints different results, so its speed does not count.", entrant.label));
    differs
        .into_iter()
        .chain(entrant.failure.iter().map(|failure| format!("{}: {}.", entrant.label, failed(failure))))
}

fn row(trial: &Trial, index: usize) -> Vec<Cell> {
    let entrant = &trial.entrants[index];
    let mut row = vec![Cell::from(&entrant.label)];
    if let Some(((spread, pace), peak_bytes)) = entrant.spread.zip(entrant.pace).zip(entrant.peak_bytes) {
        let deviation = spread.relative_deviation();
        let remark = match entrant.agreement {
            Some(Agreement::Differs(_)) => " (void)",
            _ if pace.is_beyond_noise || trial.reference == Some(index) => "",
            _ => " (noise)",
        };
        row.extend([
            Cell::number(spread.median, time(spread.median)),
            deviation.map_or("-".into(), |share| Cell::number(share, format!("{:.1}%", 100.0 * share))),
            Cell::number(spread.lowest, format!("{} to {}", time(spread.lowest), time(spread.highest))),
            Cell::number(pace.speedup, format!("{:.2}x{remark}", pace.speedup)),
            Cell::number(peak_bytes as f64, bytes(peak_bytes)),
        ]);
    }
    row.resize(6, "-".into());
    row.push(match (&entrant.agreement, &entrant.failure) {
        (Some(Agreement::Differs(_)), _) => Cell::from("differs").toned(Tone::Bad),
        (Some(agreement), _) => agreement.name().into(),
        (None, failure) => {
            Cell::from(format!("{} failed", failure.as_ref().map_or("run", |failure| failure.stage.name())))
                .toned(Tone::Bad)
        }
    });
    row
}

fn abridged(log: &str) -> String {
    let mut lines: Vec<String> = log.lines().map(|line| shortened(line, MAX_LINE_CHARS)).collect();
    if lines.len() > 2 * LOG_END_LINES + 1 {
        let middle = LOG_END_LINES..lines.len() - LOG_END_LINES;
        let note = format!("[{} more lines are in --json]", middle.len());
        lines.splice(middle, [note]);
    }
    lines.join("\n")
}

pub(super) fn section(trial: &Trial) -> Section {
    let mut columns = vec![("variant".to_owned(), Align::Left)];
    columns.extend(
        ["median", "deviation", "range", "speed-up", "peak memory"].map(|name| (name.into(), Align::Right)),
    );
    columns.push(("output".into(), Align::Left));
    let rows = (0..trial.entrants.len()).map(|index| row(trial, index)).collect();
    let mut blocks = vec![Block::Table(Table { columns, rows })];
    let medians: Vec<_> =
        trial.entrants.iter().filter_map(|each| Some((each.label.as_str(), each.spread?.median))).collect();
    blocks.extend((medians.len() > 1).then(|| bars("Median time", "seconds", medians.into_iter())));
    let reference = trial.reference.map(|index| &trial.entrants[index]);
    for entrant in &trial.entrants {
        if let (Some(Agreement::Differs(found)), Some(reference)) = (&entrant.agreement, reference) {
            blocks.extend(both_lines(&reference.label, &entrant.label, found));
            blocks.push(aside(IF_HARMLESS));
        }
        if let Some(failure) = &entrant.failure {
            blocks.extend([
                Block::Heading(format!("{}: {}", entrant.label, failed(failure))),
                Block::Code(abridged(&failure.log)),
            ]);
        }
    }
    let method = |runs| {
        format!("Native runs: {runs} each, taken in turn after one to warm up. Build time is left out.")
    };
    let conclusion = reference.map(|reference| method(reference.seconds.len())).unwrap_or_default();
    Section { conclusion, ..Section::new("variants", "Time and output", blocks) }
}
