//! The model of scaling, its test, and its predictions.

use stridescope_lab::sections::model::{Forecast, Formula, Model, Network};

use super::{Context, Words};
use crate::document::{Block, Columns, Marks, Tone};
use crate::units::bytes;
use crate::wording::{
    aside, cell, chart, exact_cell, figure, listed, logarithmic, rough_share, share, ticked, time, times,
    warning,
};

/// With a larger error on the held-out points, the model does not describe the program.
const MAX_ERROR: f64 = 0.15;

fn constant(value: f64) -> String {
    if value == 0.0 || value >= 1e-3 { figure(value) } else { format!("{value:.2e}") }
}

fn equation(Formula { growth, k1, exponent, k2, k3, .. }: &Formula) -> String {
    let [k1, k2, k3] = [*k1, *k2, *k3].map(constant);
    format!("T = {k1} * n^{exponent:.2} / p + {k2} * ({}) + {k3}", growth.name())
}

fn held_out(model: &Model, counts: &str) -> Block {
    Columns::of(&model.points)
        .right("Size", |point| exact_cell(point.n))
        .right(counts, |point| exact_cell(f64::from(point.p)))
        .right("Measured", |point| cell(point.seconds, time))
        .right("Predicted", |point| cell(point.predicted_seconds, time))
        .right("Error", |point| cell(point.error, |error| format!("{:+.1}%", 100.0 * error)))
        .block()
}

fn predictions(model: &Model, counts: &str) -> Block {
    let cells = |each: Forecast| {
        [cell(each.seconds, time), cell(each.speedup, times), cell(each.efficiency, rough_share)]
    };
    let on_target =
        model.target.iter().flat_map(|_| ["Target: time", "speedup", "efficiency"].map(String::from));
    Columns::of(&model.predictions)
        .right("Size", |each| exact_cell(each.n))
        .right(counts, |each| exact_cell(f64::from(each.p)))
        .each(["Time", "Speedup", "Efficiency"].map(String::from), |each, at| cells(each.here)[at].clone())
        .right(&format!("Time with {}", model.other.formula.growth.name()), |each| {
            cell(each.other_seconds, time)
        })
        .only_if(!model.forms_differ)
        .each(on_target, |each, at| each.on_target.map(|there| cells(there)[at].clone()).unwrap_or_default())
        .block()
}

fn plot(model: &Model, noun: &str) -> Block {
    let n = model.points.iter().map(|point| point.n).fold(0.0, f64::max);
    let all = model.predictions.iter().map(|each| each.p).chain(model.points.iter().map(|point| point.p));
    let doublings = all.max().unwrap_or(1).next_power_of_two().ilog2();
    let curve = |formula: &Formula| {
        let counts = (0..=4 * doublings).map(|step| (f64::from(step) / 4.0).exp2());
        let line = Marks::Guide(counts.map(|p| [p, formula.seconds(n, p)]).collect());
        (format!("model with {}", formula.growth.name()), line)
    };
    let measured =
        model.points.iter().filter(|point| point.n == n).map(|point| [point.p.into(), point.seconds]);
    let series = [curve(&model.fit.formula)]
        .into_iter()
        .chain((!model.forms_differ).then(|| curve(&model.other.formula)));
    let ticks = (0..=doublings).map(|power| (f64::from(1 << power), (1 << power).to_string()));
    chart(
        &format!("Time at size {n}"),
        [ticked(logarithmic(&format!("{noun}s")), ticks), logarithmic("seconds")],
        series.chain([("measured".into(), Marks::Points(measured.collect()))]),
    )
}

fn network(network: &Network) -> [Block; 3] {
    let (latency, bandwidth) =
        (figure(1e6 * network.latency_seconds), figure(network.bytes_per_second / 1e9));
    let line = |seconds: &dyn Fn([f64; 2]) -> f64| {
        network.messages.iter().map(|message| [message[0], 1e6 * seconds(*message)]).collect()
    };
    let series = [
        ("fitted", Marks::Guide(line(&|[bytes, _]| network.seconds(bytes)))),
        ("measured", Marks::Points(line(&|[_, seconds]| seconds))),
    ];
    [
        Block::Heading(format!("A message takes {latency} µs + bytes / {bandwidth} GB/s")),
        chart("Ping-pong, one way", [logarithmic("bytes"), logarithmic("microseconds")], series),
        aside(
            "Measured between the two ranks that the launcher starts. On one host, that is not the network.",
        ),
    ]
}

fn target(model: &Model) -> Option<Block> {
    let power = figure(model.target?.power.unwrap_or(1.0));
    let communication = match (&model.network, model.message_bytes) {
        (None, _) => "and so does communication, since the cost of a message here is unknown".into(),
        (_, Some(size)) => format!(
            "and communication follows the cost of the program's mean message, {}",
            bytes(size as u64)
        ),
        (_, None) => {
            "and communication follows the latency alone, since the efficiency section has no message sizes"
                .into()
        }
    };
    Some(aside(format!("On the target, computing runs {power} times as fast, {communication}.")))
}

pub(super) fn words(_: Context, model: &Model) -> Words {
    let (noun, counts) = if model.counts_ranks { ("rank", "Ranks") } else { ("thread", "Threads") };
    let (fit, other) = (&model.fit, &model.other);
    let is_poor = fit.held_out_error > MAX_ERROR;
    let verdict = match (is_poor, model.forms_differ) {
        (true, _) => ", which is too much to trust its predictions",
        (_, false) => "; the data cannot tell log2 p from p - 1",
        _ => "",
    };
    let [(own, own_error), (other, error)] =
        [fit, other].map(|each| (equation(&each.formula), share(each.held_out_error)));
    let conclusion = format!("{own} seconds misses held-out points by {own_error}{verdict}.");
    let rival = format!("The other form, {other}, misses them by {error}.");
    let mut blocks = vec![
        match model.forms_differ {
            true => aside(rival),
            false => warning(format!(
                "{rival} The data cannot tell the two apart, so both are shown. Time three or more numbers of \
                 {noun}s, up to where communication matters."
            )),
        },
        plot(model, noun),
        Block::Heading("Predictions".into()),
        predictions(model, counts),
        aside("The further a prediction lies from the measured points, the less their error says about it."),
    ];
    if !model.wrong_counts.is_empty() {
        let counts = listed(model.wrong_counts.iter().map(u32::to_string));
        let left_out =
            format!("The results on {counts} {noun}s differ from those on one, so the fit leaves them out.");
        blocks.insert(0, warning(left_out));
    }
    blocks.extend(target(model));
    blocks.extend([
        Block::Heading("Each point, predicted by a fit to the others".into()),
        held_out(model, counts),
    ]);
    blocks.extend(model.network.iter().flat_map(network));
    blocks.extend(
        model.network_note.iter().map(|note| aside(format!("The cost of a message is unknown: {note}."))),
    );
    (conclusion, if is_poor || !model.forms_differ { Tone::Warning } else { Tone::Good }, blocks)
}
