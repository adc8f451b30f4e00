//! One function's instructions and control flow. Instructions are named by their index.

use std::sync::OnceLock;

use crate::loops::Loop;
use crate::x86::{Instruction, Operation};

pub struct Code {
    /// In order of address.
    pub instructions: Vec<Instruction>,
    /// For each instruction, its innermost loop.
    pub in_loop: Vec<Option<usize>>,
    /// Each comes after its parent.
    pub loops: Vec<Loop>,
    /// Worked out on demand, since most of a large function lies outside the loops that matter.
    operations: Vec<OnceLock<Box<Operation>>>,
}

impl Code {
    /// Takes each instruction with its innermost loop.
    pub fn new(code: impl Iterator<Item = (Instruction, Option<usize>)>, loops: Vec<Loop>) -> Self {
        let (instructions, in_loop): (Vec<_>, _) = code.unzip();
        Self {
            operations: instructions.iter().map(|_| OnceLock::new()).collect(),
            instructions,
            in_loop,
            loops,
        }
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, Instruction::address).ok()
    }

    pub fn operation(&self, at: usize) -> &Operation {
        self.operations[at].get_or_init(|| Operation::of(self.instructions[at]).into())
    }

    /// Of a direct jump within the function.
    pub fn target(&self, at: usize) -> Option<usize> {
        self.index_of(self.instructions[at].jump_target()?)
    }

    /// Where control can go next within the function. A jump through a table counts as going nowhere.
    pub fn successors(&self, at: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let own = &self.instructions[at];
        let is_next = |other: &Instruction| other.address() == own.next_address();
        let falls_through = own.flow().falls_through() && self.instructions.get(at + 1).is_some_and(is_next);
        falls_through.then_some(at + 1).into_iter().chain(self.target(at))
    }

    /// A loop, and then those around it.
    pub fn loops_from(&self, innermost: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(innermost, |index| self.loops[*index].parent)
    }

    /// Whether an instruction lies in a loop, or in one inside it.
    pub fn is_in(&self, at: usize, index: usize) -> bool {
        self.loops_from(self.in_loop[at]).any(|around| around == index)
    }

    pub fn members(&self, index: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.instructions.len()).filter(move |at| self.is_in(*at, index))
    }

    pub fn header(&self, index: usize) -> Option<usize> {
        self.index_of(self.loops[index].header_address)
    }
}
