//! `run` and `trace`.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use stridescope_cache::CacheSpec;
use stridescope_lab::machine::Load;
use stridescope_store::facts::Phase;
use stridescope_store::{Content, TraceFile};
use stridescope_tracer::{Backend, Progress, TraceOptions};
use stridescope_viewer::progress::ProgressLine;

use crate::values::{count, one_of, positive_count, process_id, seconds, step};

#[derive(clap::Args)]
#[group(id = "trace")]
pub struct Args {
    /// The trace file; %p stands for the process id and %r for the MPI rank [default: stridescope.db]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Store exactly every N-th access; for perf-mem, the sampling period [default: a step that adapts to the run]
    #[arg(long, value_name = "N", value_parser = step)]
    every: Option<NonZeroU64>,
    /// Record only while a function that matches is on the stack
    #[arg(long, value_name = "GLOB")]
    function: Option<String>,
    /// Leave out the first N calls of the --function
    #[arg(long, value_name = "N", requires = "function", value_parser = count, allow_negative_numbers = true)]
    skip_calls: Option<u64>,
    /// Record only M calls of the --function
    #[arg(long, value_name = "M", requires = "function", value_parser = positive_count, allow_negative_numbers = true)]
    calls: Option<NonZeroU64>,
    /// Start to record this long after the program starts
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    delay: Option<Duration>,
    /// Record for this long; the program then runs on
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    duration: Option<Duration>,
    /// Where the accesses come from
    #[arg(long, default_value = "auto", value_parser = one_of(Backend::ALL, Backend::name))]
    backend: Backend,
    /// The simulated caches, as NAME=SIZE:WAYS:LINE,... [default: this CPU's]
    #[arg(long, value_name = "SPEC")]
    cache: Option<CacheSpec>,
    /// For perf-mem: sample this perf event, such as page-faults [default: loads and stores]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Also record the program's MPI calls; with --backend native, their times too
    #[arg(long)]
    mpi: bool,
    /// Run the program a second time, natively and without its output, to measure each loop's real time
    #[arg(long)]
    measure: bool,
    /// Sample this running process natively, until --duration ends, Ctrl-C or its own end, and leave it running
    #[arg(long, value_name = "PID", value_parser = process_id, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["command", "skip_calls", "calls", "event", "mpi", "measure"])]
    pid: Option<u32>,
    /// The program and its arguments
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Traces, prints the report on standard error, and returns the program's exit code.
pub fn run(
    args: Args,
    observe: &dyn Fn(Progress),
    report: impl FnOnce(&TraceFile) -> anyhow::Result<String>,
) -> anyhow::Result<u8> {
    let mut options = TraceOptions::new(args.command);
    options.output = args.output.clone().unwrap_or(options.output);
    let path = options.expanded_output();
    if args.output.as_ref() != Some(&path) {
        crate::output::spare_other(&path, Content::Trace)?;
    }
    (options.backend, options.every) = (args.backend, args.every);
    (options.function, options.cache) = (args.function, args.cache);
    (options.event, options.mpi, options.measure) = (args.event, args.mpi, args.measure);
    options.pid = args.pid;
    options.phase = Phase {
        skip_calls: args.skip_calls.unwrap_or(0),
        calls: args.calls,
        delay_seconds: args.delay.as_ref().map(Duration::as_secs_f64),
        duration_seconds: args.duration.as_ref().map(Duration::as_secs_f64),
    };
    let mut line = ProgressLine::default();
    let mut show = |progress: Progress| {
        line.show(progress);
        observe(progress);
    };
    let load = Load::from_now();
    let traced = stridescope_tracer::trace(&options, &mut show)?;
    crate::machine::add_limits(&path, options.cache.is_none(), traced.is_over.then_some(&load), &mut show);
    drop(line);
    crate::complain(&report(&TraceFile::open(&path)?)?);
    Ok(traced.exit_code)
}
