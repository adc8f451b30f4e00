//! Dependences through registers and fixed memory, which no address shows.
//!
//! Each value that a reordered loop carries, or leaves behind, must be an induction variable, a reduction or private.

use stridescope_program::evolution::{Id, Kind, Recurrence, Slice, Uses, Variable};

use super::constants::is_constant;
use super::control::{flow, written_by_other_data};
use super::verdict::{Proved, ROUNDING, blocked, unknown};
use crate::advice::code::{Code, Flow};
use crate::advice::model::Reference;
use crate::advice::occurrence::Occurrence;
use crate::advice::plan::{Plan, lift};

/// One value that a loop carries.
struct Carried<'a> {
    code: &'a Code<'a>,
    flow: &'a Flow,
    index: usize,
    id: Id,
    /// What its next value depends on, and what depends on it.
    origins: Slice,
    dependents: Slice,
}

impl<'a> Carried<'a> {
    fn new(code: &'a Code, flow: &'a Flow, uses: &Uses, index: usize, id: Id) -> Self {
        let origins = flow.graph.within_iteration(id);
        Self { code, flow, index, id, origins, dependents: uses.dependents(id) }
    }

    fn is_inner(&self, at: usize) -> bool {
        self.code.in_loop[at] != Some(self.index) && self.code.is_in(at, self.index)
    }

    fn has_inner(&self, values: &Slice) -> bool {
        let computes = |id: Id| {
            !matches!(self.flow.graph.values[id].kind, Kind::Entry(_) | Kind::Constant(_) | Kind::Carried(..))
        };
        values.iter().any(|id| computes(id) && self.is_inner(self.flow.graph.values[id].at))
    }

    /// The instructions that store it or what depends on it, pass that on, or use it in an address.
    fn effects(&self) -> impl Iterator<Item = usize> {
        let all = self.flow.graph.effects.iter().filter(|(_, effect)| {
            let decides_store =
                effect.controlled.iter().any(|at| self.flow.graph.effects[at].stored.is_some());
            let used = [effect.address, effect.stored, effect.condition.filter(|_| decides_store)];
            used.iter().flatten().chain(&effect.arguments).any(|id| self.dependents.contains(*id))
        });
        all.map(|(at, _)| *at)
    }

    /// Where it gets its next value.
    fn place(&self) -> String {
        let values = &self.flow.graph.values;
        let updates = self.origins.iter().filter(|id| {
            self.dependents.contains(*id) && !matches!(values[*id].kind, Kind::Carried(..) | Kind::Reload)
        });
        let next = self.flow.graph.original(values[self.id].inputs[1]);
        self.code.place(
            updates
                .map(|id| values[id].at)
                .max_by_key(|at| (self.is_inner(*at), self.code.executions(*at)))
                .unwrap_or(values[next].at),
        )
    }
}

fn rounding(carried: &Carried, rounds: bool) -> Proved {
    Ok(rounds.then(|| format!("the sum at {} is added up in another order, {ROUNDING}", carried.place())))
}

/// Whether a value only forms addresses that the trace found to be affine, and ends loops.
fn only_addresses(occurrence: &Occurrence, uses: &Uses, carried: &Carried) -> bool {
    let (code, results) = (occurrence.code, uses.results(carried.id));
    let is_affine = |at: usize| {
        occurrence
            .kernel
            .nest
            .references
            .iter()
            .all(|own| own.is_affine() || code.instruction_of(own.site) != Some(at))
    };
    carried.flow.graph.effects.iter().all(|(at, effect)| {
        let holds = |id: Option<Id>| id.is_some_and(|id| results.contains(id));
        let ends_loop = code.successors(*at).any(|to| code.in_loop[to] != code.in_loop[*at]);
        !holds(effect.stored)
            && (!holds(effect.address) || is_affine(*at))
            && (!holds(effect.condition) || ends_loop)
    }) && uses.live_out.iter().all(|out| !out.is_certain || !results.contains(out.value))
}

fn judge(occurrence: &Occurrence, plan: &Plan, uses: &Uses, carried: &Carried, level: usize) -> Proved {
    let (name, recurrence) = (&occurrence.names()[level], uses.recurrence(carried.id));
    let first_inner = occurrence
        .code
        .header(occurrence.loop_at(level + 1))
        .map_or(0, |header| occurrence.code.rank(header));
    let (needs_inner, feeds_inner) =
        (carried.has_inner(&carried.origins), carried.has_inner(&carried.dependents));
    let feeds_earlier =
        carried.effects().any(|at| carried.is_inner(at) || occurrence.code.rank(at) < first_inner);
    // What is read after the inner loop may be its result.
    let values = &carried.flow.graph.values;
    let needs_later = needs_inner
        || carried.origins.iter().any(|id| {
            matches!(values[id].kind, Kind::Load | Kind::Call)
                && occurrence.code.rank(values[id].at) > first_inner
        });
    let mut choices = carried.dependents.iter().flat_map(|id| &carried.flow.graph.values[id].selectors);
    let is_scratch =
        uses.live_out.iter().all(|out| !out.is_certain || !carried.dependents.contains(out.value))
            && !choices.any(|test| carried.flow.graph.depends_on_data(*test));
    let is_callees = |first_byte: u64| {
        let frame = |at: usize| occurrence.code.frame(at);
        carried
            .flow
            .stores_to(occurrence.code, first_byte)
            .any(|at| frame(at) != frame(carried.flow.graph.values[carried.id].at))
    };
    let is_hidden = matches!(carried.flow.graph.values[carried.id].kind, Kind::Carried(Variable::Slot(first, _), _) if is_callees(first));
    match recurrence {
        // No step in the caller's loops reaches it.
        Recurrence::Induction
            if is_hidden && carried.effects().any(|at| !carried.flow.graph.slots.contains_key(&at)) =>
        {
            Err(unknown(format!(
                "a count that a callee keeps at {} is carried from one iteration of {name} into the next",
                carried.place()
            )))
        }
        Recurrence::Induction | Recurrence::LastValue => Ok(None),
        _ if is_constant(occurrence.code, carried.flow, carried.id, occurrence.written(level).is_some()) => {
            Ok(None)
        }
        Recurrence::Sequence if only_addresses(occurrence, uses, carried) => Ok(None),
        // It stays whole in a loop of its own, after the nest or before it.
        _ if !feeds_inner
            && (!needs_later || !feeds_earlier)
            && !carried.effects().any(|at| carried.is_inner(at)) =>
        {
            Ok(None)
        }
        _ if !needs_inner && plan.keeps_recurrences => Ok(None),
        // A register that only the remainder of a loop uses is nobody's result.
        Recurrence::LastMatch if is_scratch => Ok(None),
        Recurrence::Reduction { rounds } => rounding(carried, rounds),
        Recurrence::LastMatch => Err(unknown(format!(
            "at {} the loop keeps a value from the last iteration that meets a condition, and which one is last depends on the order",
            carried.place()
        ))),
        _ if needs_inner && carried.effects().any(|at| carried.is_inner(at)) => Err(blocked(format!(
            "a value updated at {} is carried in a variable from one iteration of {name} into the next, so the results depend on the order",
            carried.place()
        ))),
        _ => Err(unknown(format!(
            "a value from {} is carried from one iteration of {name} into the next",
            carried.place()
        ))),
    }
}

pub(super) fn can_reorder(occurrence: &Occurrence, plan: &Plan) -> Vec<Proved> {
    let (code, top) = (occurrence.code, occurrence.level(plan.outermost()));
    let (flow, band) = match flow(occurrence, top).map(|flow| (flow, plan.band())) {
        Ok((flow, Some(band))) => (flow, band),
        other => return vec![other.map(|_| None)],
    };
    let mut live_out = flow.live_out(code);
    live_out.retain(|out| out.is_certain || !plan.leaves_no_result);
    let (graph, uses) = (&flow.graph, Uses::new(&flow.graph, code, live_out));
    let levels = (band.inner + 1..=band.outer)
        .filter(|height| !plan.keeps_order_from(*height))
        .map(|height| occurrence.level(height));
    let all = levels.flat_map(|level| uses.carried_by(occurrence.loop_at(level)).map(move |id| (level, id)));
    let mut parts: Vec<Proved> = all
        .map(|(level, id)| {
            judge(
                occurrence,
                plan,
                &uses,
                &Carried::new(code, flow, &uses, occurrence.loop_at(level), id),
                level,
            )
        })
        .collect();

    // In a triangle, another iteration comes last.
    let is_box = (top..occurrence.kernel.depth()).all(|level| {
        (top..level)
            .all(|outer| occurrence.kernel.node(level).bounds.iter().all(|bound| bound.at(outer) == 0))
    });
    let sums = || {
        uses.carried_by(flow.index)
            .filter(|id| uses.recurrence(*id) != Recurrence::LastValue && graph.depends_on_data(*id))
    };
    let is_last_value =
        |value: Id| graph.depends_on_data(value) && !sums().any(|sum| uses.dependents(sum).contains(value));
    let last =
        uses.live_out.iter().filter(|out| out.is_certain && !is_box).find(|out| is_last_value(out.value));
    parts.extend(last.map(|out| {
        Err(unknown(format!(
            "the last iteration's value from {} is used after the loops, and another iteration would be last",
            code.place(graph.values[out.value].at)
        )))
    }));
    parts
}

/// Each part of the leaf runs by itself, so nothing but its indices and whole sums may pass between iterations.
pub(super) fn can_distribute(occurrence: &Occurrence) -> Proved {
    let (code, flow) = (occurrence.code, flow(occurrence, occurrence.kernel.innermost())?);
    let (graph, uses) = (&flow.graph, Uses::new(&flow.graph, code, flow.live_out(code)));
    if let Some(id) = uses.carried_by(flow.index).find(|id| uses.recurrence(*id) != Recurrence::Induction) {
        let place = Carried::new(code, flow, &uses, flow.index, id).place();
        return Err(unknown(format!(
            "a value from {place} is carried between iterations, and several parts may need it"
        )));
    }
    match graph.effects.iter().find(|(_, effect)| {
        !effect.controlled.is_empty() && effect.condition.is_some_and(|test| graph.depends_on_data(test))
    }) {
        Some((at, _)) => {
            Err(unknown(format!("several parts may depend on the condition at {}", code.place(*at))))
        }
        None => Ok(None),
    }
}

/// The two parts of a body share nothing that either writes, also under another name. `sites` are those of one.
pub(super) fn can_split(occurrence: &Occurrence, sites: &[usize]) -> Proved {
    let (code, graph) = (occurrence.code, &flow(occurrence, occurrence.level(1))?.graph);
    let nest = lift(&[occurrence]);
    let part = |is_split: bool| {
        nest.body().references.iter().filter(move |own| sites.contains(&own.site) == is_split)
    };
    let stored = |is_split: bool| {
        let effects = part(is_split)
            .flat_map(|own| &own.sites)
            .filter_map(|site| graph.effects.get(&code.instruction_of(*site)?));
        Vec::from_iter(effects.filter_map(|own| own.stored).filter(|id| graph.depends_on_data(*id)))
    };
    let feeds = |is_split: bool| {
        // A compiler that knows of the other name passes the value on in a register.
        let made_of = graph.ingredients(stored(!is_split));
        stored(is_split).into_iter().any(|id| made_of.contains(graph.original(id)))
            || part(is_split).any(|own| own.writes && part(!is_split).any(|other| own.may_overlap(other)))
    };
    match feeds(true) || feeds(false) {
        true => Err(unknown("one part of the body may use what the other stores")),
        false => Ok(None),
    }
}

/// Nothing else in the leaf may reach what the sites access.
pub(super) fn can_hoist(occurrence: &Occurrence, sites: &[usize]) -> Proved {
    let (facts, kernel) = (occurrence.program.facts, occurrence.kernel);
    let position = |site: usize| facts.location_of(&facts.sites[site]).map(|at| (&at.file, at.line));
    let is_named = |site: usize| {
        sites.iter().any(|own| *own == site || position(site).is_some() && position(*own) == position(site))
    };
    let fixed = kernel.body().filter(|own| is_named(own.site) && !own.moves_from(kernel.innermost()));
    let assumed = written_by_other_data(occurrence, kernel.innermost());
    let writes = |own: &Reference| own.writes || assumed.contains(&own.site);
    let is_alone = fixed.clone().all(|own| {
        let mut same = kernel.body().filter(|other| (writes(own) || writes(other)) && own.may_overlap(other));
        kernel.nest.is_variable(own, kernel.leaf)
            && same.all(|other| position(other.site) == position(own.site))
    });
    match is_alone {
        _ if facts.processes[occurrence.code.function.process].threads > 1 => {
            Err(unknown("another thread may use this place meanwhile"))
        }
        true => Ok(Some("no other access in the loop reached this place".into())),
        false => Err(unknown("another access in the loop may reach this place")),
    }
}

pub(super) fn can_unswitch(occurrence: &Occurrence, branches: &[usize]) -> Proved {
    let (code, flow) = (occurrence.code, flow(occurrence, occurrence.kernel.innermost())?);
    let own = branches.iter().filter(|at| {
        **at < code.instructions.len()
            && flow.graph.effects.get(at).is_some_and(|effect| effect.condition.is_some())
    });
    match { own }.all(|at| flow.tests_invariant(code, *at)) {
        true => Ok(Some("nothing that the condition reads is written in the loop".into())),
        false => Err(unknown("in another call, the loop may write what the condition reads")),
    }
}
