//! Clusters and overlaps in the user's words, falling back on addresses.

use stridescope_analyzer::clusters::{Cluster, Overlap};
use stridescope_store::facts::{Facts, TimeUnit, file_name};

use crate::units::{bytes, count, short_array, shortened};

/// A line with less than this part of a cluster's rows is not worth a mention.
const MENTION_DIVISOR: u64 = 20;

/// `multiply matmul.c:14`, in at most `width` characters.
pub(crate) fn code(cluster: &Cluster, width: usize) -> String {
    if cluster.is_startup && cluster.functions.len() > 1 {
        return "start-up".to_owned();
    }
    let names = cluster.functions.iter().map(|(name, rows)| (without_template_arguments(name), *rows));
    let function = |width| leading(names.clone(), width);
    match (function(width), lines(cluster), &cluster.instructions) {
        (Some(name), Some(lines), _) => {
            let room = width.saturating_sub(lines.chars().count() + 1);
            let is_readable = room >= name.chars().count().min(width / 3);
            function(room).filter(|_| is_readable).map_or(name, |name| format!("{name} {lines}"))
        }
        (Some(name), None, _) | (None, Some(name), _) => shortened(&name, width),
        (None, None, Some(instructions)) => format!("{:#x}", instructions.start()),
        (None, None, None) => "unknown code".to_owned(),
    }
}

/// The shortest name that tells one loop from the next.
pub(crate) fn place(cluster: &Cluster, width: usize) -> String {
    lines(cluster).filter(|lines| lines.chars().count() <= width).unwrap_or_else(|| code(cluster, width))
}

/// `2, 3`: those with a part worth mentioning, or their number if the list is long.
pub(crate) fn threads(cluster: &Cluster) -> String {
    const WIDTH: usize = 12;
    let least = cluster.threads.first().map_or(0, |(_, rows)| rows / MENTION_DIVISOR);
    let mut threads: Vec<u32> =
        cluster.threads.iter().filter(|(_, rows)| *rows >= least).map(|(thread, _)| *thread).collect();
    threads.sort_unstable();
    let list = stridescope_analyzer::threads::numbered(threads.iter().copied());
    if list.len() > WIDTH { format!("{} threads", threads.len()) } else { list }
}

/// `heat.c:14`, or `heat.c:14-16` where the lines that matter lie close together.
fn lines(cluster: &Cluster) -> Option<String> {
    let top = cluster.lines.first()?;
    let in_file = cluster.lines.iter().filter(|at| at.file == top.file);
    if in_file.map(|at| at.rows).sum::<u64>() * 2 < cluster.rows {
        return None;
    }
    let near = cluster.lines.iter().filter(|at| {
        at.file == top.file && at.line.abs_diff(top.line) < 20 && at.rows >= cluster.rows / MENTION_DIVISOR
    });
    let (first, last) =
        near.fold((top.line, top.line), |(first, last), at| (first.min(at.line), last.max(at.line)));
    let file = file_name(&top.file);
    Some(if first == last { format!("{file}:{first}") } else { format!("{file}:{first}-{last}") })
}

/// `std::vector<int>::push_back` becomes `std::vector::push_back`. Rust's `<T as Trait>::f` stays.
pub(crate) fn without_template_arguments(function: &str) -> String {
    if function.starts_with('<') {
        return function.to_owned();
    }
    let (mut short, mut depth) = (String::new(), 0usize);
    for c in function.chars() {
        let is_operator = depth == 0 && short.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match c {
            '<' if !is_operator => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(c),
            _ => {}
        }
    }
    short
}

pub(crate) fn data(cluster: &Cluster, width: usize) -> String {
    let named_rows: u64 = cluster.arrays.iter().map(|(_, rows)| rows).sum();
    leading(cluster.data_names.iter().cloned(), usize::MAX)
        .map(|name| short_array(&name, width))
        .filter(|_| named_rows * 2 >= cluster.rows)
        .unwrap_or_else(|| format!("{:#x}", cluster.data.start()))
}

/// Whether a range is mostly other arrays, or the gaps between them.
fn reaches_beyond(range_bytes: u64, array_bytes: u64) -> bool {
    const FAR: u64 = 4;
    range_bytes / FAR > array_bytes
}

/// A range that reaches far beyond its arrays would be taken for their size.
fn extent(range_bytes: u64, array_bytes: u64) -> String {
    if reaches_beyond(range_bytes, array_bytes) { "scattered".to_owned() } else { bytes(range_bytes) }
}

pub(crate) fn range(facts: &Facts, cluster: &Cluster) -> String {
    let sizes = cluster.arrays.iter().map(|(array, _)| facts.arrays[*array].bytes);
    match cluster.arrays.len() {
        0 | 1 => bytes(cluster.bytes),
        // The loader touches a little of every mapping.
        _ if cluster.is_startup => extent(cluster.bytes, 0),
        _ => extent(cluster.bytes, sizes.fold(0, u64::saturating_add)),
    }
}

pub(crate) fn shared_size(facts: &Facts, overlap: &Overlap) -> String {
    extent(overlap.shared_bytes, overlap.array.map_or(u64::MAX, |array| facts.arrays[array].bytes))
}

pub(crate) fn shared_data(facts: &Facts, overlap: &Overlap, width: usize) -> String {
    match overlap.array {
        Some(array) => {
            let array = &facts.arrays[array];
            let others = if reaches_beyond(overlap.shared_bytes, array.bytes) { " etc." } else { "" };
            short_array(&array.name, width.saturating_sub(others.len()).max(4)) + others
        }
        None => format!("{:#x}", overlap.data.start()),
    }
}

/// The first name, with a count of the others that it takes to reach 90% of the rows: `grid +2`.
fn leading(names: impl Iterator<Item = (String, u64)>, width: usize) -> Option<String> {
    let names: Vec<(String, u64)> = names.collect();
    let mut left: u64 = names.iter().map(|(_, rows)| rows).sum();
    let negligible = left / 10;
    let others = names.iter().position(|(_, rows)| {
        left -= rows;
        left <= negligible
    })?;
    let others = if others == 0 { String::new() } else { format!(" +{others}") };
    Some(shortened(&names[0].0, width.saturating_sub(others.len()).max(4)) + &others)
}

/// `1.2 M accesses` or `3.4 ms`.
pub(crate) fn duration(facts: &Facts, time: u64) -> String {
    match facts.run.time_unit {
        TimeUnit::Accesses => format!("{} accesses", count(time)),
        TimeUnit::Nanoseconds => format!("{:.1?}", std::time::Duration::from_nanos(time)),
    }
}

/// The nearest cache level that still holds the data at its next use.
pub(crate) fn still_in(facts: &Facts, overlap: &Overlap) -> String {
    let mut levels = facts.level_names().into_iter().zip(&overlap.fits);
    match levels.find(|(_, fits)| **fits) {
        Some((level, _)) => level,
        None if overlap.fits.is_empty() => "?".to_owned(),
        None => "no cache".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn template_arguments_go_and_other_angle_brackets_stay() {
        for (name, short) in [
            ("std::vector<std::pair<int, int> >::push_back", "std::vector::push_back"),
            ("Matrix<double>::operator<<", "Matrix::operator<<"),
            ("Draw::operator()<Engine<53> >", "Draw::operator()"),
            ("<Grid as Step>::step", "<Grid as Step>::step"),
        ] {
            assert_eq!(without_template_arguments(name), short);
        }
    }

    #[test]
    fn a_range_far_wider_than_its_array_has_no_size() {
        assert_eq!(
            [3 << 10, 5 << 10].map(|range| extent(range, 1 << 10)),
            [bytes(3 << 10), "scattered".into()]
        );
    }

    #[test]
    fn a_name_counts_the_others_that_matter() {
        let names = |rows: &[u64]| leading(rows.iter().map(|rows| ("grid".to_owned(), *rows)), 20);
        assert_eq!(names(&[95, 5]).unwrap(), "grid");
        assert_eq!(names(&[50, 25, 20, 5]).unwrap(), "grid +2");
        assert_eq!(names(&[]), None);
    }
}
