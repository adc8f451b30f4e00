//! What the window says about rows, times and selections.

use std::ops::RangeInclusive;

use stridescope_analyzer::advice::Scope;
use stridescope_analyzer::explore::Subject;
use stridescope_store::facts::{AccessType, Facts, Row, Site, TimeUnit};

use super::session::Session;
use crate::clusters::names;
use crate::units::{bytes, percent, short_array, shortened};
use crate::wording;

pub(super) const NAME_WIDTH: usize = 60;

pub(super) fn plural(kind: AccessType) -> &'static str {
    match kind {
        AccessType::Load => "Loads",
        AccessType::Store => "Stores",
        AccessType::Modify => "Modifies",
    }
}

/// `1,234,567`.
pub(super) fn exact(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub(super) fn timestamp(facts: &Facts, time: u64) -> String {
    match facts.run.time_unit {
        TimeUnit::Accesses => format!("access {}", exact(time)),
        TimeUnit::Nanoseconds => format!("{} ns", exact(time)),
    }
}

/// A time on an axis, with as many decimals as tell it from the one that is `step` further.
pub(super) fn time_tick(facts: &Facts, time: f64, step: f64, longest: f64) -> String {
    let units = match facts.run.time_unit {
        TimeUnit::Accesses => ["", " K", " M", " G"],
        TimeUnit::Nanoseconds => [" ns", " µs", " ms", " s"],
    };
    let unit = ((longest.max(1.0).log10() / 3.0) as usize).min(units.len() - 1);
    let scale = 1000f64.powi(unit as i32);
    match (scale / step).log10().ceil().max(0.0) as usize {
        decimals @ ..=3 if time > 0.0 => format!("{:.decimals$}{}", time / scale, units[unit]),
        _ => exact(time as u64) + units[0],
    }
}

pub(super) fn time_title(facts: &Facts) -> &'static str {
    match (facts.run.time_unit, facts.processes.len()) {
        (TimeUnit::Nanoseconds, _) => "time",
        (TimeUnit::Accesses, ..=1) => "time, in accesses",
        (TimeUnit::Accesses, _) => "time, in accesses of each process",
    }
}

/// The site's line, or else its function.
pub(super) fn subject_of(facts: &Facts, site: &Site) -> Option<Subject> {
    let line = facts.location_of(site).and_then(|at| Some(Subject::Line(at.file.clone()?, at.line?)));
    line.or_else(|| facts.function_of(site).map(Subject::Function))
}

/// Everything that is known about one access, a line each.
pub(super) fn access(facts: &Facts, row: &Row) -> Vec<String> {
    let site = &facts.sites[row.site as usize];
    let size = site.size_bytes.map_or(String::new(), |bytes| format!(" of {bytes} bytes"));
    let array = row.array.map(|array| array as usize).map(|index| {
        let array = &facts.arrays[index];
        let offset = row.data_address.checked_sub(array.first_address).filter(|_| array.blocks == 1);
        short_array(&facts.array_as(index, site.variable.as_deref()), NAME_WIDTH)
            + &offset.map_or(String::new(), |offset| format!(", byte {}", exact(offset)))
    });
    let place = facts.location_of(site).and_then(|at| Some(wording::place(at.file.as_ref()?, at.line?)));
    let function = facts.function_of(site).map(|name| shortened(&name, NAME_WIDTH));
    let code = [function, place, site.instruction_address.map(|address| format!("at {address:#x}"))];
    let outcome = row.missed_levels.filter(|_| facts.run.cache.is_some()).map(|missed| {
        let levels = facts.level_names();
        match usize::from(missed).min(levels.len()) {
            0 => format!("hit in {}", levels[0]),
            missed => format!("missed {}", levels[..missed].join(" and ")),
        }
    });
    let process =
        (facts.processes.len() > 1).then(|| format!("process {}", facts.processes[site.process].id));
    let when =
        [Some(timestamp(facts, row.time)), row.thread.map(|number| format!("thread {number}")), process];
    let joined =
        |parts: [Option<String>; 3], with| parts.into_iter().flatten().collect::<Vec<_>>().join(with);
    let kind = if site.lacks_type { "access" } else { site.access_type.name() };
    let first = format!("{kind}{size} at {:#x}", row.data_address);
    let served = [
        outcome,
        row.served_by.map(|level| format!("served by {}", level.name())),
        row.latency_cycles.map(|cycles| format!("{cycles} cycles")),
    ];
    let lines =
        [Some(first), array, Some(joined(code, " ")), Some(joined(when, ", ")), Some(joined(served, ", "))];
    lines.into_iter().flatten().filter(|line| !line.is_empty()).collect()
}

pub(super) fn subject(session: &Session, subject: &Subject) -> Option<String> {
    let facts = session.facts();
    Some(match subject {
        Subject::Finding(index) => {
            let finding = session.findings().nth(*index)?;
            format!(
                "finding {}, {} at {}",
                index + 1,
                finding.kind.name(),
                crate::advice::short_place(&finding.place)
            )
        }
        Subject::Loop(index) => {
            let own = session.advice.latest()?.breakdown.loops.get(*index)?;
            let kind = if own.scope == Scope::Kernel { "the" } else { own.scope.name() };
            format!("{kind} {}", shortened(&crate::breakdown::words::name(own), NAME_WIDTH))
        }
        Subject::Cluster(index) => {
            let cluster = session.clusters()?.clusters.get(*index)?;
            format!(
                "cluster {index}, {} on {}",
                names::code(cluster, NAME_WIDTH),
                names::data(cluster, NAME_WIDTH)
            )
        }
        Subject::Overlap(index) => {
            format!(
                "overlap on {}",
                names::shared_data(facts, session.clusters()?.overlaps.get(*index)?, NAME_WIDTH)
            )
        }
        Subject::Line(file, number) => format!("line {}", wording::place(file, *number)),
        Subject::Function(name) => format!("function {}", shortened(name, NAME_WIDTH)),
        Subject::Array(array) => format!("array {}", short_array(&facts.arrays[*array].name, NAME_WIDTH)),
    })
}

/// All that a plot knows about a cluster or an overlap, a line each.
pub(super) fn details(session: &Session, about: &Subject) -> Vec<String> {
    let (facts, mut lines) = (session.facts(), Vec::from_iter(subject(session, about)));
    let range = |range: &RangeInclusive<u64>| format!("{:#x} to {:#x}", range.start(), range.end());
    match (about, session.clusters()) {
        (Subject::Cluster(index), Some(all)) => {
            let cluster = &all.clusters[*index];
            let misses = facts.level_names().into_iter().zip(&cluster.misses);
            let misses = misses
                .map(|(level, misses)| format!(", {level} {} missed", percent(*misses, cluster.accesses)));
            lines.push(format!("{} rows{}", exact(cluster.rows), misses.collect::<String>()));
            lines.push(format!("data {}, {}", range(&cluster.data), names::range(facts, cluster)));
            lines.extend(cluster.instructions.as_ref().map(|code| format!("instructions {}", range(code))));
            lines.push(format!(
                "from {} to {}",
                timestamp(facts, *cluster.time.start()),
                timestamp(facts, *cluster.time.end())
            ));
        }
        (Subject::Overlap(index), Some(all)) => {
            let overlap = &all.overlaps[*index];
            lines.push(format!(
                "{} shared by {}",
                names::shared_size(facts, overlap),
                crate::clusters::users(all, overlap)
            ));
            lines.push(format!("data {}", range(&overlap.data)));
            let (distance, between) =
                (names::duration(facts, overlap.distance), bytes(overlap.bytes_between));
            lines.push(format!("used again after {distance}, with {between} touched between"));
        }
        _ => {}
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_ticks_differ_at_every_zoom() {
        let tick = |time, step| time_tick(&Facts::default(), time, step, 1.7e8);
        assert_eq!([tick(0.0, 2e7), tick(4e7, 2e7), tick(4.05e7, 5e5)], ["0", "40 M", "40.5 M"]);
        assert_eq!(tick(40_500_020.0, 20.0), "40,500,020");
    }
}
