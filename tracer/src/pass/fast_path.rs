//! The short way through branchy code and brief loops: takes records for as long as none needs the slow path, none is
//! watched for rounds, and the queue has room.

use stridescope_cache::{Job, Search};

use super::calls::Selection;
use super::code::{BURST, Code, Header, NEEDS_SLOW_PATH, NO_ACCESS, Operand, PathSummary};
use super::fibers::Fibers;
use super::queue::{CAPACITY, PREFETCH_WORDS, Queue};
use super::threads::Thread;
use crate::loops::{Access, Forest, LoopStack};

/// So few that neither half of their paths' `progress` can overflow.
const MAX_WORDS: usize = 1 << 15;

/// Also stops where the loop stack's `wants_accesses` is no longer `FITTING`.
pub(super) struct FastPath<'a, const FILTERED: bool, const FITTING: bool> {
    pub(super) code: &'a Code,
    pub(super) words: &'a [u64],
    pub(super) queue: &'a mut Queue,
    pub(super) thread: &'a mut Thread,
    pub(super) forest: &'a mut Forest,
    pub(super) fibers: &'a mut Fibers,
}

impl<const FILTERED: bool, const FITTING: bool> Job for FastPath<'_, FILTERED, FITTING> {
    /// The number of words taken.
    type Output = usize;

    #[inline(always)]
    fn run(self, search: impl Search) -> usize {
        let Self { code, words, queue, thread, forest, fibers } = self;
        let (summaries, words) = (&code.summaries[..], &words[..words.len().min(MAX_WORDS)]);
        let (mut rest, mut length) = (words, queue.length);
        while thread.loops.wants_accesses() == FITTING {
            let (key, mut progress) = (thread.loops.id(), 0u64);
            // Within one loop of one function, the counts stay in registers.
            let stop = loop {
                let Some([header, addresses @ ..]) = rest.first_chunk::<{ 1 + BURST }>() else { break None };
                let header = Header(*header);
                let Some(summary) = summaries.get(header.path()).filter(|_| length < CAPACITY) else {
                    break None;
                };
                if summary.key.get() != key {
                    break Some(Stop::Before(summary));
                }
                search.prefetch(rest.as_ptr().wrapping_add(PREFETCH_WORDS));
                summary.executions.update(|times| times.wrapping_add(1));
                let record;
                (record, rest) = rest.split_at(1 + header.accesses());
                if !FITTING || header.accesses() > 0 {
                    queue.put(length, &summary.burst, addresses);
                    length += header.accesses();
                }
                if FITTING && header.accesses() > 0 {
                    advance(thread, std::mem::take(&mut progress));
                    let operands = code.operands_of(&code.paths[header.path()]);
                    fit(operands, &record[1..], summary.at_header.get(), &mut thread.loops, forest);
                }
                progress = progress.wrapping_add(summary.progress.get());
                if !header.is_jump() {
                    break Some(Stop::After(header, record[header.accesses()]));
                }
                if FITTING && !thread.loops.wants_accesses() {
                    break None;
                }
            };
            advance(thread, progress);
            match stop {
                Some(Stop::Before(summary)) => {
                    let (id, at_header) = (summary.key.get(), summary.at_header.get());
                    if id >= NEEDS_SLOW_PATH || !forest.is_tracked(id) {
                        break;
                    }
                    thread.loops.move_to(id, at_header, forest);
                    // Its first iteration is counted with its record, which comes before any use of the counter.
                    thread.loops.advance(u64::from(at_header).wrapping_neg(), 0);
                }
                Some(Stop::After(header, stack_pointer)) => {
                    match header.is_call() {
                        true => thread.call(
                            code.paths[header.path()].last_instruction,
                            stack_pointer,
                            Selection::Outside,
                            (forest, fibers),
                        ),
                        false => thread.leave(stack_pointer, || code.start_of(rest), (forest, fibers)),
                    }
                    // A return may end what `--function` selects.
                    if FILTERED && queue.is_selected != thread.calls.is_selected() {
                        break;
                    }
                }
                None => break,
            }
        }
        queue.length = length;
        words.len() - rest.len()
    }
}

enum Stop<'a> {
    /// A path that is in another loop, or needs the slow path.
    Before(&'a PathSummary),
    /// A call or a return, with the address of its return address.
    After(Header, u64),
}

#[inline(always)]
fn advance(thread: &mut Thread, progress: u64) {
    thread.loops.advance(progress >> 32, (progress as u32).into());
}

/// The iterations that begin in the accesses' segment have not been counted yet, or only its first.
#[inline(always)]
pub(super) fn fit(
    operands: &[Operand],
    addresses: &[u64],
    lacks_first: bool,
    loops: &mut LoopStack,
    forest: &mut Forest,
) {
    let made = operands.iter().zip(addresses).filter(|(_, address)| **address != NO_ACCESS);
    let ahead = move |operand: &Operand| u64::from(operand.repeat) + u64::from(lacks_first);
    let access = move |(own, &address): (&Operand, &u64)| Access {
        site: own.site,
        slot: own.slot,
        address,
        ahead: ahead(own),
    };
    loops.fit(made.map(access), forest);
}
