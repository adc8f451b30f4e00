//! `study`.

use std::path::PathBuf;

use anyhow::anyhow;
use stridescope_lab::experiment::command_line;
use stridescope_lab::study;
use stridescope_lab::study::{StudyError, StudyOptions};
use stridescope_store::study::Plan;
use stridescope_store::{Content, TraceFile};
use stridescope_viewer::report::progress::StudyLine;

const CONFIGURATION: &str = "stridescope.toml";

#[derive(clap::Args)]
pub struct Args {
    /// The configuration [default: stridescope.toml]
    #[arg(short, long, value_name = "FILE", conflicts_with = "command")]
    config: Option<PathBuf>,
    /// The file to store the study in [default: stridescope.db]
    #[arg(short, long, value_name = "DB")]
    output: Option<PathBuf>,
    #[arg(long, value_name = "SECTION,...", value_delimiter = ',', value_parser = study::section_named)]
    #[arg(help = format!("Measure only some of: {}", study::section_names().join(", ")))]
    only: Vec<String>,
    /// Write a commented configuration, and stop
    #[arg(long, conflicts_with_all = ["command", "only", "memcheck", "restart"])]
    init: bool,
    /// Also look for uninitialised reads and out-of-bounds accesses
    #[arg(long)]
    memcheck: bool,
    /// Start again, rather than resume an interrupted study
    #[arg(long)]
    restart: bool,
    /// A program that is already built, with its arguments, instead of a configuration
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct HelperArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let path = args.config.clone().unwrap_or_else(|| CONFIGURATION.into());
    if args.init {
        study::write_example(&path)?;
        let option = args
            .config
            .map_or(String::new(), |path| format!(" -c {}", command_line(&[path.to_string_lossy()])));
        return crate::print(&format!(
            "Wrote {}. Edit it, then run: stridescope study{option}\n",
            path.display()
        ));
    }
    if !args.command.is_empty() && std::fs::metadata("/dev/stdin").is_ok_and(|input| input.is_file()) {
        crate::complain(
            "warning: the runs get no standard input; write -- sh -c 'PROGRAM < FILE' to give each a file\n",
        );
    }
    let machine_only = Plan { only: args.only.clone(), ..Plan::default() };
    let mut plan = match () {
        () if !args.command.is_empty() => study::plan_for_program(&args.command),
        () if args.config.is_none() && !path.exists() && !study::needs_program(&machine_only) => machine_only,
        () => study::read_plan(&path)?,
    };
    (plan.only, plan.memcheck) = (args.only, plan.memcheck || args.memcheck);
    let output = crate::output::chosen(args.output, Content::Study)?;
    let options = StudyOptions { plan, output, restart: args.restart, stridescope: std::env::current_exe()? };
    let mut line = StudyLine::default();
    let studied = study::study(&options, &mut |progress| line.show(progress));
    drop(line);
    if let Err(error @ StudyError::Interrupted(cause)) = &studied {
        crate::complain(&format!("stridescope: {error}\n"));
        return Ok(cause.exit_code());
    }
    studied?;
    crate::print(&crate::report::digest(&TraceFile::open_any(&options.output)?)?)
}

pub fn help(args: &HelperArgs) -> anyhow::Result<u8> {
    crate::print(&(study::help(&args.words).map_err(|cause| anyhow!(cause))? + "\n"))
}
