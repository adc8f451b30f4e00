//! The names that a runtime gives its generated code, in `/tmp/perf-PID.map`: lines of `START SIZE NAME`, in hex.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use nix::fcntl::OFlag;

use crate::pass::{Label, ProcessReport};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// An entry that claims more is taken to be damaged.
const MAX_CODE_BYTES: u64 = 64 << 20;
/// Files get their times from a clock that lags by up to a tick.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// A line that is still being written has no end yet.
fn entry(line: &str) -> Option<(Range<u64>, &str)> {
    let number = |text: &str| u64::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16).ok();
    let (start, rest) = line.strip_suffix('\n')?.trim_start().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    let (start, size) = (number(start)?, number(size).filter(|size| *size <= MAX_CODE_BYTES)?);
    Some((start..start.checked_add(size)?, name.trim())).filter(|(_, name)| !name.is_empty())
}

/// An address that two functions have had, one after the other, gets no name.
fn names_in(text: &str, addresses: impl Iterator<Item = u64>) -> BTreeMap<u64, Arc<str>> {
    let mut claims: BTreeMap<u64, Vec<&str>> = addresses.map(|address| (address, Vec::new())).collect();
    for (range, name) in text.split_inclusive('\n').filter_map(entry) {
        claims
            .range_mut(range)
            .filter(|(_, own)| own.len() < 2 && !own.contains(&name))
            .for_each(|(_, own)| own.push(name));
    }
    claims
        .into_iter()
        .filter(|(_, names)| names.len() == 1)
        .map(|(address, names)| (address, names[0].into()))
        .collect()
}

/// Anyone can write in `/tmp`, and an earlier process may have had the same pid. So the file must be a plain one of this
/// user's, that was made after `since`.
fn read(path: &Path, since: SystemTime) -> Option<String> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = std::fs::File::options().read(true).custom_flags(flags.bits()).open(path).ok()?;
    let found = file.metadata().ok()?;
    let made = [found.created(), found.modified()].into_iter().flatten().min()?;
    (found.is_file() && found.uid() == nix::unistd::geteuid().as_raw() && made + CLOCK_LAG >= since)
        .then_some(())?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Of a process that is still there.
fn start_of(pid: u32) -> Option<SystemTime> {
    let ticks = procfs::process::Process::new(pid.try_into().ok()?).ok()?.stat().ok()?.starttime;
    let uptime = Duration::from(nix::time::clock_gettime(nix::time::ClockId::CLOCK_BOOTTIME).ok()?);
    let after_boot = Duration::from_secs_f64(ticks as f64 / procfs::ticks_per_second() as f64);
    SystemTime::now().checked_sub(uptime.checked_sub(after_boot)?)
}

pub(super) struct PerfMaps {
    started: SystemTime,
    /// By pid. A process that was attached to is older than the trace.
    starts: BTreeMap<u32, SystemTime>,
}

impl PerfMaps {
    pub(super) fn new() -> Self {
        Self { started: SystemTime::now(), starts: BTreeMap::new() }
    }

    /// For the instructions that lie in no file.
    pub(super) fn names(&mut self, process: &ProcessReport) -> BTreeMap<u64, Arc<str>> {
        let sites = process.sites.iter().map(|own| (own.instruction_address, own.module, &own.label));
        let times = process.timer.times.iter().map(|own| (own.instruction_address, own.module, &own.label));
        let generated = Label::generated(None);
        let loose = sites.chain(times).filter(|(address, module, label)| {
            *address != 0 && module.is_none() && label.as_ref().is_none_or(|own| *own == generated)
        });
        let (pid, addresses) = (process.pid, Vec::from_iter(loose.map(|(address, ..)| address)));
        if addresses.is_empty() {
            return BTreeMap::new();
        }
        let since = *self.starts.entry(pid).or_insert_with(|| start_of(pid).unwrap_or(self.started));
        let text = read(Path::new(&format!("/tmp/perf-{pid}.map")), since);
        names_in(&text.unwrap_or_default(), addresses.into_iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_and_undisputed_entry_names_code() {
        let text = "100 10 JS:*step a.js:3\n0x0000000000000200 0x10 int Main.f()\r\n300 10 old\n308 10 new\n\
                    400 ffffffffffffffff all\n500 1g bad\n600 10 \nffffffffffffffff 10 last\n\n100 10 JS:*step a.js:3\n700 10 cu";
        let found =
            names_in(text, [0x10f, 0x110, 0x200, 0x300, 0x308, 0x400, 0x500, 0x600, 0x700].into_iter());
        let found = Vec::from_iter(found.iter().map(|(address, name)| (*address, &**name)));
        assert_eq!(found, [(0x10f, "JS:*step a.js:3"), (0x200, "int Main.f()"), (0x300, "old")]);
    }

    #[test]
    fn an_earlier_file_a_link_a_pipe_and_another_users_file_are_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let [own, link, pipe] = ["own", "link", "pipe"].map(|name| folder.path().join(name));
        let (before, later) =
            (SystemTime::now() - Duration::from_secs(60), SystemTime::now() + Duration::from_secs(60));
        std::fs::write(&own, "1 1 f\n").unwrap();
        std::os::unix::fs::symlink(&own, &link).unwrap();
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_eq!(read(&own, before).as_deref(), Some("1 1 f\n"));
        assert_eq!([read(&own, later), read(&link, before), read(&pipe, before)], [None, None, None]);
        // Only root can give a file away.
        if std::os::unix::fs::chown(&own, Some(nix::unistd::geteuid().as_raw() + 1), None).is_ok() {
            assert_eq!(read(&own, before), None);
        }
    }
}
