//! The flag sets, compared.

use stridescope_lab::sections::optimization::{FlagSet, Optimization};

use super::{Context, Words};
use crate::agreement;
use crate::document::{Columns, Marks, Tone};
use crate::wording::{
    aside, axis, bar, bytes_cell, cell, chart, code, figure, listed, rows, time, times, warning,
};

pub(super) fn name(set: &FlagSet) -> String {
    if set.flags.trim().is_empty() { "no flags".into() } else { code(&set.flags, 70) }
}

pub(super) fn words(
    _: Context,
    Optimization { points, fastest, reference, is_one_program }: &Optimization,
) -> Words {
    let (right, wrong): (Vec<&FlagSet>, Vec<_>) = points.iter().partition(|set| set.speedup.is_some());
    let best = &points[*fastest];
    let others = || right.iter().copied().filter(|set| !std::ptr::eq(*set, best));
    let equals = listed(others().filter(|set| !set.is_slower).map(name));
    let gain = match right.first().zip(best.speedup).filter(|(first, _)| first.is_slower) {
        Some((first, speedup)) => format!(", {}x as fast as {}", figure(speedup), name(first)),
        None => String::new(),
    };
    let (winner, seconds) = (name(best), time(best.timing.seconds));
    let conclusion = match (others().count(), equals.is_empty()) {
        (0, _) if !wrong.is_empty() => format!("With {winner}, a run takes {seconds}."),
        (0, _) => format!("With {winner}, the only flag set timed, a run takes {seconds}."),
        (_, true) => format!("{winner} is fastest at {seconds}{gain}."),
        _ => format!("{winner} is fastest at {seconds}{gain}, but the noise does not tell it from {equals}."),
    };
    let conclusion = match wrong.len() {
        0 => conclusion,
        count => format!(
            "The results with {} differ from those with {}, so {} not count. {conclusion}",
            listed(wrong.iter().copied().map(name)),
            name(&points[*reference]),
            if count == 1 { "that time does" } else { "those times do" }
        ),
    };
    let bars = |is_right: bool| {
        let rows = points.iter().enumerate().filter(|(_, set)| set.speedup.is_some() == is_right);
        Marks::Boxes(rows.map(|(row, set)| bar(row, 0.0, set.timing.seconds)).collect())
    };
    let runs = points
        .iter()
        .enumerate()
        .flat_map(|(row, set)| set.timing.run_seconds.iter().map(move |seconds| [*seconds, -(row as f64)]));
    let tone = |set| if std::ptr::eq(set, best) { Tone::Good } else { Tone::Plain };
    let table = Columns::of(points)
        .left("Flags", name)
        .times(|set| &set.timing)
        .right("Speedup", |set| cell(set.speedup, times).toned(tone(set)))
        .right("Build", |set| cell(set.build_seconds, time))
        .right("Program", |set| bytes_cell(set.program_bytes))
        .left("Output", |set| agreement::cell(&set.agreement));
    let label = |set: &FlagSet| name(set).replace('`', "");
    let names = rows(points.iter().map(label));
    let mut series = vec![("median", bars(true))];
    series.extend((!wrong.is_empty()).then(|| ("other results", bars(false))));
    series.push(("each run", Marks::Points(runs.collect())));
    let mut blocks = vec![
        chart("Time for each flag set", [axis("seconds"), names], series),
        table.block(),
        aside("Each flag set has a build of its own, whose time is left out of the runs'."),
    ];
    blocks.extend(agreement::differences(
        &label(&points[*reference]),
        points.iter().map(|set| (label(set), &set.agreement)),
    ));
    blocks.extend(is_one_program.then(|| {
        warning("Every flag set gave the very same file. If the build keeps object files, set `clean`.")
    }));
    let tone = if *is_one_program { Tone::Warning } else { Tone::Plain };
    (conclusion, if wrong.is_empty() { tone } else { Tone::Bad }, blocks)
}
