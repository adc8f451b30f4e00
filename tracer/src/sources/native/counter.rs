//! Counts the outermost calls of `--function` under ptrace, with breakpoints at its entries and at each call's return.
//!
//! On some CPUs a breakpoint slows all code in its cache line tenfold, and a function's hot loop is often in the line of
//! its entry. So during a call the entries are watched only once an exception or a `longjmp` may have ended it.

use std::sync::Arc;

use nix::libc;
use rustc_hash::FxHashMap;

use super::breakpoints::{Breakpoints, has_hit_one};
use super::entries::{Entries, Entry, Finder, MAX_ENTRIES};
use super::event::now;
use super::inspect::{self, Status};
use super::tracee::Registers;
use super::window::Window;

/// After an exception or a `longjmp`, so many inner calls show that the call is not over.
const MAX_INNER_CALLS: u32 = 100;
/// The loader is not watched during a call, so a return looks for new libraries, at most this often.
const SEARCH_EVERY_NANOSECONDS: u64 = 50_000_000;

struct Call {
    entry: u64,
    /// Where on the stack its return address is.
    slot: u64,
    return_address: u64,
    /// Since it may have ended without a return.
    inner_calls: Option<u32>,
}

#[derive(Default)]
struct Thread {
    call: Option<Call>,
    breakpoints: Breakpoints,
    /// It hit a breakpoint that has been removed since, and has yet to take the signal.
    has_trap_pending: bool,
}

pub(super) struct Counter {
    finder: Finder,
    window: Arc<Window>,
    /// By pid, with the time of the search.
    processes: FxHashMap<u32, (Entries, u64)>,
    threads: FxHashMap<u32, Thread>,
    /// Until the first `exec`, the process is a copy of this one.
    has_begun: bool,
    has_given_up: bool,
    /// Other threads may need their breakpoints changed at once.
    pub(super) has_new_entries: bool,
    pub(super) refusal: Option<String>,
}

fn word_at(tid: u32, address: u64) -> Option<u64> {
    Some(u64::from_le_bytes(inspect::memory(tid, address, 8).try_into().ok()?))
}

impl Call {
    /// Whether reaching an entry with this stack pointer is still part of it.
    fn includes(&self, tid: u32, entry: Entry, stack_pointer: u64) -> bool {
        let is_jump = stack_pointer == self.slot && (entry.address != self.entry || entry.is_loop_header);
        (stack_pointer < self.slot || is_jump) && word_at(tid, self.slot) == Some(self.return_address)
    }
}

impl Counter {
    pub(super) fn new(pattern: &str, window: Arc<Window>) -> Self {
        Self {
            finder: Finder::new(pattern),
            window,
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
            has_begun: false,
            has_given_up: false,
            has_new_entries: false,
            refusal: None,
        }
    }

    fn is_counting(&self, pid: u32) -> bool {
        self.has_begun && !self.has_given_up && self.window.awaits_calls(pid, now())
    }

    /// All breakpoints go, each at its thread's next stop.
    pub(super) fn give_up(&mut self) {
        self.has_given_up = true;
    }

    fn refuse(&mut self, refusal: String) {
        self.refusal.get_or_insert(refusal);
        self.give_up();
    }

    fn search(&mut self, pid: u32, tid: u32) {
        if !self.is_counting(pid) {
            return;
        }
        match self.finder.find(pid, tid) {
            Ok(found) => {
                self.has_new_entries |= self.processes.get(&pid).is_some_and(|(old, _)| *old != found);
                self.processes.insert(pid, (found, now()));
            }
            Err(refusal) => self.refuse(refusal),
        }
    }

    fn wanted(&self, pid: u32, tid: u32) -> Breakpoints {
        let (mut wanted, time) = (Breakpoints::default(), now());
        let Some((entries, _)) = self.processes.get(&pid) else { return wanted };
        let call = self.threads.get(&tid).and_then(|thread| thread.call.as_ref());
        let call = call.filter(|_| !self.has_given_up && time < self.window.span_of_process(pid).end);
        let matches = || entries.matches.iter().map(|entry| entry.address).collect();
        let (first, last): (Vec<u64>, _) = match call {
            Some(Call { inner_calls: Some(_), return_address, .. }) => (matches(), Some(*return_address)),
            Some(call) => (entries.escapes.clone(), Some(call.return_address)),
            None if !self.is_counting(pid) => (Vec::new(), None),
            None if self.window.is_delayed(time) => (Vec::new(), entries.loader_hook),
            None => (matches(), entries.loader_hook),
        };
        wanted.0.iter_mut().zip(first).for_each(|(own, address)| *own = address);
        wanted.0[MAX_ENTRIES] = last.unwrap_or(0);
        wanted
    }

    /// Whether the thread has to stop, for its breakpoints to change.
    pub(super) fn needs_stop(&self, pid: u32, tid: u32) -> bool {
        self.threads.get(&tid).is_some_and(|thread| thread.breakpoints != self.wanted(pid, tid))
    }

    /// Whether a thread that went on untraced could be ended by a SIGTRAP.
    pub(super) fn is_engaged(&self) -> bool {
        self.threads
            .values()
            .any(|thread| thread.has_trap_pending || thread.breakpoints != Breakpoints::default())
    }

    /// The thread has stopped, and is about to go on.
    pub(super) fn prepare(&mut self, pid: u32, tid: u32) {
        if !self.processes.contains_key(&pid) {
            self.search(pid, tid);
        }
        let wanted = self.wanted(pid, tid);
        let thread = self.threads.entry(tid).or_default();
        if thread.breakpoints == wanted {
            return;
        }
        thread.has_trap_pending =
            wanted == Breakpoints::default() && Status::of(pid, tid).has_pending(libc::SIGTRAP);
        match thread.breakpoints.change_to(wanted, tid) {
            // It may have been killed meanwhile.
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => {
                let cause = format!("this machine gives no hardware breakpoint ({error})");
                self.refuse(self.finder.refusal(&cause, "use --backend probe"));
            }
            _ => {}
        }
    }

    /// The thread has stopped for a SIGTRAP. Says whether that is the counter's own.
    pub(super) fn takes_trap(&mut self, pid: u32, tid: u32) -> bool {
        if !has_hit_one(tid) {
            return false;
        }
        match Registers::of(tid) {
            Some(registers) => {
                self.note_hit(pid, tid, registers.instruction_address(), registers.stack_pointer())
            }
            // A thread that has been killed meanwhile gives no signal either.
            None if has_hit_one(tid) => {
                self.refuse(self.finder.refusal("the program is a 32-bit one", "build it for x86-64"))
            }
            None => {}
        }
        true
    }

    fn note_hit(&mut self, pid: u32, tid: u32, address: u64, stack_pointer: u64) {
        let (is_counting, time) = (self.is_counting(pid), now());
        let thread = self.threads.entry(tid).or_default();
        thread.has_trap_pending = false;
        let Some((entries, searched_at)) = self.processes.get(&pid) else { return };
        let entry = entries.matches.iter().find(|entry| entry.address == address);
        match (&mut thread.call, entry) {
            (Some(call), Some(entry)) if call.includes(tid, *entry, stack_pointer) => {
                call.inner_calls =
                    call.inner_calls.map(|count| count + 1).filter(|count| *count < MAX_INNER_CALLS);
            }
            (_, Some(_)) => {
                self.window.leave(pid, tid, time);
                let return_address = word_at(tid, stack_pointer).filter(|_| is_counting);
                thread.call = return_address.map(|return_address| Call {
                    entry: address,
                    slot: stack_pointer,
                    return_address,
                    inner_calls: None,
                });
                thread
                    .call
                    .iter()
                    .for_each(|call| self.window.enter(pid, tid, time, [address, call.return_address]));
            }
            (Some(call), None) if address != call.return_address => call.inner_calls = Some(0),
            (Some(call), None) if stack_pointer > call.slot => {
                thread.call = None;
                self.window.leave(pid, tid, time);
                if time > searched_at + SEARCH_EVERY_NANOSECONDS {
                    self.search(pid, tid);
                }
            }
            (Some(_), None) => {}
            (None, None) => self.search(pid, tid),
        }
    }

    pub(super) fn fork(&self, parent: u32, pid: u32) {
        self.window.fork(parent, pid);
    }

    /// The kernel has removed the process's breakpoints.
    pub(super) fn exec(&mut self, pid: u32) {
        self.forget(pid, pid);
        self.has_begun = true;
    }

    pub(super) fn forget(&mut self, pid: u32, tid: u32) {
        self.processes.remove(&tid);
        self.threads.remove(&tid);
        self.window.leave(pid, tid, now());
    }
}
