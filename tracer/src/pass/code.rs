//! The code that a process has run, laid out for the hot loop.
//!
//! A *path* is a block up to one of its exits; a record names a path and gives its addresses. A path is cut
//! into *segments*, within which nothing changes but the accesses.

use std::ops::Range;

use super::filter::Match;
use crate::facts::AccessType;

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

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) site: u32,
    pub(super) size_bytes: u32,
}

/// What holds for every instruction of a segment.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Context {
    pub(super) matches: Match,
}

#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub(super) context: Context,
    pub(super) accesses: u32,
}

#[derive(Clone)]
pub(super) struct Path {
    pub(super) segments: Range<u32>,
    pub(super) operands: Range<u32>,
    pub(super) last_instruction: u64,
    pub(super) ending: Ending,
}

#[derive(Clone, Default)]
pub(super) struct Code {
    pub(super) paths: Vec<Path>,
    pub(super) segments: Vec<Segment>,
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

impl Code {
    /// Adds a path for each exit of the block.
    pub(super) fn define(
        &mut self,
        items: &[Item],
        mut context_of: impl FnMut(u64) -> Context,
        mut site_of: impl FnMut(SiteKey, Context) -> u32,
    ) {
        let (first_segment, first_operand) = (self.segments.len() as u32, self.operands.len() as u32);
        let (mut instruction_address, mut context, mut extends_segment) = (0, Context::default(), false);
        let mut own_keys: Vec<SiteKey> = Vec::new();
        for item in items {
            if let Item::Instruction { address } = *item {
                let previous = std::mem::replace(&mut context, context_of(address));
                extends_segment &= context == previous;
                instruction_address = address;
                own_keys.clear();
            }
            if !extends_segment {
                self.segments.push(Segment { context, accesses: 0 });
                extends_segment = true;
            }
            match *item {
                Item::Instruction { .. } => {}
                Item::Access { access_type, size_bytes } => {
                    let key = SiteKey { instruction_address, access_type, size_bytes, ordinal: 0 };
                    let ordinal = own_keys.iter().filter(|other| **other == key).count() as u32;
                    own_keys.push(key);
                    self.operands
                        .push(Operand { site: site_of(SiteKey { ordinal, ..key }, context), size_bytes });
                    self.segments.last_mut().expect("a segment was just begun").accesses += 1;
                }
                Item::Exit(ending) => {
                    self.paths.push(Path {
                        segments: first_segment..self.segments.len() as u32,
                        operands: first_operand..self.operands.len() as u32,
                        last_instruction: instruction_address,
                        ending,
                    });
                    extends_segment = false;
                }
            }
        }
    }
}
