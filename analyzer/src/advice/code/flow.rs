//! The flow of values through one loop, along the ways that the run took or that other data would take.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use stridescope_program::evolution::{Graph, LiveOut, Region, Variable};
use stridescope_program::x86::Register;

use super::Code;
use super::liveness::Read;
use crate::advice::model::{CompiledNest, Reference};
use crate::advice::prices;

pub(crate) struct Flow {
    pub(crate) index: usize,
    pub(crate) graph: Graph,
    /// The instructions whose results are not known in detail.
    pub(super) calls: FxHashSet<usize>,
    /// The machine's, for a floating-point addition, and for one that first loads what was just stored.
    pub(super) add_cycles: [f64; 2],
}

/// What the trace shows of a loop's accesses.
#[derive(Default)]
struct Slots {
    /// By instruction. `None` where the address moves, or meets one that does.
    seen: FxHashMap<usize, Option<Range<u64>>>,
    /// The values of registers that address slots, in each frame.
    bases: FxHashMap<(usize, Register), u64>,
}

/// Addresses that move with an outer loop get a part of the address space for each way of moving.
fn bytes_of(reference: &Reference) -> Option<Range<u64>> {
    let address = reference.address.as_ref()?;
    let steps: Vec<_> =
        address.form.coefficients.iter().enumerate().filter(|(_, step)| **step != 0).collect();
    let part = if reference.moves_from(0) {
        (FxBuildHasher.hash_one((steps, &address.table)) | 1 << 63) >> 1
    } else {
        0
    };
    let first = part.wrapping_add_signed(address.form.constant);
    Some(first..first.checked_add(reference.size_bytes.into())?)
}

impl Slots {
    fn of(code: &Code, nest: &CompiledNest, node: usize) -> Self {
        let mut slots = Self::default();
        for reference in nest.references_in(node) {
            let Some(at) = code.instruction_of(reference.site) else { continue };
            let bytes = bytes_of(reference).filter(|_| nest.is_variable(reference, node));
            if let Some((bytes, access)) = bytes
                .as_ref()
                .zip(code.operation(at).accesses.first())
                .filter(|_| code.accesses_frame(at) && !code.is_call(at))
            {
                slots.bases.extend(access.address.base.map(|base| {
                    ((code.frame(at), base), bytes.start.wrapping_sub(access.address.displacement))
                }));
            }
            slots.seen.insert(at, bytes);
        }
        slots
    }

    /// Where the trace has no address, the frame and globals are known by their names.
    fn at(&self, code: &Code, at: usize, keeps: impl Fn(Register) -> bool) -> Option<Range<u64>> {
        self.seen.get(&at).cloned().unwrap_or_else(|| {
            let access = code.operation(at).accesses.first()?;
            let Some(base) = access.address.base else { return access.named_bytes() };
            let named = access.named_bytes().filter(|_| code.accesses_frame(at) && keeps(base))?;
            let first = self
                .bases
                .get(&(code.frame(at), base))
                .map_or(named.start, |value| value.wrapping_add(access.address.displacement));
            Some(first..first.checked_add(named.end - named.start)?)
        })
    }
}

impl Flow {
    /// For one of a nest's loops. `None` if it is too large to follow.
    pub(crate) fn of_node(code: &Code, nest: &CompiledNest, node: usize) -> Option<Self> {
        Self::new(code, nest.nodes[node].index, &Slots::of(code, nest, node))
    }

    /// For a loop whose addresses are not known.
    pub(crate) fn of_loop(code: &Code, index: usize) -> Option<Self> {
        Self::new(code, index, &Slots::default())
    }

    fn new(code: &Code, index: usize, slots: &Slots) -> Option<Self> {
        let written: FxHashSet<Register> =
            code.executed_in(index).flat_map(|at| code.operation(at).written.iter().copied()).collect();
        let entry = code
            .header(index)
            .filter(|header| code.executions(*header) > 0)
            .or(code.executed_in(index).next())?;
        let pure: FxHashMap<usize, _> = code
            .members(index)
            .filter(|at| code.is_call(*at))
            .map(|at| (at, code.pure_arguments(at)))
            .collect();
        let build = |opened: &FxHashSet<usize>| {
            let is_open = |from: usize| code.executions(from) == 0 || opened.contains(&from);
            Graph::of(&Region {
                code,
                entry,
                follows: &|from, to| {
                    code.is_in(to, index)
                        && (code.was_taken(from, to) || is_open(from) && !code.leads_to_failure(to))
                },
                slot: &|at| slots.at(code, at, |base| !written.contains(&base)),
                pure_arguments: &|at| pure.get(&at)?.clone(),
            })
        };
        // A way that the indices and invariants never chose belongs to other sizes, as a remainder loop does. One
        // that the data never chose is part of the loop.
        let graph = build(&FxHashSet::default())?;
        let inward = graph
            .exits
            .iter()
            .filter(|exit| exit.to.is_some_and(|to| code.is_in(to, index) && !code.sets_errno(to)));
        let tests_data =
            |from: &usize| graph.effects[from].condition.is_some_and(|test| graph.depends_on_data(test));
        let opened: FxHashSet<usize> = inward.map(|exit| exit.from).filter(tests_data).collect();
        let graph = if opened.is_empty() { graph } else { build(&opened)? };
        let prices = prices::of(code.facts);
        Some(Self {
            index,
            graph,
            calls: pure.into_keys().collect(),
            add_cycles: [prices.add_cycles, prices.stored_add_cycles],
        })
    }

    /// Whether a conditional jump goes the same way throughout a run of the loop.
    pub(crate) fn tests_invariant(&self, code: &Code, at: usize) -> bool {
        let test = self.graph.effects.get(&at).and_then(|effect| effect.condition);
        test.is_some_and(|test| self.graph.is_invariant(code, test, self.index))
    }

    /// The instructions that store to a slot.
    pub(crate) fn stores_to<'a>(
        &'a self,
        code: &'a Code,
        first_byte: u64,
    ) -> impl Iterator<Item = usize> + 'a {
        let stores = self
            .graph
            .slots
            .iter()
            .filter(move |(at, bytes)| bytes.contains(&first_byte) && code.operation(**at).stores());
        stores.map(|(at, _)| *at)
    }

    /// What the code after the loop reads of the variables that it changes.
    pub(crate) fn live_out(&self, code: &Code) -> Vec<LiveOut> {
        let (mut all, mut first_stores) = (Vec::new(), FxHashMap::default());
        for exit in &self.graph.exits {
            let Some(to) =
                exit.to.filter(|to| !code.is_in(*to, self.index) && code.was_taken(exit.from, *to))
            else {
                continue;
            };
            for &(variable, value) in &exit.changed {
                let read = match variable {
                    Variable::Register(register) => code.register_read_from(to, register),
                    Variable::Slot(first, _) => {
                        match *first_stores.entry(first).or_insert_with(|| self.stores_to(code, first).min())
                        {
                            Some(store) if code.accesses_frame(store) => code.frame_read_from(to, store),
                            _ => Read::Must,
                        }
                    }
                };
                all.extend((read != Read::No).then_some(LiveOut {
                    variable,
                    value,
                    is_certain: read == Read::Must,
                }));
            }
        }
        all
    }
}
