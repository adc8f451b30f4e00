//! What one instruction reads, computes and writes.

use iced_x86::{CodeSize, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, UsedMemory};

use super::{Flow, Instruction, Operator, Register};

/// These keep the rest of their first input, which compiled code does not go on to use.
const PARTIAL: [&str; 8] =
    ["cvtsi2s", "cvtss2sd", "cvtsd2ss", "sqrts", "rounds", "rcpss", "rsqrtss", "movhlps"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessType {
    Load,
    Store,
    Modify,
}

/// `base + index * scale + displacement`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub scale: u64,
    pub displacement: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Access {
    pub access_type: AccessType,
    pub size_bytes: Option<u32>,
    pub address: Address,
    /// False for a gather or thread-local data, whose address the general-purpose registers do not give.
    pub is_plain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// The contents of the instruction's first access.
    Memory,
    Constant(u64),
    Address(Address),
}

pub struct Operation {
    pub instruction: Instruction,
    pub operator: Operator,
    /// Without the registers that only form the address of an access.
    pub inputs: Vec<Operand>,
    /// Where the result goes.
    pub target: Option<Operand>,
    /// Every register that has another value by the next instruction.
    pub written: Vec<Register>,
    pub accesses: Vec<Access>,
    /// Of its narrowest integer operand.
    pub width_bytes: usize,
    /// What `push` and `pop` add to the stack pointer.
    pub stack_step_bytes: i64,
}

fn is_read(access: OpAccess) -> bool {
    !matches!(access, OpAccess::None | OpAccess::Write | OpAccess::NoMemAccess)
}

fn is_written(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

impl Address {
    pub fn registers(&self) -> impl Iterator<Item = Register> + Clone + use<> {
        self.base.into_iter().chain(self.index)
    }
}

impl Access {
    /// Its bytes in a space where each register has a part of its own, if it has no index. While their base
    /// register keeps its value, accesses overlap there as they do in memory.
    pub fn named_bytes(&self) -> Option<std::ops::Range<u64>> {
        (self.is_plain && self.address.index.is_none()).then_some(())?;
        let part = self.address.base.map_or(0, |base| base.ordinal() as u64 + 1) << 56;
        let first = part.wrapping_add(self.address.displacement);
        Some(first..first.checked_add(self.size_bytes?.into())?)
    }

    /// The base register and the displacement of such a byte.
    pub(crate) fn named(byte: u64) -> (Option<Register>, u64) {
        let part = byte.wrapping_add(1 << 55) >> 56;
        (part.checked_sub(1).and_then(|own| Register::all().nth(own as usize)), byte.wrapping_sub(part << 56))
    }

    fn of(decoded: &iced_x86::Instruction, memory: &UsedMemory) -> Option<Self> {
        let access_type = match memory.access() {
            OpAccess::Read | OpAccess::CondRead => AccessType::Load,
            OpAccess::Write | OpAccess::CondWrite => AccessType::Store,
            OpAccess::ReadWrite | OpAccess::ReadCondWrite => AccessType::Modify,
            _ => return None,
        };
        let is_plain = !matches!(memory.segment(), iced_x86::Register::FS | iced_x86::Register::GS)
            && memory.vsib_size() == 0
            && memory.address_size() == CodeSize::Code64
            && (memory.index() == iced_x86::Register::None || memory.index().is_gpr64());
        let address = Address {
            base: Register::of(memory.base()),
            index: Register::of(memory.index()),
            scale: memory.scale().into(),
            displacement: memory.displacement(),
        };
        // A repeated string instruction has no size as a whole.
        let size = [memory.memory_size(), decoded.memory_size()].into_iter().find(|size| size.size() > 0);
        Some(Self { access_type, size_bytes: size.map(|size| size.size() as u32), address, is_plain })
    }
}

fn operand(decoded: &iced_x86::Instruction, index: u32) -> Option<Operand> {
    match decoded.op_kind(index) {
        OpKind::Register => Register::of(decoded.op_register(index)).map(Operand::Register),
        OpKind::Memory if decoded.mnemonic() == Mnemonic::Lea => Some(Operand::Address(Address {
            base: Register::of(decoded.memory_base()),
            index: Register::of(decoded.memory_index()),
            scale: decoded.memory_index_scale().into(),
            displacement: decoded.memory_displacement64(),
        })),
        OpKind::Immediate32 => Some(Operand::Constant(i64::from(decoded.immediate32() as i32) as u64)),
        OpKind::NearBranch64 => None,
        _ => Some(decoded.try_immediate(index).map_or(Operand::Memory, Operand::Constant)),
    }
}

/// The operands that are read, in their order, and then what is read without being named.
fn inputs(decoded: &iced_x86::Instruction, info: &InstructionInfo, accesses: &[Access]) -> Vec<Operand> {
    let read = |index: u32| {
        let found = operand(decoded, index)?;
        let is_masked_store = found == Operand::Memory && info.op_access(index) == OpAccess::CondWrite;
        let is_value = matches!(found, Operand::Address(_) | Operand::Constant(_));
        (is_value || is_read(info.op_access(index)) && !is_masked_store).then_some(found)
    };
    let mut inputs: Vec<Operand> = (0..decoded.op_count()).filter_map(read).collect();
    let mut named: Vec<Register> = accesses.iter().flat_map(|access| access.address.registers()).collect();
    for index in 0..decoded.op_count() {
        match operand(decoded, index) {
            Some(Operand::Register(register)) if is_read(info.op_access(index)) => named.push(register),
            Some(Operand::Address(address)) => named.extend(address.registers()),
            _ => {}
        }
    }
    let used = info.used_registers().iter().filter(|used| is_read(used.access()));
    let implied = used.filter_map(|used| Register::of(used.register())).filter(|used| !named.contains(used));
    inputs.extend(
        implied.chain((decoded.rflags_read() != 0).then_some(Register::FLAGS)).map(Operand::Register),
    );
    if !inputs.contains(&Operand::Memory) && accesses.iter().any(|each| each.access_type != AccessType::Store)
    {
        inputs.push(Operand::Memory);
    }
    inputs
}

fn width_bytes(decoded: &iced_x86::Instruction) -> usize {
    let of_register = |register: iced_x86::Register| if register.is_gpr() { register.size() } else { 8 };
    let is_shift = matches!(decoded.mnemonic(), Mnemonic::Shl | Mnemonic::Sal);
    let width = |index| match decoded.op_kind(index) {
        OpKind::Register if !(is_shift && index == 1) => of_register(decoded.op_register(index)),
        OpKind::Memory if decoded.mnemonic() == Mnemonic::Lea => {
            of_register(decoded.memory_base()).min(of_register(decoded.memory_index()))
        }
        OpKind::Memory => decoded.memory_size().size(),
        _ => 8,
    };
    let implied = match decoded.mnemonic() {
        Mnemonic::Cdqe => 4,
        Mnemonic::Cwde => 2,
        _ => 8,
    };
    (0..decoded.op_count()).map(width).fold(implied, usize::min)
}

impl Operation {
    pub fn of(instruction: Instruction) -> Self {
        let decoded = &instruction.0;
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(decoded);
        let accesses: Vec<Access> =
            info.used_memory().iter().filter_map(|memory| Access::of(decoded, memory)).collect();
        let written = info.used_registers().iter().filter(|used| is_written(used.access()));
        let written = written.filter_map(|used| Register::of(used.register()));
        let mut operation = Self {
            instruction,
            operator: Operator::Other,
            inputs: inputs(decoded, info, &accesses),
            target: (decoded.op_count() > 0 && is_written(info.op0_access()))
                .then(|| operand(decoded, 0))
                .flatten(),
            written: written.chain((decoded.rflags_modified() != 0).then_some(Register::FLAGS)).collect(),
            accesses,
            width_bytes: width_bytes(decoded),
            stack_step_bytes: 0,
        };
        if instruction.flow() == Flow::Call || decoded.flow_control() == iced_x86::FlowControl::Interrupt {
            operation.written = Register::caller_saved().collect();
        } else if !decoded.is_string_instruction() {
            operation.interpret();
        }
        operation
    }

    /// Names the operator, and puts the inputs in the form that it expects.
    fn interpret(&mut self) {
        let (decoded, full_name) = (self.instruction.0, self.instruction.name());
        let (name, inputs) = (full_name.strip_prefix('v').unwrap_or(&full_name), &mut self.inputs);
        let is_twice = matches!(inputs[..], [a @ Operand::Register(_), b, ..] if a == b);
        self.operator = Operator::named(name);
        match (name, self.operator) {
            ("zeroupper", _) => (self.inputs, self.written) = (Vec::new(), Vec::new()),
            ("inc" | "dec", _) => inputs.push(Operand::Constant(1)),
            ("neg", _) => inputs.insert(0, Operand::Constant(0)),
            ("cdqe" | "cwde", _) => self.target = inputs.first().copied(),
            ("push" | "pop", _) if decoded.op0_register() != iced_x86::Register::RSP => {
                self.stack_step_bytes = decoded.stack_pointer_increment().into();
                self.target = self.target.or(Some(Operand::Memory));
            }
            ("imul", _) if decoded.op_count() == 1 => self.operator = Operator::Other,
            ("test", _) if is_twice => (self.operator, inputs[1]) = (Operator::Compare, Operand::Constant(0)),
            // Idioms whose result does not depend on their operands.
            (_, Operator::Xor | Operator::Subtract) if inputs.is_empty() => {
                (self.operator, self.inputs) = (Operator::Copy, vec![Operand::Constant(0)]);
            }
            _ if is_twice && (name == "sbb" || name.starts_with("pcmpeq")) => {
                inputs[..2].fill(Operand::Constant(0));
            }
            _ if inputs.len() > 1 && PARTIAL.iter().any(|start| name.starts_with(start)) => {
                _ = inputs.remove(0)
            }
            (_, Operator::Copy) if inputs.len() != 1 => self.operator = Operator::Shuffle,
            // The digits of a fused multiply-add give the places of the factors, and then of the addend.
            (_, Operator::MultiplyAdd) => match name.bytes().rfind(u8::is_ascii_digit) {
                Some(digit @ b'1'..=b'3') if inputs.len() == 3 => inputs.swap(0, usize::from(digit - b'1')),
                _ => self.operator = Operator::Other,
            },
            _ => {}
        }
    }

    pub fn loads(&self) -> bool {
        self.accesses.iter().any(|access| access.access_type != AccessType::Store)
    }

    pub fn stores(&self) -> bool {
        self.accesses.iter().any(|access| access.access_type != AccessType::Load)
    }

    /// The registers that it reads, for a value or for an address.
    pub fn read(&self) -> impl Iterator<Item = Register> {
        let of_input = |input: &Operand| match input {
            Operand::Register(register) => [Some(*register), None],
            Operand::Address(address) => [address.base, address.index],
            _ => [None; 2],
        };
        let addresses = self.accesses.iter().flat_map(|access| access.address.registers());
        self.inputs.iter().flat_map(of_input).flatten().chain(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_come_in_the_order_of_their_operator() {
        let [rax, _, xmm0, xmm1] = Register::RESULTS.map(Operand::Register);
        let (xmm2, flags) =
            (Operand::Register(Register::FLOAT_ARGUMENTS[2]), Operand::Register(Register::FLAGS));
        let zero = Operand::Constant(0);
        for (code, operator, inputs) in [
            (&[0x48, 0xf7, 0xd8][..], Operator::Subtract, vec![zero, rax]), // neg rax
            (&[0x31, 0xc0], Operator::Copy, vec![zero]),                    // xor eax, eax
            (&[0x19, 0xc0], Operator::Subtract, vec![zero, zero, flags]),   // sbb eax, eax
            (&[0x48, 0x03, 0x00], Operator::Add, vec![rax, Operand::Memory]), // add rax, [rax]
            (&[0x0f, 0x4f, 0x01], Operator::Select, vec![rax, Operand::Memory, flags]), // cmovg eax, [rcx]
            (&[0xf2, 0x0f, 0x2a, 0xc0], Operator::Other, vec![rax]),        // cvtsi2sd xmm0, eax
            (&[0xf2, 0x0f, 0x10, 0xc1], Operator::Shuffle, vec![xmm0, xmm1]), // movsd xmm0, xmm1
            (&[0xc4, 0xe2, 0xf1, 0xa9, 0xc2], Operator::MultiplyAdd, vec![xmm2, xmm1, xmm0]), // vfmadd213sd
        ] {
            let operation = Operation::of(Instruction::at(code, 0));
            assert_eq!((operation.operator, operation.inputs), (operator, inputs), "{code:x?}");
        }
    }
}
