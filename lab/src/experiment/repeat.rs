//! Repeated timing. The jobs take turns, so that a machine whose speed drifts treats them alike.

use stridescope_tracer::signals::{Interrupted, Interruption};

use super::{Captured, Job, Outcome};

/// Later runs drop their outputs, so that memory does not grow with the repeats.
const RUNS_WITH_OUTPUT: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct Repeats {
    /// Runs that come first and are discarded.
    pub warm_ups: usize,
    pub timed: usize,
}

/// The runs of one job.
#[derive(Debug, Clone, Default)]
pub struct Series {
    /// The timed runs that succeeded. Only the first five keep their outputs.
    pub runs: Vec<Outcome>,
    /// The run that failed, after which the job was not run again.
    pub failed: Option<Outcome>,
}

impl Series {
    pub fn wall_seconds(&self) -> Vec<f64> {
        self.runs.iter().map(|run| run.wall_seconds).collect()
    }

    pub fn stdouts(&self) -> impl Iterator<Item = &Captured> {
        self.runs.iter().take(RUNS_WITH_OUTPUT).map(|run| &run.stdout)
    }
}

/// The order of all repeated timing: calls `run` with a job's index and the round, as often as `runs` says for that
/// job, or until it returns false. A job with fewer runs joins later.
pub(crate) fn take_turns<E>(
    mut runs: Vec<usize>,
    mut run: impl FnMut(usize, usize) -> Result<bool, E>,
) -> Result<(), E> {
    let (jobs, rounds) = (runs.len(), runs.iter().copied().max().unwrap_or(0));
    for round in 0..rounds {
        // Each round starts one job later, so that none always comes first.
        for index in (0..jobs).map(|turn| (turn + round) % jobs) {
            if runs[index] >= rounds - round && !run(index, round)? {
                runs[index] = 0;
            }
        }
    }
    Ok(())
}

/// One series for each job. Before each run, `progress` gets the job's index and the round's, both from 0;
/// warm-ups count as rounds.
pub fn interleave(
    jobs: &[Job],
    repeats: Repeats,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<Vec<Series>, Interrupted> {
    let _between_runs = Interruption::catch();
    let mut all = vec![Series::default(); jobs.len()];
    take_turns(vec![repeats.warm_ups + repeats.timed; jobs.len()], |index, round| {
        progress(index, round);
        let (series, mut outcome) = (&mut all[index], jobs[index].run()?);
        if !outcome.succeeded() {
            series.failed = Some(outcome);
        } else if round >= repeats.warm_ups {
            if series.runs.len() >= RUNS_WITH_OUTPUT {
                (outcome.stdout, outcome.stderr) = Default::default();
            }
            series.runs.push(outcome);
        }
        Ok(series.failed.is_none())
    })?;
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_take_turns_and_a_failed_one_drops_out() {
        let (jobs, mut order) = (["true", "false", "true"].map(Job::shell), Vec::new());
        let all =
            interleave(&jobs, Repeats { warm_ups: 1, timed: 2 }, &mut |job, _| order.push(job)).unwrap();
        assert_eq!(order, [0, 1, 2, 2, 0, 2, 0]);
        let counts: Vec<_> = all.iter().map(|series| (series.runs.len(), series.failed.is_some())).collect();
        assert_eq!(counts, [(2, false), (0, true), (2, false)]);
    }
}
