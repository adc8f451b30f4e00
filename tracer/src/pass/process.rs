//! One traced process, and the events between its records.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_cache::{Hierarchy, PrivateCaches, Tally};
use stridescope_program::binary::Loaded;
use stridescope_store::facts::{Shape, SiteRole};

use super::Recorder;
use super::backoff::Backoff;
use super::code::{Code, Context, Item, SiteKey, Surroundings};
use super::fibers::Fibers;
use super::memory::{ArrayReport, Memory, Origin};
use super::round_plan::Plan;
use super::runtime_calls::CodeKind;
use super::sites::{SiteReport, Sites};
use super::threads::{SyncState, Thread, Threads, ThreadsReport, Watcher};
use super::window_state::{Place, Window};
use crate::loops::{Forest, FunctionReport};
use crate::pass::{Label, TimerReport};

/// A nest with less of the time is stored without its calls, which in a large program would be most of the file.
const MIN_NEST_SHARE: f64 = 0.005;
/// How many times as long a cache level takes as the one before, roughly.
const LEVEL_FACTOR: f64 = 4.0;

/// Of some accesses, and then their misses in each level.
pub(super) fn cost(counts: impl Iterator<Item = u64>) -> f64 {
    counts.fold((0.0, 1.0), |(sum, each), count| (sum + each * count as f64, each * LEVEL_FACTOR)).0
}

pub(crate) struct Process {
    id: u32,
    pub(crate) pid: u32,
    parent: Option<u32>,
    pub(crate) program: String,
    /// Absent only while the hot loop has borrowed it.
    pub(super) code: Option<Box<Code>>,

    pub(super) sites: Sites,
    pub(super) forest: Forest,
    pub(super) fibers: Fibers,
    pub(super) memory: Memory,
    pub(super) caches: Hierarchy,
    /// Takes the misses outside `--function`.
    pub(super) unselected: Tally,
    pub(super) thread: Thread,
    pub(super) waiting: FxHashMap<u64, (Thread, PrivateCaches)>,
    pub(super) threads_started: u32,
    pub(super) threads: Threads,
    pub(super) time: u64,
    pub(super) next_sample: u64,
    pub(super) plan: Plan,
    pub(super) backoff: Backoff,
    /// What the bulk of its block operations counts for.
    pub(super) block_instructions: u64,
    pub(super) window: Window,
    pub(super) places: FxHashMap<u64, Place>,
}

/// A process's facts so far, not yet named. A pid or a number of instructions of 0 is unknown.
#[derive(Default)]
pub(crate) struct ProcessReport {
    pub(crate) id: u32,
    pub(crate) pid: u32,
    pub(crate) parent: Option<u32>,
    pub(crate) program: String,
    pub(crate) accesses: u64,
    pub(crate) threads: u32,
    pub(crate) instructions: u64,
    pub(crate) modules: Vec<Loaded>,
    pub(crate) sites: Vec<SiteReport>,
    pub(crate) arrays: Vec<ArrayReport>,
    pub(crate) has_unnamed_blocks: bool,
    /// At a checkpoint. Another report follows, unless the tracer is killed.
    pub(crate) is_running: bool,
    /// Their shapes name sites by stored id.
    pub(crate) functions: Vec<FunctionReport>,
    pub(crate) timer: TimerReport,
    pub(crate) threading: ThreadsReport,
}

impl ProcessReport {
    /// Without its sites, arrays, functions and threads.
    pub(crate) fn row(&self) -> Self {
        let Self { id, pid, parent, accesses, threads, instructions, .. } = *self;
        let (program, modules) = (self.program.clone(), self.modules.clone());
        Self { id, pid, parent, program, accesses, threads, instructions, modules, ..Self::default() }
    }
}

impl Surroundings for (&mut Process, &mut Recorder) {
    fn context_of(&mut self, address: u64) -> Context {
        let (Process { memory, forest, .. }, recorder) = self;
        let module = memory.module_at(address).map(|index| (index, &memory.modules[index as usize]));
        let matches = module.map(|(_, module)| recorder.classify(module, address));
        let (in_loop, at_header) = forest.locate(address, module);
        Context {
            in_loop,
            at_header,
            in_innermost_loop: forest.is_innermost(in_loop),
            matches: matches.unwrap_or_default(),
            is_waiting: forest.spins(in_loop),
        }
    }

    fn site_of(&mut self, key: SiteKey, context: Context) -> (u32, u16) {
        let site = self.0.sites.index_of(key, self.0.memory.module_at(key.instruction_address));
        if context.is_waiting {
            self.0.sites.set_role(site, SiteRole::Waiting);
        }
        (site, self.0.forest.slot_of(site, key.instruction_address, context.in_loop))
    }
}

impl Process {
    pub(crate) fn new(pid: u32, parent: Option<u32>, program: String, recorder: &mut Recorder) -> Self {
        recorder.ids.process += 1;
        Self {
            id: recorder.ids.process,
            pid,
            parent,
            program,
            code: Some(Box::default()),

            forest: Forest::default(),
            fibers: Fibers::default(),
            unselected: Tally::new(recorder.cache.levels().len(), 1),
            plan: Plan::default(),
            backoff: Backoff::default(),
            block_instructions: 0,
            window: Window::default(),
            places: FxHashMap::default(),
            sites: Sites::new(recorder.cache.levels().len()),
            memory: Memory::default(),
            caches: Hierarchy::with_curve(&recorder.cache),
            thread: Thread::default(),
            waiting: FxHashMap::default(),
            threads_started: 0,
            threads: Threads::default(),
            time: 0,
            next_sample: recorder.sampler.next_from(0),
        }
    }

    #[inline]
    pub(super) fn watcher(&mut self) -> Watcher<'_> {
        let Self { threads, thread, waiting, threads_started, memory, sites, forest, time, .. } = self;
        let (threads_started, time) = (*threads_started, *time);
        Watcher { threads, thread, waiting, threads_started, memory, sites, forest, time }
    }

    /// A thread has slept, or is about to wake another.
    pub(crate) fn note_handover(&mut self, slot: u64, has_waiter: bool, recorder: &mut Recorder) {
        self.watcher().note_handover(slot, has_waiter, recorder);
    }

    pub(crate) fn note_clone(&mut self, slot: u64) {
        self.waiting.get_mut(&slot).map_or(&mut self.thread, |(thread, _)| thread).sync.has_cloned = true;
    }

    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    /// The child of a fork: the same code, memory and calls, with fresh counts and cold caches.
    pub(crate) fn fork(&self, recorder: &mut Recorder) -> Self {
        // A parent takes its place among those stored apart before its children can.
        recorder.sums.is_apart(self.id, &self.program, self.time);
        let mut child = Self {
            code: self.code.clone(),
            sites: self.sites.clone(),
            memory: self.memory.clone(),
            backoff: self.backoff.clone(),
            window: self.window.forked(),

            forest: self.forest.clone(),
            thread: Thread {
                number: 1,
                calls: self.thread.calls.clone(),
                loops: self.thread.loops.forked(),
                sync: SyncState::default(),
                ..self.thread
            },
            threads_started: 1,
            ..Self::new(self.pid, Some(self.id), self.program.clone(), recorder)
        };
        child.code.iter().for_each(|code| code.restart_counts());
        child.sites.restart_counts();
        child.memory.restart_counts();
        child.forest.restart_counts();
        child
    }

    /// Adds a block, and returns the header of its first path's records.
    pub(crate) fn define_block(&mut self, items: &[Item], recorder: &mut Recorder) -> u64 {
        let mut code = self.code.take().unwrap_or_default();
        let first_path = code.paths.len();
        let code_kind = match items.first() {
            Some(Item::Instruction { address }) => self.watcher().code_kind_at(*address),
            _ => CodeKind::default(),
        };
        code.define(items, code_kind, &mut (&mut *self, recorder));

        self.code.insert(code).header_of(first_path)
    }

    pub(crate) fn start_thread(&mut self, slot: u64, recorder: &mut Recorder) {
        self.end_thread(slot);
        let sync = self.watcher().before_thread_starts(recorder);
        self.threads_started += 1;
        let mut thread = Thread { slot, number: self.threads_started, sync, ..Thread::default() };
        if thread.number > 1 {
            self.code.iter().for_each(|code| self.backoff.resume_tracking(code, &mut self.forest, false));
            thread.loops.start_weighing(&self.forest);
        }
        self.waiting.insert(slot, (thread, PrivateCaches::new(&recorder.cache)));
        self.switch_thread(slot);
    }

    pub(crate) fn switch_thread(&mut self, slot: u64) {
        let Some((thread, mut caches)) = self.waiting.remove(&slot) else { return };
        self.caches.swap_private(&mut caches);
        let previous = self.watcher().hand_over(thread);
        if previous.number != 0 {
            self.waiting.insert(previous.slot, (previous, caches));
        }
    }

    pub(crate) fn end_thread(&mut self, slot: u64) {
        self.switch_thread(slot);
        if self.thread.slot == slot {
            self.watcher().before_thread_ends();
            self.watcher().hand_over(Thread::default()).end(&mut self.forest);
        }
    }

    /// Ends the loops that are still open, as when a program exits from inside one.
    pub(super) fn end_threads(&mut self, recorder: &mut Recorder) {
        self.watcher().before_process_ends(recorder);
        let waiting = self.waiting.values_mut().map(|(thread, _)| thread);
        waiting.chain([&mut self.thread]).for_each(|thread| thread.end(&mut self.forest));
        while let Some(fiber) = self.fibers.take_oldest() {
            self.thread.end_fiber(fiber, &mut self.forest);
        }
    }

    /// Names the running thread's stack.
    pub(crate) fn set_stack(&mut self, stack: Range<u64>) {
        self.watcher().take_stack(stack.end);
        self.memory.map(stack, Origin::Stack { thread: self.thread.number });
    }

    pub(crate) fn enter_signal(&mut self, stack_pointer: u64, signal_stack: Range<u64>) {
        self.thread.enter_signal(stack_pointer, signal_stack, &mut self.forest);
    }

    pub(crate) fn leave_signal(&mut self, stack_pointer: u64) {
        self.thread.leave_signal(stack_pointer, &mut self.forest);
    }

    /// Says whether it is new.
    pub(crate) fn load(&mut self, module: Loaded) -> bool {
        self.memory.load(module)
    }

    pub(crate) fn module_at(&self, address: u64) -> Option<&Loaded> {
        self.memory.module_at(address).map(|module| &self.memory.modules[module as usize])
    }

    pub(crate) fn modules(&self) -> &[Loaded] {
        &self.memory.modules
    }

    /// Of the instructions that have touched memory, in order.
    pub(crate) fn instruction_addresses(&self) -> Vec<u64> {
        self.sites.instruction_addresses(|_| true)
    }

    pub(crate) fn map(&mut self, range: Range<u64>, origin: Origin) {
        self.memory.map(range, origin);
    }

    /// Memory that the running code asked the kernel for.
    pub(crate) fn map_anonymous(&mut self, range: Range<u64>) {
        let chain = self.memory.chain(self.thread.calls.calls());
        self.memory.map(range, Origin::Mapped(chain));
        self.watcher().note_fresh_memory();
    }

    pub(crate) fn unmap(&mut self, range: Range<u64>) {
        for unloaded in self.memory.unmap(&range) {
            self.sites.forget_code(&unloaded);
            self.forest.forget_code(&unloaded);
            self.places.clear();
        }
    }

    /// A block from the allocator call that has just returned.
    pub(crate) fn allocate(&mut self, range: Range<u64>) {
        self.memory.allocate(range, self.thread.calls.calls_of_return());
        self.watcher().note_fresh_memory();
    }

    /// From now on, an array that was never told of here is known to be the program's alone.
    pub(crate) fn expect_transfers(&mut self) {
        self.memory.sees_transfers = true;
    }

    /// A system call has read or written some bytes. An empty range stands for the whole block there.
    pub(crate) fn transfer(&mut self, range: Range<u64>) {
        self.memory.transfer(&range);
    }

    pub(crate) fn free(&mut self, address: u64) {
        self.memory.free(address);
    }

    /// Whether a nest and its calls may take enough of the time to get advice.
    fn may_be_hot(&self, shapes: &[&Shape]) -> bool {
        let own: FxHashSet<usize> =
            shapes.iter().flat_map(|shape| &shape.sites).map(|own| own.site).collect();
        // A callee's sites also run elsewhere, but all of their misses may be here.
        let called = shapes.iter().flat_map(|shape| {
            let sites = shape.calls.iter().flat_map(|call| &call.sites);
            sites.map(|own| (own.site, own.accesses * shape.invocations + own.dropped_accesses))
        });
        let cost_of = |(site, most): (usize, u64)| cost(self.sites.counts(site).map(|count| count.min(most)));
        let most: f64 = own.into_iter().map(|site| (site, u64::MAX)).chain(called).map(cost_of).sum();
        most > MIN_NEST_SHARE * cost([self.time].into_iter().chain(self.sites.tally.totals().0))
    }

    pub(super) fn report(&self, recorder: &Recorder) -> ProcessReport {
        let mut functions = self.forest.report(|shapes| self.may_be_hot(shapes));
        self.code.iter().for_each(|code| code.add_stretches(&mut functions));
        for (_, site) in
            functions.iter_mut().flat_map(|function| &mut function.shapes).flat_map(Shape::all_sites_mut)
        {
            site.site = self.sites.stored_id(site.site) as usize;
        }
        let mut sites = self.sites.report(recorder.sampler.is_fixed());
        for site in sites.iter_mut().filter(|site| site.module.is_none()) {
            site.label =
                self.memory.holds_generated_code(site.instruction_address).then(|| Label::generated(None));
        }
        let stand_ins: u64 =
            sites.iter().filter(|site| site.instruction_address == 0).map(|site| site.accesses).sum();
        let instructions = self.code.as_ref().map_or(0, |code| code.instructions()) + self.block_instructions;
        ProcessReport {
            is_running: false,
            id: self.id,
            pid: self.pid,
            parent: self.parent,
            program: self.program.clone(),
            accesses: self.time,
            threads: self.threads_started,
            instructions: instructions.saturating_sub(stand_ins),
            modules: self.memory.modules.clone(),
            sites,
            arrays: self.memory.report(),
            has_unnamed_blocks: self.memory.has_unnamed_blocks,
            functions,
            timer: TimerReport::default(),
            threading: match self.threads_started {
                0 | 1 => ThreadsReport::default(),
                _ => self.threads.report(&self.thread, &self.sites, self.time),
            },
        }
    }
}
