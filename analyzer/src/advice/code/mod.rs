//! A hot function's machine code as it ran: which ways control took, how values flow through a loop, and how long
//! an iteration takes when memory is no obstacle.

mod calls;
mod edges;
mod flow;
mod liveness;
mod speed;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use stridescope_program::x86::{self, Instruction};
use stridescope_program::{code, loops};
use stridescope_store::facts::{Facts, Function, Location};

use crate::place::{COPY_SHIFT, real_address};
pub(super) use calls::known_arguments;
use edges::Edges;
pub(super) use flow::Flow;
pub(super) use speed::{Work, chain_cycles, is_float, is_passed_on, longest_chain};

/// What became of a function's calls that were inlined.
#[derive(Clone, Default)]
pub(crate) struct Inlined {
    /// The calls and returns, each by its address, and where it now jumps.
    pub(super) jumps: FxHashMap<u64, u64>,
    /// By the number of each copy: its share of its callee's executions.
    pub(super) shares: FxHashMap<usize, f64>,
}

impl Inlined {
    pub(super) fn share_at(&self, address: u64) -> f64 {
        self.shares.get(&copy_at(address)).copied().unwrap_or(1.0)
    }
}

fn copy_at(address: u64) -> usize {
    ((address - real_address(address)) >> COPY_SHIFT) as usize
}

pub(crate) struct Code<'f> {
    pub(super) facts: &'f Facts,
    pub(super) function: &'f Function,
    decoded: code::Code,
    inlined: Inlined,
    /// For each loop: its instructions that ran, with those of the loops inside it.
    executed: Vec<Vec<usize>>,
    /// Empty but in a timer's trace.
    uncounted: Vec<bool>,
    edges: OnceLock<Edges>,
    sites: SiteIndex,
}

/// A trace's sites in order of process and address, sorted on first use. Its clones share them.
#[derive(Clone, Default)]
pub(super) struct SiteIndex(Arc<OnceLock<(Vec<SiteKey>, Vec<usize>)>>);

type SiteKey = (usize, Option<u64>);

impl SiteIndex {
    fn at(&self, facts: &Facts, key: SiteKey) -> &[usize] {
        let (keys, sites) = self.0.get_or_init(|| {
            let mut all = Vec::from_iter(
                facts.sites.iter().map(|own| (own.process, own.instruction_address)).zip(0usize..),
            );
            all.sort();
            all.into_iter().unzip()
        });
        let first = keys.partition_point(|own| *own < key);
        &sites[first..][..keys[first..].iter().take_while(|own| **own == key).count()]
    }
}

impl Deref for Code<'_> {
    type Target = code::Code;

    fn deref(&self) -> &code::Code {
        &self.decoded
    }
}

/// An inline frame, and then those that it was inlined into.
pub(super) fn frames(facts: &Facts, innermost: Option<usize>) -> impl Iterator<Item = &Location> + Clone {
    std::iter::successors(innermost, |at| facts.locations[*at].inlined_at).map(|at| &facts.locations[at])
}

impl<'f> Code<'f> {
    pub(crate) fn new(facts: &'f Facts, function: &'f Function) -> Self {
        Self::with(facts, function, Inlined::default(), SiteIndex::default())
    }

    pub(super) fn with(facts: &'f Facts, function: &'f Function, inlined: Inlined, sites: SiteIndex) -> Self {
        let instructions = function.instructions.iter().map(|each| {
            let real = real_address(each.address);
            let own = Instruction::at(&each.bytes, real).in_copy(each.address - real);
            (inlined.jumps.get(&each.address).map_or(own, |target| own.as_jump_to(*target)), each.in_loop)
        });
        let loops = function
            .loops
            .iter()
            .map(|each| loops::Loop { header_address: each.header_address, parent: each.parent });
        let decoded = code::Code::new(instructions, loops.collect());
        let (executed, uncounted, edges) = Default::default();
        let mut code = Self { facts, function, decoded, inlined, executed, uncounted, edges, sites };
        if facts.run.timer.is_some() {
            code.uncounted = code.find_uncounted();
        }
        let mut executed = vec![Vec::new(); function.loops.len()];
        for at in (0..code.instructions.len()).filter(|at| code.executions(*at) > 0) {
            code.loops_from(code.in_loop[at]).for_each(|index| executed[index].push(at));
        }
        code.executed = executed;
        code
    }

    pub(super) fn instruction_of(&self, site: usize) -> Option<usize> {
        let site = &self.facts.sites[site];
        self.index_of(site.instruction_address.filter(|_| site.process == self.function.process)?)
    }

    pub(super) fn sites_at(&self, at: usize) -> &[usize] {
        self.sites.at(self.facts, (self.function.process, Some(self.instructions[at].address())))
    }

    pub(super) fn location(&self, at: usize) -> Option<usize> {
        self.function.instructions[at].location
    }

    /// Code that nothing has counted is taken to have run once.
    pub(super) fn executions(&self, at: usize) -> u64 {
        self.function.instructions[at].executions.max(self.is_uncounted(at).into())
    }

    /// In a timer's trace, only the nests that have a shape are counted, and the calls that they make.
    fn is_uncounted(&self, at: usize) -> bool {
        self.uncounted.get(at) == Some(&true)
    }

    fn find_uncounted(&self) -> Vec<bool> {
        let is_root = |index: usize| self.function.shapes.iter().any(|own| own.loops[0].index == index);
        let is_whole = self.function.instructions.first().is_some_and(|own| own.executions > 0);
        let is_uncounted = |at: usize| {
            !is_whole
                && self.function.instructions[at].executions == 0
                && !self.loops_from(self.in_loop[at]).any(is_root)
                && (self.in_loop[at].is_some() || !self.leads_to_failure(at))
        };
        (0..self.instructions.len()).map(is_uncounted).collect()
    }

    /// The same, but for an inlined callee only those under its own call, as an estimate.
    pub(super) fn own_executions(&self, at: usize) -> f64 {
        self.executions(at) as f64 * self.share(at)
    }

    /// Of an inlined instruction's executions, those under its own call.
    pub(super) fn share(&self, at: usize) -> f64 {
        self.inlined.share_at(self.instructions[at].address())
    }

    /// 0 for the function's own code, and otherwise the number of the inlined call.
    pub(super) fn frame(&self, at: usize) -> usize {
        copy_at(self.instructions[at].address())
    }

    /// The instructions of a loop that ran.
    pub(super) fn executed_in(&self, index: usize) -> impl Iterator<Item = usize> + Clone {
        self.executed[index].iter().copied()
    }

    pub(super) fn is_call(&self, at: usize) -> bool {
        self.instructions[at].flow() == x86::Flow::Call
    }

    /// Whether an instruction's access is to its own frame.
    pub(super) fn accesses_frame(&self, at: usize) -> bool {
        let on_stack = |site: &usize| {
            self.facts.sites[*site].arrays.iter().all(|(array, _)| self.facts.arrays[*array].is_stack())
        };
        // An inlined call or return still has its sites.
        self.inlined.jumps.contains_key(&self.instructions[at].address())
            || self.operation(at).accesses.first().is_some_and(|access| {
                let base = access.address.base.filter(|_| access.address.index.is_none());
                base == Some(x86::Register::STACK_POINTER)
                    || base == Some(x86::Register::FRAME_POINTER) && self.sites_at(at).iter().all(on_stack)
            })
    }

    /// `heat.c:14`, or an address without debug information.
    pub(super) fn place(&self, at: usize) -> String {
        // Code that was merged from several lines has none, and its neighbour's is near enough.
        let has_line = |location: &usize| self.facts.locations[*location].line.is_some();
        let same_loop = (0..=at).rev().take_while(|other| self.in_loop[*other] == self.in_loop[at]);
        let location = same_loop.filter_map(|other| self.location(other)).find(has_line);
        crate::place::short_name(self.facts, location, Some(self.instructions[at].address()))
    }
}
