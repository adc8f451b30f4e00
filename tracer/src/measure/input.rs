//! Standard input for two runs. A file is read again, and what comes through a pipe is kept as it passes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write, stdin};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stridescope_store::scratch::Scratch;

pub(super) enum Input {
    /// With the place where the first run began.
    File(File, u64),
    Kept {
        folder: Scratch,
        is_whole: Arc<AtomicBool>,
    },
    /// A terminal, whose typing cannot be repeated, or nothing at all.
    Other,
}

const COPY: &str = "input";

impl Input {
    /// Before the first run, which inherits what this leaves as the standard input.
    pub(super) fn prepare() -> io::Result<Self> {
        let Ok(mut source) = stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Ok(Self::Other);
        };
        let kind = source.metadata()?.file_type();
        if kind.is_file() {
            return source.stream_position().map(|start| Self::File(source, start));
        }
        if !kind.is_fifo() && !kind.is_socket() {
            return Ok(Self::Other);
        }
        let (folder, (reader, mut writer), is_whole) =
            (Scratch::new()?, io::pipe()?, Arc::new(AtomicBool::new(true)));
        let (mut copy, theirs) = (File::create_new(folder.path().join(COPY))?, Arc::clone(&is_whole));
        nix::unistd::dup2_stdin(reader)?;
        // It is never joined, since the pipe may stay open when the program has ended.
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(length @ 1..) = source.read(&mut bytes) {
                theirs.fetch_and(copy.write_all(&bytes[..length]).is_ok(), Ordering::SeqCst);
                writer.write_all(&bytes[..length])?;
            }
            io::Result::Ok(())
        });
        Ok(Self::Kept { folder, is_whole })
    }

    pub(super) fn again(&self) -> io::Result<Stdio> {
        match self {
            Self::File(file, start) => {
                (&*file).seek(SeekFrom::Start(*start)).and_then(|_| Ok(file.try_clone()?.into()))
            }
            Self::Kept { is_whole, .. } if !is_whole.load(Ordering::SeqCst) => {
                Err(io::ErrorKind::StorageFull.into())
            }
            Self::Kept { folder, .. } => Ok(File::open(folder.path().join(COPY))?.into()),
            Self::Other => Ok(Stdio::null()),
        }
    }
}
