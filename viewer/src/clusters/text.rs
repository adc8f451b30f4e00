//! Terminal tables of clusters, overlaps and the methods' agreement.

use std::collections::HashSet;

use stridescope_analyzer::clusters::{Agreement, Cluster, Clustering, Overlap};
use stridescope_store::facts::{Facts, TimeUnit};

use super::names;
use crate::document::{Columns, Table};
use crate::units::{bytes, count, percent};
use crate::wording::{counted, exact_cell, miss_headings, or_dash};

const SUMMARY_CLUSTERS: usize = 5;
/// After its first cluster, the summary leaves out those with a smaller part of the rows.
const SUMMARY_FROM_ONE_IN: u64 = 100;
const SUMMARY_OVERLAPS: usize = 3;
const LISTED_OVERLAPS: usize = 20;
const CODE_WIDTH: usize = 48;
const DATA_WIDTH: usize = 28;
const USERS_WIDTH: usize = 42;

/// The largest clusters and the overlaps with most at stake, in at most 120 columns.
pub fn summary(facts: &Facts, clustering: &Clustering) -> String {
    if let Some(reason) = why_empty(clustering) {
        return format!("No clusters: {reason}.\n");
    }
    let mut shown: Vec<&Cluster> = clustering.clusters.iter().collect();
    shown.sort_by_key(|cluster| cluster.is_startup);
    let matters = |cluster: &&&Cluster| cluster.rows >= clustering.selected_rows / SUMMARY_FROM_ONE_IN;
    shown.truncate(shown.iter().take_while(matters).count().clamp(1, SUMMARY_CLUSTERS));
    let rows = |cluster: &Cluster| percent(cluster.rows, clustering.selected_rows);
    let table = described(
        Columns::of(shown.iter().copied()).right("rows", rows),
        |cluster| cluster,
        facts,
        clustering,
    )
    .left("threads", names::threads)
    .only_if(has_threads(facts))
    .table;
    let mut out =
        format!("Clusters{}\n{table}", part_of(shown.len(), clustering.clusters.len() + clustering.omitted));
    if !clustering.overlaps.is_empty() {
        let mut arrays = HashSet::new();
        let is_new = |overlap: &&Overlap| overlap.array.is_none_or(|array| arrays.insert(array));
        let table = Columns::of(clustering.overlaps.iter().filter(is_new).take(SUMMARY_OVERLAPS))
            .left("data", |overlap| names::shared_data(facts, overlap, DATA_WIDTH))
            .right("shared", |overlap| names::shared_size(facts, overlap))
            .left("by", |overlap| users(clustering, overlap))
            .left("reused from", |overlap| names::still_in(facts, overlap))
            .table;
        out += &format!("\nOverlaps{}\n{table}", part_of(table.rows.len(), clustering.overlaps.len()));
    }
    out
}

/// Every cluster, and the overlaps with most at stake.
pub fn text(facts: &Facts, clustering: &Clustering) -> String {
    if let Some(reason) = why_empty(clustering) {
        return format!("No clusters: {reason}.\n");
    }
    let mut out = format!(
        "{} by {}, holding {} of {} rows\n{}",
        counted(clustering.clusters.len(), "cluster"),
        clustering.method.name(),
        percent(clustering.clustered_rows(), clustering.selected_rows),
        count(clustering.selected_rows),
        cluster_table(facts, clustering),
    );
    if clustering.omitted > 0 {
        out += &format!("  and {} smaller; --limit shows more\n", clustering.omitted);
    }
    if clustering.clusters.iter().all(|cluster| cluster.instructions.is_none()) {
        return out + "\nNo overlaps: the trace has no instruction addresses to tell code apart.\n";
    }
    if clustering.overlaps.is_empty() {
        return out + "\nNo overlaps.\n";
    }
    let overlaps = counted(clustering.overlaps.len(), "overlap");
    out += &format!("\n{overlaps}, most at stake first\n{}", overlap_table(facts, clustering));
    if clustering.overlaps.len() > LISTED_OVERLAPS {
        out += &format!("  and {} more; --json lists all\n", clustering.overlaps.len() - LISTED_OVERLAPS);
    }
    out
}

/// One line for each pair of clusters, and for each cluster that only one method found.
pub fn agreement_text(agreement: &Agreement) -> String {
    if let (Some(reason), Some(_)) = (why_empty(&agreement.log), why_empty(&agreement.octree)) {
        return format!("No clusters by either method: {reason}.\n");
    }
    let pairs = agreement.matches.iter().filter_map(|pair| {
        let in_log = pair.log.map(|index| &agreement.log.clusters[index]);
        Some((pair, in_log.or(pair.octree.map(|index| &agreement.octree.clusters[index]))?))
    });
    let number = |index: Option<usize>| or_dash(index.map(|index| index.to_string()));
    let table = Columns::of(pairs)
        .right("log", |(pair, _)| number(pair.log))
        .right("octree", |(pair, _)| number(pair.octree))
        .right("rows", |(pair, _)| count(pair.joint_rows))
        .right("shared", |(pair, _)| percent(pair.shared_rows, pair.joint_rows))
        .left("agree", |(pair, _)| if pair.agrees() { "yes" } else { "no" })
        .left("code", |(_, cluster)| names::code(cluster, CODE_WIDTH))
        .left("data", |(_, cluster)| names::data(cluster, DATA_WIDTH))
        .table;
    let agreed = || agreement.matches.iter().filter(|pair| pair.agrees());
    format!(
        "The methods agree on {} (log found {}, octree {}), holding {} of the rows\n{table}",
        counted(agreed().count(), "cluster"),
        agreement.log.clusters.len(),
        agreement.octree.clusters.len(),
        percent(agreed().map(|pair| pair.shared_rows).sum(), agreement.log.selected_rows),
    )
}

fn has_threads(facts: &Facts) -> bool {
    facts.processes.iter().any(|process| process.threads > 1)
}

/// Adds what a cluster is: its code, its data and its time.
fn described<'c, T: Copy>(
    columns: Columns<T>,
    cluster: impl Fn(T) -> &'c Cluster,
    facts: &Facts,
    clustering: &Clustering,
) -> Columns<T> {
    columns
        .left("code", |row| names::code(cluster(row), CODE_WIDTH))
        .left("data", |row| names::data(cluster(row), DATA_WIDTH))
        .right("range", |row| names::range(facts, cluster(row)))
        .right("when", |row| when(facts, clustering, cluster(row)))
}

fn cluster_table(facts: &Facts, clustering: &Clustering) -> Table {
    let has_misses = clustering.clusters.iter().any(|cluster| !cluster.misses.is_empty());
    let (ranks, process) = (facts.ranks().len(), |cluster: &Cluster| facts.processes.get(cluster.process));
    let mix = |cluster: &Cluster| {
        cluster.rows_by_type.map(|rows| format!("{:.0}", 100.0 * rows as f64 / cluster.rows as f64))
    };
    let numbered = Columns::of(clustering.clusters.iter().enumerate())
        .right("#", |(index, _)| index.to_string())
        .right("rank", |(_, cluster)| exact_cell(process(cluster).and_then(|own| own.rank).map(f64::from)))
        .only_if(ranks > 1)
        .right("process", |(_, cluster)| or_dash(process(cluster).map(|own| own.id.to_string())))
        .only_if(facts.processes.len() > ranks.max(1));
    described(numbered, |(_, cluster)| cluster, facts, clustering)
        .right("rows", |(_, cluster)| count(cluster.rows))
        .right("accesses", |(_, cluster)| count(cluster.accesses))
        .right("ld/st/mod", |(_, cluster)| mix(cluster).join("/"))
        .right("density", |(_, cluster)| count(cluster.density as u64))
        .each(miss_headings(facts, "miss").filter(|_| has_misses), |(_, cluster), level| {
            or_dash(cluster.misses.get(level).map(|misses| percent(*misses, cluster.accesses)))
        })
        .left("threads", |(_, cluster)| names::threads(cluster))
        .only_if(has_threads(facts))
        .table
}

fn overlap_table(facts: &Facts, clustering: &Clustering) -> Table {
    Columns::of(clustering.overlaps.iter().take(LISTED_OVERLAPS))
        .left("data", |overlap| names::shared_data(facts, overlap, DATA_WIDTH))
        .right("shared", |overlap| names::shared_size(facts, overlap))
        .right("reused", |overlap| bytes(overlap.reused_bytes))
        .right("next use after", |overlap| names::duration(facts, overlap.distance))
        .right("touched between", |overlap| bytes(overlap.bytes_between))
        .left("reused from", |overlap| names::still_in(facts, overlap))
        .left("by", |overlap| users(clustering, overlap))
        .left("clusters", |overlap| listed(overlap.clusters.iter().map(usize::to_string).collect(), 20))
        .table
}

/// The code that shares an overlap's data, largest cluster first.
pub(crate) fn users(clustering: &Clustering, overlap: &Overlap) -> String {
    let mut members = overlap.clusters.clone();
    members.sort_unstable();
    let mut places: Vec<String> = Vec::new();
    for place in members.iter().map(|index| names::place(&clustering.clusters[*index], USERS_WIDTH / 2)) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    // `a.c:3, a.c:9` reads better, and leaves more room, as `a.c:3, :9`.
    let file_of = |place: &str| place.rsplit_once(':').map(|(file, _)| file.to_owned());
    for index in (1..places.len()).rev() {
        if let Some(file) =
            file_of(&places[index]).filter(|file| file_of(&places[index - 1]).as_ref() == Some(file))
        {
            places[index].drain(..file.len());
        }
    }
    listed(places, USERS_WIDTH)
}

/// As many items as fit in `width` characters, and a count of the rest.
fn listed(items: Vec<String>, width: usize) -> String {
    let mut out = String::new();
    for (index, item) in items.iter().enumerate() {
        if index > 0 && out.chars().count() + item.chars().count() + 2 > width {
            return format!("{out} +{}", items.len() - index);
        }
        out += if index > 0 { ", " } else { "" };
        out += item;
    }
    out
}

/// The cluster's time as a part of its process's run: `12-98%`.
pub(crate) fn when(facts: &Facts, clustering: &Clustering, cluster: &Cluster) -> String {
    let siblings = clustering.clusters.iter().filter(|other| other.process == cluster.process);
    let last_row = siblings.map(|other| *other.time.end()).max().unwrap_or(0);
    let length = match (facts.run.time_unit, facts.processes.get(cluster.process)) {
        (TimeUnit::Accesses, Some(process)) => process.accesses.max(last_row),
        _ => last_row,
    };
    let at = |time: &u64| 100.0 * *time as f64 / length.max(1) as f64;
    format!("{:.0}-{:.0}%", at(cluster.time.start()), at(cluster.time.end()))
}

pub(crate) fn why_empty(clustering: &Clustering) -> Option<String> {
    clustering.clusters.is_empty().then(|| match (clustering.trace_rows, clustering.selected_rows) {
        (0, _) => "the trace has no rows".to_owned(),
        (all, 0) => format!("none of the {} rows passes the filters; widen or drop them", count(all)),
        (_, rows @ ..100) => format!("too few rows ({rows}); trace a longer run, or with a smaller --every"),
        (_, rows) => format!(
            "no part of the {} rows stands out from the rest; a lower --min-density or --min-percent accepts more",
            count(rows)
        ),
    })
}

fn part_of(shown: usize, all: usize) -> String {
    if shown < all { format!(" ({shown} of {all})") } else { String::new() }
}
