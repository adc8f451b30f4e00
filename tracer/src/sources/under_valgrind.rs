//! The two sources that record every access: the probe and lackey.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use stridescope_store::facts::{Phase, Run};
use stridescope_store::scratch::Scratch;

use super::follow::follow;
use super::valgrind::Valgrind;
use super::valgrind_log::Log;
use super::{Request, Source, lackey, probe};
use crate::pass::{Recorder, Schedule};
use crate::{Backend, TraceError, Traced};

pub(crate) struct UnderValgrind {
    pub(crate) valgrind: Valgrind,
    /// The compiled probe's folder, or `None` for lackey.
    pub(crate) probe_folder: Option<PathBuf>,
}

impl Source for UnderValgrind {
    fn keeps_native_speed(&self) -> bool {
        false
    }

    /// Lackey cannot stop tracing, but its calls can be counted.
    fn records_phase(&self, phase: &Phase) -> bool {
        self.probe_folder.is_some() || !phase.is_timed()
    }

    fn record(&self, request: Request) -> Result<Traced, TraceError> {
        let Request { options, program, writer, progress } = request;
        let Self { valgrind, probe_folder } = self;
        let mut run = options.run(if probe_folder.is_some() { Backend::Probe } else { Backend::Lackey });
        let is_partial = run.is_partial();
        let cache = run.choose_cache(options.cache.clone());
        let mut recorder =
            Recorder::new(cache, options.every.map(Into::into), options.function.as_deref(), writer);
        recorder.schedule = Schedule::new(options.phase, options.function.is_some());

        let mut launch = |program: &OsStr, recorder: &mut Recorder| {
            let (mut command, reader) = match probe_folder {
                Some(folder) => probe::prepare(valgrind, folder, is_partial)?,
                None => lackey::prepare(valgrind)?,
            };
            command.arg("--").arg(program).args(&options.command[1..]).envs(options.environment.clone());
            follow(command, reader, recorder, &mut run, progress)
        };
        let log = match launch(&options.command[0], &mut recorder) {
            Ok(log) if log.rejected_debug_info && !recorder.has_run => {
                retry_without_dwarf(program, &mut recorder, launch).unwrap_or(Ok(log))
            }
            first => first,
        };

        recorder.schedule.complete(&mut run, recorder.accesses);
        let failure = log.and_then(|log| judge(&log, &recorder, &mut run));
        let traced = Traced::new(&run, recorder.accesses);
        if let Err(error) = &failure {
            run.complete = false;
            run.warnings.push(error.to_string());
        }
        recorder.finish(run)?;
        failure.map(|()| traced)
    }
}

/// Older Valgrinds give up on clang's DWARF 5 before the program starts, so a second start does no harm.
fn retry_without_dwarf(
    program: &Path,
    recorder: &mut Recorder,
    mut launch: impl FnMut(&OsStr, &mut Recorder) -> Result<Log, TraceError>,
) -> Option<Result<Log, TraceError>> {
    let folder = Scratch::new().ok()?;
    let copy = lackey::copy_without_dwarf(program, folder.path())?;
    recorder.substitute = Some((copy.clone(), program.canonicalize().ok()?));
    Some(launch(copy.as_os_str(), recorder))
}

/// Tells the failures of tracing from the program's own.
fn judge(log: &Log, recorder: &Recorder, run: &mut Run) -> Result<(), TraceError> {
    let failed = |message: String| Err(TraceError::Valgrind(message));
    run.warnings.extend(log.differences());
    if let Some(message) = log.unsupported_instruction() {
        // A program that survives it may only have been testing for the instruction.
        if run.exit_code != Some(0) {
            return failed(message);
        }
        run.warnings.push(message);
    }
    if log.rejected_debug_info {
        return failed("this Valgrind's lackey cannot read the program's debug information; use --backend probe, or build with -gdwarf-4".into());
    }
    if let Some(message) = log.failure().filter(|_| !run.complete) {
        return failed(message);
    }
    run.warnings.extend(log.refused_program());
    match (&run.function, run.exit_code) {
        _ if recorder.accesses > 0 => Ok(()),
        (pattern, _) if let Some(error) = recorder.schedule.failure(pattern.as_deref()) && recorder.has_run => Err(error),
        (Some(pattern), _) if recorder.has_run => Err(TraceError::NoMatch(pattern.clone())),
        (_, Some(126 | 127)) => Err(TraceError::cannot_start()),
        _ if let Some(signal @ (SIGHUP | SIGINT | SIGQUIT | SIGKILL | SIGTERM)) = run.signal => Err(TraceError::StoppedEarly(signal)),
        (_, None) => failed("the program crashed before it began, so nothing was recorded; check that it runs without stridescope".into()),
        _ => failed("Valgrind could not start the program, for the reason above; it needs a 64-bit x86 program whose static arrays total about 1 GiB at most; --backend native has no such limit".into()),
    }
}
