//! A function's machine code: what each instruction reads and writes, how values flow through a loop, and
//! how long an iteration takes when memory is no obstacle.

mod flow;
mod operation;
mod reaching;
mod speed;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::x86;
use stridescope_store::facts::{Facts, Function};

pub(super) use flow::Flow;
use operation::Operations;
pub(super) use operation::{Arithmetic, Variable, is_pure_call};
pub(super) use reaching::Source;
pub(super) use speed::Work;

use super::model::{Nest, Reference};

pub(crate) struct Code<'f> {
    pub(super) function: &'f Function,
    /// One for each of the function's instructions.
    pub(super) operations: Operations<'f>,
    instruction_by_site: FxHashMap<usize, usize>,
    /// For each loop: its instructions that ran, with those of the loops inside it.
    executed: Vec<Vec<usize>>,
    is_counted: bool,
}

/// A loop, and then those around it.
pub(super) fn loops_from(function: &Function, innermost: Option<usize>) -> impl Iterator<Item = usize> {
    std::iter::successors(innermost, |index| function.loops[*index].parent)
}

impl<'f> Code<'f> {
    pub(crate) fn new(facts: &Facts, function: &'f Function) -> Self {
        let mut code = Self {
            function,
            operations: Operations::of(&function.instructions),
            instruction_by_site: FxHashMap::default(),
            executed: vec![Vec::new(); function.loops.len()],
            is_counted: facts.run.timer.is_none(),
        };
        for (at, instruction) in function.instructions.iter().enumerate() {
            if code.executions(at) > 0 {
                loops_from(function, instruction.in_loop).for_each(|index| code.executed[index].push(at));
            }
        }
        for site in function.shapes.iter().flat_map(|shape| &shape.sites).map(|fitted| fitted.site) {
            let instruction =
                facts.sites[site].instruction_address.and_then(|address| code.at_address(address));
            code.instruction_by_site.extend(instruction.map(|instruction| (site, instruction)));
        }
        code
    }

    pub(super) fn at_address(&self, address: u64) -> Option<usize> {
        self.function.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    pub(super) fn header_of(&self, loop_index: usize) -> Option<usize> {
        self.at_address(self.function.loops[loop_index].header_address)
    }

    pub(super) fn instruction_of(&self, reference: &Reference) -> Option<usize> {
        self.instruction_by_site.get(&reference.site).copied()
    }

    /// Where nothing was counted, all the code is taken to have run.
    pub(super) fn executions(&self, instruction: usize) -> u64 {
        if self.is_counted { self.function.instructions[instruction].executions } else { 1 }
    }

    /// Whether an instruction lies in a loop, or in one inside it.
    pub(super) fn is_in(&self, instruction: usize, loop_index: usize) -> bool {
        let innermost = self.function.instructions[instruction].in_loop;
        loops_from(self.function, innermost).any(|index| index == loop_index)
    }

    /// The instructions of a loop that ran.
    pub(super) fn executed_in(&self, loop_index: usize) -> impl Iterator<Item = usize> + Clone {
        self.executed[loop_index].iter().copied()
    }

    /// Where control can go next within the function. A jump through a table counts as going nowhere.
    pub(super) fn successors(&self, instruction: usize) -> impl Iterator<Item = usize> + use<> {
        let decoded = &self.operations[instruction].instruction;
        let next = Some(instruction + 1)
            .filter(|next| decoded.flow().falls_through() && *next < self.function.instructions.len());
        next.into_iter().chain(decoded.jump_target().and_then(|target| self.at_address(target)))
    }

    /// Whether a register's value on leaving a loop can be used, or returned.
    pub(super) fn is_read_after(&self, loop_index: usize, register: Variable) -> bool {
        let is_result =
            x86::Register::RESULTS[..3].iter().any(|result| register == Variable::Register(*result));
        let exits = self
            .executed_in(loop_index)
            .flat_map(|each| self.successors(each))
            .filter(|next| !self.is_in(*next, loop_index));
        let (mut pending, mut seen): (Vec<usize>, _) = (exits.collect(), FxHashSet::default());
        while let Some(at) = pending.pop() {
            let operation = &self.operations[at];
            let hands_over =
                operation.is_call() || is_result && operation.instruction.flow() == x86::Flow::Return;
            if hands_over
                || operation.reads.contains(&register)
                || operation.address_reads.contains(&register)
            {
                return true;
            }
            if !operation.writes.contains(&register) {
                pending.extend(self.successors(at).filter(|next| seen.insert(*next)));
            }
        }
        false
    }

    /// The flow of values through one of a nest's loops.
    pub(super) fn flow(&self, nest: &Nest, node: usize) -> Option<Flow> {
        let (index, level) = (nest.nodes[node].index, nest.nodes[node].level());
        let fixed = nest.references_in(node).filter(|reference| !reference.moves_from(level));
        self.flow_in(index, fixed)
    }

    /// The same for any loop, given its references to memory that does not move.
    pub(super) fn flow_in<'r>(
        &self,
        loop_index: usize,
        fixed: impl Iterator<Item = &'r Reference>,
    ) -> Option<Flow> {
        Flow::new(self, &self.executed[loop_index], self.header_of(loop_index)?, fixed)
    }
}
