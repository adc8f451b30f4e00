//! The terminal summary of a trace: totals, warnings and the worst lines.

use std::fmt::Write;

use stridescope_analyzer::aliasing::Aliasing;
use stridescope_analyzer::profile::{Line, Profile};
use stridescope_store::TraceFile;
use stridescope_store::facts::{Facts, file_name};

use crate::document::Columns;
use crate::units::{count, percent, printable, short_array, shortened};
use crate::wording::{bytes_cell, miss_headings, or_dash};
use crate::{ending, hardware};

/// What the user should know before trusting the figures.
pub(crate) fn warnings(facts: &Facts) -> Vec<String> {
    let run = &facts.run;
    let aliasing = Aliasing::of(facts).map(|Aliasing { every, share, better_every, .. }| {
        format!(
            "--every {every} is in step with a loop (aliasing), so the rows misrepresent {:.0}% of the accesses; \
             the counts are still exact. Use --every {better_every}, or leave the option out",
            100.0 * share
        )
    });
    ending::problems(run).into_iter().chain(aliasing).chain(run.warnings.iter().cloned()).collect()
}

/// The totals in one line, and any warnings.
pub fn headline(file: &TraceFile, profile: &Profile) -> String {
    totals(file, profile) + &warning_lines(file.facts())
}

pub fn warning_lines(facts: &Facts) -> String {
    warnings(facts).iter().map(|warning| format!("warning: {}\n", printable(warning.trim_end()))).collect()
}

pub fn totals(file: &TraceFile, profile: &Profile) -> String {
    let (facts, totals) = (file.facts(), &profile.totals);
    let mut text = match (&facts.run.timer, &facts.run.cache) {
        (Some(timer), _) => crate::timing::totals(facts, timer, totals),
        (_, Some(_)) => format!("{} accesses", count(totals.accesses)),
        (None, None) => hardware::samples(facts, totals),
    };
    if let Some(window) = facts.run.window() {
        _ = write!(text, " in {window}");
    }
    if let ranks @ 2.. = facts.ranks().len() {
        _ = write!(text, " by {ranks} ranks");
    } else if facts.processes.len() > 1 {
        _ = write!(text, " by {} processes", facts.processes.len());
    }
    let stored = if facts.run.every > 1 { format!("1 in {}", facts.run.every) } else { "all".into() };
    let rate =
        |(name, misses): (&String, &u64)| format!("{name} {} missed", percent(*misses, totals.accesses));
    let mut rates: Vec<String> = facts.level_names().iter().zip(&totals.misses).map(rate).collect();
    rates.extend(hardware::totals(&totals.measured));
    _ = write!(text, ", {stored} stored in {}     {}", file.path().display(), rates.join(", "));
    printable(text.trim_end()) + "\n"
}

/// Adds each of the named `further` sections that leaves the whole within about a screen, and says which do not.
pub fn fill_screen<const N: usize>(
    sections: &mut Vec<String>,
    further: [(&str, String); N],
    wants_all: bool,
) {
    const SCREEN_LINES: usize = 60;
    let height = |section: &String| section.lines().count() + usize::from(!section.is_empty());
    let mut left_out = Vec::new();
    for (name, section) in further.into_iter().filter(|(_, section)| !section.is_empty()) {
        match wants_all || sections.iter().chain([&section]).map(height).sum::<usize>() <= SCREEN_LINES {
            true => sections.push(section),
            false => left_out.push(name),
        }
    }
    sections.extend(
        (!left_out.is_empty()).then(|| format!("--all adds {}.\n", crate::wording::listed(left_out))),
    );
}

/// What stands for the line in code without names.
pub(crate) fn instruction(line: &Line) -> Option<String> {
    line.instruction_address.map(|address| format!("{address:#x}"))
}

/// `matmul.c:14`, or what is known of that.
fn place(line: &Line) -> Option<String> {
    let number = line.line.map_or(String::new(), |number| format!(":{number}"));
    line.file.as_deref().map(|file| format!("{}{number}", file_name(file))).or_else(|| instruction(line))
}

/// A table of at most `limit` lines.
pub fn worst_lines(facts: &Facts, profile: &Profile, limit: usize) -> String {
    let (is_sampled, measured) = (facts.run.cache.is_none(), &profile.totals.measured);
    let (is_timed, shown) = (facts.run.timer.is_some(), profile.worst_lines(limit));
    let array = |line: &Line| line.array.map(|array| &facts.arrays[array]);
    let no_stride = if is_sampled { "-" } else { "varies" };
    let latencies = hardware::HEADINGS.into_iter().filter(|_| !measured.is_empty()).map(String::from);
    let table = Columns::of(&shown)
        .left("line", |line| shortened(&or_dash(place(line)), 26))
        .left("function", |line| shortened(&or_dash(line.function.as_ref()), 32))
        .left("array", |line| short_array(&or_dash(line.array_name.as_ref().map(ToString::to_string)), 32))
        .right("size", |line| bytes_cell(array(line).map(|array| array.bytes)))
        .right("stride", |line| line.stride_bytes.map_or(no_stride.into(), |stride| stride.to_string()))
        .right("time", |line| crate::timing::duration(line.counts.nanoseconds))
        .only_if(is_timed)
        .right("share", |line| crate::timing::share_of_run(facts, profile, line.counts.nanoseconds))
        .only_if(facts.run.times().is_some())
        .right(if is_sampled { "samples" } else { "accesses" }, |line| count(line.counts.accesses))
        .only_if(!is_timed)
        .each(latencies, |line, at| hardware::cells(&line.counts.measured, measured)[at].clone())
        .each(miss_headings(facts, "miss"), |line, level| count(line.counts.misses[level]))
        .table;
    let hint = match shown.first() {
        None => return String::new(),
        Some(Line { file: None, .. }) if facts.run.command.is_empty() => {
            "  Importing with --exe PROGRAM adds source lines, if the file has instruction addresses.\n"
        }
        Some(Line { file: None, .. }) => {
            "  Code without debug information is listed by function; building it with -g adds lines.\n"
        }
        Some(_) => "",
    };
    format!("Worst lines\n{table}{hint}")
}
