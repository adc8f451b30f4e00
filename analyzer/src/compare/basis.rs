//! What the traces can be compared on, what may mislead, and the gate.

use stridescope_cache::LevelSpec;
use stridescope_store::facts::{Facts, ended_by};

use super::results::Basis;
use super::{Agreement, Comparison, Trace};

fn is_alike(a: &LevelSpec, b: &LevelSpec) -> bool {
    (a.size_bytes, a.ways, a.line_bytes) == (b.size_bytes, b.ways, b.line_bytes)
}

impl Basis {
    pub(super) fn of(traces: &[(String, &Facts)]) -> Self {
        let caches: Option<Vec<_>> = traces.iter().map(|(_, facts)| facts.run.cache.as_ref()).collect();
        let Some(caches) = caches else {
            let sampled = traces.iter().filter(|(_, facts)| facts.run.cache.is_none());
            let names: Vec<&str> = sampled.map(|(label, _)| label.as_str()).collect();
            let limit = format!(
                "{} {} only samples, which give no counts of accesses or misses, so only shares, strides and sizes \
                 are compared; trace with --backend probe for more",
                names.join(" and "),
                if names.len() == 1 { "holds" } else { "hold" },
            );
            return Self { limit: Some(limit), ..Self::default() };
        };
        let first = caches[0];
        // A level sees only what the ones before it missed, so the first difference spoils all the rest.
        let shared = |index: usize| {
            first.levels().iter().zip(caches[index].levels()).take_while(|(a, b)| is_alike(a, b)).count()
        };
        let count = (0..caches.len()).map(shared).min().unwrap_or(0);
        let levels: Vec<String> = first.levels()[..count].iter().map(|level| level.name.clone()).collect();
        let differs = |index: &usize| {
            let other = caches[*index];
            shared(*index) < first.levels().len().max(other.levels().len())
                || !is_alike(first.tlb(), other.tlb())
        };
        let limit = (0..caches.len()).find(differs).map(|index| {
            let compared = match count {
                0 => "misses are not compared".into(),
                _ => format!("misses are compared only in {}", levels.join(" and ")),
            };
            format!(
                "the simulated caches differ ({first} in {}, {} in {}), so {compared}; trace all with the same --cache",
                traces[0].0, caches[index], traces[index].0
            )
        });
        let has_tlb = count > 0 && caches.iter().all(|cache| is_alike(cache.tlb(), first.tlb()));
        Self { has_counts: true, levels, has_tlb, has_same_cache: limit.is_none(), limit }
    }
}

/// Why two traces' totals may differ without the code being better or worse.
fn unfairness(first: &Trace, other: &Trace) -> Option<String> {
    let (a, b) = (&first.label, &other.label);
    let scope =
        |trace: &Trace| trace.run.window().map_or("the whole program".into(), |own| format!("only {own}"));
    let (ours, theirs) = (&first.run, &other.run);
    let cure = match () {
        () if ours.function != theirs.function => "the same --function",
        () if ours.is_attached != theirs.is_attached => "a command, or both with --pid",
        () if ours.is_attached && ours.phase.duration_seconds.is_none() => "the same --duration",
        () if ours.phase != theirs.phase => "the same --skip-calls, --calls, --delay and --duration",
        () if ours.phase.calls.is_some() && ours.recorded_calls != theirs.recorded_calls => {
            "a --calls that both reach"
        }
        () => return None,
    };
    Some(format!("{a} covers {} and {b} {}; trace both with {cure}", scope(first), scope(other)))
}

/// Why a trace's counts may be those of less than the whole work.
fn incompleteness(Trace { label, run, .. }: &Trace) -> Option<String> {
    let crash = run.signal.map(|signal| format!("the program {}", ended_by(signal))).or_else(|| run.crash());
    match (crash, run.complete) {
        (Some(crash), _) => {
            Some(format!("{label} is incomplete, since {crash}; mend that, and trace it again"))
        }
        (None, false) => {
            Some(format!("{label} is incomplete, so its counts are too low; trace it to the end"))
        }
        (None, true) => run.failure().map(|failure| {
            format!(
                "in {label}, {failure}; trace a run that succeeds, or give that status to --accept-status"
            )
        }),
    }
}

pub(super) fn warnings(traces: &[Trace]) -> Vec<String> {
    let first = &traces[0];
    let mut warnings: Vec<String> = traces.iter().filter_map(incompleteness).collect();
    for other in &traces[1..] {
        if !other.is_related {
            warnings.push(format!(
                "{} and {} look like unrelated programs: their hot code has no source or functions in common",
                first.label, other.label
            ));
        }
        warnings.extend(unfairness(first, other));
    }
    if traces.iter().any(|trace| trace.run.phase.is_timed()) {
        warnings.push(
            "a window of seconds holds more work on a faster or idler machine, so totals vary from run to run; \
             --function with --calls gives the same work each time"
                .into(),
        );
    }
    warnings
}

/// The verdict of `--fail-above`.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    pub limit_percent: f64,
    /// The level whose misses grew most from the first trace to the last.
    pub level: String,
    /// Infinite where the first had none.
    pub growth_percent: f64,
    pub is_over_limit: bool,
    /// A variant whose output disagrees, which trips the gate too.
    pub wrong_variant: Option<String>,
}

impl Gate {
    pub fn is_tripped(&self) -> bool {
        self.is_over_limit || self.wrong_variant.is_some()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("--fail-above cannot judge these traces: {0}")]
pub struct Refusal(String);

impl Comparison {
    /// Trips when the last trace's total misses, at any level, exceed the first's by more than the limit.
    pub fn gate(&self, limit_percent: f64) -> Result<Gate, Refusal> {
        let entrants = self.trial.as_ref().map_or(&[][..], |trial| &trial.entrants);
        if let Some(failed) =
            [entrants.first(), entrants.last()].into_iter().flatten().find(|e| e.failure.is_some())
        {
            return Err(Refusal(format!("{} has no trace; mend it first", failed.label)));
        }
        let [first, .., last] = &self.traces[..] else { return Err(Refusal("it needs two".into())) };
        let obstacle = (self.basis.limit.clone())
            .or_else(|| [first, last].into_iter().find_map(incompleteness))
            .or_else(|| unfairness(first, last));
        if let Some(obstacle) = obstacle {
            return Err(Refusal(obstacle));
        }
        let growth = |(before, after): (&u64, &u64)| match before == after {
            true => 0.0,
            false => 100.0 * (*after as f64 - *before as f64) / *before as f64,
        };
        let growths = first.totals.misses.iter().zip(&last.totals.misses).map(growth);
        let (growth_percent, level) =
            (growths.zip(&self.basis.levels).rev().max_by(|a, b| a.0.total_cmp(&b.0)))
                .ok_or_else(|| Refusal("they hold no accesses".into()))?;
        let wrong = entrants.iter().find(|entrant| matches!(entrant.agreement, Some(Agreement::Differs(_))));
        Ok(Gate {
            limit_percent,
            level: level.clone(),
            growth_percent,
            is_over_limit: growth_percent > limit_percent,
            wrong_variant: wrong.map(|entrant| entrant.label.clone()),
        })
    }
}
