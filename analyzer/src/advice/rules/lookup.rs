//! How the address of an irregular access comes about.

use stridescope_program::evolution::{Graph, Id, Kind};
use stridescope_program::x86::Operator;
use stridescope_store::facts::Site;

use crate::advice::code::{Code, Flow, chain_cycles, frames, is_passed_on};
use crate::advice::cost;
use crate::advice::loop_names::{self, LoopName};
use crate::advice::occurrence::Program;

/// A branch that takes its rarer way this often is mispredicted.
const MIN_RARER_SHARE: f64 = 0.1;
/// A longer run of an inner loop is a walk of its own.
const MAX_PROBES: f64 = 3.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Each address is read at the one before.
    Chase,
    /// Each is chosen by comparing what the one before holds.
    Search,
    /// It follows from an array that is read in order.
    Index,
    /// It is computed from the loop's counter, as by a hash.
    Counter,
    /// It follows from another irregular access.
    Indirect,
    Unknown,
}

impl Origin {
    pub(super) fn is_known_ahead(self) -> bool {
        matches!(self, Self::Index | Self::Counter)
    }
}

pub(super) struct Lookup {
    pub(super) origin: Origin,
    /// The loop that makes one lookup in each iteration, by its process and header, and its name.
    pub(super) key: (usize, u64),
    pub(super) name: LoopName,
    /// The same loop, among its function's.
    pub(super) in_loop: usize,
    /// The array that is read in order, and whether an inner loop reads several of it for each outer iteration.
    pub(super) index: Option<String>,
    /// Where it is read: the line and column in each inlined function.
    index_position: Vec<(Option<u32>, Option<u32>)>,
    pub(super) is_list_of_neighbours: bool,
    /// The instructions that load what the address is made of.
    pub(super) sources: Vec<usize>,
    /// That loop's, for each of these accesses.
    pub(super) instructions: f64,
    /// That loop's runs, and the instructions of one.
    pub(super) runs: f64,
    pub(super) run_instructions: f64,
    /// How many lookups there would be to sort: an index array that is read again is sorted once.
    pub(super) distinct: f64,
    /// The misses of its accesses that have a stride, over the whole run.
    pub(super) streaming_cycles: f64,
    /// Of one of its iterations, if every access hits.
    pub(super) chain_cycles: f64,
    /// Whether a mispredicted branch waits for each lookup.
    pub(super) is_awaited: bool,
    pub(super) is_prefetched: bool,
}

fn loads(graph: &Graph, of: impl IntoIterator<Item = Id>) -> Vec<Id> {
    graph.origins(of).iter().filter(|id| graph.values[*id].kind == Kind::Load).collect()
}

/// Whether each iteration leaves a carried value as it was.
pub(super) fn is_fixed(graph: &Graph, carried: Id) -> bool {
    graph.values[graph.values[carried].inputs[1]].polynomial == graph.values[carried].polynomial
}

/// Whether each iteration only adds to it what the loop does not change.
pub(super) fn is_counter(graph: &Graph, carried: Id) -> bool {
    use Operator::{Add, Copy, Subtract};
    is_fixed(graph, carried)
        || graph.within_iteration(carried).iter().all(|id| match graph.values[id].kind {
            Kind::Carried(..) => id == carried,
            kind => matches!(
                kind,
                Kind::Constant(_) | Kind::Entry(_) | Kind::Reload | Kind::Operation(Add | Copy | Subtract)
            ),
        })
}

fn is_mispredicted(code: &Code, graph: &Graph, load: Id) -> bool {
    graph.effects.iter().any(|(at, effect)| {
        let is_mixed = || {
            code.successors(*at).all(|to| {
                code.edge_count(*at, to)
                    .is_none_or(|count| count as f64 >= MIN_RARER_SHARE * code.executions(*at) as f64)
            })
        };
        effect.condition.is_some_and(|test| graph.ingredients([test]).contains(load)) && is_mixed()
    })
}

fn in_loop(program: &Program, code: &Code, at: usize, index: usize) -> Option<Lookup> {
    let (flow, facts) = (Flow::of_loop(code, index)?, program.facts);
    let (chain_cycles, graph) = (chain_cycles(Some(&flow)), &flow.graph);
    let effect = graph.effects.get(&at)?;
    let (all, address_of) = (loads(graph, effect.address), |load: &Id| graph.values[*load].selectors.clone());
    let moves = |load: &&Id| graph.carried_by(index).any(|own| graph.origins(address_of(load)).contains(own));
    let sites = |load: &Id| code.sites_at(graph.values[*load].at).iter().map(|site| &facts.sites[*site]);
    let in_order = all
        .iter()
        .filter(moves)
        .flat_map(sites)
        .find(|site| site.stride_bytes.is_some_and(|stride| stride != 0));
    let is_own = |load: &&Id| code.in_loop[graph.values[**load].at] == Some(index);
    let is_other_lookup = |load: &&Id| {
        graph.values[**load].at != at
            && graph.ingredients(effect.address).contains(**load)
            && sites(load).any(|site| site.stride_bytes.is_none())
    };
    let feeds_itself = |load: &Id| graph.ingredients(address_of(load)).contains(*load);
    let steers_itself = |load: &Id| !feeds_itself(load) && graph.origins(address_of(load)).contains(*load);
    let is_counted = || {
        let made_of = graph.ingredients(effect.address);
        let changing =
            || graph.carried_by(index).filter(|own| made_of.contains(*own) && !is_fixed(graph, *own));
        changing().next().is_some()
            && changing().all(|own| is_counter(graph, own))
            && !all.iter().filter(moves).any(|load| made_of.contains(*load))
            && made_of.iter().all(|own| graph.values[own].kind != Kind::Call)
    };
    let origin = match () {
        () if all.iter().filter(is_own).any(|load| feeds_itself(load) && is_passed_on(&flow, *load)) => {
            Origin::Chase
        }
        () if all.iter().filter(is_own).any(steers_itself) && in_order.is_none() => Origin::Search,
        () if all.iter().filter(moves).any(|load| is_other_lookup(&load)) => Origin::Indirect,
        () if in_order.is_some() => Origin::Index,
        () if is_counted() => Origin::Counter,
        () => Origin::Unknown,
    };
    let executed: f64 = code.executed_in(index).map(|each| code.executions(each) as f64).sum();
    let iterations = code.executions(code.header(index)?).max(1) as f64;
    let runs = code.entries(index).unwrap_or(1).max(1) as f64;
    let mut chain: Vec<usize> = code.loops_from(Some(index)).collect();
    chain.reverse();
    let name_of = |site: &Site| {
        let written = program.source.variable_of(facts, site).map(|name| format!("`{name}`"));
        written.or_else(|| Some(facts.arrays[site.arrays.first()?.0].name.clone()))
    };
    // The branch may test another field of what was looked up.
    let is_awaited = |load: Id| {
        let is_lookup = Some(load) == effect.loaded || sites(&load).any(|site| site.stride_bytes.is_none());
        is_lookup && is_mispredicted(code, graph, load)
    };
    Some(Lookup {
        origin,
        in_loop: index,
        key: (code.function.process, code.loops[index].header_address),
        name: loop_names::of_loops(program.source, code, &chain, |_| String::new()).pop()?,
        index: in_order.and_then(name_of),
        index_position: frames(facts, in_order.and_then(|site| site.location))
            .map(|at| (at.line, at.column))
            .collect(),
        is_list_of_neighbours: code
            .entries(index)
            .is_some_and(|entries| 1000.0 * entries as f64 > iterations),
        sources: all.iter().filter(moves).map(|load| graph.values[*load].at).collect(),
        runs,
        run_instructions: executed / runs,
        distinct: match in_order.and_then(|site| Some((site.arrays.first()?.0, site.size_bytes?))) {
            _ if origin == Origin::Search => runs,
            Some((array, size_bytes)) => {
                iterations.min((facts.arrays[array].bytes / u64::from(size_bytes.max(1))) as f64)
            }
            None => iterations,
        },
        instructions: executed / code.executions(at).max(1) as f64,
        streaming_cycles: (code
            .executed_in(index)
            .flat_map(|each| code.sites_at(each))
            .map(|site| &facts.sites[*site]))
        .filter(|site| site.stride_bytes.is_some())
        .map(|site| cost::site_cycles(facts, site))
        .sum(),
        chain_cycles,
        is_awaited: graph.effects.values().filter_map(|own| own.loaded).any(is_awaited),
        is_prefetched: code
            .executed_in(index)
            .any(|each| code.instructions[each].name().starts_with("prefetch")),
    })
}

impl Lookup {
    /// Whether the source reads their indices in two places. The copies of an unrolled loop share one.
    pub(super) fn has_other_index(&self, other: &Self) -> bool {
        [self.origin, other.origin] == [Origin::Index; 2] && self.index_position != other.index_position
    }

    /// A loop of a few probes belongs to the lookup of the loop around it.
    pub(super) fn of(program: &Program, site: &Site) -> Option<Self> {
        let (code, at) = program.code_of(site)?;
        let is_long = |index: &usize| {
            let iterations = code.header(*index).map_or(0, |header| code.executions(header));
            code.entries(*index).is_none_or(|entries| iterations as f64 > MAX_PROBES * entries as f64)
        };
        in_loop(program, code, at, code.loops_from(code.in_loop[at]).find(is_long).or(code.in_loop[at])?)
    }
}
