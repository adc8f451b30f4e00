//! What every format's reader shares: the options, the run's facts, and the way to the database.

use stridescope_store::Database;
use stridescope_store::facts::Run;

use super::executable::Executable;
use super::{ImportError, ImportOptions};
use crate::pass::sampled::{Access, SampleOptions, SampleRecorder};

pub(super) struct Context<'o> {
    pub(super) options: &'o ImportOptions,
    pub(super) executable: Option<Executable>,
    pub(super) run: Run,
    /// Whether any process has had the executable's code.
    has_found_executable: bool,
}

impl<'o> Context<'o> {
    pub(super) fn new(options: &'o ImportOptions) -> Result<Self, ImportError> {
        let executable = options.executable.as_deref().map(Executable::open).transpose()?;
        let command = options.executable.iter().map(|path| path.display().to_string()).collect();
        let run = Run { command, complete: true, ..Run::default() };
        Ok(Self { options, executable, run, has_found_executable: false })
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

    /// Records an access of a file that tells of no mappings.
    #[inline]
    pub(super) fn add(&mut self, access: Access, recorder: &mut SampleRecorder) {
        if let Some(executable) = self.executable.as_ref().filter(|_| !recorder.has_process(access.pid))
            && let Some(module) = executable.at_fixed_address()
        {
            recorder.load(access.pid, module);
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
        let mut recorder = SampleRecorder::new(crate::symbolize::start(database), options);
        read(self, &mut recorder)?;
        self.name_code(&mut recorder)?;
        let unfound = self.executable.as_ref().filter(|_| !self.has_found_executable);
        self.run.warnings.extend(unfound.map(Executable::not_found));
        Ok(recorder.finish(self.run.clone())?)
    }

    /// Finds the program among the instruction addresses, where the file does not say where it was loaded.
    pub(super) fn name_code(&mut self, recorder: &mut SampleRecorder) -> Result<(), ImportError> {
        let Some(executable) = &self.executable else { return Ok(()) };
        for process in recorder.processes() {
            let addresses = process.instruction_addresses(&executable.binary.file_name());
            if let Some(module) = process.module_of(&executable.binary.path) {
                executable.verify(module, &addresses)?;
            } else if let Some(module) = executable.locate(&addresses) {
                process.adopt(module);
            } else {
                continue;
            }
            self.has_found_executable = true;
        }
        Ok(())
    }
}
