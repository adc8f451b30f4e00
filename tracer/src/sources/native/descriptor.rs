//! What a traced thread's file descriptor leads to.

use std::ffi::CString;
use std::fs::Metadata;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use nix::libc;
use nix::sys::socket::{GetSockOpt, SockType, getsockopt, sockopt};
use nix::sys::time::TimeValLike;

pub(super) struct Descriptor {
    pid: u32,
    number: u32,
    path: String,
    file: Metadata,
}

/// A result that is not negative must be an open descriptor without an owner.
unsafe fn owned(result: libc::c_long) -> Option<OwnedFd> {
    (result >= 0).then(|| unsafe { OwnedFd::from_raw_fd(result as i32) })
}

/// Its pidfd.
pub(super) fn open_process(pid: u32) -> Option<OwnedFd> {
    // SAFETY: the call takes no pointer, and a descriptor that it returns has no other owner.
    unsafe { owned(libc::syscall(libc::SYS_pidfd_open, pid, 0)) }
}

impl Descriptor {
    pub(super) fn of(pid: u32, tid: u32, argument: u64) -> Option<Self> {
        let number = argument as u32;
        let path = format!("/proc/{pid}/task/{tid}/fd/{number}");
        Some(Self { pid, number, file: std::fs::metadata(&path).ok()?, path })
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.file.file_type().is_fifo()
    }

    pub(super) fn is_socket(&self) -> bool {
        self.file.file_type().is_socket()
    }

    pub(super) fn is_device(&self) -> bool {
        self.file.file_type().is_char_device()
    }

    /// `/dev/zero`, `/dev/full`, `/dev/random` or `/dev/urandom`.
    pub(super) fn is_endless(&self) -> bool {
        self.is_device() && [5, 7, 8, 9].map(|minor| libc::makedev(1, minor)).contains(&self.file.rdev())
    }

    /// Needs Linux 5.6, and some containers forbid it.
    fn duplicate(&self) -> Option<OwnedFd> {
        let process = open_process(self.pid)?;
        // SAFETY: the call takes no pointer, and a descriptor that it returns has no other owner.
        unsafe { owned(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), self.number, 0)) }
    }

    fn option<O: GetSockOpt>(&self, option: O) -> Option<O::Val> {
        self.is_socket().then(|| getsockopt(&self.duplicate()?, option).ok())?
    }

    /// Such as `TCPv6` or `UNIX-STREAM`.
    fn protocol(&self) -> Vec<u8> {
        let (path, mut name) = (CString::new(&*self.path).unwrap_or_default(), [0u8; 32]);
        let key = c"system.sockprotoname";
        // SAFETY: both strings end in a zero, and the call writes no more than the room that it is told of.
        unsafe { libc::getxattr(path.as_ptr(), key.as_ptr(), name.as_mut_ptr().cast(), name.len()) };
        name.into()
    }

    pub(super) fn is_unix_socket(&self) -> bool {
        self.protocol().starts_with(b"UNIX")
    }

    pub(super) fn is_stream_socket(&self) -> bool {
        let protocol = self.protocol();
        protocol.starts_with(b"TCP")
            || protocol.starts_with(b"UNIX-STREAM")
            || self.option(sockopt::SockType) == Some(SockType::Stream)
    }

    /// In nanoseconds.
    pub(super) fn socket_timeout(&self, is_sending: bool) -> Option<u64> {
        let limit =
            if is_sending { self.option(sockopt::SendTimeout) } else { self.option(sockopt::ReceiveTimeout) };
        Some(limit?.num_microseconds() as u64).filter(|time| *time > 0).map(|time| time.saturating_mul(1000))
    }

    /// `SO_RCVLOWAT` of a stream.
    pub(super) fn low_water_mark(&self) -> Option<u64> {
        let socket = self.is_socket().then(|| self.duplicate())??;
        let (mut bytes, mut size) = (0i32, size_of::<i32>() as libc::socklen_t);
        let (level, name) = (libc::SOL_SOCKET, libc::SO_RCVLOWAT);
        // SAFETY: the call writes no more than `size` bytes.
        unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, (&raw mut bytes).cast(), &raw mut size) };
        (bytes > 1 && self.is_stream_socket()).then_some(bytes as u64)
    }

    /// `VMIN`, and `VTIME` in nanoseconds, of a terminal that is not read by lines.
    pub(super) fn raw_terminal(&self) -> Option<(u64, u64)> {
        // A master reports the settings of its other side.
        let is_master = self.file.rdev() == libc::makedev(5, 2);
        let terminal = (self.is_device() && !is_master).then(|| self.duplicate())??;
        // SAFETY: all zeros are valid settings, and the call only fills them in.
        let settings = unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            (libc::tcgetattr(terminal.as_raw_fd(), &raw mut settings) == 0).then_some(settings)?
        };
        let [least, tenths] = [libc::VMIN, libc::VTIME].map(|index| u64::from(settings.c_cc[index]));
        (settings.c_lflag & libc::ICANON == 0).then_some((least, tenths * 100_000_000))
    }
}
