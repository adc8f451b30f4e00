//! The way in for `fuzz/`: reads a stream without a probe, and keeps a real probe's stream as a seed.

use std::io::Write;
use std::path::Path;

use super::{Connection, ProcessTree};
use crate::TraceError;
pub use crate::pass::random_flow::follow as follow_random_flow;
use stridescope_store::facts::Run;
use stridescope_store::{Database, Output};

use crate::pass::Recorder;
use crate::symbolize;

/// Appends the words to the file that `STRIDESCOPE_FUZZ_SEED` names, if it names one.
pub(super) fn keep(words: &[u64]) {
    if let Some(path) = std::env::var_os("STRIDESCOPE_FUZZ_SEED") {
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(bytemuck::cast_slice(words)))
            .expect("the seed can be written");
    }
}

/// Stores the bytes as one process's stream. As in a real run, what precedes a garbled word is kept.
pub fn read_stream(bytes: &[u8], output: &Path) -> Result<(), TraceError> {
    let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    let mut run = Run::default();
    let cache = run.choose_cache("L1=1K:2:64,L2=4K:4:64".parse().ok());
    let mut recorder =
        Recorder::new(cache, None, None, symbolize::start(Database::create(Output::claim(output)?)?));
    let mut stream = Connection::default();
    let read = stream.read(&words, &mut ProcessTree::default(), &mut recorder);
    if let Some(process) = stream.process {
        recorder.retire(process);
    }
    recorder.finish(run)?;
    read.ok_or(TraceError::Garbled)
}
