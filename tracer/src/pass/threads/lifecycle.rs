//! Threads start, take turns and end; each turn's counts go to the thread that had it.

use rustc_hash::FxHashMap;
use stridescope_store::facts::ThreadCounts;

use super::contention::Progress;
use super::{Realm, Recorder, SyncState, Thread, Watcher};
use crate::pass::sites::Sites;

/// Bounds the pairs of threads that are compared.
const MAX_STARTS_PER_EPOCH: u32 = 512;

#[derive(Default)]
pub(super) struct Lifecycle {
    /// By number, from 1.
    counts: Vec<ThreadCounts>,
    /// The process's counts, and the thread's instructions, when this turn began.
    turn_began: ThreadCounts,
    /// Whether a thread of this wave has ended.
    has_lost_one: bool,
    /// Threads that were created and have not run yet.
    unstarted: u32,
    /// The rest is of this epoch. The clock of the thread that last created one, as it did so.
    creation_clock: u64,
    starts: u32,
    /// The clocks of the threads that have ended, by the end of their stacks.
    ended: FxHashMap<u64, u64>,
}

fn counts_now(running: &Thread, sites: &Sites, time: u64) -> ThreadCounts {
    let (misses, tlb_misses) = sites.tally.totals();
    let instructions = running.loops.instructions();
    ThreadCounts { accesses: time, instructions, misses, tlb_misses, ..ThreadCounts::default() }
}

impl Lifecycle {
    fn add_turn(&self, number: u32, now: &ThreadCounts, counts: &mut Vec<ThreadCounts>) {
        let number = number.min(ThreadCounts::LAST_NUMBER);
        let Some(index) = (number as usize).checked_sub(1) else { return };
        let began = &self.turn_began;
        while counts.len() <= index {
            let (number, misses) = (counts.len() as u32 + 1, vec![0; now.misses.len()]);
            counts.push(ThreadCounts { number, misses, ..ThreadCounts::default() });
        }
        let own = &mut counts[index];
        own.accesses += now.accesses - began.accesses;
        own.instructions += now.instructions - began.instructions;
        own.tlb_misses += now.tlb_misses - began.tlb_misses;
        for (level, misses) in own.misses.iter_mut().enumerate() {
            *misses += now.misses[level] - began.misses.get(level).unwrap_or(&0);
        }
    }

    pub(super) fn counts_by_thread(&self, running: &Thread, sites: &Sites, time: u64) -> Vec<ThreadCounts> {
        let mut counts = self.counts.clone();
        self.add_turn(running.number, &counts_now(running, sites, time), &mut counts);
        counts
    }

    pub(super) fn has_unstarted(&self) -> bool {
        self.unstarted > 0
    }

    pub(super) fn end_epoch(&mut self) {
        (self.creation_clock, self.starts) = (0, 0);
        self.ended.clear();
    }
}

impl Watcher<'_> {
    /// Replaces the running thread, and returns it.
    pub(in crate::pass) fn hand_over(&mut self, next: Thread) -> Thread {
        let mut counts = std::mem::take(&mut self.threads.lifecycle.counts);
        let now = counts_now(self.thread, self.sites, self.time);
        self.threads.lifecycle.add_turn(self.thread.number, &now, &mut counts);
        let previous = std::mem::replace(self.thread, next);
        (self.threads.lifecycle.counts, self.threads.lifecycle.turn_began) =
            (counts, counts_now(self.thread, self.sites, self.time));
        previous
    }

    /// The running thread's clock. What it does from here on is compared apart from what it did before.
    fn cut_interval(&mut self) -> &mut Progress {
        self.thread.sync.catch_up(self.threads.epoch);
        self.thread.sync.progress.interval += 1;
        &mut self.thread.sync.progress
    }

    pub(super) fn before_thread_is_created(&mut self) {
        self.threads.lifecycle.creation_clock = self.cut_interval().clock;
        self.threads.lifecycle.unstarted += 1;
        self.thread.sync.has_cloned = false;
    }

    /// A call that failed leaves no thread to wait for.
    pub(super) fn after_pthread_create(&mut self, recorder: &Recorder) {
        if recorder.sees_clones && !self.thread.sync.has_cloned {
            self.threads.lifecycle.unstarted = self.threads.lifecycle.unstarted.saturating_sub(1);
        }
        self.order_thread();
    }

    /// Which thread was joined is not seen, so the running one goes on after all that have ended.
    pub(super) fn after_join(&mut self, recorder: &mut Recorder) {
        if self.waiting.is_empty() && !self.threads.lifecycle.has_unstarted() {
            self.end_epoch(recorder);
            return self.end_wave();
        }
        let ended = self.threads.lifecycle.ended.values().copied().max().unwrap_or(0);
        let progress = self.cut_interval();
        progress.clock = progress.clock.max(ended);
    }

    /// The new thread's part. It starts when it was created, however late Valgrind lets it run.
    pub(in crate::pass) fn before_thread_starts(&mut self, recorder: &mut Recorder) -> SyncState {
        let lifecycle = &mut self.threads.lifecycle;
        let was_seen_created = lifecycle.unstarted > 0;
        (lifecycle.unstarted, lifecycle.starts) =
            (lifecycle.unstarted.saturating_sub(1), lifecycle.starts + 1);
        if self.threads.teams.is_open() {
            return SyncState::default();
        }
        if !was_seen_created || lifecycle.starts > MAX_STARTS_PER_EPOCH {
            self.end_epoch(recorder);
        }
        if self.threads_started == 1 {
            self.thread.loops.start_weighing(self.forest);
        }
        let progress = Progress { clock: self.threads.lifecycle.creation_clock, ..Progress::default() };
        SyncState { epoch: self.threads.epoch, progress, ..SyncState::default() }
    }

    /// A thread that gets the stack of one that has ended comes after it, also where no join is seen.
    pub(in crate::pass) fn take_stack(&mut self, end: u64) {
        let sync = &mut self.thread.sync;
        sync.stack_end = end;
        sync.progress.clock =
            sync.progress.clock.max(self.threads.lifecycle.ended.get(&end).copied().unwrap_or(0));
        // A brief thread may have ended only because Valgrind ran it first.
        let Lifecycle { ended, has_lost_one, .. } = &mut self.threads.lifecycle;
        let follows_one = ended.values().min().is_none_or(|end| *end <= sync.progress.clock);
        if follows_one && !self.threads.teams.is_open() && std::mem::take(has_lost_one) {
            self.end_wave();
        }
    }

    pub(in crate::pass) fn before_thread_ends(&mut self) {
        let (sync, lifecycle) = (&mut self.thread.sync, &mut self.threads.lifecycle);
        sync.catch_up(self.threads.epoch);
        lifecycle.ended.insert(sync.stack_end, sync.progress.clock);
        lifecycle.has_lost_one = true;
        self.threads.work.collect(self.thread);
    }

    pub(in crate::pass) fn before_process_ends(&mut self, recorder: &mut Recorder) {
        self.end_team(recorder);
        self.end_wave();
    }

    /// Tracing starts or stops. `splits_work` says that threads may be at any point of the work that is recorded, so
    /// that their shares of it mean nothing.
    pub(in crate::pass) fn cross_edge(&mut self, splits_work: bool, recorder: &mut Recorder) {
        self.doubt_team();
        self.end_epoch(recorder);
        if splits_work && self.threads_started > 1 {
            let waiting = self.waiting.values_mut().map(|(thread, _)| thread);
            waiting.chain([&mut *self.thread]).for_each(|thread| thread.loops.stop_weighing());
            self.threads.work.take_wave();
        }
    }

    /// A *wave* is the threads that were alive together. Their work in each loop is compared.
    pub(super) fn end_wave(&mut self) {
        let waiting = self.waiting.values_mut().map(|(thread, _)| thread);
        waiting.chain([&mut *self.thread]).for_each(|thread| self.threads.work.collect(thread));
        for (id, shares) in self.threads.work.take_wave() {
            let (module, address) = self.forest.header_of(id);
            if self.realm_of_module(module) == Realm::Program {
                self.threads.work.add_loop(address, module, shares);
            }
        }
    }
}
