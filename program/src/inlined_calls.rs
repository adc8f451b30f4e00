//! Finds an instruction that runs once in each call of an inlined function.
//!
//! Compilers mix such a function's instructions with its caller's, and move some out of the caller's loop. Its own
//! loops and calls stay in place. So its *entry* is the last instruction of the caller's loop that dominates them all.

use std::collections::BTreeMap;

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::code::Code;
use crate::x86::Flow;

/// An instruction that comes from an inlined function. Both are numbered from 0.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    /// The place that the function was called from.
    pub copy: usize,
    /// Its own place in the source.
    pub position: usize,
}

/// One of a copy's outermost loops, or a call outside them.
struct Landmark {
    at: usize,
    is_loop: bool,
    /// Equal where the compiler has repeated the code.
    signature: (usize, u64),
}

fn dominators(code: &Code) -> Dominators<NodeIndex> {
    let count = code.instructions.len();
    let mut edges: Vec<(usize, usize)> =
        (0..count).flat_map(|at| code.successors(at).map(move |next| (at, next))).collect();
    // A jump table's targets are taken to be the instructions that nothing else reaches, through one extra node.
    let mut is_reached = vec![false; count];
    edges.iter().for_each(|(_, to)| is_reached[*to] = true);
    let flow = |at: &usize| code.instructions[*at].flow();
    edges.extend((0..count).filter(|at| flow(at) == Flow::IndirectJump).map(|at| (at, count)));
    edges.extend((1..count).filter(|at| !is_reached[*at]).map(|at| (count, at)));
    let edges = edges.into_iter().chain([(count, count)]).map(|(from, to)| (from as u32, to as u32));
    simple_fast(&DiGraph::<(), ()>::from_edges(edges), NodeIndex::new(0))
}

/// For each loop, its calls and the branches that leave it.
fn loop_controls(code: &Code) -> Vec<Vec<usize>> {
    let mut controls = vec![Vec::new(); code.loops.len()];
    for (at, instruction) in code.instructions.iter().enumerate() {
        for index in code.loops_from(code.in_loop[at]) {
            if instruction.flow() == Flow::Call || code.successors(at).any(|next| !code.is_in(next, index)) {
                controls[index].push(at);
            }
        }
    }
    controls
}

/// By the caller's loop that they lie in.
fn landmarks(
    code: &Code,
    controls: &[Vec<usize>],
    position: impl Fn(usize) -> Option<usize>,
) -> BTreeMap<Option<usize>, Vec<Landmark>> {
    let is_own = |own: &Vec<usize>| !own.is_empty() && own.iter().all(|at| position(*at).is_some());
    let is_own: Vec<bool> = controls.iter().map(is_own).collect();
    let is_inside = |innermost: Option<usize>| code.loops_from(innermost).any(|index| is_own[index]);
    let mut found: BTreeMap<_, Vec<Landmark>> = BTreeMap::new();
    for (index, each) in
        code.loops.iter().enumerate().filter(|(index, each)| is_own[*index] && !is_inside(each.parent))
    {
        // A vector loop and its remainder differ in length.
        let is_innermost = code.loops.iter().all(|other| other.parent != Some(index));
        let length = if is_innermost { code.members(index).count() as u64 } else { 0 };
        let first = controls[index].iter().filter_map(|at| position(*at)).min();
        let landmark = code.header(index).zip(first).map(|(at, first)| Landmark {
            at,
            is_loop: true,
            signature: (first, length),
        });
        found.entry(each.parent).or_default().extend(landmark);
    }
    for (at, call) in code.instructions.iter().enumerate().filter(|(_, own)| own.flow() == Flow::Call) {
        if let Some(position) = position(at).filter(|_| !is_inside(code.in_loop[at])) {
            let signature = (position, call.branch_target().unwrap_or(0));
            found.entry(code.in_loop[at]).or_default().push(Landmark { at, is_loop: false, signature });
        }
    }
    found
}

/// `None` if the landmarks are several calls' in a row, as when the caller's loop is unrolled.
fn entry(
    code: &Code,
    tree: &Dominators<NodeIndex>,
    host: Option<usize>,
    marks: &[Landmark],
) -> Option<usize> {
    let has_twin =
        |own: &Landmark| marks.iter().any(|other| other.at != own.at && other.signature == own.signature);
    (!marks.iter().all(has_twin)).then_some(())?;
    // Landing pads are not reached.
    let chain =
        |own: &Landmark| Some(Vec::from_iter(tree.dominators(NodeIndex::new(own.at))?.map(NodeIndex::index)));
    let common = marks.iter().filter_map(chain).reduce(|mut common, own| {
        let shared = common.iter().rev().zip(own.iter().rev()).take_while(|(a, b)| a == b).count();
        common.split_off(common.len() - shared)
    });
    common?.into_iter().find(|at| code.in_loop.get(*at) == Some(&host))
}

/// Whether a caller's loop holds one loop of the source, and no call. If the compiler has interchanged them, the debug
/// information still gives the outer one to the caller.
fn is_perfect_nest(code: &Code, controls: &[usize], marks: &[Landmark]) -> bool {
    controls.iter().all(|at| code.instructions[*at].flow() != Flow::Call)
        && marks.iter().all(|own| own.signature.0 == marks[0].signature.0)
}

fn entries_of_copy(
    code: &Code,
    tree: &Dominators<NodeIndex>,
    groups: &BTreeMap<Option<usize>, Vec<Landmark>>,
) -> Option<Vec<usize>> {
    let has_loop = |marks: &[Landmark]| marks.iter().any(|own| own.is_loop);
    let depth = |host: &Option<usize>| code.loops_from(*host).count();
    let with_loops = groups.iter().filter(|(_, marks)| has_loop(marks)).min_by_key(|(host, _)| depth(host));
    let (_, main) = with_loops.or_else(|| groups.iter().max_by_key(|(host, _)| depth(host)))?;
    let mut found = Vec::new();
    for (host, marks) in groups {
        // The caller's loop may have been peeled or unswitched. Other calls outside it lead to a failure.
        let is_shared = |own: &Landmark| main.iter().any(|other| other.signature == own.signature);
        match marks.iter().any(is_shared) {
            true => found.push(entry(code, tree, *host, marks)?),
            false if has_loop(marks) => return None,
            false => {}
        }
    }
    Some(found)
}

/// For each copy: its entries, of which one runs in each call. There are none where that is in doubt. `parts` has an
/// element for each instruction.
pub fn entries(code: &Code, parts: &[Option<Part>], may_reorder_loops: bool) -> Vec<Vec<usize>> {
    let (tree, controls) = (dominators(code), loop_controls(code));
    let copies = parts.iter().flatten().map(|part| part.copy + 1).max().unwrap_or(0);
    let of_copy = |copy: usize| {
        let position = |at: usize| parts[at].filter(|part| part.copy == copy).map(|part| part.position);
        let groups = landmarks(code, &controls, position);
        let is_doubtful = may_reorder_loops
            && groups
                .iter()
                .any(|(host, marks)| host.is_some_and(|host| is_perfect_nest(code, &controls[host], marks)));
        entries_of_copy(code, &tree, &groups).filter(|_| !is_doubtful).unwrap_or_default()
    };
    let all: Vec<Vec<usize>> = (0..copies).map(of_copy).collect();
    // One instruction cannot begin two calls.
    let is_unique = |at: &usize| all.iter().flatten().filter(|other| *other == at).count() == 1;
    all.iter().map(|own| if own.iter().all(is_unique) { own.clone() } else { Vec::new() }).collect()
}
