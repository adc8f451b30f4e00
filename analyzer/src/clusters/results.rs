//! What both methods return.

use std::ops::RangeInclusive;

use super::Method;

/// The label of a row outside every cluster.
pub(super) const UNCLUSTERED: u16 = u16::MAX;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Clustering {
    pub method: Method,
    pub trace_rows: u64,
    /// The rows that passed the filter.
    pub selected_rows: u64,
    /// Most rows first.
    pub clusters: Vec<Cluster>,
    /// How many smaller clusters fell beyond the limit.
    pub omitted: usize,
    /// Most at stake first.
    pub overlaps: Vec<Overlap>,
    pub(super) labels: Vec<u16>,
}

impl Clustering {
    /// The index of the cluster that holds the row at `position`.
    pub fn cluster_of(&self, position: usize) -> Option<usize> {
        self.labels.get(position).filter(|label| **label != UNCLUSTERED).map(|label| usize::from(*label))
    }

    pub fn clustered_rows(&self) -> u64 {
        self.clusters.iter().map(|cluster| cluster.rows).sum()
    }
}

/// A box in one process. Each range ends at the cluster's outermost rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Cluster {
    /// Index into the trace's processes.
    pub process: usize,
    pub time: RangeInclusive<u64>,
    /// Absent where the trace has no instruction addresses.
    pub instructions: Option<RangeInclusive<u64>>,
    pub data: RangeInclusive<u64>,
    /// The size of the data range, to the end of its last access.
    pub bytes: u64,
    pub rows: u64,
    /// Estimated from the rows.
    pub accesses: u64,
    /// How many times denser than its process's background it is.
    pub density: f64,
    /// Rows of each type, in the order of `AccessType::ALL`.
    pub rows_by_type: [u64; 3],
    /// Estimated from the rows, per cache level; empty where they carry no misses.
    pub misses: Vec<u64>,
    /// Names and their rows, most first.
    pub functions: Vec<(String, u64)>,
    /// Most rows first.
    pub lines: Vec<SourceLine>,
    /// Indexes into the trace's arrays and their rows, most first.
    pub arrays: Vec<(usize, u64)>,
    /// What its code calls them, with the rows of each name, most first.
    pub data_names: Vec<(String, u64)>,
    /// Threads and their rows, most first; empty where the rows name none.
    pub threads: Vec<(u32, u64)>,
    /// Most rows lie on a stack.
    pub is_stack: bool,
    /// Most rows come from the dynamic loader.
    pub is_startup: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub rows: u64,
}

/// Data that two or more ranges of code touch.
#[derive(Debug, Clone, PartialEq)]
pub struct Overlap {
    pub data: RangeInclusive<u64>,
    /// Indexes into the clusters, in order of their first use of the data.
    pub clusters: Vec<usize>,
    /// The array that most of its rows fall in.
    pub array: Option<usize>,
    pub shared_bytes: u64,
    /// Bytes that passed from one cluster to another, over the whole run.
    pub reused_bytes: u64,
    /// The median time from one cluster's use of a part of the data to the next cluster's.
    pub distance: u64,
    /// An estimate of the data that the process touches in that time.
    pub bytes_between: u64,
    /// Per cache level, whether `bytes_between` fits it; empty where the trace names no cache.
    pub fits: Vec<bool>,
}
