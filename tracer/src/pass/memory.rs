//! Which array each address of a process belongs to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::Loaded;

use super::Ids;
use super::trimming::Trimming;

/// Enough calls to get from `malloc` through an unoptimised container to the user's code.
const CHAIN_CALLS: usize = 14;
/// Past this many chains, new ones are told apart by their first calls only.
const MAX_CHAINS: usize = 20_000;
const SHORT_CHAIN_CALLS: usize = 2;
/// Past this many live blocks, small ones go unnamed, which bounds the tracer's memory.
pub(crate) const MAX_BLOCKS: usize = 2_000_000;
const SMALL_BLOCK_BYTES: u64 = 4096;

/// Where an array comes from. Names are made later, off the hot thread.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// By module index and the symbol's address in the file; without one, the module's unnamed data.
    Global {
        module: u32,
        symbol_address: Option<u64>,
    },
    /// By the module and address of each call, innermost first.
    Allocated(Vec<(u32, u64)>),
    Mapped(Vec<(u32, u64)>),
    File(Arc<str>),
    /// Mapped by a call that was not seen.
    Anonymous {
        start: u64,
    },
    Stack {
        thread: u32,
    },
    /// The allocator's memory outside any known block.
    Heap,
}

#[derive(Clone)]
pub(crate) struct ArrayReport {
    /// The stored id; 0 until an access is found in it.
    pub(crate) id: u32,
    pub(crate) origin: Origin,
    pub(crate) span: Range<u64>,
    pub(crate) blocks: u64,
    pub(crate) peak_bytes: u64,
    pub(crate) remapped_bytes: u64,
    pub(crate) transferred_bytes: Option<u64>,
    live_bytes: u64,
}

impl Origin {
    pub(super) fn renumber_modules(&mut self, module_of: impl Fn(u32) -> u32) {
        match self {
            Self::Global { module, .. } => *module = module_of(*module),
            Self::Allocated(calls) | Self::Mapped(calls) => {
                calls.iter_mut().for_each(|(module, _)| *module = module_of(*module));
            }
            _ => {}
        }
    }
}

impl ArrayReport {
    /// Adds the same array of another process. Its blocks and bytes stay those of one process.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.span = self.span.start.min(other.span.start)..self.span.end.max(other.span.end);
        (self.blocks, self.peak_bytes) =
            (self.blocks.max(other.blocks), self.peak_bytes.max(other.peak_bytes));
        self.remapped_bytes = self.remapped_bytes.saturating_add(other.remapped_bytes);
        self.transferred_bytes = self.transferred_bytes.max(other.transferred_bytes);
    }
}

/// The variable, block or mapping around an address.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spot {
    /// The stored id, or 0.
    pub(crate) array: u32,
    start: u64,
    pub(crate) bytes: u64,
}

impl Spot {
    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        address.saturating_sub(self.start).min(self.bytes)
    }
}

/// Whether a mapping of this name has no file behind it. Some runtimes map their code twice, through a `memfd`.
pub(super) fn is_anonymous(name: &str) -> bool {
    ["", "//anon", "[heap]"].contains(&name)
        || ["/memfd:", "[anon:", "/dev/zero"].iter().any(|own| name.starts_with(own))
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Disjoint ranges by their start, each with its end and its array's index.
#[derive(Clone, Default)]
struct Ranges(BTreeMap<u64, (u64, u32)>);

impl Ranges {
    fn around(&self, address: u64) -> Option<(Range<u64>, u32)> {
        let (start, (end, array)) = self.0.range(..=address).next_back()?;
        (address < *end).then_some((*start..*end, *array))
    }

    fn find(&self, address: u64) -> Option<u32> {
        self.around(address).map(|(_, array)| array)
    }

    fn cut_out(&mut self, hole: &Range<u64>, arrays: &mut [ArrayReport]) {
        while let Some((&start, &(end, array))) =
            self.0.range(..hole.end).next_back().filter(|(_, (end, _))| *end > hole.start)
        {
            self.0.remove(&start);
            self.0.extend(
                [(start, hole.start), (hole.end, end)]
                    .into_iter()
                    .filter(|(a, b)| a < b)
                    .map(|(a, b)| (a, (b, array))),
            );
            arrays[array as usize].live_bytes -= end.min(hole.end) - start.max(hole.start);
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Memory {
    /// Every module ever loaded, so that indexes stay valid after `dlclose`.
    pub(super) modules: Vec<Loaded>,
    live_modules: Vec<(Range<u64>, u32)>,
    blocks: Ranges,
    pub(super) has_unnamed_blocks: bool,
    /// Whether the source reports what system calls read and write.
    pub(super) sees_transfers: bool,
    trimming: Trimming,
    /// Blocks that are mapped again now cause no faults that count.
    pub(super) is_outside_window: bool,
    mappings: Ranges,
    arrays: Vec<ArrayReport>,
    by_origin: FxHashMap<Origin, u32>,
    /// A short cut to `by_origin` for the allocator's callers.
    by_chain: FxHashMap<Box<[u64]>, u32>,
    /// The stack that was found last, with its array, while no block or module lies in it. It settles half of
    /// all searches.
    bare_stack: (Range<u64>, u32),
}

impl Memory {
    pub(super) fn module_at(&self, address: u64) -> Option<u32> {
        self.live_modules.iter().find(|(range, _)| range.contains(&address)).map(|(_, module)| *module)
    }

    /// Says whether it is new.
    pub(super) fn load(&mut self, module: Loaded) -> bool {
        let range = module.range();
        let is_new = !self.live_modules.iter().any(|(live, _)| *live == range);
        if is_new {
            self.bare_stack = Default::default();
            self.live_modules.push((range, self.modules.len() as u32));
            self.modules.push(module);
        }
        is_new
    }

    /// Returns the ranges of the modules that this unloads.
    pub(super) fn unmap(&mut self, range: &Range<u64>) -> Vec<Range<u64>> {
        self.bare_stack = Default::default();
        self.mappings.cut_out(range, &mut self.arrays);
        let covered = |module: &Range<u64>| range.start <= module.start && module.end <= range.end;
        let unloaded: Vec<_> = self
            .live_modules
            .extract_if(.., |(module, _)| covered(module))
            .map(|(module, _)| module)
            .collect();
        if !unloaded.is_empty() {
            self.by_chain.clear();
        }
        unloaded
    }

    pub(super) fn map(&mut self, range: Range<u64>, origin: Origin) {
        if range.is_empty() {
            return;
        }
        self.bare_stack = Default::default();
        self.mappings.cut_out(&range, &mut self.arrays);
        let array = self.array_of(origin);
        self.grow(array, &range);
        self.mappings.0.insert(range.start, (range.end, array));
    }

    /// Stops at the first function that recurs, so that a recursively built tree is one array.
    pub(super) fn chain(&self, calls: impl IntoIterator<Item = u64>) -> Vec<(u32, u64)> {
        let (mut chain, mut functions) = (Vec::new(), Vec::new());
        for call in calls.into_iter().take(CHAIN_CALLS) {
            let Some(index) = self.module_at(call) else { break };
            let module = &self.modules[index as usize];
            let address = module.file_address(call);
            let function =
                (index, module.binary.function_at(address).map_or(address, |symbol| symbol.range.start));
            if functions.contains(&function) {
                break;
            }
            functions.push(function);
            chain.push((index, address));
        }
        chain
    }

    pub(super) fn allocate(&mut self, range: Range<u64>, calls: impl Iterator<Item = u64>) {
        if range.is_empty()
            || (self.blocks.0.len() >= MAX_BLOCKS && range.end - range.start < SMALL_BLOCK_BYTES)
        {
            self.has_unnamed_blocks |= !range.is_empty();
            return;
        }
        if overlap(&range, &self.bare_stack.0) {
            self.bare_stack = Default::default();
        }
        let mut key = [0; CHAIN_CALLS];
        let length = key.iter_mut().zip(calls).map(|(slot, call)| *slot = call).count();
        let mut key = &key[..length];
        if self.by_chain.len() >= MAX_CHAINS && !self.by_chain.contains_key(key) {
            key = &key[..length.min(SHORT_CHAIN_CALLS)];
        }
        let array = self.by_chain.get(key).copied().unwrap_or_else(|| {
            let array = self.array_of(Origin::Allocated(self.chain(key.iter().copied())));
            self.by_chain.insert(key.into(), array);
            array
        });
        self.grow(array, &range);
        let again = self.trimming.allocate(range.start, range.end - range.start);
        let remapped = &mut self.arrays[array as usize].remapped_bytes;
        *remapped = remapped.saturating_add(if self.is_outside_window { 0 } else { again });
        if let Some((end, stale)) = self.blocks.0.insert(range.start, (range.end, array)) {
            self.arrays[stale as usize].live_bytes -= end - range.start;
        }
    }

    pub(super) fn free(&mut self, address: u64) {
        if let Some((end, array)) = self.blocks.0.remove(&address) {
            self.arrays[array as usize].live_bytes -= end - address;
            self.trimming.free(address, end - address);
        }
    }

    pub(super) fn transfer(&mut self, range: &Range<u64>) {
        // A common block or a struct may be written whole, with the array somewhere inside.
        for end in [range.start, range.end.saturating_sub(1).max(range.start)] {
            if let Some(array) = self.array_at(end) {
                let bytes = if range.is_empty() { array.peak_bytes } else { range.end - range.start };
                array.transferred_bytes = array.transferred_bytes.max(Some(bytes));
            }
        }
    }

    fn array_of(&mut self, origin: Origin) -> u32 {
        *self.by_origin.entry(origin).or_insert_with_key(|origin| {
            let (origin, span) = (origin.clone(), 0..0);
            self.arrays.push(ArrayReport {
                id: 0,
                origin,
                span,
                blocks: 0,
                peak_bytes: 0,
                remapped_bytes: 0,
                transferred_bytes: None,
                live_bytes: 0,
            });
            self.arrays.len() as u32 - 1
        })
    }

    fn grow(&mut self, array: u32, range: &Range<u64>) {
        let array = &mut self.arrays[array as usize];
        let start = if array.blocks == 0 { range.start } else { range.start.min(array.span.start) };
        array.span = start..range.end.max(array.span.end);
        array.blocks += 1;
        array.live_bytes = array.live_bytes.saturating_add(range.end - range.start);
        array.peak_bytes = array.peak_bytes.max(array.live_bytes);
    }

    fn global_at(&mut self, address: u64) -> Option<u32> {
        let module = self.module_at(address)?;
        let loaded = &self.modules[module as usize];
        let symbol = loaded.binary.object_at(loaded.file_address(address)).map(|symbol| symbol.range.clone());
        let range = match &symbol {
            Some(symbol) => symbol.start.wrapping_add(loaded.bias)..symbol.end.wrapping_add(loaded.bias),
            None => loaded.range(),
        };
        let array =
            self.array_of(Origin::Global { module, symbol_address: symbol.map(|symbol| symbol.start) });
        if self.arrays[array as usize].blocks == 0 && !range.is_empty() {
            self.grow(array, &range);
        }
        Some(array)
    }

    fn mapping_at(&mut self, address: u64) -> Option<u32> {
        let (range, array) = self.mappings.around(address)?;
        let is_bare = || {
            self.blocks.0.range(..range.end).next_back().is_none_or(|(_, (end, _))| *end <= range.start)
                && !self.live_modules.iter().any(|(module, _)| overlap(module, &range))
        };
        if matches!(self.arrays[array as usize].origin, Origin::Stack { .. }) && is_bare() {
            self.bare_stack = (range, array);
        }
        Some(array)
    }

    fn array_at(&mut self, address: u64) -> Option<&mut ArrayReport> {
        let found = (self.bare_stack.0.contains(&address).then_some(self.bare_stack.1))
            .or_else(|| self.blocks.find(address))
            .or_else(|| self.global_at(address))
            .or_else(|| self.mapping_at(address));
        found.map(|array| &mut self.arrays[array as usize])
    }

    /// The stored id of the array that holds the address now, or 0.
    pub(super) fn array_id_at(&mut self, address: u64, ids: &mut Ids) -> u32 {
        let Some(array) = self.array_at(address) else { return 0 };
        if array.id == 0 {
            ids.array += 1;
            array.id = ids.array;
        }
        array.id
    }

    pub(super) fn spot_at(&mut self, address: u64, ids: &mut Ids) -> Spot {
        let block = self.blocks.around(address).map(|(range, _)| range);
        let range = block
            .or_else(|| self.global_at(address).map(|array| self.arrays[array as usize].span.clone()))
            .or_else(|| self.mappings.around(address).map(|(range, _)| range))
            .unwrap_or_default();
        Spot { array: self.array_id_at(address, ids), start: range.start, bytes: range.end - range.start }
    }

    /// Whether code at an address outside the modules is, or was, in memory that the program itself filled.
    pub(super) fn holds_generated_code(&self, address: u64) -> bool {
        let is_own = |array: &ArrayReport| match &array.origin {
            Origin::Mapped(_) | Origin::Allocated(_) | Origin::Heap => true,
            Origin::File(path) => is_anonymous(path),
            _ => false,
        };
        let was_own = || self.arrays.iter().any(|array| array.span.contains(&address) && is_own(array));
        self.mappings.find(address).map_or_else(was_own, |array| is_own(&self.arrays[array as usize]))
    }

    pub(super) fn restart_counts(&mut self) {
        self.arrays.iter_mut().for_each(|array| array.id = 0);
    }

    pub(super) fn report(&self) -> Vec<ArrayReport> {
        let report = |array: &ArrayReport| {
            // A file that is mapped has its layout as much as one that is written.
            let least = if matches!(array.origin, Origin::File(_)) { array.peak_bytes } else { 0 };
            let transferred_bytes = array.transferred_bytes.max(self.sees_transfers.then_some(least));
            ArrayReport { transferred_bytes, ..array.clone() }
        };
        self.arrays.iter().filter(|array| array.id != 0).map(report).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_hides_its_mapping_until_freed_and_a_hole_splits_one() {
        let (mut memory, mut ids) = (Memory::default(), Ids::default());
        memory.map(0x1000..0x9000, Origin::Heap);
        memory.allocate(0x2000..0x2010, [].into_iter());
        memory.unmap(&(0x4000..0x5000));
        let mut ids_at = |memory: &mut Memory| {
            [0x1fff, 0x2000, 0x2010, 0x4000, 0x5000].map(|at| memory.array_id_at(at, &mut ids))
        };
        assert_eq!(ids_at(&mut memory), [1, 2, 1, 0, 1]);
        memory.free(0x2000);
        assert_eq!(ids_at(&mut memory), [1, 1, 1, 0, 1]);
        memory.map(0x1000..0x3000, Origin::Stack { thread: 1 });
        assert_eq!(ids_at(&mut memory), [3, 3, 3, 0, 1]);
        memory.allocate(0x2000..0x2010, [].into_iter());
        assert_eq!(ids_at(&mut memory), [3, 2, 3, 0, 1]);
    }
}
