//! The loops of one trace as the source has them: a vector loop, its remainder, and the copies that inlining,
//! cloning and versioning made are one loop, since they run the same statements.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use stridescope_program::x86::{Flow, Instruction};
use stridescope_store::facts::{AccessType, Facts, Function};

use super::indexed_trace::{IndexedTrace, Statement};
use super::walk::Walk;
use crate::advice::code::Code;
use crate::advice::loop_names;
use crate::advice::model::{CompiledNest, Kernel};
use crate::advice::source::Source;

/// A statement with less of a loop's traffic may only have been placed there by the compiler.
const MIN_STATEMENT_SHARE: f64 = 0.05;

/// One compiled innermost loop.
pub(super) struct Body {
    pub(super) walk: Walk,
    /// Its own sites.
    pub(super) sites: BTreeSet<usize>,
    /// Those of its sites that sweep memory.
    pub(super) sweeping: Vec<usize>,
    /// The sites of the loops around it, unless a heavier body has them.
    outer_sites: BTreeSet<usize>,
    statements: BTreeSet<Statement>,
    bytes: f64,
    /// Its function, its heaviest shape there, and its node in that shape.
    origin: (usize, usize, usize),
}

pub(super) struct Loop {
    /// The heaviest first.
    pub(super) bodies: Vec<Body>,
    pub(super) statements: BTreeSet<Statement>,
    /// The bytes that it sweeps, by the array's row.
    pub(super) traffic: BTreeMap<usize, f64>,
    /// The rows of the arrays that it writes.
    pub(super) written: BTreeSet<usize>,
}

/// Whether half the statements of the smaller set are in the other.
pub(super) fn overlap(a: &BTreeSet<Statement>, b: &BTreeSet<Statement>) -> bool {
    let shared = a.intersection(b).count();
    shared > 0 && 2 * shared >= a.len().min(b.len())
}

impl Loop {
    pub(super) fn main(&self) -> &Body {
        &self.bodies[0]
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = usize> {
        self.bodies.iter().flat_map(|body| body.sites.iter().chain(&body.outer_sites)).copied()
    }

    pub(super) fn sweeping(&self) -> impl Iterator<Item = usize> {
        self.bodies.iter().flat_map(|body| &body.sweeping).copied()
    }

    pub(super) fn bytes(&self) -> f64 {
        self.bodies.iter().map(|body| body.bytes).sum()
    }

    /// The variable of each level, from the outside, where the source tells.
    pub(super) fn variables(&self, side: &IndexedTrace) -> Vec<Option<String>> {
        let (facts, source) = (side.facts, side.syntax.get_or_init(|| Source::of(side.facts)));
        let (function, shape, leaf) = self.main().origin;
        let function = &facts.functions[function];
        let nest = CompiledNest::new(facts, function, &function.shapes[shape]);
        let names = loop_names::of(source, &Code::new(facts, function), Kernel { nest: &nest, leaf });
        names.into_iter().map(|name| name.variable).collect()
    }
}

/// The instructions directly in a loop that run in most iterations, each with its location.
fn steady_code(function: &Function, index: usize) -> Vec<(Instruction, Option<usize>)> {
    let own = || function.instructions.iter().filter(|instruction| instruction.in_loop == Some(index));
    let most = own().map(|instruction| instruction.executions).max().unwrap_or(0);
    let steady = own().filter(|instruction| instruction.executions > most / 4);
    steady.map(|each| (Instruction::at(&each.bytes, each.address), each.location)).collect()
}

fn frames(facts: &Facts, location: Option<usize>) -> impl Iterator<Item = usize> {
    std::iter::successors(location, |at| facts.locations[*at].inlined_at)
}

/// The statements that sweep memory. An inlined accessor serves many loops, so each access is placed in the
/// inline frame that holds the loop's own test.
fn statements(
    side: &IndexedTrace,
    sweeping: &[usize],
    code: &[(Instruction, Option<usize>)],
) -> BTreeSet<Statement> {
    let facts = side.facts;
    let tests = code.iter().filter(|(instruction, _)| instruction.flow() == Flow::ConditionalJump);
    let test = tests
        .filter_map(|(_, location)| location.filter(|at| side.positions[*at].is_some()))
        .min_by_key(|at| frames(facts, Some(*at)).count());
    let is_loops_frame = |at: &usize| {
        test.is_some_and(|test| facts.locations[test].inlined_at == facts.locations[*at].inlined_at)
    };
    let mut weights: BTreeMap<Statement, f64> = BTreeMap::new();
    for site in sweeping {
        let position =
            frames(facts, facts.sites[*site].location).find(is_loops_frame).and_then(|at| side.positions[at]);
        *weights.entry(position.map_or(side.statement(*site), Statement::At)).or_default() +=
            side.bytes_moved(*site);
    }
    if weights.keys().any(|statement| matches!(statement, Statement::At(_))) {
        weights.retain(|statement, _| matches!(statement, Statement::At(_)));
    }
    // Among very many equal statements, none would reach a share of the sum.
    let heaviest = weights.values().copied().fold(0.0, f64::max);
    weights
        .into_iter()
        .filter(|(_, weight)| *weight >= MIN_STATEMENT_SHARE * heaviest)
        .map(|(key, _)| key)
        .collect()
}

fn bodies_in(side: &IndexedTrace, index: usize, function: &Function) -> Vec<Body> {
    let nests: Vec<CompiledNest> =
        function.shapes.iter().map(|shape| CompiledNest::new(side.facts, function, shape)).collect();
    let mut by_loop: BTreeMap<usize, Vec<(usize, Kernel)>> = BTreeMap::new();
    for (shape, nest) in nests.iter().enumerate() {
        Kernel::all_in(nest).for_each(|kernel| {
            by_loop.entry(nest.nodes[kernel.leaf].index).or_default().push((shape, kernel))
        });
    }
    let body = |(loop_index, invocations): (usize, Vec<(usize, Kernel)>)| {
        let (shape, kernel) = *invocations.iter().rev().max_by_key(|(_, kernel)| kernel.weight())?;
        let kernels = || invocations.iter().map(|(_, kernel)| kernel);
        let moving = kernel.body().filter(|reference| reference.moves_from(kernel.innermost()));
        let sweeping: Vec<usize> = moving.map(|reference| reference.site).collect();
        let code = steady_code(function, loop_index);
        Some(Body {
            walk: Walk::of(
                side,
                kernel,
                &code.iter().map(|(instruction, _)| *instruction).collect::<Vec<_>>(),
            )?,
            sites: kernels().flat_map(Kernel::body).map(|reference| reference.site).collect(),
            outer_sites: kernels()
                .flat_map(|kernel| kernel.surrounding(0))
                .map(|reference| reference.site)
                .collect(),
            statements: statements(side, &sweeping, &code),
            bytes: sweeping.iter().map(|site| side.bytes_moved(*site)).sum(),
            sweeping,
            origin: (index, shape, kernel.leaf),
        })
    };
    by_loop.into_iter().filter_map(body).collect()
}

/// The heaviest first. No site is in two of them.
pub(super) fn of(side: &IndexedTrace) -> Vec<Loop> {
    let functions = side.facts.functions.iter().enumerate().filter(|_| side.basis.has_counts);
    let mut bodies: Vec<Body> =
        functions.flat_map(|(index, function)| bodies_in(side, index, function)).collect();
    bodies.sort_by(|a, b| b.bytes.total_cmp(&a.bytes));
    let mut taken = FxHashSet::default();
    for body in &mut bodies {
        body.sites.retain(|site| taken.insert(*site));
        body.sweeping.retain(|site| body.sites.contains(site));
    }
    let mut loops: Vec<Loop> = Vec::new();
    for mut body in bodies.into_iter().filter(|body| !body.sweeping.is_empty()) {
        body.outer_sites.retain(|site| taken.insert(*site));
        let index = loops
            .iter()
            .position(|known| overlap(&known.statements, &body.statements))
            .unwrap_or_else(|| {
                let statements = body.statements.clone();
                loops.push(Loop {
                    bodies: Vec::new(),
                    statements,
                    traffic: BTreeMap::new(),
                    written: BTreeSet::new(),
                });
                loops.len() - 1
            });
        let own = &mut loops[index];
        for site in &body.sweeping {
            let count = side.arrays_of(*site).count() as f64;
            for array in side.arrays_of(*site) {
                *own.traffic.entry(array).or_default() += side.bytes_moved(*site) / count;
                own.written
                    .extend((side.facts.sites[*site].access_type != AccessType::Load).then_some(array));
            }
        }
        own.bodies.push(body);
    }
    loops
}
