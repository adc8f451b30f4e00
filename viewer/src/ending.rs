//! What went wrong with a run's end, in sentences.

use stridescope_store::facts::{MergedRank, Run, ended_by, named_ranks};

/// Why a merged trace is incomplete.
fn gaps(run: &Run) -> Vec<String> {
    let Some(launch) = &run.launch else { return Vec::new() };
    let those = |holds: &dyn Fn(&MergedRank) -> bool| {
        launch.merged.iter().filter(|each| holds(each)).map(|each| each.rank).collect()
    };
    let has_crash =
        |rank| run.failed_processes.iter().any(|each| each.rank == Some(rank) && each.signal.is_some());
    let gaps: [(Vec<u32>, &str); 3] = [
        (launch.absent_ranks(), "absent, so the figures cover only the others"),
        (those(&|each| each.signal.is_some()), "ended by a signal"),
        (
            those(&|each| !each.complete && each.signal.is_none() && !has_crash(each.rank)),
            "recording stopped before the program's own end",
        ),
    ];
    let said = gaps.into_iter().filter(|(ranks, _)| !ranks.is_empty());
    said.map(|(ranks, what)| format!("{}: {what}", named_ranks(&ranks))).collect()
}

/// Empty for a run that succeeded, and was recorded to its end.
pub(crate) fn problems(run: &Run) -> Vec<String> {
    let mut causes = gaps(run);
    if causes.is_empty() {
        causes.extend(run.signal.map(|signal| format!("the program {}", ended_by(signal))));
    }
    causes.extend(run.crash());
    if causes.is_empty() && !run.complete {
        causes.push("recording stopped before the program's own end".into());
    }
    let failure =
        run.failure().map(|failure| format!("{failure}, so the run may not have done all its work"));
    causes.iter().map(|cause| format!("the trace is incomplete: {cause}")).chain(failure).collect()
}
