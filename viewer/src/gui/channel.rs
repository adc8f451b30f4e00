//! What the window and the process that records for it say to each other, as JSON on a socket.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stridescope_store::TraceFile;
use stridescope_store::secrets::Secrets;

/// What to record, as typed. An empty field means the command line's default. It is the first message, from
/// whichever side started the other.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// Quoted as for a shell.
    pub command: String,
    pub folder: String,
    pub backend: String,
    pub function: String,
    pub output: String,
    /// Any others of `trace`, quoted as for a shell.
    pub options: String,
}

impl Job {
    pub fn secrets(&self) -> Secrets {
        Secrets::of_lines([&*self.command, &self.options])
    }

    pub(super) fn masked(&self) -> Self {
        let secrets = self.secrets();
        let [command, options] = [&self.command, &self.options].map(|line| secrets.mask_command(line));
        Self { command, options, ..self.clone() }
    }
}

/// From the window. Hanging up stops the program too, and kills it if that is not enough.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The window is up, so the program may start.
    Begin,
    /// Why there is no window.
    Abandon(String),
    Stop,
    Kill,
}

/// From the recorder.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Accesses(u64),
    Notice(String),
    /// What takes the time after the program has ended.
    Stage(String),
    /// The trace is whole. There are `failures` only if the program failed.
    Recorded {
        path: OsString,
        failures: Vec<String>,
    },
    Failed(String),
}

impl Report {
    /// A program that the user has stopped has not failed.
    pub fn recorded(file: &TraceFile, was_stopped: bool) -> Self {
        let run = &file.facts().run;
        let has_failed = run.signal.is_some() || run.crash().or_else(|| run.failure()).is_some();
        let failures =
            if has_failed && !was_stopped { crate::summary::warnings(file.facts()) } else { Vec::new() };
        let path = std::path::absolute(file.path()).unwrap_or_else(|_| file.path().into());
        Self::Recorded { path: path.into(), failures }
    }
}

#[derive(Debug)]
pub struct Channel(pub UnixStream);

impl Channel {
    /// That the other side has gone shows in [`Self::receive`].
    pub fn send(&self, message: &impl Serialize) {
        _ = serde_json::to_vec(message).map(|bytes| (&self.0).write_all(&bytes));
    }

    /// Waits for one message, and reads no further. `None` once either side has hung up.
    pub fn receive<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&mut serde_json::Deserializer::from_reader(&self.0)).ok()
    }

    pub fn hang_up(&self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

/// The action that the command line supplies, since the window starts nothing itself.
pub trait Recorder: std::fmt::Debug {
    /// Starts a process that waits for a [`Job`]. The file gives all that it and its program print.
    fn start(&self) -> std::io::Result<(Channel, File)>;
}
