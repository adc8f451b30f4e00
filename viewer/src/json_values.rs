//! Values that several JSON outputs have.

use serde_json::{Map, Value, json};
use stridescope_analyzer::place::Place;
use stridescope_store::facts::{Facts, Run};

/// `{level: count}`, or null without a cache model.
pub(crate) fn by_level(facts: &Facts, counts: &[u64]) -> Value {
    let levels = facts.level_names().into_iter().zip(counts.iter().copied().map(Value::from));
    facts.run.cache.as_ref().map(|_| Map::from_iter(levels)).into()
}

pub(crate) fn place(place: &Place) -> Value {
    json!({ "file": place.file, "line": place.line, "function": place.function })
}

/// Null for a whole run.
pub(crate) fn window(run: &Run) -> Value {
    let window = run.is_partial().then(|| {
        json!({
            "function": run.function,
            "skip_calls": run.phase.skip_calls,
            "calls": run.phase.calls,
            "recorded_calls": run.recorded_calls,
            "delay_seconds": run.phase.delay_seconds,
            "duration_seconds": run.phase.duration_seconds,
        })
    });
    window.into()
}
