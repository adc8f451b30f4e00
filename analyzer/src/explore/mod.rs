//! What an interactive view needs: folded axes, a plot's bins, flat profiles, and what a selection covers.

mod axis;
mod colouring;
mod density;
mod highlight;
mod listing;
mod stretches;
mod tables;

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;
use stridescope_store::TraceFile;
use stridescope_store::facts::{Facts, Row};

pub use axis::{Axis, Band, Fold, Link};
pub use colouring::Colouring;
pub use density::{Bin, Density, Plane, Query, Spot};
pub use highlight::{Highlight, Subject, ends_of};
pub use listing::{CodeLine, Listing, SourceFile, SourceLine, Usage};
pub use tables::Tables;

use crate::advice::{Finding, Kind, Sketch};
use crate::clusters::{self, Cluster};
use colouring::Categories;

/// Rows that share one entry of the index by time.
const CHUNK_ROWS: usize = 4096;
/// About one run for each column of a plot.
const PREVIEW_RUNS: u64 = 512;
const PREVIEW_RUN_ROWS: u64 = 200;

/// A trace's rows, placed on three axes that each run from 0 to 1.
pub struct Explorer {
    rows: Vec<Row>,
    data: Axis,
    code: Axis,
    time: RangeInclusive<u64>,
    /// For each row.
    data_positions: Vec<f64>,
    /// For each site.
    code_spans: Vec<[f64; 2]>,
    /// The earliest and latest time in each chunk.
    chunk_times: Vec<(u64, u64)>,
    categories: Categories,
}

impl Explorer {
    /// Reads all rows, and counts them in `rows_read` meanwhile. With a rank, only its rows are kept, so that the
    /// axes show its address space alone.
    pub fn load(file: &TraceFile, rank: Option<u32>, rows_read: &AtomicU64) -> Result<Self, clusters::Error> {
        let load = || Ok(Self::of_rank(file.facts(), clusters::load_counting(file, rows_read)?, rank));
        // In the common pool, a plot's bins would wait until the last row is read.
        rayon::ThreadPoolBuilder::new().build().map_or_else(|_| load(), |pool| pool.install(load))
    }

    /// Whether the file is large enough for [`Self::preview`] to come much sooner than [`Self::load`].
    pub fn is_worth_a_preview(file: &TraceFile) -> bool {
        file.row_count() > 4 * PREVIEW_RUNS * PREVIEW_RUN_ROWS
    }

    /// As [`Self::load`], from short runs of rows all through the file.
    pub fn preview(file: &TraceFile, rank: Option<u32>) -> Result<Self, clusters::Error> {
        let run = |index: u64| {
            let (start, mut rows) = (file.row_count() / PREVIEW_RUNS * index, Vec::new());
            file.for_each_row(start..start + PREVIEW_RUN_ROWS, |row| rows.push(row)).map(|()| rows)
        };
        let runs: Vec<Vec<Row>> = (0..PREVIEW_RUNS).into_par_iter().map(run).collect::<Result<_, _>>()?;
        Ok(Self::of_rank(file.facts(), runs.concat(), rank))
    }

    fn of_rank(facts: &Facts, mut rows: Vec<Row>, rank: Option<u32>) -> Self {
        if rank.is_some() {
            rows.retain(|row| facts.processes[facts.sites[row.site as usize].process].rank == rank);
            rows.shrink_to_fit();
        }
        Self::new(facts, rows)
    }

    pub(crate) fn new(facts: &Facts, rows: Vec<Row>) -> Self {
        let site_rows = rows_by_site(facts, &rows);
        let (data, (code, categories)) = rayon::join(
            || stretches::data_axis(facts, &rows),
            || (stretches::code_axis(facts, &site_rows), Categories::new(facts, &rows, &site_rows)),
        );
        let processes: Vec<usize> = facts.sites.iter().map(|site| site.process).collect();
        let position = |row: &Row| data.span_of(processes[row.site as usize], row.data_address)[0];
        let times = |chunk: &[Row]| {
            chunk.iter().fold((u64::MAX, 0), |(first, last), row| (first.min(row.time), last.max(row.time)))
        };
        let chunk_times: Vec<(u64, u64)> = rows.par_chunks(CHUNK_ROWS).map(times).collect();
        let first = chunk_times.iter().map(|times| times.0).min().unwrap_or(0);
        Self {
            time: first..=chunk_times.iter().map(|times| times.1).max().unwrap_or(0),
            data_positions: rows.par_iter().map(position).collect(),
            code_spans: (facts.sites.iter())
                .map(|site| code.span_of(site.process, site.instruction_address.unwrap_or(0)))
                .collect(),
            rows,
            data,
            code,
            chunk_times,
            categories,
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn data_axis(&self) -> &Axis {
        &self.data
    }

    /// Empty where the trace has no instruction addresses.
    pub fn code_axis(&self) -> &Axis {
        &self.code
    }

    pub fn times(&self) -> RangeInclusive<u64> {
        self.time.clone()
    }

    /// The length of the time axis.
    pub fn duration(&self) -> f64 {
        (self.time.end() - self.time.start()).max(1) as f64
    }

    pub fn time_position(&self, time: u64) -> f64 {
        (time as i128 - *self.time.start() as i128) as f64 / self.duration()
    }

    pub fn time_at(&self, position: f64) -> u64 {
        let offset = (position.clamp(0.0, 1.0) * self.duration()).round() as u64;
        self.time.start().saturating_add(offset).min(*self.time.end())
    }

    /// The cluster's extent in time, code and data.
    pub fn cluster_box(&self, cluster: &Cluster) -> [[f64; 2]; 3] {
        [
            [cluster.time.start(), cluster.time.end()].map(|time| self.time_position(*time)),
            (cluster.instructions.as_ref()).map_or([0.0, 1.0], |code| self.code.span(cluster.process, code)),
            self.data.span(cluster.process, &cluster.data),
        ]
    }

    /// The finding's own sketch. An irregular access has no order to derive one from, so its rows are drawn.
    pub fn sketch(&self, facts: &Facts, finding: &Finding) -> Option<Sketch> {
        if finding.kind != Kind::Irregular {
            return finding.sketch.clone();
        }
        let is_own = |row: &&Row| {
            facts.sites[row.site as usize].instruction_address == finding.place.instruction_address
        };
        Sketch::of_stored(self.rows.iter().filter(is_own).map(|row| row.data_address))
    }
}

fn rows_by_site(facts: &Facts, rows: &[Row]) -> Vec<u64> {
    let mut counts = vec![0; facts.sites.len()];
    rows.iter().for_each(|row| counts[row.site as usize] += 1);
    counts
}

/// The function whose machine code holds a frame, however deeply that was inlined.
fn outermost_function(facts: &Facts, location: Option<usize>) -> Option<&str> {
    let frames = std::iter::successors(location, |frame| facts.locations[*frame].inlined_at);
    frames.filter_map(|frame| facts.locations[frame].function.as_deref()).last()
}

#[cfg(test)]
mod tests;
