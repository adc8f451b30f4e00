//! The JSON of `analyze`. Keys may be added, but never renamed or removed.

use serde_json::{Value, json};
use stridescope_analyzer::advice::{Advice, Alternative, Curve, Edit, Finding, Legality, RankSpread};
use stridescope_analyzer::place::Place;
use stridescope_analyzer::profile::{Line, Profile};
use stridescope_store::TraceFile;
use stridescope_store::facts::Facts;

use crate::hardware;
use crate::json_values::by_level;

fn line(facts: &Facts, line: &Line) -> Value {
    json!({
        "file": line.file,
        "line": line.line,
        "function": line.function,
        "accesses": line.counts.accesses,
        "misses": by_level(facts, &line.counts.misses),
        "tlb_misses": facts.run.cache.as_ref().map(|_| line.counts.tlb_misses),
        "latency": hardware::json_latency(&line.counts.measured),
        "served_by": hardware::json_levels(&line.counts.measured),
        "seconds": crate::timing::json_seconds(facts, line.counts.nanoseconds),
        "array": line.array_name.as_ref().map(|own| &own.name),
        "stride": line.stride_bytes,
    })
}

fn instruction(facts: &Facts, instruction: &Line) -> Option<Value> {
    let mut entry = line(facts, instruction);
    entry["instruction_address"] = crate::summary::instruction(instruction)?.into();
    Some(entry)
}

fn step(step: &Edit) -> Value {
    let Edit { kind, change, variable, loops, lines, amounts } = step;
    json!({"kind": kind.name(), "change": change, "variable": variable, "loops": loops, "lines": lines, "amounts": amounts})
}

fn alternative(facts: &Facts, alternative: &Alternative) -> Value {
    json!({
        "kind": alternative.kind.name(),
        "change": alternative.change,
        "predicted_speedup": alternative.speedup,
        "legality": alternative.legality.map(Legality::name),
        "misses_after": replayed(facts, &alternative.misses_after.levels),
    })
}

fn replayed(facts: &Facts, misses: &[u64]) -> Value {
    Value::Object(
        facts.replayed_level_names().into_iter().zip(misses.iter().copied().map(Value::from)).collect(),
    )
}

fn position(place: &Place) -> Value {
    json!({"file": place.file, "line": place.line, "function": place.function})
}

fn finding(facts: &Facts, finding: &Finding, spread: Option<&RankSpread>) -> Value {
    let (place, (low, high)) = (&finding.place, finding.speedup_range());
    json!({
        "kind": finding.kind.name(),
        "file": place.file,
        "line": place.line,
        "column": place.column,
        "function": place.function,
        "instruction_address": place.instruction_address.map(|address| format!("{address:#x}")),
        "variable": finding.variable,
        "loop": finding.outermost_loop.as_ref().map(position),
        "inlined_calls": finding.inlined_calls.iter().map(position).collect::<Value>(),
        "change": finding.change,
        "steps": finding.steps.iter().map(step).collect::<Value>(),
        "details": finding.details,
        "symptom": finding.symptom,
        "causes": finding.causes.iter().map(|cause| cause.name()).collect::<Value>(),
        "array": finding.array_name(facts),
        "legality": finding.legality.name(),
        "evidence": finding.evidence,
        "distinct_arrays": finding.distinct_arrays,
        "predicted_speedup": finding.speedup,
        "program_speedup": finding.program_speedup(),
        "optimised_speedup": finding.optimised_speedup,
        "typical_speedup": finding.typical_speedup,
        "speedup_range": [low, high],
        "is_modelled": facts.run.timer.is_some(),
        "share_of_run": finding.share_of_run,
        "spread": spread.map(crate::ranks::json_spread),
        "misses_before": replayed(facts, &finding.misses_before.levels),
        "misses_after": replayed(facts, &finding.misses_after.levels),
        "tlb_misses_before": finding.misses_before.tlb,
        "tlb_misses_after": finding.misses_after.tlb,
        "alternatives": finding.alternatives.iter().map(|own| alternative(facts, own)).collect::<Value>(),
    })
}

fn curve(curve: &Curve) -> Value {
    let place = curve.place.as_ref();
    json!({
        "file": place.map(|place| &place.file),
        "line": place.map(|place| place.line),
        "function": place.map(|place| &place.function),
        "points": curve.points.iter().map(|(bytes, ratio)| json!({"bytes": bytes, "miss_ratio": ratio})).collect::<Value>(),
    })
}

pub fn analysis(file: &TraceFile, profile: &Profile, advice: &Advice) -> Value {
    let (facts, run) = (file.facts(), &file.facts().run);
    let listed = |all: &[Finding], first: usize| -> Value {
        (first..).zip(all).map(|(index, each)| finding(facts, each, advice.spreads.get(index))).collect()
    };
    json!({
        "complete": run.complete,
        "command": run.command,
        "source": run.source,
        "exit_code": run.exit_code,
        "signal": run.signal,
        "failed_processes": run.failed_processes,
        "window": crate::json_values::window(run),
        "cache": run.cache,
        "every": run.every,
        "event": run.event,
        "period": run.period,
        "warnings": crate::summary::warnings(facts),
        "totals": {
            "accesses": profile.totals.accesses,
            "rows": file.row_count(),
            "misses": by_level(facts, &profile.totals.misses),
            "tlb_misses": run.cache.as_ref().map(|_| profile.totals.tlb_misses),
            "latency": hardware::json_latency(&profile.totals.measured),
            "served_by": hardware::json_levels(&profile.totals.measured),
            "seconds": crate::timing::json_seconds(facts, profile.totals.nanoseconds),
        },
        "machine": run.machine,
        "hot_loops": crate::breakdown::json_loops(advice),
        "time": crate::breakdown::json_rest(&advice.breakdown),
        "findings": listed(&advice.findings, 0),
        "notes": listed(&advice.notes, advice.findings.len()),
        "limits": advice.limits,
        "miss_ratio_curves": advice.curves.iter().map(curve).collect::<Value>(),
        "timer": crate::timing::json_timer(facts),
        "loops": advice.loops.iter().map(crate::timing::json_loop).collect::<Value>(),
        "ranks": crate::ranks::json_ranks(facts),
        "absent_ranks": run.launch.iter().flat_map(|launch| launch.absent_ranks()).collect::<Value>(),
        "mpi": crate::ranks::json_mpi(facts),
        "lines": profile.lines.iter().map(|each| line(facts, each)).collect::<Value>(),
        "instructions": profile.instructions.iter().filter_map(|each| instruction(facts, each)).collect::<Value>(),
    })
}
