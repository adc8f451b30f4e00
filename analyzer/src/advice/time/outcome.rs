//! What came of a listed loop: its findings, what was tried in vain, or why nothing was.

use super::part::{Owner, Part};
use super::rows::{MIN_SHARE, Row};
use super::run_time::RunTime;
use crate::advice::edit::Kind;
use crate::advice::finding::{Finding, Legality};
use crate::advice::loop_verdict::{Bottleneck, Bound, Outcome, Scope};
use crate::advice::rank;

/// Misses that cost a smaller part of the arithmetic's time leave nothing to gain.
const MAX_IDLE_WAITING: f64 = 0.3;
const LITTLE_WAITING: &str = "it hardly waits for memory";

/// What became of a kernel that got no finding.
pub(crate) struct Trial {
    pub(crate) sites: Vec<usize>,
    pub(crate) result: Tried,
}

pub(crate) enum Tried {
    /// Its misses cost too little for a replay to be worth it.
    Needless,
    Unreproduced,
    /// It is not among the slowest that are replayed.
    LeftOut,
    /// Each change that a rule proposed, with its gain.
    Changes(Vec<(Kind, f64)>),
}

/// All that advice has found.
pub(super) struct Results<'r> {
    time: &'r RunTime<'r>,
    /// The parts that each would speed up.
    findings: Vec<Vec<usize>>,
    notes: Vec<(&'r Finding, Vec<usize>)>,
    trials: &'r [Trial],
    limit: Option<&'r str>,
}

fn no_gain(reason: impl Into<String>) -> Outcome {
    Outcome::NoGain(reason.into())
}

fn not_analysed(reason: impl Into<String>) -> Outcome {
    Outcome::NotAnalysed(reason.into())
}

fn of_note(note: &Finding) -> Outcome {
    let (kind, gain) = (note.kind.name(), note.speedup);
    no_gain(match note.legality {
        Legality::Blocked => format!("a dependence forbids `{kind}` ({gain:.1}x)"),
        _ => format!("`{kind}` is a note: it may save {:.0}% of the run", 100.0 * note.saving()),
    })
}

fn of_changes(changes: &[(Kind, f64)], row: &Row) -> Outcome {
    let mut kinds: Vec<&str> = changes.iter().map(|(kind, _)| kind.name()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    no_gain(match changes.iter().map(|(_, gain)| *gain).reduce(f64::max) {
        Some(..0.95) => format!("tried {}: slower", kinds.join(", ")),
        Some(best) => format!("tried {}: at best {best:.1}x", kinds.join(", ")),
        None if row.bottleneck == Some(Bottleneck::Streams) => "no other order or layout fetches less".into(),
        None => "no other order or layout applies".into(),
    })
}

impl<'r> Results<'r> {
    pub(super) fn new(
        time: &'r RunTime,
        findings: &[Finding],
        notes: &'r [Finding],
        trials: &'r [Trial],
        limit: Option<&'r str>,
    ) -> Self {
        // A saving of instructions says nothing about the misses, so only a large one is named.
        let notes = notes.iter().filter(|own| {
            !matches!(own.kind, Kind::Hoist | Kind::Unroll | Kind::Unswitch)
                || own.legality != Legality::Blocked && rank::gains_enough(own)
        });
        let notes = notes.map(|own| (own, time.parts_of(own))).collect();
        Self { time, findings: findings.iter().map(|own| time.parts_of(own)).collect(), notes, trials, limit }
    }

    /// Whether some parts have a fair share of a row's time.
    fn covers(&self, row: &Row, parts: &[usize]) -> bool {
        let own = row.parts.iter().filter(|own| parts.contains(own));
        let weight: f64 = own.map(|own| self.time.weight(&self.time.parts[*own])).sum();
        weight > 0.0 && 10.0 * weight >= row.share * self.time.whole()
    }

    /// What became of the slowest kernel in a row.
    fn trial(&self, row: &Row) -> Option<&Tried> {
        let has_site =
            |site: &usize| self.time.part_of_site.get(site).is_some_and(|part| row.parts.contains(part));
        self.trials.iter().find(|own| own.sites.iter().any(has_site)).map(|own| &own.result)
    }

    fn of_samples(&self, row: &Row) -> Outcome {
        let has_shape = |own: &Part| match own.owner {
            Owner::Stored { function, in_loop: Some(index) } => {
                let mut all = self.time.facts.functions[function].shapes.iter().flat_map(|own| &own.loops);
                own.nanoseconds > 0.0 && all.any(|runs| runs.index == index)
            }
            _ => false,
        };
        let facts = self.time.facts;
        let is_surveyed = facts.functions.iter().any(|own| !own.shapes.is_empty())
            || facts.timing.lengths.values().any(|own| own.picoseconds.is_some())
            || facts.run.machine.is_some();
        match (self.trial(row), row.bottleneck) {
            _ if !is_surveyed => not_analysed("the trace lacks its bounds; trace again"),
            (Some(Tried::Changes(changes)), _) if !changes.is_empty() => of_changes(changes, row),
            (_, Some(cause)) if cause.bound() == Bound::Compute => no_gain(LITTLE_WAITING),
            (Some(Tried::Changes(_) | Tried::Needless), _) => of_changes(&[], row),
            (Some(Tried::Unreproduced), _) => not_analysed("its replays differ too much"),
            (Some(Tried::LeftOut), _) => not_analysed("too many hot loops; narrow with --function"),
            _ if row.scope == Scope::Function => not_analysed("its caller's loop was not followed"),
            (_, Some(Bottleneck::PointerChasing | Bottleneck::ScatteredAccesses)) => {
                not_analysed("it is irregular; --backend probe judges that")
            }
            _ if row.share < MIN_SHARE => not_analysed("it has too little of the time"),
            _ if row.parts(self.time).any(has_shape) => {
                not_analysed("samples give no formula for its addresses")
            }
            _ => not_analysed("no two samples gave its bounds and addresses"),
        }
    }

    fn of_counts(&self, row: &Row) -> Outcome {
        let sum = |cycles: fn(&Part) -> f64| row.parts(self.time).map(cycles).sum::<f64>();
        let waits = sum(Part::waiting_cycles) > MAX_IDLE_WAITING * sum(|own| own.computing.0);
        match self.trial(row) {
            Some(Tried::Changes(changes)) if waits || !changes.is_empty() => of_changes(changes, row),
            _ if !waits => no_gain(LITTLE_WAITING),
            Some(Tried::Needless) if row.bottleneck.map(Bottleneck::bound) == Some(Bound::Compute) => {
                no_gain(LITTLE_WAITING)
            }
            Some(Tried::Unreproduced) => not_analysed("its replay does not reproduce its misses"),
            Some(Tried::LeftOut) => not_analysed("too many hot loops; narrow with --function"),
            _ if row.parts(self.time).all(|own| matches!(own.owner, Owner::Unstored(_))) => {
                not_analysed("the trace lacks its code; narrow with --function")
            }
            _ if row.scope == Scope::Function => not_analysed("its caller's loop was not followed"),
            _ if row.share < MIN_SHARE
                || row.parts.len() > 1
                    && row.bottleneck.map(Bottleneck::bound) != Some(Bound::MemoryLatency) =>
            {
                not_analysed("its compiled loops are each too small")
            }
            _ => not_analysed("its addresses follow no formula"),
        }
    }

    pub(super) fn outcome(&self, row: &Row) -> Outcome {
        let findings =
            Vec::from_iter((0..self.findings.len()).filter(|own| self.covers(row, &self.findings[*own])));
        let note = self.notes.iter().find(|(_, parts)| self.covers(row, parts));
        let is_mostly = |is: fn(&Part) -> bool| {
            2.0 * row.parts(self.time).filter(|own| is(own)).map(|own| self.time.weight(own)).sum::<f64>()
                > row.share * self.time.whole()
        };
        match (note, self.limit) {
            _ if !findings.is_empty() => Outcome::Findings(findings),
            (Some((note, _)), _) => of_note(note),
            _ if row.bottleneck == Some(Bottleneck::SystemCalls) => {
                not_analysed("`strace -c` lists the calls")
            }
            _ if row.scope == Scope::Kernel && self.time.facts.run.cache.is_none() => {
                not_analysed("--backend probe traces allocations")
            }
            _ if row.scope == Scope::Kernel => no_gain("no large scratch is mapped again"),
            _ if is_mostly(|own| own.is_idle) => not_analysed("it waits for other threads or ranks"),
            _ if is_mostly(|own| own.is_library) => not_analysed("it is in a system library"),
            (_, Some(limit)) => not_analysed(limit),
            _ if self.time.facts.run.timer.is_some() => self.of_samples(row),
            _ => self.of_counts(row),
        }
    }
}
