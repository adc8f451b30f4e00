//! What the samples in one loop agree on: its accesses' steps, and its length.

use std::collections::BTreeMap;

use super::Step;
use super::pace::Pace;

/// A step is reported when this many samples, and two in three of those with an opinion, give it.
const MIN_VOTES: u32 = 2;
const MAX_CANDIDATES: usize = 8;
const MIN_LENGTHS: usize = 5;
const MAX_LENGTHS: usize = 512;

#[derive(Clone, Default)]
struct Ballot {
    candidates: Vec<(Step, u32)>,
    votes: u32,
}

#[derive(Clone, Default)]
pub(super) struct StrideEstimate {
    pub(super) samples: u64,
    /// By instruction, and by level: 0 is this loop, and 1 the one around it.
    steps: BTreeMap<(usize, usize), Ballot>,
    iterations_left: Vec<u64>,
    pub(super) pace: Pace,
}

impl StrideEstimate {
    pub(super) fn add_step(&mut self, instruction: usize, level: usize, step: Step) {
        let Ballot { candidates, votes } = self.steps.entry((instruction, level)).or_default();
        *votes += 1;
        match candidates.iter().position(|(known, _)| *known == step) {
            Some(index) => candidates[index].1 += 1,
            None if candidates.len() < MAX_CANDIDATES => candidates.push((step, 1)),
            None => {}
        }
    }

    pub(super) fn add_iterations_left(&mut self, iterations: u64) {
        if self.iterations_left.len() == MAX_LENGTHS {
            self.iterations_left.sort_unstable();
            self.iterations_left = self.iterations_left.iter().copied().step_by(2).collect();
        }
        self.iterations_left.push(iterations);
    }

    /// The instruction, the level and the step.
    pub(super) fn steps(&self) -> impl Iterator<Item = (usize, usize, Step)> {
        self.steps.iter().filter_map(|(&(instruction, level), ballot)| {
            let has_won = |(_, votes): &&(Step, u32)| *votes >= MIN_VOTES && 3 * votes >= 2 * ballot.votes;
            Some((instruction, level, ballot.candidates.iter().find(has_won)?.0))
        })
    }

    /// Samples fall evenly over a run of the loop, so the farthest from its end are nearly a run away.
    /// The last twentieth is left out, in case a late read gave nonsense.
    pub(super) fn iterations(&self) -> Option<u64> {
        let mut left = self.iterations_left.clone();
        left.sort_unstable();
        (left.len() >= MIN_LENGTHS).then(|| left[left.len() * 19 / 20] * 20 / 19 + 1)
    }
}
