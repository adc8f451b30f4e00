//! What the machine can do.

use stridescope_lab::sections::baseline::Baseline;

use super::{Context, Words};
use crate::document::{Block, Cell, Marks, Tone};
use crate::units::bytes;
use crate::wording::{
    aside, capitalised, cell, chart, counted, figure, logarithmic, round_bytes, table, ticked,
};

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
    let rows = measured.bandwidth.iter().zip(&measured.arithmetic).map(|(rates, peak)| {
        let figures =
            [rates.copy, rates.scale, rates.add, rates.triad, peak.flops].map(|value| cell(value, giga));
        [Cell::from(counted(rates.threads, "thread"))].into_iter().chain(figures)
    });
    let latencies = measured.latency.iter().map(|at| [at.bytes as f64, at.nanoseconds]).collect();
    let sizes = measured.latency.iter().step_by(2).map(|at| (at.bytes as f64, round_bytes(at.bytes)));
    let caches =
        baseline.caches.iter().map(|cache| (cache.name.as_str(), Marks::Threshold(cache.bytes as f64)));
    let mut blocks = vec![
        table(&["", "Copy, GB/s>", "Scale, GB/s>", "Add, GB/s>", "Triad, GB/s>", "Peak, GFLOP/s>"], rows),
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
        let row = |(key, name, factor, unit): (&str, &str, f64, &str)| {
            Some([name.into(), cell(hpcc.get(key)? * factor, figure), unit.into()])
        };
        blocks.extend([
            Block::Heading("HPC Challenge".into()),
            table(&["Benchmark", "Result>", ""], HPCC_FIGURES.into_iter().filter_map(row)),
            aside("One process and a small problem, with the BLAS that hpcc is linked to. Its arrays may fit in the last cache."),
        ]);
    }
    blocks.extend(
        baseline.measured.no_hpcc_reason.iter().map(|reason| {
            aside(format!("{}.", capitalised(&format!("no figures of HPC Challenge: {reason}"))))
        }),
    );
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
