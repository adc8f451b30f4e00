//! The real times of a trace that a timer sampled, for the terminal and as JSON.

use serde_json::{Value, json};
use stridescope_analyzer::advice::{Advice, TimedLoop};
use stridescope_analyzer::profile::{Counts, Profile};
use stridescope_analyzer::ranks::seconds;
use stridescope_store::facts::{Facts, Timer};

use crate::advice::short_place;
use crate::document::Columns;
use crate::units::{count, percent, shortened};
use crate::wording::or_dash;

const MAX_STRIDES: usize = 4;
/// The table leaves out loops with a smaller part of the time.
const SHOWN_FROM_ONE_IN: u64 = 100;

/// `3.2 ms`, `412 ms`, `1.27 s`.
pub(crate) fn duration(nanoseconds: u64) -> String {
    match nanoseconds {
        ..9_950_000 => format!("{:.1} ms", 1e3 * seconds(nanoseconds)),
        9_950_000..999_500_000 => format!("{:.0} ms", 1e3 * seconds(nanoseconds)),
        _ => format!("{:.2} s", seconds(nanoseconds)),
    }
}

/// A share of all the CPU time, with the kernel's.
pub(crate) fn share_of_run(facts: &Facts, profile: &Profile, nanoseconds: u64) -> String {
    let kernel = facts.run.times().and_then(|timer| timer.kernel_nanoseconds).unwrap_or(0);
    percent(nanoseconds, profile.totals.nanoseconds.saturating_add(kernel))
}

fn samples(facts: &Facts) -> u64 {
    facts.timing.code.iter().map(|time| time.samples).sum()
}

/// The start of the headline.
pub(crate) fn totals(facts: &Facts, timer: &Timer, totals: &Counts) -> String {
    let unknown = match timer.unknown_addresses {
        0 => String::new(),
        unknown => format!(" (and {} at unknown addresses)", count(unknown)),
    };
    format!(
        "{} elapsed, {} in user code; {} samples show {} accesses{unknown}",
        duration(timer.wall_nanoseconds),
        duration(totals.nanoseconds),
        count(samples(facts)),
        count(totals.accesses)
    )
}

/// A table of at most `limit` nests. Empty for a trace without times.
pub fn loops(facts: &Facts, advice: &Advice, profile: &Profile, limit: usize) -> String {
    let nests = advice.loops.chunk_by(|_, next| next.depth > 0).take(limit);
    let matters = |each: &&TimedLoop| each.nanoseconds > profile.totals.nanoseconds / SHOWN_FROM_ONE_IN;
    let name = |each: &TimedLoop| {
        let variable = each.variable.as_ref().map_or(String::new(), |variable| format!(" ({variable})"));
        format!("{}{}{variable}", "  ".repeat(each.depth), shortened(&short_place(&each.place), 26))
    };
    let strides = |each: &TimedLoop| {
        let mut strides: Vec<String> =
            each.strides_bytes.iter().take(MAX_STRIDES).map(i64::to_string).collect();
        strides.extend((each.strides_bytes.len() > MAX_STRIDES).then(|| "...".into()));
        if strides.is_empty() { "-".into() } else { strides.join(", ") }
    };
    let table = Columns::of(nests.flatten().filter(matters))
        .left("loop", name)
        .left("function", |each| shortened(&or_dash(each.place.function.as_ref()), 24))
        .left("strides", strides)
        .right("iterations", |each| {
            or_dash(each.iterations.map(|iterations| format!("~{}", count(iterations))))
        })
        .right("time", |each| duration(each.nanoseconds))
        .right("share", |each| share_of_run(facts, profile, each.nanoseconds))
        .table;
    if table.rows.is_empty() { String::new() } else { format!("Slowest loops\n{table}") }
}

/// Null for a trace without times.
pub(crate) fn json_seconds(facts: &Facts, nanoseconds: u64) -> Option<f64> {
    facts.run.times().map(|_| seconds(nanoseconds))
}

pub(crate) fn json_timer(facts: &Facts) -> Option<Value> {
    facts.run.times().map(|timer| {
        json!({
            "sampler": timer.sampler,
            "samples": samples(facts),
            "period_seconds": seconds(timer.period_nanoseconds),
            "wall_seconds": seconds(timer.wall_nanoseconds),
            "unknown_addresses": timer.unknown_addresses,
            "kernel_seconds": timer.kernel_nanoseconds.map(seconds),
            "page_faults": timer.page_faults,
        })
    })
}

pub(crate) fn json_loop(each: &TimedLoop) -> Value {
    json!({
        "file": each.place.file,
        "line": each.place.line,
        "function": each.place.function,
        "instruction_address": each.place.instruction_address.map(|address| format!("{address:#x}")),
        "variable": each.variable,
        "depth": each.depth,
        "seconds": seconds(each.nanoseconds),
        "iterations": each.iterations,
        "strides": each.strides_bytes,
    })
}
