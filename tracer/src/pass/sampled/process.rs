//! The counts of one sampled process.

use rustc_hash::FxHashSet;
use stridescope_cache::{CacheSpec, MAX_ACCESS_BYTES, Stream};
use stridescope_program::emulation::DeepSnapshot;
use stridescope_store::NewRow;
use stridescope_store::facts::Measured;

use super::caches::{Caches, WaitingThreads};
use super::space::{Mapping, Space};
use super::timer::Ticks;
use super::{Access, SampleOptions};
use crate::loops::{Passed, Surveyor};
use crate::pass::code::SiteKey;
use crate::pass::sites::Sites;
use crate::pass::{Label, ProcessReport, Recorder};

/// What [`Sites`] does not keep about a site.
pub(super) struct Extra {
    lacks_type: bool,
    /// Its address is an offset in a file, and so lies in no module.
    is_offset: bool,
    pub(super) label: Option<Label>,
    measured: Measured,
}

#[derive(Default)]
pub(crate) struct SampledProcess {
    /// The stored id, given at the first access.
    pub(super) id: Option<u32>,
    pub(super) pid: u32,
    pub(super) parent: Option<u32>,
    pub(super) program: String,
    pub(super) last_time: i64,
    pub(super) space: Space,
    pub(super) sites: Sites,
    pub(super) extras: Vec<Extra>,
    pub(super) ticks: Ticks,
    surveyor: Surveyor,
    pub(super) caches: Option<Caches>,
    threads: FxHashSet<u32>,
    accesses: u64,
    next_row: u64,
}

impl SampledProcess {
    pub(super) fn new(pid: u32) -> Self {
        Self { pid, ..Self::default() }
    }

    pub(super) fn fork(&self, pid: u32) -> Self {
        let mut space = self.space.clone();
        space.memory.restart_counts();
        Self { parent: self.id, program: self.program.clone(), space, ..Self::new(pid) }
    }

    pub(super) fn map(&mut self, mapping: &Mapping, recorder: &mut Recorder) {
        if mapping.is_code {
            self.sites.forget_code(&mapping.range);
            self.surveyor.forget_code(&mapping.range);
        }
        self.space.map(mapping, self.pid, recorder);
    }

    #[cold]
    fn begin(&mut self, options: &SampleOptions, recorder: &mut Recorder) {
        recorder.ids.process += 1;
        self.id = Some(if options.is_verbatim { self.pid } else { recorder.ids.process });
        self.next_row = recorder.sampler.next_from(0);
        if let Some(spec) = &options.cache {
            self.sites = Sites::new(spec.levels().len());
        }
    }

    pub(super) fn see_thread(
        &mut self,
        thread: Option<u32>,
        options: &SampleOptions,
        recorder: &mut Recorder,
    ) {
        if self.id.is_none() {
            self.begin(options, recorder);
        }
        self.threads.extend(thread);
    }

    #[inline]
    pub(super) fn switch_to(&mut self, thread: Option<u32>, waiting: &mut WaitingThreads, spec: &CacheSpec) {
        let caches = self.caches.get_or_insert_with(|| Caches::new(spec, thread));
        let has_run = || thread.is_some_and(|thread| self.threads.contains(&thread));
        waiting.switch(caches, (self.pid, thread), has_run, spec);
    }

    fn site_of(&mut self, access: &Access, file: Option<u32>, label: impl FnOnce() -> Option<Label>) -> u32 {
        let (address, lacks_type) = (access.instruction_address, access.access_type.is_none());
        let key = SiteKey {
            instruction_address: address,
            access_type: access.access_type.unwrap_or_default(),
            size_bytes: access.size_bytes.unwrap_or(0),
            ordinal: u32::from(lacks_type) + file.map_or(0, |file| 2 * (file + 1)),
        };
        self.sites.find(&key).unwrap_or_else(|| {
            let module = self.space.memory.module_at(address).filter(|_| file.is_none());
            let label = module.is_none().then(|| label().or_else(|| self.space.label_at(address))).flatten();
            let is_offset = file.is_some();
            self.extras.push(Extra { lacks_type, is_offset, label, measured: Measured::default() });
            self.sites.index_of(key, module)
        })
    }

    pub(super) fn record(
        &mut self,
        access: &Access,
        file: Option<u32>,
        label: impl FnOnce() -> Option<Label>,
        options: &SampleOptions,
        recorder: &mut Recorder,
    ) {
        self.see_thread(access.thread, options, recorder);
        let (site, address) = (self.site_of(access, file, label), access.data_address);
        self.extras[site as usize].measured.add_sample(access.latency_cycles, access.served_by);
        let missed_levels = self.caches.as_mut().map(|caches| {
            let size_bytes = access.size_bytes.unwrap_or(1).clamp(1, MAX_ACCESS_BYTES);
            let stream = Stream { address, stride_bytes: 0, size_bytes, row: site };
            caches.running.access_once(&stream, &mut self.sites.tally)
        });
        let (step, is_row) =
            (self.sites.counters[site as usize].count(address), self.accesses == self.next_row);
        if step.is_some() || is_row {
            let array = self.space.memory.array_id_at(address, &mut recorder.ids);
            let stored_site = self.sites.credit(site, array, is_row, &mut recorder.ids);
            step.into_iter().for_each(|step| self.sites.review(site, step));
            if is_row {
                recorder.keep(NewRow {
                    process: 0,
                    time: access.time.unwrap_or(self.accesses),
                    address,
                    site: stored_site,
                    array,
                    thread: access.thread.unwrap_or(NewRow::NO_THREAD),
                    missed_levels,
                    latency_cycles: access.latency_cycles.and_then(std::num::NonZero::new),
                    served_by: access.served_by,
                });
                self.next_row = recorder.sampler.next_from(self.accesses + 1);
            }
        }
        self.accesses += 1;
        recorder.accesses += 1;
    }

    /// The sites of the new shapes are stored even if no sample ever falls beside them.
    pub(super) fn look_ahead(
        &mut self,
        time: u64,
        address: u64,
        snapshot: &mut dyn DeepSnapshot,
        recorder: &mut Recorder,
    ) {
        let (mut surveyor, memory) = (std::mem::take(&mut self.surveyor), &self.space.memory);
        let modules =
            |address| memory.module_at(address).map(|index| (index, memory.modules[index as usize].clone()));
        let (passed, shapes) = surveyor.look_ahead(time, address, snapshot, &modules).unwrap_or_default();
        for (_, site) in shapes.into_iter().flat_map(|shape| shape.all_sites_mut()) {
            let Passed { instruction_address, access, data_address } = passed[site.site];
            let index = self.site_of(&Access::of_operand(instruction_address, &access), None, || None);
            let array = data_address.map_or(0, |own| self.space.memory.array_id_at(own, &mut recorder.ids));
            site.site = self.sites.credit(index, array, false, &mut recorder.ids) as usize;
        }
        self.surveyor = surveyor;
    }

    pub(super) fn report(&self, options: &SampleOptions) -> ProcessReport {
        let mut sites = self.sites.report(options.every.is_some() && options.cache.is_some());
        for (site, extra) in sites.iter_mut().zip(&self.extras) {
            (site.lacks_type, site.label, site.measured) =
                (extra.lacks_type, extra.label.clone(), extra.measured);
            site.module = site.module.filter(|_| !extra.is_offset);
            if options.cache.is_none() {
                // Steps between samples say nothing about the steps between accesses.
                (site.misses, site.curve, site.tlb_misses, site.stride_bytes) = Default::default();
            }
        }
        let mut report = ProcessReport {
            id: self.id.unwrap_or(0),
            pid: if options.is_verbatim { 0 } else { self.pid },
            parent: self.parent,
            program: self.program.clone(),
            accesses: self.accesses,
            threads: self.threads.len() as u32,
            modules: self.space.memory.modules.clone(),
            sites,
            arrays: self.space.memory.report(),
            ..ProcessReport::default()
        };
        self.ticks.complete(&mut report);
        self.surveyor.complete(&mut report.functions);
        report
    }
}
