//! Data that passes between ranges of code, and what is at stake in each passing.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::{Facts, Row};

use super::describe::ranked;
use super::geometry::{Bins, Span};
use super::sample::Sample;
use super::{Cluster, Clustering, Overlap};

/// Less than this part of the smaller cluster is a ragged edge, not shared data.
const LEAST_SHARED: f64 = 0.02;
/// Pairs whose shared ranges are this alike make one overlap.
const SAME_RANGE: f64 = 0.8;
/// The data is followed in this many parts, which places a sweep's time to within 2% of its length.
const MAX_PARTS: usize = 64;
/// The most rows looked at to estimate what is touched between two uses.
const WINDOW_ROWS: usize = 512;

/// A sampled row of a cluster.
#[derive(Clone, Copy)]
struct Use {
    time: u64,
    address: u64,
    array: Option<u32>,
    cluster: u16,
}

struct Uses<'a> {
    facts: &'a Facts,
    clusters: &'a [Cluster],
    /// Per cluster, in order of time.
    by_cluster: Vec<Vec<Use>>,
    rows_per_use: f64,
}

pub(super) fn find(
    facts: &Facts,
    rows: &[Row],
    sample: &Sample,
    clustering: &Clustering,
    all: bool,
) -> Vec<Overlap> {
    let clusters = &clustering.clusters[..];
    let shared = shared_ranges(clusters, all);
    if shared.is_empty() {
        return Vec::new();
    }
    let mut positions = vec![Vec::new(); clusters.len()];
    for position in &sample.positions {
        if let Some(cluster) = clustering.cluster_of(*position) {
            positions[cluster].push(*position);
        }
    }
    let by_cluster = (positions.par_iter().enumerate())
        .map(|(cluster, positions)| {
            let mut uses: Vec<Use> = (positions.iter().map(|position| &rows[*position]))
                .map(|row| Use {
                    time: row.time,
                    address: row.data_address,
                    array: row.array,
                    cluster: cluster as u16,
                })
                .collect();
            uses.sort_by_key(|used| used.time);
            uses
        })
        .collect();
    let rows_per_use = sample.selected_rows as f64 / sample.positions.len() as f64;
    let uses = Uses { facts, clusters, by_cluster, rows_per_use };
    let mut overlaps: Vec<Overlap> =
        shared.par_iter().filter_map(|(data, members)| uses.measure(*data, members)).collect();
    let duration =
        clusters.iter().fold(Span::EMPTY, |run, cluster| run.hull(Span::of(&cluster.time))).width();
    overlaps.sort_by(|a, b| stake(b, duration).total_cmp(&stake(a, duration)));
    overlaps
}

/// Reused bytes count once for each cache level that has lost them, and a tenth if none has. Uses that are
/// far apart are harder to bring together, and count down to a half.
fn stake(overlap: &Overlap, duration: f64) -> f64 {
    let levels_lost = overlap.fits.iter().filter(|fits| !**fits).count() as f64;
    overlap.reused_bytes as f64 * levels_lost.max(0.1) / (1.0 + overlap.distance as f64 / duration)
}

/// Each data range that clusters with different code have in common, with those clusters.
fn shared_ranges(clusters: &[Cluster], all: bool) -> Vec<(Span, Vec<usize>)> {
    let eligible = || clusters.iter().enumerate().filter(|(_, c)| all || !(c.is_stack || c.is_startup));
    let mut ranges: Vec<(Span, Vec<usize>)> = Vec::new();
    for (a, first) in eligible() {
        for (b, second) in eligible().filter(|(b, _)| *b > a) {
            let Some(data) = shared_data(first, second) else { continue };
            let is_same = |(known, members): &&mut (Span, Vec<usize>)| {
                clusters[members[0]].process == first.process && known.likeness(data) >= SAME_RANGE
            };
            match ranges.iter_mut().find(is_same) {
                Some((_, members)) => members.extend([a, b]),
                None => ranges.push((data, vec![a, b])),
            }
        }
    }
    for (_, members) in &mut ranges {
        members.sort_unstable();
        members.dedup();
    }
    ranges
}

fn shared_data(a: &Cluster, b: &Cluster) -> Option<Span> {
    let common_part = |a: Span, b: Span| a.intersection(b).width() / a.width().min(b.width());
    let (code, other_code) = (Span::of(a.instructions.as_ref()?), Span::of(b.instructions.as_ref()?));
    let (data, other_data) = (Span::of(&a.data), Span::of(&b.data));
    (a.process == b.process
        && common_part(code, other_code) < 0.5
        && common_part(data, other_data) >= LEAST_SHARED)
        .then(|| data.intersection(other_data))
}

impl Uses<'_> {
    /// The most that a sampled row stands for: a line for each access. Each rank of a merged trace has its own step.
    fn most_bytes_per_use(&self, process: usize) -> f64 {
        self.rows_per_use * self.facts.every_of(process).max(1) as f64 * LINE_BYTES as f64
    }

    /// `None` if the boxes share the range but their rows do not.
    fn measure(&self, data: Span, members: &[usize]) -> Option<Overlap> {
        let mut inside: Vec<Vec<Use>> = (members.iter())
            .map(|member| {
                self.by_cluster[*member].iter().filter(|used| data.contains(used.address)).copied().collect()
            })
            .collect();
        // A small table inside a large matrix may hold none of the matrix's sampled rows.
        let unsampled: Vec<usize> = members
            .iter()
            .zip(&inside)
            .filter(|(_, uses)| uses.is_empty())
            .map(|(member, _)| *member)
            .collect();
        let mut clusters: Vec<(u64, usize)> = (members.iter().zip(&inside))
            .map(|(member, uses)| {
                (uses.first().map_or(*self.clusters[*member].time.start(), |used| used.time), *member)
            })
            .collect();
        clusters.sort_unstable();
        inside.sort_by_key(|uses| std::cmp::Reverse(uses.len()));
        let mut uses = inside.concat();
        uses.sort_by_key(|used| used.time);

        let parts = (inside[1].len() / 4).min((data.width() / LINE_BYTES as f64) as usize).min(MAX_PARTS);
        let parts = Bins::new(data, parts);
        let (process, mut handovers) = (self.clusters[members[0]].process, handovers(&uses, parts));
        let reused = handovers.len() as f64 / parts.count as f64 * data.width();
        let reused =
            reused.min((uses.len() - inside[0].len()) as f64 * 2.0 * self.most_bytes_per_use(process));
        if handovers.is_empty() {
            handovers.extend(self.unsampled_handover(data, members, &unsampled));
        }
        handovers.sort_unstable_by_key(|window| (window.last - window.first, window.first));
        let window = *handovers.get(handovers.len() / 2)?;
        let bytes_between = self.bytes_touched(process, window);
        let levels = self.facts.run.cache.iter().flat_map(|cache| cache.levels());
        let array = ranked(uses.iter().filter_map(|used| Some((used.array? as usize, 1)))).next();
        Some(Overlap {
            data: data.range(),
            clusters: clusters.into_iter().map(|(_, cluster)| cluster).collect(),
            array: array.map(|(array, _)| array).filter(|array| *array < self.facts.arrays.len()),
            shared_bytes: data.width() as u64,
            reused_bytes: reused as u64,
            distance: window.last - window.first,
            bytes_between,
            fits: levels.map(|level| bytes_between <= level.size_bytes).collect(),
        })
    }

    /// The time between two clusters, where one is too sparse to be expected to show a row in the range.
    fn unsampled_handover(&self, data: Span, members: &[usize], unsampled: &[usize]) -> Option<Span> {
        let expected_uses = |member: usize| {
            self.by_cluster[member].len() as f64 * data.width() / self.clusters[member].bytes as f64
        };
        let sparse = *unsampled.iter().find(|member| expected_uses(**member) < 5.0)?;
        let other = *members.iter().find(|member| **member != sparse)?;
        let common = Span::of(&self.clusters[sparse].time).intersection(Span::of(&self.clusters[other].time));
        Some(Span { first: common.last.min(common.first), last: common.first })
    }

    /// The union of the ranges that the clusters cover in `window`, each capped at a line an access.
    fn bytes_touched(&self, process: usize, window: Span) -> u64 {
        let most_bytes_per_use = self.most_bytes_per_use(process);
        let mut covered: Vec<(Span, f64)> = Vec::new();
        for (cluster, uses) in
            self.clusters.iter().zip(&self.by_cluster).filter(|(c, _)| c.process == process)
        {
            let bytes_per_use = (cluster.bytes as f64 / uses.len() as f64).min(most_bytes_per_use);
            let uses = &uses[uses.partition_point(|used| used.time < window.first)..];
            let uses = &uses[..uses.partition_point(|used| used.time <= window.last)];
            let mut spans: FxHashMap<Option<u32>, (Span, f64)> = FxHashMap::default();
            let step = uses.len() / WINDOW_ROWS + 1;
            for used in uses.iter().step_by(step) {
                let (span, most_bytes) = spans.entry(used.array).or_insert((Span::EMPTY, 0.0));
                // A sampled row stands for its share of the cluster's data, not for one address.
                *span = span.hull(Span::at(used.address).widened((bytes_per_use / 2.0) as u64));
                *most_bytes += step as f64 * most_bytes_per_use;
            }
            covered.extend(spans.into_values());
        }
        covered.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        covered.dedup_by(|(span, most_bytes), (earlier, earlier_bytes)| {
            let meets = span.first <= earlier.last;
            if meets {
                *earlier = earlier.hull(*span);
                *earlier_bytes += *most_bytes;
            }
            meets
        });
        covered
            .iter()
            .map(|(span, most_bytes)| span.width().max(LINE_BYTES as f64).min(*most_bytes))
            .sum::<f64>() as u64
    }
}

/// The times between one cluster's use of a part and the next use, where that is by another cluster.
fn handovers(uses: &[Use], parts: Bins) -> Vec<Span> {
    let mut latest: Vec<Option<&Use>> = vec![None; parts.count];
    (uses.iter())
        .filter_map(|used| {
            let before = latest[parts.of(used.address)].replace(used)?;
            (before.cluster != used.cluster).then_some(Span { first: before.time, last: used.time })
        })
        .collect()
}
