//! Why a trace failed.

use stridescope_store::WriteError;

use crate::Problem;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("{0}")]
    NoProgram(String),
    #[error("{0}")]
    NotRunnable(String),
    #[error(transparent)]
    Unavailable(#[from] Problem),
    #[error(transparent)]
    Write(#[from] WriteError),
    /// Valgrind could not run the program, or stopped part-way.
    #[error("{0}")]
    Valgrind(String),
    #[error(
        "no function matching `{0}` ran, so nothing was recorded; check the name, try `*{bare}*`, or build with -g",
        bare = .0.trim_matches('*')
    )]
    NoMatch(String),
    /// The function or the phase that was asked for left nothing to record. Has the cause and the cure.
    #[error("{0}")]
    EmptyWindow(String),
    #[error("this backend cannot record such a phase; use --backend probe or --backend native")]
    NoPhases,
    #[error(
        "--measure cannot time this window, since the same seconds of a native run hold other work; choose it with --function, --skip-calls and --calls, or use --backend native"
    )]
    UnrepeatableWindow,
    /// By this signal.
    #[error("the program was stopped before it began, so nothing was recorded")]
    StoppedEarly(i32),
    #[error("the probe's stream is garbled, perhaps by a wild write in the program; try --backend lackey")]
    Garbled,
    #[error("cannot {action}: {cause}; `stridescope doctor` checks this machine")]
    System { action: &'static str, cause: std::io::Error },
}

impl TraceError {
    pub(crate) fn system<E: Into<std::io::Error>>(action: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::System { action, cause: cause.into() }
    }

    pub(crate) fn cannot_start() -> Self {
        Self::NotRunnable("the program cannot be started; check that it runs without stridescope".into())
    }

    /// 126, 127 and 128 plus a signal as in a shell; 125 for a failure of the tracing itself.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::NoProgram(_) => 127,
            Self::NotRunnable(_) => 126,
            Self::StoppedEarly(signal) => (128 + signal) as u8,
            _ => 125,
        }
    }
}
