//! `compare`: of stored traces, or of variants that it builds, times and traces first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use stridescope_analyzer::compare::{Comparison, Trial, compare, compare_variants};
use stridescope_analyzer::outputs::Tolerance;
use stridescope_tracer::cache::CacheSpec;
use stridescope_tracer::experiment::{Interrupted, Plan, Stage, Variant};
use stridescope_tracer::store::{Replacement, TraceFile, is_trace};
use stridescope_viewer::compare::{Presentation, gate_sentence, json, progress};

pub const EXAMPLES: &str = "Examples:
  stridescope compare before.db after.db --fail-above 2
  stridescope compare --build '{compiler} -g {flags} heat.c -o {exe}' --run '{exe} 500' \\
      --compiler gcc --compiler clang --flags -O2 --flags '-O3 -mavx2'";

const GATE_TRIPPED: u8 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// The trace files; the first is the baseline
    #[arg(value_name = "DB", conflicts_with = "source")]
    files: Vec<PathBuf>,
    /// Exit with 1 if the last one's misses, at any level, exceed the first's by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also write a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The most nests, functions and arrays to list; the JSON has them all
    #[arg(long, value_name = "N", default_value_t = 5)]
    rows: usize,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
#[group(id = "source")]
#[command(next_help_heading = "From source")]
struct Source {
    /// The shell command that builds a variant, with {compiler}, {flags}, and {exe} or its folder {dir}
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// The shell command that runs a variant
    #[arg(long, value_name = "COMMAND", default_value = "{exe}")]
    run: String,
    /// A value for {compiler}; each is tried with each --flags
    #[arg(long, value_name = "NAME")]
    compiler: Vec<String>,
    /// A value for {flags}
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// One more variant: a compiler and then its flags, such as 'clang -O3'
    #[arg(long, value_name = "WORDS")]
    variant: Vec<String>,
    /// Timed runs of each variant
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
    /// How far printed numbers may differ, as a share [default: 1e-6, and whole numbers not at all]
    #[arg(long, value_name = "SHARE", value_parser = share, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// Do not check the lines of output that hold this text
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ignore: Vec<String>,
    /// For each build and each run; a trace gets 50 times as long
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    time_limit: Duration,
    /// Keep each variant's program, build.log and trace.db in a numbered folder of this new one
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// The simulated caches, as NAME=SIZE:WAYS:LINE,... [default: this CPU's]
    #[arg(long, value_name = "SPEC")]
    cache: Option<CacheSpec>,
    /// Trace only while a function that matches is on the stack
    #[arg(long, value_name = "GLOB")]
    function: Option<String>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|limit: &f64| limit.is_finite() && *limit >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 1e-4")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("give a positive number of seconds, such as 60")
}

fn from_source(source: &Source, build: &str) -> anyhow::Result<Comparison> {
    let mut variants = Variant::product(&source.compiler, &source.flags);
    variants.extend(source.variant.iter().map(|text| Variant::from_command(text)));
    let mut plan = Plan::new(build, &source.run, variants, source.keep.as_deref())?;
    (plan.repeats, plan.time_limit) = (source.repeats.into(), source.time_limit);
    // A process of its own traces each variant, so that the program's outputs can be captured.
    let own_program = std::env::current_exe().context("cannot find stridescope's own program")?;
    plan.tracer = vec![own_program.to_string_lossy().into(), "trace".into()];
    plan.tracer.extend(source.cache.iter().map(|cache| format!("--cache={cache}")));
    plan.tracer.extend(source.function.iter().map(|pattern| format!("--function={pattern}")));
    let mut has_run = false;
    let measured = plan.carry_out(&mut |stage, label| {
        crate::complain(&progress(stage, label, !has_run).unwrap_or_default());
        has_run |= stage == Stage::Run;
    })?;
    let mut tolerance = Tolerance::default();
    tolerance.ignored.clone_from(&source.ignore);
    if let Some(share) = source.tolerance {
        (tolerance.relative, tolerance.covers_whole_numbers) = (share, true);
        tolerance.absolute = tolerance.absolute.min(share);
    }
    let files = measured.iter().map(|variant| variant.trace.as_deref().map(TraceFile::open).transpose());
    let comparison =
        compare_variants(Trial::judge(&measured, &tolerance), &files.collect::<Result<Vec<_>, _>>()?);
    plan.check()?;
    Ok(comparison)
}

fn from_files(paths: &[PathBuf]) -> anyhow::Result<Comparison> {
    ensure!(
        paths.len() > 1,
        "give two trace files or more, or a --build command; `stridescope compare --help` has examples"
    );
    let files = std::thread::scope(|scope| {
        let opening: Vec<_> = paths.iter().map(|path| scope.spawn(|| TraceFile::open(path))).collect();
        opening
            .into_iter()
            .map(|thread| thread.join().expect("opening a file does not panic"))
            .collect::<Result<Vec<_>, _>>()
    })?;
    Ok(compare(&files.iter().collect::<Vec<_>>()))
}

/// Before the work, which may be long.
fn check_page(path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    ensure!(!is_trace(path), "{name} is a trace, so it is left alone; give --html another file");
    let has_folder = path.parent().is_some_and(|folder| Path::new(".").join(folder).is_dir());
    ensure!(has_folder && !path.is_dir(), "cannot write {name}; give --html a file in a folder that exists");
    Ok(())
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    args.html.as_deref().map(check_page).transpose()?;
    let made = args
        .source
        .build
        .as_ref()
        .map_or_else(|| from_files(&args.files), |build| from_source(&args.source, build));
    if let Some(interrupted) = made.as_ref().err().and_then(|error| error.downcast_ref::<Interrupted>()) {
        return Ok(interrupted.exit_code());
    }
    let comparison = &made?;
    let verdict = args.fail_above.map(|limit| comparison.gate(limit)).transpose();
    let gate = verdict.as_ref().ok().and_then(Option::as_ref);
    let shown = Presentation { comparison, gate, rows: args.rows };
    crate::print(&match (args.json, args.markdown) {
        (true, _) => format!("{:#}\n", json(comparison, gate)),
        (_, true) => shown.markdown(),
        _ => shown.text(),
    })?;
    if let Some(path) = &args.html {
        Replacement::put(path, &shown.html()).map_err(|error| {
            anyhow!("cannot write {}: {error}; choose a writable folder with free space", path.display())
        })?;
    }
    let timed = comparison
        .trial
        .as_ref()
        .map(|trial| trial.entrants.iter().filter(|each| each.spread.is_some()).count());
    ensure!(
        timed.is_none_or(|timed| timed > 1),
        "fewer than two variants could be built and run; their logs say why"
    );
    let Some(gate) = verdict?.filter(|gate| gate.is_tripped()) else { return Ok(0) };
    crate::complain(&format!("stridescope: {}\n", gate_sentence(&gate)));
    Ok(GATE_TRIPPED)
}
