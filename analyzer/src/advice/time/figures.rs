//! A listed loop's bytes and arithmetic, and how near they come to the machine's limits.

use std::collections::BTreeSet;

use super::part::{Operations, Owner, Part, bandwidth};
use super::rows::Row;
use super::run_time::RunTime;
use crate::advice::loop_verdict::{Basis, Bottleneck, Bound, LoopVerdict, Outcome, Scope, Usage};

/// Of a loop's time, what must be in parts with known counts for its figures to be given.
const MIN_COUNTED_SHARE: f64 = 0.8;
/// A loop that is measured to get this much of the bandwidth is bound by it, whatever the model says.
const SATURATED_SHARE: f64 = 0.75;
/// With fewer samples, a rate is noise.
const MIN_SAMPLES: f64 = 10.0;

pub(super) fn verdict(time: &RunTime, row: &Row, outcome: Outcome) -> LoopVerdict {
    let (run, is_measured) = (&time.facts.run, time.basis == Basis::Measured);
    let weight = |parts: &mut dyn Iterator<Item = &Part>| parts.map(|own| time.weight(own)).sum::<f64>();
    let (all, counted) = (weight(&mut row.parts(time)), row.parts(time).filter(|own| own.is_counted));
    let is_counted = weight(&mut counted.clone()) >= MIN_COUNTED_SHARE * all;
    // The other parts are taken to be like the counted ones.
    let scale = all / weight(&mut counted.clone()).max(f64::MIN_POSITIVE);
    let sum = |parts: &mut dyn Iterator<Item = &Part>| {
        parts.fold(Operations::default(), |sum, own| sum.add(&own.operations))
    };
    let (mix, operations) = (sum(&mut row.parts(time)), sum(&mut counted.clone()));
    let sources = counted.clone().map(|own| own.fetched.len()).max().filter(|_| is_counted).unwrap_or(0);
    let fetched_bytes: Vec<f64> = (0..sources)
        .map(|source| {
            scale
                * counted
                    .clone()
                    .filter_map(|own| own.fetched.get(source))
                    .map(|[bytes, _]| bytes)
                    .sum::<f64>()
        })
        .collect();
    let has_code = row.parts(time).any(|own| matches!(own.owner, Owner::Stored { .. }));
    let flops = (is_counted && has_code).then_some(scale * operations.flops);

    let threads: BTreeSet<u32> = row.parts(time).flat_map(|own| own.threads.iter().copied()).collect();
    let ranks = run.launch.as_ref().and_then(|launch| launch.size).unwrap_or(1);
    let threads = if is_measured { (threads.len() as u32).max(ranks) } else { 1 };
    let seconds = run.machine.as_ref().zip(match run.times() {
        Some(timer) => Some(all / 1e9).filter(|_| all >= MIN_SAMPLES * timer.period_nanoseconds as f64),
        None => run.machine.as_ref().map(|machine| row.parts(time).map(|own| own.seconds_on(machine)).sum()),
    });
    let seconds = seconds.filter(|(_, seconds)| *seconds > 0.0);
    let bandwidth = seconds.and_then(|(machine, seconds)| {
        let usage = |(source, bytes): (usize, &f64)| {
            (
                source,
                Usage { per_second: bytes / seconds, limit: bandwidth(machine, source, sources, threads) },
            )
        };
        fetched_bytes.iter().enumerate().map(usage).max_by(|a, b| a.1.share().total_cmp(&b.1.share()))
    });
    let peak = seconds.zip(flops.filter(|flops| *flops > 0.0)).map(|((machine, seconds), flops)| Usage {
        per_second: flops / seconds,
        limit: machine.flops * operations.flops / operations.double_flops,
    });
    let is_saturated =
        run.timed_run.is_some() && bandwidth.is_some_and(|(_, own)| own.share() >= SATURATED_SHARE);
    let mut instructions = Vec::from_iter(row.parts(time).flat_map(|own| own.instructions.iter().copied()));
    instructions.sort_unstable();
    instructions.dedup();
    let faults = run.times().map_or(Some(time.modelled_faults), |timer| timer.page_faults);
    LoopVerdict {
        scope: row.scope,
        place: row.place.clone(),
        variable: row.variable.clone(),
        share_of_run: row.share,
        seconds: is_measured.then_some(all / 1e9),
        bottleneck: match row.bottleneck.map(Bottleneck::bound) {
            Some(Bound::Compute) | None if is_saturated => Some(Bottleneck::Streams),
            _ => row.bottleneck,
        },
        vector_share: (mix.flops > 0.0).then(|| mix.vector_flops / mix.flops),
        vector_bytes: mix
            .vectors
            .iter()
            .filter(|(_, times)| **times > 0.0)
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(bytes, _)| *bytes),
        page_faults: faults.filter(|_| row.scope == Scope::Kernel),
        fetched_bytes,
        flops,
        bandwidth,
        peak,
        outcome,
        instructions,
    }
}
