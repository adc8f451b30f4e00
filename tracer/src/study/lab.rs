//! What every section measures with: it builds, runs, keeps each command, and reports progress.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::forecast::run_seconds;
use super::program::{Builds, checksum, executable};
use super::sections::{self, Section};
use super::{
    Command, HELPER_COMMAND, Measured, Plan, Point, Purpose, Status, Study, StudyError, StudyProgress,
};
use crate::doctor::Problem;
use crate::experiment::{Build, Ending, Interrupted, Job, Outcome, Running, command_line};
use crate::store::{StudyWriter, WriteError};

/// How much of each output is stored. A check's is compared, so it is kept as it was captured.
const STORED_BYTES: usize = 64 << 10;
const STORED_BYTES_OF_REPEATS: usize = 2 << 10;
const MAX_QUOTED_CHARACTERS: usize = 200;
/// How many times the time limit a run under Valgrind gets.
const VALGRIND_PATIENCE: u32 = 20;

/// Why a section ends early.
#[derive(Debug)]
pub(super) enum Stop {
    Unavailable(String),
    Failed(String),
    /// This ends the whole study.
    Error(StudyError),
}

impl From<Interrupted> for Stop {
    fn from(cause: Interrupted) -> Self {
        Self::Error(cause.into())
    }
}

impl From<WriteError> for Stop {
    fn from(cause: WriteError) -> Self {
        Self::Error(cause.into())
    }
}

/// For a step that a section can do without: its result or the reason, unless the study must end.
pub(super) fn attempt<T>(result: Result<T, Stop>) -> Result<Result<T, String>, Stop> {
    match result {
        Err(Stop::Unavailable(reason) | Stop::Failed(reason)) => Ok(Err(reason)),
        other => other.map(Ok),
    }
}

/// Takes the packages' names in Debian and in Fedora.
pub(super) fn require(tool: &str, debian: &str, fedora: &str) -> Result<(), Stop> {
    crate::sources::find_program(tool.as_ref()).map(drop).map_err(|_| {
        Stop::Unavailable(
            Problem::needs_packages(&format!("{tool} is not installed"), debian, fedora).to_string(),
        )
    })
}

pub(super) fn slowed_by_valgrind(mut job: Job) -> Job {
    job.time_limit = job.time_limit.map(|limit| limit * VALGRIND_PATIENCE);
    // Valgrind runs one thread at a time, so a thread that spins only wastes its turn.
    job.environment.push(("OMP_WAIT_POLICY".into(), "passive".into()));
    job
}

/// `the run at size 8 exited with status 1: out of memory`.
fn explain(subject: &str, point: &Point, failure: &str, outcome: &Outcome) -> String {
    let (stderr, point) = (outcome.stderr.text(), point.to_string());
    let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let said = match outcome.ending {
        Ending::TimedOut(_) => "; raise `timeout` or use a smaller size".into(),
        _ => (lines().find(|line| line.contains("error:")).or(lines().next_back()))
            .map_or(String::new(), |line| format!(": {line:.MAX_QUOTED_CHARACTERS$}")),
    };
    format!("{subject}{}{point} {failure}{said}", if point.is_empty() { "" } else { " at " })
}

fn clipped(text: String, bytes: usize) -> String {
    if text.len() <= bytes {
        return text;
    }
    let (head, tail) =
        (text.floor_char_boundary(bytes * 3 / 4), text.ceil_char_boundary(text.len() - bytes / 4));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

pub(super) struct Lab<'a> {
    pub study: Study,
    pub builds: Builds,
    pub writer: StudyWriter,
    /// Several sections rank by the profile, which is taken once.
    pub sampled: Option<Option<sections::profile::Profile>>,
    scratch: &'a Path,
    stridescope: &'a Path,
    progress: &'a mut dyn FnMut(StudyProgress),
    sections: Vec<&'static Section>,
    current: usize,
    data: serde_json::Value,
    section_started: Instant,
    /// A sweep knows better than the section's cost when it will end.
    sweep_ends: Option<Instant>,
    /// The points at which a plain run was too slow, and is not waited for again.
    timed_out: Vec<(Point, String)>,
}

impl<'a> Lab<'a> {
    pub fn new(
        study: Study,
        writer: StudyWriter,
        scratch: &'a Path,
        stridescope: &'a Path,
        progress: &'a mut dyn FnMut(StudyProgress),
    ) -> Self {
        Self {
            builds: Builds::new(&study.plan, scratch),
            sections: sections::ALL.iter().filter(|section| study.plan.includes(section.name)).collect(),
            study,
            writer,
            sampled: None,
            scratch,
            stridescope,
            progress,
            current: 0,
            data: serde_json::Value::Null,
            section_started: Instant::now(),
            sweep_ends: None,
            timed_out: Vec::new(),
        }
    }

    /// Builds the program, and takes over an unfinished study of the very same one.
    pub fn begin(&mut self, unfinished: Option<Study>) -> Result<(), StudyError> {
        let point = self.plan().reference();
        if let Some(run) = self.plan().run.clone().filter(|_| super::needs_program(self.plan())) {
            self.show("building");
            let path = self.builds.at(&point).and_then(|built| {
                let build = built.as_ref().map(|(_, build)| build);
                Ok(executable(&self.builds.job(&run, build, &point)?, build))
            });
            match path {
                Err(Stop::Error(error)) => return Err(error),
                path => self.study.checksum = path.ok().flatten().as_deref().and_then(checksum),
            }
        }
        let Some(mut earlier) = unfinished else { return Ok(()) };
        let notice = if earlier.checksum == self.study.checksum {
            // Only the study's own tables are carried over, so a trace is taken again.
            earlier.sections.retain(|section| section.name != sections::memory::SECTION.name);
            self.study = earlier;
            format!(
                "resuming the interrupted study: {} of {} sections are done",
                self.study.sections.len(),
                self.sections.len()
            )
        } else {
            "the program has changed since the interrupted study, so this one starts again".into()
        };
        (self.progress)(StudyProgress::Notice(&notice));
        Ok(())
    }

    pub fn measure_all(mut self) -> Result<Study, StudyError> {
        for (index, section) in self.sections.clone().into_iter().enumerate() {
            if self.study.section(section.name).is_some() {
                continue;
            }
            (self.current, self.section_started, self.sweep_ends) = (index, Instant::now(), None);
            let (status, reason) = match (section.measure)(&mut self) {
                Ok(()) => (Status::Ok, None),
                Err(Stop::Unavailable(reason)) => (Status::Unavailable, Some(reason)),
                Err(Stop::Failed(reason)) => (Status::Failed, Some(reason)),
                Err(Stop::Error(error)) => return Err(error),
            };
            let measured = Measured { name: section.name.into(), status, reason, data: self.data.take() };
            (self.progress)(StudyProgress::Finished(&measured));
            self.study.sections.push(measured);
            self.writer.save(&self.study)?;
        }
        if self.builds.is_in_place() && super::needs_program(self.plan()) {
            // The user's folder is not left with a tool's build.
            _ = self.builds.at(&self.plan().reference());
        }
        self.study.complete = true;
        self.writer.save(&self.study)?;
        Ok(self.study)
    }

    pub fn plan(&self) -> &Plan {
        &self.study.plan
    }

    fn section(&self) -> &'static str {
        self.sections.get(self.current).map_or("", |section| section.name)
    }

    /// Stores the section's data, even if the section goes on to fail.
    pub fn keep(&mut self, data: &impl Serialize) {
        self.data = serde_json::to_value(data).unwrap_or_default();
    }

    /// An absolute path that is removed when the study ends.
    pub fn scratch(&self, name: &str) -> String {
        self.scratch.join(name).to_string_lossy().into()
    }

    /// The words that start one of stridescope's own commands.
    pub fn stridescope(&self, arguments: &[&str]) -> Vec<String> {
        let program = self.stridescope.to_string_lossy();
        [&*program].iter().chain(arguments).map(|word| (*word).to_owned()).collect()
    }

    fn seconds_left(&self) -> Option<f64> {
        let cost = |section: &&Section| (section.cost)(self.plan()).in_seconds(&self.study);
        let this = match self.sweep_ends {
            Some(end) => end.saturating_duration_since(Instant::now()).as_secs_f64(),
            None => (cost(self.sections.get(self.current)?)? - self.section_started.elapsed().as_secs_f64())
                .max(0.0),
        };
        Some(this + self.sections[self.current + 1..].iter().map(cost).sum::<Option<f64>>()?)
    }

    fn show(&mut self, activity: &str) {
        let (section, seconds_left) = (self.section(), self.seconds_left());
        let (number, sections) = (self.current + 1, self.sections.len());
        (self.progress)(StudyProgress::Working { section, number, sections, activity, seconds_left });
    }

    fn log(
        &mut self,
        command: String,
        outcome: &Outcome,
        purpose: Purpose,
        point: &Point,
    ) -> Result<(), Stop> {
        let bytes = match purpose {
            Purpose::Check => usize::MAX,
            Purpose::Timed if outcome.succeeded() => STORED_BYTES_OF_REPEATS,
            _ => STORED_BYTES,
        };
        self.study.commands.push(Command {
            section: self.section().into(),
            purpose,
            point: point.clone(),
            command,
            failure: outcome.failure(),
            seconds: outcome.wall_seconds,
            cpu_seconds: outcome.cpu_seconds(),
            stdout: clipped(outcome.stdout.text(), bytes),
            stderr: clipped(outcome.stderr.text(), bytes),
        });
        Ok(self.writer.save(&self.study)?)
    }

    /// `None` where the plan has no build. Each section that uses a build lists its command.
    pub fn build(&mut self, point: &Point) -> Result<Option<Build>, Stop> {
        if self.plan().build.is_some() {
            self.show(&format!("building {}", point.flags.as_deref().unwrap_or_default()));
        }
        let Some((cleaned, build)) = self.builds.at(point)? else { return Ok(None) };
        if !self.study.commands_of(self.section()).any(|listed| listed.command == build.outcome.command) {
            for outcome in cleaned.iter().chain([&build.outcome]) {
                self.log(outcome.command.clone(), outcome, Purpose::Build, point)?;
            }
        }
        let flags = Point { flags: point.flags.clone(), ..Point::default() };
        match &build.failure {
            Some(failure) => Err(Stop::Failed(explain("the build", &flags, failure, &build.outcome))),
            None => Ok(Some(build)),
        }
    }

    /// The job that runs the program at a point, and the program's file.
    pub fn program(&mut self, point: &Point) -> Result<(Job, Option<PathBuf>), Stop> {
        let (job, path) = self.unlaunched(point)?;
        Ok((self.builds.launched(job, point)?, path))
    }

    /// The same, for one rank.
    pub fn unlaunched(&mut self, point: &Point) -> Result<(Job, Option<PathBuf>), Stop> {
        let run = self.plan().run.clone().ok_or_else(|| Stop::Unavailable("no program was given".into()))?;
        let build = self.build(point)?;
        let job = self.builds.job(&run, build.as_ref(), point)?;
        let path = executable(&job, build.as_ref());
        Ok((job, path))
    }

    pub fn job(&mut self, point: &Point) -> Result<Job, Stop> {
        match self.timed_out.iter().find(|(slow, _)| slow == point) {
            Some((_, reason)) => Err(Stop::Failed(reason.clone())),
            None => Ok(self.program(point)?.0),
        }
    }

    /// The reference point with more flags, for a tool that needs its own build.
    pub fn with_flags(&self, more: &str) -> Result<Point, Stop> {
        if !self.builds.takes_flags() {
            return Err(Stop::Unavailable("it needs a configuration with {flags} in its `build`".into()));
        }
        let point = self.plan().reference();
        let flags = format!("{} {more}", point.flags.as_deref().unwrap_or_default());
        Ok(Point { flags: Some(flags.trim().into()), ..point })
    }

    /// Runs a job that must succeed. `subject` names it in the progress line and in a failure.
    pub fn run_watched(
        &mut self,
        subject: &str,
        (job, purpose, point): (&Job, Purpose, &Point),
        watch: &mut dyn FnMut(Running),
    ) -> Result<Outcome, Stop> {
        let activity = [subject, &point.to_string()].join(" at ");
        let activity = activity.trim_start_matches("the ").trim_end_matches(" at ");
        self.show(activity);
        let mut shown = Duration::ZERO;
        let outcome = job.run_watched(&mut |running| {
            watch(running);
            if running.elapsed > shown + Duration::from_millis(500) {
                shown = running.elapsed;
                self.show(activity);
            }
        })?;
        // Exported, so that the line also holds for a command of several steps.
        let settings = job
            .environment
            .iter()
            .map(|(name, value)| format!("{name}={}", command_line(&[value.to_string_lossy()])));
        let (settings, command) = (settings.collect::<Vec<_>>().join(" "), &outcome.command);
        let command = match command_line(&job.words) == *command {
            _ if settings.is_empty() => command.clone(),
            true => format!("{settings} {command}"),
            false => format!("export {settings}; {command}"),
        };
        self.log(command, &outcome, purpose, point)?;
        let Some(failure) = outcome.failure() else { return Ok(outcome) };
        let reason = explain(subject, point, &failure, &outcome);
        if purpose != Purpose::Tool && matches!(outcome.ending, Ending::TimedOut(_)) {
            self.timed_out.push((point.clone(), reason.clone()));
        }
        Err(Stop::Failed(reason))
    }

    pub fn run(&mut self, purpose: Purpose, point: &Point) -> Result<Outcome, Stop> {
        let job = self.job(point)?;
        self.run_watched("the run", (&job, purpose, point), &mut |_| {})
    }

    /// Runs the program under a tool.
    pub fn run_tool(&mut self, subject: &str, job: &Job, point: &Point) -> Result<Outcome, Stop> {
        self.run_watched(subject, (job, Purpose::Tool, point), &mut |_| {})
    }

    /// Runs a tool that does not start the program, and returns all that it printed.
    pub fn ask<S: AsRef<str>>(&mut self, words: &[S]) -> Result<String, Stop> {
        let mut job = Job::new(words.iter().map(AsRef::as_ref));
        (job.folder, job.output_bytes) = (Some(self.plan().folder.clone()), 1 << 30);
        job.time_limit = Some(Duration::from_secs_f64(self.plan().timeout.max(Plan::default().timeout)));
        job.environment.push(("LC_ALL".into(), "C".into()));
        let subject = crate::facts::file_name(words[0].as_ref());
        Ok(self.run_tool(subject, &job, &Point::default())?.stdout.text())
    }

    /// The largest resident set of any of the program's processes.
    pub fn peak_bytes(&mut self, point: &Point) -> Result<u64, Stop> {
        let job = self.job(point)?.under(self.stridescope(&[HELPER_COMMAND, "peak"]));
        let printed = self.run_tool("the run", &job, point)?.stdout.text();
        printed.trim().parse().map_err(|_| Stop::Failed("the peak memory could not be read".into()))
    }

    /// Times each point until it has `runs` runs. The points take turns, so that a machine whose speed drifts
    /// treats them alike. A point that fails drops out, and fails the section once the others are done.
    pub fn sweep(&mut self, points: &[Point], runs: u32) -> Result<(), Stop> {
        let missing =
            |lab: &Self, point| (runs as usize).saturating_sub(lab.study.timings(lab.section(), point).len());
        let (mut open, mut failure) = (points.iter().collect::<Vec<_>>(), None);
        loop {
            open.retain(|point| missing(self, *point) > 0);
            let Some(first) = open.first() else {
                return failure.map_or(Ok(()), |reason| Err(Stop::Failed(reason)));
            };
            // Where builds replace each other, one is used up before the next is made.
            let is_due = |point: &&&Point| {
                !self.builds.is_in_place() || self.builds.key(point) == self.builds.key(first)
            };
            let due = open.iter().filter(is_due).max_by_key(|point| missing(self, **point));
            let point = *due.unwrap_or(first);
            let left = open
                .iter()
                .map(|point| Some(missing(self, *point) as f64 * run_seconds(&self.study, point)?));
            self.sweep_ends =
                left.sum::<Option<f64>>().map(|left| Instant::now() + Duration::from_secs_f64(left));
            if let Err(reason) = attempt(self.run(Purpose::Timed, point))? {
                open.retain(|other| *other != point);
                failure.get_or_insert(reason);
            }
        }
    }
}
