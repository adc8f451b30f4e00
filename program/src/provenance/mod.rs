//! Pointer provenance: which of a function's pointers each register and each address is derived from.
//!
//! An optimised loop keeps neither `a` nor `i`, only a pointer that walks through `a`. A forward data-flow analysis
//! follows that back through copies, sums and spills to where it began. Debug information names such beginnings.

mod state;
mod value;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::x86::{AccessType, Flow, Instruction, Operation, Operator, Register};
use state::POINTER_BYTES;
pub(crate) use state::{Image, State};
pub(crate) use value::{Frame, Precision, Root, Value};

/// Bounds the work on machine-made functions.
const MAX_VISITS_PER_BLOCK: usize = 64;

pub(crate) struct Provenance<'b> {
    image: Image<'b>,
    operations: Vec<Operation>,
    /// The index of each block's first instruction, and the state there if it can be reached.
    starts: Vec<usize>,
    states: Vec<Option<State>>,
    /// For a root that was loaded, the address that it came from.
    loads: FxHashMap<Root, Value>,
    /// Loads from one place count as the first of them.
    repeats: FxHashMap<Root, Root>,
    /// Addresses, and the pointers that are stored there.
    stores: Vec<(Value, Value)>,
}

impl<'b> Provenance<'b> {
    /// The code starts at the function's entry.
    pub(crate) fn of(code: impl Iterator<Item = Instruction>, image: Image<'b>) -> Option<Self> {
        let operations: Vec<Operation> = code.map(Operation::of).collect();
        let (loads, repeats) = Default::default();
        let mut found = Self {
            image,
            operations,
            starts: Vec::new(),
            states: Vec::new(),
            loads,
            repeats,
            stores: Vec::new(),
        };
        let successors = found.find_blocks();
        found.solve(&successors)?;
        found.note_memory();
        Some(found)
    }

    /// Of the instruction at `address`, or else the next.
    fn index_from(&self, address: u64) -> usize {
        self.operations.partition_point(|each| each.instruction.address() < address)
    }

    fn target(&self, at: usize) -> Option<usize> {
        let address = self.operations[at].instruction.jump_target()?;
        let index = self.index_from(address);
        (self.operations.get(index)?.instruction.address() == address).then_some(index)
    }

    fn block(&self, index: usize) -> std::ops::Range<usize> {
        self.starts[index]..self.starts.get(index + 1).copied().unwrap_or(self.operations.len())
    }

    /// Returns each block's successors. Jumps through a table lead to one more, empty block, and from there to those
    /// that nothing else reaches: an interpreter has hundreds of both.
    fn find_blocks(&mut self) -> Vec<Vec<usize>> {
        let (count, own) = (self.operations.len(), |at: usize| self.operations[at].instruction);
        let is_final = |at: usize| own(at).flow() == Flow::Call && (self.image.is_final)(own(at).address());
        let goes_on = Vec::from_iter((0..count).map(|at| own(at).flow().falls_through() && !is_final(at)));
        let ends_block = |at: &usize| own(*at).flow() == Flow::ConditionalJump || !goes_on[*at];
        let after = |at: usize| (at + 1..count).find(|next| goes_on[at] || !own(*next).is_padding());
        let starts = (0..count).filter(ends_block).flat_map(|at| [self.target(at), after(at)]).flatten();
        self.starts = Vec::from_iter(BTreeSet::from_iter(starts.chain((count > 0).then_some(0))));
        let last = |index: usize| {
            let block = self.block(index);
            block.clone().find(|at| !goes_on[*at]).unwrap_or(block.end - 1)
        };
        let following = |index: usize| {
            let next = (goes_on[last(index)] && index + 1 < self.starts.len()).then_some(index + 1);
            let target = self.target(last(index)).and_then(|at| self.starts.binary_search(&at).ok());
            Vec::from_iter(next.into_iter().chain(target))
        };
        let mut successors: Vec<Vec<usize>> = (0..self.starts.len()).map(following).collect();
        let reached = BTreeSet::from_iter(successors.iter().flatten().copied());
        let dispatch = self.starts.len();
        for (index, next) in successors.iter_mut().enumerate() {
            next.extend((own(last(index)).flow() == Flow::IndirectJump).then_some(dispatch));
        }
        successors.push((1..dispatch).filter(|block| !reached.contains(block)).collect());
        self.starts.push(count);
        successors
    }

    fn solve(&mut self, successors: &[Vec<usize>]) -> Option<()> {
        self.states = vec![None; self.starts.len()];
        self.operations.first()?;
        self.states[0] = Some(State::at_entry());
        let mut pending = BTreeSet::from([0]);
        for _ in 0..MAX_VISITS_PER_BLOCK * self.starts.len() {
            let Some(index) = pending.pop_first() else { return Some(()) };
            let mut state = self.states[index].clone()?;
            self.block(index).for_each(|at| state.step(at, &self.operations[at], &self.image));
            for &next in &successors[index] {
                let is_news = match &mut self.states[next] {
                    Some(known) => known.join(&state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
                pending.extend(is_news.then_some(next));
            }
        }
        None
    }

    fn note_memory(&mut self) {
        let mut first_loads = FxHashMap::default();
        for index in 0..self.starts.len() {
            let Some(mut state) = self.states[index].clone() else { continue };
            for at in self.block(index) {
                let operation = &self.operations[at];
                let is_integer = matches!(
                    operation.operator,
                    Operator::Copy | Operator::Add | Operator::Subtract | Operator::Select
                );
                let whole = operation
                    .accesses
                    .iter()
                    .find(|own| own.is_plain && own.size_bytes >= Some(POINTER_BYTES));
                if let Some(access) = whole.filter(|_| is_integer) {
                    let place = self.canonical(&state.address(&access.address, operation, &self.image));
                    if access.access_type == AccessType::Store {
                        let value = self.canonical(&state.result(at, operation, &self.image));
                        self.stores.extend(
                            (!value.roots.is_empty() && value.precision != Precision::Partial)
                                .then_some((place, value)),
                        );
                    } else {
                        let (root, exact) = (
                            Root::Result(at),
                            place.sole_root().filter(|_| place.precision == Precision::Exact),
                        );
                        let first =
                            exact.map(|base| *first_loads.entry((base, place.offset)).or_insert(root));
                        self.repeats.extend(first.map(|first| (root, first)));
                        self.loads.insert(root, place);
                    }
                }
                state.step(at, operation, &self.image);
            }
        }
    }

    fn canonical(&self, value: &Value) -> Value {
        value.renamed(|root| self.repeats.get(&root).copied().unwrap_or(root))
    }

    /// Before the instruction at `address`.
    pub(crate) fn state_at(&self, address: u64) -> Option<State> {
        let at = Some(self.index_from(address)).filter(|at| *at < self.operations.len())?;
        (self.operations[0].instruction.address() <= address).then_some(())?;
        let index = self.starts.partition_point(|start| *start <= at).checked_sub(1)?;
        let mut state = self.states[index].clone()?;
        (self.starts[index]..at).for_each(|at| state.step(at, &self.operations[at], &self.image));
        Some(state)
    }

    pub(crate) fn register(&self, state: &State, register: Register) -> Value {
        self.canonical(state.register(register))
    }

    /// What an address holds, if it is in the frame or the function loads it.
    pub(crate) fn content(&self, state: &State, address: &Value) -> Option<Value> {
        let loaded = || self.loads.iter().filter(|(_, place)| *place == address).map(|(root, _)| *root).min();
        let value = address.slot().map(|place| state.slot(place)).or_else(|| Some(Value::of(loaded()?, 0)));
        Some(self.canonical(&value?))
    }

    /// Where the instruction at `address` stores, or else loads. A gather gives its base.
    pub(crate) fn accessed(&self, state: &State, address: u64, is_store: bool) -> Option<Value> {
        let operation = self.operations.get(self.index_from(address))?;
        let is_meant = |access_type| (access_type == AccessType::Store) == is_store;
        let access = operation.accesses.iter().min_by_key(|own| !is_meant(own.access_type))?;
        let mut operand = access.address;
        operand.index.take_if(|index| index.number().is_none());
        let value = self.canonical(&state.address(&operand, operation, &self.image));
        Some(if access.is_plain { value } else { value.blurred() })
    }

    pub(crate) fn only_stores(&self, address: u64) -> bool {
        self.operations.get(self.index_from(address)).is_some_and(|own| !own.loads())
    }

    pub(crate) fn is_move(&self, address: u64) -> bool {
        self.operations.get(self.index_from(address)).is_some_and(|own| own.operator == Operator::Copy)
    }

    /// What the call that holds `address` returns.
    pub(crate) fn returned(&self, address: u64) -> Option<Value> {
        let at = self.index_from(address.saturating_add(1)).checked_sub(1)?;
        (self.operations[at].instruction.flow() == Flow::Call).then(|| Value::of(Root::Result(at), 0))
    }

    /// The addresses that hold a root, each with what is added to it there. The frame is taken as it is in `state`, or
    /// without one at any time.
    pub(crate) fn places_of(&self, root: Root, state: Option<&State>) -> Vec<(Value, i64)> {
        let in_frame = |(frame, offset)| Value::of(Root::Frame(frame), offset);
        let source = match root {
            Root::Slot(frame, offset) => Some(in_frame((frame, offset))),
            _ => self.loads.get(&root).cloned(),
        };
        let slots = state.into_iter().flat_map(State::slots);
        let slots = slots
            .filter(|(_, value)| !value.roots.is_empty() && self.canonical(value).sole_root() == Some(root));
        let stores = self.stores.iter().filter(|(place, value)| match state {
            Some(_) => value.sole_root() == Some(root) && place.slot().is_none(),
            None => value.roots.contains(&root),
        });
        (source.into_iter().map(|place| (place, 0)))
            .chain(slots.map(|(place, value)| (in_frame(place), value.offset)))
            .chain(stores.map(|(place, value)| (place.clone(), value.offset)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn provenance(code: &[u8]) -> Option<Provenance<'static>> {
        Provenance::of(
            crate::x86::decode(code, 0),
            Image { fixed: 0..0, linked: &|_| None, is_final: &|_| false },
        )
    }

    #[test]
    fn a_pointer_is_followed_through_a_spill_a_difference_and_a_loop() {
        let code = [
            &[0x56][..],               // 0: push rsi
            &[0x48, 0x8b, 0x04, 0x24], // 1: mov rax, [rsp]
            &[0x48, 0x29, 0xf8],       // 5: sub rax, rdi
            &[0x8b, 0x0c, 0x07],       // 8: mov ecx, [rdi + rax]
            &[0x89, 0x0c, 0x97],       // 11: mov [rdi + 4 * rdx], ecx
            &[0x48, 0x83, 0xc7, 0x04], // 14: add rdi, 4
            &[0x75, 0xf4],             // 18: jnz 8
        ];
        let found = provenance(&code.concat()).unwrap();
        let root = |address| found.accessed(&found.state_at(address)?, address, false)?.sole_root();
        let [first, second, ..] = Register::INTEGER_ARGUMENTS.map(|own| Some(Root::Argument(own)));
        assert_eq!([1, 8, 11].map(root), [Some(Root::Frame(Frame::Entry)), second, first]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn any_bytes_have_a_state_at_their_entry(code in proptest::collection::vec(proptest::prop_oneof![0u8.., 0x48u8..0x49, 0x70u8..0x80], 1..200)) {
            proptest::prop_assert!(provenance(&code).is_some_and(|found| found.state_at(0).is_some()));
        }
    }
}
