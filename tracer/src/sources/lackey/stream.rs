//! Turns one process's lackey lines into the pass's blocks and records: each instruction is a block.

use std::path::PathBuf;

use iced_x86::FlowControl;
use rustc_hash::FxHashMap;

use super::line::{self, Message, Record};
use crate::binary::Loaded;
use crate::pass::{Ending, Item, Process, Recorder};
use crate::sources::Log;

/// Lackey does not say where stacks are. A thread's is taken to be the usual 8 MiB below its first call.
const STACK_BYTES: u64 = 8 << 20;
const PAGE_BYTES: u64 = 4096;

pub(super) struct Stream {
    pub(super) process: Process,
    pub(super) ended: bool,
    /// The instruction being read, with its accesses so far.
    items: Vec<Item>,
    /// Its record: a place for the path's number, then the addresses.
    record: Vec<u64>,
    paths: FxHashMap<Vec<Item>, (u64, Ending)>,
    file_being_loaded: Option<PathBuf>,
    stack_is_unknown: bool,
    has_begun: bool,
}

impl Stream {
    pub(super) fn new(process: Process) -> Self {
        Self {
            process,
            ended: false,
            items: Vec::new(),
            record: vec![0],
            paths: FxHashMap::default(),
            file_being_loaded: None,
            stack_is_unknown: false,
            has_begun: false,
        }
    }

    pub(super) fn fork(&self, pid: u32, recorder: &mut Recorder) -> Self {
        let mut child =
            Self { paths: self.paths.clone(), has_begun: true, ..Self::new(self.process.fork(recorder)) };
        child.process.pid = pid;
        child
    }

    pub(super) fn read_line(&mut self, text: &str, log: &mut Log, recorder: &mut Recorder) {
        match line::record(text) {
            Some(Record::Instruction { address }) => {
                self.flush(recorder);
                self.items.push(Item::Instruction { address });
            }
            Some(Record::Access { access_type, address, size_bytes }) => {
                self.items.push(Item::Access { access_type, size_bytes });
                self.record.push(address);
            }
            None => match line::message(text) {
                Some(message) => {
                    self.flush(recorder);
                    self.apply(message, recorder);
                }
                None => log.read_line(text),
            },
        }
    }

    fn apply(&mut self, message: Message, recorder: &mut Recorder) {
        match message {
            Message::Command(program) => {
                if self.has_begun {
                    let next =
                        Process::new(self.process.pid, Some(self.process.id()), String::new(), recorder);
                    recorder.retire(std::mem::replace(self, Self::new(next)).process);
                }
                self.process.program = recorder.original_of(program.as_ref()).to_string_lossy().into();
                self.has_begun = true;
            }
            Message::ReadingSymbols(path) => self.file_being_loaded = Some(path.into()),
            Message::TextLoaded { address } => {
                let binary = self.file_being_loaded.take().and_then(|path| recorder.binary(&path));
                if let Some((text_address, binary)) =
                    binary.and_then(|binary| Some((binary.text_address?, binary)))
                {
                    self.process.load(Loaded { binary, bias: address.wrapping_sub(text_address) });
                }
            }
            Message::Unloaded { address } => {
                if let Some(range) = self.process.module_at(address).map(Loaded::range) {
                    self.paths.retain(|items, _| !matches!(items[0], Item::Instruction { address } if range.contains(&address)));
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

    fn ending_of(&self, address: u64) -> Option<Ending> {
        let module = self.process.module_at(address)?;
        match module.binary.instruction_at(module.file_address(address))?.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => Some(Ending::Call),
            FlowControl::Return => Some(Ending::Return),
            _ => None,
        }
    }

    /// Feeds the pass the instruction read so far.
    pub(super) fn flush(&mut self, recorder: &mut Recorder) {
        if let Some(&Item::Instruction { address }) = self.items.first() {
            let (path, ending) = self.paths.get(&self.items).copied().unwrap_or_else(|| {
                let ending = self.ending_of(address).unwrap_or(Ending::Jump);
                let path =
                    self.process.define_block(&[&self.items[..], &[Item::Exit(ending)]].concat(), recorder);
                self.paths.insert(self.items.clone(), (path, ending));
                (path, ending)
            });
            if let (true, Ending::Call, [_, .., slot]) = (self.stack_is_unknown, ending, &self.record[..]) {
                let top = (slot | (PAGE_BYTES - 1)).saturating_add(1);
                self.process.set_stack(top.saturating_sub(STACK_BYTES)..top);
                self.stack_is_unknown = false;
            }
            self.record[0] = path;
            self.process.consume(&self.record, recorder);
        }
        self.items.clear();
        self.record.truncate(1);
    }
}
