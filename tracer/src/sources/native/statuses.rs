//! How the program's descendants ended, which perf events do not say. Since Linux 6.15 a pidfd does, once its
//! process has been reaped.

use std::os::fd::{AsRawFd, OwnedFd};

use super::descriptor::open_process;
use super::event::{Event, Kind, now};

/// Leaves descriptors for the rest of the work.
const MAX_WATCHED: usize = 256;
const INFO_EXIT: u64 = 1 << 3;

/// The first version of `struct pidfd_info`.
#[repr(C)]
#[derive(Default)]
struct Info {
    mask: u64,
    cgroup: u64,
    ids: [u32; 11],
    wait_status: i32,
}

nix::ioctl_readwrite!(pidfd_get_info, 0xff, 11, Info);

#[derive(Default)]
pub(super) struct Statuses(Vec<(u32, OwnedFd)>);

impl Statuses {
    /// Watches the processes that these events start, and adds an event for each that has ended.
    pub(super) fn follow(&mut self, events: &mut Vec<Event>) {
        let born = events.iter().filter(|event| matches!(event.kind, Kind::Fork { .. }));
        let room = MAX_WATCHED - self.0.len();
        self.0.extend(born.filter_map(|event| Some((event.pid, open_process(event.pid)?))).take(room));
        self.0.retain(|(pid, descriptor)| {
            let mut info = Info { mask: INFO_EXIT, ..Info::default() };
            // SAFETY: the kernel only fills in `info`, whose size the request carries.
            let is_known = unsafe { pidfd_get_info(descriptor.as_raw_fd(), &raw mut info) }.is_ok();
            let has_ended = is_known && info.mask & INFO_EXIT != 0;
            let kind = Kind::Status(info.wait_status);
            events.extend(has_ended.then(|| Event { time: now(), pid: *pid, kind }));
            is_known && !has_ended
        });
    }
}
