//! The counts by source line in Cachegrind's format, for `cg_annotate` and KCachegrind.

use std::collections::BTreeMap;
use std::io::Write;

use stridescope_store::TraceFile;
use stridescope_store::facts::{AccessType, Facts, ServedBy, Site};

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
    // A timer's time comes first, and belongs also to instructions that access nothing.
    let time_name = facts.run.times().map(|_| "Ns");
    let names: Vec<&str> =
        time_name.into_iter().chain(events.iter().map(|(name, _)| name.as_str())).collect();
    let of_sites = facts.sites.iter().map(|site| {
        let counts = time_name.map(|_| 0).into_iter().chain(events.iter().map(|(_, count)| count(site)));
        (site.location, site.module, counts.collect())
    });
    let of_timer = facts.timing.code.iter().map(|time| (time.location, time.module, vec![time.nanoseconds]));
    let (mut by_line, mut totals) = (BTreeMap::new(), vec![0u64; names.len()]);
    for (location, module, counts) in of_timer.chain(of_sites) {
        let at = location.map(|index| &facts.locations[index]);
        let (path, line) = at.map_or((None, None), |at| (at.file.as_deref(), at.line));
        let place =
            (path.unwrap_or(UNKNOWN), facts.function_at(location, module).unwrap_or_else(|| UNKNOWN.into()));
        for sums in
            [by_line.entry((place, line.unwrap_or(0))).or_insert_with(|| vec![0; names.len()]), &mut totals]
        {
            sums.iter_mut().zip(&counts).for_each(|(sum, count)| *sum = sum.saturating_add(*count));
        }
    }

    match &facts.run.cache {
        Some(cache) => writeln!(out, "desc: Caches: {cache}")?,
        None => writeln!(out, "desc: Counts: samples, from {}", printable(&facts.run.source))?,
    }
    let command = Some(facts.run.command.join(" ")).filter(|command| !command.is_empty());
    writeln!(out, "cmd: {}", printable(command.as_deref().unwrap_or(UNKNOWN)))?;
    writeln!(out, "events: {}", names.join(" "))?;
    let mut last_place = None;
    for ((place, line), counts) in &by_line {
        if last_place.replace(place) != Some(place) {
            writeln!(out, "fl={}\nfn={}", printable(place.0), printable(&place.1))?;
        }
        writeln!(out, "{line} {}", joined(counts))?;
    }
    Ok(writeln!(out, "summary: {}", joined(&totals))?)
}
