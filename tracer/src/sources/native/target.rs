//! The running process of `--pid`: whether it can be sampled, and what it has done before the first sample.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User, geteuid};
use procfs::process::{Process, StatFlags};

use super::event::{Event, Kind, Mapping};
use super::inspect;
use crate::Problem;

const DELETED: &str = " (deleted)";

pub(crate) struct Target {
    pub(super) pid: u32,
    /// Tells it from a later process with the same id.
    start_time: u64,
    pub(crate) command: Vec<OsString>,
}

fn words(command_line: &[u8]) -> Vec<OsString> {
    // A program that sets its own title pads it with zeros.
    let length = command_line.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    command_line[..length].split(|byte| *byte == 0).map(|word| OsString::from_vec(word.into())).collect()
}

fn not_permitted(pid: u32, owner: Uid) -> String {
    if owner == geteuid() {
        return format!(
            "process {pid} has privileges or a protection that forbids reading it; sample it with sudo, or start the program under stridescope"
        );
    }
    let name = User::from_uid(owner).ok().flatten().map_or(format!("user {owner}"), |user| user.name);
    format!("process {pid} belongs to {name}; run stridescope as that user, or with sudo")
}

impl Target {
    pub(crate) fn find(pid: u32) -> Result<Self, Problem> {
        let refuse = |cause: String| Err(Problem { cause, cure: None });
        let Some((stat, status)) = inspect::stat(pid, pid).zip(inspect::status(pid, pid)) else {
            return refuse(format!(
                "there is no process {pid}; `pgrep -a NAME` lists the ids of a program's processes"
            ));
        };
        if status.tgid as u32 != pid {
            return refuse(format!("{pid} is a thread of process {0}; give --pid {0}", status.tgid));
        }
        if stat.flags & StatFlags::PF_KTHREAD.bits() != 0 {
            return refuse(format!(
                "process {pid} is a kernel thread, which runs no program; give a program's id"
            ));
        }
        if pid == std::process::id() {
            return refuse(format!("process {pid} is stridescope itself; give the program's id"));
        }
        let Some(&tid) = inspect::threads(pid).first() else {
            return refuse(format!(
                "process {pid} has ended, and is a zombie until its parent collects it; give the id of one that runs"
            ));
        };
        if std::fs::File::open(format!("/proc/{pid}/task/{tid}/maps")).is_err() {
            return refuse(not_permitted(pid, Uid::from_raw(status.ruid)));
        }
        let mut command =
            words(&std::fs::read(format!("/proc/{pid}/task/{tid}/cmdline")).unwrap_or_default());
        if command[0].is_empty() {
            command[0] = stat.comm.into();
        }
        Ok(Self { pid, start_time: stat.starttime, command })
    }

    pub(super) fn has_ended(&self) -> bool {
        // The first thread stays as a zombie for as long as another runs.
        inspect::stat(self.pid, self.pid).is_none_or(|stat| {
            stat.starttime != self.start_time || "ZX".contains(stat.state) && stat.num_threads <= 1
        })
    }

    /// Its time in the kernel and its page faults, so far.
    pub(super) fn kernel_work(&self) -> Option<[u64; 2]> {
        let stat = Process::new(self.pid as i32).ok()?.stat().ok().filter(|_| !self.has_ended())?;
        Some([inspect::kernel_nanoseconds(&stat), stat.minflt + stat.majflt])
    }

    fn thread_and_mappings(&self) -> (u32, Vec<Mapping>) {
        let tid = inspect::threads(self.pid).first().copied().unwrap_or(self.pid);
        (tid, inspect::mappings(self.pid, tid))
    }

    /// As if it had just started, with the threads and the mappings that it has now.
    pub(super) fn past(&self, time: u64) -> Vec<Event> {
        let threads = inspect::threads(self.pid).into_iter().map(|tid| Kind::Thread { tid, creator: None });
        let mappings = self.thread_and_mappings().1.into_iter().map(Kind::Map);
        let kinds = [Kind::Exec { name: inspect::name(self.pid) }].into_iter().chain(threads).chain(mappings);
        kinds.map(|kind| Event { time, pid: self.pid, kind }).collect()
    }

    /// In a container, a path leads to another file than it does here.
    pub(super) fn localize(&self, event: &mut Event) {
        let Kind::Map(Mapping { name, is_executable: true, .. }) = &mut event.kind else { return };
        let mut inside = OsString::from(format!("/proc/{}/root", self.pid));
        inside.push(&name);
        let identity = |path: &OsString| Path::new(path).metadata().ok().map(|file| (file.dev(), file.ino()));
        if identity(&inside).is_some_and(|own| Some(own) != identity(name)) {
            *name = inside;
        }
    }

    /// What the samples will lack.
    pub(super) fn warnings(&self) -> Vec<String> {
        let (tid, mappings) = self.thread_and_mappings();
        let code = || mappings.iter().filter(|mapping| mapping.is_executable);
        let replaced = code().find_map(|mapping| {
            mapping.name.to_str()?.strip_suffix(DELETED).filter(|name| !name.starts_with("/memfd:"))
        });
        let replaced = replaced.map(|name| {
            format!("{name} has been replaced or deleted since the process loaded it, so its code has no names or loops; start the program again")
        });
        let is_unreadable = code().all(|mapping| inspect::memory(tid, mapping.range.start, 1).is_empty());
        let unreadable = "the kernel forbids reading the process's memory, so some strides and callers are unknown; sample it with sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`";
        replaced.into_iter().chain((is_unreadable && !self.has_ended()).then(|| unreadable.into())).collect()
    }
}
