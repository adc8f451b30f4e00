//! Takes a log through the same pass as a live trace. With its `I` lines and its program, it has loops too.

use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;

use stridescope_program::binary::Loaded;
use stridescope_store::Database;

use super::{NO_ACCESSES, scan};
use crate::import::context::Context;
use crate::import::executable::{Accessors, EntryWatch, Executable};
use crate::import::{ImportError, Input};
use crate::lackey_log::line::{Message, Record, message};
use crate::lackey_log::stream::LogReader;
use crate::pass::{Process, Recorder};
use crate::symbolize;

struct Follower<'e> {
    stream: LogReader,
    recorder: Recorder,
    executable: Option<&'e Executable>,
    /// Set until the program has been found.
    entry_watch: Option<EntryWatch>,
    file_being_loaded: Option<PathBuf>,
}

impl Follower<'_> {
    #[cold]
    fn load(&mut self, module: Loaded) {
        self.stream.flush(&mut self.recorder);
        if self.executable.is_some_and(|executable| executable.binary.path == module.binary.path) {
            self.entry_watch = None;
        }
        self.stream.process.load(module);
    }

    /// The log may come from another machine, whose file of that name is another.
    fn module(&mut self, path: &Path, text_in_file: u64, text_address: u64) -> Option<Loaded> {
        let given =
            self.executable.filter(|executable| executable.binary.path.file_name() == path.file_name());
        let binary =
            given.map(|executable| executable.binary.clone()).or_else(|| self.recorder.binary(path))?;
        (binary.text_address == Some(text_in_file))
            .then(|| Loaded { binary, bias: text_address.wrapping_sub(text_in_file) })
    }

    /// Compares the code on disk with the instructions that ran, and returns warnings.
    fn check_code(&self) -> Result<Vec<String>, ImportError> {
        let (process, mut warnings) = (&self.stream.process, Vec::new());
        let addresses = process.instruction_addresses();
        for module in process.modules() {
            match self.executable.filter(|executable| executable.binary.path == module.binary.path) {
                Some(executable) => executable.verify(module, &addresses)?,
                None if Accessors::of(&module.binary).matches(&addresses, module.bias).is_none() => {
                    let path = module.binary.path.display();
                    warnings
                        .push(format!("{path} has changed since the log was made, so its names are wrong"));
                }
                None => {}
            }
        }
        warnings.extend(self.executable.filter(|_| self.entry_watch.is_some()).map(Executable::not_found));
        Ok(warnings)
    }

    #[inline(always)]
    fn record(&mut self, record: Record) {
        if let (Some(watch), Record::Instruction { address }) = (&mut self.entry_watch, &record)
            && let Some((bias, executable)) = watch.see(*address).zip(self.executable)
        {
            self.load(executable.at(bias));
        }
        self.stream.take(record, &mut self.recorder);
    }

    fn message(&mut self, message: Message) {
        match message {
            Message::ReadingSymbols(path) => self.file_being_loaded = Some(path.into()),
            Message::TextLoaded { in_file, address } => {
                let module =
                    self.file_being_loaded.take().and_then(|path| self.module(&path, in_file, address));
                module.into_iter().for_each(|module| self.load(module));
            }
            other => {
                let process = self.stream.process.id();
                self.stream.apply(other, &mut self.recorder);
                if self.stream.process.id() != process && self.entry_watch.is_none() {
                    self.executable = None;
                }
            }
        }
    }
}

pub(super) fn read(input: Input, database: Database, context: &mut Context) -> Result<(), ImportError> {
    let mut lines = input.into_lines();
    let cache = context.run.choose_cache(context.options.cache.clone());
    let mut recorder =
        Recorder::new(cache, context.options.every.map(Into::into), None, symbolize::start(database));
    let program = context.run.command.first().cloned().unwrap_or_default();
    let stream = LogReader::of_file(Process::new(0, None, program, &mut recorder));
    let executable = context.executable.as_ref();
    let entry_watch = executable.map(Executable::entry_watch);
    let mut follower = Follower { stream, recorder, executable, entry_watch, file_being_loaded: None };
    executable.and_then(Executable::at_fixed_address).into_iter().for_each(|module| follower.load(module));

    // Unpacking and parsing take about as long as following, so they have a thread of their own.
    let scanned = std::thread::scope(|scope| {
        let ((batches, queue), lines, warnings) = (sync_channel(8), &mut lines, &mut context.run.warnings);
        let scanner = scope.spawn(move || scan(lines, &batches, warnings));
        for (records, text) in queue {
            records.into_iter().for_each(|record| follower.record(record));
            text.as_deref().and_then(message).into_iter().for_each(|message| follower.message(message));
        }
        scanner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    scanned?;
    follower.stream.flush(&mut follower.recorder);
    if follower.recorder.accesses == 0 {
        return Err(lines.unusable(NO_ACCESSES));
    }
    context.run.warnings.extend(follower.check_code()?);
    let Follower { stream, mut recorder, .. } = follower;
    lines.report_to(&mut context.run);
    recorder.retire(stream.process);
    Ok(recorder.finish(context.run.clone())?)
}
