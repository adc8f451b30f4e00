//! Samples by interrupting the program's running threads, where perf events are forbidden.
//!
//! One thread does nothing else, since the program waits for it at every sample, signal and `clone`. When that
//! thread ends, the kernel lets go of whatever it still traces. It also serves the counter of calls, and where perf
//! events take the samples it is there for that alone.

use std::io;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering;
use std::time::Duration;

use nix::libc::{self, c_int};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag as Flags, WaitStatus, waitid};
use nix::unistd::Pid;
use rustc_hash::{FxHashMap, FxHashSet};

use super::counter::Counter;
use super::event::{DEEP_STACK_BYTES, Event, Kind, Mapping, Shared, TimerSample, now};
use super::inspect::{self, Status};
use super::queue::Producer;
use super::redirect::Redirections;
use super::restart::Calls;
use super::tracee::{Registers, request};
use super::window::Window;
use crate::signals;

/// A stop can cost its thread a millisecond in a virtual machine, with the caches that it loses. So the gaps start
/// short, for a brief run to get enough samples, and grow as this part of the time that was recorded.
pub(super) const PERIOD_NANOSECONDS: u64 = 2_000_003;
const LONGEST_PERIOD_NANOSECONDS: u64 = 12_000_017;
const ELAPSED_PER_PERIOD: u64 = 50;
/// With many threads, the gaps grow so that the sampler takes at most this part of a core.
const REST_PER_WORK: u64 = 3;
const MAPS_EVERY_NANOSECONDS: u64 = 50_000_000;
const SEND_EVERY_NANOSECONDS: u64 = 4_000_000;
/// Leaf functions keep their variables in this much room under the stack pointer.
const RED_ZONE_BYTES: u64 = 128;
/// How long the sampler waits, as it leaves, for the threads that it has interrupted.
const LEAVING_NANOSECONDS: u64 = 1_000_000_000;
/// What a stop at a system call reports as its signal.
const CALL_STOP: c_int = libc::SIGTRAP | 0x80;

#[derive(Default)]
struct Thread {
    pid: u32,
    is_interrupted: bool,
    kernel_nanoseconds: u64,
    sampled_nanoseconds: u64,
    calls: Calls,
}

#[derive(Default)]
struct Maps {
    known: FxHashSet<Mapping>,
    code: Vec<Range<u64>>,
    first_read_at: u64,
    current_until: u64,
}

#[derive(Default)]
pub(super) struct Interrupter {
    program: u32,
    threads: FxHashMap<u32, Thread>,
    /// New threads that stopped before their creator reported them.
    early: FxHashSet<u32>,
    maps: FxHashMap<u32, Maps>,
    events: Vec<Event>,
    /// When one of several threads last stopped for a signal that they ignore.
    ignored_at: u64,
    redirections: Redirections,
    is_leaving: bool,
    counter: Option<Counter>,
    /// Perf events report all that happens.
    only_counts: bool,
    has_program_begun: bool,
    /// It has a process of its own, which may outlive the trace.
    can_stay: bool,
}

impl Thread {
    fn interrupt(&mut self, tid: u32) {
        self.is_interrupted = self.is_interrupted || request(libc::PTRACE_INTERRUPT as _, tid, 0, 0);
    }
}

fn is_repeated(tid: u32, address: u64) -> bool {
    stridescope_program::x86::Instruction::at(&inspect::memory(tid, address, 4), address)
        .is_string_instruction()
}

fn has_stopped_thread() -> bool {
    let peek = Flags::WSTOPPED | Flags::WNOWAIT | Flags::WNOHANG | Flags::__WALL | Flags::__WNOTHREAD;
    !matches!(waitid(Id::All, peek), Ok(WaitStatus::StillAlive) | Err(nix::Error::ECHILD))
}

fn next_status(may_reap: bool) -> Option<(u32, c_int)> {
    if !may_reap && !has_stopped_thread() {
        return None;
    }
    let mut status = 0;
    // SAFETY: the call only fills in `status`.
    let tid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD) };
    (tid > 0).then_some((tid as u32, status))
}

/// Returns early when a traced thread stops.
fn rest(nanoseconds: u64) {
    signals::wait(&[], Duration::from_nanos(nanoseconds));
}

/// The thread does not notice, even in the middle of a system call.
fn seize(tid: u32) -> io::Result<()> {
    let births = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let options = births | Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESYSGOOD;
    Ok(ptrace::seize(Pid::from_raw(tid as i32), options)?)
}

impl Interrupter {
    /// Takes hold of a process that has not yet called `exec`. The same thread must then call `serve`.
    pub(super) fn seize(pid: u32, counter: Option<Counter>, only_counts: bool) -> io::Result<Self> {
        seize(pid)?;
        Ok(Self { program: pid, counter, only_counts, ..Self::default() })
    }

    /// The same for all threads of a running process.
    pub(super) fn attach(pid: u32) -> io::Result<Self> {
        let (mut own, mut refusal) = (Self { program: pid, can_stay: true, ..Self::default() }, None);
        loop {
            let known = own.threads.len();
            for tid in inspect::threads(pid) {
                if own.threads.contains_key(&tid) {
                    continue;
                }
                // This fails for one that has ended, and for one whose creator was traced already.
                if let Err(error) = seize(tid) {
                    refusal = Some(error);
                    continue;
                }
                let kernel_nanoseconds =
                    inspect::stat(pid, tid).map_or(0, |stat| inspect::kernel_nanoseconds(&stat));
                let sampled_nanoseconds =
                    inspect::cpu_nanoseconds(pid, tid).unwrap_or(0).saturating_sub(kernel_nanoseconds);
                let calls = Calls::new(pid, tid);
                own.threads.insert(
                    tid,
                    Thread { pid, is_interrupted: false, kernel_nanoseconds, sampled_nanoseconds, calls },
                );
            }
            if own.threads.len() == known {
                return refusal.filter(|_| known == 0).map_or(Ok(own), Err);
            }
        }
    }

    /// Sends the events until told to stop. The tracer is the one who learns how the program ends.
    pub(super) fn serve(&mut self, events: &Producer, shared: &Shared, window: &Window) {
        // It may have been blocked when this process started.
        _ = SigSet::from(Signal::SIGCHLD).thread_unblock();
        let (mut next_round, mut next_send, mut work, mut known_opening) = (0, 0, 0, None);
        while !shared.stop.load(Ordering::Acquire) {
            let started = now();
            self.take_statuses(shared);
            let opening = window.latest_opening(started);
            if std::mem::replace(&mut known_opening, opening) != opening || started >= next_round {
                let is_open = self.interrupt_running_threads(window);
                self.interrupt_for_counter(None);
                let period = opening
                    .filter(|_| is_open)
                    .map_or(u64::MAX, |opened| (started - opened) / ELAPSED_PER_PERIOD);
                let period = period.clamp(PERIOD_NANOSECONDS, LONGEST_PERIOD_NANOSECONDS);
                next_round = now() + period.max(REST_PER_WORK * std::mem::take(&mut work));
            }
            if started >= next_send && !self.events.is_empty() {
                next_send = started + SEND_EVERY_NANOSECONDS;
                events.send(std::mem::take(&mut self.events));
            }
            // Being preempted is not work.
            work += (now() - started).min(self.threads.len() as u64 * PERIOD_NANOSECONDS / 20);
            rest(self.end_overdue_calls().min(next_round).saturating_sub(now()));
        }
        events.send(std::mem::take(&mut self.events));
        self.leave(shared);
    }

    fn take_statuses(&mut self, shared: &Shared) {
        while let Some((tid, status)) = next_status(shared.has_started.load(Ordering::Acquire)) {
            if libc::WIFSTOPPED(status) {
                self.resume(tid, status);
                let refusal = self.counter.as_mut().and_then(|counter| counter.refusal.take());
                refusal.into_iter().for_each(|refusal| _ = shared.refusal.set(refusal));
                continue;
            }
            if self.threads.get(&tid).is_some_and(|thread| thread.pid == tid) {
                self.report(tid, Kind::Status(status));
            }
            self.forget(tid);
            if tid == self.program {
                _ = shared.ending.set(ExitStatus::from_raw(status));
            }
        }
    }

    /// Returns the next deadline.
    fn end_overdue_calls(&mut self) -> u64 {
        let (time, mut next) = (now(), u64::MAX);
        for (tid, thread) in &mut self.threads {
            match thread.calls.deadline() {
                Some(deadline) if deadline <= time => thread.interrupt(*tid),
                deadline => next = next.min(deadline.unwrap_or(u64::MAX)),
            }
        }
        next
    }

    fn is_engaged(&self) -> bool {
        self.threads.values().any(|thread| thread.is_interrupted || thread.calls.is_in_injected_call())
            || self.counter.as_ref().is_some_and(Counter::is_engaged)
    }

    /// Threads that outlive the trace go on by themselves, so none may be left in the middle of our doing.
    fn leave(&mut self, shared: &Shared) {
        let began = now();
        self.counter.iter_mut().for_each(Counter::give_up);
        while self.is_engaged() && now() < began + LEAVING_NANOSECONDS {
            // Calls get half of the time to finish, and then return what they have done.
            self.wind_up(now() > began + LEAVING_NANOSECONDS / 2, PERIOD_NANOSECONDS, shared);
        }
    }

    fn wind_up(&mut self, is_late: bool, rest_nanoseconds: u64, shared: &Shared) {
        self.is_leaving = is_late && !self.can_stay;
        for (tid, thread) in &mut self.threads {
            // Even a thread that sleeps in a call must lose its breakpoints.
            let has_breakpoints =
                self.counter.as_ref().is_some_and(|counter| counter.needs_stop(thread.pid, *tid));
            if is_late && thread.calls.needs_stop_to_leave() && self.is_leaving || has_breakpoints {
                thread.interrupt(*tid);
            }
        }
        self.end_overdue_calls();
        rest(rest_nanoseconds);
        self.take_statuses(shared);
        self.events.clear();
    }

    /// After `serve`, sees to its end each transfer that is partly done, however long that takes.
    pub(super) fn stay(mut self, shared: &Shared) {
        while self.is_engaged() {
            self.wind_up(true, LEAVING_NANOSECONDS, shared);
        }
    }

    fn report(&mut self, pid: u32, kind: Kind) {
        if !self.only_counts {
            self.events.push(Event { time: now(), pid, kind });
        }
    }

    /// A thread in a watched call stops anyway, before it runs code of its own again.
    fn interrupt_for_counter(&mut self, stopped: Option<u32>) {
        let Some(counter) = &self.counter else { return };
        for (tid, thread) in self.threads.iter_mut().filter(|(tid, _)| Some(**tid) != stopped) {
            if thread.calls.may_interrupt() && counter.needs_stop(thread.pid, *tid) {
                thread.interrupt(*tid);
            }
        }
    }

    /// Returns whether the stopped thread may go on.
    fn prepare_for_counter(&mut self, tid: u32, is_at_start: bool) -> bool {
        let Some((counter, thread)) = self.counter.as_mut().zip(self.threads.get(&tid)) else { return true };
        counter.prepare(thread.pid, tid);
        if is_at_start && counter.refusal.is_some() {
            // The program has not run an instruction yet, so nothing is lost.
            return kill(Pid::from_raw(tid as i32), Signal::SIGKILL).is_err();
        }
        if std::mem::take(&mut counter.has_new_entries) {
            self.interrupt_for_counter(Some(tid));
        }
        true
    }

    /// Says whether any process's samples are being recorded.
    fn interrupt_running_threads(&mut self, window: &Window) -> bool {
        let (time, mut is_open) = (now(), self.threads.is_empty());
        for (tid, thread) in &mut self.threads {
            let span = window.span_of_process(thread.pid);
            // Samples before the window keep that time out of the first one in it.
            let takes_samples = time < span.end && !self.only_counts;
            is_open |= takes_samples && span.contains(&time);
            if thread.is_interrupted || !thread.calls.may_interrupt() {
                continue;
            }
            match inspect::stat(thread.pid, *tid).filter(|stat| stat.state == 'R') {
                Some(stat) if takes_samples => {
                    thread.kernel_nanoseconds = inspect::kernel_nanoseconds(&stat);
                    thread.interrupt(*tid);
                }
                Some(_) => {}
                None => thread.calls.note_sleep(),
            }
        }
        is_open
    }

    fn add_thread(&mut self, tid: u32, creator: Option<u32>) {
        let Some((pid, parent)) = inspect::family(tid) else { return };
        let mut others = self.threads.values_mut().filter(|thread| thread.pid == pid);
        if let (Some(only), None) = (others.next(), others.next()) {
            only.calls.expect_company();
        }
        self.threads.insert(tid, Thread { pid, calls: Calls::new(pid, tid), ..Thread::default() });
        if tid != self.program {
            self.counter.iter().filter(|_| tid == pid).for_each(|counter| counter.fork(parent, pid));
            self.report(pid, if tid == pid { Kind::Fork { parent } } else { Kind::Thread { tid, creator } });
        }
    }

    fn forget(&mut self, tid: u32) {
        self.maps.remove(&tid);
        if let Some(thread) = self.threads.remove(&tid) {
            self.counter.iter_mut().for_each(|counter| counter.forget(thread.pid, tid));
            self.report(thread.pid, Kind::Exit { tid });
        }
    }

    fn resume(&mut self, tid: u32, status: c_int) {
        if !self.threads.contains_key(&tid) {
            self.early.insert(tid);
            self.add_thread(tid, None);
        }
        // Any stop answers an interruption.
        let was_interrupted =
            self.threads.get_mut(&tid).is_some_and(|thread| std::mem::take(&mut thread.is_interrupted));
        let (event, signal) = (status >> 16, libc::WSTOPSIG(status));
        let (mut delivered, mut is_at_start) = (0, false);
        match event {
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => {
                // Job control has stopped it, and it stays so until SIGCONT.
                self.prepare_for_counter(tid, false);
                request(libc::PTRACE_LISTEN as _, tid, 0, 0);
                return;
            }
            0 => delivered = self.take_signal(tid, signal, was_interrupted),
            libc::PTRACE_EVENT_STOP => {
                if let Some((registers, thread)) = Registers::of(tid).zip(self.threads.get_mut(&tid)) {
                    thread.calls.at_needless_stop(registers, false);
                    if was_interrupted && !self.only_counts {
                        self.sample(tid, &registers.0);
                    }
                }
            }
            libc::PTRACE_EVENT_EXEC => {
                is_at_start = !std::mem::replace(&mut self.has_program_begun, true);
                for (other, _) in self.threads.extract_if(|other, thread| thread.pid == tid && *other != tid)
                {
                    self.counter.iter_mut().for_each(|counter| counter.forget(tid, other));
                }
                self.counter.iter_mut().for_each(|counter| counter.exec(tid));
                // Another thread may have taken over the id.
                self.threads.entry(tid).and_modify(|thread| thread.calls = Calls::new(tid, tid));
                self.maps.remove(&tid);
                self.report(tid, Kind::Exec { name: inspect::name(tid) });
                self.read_maps(tid, tid);
            }
            // A birth, which must be told before the parent's end.
            _ => {
                let born = ptrace::getevent(Pid::from_raw(tid as i32)).ok().map(|born| born as u32);
                match born.map(|born| (born, self.early.remove(&born))) {
                    Some((born, false)) => self.add_thread(born, Some(tid)),
                    // Only now is its creator known.
                    Some((born, true)) => {
                        let pid = self.threads.get(&born).map(|thread| thread.pid).filter(|pid| *pid != born);
                        pid.into_iter()
                            .for_each(|pid| self.report(pid, Kind::Thread { tid: born, creator: Some(tid) }));
                    }
                    None => {}
                }
            }
        }
        if !self.prepare_for_counter(tid, is_at_start) {
            return;
        }
        let is_watched = self.threads.get_mut(&tid).is_some_and(|thread| thread.calls.goes_on_watched());
        let go_on = if is_watched { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
        request(go_on as _, tid, 0, delivered as usize);
    }

    /// Returns the signal that the thread goes on with, or 0.
    fn take_signal(&mut self, tid: u32, signal: c_int, was_interrupted: bool) -> c_int {
        let Some(Thread { pid, calls, .. }) = self.threads.get_mut(&tid) else { return signal };
        if signal == CALL_STOP {
            let was_woken = |since| self.ignored_at >= since || has_stopped_thread();
            calls.at_call(was_interrupted, self.is_leaving, was_woken);
            return 0;
        }
        if signal == libc::SIGTRAP
            && self.counter.as_mut().is_some_and(|counter| counter.takes_trap(*pid, tid))
        {
            return 0;
        }
        let (pid, status) = (*pid, Status::of(*pid, tid));
        if !status.ignores(signal) && !self.redirections.takes(pid, tid, signal) {
            calls.at_real_signal();
            return signal;
        }
        Registers::of(tid).into_iter().for_each(|registers| calls.at_needless_stop(registers, true));
        if status.ignores(signal) && status.threads > 1 {
            self.ignored_at = now();
            let threads = self.threads.values_mut().filter(|thread| thread.pid == pid);
            threads.for_each(|thread| thread.calls.expect_ignored_signals());
        }
        // An ignored SIGCONT did its work when it was sent.
        0
    }

    fn sample(&mut self, tid: u32, words: &[u64; 27]) {
        const RESUME_FLAG: u64 = 1 << 16;
        const CODE_SEGMENT_64: u64 = 0x33;
        let [r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, call, ip, cs, flags, sp, ..] =
            *words;
        // Time in the kernel is left out, as with perf events. The CPU sets the resume flag on a page fault,
        // and also in the middle of a `rep` instruction.
        let is_in_kernel = call as i64 >= 0 || flags & RESUME_FLAG != 0 && !is_repeated(tid, ip);
        let Some(thread) = self.threads.get_mut(&tid).filter(|_| !is_in_kernel) else { return };
        // On a busy machine threads wait their turn in system calls, so a sample there passes its user time on.
        let pid = thread.pid;
        let nanoseconds = inspect::cpu_nanoseconds(pid, tid).map_or(PERIOD_NANOSECONDS, |total| {
            total.saturating_sub(thread.kernel_nanoseconds + thread.sampled_nanoseconds)
        });
        thread.sampled_nanoseconds += nanoseconds;
        let is_current =
            |maps: &Maps| now() < maps.current_until && maps.code.iter().any(|range| range.contains(&ip));
        if !self.maps.get(&pid).is_some_and(is_current) {
            self.read_maps(pid, tid);
        }
        let registers = [ax, cx, dx, bx, sp, bp, si, di, r8, r9, r10, r11, r12, r13, r14, r15];
        let stack_address = sp.wrapping_sub(RED_ZONE_BYTES);
        let sample = TimerSample {
            tid,
            instruction_address: ip,
            nanoseconds,
            registers: (cs == CODE_SEGMENT_64).then_some(registers),
            stack_address,
            stack: inspect::memory(tid, stack_address, DEEP_STACK_BYTES as usize),
            is_deep: true,
        };
        self.report(pid, Kind::Sample(Box::new(sample)));
    }

    fn read_maps(&mut self, pid: u32, tid: u32) {
        let (all, old) = (inspect::mappings(pid, tid), self.maps.remove(&pid).unwrap_or_default());
        for mapping in all.iter().filter(|mapping| !old.known.contains(mapping)) {
            self.report(pid, Kind::Map(mapping.clone()));
        }
        let code = all.iter().filter(|mapping| mapping.is_executable).map(|mapping| mapping.range.clone());
        // A young process is still loading its libraries, and a sample's callers may lie in those.
        let (code, time) = (code.collect(), now());
        let first_read_at = if old.known.is_empty() { time } else { old.first_read_at };
        let current_until = time + MAPS_EVERY_NANOSECONDS.min(time - first_read_at);
        self.maps.insert(pid, Maps { known: all.into_iter().collect(), code, first_read_at, current_until });
    }
}
