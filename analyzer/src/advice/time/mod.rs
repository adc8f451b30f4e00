//! Where the time goes: every instruction belongs to one part, and the parts make up the listed loops.
//!
//! `counted` prices the parts of a trace of every access, `sampled` judges those of a timer's samples, and `unstored`
//! has the code of which only accesses or times are known. `rows` gathers the parts, and `outcome` says what came of each.

mod bottleneck;
mod counted;
mod figures;
mod outcome;
mod part;
mod rows;
mod run_time;
mod sampled;
mod unstored;

use super::finding::Finding;
use super::loop_verdict::Breakdown;
use super::source::Source;
use outcome::Results;
pub(super) use outcome::{Trial, Tried};
pub(super) use rows::is_same_row;
pub(super) use run_time::RunTime;

/// `trials` are the kernels' replays, slowest first. `limit` is why no loop was analysed, if none was.
pub(super) fn breakdown(
    time: &RunTime,
    source: &Source,
    [findings, notes]: [&[Finding]; 2],
    trials: &[Trial],
    limit: Option<&str>,
) -> Breakdown {
    let levels = part::cache_of(time.facts).into_iter().flat_map(|cache| &cache.levels()[1..]);
    let sources = levels.map(|level| level.name.clone()).chain(["memory".into()]).collect();
    let (listed, rest) = rows::of(time, source);
    let results = Results::new(time, findings, notes, trials, limit);
    let verdict = |row: &rows::Row| figures::verdict(time, row, results.outcome(row));
    Breakdown {
        basis: time.basis,
        is_counted: time.facts.run.cache.is_some(),
        sources,
        loops: listed.iter().map(verdict).collect(),
        rest,
    }
}
