//! `export`.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use clap::builder::PossibleValuesParser;
use stridescope_tracer::store::{TraceFile, is_trace};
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

/// Made at the first write, so that an export that is refused leaves an earlier one alone.
struct LateFile<'p>(&'p Path, Option<File>);

impl Write for LateFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let file = self.1.take().map_or_else(|| File::create(self.0), Ok)?;
        self.1.insert(file).write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    // A call graph is the one format that needs no accesses.
    let open = if args.format == "dot" { TraceFile::open_any } else { TraceFile::open };
    let (file, name) = (open(&args.file)?, args.output.display());
    ensure!(!is_trace(&args.output), "{name} is a trace, so it is left alone; choose another file with -o");
    let out: Box<dyn Write> = match args.output == Path::new("-") {
        true => Box::new(std::io::stdout().lock()),
        false => Box::new(LateFile(&args.output, None)),
    };
    match export(&file, &args.format, &mut BufWriter::with_capacity(1 << 16, out)) {
        Err(ExportError::Write(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
        Err(ExportError::Write(error)) => {
            bail!("cannot write {name}: {error}; choose a writable folder with free space")
        }
        done => done.map(|()| 0).map_err(|error| anyhow!(error)),
    }
}
