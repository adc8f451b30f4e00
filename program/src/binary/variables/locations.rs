//! DWARF's location expressions, evaluated on where values come from.

use std::ops::Range;

use gimli::{Expression, Operation};

use crate::binary::dwarf::Die;
use crate::binary::units::{Reader, Unit};
use crate::provenance::{Frame, Provenance, Root, State, Value};
use crate::x86::Register;

const RETURN_ADDRESS_BYTES: i64 = 8;

/// Where a variable is, or a part of one.
pub(super) enum Location {
    Memory(Value),
    Value(Value),
}

/// A variable's expressions, each with the code that it holds for, unless it holds everywhere.
pub(super) type Expressions<'d> = Vec<(Option<Range<u64>>, Expression<Reader<'d>>)>;

pub(super) fn expressions<'d>(entry: &Die<'_, 'd>, name: gimli::DwAt) -> Expressions<'d> {
    let Some(value) = entry.value(name) else { return Vec::new() };
    let mut list = entry.unit.own.attr_locations(value).ok().flatten();
    let listed = std::iter::from_fn(|| list.as_mut()?.next().ok()?);
    let listed = listed.map(|own| (Some(own.range.begin..own.range.end), own.data));
    value.exprloc_value().map(|only| (None, only)).into_iter().chain(listed).collect()
}

pub(super) struct Evaluator<'e, 'u, 'd> {
    pub(super) provenance: &'e Provenance<'e>,
    pub(super) state: &'e State,
    pub(super) unit: Unit<'u, 'd>,
    pub(super) frame_base: Option<Value>,
}

impl<'d> Evaluator<'_, '_, 'd> {
    fn register(&self, register: gimli::Register) -> Option<Value> {
        Some(self.provenance.register(self.state, Register::of_dwarf(register.0)?))
    }

    fn apply(&self, operation: Operation<Reader<'d>>, stack: &mut Vec<Value>) -> Option<()> {
        let constant = |number: u64| Value::constant(number.cast_signed());
        let value = match operation {
            Operation::Register { register } => self.register(register)?,
            Operation::RegisterOffset { register, offset, .. } => {
                self.register(register)?.plus(&Value::constant(offset))
            }
            Operation::FrameOffset { offset } => self.frame_base.as_ref()?.plus(&Value::constant(offset)),
            Operation::CallFrameCFA => Value::of(Root::Frame(Frame::Entry), RETURN_ADDRESS_BYTES),
            Operation::Address { address } => Value::of(Root::Static, address.cast_signed()),
            Operation::AddressIndex { index } => {
                Value::of(Root::Static, self.unit.own.address(index).ok()?.cast_signed())
            }
            Operation::UnsignedConstant { value } => constant(value),
            Operation::SignedConstant { value } => Value::constant(value),
            Operation::PlusConstant { value } => stack.pop()?.plus(&constant(value)),
            Operation::Plus => stack.pop()?.plus(&stack.pop()?),
            Operation::Minus => stack.pop().and_then(|less| Some(stack.pop()?.minus(&less)))?,
            Operation::Mul | Operation::Shl | Operation::Shr | Operation::Shra | Operation::And => {
                stack.pop().and(stack.pop()).map(|_| Value::default())?
            }
            Operation::Deref { size: 8, .. } => self.provenance.content(self.state, &stack.pop()?)?,
            Operation::Deref { .. } => stack.pop().map(|_| Value::default())?,
            Operation::EntryValue { expression } => {
                let inner = Expression(expression).operations(self.unit.own.encoding()).next().ok()??;
                let Operation::Register { register } = inner else { return None };
                Value::of(Root::Argument(Register::of_dwarf(register.0)?), 0)
            }
            Operation::StackValue | Operation::Nop | Operation::Uninitialized => return Some(()),
            _ => return None,
        };
        stack.push(value);
        Some(())
    }

    /// The parts that are understood, each with its offset in the variable if it is not the whole.
    pub(super) fn evaluate(&self, expression: Expression<Reader<'d>>) -> Vec<(Option<i64>, Location)> {
        let mut operations = expression.operations(self.unit.own.encoding());
        let (mut parts, mut offset) = (Vec::new(), 0i64);
        let (mut stack, mut is_value) = (Some(Vec::new()), false);
        let top = |stack: Option<Vec<Value>>, is_value| {
            stack?.pop().map(if is_value { Location::Value } else { Location::Memory })
        };
        while let Ok(Some(operation)) = operations.next() {
            if let Operation::Piece { size_in_bits, .. } = operation {
                let part = top(stack.replace(Vec::new()), std::mem::take(&mut is_value));
                parts.extend(part.map(|part| (Some(offset), part)));
                offset = offset.saturating_add_unsigned(size_in_bits / 8);
            } else {
                is_value |= matches!(operation, Operation::Register { .. } | Operation::StackValue);
                stack.take_if(|stack| self.apply(operation, stack).is_none());
            }
        }
        parts.extend(top(stack, is_value).map(|whole| (None, whole)));
        parts
    }
}
