//! `--measure`: a second, native run, whose real times join a finished trace.

mod input;
mod join;

use std::path::Path;

use input::Input;
pub use join::{UNTIMED, join_times, leave_untimed};
use stridescope_store::scratch::Scratch;
use stridescope_store::{Database, Output, TraceFile, WriteError};

use crate::sources::{Request, native};
use crate::{Progress, TraceError, TraceOptions, launch, signals, symbolize};

pub(crate) struct SecondRun {
    input: std::io::Result<Input>,
}

impl SecondRun {
    /// Before the first run.
    pub(crate) fn prepare() -> Self {
        Self { input: Input::prepare() }
    }

    fn run(self, options: &TraceOptions, program: &Path, output: &Path) -> Result<(), TraceError> {
        let input = self
            .input
            .and_then(|own| own.again())
            .map_err(TraceError::system("repeat its standard input"))?;
        let (function, phase) = (options.function.clone(), options.phase);
        let options = &TraceOptions { function, phase, ..TraceOptions::new(options.command.clone()) };
        let writer = symbolize::start(Database::create(Output::claim(output)?)?);
        let request = Request { options, program, writer, progress: &mut |_| {} };
        native::record(request, Some(input)).map(drop)
    }

    /// Whatever goes wrong with the second run becomes a warning in the trace.
    pub(crate) fn measure(
        self,
        options: &TraceOptions,
        program: &Path,
        path: &Path,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(), WriteError> {
        let Ok(first) = TraceFile::open(path).map(|file| file.facts().run.clone()) else { return Ok(()) };
        if first.timer.is_some() {
            return Ok(());
        }
        if !first.complete || signals::is_interrupted() {
            return leave_untimed(path, "--measure does not repeat a run that was cut short");
        }
        if first.launch.as_ref().is_some_and(launch::has_company) {
            return leave_untimed(
                path,
                "a launcher's ranks cannot start twice; `study` or --backend native times them",
            );
        }
        // Another run must not replace the trace meanwhile.
        let claim = Output::claim(path)?;
        progress(Progress::Stage("timing a second, native run"));
        let timed = Scratch::new()
            .map_err(TraceError::system("make a temporary folder"))
            .and_then(|folder| self.run(options, program, &folder.path().join("timed.db")).map(|()| folder));
        drop(claim);
        match timed {
            Ok(folder) => join_times(path, &folder.path().join("timed.db")),
            Err(error) => leave_untimed(path, &format!("the native run failed: {error}")),
        }
    }
}
