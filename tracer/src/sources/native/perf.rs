//! Samples from the kernel's `cpu-clock` timer, which needs no PMU. The layouts are those of
//! perf_event_open(2).

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use nix::libc;
use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::perf_event_open;

use super::event::{DEEP_STACK_BYTES, Event, Kind, Mapping, TimerSample, now};
use super::statuses::Statuses;
use crate::c_string::until_nul;

/// A prime, so that it keeps no step with the kernel's tick or the program's own timers.
pub(super) const PERIOD_NANOSECONDS: u64 = 500_009;
const DEEP_PERIOD_NANOSECONDS: u64 = 10_000_019;
const STACK_BYTES: u32 = 256;
const PAGE_BYTES: usize = 4096;
/// An unprivileged user may lock 512 KiB for each CPU, which several runs at once have to share. Deep samples
/// have the second ring of a pair, so that they never crowd out a sample that carries time.
const RING_PAGES: [[usize; 2]; 4] = [[128, 128], [32, 64], [8, 16], [8, 0]];
const READ_EVERY: Duration = Duration::from_millis(8);
/// A record gets its time just before it is written, so the newest ones may still lack predecessors.
const SETTLING_NANOSECONDS: u64 = 1_000_000;

fn open_event(cpu: usize, is_deep: bool) -> io::Result<OwnedFd> {
    let fields = sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_REGS_USER;
    let mut attributes = perf_event_attr {
        type_: sys::PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: sys::PERF_COUNT_SW_CPU_CLOCK.into(),
        sample_type: (fields | sys::PERF_SAMPLE_STACK_USER).into(),
        // From ax to ip, and r8 to r15.
        sample_regs_user: 0xff_01ff,
        sample_stack_user: if is_deep { DEEP_STACK_BYTES } else { STACK_BYTES },
        clockid: libc::CLOCK_MONOTONIC,
        ..perf_event_attr::default()
    };
    attributes.sample_period = if is_deep { DEEP_PERIOD_NANOSECONDS } else { PERIOD_NANOSECONDS };
    attributes.set_disabled(1);
    attributes.set_enable_on_exec(1);
    attributes.set_inherit(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    if !is_deep {
        attributes.set_task(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_mmap_data(1);
    }
    // SAFETY: `attributes` outlives the call, and the descriptor that it returns has no other owner.
    unsafe {
        match perf_event_open(&raw mut attributes, 0, cpu as i32, -1, sys::PERF_FLAG_FD_CLOEXEC.into()) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// One CPU's buffer. The mapping keeps its event open.
struct Ring(MmapRaw);

impl Ring {
    fn cursor(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both cursors are aligned words of the first page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().add(offset).cast()) }
    }

    /// Whole records, as words.
    fn take(&self) -> Vec<u64> {
        let head = self.cursor(offset_of!(perf_event_mmap_page, data_head));
        let tail = self.cursor(offset_of!(perf_event_mmap_page, data_tail));
        let (end, data_bytes) = (head.load(Ordering::Acquire), self.0.len() - PAGE_BYTES);
        // SAFETY: the word is aligned and mapped, and the kernel leaves it alone until the tail has passed it.
        let word = |at: u64| unsafe {
            self.0.as_ptr().add(PAGE_BYTES + (at as usize & (data_bytes - 1))).cast::<u64>().read()
        };
        let words = (tail.load(Ordering::Relaxed)..end).step_by(8).map(word).collect();
        tail.store(end, Ordering::Release);
        words
    }
}

pub(super) struct Timers {
    rings: Vec<Ring>,
    deep_rings: Vec<Ring>,
}

impl Timers {
    /// The timers are set on the calling thread, switched off. The next process that it starts inherits them,
    /// and its `exec` switches them on, for all its threads and descendants.
    pub(super) fn open() -> io::Result<Self> {
        let cpus = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_CONF)?.unwrap_or(1) as usize;
        let rings = |pages: usize, is_deep: bool| {
            let is_offline = |event: &io::Result<OwnedFd>| {
                event.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::ENODEV))
            };
            let ring = |event: io::Result<OwnedFd>| {
                Ok(Ring(MmapOptions::new().len((1 + pages) * PAGE_BYTES).map_raw(&event?)?))
            };
            let events = (0..cpus).map(|cpu| open_event(cpu, is_deep)).filter(|event| !is_offline(event));
            let rings: Vec<Ring> = events.map(ring).collect::<io::Result<_>>()?;
            if rings.is_empty() { Err(io::Error::from_raw_os_error(libc::ENODEV)) } else { Ok(rings) }
        };
        let with_pages = |[pages, deep_pages]: [usize; 2]| {
            let deep_rings = if deep_pages > 0 { rings(deep_pages, true)? } else { Vec::new() };
            Ok(Self { rings: rings(pages, false)?, deep_rings })
        };
        RING_PAGES[1..]
            .iter()
            .fold(with_pages(RING_PAGES[0]), |opened, pages| opened.or_else(|_| with_pages(*pages)))
    }

    /// Sends the events in order of time, until told to stop.
    pub(super) fn serve(self, events: &SyncSender<Vec<Event>>, stop: &AtomicBool) {
        let mut waiting: Vec<Event> = Vec::new();
        let mut statuses = Statuses::default();
        loop {
            let is_last = stop.load(Ordering::Acquire);
            let settled = if is_last { u64::MAX } else { now() - SETTLING_NANOSECONDS };
            self.rings.iter().for_each(|ring| waiting.extend(records(&ring.take()).filter_map(decode)));
            self.deep_rings
                .iter()
                .for_each(|ring| waiting.extend(records(&ring.take()).filter_map(decode_deep)));
            waiting.sort_by_key(|event| event.time);
            let mut ready: Vec<Event> =
                waiting.drain(..waiting.partition_point(|event| event.time < settled)).collect();
            statuses.follow(&mut ready);
            if !ready.is_empty() && events.send(ready).is_err() || is_last {
                return;
            }
            std::thread::sleep(READ_EVERY);
        }
    }
}

fn records(mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || words.split_off(..((*words.first()? >> 48) as usize / 8).max(1)))
}

fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

fn decode(record: &[u64]) -> Option<Event> {
    let [header, ids, body @ .., last] = record else { return None };
    let ((pid, second_id), mut time) = (halves(*ids), *last);
    let kind = match (*header as u32, body) {
        (sys::PERF_RECORD_SAMPLE, &[at, abi, ax, bx, cx, dx, si, di, bp, sp, ip, ref rest @ ..]) => {
            time = at;
            let (&[r8, r9, r10, r11, r12, r13, r14, r15], rest) = rest.split_first_chunk()?;
            let registers = [ax, cx, dx, bx, sp, bp, si, di, r8, r9, r10, r11, r12, r13, r14, r15];
            // The room for the stack, the stack, and last how much of it could be copied.
            let stack: &[u8] = bytemuck::cast_slice(rest.get(1..).unwrap_or_default());
            Kind::Sample(Box::new(TimerSample {
                tid: second_id,
                instruction_address: ip,
                nanoseconds: PERIOD_NANOSECONDS,
                registers: (abi as u32 == sys::PERF_SAMPLE_REGS_ABI_64).then_some(registers),
                stack_address: sp,
                stack: stack.get(..*last as usize)?.to_vec(),
                is_deep: false,
            }))
        }
        (sys::PERF_RECORD_MMAP2, &[start, length, file_offset, _, _, _, protection, ref name @ ..]) => {
            Kind::Map(Mapping {
                range: start..start.saturating_add(length),
                file_offset,
                is_executable: protection & libc::PROT_EXEC as u64 != 0,
                name: until_nul(name).into(),
            })
        }
        (sys::PERF_RECORD_COMM, name) if halves(*header).1 & sys::PERF_RECORD_MISC_COMM_EXEC != 0 => {
            Kind::Exec { name: until_nul(name).to_string_lossy().into() }
        }
        (sys::PERF_RECORD_FORK, [tids, ..]) if pid == second_id => Kind::Thread { tid: halves(*tids).0 },
        (sys::PERF_RECORD_FORK, _) => Kind::Fork { parent: second_id },
        (sys::PERF_RECORD_EXIT, [tids, ..]) => Kind::Exit { tid: halves(*tids).0 },
        // These begin with a time, so the thread is only in the trailer.
        (kind @ (sys::PERF_RECORD_THROTTLE | sys::PERF_RECORD_UNTHROTTLE), [.., ids]) => {
            let (pid, tid) = halves(*ids);
            return Some(Event {
                time,
                pid,
                kind: Kind::Throttle { tid, is_over: kind == sys::PERF_RECORD_UNTHROTTLE },
            });
        }
        (sys::PERF_RECORD_LOST, [count, ..]) => Kind::Lost(*count),
        _ => return None,
    };
    Some(Event { time, pid, kind })
}

/// Deep samples carry no time, so neither their loss nor their throttling matters.
fn decode_deep(record: &[u64]) -> Option<Event> {
    let mut event = decode(record)?;
    let Kind::Sample(sample) = &mut event.kind else { return None };
    (sample.nanoseconds, sample.is_deep) = (0, true);
    Some(event)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_sample_after_throttling_stands_for_the_pause_too() {
        let (ids, mut throttling) = (8 << 32 | 7, super::super::throttling::Throttling::default());
        let mut pause = |from: u64, to: u64| {
            for (kind, time) in [(5, from), (6, to)] {
                let Some(Event { time, pid: 7, kind: Kind::Throttle { tid, is_over } }) =
                    decode(&[kind | 48 << 48, time, 1, 2, ids, time])
                else {
                    panic!("record {kind} is misread")
                };
                throttling.note(tid, time, is_over);
            }
            [9, 8, 8].map(|tid| throttling.take_missed_nanoseconds(tid))
        };
        assert_eq!(pause(1_000_000, 4_000_000), [0, 3_000_000, 0]);
        // The thread slept, which is not CPU time.
        assert_eq!(pause(5_000_000, 900_000_000), [0, 0, 0]);
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn records_of_any_content_are_all_visited(bodies in prop::collection::vec((0u64..12, prop::collection::vec(prop_oneof![0u64..300, any::<u64>()], 0..60)), 0..6)) {
            let framed = |(kind, body): &(u64, Vec<u64>)| [&[kind | (8 + 8 * body.len() as u64) << 48], &body[..]].concat();
            let words: Vec<u64> = bodies.iter().flat_map(framed).collect();
            prop_assert_eq!(records(&words).map(decode).collect::<Vec<_>>().len(), bodies.len());
        }
    }
}
