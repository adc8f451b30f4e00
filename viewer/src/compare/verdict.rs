//! The few sentences that a comparison opens with.

use stridescope_analyzer::compare::{Comparison, Gate, Measure, Status, Trend};

use super::{relative, trial};
use crate::document::{Block, Section, Tone};
use crate::wording::{listed, warning};

/// What `--fail-above` decided.
pub fn gate_sentence(gate: &Gate) -> String {
    let Gate { level, growth_percent: growth, limit_percent: limit, .. } = gate;
    // Enough digits to show which side of a small limit it is on.
    let digits = if growth.abs() < 1.0 || (growth - limit).abs() < 0.1 { 3 } else { 1 };
    let rise = if growth.is_finite() { format!("by {growth:.digits$}%") } else { "from none".into() };
    match &gate.wrong_variant {
        _ if gate.is_over_limit => {
            format!("Gate failed: {level} misses rose {rise}, above the limit of {limit}%.")
        }
        Some(label) => format!("Gate failed: {} prints different results.", crate::units::printable(label)),
        None if *growth > 0.0 => {
            format!("Gate passed: {level} misses rose {rise}, within the limit of {limit}%.")
        }
        None => "Gate passed: misses rose at no level.".into(),
    }
}

fn findings(comparison: &Comparison, trace: usize) -> String {
    let count = |is_it: fn(&Status) -> bool| {
        comparison.findings.iter().filter(|row| is_it(&row.statuses[trace])).count()
    };
    let counts = [
        (count(|status| matches!(status, Status::Fixed(_))), "fixed"),
        (count(|status| matches!(status, Status::Gone | Status::Unreported(_))), "no longer reported"),
        (count(|status| *status == Status::Remains), "remaining"),
        (count(|status| *status == Status::New), "new"),
    ];
    let parts =
        listed(counts.iter().filter(|(count, _)| *count > 0).map(|(count, fate)| format!("{count} {fate}")));
    if parts.is_empty() { parts } else { format!(" Findings: {parts}.") }
}

fn summary(comparison: &Comparison, trace: usize) -> (String, Tone) {
    if let Some(failed) = comparison.spoilt(trace) {
        let (own, other) = (&comparison.traces[trace].label, &failed.label);
        let whose = if own == other { "its run".into() } else { format!("the run of {other}") };
        let what = if failed.run.complete { "failed" } else { "is cut short" };
        return (format!("{own}: no verdict, since {whose} {what}."), Tone::Bad);
    }
    let [old, new]: [&Measure; 2] = [0, trace].map(|index| &comparison.traces[index].totals);
    let changed = |name: String, before: u64, after: u64| {
        format!("{name} {}", relative(before as f64, after as f64).unwrap_or_else(|| "unchanged".into()))
    };
    let levels = comparison.basis.levels.iter().zip(old.misses.iter().zip(&new.misses));
    let mut parts: Vec<String> =
        levels.map(|(name, (a, b))| changed(format!("{name} misses"), *a, *b)).collect();
    parts.extend(old.accesses.zip(new.accesses).map(|(a, b)| changed("accesses".into(), a, b)));
    let mut text = parts.join(", ");
    if comparison.is_only_wider(trace) {
        text += if new.accesses < old.accesses {
            " (the same data, in wider accesses)"
        } else {
            " (the same data, in narrower accesses)"
        };
    }
    let (text, tone) = match comparison.trend(trace) {
        Trend::Same => ("no change in accesses or misses".into(), Tone::Plain),
        Trend::FewerMisses => (text, Tone::Good),
        Trend::MoreMisses => (text, Tone::Bad),
        Trend::Other => (text, Tone::Plain),
    };
    (format!("{}: {text}.{}", comparison.traces[trace].label, findings(comparison, trace)), tone)
}

pub(super) fn section(comparison: &Comparison, gate: Option<&Gate>) -> Section {
    let mut said: Vec<(String, Tone)> = Vec::new();
    said.extend(
        gate.map(|gate| (gate_sentence(gate), if gate.is_tripped() { Tone::Bad } else { Tone::Good })),
    );
    if let Some(own) = &comparison.trial {
        said.push(trial::conclusion(own));
        said.extend(own.entrants.iter().flat_map(trial::problems).map(|problem| (problem, Tone::Bad)));
    }
    let mut summaries: Vec<_> = (1..comparison.traces.len())
        .filter(|_| comparison.basis.has_counts)
        .map(|trace| summary(comparison, trace))
        .collect();
    if summaries.len() == 1 {
        said.append(&mut summaries);
    }
    let mut blocks: Vec<Block> = said.into_iter().map(|(text, tone)| Block::Paragraph(text, tone)).collect();
    blocks.extend(
        (!summaries.is_empty()).then(|| Block::List(summaries.into_iter().map(|(text, _)| text).collect())),
    );
    blocks.extend(comparison.all_warnings().map(|text| warning(format!("warning: {text}"))));
    let mut section = Section::new("verdict", "Verdict", blocks);
    if let Some(Block::Paragraph(text, tone)) = section.blocks.first().cloned() {
        (section.conclusion, section.tone) = (text, tone);
        section.blocks.remove(0);
    }
    section
}
