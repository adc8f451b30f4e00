//! The JSON of `analyze`. Keys may be added, but never renamed or removed.

use serde_json::{Map, Value, json};
use stridescope_analyzer::profile::{Line, Profile};
use stridescope_tracer::facts::Facts;
use stridescope_tracer::store::TraceFile;

/// `{level: count}`, or null without a cache model.
pub(crate) fn by_level(facts: &Facts, counts: &[u64]) -> Value {
    let levels = facts.level_names().into_iter().zip(counts.iter().copied().map(Value::from));
    facts.run.cache.as_ref().map(|_| Map::from_iter(levels)).into()
}

fn line(facts: &Facts, line: &Line) -> Value {
    json!({
        "file": line.file,
        "line": line.line,
        "function": line.function,
        "accesses": line.counts.accesses,
        "misses": by_level(facts, &line.counts.misses),
        "tlb_misses": line.counts.tlb_misses,
        "array": line.array.map(|array| &facts.arrays[array].name),
        "stride": line.stride_bytes,
    })
}

pub fn analysis(file: &TraceFile, profile: &Profile) -> Value {
    let (facts, run) = (file.facts(), &file.facts().run);
    json!({
        "complete": run.complete,
        "command": run.command,
        "source": run.source,
        "exit_code": run.exit_code,
        "signal": run.signal,
        "cache": run.cache,
        "every": run.every,
        "warnings": crate::summary::warnings(facts),
        "totals": {
            "accesses": profile.totals.accesses,
            "rows": file.row_count(),
            "misses": by_level(facts, &profile.totals.misses),
            "tlb_misses": profile.totals.tlb_misses,
        },
        "findings": [],
        "notes": [],
        "lines": profile.lines.iter().map(|each| line(facts, each)).collect::<Value>(),
    })
}
