//! Runs instructions on symbols in place of numbers.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::STACK_POINTER;
use super::polynomial::{Polynomial, Symbol};
use crate::x86::{Access, AccessType, Address, Operand, Operation, Operator, Register};

/// `None` is unknown.
pub(super) type Value = Option<Rc<Polynomial>>;

#[derive(Clone)]
pub(super) struct State {
    pub(super) registers: [Value; 16],
    /// What has been stored, by address. Addresses that are written differently are taken to differ.
    stored: BTreeMap<Rc<Polynomial>, Value>,
    /// The last subtraction or addition, while the flags still describe it.
    pub(super) tested: Value,
    /// A bit for each register whose first value was read as 32 bits.
    pub(super) narrow: u16,
}

impl State {
    pub(super) fn at_start() -> Self {
        let registers = std::array::from_fn(|number| Some(Rc::new(Symbol::Register(number).into())));
        Self { registers, stored: BTreeMap::new(), tested: None, narrow: 0 }
    }

    pub(super) fn address(&self, address: Address) -> Value {
        let mut sum = Polynomial::constant(address.displacement);
        for (register, factor) in [(address.base, 1), (address.index, address.scale)] {
            if let Some(register) = register {
                sum = sum.plus(factor, self.registers[register.number()?].as_ref()?)?;
            }
        }
        Some(Rc::new(sum))
    }

    pub(super) fn load(&self, address: Rc<Polynomial>, size_bytes: u32) -> Value {
        self.stored
            .get(&address)
            .cloned()
            .unwrap_or_else(|| Some(Rc::new(Symbol::Memory(address, size_bytes).into())))
    }

    pub(super) fn accessed(&self, access: &Access) -> Value {
        self.address(access.address).filter(|_| access.is_plain)
    }

    fn value(&self, operand: Operand, access: Option<&Access>) -> Value {
        match operand {
            Operand::Register(register) => self.registers[register.number()?].clone(),
            Operand::Constant(value) => Some(Rc::new(Polynomial::constant(value))),
            Operand::Address(address) => self.address(address),
            Operand::Memory => self.load(self.accessed(access?)?, access?.size_bytes?),
        }
    }

    fn result(&mut self, operation: &Operation) -> Value {
        let values = operation.inputs.iter().map(|input| self.value(*input, operation.accesses.first()));
        let values: Vec<_> = values.collect::<Option<_>>().filter(|_| operation.width_bytes >= 4)?;
        for symbol in
            values.iter().flat_map(|value| value.plain_addends()).filter(|_| operation.width_bytes < 8)
        {
            if let Symbol::Register(number) = symbol {
                self.narrow |= 1 << number;
            }
        }
        let result = match (operation.operator, &values[..], operation.inputs.last()?) {
            (Operator::Copy | Operator::Add, [only], _) => return Some(only.clone()),
            (Operator::Add, [left, right], _) => left.plus(1, right),
            (Operator::Subtract | Operator::Compare, [left, right], _) => left.minus(right),
            (Operator::Multiply, [left, right], _) => left.times(right),
            (Operator::ShiftLeft, [left, _], Operand::Constant(bits)) => {
                left.times(&Polynomial::constant(1 << (bits % 64)))
            }
            _ => None,
        };
        result.map(Rc::new)
    }

    /// Makes unknown all that the instructions write.
    pub(super) fn forget<'e>(&mut self, operations: impl Iterator<Item = &'e Operation>) {
        let mut written = Vec::new();
        for operation in operations {
            written.extend(operation.written.iter().filter_map(|register| register.number()));
            for access in operation.accesses.iter().filter(|access| access.access_type != AccessType::Load) {
                self.stored.extend(self.accessed(access).map(|address| (address, None)));
            }
        }
        written.into_iter().for_each(|number| self.registers[number] = None);
    }

    pub(super) fn run(&mut self, operation: &Operation) {
        let address = operation.accesses.first().and_then(|access| self.accessed(access));
        let (result, stack) = (self.result(operation), self.registers[STACK_POINTER].clone());
        self.forget([operation].into_iter());
        match (operation.target, address) {
            (Some(Operand::Register(register)), _) => {
                register.number().into_iter().for_each(|number| self.registers[number].clone_from(&result));
            }
            (Some(Operand::Memory), Some(address)) => drop(self.stored.insert(address, result.clone())),
            _ => {}
        }
        if let Some(pointer) = stack.filter(|_| operation.stack_step_bytes != 0) {
            let step = Polynomial::constant(operation.stack_step_bytes.cast_unsigned());
            self.registers[STACK_POINTER] = pointer.plus(1, &step).map(Rc::new);
        }
        if operation.written.contains(&Register::FLAGS) {
            self.tested =
                result.filter(|_| !matches!(operation.operator, Operator::Multiply | Operator::ShiftLeft));
        }
    }

    /// Keeps what is true on both paths, and the registers whose two values `are_alike`.
    pub(super) fn merge(&mut self, other: &Self, are_alike: impl Fn(&Polynomial, &Polynomial) -> bool) {
        for (own, theirs) in self.registers.iter_mut().zip(&other.registers) {
            own.take_if(|own| theirs.as_ref().is_none_or(|theirs| own != theirs && !are_alike(own, theirs)));
        }
        for address in other.stored.keys() {
            self.stored.entry(Rc::clone(address)).or_default();
        }
        for (address, own) in &mut self.stored {
            own.take_if(|own| other.stored.get(address) != Some(&Some(Rc::clone(own))));
        }
        (self.tested, self.narrow) = (None, self.narrow | other.narrow);
    }
}
