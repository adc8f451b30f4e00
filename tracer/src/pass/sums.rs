//! Sums a program's further short processes, so that a script of thousands costs what a few do.
//!
//! A process is stored *apart* if it is among the first of its program, or long. Any other is added to its program's
//! sum when it ends: site to site, array to array and nest to nest, with its time following on from the sum's.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::binary::{Loaded, key_of};
use stridescope_store::facts::AccessType;

use super::memory::{ArrayReport, Origin};
use super::process::ProcessReport;
use super::sites::SiteReport;
use crate::loops::Forest;

/// So many of a program's processes are apart however short they are. The next needs `SHORT_ACCESSES`, and each
/// further one twice as many as the one before, up to `LONG_ACCESSES`.
const FIRST_PROCESSES: u32 = 4;
const SHORT_ACCESSES: u64 = 1 << 20;
const LONG_ACCESSES: u64 = 1 << 28;
/// Past so many programs, the short processes of further ones share one sum.
const MAX_PROGRAMS: usize = 32;

/// How a process's rows change when it joins a sum.
pub(super) struct Renaming {
    pub(super) sum: u32,
    pub(super) sites: FxHashMap<u32, u32>,
    pub(super) arrays: FxHashMap<u32, u32>,
    pub(super) start_time: u64,
}

/// An instruction's alike operands are told apart by their order.
type SiteKey = (Option<u32>, u64, AccessType, u32, u32);

#[derive(Default)]
struct Sum {
    /// Under the id of its first process. It lacks the functions.
    report: ProcessReport,
    site_indexes: FxHashMap<SiteKey, usize>,
    array_indexes: FxHashMap<Origin, usize>,
    forest: Forest,
    /// By module, function, and first and last instruction.
    stretches: BTreeMap<(u32, u64, u64, u64), u64>,
    has_changed: bool,
}

#[derive(Default)]
struct Program {
    processes_apart: u32,
    sum: Sum,
}

#[derive(Default)]
pub(super) struct Sums {
    programs: BTreeMap<String, Program>,
    /// Running processes that the file already holds something of.
    apart: FxHashSet<u32>,
}

impl Sum {
    /// For each of the process's modules, its index here.
    fn add_modules(&mut self, process: &ProcessReport) -> Vec<u32> {
        let known = &mut self.report.modules;
        let index_of = |module: &Loaded| {
            let is_same =
                |other: &Loaded| (key_of(&other.binary), other.bias) == (key_of(&module.binary), module.bias);
            known.iter().position(is_same).unwrap_or_else(|| {
                known.push(module.clone());
                known.len() - 1
            }) as u32
        };
        process.modules.iter().map(index_of).collect()
    }

    /// Returns its id here.
    fn add_array(&mut self, array: ArrayReport) -> u32 {
        let known = &mut self.report.arrays;
        let index = *self.array_indexes.entry(array.origin.clone()).or_insert(known.len());
        match known.get_mut(index) {
            Some(sum) => sum.absorb(&array),
            None => known.push(array),
        }
        known[index].id
    }

    /// Returns its id here.
    fn add_site(&mut self, key: SiteKey, site: SiteReport) -> u32 {
        let known = &mut self.report.sites;
        let index = *self.site_indexes.entry(key).or_insert(known.len());
        match known.get_mut(index) {
            Some(sum) => sum.absorb(site),
            None => known.push(site),
        }
        known[index].id
    }

    fn add(&mut self, process: &mut ProcessReport) -> Renaming {
        if self.report.id == 0 {
            self.report.id = process.id;
        }
        let modules = self.add_modules(process);
        let module_of = |index: u32| modules[index as usize];
        let (mut sites, mut arrays) = (FxHashMap::default(), FxHashMap::default());
        for mut array in process.arrays.drain(..) {
            array.origin.renumber_modules(module_of);
            arrays.insert(array.id, self.add_array(array));
        }
        let array_of = |id: u32| arrays.get(&id).copied().unwrap_or(0);
        let mut ordinals: FxHashMap<SiteKey, u32> = FxHashMap::default();
        for mut site in process.sites.drain(..) {
            site.module = site.module.map(module_of);
            site.arrays.iter_mut().for_each(|(array, _)| *array = array_of(*array));
            let mut key = (site.module, site.instruction_address, site.access_type, site.size_bytes, 0);
            key.4 = *ordinals.entry(key).and_modify(|ordinal| *ordinal += 1).or_default();
            sites.insert(site.id, self.add_site(key, site));
        }
        let site_of = |id: u32| sites.get(&id).copied().unwrap_or(0);
        for function in &mut process.functions {
            function.module = module_of(function.module);
            for (_, site) in function.shapes.iter_mut().flat_map(|shape| shape.all_sites_mut()) {
                site.site = site_of(site.site as u32) as usize;
            }
            for &(first, last, times) in &function.stretches {
                *self.stretches.entry((function.module, function.range.start, first, last)).or_default() +=
                    times;
            }
        }
        self.forest.absorb(process.functions.drain(..));
        let mut threading = std::mem::take(&mut process.threading);
        threading.renumber(module_of, site_of, array_of);
        self.report.threading.absorb(threading);

        let start_time = self.report.accesses;
        self.report.accesses += process.accesses;
        self.report.has_unnamed_blocks |= process.has_unnamed_blocks;
        self.has_changed = true;
        Renaming { sum: self.report.id, sites, arrays, start_time }
    }

    fn report(&self) -> ProcessReport {
        let mut functions = self.forest.report(|_| true);
        for function in &mut functions {
            let (module, start) = (function.module, function.range.start);
            let own = self.stretches.range((module, start, 0, 0)..=(module, start, u64::MAX, u64::MAX));
            function.stretches = own.map(|(&(.., first, last), &times)| (first, last, times)).collect();
        }
        let ProcessReport { id, accesses, has_unnamed_blocks, ref modules, ref sites, ref arrays, .. } =
            self.report;
        ProcessReport {
            id,
            accesses,
            has_unnamed_blocks,
            modules: modules.clone(),
            sites: sites.clone(),
            arrays: arrays.clone(),
            functions,
            threading: self.report.threading.clone(),
            ..ProcessReport::default()
        }
    }
}

impl Sums {
    fn program(&mut self, name: &str) -> &mut Program {
        let has_own = self.programs.len() < MAX_PROGRAMS || self.programs.contains_key(name);
        self.programs.entry(if has_own { name.into() } else { String::new() }).or_default()
    }

    /// For a process whose rows have gone to the file.
    pub(super) fn keep_apart(&mut self, process: u32) {
        self.apart.insert(process);
    }

    /// Once it is, it stays so.
    pub(super) fn is_apart(&mut self, process: u32, program: &str, accesses: u64) -> bool {
        if !self.apart.contains(&process) {
            let program = self.program(program);
            let further = program.processes_apart.checked_sub(FIRST_PROCESSES);
            if further
                .is_some_and(|further| accesses < (SHORT_ACCESSES << further.min(32)).min(LONG_ACCESSES))
            {
                return false;
            }
            program.processes_apart += 1;
            self.apart.insert(process);
        }
        true
    }

    /// Takes the facts of a process that has ended, unless it is apart.
    pub(super) fn add(&mut self, process: &mut ProcessReport) -> Option<Renaming> {
        if process.accesses == 0 || self.is_apart(process.id, &process.program, process.accesses) {
            self.apart.remove(&process.id);
            return None;
        }
        Some(self.program(&process.program).sum.add(process))
    }

    /// The sums that have grown since the last call.
    pub(super) fn changed(&mut self) -> impl Iterator<Item = ProcessReport> {
        let sums = self.programs.values_mut().map(|program| &mut program.sum);
        sums.filter_map(|sum| std::mem::take(&mut sum.has_changed).then(|| sum.report()))
    }
}
