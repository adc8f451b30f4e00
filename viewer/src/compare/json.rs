//! The JSON of `compare`. Keys may be added, but never renamed or removed.

use serde_json::{Map, Value, json};
use stridescope_analyzer::compare::{
    Agreement, ArrayRow, Change, Comparison, Entrant, FindingRow, Gate, Measure, NestRow, Prediction, Trace,
};

use super::nests::described;
use crate::json_values::place;

/// Adds each measure as a list with one entry for each trace. Code that did not run counts as zero.
fn with_measures(mut object: Value, comparison: &Comparison, measures: &[Option<Measure>]) -> Value {
    let each = |value: &dyn Fn(&Measure) -> Value, zero: &dyn Fn(&Measure) -> Value| -> Value {
        let pairs = measures.iter().zip(&comparison.traces);
        pairs.map(|(own, trace)| own.as_ref().map_or_else(|| zero(&trace.totals), value)).collect()
    };
    let counts = |count: &dyn Fn(&Measure) -> Option<u64>| {
        each(&|own| count(own).into(), &|totals| count(totals).map(|_| 0).into())
    };
    let levels = comparison.basis.levels.iter().enumerate();
    let misses = levels.map(|(level, name)| (name.clone(), counts(&|own| Some(own.misses[level]))));
    object["accesses"] = counts(&|own| own.accesses);
    object["misses"] = Map::from_iter(misses).into();
    object["tlb_misses"] = counts(&|own| own.tlb_misses);
    object["share"] = each(&|own| own.share.into(), &|_| 0.0.into());
    object["bytes_moved"] = counts(&|own| own.bytes_moved);
    object["bytes_per_access"] = each(&|own| own.bytes_per_access.into(), &|_| Value::Null);
    object["stride"] = each(&|own| own.stride_bytes.into(), &|_| Value::Null);
    object["footprint"] = counts(&|own| own.footprint_bytes);
    object
}

fn change(change: &Change) -> Value {
    let mut object = json!({"kind": change.name(), "text": described(change)});
    match change {
        Change::Interchanged { order, .. } => object["order"] = json!(order),
        Change::Vectorized { after, .. } => {
            object["bytes"] = after.map(|vector| vector.bytes).into();
            object["lanes"] = after.and_then(|vector| vector.lanes).into();
        }
        Change::Unrolled { factor, .. }
        | Change::Jammed { factor, .. }
        | Change::UnrolledFully { trips: factor, .. } => {
            object["factor"] = (*factor).into();
        }
        Change::Fused { loops } | Change::Distributed { loops } => object["loops"] = (*loops).into(),
        Change::LibraryCall { function, .. } => object["function"] = function.as_str().into(),
        _ => {}
    }
    object
}

fn nest(comparison: &Comparison, row: &NestRow) -> Value {
    let mut object = row.place().map_or(json!({}), place);
    object["places"] = row.places.iter().map(|own| own.as_ref().map(place)).collect();
    object["matched_by"] = row.matched_by.name().into();
    object["changes"] = row.changes.iter().map(|own| own.iter().map(change).collect::<Value>()).collect();
    with_measures(object, comparison, &row.measures)
}

fn finding(comparison: &Comparison, row: &FindingRow) -> Value {
    let by_level = |counts: &[u64]| {
        Map::from_iter(comparison.basis.levels.iter().cloned().zip(counts.iter().map(|n| json!(n))))
    };
    let prediction = |own: &Prediction| json!({"before": by_level(&own.before), "predicted": by_level(&own.predicted), "measured": by_level(&own.measured)});
    let finding = &row.finding;
    json!({
        "kind": finding.kind.name(),
        "file": finding.place.file,
        "line": finding.place.line,
        "function": finding.place.function,
        "change": finding.change,
        "legality": finding.legality.name(),
        "predicted_speedup": finding.speedup,
        "present": row.present,
        "status": row.statuses.iter().map(|status| status.name()).collect::<Value>(),
        "misses": row.statuses.iter().map(|status| status.prediction().map(prediction)).collect::<Value>(),
    })
}

fn trace(trace: &Trace) -> Value {
    let run = &trace.run;
    json!({
        "name": trace.label,
        "command": run.command,
        "source": run.source,
        "window": crate::json_values::window(run),
        "cache": run.cache,
        "complete": run.complete,
        "exit_code": run.exit_code,
        "signal": run.signal,
        "failed_processes": run.failed_processes,
        "related": trace.is_related,
    })
}

fn variant(entrant: &Entrant) -> Value {
    let difference = entrant.agreement.as_ref().and_then(Agreement::difference);
    json!({
        "name": entrant.label,
        "build": entrant.build_command,
        "failure": entrant.failure.as_ref().map(|own| json!({"stage": own.stage.name(), "reason": own.reason, "log": own.log})),
        "seconds": entrant.seconds,
        "median_seconds": entrant.spread.map(|spread| spread.median),
        "deviation_seconds": entrant.spread.map(|spread| spread.deviation),
        "speedup": entrant.pace.map(|pace| pace.speedup),
        "beyond_noise": entrant.pace.map(|pace| pace.is_beyond_noise),
        "peak_bytes": entrant.peak_bytes,
        "output": entrant.agreement.as_ref().map(Agreement::name),
        "difference": difference,
    })
}

pub fn json(comparison: &Comparison, gate: Option<&Gate>) -> Value {
    let (traces, trial) = (&comparison.traces, comparison.trial.as_ref());
    let totals = json!({
        "instructions": traces.iter().map(|trace| trace.instructions).collect::<Value>(),
        "stack_accesses": traces.iter().map(|trace| trace.stack_accesses).collect::<Value>(),
    });
    let all: Vec<_> = traces.iter().map(|trace| Some(trace.totals.clone())).collect();
    let functions = (comparison.functions.iter())
        .map(|row| with_measures(json!({"name": row.name, "file": row.file}), comparison, &row.measures));
    let array = |row: &ArrayRow| {
        with_measures(
            json!({"name": row.name, "kind": row.kind.name(), "bytes": row.sizes_bytes}),
            comparison,
            &row.measures,
        )
    };
    let gate = gate.map(|gate| {
        json!({
            "tripped": gate.is_tripped(),
            "limit_percent": gate.limit_percent,
            "level": gate.level,
            "growth_percent": gate.growth_percent,
        })
    });
    json!({
        "traces": traces.iter().map(trace).collect::<Value>(),
        "levels": comparison.basis.levels,
        "warnings": comparison.all_warnings().collect::<Vec<_>>(),
        "gate": gate,
        "variants": trial.map(|trial| trial.entrants.iter().map(variant).collect::<Value>()),
        "fastest": trial.and_then(|trial| Some(&trial.entrants[trial.winner?].label)),
        "totals": with_measures(totals, comparison, &all),
        "findings": comparison.findings.iter().map(|row| finding(comparison, row)).collect::<Value>(),
        "nests": comparison.nests.iter().map(|row| nest(comparison, row)).collect::<Value>(),
        "functions": functions.collect::<Value>(),
        "arrays": comparison.arrays.iter().map(array).collect::<Value>(),
    })
}
