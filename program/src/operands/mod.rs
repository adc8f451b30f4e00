//! Reads a timer sample against the code around it: which instruction took the time, which addresses were in
//! use, and how they move through the enclosing loops.

mod induction;
mod nearby;
mod pace;
mod stride_estimate;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::loops::Loops;
use crate::x86::{Access, Flow, Instruction};
use induction::Induction;
pub use pace::Moment;
use stride_estimate::StrideEstimate;

/// The loops around an access in which its step is sought.
pub const LEVELS: usize = 4;

/// How an address changes from one iteration of a loop to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Bytes(i64),
    /// To the next pointer of a table.
    NextPointer,
}

/// In the order of their encoding: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, and r8 to r15.
pub type Registers = [u64; 16];
pub const STACK_POINTER: usize = 4;
pub const FRAME_POINTER: usize = 5;

/// A loop is studied from its second sample on, since a large program has many with only one. After a while,
/// a part of its samples is enough. They come in bursts, since a pace needs neighbours.
const STUDIED_SAMPLES: std::ops::Range<u64> = 2..256;
const BURST: u64 = 8;
const BURST_EVERY: u64 = 128;

/// The program at the time of a sample.
pub trait Snapshot {
    fn registers(&self) -> &Registers;
    /// An integer of 4 or 8 bytes.
    fn read(&mut self, address: u64, size_bytes: u32) -> Option<u64>;
}

/// One function, at its place in a process.
pub struct SampledCode {
    pub code: Code,
    /// For each target of a jump, the last jump to it.
    jumps_to: FxHashMap<usize, usize>,
    has_jump_table: bool,
    pub loops: Arc<Loops>,
    inductions: Vec<OnceCell<Option<Induction>>>,
}

/// What one process's samples have shown about a function's loops.
#[derive(Default)]
pub struct Evidence(BTreeMap<usize, StrideEstimate>);

impl SampledCode {
    pub fn new(instructions: &[Instruction], loops: Loops) -> Self {
        let placed = instructions.iter().map(|each| (*each, loops.innermost_at(each.address())));
        let code = Code::new(placed, loops.loops.clone());
        Self {
            jumps_to: (0..instructions.len()).filter_map(|at| Some((code.target(at)?, at))).collect(),
            has_jump_table: instructions
                .iter()
                .any(|each| each.flow() == Flow::IndirectJump && each.static_address().is_none()),
            inductions: loops.loops.iter().map(|_| OnceCell::new()).collect(),
            loops: loops.into(),
            code,
        }
    }

    pub fn address_of(&self, instruction: usize) -> u64 {
        self.code.instructions[instruction].address()
    }

    pub fn accesses(&self, instruction: usize) -> &[Access] {
        &self.code.operation(instruction).accesses
    }

    /// Learns from a sample that stopped before the instruction `next`.
    pub fn study(&self, next: usize, snapshot: &mut impl Snapshot, moment: Moment, evidence: &mut Evidence) {
        let Some(own) = self.code.in_loop[next] else { return };
        let estimate = evidence.0.entry(own).or_default();
        estimate.samples += 1;
        if !STUDIED_SAMPLES.contains(&estimate.samples) && estimate.samples % BURST_EVERY >= BURST {
            return;
        }
        let accessing: Vec<usize> = (0..self.code.in_loop.len())
            .filter(|at| self.code.in_loop[*at] == Some(own) && !self.accesses(*at).is_empty())
            .collect();
        let mut left_in = Vec::new();
        for (level, index) in self.code.loops_from(Some(own)).take(LEVELS).enumerate() {
            let Some(induction) = self.inductions[index].get_or_init(|| Induction::of(&self.code, index))
            else {
                break;
            };
            let estimate = evidence.0.entry(own).or_default();
            for &at in &accessing {
                induction.step(at, snapshot).into_iter().for_each(|step| estimate.add_step(at, level, step));
            }
            left_in.extend(induction.iterations_left(snapshot).map(|left| (index, left)));
        }
        let mut has_restarted = false;
        for (index, left) in left_in.into_iter().rev() {
            let estimate = evidence.0.entry(index).or_default();
            estimate.add_iterations_left(left);
            has_restarted = estimate.pace.add(moment, left, has_restarted);
        }
    }
}

impl Evidence {
    /// The instruction, the level (0 for its own loop, 1 for the one around that) and the step.
    pub fn steps(&self) -> impl Iterator<Item = (usize, usize, Step)> {
        self.0.values().flat_map(StrideEstimate::steps)
    }

    /// The loop, and the iterations of one of its runs.
    pub fn iterations(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().filter_map(|(index, estimate)| Some((*index, estimate.iterations()?)))
    }

    /// The CPU time of one iteration of a loop.
    pub fn picoseconds(&self, index: usize) -> Option<u64> {
        self.0.get(&index)?.pace.picoseconds()
    }
}
