//! One selection, and everything that belongs to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stridescope_store::facts::{Facts, Row, Site};

use super::outermost_function;
use crate::advice::{Advice, Finding, LoopVerdict};
use crate::clusters::{Cluster, Clustering, Overlap};

/// A part belongs to a whole if it makes up one in this many of its rows or accesses.
const MINOR_DIVISOR: u64 = 20;

/// Something that can be selected.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    /// Index into the findings, followed by the notes.
    Finding(usize),
    /// Index into the hot loops.
    Loop(usize),
    Cluster(usize),
    Overlap(usize),
    Line(String, u32),
    Function(String),
    Array(usize),
}

#[derive(Default)]
enum Rows {
    #[default]
    None,
    OfSites(Vec<bool>),
    InArray(u32),
    InClusters(Arc<Clustering>, Vec<usize>),
}

/// The default covers nothing.
#[derive(Default)]
pub struct Highlight {
    rows: Rows,
    instructions: BTreeSet<(usize, u64)>,
    lines: BTreeMap<String, BTreeSet<u32>>,
    functions: BTreeSet<String>,
    arrays: BTreeSet<usize>,
    clusters: BTreeSet<usize>,
    overlaps: BTreeSet<usize>,
    findings: BTreeSet<usize>,
    loops: BTreeSet<usize>,
    /// Its worst site.
    focus: Option<usize>,
}

fn line_of<'f>(facts: &'f Facts, site: &Site) -> Option<(&'f str, u32)> {
    let at = facts.location_of(site)?;
    at.file.as_deref().zip(at.line)
}

fn touches(site: &Site, array: usize) -> bool {
    site.arrays.iter().any(|(own, accesses)| *own == array && *accesses >= site.accesses / MINOR_DIVISOR)
}

fn main_arrays(cluster: &Cluster) -> impl Iterator<Item = usize> {
    cluster.arrays.iter().filter(|(_, rows)| *rows >= cluster.rows / MINOR_DIVISOR).map(|(array, _)| *array)
}

fn is_in_cluster(site: &Site, cluster: &Cluster) -> bool {
    let in_code = |address| cluster.instructions.as_ref().is_some_and(|code| code.contains(&address));
    site.process == cluster.process
        && site.instruction_address.is_none_or(in_code)
        && (cluster.arrays.is_empty() || main_arrays(cluster).any(|array| touches(site, array)))
}

/// Unrolling makes several sites of one access, so the line counts rather than the instruction.
fn suffers(facts: &Facts, site: &Site, finding: &Finding) -> bool {
    let place = &finding.place;
    match place.file.as_deref().zip(place.line) {
        _ if site.instruction_address == place.instruction_address => true,
        line @ Some(_) => {
            line_of(facts, site) == line && finding.array.is_none_or(|array| touches(site, array))
        }
        None => false,
    }
}

fn is_in_loop(site: &Site, own: &LoopVerdict) -> bool {
    site.instruction_address.is_some_and(|address| own.holds(site.process, address))
}

/// The process, and the busiest instructions of the overlap's two largest clusters, in the order of their first use.
pub fn ends_of(facts: &Facts, clusters: &[Cluster], overlap: &Overlap) -> Option<(usize, [u64; 2])> {
    let busiest = |(order, index): (usize, &usize)| {
        let own = facts.sites.iter().filter(|site| is_in_cluster(site, &clusters[*index]));
        let site = own
            .filter(|site| overlap.array.is_none_or(|array| touches(site, array)))
            .max_by_key(|site| site.accesses)?;
        Some((clusters[*index].rows, order, site))
    };
    let mut all = Vec::from_iter(overlap.clusters.iter().enumerate().filter_map(busiest));
    all.sort_by_key(|(rows, ..)| std::cmp::Reverse(*rows));
    let first = *all.first()?;
    let mut ends =
        [first, *all.iter().find(|(.., site)| site.instruction_address != first.2.instruction_address)?];
    ends.sort_by_key(|(_, order, _)| *order);
    Some((first.2.process, [ends[0].2.instruction_address?, ends[1].2.instruction_address?]))
}

impl Highlight {
    /// What is not computed yet is simply left out.
    pub fn of(
        facts: &Facts,
        subject: &Subject,
        advice: Option<&Advice>,
        clustering: Option<&Arc<Clustering>>,
    ) -> Self {
        let findings: Vec<&Finding> =
            advice.iter().flat_map(|advice| advice.findings.iter().chain(&advice.notes)).collect();
        let (clusters, overlaps) =
            clustering.map_or((&[][..], &[][..]), |all| (&all.clusters, &all.overlaps));
        let loops = advice.map_or(&[][..], |advice| &advice.breakdown.loops);
        let members: Vec<usize> = match subject {
            Subject::Cluster(index) if *index < clusters.len() => vec![*index],
            Subject::Overlap(index) => {
                overlaps.get(*index).map(|overlap| overlap.clusters.clone()).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let belongs = |site: &Site| match subject {
            Subject::Finding(index) => {
                findings.get(*index).is_some_and(|finding| suffers(facts, site, finding))
            }
            Subject::Loop(index) => loops.get(*index).is_some_and(|own| is_in_loop(site, own)),
            Subject::Line(file, line) => line_of(facts, site) == Some((file, *line)),
            Subject::Function(name) => {
                outermost_function(facts, site.location) == Some(name)
                    || facts.function_of(site).as_ref() == Some(name)
            }
            Subject::Array(array) => touches(site, *array),
            Subject::Cluster(_) | Subject::Overlap(_) => {
                members.iter().any(|index| is_in_cluster(site, &clusters[*index]))
            }
        };
        let marks: Vec<bool> = facts.sites.iter().map(belongs).collect();
        let sites: Vec<(usize, &Site)> =
            facts.sites.iter().enumerate().filter(|(index, _)| marks[*index]).collect();
        let mut highlight = Self::of_sites(facts, &sites);

        match subject {
            Subject::Array(array) => highlight.arrays = [*array].into(),
            Subject::Line(file, line) => _ = highlight.lines.entry(file.clone()).or_default().insert(*line),
            Subject::Loop(index) => {
                highlight.instructions.extend(loops.get(*index).into_iter().flat_map(|own| &own.instructions))
            }
            _ if !members.is_empty() => {
                highlight.arrays = members.iter().flat_map(|index| main_arrays(&clusters[*index])).collect();
            }
            _ => {}
        }
        let is_related = |cluster: &Cluster| match subject {
            Subject::Array(array) => main_arrays(cluster).any(|own| own == *array),
            _ => {
                !cluster.is_startup
                    && sites.iter().any(|(_, site)| {
                        is_in_cluster(site, cluster)
                            && site.accesses >= cluster.accesses / MINOR_DIVISOR.pow(2)
                    })
            }
        };
        highlight.clusters = match members.is_empty() {
            true => (0..clusters.len()).filter(|index| is_related(&clusters[*index])).collect(),
            false => members.iter().copied().collect(),
        };
        highlight.overlaps = match subject {
            Subject::Overlap(index) => [*index].into(),
            _ => (0..overlaps.len())
                .filter(|index| {
                    overlaps[*index].clusters.iter().any(|member| highlight.clusters.contains(member))
                })
                .collect(),
        };
        highlight.findings = match subject {
            Subject::Finding(index) => [*index].into(),
            Subject::Loop(index) => {
                loops.get(*index).into_iter().flat_map(LoopVerdict::findings).copied().collect()
            }
            _ => (0..findings.len())
                .filter(|index| sites.iter().any(|(_, site)| suffers(facts, site, findings[*index])))
                .collect(),
        };
        if let Subject::Overlap(index) = subject
            && let Some((process, ends)) = overlaps.get(*index).and_then(|own| ends_of(facts, clusters, own))
        {
            // A change to both of the loops that share the data, such as a fusion, may name another array.
            let [first, second] = ends.map(|at| {
                loops.iter().find(|own| own.holds(process, at)).map_or(&[][..], LoopVerdict::findings)
            });
            highlight.findings.extend(first.iter().filter(|own| second.contains(own)));
        }
        let least = sites.iter().map(|(_, site)| site.accesses / MINOR_DIVISOR.pow(2)).max().unwrap_or(0);
        let is_marked = |(number, own): &(usize, &LoopVerdict)| match subject {
            Subject::Loop(index) => index == number,
            Subject::Finding(index) if !own.findings().is_empty() => own.findings().contains(index),
            _ => sites.iter().any(|(_, site)| site.accesses >= least && is_in_loop(site, own)),
        };
        highlight.loops = loops.iter().enumerate().filter(is_marked).map(|(number, _)| number).collect();
        highlight.rows = match (subject, clustering) {
            (Subject::Array(array), _) => Rows::InArray(*array as u32),
            (Subject::Cluster(_) | Subject::Overlap(_), Some(all)) => {
                Rows::InClusters(Arc::clone(all), members)
            }
            _ => Rows::OfSites(marks),
        };
        highlight
    }

    fn of_sites(facts: &Facts, sites: &[(usize, &Site)]) -> Self {
        let mut highlight = Self::default();
        let mut accesses_by_array: BTreeMap<usize, u64> = BTreeMap::new();
        for (_, site) in sites {
            highlight.instructions.extend(site.instruction_address.map(|address| (site.process, address)));
            highlight.functions.extend(facts.function_of(site));
            highlight.functions.extend(outermost_function(facts, site.location).map(str::to_owned));
            if let Some((file, line)) = line_of(facts, site) {
                highlight.lines.entry(file.to_owned()).or_default().insert(line);
            }
            for (array, accesses) in &site.arrays {
                let sum = accesses_by_array.entry(*array).or_default();
                *sum = sum.saturating_add(*accesses);
            }
        }
        let least = accesses_by_array.values().max().map_or(0, |most| most / MINOR_DIVISOR.pow(2));
        highlight.arrays = accesses_by_array
            .into_iter()
            .filter(|(_, accesses)| *accesses >= least)
            .map(|(array, _)| array)
            .collect();
        highlight.focus = sites
            .iter()
            .min_by_key(|(_, site)| super::listing::site_rank(facts, site))
            .map(|(index, _)| *index);
        highlight
    }

    pub fn covers(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Finding(index) => self.findings.contains(index),
            Subject::Loop(index) => self.loops.contains(index),
            Subject::Cluster(index) => self.clusters.contains(index),
            Subject::Overlap(index) => self.overlaps.contains(index),
            Subject::Line(file, line) => self.lines.get(file).is_some_and(|lines| lines.contains(line)),
            Subject::Function(name) => self.functions.contains(name),
            Subject::Array(array) => self.arrays.contains(array),
        }
    }

    pub fn covers_instruction(&self, process: usize, address: u64) -> bool {
        self.instructions.contains(&(process, address))
    }

    #[inline]
    pub(super) fn covers_row(&self, position: usize, row: &Row) -> bool {
        match &self.rows {
            Rows::None => false,
            Rows::OfSites(marks) => marks[row.site as usize],
            Rows::InArray(array) => row.array == Some(*array),
            Rows::InClusters(all, members) => {
                all.cluster_of(position).is_some_and(|own| members.contains(&own))
            }
        }
    }

    /// The worst of the covered sites, as an index into the trace's.
    pub fn worst_site(&self) -> Option<usize> {
        self.focus
    }
}
