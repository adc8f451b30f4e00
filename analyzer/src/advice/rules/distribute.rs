//! Distribution: splits a loop that has more streams than the cache's ways or the TLB can hold.

use crate::advice::cost;
use crate::advice::experiment::Experiment;
use crate::advice::finding::Cause;
use crate::advice::model::Reference;
use crate::advice::occurrence::positions;
use crate::advice::plan::{Part, Step, prepare};
use crate::advice::proposal::Proposal;
use crate::advice::sketch::Sketch;

/// A store, or several to one stream, with the loads that feed them and the other stores whose values they use.
#[derive(Default)]
struct Assignment<'n> {
    references: Vec<&'n Reference>,
    reloaded: Vec<&'n Reference>,
}

/// References within a line or two of each other count as one.
fn count_streams<'r>(references: impl Iterator<Item = &'r Reference>, line: i64) -> usize {
    let mut starts: Vec<u64> =
        references.filter(|own| own.is_sweeping()).map(|reference| reference.extent.0).collect();
    starts.sort_unstable();
    starts.dedup_by(|next, kept| *next - *kept <= 2 * line as u64);
    starts.len()
}

fn assignments<'n>(experiment: &'n Experiment, line: i64) -> Option<Vec<Assignment<'n>>> {
    let (hot_loop, body, mut all) = (experiment.hot_loop(), experiment.nest.body(), Vec::<Assignment>::new());
    let graph = &hot_loop.flow(body.innermost())?.graph;
    let effects = |own: &'n Reference| {
        own.sites.iter().filter_map(|site| graph.effects.get(&hot_loop.code.instruction_of(*site)?))
    };
    for store in body.streams().filter(|reference| reference.writes) {
        let made_of = graph.ingredients(effects(store).filter_map(|effect| effect.stored));
        let feeds = |own: &&'n Reference| {
            !own.writes && effects(own).any(|effect| effect.loaded.is_some_and(|id| made_of.contains(id)))
        };
        let is_used = |own: &&'n Reference| {
            !std::ptr::eq(*own, store)
                && effects(own)
                    .filter_map(|effect| effect.stored)
                    .any(|id| made_of.contains(graph.original(id)))
        };
        let place = all
            .iter()
            .position(|other| other.references[0].extent.0.abs_diff(store.extent.0) <= 2 * line as u64)
            .unwrap_or(all.len());
        all.resize_with(all.len().max(place + 1), Assignment::default);
        all[place].references.extend([store].into_iter().chain(body.streams().filter(feeds)));
        all[place].reloaded.extend(body.streams().filter(is_used).filter(|own| own.is_sweeping()));
    }
    Some(all)
}

/// One with too many streams of its own is computed in steps, each of which updates its target.
fn pieces(whole: Assignment, ways: usize, line: i64) -> Vec<Assignment> {
    if count_streams(whole.references.iter().copied(), line) <= ways {
        return vec![whole];
    }
    let (stores, loads): (Vec<_>, Vec<_>) =
        whole.references.into_iter().partition(|reference| reference.writes);
    loads
        .chunks(ways.max(2) - 1)
        .map(|loads| Assignment { references: [&stores, loads].concat(), reloaded: whole.reloaded.clone() })
        .collect()
}

pub(super) fn propose(experiment: &Experiment) -> Vec<Proposal> {
    proposal(experiment).into_iter().collect()
}

fn proposal(experiment: &Experiment) -> Option<Proposal> {
    let (hot_loop, body, cache) = (experiment.hot_loop(), experiment.nest.body(), experiment.cache());
    let (line, ways) = (cost::line_bytes(cache), cache.levels()[0].ways.min(cache.tlb().ways) as usize);
    let streams = Some(count_streams(body.streams(), line)).filter(|streams| *streams > ways)?;
    let (all, mut loops) = (assignments(experiment, line)?, Vec::<Assignment>::new());
    let splits_expression = all.iter().any(|own| count_streams(own.references.iter().copied(), line) > ways);
    for piece in all.into_iter().flat_map(|whole| pieces(whole, ways, line)) {
        match loops.last_mut().filter(|last| {
            count_streams(last.references.iter().chain(&piece.references).copied(), line) <= ways
        }) {
            Some(last) => {
                last.references.extend(piece.references);
                last.reloaded.extend(piece.reloaded);
            }
            None => loops.push(piece),
        }
    }
    let is_covered = |stream: &Reference| {
        loops.iter().flat_map(|own| &own.references).any(|own| std::ptr::eq(*own, stream))
    };
    (loops.len() > 1 && body.streams().filter(|own| own.is_sweeping()).all(is_covered)).then_some(())?;

    let sites =
        |references: &[&Reference]| references.iter().flat_map(|own| own.sites.iter().copied()).collect();
    let parts = loops
        .iter()
        .map(|own| Part { sites: sites(&own.references), reloaded: sites(&own.reloaded) })
        .collect();
    let mut plan = prepare::for_distribution(hot_loop, Step::Distribute { parts });
    plan.doubts.extend(splits_expression.then(|| {
        "one expression has to be computed in steps, which suits a sum but not every formula".into()
    }));
    let places = |own: &Assignment| {
        positions(experiment.facts(), own.references.iter().copied().filter(|each| each.writes))
    };
    let splits_copies =
        !splits_expression && loops.array_windows().any(|[a, b]| !places(a).is_disjoint(&places(b)));
    plan.doubts.extend(splits_copies.then(|| {
        "the stores are copies of one statement, so the short loop or the calls around it must be split too".into()
    }));
    let worst_access = hot_loop.worst(body.streams())?;
    let own = Proposal::new(experiment, vec![plan], worst_access);
    let for_pages =
        experiment.causes(worst_access, &own.prediction).into_iter().filter(|cause| *cause == Cause::Tlb);
    Some(Proposal {
        symptom: format!("one of {streams} streams that evict each other"),
        causes: [Cause::Conflict].into_iter().chain(for_pages).collect(),
        sketch: Some(Sketch::of_distribution(loops.len())),
        changes_interface: splits_copies,
        ..own
    })
}
