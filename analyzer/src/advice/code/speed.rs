//! How long a loop's iteration takes if every access hits: the floor under any gain.

use stridescope_program::evolution::{Id, Kind, Uses, Variable};
use stridescope_program::x86::{Instruction, Operator, packed_arithmetic};
use stridescope_store::facts::{Facts, Prices};

use super::{Code, Flow};
use crate::advice::model::{Kernel, Reference};
use crate::advice::prices;

/// Of the instructions that a core issues in a cycle at best, the share that real loops reach.
const ISSUE_SHARE: f64 = 0.82;
const MULTIPLY_CYCLES: f64 = 4.0;
/// Of unoptimised code's moves and integer instructions, the share that optimisation leaves.
const OPTIMIZED_SHARE: f64 = 0.15;
/// The divider takes a new operation this often.
const DIVIDE_INTERVAL_CYCLES: f64 = 4.5;
const DIVIDE_CYCLES: f64 = 14.0;

/// Of some iterations of a kernel's leaf, with the loops and calls inside it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Work {
    /// As compiled.
    pub(crate) iterations: f64,
    pub(crate) instructions: f64,
    /// The longest chain of results from one iteration to the next.
    pub(crate) chain_cycles: f64,
    /// Whether an iteration's address waits for a load of the one before.
    pub(crate) chases: bool,
    /// What no order of the loops can beat: divisions, and the chains of loops inside the leaf.
    pub(crate) floor_cycles: f64,
    /// What an optimiser would leave of the instructions, as a share, and take off the chain.
    pub(crate) optimized_share: f64,
    pub(crate) spill_cycles: f64,
    /// The vectors that its compiler would use if the accesses allowed it, or 0.
    pub(crate) vector_bytes: f64,
    /// For vector code: its arithmetic, counted by element.
    pub(crate) packed_operations: Option<f64>,
    /// The machine's: to issue one instruction, and for a floating-point addition, the usual link in a chain.
    pub(crate) issue_cycles: f64,
    pub(crate) add_cycles: f64,
}

impl Work {
    /// From a store to a load of the same place.
    pub(crate) const FORWARDING_CYCLES: f64 = 4.0;
    /// A step, a compare and a jump.
    pub(crate) const OVERHEAD_INSTRUCTIONS: f64 = 3.0;

    /// For one iteration of a loop that only makes some accesses.
    pub(crate) fn of_accesses(facts: &Facts, count: usize) -> Self {
        Self {
            iterations: 1.0,
            instructions: Self::OVERHEAD_INSTRUCTIONS + count as f64,
            optimized_share: 1.0,
            issue_cycles: Self::cycles_to_issue(facts, 1.0),
            add_cycles: prices::of(facts).add_cycles,
            ..Self::default()
        }
    }

    pub(crate) fn times(&self, factor: f64) -> Self {
        Self {
            iterations: factor * self.iterations,
            instructions: factor * self.instructions,
            chain_cycles: factor * self.chain_cycles,
            floor_cycles: factor * self.floor_cycles,
            spill_cycles: factor * self.spill_cycles,
            packed_operations: self.packed_operations.map(|own| factor * own),
            ..*self
        }
    }

    /// The two in one loop, where their chains overlap.
    pub(crate) fn beside(self, other: Self) -> Self {
        let shared = Self::OVERHEAD_INSTRUCTIONS * self.iterations.min(other.iterations);
        Self {
            iterations: self.iterations.max(other.iterations),
            instructions: self.instructions + other.instructions - shared,
            chain_cycles: self.chain_cycles.max(other.chain_cycles),
            floor_cycles: self.floor_cycles + other.floor_cycles,
            spill_cycles: self.spill_cycles.max(other.spill_cycles),
            optimized_share: self.optimized_share.min(other.optimized_share),
            vector_bytes: self.vector_bytes.min(other.vector_bytes),
            ..self
        }
    }

    /// The same at other prices. A chain that is long enough to hold an addition is taken to be of additions.
    pub(crate) fn repriced(&self, [old, new]: [&Prices; 2]) -> Self {
        let adds =
            self.add_cycles == old.add_cycles && self.chain_cycles >= self.add_cycles * self.iterations;
        Self {
            chain_cycles: self.chain_cycles * if adds { new.add_cycles / old.add_cycles } else { 1.0 },
            issue_cycles: self.issue_cycles * old.instructions_per_cycle / new.instructions_per_cycle,
            ..*self
        }
    }

    pub(crate) fn cycles(&self) -> f64 {
        (self.instructions * self.issue_cycles)
            .max(self.chain_cycles)
            .max(self.floor_cycles)
            .max(self.iterations)
    }

    /// The same, but as if the code were optimised. Unoptimised code hides its misses behind needless work.
    pub(crate) fn optimized_cycles(&self) -> f64 {
        Self {
            instructions: self.instructions * self.optimized_share,
            chain_cycles: self.chain_cycles - self.spill_cycles,
            ..*self
        }
        .cycles()
    }

    pub(crate) fn cycles_to_issue(facts: &Facts, instructions: f64) -> f64 {
        instructions / (ISSUE_SHARE * prices::of(facts).instructions_per_cycle)
    }

    pub(crate) fn cycles_to_divide(divisions: f64) -> f64 {
        divisions * DIVIDE_INTERVAL_CYCLES
    }

    /// For one iteration. `flow` is the leaf's.
    pub(crate) fn of(code: &Code, kernel: Kernel, flow: Option<&Flow>) -> Self {
        let (nest, leaf) = (kernel.nest, kernel.node(kernel.innermost()));
        let nodes = || 0..nest.nodes.len();
        // Execution counts cover all invocations, so they are scaled by each loop's header.
        let count = |node: usize, weight: &dyn Fn(usize) -> f64| {
            let (index, runs) = (nest.nodes[node].index, &nest.shape.loops[node]);
            let header = code.header(index).map_or(0.0, |header| code.own_executions(header));
            let own = code.executed_in(index).filter(|each| code.in_loop[*each] == Some(index));
            own.map(|each| weight(each) * code.own_executions(each)).sum::<f64>() * runs.iterations as f64
                / header.max(1.0)
        };
        let inside = || nodes().filter(|node| nest.is_inside(*node, kernel.leaf));
        let in_nest = |weight: &dyn Fn(usize) -> f64| nodes().map(|node| count(node, weight)).sum::<f64>();
        let per_iteration = |weight: &dyn Fn(usize) -> f64| {
            inside().map(|node| count(node, weight)).sum::<f64>() / leaf.iterations as f64
        };
        let calls = |each: usize| f64::from(code.is_call(each));
        let per_call =
            (nest.shape.instructions as f64 - in_nest(&|_| 1.0)).max(0.0) / in_nest(&calls).max(1.0);
        let divisions = per_iteration(&|each| f64::from(code.operation(each).operator == Operator::Divide));
        let inner_chains = inside().filter(|node| *node != kernel.leaf).map(|node| {
            chain_cycles(Flow::of_node(code, nest, node).as_ref()) * nest.nodes[node].iterations as f64
        });
        let instructions = per_iteration(&|each| 1.0 + per_call * calls(each));
        // Without optimisation, every variable is addressed from the frame, and is stored as well as loaded.
        let in_frame = |each: usize| code.instructions[each].addresses_frame();
        let locals = kernel.body().filter(|own| {
            own.on_stack && !own.moves_from(0) && code.instruction_of(own.site).is_some_and(in_frame)
        });
        // Optimised code may spill as much, but it also keeps something in a register from one iteration to the next.
        let is_unoptimised = locals.clone().any(|local| local.writes)
            && 2 * locals.count() > kernel.body().count()
            && !code.function.vectorizes
            && !flow.is_some_and(|flow| carries_register(code, flow));
        let optimized_instructions = per_iteration(&|each| match code.operation(each).operator {
            operator if is_slow(operator) => 1.0,
            // The accessors of containers and iterators would be inlined away.
            _ if code.callee(each).is_some_and(|callee| callee.contains("::")) => 0.0,
            _ => OPTIMIZED_SHARE * (1.0 + per_call * calls(each)),
        });
        let elements = |each: usize| {
            let own = code.instructions[each].arithmetic();
            own.map_or(0.0, |own| {
                own.vector_bytes.map_or(1.0, |bytes| f64::from(bytes) / f64::from(own.element_bytes.max(1)))
            })
        };
        let in_leaf = Vec::from_iter(code.executed_in(leaf.index).map(|at| code.instructions[at]));
        Self {
            instructions,
            chases: flow.is_some_and(chases),
            packed_operations: packed_arithmetic(&in_leaf).map(|_| per_iteration(&elements)),
            optimized_share: if is_unoptimised {
                optimized_instructions / instructions.max(1.0)
            } else {
                1.0
            },
            spill_cycles: if is_unoptimised { Work::FORWARDING_CYCLES } else { 0.0 },
            chain_cycles: chain_cycles(flow)
                .max(flow.map_or(0.0, |flow| stored_chain_cycles(code, kernel, flow))),
            vector_bytes: flow
                .filter(|_| !is_unoptimised && inside().count() == 1)
                .map_or(0.0, |flow| vector_bytes(code, flow)),
            // Out-of-order execution overlaps about two runs of an inner loop.
            floor_cycles: Self::cycles_to_divide(divisions)
                .max(inner_chains.sum::<f64>() / leaf.iterations as f64 / 2.0),
            // A sum of products is a chain of multiply-adds where the code has those.
            add_cycles: match per_iteration(&|each| {
                f64::from(code.operation(each).operator == Operator::MultiplyAdd)
            }) {
                0.0 => prices::of(code.facts).add_cycles,
                _ => MULTIPLY_CYCLES,
            },
            ..Self::of_accesses(code.facts, 0)
        }
    }
}

fn carries_register(code: &Code, Flow { graph, index, .. }: &Flow) -> bool {
    let is_stepped = |own: &Id| {
        matches!(graph.values[*own].kind, Kind::Carried(Variable::Register(_), _))
            && graph.values[graph.values[*own].inputs[1]].polynomial != graph.values[*own].polynomial
    };
    Uses::new(graph, code, Vec::new()).carried_by(*index).any(|own| is_stepped(&own))
}

fn vector_bytes(code: &Code, Flow { graph, index, .. }: &Flow) -> f64 {
    let own = Vec::from_iter(code.executed_in(*index).map(|at| code.instructions[at]));
    let branches = graph.effects.values().any(|own| {
        !own.controlled.is_empty() && own.condition.is_some_and(|test| graph.depends_on_data(test))
    });
    let frame = code.header(*index).map(|header| code.frame(header));
    // A call counts even if it never ran, as the one by which a square root sets `errno`.
    let calls = (0..code.instructions.len()).any(|at| code.in_loop[at] == Some(*index) && code.is_call(at))
        || code.executed_in(*index).any(|at| Some(code.frame(at)) != frame);
    match code.function.vectorizes && !branches && !calls {
        true if own.iter().any(Instruction::is_vex) => 32.0,
        true => 16.0,
        false => 0.0,
    }
}

/// The longest way from one value to a later one, within an iteration.
fn cycles_between(flow: &Flow, start: Id, end: Id) -> Option<f64> {
    cycles_from(flow, start)[end]
}

/// The same to every value.
fn cycles_from(Flow { graph, calls, add_cycles, .. }: &Flow, start: Id) -> Vec<Option<f64>> {
    let latency = |kind: Kind| match kind {
        Kind::Reload | Kind::Load => Work::FORWARDING_CYCLES,
        Kind::Operation(Operator::Copy | Operator::Shuffle) | Kind::Carried(..) | Kind::Choice(_) => 0.0,
        Kind::Operation(Operator::Divide) => DIVIDE_CYCLES,
        Kind::Operation(Operator::FloatMultiply | Operator::MultiplyAdd | Operator::Multiply) => {
            MULTIPLY_CYCLES
        }
        Kind::Operation(operator) if is_slow(operator) => add_cycles[0],
        _ => 1.0,
    };
    let mut cycles: Vec<Option<f64>> = vec![None; graph.values.len()];
    cycles[start] = Some(0.0);
    // A call seems to compute every result register from every argument, which would make up chains.
    for (id, value) in
        graph.values.iter().enumerate().skip(start + 1).filter(|(_, own)| !calls.contains(&own.at))
    {
        // A branch is predicted, so only an address is waited for.
        let awaited = value.inputs.iter().chain(value.selectors.iter().filter(|_| value.kind == Kind::Load));
        // A floating-point value takes longer than an integer to get from a store to a load.
        let delay = |input: &Id| match (graph.values[*input].kind, value.kind) {
            (Kind::Reload | Kind::Load, Kind::Operation(operator)) if is_float(operator) => {
                (add_cycles[1] - add_cycles[0] - Work::FORWARDING_CYCLES).max(0.0)
            }
            _ => 0.0,
        };
        cycles[id] = awaited
            .filter_map(|input| Some(cycles[*input]? + delay(input)))
            .reduce(f64::max)
            .map(|ready| ready + latency(value.kind));
    }
    cycles
}

/// Whether a value reaches the next iteration, and is reached from the one before, by other means than a call, which
/// only seems to use every register.
pub(crate) fn is_passed_on(flow @ Flow { graph, index, .. }: &Flow, value: Id) -> bool {
    let reached = cycles_from(flow, value);
    graph.carried_by(*index).any(|own| reached[graph.values[own].inputs[1]].is_some())
        && graph.carried_by(*index).any(|own| cycles_between(flow, own, value).is_some())
}

fn chases(flow @ Flow { graph, index, .. }: &Flow) -> bool {
    graph.carried_by(*index).any(|start| {
        let (reached, next) = (cycles_from(flow, start), graph.values[start].inputs[1]);
        let is_link = |id: Id| graph.values[id].kind == Kind::Load && reached[id].is_some();
        reached[next].is_some() && graph.within_iteration(start).iter().any(is_link)
    })
}

/// The longest way from a carried value to its next.
pub(crate) fn chain_cycles(flow: Option<&Flow>) -> f64 {
    flow.and_then(longest_cycle).map_or(0.0, |(cycles, _)| cycles)
}

fn longest_cycle(flow @ Flow { graph, index, .. }: &Flow) -> Option<(f64, Id)> {
    let around = |start: Id| Some((cycles_between(flow, start, graph.values[start].inputs[1])?, start));
    graph.carried_by(*index).filter_map(around).max_by(|a, b| a.0.total_cmp(&b.0))
}

/// The same, with the operators on the way.
pub(crate) fn longest_chain(flow: Option<&Flow>) -> (f64, Vec<Operator>) {
    let Some((flow @ Flow { graph, .. }, (cycles, start))) = flow.zip(flow.and_then(longest_cycle)) else {
        return Default::default();
    };
    let (reached, needed) = (cycles_from(flow, start), graph.within_iteration(start));
    let operator =
        |id: Id| if let Kind::Operation(operator) = graph.values[id].kind { Some(operator) } else { None };
    (cycles, needed.iter().filter(|id| reached[*id].is_some()).filter_map(operator).collect())
}

/// The same for an element that one iteration stores and the next loads, as in a Gauss-Seidel sweep.
fn stored_chain_cycles(code: &Code, kernel: Kernel, flow @ Flow { graph, .. }: &Flow) -> f64 {
    let effect = |own: &Reference| graph.effects.get(&code.instruction_of(own.site)?);
    let frequent = || kernel.body().filter(|own| own.node == kernel.leaf && own.frequency > 0.9);
    let pairs = frequent().flat_map(|store| frequent().map(move |load| (store, load)));
    let around = |(store, load): (&Reference, &Reference)| {
        store.feeds(load, kernel.innermost()).then_some(())?;
        Some(Work::FORWARDING_CYCLES + cycles_between(flow, effect(load)?.loaded?, effect(store)?.stored?)?)
    };
    pairs.filter_map(around).fold(0.0, f64::max)
}

/// Whether it takes several cycles, and no optimiser removes it.
fn is_slow(operator: Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        FloatAdd | FloatSubtract | FloatMultiply | MultiplyAdd | Multiply | Minimum | Maximum | Divide
    )
}

pub(crate) fn is_float(operator: Operator) -> bool {
    matches!(
        operator,
        Operator::FloatAdd | Operator::FloatSubtract | Operator::FloatMultiply | Operator::MultiplyAdd
    )
}
