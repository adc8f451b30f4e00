//! The model of scaling, its test, and its predictions.

use stridescope_lab::sections::model::{Forecast, Formula, Model, Network, Prediction, Tested};

use super::threads::times;
use super::{Context, Words};
use crate::document::{Block, Cell, Marks, Tone};
use crate::units::bytes;
use crate::wording::{
    aside, cell, chart, figure, listed, logarithmic, rough_share, share, table, ticked, time, warning,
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

fn whole(value: f64) -> Cell {
    cell(value, |value| value.to_string())
}

fn held_out(model: &Model, counts: &str) -> Block {
    let row = |point: &Tested| {
        let error = cell(point.error, |error| format!("{:+.1}%", 100.0 * error));
        [
            whole(point.n),
            whole(point.p.into()),
            cell(point.seconds, time),
            cell(point.predicted_seconds, time),
            error,
        ]
    };
    table(&["Size>", counts, "Measured>", "Predicted>", "Error>"], model.points.iter().map(row))
}

fn predictions(model: &Model, counts: &str) -> Block {
    let cells = |each: &Forecast| {
        [cell(each.seconds, time), cell(each.speedup, times), cell(each.efficiency, rough_share)]
    };
    let rival = format!("Time with {}>", model.other.formula.growth.name());
    let mut headings = vec!["Size>", counts, "Time>", "Speedup>", "Efficiency>"];
    headings.extend((!model.forms_differ).then_some(&*rival));
    headings.extend(model.target.iter().flat_map(|_| ["Target: time>", "speedup>", "efficiency>"]));
    let row = |each: &Prediction| {
        let start = [whole(each.n), whole(each.p.into())].into_iter().chain(cells(&each.here));
        let other = (!model.forms_differ).then(|| cell(each.other_seconds, time));
        start.chain(other).chain(each.on_target.iter().flat_map(cells)).collect::<Vec<_>>()
    };
    table(&headings, model.predictions.iter().map(row))
}

fn plot(model: &Model, noun: &str) -> Block {
    let n = model.points.iter().map(|point| point.n).fold(0.0, f64::max);
    let all = model.predictions.iter().map(|each| each.p).chain(model.points.iter().map(|point| point.p));
    let doublings = all.max().unwrap_or(1).next_power_of_two().ilog2();
    let curve = |formula: &Formula| {
        let counts = (0..=4 * doublings).map(|step| (f64::from(step) / 4.0).exp2());
        (
            format!("model with {}", formula.growth.name()),
            Marks::Guide(counts.map(|p| [p, formula.seconds(n, p)]).collect()),
        )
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
    let (noun, counts) = if model.counts_ranks { ("rank", "Ranks>") } else { ("thread", "Threads>") };
    let (fit, other) = (&model.fit, &model.other);
    let is_poor = fit.held_out_error > MAX_ERROR;
    let verdict = match (is_poor, model.forms_differ) {
        (true, _) => ", which is too much to trust its predictions",
        (_, false) => "; the data cannot tell log2 p from p - 1",
        _ => "",
    };
    let conclusion = format!(
        "{} seconds misses held-out points by {}{verdict}.",
        equation(&fit.formula),
        share(fit.held_out_error)
    );
    let rival = format!(
        "The other form, {}, misses them by {}.",
        equation(&other.formula),
        share(other.held_out_error)
    );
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
        blocks.insert(
            0,
            warning(format!(
                "The results on {counts} {noun}s differ from those on one, so the fit leaves them out."
            )),
        );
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
