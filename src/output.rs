//! Where results go: printing that survives a closed pipe, and files that replace none of another kind.

use std::io::{ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use stridescope_store::{Content, is_trace};
use stridescope_viewer::without_controls;

const DEFAULT_FILE: &str = "stridescope.db";

/// Writes a command's result to standard output, and returns its exit code.
pub fn print(text: &str) -> anyhow::Result<u8> {
    print_styled(&without_controls(text))
}

/// The same, for text whose only escape sequences are our own.
pub fn print_styled(text: &str) -> anyhow::Result<u8> {
    write(text.as_bytes())
}

/// The same, for a file's own bytes, which only a terminal must be kept from obeying.
pub fn print_bytes(bytes: &[u8]) -> anyhow::Result<u8> {
    if std::io::stdout().is_terminal() {
        print(&String::from_utf8_lossy(bytes).replace("\r\n", "\n"))
    } else {
        write(bytes)
    }
}

fn write(bytes: &[u8]) -> anyhow::Result<u8> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(0),
    }
}

/// Writes to standard error.
pub fn complain(text: &str) {
    _ = std::io::stderr().write_all(without_controls(text).as_bytes());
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

/// The file that `-o` names, or else the default, unless that holds something other than `content`.
pub fn chosen(given: Option<PathBuf>, content: Content) -> anyhow::Result<PathBuf> {
    given.map_or_else(|| spare_other(DEFAULT_FILE.as_ref(), content).map(|()| DEFAULT_FILE.into()), Ok)
}

/// Refuses a name that the user did not type, where a trace would replace a study or a study a trace.
pub fn spare_other(path: &Path, content: Content) -> anyhow::Result<()> {
    let Some(other) = Content::of(path).filter(|found| *found != content) else { return Ok(()) };
    let (name, what) = (path.display(), if other == Content::Study { "a study" } else { "a trace" });
    anyhow::bail!(
        "{name} holds {what}, so it is left alone; choose another file with -o, or replace it with -o {name}"
    )
}

/// Whether a file has content, and does not begin as `is_ours` expects.
pub fn is_foreign(path: &Path, is_ours: fn(&str) -> bool) -> bool {
    let Ok(file) = path.metadata() else { return false };
    let mut start = Vec::new();
    let mut read = || std::fs::File::open(path)?.take(1024).read_to_end(&mut start);
    !file.is_file() || file.len() > 0 && (read().is_err() || !is_ours(&String::from_utf8_lossy(&start)))
}

pub fn unwritable(path: &Path, cause: &std::io::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "cannot write {}: {cause}; choose a writable folder with free space, or another name",
        path.display()
    )
}
