//! Follows each finding through the traces, and sets its prediction beside what was then measured.

use std::collections::BTreeSet;

use super::indexed_trace::IndexedTrace;
use super::nests::Group;
use super::source::Position;
use super::{FindingRow, FunctionRow, Measure, NestRow, Prediction, Status};
use crate::advice::{Advice, Finding, Kind};

/// A finding counts as fixed once this share of its predicted fall in misses has come about.
const MIN_REALISED_SHARE: f64 = 0.3;
/// A predicted fall of less is no test of anything.
const MIN_PREDICTED_FALL: f64 = 0.1;

/// A finding in the comparison's common terms.
struct Located<'f> {
    finding: &'f Finding,
    position: Option<Position>,
    /// The nest of the access that suffers.
    nest: Option<usize>,
    /// That one, and the others that the change covers.
    nests: BTreeSet<usize>,
    function: Option<usize>,
    array: Option<usize>,
}

fn locate<'f>(side: &IndexedTrace, finding: &'f Finding, groups: &[Group]) -> Located<'f> {
    let (place, sites) = (&finding.place, &side.facts.sites);
    let position = |line| side.sources.position(side.index, place.file.as_deref(), line);
    let is_sufferer = |site: &usize| sites[*site].instruction_address == place.instruction_address;
    let holding = |is_wanted: &dyn Fn(&usize) -> bool| -> BTreeSet<usize> {
        let holds = |group: &Group| {
            group.loops[side.index].iter().any(|each| each.sweeping().any(|site| is_wanted(&site)))
        };
        (0..groups.len()).filter(|index| holds(&groups[*index])).collect()
    };
    let mut nests = holding(&is_sufferer);
    let nest = nests.first().copied();
    if matches!(finding.kind, Kind::Fuse | Kind::Pad) {
        let related: Vec<Position> =
            finding.related_lines.iter().filter_map(|line| position(Some(*line))).collect();
        let is_related = |site: &usize| {
            sites[*site].location.and_then(|at| side.positions[at]).is_some_and(|at| related.contains(&at))
        };
        nests.extend(holding(&is_related));
    }
    Located {
        finding,
        position: position(place.line),
        nest,
        nests,
        function: (0..sites.len()).find(is_sufferer).map(|site| side.function_rows[site]),
        array: finding.array.map(|array| side.array_rows[array]),
    }
}

impl Located<'_> {
    /// How sure it is that the other is the same finding; 0 if it is not.
    fn likeness(&self, other: &Self) -> usize {
        let same = |a: Option<usize>, b: Option<usize>| a.is_some() && a == b;
        let (same_line, same_array) =
            (self.position.is_some() && self.position == other.position, same(self.array, other.array));
        let is_about_data = matches!(
            self.finding.kind,
            Kind::Pad | Kind::Layout | Kind::Transpose | Kind::Allocation | Kind::FalseSharing
        );
        let is_same = same_line
            || !self.nests.is_disjoint(&other.nests)
            || same_array
                && (is_about_data || self.nest.or(other.nest).is_none() && self.function == other.function);
        let agreements = [true, same_line, same_array, self.finding.legality == other.finding.legality];
        usize::from(is_same && self.finding.kind == other.finding.kind)
            * agreements.iter().filter(|is| **is).count()
    }

    /// What became of a finding of the baseline that `trace` lacks.
    fn outcome(&self, trace: usize, nests: &[NestRow], functions: &[FunctionRow]) -> Option<Status> {
        let scopes: Vec<&Vec<Option<Measure>>> = match self.nest {
            Some(_) => self.nests.iter().map(|nest| &nests[*nest].measures).collect(),
            None => vec![&functions[self.function?].measures],
        };
        // Each level's misses, and last the TLB's.
        let misses = |trace: usize| {
            let own = scopes.iter().filter_map(|measures| measures[trace].as_ref());
            own.map(|measure| [&measure.misses[..], &[measure.tlb_misses.unwrap_or(0)]].concat())
                .reduce(|sum, more| sum.iter().zip(more).map(|(a, b)| a.saturating_add(b)).collect())
        };
        let (mut before, mut measured) = (misses(0)?, misses(trace)?);
        let [affected, after] = [&self.finding.misses_before, &self.finding.misses_after]
            .map(|misses| [&misses.levels[..], &[misses.tlb]].concat());
        // The nest's other accesses are expected to miss as they did.
        let mut predicted: Vec<u64> = (before.iter().zip(affected).zip(after))
            .map(|((all, own), after)| all.saturating_sub(own).saturating_add(after))
            .collect();
        let falls = (0..before.len())
            .map(|at| [predicted[at], measured[at]].map(|count| before[at] as f64 - count as f64));
        let telling = falls
            .zip(&before)
            .filter(|([promised, _], before)| *promised > MIN_PREDICTED_FALL * **before as f64);
        let (promised, realised) =
            telling.fold((0.0, 0.0), |sum, ([promised, real], _)| (sum.0 + promised, sum.1 + real));
        _ = (before.pop(), predicted.pop(), measured.pop());
        let prediction = Prediction { before, predicted, measured };
        (promised > 0.0).then_some(match realised >= MIN_REALISED_SHARE * promised {
            true => Status::Fixed(prediction),
            false => Status::Unreported(prediction),
        })
    }
}

/// The baseline's findings first, each trace's in its own order.
pub(super) fn track(
    sides: &[IndexedTrace],
    advice: &[Advice],
    groups: &[Group],
    nests: &[NestRow],
    functions: &[FunctionRow],
) -> Vec<FindingRow> {
    let mut rows: Vec<(Located, Vec<bool>)> = Vec::new();
    for (side, advice) in sides.iter().zip(advice) {
        for finding in &advice.findings {
            let located = locate(side, finding, groups);
            let open = rows
                .iter_mut()
                .filter(|(known, present)| !present[side.index] && known.likeness(&located) > 0);
            match open.rev().max_by_key(|(known, _)| known.likeness(&located)) {
                Some((_, present)) => present[side.index] = true,
                None => rows.push((located, (0..sides.len()).map(|trace| trace == side.index).collect())),
            }
        }
    }
    let row = |(located, present): (Located, Vec<bool>)| {
        let status = |trace: usize| match (present[0], present[trace]) {
            (true, true) => Status::Remains,
            (false, false) => Status::Absent,
            // Advice depends on the caches, and on what the trace holds.
            _ if !sides[0].basis.has_same_cache => Status::Unknown,
            _ if [0, trace].iter().any(|side| !sides[*side].facts.run.has_succeeded()) => Status::Unknown,
            (false, true) => Status::New,
            (true, false) => located.outcome(trace, nests, functions).unwrap_or(Status::Gone),
        };
        FindingRow {
            finding: located.finding.clone(),
            statuses: (0..sides.len()).map(status).collect(),
            present,
        }
    };
    rows.into_iter().map(row).collect()
}
