//! A file or standard input as one stream: unpacked, and in UTF-8 if it has a byte order mark.

use std::fs::File;
use std::io::{Chain, Cursor, ErrorKind, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::lines::{Lines, MAX_LINE_BYTES, overlong};
use super::{ImportError, format_names};
use crate::signals::{self, Interruption};

/// What detection may look at. It is longer than any line.
const HEAD_BYTES: usize = MAX_LINE_BYTES + 1;

type Bytes = Box<dyn Read + Send>;

pub(super) struct Input {
    pub(super) name: String,
    /// `None` for standard input.
    pub(super) path: Option<PathBuf>,
    /// The file itself, if it can be read at any position.
    pub(super) plain_file: Option<File>,
    stream: Chain<Cursor<Vec<u8>>, Bytes>,
    was_cut: Arc<AtomicBool>,
}

/// Ends, as if cut short, when a signal asks the process to stop.
struct Interruptible {
    file: File,
    interruption: Interruption,
    was_cut: Arc<AtomicBool>,
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        while self.interruption.check().is_ok() {
            let (ready, _) = signals::wait(&[self.file.as_fd()], Duration::from_secs(1));
            if ready[0] && self.interruption.check().is_ok() {
                return self.file.read(buffer);
            }
        }
        self.was_cut.store(true, Relaxed);
        Ok(0)
    }
}

/// Turns the abrupt end of a compressed stream into a plain end.
struct Unpacked {
    stream: Bytes,
    was_cut: Arc<AtomicBool>,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        match self.stream.read(buffer) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.was_cut.store(true, Relaxed);
                Ok(0)
            }
            other => other,
        }
    }
}

/// The stream's first bytes, followed by the rest of it.
fn peek(mut stream: Bytes, bytes: usize) -> std::io::Result<Chain<Cursor<Vec<u8>>, Bytes>> {
    let mut head = Vec::new();
    stream.by_ref().take(bytes as u64).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(stream))
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self, ImportError> {
        let is_stdin = path == "-";
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        if is_stdin && std::io::stdin().is_terminal() {
            let problem = "is a terminal; pipe a trace in, or name a file".into();
            return Err(ImportError::Unusable { name, problem });
        }
        // `perf record --threads` and `--kcore` make a folder.
        let inner = path.join("data");
        let path = if !is_stdin && inner.is_file() { &inner } else { path };
        let file = if is_stdin {
            std::io::stdin().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::open(path)
        };
        let input = file.and_then(|file| Self::of(file, name.clone()));
        let input = input.map_err(|cause| ImportError::Read { name, cause })?;
        Ok(Self { path: (!is_stdin).then(|| path.into()), ..input })
    }

    fn of(file: File, name: String) -> std::io::Result<Self> {
        let was_cut = Arc::new(AtomicBool::new(false));
        let mut plain_file = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
        let interruption = Interruption::catch();
        let raw = peek(Box::new(Interruptible { file, interruption, was_cut: was_cut.clone() }), 6)?;
        let mut unpacked = |stream: Bytes| -> Bytes {
            plain_file = None;
            Box::new(Unpacked { stream, was_cut: was_cut.clone() })
        };
        let stream = match raw.get_ref().0.get_ref()[..] {
            [0x1f, 0x8b, ..] => unpacked(Box::new(flate2::read::MultiGzDecoder::new(raw))),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => {
                unpacked(Box::new(liblzma::read::XzDecoder::new_multi_decoder(raw)))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                unpacked(Box::new(zstd::Decoder::new(raw)?))
            }
            _ => Box::new(raw),
        };
        // This only follows a byte order mark, so perf.data passes through as it is.
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        Ok(Self { name, path: None, plain_file, stream: peek(Box::new(decoded), HEAD_BYTES)?, was_cut })
    }

    /// The first mebibyte.
    pub(super) fn head(&self) -> &[u8] {
        self.stream.get_ref().0.get_ref()
    }

    /// Whether the stream is known to have ended early.
    pub(super) fn was_cut(&self) -> bool {
        self.was_cut.load(Relaxed)
    }

    pub(super) fn into_lines(self) -> Lines {
        let head = self.head();
        let newline = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
        Lines::new(self.name, Box::new(self.stream), newline, self.was_cut)
    }

    pub(super) fn unusable(&self, problem: impl Into<String>) -> ImportError {
        ImportError::Unusable { name: self.name.clone(), problem: problem.into() }
    }

    /// Says what the input is, where no format will have it.
    pub(super) fn unrecognised(&self) -> ImportError {
        let head = self.head();
        let has_tar_header = head.get(257..262) == Some(b"ustar");
        self.unusable(match head {
            _ if head.trim_ascii().is_empty() => "is empty; check the command that wrote it".into(),
            _ if head.starts_with(b"SQLite format 3") => {
                "is an SQLite file; a trace needs no import, so try `stridescope analyze` on it".into()
            }
            [0x7f, b'E', b'L', b'F', ..] => "is a program; trace it with `stridescope run -- PROGRAM`".into(),
            [b'P', b'K', 3, 4, ..] => "is a zip file or a spreadsheet; unpack it, or save it as CSV".into(),
            _ if has_tar_header || head.starts_with(b"BZh") => {
                "is a tar or bzip2 file; unpack it first".into()
            }
            _ if head.len() == HEAD_BYTES && memchr::memchr2(b'\n', b'\r', head).is_none() => {
                return overlong(&self.name, 1);
            }
            _ => format!(
                "is in none of the formats that can be imported ({}); a CSV file needs a header like \
                 time,instruction_address,data_address,access_type",
                format_names().collect::<Vec<_>>().join(", ")
            ),
        })
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.stream.read(buffer)
    }
}
