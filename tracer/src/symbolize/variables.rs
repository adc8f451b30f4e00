//! What the source calls the data of the busy sites.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::{Frame, key_of};
use stridescope_program::naming::{self, Access};
use stridescope_store::facts::AccessType;

use super::positions::Positions;
use crate::pass::{ProcessReport, SiteReport};

/// A function is busy if it has a site with one in this many of the process's accesses, or of its misses at any level.
const BUSY_ONE_IN: u64 = 2000;
const MAX_FUNCTIONS: usize = 64;
/// In a busy function, a site with less than one in this many of the busiest one's accesses is left out.
const NEGLIGIBLE_ONE_IN: u64 = 1000;

#[derive(Default)]
pub(super) struct Variables {
    /// By binary, address there, and whether it is a store.
    known: FxHashMap<(usize, u64, bool), Option<Arc<str>>>,
}

/// By module and the function's address.
fn busy_functions(process: &ProcessReport) -> Vec<(u32, Vec<&SiteReport>)> {
    let counts =
        |site: &SiteReport| Vec::from_iter([site.accesses].into_iter().chain(site.misses.iter().copied()));
    let mut totals = process.sites.first().map_or_else(Vec::new, |site| vec![0u64; counts(site).len()]);
    let mut functions: BTreeMap<(u32, u64), Vec<&SiteReport>> = BTreeMap::new();
    for site in &process.sites {
        totals.iter_mut().zip(counts(site)).for_each(|(total, count)| *total += count);
        let module = site.module.map(|index| (index, &process.modules[index as usize]));
        let own = module.filter(|(_, own)| {
            own.binary.dwarf_path.is_some() && !own.binary.is_system_library() && !own.binary.is_loader()
        });
        if let Some(key) =
            own.and_then(|(index, own)| Some((index, own.function_range_at(site.instruction_address)?.start)))
        {
            functions.entry(key).or_default().push(site);
        }
    }
    let shares = |site: &SiteReport| {
        let share = |(count, total): (u64, &u64)| count.saturating_mul(BUSY_ONE_IN) / total.max(&1);
        counts(site).into_iter().zip(&totals).map(share).max().unwrap_or(0)
    };
    let weighed = functions.into_iter().map(|((module, _), mut sites)| {
        let most = sites.iter().map(|site| site.accesses).max().unwrap_or(0);
        sites.retain(|site| site.accesses > most / NEGLIGIBLE_ONE_IN || shares(site) > 0);
        (Reverse(sites.iter().map(|site| shares(site)).sum::<u64>()), module, sites)
    });
    let mut ranked = Vec::from_iter(weighed.filter(|(weight, ..)| weight.0 > 0));
    ranked.sort_by_key(|(weight, ..)| *weight);
    ranked.into_iter().take(MAX_FUNCTIONS).map(|(_, module, sites)| (module, sites)).collect()
}

impl Variables {
    fn key(process: &ProcessReport, site: &SiteReport) -> Option<(usize, u64, bool)> {
        let module = &process.modules[site.module? as usize];
        Some((
            key_of(&module.binary),
            module.file_address(site.instruction_address),
            site.access_type != AccessType::Load,
        ))
    }

    /// Names the new sites of the busy functions, each with the others of its line, which explain one another.
    pub(super) fn update(&mut self, process: &ProcessReport, positions: &mut Positions) {
        let mut by_module: BTreeMap<u32, BTreeSet<Access>> = BTreeMap::new();
        for (index, sites) in busy_functions(process) {
            let module = &process.modules[index as usize];
            let keyed = Vec::from_iter(
                sites.iter().filter_map(|site| Some((Self::key(process, site)?, site.last_address))),
            );
            let mut line_of = |address: u64| {
                let frame = positions.lines.frames(&module.binary, address).into_iter().find(Frame::is_users);
                frame.map(|own| (own.file, own.line))
            };
            let new = keyed.iter().filter(|(key, _)| !self.known.contains_key(key));
            let new = BTreeSet::from_iter(new.map(|((_, address, _), _)| line_of(*address)));
            for ((_, address, is_store), last) in keyed {
                if !new.is_empty() && new.contains(&line_of(address)) {
                    let touched = module.range().contains(&last).then(|| module.file_address(last));
                    by_module.entry(index).or_default().insert(Access { address, is_store, touched });
                }
            }
        }
        for (index, accesses) in by_module {
            let (binary, accesses) = (&process.modules[index as usize].binary, Vec::from_iter(accesses));
            let names = naming::of_accesses(binary, &accesses, &mut positions.lines, &mut positions.sources);
            let keys = accesses.iter().map(|own| (key_of(binary), own.address, own.is_store));
            self.known.extend(keys.zip(names.into_iter().map(|name| name.map(Arc::from))));
        }
    }

    /// The name that the allocating function itself has for an array where it accesses it, if the allocation has it too.
    pub(super) fn beside(
        &self,
        process: &ProcessReport,
        array: u32,
        allocation: &Frame,
        positions: &mut Positions,
    ) -> Option<String> {
        let Positions { lines, sources, .. } = positions;
        let own = process.sites.iter().filter(|site| matches!(site.arrays[..], [(only, _)] if only == array));
        let names = BTreeSet::from_iter(own.filter_map(|site| {
            let (name, module) = (self.of(process, site)?, &process.modules[site.module? as usize]);
            let frames = lines.frames(&module.binary, module.file_address(site.instruction_address));
            (frames.into_iter().find(Frame::is_users)?.function == allocation.function).then_some(name)
        }));
        let name = names.first().filter(|_| names.len() == 1)?;
        naming::is_mentioned(name, allocation, lines, sources).then(|| name.to_string())
    }

    pub(super) fn of(&self, process: &ProcessReport, site: &SiteReport) -> Option<Arc<str>> {
        self.known.get(&Self::key(process, site)?)?.clone()
    }
}
