//! Starts the process that records for the window.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use nix::pty::{Winsize, openpty};
use stridescope_viewer::gui::channel::{Channel, Recorder};

#[derive(Debug)]
pub struct Launcher {
    stridescope: PathBuf,
    /// Each waits for one recorder.
    reapers: Mutex<Vec<JoinHandle<()>>>,
}

impl Launcher {
    pub fn new(stridescope: PathBuf) -> Self {
        Self { stridescope, reapers: Mutex::default() }
    }

    /// Waits until every recorder has finished its file and gone.
    pub fn wait(&self) {
        let mut reapers = self.reapers.lock().unwrap_or_else(PoisonError::into_inner);
        reapers.drain(..).for_each(|reaper| _ = reaper.join());
    }
}

impl Recorder for Launcher {
    fn start(&self) -> io::Result<(Channel, File)> {
        let (ours, theirs) = UnixStream::pair()?;
        // Into a pipe, a program would print nothing until its buffer was full.
        let terminal = openpty(&Winsize { ws_row: 24, ws_col: 96, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
        // Unlike the originals, the copies are not inherited.
        let (master, slave) = (terminal.master.try_clone()?, terminal.slave.try_clone()?);
        drop(terminal);
        let mut command = Command::new(&self.stridescope);
        command.arg("record-helper").env("TERM", "dumb").stdin(Stdio::from(OwnedFd::from(theirs)));
        let mut child = command.stdout(slave.try_clone()?).stderr(slave).spawn()?;
        let reaper = std::thread::spawn(move || _ = child.wait());
        self.reapers.lock().unwrap_or_else(PoisonError::into_inner).push(reaper);
        Ok((Channel(ours), master.into()))
    }
}
