//! Samples know the heap only by its mappings, which may hold many arrays. The shapes' extents tell those apart.

use std::collections::BTreeMap;

use stridescope_store::facts::{Array, ArrayKind, Facts, Shape};

/// The mapping that each added array lies in.
pub(in crate::advice) struct Arrays(BTreeMap<usize, usize>);

/// What a site covers in one shape.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    mapping: usize,
    first: u64,
    last: u64,
    site: usize,
    rows: u64,
}

impl Arrays {
    /// Adds an array for each set of extents that overlap, and gives it their sites.
    pub(super) fn separate(facts: &mut Facts) -> Self {
        let shapes = facts.functions.iter().flat_map(|own| &own.shapes).flat_map(Shape::all_sites);
        let mut extents = Vec::from_iter(shapes.filter_map(|(_, own)| {
            let (site, formula) = (&facts.sites[own.site], own.formula.as_ref()?);
            let holds = |array: &usize| {
                let array = &facts.arrays[*array];
                [ArrayKind::Heap, ArrayKind::Mapping].contains(&array.kind)
                    && (array.first_address..=array.last_address).contains(&own.lowest_address)
            };
            Some(Extent {
                mapping: site.arrays.iter().map(|(array, _)| *array).find(holds)?,
                first: own.lowest_address,
                last: own.highest_address.saturating_add(u64::from(site.size_bytes?.max(1)) - 1),
                site: own.site,
                rows: formula.table.as_ref().map_or(1, |(_, table)| table.len() as u64),
            })
        }));
        extents.sort_unstable();
        let mut mappings = BTreeMap::<usize, usize>::new();
        for Extent { mapping, first, last, site, rows } in extents {
            let latest =
                mappings.last_key_value().filter(|(_, own)| **own == mapping).map(|(array, _)| *array);
            let array = latest.filter(|own| first <= facts.arrays[*own].last_address).unwrap_or_else(|| {
                let whole = facts.arrays[mapping].clone();
                let name =
                    facts.sites[site].variable.as_ref().map_or(whole.name.clone(), |own| format!("`{own}`"));
                facts.arrays.push(Array {
                    name,
                    first_address: first,
                    last_address: last,
                    blocks: 1,
                    ..whole
                });
                mappings.insert(facts.arrays.len() - 1, mapping);
                facts.arrays.len() - 1
            });
            let (own, site) = (&mut facts.arrays[array], &mut facts.sites[site]);
            (own.last_address, own.blocks) = (own.last_address.max(last), own.blocks.max(rows));
            own.bytes = (own.last_address - own.first_address).saturating_add(1);
            site.arrays.retain(|(other, _)| ![mapping, array].contains(other));
            site.arrays.insert(0, (array, site.accesses));
        }
        Self(mappings)
    }

    /// The trace's own array for one that may have been added.
    pub(in crate::advice) fn original(&self, array: usize) -> usize {
        self.0.get(&array).copied().unwrap_or(array)
    }
}
