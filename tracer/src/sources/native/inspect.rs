//! What the kernel tells about a running process.

use std::ffi::OsStr;
use std::io::IoSliceMut;
use std::os::unix::ffi::OsStrExt;

use nix::libc::{SIGCHLD, SIGCONT, SIGURG, SIGWINCH};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::{Schedstat, Stat};
use stridescope_store::known;

use super::event::Mapping;

fn path(pid: u32, tid: u32, name: &str) -> String {
    format!("/proc/{pid}/task/{tid}/{name}")
}

/// The parser takes only UTF-8, and the kernel may cut a thread's name in the middle of a character.
pub(super) fn status(pid: u32, tid: u32) -> Option<procfs::process::Status> {
    let bytes = std::fs::read(path(pid, tid, "status")).ok()?;
    FromRead::from_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()
}

pub(super) fn stat(pid: u32, tid: u32) -> Option<Stat> {
    Stat::from_file(path(pid, tid, "stat")).ok()
}

/// In whole clock ticks.
pub(super) fn kernel_nanoseconds(stat: &Stat) -> u64 {
    stat.stime * (1_000_000_000 / procfs::ticks_per_second())
}

/// Those that have not ended.
pub(super) fn threads(pid: u32) -> Vec<u32> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    all.filter(|tid| stat(pid, *tid).is_some_and(|stat| !"ZX".contains(stat.state))).collect()
}

/// A number among the kernel's settings, such as `yama/ptrace_scope`.
pub(super) fn kernel_setting(name: &str) -> Option<i32> {
    std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// Exact only while the thread is stopped. `None` where the kernel does not count it.
pub(super) fn cpu_nanoseconds(pid: u32, tid: u32) -> Option<u64> {
    known(Schedstat::from_file(path(pid, tid, "schedstat")).ok()?.sum_exec_runtime)
}

pub(super) fn name(pid: u32) -> String {
    stat(pid, pid).map(|stat| stat.comm).unwrap_or_default()
}

/// A thread's process, and that process's parent.
pub(super) fn family(tid: u32) -> Option<(u32, u32)> {
    status(tid, tid).map(|status| (status.tgid as u32, status.ppid as u32))
}

/// What a thread's `status` says of its sleeps and signals. All zero if it has ended.
#[derive(Default)]
pub(super) struct Status {
    /// Its voluntary context switches.
    pub(super) sleeps: u64,
    pub(super) threads: u64,
    pending: u64,
    /// None once the thread has ended.
    unblocked: u64,
    ignored: u64,
}

impl Status {
    pub(super) fn of(pid: u32, tid: u32) -> Self {
        let harmless: u64 = [SIGCHLD, SIGCONT, SIGURG, SIGWINCH].map(signal_bit).iter().sum();
        status(pid, tid).map_or_else(Self::default, |status| Self {
            sleeps: status.voluntary_ctxt_switches.unwrap_or(0),
            threads: status.threads,
            pending: status.sigpnd | status.shdpnd,
            unblocked: if status.state.starts_with('Z') { 0 } else { !status.sigblk },
            ignored: status.sigign | harmless & !status.sigcgt,
        })
    }

    pub(super) fn ignores(&self, signal: i32) -> bool {
        self.ignored & signal_bit(signal) != 0
    }

    pub(super) fn can_take(&self, signal: i32) -> bool {
        self.unblocked & signal_bit(signal) != 0
    }

    pub(super) fn has_pending(&self, signal: i32) -> bool {
        self.pending & signal_bit(signal) != 0
    }

    /// Whether one is pending.
    pub(super) fn has_ignored_signal(&self) -> bool {
        self.pending & self.unblocked & self.ignored != 0
    }
}

fn signal_bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// `procfs` would fail on the whole list if one path is not UTF-8, and the files are opened by these paths.
pub(super) fn mappings(pid: u32, tid: u32) -> Vec<Mapping> {
    let lines = std::fs::read(path(pid, tid, "maps")).unwrap_or_default();
    lines.split(|byte| *byte == b'\n').filter_map(mapping).collect()
}

fn mapping(line: &[u8]) -> Option<Mapping> {
    let fields: Vec<&[u8]> = line.splitn(6, |byte| *byte == b' ').collect();
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let field = |index: usize| str::from_utf8(fields.get(index)?).ok();
    let (start, end) = field(0)?.split_once('-')?;
    let name = fields.get(5).map(|name| name.trim_ascii_start()).filter(|name| !name.is_empty());
    Some(Mapping {
        range: hex(start)?..hex(end)?,
        file_offset: hex(field(2)?)?,
        is_executable: field(1)?.contains('x'),
        name: OsStr::from_bytes(name.unwrap_or(b"//anon")).into(),
    })
}

/// As many of the bytes as are mapped.
pub(super) fn memory(tid: u32, address: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    let remote = [RemoteIoVec { base: address as usize, len: length }];
    let copied = process_vm_readv(Pid::from_raw(tid as i32), &mut [IoSliceMut::new(&mut bytes)], &remote);
    bytes.truncate(copied.unwrap_or(0));
    bytes.shrink_to_fit();
    bytes
}

/// The code that the kernel lends to every 64-bit process, for reading clocks.
pub(super) fn vdso() -> Option<Vec<u8>> {
    let all = procfs::process::Process::myself().ok()?.maps().ok()?;
    let (start, end) = all.iter().find(|own| own.pathname == procfs::process::MMapPath::Vdso)?.address;
    Some(memory(std::process::id(), start, (end - start) as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_keeps_the_blanks_in_its_path() {
        let found = mapping(b"55d0a000-55d0b000 r-xp 00002000 fe:00 77     /my runs/a b").unwrap();
        assert_eq!(
            (found.range, found.file_offset, found.is_executable),
            (0x55d0_a000..0x55d0_b000, 0x2000, true)
        );
        assert_eq!(found.name, "/my runs/a b");
        assert_eq!(mapping(b"1000-2000 rw-p 00000000 00:00 0 ").unwrap().name, "//anon");
    }
}
