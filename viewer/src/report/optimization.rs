//! The flag sets, compared.

use stridescope_analyzer::report::optimization::{FlagSet, Optimization};

use super::wording::{
    aside, axis, bar, bytes_cell, cell, chart, code, figure, listed, rows, table, time, timing_cells, warning,
};
use super::{Context, Words};
use crate::document::{Cell, Marks, Tone};

pub(super) fn name(set: &FlagSet) -> String {
    if set.flags.trim().is_empty() { "no flags".into() } else { code(&set.flags, 70) }
}

pub(super) fn words(
    _: Context,
    Optimization { points, fastest, is_one_program, .. }: &Optimization,
) -> Words {
    let (best, others) = (&points[*fastest], || {
        points.iter().enumerate().filter(|(index, _)| index != fastest).map(|(_, set)| set)
    });
    let equals = listed(others().filter(|set| !set.is_slower).map(name));
    let gain = if points[0].is_slower {
        format!(", {}x as fast as {}", figure(best.speedup), name(&points[0]))
    } else {
        String::new()
    };
    let conclusion = match (others().count(), equals.is_empty()) {
        (0, _) => format!(
            "With {}, the only flag set timed, a run takes {}.",
            name(best),
            time(best.timing.seconds)
        ),
        (_, true) => format!("{} is fastest at {}{gain}.", name(best), time(best.timing.seconds)),
        (_, false) => format!(
            "{} is fastest at {}{gain}, but the noise does not tell it from {equals}.",
            name(best),
            time(best.timing.seconds)
        ),
    };
    let bars = points.iter().enumerate().map(|(row, set)| bar(row, 0.0, set.timing.seconds)).collect();
    let runs = points
        .iter()
        .enumerate()
        .flat_map(|(row, set)| set.timing.run_seconds.iter().map(move |seconds| [*seconds, -(row as f64)]));
    let row =
        |set: &FlagSet| {
            let speedup = cell(set.speedup, |speedup| figure(speedup) + "x")
                .toned(if std::ptr::eq(set, best) { Tone::Good } else { Tone::Plain });
            let rest = [speedup, cell(set.build_seconds, time), bytes_cell(set.program_bytes)];
            [Cell::from(name(set))].into_iter().chain(timing_cells(&set.timing)).chain(rest)
        };
    let names = rows(points.iter().map(|set| name(set).replace('`', "")));
    let mut blocks = vec![
        chart(
            "Time for each flag set",
            [axis("seconds"), names],
            [("median", Marks::Boxes(bars)), ("each run", Marks::Points(runs.collect()))],
        ),
        table(&["Flags", "Time>", "Deviation>", "Speedup>", "Build>", "Program>"], points.iter().map(row)),
        aside("Each flag set has a build of its own, whose time is left out of the runs'."),
    ];
    blocks.extend(is_one_program.then(|| {
        warning("Every flag set gave the very same file. If the build keeps object files, set `clean`.")
    }));
    (conclusion, if *is_one_program { Tone::Warning } else { Tone::Plain }, blocks)
}
