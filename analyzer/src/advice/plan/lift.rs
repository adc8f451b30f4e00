//! From compiled loops to the nest that the source has.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use stridescope_program::evolution::{Id, Kind, Uses};
use stridescope_store::facts::Shape;

use super::between::{Home, homes};
use super::draft::Draft;
use super::nest::SPACING;
use super::{Dimension, Nest, Schedule, Side, Statement};
use crate::advice::code::{Code, Flow};
use crate::advice::model::{CompiledNest, Kernel, Reference};
use crate::advice::occurrence::{Occurrence, positions};

/// A compiler keeps an element in registers for a few iterations at most.
const MAX_ROTATION: usize = 8;

/// The values that a loop carries which are copies of an earlier iteration's element, once with each instruction that
/// accessed that.
pub(crate) fn rotated_in(code: &Code, flow: &Flow, index: usize) -> Vec<(Id, usize)> {
    let graph = &flow.graph;
    let accessing = |value: Id| {
        let holds = |own: Option<Id>| own.is_some_and(|own| graph.original(own) == value);
        let all = graph
            .effects
            .iter()
            .filter(|(at, effect)| code.is_in(**at, index) && (holds(effect.loaded) || holds(effect.stored)));
        Some(all.map(|(at, _)| *at).collect::<Vec<_>>()).filter(|all| !all.is_empty())
    };
    let next = |value: &Id| {
        matches!(graph.values[*value].kind, Kind::Carried(..))
            .then(|| graph.original(graph.values[*value].inputs[1]))
    };
    let origin = |carried: Id| {
        let all = std::iter::successors(next(&carried), next).take(MAX_ROTATION).find_map(accessing);
        all.into_iter().flatten().map(move |at| (carried, at))
    };
    Uses::new(graph, code, Vec::new()).carried_by(index).flat_map(origin).collect()
}

/// Puts back the reads that the compiler replaced by such copies.
fn restore_reads(draft: &mut Draft, occurrence: &Occurrence) {
    let (leaf, level) = (occurrence.kernel.leaf, occurrence.kernel.innermost());
    let written = occurrence.written(level);
    let has_neighbours = written.as_ref().map(|loops| {
        let elements = || loops[0].uses().filter(|each| each.subscript.is_some());
        elements().any(|own| {
            own.reads() && elements().any(|other| other.subscript != own.subscript && other.name == own.name)
        })
    });
    let mut counts: BTreeMap<usize, i64> = BTreeMap::new();
    for (_, at) in
        occurrence.flow(level).map_or_else(Vec::new, |flow| rotated_in(draft.code, flow, flow.index))
    {
        let accesses = |own: &Reference| {
            own.node == leaf
                && own.stride(level) != 0
                && own.sites.iter().any(|site| draft.code.instruction_of(*site) == Some(at))
        };
        let Some(number) = draft.nest.references.iter().position(accesses) else { continue };
        let size_bytes = draft.code.operation(at).accesses[0].size_bytes.unwrap_or(1);
        *counts.entry(number).or_default() +=
            i64::from(size_bytes / draft.nest.references[number].size_bytes).max(1);
    }
    let is_sole = counts.len() == 1;
    for (number, count) in counts {
        let own = draft.nest.references[number].clone();
        let outer = draft.parent(leaf);
        // Under another name for the same array, only a load ahead of the loop tells of it.
        let is_primed = draft
            .nest
            .references
            .iter()
            .any(|other| Some(other.node) == outer && !other.writes && other.array == own.array);
        if has_neighbours == Some(false) && !is_primed && outer.is_some()
            || own.address.as_ref().is_some_and(|own| own.table.is_some()) && !is_primed
        {
            continue;
        }
        for back in 1..=count {
            let mut read =
                Reference { reads: true, writes: false, frequency: 0.0, sites: Vec::new(), ..own.clone() };
            read.is_certain =
                has_neighbours == Some(true) && own.is_certain && back == 1 && (is_primed || is_sole);
            read.delay(level, back);
            draft.nest.references.push(read);
        }
    }
}

/// Undoes the rotation of an outer loop: a load that ends each iteration but the last begins the next one in the source.
fn unrotate(draft: &mut Draft, occurrence: &Occurrence) {
    let (kernel, code) = (occurrence.kernel, draft.code);
    // Only the source can tell that from a variable which the user carries.
    for (level, &[node, inner]) in
        kernel.path().array_windows().enumerate().filter(|(own, _)| occurrence.written(*own).is_some())
    {
        let (runs, all) = (&kernel.nest.shape.loops[node], draft.nest.references_in(node));
        let last_store = all
            .filter(|own| own.writes)
            .map(|own| draft.rank(own))
            .fold(draft.rank_of_loop(inner), usize::max);
        let carried = LazyCell::new(|| {
            occurrence.flow(level).map_or_else(Vec::new, |flow| rotated_in(code, flow, flow.index))
        });
        let is_rotated = |own: &Reference| {
            let mut sites = kernel.nest.shape.sites.iter();
            own.node == node
                && !own.writes
                && own.is_affine()
                && draft.rank(own) > last_store
                && sites.any(|each| each.site == own.site && each.accesses + runs.runs == runs.iterations)
                && carried.iter().any(|(_, at)| code.instruction_of(own.site) == Some(*at))
        };
        let found =
            Vec::from_iter(draft.nest.references.iter().filter(|own| is_rotated(own)).map(|own| own.site));
        for own in draft.nest.references.iter_mut().filter(|own| found.contains(&own.site)) {
            own.delay(level, 1);
            (own.is_certain, own.frequency) = (true, 1.0);
        }
        draft.rotated.extend(found);
    }
}

/// How a level's first index moves with an outer one's, if the source shows it.
fn slope(occurrence: &Occurrence, outer: usize, inner: usize) -> Option<i64> {
    let loops = occurrence.written(outer)?;
    let (own, around) = (loops[inner - outer].own(), loops[0].own());
    let (start, variable) = (own.start.as_ref()?, around.variable.as_ref()?);
    let is_index = |name: &String| loops.iter().any(|each| each.own().variable.as_ref() == Some(name));
    let mut others = start.terms.keys().filter(|term| !is_index(term)).chain(&start.hidden);
    (!others.any(|name| loops[0].changes(name))).then_some(())?;
    match start.terms.get(variable).copied().unwrap_or(0) {
        0 => Some(0),
        factor => {
            let moved = factor * around.step?;
            // The indices of a tile count from its corner.
            Some(moved / own.step.filter(|step| step.abs() == moved.abs())?)
        }
    }
}

/// Whether a level's index can be compared between iterations of an outer one.
pub(super) fn is_index_known(occurrence: &Occurrence, outer: usize, inner: usize) -> bool {
    let has_start = occurrence.written(outer).is_some_and(|loops| loops[inner - outer].own().start.is_some());
    !has_start || slope(occurrence, outer, inner).is_some()
}

/// The shapes that continue an unrolled outermost loop.
fn epilogues<'a>(occurrence: &Occurrence<'a>) -> impl Iterator<Item = CompiledNest<'a>> {
    let (facts, own) = (occurrence.program.facts, occurrence.kernel.nest);
    let (body, is_nested) = (positions(facts, occurrence.kernel.body()), occurrence.kernel.depth() > 1);
    // One that sweeps the same data is another iteration of a loop around it, which the compiler has unrolled whole.
    let extents = |shape: &Shape| {
        BTreeSet::from_iter(
            shape
                .sites
                .iter()
                .map(|own| (own.lowest_address, own.highest_address))
                .filter(|(low, high)| low < high),
        )
    };
    let follows = own.function.shapes.iter().filter(move |shape| {
        is_nested
            && (2 * shape.instructions < own.shape.instructions || extents(shape) != extents(own.shape))
            && shape.loops[0].index != own.shape.loops[0].index
            && shape.follows.iter().any(|link| link.shape_id == own.shape.id)
    });
    let nests = follows.map(|shape| CompiledNest::by_counters(facts, own.function, shape));
    nests.filter(move |nest| !positions(facts, nest.references.iter()).is_disjoint(&body)).take(1)
}

/// Each reference outside the kernels' leaves that has other homes than its own loop.
type Placed = Vec<(usize, Home, Reference)>;

fn simplify(draft: &mut Draft, occurrences: &[&Occurrence], parent: Option<usize>) {
    let mut children = draft.children(parent);
    let is_kernels = |node: &usize| occurrences.iter().any(|own| own.kernel.path().contains(node));
    children.sort_by_key(|node| (!is_kernels(node), std::cmp::Reverse(draft.node(*node).iterations)));
    for node in children {
        if draft.is_absorbed[node] {
            continue;
        }
        simplify(draft, occurrences, Some(node));
        draft.reroll(node);
        if let Some(occurrence) = occurrences.iter().find(|own| own.kernel.leaf == node) {
            restore_reads(draft, occurrence);
        }
        let loops = draft.children(parent).len();
        draft.absorb_siblings(node);
        match parent {
            Some(parent) => absorb_straight_code(draft, occurrences, parent, node),
            None if loops == draft.children(None).len() => draft.assume_remainder(node),
            None => {}
        }
    }
}

/// The loads whose values a loop uses in each iteration, or keeps up to date in a register, by their instructions.
fn hoisted_loads(occurrence: &Occurrence, node: usize) -> Option<BTreeSet<usize>> {
    let (code, level) = (occurrence.code, occurrence.kernel.path().iter().position(|own| *own == node)?);
    let flow = occurrence.flow(level - 1)?;
    let (graph, index) = (&flow.graph, occurrence.loop_at(level));
    let inside = graph
        .values
        .iter()
        .filter(|value| !matches!(value.kind, Kind::Carried(..)) && code.is_in(value.at, index));
    let inputs =
        inside.flat_map(|value| &value.inputs).filter(|input| !code.is_in(graph.values[**input].at, index));
    let moves = |at: usize| {
        occurrence.kernel.body().any(|own| own.moves_from(level) && code.instruction_of(own.site) == Some(at))
    };
    let rotating: Vec<Id> =
        rotated_in(code, flow, index).into_iter().filter(|(_, at)| moves(*at)).map(|(id, _)| id).collect();
    let kept = graph
        .carried_by(index)
        .filter(|id| !rotating.contains(id) && graph.within_iteration(*id).contains(*id));
    let (used, kept) = (
        graph.origins(inputs.copied()),
        Vec::from_iter(kept.map(|id| graph.original(graph.values[id].inputs[0]))),
    );
    let loads = graph
        .effects
        .iter()
        .filter(|(_, effect)| effect.loaded.is_some_and(|own| used.contains(own) || kept.contains(&own)));
    Some(loads.map(|(at, _)| *at).collect())
}

fn absorb_straight_code(draft: &mut Draft, occurrences: &[&Occurrence], parent: usize, node: usize) {
    let occurrence = occurrences.iter().find(|own| own.kernel.path().contains(&node));
    let level = draft.node(node).level();
    let written = occurrence.and_then(|own| own.written(level - 1));
    let hoisted = LazyCell::new(|| occurrence.and_then(|own| hoisted_loads(own, node)).unwrap_or_default());
    let is_piece = |draft: &Draft, own: &Reference| {
        if own.node != parent {
            return false;
        }
        let has_line = draft.location(own).is_some_and(|at| draft.facts.locations[at].line.is_some());
        let is_from_loop = match &written {
            Some(loops) => {
                let others =
                    [Side::Before, Side::After].map(|side| super::between::beside(loops[0], loops[1], side));
                let mut others = others.into_iter().flatten().filter(|each| each.subscript.is_some());
                loops[1].holds(draft.facts, draft.location(own))
                    || !others.any(|each| each.writes() || !own.writes)
            }
            // Without lines, what follows no formula can only be a remainder.
            None => {
                draft.shares_line(own, node) || !has_line && draft.node(node).copies > 1 && !own.is_affine()
            }
        };
        is_from_loop && !draft.code.instruction_of(own.site).is_some_and(|at| hoisted.contains(&at))
    };
    let pieces: Vec<usize> =
        draft.nest.references.iter().filter(|own| is_piece(draft, own)).map(|own| own.site).collect();
    for site in pieces {
        draft.absorb(node, |_, own| own.site == site && own.node == parent);
    }
}

fn recover_indices(draft: &mut Draft, occurrences: &[&Occurrence]) {
    for node in 0..draft.nest.nodes.len() {
        let occurrence = occurrences.iter().find(|own| own.kernel.path().contains(&node));
        let level = draft.node(node).level();
        let is_open = |own: &&Occurrence| {
            own.kernel.leaf == node && (0..level).any(|outer| slope(own, outer, level).is_none())
        };
        if occurrence.is_some_and(is_open) && draft.children(Some(node)).is_empty() {
            draft.straighten_band(node);
        }
        draft.nest.recover_index(node, |outer| slope(occurrence?, outer, level));
    }
}

/// Takes the references that stand between the kernels' loops out of the draft.
fn place(draft: &mut Draft, occurrences: &[&Occurrence]) -> Placed {
    let mut placed = Placed::new();
    for (number, occurrence) in occurrences.iter().enumerate() {
        let path = occurrence.kernel.path();
        // What stands between two kernels belongs to neither.
        let is_own =
            |node: &usize| occurrences.iter().filter(|other| other.kernel.path().contains(node)).count() == 1;
        for (level, &[node, inner]) in path.array_windows().enumerate().filter(|(_, [node, _])| is_own(node))
        {
            for reference in draft.nest.references.extract_if(.., |own| own.node == node).collect::<Vec<_>>()
            {
                let side = if draft.rank(&reference) < draft.rank_of_loop(inner) {
                    Side::Before
                } else {
                    Side::After
                };
                for (rank, home) in homes(draft, occurrence, &reference, level, side).into_iter().enumerate()
                {
                    let assumed = || Reference {
                        is_certain: false,
                        frequency: 0.0,
                        sites: Vec::new(),
                        ..reference.clone()
                    };
                    placed.push((number, home, if rank == 0 { reference.clone() } else { assumed() }));
                }
            }
        }
    }
    placed
}

/// One shape's statements. `first` is the number of its first occurrence among all that are lifted.
fn add_shape(nest: &mut Nest, occurrences: &[&Occurrence], first: usize) {
    let (occurrence, kernel) = (occurrences[0], occurrences[0].kernel);
    let mut compiled =
        CompiledNest::by_counters(occurrence.program.facts, kernel.nest.function, kernel.nest.shape);
    epilogues(occurrence).for_each(|other| compiled.append(other));
    let mut draft = Draft::new(occurrence.code, compiled);
    // Loops inside a leaf sweep next to nothing, so their accesses count as the leaf's.
    let leaves: Vec<usize> = Kernel::all_in(kernel.nest).map(|each| each.leaf).collect();
    for number in 0..draft.nest.references.len() {
        let path = &draft.node(draft.nest.references[number].node).path;
        if let Some((level, &leaf)) = path.iter().enumerate().find(|(_, node)| leaves.contains(node)) {
            let own = &mut draft.nest.references[number];
            own.address.take_if(|address| address.moves_within(level + 1..address.form.coefficients.len()));
            (own.is_certain, own.sample) = (
                own.is_certain && (own.node == leaf || own.address.is_some()),
                own.sample.take().filter(|_| own.node == leaf),
            );
            own.node = leaf;
            own.address.iter_mut().for_each(|address| address.form.coefficients.truncate(level + 1));
        }
    }
    occurrences.iter().for_each(|own| unrotate(&mut draft, own));
    simplify(&mut draft, occurrences, None);
    recover_indices(&mut draft, occurrences);

    // Each statement by its loop and its position there.
    let mut found: BTreeMap<(usize, i64), Vec<Reference>> =
        occurrences.iter().map(|own| ((own.kernel.leaf, 0), Vec::new())).collect();
    let placed = place(&mut draft, occurrences);
    let position = |node: usize| match draft.parent(node) {
        Some(_) => (draft.rank_of_loop(node) as i64 + 1) * SPACING,
        None => (first + node) as i64 * SPACING * SPACING + first as i64 * SPACING * SPACING * SPACING,
    };
    for (number, home, reference) in placed {
        let path = occurrences[number].kernel.path();
        let key = match home {
            Home::Body => (path[path.len() - 1], 0),
            Home::Beside(level, side) => {
                // Other loops may stand between it and the kernel's.
                let is_between = |node: &usize| {
                    reference.node == path[level]
                        && (draft.rank_of_loop(*node) < draft.rank(&reference)) == (side == Side::After)
                };
                let loops = draft.children(Some(path[level])).into_iter().filter(is_between).map(position);
                let own = position(path[level + 1]);
                match side {
                    Side::Before => (path[level], loops.fold(own, i64::min) - SPACING / 2),
                    Side::After => (path[level], loops.fold(own, i64::max) + SPACING / 2),
                }
            }
        };
        found.entry(key).or_default().push(reference);
    }
    for reference in &draft.nest.references {
        let earlier = draft
            .children(Some(reference.node))
            .into_iter()
            .filter(|node| draft.rank_of_loop(*node) < draft.rank(reference));
        let after = earlier.map(position).max().filter(|_| !leaves.contains(&reference.node));
        found
            .entry((reference.node, after.map_or(0, |last| last + SPACING / 4)))
            .or_default()
            .push(reference.clone());
    }
    let mut kernels = vec![0; occurrences.len()];
    for ((node, last), mut references) in found {
        references.sort_by_key(|own| (own.node != node && own.writes, own.node == node, draft.rank(own)));
        let (path, facts) = (&draft.node(node).path, draft.facts);
        let schedule = Schedule {
            positions: path.iter().map(|own| position(*own)).chain([last]).collect(),
            dimensions: (0..path.len()).map(|level| Dimension::Index { level, shift: 0 }).collect(),
        };
        occurrences
            .iter()
            .zip(&mut kernels)
            .filter(|(own, _)| own.kernel.leaf == node)
            .for_each(|(_, own)| *own = nest.statements.len());
        let instances = draft.node(node).iterations as f64;
        let own_sites = kernel.nest.shape.sites.iter().filter(|site| site.in_loop == draft.node(node).index);
        let invocations = own_sites
            .max_by_key(|site| site.accesses)
            .map(|site| facts.sites[site.site].accesses as f64 / site.accesses.max(1) as f64);
        nest.statements.push(Statement {
            loops: path.iter().map(|own| draft.node(*own).clone()).collect(),
            references,
            original: schedule.clone(),
            schedule,
            origin: nest.statements.len(),
            leaf: leaves.contains(&node).then_some((first, node)),
            instances,
            run_instances: instances * invocations.unwrap_or(kernel.nest.shape.invocations as f64),
            ..Statement::default()
        });
    }
    nest.kernels.extend(kernels);
}

/// The nest of some kernels, in the order in which they run. They may lie in one shape, or in several.
pub(crate) fn lift(occurrences: &[&Occurrence]) -> Nest {
    let mut nest = Nest::default();
    for together in occurrences.chunk_by(|a, b| std::ptr::eq(a.kernel.nest, b.kernel.nest)) {
        let first = nest.kernels.len();
        add_shape(&mut nest, together, first);
    }
    nest
}
