//! Which findings were fixed, remain or are new, and how the predictions came out.

use stridescope_analyzer::advice::Legality;
use stridescope_analyzer::compare::{Comparison, FindingRow, Prediction, Status};

use super::{grouped, long_place, named_place};
use crate::advice::NEGLIGIBLE_BELOW_ONE_IN;
use crate::document::{Block, Columns, Section};
use crate::wording::{count_cell, listed};

fn fate(status: &Status, is_present: bool) -> Option<&'static str> {
    Some(match status {
        Status::Remains => "remains",
        Status::New => "new",
        Status::Fixed(_) => "fixed",
        Status::Unreported(_) => "no longer reported, though its misses did not fall",
        Status::Gone => "gone, with no misses to check it by",
        Status::Unknown if is_present => "reported, but the baseline cannot be compared",
        Status::Unknown => "cannot be compared",
        _ => return None,
    })
}

fn story(comparison: &Comparison, row: &FindingRow) -> String {
    let later = comparison.traces.iter().zip(&row.statuses).zip(&row.present).skip(1);
    let fates = grouped(
        later.filter_map(|((trace, status), is_present)| Some((fate(status, *is_present)?, &*trace.label))),
    );
    let finding = &row.finding;
    let blocked = if finding.legality == Legality::Blocked { " (blocked by a dependence)" } else { "" };
    let what = format!("{} at {}{blocked}", finding.kind.name(), long_place(&finding.place));
    let told = fates.iter().map(|(fate, labels)| match comparison.traces.len() {
        2 => (*fate).to_owned(),
        all if labels.len() == all - 1 => format!("{fate} in all"),
        _ => format!("{fate} in {}", listed(labels)),
    });
    let is_open = row.present[1..].contains(&true) && finding.legality != Legality::Blocked;
    let advice =
        if is_open { format!(". To do: {}", finding.instruction().replace('`', "")) } else { String::new() };
    format!("{what}: {}{advice}", told.collect::<Vec<_>>().join("; "))
}

fn predictions(comparison: &Comparison) -> Option<Block> {
    let mut rows = Vec::new();
    // A blocked change cannot be the one that was made.
    for row in comparison.findings.iter().filter(|row| row.finding.legality != Legality::Blocked) {
        for (trace, status) in comparison.traces.iter().zip(&row.statuses) {
            let Some(Prediction { before, predicted, measured, .. }) = status.prediction() else { continue };
            for (level, name) in comparison.basis.levels.iter().enumerate() {
                let misses = [before, predicted, measured].map(|all| all[level]);
                let matters = misses.iter().any(|misses| *misses >= before[0] / NEGLIGIBLE_BELOW_ONE_IN);
                rows.extend(matters.then_some((&row.finding, trace, name, misses)));
            }
        }
    }
    let table = Columns::of(&rows)
        .left("finding", |(finding, ..)| {
            format!("{} at {}", finding.kind.name(), named_place(&finding.place))
        })
        .left("trace", |(_, trace, ..)| &trace.label)
        .left("misses", |(_, _, level, _)| *level)
        .each(["before", "predicted", "measured"].map(String::from), |(.., misses), at| {
            count_cell(misses[at])
        });
    (!rows.is_empty()).then(|| table.block())
}

pub(super) fn section(comparison: &Comparison) -> Option<Section> {
    let stories = comparison.findings.iter().map(|row| story(comparison, row)).collect();
    let blocks = [Block::List(stories)].into_iter().chain(predictions(comparison));
    (!comparison.findings.is_empty()).then(|| Section::new("findings", "Findings", blocks))
}
