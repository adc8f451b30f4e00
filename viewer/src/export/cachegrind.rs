//! The counts by source line in Cachegrind's format, for `cg_annotate` and KCachegrind.

use std::collections::BTreeMap;
use std::io::Write;

use stridescope_tracer::facts::{AccessType, Facts, ServedBy, Site};
use stridescope_tracer::store::TraceFile;

use super::ExportError;
use crate::units::printable;

const UNKNOWN: &str = "???";

/// A column: its name, and a site's count in it.
type Event = (String, Box<dyn Fn(&Site) -> u64>);

fn event(name: impl Into<String>, count: impl Fn(&Site) -> u64 + 'static) -> Event {
    (name.into(), Box::new(count))
}

/// The names are Cachegrind's where it has one, and as there a modify is a read.
fn events(facts: &Facts) -> Vec<Event> {
    let levels = facts.level_names().len();
    let mut events = vec![event("Acc", |site| site.accesses)];
    for (letter, is_store) in [('r', false), ('w', true)] {
        let is_counted = move |site: &Site| {
            u64::from(!site.lacks_type && (site.access_type == AccessType::Store) == is_store)
        };
        events.push(event(format!("D{letter}"), move |site| is_counted(site) * site.accesses));
        for level in 0..levels {
            let name = if level > 0 && level + 1 == levels { "L".into() } else { (level + 1).to_string() };
            events
                .push(event(format!("D{name}m{letter}"), move |site| is_counted(site) * site.misses[level]));
        }
    }
    if levels > 0 {
        events.push(event("TLBm", |site| site.tlb_misses));
    }
    let level = |&level: &ServedBy| {
        event(level.name().replace('-', ""), move |site| site.measured.samples_served_by(level))
    };
    let measured = [event("Latency", |site| site.measured.latency_cycles)]
        .into_iter()
        .chain(ServedBy::ALL.iter().map(level));
    events.extend(measured.filter(|(_, count)| facts.sites.iter().any(|site| count(site) > 0)));
    events
}

fn joined(counts: &[u64]) -> String {
    counts.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")
}

pub(super) fn write(file: &TraceFile, out: &mut dyn Write) -> Result<(), ExportError> {
    let (facts, events) = (file.facts(), events(file.facts()));
    let (mut by_line, mut totals) = (BTreeMap::new(), vec![0u64; events.len()]);
    for site in &facts.sites {
        let (path, line) = facts.location_of(site).map_or((None, None), |at| (at.file.as_deref(), at.line));
        let place = (path.unwrap_or(UNKNOWN), facts.function_of(site).unwrap_or_else(|| UNKNOWN.into()));
        let counts = by_line.entry((place, line.unwrap_or(0))).or_insert_with(|| vec![0u64; events.len()]);
        for sums in [counts, &mut totals] {
            sums.iter_mut().zip(&events).for_each(|(sum, (_, count))| *sum = sum.saturating_add(count(site)));
        }
    }

    match &facts.run.cache {
        Some(cache) => writeln!(out, "desc: Caches: {cache}")?,
        None => writeln!(out, "desc: Counts: samples, from {}", printable(&facts.run.source))?,
    }
    let command = Some(facts.run.command.join(" ")).filter(|command| !command.is_empty());
    writeln!(out, "cmd: {}", printable(command.as_deref().unwrap_or(UNKNOWN)))?;
    writeln!(out, "events: {}", events.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" "))?;
    let mut last_place = None;
    for ((place, line), counts) in &by_line {
        if last_place.replace(place) != Some(place) {
            writeln!(out, "fl={}\nfn={}", printable(place.0), printable(&place.1))?;
        }
        writeln!(out, "{line} {}", joined(counts))?;
    }
    Ok(writeln!(out, "summary: {}", joined(&totals))?)
}
