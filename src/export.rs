//! `export`.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use clap::builder::PossibleValuesParser;
use stridescope_tracer::store::{Replacement, TraceFile, is_trace};
use stridescope_viewer::export::{ExportError, export, format_names};

#[derive(clap::Args)]
pub struct Args {
    /// The trace file
    #[arg(value_name = "DB", default_value = "stridescope.db")]
    file: PathBuf,
    /// The format to write
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(format_names()))]
    format: String,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    // A call graph is the one format that needs no accesses.
    let open = if args.format == "dot" { TraceFile::open_any } else { TraceFile::open };
    let (file, name) = (open(&args.file)?, args.output.display());
    ensure!(!is_trace(&args.output), "{name} is a trace, so it is left alone; choose another file with -o");
    let write =
        |out: &mut dyn Write| export(&file, &args.format, &mut BufWriter::with_capacity(1 << 16, out));
    let written = if args.output == Path::new("-") {
        write(&mut std::io::stdout().lock())
    } else {
        let mut out = Replacement::of(&args.output);
        write(&mut out).and_then(|()| out.finish().map_err(ExportError::Write))
    };
    match written {
        Err(ExportError::Write(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
        Err(ExportError::Write(error)) => {
            bail!("cannot write {name}: {error}; choose a writable folder with free space")
        }
        done => done.map(|()| 0).map_err(|error| anyhow!(error)),
    }
}
