//! Builds, runs and sweeps, each of which is kept with its output.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Lab, Stop, attempt};
use crate::experiment::{Build, Ending, Job, Outcome, Running, command_line};
use crate::study::forecast::run_seconds;
use crate::study::program::executable;
use crate::study::{Command, HELPER_COMMAND, Plan, Point, Purpose};

/// How much of each output is stored. A check's is compared, so it is kept as it was captured.
const STORED_BYTES: usize = 64 << 10;
const STORED_BYTES_OF_REPEATS: usize = 2 << 10;
const MAX_QUOTED_CHARACTERS: usize = 200;
/// How many times the time limit a run under Valgrind gets.
const VALGRIND_PATIENCE: u32 = 20;

pub(in crate::study) fn slowed_by_valgrind(mut job: Job) -> Job {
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

impl Lab<'_> {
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
