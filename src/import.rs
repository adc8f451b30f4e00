//! `import`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use stridescope_cache::CacheSpec;
use stridescope_store::{Content, TraceFile};
use stridescope_tracer::import::{ImportOptions, format_names, import};

#[derive(clap::Args)]
pub struct Args {
    /// The file to read, plain or packed with gzip, xz or zstd; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    input: PathBuf,
    /// The trace file to write [default: stridescope.db]
    #[arg(short, long, value_name = "DB")]
    output: Option<PathBuf>,
    /// The file's format [default: told from its content]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(format_names()))]
    format: Option<String>,
    /// The program that was traced, for the names of its code and data
    #[arg(long, value_name = "PROGRAM")]
    exe: Option<PathBuf>,
    /// Store exactly every N-th access [default: all of a CSV or perf file; else a step that adapts]
    #[arg(long, value_name = "N", value_parser = crate::values::step)]
    every: Option<NonZeroU64>,
    /// The simulated caches, as NAME=SIZE:WAYS:LINE,... [default: this CPU's]
    #[arg(long, value_name = "SPEC")]
    cache: Option<CacheSpec>,
    /// The CSV file holds every access, although its times have gaps
    #[arg(long)]
    full: bool,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let Args { input, output, format, exe: executable, every, cache, full: is_full } = args;
    let output = crate::output::chosen(output, Content::Trace)?;
    let options = ImportOptions { input, output, format, executable, every, cache, is_full };
    import(&options)?;
    let file = TraceFile::open_any(&options.output)?;
    crate::complain(&if file.has_trace()? {
        crate::analyze::headline(&file)?
    } else {
        crate::report::digest(&file)?
    });
    Ok(0)
}
