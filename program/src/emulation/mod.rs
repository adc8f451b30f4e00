//! Runs a program's integer code ahead from a sample, on a copy of its registers and stack.
//!
//! Floating-point data is unknown, and so is all that follows from it. `leap` finds what each iteration of a loop adds to
//! its variables, so that most iterations can be skipped, and `rewind` finds how many came before the sample.

mod execute;
mod flags;
mod leap;
mod memory;
mod rewind;
#[cfg(test)]
mod tests;
mod value;
mod vectors;

use crate::operands::{Registers, STACK_POINTER};
use crate::x86::{Access, Operation, Register};
use flags::Flags;
pub use leap::{Leap, Watch};
use memory::Memory;
pub use rewind::Preheader;
pub use value::Value;

/// Leaf functions keep variables in this much room under the stack pointer.
const RED_ZONE_BYTES: u64 = 128;

/// The program at a sample that has a copy of its stack.
pub trait DeepSnapshot {
    fn registers(&self) -> &Registers;
    /// Where the copy starts. Other memory is read a moment later.
    fn stack_address(&self) -> u64;
    /// Leaves `None` in the words that cannot be had.
    fn fill(&mut self, address: u64, words: &mut [Option<u32>]);
    /// Whether the sampled call was found to be over, so that what it kept under the stack pointer is lost.
    fn has_returned(&self) -> bool {
        false
    }
}

/// Where control goes. `None` where that is unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    On,
    Branch(Option<bool>),
    Jump(Option<u64>),
    Call(Option<u64>),
    Return(Option<u64>),
    Trap,
}

/// What one instruction, under one chain of calls, remembers of its last execution.
#[derive(Clone, Copy, Default)]
pub struct Memo {
    inputs: u64,
    changed_at: u32,
}

/// Where a variable lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register(usize),
    /// The low 8 bytes.
    Vector(usize),
    Memory {
        address: u64,
        size_bytes: u32,
    },
}

/// What an iteration did that a leap must know of.
#[derive(Clone, Copy)]
enum Note {
    Stored(Place),
    /// Operands that decided something, at the instruction with this number.
    Compared(usize, [Value; 2]),
}

pub struct Machine<'s> {
    registers: [Value; 16],
    vectors: [[Value; vectors::LANES]; 32],
    flags: Flags,
    memory: Memory<'s>,
    /// The instructions so far, from 1.
    clock: u32,
    notes: Vec<Note>,
    /// The part of the sampled function's frame that was read late.
    late_frame: std::ops::Range<u64>,
}

impl<'s> Machine<'s> {
    pub fn new(snapshot: &'s mut dyn DeepSnapshot) -> Self {
        let registers = *snapshot.registers();
        Self {
            registers: registers.map(Value::known),
            vectors: [[Value::UNKNOWN; vectors::LANES]; 32],
            flags: Flags::UNKNOWN,
            late_frame: registers[STACK_POINTER].saturating_sub(RED_ZONE_BYTES)..snapshot.stack_address(),
            memory: Memory::new(snapshot),
            clock: 1,
            notes: Vec::new(),
        }
    }

    pub fn clock(&self) -> u32 {
        self.clock
    }

    /// Whether it has needed memory that is no longer there, as after the program's end, since this was last asked.
    pub fn has_lost_memory(&mut self) -> bool {
        std::mem::take(&mut self.memory.has_gone)
    }

    /// To be asked before its instruction runs.
    #[inline]
    pub fn address_of(&self, access: &Access) -> Value {
        let value = |register: Option<Register>| match register {
            None => Value::known(0),
            Some(own) => own.number().map_or(Value::UNKNOWN, |number| self.registers[number]),
        };
        let address = access.address;
        match access.is_plain {
            true => value(address.base).with(value(address.index), |base, index| {
                base.wrapping_add(index.wrapping_mul(address.scale)).wrapping_add(address.displacement)
            }),
            false => Value::UNKNOWN,
        }
    }

    /// What the flags follow from. Its bits mean nothing.
    pub fn condition(&self) -> Value {
        self.flags.origin()
    }

    /// As if the function that has just been called, or jumped to, returned. Gives the address to go on at.
    pub fn skip_function(&mut self) -> Option<u64> {
        Register::caller_saved().for_each(|register| self.forget(register));
        self.pop().bits()
    }

    fn forget(&mut self, register: Register) {
        match (register.number(), register.vector_number()) {
            (Some(number), _) => self.registers[number] = Value::UNKNOWN,
            (_, Some(number)) => self.vectors[number] = [Value::UNKNOWN; vectors::LANES],
            _ if register == Register::FLAGS => self.flags = Flags::UNKNOWN,
            _ => {}
        }
    }

    /// For an instruction whose results are not worked out.
    fn forget_results(&mut self, operation: &Operation) {
        for access in operation.accesses.iter().filter(|own| own.access_type != crate::x86::AccessType::Load)
        {
            let count = if operation.instruction.repeats() { self.registers[1].bits() } else { Some(1) };
            let bytes = count.unwrap_or(1).saturating_mul(access.size_bytes.unwrap_or(0).into());
            self.address_of(access).bits().into_iter().for_each(|address| self.memory.forget(address, bytes));
        }
        operation.written.iter().for_each(|register| self.forget(*register));
    }

    /// Marks a result that is no linear function of its inputs. While those stay the same, it is as good as a constant.
    #[inline]
    fn bent(&self, result: Value, inputs: u64, memo: &mut Memo) -> Value {
        if memo.inputs != inputs {
            *memo = Memo { inputs, changed_at: self.clock };
        }
        result.bent_from(memo.changed_at)
    }

    fn store(&mut self, address: Value, size_bytes: u32, value: Value) {
        let Some(address) = address.bits() else { return };
        self.memory.write(address, size_bytes, value);
        if value.bits().is_some() {
            self.notes.push(Note::Stored(Place::Memory { address, size_bytes }));
        }
    }

    fn push(&mut self, value: Value) {
        self.registers[STACK_POINTER] = self.registers[STACK_POINTER].map(|own| own.wrapping_sub(8));
        self.store(self.registers[STACK_POINTER], 8, value);
    }

    fn pop(&mut self) -> Value {
        let top = self.registers[STACK_POINTER];
        self.registers[STACK_POINTER] = top.map(|own| own.wrapping_add(8));
        top.bits().map_or(Value::UNKNOWN, |address| self.memory.read(address, 8))
    }

    fn get(&mut self, place: Place) -> Value {
        match place {
            Place::Register(number) => self.registers[number],
            Place::Vector(number) => self.vectors[number][0],
            Place::Memory { address, size_bytes } => self.memory.read(address, size_bytes),
        }
    }

    fn set(&mut self, place: Place, value: Value) {
        match place {
            Place::Register(number) => self.registers[number] = value,
            Place::Vector(number) => self.vectors[number][0] = value,
            Place::Memory { address, size_bytes } => self.memory.write(address, size_bytes, value),
        }
    }
}
