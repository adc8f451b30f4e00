//! The basic blocks of a region, and what each of its branches decides.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::Region;

#[derive(Default)]
pub(super) struct Block {
    pub(super) instructions: Vec<usize>,
    pub(super) successors: Vec<usize>,
    pub(super) predecessors: Vec<usize>,
}

/// A block that can go two ways.
pub(super) struct Branch {
    pub(super) block: usize,
    /// For each successor: the blocks that run from there until the two ways meet, or a loop repeats.
    pub(super) sides: [Vec<bool>; 2],
}

pub(super) struct Control {
    /// In reverse postorder, so an edge that does not go to a later block closes a loop.
    pub(super) blocks: Vec<Block>,
    pub(super) branches: Vec<Branch>,
}

impl Block {
    pub(super) fn last(&self) -> usize {
        self.instructions[self.instructions.len() - 1]
    }
}

fn reverse_postorder(region: &Region) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; region.code.instructions.len()]);
    let mut pending = vec![(region.entry, false)];
    while let Some((at, is_done)) = pending.pop() {
        if is_done {
            order.push(at);
        } else if !std::mem::replace(&mut seen[at], true) {
            pending.push((at, true));
            pending.extend(region.successors(at).map(|to| (to, false)));
        }
    }
    order.reverse();
    order
}

fn blocks(region: &Region) -> Vec<Block> {
    let order = reverse_postorder(region);
    let mut arrivals = vec![0u32; region.code.instructions.len()];
    order.iter().flat_map(|at| region.successors(*at)).for_each(|to| arrivals[to] += 1);
    let goes_straight = |from: &usize, to: &usize| {
        arrivals[*to] == 1 && region.code.successors(*from).eq([*to]) && region.successors(*from).eq([*to])
    };
    let block = |instructions: &[usize]| Block { instructions: instructions.into(), ..Block::default() };
    let mut blocks: Vec<Block> = order.chunk_by(goes_straight).map(block).collect();
    let starting_at: FxHashMap<usize, usize> =
        blocks.iter().map(|block| block.instructions[0]).zip(0..).collect();
    for from in 0..blocks.len() {
        for to in region.successors(blocks[from].last()).map(|at| starting_at[&at]) {
            if !blocks[from].successors.contains(&to) {
                blocks[from].successors.push(to);
                blocks[to].predecessors.push(from);
            }
        }
    }
    blocks
}

impl Control {
    pub(super) fn of(region: &Region) -> Self {
        let blocks = blocks(region);
        // For post-dominators, the edges are reversed. The region ends where it starts again.
        let end = blocks.len() as u32;
        let reversed = blocks.iter().zip(0..).flat_map(|(block, from)| {
            let onward = block.successors.iter().map(|to| if *to == 0 { end } else { *to as u32 });
            onward.chain(block.successors.is_empty().then_some(end)).map(move |to| (to, from))
        });
        let graph = DiGraph::<(), ()>::from_edges(reversed.chain([(end, end)]));
        let post_dominators = simple_fast(&graph, NodeIndex::new(blocks.len()));
        let branch = |(block, own): (usize, &Block)| {
            let join = post_dominators.immediate_dominator(NodeIndex::new(block)).map(NodeIndex::index);
            let side = |first: usize| {
                let (mut runs, mut pending) = (vec![false; blocks.len()], vec![(block, first)]);
                while let Some((from, to)) = pending.pop() {
                    if to > from && Some(to) != join && !std::mem::replace(&mut runs[to], true) {
                        pending.extend(blocks[to].successors.iter().map(|next| (to, *next)));
                    }
                }
                runs
            };
            Some(Branch { block, sides: <[usize; 2]>::try_from(&own.successors[..]).ok()?.map(side) })
        };
        Self { branches: blocks.iter().enumerate().filter_map(branch).collect(), blocks }
    }

    /// The branches that choose among some edges into a block. Each comes with the sources of those edges that
    /// either of its sides leads to.
    pub(super) fn deciding(&self, sources: &[usize], to: usize) -> Vec<(usize, [Vec<usize>; 2])> {
        let decides = |branch: &Branch| {
            let reached = [0, 1].map(|side| {
                let is_direct = self.blocks[branch.block].successors[side] == to;
                let is_reached =
                    |from: &usize| branch.sides[side][*from] || is_direct && *from == branch.block;
                sources.iter().copied().filter(is_reached).collect::<Vec<_>>()
            });
            let is_open = reached.iter().all(|own| !own.is_empty())
                && (reached[0] != reached[1] || reached[0].len() > 1);
            is_open.then(|| (self.blocks[branch.block].last(), reached))
        };
        self.branches.iter().filter_map(decides).collect()
    }
}
