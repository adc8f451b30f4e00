//! Builds and runs, each of which is kept with its output.

use std::path::PathBuf;
use std::time::Duration;

use stridescope_store::study::{Command, Plan, Point, Purpose, SHORT_OUTPUT_BYTES, clipped};

use super::builds::executable;
use super::{HELPER_COMMAND, Lab, Stop, inputs, needs};
use crate::experiment::{Build, Ending, Job, Outcome, Running, command_line, without_source};

/// How much of each output is stored, unless it is to be compared.
const STORED_BYTES: usize = 64 << 10;
/// How many different outputs of a point a section stores as they were captured, if it compares them.
const WHOLE_OUTPUTS: usize = 3;
const MAX_QUOTED_CHARACTERS: usize = 200;
/// How many times the time limit a run under Valgrind gets.
const VALGRIND_PATIENCE: u32 = 20;

pub(crate) fn slowed_by_valgrind(mut job: Job) -> Job {
    job.time_limit = job.time_limit.map(|limit| limit * VALGRIND_PATIENCE);
    // Valgrind runs one thread at a time, so a thread that spins only wastes its turn.
    job.environment.push(("OMP_WAIT_POLICY", "passive".into()));
    job
}

/// `the run at size 8 exited with status 1: out of memory`.
fn explain(subject: &str, point: &Point, failure: &str, outcome: &Outcome) -> String {
    let (stderr, point) = (without_source(&outcome.stderr.text()), point.to_string());
    let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let said = match outcome.ending {
        Ending::TimedOut(_) => "; raise `timeout` or use a smaller size".into(),
        _ => (lines().find(|line| line.contains("error:")).or(lines().next_back()))
            .map_or(String::new(), |line| format!(": {line:.MAX_QUOTED_CHARACTERS$}")),
    };
    format!("{subject}{}{point} {failure}{said}", if point.is_empty() { "" } else { " at " })
}

impl Lab<'_> {
    /// Whether a timed run's output is one to store whole.
    fn is_to_compare(&mut self, point: &Point, stdout: &str) -> bool {
        if !self.steps[self.current].compares_outputs {
            return false;
        }
        let (stored, checksum) =
            (self.whole_outputs.entry(point.clone()).or_default(), crc32fast::hash(stdout.as_bytes()));
        // The second is stored in any case, to show that the program repeats itself.
        let is_wanted = stored.len() < 2 || (stored.len() < WHOLE_OUTPUTS && !stored.contains(&checksum));
        stored.extend(is_wanted.then_some(checksum));
        is_wanted
    }

    fn log(
        &mut self,
        command: String,
        outcome: &Outcome,
        purpose: Purpose,
        point: &Point,
    ) -> Result<(), Stop> {
        let unquoted = |text: String| if purpose == Purpose::Build { without_source(&text) } else { text };
        let [stdout, stderr] = [outcome.stdout.text(), outcome.stderr.text()].map(unquoted);
        let [stdout_bytes, stderr_bytes] = match purpose {
            Purpose::Check => [usize::MAX; 2],
            Purpose::Timed if !outcome.succeeded() => [STORED_BYTES; 2],
            Purpose::Timed if self.is_to_compare(point, &stdout) => [usize::MAX, SHORT_OUTPUT_BYTES],
            Purpose::Timed => [SHORT_OUTPUT_BYTES; 2],
            _ => [STORED_BYTES; 2],
        };
        let command = Command {
            section: self.section().into(),
            purpose,
            point: point.clone(),
            command,
            failure: outcome.failure(),
            seconds: outcome.wall_seconds,
            cpu_seconds: outcome.cpu_seconds,
            stdout: clipped(stdout, stdout_bytes),
            stderr: clipped(stderr, stderr_bytes),
        };
        self.durations.add(&command);
        self.study.commands.push(command);
        Ok(self.writer.save_commands(&self.study)?)
    }

    /// `None` where the plan has no build. Each section that uses a build lists its command.
    pub(crate) fn build(&mut self, point: &Point) -> Result<Option<Build>, Stop> {
        if self.plan().build.is_some() {
            self.show(&format!("building {}", point.flags.as_deref().unwrap_or_default()));
        }
        let Some((cleaned, build)) = self.builds.at(point)? else { return Ok(None) };
        if self.listed_builds.insert(build.outcome.command.clone()) {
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
    pub(crate) fn program(&mut self, point: &Point) -> Result<(Job, Option<PathBuf>), Stop> {
        let (job, path) = self.unlaunched(point)?;
        Ok((self.builds.launched(job, point)?, path))
    }

    /// The same, for one rank.
    pub(crate) fn unlaunched(&mut self, point: &Point) -> Result<(Job, Option<PathBuf>), Stop> {
        let run = self.plan().run.clone().ok_or_else(|| Stop::Unavailable("no program was given".into()))?;
        let build = self.build(point)?;
        let job = self.builds.job(&run, build.as_ref(), point)?;
        let path = executable(&job, build.as_ref());
        Ok((job, path))
    }

    pub(crate) fn job(&mut self, point: &Point) -> Result<Job, Stop> {
        match self.timed_out.iter().find(|(slow, _)| slow == point) {
            Some((_, reason)) => Err(Stop::Failed(reason.clone())),
            None => Ok(self.program(point)?.0),
        }
    }

    /// The reference point with more flags, for a tool that needs its own build.
    pub(crate) fn with_flags(&self, more: &str) -> Result<Point, Stop> {
        needs(self.builds.uses("flags"), "a configuration with {flags} in its `build`")?;
        let point = self.plan().reference();
        let flags = format!("{} {more}", point.flags.as_deref().unwrap_or_default());
        Ok(Point { flags: Some(flags.trim().into()), ..point })
    }

    /// Runs a job that must succeed. `subject` names it in the progress line and in a failure.
    pub(crate) fn run_watched(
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
        let (settings, command) = (job.assignments().join(" "), &outcome.command);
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

    pub(crate) fn run(&mut self, purpose: Purpose, point: &Point) -> Result<Outcome, Stop> {
        let job = self.job(point)?;
        let named = inputs::named_by(&job);
        let outcome = self.run_watched("the run", (&job, purpose, point), &mut |_| {})?;
        let mut has_changed = false;
        for (path, known) in named {
            // What is older than the study was not written by one of its builds.
            has_changed |= match inputs::is_unchanged(&path, &known) && inputs::is_older(&path, self.began) {
                true => self.study.inputs.insert(path, known).is_none(),
                false => self.study.inputs.remove(&path).is_some(),
            };
        }
        if has_changed {
            self.writer.save(&self.study)?;
        }
        Ok(outcome)
    }

    /// Runs the program under a tool.
    pub(crate) fn run_tool(&mut self, subject: &str, job: &Job, point: &Point) -> Result<Outcome, Stop> {
        self.run_watched(subject, (job, Purpose::Tool, point), &mut |_| {})
    }

    /// Runs a tool as the point's ranks, and returns what they printed.
    pub(crate) fn launch(&mut self, subject: &str, job: Job, point: &Point) -> Result<String, Stop> {
        let job = self.builds.launched(self.builds.placed(job, point), point)?;
        Ok(self.run_tool(subject, &job, point)?.stdout.text())
    }

    /// Runs a tool that does not start the program, and returns all that it printed.
    pub(crate) fn ask<S: AsRef<str>>(&mut self, words: &[S]) -> Result<String, Stop> {
        let mut job = Job::new(words.iter().map(AsRef::as_ref));
        (job.folder, job.output_bytes) = (Some(self.plan().folder.clone()), 1 << 30);
        job.time_limit = Some(Duration::from_secs_f64(self.plan().timeout.max(Plan::default().timeout)));
        job.environment.push(("LC_ALL", "C".into()));
        let subject = stridescope_store::facts::file_name(words[0].as_ref());
        Ok(self.run_tool(subject, &job, &Point::default())?.stdout.text())
    }

    /// The largest resident set of any of the program's processes.
    pub(crate) fn peak_bytes(&mut self, point: &Point) -> Result<u64, Stop> {
        let job = self.job(point)?.under(self.stridescope(&[HELPER_COMMAND, "peak"]));
        let printed = self.run_tool("the run", &job, point)?.stdout.text();
        printed.trim().parse().map_err(|_| Stop::Failed("the peak memory could not be read".into()))
    }
}
