//! The whole run's time, in parts.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stridescope_store::facts::Facts;

use super::part::{self, Owner, Part, Times};
use super::{counted, sampled, unstored};
use crate::advice::code::Code;
use crate::advice::edit::Kind;
use crate::advice::finding::Finding;
use crate::advice::hot_loop::HotLoop;
use crate::advice::loop_verdict::{Basis, Bottleneck};
use crate::place::real_address;

/// A fault of a small page takes less, even in a busy virtual machine.
const MAX_FAULT_NANOSECONDS: f64 = 10_000.0;

pub(crate) struct RunTime<'a> {
    pub(super) facts: &'a Facts,
    pub(super) codes: &'a [Code<'a>],
    pub(super) basis: Basis,
    pub(super) parts: Vec<Part>,
    pub(super) part_of_site: FxHashMap<usize, usize>,
    /// As the model of the allocator has them.
    pub(super) modelled_faults: u64,
    /// What `add_wait` has added, by site.
    added_cycles: FxHashMap<usize, f64>,
}

impl<'a> RunTime<'a> {
    /// `codes` and `kernels` may be empty, where the trace has no loops.
    pub(crate) fn of(facts: &'a Facts, codes: &'a [Code<'a>], kernels: &[HotLoop]) -> Self {
        let mut times = Times::of(facts);
        let mut parts = part::of_codes(codes, &mut times);
        match facts.run.timer {
            Some(_) => sampled::judge(facts, codes, &mut parts),
            None => counted::price(facts, codes, kernels, &mut parts),
        }
        parts.extend(unstored::parts(facts, &parts, times));
        let kernel = facts.run.times().and_then(|timer| timer.kernel_nanoseconds.zip(timer.page_faults));
        let (nanoseconds, faults) = kernel.map_or((0.0, 0.0), |(time, faults)| (time as f64, faults as f64));
        let cause = if MAX_FAULT_NANOSECONDS * faults < nanoseconds {
            Bottleneck::SystemCalls
        } else {
            Bottleneck::PageFaults
        };
        parts.push(Part { nanoseconds, verdict: Some(cause), ..Part::new(Owner::Kernel, 0) });
        if facts.run.timer.is_some() {
            parts
                .iter_mut()
                .for_each(|own| own.cycles = own.nanoseconds * sampled::cycles_per_nanosecond(facts));
        }
        let basis = match (facts.run.times(), &facts.run.cache) {
            (Some(_), _) => Basis::Measured,
            (None, Some(_)) => Basis::Modelled,
            (None, None) => Basis::Sampled,
        };
        let sites = parts
            .iter()
            .enumerate()
            .flat_map(|(number, own)| own.sites.iter().map(move |site| (*site, number)));
        let (part_of_site, added_cycles) = (sites.collect(), FxHashMap::default());
        Self { facts, codes, basis, part_of_site, parts, modelled_faults: 0, added_cycles }
    }

    /// By the model.
    pub(crate) fn cycles(&self) -> f64 {
        self.parts.iter().map(|own| own.cycles).sum::<f64>().max(1.0)
    }

    pub(super) fn weight(&self, part: &Part) -> f64 {
        if self.basis == Basis::Measured { part.nanoseconds } else { part.cycles }
    }

    pub(super) fn whole(&self) -> f64 {
        self.parts.iter().map(|own| self.weight(own)).sum::<f64>().max(1.0)
    }

    /// For a wait that the prices of single accesses lack.
    pub(crate) fn add_wait(&mut self, site: usize, cause: Bottleneck, cycles: f64) {
        let Some(part) = self.part_of_site.get(&site).map(|number| &mut self.parts[*number]) else { return };
        // What was priced as scattered has this cause too.
        let scattered = part.waits.remove(&Bottleneck::ScatteredAccesses).unwrap_or(0.0);
        *part.waits.entry(cause).or_default() += scattered + cycles;
        part.cycles += cycles;
        *self.added_cycles.entry(site).or_default() += cycles;
    }

    pub(crate) fn added_waits(&self, sites: impl Iterator<Item = usize>) -> f64 {
        sites.filter_map(|site| self.added_cycles.get(&site)).sum()
    }

    pub(crate) fn add_faults(&mut self, faults: u64, cycles: f64) {
        self.modelled_faults = faults;
        self.parts.iter_mut().filter(|own| own.owner == Owner::Kernel).for_each(|own| own.cycles = cycles);
    }

    /// The parts that a change would speed up. Fewer faults save the kernel's time.
    pub(super) fn parts_of(&self, finding: &Finding) -> Vec<usize> {
        let mut numbers =
            Vec::from_iter(finding.sites.iter().filter_map(|site| self.part_of_site.get(site).copied()));
        let address = finding.place.instruction_address.map(real_address).filter(|_| numbers.is_empty());
        let is_meant = |own: &Part| match finding.kind {
            Kind::Allocation => own.owner == Owner::Kernel,
            _ => address.is_some_and(|address| own.instructions.iter().any(|(_, own)| *own == address)),
        };
        numbers.extend((0..self.parts.len()).filter(|number| is_meant(&self.parts[*number])));
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// The share of the loop that holds a site.
    pub(crate) fn share_at(&self, site: usize) -> f64 {
        self.part_of_site.get(&site).map_or(0.0, |number| self.weight(&self.parts[*number]) / self.whole())
    }

    /// Of the loops that hold some sites.
    pub(crate) fn cycles_at(&self, sites: impl Iterator<Item = usize>) -> f64 {
        let numbers = BTreeSet::from_iter(sites.filter_map(|site| self.part_of_site.get(&site)));
        numbers.into_iter().map(|number| self.parts[*number].cycles).sum()
    }

    /// Of a loop, with those inside it.
    pub(crate) fn nanoseconds_in(&self, code: &Code, index: usize) -> f64 {
        let is_inside = |own: &&Part| match own.owner {
            Owner::Stored { function, in_loop } => {
                std::ptr::addr_eq(&self.codes[function], code)
                    && code.loops_from(in_loop).any(|own| own == index)
            }
            _ => false,
        };
        self.parts.iter().filter(is_inside).map(|own| own.nanoseconds).sum()
    }

    /// A finding has no more of the time than its loops took, or are estimated to.
    pub(crate) fn reweigh(&self, finding: &mut Finding) {
        let parts = Vec::from_iter(self.parts_of(finding).into_iter().map(|number| &self.parts[number]));
        let measured = parts.iter().map(|own| own.nanoseconds).sum::<f64>() / self.whole();
        let modelled = parts.iter().map(|own| own.cycles).sum::<f64>() / self.cycles();
        if self.basis != Basis::Measured {
            finding.share_of_run = finding.share_of_run.min(if finding.is_replayed { modelled } else { 1.0 });
            return;
        }
        let in_kernel = self.parts.iter().filter(|own| own.owner == Owner::Kernel).map(|own| own.nanoseconds);
        let in_program = 1.0 - in_kernel.sum::<f64>() / self.whole();
        match self.facts.run.times().and_then(|timer| timer.page_faults) {
            Some(faults) if finding.kind == Kind::Allocation => {
                let work =
                    (finding.share_of_run - modelled).max(0.0) / (1.0 - modelled).max(1e-9) * in_program;
                let lost = measured * (self.modelled_faults as f64 / faults.max(1) as f64).min(1.0);
                (finding.share_of_run, finding.speedup) = (work + lost, (work + lost) / work.max(1e-9));
            }
            None if finding.kind == Kind::Allocation => {}
            _ => finding.share_of_run = measured * (finding.share_of_run / modelled.max(1e-12)).min(1.0),
        }
    }
}
