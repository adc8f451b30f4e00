//! How time and memory grow with the problem.

use stridescope_lab::sections::sizes::{Size, Sizes};

use super::{Context, Words};
use crate::document::{Block, Cell, Marks, Tone};
use crate::wording::{
    aside, axis, bar, bytes_cell, cell, chart, figure, listed, logarithmic, round_bytes, rows, table, ticked,
    time, timing_cells, warning,
};

fn plot(sizes: &Sizes) -> Block {
    let (title, points) = ("Time against problem size", &sizes.points);
    let (Some(exponent), Some(ideal)) = (sizes.exponent, sizes.ideal_exponent) else {
        let bars =
            points.iter().enumerate().map(|(row, point)| bar(row, 0.0, point.timing.seconds)).collect();
        return chart(
            title,
            [axis("seconds"), rows(points.iter().map(|point| point.label.clone()))],
            [("", Marks::Boxes(bars))],
        );
    };
    let line = |seconds: fn(&Size) -> Option<f64>| {
        points.iter().filter_map(|point| Some([point.size?, seconds(point)?])).collect()
    };
    let series = [
        (format!("ideal: power {ideal}"), Marks::Guide(line(|point| point.ideal_seconds))),
        (format!("fit: power {exponent:.2}"), Marks::Guide(line(|point| point.fitted_seconds))),
        ("measured".into(), Marks::Measured(line(|point| Some(point.timing.seconds)))),
    ];
    let crossings = sizes
        .leaves_cache
        .iter()
        .filter(|at| at.is_within)
        .map(|at| (format!("leaves {}", at.level), Marks::Threshold(at.size)));
    let ticks = points.iter().filter_map(|point| Some((point.size?, point.label.clone())));
    chart(title, [ticked(logarithmic("size"), ticks), logarithmic("seconds")], crossings.chain(series))
}

pub(super) fn words(_: Context, sizes: &Sizes) -> Words {
    let conclusion = match (sizes.exponent, &sizes.points[..]) {
        (Some(exponent), _) => {
            let error = sizes.exponent_error.map_or(String::new(), |error| format!(" ± {error:.2}"));
            let ideal = sizes.ideal_exponent.filter(|_| sizes.is_ideal_given);
            let ideal =
                ideal.map_or(String::new(), |ideal| format!(", where the work grows with the power {ideal}"));
            format!("The time grows with the size to the power {exponent:.2}{error}{ideal}.")
        }
        (None, [first, .., last]) => format!(
            "A run takes {} at {} and {} at {}; an exponent needs sizes that are numbers.",
            time(first.timing.seconds),
            first.label,
            time(last.timing.seconds),
            last.label
        ),
        (None, _) => "One size gives no exponent.".into(),
    };
    let row = |point: &Size| {
        let rest = [
            cell(point.ideal_seconds, time),
            cell(point.step_exponent, |exponent| format!("{exponent:.2}")),
            bytes_cell(point.peak_bytes),
            bytes_cell(point.data_bytes.map(|bytes| bytes as u64)),
            point.fits_in.as_deref().unwrap_or("-").into(),
        ];
        [Cell::from(&point.label)].into_iter().chain(timing_cells(&point.timing)).chain(rest)
    };
    let headings =
        ["Size>", "Time>", "Deviation>", "Ideal>", "Power of the step>", "Peak memory>", "Data>", "Fits in"];
    let mut blocks = vec![plot(sizes), table(&headings, sizes.points.iter().map(row))];
    let crossings = listed(
        sizes
            .leaves_cache
            .iter()
            .map(|at| format!("{} ({}) at about size {}", at.level, round_bytes(at.bytes), figure(at.size))),
    );
    blocks.push(match sizes.data_exponent.filter(|_| !crossings.is_empty()) {
        Some(exponent) => Block::Paragraph(format!("The data grows with the power {exponent}, and so outgrows {crossings}."), Tone::Plain),
        None => aside("Where the data outgrows each cache is unknown: that takes three sizes over which the peak memory grows evenly, by 2 MiB or more."),
    });
    if sizes.exponent.is_some() && !sizes.is_ideal_given {
        blocks.push(aside(
            "The ideal line takes the whole power next below the fit. `complexity` gives the true one.",
        ));
    }
    if sizes.exponent.is_some() && sizes.is_start_up_felt {
        blocks
            .push(warning("The smallest run is so short that starting the process lowers the fitted power."));
    }
    (conclusion, Tone::Plain, blocks)
}
