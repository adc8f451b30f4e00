//! Where functions are entered: by a call of their symbol, or in a copy that was inlined.

use rustc_hash::FxHashMap;

use super::dwarf::Die;
use super::units::find_in_units;
use super::{Binary, Symbol};
use crate::x86::{Flow, Instruction};

/// In bytes, the commonest first.
const CALL_LENGTHS: [u64; 6] = [5, 6, 2, 3, 7, 4];

impl Symbol {
    /// Whether a compiler made it from the body of an OpenMP construct.
    pub fn is_openmp_body(&self) -> bool {
        ["_omp_fn", "omp_outlined", "omp_par"].iter().any(|mark| self.name.contains(mark))
    }
}

impl Binary {
    fn is_named(&self, symbol: &str, accepts: impl Fn(&str) -> bool) -> bool {
        accepts(symbol) || accepts(&self.source_name(symbol, None))
    }

    /// The functions with an accepted name, without the parts of them that the program does not call.
    pub fn functions_named(&self, accepts: impl Fn(&str) -> bool) -> Vec<&Symbol> {
        let is_called = |symbol: &&Symbol| !symbol.is_openmp_body() && !symbol.name.contains(".cold");
        self.functions
            .iter()
            .filter(is_called)
            .filter(|symbol| self.is_named(&symbol.name, &accepts))
            .collect()
    }

    /// A function whose name is not accepted, but which holds an inlined copy of one whose name is.
    pub fn function_inlining(&self, accepts: impl Fn(&str) -> bool) -> Option<String> {
        let mut origins = FxHashMap::default();
        find_in_units(self, |unit| {
            let mut copies = Die::root_of(unit)?
                .descendants()
                .filter(|each| each.tag() == gimli::DW_TAG_inlined_subroutine);
            copies.find_map(|copy| {
                let origin = copy.follow(gimli::DW_AT_abstract_origin)?;
                let is_accepted = || {
                    let symbol = origin.origins().find_map(|own| own.text(gimli::DW_AT_linkage_name));
                    symbol.or_else(|| origin.name()).is_some_and(|name| self.is_named(&name, &accepts))
                };
                origins.entry(origin.key()).or_insert_with(is_accepted).then_some(())?;
                let host = &self.function_at(copy.ranges().next()?.start)?.name;
                (!self.is_named(host, &accepts)).then(|| self.source_name(host, None))
            })
        })
    }

    /// The call that returns to this address.
    pub fn call_before(&self, address: u64) -> Option<Instruction> {
        let candidates =
            CALL_LENGTHS.iter().filter_map(|length| self.instruction_at(address.checked_sub(*length)?));
        candidates.into_iter().find(|call| call.flow() == Flow::Call && call.next_address() == address)
    }

    /// Whether the function that holds the code at `address` may be running for this call.
    pub fn may_serve(&self, call: &Instruction, address: Option<u64>) -> bool {
        let Some(callee) = call.branch_target().and_then(|target| self.function_at(target)) else {
            return true;
        };
        let is_tail_call = |each: Instruction| {
            each.flow() == Flow::IndirectJump
                || each.jump_target().is_some_and(|target| !callee.range.contains(&target))
        };
        address.is_some_and(|address| callee.range.contains(&address))
            || self.instructions(callee.range.clone()).any(is_tail_call)
    }
}
