//! `--measure`: a second, native run, whose real times join a finished trace.

mod join;

use std::io::stdin;
use std::path::Path;

pub use join::{join_times, leave_untimed};
use nix::sys::stat::{SFlag, fstat};
use nix::unistd::{Whence, lseek};
use stridescope_store::scratch::Scratch;
use stridescope_store::{Database, Output, TraceFile, WriteError};

use crate::sources::native::Native;
use crate::sources::{Request, Source};
use crate::{Progress, TraceError, TraceOptions, launch, signals, symbolize};

pub(crate) struct SecondRun {
    /// Where the first run began to read its standard input, if that is a file.
    input_offset: Option<i64>,
}

impl SecondRun {
    /// Before the first run.
    pub(crate) fn prepare() -> Self {
        let is_file =
            fstat(stdin()).is_ok_and(|it| it.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFREG.bits());
        Self { input_offset: lseek(stdin(), 0, Whence::SeekCur).ok().filter(|_| is_file) }
    }

    fn run(&self, options: &TraceOptions, program: &Path, output: &Path) -> Result<(), TraceError> {
        let rereads = self.input_offset.is_some_and(|offset| lseek(stdin(), offset, Whence::SeekSet).is_ok());
        // Samples do not show callers, so the join picks the functions that the trace recorded.
        let options = &TraceOptions::new(options.command.clone());
        let writer = symbolize::start(Database::create(Output::claim(output)?)?);
        let request = Request { options, program, writer, progress: &mut |_| {} };
        Native { rereads_input: Some(rereads) }.record(request).map(drop)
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
        let _claim = Output::claim(path)?;
        progress(Progress::Stage("timing a second, native run"));
        let timed = Scratch::new()
            .map_err(TraceError::system("make a temporary folder"))
            .and_then(|folder| self.run(options, program, &folder.path().join("timed.db")).map(|()| folder));
        match timed {
            Ok(folder) => join_times(path, &folder.path().join("timed.db")),
            Err(error) => leave_untimed(path, &format!("the native run failed: {error}")),
        }
    }
}
