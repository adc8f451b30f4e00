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
/// An interpreter's loop has thousands of lines that run, and none that stands out.
const MAX_LINES_PER_FUNCTION: usize = 128;
/// In a busy function, a site with less than one in this many of the busiest one's accesses is left out.
const NEGLIGIBLE_ONE_IN: u64 = 1000;

#[derive(Default)]
pub(super) struct Variables {
    /// By binary, address there, and whether it is a store.
    known: FxHashMap<(usize, u64, bool), Option<Arc<str>>>,
}

/// By module and the function's address. Each site has its weight.
fn busy_functions(process: &ProcessReport) -> Vec<(u32, Vec<(&SiteReport, u64)>)> {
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
    let with_weights = |sites: Vec<_>| sites.into_iter().map(|site| (site, shares(site))).collect();
    ranked.into_iter().take(MAX_FUNCTIONS).map(|(_, module, sites)| (module, with_weights(sites))).collect()
}

#[derive(Default)]
struct Line {
    accesses: Vec<Access>,
    /// Its sites' shares, and then their accesses.
    weight: (u64, u64),
    is_new: bool,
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
            let mut lines: BTreeMap<_, Line> = BTreeMap::new();
            for (site, weight) in sites {
                let Some(key @ (_, address, is_store)) = Self::key(process, site) else { continue };
                let frame = positions.lines.frames(&module.binary, address).into_iter().find(Frame::is_users);
                let line = lines.entry(frame.map(|own| (own.file, own.line))).or_default();
                let last = site.last_address;
                let touched = module.range().contains(&last).then(|| module.file_address(last));
                line.accesses.push(Access { address, is_store, touched });
                line.weight = (line.weight.0 + weight, line.weight.1 + site.accesses);
                line.is_new |= !self.known.contains_key(&key);
            }
            let mut lines = Vec::from_iter(lines.into_values());
            lines.sort_by_key(|line| Reverse(line.weight));
            let new = lines.into_iter().take(MAX_LINES_PER_FUNCTION).filter(|line| line.is_new);
            by_module.entry(index).or_default().extend(new.flat_map(|line| line.accesses));
        }
        for (index, accesses) in by_module.into_iter().filter(|(_, own)| !own.is_empty()) {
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
