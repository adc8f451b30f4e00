//! The program's memory as the machine has changed it. Blocks are fetched when they are first needed.

use rustc_hash::FxHashMap;

use super::value::mask;
use super::{DeepSnapshot, Value};

const BLOCK_WORDS: usize = 128;
const BLOCK_BYTES: u64 = 4 * BLOCK_WORDS as u64;
/// Each takes a system call. Beyond these, memory is unknown.
const MAX_BLOCKS: usize = 1 << 14;
/// So near the stack pointer, a block may only belong to another call by now.
const STACK_BYTES: u64 = 1 << 20;
/// A longer stretch that is filled at once holds data, and no variables.
const MAX_FORGOTTEN_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
struct Word {
    raw: u32,
    bent_at: u32,
}

pub(super) struct Memory<'s> {
    snapshot: &'s mut dyn DeepSnapshot,
    /// `None` for one that could not be read at all.
    blocks: FxHashMap<u64, Option<Box<[Word; BLOCK_WORDS]>>>,
    /// Such a one was needed.
    pub(super) has_gone: bool,
}

impl<'s> Memory<'s> {
    pub(super) fn new(snapshot: &'s mut dyn DeepSnapshot) -> Self {
        Self { snapshot, blocks: FxHashMap::default(), has_gone: false }
    }

    fn word(&mut self, address: u64, may_fetch: bool) -> Option<&mut Word> {
        let number = address / BLOCK_BYTES;
        if may_fetch && self.blocks.len() < MAX_BLOCKS && !self.blocks.contains_key(&number) {
            let mut words = [None; BLOCK_WORDS];
            self.snapshot.fill(number * BLOCK_BYTES, &mut words);
            let is_stack = address.abs_diff(self.snapshot.stack_address()) < STACK_BYTES;
            let word = |own: Option<u32>| Word {
                raw: own.unwrap_or(0),
                bent_at: own.map_or(Value::UNKNOWN.bent_at, |_| 0),
            };
            self.blocks.insert(
                number,
                (is_stack || words != [None; BLOCK_WORDS]).then(|| Box::new(words.map(word))),
            );
        }
        let block = self.blocks.get_mut(&number)?;
        self.has_gone |= may_fetch && block.is_none();
        Some(&mut block.as_mut()?[(address % BLOCK_BYTES / 4) as usize])
    }

    /// Up to 8 bytes.
    pub(super) fn read(&mut self, address: u64, size_bytes: u32) -> Value {
        let (mut bits, mut bent_at, skipped) = (0u128, 0, address % 4);
        for place in 0..(skipped + u64::from(size_bytes)).div_ceil(4) {
            let Some(word) = self.word(address.wrapping_add(4 * place), true) else { return Value::UNKNOWN };
            (bits, bent_at) = (bits | u128::from(word.raw) << (32 * place), bent_at.max(word.bent_at));
        }
        Value { raw: (bits >> (8 * skipped)) as u64 & mask(size_bytes), bent_at }
    }

    /// Up to 8 bytes. Unknown data is not worth a block, since it is hardly read back as an integer.
    pub(super) fn write(&mut self, address: u64, size_bytes: u32, value: Value) {
        let skipped = address % 4;
        let [bits, covered] = [value.raw, mask(size_bytes)].map(|own| u128::from(own) << (8 * skipped));
        for place in 0..(skipped + u64::from(size_bytes)).div_ceil(4) {
            let Some(word) = self.word(address.wrapping_add(4 * place), value.bits().is_some()) else {
                continue;
            };
            let [bits, covered] = [bits, covered].map(|own| (own >> (32 * place)) as u32);
            let kept = if covered == u32::MAX { 0 } else { word.bent_at };
            *word = Word { raw: word.raw & !covered | bits & covered, bent_at: value.bent_at.max(kept) };
        }
    }

    pub(super) fn forget(&mut self, address: u64, bytes: u64) {
        for offset in (0..bytes.min(MAX_FORGOTTEN_BYTES)).step_by(4) {
            match self.word(address.wrapping_add(offset), false) {
                Some(word) => word.bent_at = Value::UNKNOWN.bent_at,
                None => break,
            }
        }
    }
}
