//! One pass over all rows: labels each, and totals what every cluster holds.

use std::cmp::Reverse;
use std::hash::Hash;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stridescope_store::facts::{AccessType, ArrayKind, Facts, Row, Site};

use super::assign::{Assigner, Outline};
use super::geometry::{CODE, DATA, NO_CODE, Region, TASK_ROWS, TIME};
use super::results::UNCLUSTERED;
use super::sample::Selection;
use super::{Cluster, SourceLine, gather};

/// The rows that one outline took in.
#[derive(Clone)]
struct Tally {
    region: Region,
    kinds: FxHashMap<RowKind, u64>,
}

/// A row's site, array, missed levels and thread.
type RowKind = (u32, Option<u32>, Option<u8>, Option<u32>);

/// The clusters, most rows first, and each row's index among them.
pub(super) fn clusters(
    facts: &Facts,
    rows: &[Row],
    selection: &Selection,
    outlines: &[Outline],
) -> (Vec<Cluster>, Vec<u16>) {
    let assigner = Assigner::new(outlines);
    let blank = || vec![Tally { region: Region::EMPTY, kinds: FxHashMap::default() }; outlines.len()];
    let mut labels = vec![0; rows.len()];
    let tallies = (rows.par_chunks(TASK_ROWS).zip(labels.par_chunks_mut(TASK_ROWS)))
        .fold(blank, |mut tallies, (rows, labels)| {
            for (row, label) in rows.iter().zip(labels) {
                *label = UNCLUSTERED;
                let Some((process, at)) = selection.place(row) else { continue };
                let Some(index) = assigner.outline_of(process, at, row.array) else { continue };
                *label = index as u16;
                let tally = &mut tallies[index];
                tally.region = tally.region.with(at);
                *tally.kinds.entry((row.site, row.array, row.missed_levels, row.thread)).or_default() += 1;
            }
            tallies
        })
        .reduce_with(|mut sums, tallies| {
            for (sum, tally) in sums.iter_mut().zip(tallies) {
                sum.region = sum.region.union(&tally.region);
                tally.kinds.into_iter().for_each(|(kind, rows)| *sum.kinds.entry(kind).or_default() += rows);
            }
            sums
        })
        .unwrap_or_default();

    let mut order: Vec<usize> = (0..tallies.len()).filter(|index| tallies[*index].region.rows > 0).collect();
    order.sort_by_key(|index| Reverse(tallies[*index].region.rows));
    let mut ranks = vec![UNCLUSTERED; outlines.len()];
    order.iter().enumerate().for_each(|(rank, index)| ranks[*index] = rank as u16);
    (labels.par_iter_mut())
        .for_each(|label| *label = *ranks.get(usize::from(*label)).unwrap_or(&UNCLUSTERED));
    (order.par_iter().map(|index| cluster(facts, &outlines[*index], &tallies[*index])).collect(), labels)
}

fn cluster(facts: &Facts, outline: &Outline, tally: &Tally) -> Cluster {
    let rows = tally.region.rows as u64;
    let every = facts.every_of(outline.process).max(1);
    let accesses_in = |rows: u64| rows.saturating_mul(every);
    let sites: Vec<(&Site, u64)> = ranked(tally.kinds.iter().map(|((site, ..), rows)| (*site, *rows)))
        .map(|(site, rows)| (&facts.sites[site as usize], rows))
        .collect();
    let rows_where = |holds: &dyn Fn(&Site) -> bool| -> u64 {
        sites.iter().filter(|(site, _)| holds(site)).map(|(_, rows)| rows).sum()
    };
    let arrays: Vec<(usize, u64)> =
        ranked(tally.kinds.iter().filter_map(|((_, array, ..), rows)| Some(((*array)? as usize, *rows))))
            .filter(|(array, _)| *array < facts.arrays.len())
            .collect();
    let data_names = tally.kinds.iter().filter_map(|((site, array, ..), rows)| {
        let array = Some((*array)? as usize).filter(|array| *array < facts.arrays.len())?;
        Some((facts.array_as(array, facts.sites[*site as usize].variable.as_deref()), *rows))
    });
    let lines = sites.iter().filter_map(|(site, rows)| {
        let location = facts.location_of(site)?;
        Some(((location.file.as_deref()?, location.line?), *rows))
    });
    let missed: Vec<(u8, u64)> =
        ranked(tally.kinds.iter().filter_map(|((_, _, missed, _), rows)| Some(((*missed)?, *rows))))
            .collect();
    let rows_missing = |level: usize| {
        missed.iter().filter(|(levels, _)| usize::from(*levels) > level).map(|(_, rows)| rows).sum()
    };
    let levels = if missed.is_empty() { 0 } else { facts.level_names().len() };
    let stack = arrays.iter().filter(|(array, _)| facts.arrays[*array].kind == ArrayKind::Stack);
    let widest_access = sites.iter().filter_map(|(site, _)| site.size_bytes).max().unwrap_or(1);
    let code = tally.region.spans[CODE];
    Cluster {
        process: outline.process,
        data_names: ranked(data_names).collect(),
        time: tally.region.spans[TIME].range(),
        instructions: (code.last != NO_CODE).then(|| code.range()),
        data: tally.region.spans[DATA].range(),
        bytes: (tally.region.spans[DATA].width() as u64).saturating_add(u64::from(widest_access.max(1)) - 1),
        rows,
        accesses: accesses_in(rows),
        density: outline.density,
        rows_by_type: AccessType::ALL.map(|kind| rows_where(&|site| site.access_type == kind)),
        misses: (0..levels).map(|level| accesses_in(rows_missing(level))).collect(),
        functions: ranked(sites.iter().filter_map(|(site, rows)| Some((facts.function_of(site)?, *rows))))
            .collect(),
        lines: ranked(lines)
            .map(|((file, line), rows)| SourceLine { file: file.to_owned(), line, rows })
            .collect(),
        threads: ranked(tally.kinds.iter().filter_map(|((.., thread), rows)| Some(((*thread)?, *rows))))
            .collect(),
        is_stack: stack.map(|(_, rows)| rows).sum::<u64>() * 2 > rows,
        is_startup: rows_where(&|site| gather::is_startup(facts, site)) * 2 > rows,
        arrays,
    }
}

/// The total of each key, largest first; ties go by key.
pub(super) fn ranked<K: Hash + Ord>(
    counts: impl Iterator<Item = (K, u64)>,
) -> impl Iterator<Item = (K, u64)> {
    let mut totals: FxHashMap<K, u64> = FxHashMap::default();
    counts.for_each(|(key, count)| *totals.entry(key).or_default() += count);
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    totals.into_iter()
}
