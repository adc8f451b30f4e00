//! The loops of every function that a process has run, and the shapes that they have taken.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::Loaded;
use stridescope_program::loops::Loops;
use stridescope_store::facts::{Loop, Shape};

use super::shapes::Shapes;

/// Loop 0 stands for code outside any loop.
pub(super) const NO_LOOP: u32 = 0;
/// After this many short invocations in a row, a nest is fitted again only after a long one.
pub(super) const MAX_SHORT_INVOCATIONS: u32 = 16;
/// Invocations with fewer iterations, over all their loops, are short.
const MIN_LONG_ITERATIONS: u64 = 512;
/// Fitting a short invocation takes about as long as tracing a quarter of this many iterations.
const ITERATIONS_PER_CREDIT: u64 = 256;
pub(super) const MAX_SAMPLED_SITES: u32 = 24;

/// Entering and leaving loops is most of the work in branchy code. One that is not fitted anyway is *suspended*
/// once enough of its runs were tiny: it is not followed until tracking resumes for a trial of some more runs.
const TINY_ITERATIONS: u64 = 32;
const SUSPEND_SCORE: u32 = 256;
const TRIAL_RUNS: u32 = 8;

#[derive(Clone, Default)]
pub(super) struct Node {
    pub(super) parent: u32,
    /// 1 for a function's outermost loops.
    pub(super) depth: u32,
    pub(super) outermost: u32,
    /// The id of its function's first loop.
    pub(super) first_of_function: u32,
    pub(super) is_innermost: bool,
    /// It holds several loops side by side.
    pub(super) forks: bool,
    /// Its iterations are long and unlike each other, as when a time step swaps buffers, or its own
    /// accesses are mostly irregular. The loops inside it are then nests of their own.
    pub(super) is_divided: bool,
    /// Fitting is given up while a nest's invocations keep being short.
    pub(super) short_invocations: u32,
    /// It lies in a system library, and gets no advice.
    pub(super) is_foreign: bool,
    /// As a root: its invocations that were fitted, and the reviews in a row that found its calls not worth following.
    invocations: u32,
    pub(super) vain_reviews: u8,
    /// Its invocations in a row whose calls were thin, since the last long one.
    pub(super) thin_invocations: u8,
    /// Short invocations that are still fitted, since long ones make this a nest that may get advice.
    credit: u64,
    /// Rises with each run and falls with its iterations, so it is high if the runs keep being tiny.
    tiny_run_score: u32,
    /// The loop that its code counts for: itself, or while it is untracked the nearest around it that is not.
    stand_in: u32,
    /// How often it, or a loop inside it, was suspended, and when that last happened, counted in resumptions.
    suspensions: u32,
    last_suspension: Option<u32>,
    /// It is a spin-wait loop.
    spins: bool,
}

impl Node {
    fn note_suspension(&mut self, resumptions: u32) {
        (self.suspensions, self.last_suspension) = (self.suspensions.wrapping_add(1), Some(resumptions));
    }
}

#[derive(Clone)]
struct Function {
    range: Range<u64>,
    module: u32,
    is_users: bool,
    first_loop: u32,
    loops: Arc<Loops>,
    stored_loops: Arc<[Loop]>,
}

#[derive(Clone)]
pub(crate) struct Forest {
    /// The calls that are no longer followed, each with its nest's root.
    pub(super) given_up_calls: Vec<(u32, u64)>,
    pub(super) nodes: Vec<Node>,
    functions: Vec<Function>,
    by_address: BTreeMap<u64, usize>,
    /// The functions of other processes, by module and address.
    absorbed: FxHashMap<(u32, u64), usize>,
    latest: Option<usize>,
    slots: FxHashMap<u32, u16>,
    /// By site: whether it lies in a known function outside the system's libraries.
    users_sites: Vec<bool>,
    /// By outermost loop: the site in each slot, with its innermost loop.
    pub(super) sites: FxHashMap<u32, Vec<(u32, u32)>>,
    pub(super) shapes: Shapes,
    /// The loops that have a shape from only a part of a run.
    pub(super) cut: BTreeSet<u32>,
    /// A fiber may go on in a loop that it entered while nothing was traced.
    pub(crate) has_unseen_fibers: bool,
    may_suspend: bool,
    untracked: Vec<u32>,
    resumptions: u32,
}

/// A function that has run. Sites are still the process's own indexes.
pub(crate) struct FunctionReport {
    pub(crate) range: Range<u64>,
    pub(crate) module: u32,
    pub(crate) shapes: Vec<Shape>,
    /// Straight stretches of code, by first and last instruction, with the times that each ran.
    pub(crate) stretches: Vec<(u64, u64, u64)>,
    /// Its share of the process's sampled time, where a timer ran and nothing was counted.
    pub(crate) time_share: Option<f64>,
    loops: Arc<Loops>,
}

pub(super) fn stored(loops: &Loops) -> Vec<Loop> {
    loops.loops.iter().map(|each| Loop { header_address: each.header_address, parent: each.parent }).collect()
}

impl FunctionReport {
    pub(crate) fn timed(range: Range<u64>, module: u32, loops: Arc<Loops>, time_share: f64) -> Self {
        Self { range, module, shapes: Vec::new(), stretches: Vec::new(), time_share: Some(time_share), loops }
    }

    pub(crate) fn loops(&self) -> Vec<Loop> {
        stored(&self.loops)
    }

    pub(crate) fn loop_at(&self, address: u64) -> Option<usize> {
        self.loops.innermost_at(address)
    }
}

impl Default for Forest {
    fn default() -> Self {
        Self {
            given_up_calls: Vec::new(),
            nodes: vec![Node::default()],
            functions: Vec::new(),
            by_address: BTreeMap::new(),
            absorbed: FxHashMap::default(),
            latest: None,
            slots: FxHashMap::default(),
            users_sites: Vec::new(),
            sites: FxHashMap::default(),
            shapes: Shapes::default(),
            cut: BTreeSet::new(),
            has_unseen_fibers: false,
            may_suspend: false,
            untracked: Vec::new(),
            resumptions: 0,
        }
    }
}

impl Forest {
    fn find_function(&mut self, address: u64, module_index: u32, module: &Loaded) -> Option<usize> {
        let range = module.function_range_at(address)?;
        let loops = Loops::of_function(module, &range);
        let index = self.add_function(range, module_index, Arc::new(loops));
        if module.binary.is_system_library() {
            self.functions[index].is_users = false;
            let own = &mut self.nodes[self.functions[index].first_loop as usize..];
            own.iter_mut().for_each(|node| node.is_foreign = true);
        }
        Some(index)
    }

    pub(crate) fn add_function(&mut self, range: Range<u64>, module: u32, loops: Arc<Loops>) -> usize {
        let first_loop = self.nodes.len() as u32;
        for (index, each) in loops.loops.iter().enumerate() {
            let (id, parent) =
                (self.nodes.len() as u32, each.parent.map_or(NO_LOOP, |parent| first_loop + parent as u32));
            let above = &mut self.nodes[parent as usize];
            (above.forks, above.is_innermost) = (!above.is_innermost, false);
            let (depth, outermost) = (above.depth + 1, if parent == NO_LOOP { id } else { above.outermost });
            self.nodes.push(Node {
                parent,
                depth,
                outermost,
                first_of_function: first_loop,
                is_innermost: true,
                stand_in: id,
                spins: loops.spinning.contains(&index),
                ..Node::default()
            });
        }
        self.by_address.insert(range.start, self.functions.len());
        self.functions.push(Function {
            range,
            module,
            is_users: true,
            first_loop,
            stored_loops: stored(&loops).into(),
            loops,
        });
        self.functions.len() - 1
    }

    /// The innermost loop that holds an instruction, and whether the instruction is its header.
    pub(crate) fn locate(&mut self, address: u64, module: Option<(u32, &Loaded)>) -> (u32, bool) {
        let holds = |index: &usize| self.functions[*index].range.contains(&address);
        let before = || self.by_address.range(..=address).next_back().map(|(_, index)| *index).filter(holds);
        let known = self.latest.filter(holds).or_else(before);
        self.latest =
            known.or_else(|| module.and_then(|(index, module)| self.find_function(address, index, module)));
        let found = self.latest.map(|index| &self.functions[index]).and_then(|function| {
            let index = function.loops.innermost_at(address)?;
            Some((function.first_loop + index as u32, function.loops.loops[index].header_address == address))
        });
        found.unwrap_or((NO_LOOP, false))
    }

    fn function_of(&self, id: u32) -> &Function {
        &self.functions[self.functions.partition_point(|each| each.first_loop <= id) - 1]
    }

    /// All the loops of a loop's function.
    pub(super) fn loops_around(&self, id: u32) -> &[Loop] {
        &self.function_of(id).stored_loops
    }

    pub(crate) fn spins(&self, id: u32) -> bool {
        self.nodes[id as usize].spins
    }

    /// A loop's module, and the address of its header.
    pub(crate) fn header_of(&self, id: u32) -> (u32, u64) {
        let function = self.function_of(id);
        (function.module, function.loops.loops[(id - function.first_loop) as usize].header_address)
    }

    pub(crate) fn cut_headers(&self) -> impl Iterator<Item = u64> {
        self.cut.iter().map(|id| self.header_of(*id).1)
    }

    pub(crate) fn parent_of(&self, id: u32) -> u32 {
        self.nodes[id as usize].parent
    }

    pub(crate) fn is_innermost(&self, id: u32) -> bool {
        self.nodes[id as usize].is_innermost
    }

    #[inline(always)]
    pub(crate) fn stand_in(&self, id: u32) -> u32 {
        self.nodes[id as usize].stand_in
    }

    #[inline(always)]
    pub(crate) fn is_tracked(&self, id: u32) -> bool {
        self.stand_in(id) == id
    }

    /// A recursive call may suspend part of a nest while a caller is fitting it. This count then changes.
    pub(super) fn suspensions_in(&self, root: u32) -> u32 {
        self.nodes[root as usize].suspensions
    }

    pub(super) fn has_untracked_in(&self, root: u32) -> bool {
        self.nodes[root as usize].last_suspension == Some(self.resumptions)
    }

    /// Whether the loop is outside every nest that may be fitted.
    pub(super) fn is_unnested(&self, id: u32) -> bool {
        let parent = self.nodes[id as usize].parent;
        parent == NO_LOOP || self.nodes[parent as usize].is_divided
    }

    pub(super) fn is_users(&self, site: u32) -> bool {
        self.users_sites.get(site as usize).is_some_and(|is_users| *is_users)
    }

    /// How many sites of a new invocation may have their addresses recorded. That is done ever more rarely.
    pub(super) fn samples_for(&mut self, root: u32) -> u32 {
        let Node { invocations: count, is_foreign, .. } = &mut self.nodes[root as usize];
        *count = count.saturating_add(1);
        if count.is_power_of_two() && !*is_foreign { MAX_SAMPLED_SITES } else { 0 }
    }

    /// Marks a loop and those around it, up to `root`, as no parts of any nest.
    pub(super) fn divide(&mut self, mut id: u32, root: u32) {
        while id >= root && id != NO_LOOP {
            self.nodes[id as usize].is_divided = true;
            id = self.nodes[id as usize].parent;
        }
    }

    /// Notes that a run has ended after this many iterations, with those of the loops inside. One that is part of a
    /// caller's nest does not count as tiny.
    #[inline(always)]
    pub(super) fn note_run(&mut self, id: u32, iterations: u64, is_in_callers_nest: bool) {
        let node = &mut self.nodes[id as usize];
        if iterations >= MIN_LONG_ITERATIONS {
            (node.short_invocations, node.credit) = (0, node.credit + iterations / ITERATIONS_PER_CREDIT);
            node.thin_invocations = 0;
        } else if node.credit > 0 {
            node.credit -= 1;
        } else {
            node.short_invocations = node.short_invocations.saturating_add(1);
        }
        let tiny_run_score = u64::from(node.tiny_run_score + u32::from(!is_in_callers_nest))
            .saturating_sub(iterations / TINY_ITERATIONS);
        node.tiny_run_score = tiny_run_score as u32;
        if node.tiny_run_score >= SUSPEND_SCORE {
            self.try_suspend(id);
        }
    }

    #[cold]
    fn try_suspend(&mut self, id: u32) {
        let Node { parent, depth, is_divided, short_invocations, .. } = self.nodes[id as usize];
        let is_unfitted = self.is_unnested(id) && (is_divided || short_invocations >= MAX_SHORT_INVOCATIONS);
        if !(self.may_suspend && is_unfitted) {
            self.nodes[id as usize].tiny_run_score = SUSPEND_SCORE / 2;
            return;
        }
        self.nodes[id as usize].tiny_run_score = SUSPEND_SCORE - TRIAL_RUNS;
        let stand_in = self.stand_in(parent);
        for (each, node) in (id..).zip(&mut self.nodes[id as usize..]) {
            if each > id && node.depth <= depth {
                break;
            }
            node.stand_in = stand_in;
            node.note_suspension(self.resumptions);
            self.untracked.push(each);
        }
        let mut outer = parent;
        while outer != NO_LOOP {
            self.nodes[outer as usize].note_suspension(self.resumptions);
            outer = self.nodes[outer as usize].parent;
        }
    }

    /// Resumes tracking every loop, and says whether they may be suspended from now on.
    pub(crate) fn resume_tracking(&mut self, may_suspend: bool) {
        for id in self.untracked.drain(..) {
            let node = &mut self.nodes[id as usize];
            // Tracking may resume in the middle of a run, which must not be fitted.
            (node.stand_in, node.short_invocations) = (id, node.short_invocations.max(MAX_SHORT_INVOCATIONS));
        }
        (self.may_suspend, self.resumptions) = (may_suspend, self.resumptions.wrapping_add(1));
    }

    /// A site's place among those of its outermost loop. Its instruction must be the one that was located last.
    pub(crate) fn slot_of(&mut self, site: u32, address: u64, in_loop: u32) -> u16 {
        let function = self.latest.map(|index| &self.functions[index]);
        self.users_sites.resize(self.users_sites.len().max(site as usize + 1), false);
        self.users_sites[site as usize] =
            function.is_some_and(|own| own.is_users && own.range.contains(&address));
        if in_loop == NO_LOOP {
            return 0;
        }
        let outermost = self.nodes[in_loop as usize].outermost;
        *self.slots.entry(site).or_insert_with(|| {
            let sites = self.sites.entry(outermost).or_default();
            sites.push((site, in_loop));
            // A function of the largest size that is searched for loops has fewer sites than this.
            u16::try_from(sites.len() - 1).unwrap_or(u16::MAX)
        })
    }

    pub(crate) fn forget_code(&mut self, addresses: &Range<u64>) {
        self.by_address.retain(|start, _| !addresses.contains(start));
        self.latest = None;
    }

    pub(crate) fn restart_counts(&mut self) {
        self.shapes = Shapes::default();
    }

    /// Takes over the shapes of another process's functions, whose modules and sites must be this one's.
    pub(crate) fn absorb(&mut self, functions: impl Iterator<Item = FunctionReport>) {
        let mut shapes = Vec::new();
        for FunctionReport { range, module, shapes: own, loops, .. } in functions {
            let known = self.absorbed.get(&(module, range.start)).copied();
            let index = known.unwrap_or_else(|| self.add_function(range.clone(), module, loops));
            self.absorbed.insert((module, range.start), index);
            let first_loop = self.functions[index].first_loop;
            shapes.extend(own.into_iter().map(|shape| (first_loop + shape.loops[0].index as u32, shape)));
        }
        self.shapes.absorb(shapes);
    }

    /// `keeps_calls` is asked of the shapes within each outermost loop.
    pub(crate) fn report(&self, keeps_calls: impl Fn(&[&Shape]) -> bool) -> Vec<FunctionReport> {
        let report = |function: &Function| {
            let roots = function.first_loop..function.first_loop + function.loops.loops.len() as u32;
            let all: Vec<&Shape> = roots.flat_map(|root| self.shapes.of_root(root)).collect();
            let outermost =
                |own: &Shape| self.nodes[function.first_loop as usize + own.loops[0].index].outermost;
            let mut shapes = Vec::new();
            for nest in all.chunk_by(|a, b| outermost(a) == outermost(b)) {
                let is_whole = nest.iter().all(|own| own.calls.is_empty()) || keeps_calls(nest);
                shapes
                    .extend(nest.iter().map(|&own| if is_whole { own.clone() } else { own.without_calls() }));
            }
            let Function { range, module, loops, .. } = function.clone();
            FunctionReport { range, module, shapes, stretches: Vec::new(), time_share: None, loops }
        };
        self.functions.iter().map(report).collect()
    }
}
