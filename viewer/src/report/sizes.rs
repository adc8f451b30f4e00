//! How time and memory grow with the problem.

use stridescope_lab::sections::sizes::{Crossing, Size, Sizes};

use super::{Context, Words};
use crate::document::{Block, Columns, Marks, Tone};
use crate::wording::{
    aside, bars, bytes_cell, cell, chart, figure, listed, logarithmic, or_dash, round_bytes, ticked, time,
    warning,
};

fn plot(sizes: &Sizes) -> Block {
    let (title, points) = ("Time against problem size", &sizes.points);
    let (Some(exponent), Some(ideal)) = (sizes.exponent, sizes.ideal_exponent) else {
        return bars(title, "seconds", points.iter().map(|point| (&*point.label, point.timing.seconds)));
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
    let table = Columns::of(&sizes.points)
        .right("Size", |point| &point.label)
        .times(|point| &point.timing)
        .right("Ideal", |point| cell(point.ideal_seconds, time))
        .right("Power of the step", |point| cell(point.step_exponent, |exponent| format!("{exponent:.2}")))
        .right("Peak memory", |point| bytes_cell(point.peak_bytes))
        .right("Data", |point| bytes_cell(point.data_bytes.map(|bytes| bytes as u64)))
        .left("Fits in", |point| or_dash(point.fits_in.as_ref()));
    let mut blocks = vec![plot(sizes), table.block()];
    let crossing =
        |at: &Crossing| format!("{} ({}) at about size {}", at.level, round_bytes(at.bytes), figure(at.size));
    let crossings = listed(sizes.leaves_cache.iter().map(crossing));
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
