//! The lackey source: stock Valgrind's text log, read as it is written.
//!
//! All processes share one log and its records name none of them. So the log is a socket, and the kernel
//! tells us who wrote each piece.

mod silence;

use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt, sockopt};
use object::{Object, ObjectSection};
use rustc_hash::{FxHashMap, FxHashSet};

use super::follow::{Ended, GRACE, Gap, Reader};
use super::tether::Tether;
use super::valgrind::Valgrind;
use super::valgrind_log::Log;
use crate::TraceError;
use crate::lackey_log::line;
use crate::lackey_log::stream::LogReader;
use crate::pass::{Process, Recorder};

const BUFFER_BYTES: usize = 1 << 16;
/// Lackey writes each line by itself. Letting lines gather is far cheaper than being woken for each.
const GATHERING_TIME: Duration = Duration::from_micros(100);
/// At the end, a log that stays quiet for this long has no writer left to silence.
const QUIET_TIME: Duration = Duration::from_millis(100);

struct Lackey {
    socket: UnixStream,
    buffer: Vec<u8>,
    /// Each with its unfinished line, the most recently heard last.
    streams: Vec<(LogReader, Vec<u8>)>,
    tethers: FxHashMap<u32, Tether>,
    closed: bool,
    log: Log,
}

pub(crate) fn prepare(valgrind: &Valgrind) -> Result<(Command, Box<dyn Reader>), TraceError> {
    let (socket, theirs) = UnixStream::pair().map_err(TraceError::system("open a socket"))?;
    setsockopt(&socket, sockopt::PassCred, &true).map_err(TraceError::system("open a socket"))?;
    _ = setsockopt(&theirs, sockopt::SndBuf, &(4 << 20));
    let mut command = valgrind.command("lackey", theirs.into())?;
    command.args([
        "--trace-mem=yes",
        "--trace-redir=yes",
        "--trace-sched=yes",
        "--trace-syscalls=yes",
        "--px-file-backed=sp-at-mem-access",
    ]);
    // Valgrind's guesses at the next block would log instructions that never ran.
    command.arg("--vex-guest-chase=no");
    let source = Lackey {
        socket,
        buffer: vec![0; BUFFER_BYTES],
        streams: Vec::new(),
        tethers: FxHashMap::default(),
        closed: false,
        log: Log::default(),
    };
    Ok((command, Box::new(source)))
}

/// Copies a program into `folder` with its DWARF hidden, for a Valgrind that cannot parse it.
pub(crate) fn copy_without_dwarf(program: &Path, folder: &Path) -> Option<PathBuf> {
    let mut bytes = std::fs::read(program).ok()?;
    let elf = object::File::parse(&*bytes).ok()?;
    let name_offset =
        elf.section_by_name(".debug_info")?.name_bytes().ok()?.as_ptr().addr() - bytes.as_ptr().addr();
    bytes[name_offset] = b'_';
    let copy = folder.canonicalize().ok()?.join(program.file_name()?);
    std::fs::write(&copy, bytes).ok()?;
    std::fs::set_permissions(&copy, std::os::unix::fs::PermissionsExt::from_mode(0o700)).ok()?;
    Some(copy)
}

fn parent_pid(pid: u32) -> Option<u32> {
    Some(procfs::process::Process::new(pid as i32).ok()?.stat().ok()?.ppid as u32)
}

fn read_line(text: &str, stream: &mut LogReader, log: &mut Log, recorder: &mut Recorder) {
    if let Some(record) = line::record(text) {
        stream.take(record, recorder);
        let (process, addresses) = stream.new_instructions();
        for (module, address) in addresses.filter_map(|address| Some((process.module_at(address)?, address)))
        {
            log.features.see(&process.program, module, std::iter::once(address));
        }
    } else if let Some((call, message)) = line::split_call(text) {
        log.read_line(call);
        read_line(message, stream, log, recorder);
    } else if let Some(message) = line::message(text) {
        stream.apply(message, recorder);
    } else {
        log.read_line(text);
    }
}

impl Lackey {
    /// The length of the next piece and its writer.
    fn receive(&mut self) -> Option<(usize, u32)> {
        let mut control = nix::cmsg_space!(UnixCredentials);
        let mut buffers = [IoSliceMut::new(&mut self.buffer)];
        let message =
            recvmsg::<()>(self.socket.as_raw_fd(), &mut buffers, Some(&mut control), MsgFlags::MSG_DONTWAIT)
                .ok()?;
        self.closed = message.bytes == 0;
        match message.cmsgs().ok()?.next()? {
            ControlMessageOwned::ScmCredentials(writer) if !self.closed => {
                Some((message.bytes, writer.pid() as u32))
            }
            _ => None,
        }
    }

    /// A writer not heard before is the first process, or a fork.
    fn take_stream(&mut self, pid: u32, recorder: &mut Recorder) -> (LogReader, Vec<u8>) {
        let position = |pid| self.streams.iter().position(|(stream, _)| stream.process.pid == pid);
        if let Some(index) = position(pid) {
            return self.streams.remove(index);
        }
        self.tethers.insert(pid, Tether::to(pid));
        let parent = parent_pid(pid).and_then(position).or(self.streams.len().checked_sub(1));
        let stream = match parent {
            Some(parent) => self.streams[parent].0.fork(pid, recorder),
            None => LogReader::new(Process::new(pid, None, String::new(), recorder)),
        };
        (stream, Vec::new())
    }

    /// Lets the processes that outlive the trace run on, at a bearable speed.
    fn release(&mut self) {
        let mut known: FxHashSet<u32> = self.tethers.drain().map(|(pid, _)| pid).collect();
        known.iter().for_each(|pid| _ = silence::silence(*pid));
        let (began, mut heard) = (Instant::now(), Instant::now());
        while heard.elapsed() < QUIET_TIME && began.elapsed() < GRACE && !self.closed {
            let Some((length, pid)) = self.receive() else {
                std::thread::sleep(QUIET_TIME / 20);
                continue;
            };
            heard = Instant::now();
            // A process that was in `exec` has a fresh copy of lackey.
            if known.insert(pid) || memchr::memmem::find(&self.buffer[..length], b"== Command: ").is_some() {
                silence::silence(pid);
            }
        }
        // With nobody reading the log, a warning of Valgrind's would end its process with SIGPIPE.
        let mut drain = Command::new("/bin/sh");
        drain.args(["-c", "command -p cat"]).process_group(0).current_dir("/");
        drain.stdout(Stdio::null()).stderr(Stdio::null());
        _ = self.socket.try_clone().and_then(|socket| drain.stdin(OwnedFd::from(socket)).spawn());
    }
}

impl Reader for Lackey {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        if self.closed { Vec::new() } else { vec![self.socket.as_fd()] }
    }

    fn read(&mut self, _: &[bool], recorder: &mut Recorder) -> Result<bool, TraceError> {
        let Some((length, pid)) = self.receive() else { return Ok(false) };
        let (mut stream, mut text) = self.take_stream(pid, recorder);
        text.extend(&self.buffer[..length]);
        let whole_lines = text.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
        for line in String::from_utf8_lossy(&text[..whole_lines]).lines() {
            read_line(line, &mut stream, &mut self.log, recorder);
        }
        text.drain(..whole_lines);
        if stream.ended {
            self.tethers.remove(&pid);
            recorder.retire(stream.process);
        } else {
            self.streams.push((stream, text));
        }
        if length < BUFFER_BYTES / 16 && self.streams.len() == 1 {
            std::thread::sleep(GATHERING_TIME);
        }
        Ok(true)
    }

    fn is_drained(&self) -> bool {
        self.closed
    }

    fn running(&self) -> Vec<&Process> {
        self.streams.iter().map(|(stream, _)| &stream.process).collect()
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Ended {
        let gap = match self.closed {
            true => (!self.streams.is_empty()).then_some(Gap::Killed),
            false => {
                self.release();
                Some(Gap::StillRunning)
            }
        };
        for (mut stream, _) in self.streams {
            stream.flush(recorder);
            recorder.retire(stream.process);
        }
        Ended { gap, log: self.log }
    }
}
