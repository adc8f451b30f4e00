//! A program's output, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// The end of a long output is kept too, since errors and results come last.
const TAIL_BYTES: usize = 16 << 10;
/// What a pipe can hold at most, unless its limit was raised.
const PIPE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Captured {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted_bytes: u64,
}

impl Captured {
    fn push(&mut self, bytes: &[u8], head_bytes: usize) {
        let (head, tail) = bytes.split_at(bytes.len().min(head_bytes.saturating_sub(self.head.len())));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.omitted_bytes += excess as u64;
    }

    /// Whether its middle was left out.
    pub fn is_cut(&self) -> bool {
        self.omitted_bytes > 0
    }

    /// All of it, or where it was cut, the whole lines before the cut.
    pub fn bytes(&self) -> Vec<u8> {
        match self.is_cut() {
            true => {
                self.head[..memchr::memrchr(b'\n', &self.head).map_or(self.head.len(), |at| at + 1)].into()
            }
            false => self.head.iter().chain(&self.tail).copied().collect(),
        }
    }

    /// For reading: a cut is marked, and bytes that are not UTF-8 are replaced.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.is_cut() {
            bytes.extend(format!("\n[{} bytes left out]\n", self.omitted_bytes).bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into()
    }
}

/// Standard output and standard error.
pub(super) struct Outputs {
    pipes: [Option<File>; 2],
    captured: [Captured; 2],
    head_bytes: usize,
    buffer: Vec<u8>,
}

impl Outputs {
    pub(super) fn new(pipes: [Option<OwnedFd>; 2], head_bytes: usize) -> Self {
        let pipes = pipes.map(|pipe| pipe.map(File::from));
        Self { pipes, captured: Default::default(), head_bytes, buffer: vec![0; PIPE_BYTES] }
    }

    pub(super) fn is_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// Reads once from each pipe that is ready within `wait`, and says whether `other` is ready.
    pub(super) fn read(&mut self, other: Option<&PipeReader>, wait: Duration) -> bool {
        let descriptors = self.pipes.iter().flatten().map(AsFd::as_fd).chain(other.map(AsFd::as_fd));
        let mut waits: Vec<PollFd> = descriptors.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        _ = poll(&mut waits, PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX));
        let mut ready = waits.iter().map(|wait| wait.any() == Some(true)).collect::<Vec<_>>().into_iter();
        for (slot, captured) in self.pipes.iter_mut().zip(&mut self.captured) {
            let Some(pipe) = slot else { continue };
            if ready.next() == Some(true) {
                match pipe.read(&mut self.buffer) {
                    Ok(0) | Err(_) => *slot = None,
                    Ok(length) => captured.push(&self.buffer[..length], self.head_bytes),
                }
            }
        }
        ready.next() == Some(true)
    }

    /// Does not wait for the pipes to close: a daemon that left the group may hold them for ever.
    pub(super) fn finish(mut self) -> [Captured; 2] {
        self.read(None, Duration::ZERO);
        self.captured
    }
}
