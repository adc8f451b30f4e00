//! The system calls that a signal cuts short: what is left of one, and how long it may wait.

use nix::libc;
use procfs::KernelVersion;

use super::descriptor::Descriptor;
use super::inspect;
use super::tracee::Call;

// x86-64's numbers, whatever this is compiled for.
const READ: i64 = 0;
const WRITE: i64 = 1;
const CLOSE: i64 = 3;
const PREAD: i64 = 17;
const READV: i64 = 19;
const WRITEV: i64 = 20;
pub(super) const GETPID: i64 = 39;
const SENDFILE: i64 = 40;
const CONNECT: i64 = 42;
const ACCEPT: i64 = 43;
const SENDTO: i64 = 44;
const RECVFROM: i64 = 45;
const SENDMSG: i64 = 46;
const RECVMSG: i64 = 47;
const SEMOP: i64 = 65;
const SIGTIMEDWAIT: i64 = 128;
const IO_GETEVENTS: i64 = 208;
const SEMTIMEDOP: i64 = 220;
const EPOLL_WAIT: i64 = 232;
const SPLICE: i64 = 275;
const EPOLL_PWAIT: i64 = 281;
const ACCEPT4: i64 = 288;
const PREADV: i64 = 295;
const RECVMMSG: i64 = 299;
const SENDMMSG: i64 = 307;
const GETRANDOM: i64 = 318;
const COPY_FILE_RANGE: i64 = 326;
const PREADV2: i64 = 327;
const PWRITEV2: i64 = 328;
const IO_PGETEVENTS: i64 = 333;
const IO_URING_ENTER: i64 = 426;
const EPOLL_PWAIT2: i64 = 441;

const READS: [i64; 7] = [READ, PREAD, READV, PREADV, PREADV2, RECVFROM, RECVMSG];
const WRITES: [i64; 5] = [WRITE, WRITEV, PWRITEV2, SENDTO, SENDMSG];
const OTHER_TRANSFERS: [i64; 9] = [
    SENDFILE,
    SPLICE,
    COPY_FILE_RANGE,
    GETRANDOM,
    RECVMMSG,
    SENDMMSG,
    IO_GETEVENTS,
    IO_PGETEVENTS,
    IO_URING_ENTER,
];

/// Waits that fail at any signal, where the kernel starts others again.
pub(super) const FRAGILE_WAITS: [i64; 9] = [
    SEMOP,
    SIGTIMEDWAIT,
    IO_GETEVENTS,
    SEMTIMEDOP,
    EPOLL_WAIT,
    EPOLL_PWAIT,
    IO_PGETEVENTS,
    IO_URING_ENTER,
    EPOLL_PWAIT2,
];

/// No call moves more.
const MAX_BYTES: u64 = 0x7fff_f000;
const MAX_VECTORS: u64 = 1024;
const MESSAGE_BYTES: u64 = 64;
const IO_EVENT_BYTES: u64 = 32;
const URING_WAITS: u64 = 1;
const URING_HAS_ARGUMENT: u64 = 1 << 3;
/// An absolute time, or an argument in a registered region.
const URING_OTHER_TIMES: u64 = 3 << 5;

/// Whether the kernel means to start the call again, unless a signal handler prevents it.
pub(super) fn is_restart(result: i64) -> bool {
    (-514..=-512).contains(&result)
}

/// Since Linux 5.12, `sendfile` returns when a pipe is full.
fn sendfile_waits_for_pipes() -> bool {
    KernelVersion::current().is_ok_and(|version| version < KernelVersion::new(5, 12, 0))
}

/// A call that carries on with the work, and what it returns if it does all that it is asked.
pub(super) struct Rest {
    pub(super) call: Call,
    pub(super) count: u64,
}

pub(super) struct Timeout {
    pub(super) nanoseconds: u64,
    /// What the call returns then, if it has moved nothing.
    pub(super) result: i64,
    /// Whether the time starts again whenever data moves.
    pub(super) is_per_wait: bool,
}

/// A call that has returned to a stopped thread.
pub(super) struct Returned {
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) call: Call,
    pub(super) result: i64,
}

fn rest(number: i64, arguments: [u64; 6], count: u64) -> Option<Rest> {
    Some(Rest { call: Call { number, arguments }, count })
}

impl Returned {
    /// Judged by the registers alone.
    pub(super) fn may_be_cut_short(&self) -> bool {
        let number = self.call.number;
        let is_transfer = [&READS[..], &WRITES, &OTHER_TRANSFERS].iter().any(|list| list.contains(&number));
        // `close` has done its work even if it fails.
        let has_failed = self.result == -i64::from(libc::EINTR) && number != CLOSE || is_restart(self.result);
        // It reports success if any completion is there, however many it was waiting for.
        let is_ring_wait = number == IO_URING_ENTER && self.call.arguments[3] & URING_WAITS != 0;
        number >= 0 && (has_failed || self.result > 0 && is_transfer || self.result == 0 && is_ring_wait)
    }

    fn descriptor(&self, argument: usize) -> Option<Descriptor> {
        Descriptor::of(self.pid, self.tid, self.call.arguments[argument])
    }

    fn words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
        bytemuck::pod_collect_to_vec(&inspect::memory(self.tid, address, 8 * N)).try_into().ok()
    }

    /// The first stretch of the call's buffers that is not done, up to `wanted` bytes in all.
    fn next_buffer(&self, wanted: u64) -> Option<(u64, u64)> {
        let [_, address, length, ..] = self.call.arguments;
        let vectors = |address, count: u64| -> Vec<u64> {
            let length = 16 * count.min(MAX_VECTORS) as usize;
            bytemuck::pod_collect_to_vec(&inspect::memory(self.tid, address, length))
        };
        let buffers = match self.call.number {
            READV | WRITEV | PREADV | PREADV2 | PWRITEV2 => vectors(address, length),
            SENDMSG | RECVMSG => self.words(address).map(|[_, _, address, count]| vectors(address, count))?,
            _ => vec![address, length],
        };
        let mut done = self.result as u64;
        let left = wanted.min(MAX_BYTES).checked_sub(done).filter(|left| *left > 0)?;
        buffers.as_chunks().0.iter().find_map(|&[address, length]| {
            let found = (done < length).then(|| (address.wrapping_add(done), left.min(length - done)));
            done = done.saturating_sub(length);
            found
        })
    }

    fn socket_flags(&self) -> u64 {
        match self.call.number {
            SENDTO | RECVFROM | SENDMMSG | RECVMMSG => self.call.arguments[3],
            SENDMSG | RECVMSG => self.call.arguments[2],
            _ => 0,
        }
    }

    fn has_flag(&self, flag: i32) -> bool {
        self.socket_flags() & flag as u64 != 0
    }

    fn rest_of_write(&self) -> Option<Rest> {
        let [fd, .., last] = self.call.arguments;
        let ((address, length), target) = (self.next_buffer(MAX_BYTES)?, self.descriptor(0)?);
        if self.call.number == PWRITEV2 && last as u32 != 0 {
            return None;
        }
        if target.is_socket() {
            // A write that has sent something raises no SIGPIPE, and has connected.
            let flags = self.socket_flags() & !(libc::MSG_FASTOPEN as u64) | libc::MSG_NOSIGNAL as u64;
            return rest(SENDTO, [fd, address, length, flags, 0, 0], length);
        }
        (target.is_pipe() || target.is_device())
            .then(|| rest(WRITE, [fd, address, length, 0, 0, 0], length))?
    }

    fn rest_of_read(&self) -> Option<Rest> {
        let ([fd, header, ..], source) = (self.call.arguments, self.descriptor(0)?);
        if !source.is_socket() {
            let wanted = if source.is_endless() { MAX_BYTES } else { source.raw_terminal()?.0 };
            let (address, length) = self.next_buffer(wanted)?;
            return rest(READ, [fd, address, length, 0, 0, 0], length);
        }
        let waits_for_all = self.has_flag(libc::MSG_WAITALL) && source.is_stream_socket();
        let (address, length) =
            self.next_buffer(if waits_for_all { MAX_BYTES } else { source.low_water_mark()? })?;
        // Descriptors that came with the rest would be lost.
        let takes_descriptors = self.call.number == RECVMSG
            && self.words(header).is_none_or(|[_, _, _, _, control]| control != 0)
            && source.is_unix_socket();
        let flags = self.socket_flags() | libc::MSG_WAITALL as u64;
        (!takes_descriptors && !self.has_flag(libc::MSG_PEEK | libc::MSG_OOB | libc::MSG_ERRQUEUE))
            .then(|| rest(RECVFROM, [fd, address, length, flags, 0, 0], length))?
    }

    /// What a call that has done part of its work would have gone on to do. `None` if it returns there anyway.
    pub(super) fn rest(&self) -> Option<Rest> {
        let (Call { number, arguments: [a, b, c, d, e, f] }, done) = (self.call, self.result as u64);
        let left = |count: u64| count.min(MAX_BYTES).checked_sub(done).filter(|left| *left > 0);
        match number {
            _ if WRITES.contains(&number) => self.rest_of_write(),
            _ if READS.contains(&number) => self.rest_of_read(),
            GETRANDOM => rest(number, [a + done, left(b)?, c, d, e, f], left(b)?),
            // The kernel has moved the offsets of these three.
            SENDFILE if !self.descriptor(0)?.is_pipe() || sendfile_waits_for_pipes() => {
                rest(number, [a, b, c, left(d)?, e, f], left(d)?)
            }
            COPY_FILE_RANGE => rest(number, [a, b, c, d, left(e)?, f], left(e)?),
            // It moves what the pipe holds, and waits for no more.
            SPLICE if !self.descriptor(2)?.is_pipe() => {
                rest(number, [a, b, c, d, left(e)?, f | u64::from(libc::SPLICE_F_NONBLOCK)], left(e)?)
            }
            RECVMMSG if self.has_flag(libc::MSG_WAITFORONE) || self.words(e) == Some([0, 0]) => None,
            // On a stream the last message may be only partly done.
            RECVMMSG | SENDMMSG if !self.descriptor(0)?.is_stream_socket() => {
                let count = left(u64::from(c as u32).min(MAX_VECTORS))?;
                rest(number, [a, b + MESSAGE_BYTES * done, count, d, e, f], count)
            }
            IO_GETEVENTS | IO_PGETEVENTS => {
                rest(number, [a, left(b)?, left(c)?, d + IO_EVENT_BYTES * done, e, f], left(b)?)
            }
            // It has submitted all, and only its wait is left.
            IO_URING_ENTER if d & URING_WAITS != 0 && u64::from(b as u32) == done => {
                rest(number, [a, 0, c, d, e, f], 0)
            }
            _ => None,
        }
    }

    fn timeout_at(&self, address: u64, error: i32) -> Option<Timeout> {
        let [seconds, nanoseconds] = self.words(address)?;
        let nanoseconds = seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds);
        Some(Timeout { nanoseconds, result: -i64::from(error), is_per_wait: false })
    }

    fn timeout_of_file(&self, argument: usize, is_sending: bool) -> Option<Timeout> {
        let file = self.descriptor(argument)?;
        if !file.is_socket() {
            let (least, nanoseconds) = file.raw_terminal()?;
            // With a least count, a terminal's timer starts at the first byte.
            let is_running = !is_sending && nanoseconds > 0 && (least == 0 || self.result > 0);
            return is_running.then_some(Timeout { nanoseconds, result: 0, is_per_wait: true });
        }
        let (nanoseconds, is_unix) = (file.socket_timeout(is_sending)?, file.is_unix_socket());
        let error = if self.call.number == CONNECT && !is_unix { libc::EINPROGRESS } else { libc::EAGAIN };
        let is_total = !(is_sending && is_unix || OTHER_TRANSFERS.contains(&self.call.number));
        Some(Timeout { nanoseconds, result: -i64::from(error), is_per_wait: !is_total })
    }

    /// Only of the calls that would start their time again. The kernel keeps that of `poll`, `futex` and sleeps.
    pub(super) fn timeout(&self) -> Option<Timeout> {
        let Call { number, arguments: [_, _, c, d, e, _] } = self.call;
        match number {
            EPOLL_WAIT | EPOLL_PWAIT => {
                let milliseconds = u64::try_from(d as i32).ok()?;
                Some(Timeout { nanoseconds: milliseconds * 1_000_000, result: 0, is_per_wait: false })
            }
            EPOLL_PWAIT2 => self.timeout_at(d, 0),
            SIGTIMEDWAIT => self.timeout_at(c, libc::EAGAIN),
            SEMTIMEDOP => self.timeout_at(d, libc::EAGAIN),
            IO_GETEVENTS | IO_PGETEVENTS => self.timeout_at(e, 0),
            IO_URING_ENTER if d & (URING_HAS_ARGUMENT | URING_OTHER_TIMES) == URING_HAS_ARGUMENT => {
                self.words(e).and_then(|[_, _, address]| self.timeout_at(address, libc::ETIME))
            }
            SPLICE => self.timeout_of_file(0, false).or_else(|| self.timeout_of_file(2, true)),
            CONNECT | SENDFILE | SENDMMSG => self.timeout_of_file(0, true),
            ACCEPT | ACCEPT4 | RECVMMSG => self.timeout_of_file(0, false),
            _ if WRITES.contains(&number) => self.timeout_of_file(0, true),
            _ if READS.contains(&number) => self.timeout_of_file(0, false),
            _ => None,
        }
    }
}
