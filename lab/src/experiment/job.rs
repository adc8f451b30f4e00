//! One native run of one command.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use stridescope_tracer::signals::{Interrupted, Interruption};

use super::Captured;
use super::capture::Outputs;
use super::template::{command_line, plain_words};
use super::watchdog::Watchdog;

const TICK: Duration = Duration::from_millis(20);
/// Between asking a job to end, which lets a compiler remove its temporary files, and killing it.
const GRACE: Duration = Duration::from_secs(3);

/// A command, and how to run it. It has no standard input, and a process group of its own, which ends with it.
#[derive(Debug, Clone)]
pub struct Job {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The working directory; without it, this process's.
    pub folder: Option<PathBuf>,
    /// Added to this process's.
    pub environment: Vec<(&'static str, String)>,
    pub time_limit: Option<Duration>,
    /// How much is kept of the start of each output.
    pub output_bytes: usize,
}

/// What a watcher is told, about every 20 ms.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Running {
    /// Also the id of its process group.
    pub pid: u32,
    pub elapsed: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Succeeded,
    /// With another status than 0.
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    /// With the cause.
    NotStarted(String),
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// As one would type it.
    pub command: String,
    pub ending: Ending,
    pub wall_seconds: f64,
    /// User and system time, with that of the children it waited for.
    pub cpu_seconds: f64,
    /// The largest resident set of any one of its processes. The kernel starts the count at the private memory
    /// that this process holds, so free large buffers before a run.
    pub peak_bytes: u64,
    pub stdout: Captured,
    pub stderr: Captured,
}

impl Outcome {
    pub(super) fn not_started(command: String, cause: String) -> Self {
        Self { command, ending: Ending::NotStarted(cause), ..Self::default() }
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Succeeded
    }

    /// What went wrong, to follow a subject: `exited with status 1`.
    pub fn failure(&self) -> Option<String> {
        Some(match &self.ending {
            Ending::Succeeded => return None,
            Ending::Exited(code) => format!("exited with status {code}"),
            Ending::Signalled(number) => match Signal::try_from(*number) {
                Ok(signal) => format!("was killed by {signal}"),
                Err(_) => format!("was killed by signal {number}"),
            },
            Ending::TimedOut(limit) => format!("was stopped at its time limit of {} s", limit.as_secs_f64()),
            Ending::NotStarted(cause) => format!("could not start: {cause}"),
        })
    }

    /// The command, and then both its outputs.
    pub fn log(&self) -> String {
        let parts = [format!("$ {}", self.command), self.stdout.text(), self.stderr.text()];
        let secrets = stridescope_store::secrets::Secrets::of_lines([self.command.as_str()]);
        parts
            .iter()
            .filter(|part| !part.is_empty())
            .map(|part| secrets.mask_output(part.trim_end()) + "\n")
            .collect()
    }
}

impl Job {
    pub fn new<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Self {
        let words = words.into_iter().map(Into::into).collect();
        Self { words, folder: None, environment: Vec::new(), time_limit: None, output_bytes: 1 << 20 }
    }

    /// A shell command. Where it needs no shell it gets none, so that only the program is timed and watched.
    pub fn shell(line: &str) -> Self {
        plain_words(line).map_or_else(|| Self::new(["/bin/sh", "-c", line]), Self::new)
    }

    /// The same job, started by another program such as `perf stat --`.
    pub fn under<S: Into<String>>(&self, launcher: impl IntoIterator<Item = S>) -> Self {
        Self {
            words: launcher.into_iter().map(Into::into).chain(self.words.clone()).collect(),
            ..self.clone()
        }
    }

    /// As one would type it, without the environment.
    pub fn command(&self) -> String {
        match &self.words[..] {
            [shell, flag, line] if shell == "/bin/sh" && flag == "-c" => line.clone(),
            words => command_line(words),
        }
    }

    /// Its environment, each as `NAME=VALUE` for a shell.
    pub(crate) fn assignments(&self) -> Vec<String> {
        self.environment.iter().map(|(name, value)| format!("{name}={}", command_line(&[value]))).collect()
    }

    pub fn run(&self) -> Result<Outcome, Interrupted> {
        self.run_watched(&mut |_| {})
    }

    pub(crate) fn run_watched(&self, watch: &mut dyn FnMut(Running)) -> Result<Outcome, Interrupted> {
        let interruption = Interruption::catch();
        interruption.check()?;
        let outcome = self.supervise(&interruption, watch).unwrap_or_else(|error| {
            let program = self.words.first().map_or("", String::as_str);
            let cause = match (error.kind(), self.folder.as_ref().filter(|folder| !folder.is_dir())) {
                (_, Some(folder)) => format!("there is no folder {}", folder.display()),
                (io::ErrorKind::NotFound, _) => format!("there is no program {program}"),
                _ => format!("{program}: {error}"),
            };
            Outcome::not_started(self.command(), cause)
        });
        interruption.check().map(|()| outcome)
    }

    fn prepared(&self) -> io::Result<Command> {
        let (program, arguments) = self.words.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(arguments).envs(self.environment.iter().cloned()).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        end_with_parent(&mut command);
        Ok(command)
    }

    fn supervise(&self, interruption: &Interruption, watch: &mut dyn FnMut(Running)) -> io::Result<Outcome> {
        let (exited, announce_exit) = io::pipe()?;
        let mut command = self.prepared()?;
        let watchdog = Watchdog::mark(&mut command);
        let started = Instant::now();
        let mut child = command.spawn()?;
        watchdog.add_group(child.id());
        let (pid, group) = (child.id(), Pid::from_raw(child.id() as i32));
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let mut outputs = Outputs::new(pipes, self.output_bytes);
        // A thread reads the clock, so that a slow watcher adds nothing to the time. It leaves the child
        // unreaped, which keeps the group's id from being reused.
        let waiter = std::thread::spawn(move || {
            while waitid(Id::Pid(group), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(Errno::EINTR) {}
            let elapsed = started.elapsed();
            drop(announce_exit);
            elapsed
        });
        let (mut asked_to_end, mut next_tick) = (None, Duration::ZERO);
        while !outputs.read(Some(&exited), TICK) {
            let elapsed = started.elapsed();
            let is_due =
                self.time_limit.is_some_and(|limit| elapsed > limit) || interruption.check().is_err();
            match asked_to_end {
                None if is_due => {
                    asked_to_end = Some(elapsed);
                    _ = killpg(group, Signal::SIGTERM);
                }
                Some(at) if elapsed > at + GRACE => _ = killpg(group, Signal::SIGKILL),
                None if elapsed >= next_tick => {
                    next_tick = elapsed + TICK;
                    watch(Running { pid, elapsed });
                }
                _ => {}
            }
        }
        if let Some(at) = asked_to_end {
            // A shell ends at once, and its children hold the pipes until they have tidied up.
            while outputs.is_open() && started.elapsed() < at + GRACE {
                outputs.read(None, TICK);
            }
            watchdog.kill_all();
        }
        _ = killpg(group, Signal::SIGKILL);
        drop(watchdog);
        let wall_seconds = waiter.join().unwrap_or_else(|_| started.elapsed()).as_secs_f64();
        let (status, usage) = reap(group)?;
        let [stdout, stderr] = outputs.finish();
        let ending = match (asked_to_end.and(self.time_limit), status.code()) {
            (Some(limit), _) => Ending::TimedOut(limit),
            (None, Some(0)) => Ending::Succeeded,
            (None, Some(code)) => Ending::Exited(code),
            (None, None) => Ending::Signalled(status.signal().unwrap_or(0)),
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6;
        let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        let peak_bytes = usage.ru_maxrss as u64 * 1024;
        Ok(Outcome { command: self.command(), ending, wall_seconds, cpu_seconds, peak_bytes, stdout, stderr })
    }
}

pub(crate) fn end_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
}

fn reap(child: Pid) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and the call only fills in the two values.
    unsafe {
        let mut usage = std::mem::zeroed();
        Errno::result(libc::wait4(child.as_raw(), &raw mut status, 0, &raw mut usage))?;
        Ok((ExitStatus::from_raw(status), usage))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_reports_its_outputs_and_ending() {
        let mut job = Job::shell("echo $WORD; echo oops >&2; exit 3");
        job.environment.push(("WORD", "hello".into()));
        let outcome = job.run().unwrap();
        assert_eq!(outcome.log(), "$ echo $WORD; echo oops >&2; exit 3\nhello\noops\n");
        assert_eq!(outcome.failure().unwrap(), "exited with status 3");
        assert!(outcome.wall_seconds > 0.0 && outcome.peak_bytes > 0);
        let missing = Job::shell("./no-such-program").run().unwrap();
        assert_eq!(missing.failure().unwrap(), "could not start: there is no program ./no-such-program");
    }

    #[test]
    fn a_long_output_keeps_both_ends() {
        let outcome = Job { output_bytes: 5, ..Job::shell("seq 200000") }.run().unwrap();
        let text = outcome.stdout.text();
        assert!(text.starts_with("1\n2\n3\n[") && text.ends_with("\n200000\n") && text.len() < 20_000);
        let cut = stridescope_store::study::Cut::of(&text).unwrap();
        assert!(cut.head == "1\n2\n" && cut.tail.ends_with("\n200000\n") && cut.checksum.is_some());
    }

    #[test]
    fn the_time_limit_ends_even_a_process_that_left_the_group() {
        let limit = Duration::from_millis(1000);
        let job = Job { time_limit: Some(limit), ..Job::shell("setsid sleep 1000 >&- 2>&- & echo $!; wait") };
        let outcome = job.run().unwrap();
        assert_eq!(outcome.ending, Ending::TimedOut(limit));
        // An ended process has no command line, even before it is reaped.
        let path = format!("/proc/{}/cmdline", outcome.stdout.text().trim().parse().unwrap_or(0));
        assert!(std::fs::read(path).unwrap_or_default().is_empty());
    }
}
