//! Irregular accesses: pointer chasing, searches and gathers. They can be prefetched, or put in order.

use stridescope_store::facts::{AccessType, Facts};

use super::group::Group;
use super::indices::Indices;
use super::lookup::Origin;
use super::{interleave, scatters};
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::edit::Kind;
use crate::advice::finding::{Alternative, Finding};
use crate::advice::loop_verdict::Bottleneck;
use crate::advice::occurrence::Program;
use crate::advice::plan::Remedy;
use crate::advice::time::RunTime;
use crate::advice::{prices, rank};

/// Reordering data takes more work than a change of its layout or its loop, so it must gain this much more.
const REORDERING_EFFORT: f64 = 1.5;
/// For each lookup, in a radix sort that carries its record along.
const SORTING_CYCLES: f64 = 50.0;
/// A prefetch must come this early, even if nothing else waits.
const LEAD_CYCLES: f64 = 300.0;
const DISTANCES: (u64, u64) = (4, 16);

/// What is wrong, and what to do.
fn diagnosis(group: &Group) -> (String, Remedy) {
    let (symptom, remedy) = match (group.origin(), group.lookup.as_ref().and_then(|own| own.index.clone())) {
        (Origin::Chase, _) => {
            ("each address comes from the load before, so every miss is waited for", Remedy::LayOutNodes)
        }
        (Origin::Search, _) => (
            "a search waits for each miss before its next step",
            Remedy::SortLookups { by: Some("their key".into()) },
        ),
        (Origin::Index, Some(index)) => {
            let symptom = format!("the address comes from {index}, and jumps about");
            return match group.passes_on
                || group.has_several_indices
                || group.lookup.as_ref().is_some_and(|own| own.is_list_of_neighbours)
            {
                true => (symptom, Remedy::Renumber { index }),
                false => (symptom, Remedy::SortLookups { by: Some(index) }),
            };
        }
        (Origin::Indirect, _) => {
            ("the address comes from loaded data, and jumps about", Remedy::SortOrRenumber)
        }
        _ => ("the addresses follow no pattern", Remedy::SortLookups { by: None }),
    };
    (symptom.into(), remedy)
}

/// Its misses if the data were visited in order.
fn in_order(group: &Group, line: f64) -> Traffic {
    // A line would serve as many accesses as it holds elements. A node is taken as half a line.
    let element_bytes = if group.origin() == Origin::Chase {
        line / 2.0
    } else {
        f64::from(group.worst.size_bytes.unwrap_or(8))
    };
    let lines = group.accesses * (element_bytes / line).min(1.0);
    Traffic {
        levels: group.traffic.levels.iter().map(|misses| misses.min(lines)).collect(),
        tlb: group.traffic.tlb.min(lines * line / 4096.0),
    }
}

/// For groups that share an index, the costliest first. With the cycles that they take now.
fn reordering(facts: &Facts, groups: &[&Group], line: f64) -> (Finding, f64) {
    let (group, after) = (groups[0], Vec::from_iter(groups.iter().map(|own| in_order(own, line))));
    let with_streams =
        |waiting: f64| cost::overlapped(group.compute_cycles(), waiting + group.streaming_cycles());
    // The misses of one iteration overlap each other.
    let beside: f64 = groups[1..].iter().map(|own| own.waiting_cycles(Pattern::Scattered)).sum();
    let (cycles, (symptom, remedy)) =
        (with_streams(group.waiting_cycles(group.pattern()) + beside), diagnosis(group));
    let sorted = group.lookup.as_ref().filter(|_| matches!(remedy, Remedy::SortLookups { .. }));
    let streamed = |(own, traffic): (&&Group, &Traffic)| {
        let writes = own.worst.access_type != AccessType::Load;
        traffic.cycles(prices::of(facts), &own.distances, Pattern::of_stream(0), writes)
    };
    let in_order = with_streams(groups.iter().zip(&after).map(streamed).sum());
    let gain = cycles / (in_order + sorted.map_or(0.0, |own| SORTING_CYCLES * own.distinct));
    let levels = group.traffic.levels.len();
    let finding = Finding {
        details: vec![
            "smaller elements or huge pages might help too".into(),
            "the gain is an estimate for the same data visited in order, not a replay".into(),
        ],
        symptom,
        // Nodes can lie exactly in their order, while lookups and neighbours only come nearer.
        speedup: if group.origin() == Origin::Chase { gain } else { cost::tempered(gain) },
        misses_before: Traffic::sum(groups.iter().map(|own| &own.traffic), levels).rounded(),
        misses_after: Traffic::sum(&after, levels).rounded(),
        sites: groups.iter().flat_map(|own| own.sites.iter().copied()).collect(),
        ..Group::to_show(groups).finding(facts, remedy, line)
    };
    (finding, cycles)
}

/// For groups that share an index, the costliest first. `others` are the rest of the loop's irregular accesses, which wait as they did.
fn prefetch(facts: &Facts, groups: &[&Group], others: &[&Group], line: f64) -> Option<(Finding, f64)> {
    let (group, lookup) = (groups[0], groups[0].lookup.as_ref()?);
    let [[before, after], typical] = [prices::of(facts), &prices::TYPICAL].map(|prices| {
        let rest: f64 = others.iter().map(|own| own.waiting_cycles_at(prices, own.pattern())).sum();
        let beside: f64 =
            groups[1..].iter().map(|own| own.waiting_cycles_at(prices, Pattern::Scattered)).sum();
        // Once it is fetched ahead, its wait also overlaps the others'.
        let [now, ahead] =
            [group.pattern(), Pattern::Scattered].map(|own| group.waiting_cycles_at(prices, own) + beside);
        [rest + now, cost::overlapped(rest, ahead)]
            .map(|waiting| cost::overlapped(group.compute_cycles(), waiting))
    });
    let needed = (LEAD_CYCLES * group.worst.accesses as f64 / group.compute_cycles()) as u64;
    let distance = needed.next_power_of_two().clamp(DISTANCES.0, DISTANCES.1);
    let remedy = Remedy::Prefetch { in_loop: lookup.name.clone(), iterations: distance };
    let mut finding = Finding {
        details: vec![match lookup.origin {
            Origin::Counter => {
                "its address follows from the loop's counter; compute that of a later iteration".into()
            }
            _ => format!(
                "its address follows from {}; read that ahead only while the index stays in range",
                lookup.index.as_ref()?
            ),
        }],
        symptom: "each lookup's miss is waited for before the next one starts".into(),
        speedup: before / after,
        typical_speedup: rank::hidden_gain(Kind::Prefetch, &[], before / after, typical[0] / typical[1]),
        ..Group::to_show(groups).finding(facts, remedy, line)
    };
    let others =
        (groups.len() > 1).then(|| "prefetch the other arrays that it looks up by that index too".into());
    finding.details.extend(others);
    Some((finding, before))
}

fn alternative((own, _): &(Finding, f64)) -> Alternative {
    Alternative {
        kind: own.kind,
        change: own.change.clone(),
        speedup: own.speedup,
        legality: Some(own.legality),
        misses_after: own.misses_after.clone(),
    }
}

/// For the groups of one loop, the costliest first.
fn of_loop(program: &Program, groups: &[&Group], line: f64) -> Vec<(Finding, f64)> {
    let (facts, mut families) = (program.facts, Vec::<Vec<&Group>>::new());
    for &own in groups {
        match families.iter_mut().find(|family| family[0].shares_index(own)) {
            Some(family) => family.push(own),
            None => families.push(vec![own]),
        }
    }
    let mut reorderings = Vec::from_iter(families.iter().map(|family| reordering(facts, family, line)));
    let prefetching = |(family, rival): (&Vec<&Group>, _)| {
        let others =
            groups.iter().copied().filter(|other| !family.iter().any(|own| std::ptr::eq(*own, *other)));
        let (finding, cycles) = prefetch(facts, family, &Vec::from_iter(others), line)?;
        Some((Finding { alternatives: vec![alternative(rival)], ..finding }, cycles))
    };
    let wanting = families.iter().zip(&reorderings).filter(|(family, _)| family[0].wants_prefetch());
    let mut all = Vec::from_iter(wanting.filter_map(prefetching));
    let far = Vec::from_iter(groups.iter().copied().filter(|own| own.comes_from_afar()));
    let indices = Indices::of(program, &far);
    let simpler = indices.and_then(|own| {
        interleave::estimate(facts, &far, &own, line).or_else(|| scatters::estimate(facts, &far, &own, line))
    });
    if let Some(mut simpler) = simpler {
        let is_rival =
            |(own, _): &(Finding, f64)| own.sites.iter().any(|site| simpler.0.sites.contains(site));
        let (mut rivals, others): (Vec<_>, Vec<_>) = reorderings.into_iter().partition(is_rival);
        let is_far_better =
            |(own, _): &&mut (Finding, f64)| own.speedup > REORDERING_EFFORT * simpler.0.speedup;
        match rivals.iter_mut().find(is_far_better).filter(|_| all.is_empty()) {
            Some((better, _)) => better.alternatives.push(alternative(&simpler)),
            None => {
                simpler.0.alternatives.extend(rivals.first().map(alternative));
                rivals.clear();
                all.push(simpler);
            }
        }
        reorderings = [rivals, others].concat();
    }
    all.extend(reorderings.into_iter().filter(|_| families.iter().all(|own| !own[0].wants_prefetch())));
    all
}

/// Each finding comes with its cycles. `time` has priced each irregular miss as if others overlapped it, and gets the rest.
pub(crate) fn find(program: &Program, time: &mut RunTime) -> Vec<(Finding, f64)> {
    let (facts, line) = (program.facts, cost::line_bytes(program.cache) as f64);
    let mut groups = Group::all(program, time.cycles());
    // One load may bring several indices, and they serve every array that the loop looks up by their list.
    for own in groups.iter_mut().filter(|own| own.origin() == Origin::Index) {
        let indices = Indices::of(program, &[own]).zip(own.array);
        own.has_several_indices |= indices.is_some_and(|(indices, array)| indices.are_several(array));
    }
    let index_of = |own: &Group| own.lookup.as_ref().and_then(|own| Some((own.key, own.index.clone()?)));
    let lists = Vec::from_iter(groups.iter().filter(|own| own.has_several_indices).filter_map(index_of));
    groups
        .iter_mut()
        .for_each(|own| own.has_several_indices |= index_of(own).is_some_and(|own| lists.contains(&own)));
    let surplus = |own: &Group| {
        let real = own.waiting_cycles(own.pattern());
        let assumed = own.sites.iter().map(|site| cost::site_cycles(facts, &facts.sites[*site])).sum();
        (cost::overlapped(own.compute_cycles(), real) - cost::overlapped(own.compute_cycles(), assumed))
            .max(0.0)
    };
    let cycles = |own: &Group| own.waiting_cycles(own.pattern());
    groups.sort_by(|a, b| cycles(b).total_cmp(&cycles(a)));
    for (number, own) in groups.iter().enumerate() {
        // The lookups by one index overlap each other, so only the costliest is waited for.
        let is_first = !groups[..number].iter().any(|other| other.shares_index(own));
        let cause = if matches!(own.origin(), Origin::Chase | Origin::Search) {
            Bottleneck::PointerChasing
        } else {
            Bottleneck::ScatteredAccesses
        };
        let worst = own.sites.iter().filter(|site| std::ptr::eq(&facts.sites[**site], own.worst));
        worst.for_each(|site| time.add_wait(*site, cause, if is_first { surplus(own) } else { 0.0 }));
    }
    let mut open =
        Vec::from_iter(groups.iter().filter(|own| own.lookup.as_ref().is_none_or(|own| !own.is_prefetched)));
    let key = |own: &Group| own.lookup.as_ref().map(|own| own.key);
    open.sort_by_key(|own| key(own));
    open.chunk_by(|a, b| a.shares_loop(b)).flat_map(|own| of_loop(program, own, line)).collect()
}

/// Says of each reordering of data whether other orders of its loops were replayed too.
pub(crate) fn tell_what_was_tried(findings: &mut [Finding], tried_sites: &[usize]) {
    for own in findings.iter_mut().filter(|own| own.kind == Kind::Irregular) {
        own.details.push(match own.sites.iter().any(|site| tried_sites.contains(site)) {
            true => {
                "no change to the loops helps as much: swapping and blocking those around it were replayed"
                    .into()
            }
            false => "other orders of the loops were not tried".into(),
        });
    }
}
