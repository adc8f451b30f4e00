//! The values that a loop keeps in memory, such as a row's length, as of a sample.

use rustc_hash::FxHashMap;
use stridescope_program::emulation::DeepSnapshot;
use stridescope_program::operands::{FRAME_POINTER, Registers, STACK_POINTER, Snapshot};

use super::event::{TimerSample, now};
use super::inspect;

/// Addresses this near the stack pointer are taken to be on the stack.
const STACK_REACH: u64 = 1 << 20;
const MAX_AGE_NANOSECONDS: u64 = 100_000_000;

/// What the sample's copy of the stack lacks is read from the running program, a few milliseconds late. Such
/// values serve only for steps, lengths and shapes, on which samples have to agree, and never for a row's address.
pub(super) struct SampledProgram<'s> {
    sample: &'s TimerSample,
    registers: Registers,
    is_same_call: Option<bool>,
    late: FxHashMap<(u64, u32), Option<u64>>,
}

fn integer(bytes: &[u8], size_bytes: u32) -> Option<u64> {
    Some(bytes.get(..size_bytes as usize)?.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)))
}

impl<'s> SampledProgram<'s> {
    pub(super) fn of(sample: &'s TimerSample) -> Option<Self> {
        Some(Self { sample, registers: sample.registers?, is_same_call: None, late: FxHashMap::default() })
    }

    /// Whether the loops around it should be run ahead. An old sample gives way to the newer ones that will follow.
    pub(super) fn is_worth_a_walk(&self, time: u64) -> bool {
        let has_ended = || inspect::memory(self.sample.tid, self.sample.stack_address, 1).is_empty();
        self.sample.is_deep && (now().saturating_sub(time) < MAX_AGE_NANOSECONDS || has_ended())
    }

    fn copied(&self, address: u64) -> Option<&'s [u8]> {
        self.sample.stack.get(address.checked_sub(self.sample.stack_address)? as usize..)
    }

    fn may_read_late(&mut self, address: u64) -> bool {
        address.abs_diff(self.registers[STACK_POINTER]) >= STACK_REACH || {
            self.is_same_call = self.is_same_call.or_else(|| self.is_same_call());
            self.is_same_call == Some(true)
        }
    }

    /// Whether the stack still holds the sampled call, judged by its saved registers and return address.
    fn is_same_call(&self) -> Option<bool> {
        let [stack, frame] = [STACK_POINTER, FRAME_POINTER].map(|number| self.registers[number]);
        let length = if stack == frame { 16 } else { 56 };
        Some(inspect::memory(self.sample.tid, stack, length) == self.copied(stack)?.get(..length)?)
    }
}

impl Snapshot for SampledProgram<'_> {
    fn registers(&self) -> &Registers {
        &self.registers
    }

    fn read(&mut self, address: u64, size_bytes: u32) -> Option<u64> {
        if let Some(value) = self.copied(address).and_then(|bytes| integer(bytes, size_bytes)) {
            return Some(value);
        }
        self.may_read_late(address).then_some(())?;
        let read = || integer(&inspect::memory(self.sample.tid, address, size_bytes as usize), size_bytes);
        *self.late.entry((address, size_bytes)).or_insert_with(read)
    }
}

impl DeepSnapshot for SampledProgram<'_> {
    fn registers(&self) -> &Registers {
        &self.registers
    }

    fn stack_address(&self) -> u64 {
        self.sample.stack_address
    }

    fn has_returned(&self) -> bool {
        self.is_same_call == Some(false)
    }

    fn fill(&mut self, address: u64, words: &mut [Option<u32>]) {
        let bytes = 4 * words.len();
        let needs_more = self.copied(address).is_none_or(|own| own.len() < bytes);
        // Beyond the copy lie the frames of callers, which outlast the sampled call.
        let is_late = needs_more && (address >= self.sample.stack_address || self.may_read_late(address));
        let late = if is_late { inspect::memory(self.sample.tid, address, bytes) } else { Vec::new() };
        for (word, offset) in words.iter_mut().zip((0..).step_by(4)) {
            let copied = self.copied(address.wrapping_add(offset as u64)).and_then(|own| integer(own, 4));
            *word = copied.or_else(|| integer(late.get(offset..)?, 4)).map(|own| own as u32);
        }
    }
}
