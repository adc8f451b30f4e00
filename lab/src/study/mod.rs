//! A performance study: builds, runs and tools, one section after another, stored as they finish.
//!
//! `config` reads a [`Plan`], and `history` is the hidden folder with the past studies.

mod config;
mod history;

use std::path::{Path, PathBuf};

pub use config::{read_plan, write_example};
use history::History;
use nix::sys::utsname::uname;
use stridescope_cache::CacheSpec;
use stridescope_store::study::{DERIVED_SECTIONS, Plan, Study, StudyWriter, timestamp};
use stridescope_store::{Output, TraceFile};
use stridescope_tracer::signals::Interruption;

use crate::experiment::guard_products;
use crate::machine::{self, microbenchmarks};
pub use crate::runner::{GUARD_TASK, HELPER_COMMAND, StudyError, StudyProgress, plan_for_program};
use crate::runner::{Lab, checked_folder, peak_bytes, processors};
use crate::sections::STEPS;

#[derive(Debug, Clone)]
pub struct StudyOptions {
    pub plan: Plan,
    pub output: PathBuf,
    /// Start again, even where the output holds an unfinished study.
    pub restart: bool,
    /// The stridescope executable, which traces and measures in a process of its own.
    pub stridescope: PathBuf,
}

/// Every name that `--only` takes.
pub fn section_names() -> Vec<&'static str> {
    STEPS.iter().map(|section| section.name).chain(DERIVED_SECTIONS).collect()
}

/// The name as `--only` knows it, or what to write instead.
pub fn section_named(name: &str) -> Result<String, String> {
    let (name, known) = (name.trim(), section_names());
    let unknown = || format!("there is no such section; {}", config::cure_for(name, &known));
    known.contains(&name).then(|| name.to_owned()).ok_or_else(unknown)
}

/// Whether any of the plan's sections is about a program, rather than the machine.
pub fn needs_program(plan: &Plan) -> bool {
    STEPS.iter().any(|section| plan.includes(section.name) && section.needs_program)
}

/// The unfinished study in the output, if it had the same plan on this machine.
fn unfinished(output: &Path, fresh: &Study) -> Option<Study> {
    let study = TraceFile::open_any(output).ok()?.study().ok()??;
    (!study.complete && study.plan == fresh.plan.masked() && study.host == fresh.host)
        .then(|| Study { plan: fresh.plan.clone(), ..study })
}

/// Measures the plan's sections and stores them. A section that fails is a result, not an error.
pub fn study(options: &StudyOptions, progress: &mut dyn FnMut(StudyProgress)) -> Result<(), StudyError> {
    let _between_commands = Interruption::catch();
    let mut plan = options.plan.clone();
    plan.folder = checked_folder(&plan)?;
    let writer = StudyWriter::new(Output::claim(&options.output)?);
    let history = History::open(&plan.folder, &options.output)?;
    let mut study = Study {
        plan,
        started: timestamp(),
        host: uname().map(|names| names.nodename().to_string_lossy().into()).unwrap_or_default(),
        processors: processors(),
        cache: CacheSpec::of_host(),
        ..Study::default()
    };
    study.past = history.past(&study);
    let earlier = if options.restart { None } else { unfinished(&options.output, &study) };
    let mut lab = Lab::new(study, STEPS, writer, &history.scratch, &options.stridescope, progress);
    lab.begin(earlier)?;
    let study = lab.measure_all()?;
    if let Err(cause) = history.keep(&study) {
        progress(StudyProgress::Notice(&format!("this study will be missing from later trends: {cause}")));
    }
    Ok(())
}

/// Does a task that needs a process of its own, and returns what that is to print.
pub fn help(words: &[String]) -> Result<String, String> {
    match words {
        [task] if task == "machine" => {
            serde_json::to_string(&microbenchmarks::measure()).map_err(|error| error.to_string())
        }
        [task] if task == machine::TASK => {
            serde_json::to_string(&microbenchmarks::limits()).map_err(|error| error.to_string())
        }
        [task, program, arguments @ ..] if task == "peak" => peak_bytes(program, arguments),
        [task, ours, build, folders @ ..] if task == GUARD_TASK => Ok(guard_products(ours, build, folders)),
        _ => Err("give `machine`, `limits`, `peak PROGRAM ARGS`, or `guard OWN-FOLDER BUILD FOLDERS`".into()),
    }
}
