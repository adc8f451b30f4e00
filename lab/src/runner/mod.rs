//! What every section measures with: it builds, runs, keeps each command, and reports progress.

mod builds;
mod forecast;
mod inputs;
mod placeholders;
mod running;
mod stop;
mod sweep;
mod traced;

use std::path::Path;
use std::time::{Instant, SystemTime};

use builds::{Builds, executable};
pub(crate) use builds::{checked_folder, checksum, peak_bytes};
pub(crate) use forecast::Cost;
use forecast::Durations;
pub(crate) use inputs::{files_in, loaded_libraries};
pub(crate) use placeholders::PLACEHOLDERS;
pub use placeholders::plan_for_program;
pub(crate) use running::slowed_by_valgrind;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
pub use stop::StudyError;
pub(crate) use stop::{Stop, attempt, mpi_compiler, needs, require};
use stridescope_store::study::{Measured, Plan, Point, Purpose, Status, Study, StudyWriter};

use crate::experiment::Job;

/// The hidden command of the executable that calls `study::help`.
pub const HELPER_COMMAND: &str = "study-helper";
/// Its task that puts the user's own build back.
pub const GUARD_TASK: &str = "guard";

#[derive(Debug, Clone, Copy)]
pub enum StudyProgress<'a> {
    /// Before each command, and several times a second while it runs.
    Working {
        section: &'a str,
        /// From 1, among `sections`.
        number: usize,
        sections: usize,
        activity: &'a str,
        /// Of the whole study; unknown until the program has run once.
        seconds_left: Option<f64>,
    },
    Finished(&'a Measured),
    Notice(&'a str),
}

/// A section as the study's loop sees it. The trait `Section` describes the fields.
pub(crate) struct Step {
    pub name: &'static str,
    pub needs_program: bool,
    pub compares_outputs: bool,
    pub stores_trace: bool,
    pub cost: fn(&Plan) -> Cost,
    pub measure: fn(&mut Lab) -> Result<(), StudyError>,
}

pub(crate) fn processors() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}

pub(crate) struct Lab<'a> {
    pub study: Study,
    pub builds: Builds,
    pub writer: StudyWriter,
    /// Several sections rank by the profile, which is taken once.
    pub sampled: Option<Option<stridescope_store::study::profile::Profile>>,
    scratch: &'a Path,
    stridescope: &'a Path,
    progress: &'a mut dyn FnMut(StudyProgress),
    steps: Vec<&'static Step>,
    current: usize,
    began: SystemTime,
    section_started: Instant,
    /// A sweep knows better than the section's cost when it will end.
    sweep_ends: Option<Instant>,
    /// The points at which a plain run was too slow, and is not waited for again.
    timed_out: Vec<(Point, String)>,
    durations: Durations,
    /// The build commands that this section has listed.
    listed_builds: FxHashSet<String>,
    /// The checksums of the outputs that this section has stored whole.
    whole_outputs: FxHashMap<Point, Vec<u32>>,
}

impl<'a> Lab<'a> {
    pub(crate) fn new(
        study: Study,
        steps: &'static [Step],
        writer: StudyWriter,
        scratch: &'a Path,
        stridescope: &'a Path,
        progress: &'a mut dyn FnMut(StudyProgress),
    ) -> Self {
        let guard = [&stridescope.to_string_lossy(), HELPER_COMMAND, GUARD_TASK].map(String::from);
        Self {
            builds: Builds::new(&study.plan, scratch, &guard),
            steps: steps.iter().filter(|section| study.plan.includes(section.name)).collect(),
            study,
            writer,
            sampled: None,
            scratch,
            stridescope,
            progress,
            current: 0,
            began: SystemTime::now(),
            section_started: Instant::now(),
            sweep_ends: None,
            timed_out: Vec::new(),
            durations: Durations::default(),
            listed_builds: FxHashSet::default(),
            whole_outputs: FxHashMap::default(),
        }
    }

    /// Builds the program, and takes over an unfinished study of the very same one.
    pub(crate) fn begin(&mut self, unfinished: Option<Study>) -> Result<(), StudyError> {
        let point = self.plan().reference();
        let needs_program = self.steps.iter().any(|step| step.needs_program);
        if let Some(run) = self.plan().run.clone().filter(|_| needs_program) {
            self.show("building");
            let path = self.builds.at(&point).and_then(|built| {
                let build = built.as_ref().map(|(_, build)| build);
                Ok(executable(&self.builds.job(&run, build, &point)?, build))
            });
            match path {
                Err(Stop::Error(error)) => return Err(error),
                Ok(Some(path)) => {
                    self.study.checksum = checksum(&path);
                    let ldd = self.builds.placed(Job::new(["ldd", &path.to_string_lossy()]), &point).run()?;
                    let listing = ldd.stdout.text();
                    let files = loaded_libraries(&listing, &self.plan().folder).filter_map(|(_, file)| file);
                    self.study.inputs = inputs::fingerprinted(files);
                }
                _ => {}
            }
        }
        let Some(mut earlier) = unfinished else { return Ok(()) };
        let changed = earlier.inputs.iter().find(|(path, known)| !inputs::is_unchanged(path, known));
        let changed = changed.map(|(path, _)| path.clone());
        let changed = changed.or((earlier.checksum != self.study.checksum).then(|| "the program".into()));
        let notice = if let Some(what) = changed {
            format!("{what} has changed since the interrupted study, so this one starts again")
        } else {
            // Only the study's own tables are carried over, so a trace is taken again.
            let traced = self.steps.iter().find(|step| step.stores_trace).map(|step| step.name);
            earlier.sections.retain(|section| Some(&*section.name) != traced);
            earlier.commands.iter().for_each(|command| self.durations.add(command));
            let (done, all) = (earlier.sections.len(), self.steps.len());
            self.study = earlier;
            format!("resuming the interrupted study: {done} of {all} sections are done")
        };
        (self.progress)(StudyProgress::Notice(&notice));
        Ok(())
    }

    pub(crate) fn measure_all(mut self) -> Result<Study, StudyError> {
        for (index, section) in self.steps.clone().into_iter().enumerate() {
            if self.study.section(section.name).is_some() {
                continue;
            }
            (self.current, self.section_started, self.sweep_ends) = (index, Instant::now(), None);
            let builds = self.study.commands_of(section.name).filter(|each| each.purpose == Purpose::Build);
            self.listed_builds = builds.map(|build| build.command.clone()).collect();
            self.whole_outputs.clear();
            (section.measure)(&mut self)?;
        }
        if let Some(warning) = self.builds.guard.restore() {
            (self.progress)(StudyProgress::Notice(&warning));
        }
        self.study.complete = true;
        self.writer.save(&self.study)?;
        Ok(self.study)
    }

    pub(crate) fn finish_section(
        &mut self,
        ending: Result<(), Stop>,
        data: &impl Serialize,
    ) -> Result<(), StudyError> {
        let (status, reason) = match ending {
            Ok(()) => (Status::Ok, None),
            Err(Stop::Unavailable(reason)) => (Status::Unavailable, Some(reason)),
            Err(Stop::Failed(reason)) => (Status::Failed, Some(reason)),
            Err(Stop::Error(error)) => return Err(error),
        };
        let reason = reason.map(|reason| self.plan().secrets().mask_output(&reason));
        let data = serde_json::to_value(data).unwrap_or_default();
        let measured = Measured { name: self.section().into(), status, reason, data };
        (self.progress)(StudyProgress::Finished(&measured));
        self.study.sections.push(measured);
        Ok(self.writer.save(&self.study)?)
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.study.plan
    }

    fn section(&self) -> &'static str {
        self.steps.get(self.current).map_or("", |section| section.name)
    }

    /// An absolute path that is removed when the study ends.
    pub(crate) fn scratch(&self, name: &str) -> String {
        self.scratch.join(name).to_string_lossy().into()
    }

    pub(crate) fn write_scratch(&self, name: &str, text: &str) -> Result<String, Stop> {
        let path = self.scratch(name);
        std::fs::write(&path, text).map_err(|error| Stop::Failed(format!("cannot write {path}: {error}")))?;
        Ok(path)
    }

    /// An empty folder for a tool's files.
    pub(crate) fn scratch_folder(&self, name: &str) -> Result<String, Stop> {
        let folder = self.scratch(name);
        _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir(&folder)
            .map_err(|error| Stop::Failed(format!("cannot make {folder}: {error}")))?;
        Ok(folder)
    }

    /// The words that start one of stridescope's own commands.
    pub(crate) fn stridescope(&self, arguments: &[&str]) -> Vec<String> {
        let program = self.stridescope.to_string_lossy();
        [&*program].iter().chain(arguments).map(|word| (*word).to_owned()).collect()
    }

    fn seconds_left(&self) -> Option<f64> {
        let reference = self.plan().reference();
        let cost = |section: &&Step| (section.cost)(self.plan()).in_seconds(&self.durations, &reference);
        let this = match self.sweep_ends {
            Some(end) => end.saturating_duration_since(Instant::now()).as_secs_f64(),
            None => {
                (cost(self.steps.get(self.current)?)? - self.section_started.elapsed().as_secs_f64()).max(0.0)
            }
        };
        Some(this + self.steps[self.current + 1..].iter().map(cost).sum::<Option<f64>>()?)
    }

    fn show(&mut self, activity: &str) {
        let (section, seconds_left) = (self.section(), self.seconds_left());
        let (number, sections) = (self.current + 1, self.steps.len());
        (self.progress)(StudyProgress::Working { section, number, sections, activity, seconds_left });
    }
}
