//! One instruction. What is not listed here makes its results unknown.

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};

use super::flags::Flags;
use super::value::{mask, signed};
use super::{Machine, Memo, Next, Note, Value};
use crate::operands::{FRAME_POINTER, STACK_POINTER};
use crate::x86::{Flow, Operation};

const RAX: usize = 0;
const RDX: usize = 2;
const HIGH_BYTES: [Register; 4] = [Register::AH, Register::CH, Register::DH, Register::BH];

/// An instruction as it runs.
pub(super) struct Step<'m, 's> {
    pub(super) machine: &'m mut Machine<'s>,
    pub(super) own: &'m Instruction,
    number: usize,
    /// For what it loads, and for what it computes.
    memos: &'m mut [Memo; 2],
}

impl Machine<'_> {
    /// `number` tells the instruction from all others, also from itself under other calls. Vectors are copied only if
    /// they may hold pointers, since reading all the data would take long.
    pub fn execute(
        &mut self,
        operation: &Operation,
        number: usize,
        memos: &mut [Memo; 2],
        copies_vectors: bool,
    ) -> Next {
        self.clock += 1;
        let mut step = Step { machine: self, own: operation.instruction.decoded(), number, memos };
        match operation.instruction.flow() {
            Flow::Next | Flow::Other => {
                if step.compute().or_else(|| step.move_vector(copies_vectors)).is_none() {
                    self.forget_results(operation);
                }
                Next::On
            }
            Flow::ConditionalJump => Next::Branch(step.holds()),
            Flow::Jump | Flow::IndirectJump => Next::Jump(step.read(0).bits()),
            Flow::Call => {
                let target = step.read(0).bits();
                self.push(Value::known(operation.instruction.next_address()));
                Next::Call(target)
            }
            Flow::Return => Next::Return(self.pop().bits()),
            Flow::Trap => Next::Trap,
        }
    }
}

impl Step<'_, '_> {
    pub(super) fn size(&self, operand: u32) -> u32 {
        match self.own.op_kind(operand) {
            OpKind::Register => self.own.op_register(operand).size() as u32,
            _ => self.own.memory_size().size() as u32,
        }
    }

    fn register(&self, register: Register) -> Value {
        let shift = if HIGH_BYTES.contains(&register) { 8 } else { 0 };
        match register.is_gpr() {
            true => self.machine.registers[register.full_register().number()]
                .map(|raw| raw >> shift & mask(register.size() as u32)),
            false => Value::UNKNOWN,
        }
    }

    pub(super) fn address(&self) -> Value {
        let own = self.own;
        let part =
            |register| if register == Register::None { Value::known(0) } else { self.register(register) };
        match own.segment_prefix() {
            Register::FS | Register::GS => Value::UNKNOWN,
            _ if own.is_ip_rel_memory_operand() => Value::known(own.ip_rel_memory_address()),
            _ => part(own.memory_base()).with(part(own.memory_index()), |base, index| {
                let scaled = index.wrapping_mul(own.memory_index_scale().into());
                base.wrapping_add(scaled).wrapping_add(own.memory_displacement64())
            }),
        }
    }

    pub(super) fn load(&mut self, offset: u64, size_bytes: u32) -> Value {
        let address = self.address();
        let Some(bits) = address.bits() else { return address };
        let value = self.machine.memory.read(bits.wrapping_add(offset), size_bytes);
        self.machine.bent(value.bent_from(address.bent_at), bits, &mut self.memos[0])
    }

    pub(super) fn read(&mut self, operand: u32) -> Value {
        match self.own.op_kind(operand) {
            OpKind::Register => self.register(self.own.op_register(operand)),
            OpKind::Memory => self.load(0, self.size(operand).min(8)),
            OpKind::NearBranch64 => Value::known(self.own.near_branch64()),
            _ => self.own.try_immediate(operand).map_or(Value::UNKNOWN, Value::known),
        }
    }

    pub(super) fn write(&mut self, operand: u32, value: Value) {
        let (size_bytes, register) = (self.size(operand).min(8), self.own.op_register(operand));
        let value = value.map(|raw| raw & mask(size_bytes));
        if self.own.op_kind(operand) == OpKind::Memory {
            self.machine.store(self.address(), size_bytes, value);
        } else if register.is_gpr() {
            let whole = &mut self.machine.registers[register.full_register().number()];
            *whole = match size_bytes {
                _ if HIGH_BYTES.contains(&register) => Value::UNKNOWN,
                // Code that sets a part of a register uses the rest only if it has set that too.
                1 | 2 if whole.bits().is_some() => value.map(|raw| whole.raw & !mask(size_bytes) | raw),
                _ => value,
            };
        }
    }

    fn bent(&mut self, result: Value, [left, right]: [Value; 2]) -> Value {
        self.machine.bent(result, left.raw ^ right.raw.rotate_left(29), &mut self.memos[1])
    }

    fn test(&mut self, code: ConditionCode) -> Option<bool> {
        let holds = self.machine.flags.holds(code)?;
        self.machine.notes.push(Note::Compared(self.number, self.machine.flags.operands));
        Some(holds)
    }

    fn holds(&mut self) -> Option<bool> {
        self.test(self.own.condition_code())
    }

    /// The last two operands.
    fn inputs(&mut self) -> [Value; 2] {
        let last = self.own.op_count() - 1;
        [self.read(last - 1), self.read(last)]
    }

    fn add(&mut self, inputs: [Value; 2], sign: i128, carry: bool) -> Value {
        let (flags, result) = Flags::of_sum(inputs, sign, carry, self.size(0));
        self.machine.flags = flags;
        if self.size(0) < 4 { self.bent(result, inputs) } else { result }
    }

    fn repeats_register(&self) -> bool {
        self.own.op1_kind() == OpKind::Register
            && self.own.op0_kind() == OpKind::Register
            && self.own.op0_register() == self.own.op1_register()
    }

    fn logic(&mut self, combine: fn(u64, u64) -> u64) -> Value {
        let inputs @ [left, right] = self.inputs();
        let result = match self.repeats_register() {
            true if combine(1, 1) == 0 => Value::known(0),
            true => left,
            false => self.bent(left.with(right, combine), inputs),
        };
        self.machine.flags = Flags::of_result(result, self.size(0), Some(false), false);
        result
    }

    /// `shift` takes the operand's bits, its signed value and the count.
    fn shift(&mut self, is_linear: bool, shift: fn(u64, i64, u32) -> u64) -> Value {
        let (inputs @ [value, count], size_bytes) = (self.inputs(), self.size(0));
        let places = (count.raw % if size_bytes == 8 { 64 } else { 32 }) as u32;
        let result = value.with(count, |raw, _| shift(raw, signed(raw, size_bytes), places));
        let result = self.bent(result, if is_linear { [count; 2] } else { inputs });
        if self.own.op_count() == 2 && (places != 0 || count.bits().is_none()) {
            self.machine.flags = Flags::of_result(result, size_bytes, None, false);
        }
        result
    }

    fn widened(&self, raw: u64, is_signed: bool) -> i128 {
        if is_signed { signed(raw, self.size(0)).into() } else { (raw & mask(self.size(0))).into() }
    }

    /// Of rax, into rdx and rax.
    fn multiply_wide(&mut self, is_signed: bool) {
        let (inputs @ [left, right], size_bytes) =
            ([self.machine.registers[RAX], self.read(0)], self.size(0));
        let product = self.widened(left.raw, is_signed).wrapping_mul(self.widened(right.raw, is_signed));
        let [low, high] = [product, product >> (8 * size_bytes)]
            .map(|part| left.with(right, |_, _| part as u64 & mask(size_bytes)));
        let overflows = product != self.widened(low.raw, is_signed);
        (self.machine.registers[RAX], self.machine.registers[RDX]) = (low, self.bent(high, inputs));
        self.machine.flags = Flags::of_result(low, size_bytes, Some(overflows), overflows);
    }

    /// Compiled code only widens rax into rdx before it divides.
    fn divide(&mut self, is_signed: bool) -> Option<()> {
        let inputs @ [left, right] = [self.machine.registers[RAX], self.read(0)];
        let [dividend, divisor] = inputs.map(|own| self.widened(own.raw, is_signed));
        for (number, part) in [(RAX, dividend.checked_div(divisor)?), (RDX, dividend % divisor)] {
            let result = left.with(right, |_, _| part as u64 & mask(self.size(0)));
            self.machine.registers[number] = self.bent(result, inputs);
        }
        self.machine.flags = Flags::UNKNOWN;
        Some(())
    }

    /// For those whose result goes to the first operand.
    fn result(&mut self) -> Option<Value> {
        use Mnemonic::*;
        let one = Value::known(1);
        Some(match self.own.mnemonic() {
            Mov | Movzx => self.read(1),
            Movsx | Movsxd => self.read(1).map(|raw| signed(raw, self.size(1)).cast_unsigned()),
            Lea => self.address(),
            Pop => self.machine.pop(),
            mnemonic @ (Add | Sub | Adc | Sbb) => {
                let carry = [Adc, Sbb].contains(&mnemonic).then(|| self.test(ConditionCode::b));
                let (sign, origin) =
                    (if [Add, Adc].contains(&mnemonic) { 1 } else { -1 }, self.machine.condition());
                let inputs =
                    if sign < 0 && self.repeats_register() { [Value::known(0); 2] } else { self.inputs() };
                let result = self.add(inputs, sign, carry.map_or(Some(false), |own| own)?);
                result.bent_from(carry.map_or(0, |_| origin.bent_at))
            }
            mnemonic @ (Inc | Dec) => {
                let inputs = [self.read(0), one];
                let result = self.add(inputs, if mnemonic == Inc { 1 } else { -1 }, false);
                self.machine.flags.carries = None;
                result
            }
            Neg => {
                let inputs = [Value::known(0), self.read(0)];
                self.add(inputs, -1, false)
            }
            Not => self.read(0).map(|raw| !raw),
            And => self.logic(|left, right| left & right),
            Andn => self.logic(|left, right| !left & right),
            Or => self.logic(|left, right| left | right),
            Xor => self.logic(|left, right| left ^ right),
            Shl | Sal | Shlx => self.shift(true, |raw, _, places| raw << places),
            Shr | Shrx => self.shift(false, |raw, _, places| raw >> places),
            Sar | Sarx => self.shift(false, |_, signed, places| (signed >> places).cast_unsigned()),
            Imul if self.own.op_count() > 1 => {
                let [left, right] = self.inputs();
                let product = self.widened(left.raw, true) * self.widened(right.raw, true);
                let overflows = product != self.widened(product as u64, true);
                let result = left.with(right, u64::wrapping_mul);
                self.machine.flags = Flags::of_result(result, self.size(0), Some(overflows), overflows);
                // A product that wraps around is a hash, or a test of divisibility.
                if overflows { self.bent(result, [left, right]) } else { result }
            }
            _ if self.own.condition_code() != ConditionCode::None && self.is_integer(0) => {
                let holds = self.holds()?;
                let result = match self.own.op_count() {
                    1 => Value::known(holds.into()),
                    _ => self.read(holds.into()),
                };
                result.bent_from(self.machine.condition().bent_at)
            }
            _ => return Option::None,
        })
    }

    pub(super) fn is_integer(&self, operand: u32) -> bool {
        self.own.op_kind(operand) != OpKind::Register || self.own.op_register(operand).is_gpr()
    }

    fn compute(&mut self) -> Option<()> {
        use Mnemonic::*;
        let sign_of = |size_bytes: u32| {
            move |raw: u64| (signed(raw, size_bytes) >> 63).cast_unsigned() & mask(size_bytes)
        };
        let registers = &mut self.machine.registers;
        match self.own.mnemonic() {
            Nop | Endbr64 | Vzeroupper => {}
            Cdqe => registers[RAX] = registers[RAX].map(|raw| signed(raw, 4).cast_unsigned()),
            Cdq => registers[RDX] = registers[RAX].map(sign_of(4)),
            Cqo => registers[RDX] = registers[RAX].map(sign_of(8)),
            Leave => {
                registers[STACK_POINTER] = registers[FRAME_POINTER];
                self.machine.registers[FRAME_POINTER] = self.machine.pop();
            }
            Push => {
                let value = self.read(0);
                self.machine.push(value);
            }
            Cmp => {
                let inputs = self.inputs();
                self.add(inputs, -1, false);
            }
            Test => _ = self.logic(|left, right| left & right),
            Xchg if self.own.op0_kind() == OpKind::Register && self.own.op1_kind() == OpKind::Register => {
                let [left, right] = self.inputs();
                self.write(0, right);
                self.write(1, left);
            }
            mnemonic @ (Mul | Imul) if self.own.op_count() == 1 && self.size(0) >= 4 => {
                self.multiply_wide(mnemonic == Imul)
            }
            mnemonic @ (Div | Idiv) if self.size(0) >= 4 => self.divide(mnemonic == Idiv)?,
            _ => {
                let result = self.result()?;
                self.write(0, result);
            }
        }
        Some(())
    }
}
