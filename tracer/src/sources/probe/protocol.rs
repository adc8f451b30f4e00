//! The probe's stream, in 64-bit words. `tracer/probe/` writes it.
//!
//! ```text
//! record:  [header] [address]...                 as many addresses as the path has accesses
//! header:  [path number << 6 | ending << 3 | accesses, or 7 if more]
//! event:   [1 << 63 | kind << 32 | length] [word]...   any text comes last, padded with zeros
//! item:    [tag << 56 | content]                 the words of a BLOCK event
//! step:    [tag << 56 | stack pointer] [address]    the words of a STEPS event
//! reply:   [tag << 56 | content]                 from the reader, over the socket
//! ```
//!
//! Paths are numbered from 0 in the order of their exit items. The rest of a header repeats what the path's items
//! say, so that the reader can go on to the next record without waiting for its tables.

use std::ffi::OsStr;
use std::ops::Range;
use std::time::Duration;

use stridescope_program::binary::Allocator;
use stridescope_store::facts::AccessType;

use crate::c_string::until_nul;
use crate::pass::{BlockOperation, EVENT_FLAG, Ending, Item, Orders, Step, Watches};

const TAG_SHIFT: u32 = 56;
pub(super) const REPLY_DONE: u64 = 0;
pub(super) const REPLY_DETACH: u64 = 1 << TAG_SHIFT;
/// Has the probe ask for orders soon.
pub(super) const REPLY_ASK: u64 = 8 << TAG_SHIFT;
const MAX_CONTENT: u64 = (1 << TAG_SHIFT) - 1;
/// The probe's timer has 32 bits.
const LONGEST_ALARM: Duration = Duration::from_secs(3600);

#[derive(Debug, PartialEq)]
pub(super) enum MapUse {
    Data,
    Code,
    Heap,
    /// The main thread's, once its limit is raised.
    Stack,
}

#[derive(Debug, PartialEq)]
pub(super) enum Event<'w> {
    /// The token is the parent's after a fork, and 0 after an exec.
    Hello {
        pid: u32,
        fork_token: u64,
        program: &'w OsStr,
    },
    Block(Vec<Item>),
    ThreadStart {
        slot: u64,
        stack: Range<u64>,
    },
    ThreadSwitch {
        slot: u64,
    },
    ThreadExit {
        slot: u64,
    },
    Map {
        range: Range<u64>,
        usage: MapUse,
        file_offset: u64,
        path: &'w OsStr,
    },
    Unmap(Range<u64>),
    Allocate(Range<u64>),
    Free(u64),
    Fork {
        token: u64,
    },
    /// If nothing follows, the process was recorded to its end.
    EndMarker {
        is_exec: bool,
    },
    SignalEnter {
        stack_pointer: u64,
        signal_stack: Range<u64>,
    },
    SignalReturn {
        stack_pointer: u64,
    },
    Bulk(BlockOperation),
    /// The thread has slept, or is about to wake another.
    Handover {
        slot: u64,
        /// The other thread is known to be waiting already.
        has_waiter: bool,
    },
    /// The thread has created another, which may not run for a while.
    Cloned {
        slot: u64,
    },
    /// A system call has read or written these bytes. If there are none, `realloc` has handed on the block there.
    Transfer(Range<u64>),
    /// What an idle probe has seen of the running thread.
    Steps(&'w [[u64; 2]]),
    AskOrders {
        /// The thread that has come to watched code without credit.
        held: Option<u64>,
        /// Each thread's slot and next instruction.
        positions: &'w [[u64; 2]],
    },
    /// Which instructions of the function around this one are watched.
    AskWatches(u64),
}

fn span(start: u64, bytes: u64) -> Range<u64> {
    start..start.saturating_add(bytes)
}

fn item(word: u64) -> Option<Item> {
    Some(match word >> TAG_SHIFT {
        1 => Item::Instruction { address: word & ((1 << 48) - 1) },
        2 => Item::Access {
            access_type: *AccessType::ALL.get(usize::from((word >> 32) as u8))?,
            size_bytes: (word as u16).into(),
        },
        3 => Item::Exit(*[Ending::Jump, Ending::Call, Ending::Return].get(word as u8 as usize)?),
        _ => return None,
    })
}

/// `None` for an entry that only holds a place.
pub(super) fn step(&[tagged, address]: &[u64; 2]) -> Option<Step> {
    let stack_pointer = tagged & MAX_CONTENT;
    match tagged >> TAG_SHIFT {
        0 => Some(Step::Call { stack_pointer, address }),
        1 => Some(Step::Return { stack_pointer, target: address }),
        2 => Some(Step::Visit { address }),
        _ => None,
    }
}

/// The event at the start of `words`, and the words after it. `None` if it is malformed.
pub(super) fn split_event(words: &[u64]) -> Option<(Event<'_>, &[u64])> {
    let (header, rest) = words.split_first()?;
    let (body, rest) = rest.split_at_checked(*header as u32 as usize)?;
    let event = match ((header ^ EVENT_FLAG) >> 32, body) {
        (1, &[pid, fork_token, ref program @ ..]) => {
            Event::Hello { pid: pid as u32, fork_token, program: until_nul(program) }
        }
        (2, items) => Event::Block(items.iter().copied().map(item).collect::<Option<_>>()?),
        (3, &[slot, top, bytes]) => {
            let end = top.saturating_add(1);
            Event::ThreadStart { slot, stack: end.saturating_sub(bytes)..end }
        }
        (4, &[slot]) => Event::ThreadSwitch { slot },
        (5, &[slot]) => Event::ThreadExit { slot },
        (6, &[start, bytes, usage, file_offset, ref path @ ..]) => {
            let usage =
                [MapUse::Data, MapUse::Code, MapUse::Heap, MapUse::Stack].into_iter().nth(usage as usize)?;
            Event::Map { range: span(start, bytes), usage, file_offset, path: until_nul(path) }
        }
        (7, &[start, bytes]) => Event::Unmap(span(start, bytes)),
        (8, &[start, bytes]) => Event::Allocate(span(start, bytes)),
        (9, &[address]) => Event::Free(address),
        (10, &[token]) => Event::Fork { token },
        (11, &[is_exec]) => Event::EndMarker { is_exec: is_exec != 0 },
        (12, &[stack_pointer, start, bytes]) => {
            Event::SignalEnter { stack_pointer, signal_stack: span(start, bytes) }
        }
        (13, &[stack_pointer]) => Event::SignalReturn { stack_pointer },
        (14, &[instruction_address, source, destination, bytes @ 1..=8, elements]) => {
            let (source, element_bytes) = (Some(source).filter(|source| *source != u64::MAX), bytes as u32);
            (1..=BlockOperation::MAX_ELEMENTS).contains(&elements).then_some(())?;
            Event::Bulk(BlockOperation { instruction_address, source, destination, element_bytes, elements })
        }
        (15, &[slot, has_waiter]) => Event::Handover { slot, has_waiter: has_waiter != 0 },
        (16, &[slot]) => Event::Cloned { slot },
        (17, &[start, bytes]) => Event::Transfer(span(start, bytes)),
        (18, steps) => Event::Steps(steps.as_chunks().0),
        (19, &[held, ref positions @ ..]) => {
            Event::AskOrders { held: (held != 0).then_some(held), positions: positions.as_chunks().0 }
        }
        (20, &[address]) => Event::AskWatches(address),
        _ => return None,
    };
    Some((event, rest))
}

/// Asks the probe to report the calls of an allocator function.
pub(super) fn watch_reply(allocator: Allocator, address: u64) -> u64 {
    let tag: u64 = match allocator {
        Allocator::Malloc => 2,
        Allocator::Calloc => 3,
        Allocator::Realloc => 4,
        Allocator::Memalign => 5,
        Allocator::PosixMemalign => 6,
        Allocator::Free => 7,
    };
    reply(tag, address)
}

fn reply(tag: u64, content: u64) -> u64 {
    tag << TAG_SHIFT | content.min(MAX_CONTENT)
}

pub(super) fn orders_reply(Orders { switch_to, credit, alarm }: Orders) -> impl Iterator<Item = u64> {
    let alarm = alarm.map(|wait| reply(11, wait.min(LONGEST_ALARM).as_millis() as u64 + 1));
    [switch_to.map(|mode| reply(9, mode as u64)), Some(reply(10, credit)), alarm].into_iter().flatten()
}

pub(super) fn watches_reply(Watches { function, watched }: Watches) -> impl Iterator<Item = u64> {
    let inside = watched.into_iter().flat_map(|range| [reply(13, range.start), reply(14, range.end)]);
    [reply(12, function.start)].into_iter().chain(inside).chain([reply(13, function.end)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn an_event_is_refused_or_takes_exactly_its_length(
            kind in 0u64..21, length in 0u64..7, body in prop::collection::vec(prop_oneof![0u64..4, any::<u64>()], 0..6),
        ) {
            let words = [&[EVENT_FLAG | kind << 32 | length], &body[..]].concat();
            if let Some((_, rest)) = split_event(&words) {
                prop_assert!((1..=20).contains(&kind));
                prop_assert_eq!(rest, &body[length as usize..]);
            }
        }
    }
}
