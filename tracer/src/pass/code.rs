//! The code that a process has run, laid out for the hot loop.
//!
//! A *path* is a block up to one of its exits; a record names a path and gives its addresses. A path is cut
//! into *segments*: pieces of code within one loop.

use std::array::from_fn;
use std::cell::Cell;
use std::ops::Range;

use stridescope_cache::MAX_ACCESS_BYTES;
use stridescope_store::facts::AccessType;

use super::filter::Match;
use super::runtime_calls::{CodeKind, Realm};
use crate::loops::FunctionReport;

/// Stands for the address of a masked access that did not happen.
pub(super) const NO_ACCESS: u64 = u64::MAX;

/// Copying this many at once is cheaper than a loop whose length cannot be predicted.
pub(super) const BURST: usize = 8;

/// Some operands of a path, as the queue holds them.
#[derive(Clone, Default)]
#[repr(C)]
pub(super) struct Burst {
    pub(super) sites: [u32; BURST],
    pub(super) sizes: [u8; BURST],
}

impl Burst {
    pub(super) fn of(operands: &[Operand]) -> Self {
        // A garbled header may count too many, so the spare places are harmless too.
        let spare = Operand { size_bytes: 1, ..Operand::default() };
        let operand = |index: usize| operands.get(index).copied().unwrap_or(spare);
        Self {
            sites: from_fn(|index| operand(index).site),
            sizes: from_fn(|index| operand(index).size_bytes),
        }
    }
}

/// How control leaves a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    Jump,
    /// The last access stores the return address.
    Call,
    /// The last access loads the return address.
    Return,
}

/// A record's first word. `sources/probe/protocol.rs` has its layout.
#[derive(Clone, Copy, PartialEq, Default)]
pub(super) struct Header(pub(super) u64);

/// The most accesses that a header can count.
pub(super) const SHORT_ACCESSES: usize = 7;

impl Header {
    pub(super) fn new(path: usize, ending: Ending, accesses: usize) -> Self {
        Self((path << 6 | (ending as usize) << 3 | accesses.min(SHORT_ACCESSES)) as u64)
    }

    /// For an event, it is the number of no path.
    #[inline(always)]
    pub(super) fn path(self) -> usize {
        (self.0 >> 6) as usize
    }

    /// Right for a path of up to [`SHORT_ACCESSES`].
    #[inline(always)]
    pub(super) fn accesses(self) -> usize {
        self.0 as usize & SHORT_ACCESSES
    }

    #[inline(always)]
    pub(super) fn is_jump(self) -> bool {
        self.0 & 3 << 3 == 0
    }

    #[inline(always)]
    pub(super) fn is_call(self) -> bool {
        self.0 & (Ending::Call as u64) << 3 != 0
    }
}

/// A block is described by its instructions, accesses and exits, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Instruction { address: u64 },
    Access { access_type: AccessType, size_bytes: u32 },
    Exit(Ending),
}

#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(super) struct Operand {
    pub(super) site: u32,
    /// The site's place in its loop nest.
    pub(super) slot: u16,
    pub(super) size_bytes: u8,
    /// How many of its segment's repeats have begun.
    pub(super) repeat: u8,
}

/// Where an instruction stands. For a segment, `at_header` speaks of its first instruction.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Context {
    pub(super) in_loop: u32,
    pub(super) at_header: bool,
    pub(super) in_innermost_loop: bool,
    pub(super) matches: Match,
    /// How long it runs depends on other threads or ranks, so its instructions are not counted.
    pub(super) is_waiting: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    pub(super) context: Context,
    pub(super) accesses: u16,
    pub(super) instructions: u16,
    /// Further iterations that begin within it: Valgrind unrolls small loops.
    pub(super) repeats: u8,
}

/// All that most records need of their path, in one cache line.
#[derive(Clone, Default)]
#[repr(C, align(64))]
pub(super) struct PathSummary {
    /// Its first operands.
    pub(super) burst: Burst,
    pub(super) executions: Cell<u64>,
    /// Its instructions, and in the high half the iterations that begin in it.
    pub(super) progress: Cell<u64>,
    /// The loop that it counts for, with [`NEEDS_SLOW_PATH`] and [`IS_WATCHED`] where they apply.
    pub(super) key: Cell<u32>,
    /// Whether an iteration begins with its first instruction.
    pub(super) at_header: Cell<bool>,
    /// Whether it has been told that one of its loops is untracked.
    pub(super) is_marked_untracked: Cell<bool>,
    /// Arrivals since a round that starts here was last taken.
    pub(super) vain_arrivals: Cell<u8>,
}

/// The path spans loops, or has more accesses than its header counts, or matches `--function`, or belongs to the
/// threading runtime.
pub(super) const NEEDS_SLOW_PATH: u32 = 1 << 30;
/// The path starts an iteration of an innermost loop, whose rounds are being looked for.
pub(super) const IS_WATCHED: u32 = 1 << 31;

/// The rest of a path, also in one cache line.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Path {
    pub(super) ending: Ending,
    pub(super) code_kind: CodeKind,
    pub(super) last_instruction: u64,
    segments: Range<u32>,
    operands: Range<u32>,
    first_burst: u32,
    stretches: Range<u32>,
}

#[derive(Clone, Default)]
pub(super) struct Code {
    /// Both by the path's number.
    pub(super) summaries: Vec<PathSummary>,
    pub(super) paths: Vec<Path>,
    segments: Vec<Segment>,
    operands: Vec<Operand>,
    /// The operands of the blocks that have too many for one burst.
    bursts: Vec<Burst>,
    /// Straight pieces of code, by first and last instruction.
    stretches: Vec<(u64, u64)>,
}

/// One memory operand of one instruction. The ordinal tells apart operands that are otherwise alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(super) struct SiteKey {
    pub(super) instruction_address: u64,
    pub(super) access_type: AccessType,
    pub(super) size_bytes: u32,
    pub(super) ordinal: u32,
}

/// What a block's definition needs to know from its process.
pub(super) trait Surroundings {
    fn context_of(&mut self, instruction_address: u64) -> Context;
    /// The site's index and slot.
    fn site_of(&mut self, key: SiteKey, context: Context) -> (u32, u16);
}

impl Segment {
    /// The iterations of a loop that is untracked count for nothing.
    #[inline(always)]
    pub(super) fn counted_for(self, stand_in: impl Fn(u32) -> u32) -> Self {
        match stand_in(self.context.in_loop) {
            in_loop if in_loop == self.context.in_loop => self,
            in_loop => {
                Self { context: Context { in_loop, at_header: false, ..self.context }, repeats: 0, ..self }
            }
        }
    }
}

impl PathSummary {
    /// That of its first instruction.
    pub(super) fn in_loop(&self) -> u32 {
        self.key.get() & !(NEEDS_SLOW_PATH | IS_WATCHED)
    }
}

impl Code {
    /// The paths that have run, each with the times that it did.
    fn executed(&self) -> impl Iterator<Item = (&Path, u64)> {
        self.paths
            .iter()
            .zip(self.summaries.iter().map(|summary| summary.executions.get()))
            .filter(|(_, times)| *times > 0)
    }

    #[inline(always)]
    pub(super) fn segments_of(&self, path: &Path) -> &[Segment] {
        &self.segments[path.segments.start as usize..path.segments.end as usize]
    }

    /// All of a path's operands, and perhaps more.
    #[inline(always)]
    pub(super) fn bursts_of<'c>(&'c self, summary: &'c PathSummary, path: &Path) -> &'c [Burst] {
        match path.operands.len() {
            ..=BURST => std::slice::from_ref(&summary.burst),
            _ => &self.bursts[path.first_burst as usize..],
        }
    }

    /// Tells a path's summary where its code stands. `stand_in` gives the loop that a loop's code counts for.
    pub(super) fn summarize(&self, number: usize, stand_in: impl Fn(u32) -> u32) {
        let (summary, path) = (&self.summaries[number], &self.paths[number]);
        let segments = self.segments_of(path).iter().map(|segment| segment.counted_for(&stand_in));
        let first = segments.clone().next().unwrap_or_default().context;
        let is_plain = path.operands.len() <= SHORT_ACCESSES
            && path.code_kind.realm != Realm::Runtime
            && segments.clone().all(|each| {
                each.context.in_loop == first.in_loop
                    && each.repeats < u8::MAX
                    && each.context.matches == Match::No
            });
        let slow = if is_plain { 0 } else { NEEDS_SLOW_PATH };
        let watch = if first.at_header && first.in_innermost_loop { IS_WATCHED } else { 0 };
        let progress = |Segment { context, instructions, repeats, .. }| {
            (u64::from(repeats) + u64::from(context.at_header)) << 32 | u64::from(instructions)
        };
        summary.progress.set(segments.map(progress).sum());
        summary.key.set(first.in_loop | slow | watch);
        summary.at_header.set(first.at_header);
    }

    /// `None` unless the word starts a record.
    #[inline(always)]
    pub(super) fn path_at(&self, word: u64) -> Option<(&PathSummary, &Path)> {
        let number = Header(word).path();
        Some((self.summaries.get(number)?, self.paths.get(number)?))
    }

    /// The header of a path's records, or 0 if there is no such path.
    pub(super) fn header_of(&self, number: usize) -> u64 {
        self.paths.get(number).map_or(0, |path| Header::new(number, path.ending, path.operands.len()).0)
    }

    pub(super) fn restart_counts(&self) {
        self.summaries.iter().for_each(|summary| summary.executions.set(0));
    }

    #[inline(always)]
    pub(super) fn operands_of(&self, path: &Path) -> &[Operand] {
        &self.operands[path.operands.start as usize..path.operands.end as usize]
    }

    pub(super) fn first_instruction(&self, path: &Path) -> u64 {
        self.stretches.get(path.stretches.start as usize).map_or(0, |(first, _)| *first)
    }

    /// The first instruction of the record that some words start with.
    pub(super) fn start_of(&self, words: &[u64]) -> Option<u64> {
        Some(self.first_instruction(self.path_at(*words.first()?)?.1))
    }

    /// Adds a path for each exit of the block.
    pub(super) fn define(
        &mut self,
        items: &[Item],
        code_kind: CodeKind,
        surroundings: &mut impl Surroundings,
    ) {
        let (first_operand, first_stretch) = (self.operands.len(), self.stretches.len());
        let (mut earlier, mut segment) = (Vec::new(), Segment::default());
        let (mut instruction_address, mut extends_stretch, mut has_begun) = (0, false, false);
        let mut own_keys: Vec<SiteKey> = Vec::new();
        for item in items {
            match *item {
                Item::Instruction { address } => {
                    let mut context = surroundings.context_of(address);
                    context.is_waiting |= code_kind.is_waiting;
                    let stays =
                        Context { at_header: segment.context.at_header, ..context } == segment.context;
                    if !has_begun || !stays || segment.repeats == u8::MAX {
                        earlier.extend(std::mem::replace(&mut has_begun, true).then_some(segment));
                        segment = Segment { context, ..Segment::default() };
                    } else {
                        segment.repeats += u8::from(context.at_header);
                    }
                    segment.instructions = segment.instructions.saturating_add((!context.is_waiting).into());
                    match self
                        .stretches
                        .last_mut()
                        .filter(|_| extends_stretch && address > instruction_address)
                    {
                        Some((_, last)) => *last = address,
                        None => self.stretches.push((address, address)),
                    }
                    (instruction_address, extends_stretch) = (address, true);
                    own_keys.clear();
                }
                Item::Access { access_type, size_bytes } if segment.accesses < u16::MAX => {
                    let key = SiteKey { instruction_address, access_type, size_bytes, ordinal: 0 };
                    let ordinal = own_keys.iter().filter(|other| **other == key).count() as u32;
                    own_keys.push(key);
                    let (site, slot) = surroundings.site_of(SiteKey { ordinal, ..key }, segment.context);
                    let size_bytes = size_bytes.clamp(1, MAX_ACCESS_BYTES) as u8;
                    self.operands.push(Operand { site, slot, size_bytes, repeat: segment.repeats });
                    segment.accesses += 1;
                }
                Item::Access { .. } => {}
                Item::Exit(ending) => {
                    let (start, operands) = (self.segments.len(), &self.operands[first_operand..]);
                    self.segments.extend(earlier.iter().chain([&segment]));
                    self.summaries.push(PathSummary { burst: Burst::of(operands), ..PathSummary::default() });
                    self.paths.push(Path {
                        ending,
                        first_burst: self.bursts.len() as u32,
                        code_kind,
                        last_instruction: instruction_address,
                        segments: start as u32..self.segments.len() as u32,
                        operands: first_operand as u32..self.operands.len() as u32,
                        stretches: first_stretch as u32..self.stretches.len() as u32,
                    });
                    self.summarize(self.paths.len() - 1, |id| id);
                    extends_stretch = false;
                }
            }
        }
        let operands = &self.operands[first_operand..];
        if operands.len() > BURST {
            self.bursts.extend(operands.chunks(BURST).map(Burst::of));
        }
    }

    /// The instructions that count, from how often each path ran.
    pub(super) fn instructions(&self) -> u64 {
        let length =
            |path| self.segments_of(path).iter().map(|segment| u64::from(segment.instructions)).sum::<u64>();
        self.executed().map(|(path, times)| length(path) * times).sum()
    }

    /// Gives each function the stretches of it that ran, from how often each path did.
    pub(super) fn add_stretches(&self, functions: &mut [FunctionReport]) {
        functions.sort_by_key(|function| function.range.start);
        for (path, times) in self.executed() {
            let before = functions.partition_point(|function| function.range.start <= path.last_instruction);
            if let Some(function) = functions[..before]
                .last_mut()
                .filter(|function| function.range.contains(&path.last_instruction))
            {
                let own = &self.stretches[path.stretches.start as usize..path.stretches.end as usize];
                function.stretches.extend(own.iter().map(|&(first, last)| (first, last, times)));
            }
        }
    }
}
