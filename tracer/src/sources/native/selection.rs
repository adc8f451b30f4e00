//! `--function`: which samples are kept.
//!
//! An OpenMP worker's stack does not show who started its region. The samples of the team's primary thread do, so a
//! worker's sample waits for the next of those, and is judged by that one and the one before.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::callers::{Callers, Region, Stack};
use super::event::Sampled;
use crate::pass::sampled::SampleRecorder;

/// A primary thread that sleeps at a barrier gives no sample.
const LONGEST_WAIT_NANOSECONDS: u64 = 200_000_000;
/// In more CPU time than this, a primary thread could well leave a match and enter it again.
const NEAR_NANOSECONDS: u64 = 1_000_000;
const MAX_NESTING: usize = 16;

pub(super) struct Selected {
    pub(super) sampled: Sampled,
    /// The thread that called the match.
    pub(super) caller: u32,
    /// Only the instructions of an inlined copy count.
    pub(super) needs_own_match: bool,
}

/// Where a sample found a thread that is no worker.
#[derive(Clone, Copy)]
struct Witness {
    /// It has run only briefly since its sample before.
    is_near: bool,
    is_inside: bool,
    region: Option<Region>,
}

#[derive(Default)]
struct Team {
    latest: Option<Witness>,
    /// For each region's body, whether it always started inside a match or always outside. `None` for both.
    bodies: FxHashMap<u64, Option<bool>>,
    /// Workers' samples, each with the body that it is in.
    waiting: VecDeque<(Sampled, Option<u64>)>,
}

impl Team {
    /// Whether a worker that is in `body` works for a match.
    fn judge(&self, body: Option<u64>, next: Option<Witness>) -> Option<bool> {
        let around = [self.latest, next];
        let Some(body) = body else {
            // Between regions, a worker spins for nobody.
            return Some(
                around.iter().all(|own| own.is_some_and(|own| own.is_inside && own.region.is_some())),
            );
        };
        let is_in_body = |own: &Witness| own.region.is_some_and(|region| region.body == Some(body));
        let agreed = |a: Witness, b: Witness| (a.is_inside == b.is_inside).then_some(a.is_inside);
        match around.map(|own| own.filter(is_in_body)) {
            [Some(before), Some(after)] => agreed(before, after),
            [Some(only), None] | [None, Some(only)] => {
                // The other may be in the worker's region too: waiting, or in another of its tasks.
                let is_shared = self.bodies.get(&body) == Some(&None);
                let may_hold_worker =
                    |own: &Witness| own.region.is_some_and(|region| is_shared || region.body.is_none());
                around
                    .into_iter()
                    .flatten()
                    .filter(may_hold_worker)
                    .all(|own| own.is_inside == only.is_inside)
                    .then_some(only.is_inside)
            }
            [None, None] => self.bodies.get(&body).copied().flatten().or_else(|| {
                let (before, after) = (self.latest?, next?);
                // A worker that runs a task is in another function than the region's.
                let [first, second] = [before, after].map(|own| own.region.and_then(|region| region.body));
                agreed(before, after).filter(|_| after.is_near || first.is_some() && first == second)
            }),
        }
    }
}

/// One process's threads.
#[derive(Default)]
struct Threads {
    /// By primary thread.
    teams: FxHashMap<u32, Team>,
    creators: FxHashMap<u32, u32>,
    /// The one that was last seen to start a region.
    primary: Option<u32>,
}

impl Threads {
    fn primary_of(&self, pid: u32, worker: u32) -> u32 {
        let creators =
            std::iter::successors(Some(&worker), |tid| self.creators.get(tid)).skip(1).take(MAX_NESTING);
        let leads = |tid: &u32| self.teams.get(tid).is_some_and(|team| !team.bodies.is_empty());
        creators.copied().find(leads).or(self.primary).or(self.creators.get(&worker).copied()).unwrap_or(pid)
    }
}

/// The samples that have been judged.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) selected: Vec<Selected>,
    /// The time of those that may or may not be inside a match.
    pub(super) undecided_nanoseconds: u64,
}

impl Outcome {
    fn add(&mut self, sampled: Sampled, caller: u32, is_inside: Option<bool>, needs_own_match: bool) {
        match is_inside {
            Some(true) => self.selected.push(Selected { sampled, caller, needs_own_match }),
            Some(false) => {}
            None => self.undecided_nanoseconds += sampled.sample.nanoseconds,
        }
    }

    /// Judges the workers' samples from before `until`.
    fn release(&mut self, primary: u32, team: &mut Team, next: Option<Witness>, until: u64) {
        while let Some((sampled, body)) = team.waiting.pop_front_if(|(sampled, _)| sampled.time < until) {
            self.add(sampled, primary, team.judge(body, next), false);
        }
    }
}

pub(super) struct Selection {
    callers: Callers,
    /// By pid.
    processes: FxHashMap<u32, Threads>,
    pub(super) outcome: Outcome,
}

impl Selection {
    pub(super) fn new(pattern: &str) -> Self {
        Self { callers: Callers::new(pattern), processes: FxHashMap::default(), outcome: Outcome::default() }
    }

    pub(super) fn offer(&mut self, sampled: Sampled, recorder: &SampleRecorder) {
        let Stack { is_whole, has_match, is_in_inlined_copy, has_matching_body, region } =
            self.callers.stack_of(&sampled, recorder);
        let (pid, tid, time) = (sampled.pid, sampled.sample.tid, sampled.time);
        let threads = self.processes.entry(pid).or_default();
        if let Some(Region { is_on_worker: true, body, .. }) = region {
            let primary = threads.primary_of(pid, tid);
            if has_match || has_matching_body {
                let caller = if has_match { tid } else { primary };
                return self.outcome.add(sampled, caller, Some(true), is_in_inlined_copy);
            }
            let team = threads.teams.entry(primary).or_default();
            team.waiting.push_back((sampled, body));
            return self.outcome.release(primary, team, None, time.saturating_sub(LONGEST_WAIT_NANOSECONDS));
        }
        let team = threads.teams.entry(tid).or_default();
        let is_inside = region.map_or(has_match, |region| region.starts_in_match);
        let witness = (is_inside || is_whole).then_some(Witness {
            is_near: sampled.sample.nanoseconds < NEAR_NANOSECONDS,
            is_inside,
            region,
        });
        if let Some(body) = witness.and(region).and_then(|region| region.body) {
            let seen = team.bodies.entry(body).or_insert(Some(is_inside));
            *seen = seen.filter(|before| *before == is_inside);
            threads.primary = Some(tid);
        }
        self.outcome.release(tid, team, witness, u64::MAX);
        team.latest = witness;
        let is_inside = has_match || has_matching_body;
        self.outcome.add(sampled, tid, (is_inside || is_whole).then_some(is_inside), is_in_inlined_copy);
    }

    pub(super) fn begin_thread(&mut self, pid: u32, tid: u32, creator: u32) {
        self.processes.entry(pid).or_default().creators.insert(tid, creator);
    }

    pub(super) fn end_thread(&mut self, pid: u32, tid: u32) {
        let Some(threads) = self.processes.get_mut(&pid) else { return };
        threads.creators.remove(&tid);
        threads.primary = threads.primary.filter(|primary| *primary != tid);
        if let Some(mut team) = threads.teams.remove(&tid) {
            self.outcome.release(tid, &mut team, None, u64::MAX);
        }
    }

    /// Of one process, or of all.
    pub(super) fn end_process(&mut self, pid: Option<u32>) {
        let ended = self.processes.extract_if(|own, _| pid.is_none_or(|pid| pid == *own));
        for (primary, mut team) in ended.flat_map(|(_, threads)| threads.teams) {
            self.outcome.release(primary, &mut team, None, u64::MAX);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_follows_the_primary_thread_only_where_that_leaves_no_doubt() {
        let seen = |is_inside, body: Option<Option<u64>>, is_near| {
            let region = body.map(|body| Region { body, is_on_worker: false, starts_in_match: is_inside });
            Some(Witness { is_near, is_inside, region })
        };
        let judge = |latest, next| Team { latest, ..Team::default() }.judge(Some(1), next);
        let (own, other, waiting) = (Some(Some(1)), Some(Some(2)), Some(None));
        assert_eq!(judge(seen(true, own, true), seen(false, None, true)), Some(true));
        assert_eq!(judge(seen(true, other, true), seen(false, own, true)), Some(false));
        assert_eq!(judge(seen(true, own, true), seen(false, own, true)), None);
        assert_eq!(judge(seen(true, own, true), seen(false, waiting, true)), None);
        assert_eq!(judge(seen(true, None, true), seen(true, other, true)), Some(true));
        assert_eq!(judge(seen(true, None, true), seen(true, other, false)), None);
    }
}
