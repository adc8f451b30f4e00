//! Clusters and overlaps in the user's words, falling back on addresses.

use stridescope_analyzer::clusters::{Cluster, Overlap};
use stridescope_tracer::facts::{Facts, TimeUnit, file_name};

use crate::units::{count, shortened};

/// A line or name with less than this part of a cluster's rows is not worth a mention.
const MENTION_DIVISOR: u64 = 20;

/// `multiply matmul.c:14`, in at most `width` characters.
pub(super) fn code(cluster: &Cluster, width: usize) -> String {
    let lines = lines(cluster).map(|lines| shortened(&lines, width * 2 / 3));
    let room = width - lines.as_ref().map_or(0, |lines| lines.chars().count() + 1);
    let functions = cluster.functions.iter().map(|(name, rows)| (without_parameters(name), *rows));
    match (leading(functions, cluster.rows, room), lines, &cluster.instructions) {
        (Some(function), Some(lines), _) => format!("{function} {lines}"),
        (Some(name), None, _) | (None, Some(name), _) => name,
        (None, None, Some(instructions)) => format!("{:#x}", instructions.start()),
        (None, None, None) => "unknown code".to_owned(),
    }
}

/// The shortest name that tells one loop from the next.
pub(super) fn place(cluster: &Cluster, width: usize) -> String {
    lines(cluster).map_or_else(|| code(cluster, width), |lines| shortened(&lines, width))
}

/// `heat.c:14`, or `heat.c:14-16` where the lines that matter lie close together.
fn lines(cluster: &Cluster) -> Option<String> {
    let top = cluster.lines.first()?;
    let near = cluster.lines.iter().filter(|at| {
        at.file == top.file && at.line.abs_diff(top.line) < 20 && at.rows >= cluster.rows / MENTION_DIVISOR
    });
    let (first, last) =
        near.fold((top.line, top.line), |(first, last), at| (first.min(at.line), last.max(at.line)));
    let file = file_name(&top.file);
    Some(if first == last { format!("{file}:{first}") } else { format!("{file}:{first}-{last}") })
}

fn without_parameters(function: &str) -> &str {
    match function.split_once('(') {
        Some((name, _)) if !name.is_empty() && !name.ends_with("operator") && !name.ends_with("::") => name,
        _ => function,
    }
}

pub(super) fn data(facts: &Facts, cluster: &Cluster, width: usize) -> String {
    let arrays = cluster.arrays.iter().map(|(array, rows)| (facts.arrays[*array].name.as_str(), *rows));
    leading(arrays, cluster.rows, width).unwrap_or_else(|| format!("{:#x}", cluster.data.start()))
}

pub(super) fn shared_data(facts: &Facts, overlap: &Overlap, width: usize) -> String {
    match overlap.array {
        Some(array) => shortened(&facts.arrays[array].name, width),
        None => format!("{:#x}", overlap.data.start()),
    }
}

/// The first name, with a count of the others that matter: `grid +2`.
fn leading<'a>(mut names: impl Iterator<Item = (&'a str, u64)>, rows: u64, width: usize) -> Option<String> {
    let (first, _) = names.next()?;
    let others = match names.filter(|(_, part)| *part >= rows / MENTION_DIVISOR).count() {
        0 => String::new(),
        others => format!(" +{others}"),
    };
    Some(shortened(first, width.saturating_sub(others.len()).max(4)) + &others)
}

/// `1.2 M accesses` or `3.4 ms`.
pub(super) fn duration(facts: &Facts, time: u64) -> String {
    match facts.run.time_unit {
        TimeUnit::Accesses => format!("{} accesses", count(time)),
        TimeUnit::Nanoseconds => format!("{:.1?}", std::time::Duration::from_nanos(time)),
    }
}

/// The nearest cache level that still holds the data at its next use.
pub(super) fn still_in(facts: &Facts, overlap: &Overlap) -> String {
    let mut levels = facts.level_names().into_iter().zip(&overlap.fits);
    match levels.find(|(_, fits)| **fits) {
        Some((level, _)) => level,
        None if overlap.fits.is_empty() => "?".to_owned(),
        None => "no cache".to_owned(),
    }
}
