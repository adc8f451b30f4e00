//! Threads start, take turns and end; each turn's counts go to the thread that had it.

use super::{Process, Realm, Recorder};
use crate::facts::ThreadCounts;
use crate::pass::thread::Thread;

#[derive(Default)]
pub(super) struct Lives {
    /// By number, from 1.
    counts: Vec<ThreadCounts>,
    /// The process's counts, and the thread's instructions, when this turn began.
    turn_began: ThreadCounts,
    /// Whether a thread has ended since the last one started.
    has_lost_one: bool,
}

impl Process {
    fn counts_now(&self) -> ThreadCounts {
        let (misses, tlb_misses) = self.sites.tally.totals();
        let instructions = self.thread.loops.instructions();
        ThreadCounts { accesses: self.time, instructions, misses, tlb_misses, ..ThreadCounts::default() }
    }

    fn add_turn(&self, counts: &mut Vec<ThreadCounts>) {
        let number = self.thread.number.min(ThreadCounts::LAST_NUMBER);
        let Some(index) = (number as usize).checked_sub(1) else { return };
        let (now, began) = (self.counts_now(), &self.threads.lives.turn_began);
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

    pub(super) fn counts_by_thread(&self) -> Vec<ThreadCounts> {
        let mut counts = self.threads.lives.counts.clone();
        self.add_turn(&mut counts);
        counts
    }

    /// Replaces the running thread, and returns it.
    pub(in crate::pass) fn hand_over(&mut self, next: Thread) -> Thread {
        let mut counts = std::mem::take(&mut self.threads.lives.counts);
        self.add_turn(&mut counts);
        let previous = std::mem::replace(&mut self.thread, next);
        (self.threads.lives.counts, self.threads.lives.turn_began) = (counts, self.counts_now());
        previous
    }

    pub(in crate::pass) fn before_thread_starts(&mut self, recorder: &mut Recorder) {
        if self.threads.teams.is_open() {
            return;
        }
        self.end_era(recorder);
        if self.threads_started == 1 {
            self.thread.loops.start_weighing(&self.forest);
        } else if std::mem::take(&mut self.threads.lives.has_lost_one) {
            self.end_wave();
        }
    }

    pub(in crate::pass) fn before_thread_ends(&mut self) {
        self.threads.lives.has_lost_one = true;
        self.threads.work.collect(&mut self.thread);
    }

    pub(in crate::pass) fn before_process_ends(&mut self, recorder: &mut Recorder) {
        self.end_team(recorder);
        self.end_wave();
    }

    /// A *wave* is the threads that were alive together. Their work in each loop is compared.
    pub(super) fn end_wave(&mut self) {
        let waiting = self.waiting.values_mut().map(|(thread, _)| thread);
        waiting.chain([&mut self.thread]).for_each(|thread| self.threads.work.collect(thread));
        for (id, shares) in self.threads.work.take_wave() {
            let (module, address) = self.forest.header_of(id);
            if self.realm_of_module(module) == Realm::Program {
                self.threads.work.add_loop(address, module, shares);
            }
        }
    }
}
