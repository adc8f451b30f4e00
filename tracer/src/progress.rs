//! What a trace says while it runs, and when it has ended.

use stridescope_store::facts::Run;

/// Reported about ten times a second while the program runs.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    Accesses(u64),
    /// Something that the user should know now, not after a long wait.
    Notice(&'a str),
    /// Advice that comes while the program may be writing.
    Hint(&'a str),
    /// What takes the time, now that the program has ended.
    Stage(&'a str),
}

#[derive(Debug)]
pub struct Traced {
    pub accesses: u64,
    /// The program's own, or 128 plus its signal.
    pub exit_code: u8,
    /// Whether the run came to its own end, and no other rank of it may still be working.
    pub is_over: bool,
}

impl Traced {
    pub(crate) fn new(run: &Run, accesses: u64) -> Self {
        Self {
            accesses,
            is_over: run.complete && !run.launch.as_ref().is_some_and(crate::launch::has_company),
            exit_code: run.exit_code.or(run.signal.map(|signal| 128 + signal)).unwrap_or(0) as u8,
        }
    }
}
