//! Turns one process's lackey lines into the pass's blocks and records: each instruction is a block.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use stridescope_cache::PAGE_BYTES;
use stridescope_program::binary::Loaded;
use stridescope_program::x86::{Flow, Instruction};

use super::line::{Message, Record};
use crate::pass::{BlockOperation, Ending, Item, Process, Recorder};

/// Lackey does not say where stacks are. A thread's is taken to be the usual 8 MiB below its first call.
const STACK_BYTES: u64 = 8 << 20;

/// No instruction has more; `xsave` has a few dozen.
const MAX_ACCESSES: usize = 128;
/// This many accesses' types and sizes fit one word.
const SHORT_ACCESSES: usize = 3;
const FILE_BATCH_WORDS: usize = 4096;

/// An instruction's address, and the types and sizes of its accesses.
type Key = (u64, u64);

/// No instruction has this signature.
const NO_KEY: Key = (0, u64::MAX);

#[derive(Clone, Copy)]
struct Known {
    key: Key,
    path: u64,
    ending: Ending,
    /// It is `rep movs` or `rep stos`, with its accesses.
    is_block: bool,
    /// The instruction that came next last time, which saves most look-ups.
    successor: usize,
}

pub(crate) struct LogReader {
    pub(crate) process: Process,
    pub(crate) ended: bool,
    /// The instruction being read, with its accesses so far.
    items: Vec<Item>,
    /// The types and sizes of those accesses.
    signature: u64,
    long_signatures: FxHashMap<Vec<Item>, u64>,
    /// Records for the pass: a path's number, then its addresses. The last is that instruction's.
    words: Vec<u64>,
    batch_words: usize,
    /// The first entry stands for the time before any instruction.
    known: Vec<Known>,
    indexes: FxHashMap<Key, usize>,
    last: usize,
    /// How many of `known` the log has been shown.
    inspected: usize,
    file_being_loaded: Option<PathBuf>,
    stack_is_unknown: bool,
    has_begun: bool,
    /// The elements that have followed the last record, which was of the same instruction.
    block: Option<BlockOperation>,
}

impl LogReader {
    pub(crate) fn new(process: Process) -> Self {
        Self {
            process,
            ended: false,
            items: Vec::new(),
            signature: 0,
            long_signatures: FxHashMap::default(),
            words: Vec::new(),
            batch_words: 1,
            known: vec![Known { key: NO_KEY, path: 0, ending: Ending::Jump, is_block: false, successor: 0 }],
            indexes: FxHashMap::default(),
            last: 0,
            inspected: 1,
            file_being_loaded: None,
            stack_is_unknown: false,
            has_begun: false,
            block: None,
        }
    }

    /// A file's lines come fast enough for the pass to be worth feeding in batches.
    pub(crate) fn of_file(process: Process) -> Self {
        Self { batch_words: FILE_BATCH_WORDS, stack_is_unknown: true, ..Self::new(process) }
    }

    pub(crate) fn fork(&self, pid: u32, recorder: &mut Recorder) -> Self {
        let mut child = Self {
            known: self.known.clone(),
            indexes: self.indexes.clone(),
            long_signatures: self.long_signatures.clone(),
            inspected: self.inspected,
            has_begun: true,
            ..Self::new(self.process.fork(recorder))
        };
        child.process.pid = pid;
        child
    }

    #[inline(always)]
    fn begin_instruction(&mut self, address: u64, recorder: &mut Recorder) {
        self.end_instruction(recorder);
        self.items.push(Item::Instruction { address });
        self.words.push(0);
        self.signature = 0;
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, record: Record, recorder: &mut Recorder) {
        match record {
            Record::Instruction { address } => self.begin_instruction(address, recorder),
            Record::Access { access_type, address, size_bytes } => {
                // An edited log may lack its instructions. Each access then has one of its own, at address 0.
                if matches!(self.items[..], [] | [Item::Instruction { address: 0 }, _])
                    || self.items.len() > MAX_ACCESSES
                {
                    self.begin_instruction(0, recorder);
                }
                self.items.push(Item::Access { access_type, size_bytes });
                self.words.push(address);
                self.signature =
                    self.signature << 20 | (access_type as u64 + 1) << 16 | u64::from(size_bytes);
            }
        }
    }

    /// The instructions that have run for the first time since the last call, with their process.
    pub(crate) fn new_instructions(&mut self) -> (&Process, impl Iterator<Item = u64>) {
        let new = &self.known[std::mem::replace(&mut self.inspected, self.known.len())..];
        (&self.process, new.iter().map(|known| known.key.0))
    }

    pub(crate) fn apply(&mut self, message: Message, recorder: &mut Recorder) {
        self.flush(recorder);
        match message {
            Message::Command(program) => {
                if self.has_begun {
                    let next =
                        Process::new(self.process.pid, Some(self.process.id()), String::new(), recorder);
                    let next = Self { batch_words: self.batch_words, ..Self::new(next) };
                    recorder.retire(std::mem::replace(self, next).process);
                }
                self.process.program = recorder.original_of(program.as_ref()).to_string_lossy().into();
                self.has_begun = true;
            }
            Message::ReadingSymbols(path) => self.file_being_loaded = Some(path.into()),
            Message::TextLoaded { address, .. } => {
                let binary = self.file_being_loaded.take().and_then(|path| recorder.binary(&path));
                if let Some((text_address, binary)) =
                    binary.and_then(|binary| Some((binary.text_address?, binary)))
                {
                    self.process.load(Loaded { binary, bias: address.wrapping_sub(text_address) });
                }
            }
            Message::Unloaded { address } => {
                if let Some(range) = self.process.module_at(address).map(Loaded::range) {
                    for (_, index) in self.indexes.extract_if(|(address, _), _| range.contains(address)) {
                        self.known[index].key = NO_KEY;
                    }
                    self.process.unmap(range);
                }
            }
            Message::ThreadRuns { slot, is_new: true } => {
                self.process.start_thread(slot, recorder);
                self.stack_is_unknown = true;
            }
            Message::ThreadRuns { slot, is_new: false } => self.process.switch_thread(slot),
            Message::End => self.ended = true,
        }
    }

    fn instruction_at(&self, address: u64) -> Option<Instruction> {
        let module = self.process.module_at(address)?;
        module.binary.instruction_at(module.file_address(address))
    }

    fn ending_of(&self, address: u64) -> Option<Ending> {
        match self.instruction_at(address)?.flow() {
            Flow::Call => Some(Ending::Call),
            Flow::Return => Some(Ending::Return),
            _ => None,
        }
    }

    #[cold]
    fn define(&mut self, key: Key, recorder: &mut Recorder) -> usize {
        self.feed(recorder);
        // A call or a return without its access is not the instruction that ran.
        let ending = self.ending_of(key.0).filter(|_| self.items.len() > 1).unwrap_or(Ending::Jump);
        let path = self.process.define_block(&[&self.items[..], &[Item::Exit(ending)]].concat(), recorder);
        self.indexes.insert(key, self.known.len());
        let is_block =
            self.items.len() > 1 && self.instruction_at(key.0).is_some_and(|it| it.is_block_operation());
        self.known.push(Known { key, path, ending, is_block, successor: 0 });
        self.known.len() - 1
    }

    #[inline(always)]
    fn move_to(&mut self, key: Key, recorder: &mut Recorder) -> Known {
        let mut index = self.known[self.last].successor;
        if self.known[index].key != key {
            index = self.indexes.get(&key).copied().unwrap_or_else(|| self.define(key, recorder));
            self.known[self.last].successor = index;
        }
        self.last = index;
        self.known[index]
    }

    #[cold]
    fn long_signature(&mut self) -> u64 {
        let next = 1 << 63 | self.long_signatures.len() as u64;
        self.long_signatures.get(&self.items[1..]).copied().unwrap_or_else(|| {
            self.long_signatures.insert(self.items[1..].into(), next);
            next
        })
    }

    /// The block operation that is being read, as one element.
    fn element(&self) -> Option<BlockOperation> {
        let [Item::Instruction { address }, .., Item::Access { size_bytes, .. }] = self.items[..] else {
            return None;
        };
        let (&destination, earlier) = self.words.split_last()?;
        let source = earlier.last().copied().filter(|_| self.items.len() > 2);
        Some(BlockOperation {
            instruction_address: address,
            source,
            destination,
            element_bytes: size_bytes,
            elements: 1,
        })
    }

    /// Takes the instruction that is being read if it is the block's next element, and ends the block otherwise.
    #[cold]
    fn extends_block(&mut self, key: Key, recorder: &mut Recorder) -> bool {
        let element = self.element().filter(|_| self.known[self.last].key == key);
        let is_next = |block: &&mut BlockOperation| {
            block.elements < BlockOperation::MAX_ELEMENTS
                && element == Some(BlockOperation { elements: 1, ..block.after(block.elements) })
        };
        let Some(block) = self.block.as_mut().filter(is_next) else {
            self.end_block(recorder);
            return false;
        };
        block.elements += 1;
        self.words.truncate(self.words.len() - self.items.len());
        self.items.clear();
        true
    }

    fn end_block(&mut self, recorder: &mut Recorder) {
        if let Some(block) = self.block.take().filter(|block| block.elements > 0) {
            self.feed(recorder);
            self.process.take_block(block, recorder);
        }
    }

    /// Completes the record of the instruction that is being read.
    #[inline(always)]
    fn end_instruction(&mut self, recorder: &mut Recorder) {
        let Some(&Item::Instruction { address }) = self.items.first() else { return };
        let key = (
            address,
            if self.items.len() <= 1 + SHORT_ACCESSES { self.signature } else { self.long_signature() },
        );
        if self.block.is_some() && self.extends_block(key, recorder) {
            return;
        }
        let Known { path, ending, is_block, .. } = self.move_to(key, recorder);
        if is_block {
            self.block = self.element().map(|first| BlockOperation { elements: 0, ..first.after(1) });
        }
        if let (true, Ending::Call, Some(slot)) = (self.stack_is_unknown, ending, self.words.last()) {
            let top = (slot | (PAGE_BYTES - 1)).saturating_add(1);
            self.process.set_stack(top.saturating_sub(STACK_BYTES)..top);
            self.stack_is_unknown = false;
        }
        let start = self.words.len() - self.items.len();
        self.words[start] = path;
        self.items.clear();
        if self.words.len() >= self.batch_words {
            self.feed(recorder);
        }
    }

    /// Gives the pass the records that are complete.
    fn feed(&mut self, recorder: &mut Recorder) {
        let complete = self.words.len() - self.items.len();
        if complete > 0 {
            self.process.consume(&self.words[..complete], recorder);
            self.words.drain(..complete);
        }
    }

    /// Gives the pass all that was read.
    pub(crate) fn flush(&mut self, recorder: &mut Recorder) {
        self.end_instruction(recorder);
        self.end_block(recorder);
        self.feed(recorder);
    }
}
