//! The ways that control took. The trace counts instructions, and what flows into each also flows out.

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::x86::Flow;

use super::Code;

pub(super) struct Edges {
    /// How often each was taken, where the counts show it.
    counts: FxHashMap<(usize, usize), u64>,
    /// Each instruction's place in an order where, loops aside, it follows all that can run before it.
    ranks: Vec<usize>,
}

fn counts(code: &Code) -> FxHashMap<(usize, usize), u64> {
    let all = || 0..code.instructions.len();
    let mut arriving: Vec<Vec<(usize, usize)>> = vec![Vec::new(); all().len()];
    all().for_each(|from| code.successors(from).for_each(|to| arriving[to].push((from, to))));
    // An inlined callee has the counts of all its calls.
    let is_within =
        |edges: &&Vec<(usize, usize)>| edges.iter().all(|(from, to)| code.frame(*from) == code.frame(*to));
    let mut counts: FxHashMap<(usize, usize), u64> = FxHashMap::default();
    let mut pending: Vec<usize> = all().collect();
    while let Some(at) = pending.pop() {
        if code.is_uncounted(at) {
            continue;
        }
        // A callee may never return, and control may come from outside the function, or go there.
        let leaves = code.instructions[at].jump_target().is_some() && code.target(at).is_none();
        let outgoing: Vec<_> =
            code.successors(at).map(|to| (at, to)).filter(|_| !code.is_call(at) && !leaves).collect();
        for edges in
            [&outgoing, &arriving[at]].into_iter().take(if at == 0 { 1 } else { 2 }).filter(is_within)
        {
            let open: Vec<_> = edges.iter().filter(|edge| !counts.contains_key(edge)).collect();
            let known = edges
                .iter()
                .filter_map(|edge| counts.get(edge))
                .fold(0u64, |sum, count| sum.saturating_add(*count));
            if let Some(rest) =
                code.executions(at).checked_sub(known).filter(|rest| open.len() == 1 || *rest == 0)
            {
                for &(from, to) in open {
                    counts.insert((from, to), rest);
                    pending.extend([from, to]);
                }
            }
        }
    }
    counts
}

impl Edges {
    fn of(code: &Code) -> Self {
        let (count, mut finished) = (code.instructions.len(), 0);
        let (mut ranks, mut pending) = (vec![usize::MAX; count], vec![(0, false); count.min(1)]);
        while let Some((at, is_done)) = pending.pop() {
            if is_done {
                finished += 1;
                ranks[at] = count - finished;
            } else if ranks[at] == usize::MAX {
                ranks[at] = 0;
                pending.push((at, true));
                // What leaves a loop is followed first, and so comes after all of it.
                let mut next: Vec<usize> = code.successors(at).collect();
                next.sort_by_key(|to| code.in_loop[at].is_some_and(|index| !code.is_in(*to, index)));
                pending.extend(next.into_iter().map(|to| (to, false)));
            }
        }
        Self { counts: counts(code), ranks }
    }
}

impl Code<'_> {
    fn edges(&self) -> &Edges {
        self.edges.get_or_init(|| Edges::of(self))
    }

    pub(in crate::advice) fn was_taken(&self, from: usize, to: usize) -> bool {
        self.executions(from) > 0
            && self.executions(to) > 0
            && self.edges().counts.get(&(from, to)) != Some(&0)
    }

    pub(in crate::advice) fn taken_from(&self, from: usize) -> impl Iterator<Item = usize> {
        self.successors(from).filter(move |to| self.was_taken(from, *to))
    }

    /// How often a loop was entered, if the counts show it.
    pub(in crate::advice) fn entries(&self, index: usize) -> Option<u64> {
        let outside = (0..self.instructions.len()).filter(|at| !self.is_in(*at, index));
        let inward = outside.flat_map(|from| {
            self.taken_from(from).filter(|to| self.is_in(*to, index)).map(move |to| (from, to))
        });
        let count = |(from, to): (usize, usize)| self.edges().counts.get(&(from, to));
        inward.map(count).sum()
    }

    /// How often an edge was taken, where the counts of the instructions tell.
    pub(in crate::advice) fn edge_count(&self, from: usize, to: usize) -> Option<u64> {
        if self.was_taken(from, to) { self.edges().counts.get(&(from, to)).copied() } else { Some(0) }
    }

    /// Orders the code of one iteration.
    pub(in crate::advice) fn rank(&self, at: usize) -> usize {
        self.edges().ranks[at]
    }

    /// What ran from an instruction on, up to those for which `stops`.
    pub(in crate::advice) fn reached(&self, start: usize, stops: impl Fn(usize) -> bool) -> FxHashSet<usize> {
        let (mut seen, mut pending) = (FxHashSet::from_iter([start]), vec![start]);
        while let Some(at) = pending.pop() {
            pending.extend(self.taken_from(at).filter(|to| !stops(*to) && seen.insert(*to)));
        }
        seen
    }

    /// Whether a call of the function may have run an instruction, but none of some loops. If not, the instruction
    /// is their preheader or their remainder.
    pub(in crate::advice) fn may_run_without(&self, at: usize, loops: &[usize]) -> bool {
        let is_inside = |other: usize| loops.iter().any(|index| self.is_in(other, *index));
        let ends = |other: &usize| {
            self.successors(*other).next().is_none() && self.instructions[*other].flow() != Flow::Trap
        };
        self.reached(0, is_inside).contains(&at) && self.reached(at, is_inside).iter().any(ends)
    }
}
