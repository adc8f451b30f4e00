//! The variants' native times, their outputs, and the logs of those that failed.

use stridescope_analyzer::compare::{Agreement, Entrant, Failure, Stage, Trial};
use stridescope_analyzer::spread::Spread;

use crate::agreement::{self, both_lines};
use crate::document::{Block, Cell, Columns, Section, Tone};
use crate::units::shortened;
use crate::wording::{aside, bars, bytes_cell, cell, listed, share, time};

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

fn table(trial: &Trial) -> Block {
    let speedup = |(index, entrant): (usize, &Entrant)| {
        let remark = match entrant.agreement {
            Some(Agreement::Differs(_)) => " (void)",
            _ if trial.reference == Some(index) || entrant.pace.is_some_and(|pace| pace.is_beyond_noise) => {
                ""
            }
            _ => " (noise)",
        };
        cell(entrant.pace.map(|pace| pace.speedup), |speedup| format!("{speedup:.2}x{remark}"))
    };
    let range = |spread: Spread| {
        Cell::number(spread.lowest, format!("{} to {}", time(spread.lowest), time(spread.highest)))
    };
    let output = |Entrant { agreement, failure, .. }: &Entrant| {
        let stage = failure.as_ref().map_or("run", |failure| failure.stage.name());
        agreement.as_ref().map_or(Cell::from(format!("{stage} failed")).toned(Tone::Bad), agreement::cell)
    };
    Columns::of(trial.entrants.iter().enumerate())
        .left("variant", |(_, each)| &each.label)
        .right("median", |(_, each)| cell(each.spread.map(|spread| spread.median), time))
        .right("deviation", |(_, each)| cell(each.spread.and_then(|all| all.relative_deviation()), share))
        .right("range", |(_, each)| each.spread.map_or(cell(None, time), range))
        .right("speed-up", speedup)
        .right("peak memory", |(_, each)| bytes_cell(each.peak_bytes))
        .left("output", |(_, each)| output(each))
        .block()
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
    let mut blocks = vec![table(trial)];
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
