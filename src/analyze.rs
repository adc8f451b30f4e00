//! `analyze`, which is also the second half of `run`.

use std::path::PathBuf;

use stridescope_analyzer::advice::advise;
use stridescope_analyzer::clusters;
use stridescope_analyzer::patch::Unmeasured;
use stridescope_analyzer::profile::Profile;
use stridescope_analyzer::threads::Threads;
use stridescope_store::TraceFile;
use stridescope_viewer::advice::InFull;
use stridescope_viewer::{json, summary};

#[derive(clap::Args)]
pub struct Args {
    /// The trace file
    #[arg(value_name = "DB", default_value = "stridescope.db")]
    file: PathBuf,
    #[command(flatten)]
    format: Format,
    /// Print the cleared findings as a patch of the sources, unmeasured
    #[arg(long, conflicts_with_all = ["json", "notes", "all"])]
    diff: bool,
}

#[derive(clap::Args)]
pub struct Format {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The most loops and source lines to list; the JSON has them all
    #[arg(long, value_name = "N", default_value_t = 6)]
    lines: usize,
    /// Show every finding and note in full
    #[arg(long)]
    notes: bool,
    /// The same, and every table, also beyond one screen
    #[arg(long)]
    all: bool,
}

pub fn headline(file: &TraceFile) -> anyhow::Result<String> {
    Ok(summary::headline(file, &Profile::of(file.facts())))
}

pub fn report(file: &TraceFile, format: &Format) -> anyhow::Result<String> {
    let (facts, threads) = (file.facts(), Threads::of(file)?);
    if format.json {
        let mut all = json::analysis(file, &Profile::of(facts), &advise(facts));
        all["threads"] = stridescope_viewer::threads::json(facts, &threads);
        return Ok(format!("{all:#}\n"));
    }
    let (advice, (found, profile)) = rayon::join(
        || advise(facts),
        || (clusters::find(file, &clusters::Options::default()), Profile::of(facts)),
    );
    let found = found?;
    let in_full = if format.notes || format.all { InFull::NotesToo } else { InFull::FirstFindings };
    let mut sections = vec![
        summary::totals(file, &profile),
        stridescope_viewer::breakdown::text(facts, &advice, format.lines),
        stridescope_viewer::advice::findings(facts, &advice, in_full),
        stridescope_viewer::threads::summary(facts, &threads),
        summary::worst_lines(facts, &profile, format.lines),
        stridescope_viewer::ranks::tables(facts, format.lines),
    ];
    let further = [
        ("the loop nests", stridescope_viewer::timing::loops(facts, &advice, &profile, format.lines)),
        ("the miss ratios", stridescope_viewer::advice::curves(&advice)),
        ("the clusters", stridescope_viewer::clusters::summary(facts, &found)),
    ];
    summary::fill_screen(&mut sections, further, format.all);
    // Last, since the start may have scrolled away.
    sections.push(summary::warning_lines(facts));
    Ok(sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n"))
}

fn diff(file: &TraceFile) -> anyhow::Result<u8> {
    let (advice, folder) = (advise(file.facts()), std::env::current_dir().unwrap_or_default());
    let unmeasured = Unmeasured::of(file.facts(), &advice, &folder);
    crate::complain(&stridescope_viewer::fix::remarks(&unmeasured, &folder));
    crate::output::print_bytes(
        &unmeasured.patch.unified("not built, checked or timed, as `stridescope fix` would."),
    )
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let file = TraceFile::open(&args.file)?;
    if args.diff { diff(&file) } else { crate::print(&report(&file, &args.format)?) }
}
