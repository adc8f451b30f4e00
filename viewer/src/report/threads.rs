//! Strong scaling.

use stridescope_lab::sections::scaling::{Count, Limit, Scaling};

use super::{Context, Words};
use crate::agreement;
use crate::document::{Block, Cell, Columns, Marks, Tone};
use crate::wording::{
    aside, axis, capitalised, cell, chart, counted, exact_cell, listed, rough_share, share, ticked, times,
    warning,
};

/// Below this, most of the added threads are wasted.
pub(super) const POOR_EFFICIENCY: f64 = 0.6;

fn plots(Scaling { points, cores, .. }: &Scaling, noun: &str) -> [Block; 3] {
    let line = |value: fn(&Count) -> Option<f64>| {
        points.iter().filter_map(|count| Some([count.p.into(), value(count)?])).collect::<Vec<_>>()
    };
    let plot = |title: &str, unit: &str, ideal, fit: Vec<[f64; 2]>, measured| {
        let cores = points
            .iter()
            .any(|count| count.above_cores)
            .then(|| (counted(*cores, "core"), Marks::Threshold((*cores).into())));
        let fit = (!fit.is_empty()).then(|| ("Amdahl's law, fitted".into(), Marks::Guide(fit)));
        let series = cores
            .into_iter()
            .chain([("ideal".into(), Marks::Guide(ideal))])
            .chain(fit)
            .chain([("measured".into(), Marks::Measured(measured))]);
        let ticks = points.iter().map(|count| (count.p.into(), count.p.to_string()));
        chart(title, [ticked(axis(&format!("{noun}s")), ticks), axis(unit)], series)
    };
    let seconds = line(|count| count.speedup.map(|_| count.timing.seconds));
    let (fitted, speedups) = (line(|count| count.fitted_speedup), line(|count| count.speedup));
    let percents = line(|count| Some(100.0 * count.efficiency?));
    [
        plot("Time", "seconds", line(|count| Some(count.ideal_seconds)), Vec::new(), seconds),
        plot("Speedup", "times as fast", line(|count| Some(count.p.into())), fitted, speedups),
        plot("Efficiency", "percent", line(|_| Some(100.0)), Vec::new(), percents),
    ]
}

fn limits(threads: &Scaling, parallel: f64) -> [Block; 3] {
    let mut table = Columns::of(&threads.limits)
        .left("Processors", |Limit { processors, .. }| {
            format!("{processors}{}", if *processors == threads.cores { " (this machine)" } else { "" })
        })
        .right("Amdahl: this problem", |limit| cell(limit.amdahl, times))
        .right("Gustafson: a problem that grows", |limit| cell(limit.gustafson, times))
        .table;
    table.rows.extend(
        threads.amdahl_limit.map(|limit| vec!["unlimited".into(), cell(limit, times), cell(None, times)]),
    );
    let basis = if threads.fitted_counts < 3 {
        "only two counts, so it is rough".into()
    } else {
        format!("{} counts", threads.fitted_counts)
    };
    [
        Block::Heading(format!("Limits at {} parallel", share(parallel))),
        Block::Table(table),
        aside(format!(
            "The fraction is fitted to {basis}. Both laws assume that memory and communication keep up, so they are upper bounds."
        )),
    ]
}

/// `noun` is `thread` or `rank`.
pub(super) fn words(context: Context, threads: &Scaling, noun: &str) -> Words {
    let wrong = listed(threads.wrong_counts().map(|count| count.p.to_string()));
    let (conclusion, tone) = match threads.widest().zip(threads.parallel_fraction) {
        Some(((p, speedup), parallel)) => (
            format!(
                "On {} the program runs {} as fast as on one, an efficiency of {}, as if {} of it were parallel.",
                counted(p, noun),
                times(speedup),
                rough_share(speedup / f64::from(p)),
                rough_share(parallel)
            ),
            if speedup / f64::from(p) < POOR_EFFICIENCY { Tone::Warning } else { Tone::Good },
        ),
        None if !wrong.is_empty() => (String::new(), Tone::Bad),
        None => (
            format!(
                "No count above one was timed within the machine's {}, so no parallel fraction is fitted.",
                counted(threads.cores, "core")
            ),
            Tone::Warning,
        ),
    };
    let (conclusion, tone) = match wrong.is_empty() {
        true => (conclusion, tone),
        false => {
            let fault = format!(
                "The results on {wrong} {noun}s differ from those on one, so their speed does not count."
            );
            (format!("{fault} {conclusion}").trim_end().into(), Tone::Bad)
        }
    };
    let above = format!("above the {}", counted(threads.cores, "core"));
    let table = Columns::of(&threads.points)
        .right(&capitalised(&format!("{noun}s")), |count| exact_cell(f64::from(count.p)))
        .times(|count| &count.timing)
        .right("Speedup", |count| cell(count.speedup, times))
        .right("Efficiency", |count| cell(count.efficiency, rough_share))
        .right("Karp-Flatt", |count| cell(count.karp_flatt, |serial| format!("{serial:.3}")))
        .left("Output", |count| agreement::cell(&count.agreement))
        .left("", |count| Cell::from(if count.above_cores { &*above } else { "" }).toned(Tone::Warning));
    let mut blocks = vec![
        table.block(),
        aside(
            "Karp-Flatt is the serial fraction that would explain a speedup. Where it stays level, serial code is the limit; \
             where it rises, overhead is. Counts above the cores are left out of the fit.",
        ),
    ];
    let labelled = threads.points.iter().map(|count| (counted(count.p, noun), &count.agreement));
    blocks.extend(agreement::differences(&counted(1, noun), labelled));
    let is_busy = context.report.system.result.as_ref().is_some_and(|system| system.is_busy);
    blocks.extend(
        is_busy.then(|| warning("The machine was busy, so the program may well scale better than this.")),
    );
    if threads.points.iter().filter(|count| count.speedup.is_some()).count() > 1 {
        blocks.extend(plots(threads, noun));
    }
    blocks.extend(threads.parallel_fraction.into_iter().flat_map(|parallel| limits(threads, parallel)));
    (conclusion, tone, blocks)
}
