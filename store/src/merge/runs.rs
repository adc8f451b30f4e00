//! Checks that the ranks' files come from one run, and describes that run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::MergeError;
use crate::TraceFile;
use crate::facts::{FailedProcess, Launch, MergedRank, Run, named_ranks};

#[derive(Default)]
pub(super) struct Runs {
    pub rows: u64,
    /// The accesses that all the rows stand for.
    represented: f64,
    /// The first file's, which grows into the whole run's.
    first: Option<(PathBuf, Run)>,
    ranks: BTreeMap<u32, (PathBuf, MergedRank)>,
    /// The ranks that gave each warning.
    warnings: BTreeMap<String, Vec<u32>>,
    failed_processes: Vec<FailedProcess>,
}

fn difference(a: &Run, b: &Run) -> Option<&'static str> {
    let (ours, theirs) = (a.launch.as_ref()?, b.launch.as_ref()?);
    let differences = [
        (ours.size != theirs.size, "their numbers of ranks differ"),
        (ours.job != theirs.job, "their launcher's jobs differ"),
        // One job may give its ranks different commands.
        (ours.job.is_none() && a.command != b.command, "their commands differ"),
        (a.source != b.source || a.event != b.event, "their backends differ, which --backend prevents"),
        (a.cache != b.cache, "their simulated caches differ, which --cache prevents"),
        (a.function != b.function, "their --function differs"),
        (a.phase != b.phase, "their phases differ"),
    ];
    differences.into_iter().find_map(|(differs, difference)| differs.then_some(difference))
}

fn ranks_in(run: &Run) -> Option<Vec<MergedRank>> {
    let (launch, &Run { complete, exit_code, signal, every, .. }) = (run.launch.as_ref()?, run);
    let own = launch.rank.map(|rank| MergedRank { rank, complete, exit_code, signal, every });
    Some(own.into_iter().chain(launch.merged.iter().cloned()).collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
}

impl Runs {
    pub(crate) fn add(&mut self, file: &TraceFile) -> Result<(), MergeError> {
        let (path, run) = (file.path(), &file.facts().run);
        let ranks = ranks_in(run).ok_or_else(|| MergeError::NoRank(path.into()))?;
        match &mut self.first {
            None => self.first = Some((path.into(), run.clone())),
            Some((first, whole)) => {
                if let Some(difference) = difference(whole, run) {
                    return Err(MergeError::DifferentRuns {
                        first: first.clone(),
                        second: path.into(),
                        difference,
                    });
                }
                whole.jittered |= run.jittered;
                whole.recorded_calls = whole.recorded_calls.max(run.recorded_calls);
                whole.cut_loops.extend(&run.cut_loops);
                whole.cut_loops.sort_unstable();
                whole.cut_loops.dedup();
                if let (Some(whole), Some(own)) = (&mut whole.timer, &run.timer) {
                    whole.add_rank(own);
                }
                whole.machine = whole.machine.take().or_else(|| run.machine.clone());
            }
        }
        for warning in &run.warnings {
            self.warnings.entry(warning.clone()).or_default().extend(ranks.iter().map(|each| each.rank));
        }
        let with_rank =
            |each: &FailedProcess| FailedProcess { rank: each.rank.or(Some(ranks[0].rank)), ..each.clone() };
        self.failed_processes.extend(run.failed_processes.iter().map(with_rank));
        for each in ranks {
            if let Some((first, MergedRank { rank, .. })) = self.ranks.insert(each.rank, (path.into(), each))
            {
                return Err(MergeError::Twice { rank, first, second: path.into() });
            }
        }
        self.rows += file.row_count();
        self.represented += file.row_count() as f64 * run.every as f64;
        Ok(())
    }

    /// `None` without a file.
    pub(crate) fn finish(self) -> Option<Run> {
        let (_, run) = self.first?;
        let merged: Vec<MergedRank> = self.ranks.into_values().map(|(_, each)| each).collect();
        let warning = |(text, mut ranks): (String, Vec<u32>)| {
            ranks.sort_unstable();
            let is_clear = ranks.len() == merged.len() || text.starts_with("rank");
            if is_clear { text } else { format!("{}: {text}", named_ranks(&ranks)) }
        };
        let warnings = self.warnings.into_iter().map(warning).collect();
        let has_failed =
            |each: &&MergedRank| each.signal.is_some() || each.exit_code.is_some_and(|code| code != 0);
        let &MergedRank { exit_code, signal, .. } = merged.iter().find(has_failed).unwrap_or(&merged[0]);
        let launch = Launch { rank: None, merged, ..run.launch? };
        Some(Run {
            complete: launch.absent_ranks().is_empty() && launch.merged.iter().all(|each| each.complete),
            every: ((self.represented / self.rows.max(1) as f64).round() as u64).max(1),
            launch: Some(launch),
            exit_code,
            signal,
            warnings,
            failed_processes: self.failed_processes,
            ..run
        })
    }
}
