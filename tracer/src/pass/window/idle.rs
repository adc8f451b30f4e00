//! Keeps a thread's calls, and its place in OpenMP's teams, from the little that an idle source reports.

use std::ops::Range;

use stridescope_cache::PAGE_BYTES;
use stridescope_program::x86::Instruction;

use crate::pass::code::Context;
use crate::pass::filter::Match;
use crate::pass::runtime_calls::CodeKind;
use crate::pass::window_state::Place;
use crate::pass::{Process, Recorder};

/// Calls that have returned meanwhile are left out, unless something was reported from within them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Step {
    Call {
        stack_pointer: u64,
        address: u64,
    },
    Return {
        stack_pointer: u64,
        target: u64,
    },
    /// A watched instruction is about to run.
    Visit {
        address: u64,
    },
}

/// The code of one function whose running an idle source reports, in order.
pub(crate) struct Watches {
    pub(crate) function: Range<u64>,
    pub(crate) watched: Vec<Range<u64>>,
}

impl Process {
    fn place_at(&mut self, address: u64, recorder: &mut Recorder) -> Place {
        if let Some(known) = self.places.get(&address) {
            return *known;
        }
        let Some(module) = self.module_at(address).cloned() else { return Place::default() };
        let start = module.function_range_at(address).map_or(address, |range| range.start);
        let place = Place {
            kind: self.watcher().code_kind_at(address),
            entry: (start, self.watcher().code_kind_at(start)),
            matches: recorder.classify(&module, address),
            fork: module
                .binary
                .callee_at(module.file_address(address))
                .and_then(|name| CodeKind::of_fork(&name)),
        };
        *self.places.entry(address).or_insert(place)
    }

    fn enter_unseen(&mut self, (address, kind): (u64, CodeKind), recorder: &mut Recorder) {
        if kind.realm == self.thread.sync.far_side() {
            self.watcher().cross(kind, address, recorder);
            self.watcher().doubt_team();
        }
    }

    pub(crate) fn take_steps(&mut self, steps: impl Iterator<Item = Step>, recorder: &mut Recorder) {
        recorder.has_run = true;
        for step in steps {
            match step {
                Step::Call { stack_pointer, address } => {
                    let place = self.place_at(address, recorder);
                    self.enter_unseen(place.entry, recorder);
                    // Only a visit begins a call.
                    let is_inlined = matches!(place.matches, Match::Inlined | Match::InlinedEntry);
                    let matches = if is_inlined { Match::Inlined } else { Match::No };
                    self.select(Context { matches, ..Context::default() }, &recorder.schedule);
                    let inlined = std::mem::take(&mut self.thread.calls.inlined_now);
                    self.thread.call(address, stack_pointer, inlined, (&mut self.forest, &mut self.fibers));
                    if let Some(kind) = place.fork {
                        self.enter_unseen((address, kind), recorder);
                    }
                }
                Step::Return { stack_pointer, target } => {
                    self.thread.leave(stack_pointer, || Some(target), (&mut self.forest, &mut self.fibers));
                    let kind = self.place_at(target, recorder).kind;
                    self.enter_unseen((target, kind), recorder);
                }
                Step::Visit { address } => {
                    let Place { entry, matches, .. } = self.place_at(address, recorder);
                    self.enter_unseen(entry, recorder);
                    self.select(Context { matches, ..Context::default() }, &recorder.schedule);
                    self.thread.calls.inlined_now = Default::default();
                }
            }
        }
    }

    pub(crate) fn watches_around(&mut self, address: u64, recorder: &mut Recorder) -> Watches {
        recorder.has_run = true;
        if !recorder.schedule.has_function {
            return Watches { function: 0..u64::MAX, watched: Vec::new() };
        }
        let module = self.module_at(address);
        let function_at = |address: u64| module?.function_range_at(address);
        let (Some(module), Some(function)) = (module, function_at(address)) else {
            let page_end = address | (PAGE_BYTES - 1);
            let end = (address..page_end)
                .find(|at| function_at(*at).is_some())
                .unwrap_or(page_end.saturating_add(1));
            return Watches { function: address..end, watched: Vec::new() };
        };
        // While visits pass unasked, each must stand for a call.
        let wants_entries = self.window.is_delayed || recorder.schedule.phase.counts_calls();
        let mut watched: Vec<Range<u64>> = Vec::new();
        if recorder.classify(module, function.start) == Match::Function {
            watched.push(function.start..if wants_entries { function.start + 1 } else { function.end });
        } else if module.binary.dwarf_path.is_some() && !module.binary.is_system_library() {
            let is_watched = |own: &Instruction| match recorder.classify(module, own.address()) {
                Match::InlinedEntry => true,
                other => other != Match::No && !wants_entries,
            };
            for own in module.instructions(&function).filter(is_watched) {
                match watched.last_mut().filter(|last| last.end == own.address()) {
                    Some(last) => last.end = own.next_address(),
                    None => watched.push(own.address()..own.next_address()),
                }
            }
        }
        Watches { function, watched }
    }
}
