//! The sites and locations of inlined copies.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::{Facts, Location, Site, SiteShape};

use crate::place::COPY_SHIFT;

/// The accesses that no copy makes are taken to walk along rows.
const OTHER_LINES_PER_ACCESS: f64 = 0.125;
/// For each line that a stream steps over.
const MAX_MISSES_PER_LINE: f64 = 4.0;

struct Copy {
    original: usize,
    /// An estimate of the lines that its accesses reach. Misses are shared out by it.
    lines: f64,
    extent: (u64, u64),
    is_irregular: bool,
}

pub(super) struct Copies {
    facts: Facts,
    /// By site.
    copies: BTreeMap<usize, Copy>,
    locations: FxHashMap<(usize, usize), usize>,
    inlined_calls: usize,
}

impl Copies {
    pub(super) fn new(facts: &Facts) -> Self {
        Self {
            facts: facts.clone(),
            copies: BTreeMap::new(),
            locations: FxHashMap::default(),
            inlined_calls: 0,
        }
    }

    /// For one more inlined call. It goes into the copy's addresses, which no other function's copy may have.
    pub(super) fn next_number(&mut self) -> Option<usize> {
        self.inlined_calls += 1;
        (self.inlined_calls < 1 << (63 - COPY_SHIFT)).then_some(self.inlined_calls)
    }

    /// The same frames, inlined at a call.
    pub(super) fn location(&mut self, own: Option<usize>, call: Option<usize>) -> Option<usize> {
        let (Some(own), Some(call)) = (own, call) else { return own.or(call) };
        if !self.locations.contains_key(&(own, call)) {
            let inlined_at = self.location(self.facts.locations[own].inlined_at, Some(call));
            self.facts.locations.push(Location { inlined_at, ..self.facts.locations[own].clone() });
            self.locations.insert((own, call), self.facts.locations.len() - 1);
        }
        Some(self.locations[&(own, call)])
    }

    /// A new site, with no accesses yet.
    pub(super) fn site(&mut self, original: usize, address: u64, location: Option<usize>) -> usize {
        let sites = &mut self.facts.sites;
        sites.push(Site {
            instruction_address: Some(address),
            location,
            accesses: 0,
            ..sites[original].clone()
        });
        self.copies.insert(
            sites.len() - 1,
            Copy { original, lines: 0.0, extent: (u64::MAX, 0), is_irregular: true },
        );
        sites.len() - 1
    }

    pub(super) fn count(&mut self, shape: &SiteShape, invocations: u64) {
        let Some(copy) = self.copies.get_mut(&shape.site) else { return };
        let accesses = shape.accesses.saturating_mul(invocations).saturating_add(shape.dropped_accesses);
        let site = &mut self.facts.sites[shape.site];
        let formula = shape
            .formula
            .as_ref()
            .filter(|own| own.table.as_ref().is_none_or(|(level, _)| level + 1 < own.coefficients.len()));
        let stride_bytes = formula.and_then(|own| own.coefficients.last().copied());
        site.stride_bytes = stride_bytes.or(site.stride_bytes.filter(|stride| *stride != 0));
        site.accesses = site.accesses.saturating_add(accesses);
        copy.lines += accesses as f64
            * stride_bytes
                .map_or(1.0, |own| (own.unsigned_abs() as f64 / LINE_BYTES as f64).clamp(1e-3, 1.0));
        copy.is_irregular &= shape.formula.is_none();
        copy.extent = (copy.extent.0.min(shape.lowest_address), copy.extent.1.max(shape.highest_address));
    }

    /// Moves each copy's share of the counts from its original to it.
    pub(super) fn finish(mut self) -> Facts {
        let Facts { sites, arrays, .. } = &mut self.facts;
        let mut lines: FxHashMap<usize, f64> = FxHashMap::default();
        for (&number, Copy { original, lines: own, .. }) in &self.copies {
            let all =
                lines.entry(*original).or_insert(sites[*original].accesses as f64 * OTHER_LINES_PER_ACCESS);
            *all += own - sites[number].accesses as f64 * OTHER_LINES_PER_ACCESS;
        }
        for (&number, copy) in &self.copies {
            let Ok([own, original]) = sites.get_disjoint_mut([number, copy.original]) else { continue };
            let share = copy.lines / lines[&copy.original].max(copy.lines).max(1e-9);
            let take = |(own, rest): (&mut u64, &mut u64)| {
                *own = (*own as f64 * share).round() as u64;
                *rest = rest.saturating_sub(*own);
            };
            let counts = own.misses.iter_mut().chain(&mut own.curve).chain([&mut own.tlb_misses]);
            counts
                .zip(original.misses.iter_mut().chain(&mut original.curve).chain([&mut original.tlb_misses]))
                .for_each(take);
            // The callee's short stride is another caller's, if this one follows no formula and misses too often for it.
            let missed_bytes = own.misses.first().map_or(0.0, |own| *own as f64) * LINE_BYTES as f64;
            let stepped_bytes = |stride: &i64| own.accesses as f64 * stride.unsigned_abs() as f64;
            own.stride_bytes = own.stride_bytes.filter(|stride| {
                !copy.is_irregular || missed_bytes <= MAX_MISSES_PER_LINE * stepped_bytes(stride)
            });
            original.accesses = original.accesses.saturating_sub(own.accesses);
            own.arrays.retain(|(array, _)| {
                arrays[*array].first_address <= copy.extent.1 && copy.extent.0 <= arrays[*array].last_address
            });
            for (array, accesses) in &mut own.arrays {
                *accesses = own.accesses.min(*accesses);
                let same = original.arrays.iter_mut().filter(|(other, _)| other == array);
                same.for_each(|(_, rest)| *rest = rest.saturating_sub(*accesses));
            }
            original.arrays.retain(|_| original.accesses > 0);
        }
        self.facts
    }
}
