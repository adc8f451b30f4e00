//! One round of a loop, taken apart into streams of accesses.

use stridescope_cache::Stream;

use super::code::{Code, Ending, Header, NO_ACCESS};
use crate::loops::{RoundAccess, RoundStep};

/// One round, taken apart. Kept between uses for its capacity.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) streams: Vec<Stream>,
    /// The accesses of the loop's own function; and all of them, with the calls, where those are followed.
    pub(super) fitted: Vec<RoundAccess>,
    pub(super) steps: Vec<RoundStep>,
    pub(super) paths: Vec<usize>,
    pub(super) iterations: u64,
    pub(super) instructions: u64,
}

impl Plan {
    /// `None` unless both rounds took the same paths, and returned from every call they made.
    pub(super) fn make(
        &mut self,
        code: &Code,
        earlier: &[u64],
        later: &[u64],
        follows_calls: bool,
    ) -> Option<()> {
        self.streams.clear();
        self.fitted.clear();
        self.steps.clear();
        self.paths.clear();
        (self.iterations, self.instructions) = (0, 0);
        let (mut words, mut depth) = (earlier.iter().zip(later), 0u32);
        while let Some((&earlier_header, &header)) = words.next() {
            let (_, path) = code.path_at(header).filter(|_| header == earlier_header)?;
            self.paths.push(Header(header).path());
            let mut operands = code.operands_of(path).iter();
            for segment in code.segments_of(path) {
                // A callee may run loops that are untracked.
                self.iterations += u64::from(segment.context.at_header && depth == 0);
                self.instructions += u64::from(segment.instructions);
                for operand in operands.by_ref().take(segment.accesses as usize) {
                    let (&before, &address) = words
                        .next()
                        .filter(|(before, now)| (**before == NO_ACCESS) == (**now == NO_ACCESS))?;
                    if address != NO_ACCESS {
                        let stride_bytes = address.wrapping_sub(before).cast_signed();
                        let address = address.wrapping_add_signed(stride_bytes);
                        let stream = Stream {
                            address,
                            stride_bytes,
                            size_bytes: operand.size_bytes.into(),
                            row: operand.site,
                        };
                        self.streams.push(stream);
                        let iterations_begun =
                            self.iterations + if depth == 0 { operand.repeat.into() } else { 0 };
                        let access = RoundAccess { stream, slot: operand.slot, iterations_begun };
                        self.fitted.extend((depth == 0).then_some(access));
                        self.steps.extend(follows_calls.then_some(RoundStep::Access(access)));
                    }
                }
                self.iterations += if depth == 0 { segment.repeats.into() } else { 0 };
            }
            let step;
            (depth, step) = match path.ending {
                Ending::Jump => continue,
                Ending::Call => (depth + 1, RoundStep::Call(path.last_instruction)),
                Ending::Return => (depth.checked_sub(1)?, RoundStep::Return),
            };
            self.steps.extend(follows_calls.then_some(step));
        }
        (depth == 0).then_some(())
    }
}
