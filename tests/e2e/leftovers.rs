//! Runs stridescope where whatever it leaves behind can be seen: in `out`, in `tmp`, and among the processes.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, kill, killpg, signal};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{Folder, json_of, project_file, wait_until};

pub const OUT: &str = "out/a.db";
pub const SOURCES: [&str; 2] = ["probe", "native"];

/// Adds `tmp`, and `out` with an earlier trace at [`OUT`].
pub fn furnished(folder: Folder) -> Folder {
    ["tmp", "out"].iter().for_each(|name| std::fs::create_dir(folder.join(name)).unwrap());
    put_earlier(&folder);
    folder
}

fn earlier() -> Vec<u8> {
    std::fs::read(project_file("tests/fixtures/format-2.db")).unwrap()
}

pub fn put_earlier(folder: &Folder) {
    std::fs::write(folder.join(OUT), earlier()).unwrap();
}

pub fn has_earlier(folder: &Folder) -> bool {
    std::fs::read(folder.join(OUT)).unwrap() == earlier()
}

pub fn watched(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.stridescope(arguments);
    command.env("TMPDIR", folder.join("tmp"));
    command
}

#[track_caller]
pub fn analysis(folder: &Folder) -> Value {
    json_of(&mut watched(folder, &["analyze", OUT]))
}

pub fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = std::fs::read_dir(folder.join(name)).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

/// The live processes that work in the folder, or name it.
pub fn processes(folder: &Folder) -> usize {
    let root = folder.join("").canonicalize().unwrap();
    let is_ours = |entry: &std::fs::DirEntry| {
        let words = std::fs::read(entry.path().join("cmdline")).unwrap_or_default();
        std::fs::read_link(entry.path().join("cwd")).is_ok_and(|place| place.starts_with(&root))
            || String::from_utf8_lossy(&words).contains(root.to_str().unwrap())
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
}

/// Waits for the last process to end, and then checks that only the trace is left.
#[track_caller]
pub fn assert_tidy(folder: &Folder) {
    // A sweeper has no command line for a moment, as it starts `rm`, so one look may miss it.
    let mut quiet = 0;
    wait_until("the end of every process", || {
        quiet = if processes(folder) == 0 { quiet + 1 } else { 0 };
        quiet > 1 && (quiet > 100 || names_in(folder, "out").len() == 1)
    });
    let mut temporary = names_in(folder, "tmp");
    // Valgrind removes these microseconds after it has made them, unless it is killed just then.
    temporary.retain(|name| !name.starts_with("valgrind_proc_"));
    assert_eq!((names_in(folder, "out"), temporary), (vec!["a.db".to_owned()], Vec::new()));
}

/// An output that blocks its writer for as long as the first value lives.
pub fn blocked_output() -> (UnixStream, Stdio) {
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    while theirs.write(&[0; 4096]).is_ok() {}
    theirs.set_nonblocking(false).unwrap();
    (ours, OwnedFd::from(theirs).into())
}

/// A command in a process group of its own, as under a shell. It is killed when dropped.
pub struct Job(pub Child);

impl Job {
    pub fn start(command: &mut Command) -> Self {
        // Tests that a script runs in the background inherit an ignored SIGINT.
        // SAFETY: the closure makes one system call, and installs no handler.
        unsafe { command.pre_exec(|| Ok(signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?)) };
        Self(command.process_group(0).spawn().unwrap())
    }

    /// SIGINT goes to the whole group, as Ctrl-C does.
    pub fn send(&self, signal: Signal) {
        let pid = Pid::from_raw(self.0.id() as i32);
        if signal == Signal::SIGINT { killpg(pid, signal) } else { kill(pid, signal) }.unwrap();
    }

    /// The status as a shell reports it.
    pub fn wait(&mut self) -> i32 {
        wait_until("the command's end", || self.0.try_wait().unwrap().is_some());
        let status = self.0.wait().unwrap();
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
