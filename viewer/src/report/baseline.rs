//! What the machine can do.

use stridescope_lab::sections::baseline::Baseline;

use super::{Context, Words};
use crate::document::{Block, Columns, Marks, Tone};
use crate::units::bytes;
use crate::wording::{aside, cell, chart, counted, figure, logarithmic, round_bytes, ticked};

/// HPCC's name for a figure, ours, and the factor to our unit.
const HPCC_FIGURES: [(&str, &str, f64, &str); 9] = [
    ("HPL_Tflops", "HPL, a dense linear system", 1e3, "GFLOP/s"),
    ("SingleDGEMM_Gflops", "DGEMM, a matrix multiply", 1.0, "GFLOP/s"),
    ("SingleFFT_Gflops", "FFT", 1.0, "GFLOP/s"),
    ("SingleSTREAM_Copy", "STREAM copy", 1.0, "GB/s"),
    ("SingleSTREAM_Scale", "STREAM scale", 1.0, "GB/s"),
    ("SingleSTREAM_Add", "STREAM add", 1.0, "GB/s"),
    ("SingleSTREAM_Triad", "STREAM triad", 1.0, "GB/s"),
    ("PTRANS_GBs", "PTRANS, a transpose", 1.0, "GB/s"),
    ("SingleRandomAccess_GUPs", "RandomAccess", 1e3, "M updates/s"),
];

pub(super) fn words(_: Context, baseline: &Baseline) -> Words {
    let (measured, giga) = (&baseline.measured.microbenchmarks, |value: f64| figure(value / 1e9));
    let rates = Columns::of(measured.bandwidth.iter().zip(&measured.arithmetic))
        .left("", |(rates, _)| counted(rates.threads, "thread"))
        .right("Copy, GB/s", |(rates, _)| cell(rates.copy, giga))
        .right("Scale, GB/s", |(rates, _)| cell(rates.scale, giga))
        .right("Add, GB/s", |(rates, _)| cell(rates.add, giga))
        .right("Triad, GB/s", |(rates, _)| cell(rates.triad, giga))
        .right("Peak, GFLOP/s", |(_, peak)| cell(peak.flops, giga));
    let latencies = measured.latency.iter().map(|at| [at.bytes as f64, at.nanoseconds]).collect();
    let sizes = measured.latency.iter().step_by(2).map(|at| (at.bytes as f64, round_bytes(at.bytes)));
    let caches =
        baseline.caches.iter().map(|cache| (cache.name.as_str(), Marks::Threshold(cache.bytes as f64)));
    let mut blocks = vec![
        rates.block(),
        aside(format!(
            "STREAM's four kernels on three arrays of {} each, and double-precision multiply-adds in {} registers. A loop that \
             does fewer than {} operations for each byte from memory is bound by memory here.",
            bytes(measured.array_bytes),
            measured.arithmetic.first().map_or("", |peak| &peak.instructions),
            figure(baseline.balance_flops_per_byte)
        )),
        chart(
            "Latency of a random load",
            [ticked(logarithmic("working set"), sizes), logarithmic("nanoseconds")],
            caches.chain([("", Marks::Measured(latencies))]),
        ),
    ];
    if let Some(hpcc) = &baseline.measured.hpcc {
        let figures = Columns::of(HPCC_FIGURES.into_iter().filter(|(key, ..)| hpcc.contains_key(*key)))
            .left("Benchmark", |(_, name, ..)| name)
            .right("Result", |(key, _, factor, _)| cell(hpcc[key] * factor, figure))
            .left("", |(.., unit)| unit);
        blocks.extend([
            Block::Heading("HPC Challenge".into()),
            figures.block(),
            aside("One process and a small problem, with the BLAS that hpcc is linked to. Its arrays may fit in the last cache."),
        ]);
    }
    let reasons = baseline.measured.no_hpcc_reason.iter();
    blocks.extend(reasons.map(|reason| aside(format!("No figures of HPC Challenge: {reason}."))));
    let latency = measured.latency.last().map_or(String::new(), |far| {
        format!(", and a load from memory takes {} ns", figure(far.nanoseconds))
    });
    let conclusion = format!(
        "This machine reaches {} GFLOP/s and {} GB/s{latency}.",
        giga(baseline.peak_flops),
        giga(baseline.triad_bytes_per_second)
    );
    (conclusion, Tone::Plain, blocks)
}
