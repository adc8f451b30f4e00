//! The code that a process has run, laid out for the hot loop.
//!
//! A *path* is a block up to one of its exits; a record names a path and gives its addresses. A path is cut
//! into *segments*: straight stretches of code within one loop iteration.

use std::cell::Cell;
use std::ops::Range;

use super::filter::Match;
use crate::cache::MAX_ACCESS_BYTES;
use crate::facts::AccessType;
use crate::loops::FunctionReport;

/// How control leaves a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    Jump,
    /// The last access stores the return address.
    Call,
    /// The last access loads the return address.
    Return,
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
    pub(super) size_bytes: u16,
}

/// Where an instruction stands. For a segment, `at_header` speaks of its first instruction.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Context {
    pub(super) in_loop: u32,
    pub(super) at_header: bool,
    pub(super) in_innermost_loop: bool,
    pub(super) matches: Match,
}

#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub(super) context: Context,
    pub(super) accesses: u32,
    pub(super) instructions: u32,
}

#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Path {
    /// Most paths have no other, so it is kept at hand.
    pub(super) first_segment: Segment,
    segments: Range<u32>,
    pub(super) operands: Range<u32>,
    pub(super) executions: Cell<u64>,
    pub(super) last_instruction: u64,
    pub(super) ending: Ending,
    /// Whether it starts an iteration of an innermost loop.
    pub(super) starts_round: bool,
}

#[derive(Clone, Default)]
pub(super) struct Code {
    pub(super) paths: Vec<Path>,
    segments: Vec<Segment>,
    /// For each segment, its first and last instruction.
    extents: Vec<(u64, u64)>,
    pub(super) operands: Vec<Operand>,
}

/// One memory operand of one instruction. The ordinal tells apart operands that are otherwise alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

impl Code {
    #[inline(always)]
    pub(super) fn segments_of(&self, path: &Path) -> &[Segment] {
        &self.segments[path.segments.start as usize..path.segments.end as usize]
    }

    #[inline(always)]
    pub(super) fn later_segments_of(&self, path: &Path) -> &[Segment] {
        if path.segments.start.wrapping_add(1) == path.segments.end {
            &[]
        } else {
            &self.segments_of(path)[1..]
        }
    }

    pub(super) fn restart_counts(&self) {
        self.paths.iter().for_each(|path| path.executions.set(0));
    }

    pub(super) fn operands_of(&self, path: &Path) -> &[Operand] {
        &self.operands[path.operands.start as usize..path.operands.end as usize]
    }

    /// Adds a path for each exit of the block.
    pub(super) fn define(&mut self, items: &[Item], surroundings: &mut impl Surroundings) {
        let (first_segment, first_operand) = (self.segments.len(), self.operands.len() as u32);
        let (mut instruction_address, mut context, mut extends_segment) = (0, Context::default(), false);
        let mut own_keys: Vec<SiteKey> = Vec::new();
        for item in items {
            let previous = Context { at_header: false, ..context };
            context = previous;
            if let Item::Instruction { address } = *item {
                context = surroundings.context_of(address);
                extends_segment &= context == previous && address > instruction_address;
                instruction_address = address;
                own_keys.clear();
            }
            if !std::mem::replace(&mut extends_segment, true) {
                self.segments.push(Segment { context, accesses: 0, instructions: 0 });
                self.extents.push((u64::MAX, 0));
            }
            let latest = self.segments.len() - 1;
            match *item {
                Item::Instruction { address } => {
                    self.segments[latest].instructions += 1;
                    self.extents[latest] = (self.extents[latest].0.min(address), address);
                }
                Item::Access { access_type, size_bytes } => {
                    let key = SiteKey { instruction_address, access_type, size_bytes, ordinal: 0 };
                    let ordinal = own_keys.iter().filter(|other| **other == key).count() as u32;
                    own_keys.push(key);
                    let (site, slot) = surroundings.site_of(SiteKey { ordinal, ..key }, context);
                    self.operands.push(Operand {
                        site,
                        slot,
                        size_bytes: size_bytes.clamp(1, MAX_ACCESS_BYTES) as u16,
                    });
                    self.segments[latest].accesses += 1;
                }
                Item::Exit(ending) => {
                    // An exit straight after another adds nothing to the path.
                    if latest > first_segment
                        && (self.segments[latest].instructions, self.segments[latest].accesses) == (0, 0)
                    {
                        self.segments.pop();
                        self.extents.pop();
                    }
                    let start = self.segments[first_segment].context;
                    self.paths.push(Path {
                        first_segment: self.segments[first_segment],
                        executions: Cell::new(0),
                        segments: first_segment as u32..self.segments.len() as u32,
                        operands: first_operand..self.operands.len() as u32,
                        last_instruction: instruction_address,
                        ending,
                        starts_round: start.at_header && start.in_innermost_loop,
                    });
                    extends_segment = false;
                }
            }
        }
    }

    /// The instructions executed, from how often each path ran.
    pub(super) fn instructions(&self) -> u64 {
        let length =
            |path| self.segments_of(path).iter().map(|segment| u64::from(segment.instructions)).sum::<u64>();
        self.paths.iter().map(|path| length(path) * path.executions.get()).sum()
    }

    /// Gives each function the stretches of it that ran, from how often each path did.
    pub(super) fn add_stretches(&self, functions: &mut [FunctionReport]) {
        functions.sort_by_key(|function| function.range.start);
        for path in self.paths.iter().filter(|path| path.executions.get() > 0) {
            let before = functions.partition_point(|function| function.range.start <= path.last_instruction);
            if let Some(function) = functions[..before]
                .last_mut()
                .filter(|function| function.range.contains(&path.last_instruction))
            {
                let extents = &self.extents[path.segments.start as usize..path.segments.end as usize];
                function
                    .stretches
                    .extend(extents.iter().map(|&(first, last)| (first, last, path.executions.get())));
            }
        }
    }
}
