//! Where the time goes, by perf's timer and by gprof, or else by a trace's accesses.

mod perf_stacks;
mod shares;

use std::path::Path;

use serde::Serialize;
pub use shares::{CallEdge, FunctionShare, HotInstruction, HotLine, Profile, Source};
use stridescope_program::binary::{contents, names};
use stridescope_store::study::profile::{self as stored, Profiles};
use stridescope_store::study::{Command, Plan, Point, Purpose, Study};
use stridescope_store::{ReadError, TraceFile};

use super::{Input, Reported, Section};
use crate::runner::{Cost, Lab, Stop, attempt, files_in, require};

/// Each sample carries 8 KiB of stack, so the rate is chosen to give about this many.
const WANTED_SAMPLES: f64 = 3000.0;
/// In samples a second.
const MIN_RATE: f64 = 9.0;
const MAX_RATE: f64 = 3999.0;

/// Checks that perf is there and may watch a program, so that its failures are not taken for the program's.
pub(super) fn require_perf(lab: &mut Lab) -> Result<(), Stop> {
    require("perf", "linux-perf", "perf")?;
    let Err(reason) = try_counting(lab, "task-clock")? else { return Ok(()) };
    let level =
        super::system::text_of("/proc/sys/kernel/perf_event_paranoid").and_then(|text| text.parse().ok());
    Err(Stop::Unavailable(match level {
        Some(3i32..) => "the kernel forbids perf; run `sudo sysctl kernel.perf_event_paranoid=2`".into(),
        _ => format!("perf does not work here, since {reason}"),
    }))
}

fn try_counting(lab: &mut Lab, event: &str) -> Result<Result<String, String>, Stop> {
    attempt(lab.ask(&["perf", "stat", "-x;", "-e", event, "--", "true"]))
}

fn sample(lab: &mut Lab) -> Result<stored::Profile, Stop> {
    require_perf(lab)?;
    let (point, data) = (lab.plan().reference(), lab.scratch("perf.data"));
    let is_plain =
        |run: &&Command| run.point == point && !matches!(run.purpose, Purpose::Build | Purpose::Tool);
    let cpu_seconds = match lab.study.commands.iter().rfind(is_plain) {
        Some(run) => run.cpu_seconds,
        None => lab.run(Purpose::WarmUp, &point)?.cpu_seconds,
    };
    // An odd rate does not keep step with a timer of the program's own.
    let rate = ((WANTED_SAMPLES / cpu_seconds).clamp(MIN_RATE, MAX_RATE) as u32 | 1).to_string();
    let mut record = vec!["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", &rate, "-o", &data];
    // Some kernels refuse a user who may not watch them the whole recording if it asks for their stacks.
    record.extend(try_counting(lab, "task-clock:k")?.is_err().then_some("--user-callchains"));
    record.extend(["--call-graph", "dwarf", "--"]);
    let job = lab.job(&point)?.under(record);
    lab.run_tool("the run under perf", &job, &point)?;
    let fields = ["--no-inline", "-F", "period,ip,dso", "--show-mmap-events"];
    let script = lab.ask(&[["perf", "script", "-i", &data], fields].concat())?;
    _ = std::fs::remove_file(data);
    let profile = perf_stacks::profile(&script);
    profile.samples.map(|_| profile).ok_or_else(|| {
        Stop::Unavailable("the run was too short for a single sample; use a larger size".into())
    })
}

/// perf's profile for a section that ranks by it, taken now unless it has been.
pub(super) fn sampled(lab: &mut Lab) -> Result<Option<stored::Profile>, Stop> {
    if lab.sampled.is_none() {
        lab.sampled = Some(match Hotspots::stored(&lab.study) {
            Some(profiles) => profiles.perf,
            None => attempt(sample(lab))?.ok(),
        });
    }
    Ok(lab.sampled.clone().flatten())
}

/// gprof passes over symbols with a dot, such as OpenMP's `step._omp_fn.0`, and gives their time to whichever
/// function precedes them. A table of symbols, in the form of `nm`, prevents that.
fn symbol_table(program: &Path) -> Option<String> {
    let symbols = contents::code_symbols(program)?;
    Some(symbols.iter().map(|(address, name)| format!("{address:016x} T {name}\n")).collect())
}

/// Like [`names::readable`], but a part that the compiler split off keeps its suffix, and so its own calls.
fn readable(symbol: &str) -> String {
    let part = ["._omp_fn", ".part", ".cold"].iter().filter_map(|suffix| symbol.find(suffix)).min();
    names::readable(symbol) + part.map_or("", |at| &symbol[at..])
}

fn instrumented(lab: &mut Lab) -> Result<stored::Profile, Stop> {
    // gprof sees only the first thread.
    let point = lab.with_flags("-pg")?;
    let point = Point { threads: Some(1), ..point };
    require("gprof", "binutils", "binutils")?;
    let (mut job, program) = lab.program(&point)?;
    let table = program.as_deref().and_then(symbol_table);
    let (program, table) =
        program.zip(table).ok_or_else(|| Stop::Unavailable("the program is not a compiled one".into()))?;
    let (folder, symbols) = (lab.scratch_folder("gprof")?, lab.write_scratch("symbols.txt", &table)?);
    job.environment.push(("GMON_OUT_PREFIX", format!("{folder}/gmon")));
    lab.run_tool("the run", &job, &point)?;
    let files = files_in(&folder);
    if files.is_empty() {
        let reason = "the run wrote no gmon.out; {flags} must reach the link step too";
        return Err(Stop::Unavailable(reason.into()));
    }
    let paths = [&program].into_iter().chain(&files).map(|path| path.to_string_lossy().into_owned());
    let words: Vec<String> =
        ["gprof", "-b", "--no-demangle", "-S", &symbols].map(String::from).into_iter().chain(paths).collect();
    stridescope_tracer::import::gprof::parse(&lab.ask(&words)?, readable).map_err(Stop::Failed)
}

#[derive(Debug, Clone, Serialize)]
pub struct Hotspots {
    /// The best that there is.
    #[serde(flatten)]
    pub main: Profile,
    /// Beside perf's.
    pub gprof: Option<Profile>,
    pub notes: Vec<String>,
}

/// The file's best profile, or why there is none. It needs neither advice nor clusters.
pub fn best(file: &TraceFile) -> Result<Result<Profile, String>, ReadError> {
    let (study, facts) = (file.study()?, file.has_trace()?.then(|| file.facts()));
    let (advice, clustering, threads) = &Default::default();
    let section = Hotspots::report(&Input { study: study.as_ref(), facts, advice, clustering, threads });
    Ok(section.result.map(|hotspots| hotspots.main).ok_or(section.reason.unwrap_or_default()))
}

impl Section for Hotspots {
    const NAME: &str = stored::SECTION;
    type Data = Profiles;

    fn cost(_: &Plan) -> Cost {
        Cost { runs: 3.0, builds: 1.0, seconds: 2.5 }
    }

    fn measure(lab: &mut Lab, profiles: &mut Self::Data) -> Result<(), Stop> {
        let mut has_failed = false;
        let mut noted = |tool: &str, result: Result<_, Stop>| {
            has_failed |= matches!(result, Err(Stop::Failed(_)));
            attempt(result).map(|taken| {
                taken.map_err(|why| profiles.notes.push(format!("no profile by {tool}: {why}"))).ok()
            })
        };
        let perf = noted("perf", sample(lab))?;
        // What stops the plain program would stop this one too.
        lab.job(&lab.plan().reference())?;
        (profiles.perf, profiles.gprof) = (perf, noted("gprof", instrumented(lab))?);
        if profiles.perf.is_some() || profiles.gprof.is_some() {
            return Ok(());
        }
        let reason = profiles.notes.join("; ");
        Err(if has_failed { Stop::Failed(reason) } else { Stop::Unavailable(reason) })
    }

    fn compute(_: &Input, _: &Study, profiles: Self::Data) -> Option<Self> {
        let Profiles { perf, gprof, notes } = profiles;
        let perf = perf.map(|perf| Profile::new(Source::Perf, &perf, gprof.as_ref().unwrap_or(&perf)));
        let mut gprof = gprof.map(|gprof| Profile::new(Source::Gprof, &gprof, &gprof));
        Some(Self { main: perf.or_else(|| gprof.take())?, gprof, notes })
    }

    fn report(input: &Input) -> Reported<Self> {
        match input.facts.filter(|_| input.study.is_none()).and_then(shares::of_trace) {
            Some(main) => Reported::ok(Self::NAME, Self { main, gprof: None, notes: Vec::new() }),
            None => Self::of_study(input),
        }
    }
}
