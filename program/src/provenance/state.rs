//! The registers and the frame at one instruction, and what an instruction does to them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::value::{Frame, Root, Value};
use crate::x86::{AccessType, Address, Flow, Operand, Operation, Operator, Register};

pub(super) const POINTER_BYTES: u32 = 8;

/// What the function's binary says of constants.
pub(crate) struct Image<'b> {
    /// The addresses that code may hold as plain numbers: none, if the binary can be loaded anywhere.
    pub(crate) fixed: Range<u64>,
    /// The variable whose address the loader puts at an address.
    pub(crate) linked: &'b dyn Fn(u64) -> Option<u64>,
    /// Whether the call at an address never returns. What follows it has nothing to do with it.
    pub(crate) is_final: &'b dyn Fn(u64) -> bool,
}

/// Values are shared, since a state is copied for each block.
#[derive(Clone)]
pub(crate) struct State {
    registers: Vec<Rc<Value>>,
    slots: BTreeMap<(Frame, i64), Rc<Value>>,
}

/// Says whether it has changed.
fn widen(own: &mut Rc<Value>, other: &Rc<Value>) -> bool {
    let joined =
        (!Rc::ptr_eq(own, other) && own != other).then(|| own.or(other)).filter(|joined| *joined != **own);
    joined.map(|joined| *own = joined.into()).is_some()
}

impl Image<'_> {
    fn constant(&self, number: u64) -> Value {
        let offset = number.cast_signed();
        if self.fixed.contains(&number) { Value::of(Root::Static, offset) } else { Value::constant(offset) }
    }
}

impl State {
    pub(super) fn at_entry() -> Self {
        let first = |register| match register {
            Register::STACK_POINTER => Root::Frame(Frame::Entry),
            _ => Root::Argument(register),
        };
        let registers = Register::all().map(|register| Value::of(first(register), 0).into());
        Self { registers: registers.collect(), slots: BTreeMap::new() }
    }

    /// Takes in another path to the same place, and says whether that is news.
    pub(super) fn join(&mut self, other: &Self) -> bool {
        let mut has_changed = false;
        for (own, other) in self.registers.iter_mut().zip(&other.registers) {
            has_changed |= widen(own, other);
        }
        for (place, other) in &other.slots {
            has_changed |= match self.slots.get_mut(place) {
                Some(own) => widen(own, other),
                None => self.slots.insert(*place, Rc::clone(other)).is_none(),
            };
        }
        has_changed
    }

    pub(super) fn register(&self, register: Register) -> &Value {
        &self.registers[register.ordinal()]
    }

    pub(super) fn slot(&self, (frame, offset): (Frame, i64)) -> Value {
        self.slots
            .get(&(frame, offset))
            .map_or_else(|| Value::of(Root::Slot(frame, offset), 0), |own| (**own).clone())
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = ((Frame, i64), &Value)> {
        self.slots.iter().map(|(place, value)| (*place, &**value))
    }

    pub(super) fn address(&self, address: &Address, operation: &Operation, image: &Image) -> Value {
        let fixed = operation.instruction.static_address().filter(|own| *own == address.displacement);
        let start = match fixed {
            Some(fixed) => Value::of(Root::Static, fixed.cast_signed()),
            None => image.constant(address.displacement),
        };
        let is_multiple = address.base == address.index;
        let base = address.base.filter(|_| !is_multiple).map(|base| self.register(base).clone());
        let factor = address.scale.cast_signed() + i64::from(is_multiple);
        let index = address.index.map(|index| self.register(index).times(factor));
        base.iter().chain(&index).fold(start, |sum, term| sum.plus(term))
    }

    fn input(&self, operand: &Operand, at: usize, operation: &Operation, image: &Image) -> Value {
        match operand {
            Operand::Register(register) => self.register(*register).clone(),
            Operand::Constant(number) => image.constant(*number),
            Operand::Address(address) => self.address(address, operation, image),
            Operand::Memory => {
                let load = operation.accesses.iter().find(|each| each.access_type != AccessType::Store);
                let Some(load) = load.filter(|own| own.size_bytes >= Some(POINTER_BYTES)) else {
                    return Value::default();
                };
                let linked = operation.instruction.static_address().and_then(image.linked);
                match self.address(&load.address, operation, image).slot().filter(|_| load.is_plain) {
                    Some(place) => self.slot(place),
                    None => linked.map_or(Value::of(Root::Result(at), 0), |own| {
                        Value::of(Root::Static, own.cast_signed())
                    }),
                }
            }
        }
    }

    /// What the instruction of index `at` puts in its target. Of a vector, that is the lowest element.
    pub(super) fn result(&self, at: usize, operation: &Operation, image: &Image) -> Value {
        let inputs = Vec::from_iter(operation.inputs.iter().map(|own| self.input(own, at, operation, image)));
        let moves_stack = operation.target == Some(Operand::Register(Register::STACK_POINTER));
        let is_reserved = |own: &Value| matches!(own.sole_root(), Some(Root::Reserved(_)));
        let value = match (operation.operator, &inputs[..]) {
            (Operator::And, _) if moves_stack => Value::of(Root::Frame(Frame::Aligned), 0),
            (Operator::Subtract, [top, bytes])
                if top == self.register(Register::STACK_POINTER) && bytes.as_constant().is_none() =>
            {
                Value::of(Root::Reserved(at), 0)
            }
            (Operator::Copy | Operator::Add, [only]) => only.clone(),
            (Operator::Add, [first, second, ..]) => first.plus(second),
            (Operator::Subtract, [first, second, ..]) => first.minus(second),
            (Operator::Select, [first, second, _]) => first.or(second),
            (Operator::Multiply, [first, second]) => {
                second.as_constant().map_or_else(Value::default, |factor| first.times(factor))
            }
            (Operator::ShiftLeft, [first, bits]) => {
                bits.as_constant().map_or_else(Value::default, |bits| first.times(1 << (bits & 63)))
            }
            // Rounding down to an alignment.
            (Operator::And, [first, mask]) if mask.as_constant().is_some_and(i64::is_negative) => {
                first.blurred()
            }
            (Operator::And | Operator::Multiply | Operator::Divide, _) => Value::default(),
            (Operator::Other, [first, _]) if is_reserved(first) => first.blurred(),
            _ if operation.width_bytes < POINTER_BYTES as usize => Value::default(),
            _ => Value::of(Root::Result(at), 0),
        };
        let is_fixed = !image.fixed.is_empty() && value.sole_root() == Some(Root::Static);
        if operation.width_bytes < POINTER_BYTES as usize && !is_fixed { value.as_integer() } else { value }
    }

    /// A callee may fill what it gets the address of. Pointers that are there stay, so that their places are known.
    fn forget_passed(&mut self) {
        let passed = Register::INTEGER_ARGUMENTS.into_iter().filter_map(|own| self.register(own).slot());
        let Some((frame, lowest)) = passed.min() else { return };
        for (place, value) in self.slots.range_mut((frame, lowest)..(frame, i64::MAX)) {
            if value.as_constant() == Some(0) {
                *value = Value::of(Root::Slot(frame, place.1), 0).into();
            }
        }
    }

    pub(super) fn step(&mut self, at: usize, operation: &Operation, image: &Image) {
        if operation.instruction.flow() == Flow::Call {
            // No code reads what a call has overwritten, and gcc keeps values in registers that it knows a callee spares.
            self.forget_passed();
            self.registers[Register::RESULTS[0].ordinal()] = Value::of(Root::Result(at), 0).into();
            return;
        }
        let result = operation.target.map(|_| Rc::new(self.result(at, operation, image)));
        for store in
            operation.accesses.iter().filter(|each| each.access_type != AccessType::Load && each.is_plain)
        {
            let Some((frame, first)) = self.address(&store.address, operation, image).slot() else {
                continue;
            };
            let bytes = store.size_bytes.unwrap_or(0);
            for offset in (0..bytes).step_by(POINTER_BYTES as usize).map(|own| first.wrapping_add(own.into()))
            {
                let whole = result.clone().filter(|_| bytes == POINTER_BYTES);
                let value = whole.unwrap_or_else(|| Value::of(Root::Slot(frame, offset), 0).into());
                self.slots.insert((frame, offset), value);
            }
        }
        for register in &operation.written {
            let own = &mut self.registers[register.ordinal()];
            *own = match &result {
                Some(result) if operation.target == Some(Operand::Register(*register)) => Rc::clone(result),
                _ if *register == Register::FLAGS => continue,
                _ if *register == Register::STACK_POINTER => {
                    own.plus(&Value::constant(operation.stack_step_bytes)).into()
                }
                _ if operation.instruction.is_string_instruction() => own.blurred().into(),
                _ => Value::of(Root::Result(at), 0).into(),
            };
        }
    }
}
