//! The command line: parses options, and joins the tracer, the analyzer and the viewer.

mod analyze;
mod clusters;
mod compare;
mod export;
mod fix;
mod huge_pages;
mod import;
mod machine;
mod manual;
mod merge;
mod out_of_memory;
mod output;
#[cfg_attr(not(feature = "gui"), path = "record/absent.rs")]
mod record;
mod report;
mod study;
mod trace;
mod values;
mod variants;
mod view;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use stridescope_store::secrets::Secrets;
use stridescope_tracer::TraceError;

use output::{complain, print};

/// Bad usage or input.
const BAD_INPUT: u8 = 2;
/// `run` and `trace` pass on the program's status, so their own failures need a rarer one.
const TRACING_FAILED: u8 = 125;

const EXAMPLES: &str = "Examples:
  stridescope fix --build make --run './matmul 512'
  stridescope run -- ./matmul 512
  stridescope view stridescope.db
  stridescope compare before.db after.db";

/// Finds the loops that waste the cache in an unmodified program.
///
/// Build the program with -g and your usual flags, and start with `run`. It names the loop, the change that
/// fixes it, what the change gains, and whether anything in the run forbids it. `fix` makes that change, times
/// it, and writes a patch.
///
/// `run` and `trace` exit with the program's status, or with 125 if tracing failed. The other commands exit
/// with 0, with 1 where a gate tripped, or with 2 for bad usage or input.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make the advised changes in a copy of this folder, and write those that gain as a patch
    #[command(after_help = fix::EXAMPLES)]
    Fix(Box<fix::Args>),
    /// Trace a program, then print the analysis on standard error
    #[command(after_help = "Example:\n  stridescope run --function 'multiply*' -- ./matmul 512")]
    Run {
        #[command(flatten)]
        trace: trace::Args,
        #[command(flatten)]
        format: analyze::Format,
        /// Show the progress in a window, and open the trace there
        #[arg(long, conflicts_with = "pid")]
        view: bool,
    },
    /// Trace a program into a file
    #[command(
        after_help = "Example:\n  stridescope trace -o heat.db --cache L1=48K:12:64,L2=1M:16:64 -- ./heat 500"
    )]
    Trace(trace::Args),
    #[command(name = stridescope_tracer::ATTACH_COMMAND, hide = true)]
    AttachHelper { pid: u32 },
    /// Make a trace from another tool's file: lackey, perf, Pin, Dinero, CSV or gprof
    #[command(after_help = "Example:\n  stridescope import lackey.log.gz -o matmul.db --exe ./matmul")]
    Import(import::Args),
    /// Write a stored trace in another tool's format
    #[command(
        after_help = "Example:\n  stridescope export stridescope.db --format cachegrind -o cachegrind.out"
    )]
    Export(export::Args),
    /// Join the trace files of a parallel run's ranks
    #[command(after_help = merge::EXAMPLE)]
    Merge(merge::Args),
    /// Print the analysis of a stored trace
    #[command(after_help = "Example:\n  stridescope analyze stridescope.db --json")]
    Analyze(analyze::Args),
    /// List the dense regions of a stored trace, and the data that they share
    #[command(after_help = "Example:\n  stridescope clusters stridescope.db")]
    Clusters(clusters::Args),
    /// Say what a compiler, a flag or an edit did to memory behaviour
    #[command(after_help = compare::EXAMPLES)]
    Compare(Box<compare::Args>),
    /// Build, time and profile a program unattended, and store the results
    #[command(
        after_help = "Examples:\n  stridescope study --init\n  stridescope study -c samples/heat.toml\n  \
                            stridescope study --only stability,profile -- ./matmul 512"
    )]
    Study(study::Args),
    #[command(name = stridescope_lab::study::HELPER_COMMAND, hide = true)]
    StudyHelper(study::HelperArgs),
    /// Write the performance report of a study or a trace, as one HTML page or as JSON
    #[command(after_help = "Example:\n  stridescope report stridescope.db -o report.html")]
    Report(report::Args),
    /// Explore a trace in a window, or two side by side, or record one there
    #[command(after_help = "Example:\n  stridescope view stridescope.db --tab overlaps")]
    View(view::Args),
    #[cfg(feature = "gui")]
    #[command(hide = true)]
    RecordHelper,
    #[cfg(feature = "gui")]
    #[command(hide = true)]
    WindowHelper,
    /// Say which sources work on this machine, and how to mend the others
    #[command(after_help = "Example:\n  stridescope doctor")]
    Doctor,
    /// Print the script that lets a shell complete these commands
    #[command(after_help = manual::COMPLETIONS_EXAMPLES)]
    Completions(manual::CompletionsArgs),
    /// Print the manual page, or write one for each command
    #[command(after_help = manual::MAN_EXAMPLES)]
    Man(manual::ManArgs),
}

fn execute(matches: &ArgMatches, viewer: &mut record::Viewer) -> anyhow::Result<u8> {
    match Cli::from_arg_matches(matches)?.command {
        Command::Run { trace, format, view } => {
            let report = |file: &_| analyze::report(file, &format);
            match matches.subcommand_matches("run").filter(|_| view) {
                Some(matches) => viewer.run((trace, matches), report),
                None => trace::run(trace, &|_| {}, report),
            }
        }
        Command::Fix(args) => fix::run(*args),
        Command::Trace(trace) => trace::run(trace, &|_| {}, analyze::headline),
        Command::AttachHelper { pid } => {
            stridescope_tracer::help_attach(pid);
            Ok(0)
        }
        Command::Import(args) => import::run(args),
        Command::Export(args) => export::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Analyze(args) => analyze::run(&args),
        Command::Clusters(args) => clusters::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Study(args) => study::run(args),
        Command::StudyHelper(args) => study::help(&args),
        Command::Report(args) => report::run(&args),
        Command::View(args) => view::run(args),
        #[cfg(feature = "gui")]
        Command::RecordHelper => record::for_window(),
        #[cfg(feature = "gui")]
        Command::WindowHelper => record::for_run(),
        Command::Doctor => {
            let mut line = stridescope_viewer::progress::ProgressLine::default();
            let load = stridescope_lab::machine::Load::from_now();
            let checkup = stridescope_tracer::doctor::check(&mut |progress| line.show(progress));
            let limits = machine::limits(Some(&load), &mut |progress| line.show(progress));
            drop(line);
            print(&stridescope_viewer::doctor::text(&checkup, limits.as_ref()))
        }
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man(&args),
    }
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    let traces = words.get(1).is_some_and(|command| command == "run" || command == "trace");
    let failure = if traces { TRACING_FAILED } else { BAD_INPUT };
    out_of_memory::set_exit_code(failure);
    // It outlives the printing of a failure.
    let mut viewer = record::Viewer::default();
    ExitCode::from(match Cli::command().try_get_matches() {
        Ok(matches) => execute(&matches, &mut viewer).unwrap_or_else(|error| {
            complain(&Secrets::of_words(&words).mask_output(&format!("stridescope: {error}\n")));
            error.downcast_ref().map_or(failure, TraceError::exit_code)
        }),
        Err(usage) => {
            // It quotes the arguments as they are.
            match usage.use_stderr() && words.iter().any(|word| word.contains(char::is_control)) {
                true => complain(&usage.to_string()),
                false => _ = usage.print(),
            }
            if usage.use_stderr() { failure } else { 0 }
        }
    })
}
