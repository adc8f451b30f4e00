//! Which results are findings, which are notes, and in what order.

use super::edit::Kind;
use super::finding::{Cause, Finding, Legality, Misses};

/// The share of the run's time that a note must save.
const MIN_NOTE_SAVING: f64 = 0.01;
pub(super) const MIN_NOTE_SPEEDUP: f64 = 1.03;
const MIN_HIDDEN_FACTOR: f64 = 1.1;
/// An estimate that gains so many times more does not give way to a change that is not cleared either.
const MAX_FORGONE_FACTOR: f64 = 4.0;

/// The speed-up and the saving that a finding needs. The time model is rough, and a wrong finding is worse
/// than none, so changes that take more work need more.
fn bar(kind: Kind) -> Option<(f64, f64)> {
    match kind {
        // Their gain lies in the instructions, which the compiler will choose anew.
        Kind::Unswitch => None,
        Kind::Hoist | Kind::Unroll => Some((1.8, 0.15)),
        // Its gain is spread over all that the outer loop holds.
        Kind::Reuse => Some((1.07, 0.06)),
        Kind::Tile | Kind::Layout | Kind::Transpose => Some((1.6, 0.05)),
        Kind::Irregular => Some((1.6, 0.15)),
        Kind::Interchange => Some((1.35, 0.035)),
        _ => Some((1.35, 0.05)),
    }
}

/// The gain on a typical machine, where this one hides much of it. The next machine may not, so that gain counts too,
/// provided that the change gains here as well: by more, the more easily it could lose.
pub(super) fn hidden_gain(kind: Kind, causes: &[Cause], own: f64, typical: f64) -> Option<f64> {
    let least = match kind {
        Kind::Interchange if causes.contains(&Cause::UnusedBytes) => MIN_NOTE_SPEEDUP,
        Kind::Prefetch | Kind::Reuse => MIN_NOTE_SPEEDUP,
        // A tile breaks up the streams that this machine prefetches so well, and may lose.
        Kind::Tile | Kind::Hoist | Kind::Unroll | Kind::Unswitch => return None,
        _ => 1.15,
    };
    (own >= least && typical > MIN_HIDDEN_FACTOR * own).then_some(typical)
}

/// Unoptimised code is judged by what it would gain once optimised, and a change also by its `hidden_gain`.
fn clears(finding: &Finding, (min_speedup, min_saving): (f64, f64)) -> bool {
    let speedup = [finding.optimised_speedup, finding.typical_speedup]
        .into_iter()
        .flatten()
        .fold(finding.speedup, f64::max);
    speedup >= min_speedup && finding.share_of_run * (1.0 - 1.0 / speedup) >= min_saving
}

/// Whether its speed-up is that of a finding, whatever its share of the run.
pub(super) fn gains_enough(finding: &Finding) -> bool {
    bar(finding.kind).is_some_and(|(min_speedup, _)| clears(finding, (min_speedup, 0.0)))
}

/// One slip that a function repeats in several nests is one finding's worth, if they save enough together.
fn with_siblings(finding: &Finding, all: &[Finding]) -> Option<Finding> {
    let is_slip = |own: &Finding| {
        own.kind == Kind::Interchange
            && own.legality == Legality::NoDependenceSeen
            && own.causes.contains(&Cause::UnusedBytes)
            && gains_enough(own)
    };
    let function = |own: &Finding| own.outermost_loop.as_ref()?.function.clone();
    let name = function(finding).filter(|_| is_slip(finding))?;
    let siblings = all.iter().filter(|own| is_slip(own) && function(own).as_ref() == Some(&name));
    let mut lines = Vec::from_iter(siblings.map(|own| (own.place.line, own.share_of_run)));
    lines.sort_by_key(|(line, _)| *line);
    lines.dedup_by_key(|(line, _)| *line);
    Some(Finding { share_of_run: lines.iter().map(|(_, share)| share).sum(), ..finding.clone() })
}

/// Where the loops must stay as they are, only an access that wastes its lines has another remedy: other storage.
fn is_actionable(finding: &Finding) -> bool {
    match finding.kind {
        Kind::Hoist | Kind::Unroll => {
            finding.legality == Legality::NoDependenceSeen && finding.optimised_speedup.is_none()
        }
        _ => finding.legality != Legality::Blocked || finding.causes.contains(&Cause::UnusedBytes),
    }
}

/// A loop that was compiled twice or runs in several processes gives the same advice twice, and one padding
/// mends every loop over its array.
pub(super) fn is_same_advice(a: &Finding, b: &Finding) -> bool {
    let (here, there) = (&a.place, &b.place);
    let is_same_place = here.file == there.file
        && here.line == there.line
        && (here.line.is_some() || here.instruction_address == there.instruction_address);
    // Several nests may call one accessor.
    let call = |own: &Finding| own.inlined_calls.first().map(|at| (at.file.clone(), at.line));
    a.kind == b.kind
        && (is_same_place && call(a) == call(b)
            // Each loop of a nest proposes the change that turns them all.
            || a.turns_all() && a.steps == b.steps && a.is_rival_of(b)
            || a.kind == Kind::Pad && a.array.is_some() && a.array == b.array && a.details == b.details)
}

pub(super) fn absorb(finding: &mut Finding, other: Finding) {
    let add = |own: &mut Misses, other: &Misses| {
        own.levels.iter_mut().zip(&other.levels).for_each(|(own, other)| *own = own.saturating_add(*other));
        own.tlb = own.tlb.saturating_add(other.tlb);
    };
    add(&mut finding.misses_before, &other.misses_before);
    add(&mut finding.misses_after, &other.misses_after);
    let (share, saving) = (finding.share_of_run + other.share_of_run, finding.saving() + other.saving());
    (finding.share_of_run, finding.speedup) = (share.min(1.0), share / (share - saving));
    if other.place.file == finding.place.file {
        finding.related_lines.extend(other.related_lines.into_iter().chain(other.place.line));
    }
    finding.sites.extend(other.sites);
    if other.legality > finding.legality {
        (finding.legality, finding.evidence, finding.steps) = (other.legality, other.evidence, other.steps);
        finding.rewrite = other.rewrite;
    }
}

/// Findings and notes, each with the most time saved first and blocked ones last.
pub(super) fn split(mut results: Vec<Finding>) -> (Vec<Finding>, Vec<Finding>) {
    results.retain(|result| clears(result, (MIN_NOTE_SPEEDUP, f64::MIN_POSITIVE)));
    results.sort_by(|a, b| b.saving().total_cmp(&a.saving()));
    let mut all: Vec<Finding> = Vec::new();
    for result in results {
        match all.iter_mut().find(|known| is_same_advice(known, &result)) {
            // One kernel may yield an allowed and a blocked change of the same kind.
            Some(known)
                if known.place == result.place
                    && (&known.change, known.legality) != (&result.change, result.legality) =>
            {
                all.push(result)
            }
            // Two loops of one nest propose the same padding, which is priced for both.
            Some(known) if result.sites.iter().any(|site| known.sites.contains(site)) => {}
            Some(known) => absorb(known, result),
            None => all.push(result),
        }
    }
    let known = all.clone();
    // A plan that expands a nest's buffers is the cure for those that the buffers block.
    let is_cured = |own: &Finding| {
        known
            .iter()
            .any(|other| other.turns_all() && other.legality != Legality::Blocked && other.is_rival_of(own))
    };
    all.retain(|own| own.legality != Legality::Blocked || !is_cured(own));
    let passes = |own: &Finding, bar| {
        clears(own, bar) || with_siblings(own, &known).is_some_and(|own| clears(&own, bar))
    };
    all.retain(|finding| passes(finding, (MIN_NOTE_SPEEDUP, MIN_NOTE_SAVING)));
    let is_blocked = |finding: &Finding| finding.legality == Legality::Blocked;
    all.sort_by(|a, b| is_blocked(a).cmp(&is_blocked(b)).then(b.saving().total_cmp(&a.saving())));
    let is_finding = |own: &Finding| is_actionable(own) && bar(own.kind).is_some_and(|bar| passes(own, bar));
    // An estimate, or a saving of instructions, gives way to a replayed change that saves the same misses.
    let gives_way =
        |own: &Finding| matches!(own.kind, Kind::Irregular | Kind::Reuse | Kind::Hoist | Kind::Unroll);
    let menders =
        Vec::from_iter(known.iter().filter(|own| is_finding(own) && !is_blocked(own) && !gives_way(own)));
    let is_mended = |own: &Finding| {
        menders.iter().filter(|other| other.is_rival_of(own)).any(|other| match own.kind {
            // A walk down columns is better turned than fetched ahead.
            Kind::Prefetch => {
                other.kind == Kind::Interchange
                    && other.causes.contains(&Cause::UnusedBytes)
                    && other.speedup > own.speedup
            }
            _ => {
                gives_way(own)
                    && (other.legality == Legality::NoDependenceSeen
                        || own.speedup < MAX_FORGONE_FACTOR * other.speedup)
            }
        })
    };
    let (mut findings, notes): (Vec<Finding>, _) =
        all.into_iter().partition(|own| is_finding(own) && !is_mended(own));
    for own in findings.iter_mut().filter(|own| !bar(own.kind).is_some_and(|bar| clears(own, bar))) {
        let percent = with_siblings(own, &known).map(|all| 100.0 * all.share_of_run);
        own.details.extend(percent.map(|own| {
            format!("the nests of this function that need such a change take {own:.0}% of the run")
        }));
    }
    // Of two changes to one loop, the one that is cleared leads.
    for at in 0..findings.len() {
        let is_safer = |other: &Finding| {
            other.legality < findings[at].legality
                && other.sites.iter().any(|site| findings[at].sites.contains(site))
        };
        if let Some(later) = findings[at..].iter().position(is_safer) {
            findings[at..=at + later].rotate_right(1);
        }
    }
    (findings, notes)
}
