//! The probe source: our own Valgrind tool, with one connection for each process.

pub(crate) mod build;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod protocol;
mod ring;

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, Seek};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::process::Command;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use rustc_hash::FxHashMap;
use stridescope_program::valgrind_support::Features;

use super::follow::{Ended, Gap, Reader};
use super::valgrind::Valgrind;
use super::valgrind_log::Log;
use crate::TraceError;
use crate::pass::{Item, Origin, Process, Recorder};
use protocol::{Event, MapUse};
use ring::Ring;

const TOOL: &str = "stridescope";

/// What is known of one connection.
#[derive(Default)]
struct Connection {
    /// `None` until its first event.
    process: Option<Process>,
    /// `Some(is_exec)` while the latest event is the end marker.
    end_marker: Option<bool>,
    replies: Vec<u64>,
}

/// How processes descend from each other.
#[derive(Default)]
struct ProcessTree {
    /// Children of forks, by token, until they connect.
    pending_forks: FxHashMap<u64, Process>,
    latest_by_pid: FxHashMap<u32, u32>,
    /// Programs that `exec` is starting, by pid. A new one may connect before the old one is read to its end.
    execs_pending: FxHashMap<u32, i64>,
    /// Of the code that any of them has run.
    features: Features,
}

struct Probe {
    listener: UnixListener,
    connections: Vec<(Ring, Connection)>,
    tree: ProcessTree,
    /// The pids of those that ended without the end marker. The first program may have named none.
    killed: Vec<Option<u32>>,
    log: File,
}

/// `folder` holds the compiled probe. One that is steered asks when to trace.
pub(crate) fn prepare(
    valgrind: &Valgrind,
    folder: &Path,
    is_steered: bool,
) -> Result<(Command, Box<dyn Reader>), TraceError> {
    // An abstract socket leaves no file behind. Its name has one length, as the program's stack holds it.
    let name = format!("stridescope-{:016x}", RandomState::new().hash_one(std::process::id()));
    let listener = (SocketAddr::from_abstract_name(&name)
        .and_then(|address| UnixListener::bind_addr(&address)))
    .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
    .map_err(TraceError::system("open a socket"))?;
    let log = File::from(
        memfd_create("valgrind-log", MFdFlags::MFD_CLOEXEC).map_err(TraceError::system("open a log"))?,
    );
    let mut command =
        valgrind.command(TOOL, log.try_clone().map_err(TraceError::system("open a log"))?.into())?;
    command.env("VALGRIND_LIB", folder).args(["-q", &format!("--socket={name}")]);
    command.args(is_steered.then_some("--steered"));
    let probe =
        Probe { listener, connections: Vec::new(), tree: ProcessTree::default(), killed: Vec::new(), log };
    Ok((command, Box::new(probe)))
}

impl ProcessTree {
    fn count_exec(&mut self, pid: u32, change: i64) {
        match self.execs_pending.remove(&pid).unwrap_or(0) + change {
            0 => {}
            left => drop(self.execs_pending.insert(pid, left)),
        }
    }

    fn register(
        &mut self,
        pid: u32,
        fork_token: u64,
        program: String,
        recorder: &mut Recorder,
    ) -> Option<Process> {
        let mut process = if fork_token != 0 {
            self.pending_forks.remove(&fork_token)?
        } else {
            self.count_exec(pid, -i64::from(!self.latest_by_pid.is_empty()));
            Process::new(pid, self.latest_by_pid.get(&pid).copied(), program, recorder)
        };
        (process.pid, recorder.sees_clones) = (pid, true);
        process.expect_transfers();
        self.latest_by_pid.insert(pid, process.id());
        Some(process)
    }
}

impl Connection {
    /// `None` if the words are malformed.
    fn read(&mut self, mut words: &[u64], tree: &mut ProcessTree, recorder: &mut Recorder) -> Option<()> {
        while !words.is_empty() {
            self.end_marker = None;
            if let Some(process) = &mut self.process {
                words = process.consume(words, recorder)?;
            }
            if !words.is_empty() {
                let event;
                (event, words) = protocol::split_event(words)?;
                self.apply(event, tree, recorder)?;
            }
        }
        Some(())
    }

    fn apply(&mut self, event: Event, tree: &mut ProcessTree, recorder: &mut Recorder) -> Option<()> {
        let Some(process) = &mut self.process else {
            let Event::Hello { pid, fork_token, program } = event else { return None };
            self.process =
                Some(tree.register(pid, fork_token, program.to_string_lossy().into(), recorder)?);
            return Some(());
        };
        match event {
            Event::Hello { .. } => return None,
            Event::Block(items) => {
                let addresses = items.iter().filter_map(|item| match item {
                    Item::Instruction { address } => Some(*address),
                    _ => None,
                });
                if let Some(module) = addresses.clone().next().and_then(|first| process.module_at(first)) {
                    tree.features.see(&process.program, module, addresses);
                }
                process.define_block(&items, recorder);
            }
            Event::ThreadStart { slot, stack } => {
                process.start_thread(slot, recorder);
                process.set_stack(stack);
            }
            Event::ThreadSwitch { slot } => process.switch_thread(slot),
            Event::ThreadExit { slot } => process.end_thread(slot),
            Event::Map { range, usage: MapUse::Heap, .. } => process.map(range, Origin::Heap),
            Event::Map { range, usage: MapUse::Stack, .. } => process.map(range, Origin::Stack { thread: 1 }),
            Event::Map { range, path, .. } if path.is_empty() => process.map_anonymous(range),
            Event::Map { range, usage, file_offset, path } => {
                let module =
                    (usage == MapUse::Code).then(|| recorder.module(path.as_ref(), range.start, file_offset));
                match module.flatten() {
                    Some(module) if process.load(module.clone()) => {
                        self.replies.extend((module.binary.allocators.iter()).map(|(allocator, address)| {
                            protocol::watch_reply(*allocator, address.wrapping_add(module.bias))
                        }))
                    }
                    Some(_) => {}
                    None => process.map(range, Origin::File(path.to_string_lossy().into())),
                }
            }
            Event::Unmap(range) => process.unmap(range),
            Event::Allocate(range) => process.allocate(range),
            Event::Free(address) => process.free(address),
            Event::Transfer(range) => process.transfer(range),
            Event::Fork { token } => drop(tree.pending_forks.insert(token, process.fork(recorder))),
            Event::EndMarker { is_exec } => self.end_marker = Some(is_exec),
            Event::SignalEnter { stack_pointer, signal_stack } => {
                process.enter_signal(stack_pointer, signal_stack)
            }
            Event::SignalReturn { stack_pointer } => process.leave_signal(stack_pointer),
            Event::Bulk(operation) => process.take_block(operation, recorder),
            Event::Cloned { slot } => process.note_clone(slot),
            Event::Handover { slot, has_waiter } => process.note_handover(slot, has_waiter, recorder),
            Event::Steps(steps) => process.take_steps(steps.iter().filter_map(protocol::step), recorder),
            Event::AskOrders { held, positions } => {
                self.replies.extend(protocol::orders_reply(process.steer(held, positions, recorder)))
            }
            Event::AskWatches(address) => {
                self.replies.extend(protocol::watches_reply(process.watches_around(address, recorder)))
            }
        }
        Some(())
    }
}

impl Probe {
    fn accept(&mut self) -> Result<(), TraceError> {
        loop {
            let socket = match self.listener.accept() {
                Ok((socket, _)) => socket,
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(TraceError::system("follow another process")(error)),
            };
            // Any user can reach an abstract socket. Root's programs may change user.
            let me = nix::unistd::geteuid();
            if me.is_root()
                || getsockopt(&socket, PeerCredentials).is_ok_and(|peer| peer.uid() == me.as_raw())
            {
                self.connections.extend(Ring::receive(socket).map(|ring| (ring, Connection::default())));
            }
        }
    }

    fn close(&mut self, connection: Connection, recorder: &mut Recorder) {
        let pid = connection.process.as_ref().map(|own| own.pid);
        // A later program that sent nothing is still among the pending forks or execs.
        if connection.end_marker.is_none() && (pid.is_some() || self.tree.latest_by_pid.is_empty()) {
            self.killed.push(pid);
        }
        if let Some(process) = connection.process {
            self.tree.count_exec(process.pid, i64::from(connection.end_marker == Some(true)));
            recorder.retire(process);
        }
    }
}

impl Reader for Probe {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.connections.iter().map(|(ring, _)| ring.descriptor()).chain([self.listener.as_fd()]).collect()
    }

    fn read(&mut self, ready: &[bool], recorder: &mut Recorder) -> Result<bool, TraceError> {
        for index in (0..self.connections.len()).rev().filter(|index| ready[*index]) {
            let (ring, connection) = &mut self.connections[index];
            let (words, is_last) = ring.next();
            #[cfg(any(test, fuzzing))]
            fuzzing::keep(words);
            connection.read(words, &mut self.tree, recorder).ok_or(TraceError::Garbled)?;
            let may_rest = connection.process.as_ref().is_some_and(|own| own.may_rest(&recorder.schedule));
            connection.replies.extend(may_rest.then_some(protocol::REPLY_ASK));
            connection.replies.push(protocol::REPLY_DONE);
            ring.answer(&std::mem::take(&mut connection.replies));
            if is_last {
                let (_, connection) = self.connections.remove(index);
                self.close(connection, recorder);
            }
        }
        if ready.last() == Some(&true) {
            self.accept()?;
        }
        Ok(ready.contains(&true))
    }

    fn is_drained(&self) -> bool {
        self.connections.is_empty()
            && self.tree.pending_forks.is_empty()
            && self.tree.execs_pending.values().all(|left| *left <= 0)
    }

    fn running(&self) -> Vec<&Process> {
        self.connections.iter().filter_map(|(_, connection)| connection.process.as_ref()).collect()
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Ended {
        let mut log = Log::default();
        log.features = std::mem::take(&mut self.tree.features);
        _ = self.log.rewind();
        for line in BufReader::new(&self.log).split(b'\n').map_while(Result::ok) {
            log.read_line(&String::from_utf8_lossy(&line));
        }
        // A program that was dismissed before its first instruction leaves nothing out.
        self.tree.execs_pending.retain(|pid, _| !log.dismissed.contains(pid));
        self.killed.retain(|pid| pid.is_none_or(|pid| !log.dismissed.contains(&pid)));
        let gap = match (self.connections.is_empty(), self.is_drained()) {
            (false, _) => Some(Gap::StillRunning),
            (true, false) => Some(Gap::NeverStarted),
            (true, true) => (!self.killed.is_empty()).then_some(Gap::Killed),
        };
        for (ring, connection) in std::mem::take(&mut self.connections) {
            ring.answer(&[protocol::REPLY_DETACH]);
            self.close(connection, recorder);
        }
        Ended { gap, log }
    }
}
