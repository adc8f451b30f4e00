//! `fix`: the patch, built, checked and timed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use stridescope_analyzer::patch::TITLE;
use stridescope_cache::CacheSpec;
use stridescope_lab::fix::{End, Settings, apply, fix};
use stridescope_store::Replacement;
use stridescope_viewer::fix::{Delivery, json, progress, summary, text};

use crate::output::{is_foreign, unwritable};
use crate::values::{seconds, share};

pub const EXAMPLES: &str = "Examples:
  stridescope fix --build make --run './solver small.in'
  stridescope fix --build 'gcc -O2 -g matmul.c -o {exe}' --run '{exe} 512' --apply";

#[derive(clap::Args)]
pub struct Args {
    /// The shell command that builds the program with -g, in a copy of this folder; it may write to {exe}
    #[arg(long, value_name = "COMMAND")]
    build: String,
    /// The shell command that runs it there
    #[arg(long, value_name = "COMMAND", default_value = "{exe}")]
    run: String,
    /// The patch to write
    #[arg(short, long, value_name = "FILE", default_value = "stridescope.patch")]
    output: PathBuf,
    /// Also make the changes in this folder's files
    #[arg(long)]
    apply: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// For all the work; what has gained by then is kept
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = seconds)]
    time_limit: Duration,
    /// Also try the changes that could not be proved safe
    #[arg(long)]
    unproved: bool,
    /// How far printed numbers may differ, as a share [default: not at all, or 1e-6 once a sum is reordered]
    #[arg(long, value_name = "SHARE", value_parser = share, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// Do not compare the lines of output that hold this text
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ignore: Vec<String>,
    /// The source to trace with [default: probe for a short run, native for a long one]
    #[arg(long, value_name = "NAME", value_parser = ["probe", "native"])]
    backend: Option<String>,
    /// Change only the loops that run while a function that matches is on the stack
    #[arg(long, value_name = "GLOB")]
    function: Option<String>,
    /// The simulated caches, as NAME=SIZE:WAYS:LINE,... [default: this CPU's]
    #[arg(long, value_name = "SPEC")]
    cache: Option<CacheSpec>,
}

/// Before the work, which may be long.
fn check_output(path: &Path) -> anyhow::Result<()> {
    let name = path.display();
    let has_folder = path.parent().is_some_and(|folder| Path::new(".").join(folder).is_dir());
    ensure!(has_folder && !path.is_dir(), "cannot write {name}; give -o a file in a folder that exists");
    ensure!(
        !is_foreign(path, |start| start.starts_with(TITLE)),
        "{name} is no patch of stridescope's, so it is left alone; give -o another file"
    );
    Ok(())
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    check_output(&args.output)?;
    let own_program = std::env::current_exe().context("cannot find stridescope's own program")?;
    let options = [
        ("backend", args.backend.clone()),
        ("function", args.function),
        ("cache", args.cache.map(|own| own.to_string())),
    ];
    let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
    let settings = Settings {
        project: std::env::current_dir().context("cannot find this folder; start in the project's")?,
        build: args.build,
        run: args.run,
        time_limit: args.time_limit,
        tries_unproved: args.unproved,
        tolerance: args.tolerance,
        ignored: args.ignore,
        tracer: [own_program.to_string_lossy().into(), "trace".into()].into_iter().chain(options).collect(),
        has_backend: args.backend.is_some(),
    };
    let report = fix(&settings, &mut |stage, left| crate::complain(&progress(stage, left)))?;
    let (patch, path) = (report.patch.unified(&summary(&report)), &args.output);
    let was_there = path.is_file();
    if !patch.is_empty() {
        // It took long to make, so it is shown where it cannot be saved.
        Replacement::put(path, &patch)
            .inspect_err(|_| crate::complain(&String::from_utf8_lossy(&patch)))
            .map_err(|error| unwritable(path, &error))?;
    }
    let applied = (args.apply && !patch.is_empty()).then(|| match report.end {
        End::Interrupted(_) => Err("it was interrupted".into()),
        _ => apply(&settings.project, &report.patch),
    });
    let delivery = Delivery { path, was_there, applied };
    crate::print(&if args.json {
        format!("{:#}\n", json(&report, &delivery))
    } else {
        text(&report, &delivery)
    })?;
    match (report.end, delivery.applied) {
        (End::Interrupted(signal), _) => Ok(signal.exit_code()),
        (_, Some(Err(reason))) => {
            anyhow::bail!("the patch was not applied, since {reason}; it is in {}", path.display())
        }
        _ => Ok(0),
    }
}
