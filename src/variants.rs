//! `compare --build`: builds, times and traces variants of a program.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use stridescope_analyzer::compare::{Comparison, Stage, compare_variants};
use stridescope_analyzer::outputs::Tolerance;
use stridescope_cache::CacheSpec;
use stridescope_lab::experiment::{Experiment, Variant};
use stridescope_lab::study::{GUARD_TASK, HELPER_COMMAND};
use stridescope_store::TraceFile;
use stridescope_viewer::compare::progress;

use crate::values::{distance, seconds, share};

#[derive(clap::Args)]
#[group(id = "source")]
#[command(next_help_heading = "From source")]
pub struct Source {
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
    /// How far printed numbers may differ outright, for results that are rounding noise around zero
    #[arg(long, value_name = "NUMBER", default_value = "0", value_parser = distance, allow_negative_numbers = true)]
    absolute_tolerance: f64,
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

impl Source {
    /// `None` without a command to build with.
    pub fn compare(&self) -> Option<anyhow::Result<Comparison>> {
        self.build.as_ref().map(|build| from_source(self, build))
    }
}

fn from_source(source: &Source, build: &str) -> anyhow::Result<Comparison> {
    let mut variants = Variant::product(&source.compiler, &source.flags);
    variants.extend(source.variant.iter().map(|text| Variant::from_command(text)));
    let mut experiment = Experiment::new(build, &source.run, variants, source.keep.as_deref())?;
    (experiment.repeats, experiment.time_limit) = (source.repeats.into(), source.time_limit);
    // A process of its own traces each variant, so that the program's outputs can be captured.
    let own_program = std::env::current_exe().context("cannot find stridescope's own program")?;
    experiment.guard = vec![own_program.to_string_lossy().into(), HELPER_COMMAND.into(), GUARD_TASK.into()];
    experiment.tracer = vec![own_program.to_string_lossy().into(), "trace".into()];
    experiment.tracer.extend(source.cache.iter().map(|cache| format!("--cache={cache}")));
    experiment.tracer.extend(source.function.iter().map(|pattern| format!("--function={pattern}")));
    let mut has_run = false;
    let (measured, warning) = experiment.carry_out(&mut |stage, label| {
        crate::complain(&progress(stage, label, !has_run).unwrap_or_default());
        has_run |= stage == Stage::Run;
    })?;
    let mut tolerance = Tolerance::default();
    tolerance.ignored.clone_from(&source.ignore);
    if let Some(share) = source.tolerance {
        (tolerance.relative, tolerance.covers_whole_numbers) = (share, true);
    }
    tolerance.absolute = source.absolute_tolerance;
    let mut trial = stridescope_lab::experiment::judge(&measured, &tolerance);
    trial.warnings.extend(warning);
    let files = measured.iter().map(|variant| variant.trace.as_deref().map(TraceFile::open).transpose());
    let comparison = compare_variants(trial, &files.collect::<Result<Vec<_>, _>>()?);
    experiment.check()?;
    Ok(comparison)
}
