//! The perf-mem source: the CPU's own samples of loads and stores, each with its latency and serving level.
//!
//! perf records, and then prints the recording. Only perf can decode Arm's SPE, so its text is the one form that
//! Intel, AMD and Arm share.

mod perf;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use stridescope_store::facts::Run;
use stridescope_store::scratch::Scratch;

use super::child::Child;
use super::follow::TICK;
use super::{Request, Source};
use crate::import::Lines;
use crate::import::perf::{Event, SCRIPT_ARGUMENTS, Session, script};
use crate::pass::sampled::{SampleOptions, SampleRecorder};
use crate::{Backend, Problem, Progress, TraceError, TraceOptions, Traced, signals};
use perf::Perf;

fn unavailable(cause: impl Into<String>) -> TraceError {
    Problem { cause: cause.into(), cure: None }.into()
}

/// Leaves its pid in a file, takes perf's changes out of the environment, and becomes the program.
fn launch_script(options: &TraceOptions, pid_file: &Path) -> Vec<u8> {
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    let quoted = |word: &OsStr| quoter.quote(word.as_bytes()).unwrap_or_default().into_owned();
    let export = |name: &str, value: &OsStr| [format!("export {name}=").into_bytes(), quoted(value)].concat();
    let mut lines = vec![[b"echo $$ >", &quoted(pid_file.as_os_str())[..]].concat()];
    for name in ["PATH", "PERF_CONFIG", "PERF_BUILDID_DIR", "DEBUGINFOD_URLS", "PREFIX"] {
        let value = std::env::var_os(name);
        lines.push(value.map_or_else(|| format!("unset {name}").into_bytes(), |value| export(name, &value)));
    }
    lines.extend(options.environment.iter().map(|(name, value)| export(name, value)));
    let words = options.command.iter().map(|word| quoted(word));
    lines.push([b"exec".to_vec()].into_iter().chain(words).collect::<Vec<_>>().join(&b' '));
    lines.join(&b'\n')
}

/// The program and its descendants, without the shell that starts it or the machine's other processes.
struct Descendants {
    root: u32,
    /// The root's first is the shell's.
    execs: u32,
    members: FxHashSet<u32>,
}

impl Descendants {
    fn admits(&mut self, event: &Event) -> bool {
        match *event {
            Event::Name { pid, is_exec: true, .. } if pid == self.root && self.execs < 2 => {
                self.execs += 1;
                self.execs == 2 && self.members.insert(pid)
            }
            Event::Fork { pid, parent_pid, .. } if self.members.contains(&parent_pid) => {
                self.members.insert(pid);
                true
            }
            Event::Fork { pid, .. } => {
                self.members.remove(&pid);
                false
            }
            Event::Name { pid, .. } | Event::Exit { pid } => self.members.contains(&pid),
            Event::Map(ref map) => self.members.contains(&map.pid),
            Event::Sample(ref sample) => sample.pid.is_some_and(|pid| self.members.contains(&pid)),
            Event::Lost(_) | Event::Other => true,
        }
    }
}

fn run_to_end(mut child: Child) -> Result<ExitStatus, TraceError> {
    loop {
        let status = child.try_wait()?;
        child.relay_signals();
        match status {
            Some(status) => return Ok(status),
            None => signals::wait(&[], TICK),
        };
    }
}

/// Gives each event of a recording to `take`. Returns what perf said if it failed.
fn print_recording(
    perf: &Perf,
    recording: &Path,
    arguments: &str,
    take: impl FnMut(Event),
) -> Result<Option<String>, TraceError> {
    let failed = TraceError::system::<std::io::Error>("read perf's recording");
    let (reader, writer) = std::io::pipe().map_err(&failed)?;
    let complaints = recording.with_extension("log");
    let mut command = Command::new(&perf.program);
    command.args(["script", "--itrace=M", "-i"]).arg(recording).args(arguments.split(' '));
    command.env("PERF_CONFIG", "/dev/null").env("DEBUGINFOD_URLS", "").stdin(Stdio::null()).stdout(writer);
    command.stderr(std::fs::File::create(&complaints).map_err(&failed)?);
    let child = Child::spawn(command)?;
    let mut lines = Lines::new("perf's output".into(), Box::new(reader), b'\n', Arc::default());
    script::for_each_event(&mut lines, take).map_err(|error| unavailable(error.to_string()))?;
    let has_failed = !run_to_end(child)?.success();
    Ok(has_failed.then(|| std::fs::read_to_string(complaints).unwrap_or_default()))
}

fn store(
    perf: &Perf,
    recording: &Path,
    root: u32,
    recorder: &mut SampleRecorder,
    run: &mut Run,
) -> Result<(), TraceError> {
    let (mut session, mut descendants) =
        (Session::of_this_machine(), Descendants { root, execs: 0, members: FxHashSet::default() });
    let mut take = |event: Event| {
        if descendants.admits(&event) {
            session.take(event, recorder);
        }
    };
    let mut failure = print_recording(perf, recording, SCRIPT_ARGUMENTS, &mut take)?;
    // Older perfs give SPE's samples no weight, and then print nothing.
    if failure.as_ref().is_some_and(|said| said.contains("WEIGHT")) {
        failure = print_recording(perf, recording, &SCRIPT_ARGUMENTS.replace(",weight", ""), &mut take)?;
    }
    session.report_to(run);
    let failure = failure.map(|said| {
        format!("perf cannot print its whole recording (\"{}\")", said.lines().last().unwrap_or("").trim())
    });
    run.complete &= failure.is_none();
    if session.has_address() {
        run.warnings.extend(failure);
        return Ok(());
    }
    Err(match failure {
        Some(failure) => {
            unavailable(format!("{failure}; check the space in {}", std::env::temp_dir().display()))
        }
        None if descendants.execs < 2 && matches!(run.exit_code, Some(126 | 127)) => {
            TraceError::cannot_start()
        }
        None => unavailable(
            "perf took no sample with a data address; use a longer run, a smaller --every, or an event that has addresses, such as page-faults",
        ),
    })
}

pub(crate) struct PerfMem {
    perf: Perf,
    folder: Scratch,
}

impl PerfMem {
    pub(crate) fn prepare(
        options: &TraceOptions,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self, TraceError> {
        if ![Backend::Auto, Backend::PerfMem].contains(&options.backend) {
            return Err(unavailable("--event is for perf; leave it out, or use --backend perf-mem"));
        } else if options.function.is_some() {
            return Err(unavailable(
                "perf-mem's samples have no call stacks, so --function cannot choose among them; leave it out, or use --backend probe",
            ));
        }
        let mut perf = Perf::find(options.event.as_deref(), options.every)?;
        let folder = Scratch::new().map_err(TraceError::system("make a temporary folder"))?;
        perf.try_out(&folder.path().join("trial.data"))?;
        if options.cache.is_some() {
            progress(Progress::Notice("--cache is unused: perf-mem samples the real caches"));
        }
        Ok(Self { perf, folder })
    }
}

impl Source for PerfMem {
    fn record(&self, request: Request) -> Result<Traced, TraceError> {
        let Request { options, writer, .. } = request;
        let Self { perf, folder } = self;
        let [recording, script, pid_file] =
            ["perf.data", "launch", "pid"].map(|name| folder.path().join(name));
        std::fs::write(&script, launch_script(options, &pid_file))
            .map_err(TraceError::system("write a temporary file"))?;

        // perf ends as the program did.
        let status = run_to_end(Child::spawn(perf.record(&recording, &script))?)?;
        let root = std::fs::read_to_string(&pid_file).ok().and_then(|text| text.trim().parse().ok());
        let root = root.ok_or_else(|| {
            unavailable("perf stopped before the program began; `stridescope doctor` checks this machine")
        })?;
        let mut run =
            Run { event: options.event.clone(), period: perf.period, ..options.run(Backend::PerfMem) };
        super::note_ending(&mut run, status, true);
        let mut recorder =
            SampleRecorder::new(writer, SampleOptions { every: Some(1), ..Default::default() });
        store(perf, &recording, root, &mut recorder, &mut run)?;
        let traced = Traced::new(&run, recorder.accesses());
        recorder.finish(run)?;
        Ok(traced)
    }
}
