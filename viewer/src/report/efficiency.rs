//! Productive and lost time, for the whole run and for each marked interval.

use stridescope_analyzer::ranks::{Calls, MpiProfile};
use stridescope_lab::sections::efficiency::{Efficiency, Interval, Parts, Split};
use stridescope_store::facts::named_ranks;

use super::threads::POOR_EFFICIENCY;
use super::{Context, Words};
use crate::document::{Block, Columns, Marks, Tone};
use crate::wording::{
    aside, axis, bar, bytes_cell, capitalised, cell, chart, counted, exact_cell, place, rough_share, rows,
    share, time, warning,
};

/// Of more than this, an even choice from the least to the most productive is drawn.
const MAX_DRAWN: usize = 32;
const MAX_SITES: usize = 20;

type Part = fn(&Parts) -> f64;

/// They add up to a worker's whole time.
const STACK: [(&str, Part); 5] = [
    ("productive", |parts| parts.productive_seconds),
    ("waiting for a late partner", |parts| parts.waiting_seconds),
    ("other communication", |parts| parts.communication_seconds - parts.waiting_seconds),
    ("idle", |parts| parts.idle_seconds),
    ("insufficient parallelism", |parts| parts.insufficient_parallelism_seconds.unwrap_or(0.0)),
];

fn balance(split: &Split, noun: &str) -> Block {
    let (parts, workers) = (&split.parts, counted(split.workers.len(), noun));
    let lines = [
        (format!("Total: {workers} x {}", time(split.execution_seconds)), Some(split.total_seconds)),
        ("Productive".into(), Some(parts.productive_seconds)),
        ("Lost".into(), Some(parts.lost_seconds)),
        ("- to insufficient parallelism".into(), parts.insufficient_parallelism_seconds),
        ("- to communication".into(), Some(parts.communication_seconds)),
        ("- - of which waiting for a late partner".into(), Some(parts.waiting_seconds)),
        ("- to idling".into(), Some(parts.idle_seconds)),
        ("Load imbalance".into(), Some(parts.imbalance_seconds)),
        ("Computing that overlaps communication".into(), parts.overlap_seconds),
    ];
    Columns::of(&lines)
        .left("", |(name, _)| name)
        .right("Time", |(_, seconds)| cell(*seconds, time))
        .right("Share", |(_, seconds)| cell(seconds.map(|seconds| seconds / split.total_seconds), share))
        .block()
}

fn drawing(split: &Split, noun: &str) -> Block {
    let (mut drawn, all) = (Vec::from_iter(&split.workers), split.workers.len());
    let mut title = format!("Each {noun}'s time");
    if all > MAX_DRAWN {
        drawn.sort_by(|a, b| a.parts.productive_seconds.total_cmp(&b.parts.productive_seconds));
        drawn = (0..MAX_DRAWN).map(|index| drawn[index * (all - 1) / (MAX_DRAWN - 1)]).collect();
        title = format!("{MAX_DRAWN} of the {all} {noun}s, from the least to the most productive");
    }
    let mut ends = vec![0.0; drawn.len()];
    let layer = |(name, part): &(&'static str, Part)| {
        let boxes = drawn.iter().zip(&mut ends).enumerate().filter_map(|(row, (worker, end))| {
            let from = std::mem::replace(end, *end + part(&worker.parts));
            (*end > from).then(|| bar(row, from, *end))
        });
        (*name, Marks::Boxes(boxes.collect()))
    };
    let known = STACK.len() - usize::from(split.parts.insufficient_parallelism_seconds.is_none());
    let names = rows(drawn.iter().map(|worker| format!("{noun} {}", worker.number)));
    chart(&title, [axis("seconds"), names], STACK[..known].iter().map(layer))
}

fn interval(interval: &Interval) -> [Block; 3] {
    let at =
        interval.file.as_deref().zip(interval.line).map(|(file, line)| format!(" at {}", place(file, line)));
    let (entered, efficiency) = (counted(interval.entries, "time"), rough_share(interval.split.efficiency));
    let heading = format!(
        "Interval {}{}, entered {entered}: {efficiency} efficient",
        interval.number,
        at.unwrap_or_default()
    );
    [Block::Heading(heading), balance(&interval.split, "rank"), drawing(&interval.split, "rank")]
}

fn calls(profile: &MpiProfile) -> [Block; 3] {
    let listing = |place: &str, name: fn(&Calls) -> String, all: &[Calls]| {
        Columns::of(all)
            .left("Function", |each| &each.function)
            .left(place, name)
            .right("Calls", |each| exact_cell(each.calls as f64))
            .right("Sent", |each| bytes_cell(each.sent_bytes))
            .right("Received", |each| bytes_cell(each.received_bytes))
            .right("Time", |each| cell(each.seconds, time))
            .right("Waiting", |each| cell(each.waiting_seconds, time))
            .block()
    };
    let slowest = &profile.sites[..profile.sites.len().min(MAX_SITES)];
    let callers = |each: &Calls| counted(each.ranks.len(), "rank");
    [
        Block::Heading("MPI calls, on all ranks together".into()),
        listing("Called at", crate::ranks::call_site, slowest),
        Block::Details("By function".into(), vec![listing("Called by", callers, &profile.functions)]),
    ]
}

fn method(efficiency: &Efficiency, noun: &str) -> String {
    let basis = match efficiency.mpi {
        Some(_) => {
            "The run lasts from MPI_Init to MPI_Finalize. Communication is the time in MPI calls, and a rank that \
             finishes early is idle."
        }
        None => {
            "Communication is the time in the OpenMP runtime, and what exceeds the least of any thread counts as \
             waiting. A thread that sleeps, is in the kernel or has no core is idle."
        }
    };
    let mut text = format!("{basis} Load imbalance is part of the waiting and idling, not a further loss.");
    if efficiency.whole.parts.insufficient_parallelism_seconds.is_none() {
        text += &format!(
            " Work that every {noun} repeats counts as productive; a study's run on one {noun} shows it."
        );
    }
    if efficiency.waiting_is_extrapolated {
        text += " Waiting is measured on each rank's first calls, and extended to the later ones of the same site.";
    }
    text
}

pub(super) fn words(context: Context, efficiency: &Efficiency) -> Words {
    let (whole, noun) = (&efficiency.whole, if efficiency.mpi.is_some() { "rank" } else { "thread" });
    let losses = STACK[1..].iter().map(|(name, part)| (*name, part(&whole.parts)));
    let (name, seconds) = losses.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    let mut conclusion = format!(
        "On {} the run is {} efficient: {} of {} are lost, and the largest part is {name}, {}.",
        counted(whole.workers.len(), noun),
        rough_share(whole.efficiency),
        time(whole.parts.lost_seconds),
        time(whole.total_seconds),
        time(seconds)
    );
    let mut blocks = vec![balance(whole, noun), drawing(whole, noun), aside(method(efficiency, noun))];
    let is_whole = efficiency.absent_ranks.is_empty();
    if !is_whole {
        conclusion +=
            &format!(" {}: absent or unfinished.", capitalised(&named_ranks(&efficiency.absent_ranks)));
        let effect = "The figures leave those ranks out, and waiting for them counts as other communication.";
        blocks.insert(0, warning(effect));
    }
    let is_wrong = context.report.prints_other_results(efficiency);
    if is_wrong {
        conclusion += &format!(" Its results differ from those on one {noun}, though.");
    }
    blocks.extend(efficiency.intervals.iter().flat_map(interval));
    blocks.extend(efficiency.mpi.iter().filter(|profile| !profile.sites.is_empty()).flat_map(calls));
    let is_good = is_whole && !is_wrong && whole.efficiency >= POOR_EFFICIENCY;
    (conclusion, if is_good { Tone::Good } else { Tone::Warning }, blocks)
}
