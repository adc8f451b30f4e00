//! One traced process: the hot loop over its records, and the events between them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calls::CallStack;
use super::code::{Code, Context, Ending, Item};
use super::filter::Match;
use super::memory::{ArrayReport, Memory, Origin};
use super::sites::{SiteReport, Sites};
use super::{Recorder, Sample};
use crate::binary::Loaded;
use crate::cache::{Hierarchy, PrivateCaches};

/// Set in a word that starts anything but a record.
pub(crate) const EVENT_FLAG: u64 = 1 << 63;
/// Stands for the address of a masked access that did not happen.
const NO_ACCESS: u64 = u64::MAX;

#[derive(Clone, Default)]
struct Thread {
    /// The source's own number for it, which may be reused.
    slot: u64,
    /// From 1, in order of starting; 0 once it has ended.
    number: u32,
    calls: CallStack,
}

pub(crate) struct Process {
    id: u32,
    pub(crate) pid: u32,
    parent: Option<u32>,
    pub(crate) program: String,
    code: Code,
    sites: Sites,
    memory: Memory,
    caches: Hierarchy,
    thread: Thread,
    waiting: FxHashMap<u64, (Thread, PrivateCaches)>,
    threads_started: u32,
    time: u64,
    next_sample: u64,
}

/// A process's facts so far, not yet named.
pub(crate) struct ProcessReport {
    pub(crate) id: u32,
    pub(crate) pid: u32,
    pub(crate) parent: Option<u32>,
    pub(crate) program: String,
    pub(crate) accesses: u64,
    pub(crate) threads: u32,
    pub(crate) modules: Vec<Loaded>,
    pub(crate) sites: Vec<SiteReport>,
    pub(crate) arrays: Vec<ArrayReport>,
}

impl Process {
    pub(crate) fn new(pid: u32, parent: Option<u32>, program: String, recorder: &mut Recorder) -> Self {
        recorder.ids.process += 1;
        Self {
            id: recorder.ids.process,
            pid,
            parent,
            program,
            code: Code::default(),
            sites: Sites::new(recorder.cache.levels().len()),
            memory: Memory::default(),
            caches: Hierarchy::new(&recorder.cache),
            thread: Thread::default(),
            waiting: FxHashMap::default(),
            threads_started: 0,
            time: 0,
            next_sample: recorder.sampler.next_from(0),
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    /// The child of a fork: the same code, memory and calls, with fresh counts and cold caches.
    pub(crate) fn fork(&self, recorder: &mut Recorder) -> Self {
        let mut child = Self {
            code: self.code.clone(),
            sites: self.sites.clone(),
            memory: self.memory.clone(),
            thread: Thread { number: 1, ..self.thread.clone() },
            threads_started: 1,
            ..Self::new(self.pid, Some(self.id), self.program.clone(), recorder)
        };
        child.sites.restart_counts();
        child.memory.restart_counts();
        child
    }

    /// Adds a block, and returns the number of its first path.
    pub(crate) fn define_block(&mut self, items: &[Item], recorder: &mut Recorder) -> u64 {
        let first_path = self.code.paths.len() as u64;
        let (memory, sites) = (&self.memory, &mut self.sites);
        let context_of = |address| {
            let module = || memory.module_at(address).map(|module| &memory.modules[module as usize]);
            let matches =
                recorder.filter.as_mut().and_then(|filter| Some(filter.classify(module()?, address)));
            Context { matches: matches.unwrap_or_default() }
        };
        self.code.define(items, context_of, |key, _| {
            sites.index_of(key, memory.module_at(key.instruction_address))
        });
        first_path
    }

    /// Takes `[path][addresses...]` records up to the first event, and returns the words from there on.
    /// `None` means that a record was malformed.
    pub(crate) fn consume<'w>(&mut self, words: &'w [u64], recorder: &mut Recorder) -> Option<&'w [u64]> {
        let before = self.time;
        // Held apart from `self`, so that the compiler knows that nothing changes it.
        let code = std::mem::take(&mut self.code);
        let rest = match recorder.filter {
            Some(_) => self.run::<true>(&code, words, recorder),
            None => self.run::<false>(&code, words, recorder),
        };
        self.code = code;
        recorder.accesses += self.time - before;
        recorder.has_run |= rest.is_some_and(|rest| rest.len() < words.len());
        rest
    }

    fn run<'w, const FILTERED: bool>(
        &mut self,
        code: &Code,
        mut words: &'w [u64],
        recorder: &mut Recorder,
    ) -> Option<&'w [u64]> {
        while let [header, rest @ ..] = words
            && header & EVENT_FLAG == 0
        {
            let path = code.paths.get(*header as usize)?;
            let operands = &code.operands[path.operands.start as usize..path.operands.end as usize];
            let addresses;
            (addresses, words) = rest.split_at_checked(operands.len())?;
            let mut accesses = operands.iter().zip(addresses);
            let mut selected = true;
            for segment in &code.segments[path.segments.start as usize..path.segments.end as usize] {
                if FILTERED {
                    self.thread.calls.top.selected |= segment.context.matches == Match::Function;
                    selected = self.thread.calls.top.selected || segment.context.matches == Match::Inlined;
                }
                for (operand, &address) in accesses.by_ref().take(segment.accesses as usize) {
                    if address == NO_ACCESS {
                        continue;
                    }
                    // Unselected code still warms and evicts the caches.
                    let outcome = self.caches.access(address, operand.size_bytes);
                    if !selected {
                        continue;
                    }
                    if outcome.missed_levels > 0 {
                        self.sites.count_miss(operand.site, outcome);
                    }
                    let wants_lookup = self.sites.counters[operand.site as usize].count(address);
                    if wants_lookup | (self.time == self.next_sample) {
                        self.look_closer(operand.site, address, outcome.missed_levels, recorder);
                    }
                    self.time += 1;
                }
            }
            match (path.ending, addresses.last()) {
                (Ending::Call, Some(&slot)) => {
                    self.thread.calls.call(path.last_instruction, slot, FILTERED && selected)
                }
                (Ending::Return, Some(&slot)) => self.thread.calls.unwind(slot),
                _ => {}
            }
        }
        Some(words)
    }

    /// Finds an access's array, and makes it a row if its time has come.
    #[cold]
    #[inline(never)]
    fn look_closer(&mut self, site: u32, address: u64, missed_levels: u8, recorder: &mut Recorder) {
        let is_row = self.time == self.next_sample;
        let array = self.memory.array_id_at(address, &mut recorder.ids);
        let site = self.sites.credit(site, array, is_row, &mut recorder.ids);
        if is_row {
            recorder.keep(Sample {
                time: self.time,
                address,
                site,
                array,
                thread: self.thread.number,
                missed_levels,
            });
            self.next_sample = recorder.sampler.next_from(self.time + 1);
        }
    }

    pub(crate) fn start_thread(&mut self, slot: u64, recorder: &Recorder) {
        self.end_thread(slot);
        self.threads_started += 1;
        let thread = Thread { slot, number: self.threads_started, ..Thread::default() };
        self.waiting.insert(slot, (thread, PrivateCaches::new(&recorder.cache)));
        self.switch_thread(slot);
    }

    pub(crate) fn switch_thread(&mut self, slot: u64) {
        let Some((thread, mut caches)) = self.waiting.remove(&slot) else { return };
        self.caches.swap_private(&mut caches);
        let previous = std::mem::replace(&mut self.thread, thread);
        if previous.number != 0 {
            self.waiting.insert(previous.slot, (previous, caches));
        }
    }

    pub(crate) fn end_thread(&mut self, slot: u64) {
        self.switch_thread(slot);
        if self.thread.slot == slot {
            self.thread = Thread::default();
        }
    }

    /// Names the running thread's stack.
    pub(crate) fn set_stack(&mut self, stack: Range<u64>) {
        self.memory.map(stack, Origin::Stack { thread: self.thread.number });
    }

    pub(crate) fn enter_signal(&mut self, stack_pointer: u64, signal_stack: Range<u64>) {
        self.thread.calls.enter_signal(stack_pointer, signal_stack);
    }

    pub(crate) fn leave_signal(&mut self, stack_pointer: u64) {
        self.thread.calls.leave_signal(stack_pointer);
    }

    /// Says whether it is new.
    pub(crate) fn load(&mut self, module: Loaded) -> bool {
        self.memory.load(module)
    }

    pub(crate) fn module_at(&self, address: u64) -> Option<&Loaded> {
        self.memory.module_at(address).map(|module| &self.memory.modules[module as usize])
    }

    pub(crate) fn map(&mut self, range: Range<u64>, origin: Origin) {
        self.memory.map(range, origin);
    }

    /// Memory that the running code asked the kernel for.
    pub(crate) fn map_anonymous(&mut self, range: Range<u64>) {
        let chain = self.memory.chain(self.thread.calls.calls());
        self.memory.map(range, Origin::Mapped(chain));
    }

    pub(crate) fn unmap(&mut self, range: Range<u64>) {
        for unloaded in self.memory.unmap(&range) {
            self.sites.forget_code(&unloaded);
        }
    }

    /// A block from the allocator call that has just returned.
    pub(crate) fn allocate(&mut self, range: Range<u64>) {
        self.memory.allocate(range, self.thread.calls.calls_of_return());
    }

    pub(crate) fn free(&mut self, address: u64) {
        self.memory.free(address);
    }

    pub(super) fn report(&mut self, recorder: &mut Recorder) -> ProcessReport {
        ProcessReport {
            id: self.id,
            pid: self.pid,
            parent: self.parent,
            program: self.program.clone(),
            accesses: self.time,
            threads: self.threads_started,
            modules: self.memory.modules.clone(),
            sites: self.sites.report(recorder.sampler.is_fixed()),
            arrays: self.memory.report(),
        }
    }
}
