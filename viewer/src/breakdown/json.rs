//! The keys `hot_loops` and `time` of `analyze --json`.

use serde_json::{Value, json};
use stridescope_analyzer::advice::{Advice, Bottleneck, Bound, Breakdown, LoopVerdict, Outcome};

use super::words;

pub(crate) fn json_loops(advice: &Advice) -> Value {
    let sources = &advice.breakdown.sources;
    let entry = |own: &LoopVerdict| {
        let (findings, reason) = match &own.outcome {
            Outcome::Findings(indexes) => (&indexes[..], words::findings(advice, indexes)),
            Outcome::NoGain(reason) | Outcome::NotAnalysed(reason) => (&[][..], reason.clone()),
        };
        let bytes =
            sources.iter().zip(&own.fetched_bytes).map(|(source, bytes)| (source.clone(), *bytes as u64));
        json!({
            "scope": own.scope.name(),
            "file": own.place.file,
            "line": own.place.line,
            "function": own.place.function,
            "instruction_address": own.place.instruction_address.map(|address| format!("{address:#x}")),
            "variable": own.variable,
            "share_of_run": own.share_of_run,
            "seconds": own.seconds,
            "bound": own.bound().map(Bound::name),
            "bottleneck": own.bottleneck.map(Bottleneck::name),
            "bytes_from": (!own.fetched_bytes.is_empty()).then(|| Value::from_iter(bytes)),
            "flops": own.flops.map(|flops| flops as u64),
            "share_of_bandwidth": own.bandwidth.map(|(_, usage)| usage.share()),
            "bandwidth_of": own.bandwidth.and_then(|(source, _)| sources.get(source)),
            "share_of_peak": own.peak.map(|usage| usage.share()),
            "vector_share": own.vector_share,
            "vector_bits": own.vector_bytes.map(|bytes| 8 * bytes),
            "page_faults": own.page_faults,
            "outcome": own.outcome.name(),
            "reason": reason,
            "findings": findings,
        })
    };
    advice.breakdown.loops.iter().map(entry).collect()
}

pub(crate) fn json_rest(Breakdown { basis, rest, .. }: &Breakdown) -> Value {
    json!({"basis": basis.name(), "smaller_loops": rest.smaller_loops, "other_code": rest.other_code, "system": rest.system})
}
