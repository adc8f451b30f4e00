//! Text line by line, in a buffer of fixed size, with a count of the lines that no reader understood.

use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use stridescope_store::facts::Run;

use super::ImportError;

/// Far more than the longest C++ symbol that perf prints.
pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
/// Small enough to stay in the cache while it is parsed.
const READ_BYTES: usize = 1 << 17;

pub(crate) struct Lines {
    name: String,
    stream: Box<dyn Read + Send>,
    newline: u8,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Of the line that was given out last.
    number: u64,
    lacks_newline: bool,
    was_cut: Arc<AtomicBool>,
    skipped: u64,
    first_skipped: u64,
}

pub(crate) struct TextLine<'l> {
    /// Never empty, and without white space at its end.
    pub(crate) text: &'l [u8],
    /// Set for a last line without a newline, which may be only part of a record.
    pub(crate) may_be_cut: bool,
}

pub(super) fn overlong(name: &str, number: u64) -> ImportError {
    let problem = "it is longer than 1 MiB, which no record is; check that this is the right file".into();
    ImportError::Line { name: name.into(), number, problem }
}

/// The lines of a file's start, for detection.
pub(super) fn lines_of(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    head.split(|byte| matches!(byte, b'\n' | b'\r'))
        .map(<[u8]>::trim_ascii_end)
        .filter(|line| !line.is_empty())
}

impl Lines {
    pub(crate) fn new(
        name: String,
        stream: Box<dyn Read + Send>,
        newline: u8,
        was_cut: Arc<AtomicBool>,
    ) -> Self {
        Self {
            name,
            stream,
            newline,
            buffer: vec![0; MAX_LINE_BYTES + READ_BYTES],
            start: 0,
            end: 0,
            number: 0,
            lacks_newline: false,
            was_cut,
            skipped: 0,
            first_skipped: 0,
        }
    }

    /// What has been read ahead, for a reader that finds the ends of lines itself.
    #[inline]
    pub(super) fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Passes over whole lines at the start of [`Self::buffered`].
    #[inline]
    pub(super) fn advance(&mut self, lines: u64, bytes: usize) {
        self.number += lines;
        self.start += bytes;
    }

    /// Says whether there was more.
    fn refill(&mut self) -> Result<bool, ImportError> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end > MAX_LINE_BYTES {
            return Err(overlong(&self.name, self.number + 1));
        }
        loop {
            match self.stream.read(&mut self.buffer[self.end..][..READ_BYTES]) {
                Ok(bytes) => {
                    self.end += bytes;
                    return Ok(bytes > 0);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(ImportError::Read { name: self.name.clone(), cause }),
            }
        }
    }

    /// The next line that is not blank.
    pub(crate) fn next(&mut self) -> Result<Option<TextLine<'_>>, ImportError> {
        loop {
            let length = match memchr::memchr(self.newline, self.buffered()) {
                Some(newline) => newline + 1,
                None if self.refill()? => continue,
                None if self.start == self.end || self.was_cut.load(Relaxed) => return Ok(None),
                None => self.end - self.start,
            };
            let line = self.start..self.start + length;
            self.advance(1, length);
            self.lacks_newline = ![self.newline, b'\r'].contains(&self.buffer[line.end - 1]);
            if !self.buffer[line.clone()].trim_ascii_end().is_empty() {
                return Ok(Some(TextLine {
                    text: self.buffer[line].trim_ascii_end(),
                    may_be_cut: self.lacks_newline,
                }));
            }
        }
    }

    /// The line that follows, or after one blank line the next. It is empty at the end.
    pub(super) fn peek(&mut self) -> Result<&[u8], ImportError> {
        while memchr::memchr_iter(self.newline, self.buffered()).nth(1).is_none()
            && self.buffered().len() <= MAX_LINE_BYTES
            && self.refill()?
        {}
        let lines = self.buffered().split_inclusive(|byte| *byte == self.newline).take(2);
        let whole = lines.filter(|line| line.ends_with(&[self.newline]) || !self.was_cut.load(Relaxed));
        Ok(whole.map(<[u8]>::trim_ascii_end).find(|line| !line.is_empty()).unwrap_or_default())
    }

    /// Notes that the last line held no record. At an abrupt end, that is the rest of one.
    pub(crate) fn skip(&mut self) {
        if self.lacks_newline {
            return self.was_cut.store(true, Relaxed);
        }
        if self.skipped == 0 {
            self.first_skipped = self.number;
        }
        self.skipped += 1;
    }

    /// Notes that the format's own closing lines are missing.
    pub(super) fn mark_cut(&self) {
        self.was_cut.store(true, Relaxed);
    }

    /// Refuses the last line.
    pub(super) fn refuse(&self, problem: impl Into<String>) -> ImportError {
        ImportError::Line { name: self.name.clone(), number: self.number, problem: problem.into() }
    }

    pub(super) fn unusable(&self, problem: impl Into<String>) -> ImportError {
        ImportError::Unusable { name: self.name.clone(), problem: problem.into() }
    }

    pub(crate) fn report_to(&self, run: &mut Run) {
        run.complete &= !self.was_cut.load(Relaxed);
        run.warnings.extend(match self.skipped {
            0 => None,
            1 => Some(format!("skipped 1 line that is no record: line {}", self.first_skipped)),
            count => Some(format!(
                "skipped {count} lines that are no records; the first is line {}",
                self.first_skipped
            )),
        });
    }
}
