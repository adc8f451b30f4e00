//! One trace in the comparison's common terms, and the sums over any set of its sites.

use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stridescope_store::facts::{AccessType, Array, ArrayKind, Facts, Site};

use super::source::{Position, Sources};
use super::{ArrayRow, Basis, Measure};
use crate::advice::source::Source;

/// What identifies an access in every trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Statement {
    At(Position),
    /// Without debug information: the rows of its function and its array.
    Unplaced(usize, Option<usize>),
}

pub(super) struct IndexedTrace<'a> {
    /// Its place among the traces.
    pub(super) index: usize,
    pub(super) facts: &'a Facts,
    pub(super) basis: &'a Basis,
    pub(super) sources: &'a Sources<'a>,
    /// Parsed on first use.
    pub(super) syntax: OnceLock<Source>,
    /// By site.
    pub(super) function_rows: Vec<usize>,
    /// By array.
    pub(super) array_rows: Vec<usize>,
    array_row_count: usize,
    /// By location.
    pub(super) positions: Vec<Option<Position>>,
    total_accesses: f64,
    /// By array: the most of it that can have been touched.
    touched_bytes: Vec<u64>,
    /// The address ranges of the sites whose shapes account for nearly all their accesses.
    ranges: FxHashMap<usize, Vec<(u64, u64)>>,
    /// From one element to the next, for the sites in loops.
    pub(super) steps: FxHashMap<usize, i64>,
}

/// A site, or where an array is given, its accesses to that one.
type Part = (usize, Option<(usize, u64)>);

/// A modify moves its bytes both ways, as the load and the store that another compiler would use.
pub(super) fn bytes_per_use(site: &Site) -> u64 {
    u64::from(site.size_bytes.unwrap_or(0)) * (1 + u64::from(site.access_type == AccessType::Modify))
}

fn ranges_of(facts: &Facts) -> FxHashMap<usize, Vec<(u64, u64)>> {
    let mut seen: FxHashMap<usize, (f64, Vec<(u64, u64)>)> = FxHashMap::default();
    for shape in facts.functions.iter().flat_map(|function| &function.shapes) {
        for fitted in &shape.sites {
            let (accesses, ranges) = seen.entry(fitted.site).or_default();
            let size = facts.sites[fitted.site].size_bytes.unwrap_or(1);
            *accesses += fitted.accesses as f64 * shape.invocations as f64;
            ranges.push((fitted.lowest_address, fitted.highest_address.saturating_add(size.into())));
        }
    }
    let covered =
        seen.into_iter().filter(|(site, (seen, _))| *seen >= 0.9 * facts.sites[*site].accesses as f64);
    covered.map(|(site, (_, ranges))| (site, ranges)).collect()
}

/// A stack or a mapping may be far larger than its used part. Each line's first use misses every level, which
/// bounds that part, unless the line was fetched for an earlier heap block or while nothing was recorded.
fn touched_bytes(facts: &Facts) -> Vec<u64> {
    let level =
        facts.run.cache.as_ref().and_then(|cache| cache.levels().last()).filter(|_| !facts.run.is_partial());
    let mut fetched = vec![0.0; facts.arrays.len()];
    for site in &facts.sites {
        let rate = site.misses.last().map_or(0.0, |misses| *misses as f64 / site.accesses.max(1) as f64);
        site.arrays.iter().for_each(|(array, accesses)| fetched[*array] += rate * *accesses as f64);
    }
    let bound = |(array, lines): (&Array, f64)| match (level, array.kind) {
        (Some(level), ArrayKind::Stack | ArrayKind::Mapping) => {
            array.bytes.min((lines.ceil() * f64::from(level.line_bytes)) as u64)
        }
        _ => array.bytes,
    };
    facts.arrays.iter().zip(fetched).map(bound).collect()
}

fn union_length(mut ranges: Vec<(u64, u64)>) -> u64 {
    ranges.sort_unstable();
    let add = |(length, reach): (u64, u64), (start, end): (u64, u64)| {
        (length + end.saturating_sub(start.max(reach)), reach.max(end))
    };
    ranges.into_iter().fold((0, 0), add).0
}

impl<'a> IndexedTrace<'a> {
    pub(super) fn new(
        index: usize,
        facts: &'a Facts,
        basis: &'a Basis,
        sources: &'a Sources<'a>,
        function_rows: Vec<usize>,
        arrays: &[ArrayRow],
    ) -> Self {
        let mut array_rows = vec![0; facts.arrays.len()];
        for (row, array) in arrays.iter().enumerate() {
            array.indexes[index].into_iter().for_each(|own| array_rows[own] = row);
        }
        Self {
            index,
            facts,
            basis,
            sources,
            syntax: OnceLock::new(),
            function_rows,
            array_rows,
            array_row_count: arrays.len(),
            positions: facts
                .locations
                .iter()
                .map(|at| sources.position(index, at.file.as_deref(), at.line))
                .collect(),
            total_accesses: facts.sites.iter().map(|site| site.accesses as f64).sum(),
            touched_bytes: touched_bytes(facts),
            ranges: ranges_of(facts),
            steps: FxHashMap::default(),
        }
    }

    pub(super) fn is_exact(&self) -> bool {
        self.facts.run.cache.is_some()
    }

    /// The rows of the arrays that a site touches much. A site that swaps two buffers has both.
    pub(super) fn arrays_of(&self, site: usize) -> impl Iterator<Item = usize> {
        let site = &self.facts.sites[site];
        let main = site.arrays.iter().filter(|(_, accesses)| *accesses >= site.accesses / 5);
        main.map(|(array, _)| self.array_rows[*array])
    }

    pub(super) fn is_on_stack(&self, site: usize) -> bool {
        self.facts.sites[site]
            .arrays
            .first()
            .is_some_and(|(array, _)| self.facts.arrays[*array].kind == ArrayKind::Stack)
    }

    pub(super) fn statement(&self, site: usize) -> Statement {
        let position = self.facts.sites[site].location.and_then(|at| self.positions[at]);
        position.map_or_else(
            || Statement::Unplaced(self.function_rows[site], self.arrays_of(site).min()),
            Statement::At,
        )
    }

    pub(super) fn bytes_moved(&self, site: usize) -> f64 {
        self.facts.sites[site].accesses as f64 * bytes_per_use(&self.facts.sites[site]) as f64
    }

    /// Orders sites by how much they suffer.
    pub(super) fn badness(&self, site: usize) -> (u64, u64) {
        let site = &self.facts.sites[site];
        (site.misses.iter().fold(0, |sum, misses| misses.saturating_add(sum)), site.accesses)
    }

    /// `None` without sites.
    pub(super) fn measure(&self, sites: impl IntoIterator<Item = usize>) -> Option<Measure> {
        self.measure_parts(&sites.into_iter().map(|site| (site, None)).collect::<Vec<_>>())
    }

    pub(super) fn measure_by_function(&self, rows: usize) -> Vec<Option<Measure>> {
        let mut parts = vec![Vec::new(); rows];
        self.function_rows.iter().enumerate().for_each(|(site, row)| parts[*row].push((site, None)));
        parts.par_iter().map(|parts| self.measure_parts(parts)).collect()
    }

    pub(super) fn measure_by_array(&self) -> Vec<Option<Measure>> {
        let mut parts = vec![Vec::new(); self.array_row_count];
        for (index, site) in self.facts.sites.iter().enumerate() {
            site.arrays
                .iter()
                .for_each(|touched| parts[self.array_rows[touched.0]].push((index, Some(*touched))));
        }
        parts.par_iter().map(|parts| self.measure_parts(parts)).collect()
    }

    /// A site's misses are shared among its arrays as its accesses are.
    pub(super) fn measure_parts(&self, parts: &[Part]) -> Option<Measure> {
        let share = |(site, touched): &Part| {
            touched
                .map_or(1.0, |(_, accesses)| accesses as f64 / self.facts.sites[*site].accesses.max(1) as f64)
        };
        let sum = |value: &dyn Fn(&Site) -> f64| -> f64 {
            parts.iter().map(|part| share(part) * value(&self.facts.sites[part.0])).sum()
        };
        let (worst, _) = parts.iter().max_by_key(|part| {
            let (misses, accesses) = self.badness(part.0);
            [misses, accesses].map(|count| (count as f64 * share(part)) as u64)
        })?;
        let accesses = sum(&|site| site.accesses as f64);
        let has_sizes = parts.iter().all(|(site, _)| self.facts.sites[*site].size_bytes.is_some());
        let exact = |count: f64| self.is_exact().then_some(count.round() as u64);
        let misses = |level: usize| sum(&|site| site.misses[level] as f64).round() as u64;
        let widths = || sum(&|site| site.accesses as f64 * f64::from(site.size_bytes.unwrap_or(0)));
        Some(Measure {
            accesses: exact(accesses),
            share: accesses / self.total_accesses.max(1.0),
            misses: (0..self.basis.levels.len()).map(misses).collect(),
            tlb_misses: exact(sum(&|site| site.tlb_misses as f64)).filter(|_| self.basis.has_tlb),
            bytes_moved: exact(sum(&|site| site.accesses as f64 * bytes_per_use(site) as f64))
                .filter(|_| has_sizes),
            bytes_per_access: (has_sizes && accesses > 0.0).then(|| widths() / accesses),
            stride_bytes: self.steps.get(worst).copied().or(self.facts.sites[*worst].stride_bytes),
            footprint_bytes: self.footprint(parts).filter(|_| self.is_exact() && has_sizes),
        })
    }

    /// For each array: the ranges that the shapes give, plus all that the other sites moved, up to its size.
    fn footprint(&self, parts: &[Part]) -> Option<u64> {
        let mut by_array: FxHashMap<usize, (Vec<(u64, u64)>, u64)> = FxHashMap::default();
        for (index, touched) in parts {
            let site = &self.facts.sites[*index];
            for (array, accesses) in if touched.is_some() { touched.as_slice() } else { &site.arrays[..] } {
                let (own, (ranges, other_bytes)) =
                    (&self.facts.arrays[*array], by_array.entry(*array).or_default());
                let clipped = |(start, end): &(u64, u64)| {
                    (own.first_address.max(*start), own.last_address.saturating_add(1).min(*end))
                };
                let places = if site.stride_bytes == Some(0) { 1 } else { *accesses };
                match self.ranges.get(index) {
                    Some(known) => {
                        ranges.extend(known.iter().map(clipped).filter(|(start, end)| start < end))
                    }
                    None => {
                        *other_bytes = other_bytes
                            .saturating_add(places.saturating_mul(site.size_bytes.unwrap_or(0).into()));
                    }
                }
            }
        }
        let bytes = |(array, (ranges, other_bytes)): (usize, (_, u64))| {
            union_length(ranges).saturating_add(other_bytes).min(self.touched_bytes[array])
        };
        by_array.into_iter().map(bytes).reduce(u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn overlapping_ranges_count_once() {
        assert_eq!(super::union_length(vec![(20, 30), (0, 10), (5, 8), (8, 12)]), 22);
    }
}
