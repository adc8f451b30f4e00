//! Stack unwinding on x86-64, by the call-frame information in `.eh_frame` and `.debug_frame`.
//!
//! gimli reads the rules and evaluates their expressions. framehop does not serve here: where a rule reads memory,
//! as under a signal handler, it follows the frame pointer, passes over callers, and still reports a clean end.

use std::ops::Range;
use std::sync::Arc;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, Encoding, EvaluationResult, LittleEndian,
    Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Value,
};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::units::Reader;
use super::{Binary, Loaded, key_of, map_file};

// DWARF's numbers.
const FRAME_POINTER: usize = 6;
const STACK_POINTER: usize = 7;
const RETURN_ADDRESS: usize = 16;
/// For each of DWARF's registers, its number in an instruction.
const ENCODINGS: [usize; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
const MAX_RULES: usize = 1 << 17;
const MAX_OPERATIONS: u32 = 100;

/// One call's registers. Those that a callee need not save are right only in the innermost.
#[derive(Clone, Copy)]
pub struct StackFrame {
    registers: [u64; 17],
    /// It was stopped by a sample or a signal, and not by a call of its own.
    pub is_interrupted: bool,
}

/// What lies beyond a frame.
pub enum Step {
    Caller(StackFrame),
    /// It is the thread's first.
    Outermost,
    /// The stack could not be read so far.
    Unreadable,
    /// Its code has no call-frame information.
    NoRule,
}

impl StackFrame {
    /// The registers are in the order of their numbers in an instruction.
    pub fn innermost(instruction_address: u64, values: &[u64; 16]) -> Self {
        let value = |number: usize| ENCODINGS.get(number).map_or(instruction_address, |at| values[*at]);
        Self { registers: std::array::from_fn(value), is_interrupted: true }
    }

    /// The next instruction to run.
    pub fn next_address(&self) -> u64 {
        self.registers[RETURN_ADDRESS]
    }

    /// Within the instruction that it is at. A return address may already belong to another function.
    pub fn address(&self) -> u64 {
        self.next_address().wrapping_sub(u64::from(!self.is_interrupted))
    }

    pub fn stack_pointer(&self) -> u64 {
        self.registers[STACK_POINTER]
    }

    fn returning_from(mut self, slot: u64, read: &mut dyn FnMut(u64) -> Option<u64>) -> Option<Self> {
        (self.registers[RETURN_ADDRESS], self.registers[STACK_POINTER]) = (read(slot)?, slot.wrapping_add(8));
        Some(Self { is_interrupted: false, ..self })
    }

    /// Its caller, if it has pushed nothing.
    pub fn caller_of_leaf(&self, read: &mut dyn FnMut(u64) -> Option<u64>) -> Option<Self> {
        self.returning_from(self.stack_pointer(), read).filter(|_| self.is_interrupted)
    }

    /// Its caller, if it keeps a frame pointer.
    pub fn caller_by_frame_pointer(mut self, read: &mut dyn FnMut(u64) -> Option<u64>) -> Option<Self> {
        let base = Some(self.registers[FRAME_POINTER]).filter(|base| *base >= self.stack_pointer())?;
        self.registers[FRAME_POINTER] = read(base)?;
        self.returning_from(base.wrapping_add(8), read)
    }
}

/// How to find the caller's registers, at one address.
struct Rule {
    /// The canonical frame address: the caller's stack pointer.
    cfa: CfaRule<usize>,
    registers: Vec<(Register, RegisterRule<usize>)>,
    is_signal: bool,
    encoding: Encoding,
}

/// One section.
struct Table {
    bytes: Vec<u8>,
    /// `None` for `.debug_frame`, which is not loaded.
    address: Option<u64>,
    /// The code that each entry describes, in order, and the entry's offset.
    entries: Vec<(Range<u64>, usize)>,
}

fn entries_of<'d, S: UnwindSection<Reader<'d>>>(
    section: &S,
    bases: &BaseAddresses,
) -> Vec<(Range<u64>, usize)> {
    let (mut all, mut entries) = (Vec::new(), section.entries(bases));
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(entry) = entry
            && let Ok(own) = entry.parse(S::cie_from_offset)
        {
            all.push((own.initial_address()..own.end_address(), own.offset()));
        }
    }
    all.sort_by_key(|(code, _)| code.start);
    all
}

fn rule_in<'d, S: UnwindSection<Reader<'d>>>(
    section: &S,
    bases: &BaseAddresses,
    offset: usize,
    address: u64,
) -> Option<Rule> {
    let entry = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(section, bases, &mut context, address).ok()?;
    Some(Rule {
        cfa: row.cfa().clone(),
        registers: row.registers().filter(|(own, _)| usize::from(own.0) <= RETURN_ADDRESS).cloned().collect(),
        is_signal: entry.is_signal_trampoline(),
        encoding: entry.cie().encoding(),
    })
}

impl Table {
    fn read(file: &[u8], name: &str) -> Option<Self> {
        let elf = object::File::parse(file).ok()?;
        let section = elf.section_by_name(name)?;
        let address = (name == ".eh_frame").then(|| section.address());
        let mut table =
            Self { bytes: section.uncompressed_data().ok()?.into(), address, entries: Vec::new() };
        table.entries = match address {
            Some(_) => entries_of(&table.eh_frame(), &table.bases()),
            None => entries_of(&table.debug_frame(), &table.bases()),
        };
        Some(table)
    }

    fn all_of(binary: &Binary) -> Vec<Self> {
        let debug = binary
            .dwarf_path
            .as_deref()
            .and_then(map_file)
            .and_then(|file| Self::read(&file, ".debug_frame"));
        Self::read(&binary.bytes, ".eh_frame").into_iter().chain(debug).collect()
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default().set_eh_frame(self.address.unwrap_or(0))
    }

    fn eh_frame(&self) -> EhFrame<Reader<'_>> {
        EhFrame::new(&self.bytes, LittleEndian)
    }

    fn debug_frame(&self) -> DebugFrame<Reader<'_>> {
        DebugFrame::new(&self.bytes, LittleEndian)
    }

    fn rule_at(&self, address: u64) -> Option<Rule> {
        let (_, offset) = super::containing(&self.entries, address, |(code, _)| code)?;
        match self.address {
            Some(_) => rule_in(&self.eh_frame(), &self.bases(), *offset, address),
            None => rule_in(&self.debug_frame(), &self.bases(), *offset, address),
        }
    }

    fn step(&self, rule: &Rule, frame: &StackFrame, read: &mut dyn FnMut(u64) -> Option<u64>) -> Step {
        match (Application { table: self, rule, frame, read }).caller() {
            None => Step::Unreadable,
            Some(caller) if caller.next_address() == 0 => Step::Outermost,
            Some(caller) => Step::Caller(caller),
        }
    }
}

/// A rule at work on a frame.
struct Application<'a> {
    table: &'a Table,
    rule: &'a Rule,
    frame: &'a StackFrame,
    read: &'a mut dyn FnMut(u64) -> Option<u64>,
}

impl Application<'_> {
    fn register(&self, register: Register) -> Option<u64> {
        self.frame.registers.get(usize::from(register.0)).copied()
    }

    fn evaluate(&mut self, expression: &UnwindExpression<usize>, cfa: Option<u64>) -> Option<u64> {
        // An expression is a stretch of bytes, in either kind of section.
        let mut evaluation = expression.get(&self.table.eh_frame()).ok()?.evaluation(self.rule.encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic((self.read)(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                _ => return None,
            };
        }
    }

    fn caller(&mut self) -> Option<StackFrame> {
        let cfa = match &self.rule.cfa {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.register(*register)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => self.evaluate(expression, None)?,
        };
        let mut caller = StackFrame { is_interrupted: self.rule.is_signal, ..*self.frame };
        (caller.registers[STACK_POINTER], caller.registers[RETURN_ADDRESS]) = (cfa, 0);
        for (register, rule) in &self.rule.registers {
            let slot = match rule {
                RegisterRule::Offset(offset) => Some(cfa.wrapping_add_signed(*offset)),
                RegisterRule::Expression(expression) => Some(self.evaluate(expression, Some(cfa))?),
                _ => None,
            };
            caller.registers[usize::from(register.0)] = match (slot, rule) {
                // An epilogue has popped it already.
                (Some(slot), _) if slot < self.frame.stack_pointer() => continue,
                (Some(slot), _) => (self.read)(slot)?,
                (_, RegisterRule::ValOffset(offset)) => cfa.wrapping_add_signed(*offset),
                (_, RegisterRule::ValExpression(expression)) => self.evaluate(expression, Some(cfa))?,
                (_, RegisterRule::Register(other)) => self.register(*other)?,
                _ => continue,
            };
        }
        Some(caller)
    }
}

/// Reads each binary's tables, and each address's rule, on first use.
#[derive(Default)]
pub struct Unwinder {
    /// The binary is held so that its key stays its own.
    tables: FxHashMap<usize, (Arc<Binary>, Vec<Table>)>,
    /// By binary and address: which table has the rule.
    rules: FxHashMap<(usize, u64), Option<(usize, Rule)>>,
}

impl Unwinder {
    /// `module` has the frame's code, and `read` gives a word of the stack.
    pub fn step(
        &mut self,
        module: &Loaded,
        frame: &StackFrame,
        read: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Step {
        if self.rules.len() > MAX_RULES {
            self.rules.clear();
        }
        let (binary, address) = (&module.binary, module.file_address(frame.address()));
        let (_, tables) =
            self.tables.entry(key_of(binary)).or_insert_with(|| (Arc::clone(binary), Table::all_of(binary)));
        let find =
            || tables.iter().enumerate().find_map(|(index, table)| Some((index, table.rule_at(address)?)));
        let Some((index, rule)) = self.rules.entry((key_of(binary), address)).or_insert_with(find) else {
            return Step::NoRule;
        };
        tables[*index].step(rule, frame, read)
    }
}

/// The table of an ELF image that is no file, such as the vDSO.
pub struct Image(Table);

impl Image {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Table::read(bytes, ".eh_frame").map(Self)
    }

    /// `start` is where the frame's process has the image.
    pub fn step(&self, start: u64, frame: &StackFrame, read: &mut dyn FnMut(u64) -> Option<u64>) -> Step {
        let rule = self.0.rule_at(frame.address().wrapping_sub(start));
        rule.map_or(Step::NoRule, |rule| self.0.step(&rule, frame, read))
    }
}
