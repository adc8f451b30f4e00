//! `merge`.

use std::path::PathBuf;

use stridescope_tracer::store::{MergeError, merge};

pub const EXAMPLE: &str =
    "Example:\n  mpirun -n 4 stridescope trace -o app.%r.db -- ./app\n  stridescope merge app.*.db -o app.db";

#[derive(clap::Args)]
pub struct Args {
    /// The ranks' trace files
    #[arg(value_name = "DB", required = true)]
    files: Vec<PathBuf>,
    /// The trace file to write
    #[arg(short, long, value_name = "DB", default_value = "stridescope.db")]
    output: PathBuf,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let merged = merge(&args.files, &args.output);
    if let Err(error @ MergeError::Interrupted(cause)) = &merged {
        crate::complain(&format!("stridescope: {error}\n"));
        return Ok(cause.exit_code());
    }
    crate::complain(&stridescope_viewer::ranks::merged(&merged?, &args.output));
    Ok(0)
}
