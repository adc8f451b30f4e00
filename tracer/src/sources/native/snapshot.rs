//! The values that a loop keeps in memory, such as a row's length, as of a sample.

use rustc_hash::FxHashMap;
use stridescope_program::operands::{FRAME_POINTER, Registers, STACK_POINTER, Snapshot};

use super::event::TimerSample;
use super::inspect;

/// Addresses this near the stack pointer are taken to be on the stack.
const STACK_REACH: u64 = 1 << 20;

/// What the sample's copy of the stack lacks is read from the running program, a few milliseconds late. Such
/// values serve only for steps and lengths, on which many samples have to agree, and never for an address.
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

    fn copied(&self, address: u64) -> Option<&'s [u8]> {
        self.sample.stack.get(address.checked_sub(self.sample.stack_address)? as usize..)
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
        if address.abs_diff(self.registers[STACK_POINTER]) < STACK_REACH {
            self.is_same_call = self.is_same_call.or_else(|| self.is_same_call());
            self.is_same_call?.then_some(())?;
        }
        let read = || integer(&inspect::memory(self.sample.tid, address, size_bytes as usize), size_bytes);
        *self.late.entry((address, size_bytes)).or_insert_with(read)
    }
}
