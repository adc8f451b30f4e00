//! The loops between which some data passes, and the loop around both that makes it come round again.

use stridescope_store::facts::Facts;

use super::code::Code;
use super::loop_names;
use super::source::Source;
use crate::place::Place;

/// Callers are sought this far up.
const MAX_CALLS: usize = 6;

#[derive(Debug, Clone, PartialEq)]
pub struct NamedLoop {
    pub place: Place,
    pub variable: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Carrier {
    /// For each of two accesses: its outermost loop that does not hold the other.
    pub ends: [Option<NamedLoop>; 2],
    /// The innermost loop that holds both.
    pub around: Option<NamedLoop>,
}

/// The loops around an instruction, each by its function and index: its own first, and then its busiest caller's.
fn loops_around(codes: &[Code], address: u64) -> Vec<(usize, usize)> {
    let own = codes.iter().enumerate().find_map(|(function, code)| Some((function, code.index_of(address)?)));
    let call_of = |&(callee, _): &(usize, usize)| {
        let entry = codes[callee].instructions.first()?.address();
        let calls = codes.iter().enumerate().filter(|(function, _)| *function != callee).flat_map(
            |(function, code)| {
                let is_call = move |at: &usize| {
                    code.instructions[*at].branch_target() == Some(entry) && code.executions(*at) > 0
                };
                (0..code.instructions.len()).filter(is_call).map(move |at| (function, at))
            },
        );
        calls.max_by_key(|(function, at)| codes[*function].executions(*at))
    };
    let loops = |(function, at): (usize, usize)| {
        codes[function].loops_from(codes[function].in_loop[at]).map(move |index| (function, index))
    };
    std::iter::successors(own, call_of).take(MAX_CALLS).flat_map(loops).collect()
}

/// For two instructions of one process. What the stored functions do not show is `None`.
pub fn carrier(facts: &Facts, process: usize, addresses: [u64; 2]) -> Carrier {
    let codes = Vec::from_iter(
        facts.functions.iter().filter(|own| own.process == process).map(|own| Code::new(facts, own)),
    );
    let (source, paths) = (Source::of(facts), addresses.map(|address| loops_around(&codes, address)));
    let named = |path: &[(usize, usize)], (function, index): (usize, usize)| {
        let loops = Vec::from_iter(path.iter().rev().filter(|own| own.0 == function).map(|own| own.1));
        let level = loops.iter().position(|own| *own == index)?;
        let name =
            loop_names::of_loops(&source, &codes[function], &loops, |_| String::new()).swap_remove(level);
        Some(NamedLoop { place: name.place(), variable: name.variable })
    };
    let shared = paths[0].iter().copied().find(|own| paths[1].contains(own));
    Carrier {
        ends: paths
            .each_ref()
            .map(|path| named(path, *path.iter().take_while(|own| Some(**own) != shared).last()?)),
        around: shared.and_then(|shared| named(&paths[0], shared)),
    }
}
