//! A function's loops, as nested strongly connected components of its control-flow graph.
//!
//! Loops by dominators would lose the levels that unroll-and-jam makes irreducible.

use std::ops::Range;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::binary::Loaded;
use crate::x86::{Flow, Instruction};

/// Bounds the work on machine-made functions.
pub const MAX_FUNCTION_BYTES: u64 = 1 << 17;
const MAX_NESTING: usize = 16;
/// A loop with more is no rotated one.
const MAX_ROTATED_EXITS: usize = 4;

/// A strongly connected part of the control-flow graph.
#[derive(Debug, Clone, Copy)]
pub struct Loop {
    /// Where an iteration starts. The first may start elsewhere, if there are several ways in.
    pub header_address: u64,
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct Loops {
    /// In preorder: the loops inside one follow it directly.
    pub loops: Vec<Loop>,
    /// The innermost loops that hold a `pause` instruction.
    pub spinning: Vec<usize>,
    /// Each block's first address, with its innermost loop.
    blocks: Vec<(u64, Option<usize>)>,
}

/// A jump or a return, with the address after it.
struct Branch {
    flow: Flow,
    target: Option<u64>,
    next: u64,
}

/// By block. The sets of blocks that its methods take and give are sorted.
struct Edges {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Edges {
    /// The strongly connected components among some blocks, in the order in which they can run.
    fn cycles(&self, blocks: &[usize]) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<usize, ()>::with_capacity(blocks.len(), 2 * blocks.len());
        blocks.iter().for_each(|block| _ = graph.add_node(*block));
        for (to, block) in blocks.iter().enumerate() {
            for from in self.predecessors[*block].iter().filter_map(|from| blocks.binary_search(from).ok()) {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
            }
        }
        let all = kosaraju_scc(&graph).into_iter().rev();
        let cycles = all.filter(|own| own.len() > 1 || graph.contains_edge(own[0], own[0]));
        let mut cycles =
            Vec::from_iter(cycles.map(|own| Vec::from_iter(own.into_iter().map(|node| graph[node]))));
        cycles.iter_mut().for_each(|own| own.sort_unstable());
        cycles
    }

    /// A loop's first entry. But gcc copies the test that skips an inner loop ahead of the outer one, which then has
    /// two entries, and a way round each. Its iterations start after the test for its exit.
    fn header(&self, members: &[usize]) -> usize {
        let is_outside = |block: &usize| members.binary_search(block).is_err();
        let with =
            |is: &dyn Fn(usize) -> bool| Vec::from_iter(members.iter().copied().filter(|own| is(*own)));
        let entries = with(&|own| own == 0 || self.predecessors[own].iter().any(is_outside));
        let exits = with(&|own| self.successors[own].iter().any(is_outside));
        let first = *entries.first().unwrap_or(&members[0]);
        if entries.len() < 2 || exits.len() > MAX_ROTATED_EXITS {
            return first;
        }
        let is_on_every_round = |header: &usize| {
            self.cycles(&with(&|own| own != *header)).iter().flatten().all(|own| !exits.contains(own))
        };
        let after_exits = exits.iter().flat_map(|own| &self.successors[*own]).filter(|own| !is_outside(own));
        [first].into_iter().chain(after_exits.copied()).find(is_on_every_round).unwrap_or(first)
    }
}

impl Loops {
    pub fn of_function(module: &Loaded, range: &Range<u64>) -> Self {
        if range.end.wrapping_sub(range.start) > MAX_FUNCTION_BYTES {
            return Self::default();
        }
        let found = Self::of_code(module.instructions(range), range);
        // Compilers put the calls that report failures at the end, where the next block may jump back into any loop.
        let is_final = |own: &Instruction| {
            own.flow() == Flow::Call
                && found.innermost_at(own.address()).is_some()
                && module.binary.never_returns(module.file_address(own.address()))
        };
        match Vec::from_iter(module.instructions(range).filter(is_final).map(|own| own.address())) {
            calls if calls.is_empty() => found,
            calls => Self::with_final_calls(module.instructions(range), range, &calls),
        }
    }

    pub fn of_code(code: impl Iterator<Item = Instruction>, range: &Range<u64>) -> Self {
        Self::with_final_calls(code, range, &[])
    }

    /// `final_calls` are the sorted addresses of those that never return.
    fn with_final_calls(
        code: impl Iterator<Item = Instruction>,
        range: &Range<u64>,
        final_calls: &[u64],
    ) -> Self {
        let (mut branches, mut starts) = (Vec::<Branch>::new(), Vec::new());
        let (mut after_branch, mut pauses) = (true, Vec::new());
        for instruction in code {
            // Padding after a jump belongs to no block, or it would hide the targets of a jump table.
            if after_branch && !instruction.is_padding() {
                starts.push(instruction.address());
                after_branch = false;
            }
            if instruction.is_pause() {
                pauses.push(instruction.address());
            }
            let is_final = final_calls.binary_search(&instruction.address()).is_ok();
            let flow = if is_final { Flow::Trap } else { instruction.flow() };
            if flow == Flow::ConditionalJump || !flow.falls_through() {
                let target =
                    instruction.jump_target().filter(|target| *target != 0 && range.contains(target));
                branches.push(Branch { flow, target, next: instruction.next_address() });
                after_branch = flow != Flow::ConditionalJump;
                starts
                    .extend(target.into_iter().chain((!after_branch).then_some(instruction.next_address())));
            }
        }
        if !branches.iter().any(|branch| {
            branch.flow == Flow::IndirectJump || branch.target.is_some_and(|target| target < branch.next)
        }) {
            return Self::default();
        }
        starts.sort_unstable();
        starts.dedup();

        let block_at = |address: u64| starts.partition_point(|start| *start <= address).saturating_sub(1);
        let mut successors: Vec<Vec<usize>> =
            (1..starts.len()).map(|next| vec![next]).chain([Vec::new()]).collect();
        let mut switches = Vec::new();
        for branch in &branches {
            let block = block_at(branch.next.wrapping_sub(1));
            if branch.flow != Flow::ConditionalJump {
                successors[block].clear();
            }
            successors[block].extend(branch.target.map(block_at));
            switches.extend((branch.flow == Flow::IndirectJump).then_some(block));
        }
        // A jump table's targets are taken to be the blocks that nothing else reaches. One extra node
        // keeps the edges few.
        let mut is_reached = vec![false; starts.len()];
        successors.iter().flatten().for_each(|block| is_reached[*block] = true);
        switches.iter().for_each(|block| successors[*block].push(starts.len()));
        successors.push((1..starts.len()).filter(|block| !is_reached[*block]).collect());

        let mut predecessors = vec![Vec::new(); successors.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|to| predecessors[*to].push(from));
        }
        let blocks = starts.iter().chain([&u64::MAX]).map(|start| (*start, None)).collect();
        let mut found = Self { blocks, ..Self::default() };
        let all = Vec::from_iter(0..successors.len());
        found.find_within(&all, None, &Edges { successors, predecessors }, 0);
        found.spinning = pauses.into_iter().filter_map(|pause| found.innermost_at(pause)).collect();
        found.spinning.retain(|index| found.loops.iter().all(|other| other.parent != Some(*index)));
        found
    }

    /// Finds the loops among `blocks`, which are sorted and no longer hold their parent's header.
    fn find_within(&mut self, blocks: &[usize], parent: Option<usize>, edges: &Edges, depth: usize) {
        for mut members in edges.cycles(blocks).into_iter().filter(|_| depth < MAX_NESTING) {
            let (header, index) = (edges.header(&members), self.loops.len());
            members.iter().for_each(|block| self.blocks[*block].1 = Some(index));
            members.retain(|block| *block != header);
            self.loops.push(Loop { header_address: self.blocks[header].0, parent });
            self.find_within(&members, Some(index), edges, depth + 1);
        }
    }

    pub fn innermost_at(&self, address: u64) -> Option<usize> {
        self.blocks[..self.blocks.partition_point(|(start, _)| *start <= address)].last()?.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loops_of(code: &[u8]) -> Loops {
        Loops::of_code(crate::x86::decode(code, 0x100), &(0x100..0x100 + code.len() as u64))
    }

    #[test]
    fn a_loop_tested_at_the_bottom_is_headed_where_it_is_entered() {
        // 100: jmp 108;  102: inc ecx;  104: jnz 102;  106: inc eax;  108: jnz 102;  10a: ret
        let found = loops_of(&[0xeb, 6, 0xff, 0xc1, 0x75, 0xfc, 0xff, 0xc0, 0x75, 0xf8, 0xc3]);
        let loops: Vec<_> = found.loops.iter().map(|each| (each.header_address, each.parent)).collect();
        assert_eq!(loops, [(0x108, None), (0x102, Some(0))]);
        assert_eq!(
            [0x100, 0x104, 0x106, 0x10a].map(|at| found.innermost_at(at)),
            [None, Some(1), Some(0), None]
        );
    }

    #[test]
    fn an_outer_loop_that_is_entered_at_its_inner_one_stays_outside() {
        // 100: jz 10a;  102: jnz 102;  104: js 10c;  106: inc ecx;  108: jnz 102;  10a: jmp 104;  10c: ret
        let found = loops_of(&[0x74, 8, 0x75, 0xfe, 0x78, 6, 0xff, 0xc1, 0x75, 0xf8, 0xeb, 0xf8, 0xc3]);
        let loops = Vec::from_iter(found.loops.iter().map(|each| (each.header_address, each.parent)));
        assert_eq!(loops, [(0x106, None), (0x102, Some(0))]);
    }

    #[test]
    fn a_switch_in_a_loop_keeps_its_cases_inside() {
        // 100: jmp rax;  102: nop;  103: jmp 100;  105: ret
        let found = loops_of(&[0xff, 0xe0, 0x90, 0xeb, 0xfb, 0xc3]);
        assert_eq!([0x100, 0x103, 0x105].map(|at| found.innermost_at(at)), [Some(0), Some(0), None]);
    }

    #[test]
    fn a_call_that_never_returns_closes_no_loop() {
        // 100: jz 107;  102: jnz 102;  104: js 109;  106: ret;  107: jmp 102;  109: call;  10e: jmp 100
        let code = [0x74, 5, 0x75, 0xfe, 0x78, 3, 0xc3, 0xeb, 0xf9, 0xe8, 0, 1, 0, 0, 0xeb, 0xf0];
        let ending = Loops::with_final_calls(crate::x86::decode(&code, 0x100), &(0x100..0x110), &[0x109]);
        assert_eq!((loops_of(&code).loops.len(), ending.loops.len()), (2, 1));
    }

    #[test]
    fn only_an_innermost_loop_with_a_pause_spins() {
        // 100: inc ecx;  102: pause;  104: jnz 102;  106: jnz 100;  108: ret
        assert_eq!(loops_of(&[0xff, 0xc1, 0xf3, 0x90, 0x75, 0xfc, 0x75, 0xf8, 0xc3]).spinning, [1]);
        assert!(loops_of(&[0xf3, 0x90, 0xff, 0xc1, 0x75, 0xfc, 0x75, 0xf8, 0xc3]).spinning.is_empty());
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn any_bytes_give_loops_in_preorder(code in proptest::collection::vec(proptest::prop_oneof![0u8.., 0x70u8..0x80, 0xe0u8..], 0..200)) {
            let found = loops_of(&code);
            for (index, each) in found.loops.iter().enumerate() {
                proptest::prop_assert!(each.parent < Some(index));
                proptest::prop_assert_eq!(found.innermost_at(each.header_address), Some(index));
            }
        }
    }
}
