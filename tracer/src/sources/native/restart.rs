//! Keeps tracing from changing what a thread's system calls return.
//!
//! Two things cut a call short only under ptrace: the sampler's interruption, and a signal that the program
//! ignores, which the kernel otherwise drops. So a thread's calls are watched, and it is not interrupted in
//! one. Watching costs two stops a call, and is suspended while a thread makes many. A call that is cut short
//! all the same is made again for what is left of its work and time, and the thread sees one whole result.

use nix::libc;

use super::event::now;
use super::inspect::Status;
use super::syscalls::{FRAGILE_WAITS, GETPID, Rest, Returned, Timeout, is_restart};
use super::tracee::Registers;

/// A thread has this many calls watched at once, and then one in each interval.
const BURST: u64 = 100;
const INTERVAL_NANOSECONDS: u64 = 5_000_000;
/// A thread that waits has time for its stops, and an event loop must stay watched: the first ignored signal would
/// end its wait unseen. So time in such a wait counts this many times.
const WAIT_WEIGHT: u64 = 20;
const ALERT_NANOSECONDS: u64 = 200_000_000;

/// A call that the thread is making, or about to make, in place of its own.
enum Injected {
    /// An interruption arrived as the call began, and would cut it short. A harmless call takes it instead.
    NoOp(Registers),
    /// With the registers that the thread's own call returns with, if nothing more is done.
    Rest { returned: Registers, count: u64, deadline: Option<u64> },
}

/// One thread's calls.
#[derive(Default)]
pub(super) struct Calls {
    pid: u32,
    tid: u32,
    is_watched: bool,
    is_in_call: bool,
    /// When the thread's own call began to wait, or a little later.
    began: u64,
    /// When it last went on from a stop outside a call. Any signal since then, even one that was gone before
    /// the next call began, leaves the mark that cuts that call short.
    resumed: u64,
    /// Until when the watched calls have used up the intervals.
    spent_until: u64,
    /// Until when all calls are watched, and use up nothing.
    alert_until: u64,
    /// Of a thread that is not watched: its count of sleeps, and when it was first seen in the latest.
    sleep: Option<(u64, u64)>,
    injected: Option<Injected>,
}

impl Calls {
    pub(super) fn new(pid: u32, tid: u32) -> Self {
        Self { pid, tid, ..Self::default() }
    }

    pub(super) fn may_interrupt(&self) -> bool {
        !self.is_in_call && self.injected.is_none()
    }

    /// Whether the thread's registers are not its own, so that it must not be let go.
    pub(super) fn is_in_injected_call(&self) -> bool {
        self.injected.is_some()
    }

    /// When the thread has to be interrupted, for its call to time out.
    pub(super) fn deadline(&self) -> Option<u64> {
        match self.injected {
            Some(Injected::Rest { deadline, .. }) if self.is_in_call => deadline,
            _ => None,
        }
    }

    /// Gives the thread its own registers, as the sampler leaves. Says whether it first has to be interrupted.
    pub(super) fn needs_stop_to_leave(&mut self) -> bool {
        if let Some(Injected::Rest { returned, deadline, .. }) = &mut self.injected {
            *deadline = None;
            // A call that is only repeated can go on by itself.
            if returned.result() <= 0 {
                self.injected = None;
            }
        }
        self.is_in_call && matches!(self.injected, Some(Injected::Rest { .. }))
    }

    pub(super) fn note_sleep(&mut self) {
        if !self.is_watched {
            let sleeps = Status::of(self.pid, self.tid).sleeps;
            self.sleep = self.sleep.filter(|(count, _)| *count == sleeps).or(Some((sleeps, now())));
        }
    }

    /// An ignored signal may wake one thread and be taken by another. Only watching then shows the first one's
    /// call returning, so it goes on while such signals keep coming.
    pub(super) fn expect_ignored_signals(&mut self) {
        self.alert_until = now() + ALERT_NANOSECONDS;
    }

    /// A second thread may take a signal that woke this one, and the loader's calls may have used up the intervals.
    pub(super) fn expect_company(&mut self) {
        self.spent_until = 0;
    }

    /// Says whether the thread is to stop at its next call.
    pub(super) fn goes_on_watched(&mut self) -> bool {
        let time = now();
        self.is_watched = !self.may_interrupt()
            || time < self.alert_until
            || self.spent_until < time + BURST * INTERVAL_NANOSECONDS;
        self.sleep = None;
        if !self.is_in_call {
            self.resumed = time;
        }
        self.is_watched
    }

    /// The thread is entering or leaving a call. `was_woken` says whether, since the given time, another
    /// thread may have taken an ignored signal that had woken this one.
    pub(super) fn at_call(
        &mut self,
        was_interrupted: bool,
        is_leaving: bool,
        was_woken: impl Fn(u64) -> bool,
    ) {
        let Some(registers) = Registers::of(self.tid) else {
            // Without the registers, an entry cannot be told from a return.
            self.spent_until = u64::MAX;
            return;
        };
        if !self.is_in_call && registers.result() == -i64::from(libc::ENOSYS) {
            return self.enter(registers, was_interrupted);
        }
        self.is_in_call = false;
        if FRAGILE_WAITS.contains(&registers.call().number) {
            self.spent_until = self.spent_until.saturating_sub(WAIT_WEIGHT * (now() - self.began));
        }
        let (pid, tid, resumed) = (self.pid, self.tid, self.resumed);
        let is_disturbed = || {
            was_interrupted || {
                let status = Status::of(pid, tid);
                status.has_ignored_signal() || status.threads > 1 && was_woken(resumed)
            }
        };
        match self.injected.take() {
            Some(Injected::NoOp(own)) => own.about_to(own.call()).store(tid),
            Some(Injected::Rest { returned, count, .. }) => {
                let (before, result) = (returned.result(), registers.result());
                let total = if before > 0 { before + result.max(0) } else { result };
                let returned = returned.with_result(total);
                returned.store(tid);
                let is_whole = before > 0 && result > 0 && result as u64 == count;
                let may_be_cut = self.returned(registers).may_be_cut_short();
                if !is_leaving && (is_whole || is_restart(result) || may_be_cut && is_disturbed()) {
                    self.resume(returned, result > 0);
                }
            }
            None if self.returned(registers).may_be_cut_short() && is_disturbed() => {
                self.resume(registers, true)
            }
            None => {}
        }
    }

    fn enter(&mut self, registers: Registers, was_interrupted: bool) {
        self.is_in_call = true;
        if self.injected.is_some() {
            return;
        }
        self.began = now();
        if self.began >= self.alert_until {
            self.spent_until = self.spent_until.max(self.began).saturating_add(INTERVAL_NANOSECONDS);
        }
        if was_interrupted && registers.is_after_syscall_instruction(self.tid) {
            registers.with_number(GETPID).store(self.tid);
            self.injected = Some(Injected::NoOp(registers));
        }
    }

    /// The thread has stopped for the sampler, or for a signal that it ignores.
    pub(super) fn at_needless_stop(&mut self, registers: Registers, is_signal: bool) {
        // The return of a watched call has been judged already.
        if self.is_watched || !self.returned(registers).may_be_cut_short() {
            return;
        }
        let status = Status::of(self.pid, self.tid);
        // This stop counts as one more sleep.
        let is_same_sleep = |(count, _): &(u64, u64)| {
            count + 1 == status.sleeps && (is_signal || status.has_ignored_signal())
        };
        self.began = self.sleep.filter(is_same_sleep).map_or(now(), |(_, since)| since);
        self.resume(registers, false);
    }

    /// The thread has stopped for a signal that would have ended its call anyway.
    pub(super) fn at_real_signal(&mut self) {
        if let Some(Injected::Rest { returned, .. }) = self.injected.take() {
            returned.store(self.tid);
        }
    }

    fn returned(&self, registers: Registers) -> Returned {
        Returned { pid: self.pid, tid: self.tid, call: registers.call(), result: registers.result() }
    }

    fn resume(&mut self, registers: Registers, may_have_moved: bool) {
        let cut = self.returned(registers);
        if !cut.may_be_cut_short() || !registers.is_after_syscall_instruction(self.tid) {
            return;
        }
        let rest = if cut.result > 0 { cut.rest() } else { Some(Rest { call: cut.call, count: 0 }) };
        let Some(Rest { call, count }) = rest else { return };
        let timeout = cut.timeout();
        if may_have_moved && cut.result > 0 && timeout.as_ref().is_some_and(|timeout| timeout.is_per_wait) {
            self.began = now();
        }
        let deadline = timeout.as_ref().map(|timeout| self.began.saturating_add(timeout.nanoseconds));
        match timeout {
            None if is_restart(cut.result) => {}
            Some(Timeout { result, .. }) if deadline <= Some(now()) => {
                registers.with_result(if cut.result >= 0 { cut.result } else { result }).store(self.tid);
            }
            _ => {
                registers.about_to(call).store(self.tid);
                self.injected = Some(Injected::Rest { returned: registers, count, deadline });
            }
        }
    }
}
