//! Applies the filter, and draws the bounded sample that the methods look at.

use std::collections::BTreeMap;

use rayon::prelude::*;
use stridescope_program::function_pattern::{FunctionPattern, Language};
use stridescope_store::facts::{Facts, Row, Site};

use super::Filter;
use super::geometry::{NO_ARRAY, NO_CODE, Point, TASK_ROWS, TIME};

/// A filter, with its conditions on sites worked out once.
pub(crate) struct Selection<'a> {
    filter: &'a Filter,
    /// The process and code position of each site that passes.
    sites: Vec<Option<(u32, u64)>>,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(facts: &Facts, filter: &'a Filter) -> Self {
        let glob = filter.function.as_deref().map(FunctionPattern::new);
        let passes = |site: &Site| {
            (filter.access_types.is_empty() || filter.access_types.contains(&site.access_type))
                && (filter.ranks.is_empty()
                    || facts
                        .processes
                        .get(site.process)
                        .and_then(|process| process.rank)
                        .is_some_and(|rank| filter.ranks.contains(&rank)))
                && glob.as_ref().is_none_or(|glob| is_in_function(facts, site, glob))
        };
        let place = |site: &Site| (site.process as u32, site.instruction_address.unwrap_or(NO_CODE));
        Self { filter, sites: facts.sites.par_iter().map(|site| passes(site).then(|| place(site))).collect() }
    }

    /// Whether a site passes the conditions on functions and types.
    pub(crate) fn has_site(&self, site: usize) -> bool {
        self.sites[site].is_some()
    }

    /// The process and position of a row that passes.
    #[inline]
    pub(crate) fn place(&self, row: &Row) -> Option<(usize, [u64; 3])> {
        let Filter { time, threads, .. } = self.filter;
        let (process, code) = (*self.sites.get(row.site as usize)?)?;
        let passes = time.as_ref().is_none_or(|time| time.contains(&row.time))
            && (threads.is_empty() || row.thread.is_some_and(|thread| threads.contains(&thread)));
        passes.then_some((process as usize, [row.time, code, row.data_address]))
    }
}

fn is_in_function(facts: &Facts, site: &Site, glob: &FunctionPattern) -> bool {
    let frames = std::iter::successors(facts.location_of(site), |frame| {
        frame.inlined_at.map(|caller| &facts.locations[caller])
    });
    let language = facts
        .location_of(site)
        .and_then(|at| at.file.as_deref())
        .map_or(Language::Other, Language::of_source);
    let matches = |name: &str| glob.accepts(name, language);
    frames.filter_map(|frame| frame.function.as_deref()).any(matches)
        || facts.function_of(site).is_some_and(|name| matches(&name))
}

pub(crate) struct Sample {
    /// Ascending positions among the rows.
    pub positions: Vec<usize>,
    pub selected_rows: usize,
}

impl Sample {
    /// About `size` of the selected rows. A hash of the position picks them: a fixed step would alias.
    pub(crate) fn draw(rows: &[Row], selection: &Selection, size: usize) -> Self {
        let selected_rows = if *selection.filter == Filter::default() {
            rows.len()
        } else {
            rows.par_iter().filter(|row| selection.place(row).is_some()).count()
        };
        let threshold = (size as f64 / selected_rows.max(1) as f64 * u64::MAX as f64) as u64;
        let chunks: Vec<Vec<usize>> = (rows.par_chunks(TASK_ROWS).enumerate())
            .map(|(chunk, rows)| {
                ((chunk * TASK_ROWS..).zip(rows))
                    .filter(|(position, row)| hash(*position) <= threshold && selection.place(row).is_some())
                    .map(|(position, _)| position)
                    .collect()
            })
            .collect();
        Self { positions: chunks.concat(), selected_rows }
    }

    /// Each process's points, in order of time.
    pub(super) fn points_by_process(&self, rows: &[Row], selection: &Selection) -> Vec<(usize, Vec<Point>)> {
        let process_of = |position: usize| selection.place(&rows[position]).map(|(process, _)| process);
        let processes: Vec<_> = self.positions.par_iter().map(|position| process_of(*position)).collect();
        let mut positions_by_process: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        let mut positions = self.positions.iter();
        for run in processes.chunk_by(|a, b| a == b) {
            let positions = positions.by_ref().take(run.len());
            positions_by_process.entry(run[0].unwrap_or_default()).or_default().extend(positions);
        }
        let point_of = |position: &usize| {
            let row = &rows[*position];
            let (_, at) = selection.place(row).unwrap_or_default();
            Point { at, site: row.site, array: row.array.unwrap_or(NO_ARRAY) }
        };
        (positions_by_process.into_par_iter())
            .map(|(process, positions)| {
                let mut points: Vec<Point> = positions.par_iter().map(point_of).collect();
                if !points.is_sorted_by_key(|point| point.at[TIME]) {
                    points.par_sort_by_key(|point| point.at[TIME]);
                }
                (process, points)
            })
            .collect()
    }
}

/// Two rounds of multiply and shift, with SplitMix64's constants.
pub(crate) fn hash(position: usize) -> u64 {
    let mixed = (position as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}
