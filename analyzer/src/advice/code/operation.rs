//! A function's instructions as reads and writes of variables, worked out as they are needed.

use std::ops::Index;
use std::sync::OnceLock;

use stridescope_program::x86::{self, Flow, Instruction, Operand, Operator, Register};
use stridescope_store::facts;

const BINARY_MATH: [&str; 7] = ["pow", "atan2", "hypot", "fmod", "fmin", "fmax", "copysign"];
const UNARY_MATH: &str = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh \
                          erf erfc fabs floor ceil round trunc rint lround";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Variable {
    Register(Register),
    /// Four bytes of memory whose address does not change in the loop, by a hash of that address.
    Slot(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Move,
    IntegerAdd,
    FloatAdd,
    Multiply,
    Extremum,
    Bitwise,
    Compare,
    Divide,
    Other,
}

pub(crate) struct Operation {
    pub(crate) instruction: Instruction,
    pub(crate) arithmetic: Arithmetic,
    pub(crate) reads: Vec<Variable>,
    pub(crate) address_reads: Vec<Variable>,
    pub(crate) writes: Vec<Variable>,
    pub(crate) loads: bool,
    pub(crate) stores: bool,
    /// In a subtraction or a multiply-add, the one operand that may be a running sum; `None` inside for memory.
    pub(crate) addend: Option<Option<Variable>>,
}

fn math_arguments(callee: &str) -> Option<usize> {
    let is_it = |name: &str| callee == name || callee.strip_suffix('f') == Some(name);
    BINARY_MATH.into_iter().any(is_it).then_some(2).or(UNARY_MATH.split(' ').any(is_it).then_some(1))
}

/// Whether a function is known to write no memory, and to read none that a kernel writes.
pub(crate) fn is_pure_call(callee: &str) -> bool {
    let is_accessor = ["::operator[]", "::at", "::size", "::data"].iter().any(|name| callee.ends_with(name));
    let containers = ["std::vector<", "std::array<", "std::span<", "std::valarray<"];
    math_arguments(callee).is_some() || is_accessor && containers.iter().any(|name| callee.starts_with(name))
}

fn variables(registers: impl Iterator<Item = Register>) -> Vec<Variable> {
    registers.filter(|each| *each != Register::STACK_POINTER).map(Variable::Register).collect()
}

impl Operation {
    fn new(instruction: Instruction, callee: Option<&str>) -> Self {
        use Operator::*;
        let own = x86::Operation::of(instruction);
        let address_reads = own.accesses.iter().flat_map(|access| access.address.registers());
        let arguments = &Register::FLOAT_ARGUMENTS[..callee.and_then(math_arguments).unwrap_or(0)];
        let reads = own.read().take(own.read().count() - address_reads.clone().count());
        let is_call = instruction.flow() == Flow::Call;
        let uses_stack = is_call || own.stack_step_bytes != 0 || instruction.flow() == Flow::Return;
        let first = own.inputs.first().and_then(|first| match first {
            Operand::Register(register) => Some(Variable::Register(*register)),
            _ => None,
        });
        Self {
            instruction,
            arithmetic: match own.operator {
                Copy | Shuffle => Arithmetic::Move,
                Add | Subtract => Arithmetic::IntegerAdd,
                FloatAdd | FloatSubtract | MultiplyAdd => Arithmetic::FloatAdd,
                Multiply | FloatMultiply => Arithmetic::Multiply,
                Minimum | Maximum => Arithmetic::Extremum,
                And | Or | Xor if own.target.is_some() => Arithmetic::Bitwise,
                Compare | Select | And => Arithmetic::Compare,
                _ if instruction.flow() == Flow::ConditionalJump => Arithmetic::Compare,
                Divide => Arithmetic::Divide,
                _ => Arithmetic::Other,
            },
            reads: if is_call { variables(arguments.iter().copied()) } else { variables(reads) },
            address_reads: variables(address_reads),
            writes: variables(own.written.iter().copied()),
            loads: own.loads() && !uses_stack,
            stores: own.stores() && !uses_stack,
            addend: matches!(own.operator, Subtract | FloatSubtract | MultiplyAdd).then_some(first),
        }
    }

    pub(crate) fn is_call(&self) -> bool {
        self.instruction.flow() == Flow::Call
    }

    pub(crate) fn is_conditional_jump(&self) -> bool {
        self.instruction.flow() == Flow::ConditionalJump
    }
}

/// A function's operations. Each is decoded on first use, since most lie outside the loops that ran.
pub(crate) struct Operations<'f> {
    instructions: &'f [facts::Instruction],
    decoded: Vec<OnceLock<Box<Operation>>>,
}

impl<'f> Operations<'f> {
    pub(super) fn of(instructions: &'f [facts::Instruction]) -> Self {
        Self { instructions, decoded: instructions.iter().map(|_| OnceLock::new()).collect() }
    }
}

impl Index<usize> for Operations<'_> {
    type Output = Operation;

    fn index(&self, at: usize) -> &Operation {
        let stored = &self.instructions[at];
        let decode =
            || Operation::new(Instruction::at(&stored.bytes, stored.address), stored.callee.as_deref());
        self.decoded[at].get_or_init(|| Box::new(decode()))
    }
}
