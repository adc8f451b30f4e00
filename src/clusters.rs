//! `clusters`.

use std::path::PathBuf;

use stridescope_analyzer::clusters::{self, Options};
use stridescope_tracer::store::TraceFile;
use stridescope_viewer::clusters::{json, text};

#[derive(clap::Args)]
pub struct Args {
    /// The trace file
    #[arg(value_name = "DB", default_value = "stridescope.db")]
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let file = TraceFile::open(&args.file)?;
    let found = clusters::find(&file, &Options::default())?;
    crate::print(&if args.json {
        format!("{:#}\n", json(file.facts(), &found))
    } else {
        text(file.facts(), &found)
    })
}
