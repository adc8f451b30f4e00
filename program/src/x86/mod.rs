//! One x86-64 instruction, as every other crate sees it.

pub(crate) mod floating_point;
mod operation;
mod operator;
mod register;
pub(crate) mod start_up;
mod vectors;

use iced_x86::{
    ConditionCode, Decoder, EncodingKind, FlowControl, Formatter, InstructionInfoFactory, IntelFormatter,
    Mnemonic, OpKind,
};

pub use operation::{Access, AccessType, Address, Operand, Operation};
pub use operator::Operator;
pub use register::Register;
pub use vectors::{Arithmetic, packed_arithmetic};

/// Where control goes from an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    Jump,
    ConditionalJump,
    IndirectJump,
    Return,
    /// Nowhere: it always faults.
    Trap,
    /// An interrupt or a transaction's border, after which the next instruction runs.
    Other,
}

impl Flow {
    /// Whether the next instruction may run after it.
    pub fn falls_through(self) -> bool {
        !matches!(self, Self::Jump | Self::IndirectJump | Self::Return | Self::Trap)
    }
}

/// How the first input of a comparison must relate to the second. Equal inputs may or may not count as less.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    Greater,
}

#[derive(Clone, Copy)]
pub struct Instruction(iced_x86::Instruction);

/// The instructions of some code that starts at `address`.
pub fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, address, 0).into_iter().map(Instruction)
}

/// The addresses of those that read or write memory.
pub fn accessing_memory(code: impl Iterator<Item = Instruction>) -> impl Iterator<Item = u64> {
    let mut factory = InstructionInfoFactory::new();
    code.filter(move |each| !factory.info(&each.0).used_memory().is_empty()).map(|each| each.address())
}

impl Instruction {
    /// The first of some code. It is invalid if that holds none.
    pub fn at(code: &[u8], address: u64) -> Self {
        Self(Decoder::with_ip(64, code, address, 0).decode())
    }

    pub(crate) fn decoded(&self) -> &iced_x86::Instruction {
        &self.0
    }

    pub fn address(&self) -> u64 {
        self.0.ip()
    }

    pub fn next_address(&self) -> u64 {
        self.0.next_ip()
    }

    /// As it is in a copy of its function that lies `distance` further on. It still calls and accesses what it did.
    pub fn in_copy(mut self, distance: u64) -> Self {
        if let Some(target) = self.jump_target() {
            self.0.set_near_branch64(target.wrapping_add(distance));
        }
        self.0.set_ip(self.address().wrapping_add(distance));
        self
    }

    /// A jump in its place, however far.
    pub fn as_jump_to(self, target: u64) -> Self {
        let mut jump = iced_x86::Instruction::default();
        jump.set_code(iced_x86::Code::Jmp_rel32_64);
        jump.set_op0_kind(OpKind::NearBranch64);
        jump.set_near_branch64(target);
        jump.set_len(self.length_bytes());
        jump.set_ip(self.address());
        Self(jump)
    }

    pub fn length_bytes(&self) -> usize {
        self.0.len()
    }

    /// Its mnemonic, in lower case.
    pub fn name(&self) -> String {
        format!("{:?}", self.0.mnemonic()).to_lowercase()
    }

    pub fn has_same_name(&self, other: &Self) -> bool {
        self.0.mnemonic() == other.0.mnemonic()
    }

    pub fn is_invalid(&self) -> bool {
        self.0.is_invalid()
    }

    pub fn flow(&self) -> Flow {
        match self.0.flow_control() {
            FlowControl::Next => Flow::Next,
            FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
            FlowControl::UnconditionalBranch => Flow::Jump,
            FlowControl::ConditionalBranch => Flow::ConditionalJump,
            FlowControl::IndirectBranch => Flow::IndirectJump,
            FlowControl::Return => Flow::Return,
            FlowControl::Exception => Flow::Trap,
            FlowControl::Interrupt | FlowControl::XbeginXabortXend => Flow::Other,
        }
    }

    /// Of a direct jump, with or without a condition.
    pub fn jump_target(&self) -> Option<u64> {
        matches!(self.flow(), Flow::Jump | Flow::ConditionalJump).then(|| self.0.near_branch_target())
    }

    /// Of a conditional jump or move, if it tests a comparison.
    pub fn condition(&self) -> Option<Condition> {
        use ConditionCode::{a, ae, b, be, g, ge, l, le};
        match self.0.condition_code() {
            ConditionCode::e => Some(Condition::Equal),
            ConditionCode::ne => Some(Condition::NotEqual),
            code if [b, be, l, le].contains(&code) => Some(Condition::Less),
            code => [a, ae, g, ge].contains(&code).then_some(Condition::Greater),
        }
    }

    /// Of a direct call or jump.
    pub fn branch_target(&self) -> Option<u64> {
        Some(self.0.near_branch_target()).filter(|target| *target != 0)
    }

    /// The address of its memory operand, if that lies at a fixed distance from the code.
    pub fn static_address(&self) -> Option<u64> {
        self.0.is_ip_rel_memory_operand().then(|| self.0.ip_rel_memory_address())
    }

    /// The address that it calls, jumps to or takes.
    pub(crate) fn mentioned_address(&self) -> Option<u64> {
        let is_constant = matches!(self.0.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64);
        is_constant.then(|| self.0.immediate(1)).or(self.static_address()).or(self.branch_target())
    }

    pub(crate) fn identifies_cpu(&self) -> bool {
        self.0.mnemonic() == Mnemonic::Cpuid
    }

    pub(crate) fn is_padding(&self) -> bool {
        matches!(self.0.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
    }

    /// Whether it tells the CPU that this is a spin-wait.
    pub(crate) fn is_pause(&self) -> bool {
        self.0.mnemonic() == Mnemonic::Pause
    }

    pub fn is_atomic(&self) -> bool {
        self.0.has_lock_prefix() || self.0.mnemonic() == Mnemonic::Xchg && self.0.memory_size().size() > 0
    }

    /// An atomic exchange, with or without a comparison: how a lock is taken.
    pub fn is_atomic_exchange(&self) -> bool {
        self.is_atomic() && matches!(self.0.mnemonic(), Mnemonic::Xchg | Mnemonic::Cmpxchg | Mnemonic::Bts)
    }

    /// Whether it steps through memory by itself, as `movs` and `scas` do.
    pub fn is_string_instruction(&self) -> bool {
        self.0.is_string_instruction()
    }

    /// Whether it can be interrupted half-way.
    pub(crate) fn repeats(&self) -> bool {
        self.0.is_string_instruction() && self.0.has_rep_prefix()
    }

    /// `rep movs` or `rep stos`.
    pub fn is_block_operation(&self) -> bool {
        self.0.has_rep_prefix()
            && self.0.op0_kind() == OpKind::MemoryESRDI
            && matches!(self.0.op1_kind(), OpKind::MemorySegRSI | OpKind::Register)
    }

    pub fn is_vex(&self) -> bool {
        self.0.encoding() == EncodingKind::VEX
    }

    pub(crate) fn is_evex(&self) -> bool {
        self.0.encoding() == EncodingKind::EVEX
    }

    pub fn is_avx512(&self) -> bool {
        self.is_evex() || self.name().starts_with('k')
    }

    /// Whether its memory operand is addressed from the stack pointer or the frame pointer.
    pub fn addresses_frame(&self) -> bool {
        matches!(self.0.memory_base(), iced_x86::Register::RSP | iced_x86::Register::RBP)
    }

    /// Whether another register is the base of its memory operand.
    pub fn addresses_by_pointer(&self) -> bool {
        !self.addresses_frame() && self.0.memory_base() != iced_x86::Register::None
    }

    /// Whether one register is both of its inputs, as in adding it to itself.
    pub fn repeats_register(&self) -> bool {
        let own = &self.0;
        own.mnemonic() == Mnemonic::Lea && own.memory_base() == own.memory_index()
            || own.op_count() == 2
                && own.op1_register() != iced_x86::Register::None
                && own.op0_register() == own.op1_register()
    }
}

/// Writes instructions in Intel's syntax.
pub struct Disassembler(IntelFormatter);

impl Disassembler {
    /// As a trace file holds them: `mov rax,[rbx+10h]`.
    pub fn compact() -> Self {
        Self(IntelFormatter::new())
    }

    /// As they are shown: `mov rax, [rbx+0x10]`.
    pub fn readable() -> Self {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_space_after_operand_separator(true);
        options.set_branch_leading_zeros(false);
        options.set_uppercase_hex(false);
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        Self(formatter)
    }

    pub fn text(&mut self, instruction: &Instruction) -> String {
        let mut text = String::new();
        self.0.format(&instruction.0, &mut text);
        text
    }
}
