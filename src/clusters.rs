//! `clusters`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use stridescope_analyzer::clusters::{self, Method, Options};
use stridescope_store::TraceFile;
use stridescope_store::facts::AccessType;
use stridescope_viewer::clusters as show;

use crate::values::{one_of, time_range};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The trace file
    #[arg(value_name = "DB", default_value = "stridescope.db")]
    file: PathBuf,
    /// How to find the clusters
    #[arg(long, default_value = Method::default().name(), value_parser = one_of(Method::ALL, Method::name))]
    method: Method,
    /// Run both methods, and show where they agree
    #[arg(long, conflicts_with = "method")]
    agreement: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Keep start-up code and call frames in separate clusters, and report their overlaps too
    #[arg(long)]
    all: bool,
    #[command(flatten, next_help_heading = "Parameters")]
    parameters: Parameters,
    #[command(flatten, next_help_heading = "Filters")]
    filter: Filter,
}

#[derive(clap::Args)]
struct Parameters {
    /// Multiplies the finest detail that is resolved: 64 bytes of code and 1 KiB of data
    #[arg(long, value_name = "FACTOR", default_value_t = Options::default().scale)]
    scale: f64,
    /// How many times denser than the background a cluster must be
    #[arg(long, value_name = "FACTOR", default_value_t = Options::default().min_density)]
    min_density: f64,
    /// The smallest cluster, as a percentage of the rows
    #[arg(long, value_name = "PERCENT", default_value_t = Options::default().min_percent)]
    min_percent: f64,
    /// Levels of the octree, or rounds of LoG cuts
    #[arg(long, value_name = "N", default_value_t = Options::default().depth)]
    depth: u32,
    /// The most clusters to report
    #[arg(long, value_name = "N", default_value_t = Options::default().limit)]
    limit: usize,
}

#[derive(Clone, clap::Args)]
struct Filter {
    /// Only rows with these times, both included; either may be left out
    #[arg(long, value_name = "FIRST..LAST", value_parser = time_range)]
    time: Option<RangeInclusive<u64>>,
    /// Only these threads, numbered from 1
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    thread: Vec<u32>,
    /// Only these ranks of a merged trace, numbered from 0
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    rank: Vec<u32>,
    /// Only instructions in a function that matches, or inlined into one
    #[arg(long, value_name = "GLOB")]
    function: Option<String>,
    /// Only these types of access
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    #[arg(value_parser = one_of(&AccessType::ALL, AccessType::name))]
    access_type: Vec<AccessType>,
}

impl Args {
    fn options(&self) -> Options {
        let Parameters { scale, min_density, min_percent, depth, limit } = self.parameters;
        let Filter { time, thread: threads, rank: ranks, function, access_type: access_types } =
            self.filter.clone();
        let filter = clusters::Filter { time, threads, ranks, function, access_types };
        Options { method: self.method, scale, min_density, min_percent, depth, limit, all: self.all, filter }
    }
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let options = args.options();
    options.check()?;
    let file = TraceFile::open(&args.file)?;
    options.filter.check_ranks(file.facts())?;
    let (facts, rows) = (file.facts(), clusters::load(&file)?);
    let as_text = |json| format!("{json:#}\n");
    crate::print(&if args.agreement {
        let both = clusters::agreement(facts, &rows, &options)?;
        if args.json { as_text(show::agreement_json(facts, &both)) } else { show::agreement_text(&both) }
    } else {
        let found = clusters::cluster(facts, &rows, &options)?;
        if args.json { as_text(show::json(facts, &found)) } else { show::text(facts, &found) }
    })
}
