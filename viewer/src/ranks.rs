//! A parallel run's ranks and MPI calls, for the terminal and as JSON.

use std::path::Path;

use serde_json::{Value, json};
use stridescope_analyzer::advice::RankSpread;
use stridescope_analyzer::profile::Counts;
use stridescope_analyzer::ranks::{Calls, MpiProfile, totals};
use stridescope_lab::experiment::command_line;
use stridescope_store::Merged;
use stridescope_store::facts::{Facts, named_ranks};

use crate::document::Columns;
use crate::timing::{duration, json_seconds};
use crate::units::{bytes, count, printable, shortened};
use crate::wording::{miss_headings, or_dash, place};

/// Of more ranks than this, the busiest and the idlest are listed.
const MAX_RANKS: usize = 8;

/// What `merge` did, and what is missing.
pub fn merged(Merged { run, rows, skipped, .. }: &Merged, path: &Path) -> String {
    let ranks: Vec<u32> = run.launch.iter().flat_map(|launch| &launch.merged).map(|each| each.rank).collect();
    let name = command_line(&[path.to_string_lossy()]);
    let skipped = skipped.iter().map(|path| format!("{} is missing or empty", path.display()));
    let warnings = skipped.chain(crate::ending::problems(run)).chain(run.warnings.iter().cloned());
    let lines = [format!("{} with {} rows stored in {name}", named_ranks(&ranks), count(*rows))].into_iter();
    lines
        .chain(warnings.map(|warning| format!("warning: {warning}")))
        .map(|line| printable(&line) + "\n")
        .collect()
}

/// `jacobi.c:52`, or the calling function.
pub(crate) fn call_site(calls: &Calls) -> String {
    let source = calls.file.as_ref().zip(calls.line).map(|(file, line)| place(file, line));
    or_dash(source.or_else(|| calls.caller.clone()))
}

fn rank_table(facts: &Facts) -> Option<String> {
    let mut all: Vec<(u32, Counts)> = totals(facts).into_iter().collect();
    let mut title = (all.len() > 1).then_some("Ranks".to_owned())?;
    if all.len() > MAX_RANKS {
        title = format!("The busiest and the idlest of {} ranks", all.len());
        all.sort_by_key(|(_, counts)| std::cmp::Reverse((counts.nanoseconds, counts.accesses)));
        all.drain(MAX_RANKS / 2..all.len() - MAX_RANKS / 2);
    }
    let is_timed = facts.run.timer.is_some();
    let table = Columns::of(&all)
        .right("rank", |(rank, _)| rank.to_string())
        .right("CPU time", |(_, counts)| duration(counts.nanoseconds))
        .only_if(is_timed)
        .right(if facts.run.cache.is_some() { "accesses" } else { "samples" }, |(_, counts)| {
            count(counts.accesses)
        })
        .only_if(!is_timed)
        .each(miss_headings(facts, "miss"), |(_, counts), level| count(counts.misses[level]))
        .table;
    Some(format!("{title}\n{table}"))
}

fn call_table(facts: &Facts, limit: usize) -> Option<String> {
    let sites = MpiProfile::of(&facts.mpi).sites;
    let is_timed = sites.first()?.seconds.is_some();
    let time =
        |seconds: Option<f64>| seconds.map(|seconds| duration((seconds * 1e9) as u64)).unwrap_or_default();
    let table = Columns::of(sites.iter().take(limit))
        .left("function", |site| &site.function)
        .left("called at", |site| shortened(&call_site(site), 32))
        .right("calls", |site| count(site.calls))
        .right("sent", |site| bytes(site.sent_bytes))
        .right("received", |site| bytes(site.received_bytes))
        .right("time", |site| time(site.seconds))
        .only_if(is_timed)
        .right("waiting", |site| time(site.waiting_seconds))
        // A single rank's file does not show when its partners arrived.
        .only_if(is_timed && facts.mpi.len() > 1)
        .table;
    let part =
        if sites.len() > limit { format!(", {limit} of {} sites", sites.len()) } else { String::new() };
    (limit > 0).then(|| format!("MPI calls{part}\n{table}"))
}

/// The ranks side by side, and at most `limit` MPI call sites. Empty for a serial run.
pub fn tables(facts: &Facts, limit: usize) -> String {
    rank_table(facts).into_iter().chain(call_table(facts, limit)).collect::<Vec<_>>().join("\n")
}

pub(crate) fn json_ranks(facts: &Facts) -> Value {
    let rank = |(rank, counts): (u32, Counts)| {
        json!({
            "rank": rank,
            "accesses": counts.accesses,
            "misses": crate::json_values::by_level(facts, &counts.misses),
            "seconds": json_seconds(facts, counts.nanoseconds),
        })
    };
    totals(facts).into_iter().map(rank).collect()
}

pub(crate) fn json_mpi(facts: &Facts) -> Value {
    json!((!facts.mpi.is_empty()).then(|| MpiProfile::of(&facts.mpi)))
}

pub(crate) fn json_spread(spread: &RankSpread) -> Value {
    json!({
        "ranks": spread.ranks,
        "judged": spread.judged,
        "share_of_rank": spread.share_of_rank,
        "predicted_speedup": spread.speedup,
    })
}
