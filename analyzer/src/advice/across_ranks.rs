//! Advice for a merged trace. Each rank is judged by itself, so that a loop does not vanish among a thousand
//! copies of itself, and then equal findings are combined.

use stridescope_store::facts::{Facts, named_ranks};

use super::finding::{Advice, Finding, Legality, RankSpread};
use super::loop_verdict::{Breakdown, Outcome};
use super::source::Source;
use super::time::is_same_row;
use super::{advise_as_one, cost, curve, rank, timed_loops};

/// Replays take seconds, and ranks are much alike.
const MAX_JUDGED: usize = 16;
/// A rank's finding is only a note if its loop takes less than this share of the busiest rank's time.
const MIN_SHARE: f64 = 0.05;

/// Each rank with its estimated time, the busiest first. Of many, an even choice from the busiest to the idlest.
fn judged_ranks(facts: &Facts) -> Vec<(u32, f64)> {
    let load = |(rank, counts): (u32, crate::profile::Counts)| match facts.run.times() {
        Some(_) => (rank, counts.nanoseconds as f64),
        None => (rank, counts.accesses as f64),
    };
    let mut all: Vec<(u32, f64)> = crate::ranks::totals(facts).into_iter().map(load).collect();
    for site in facts.sites.iter().filter(|_| facts.run.cache.is_some() && facts.run.times().is_none()) {
        let rank = facts.processes[site.process].rank;
        if let Ok(index) = all.binary_search_by_key(&rank, |(rank, _)| Some(*rank)) {
            all[index].1 += cost::site_cycles(facts, site);
        }
    }
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    let count = all.len().min(MAX_JUDGED);
    (0..count).map(|index| all[index * (all.len() - 1) / (count - 1)]).collect()
}

/// One rank's finding or note.
struct Own {
    rank: u32,
    /// The rank's part of all the judged ranks' time.
    weight: f64,
    is_finding: bool,
    /// Among its rank's findings and notes.
    number: usize,
    finding: Finding,
}

fn in_words(spread: &RankSpread, all_ranks: usize) -> String {
    let range = |[low, high]: [String; 2]| if low == high { low } else { format!("{low} to {high}") };
    let shares = range(spread.share_of_rank.map(|share| format!("{:.0}%", 100.0 * share)));
    let gains = range(spread.speedup.map(|speedup| format!("{speedup:.1}x")));
    let judged = if spread.judged < all_ranks { " judged" } else { "" };
    let ranks = match spread.ranks.len() == spread.judged {
        true => format!("all {}{judged} ranks", spread.judged),
        false => format!("{} of the {}{judged}", named_ranks(&spread.ranks), spread.judged),
    };
    format!("on {ranks}: this takes {shares} of a rank's time, and would run {gains} faster")
}

/// Takes equal advice, the busiest rank's first, whose words it keeps.
fn combined(group: Vec<Own>, judged: usize, all_ranks: usize) -> Option<(bool, Finding, RankSpread)> {
    let ends = |value: fn(&Finding) -> f64| {
        let values = || group.iter().map(|own| value(&own.finding));
        [values().fold(f64::INFINITY, f64::min), values().fold(0.0, f64::max)]
    };
    let mut spread = RankSpread {
        ranks: group.iter().map(|own| own.rank).collect(),
        judged,
        share_of_rank: ends(|finding| finding.share_of_run),
        speedup: ends(|finding| finding.speedup),
    };
    spread.ranks.sort_unstable();
    let is_finding = group.iter().any(|own| own.is_finding);
    let weighed = |own: Own| Finding { share_of_run: own.finding.share_of_run * own.weight, ..own.finding };
    let mut finding = group.into_iter().map(weighed).reduce(|mut sum, other| {
        rank::absorb(&mut sum, other);
        sum
    })?;
    finding.details.push(in_words(&spread, all_ranks));
    Some((is_finding, finding, spread))
}

/// Takes each rank's, the busiest first, with its part of the time. A loop keeps the verdict of the first that has it.
fn summed(all: Vec<(u32, f64, Breakdown)>, number_of: impl Fn(u32, usize) -> Option<usize>) -> Breakdown {
    let mut whole = Breakdown::default();
    for (rank, weight, own) in all {
        (whole.basis, whole.is_counted, whole.sources) = (own.basis, own.is_counted, own.sources);
        whole.rest.smaller_loops += weight * own.rest.smaller_loops;
        whole.rest.other_code += weight * own.rest.other_code;
        whole.rest.system += weight * own.rest.system;
        for mut row in own.loops {
            row.share_of_run *= weight;
            if let Outcome::Findings(numbers) = &row.outcome {
                row.outcome = match Vec::from_iter(numbers.iter().filter_map(|own| number_of(rank, *own))) {
                    numbers if numbers.is_empty() => {
                        Outcome::NoGain("its change saves the slowest rank too little; see the notes".into())
                    }
                    numbers => Outcome::Findings(numbers),
                };
            }
            match whole
                .loops
                .iter_mut()
                .find(|known| is_same_row((known.scope, &known.place), (row.scope, &row.place)))
            {
                Some(known) => known.absorb(row),
                None => whole.loops.push(row),
            }
        }
    }
    whole.loops.sort_by(|a, b| b.share_of_run.total_cmp(&a.share_of_run));
    whole
}

/// Takes a trace of two or more ranks.
pub(super) fn advise(facts: &Facts) -> Advice {
    let (judged, all_ranks) = (judged_ranks(facts), facts.ranks().len());
    let total: f64 = judged.iter().map(|(_, load)| load).sum();
    let (mut whole, mut groups) = (Advice::default(), Vec::<Vec<Own>>::new());
    let mut breakdowns = Vec::new();
    for &(rank, load) in judged.iter().filter(|(_, load)| *load > 0.0) {
        let advice = advise_as_one(&facts.of_rank(rank));
        let findings = advice.findings.into_iter().map(|finding| (true, finding));
        breakdowns.push((rank, load / total, advice.breakdown));
        for (number, (is_finding, finding)) in
            findings.chain(advice.notes.into_iter().map(|note| (false, note))).enumerate()
        {
            let is_finding = is_finding && finding.share_of_run * load >= MIN_SHARE * judged[0].1;
            let belongs = |group: &&mut Vec<Own>| {
                rank::is_same_advice(&group[0].finding, &finding) && group.iter().all(|own| own.rank != rank)
            };
            let group = groups.iter_mut().find(belongs);
            let own = Own { rank, weight: load / total, is_finding, number, finding };
            match group {
                Some(group) => group.push(own),
                None => groups.push(vec![own]),
            }
        }
        for limit in advice.limits {
            if !whole.limits.contains(&limit) {
                whole.limits.push(limit);
            }
        }
        if rank == judged[0].0 {
            whole.curves.extend(advice.curves.into_iter().filter(|curve| curve.place.is_some()));
        }
    }
    let whole_curve =
        facts.run.cache.as_ref().and_then(|cache| curve::of(facts, cache, facts.sites.iter(), None));
    whole.curves.splice(..0, whole_curve);
    whole.loops = facts.run.timer.iter().flat_map(|_| timed_loops::of(facts, &Source::of(facts))).collect();
    whole.limits.extend((judged.len() < all_ranks).then(|| {
        format!("the advice judges {} of the {all_ranks} ranks, from the busiest to the idlest", judged.len())
    }));

    let mut all: Vec<_> = groups
        .into_iter()
        .filter_map(|group| {
            let members = Vec::from_iter(group.iter().map(|own| (own.rank, own.number)));
            Some((combined(group, judged.len(), all_ranks)?, members))
        })
        .collect();
    all.sort_by(|((a_counts, a, _), _), ((b_counts, b, _), _)| {
        let is_blocked = |finding: &Finding| finding.legality == Legality::Blocked;
        let order = (b_counts, is_blocked(a)).cmp(&(a_counts, is_blocked(b)));
        order.then(b.saving().total_cmp(&a.saving())).then(b.share_of_run.total_cmp(&a.share_of_run))
    });
    let number_of = |rank: u32, own: usize| {
        all.iter().position(|((counts, ..), members)| *counts && members.contains(&(rank, own)))
    };
    whole.breakdown = summed(breakdowns, number_of);
    for ((is_finding, finding, spread), _) in all {
        if is_finding { &mut whole.findings } else { &mut whole.notes }.push(finding);
        whole.spreads.push(spread);
    }
    whole
}
