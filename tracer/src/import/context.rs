//! What every format's reader shares: the options, the run's facts, and the way to the database.

use rustc_hash::FxHashSet;

use super::executable::Executable;
use super::{ImportError, ImportOptions};
use crate::facts::Run;
use crate::pass::sampled::{Access, SampleOptions, SampleRecorder};
use crate::store::Database;

/// Each thread's simulated caches take up to about a megabyte.
const MAX_THREADS: usize = 1024;

pub(super) struct Context<'o> {
    pub(super) options: &'o ImportOptions,
    pub(super) executable: Option<Executable>,
    pub(super) run: Run,
    threads: FxHashSet<(u32, Option<u32>)>,
}

impl<'o> Context<'o> {
    pub(super) fn new(options: &'o ImportOptions) -> Result<Self, ImportError> {
        let executable = options.executable.as_deref().map(Executable::open).transpose()?;
        let command = options.executable.iter().map(|path| path.display().to_string()).collect();
        let run = Run { command, complete: true, ..Run::default() };
        Ok(Self { options, executable, run, threads: FxHashSet::default() })
    }

    /// For a file of every access.
    pub(super) fn with_cache(&mut self) -> SampleOptions {
        let cache = self.run.choose_cache(self.options.cache.clone());
        SampleOptions { every: self.options.every.map(Into::into), cache: Some(cache), is_verbatim: false }
    }

    /// For a file of samples, all of which are worth keeping.
    pub(super) fn without_cache(&mut self) -> SampleOptions {
        if self.options.cache.is_some() {
            self.run.warnings.push("--cache is unused: misses cannot be simulated from samples".into());
        }
        SampleOptions { every: Some(self.options.every.map_or(1, Into::into)), ..SampleOptions::default() }
    }

    /// Records an access of a file of every access.
    #[inline]
    pub(super) fn simulate(&mut self, access: Access, recorder: &mut SampleRecorder) {
        if self.threads.len() <= MAX_THREADS && self.threads.insert((access.pid, access.thread)) {
            if self.threads.len() > MAX_THREADS {
                recorder.forget_misses();
                self.run
                    .warnings
                    .push(format!("misses are left out: the file has over {MAX_THREADS} threads"));
            }
            if let Some(module) = self.executable.as_ref().and_then(Executable::at_fixed_address) {
                recorder.load(access.pid, module);
            }
        }
        recorder.record(access);
    }

    /// Stores what `read` records, or nothing if it fails.
    pub(super) fn record(
        &mut self,
        database: Database,
        options: SampleOptions,
        read: impl FnOnce(&mut Self, &mut SampleRecorder) -> Result<(), ImportError>,
    ) -> Result<(), ImportError> {
        let mut recorder = SampleRecorder::new(database, options);
        match read(self, &mut recorder).and_then(|()| self.name_code(&mut recorder)) {
            Ok(()) => Ok(recorder.finish(self.run.clone())?),
            Err(error) => {
                recorder.abandon();
                Err(error)
            }
        }
    }

    /// Finds the program among the instruction addresses, where the file does not say where it was loaded.
    fn name_code(&mut self, recorder: &mut SampleRecorder) -> Result<(), ImportError> {
        let Some(executable) = &self.executable else { return Ok(()) };
        let mut is_found = false;
        for process in recorder.processes() {
            let addresses = process.instruction_addresses(&executable.binary.file_name());
            if let Some(module) = process.module_of(&executable.binary.path) {
                executable.verify(module, &addresses)?;
            } else if let Some(module) = executable.locate(&addresses) {
                process.adopt(module);
            } else {
                continue;
            }
            is_found = true;
        }
        self.run.warnings.extend((!is_found).then(|| executable.not_found()));
        Ok(())
    }
}
