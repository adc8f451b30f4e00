//! One trace, from the command line to the finished file.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use stridescope_program::valgrind_support::obstacle_to_valgrind;
use stridescope_store::{Database, Output};

use crate::measure::SecondRun;
use crate::mpi::Wrapper;
use crate::signals::Interruption;
use crate::sources::native::{self, Native, Target};
use crate::sources::perf_mem::PerfMem;
use crate::sources::under_valgrind::UnderValgrind;
use crate::sources::valgrind::{Valgrind, check_unprivileged};
use crate::sources::{Request, Source, probe};
use crate::{Backend, Problem, Progress, TraceError, TraceOptions, Traced, sources, symbolize};

/// The compiled probe's folder, or `None` for lackey.
fn choose_probe(
    backend: Backend,
    valgrind: &Valgrind,
    progress: &mut dyn FnMut(Progress),
) -> Result<Option<PathBuf>, TraceError> {
    if backend == Backend::Lackey {
        return Ok(None);
    }
    match probe::build::ensure_built(valgrind, &mut |notice| progress(Progress::Notice(notice))) {
        Err(problem) if backend == Backend::Auto => {
            progress(Progress::Notice(&format!(
                "using lackey, which is hundreds of times slower, because {problem}"
            )));
            Ok(None)
        }
        built => Ok(Some(built?)),
    }
}

fn takes_native(backend: Backend, program: &Path, progress: &mut dyn FnMut(Progress)) -> bool {
    if backend != Backend::Auto {
        return backend == Backend::Native;
    }
    let missing = || Valgrind::find().err().map(|problem| problem.to_string());
    let Some(reason) = obstacle_to_valgrind(program).or_else(missing) else { return false };
    let notice = "using --backend native, which gives times and strides but no miss counts";
    progress(Progress::Notice(&format!("{notice}, because {reason}")));
    true
}

fn choose(
    options: &TraceOptions,
    program: &Path,
    progress: &mut dyn FnMut(Progress),
) -> Result<Box<dyn Source>, TraceError> {
    if options.backend == Backend::PerfMem || options.event.is_some() {
        return Ok(Box::new(PerfMem::prepare(options, progress)?));
    }
    check_unprivileged(program)?;
    if takes_native(options.backend, program, progress) {
        return Ok(Box::new(Native));
    }
    let valgrind = Valgrind::find()?;
    let probe_folder = choose_probe(options.backend, &valgrind, progress)?;
    Ok(Box::new(UnderValgrind { valgrind, probe_folder }))
}

fn attach(
    pid: u32,
    options: &TraceOptions,
    progress: &mut dyn FnMut(Progress),
) -> Result<Traced, TraceError> {
    if ![Backend::Auto, Backend::Native].contains(&options.backend) {
        let cause = format!(
            "--backend {} cannot join a running process; leave it out, or give the command in place of --pid",
            options.backend.name()
        );
        return Err(Problem { cause, cure: None }.into());
    }
    let target = Target::find(pid)?;
    let options = &TraceOptions { command: target.command.clone(), ..options.clone() };
    let _until_stored = Interruption::catch();
    let writer = symbolize::start_live(Database::create(Output::claim(&options.expanded_output())?)?);
    native::attach(&target, options, writer, progress)
}

/// Runs a program and stores its trace. The program keeps this process's standard input and outputs.
pub fn trace(options: &TraceOptions, progress: &mut dyn FnMut(Progress)) -> Result<Traced, TraceError> {
    if let Some(pid) = options.pid {
        return attach(pid, options, progress);
    }
    let name = options.command.first().map(AsRef::<OsStr>::as_ref).unwrap_or_default();
    let program = sources::find_program(name)?;
    let source = choose(options, &program, progress)?;
    if !options.phase.is_whole() && !source.records_phase(&options.phase) {
        return Err(TraceError::NoPhases);
    }
    if options.measure && options.phase.is_timed() && !source.keeps_native_speed() {
        return Err(TraceError::UnrepeatableWindow);
    }
    let wrapper = options.mpi.then(|| Wrapper::prepare(&options.command)).transpose()?;
    let environment = wrapper.iter().flat_map(|wrapper| wrapper.environment(source.keeps_native_speed()));
    let options = &TraceOptions { environment: environment.collect(), ..options.clone() };
    let (interruption, path) = (Interruption::catch(), options.expanded_output());
    let second_run = options.measure.then(SecondRun::prepare);
    let writer = symbolize::start_live(Database::create(Output::claim(&path)?)?);
    let mut traced = source.record(Request { options, program: &program, writer, progress })?;
    wrapper.map(|wrapper| wrapper.store(&path)).transpose()?;
    if let Some(second_run) = second_run {
        let was_interrupted = interruption.check().is_err();
        second_run.measure(options, &program, &path, progress)?;
        if let (Err(interrupted), false) = (interruption.check(), was_interrupted) {
            (traced.exit_code, traced.is_over) = (interrupted.exit_code(), false);
        }
    }
    Ok(traced)
}
