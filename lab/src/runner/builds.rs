//! The program under study: its builds, its file, and the jobs that run it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::unistd::{AccessFlags, access};
use stridescope_store::study::{Plan, Point};
use stridescope_tracer::find_program;

use super::placeholders::{PLACEHOLDERS, with_values};
use super::stop::{Stop, StudyError};
use crate::experiment::{
    Build, Guard, Job, Outcome, Setting, Template, Value, command_line, end_with_parent, is_lone_compiler,
};

/// The plan's folder as an absolute path. A program named on the command line must exist.
pub(crate) fn checked_folder(plan: &Plan) -> Result<PathBuf, StudyError> {
    let words = plan.run.as_deref().filter(|_| plan.configuration.is_none()).and_then(shlex::split);
    if let Some(program) = words.iter().flatten().next() {
        find_program(program.as_ref()).map_err(|error| StudyError::Configuration(error.to_string()))?;
    }
    let folder =
        Path::new(".").join(&plan.folder).canonicalize().ok().filter(|folder| folder.to_str().is_some());
    folder.ok_or_else(|| {
        StudyError::Configuration("this folder is gone, or its name is not UTF-8; use another".into())
    })
}

fn template(text: &str) -> Result<Template, Stop> {
    Template::parse(text, &PLACEHOLDERS).map_err(|error| Stop::Failed(error.to_string()))
}

pub(crate) struct Builds {
    pub setting: Setting,
    pub guard: Guard,
    scratch: PathBuf,
    build: Option<String>,
    clean: Option<String>,
    launcher: Option<String>,
    /// Each under its [`Builds::key`], with the command that cleaned before it.
    done: Vec<(String, Option<Outcome>, Build)>,
}

impl Builds {
    /// `guard` is the command that starts a [`Guard`]'s helper.
    pub(crate) fn new(plan: &Plan, scratch: &Path, guard: &[String]) -> Self {
        // A lone compiler can take the flags of gprof and of the vectorizer's report at its end.
        let takes_more = |build: &str| is_lone_compiler(build) && !build.contains("{flags}");
        let build =
            plan.build.clone().map(|build| if takes_more(&build) { build + " {flags}" } else { build });
        let steps = plan.clean.iter().chain(&build).cloned().collect::<Vec<_>>().join("\n");
        let guard = build.as_ref().map(|_| Guard::start(guard, &steps, &plan.folder, scratch));
        Self {
            setting: Setting::new(&plan.folder, Duration::from_secs_f64(plan.timeout)),
            guard: guard.unwrap_or_default(),
            scratch: scratch.into(),
            build,
            clean: plan.clean.clone(),
            launcher: plan.launcher.clone(),
            done: Vec::new(),
        }
    }

    pub(crate) fn uses(&self, name: &str) -> bool {
        self.build.iter().flat_map(|text| template(text).ok()).any(|template| template.uses(name))
    }

    /// Whether each build replaces the one before.
    pub(crate) fn is_in_place(&self) -> bool {
        self.build.is_some() && !self.uses("exe") && !self.uses("dir")
    }

    /// Equal for points that share a build.
    pub(crate) fn key(&self, point: &Point) -> String {
        let fill = |values: &[(&str, Value)]| {
            let values = [values, &[("exe", Value::Word("")), ("dir", Value::Word(""))]].concat();
            template(self.build.as_ref()?).ok()?.fill(&values).ok()
        };
        with_values(point, fill).unwrap_or_default()
    }

    /// The point's build, made now if need be, after the command that cleaned for it.
    pub(crate) fn at(&mut self, point: &Point) -> Result<Option<(Option<Outcome>, Build)>, Stop> {
        let (Some(build), key) = (&self.build, self.key(point)) else { return Ok(None) };
        if !self.done.iter().any(|(done, ..)| *done == key) {
            if self.is_in_place() {
                self.done.clear();
            }
            let folder = self.scratch.join(format!("build-{}", self.done.len() + 1));
            let mut run = |text: &str| -> Result<Build, Stop> {
                let template = template(text)?;
                let run = |values: &[(&str, Value)]| Build::run(&template, values, &self.setting, &folder);
                Ok(self.guard.during(|| with_values(point, run))?)
            };
            // `make clean` may well fail where there is nothing to remove, so only the build is judged.
            let cleaned = self.clean.as_deref().map(&mut run).transpose()?.map(|cleaned| cleaned.outcome);
            let built = run(build)?;
            self.done.push((key.clone(), cleaned, built));
        }
        let found = self.done.iter().find(|(done, ..)| *done == key);
        Ok(found.map(|(_, cleaned, build)| (cleaned.clone(), build.clone())))
    }

    pub(crate) fn job(&self, run: &str, build: Option<&Build>, point: &Point) -> Result<Job, Stop> {
        let template = template(run)?;
        let job = with_values(point, |values| match build {
            Some(build) => build.job(&template, values),
            None => {
                let scratch = self.scratch.to_string_lossy();
                let line = template.fill(&[values, &[("dir", Value::Word(&scratch))]].concat());
                line.map(|line| Job::shell(&line)).map_err(|error| error.to_string())
            }
        });
        Ok(self.placed(job.map_err(Stop::Failed)?, point))
    }

    /// The job under the launcher, if there is one. The launcher is a shell command too.
    pub(crate) fn launched(&self, job: Job, point: &Point) -> Result<Job, Stop> {
        let Some(launcher) = &self.launcher else { return Ok(job) };
        let launcher = template(launcher)?;
        let line = with_values(point, |values| launcher.fill(values))
            .map_err(|error| Stop::Failed(error.to_string()))?;
        Ok(Job { words: Job::shell(&format!("{line} {}", command_line(&job.words))).words, ..job })
    }

    /// The job with the study's folder, time limit and thread count.
    pub(crate) fn placed(&self, mut job: Job, point: &Point) -> Job {
        job.environment.extend(point.threads.map(|count| ("OMP_NUM_THREADS", count.to_string())));
        self.setting.place(job)
    }
}

/// The file that a job runs: the build's, or the first runnable path in the command, or its first word.
pub(crate) fn executable(job: &Job, build: Option<&Build>) -> Option<PathBuf> {
    let words = shlex::split(&job.command()).unwrap_or_default();
    let folder = job.folder.clone().unwrap_or_default();
    let paths = words.iter().filter(|word| word.contains('/')).map(|word| folder.join(word));
    let on_path = words.first().and_then(|word| find_program(word.as_ref()).ok());
    let mut candidates = build.map(|build| build.exe.clone()).into_iter().chain(paths).chain(on_path);
    candidates.find(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok())
}

pub(crate) fn checksum(path: &Path) -> Option<u32> {
    stridescope_program::binary::map_file(path).map(|bytes| crc32fast::hash(&bytes))
}

/// Runs a program and returns its peak memory. The kernel starts a child's count at its parent's memory, so
/// only a small, fresh process can ask.
pub(crate) fn peak_bytes(program: &str, arguments: &[String]) -> Result<String, String> {
    let mut command = std::process::Command::new(program);
    command.args(arguments).stdout(Stdio::null());
    end_with_parent(&mut command);
    let status = command.status().map_err(|error| format!("cannot start {program}: {error}"))?;
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).map_err(|error| error.to_string())?;
    status
        .success()
        .then(|| (usage.max_rss() * 1024).to_string())
        .ok_or_else(|| format!("the program ended with {status}"))
}
