//! Where results go: printing that survives a closed pipe, and files that never replace a trace.

use std::io::{ErrorKind, Write};
use std::path::Path;

use stridescope_tracer::store::is_trace;

/// Writes a command's result to standard output, and returns its exit code.
pub fn print(text: &str) -> anyhow::Result<u8> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(0),
    }
}

/// Writes to standard error.
pub fn complain(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

/// Refuses an output file, given with `option`, that holds a trace or a study.
pub fn spare_trace(path: &Path, option: &str) -> anyhow::Result<()> {
    let name = path.display();
    anyhow::ensure!(
        !is_trace(path),
        "{name} is a trace or a study, so it is left alone; give {option} another file"
    );
    Ok(())
}

pub fn unwritable(path: &Path, cause: &std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot write {}: {cause}; choose a writable folder with free space", path.display())
}
