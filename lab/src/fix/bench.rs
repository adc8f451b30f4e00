//! Builds, runs and traces one copy of the project at a time, within the time limit.

use std::path::Path;
use std::time::{Duration, Instant};

use stridescope_analyzer::patch::Patch;
use stridescope_store::TraceFile;
use stridescope_tracer::signals::Interruption;

use super::error::FixError;
use super::results::{MAX_TEXT_BYTES, Results};
use super::workspace::Workspace;
use crate::experiment::{Build, Ending, Job, Outcome, Setting, Template};

const PLACEHOLDERS: [&str; 2] = ["exe", "dir"];

/// Why a step gave no result.
pub(super) enum Stop {
    /// What went wrong, and the log.
    Failed(String, String),
    OutOfTime,
    Fatal(FixError),
}

impl<E: Into<FixError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

pub(super) struct Bench {
    pub(super) workspace: Workspace,
    templates: [Template; 2],
    /// Known after the first build.
    job: Option<Job>,
    started: Instant,
    time_limit: Duration,
    /// For one native run.
    pub(super) run_limit: Duration,
    traces: usize,
}

impl Bench {
    pub(super) fn new(
        project: &Path,
        commands: [&str; 2],
        time_limit: Duration,
        interruption: &Interruption,
    ) -> Result<Self, FixError> {
        let parse = |option, text: &str| {
            Template::parse(text, &PLACEHOLDERS).map_err(|error| FixError::Template(option, error))
        };
        let (started, [build, run]) = (Instant::now(), commands);
        if !parse("--build", build)?.uses("exe") & parse("--run", run)?.uses("exe") {
            return Err(FixError::Refused(
                "--build does not write {exe}; name the program in --run, as in --run ./solver".into(),
            ));
        }
        let workspace = Workspace::new(project, interruption)?;
        if let Some(folder) = workspace.relocation.outer_build(build) {
            return Err(FixError::Refused(format!(
                "the build folder {} lies outside this one and has its absolute path, so it would build the original; give a --build that makes a folder inside",
                folder.display()
            )));
        }
        let [build, run] = commands.map(|own| workspace.relocation.of_text(own));
        let templates = [parse("--build", &build)?, parse("--run", &run)?];
        Ok(Self { workspace, templates, job: None, started, time_limit, run_limit: Duration::MAX, traces: 0 })
    }

    pub(super) fn time_left(&self) -> Duration {
        self.time_limit.saturating_sub(self.started.elapsed())
    }

    fn setting(&self, limit: Duration) -> Result<Setting, Stop> {
        let left = Some(self.time_left()).filter(|own| !own.is_zero()).ok_or(Stop::OutOfTime)?;
        let Workspace { sources, relocation, .. } = &self.workspace;
        let mut setting = Setting::new(sources, left.min(limit));
        // `make` takes `$(PWD)` from here, and cargo may be told to build outside its project.
        setting.environment.push(("PWD", sources.to_string_lossy().into()));
        if let Ok(target) = std::env::var("CARGO_TARGET_DIR") {
            let own = relocation.of_text(&target);
            let is_inside = Path::new(&own).is_relative() || own != target;
            setting.environment.push(("CARGO_TARGET_DIR", if is_inside { own } else { "target".into() }));
        }
        Ok(setting)
    }

    fn failure(&self, subject: &str, cause: Option<String>, outcome: &Outcome) -> Result<(), Stop> {
        let in_project = |text: String| text.replace(&format!("{}/", self.workspace.sources.display()), "");
        match cause {
            Some(_) if matches!(outcome.ending, Ending::TimedOut(_)) && self.time_left().is_zero() => {
                Err(Stop::OutOfTime)
            }
            Some(cause) => Err(Stop::Failed(format!("{subject} {cause}"), in_project(outcome.log()))),
            None => Ok(()),
        }
    }

    pub(super) fn build(&mut self, copy: usize, patch: &Patch) -> Result<(), Stop> {
        self.workspace.enter(copy)?;
        self.workspace.write(patch)?;
        let mut build =
            Build::run(&self.templates[0], &[], &self.setting(Duration::MAX)?, &self.workspace.built)?;
        // The log shows the command as it was typed.
        build.outcome.command = build
            .outcome
            .command
            .split("; ")
            .skip_while(|own| own.starts_with("export "))
            .collect::<Vec<_>>()
            .join("; ");
        self.failure("the build", build.failure.clone(), &build.outcome)?;
        self.job = Some(build.job(&self.templates[1], &[]).map_err(FixError::Refused)?);
        Ok(())
    }

    fn execute(
        &mut self,
        copy: usize,
        launcher: &[String],
        limit: Duration,
    ) -> Result<(Outcome, Results), Stop> {
        self.workspace.enter(copy)?;
        let (setting, job) =
            (self.setting(limit)?, self.job.clone().unwrap_or_else(|| Job::new([""])).under(launcher));
        let job = setting.place(Job {
            output_bytes: MAX_TEXT_BYTES,
            environment: setting.environment.clone(),
            ..job
        });
        let (before, outcome) = (self.workspace.listing()?, job.run()?);
        let Workspace { sources, built, .. } = &self.workspace;
        let after = self.workspace.listing()?;
        let name = |path: &Path| {
            path.strip_prefix(sources).or(path.strip_prefix(built)).unwrap_or(path).display().to_string()
        };
        let written = after.keys().filter(|own| before.get(*own) != after.get(*own));
        let results = Results::of(&outcome, written.map(|own| (format!("the file {}", name(own)), &**own)));
        self.workspace.undo(&before, &after);
        Ok((outcome, results))
    }

    pub(super) fn run(&mut self, copy: usize) -> Result<Results, Stop> {
        let (outcome, results) = self.execute(copy, &[], self.run_limit)?;
        self.failure("the run", outcome.failure(), &outcome).map(|()| results)
    }

    /// `tracer` is the command up to but without `-o FILE -- PROGRAM`.
    pub(super) fn trace(
        &mut self,
        copy: usize,
        tracer: &[String],
        limit: Duration,
    ) -> Result<TraceFile, Stop> {
        self.traces += 1;
        let path = self.workspace.file(&format!("trace-{}.db", self.traces));
        let launcher =
            [tracer, &["-o".into(), path.to_string_lossy().replace('%', "%%"), "--".into()]].concat();
        let (outcome, _) = self.execute(copy, &launcher, limit)?;
        self.failure("the traced run", outcome.failure(), &outcome)?;
        TraceFile::open(&path).map_err(|error| Stop::Failed(error.to_string(), outcome.log()))
    }
}
