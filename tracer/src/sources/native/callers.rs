//! `--function`: whether a sample has a match on its stack, and where it stands in an OpenMP team.
//!
//! The sample's copy of the stack is unwound. Outer frames that the copy lacks are read from the running program, some
//! milliseconds late. They count only if each returns to a call that fits, and if successive readings agree.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use stridescope_cache::PAGE_BYTES;
use stridescope_program::binary::unwind::{Image, StackFrame, Step, Unwinder};
use stridescope_program::binary::{Loaded, key_of};
use stridescope_program::function_pattern::{FunctionPattern, Language};
use stridescope_store::facts::is_openmp_runtime;

use super::event::{Sampled, TimerSample, now};
use super::inspect;
use crate::pass::filter::{FunctionFilter, Match};
use crate::pass::sampled::SampleRecorder;

const MAX_FRAMES: usize = 1 << 15;
const MAX_CODES: usize = 1 << 18;
const MAX_READINGS: usize = 1024;
/// Late readings get one frame for this much of the run, which keeps them to about a tenth of a core.
const NANOSECONDS_PER_LATE_FRAME: u64 = 2000;
const LATE_BURST_NANOSECONDS: u64 = 1_000_000_000;
/// `clone` and the C library's start of a thread.
const FRAMES_BEFORE_A_THREAD: usize = 2;

#[derive(Clone, Copy, Default, PartialEq)]
enum Owner {
    Program,
    #[default]
    System,
    OpenMp,
    /// The function of OpenMP's runtime that starts a region.
    Fork,
}

/// What is known of the address that a frame is at.
#[derive(Clone, Copy, Default)]
struct Code {
    /// Its function's first address.
    function: u64,
    owner: Owner,
    own: Match,
    /// It is in an OpenMP region's body that bears a matching name.
    is_matching_body: bool,
    /// It calls a match, whose own frame is gone if that ended in a tail call.
    calls_match: bool,
    /// What called it is of no interest, and may have no call-frame information.
    is_first: bool,
}

impl Code {
    fn is_match(&self) -> bool {
        self.own != Match::No || self.calls_match
    }
}

/// What a sample's stack holds.
#[derive(Default)]
pub(super) struct Stack {
    /// Whether it is known out to the thread's start.
    pub(super) is_whole: bool,
    pub(super) has_match: bool,
    /// The only match is an inlined copy at the sampled instruction.
    pub(super) is_in_inlined_copy: bool,
    pub(super) has_matching_body: bool,
    pub(super) region: Option<Region>,
}

/// The outermost OpenMP region on a stack.
#[derive(Clone, Copy)]
pub(super) struct Region {
    /// The function that the runtime has called. `None` while the thread waits.
    pub(super) body: Option<u64>,
    pub(super) is_on_worker: bool,
    pub(super) starts_in_match: bool,
}

impl Stack {
    /// The innermost frame is first.
    fn of(frames: &[Code], is_whole: bool, is_main_thread: bool) -> Self {
        let has_matching_body = frames.iter().any(|code| code.is_matching_body);
        let runtime = frames.iter().rposition(|code| matches!(code.owner, Owner::OpenMp | Owner::Fork));
        let region = runtime.map(|at| {
            let outer = &frames[at + 1..];
            let has_no_caller =
                outer.len() <= FRAMES_BEFORE_A_THREAD || outer.iter().all(|code| code.owner == Owner::System);
            Region {
                body: frames[..at]
                    .iter()
                    .rfind(|code| code.owner == Owner::Program)
                    .map(|code| code.function),
                is_on_worker: is_whole && !is_main_thread && has_no_caller && frames[at].owner != Owner::Fork,
                starts_in_match: has_matching_body || outer.iter().any(Code::is_match),
            }
        });
        let is_in_inlined_copy = frames.split_first().is_some_and(|(own, callers)| {
            own.own == Match::Inlined && !has_matching_body && !callers.iter().any(Code::is_match)
        });
        Self {
            is_whole,
            has_match: frames.iter().any(Code::is_match),
            is_in_inlined_copy,
            has_matching_body,
            region,
        }
    }
}

enum End {
    Outermost,
    /// The stack could not be read beyond this frame.
    Cut(StackFrame),
    Unknown,
}

/// The callers beyond a frame at which copies end.
struct Reading {
    callers: Rc<[Code]>,
    is_whole: bool,
    read_at: u64,
    /// When it last differed from the one before. Samples until then may belong to either.
    changed_at: u64,
}

pub(super) struct Callers {
    filter: FunctionFilter,
    pattern: FunctionPattern,
    unwinder: Unwinder,
    vdso: Option<Image>,
    /// By binary, address, and whether the frame is in a call.
    codes: FxHashMap<(usize, u64, bool), Code>,
    /// By thread, stack pointer and function.
    readings: FxHashMap<(u32, u64, u64), Reading>,
    /// Until when the late readings have used up their share.
    spent_until: u64,
}

fn word_in(bytes: &[u8], offset: u64) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
}

fn copied_word(sample: &TimerSample, address: u64) -> Option<u64> {
    word_in(&sample.stack, address.checked_sub(sample.stack_address)?)
}

/// One process's code.
#[derive(Clone, Copy)]
struct Modules<'r>(&'r SampleRecorder, u32);

impl<'r> Modules<'r> {
    fn at(self, frame: &StackFrame) -> Option<&'r Loaded> {
        self.0.module_at(self.1, frame.address())
    }

    /// Whether `caller` is at a call that may have led to `callee`. `None` if its code is unknown.
    fn fits(self, caller: &StackFrame, callee: &StackFrame) -> Option<bool> {
        let module = self.at(caller)?;
        let inside =
            module.range().contains(&callee.address()).then(|| module.file_address(callee.address()));
        let call = module.binary.call_before(module.file_address(caller.next_address()));
        Some(call.is_some_and(|call| module.binary.may_serve(&call, inside)))
    }

    /// For code without call-frame information.
    fn guess(self, frame: &StackFrame, read: &mut dyn FnMut(u64) -> Option<u64>) -> Option<StackFrame> {
        let of_leaf = frame.caller_of_leaf(read).filter(|caller| self.fits(caller, frame) == Some(true));
        of_leaf.or_else(|| {
            frame.caller_by_frame_pointer(read).filter(|caller| self.fits(caller, frame) != Some(false))
        })
    }
}

impl Callers {
    pub(super) fn new(pattern: &str) -> Self {
        Self {
            filter: FunctionFilter::new(pattern),
            pattern: FunctionPattern::new(pattern),
            unwinder: Unwinder::default(),
            vdso: inspect::vdso().and_then(|bytes| Image::parse(&bytes)),
            codes: FxHashMap::default(),
            readings: FxHashMap::default(),
            spent_until: 0,
        }
    }

    fn code_at(&mut self, module: &Loaded, address: u64, is_in_call: bool) -> Code {
        if self.codes.len() > MAX_CODES {
            self.codes.clear();
        }
        let (binary, in_file) = (&module.binary, module.file_address(address));
        *self.codes.entry((key_of(binary), in_file, is_in_call)).or_insert_with(|| {
            let symbol = binary.function_at(in_file);
            let starts = |prefixes: &[&str]| {
                symbol.is_some_and(|own| prefixes.iter().any(|start| own.name.starts_with(start)))
            };
            let owner = match () {
                () if starts(&["GOMP_parallel", "__kmpc_fork"]) => Owner::Fork,
                () if starts(&["GOMP_", "gomp_", "__kmp"]) || is_openmp_runtime(&binary.file_name()) => {
                    Owner::OpenMp
                }
                () if binary.is_system_library() => Owner::System,
                () => Owner::Program,
            };
            let own = self.filter.classify(module, address);
            let is_matching_body = own == Match::Function && symbol.is_some_and(|own| own.is_openmp_body());
            let call = is_in_call.then(|| binary.call_before(in_file.wrapping_add(1))).flatten();
            let callee = call.and_then(|call| binary.callee_at(call.address()));
            Code {
                function: binary.function_range_at(in_file).map_or(0, |range| range.start),
                owner,
                own: if is_matching_body { Match::No } else { own },
                is_matching_body,
                calls_match: callee
                    .is_some_and(|name| self.pattern.accepts(&name, Language::of_binary(binary))),
                is_first: symbol.is_some_and(|own| ["main", "_start"].contains(&&*own.name))
                    || starts(&["runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.rt0_go"]),
            }
        })
    }

    /// Adds `frame` and its callers to `frames`.
    fn walk(
        &mut self,
        mut frame: StackFrame,
        modules: Modules,
        is_late: bool,
        read: &mut dyn FnMut(u64) -> Option<u64>,
        frames: &mut Vec<Code>,
    ) -> End {
        let (mut is_sure, mut fits) = (true, true);
        while frames.len() < MAX_FRAMES {
            let module = modules.at(&frame);
            let code = module.map(|module| self.code_at(module, frame.address(), !frame.is_interrupted));
            let step = match module {
                Some(_) if code.is_some_and(|code| code.is_first) => Step::Outermost,
                Some(module) => self.unwinder.step(module, &frame, read),
                None => {
                    let vdso = self.vdso.as_ref().zip(modules.0.vdso_at(modules.1, frame.address()));
                    vdso.map_or(Step::NoRule, |(image, start)| image.step(start, &frame, read))
                }
            };
            // A signal's handler returns to code that made no call.
            if !fits && !matches!(step, Step::Caller(caller) if caller.is_interrupted) {
                break;
            }
            frames.push(code.unwrap_or_default());
            let caller = match step {
                Step::Caller(caller) => caller,
                Step::Outermost if is_sure => return End::Outermost,
                Step::Unreadable if is_sure => return End::Cut(frame),
                Step::Outermost | Step::Unreadable => break,
                Step::NoRule => {
                    // A guess may pass over a caller.
                    is_sure = false;
                    let Some(caller) = modules.guess(&frame, read) else { break };
                    caller
                }
            };
            fits = !is_late || caller.is_interrupted || modules.fits(&caller, &frame) == Some(true);
            frame = caller;
        }
        End::Unknown
    }

    /// The callers of `frame`, at which the sample's copy ends, and whether they are all.
    fn read_late(
        &mut self,
        sampled: &Sampled,
        frame: StackFrame,
        function: u64,
        modules: Modules,
    ) -> Option<(Rc<[Code]>, bool)> {
        let (sample, time) = (&sampled.sample, now());
        let key = (sample.tid, frame.stack_pointer(), function);
        let is_stale = self.readings.get(&key).is_none_or(|reading| reading.read_at < sampled.time);
        if is_stale && self.spent_until < time + LATE_BURST_NANOSECONDS {
            let (mut pages, mut frames) = (FxHashMap::default(), Vec::new());
            let mut read = |address: u64| {
                copied_word(sample, address).or_else(|| {
                    let start = address - address % PAGE_BYTES;
                    let page = pages
                        .entry(start)
                        .or_insert_with(|| inspect::memory(sample.tid, start, PAGE_BYTES as usize));
                    word_in(page, address - start)
                })
            };
            let is_whole = matches!(self.walk(frame, modules, true, &mut read, &mut frames), End::Outermost);
            self.spent_until = self.spent_until.max(time) + frames.len() as u64 * NANOSECONDS_PER_LATE_FRAME;
            let has_match = |frames: &[Code]| frames.iter().any(Code::is_match);
            let callers: Rc<[Code]> = frames.get(1..).unwrap_or_default().into();
            if is_whole || has_match(&callers) {
                if self.readings.len() >= MAX_READINGS {
                    self.readings.clear();
                }
                let changed_at = self.readings.get(&key).map_or(0, |old| {
                    if has_match(&old.callers) == has_match(&callers) { old.changed_at } else { time }
                });
                self.readings.insert(key, Reading { callers, is_whole, read_at: time, changed_at });
            }
        }
        // Where the call is over by now, callers that have never changed still stand.
        let is_valid =
            |own: &&Reading| own.changed_at == 0 || (own.changed_at..=own.read_at).contains(&sampled.time);
        self.readings.get(&key).filter(is_valid).map(|own| (Rc::clone(&own.callers), own.is_whole))
    }

    pub(super) fn stack_of(&mut self, sampled: &Sampled, recorder: &SampleRecorder) -> Stack {
        let (sample, modules, mut frames) = (&sampled.sample, Modules(recorder, sampled.pid), Vec::new());
        let address = sample.instruction_address;
        let module = recorder.module_at(sampled.pid, address);
        let end = match &sample.registers {
            Some(registers) => {
                let read = &mut |address| copied_word(sample, address);
                self.walk(StackFrame::innermost(address, registers), modules, false, read, &mut frames)
            }
            None => {
                frames.extend(module.map(|module| self.code_at(module, address, false)));
                End::Unknown
            }
        };
        // A sample's time goes to the instruction before it, which may be the last of an inlined copy.
        if let Some((module, own)) = module.zip(frames.first_mut())
            && own.own == Match::No
            && self.code_at(module, address.wrapping_sub(1), false).own == Match::Inlined
        {
            own.own = Match::Inlined;
        }
        let mut is_whole = matches!(end, End::Outermost);
        if let (End::Cut(frame), Some(last)) = (end, frames.last())
            && !frames.iter().any(Code::is_match)
            && let Some((callers, are_all)) = self.read_late(sampled, frame, last.function, modules)
        {
            frames.extend(callers.iter());
            is_whole = are_all;
        }
        Stack::of(&frames, is_whole, sample.tid == sampled.pid)
    }
}
