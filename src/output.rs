//! Printing that survives a closed pipe.

use std::io::{ErrorKind, Write};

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
