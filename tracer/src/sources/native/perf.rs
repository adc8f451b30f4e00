//! Samples from the kernel's `cpu-clock` timer, which needs no PMU.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};
use rustc_hash::FxHashSet;

use super::event::{DEEP_STACK_BYTES, Event, YOUNG_NANOSECONDS, now, pause_since};
use super::inspect;
use super::perf_records::{Claims, PERIOD_NANOSECONDS, decode, decode_deep, records};
use super::queue::Producer;
use super::statuses::Statuses;

const DEEP_PERIOD_NANOSECONDS: u64 = 10_000_019;
/// While a run is young, a second timer adds deep samples, so that a loop of a few milliseconds gets a shape too.
const EARLY_PERIOD_NANOSECONDS: u64 = 1_000_003;
const STACK_BYTES: u32 = 256;
const PAGE_BYTES: usize = 4096;
/// An unprivileged user may lock 512 KiB for each CPU, which several runs at once have to share. Deep samples
/// have the second ring of a pair, so that they never crowd out a sample that carries time.
const RING_PAGES: [[usize; 2]; 3] = [[128, 128], [32, 64], [8, 16]];
const SMALLEST_RING_PAGES: [usize; 2] = [8, 0];
/// Where the callers are wanted, every sample copies more of the stack, and larger rings are tried first.
const LARGE_RING_PAGES: [[usize; 2]; 2] = [[512, 128], [256, 128]];
const MAX_LARGE_RING_BYTES: usize = 64 << 20;
/// A ring then has room for a tenth of a second.
const SAMPLES_PER_RING: usize = 256;
/// A record gets its time just before it is written, so the newest ones may still lack predecessors.
const SETTLING_NANOSECONDS: u64 = 1_000_000;
/// A process that keeps starting threads always has new ones, but by then they inherit the timers.
const MAX_ATTACHING_ROUNDS: usize = 8;

#[derive(Clone, Copy)]
struct Timer {
    cpu: usize,
    is_deep: bool,
    period_nanoseconds: u64,
    stack_bytes: u32,
}

impl Timer {
    /// For a running thread, or else for what the calling thread starts.
    fn open(self, tid: Option<u32>) -> io::Result<OwnedFd> {
        let fields = sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_REGS_USER;
        let identifier = tid.map_or(0, |_| sys::PERF_SAMPLE_IDENTIFIER);
        let mut attributes = perf_event_attr {
            type_: sys::PERF_TYPE_SOFTWARE,
            size: size_of::<perf_event_attr>() as u32,
            config: sys::PERF_COUNT_SW_CPU_CLOCK.into(),
            sample_type: (fields | sys::PERF_SAMPLE_STACK_USER | identifier).into(),
            // From ax to ip, and r8 to r15.
            sample_regs_user: 0xff_01ff,
            sample_stack_user: self.stack_bytes,
            clockid: libc::CLOCK_MONOTONIC,
            ..perf_event_attr::default()
        };
        attributes.sample_period = self.period_nanoseconds;
        attributes.set_disabled(tid.is_none().into());
        attributes.set_enable_on_exec(tid.is_none().into());
        attributes.set_inherit(1);
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_use_clockid(1);
        attributes.set_sample_id_all(1);
        if !self.is_deep {
            attributes.set_task(1);
            attributes.set_comm(1);
            attributes.set_comm_exec(1);
            attributes.set_mmap(1);
            attributes.set_mmap2(1);
            attributes.set_mmap_data(1);
        }
        let (tid, flags) = (tid.unwrap_or(0) as i32, sys::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: `attributes` outlives the call, and the descriptor that it returns has no other owner.
        unsafe {
            match perf_event_open(&raw mut attributes, tid, self.cpu as i32, -1, flags) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
            }
        }
    }
}

/// One CPU's buffer.
struct Ring {
    timer: Timer,
    event: OwnedFd,
    memory: MmapRaw,
    /// Only where running threads write to it.
    claims: Option<Claims>,
}

impl Ring {
    fn cursor(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both cursors are aligned words of the first page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }

    /// Whole records, as words.
    fn take(&self) -> Vec<u64> {
        let head = self.cursor(offset_of!(perf_event_mmap_page, data_head));
        let tail = self.cursor(offset_of!(perf_event_mmap_page, data_tail));
        let (end, data_bytes) = (head.load(Ordering::Acquire), self.memory.len() - PAGE_BYTES);
        // SAFETY: the word is aligned and mapped, and the kernel leaves it alone until the tail has passed it.
        let word = |at: u64| unsafe {
            self.memory.as_ptr().add(PAGE_BYTES + (at as usize & (data_bytes - 1))).cast::<u64>().read()
        };
        let words = (tail.load(Ordering::Relaxed)..end).step_by(8).map(word).collect();
        tail.store(end, Ordering::Release);
        words
    }

    fn read_into(&mut self, events: &mut Vec<Event>) {
        let (words, decode) = (self.take(), if self.timer.is_deep { decode_deep } else { decode });
        match &mut self.claims {
            Some(claims) => {
                events.extend(records(&words).filter_map(|record| decode(&claims.admit(record)?)))
            }
            None => events.extend(records(&words).filter_map(decode)),
        }
    }

    /// A timer for a running thread and for those that it starts, which writes here.
    fn attach(&mut self, tid: u32) -> io::Result<OwnedFd> {
        self.claims.get_or_insert_default();
        self.also_for(self.timer.open(Some(tid))?)
    }

    fn also_for(&self, event: OwnedFd) -> io::Result<OwnedFd> {
        // SAFETY: both descriptors are open, and the request takes no pointer.
        match unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), self.event.as_raw_fd()) } {
            0 => Ok(event),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

pub(super) struct Timers {
    rings: Vec<Ring>,
    attached: Vec<OwnedFd>,
    early: Vec<OwnedFd>,
}

fn has_code<T>(result: &io::Result<T>, code: i32) -> bool {
    result.as_ref().is_err_and(|error| error.raw_os_error() == Some(code))
}

impl Timers {
    /// The timers are set on the calling thread, switched off. The next process that it starts inherits them,
    /// and its `exec` switches them on, for all its threads and descendants.
    pub(super) fn open(wants_callers: bool) -> io::Result<Self> {
        let cpus = nix::unistd::sysconf(nix::unistd::SysconfVar::_NPROCESSORS_CONF)?.unwrap_or(1) as usize;
        let ring = |cpu: usize, pages: usize, is_deep: bool| {
            let stack_bytes = match () {
                () if is_deep => DEEP_STACK_BYTES,
                () if wants_callers => STACK_BYTES.max((pages * PAGE_BYTES / SAMPLES_PER_RING) as u32),
                () => STACK_BYTES,
            };
            let period_nanoseconds = if is_deep { DEEP_PERIOD_NANOSECONDS } else { PERIOD_NANOSECONDS };
            let timer = Timer { cpu, is_deep, period_nanoseconds, stack_bytes };
            let event = timer.open(None)?;
            let memory = MmapOptions::new().len((1 + pages) * PAGE_BYTES).map_raw(&event)?;
            Ok(Ring { timer, event, memory, claims: None })
        };
        let with_pages = |[pages, deep_pages]: [usize; 2]| {
            let kinds = [(pages, false), (deep_pages, true)].into_iter().filter(|(pages, _)| *pages > 0);
            let rings =
                kinds.flat_map(|(pages, is_deep)| (0..cpus).map(move |cpu| ring(cpu, pages, is_deep)));
            // An offline CPU has no timer.
            let rings: Vec<Ring> =
                rings.filter(|ring| !has_code(ring, libc::ENODEV)).collect::<io::Result<_>>()?;
            if rings.is_empty() {
                Err(io::Error::from_raw_os_error(libc::ENODEV))
            } else {
                let early = rings.iter().filter(|ring| ring.timer.is_deep).map(|ring| {
                    ring.also_for(
                        Timer { period_nanoseconds: EARLY_PERIOD_NANOSECONDS, ..ring.timer }.open(None)?,
                    )
                });
                Ok(Self { early: early.flatten().collect(), rings, attached: Vec::new() })
            }
        };
        let is_worth =
            |[pages, _]: &[usize; 2]| wants_callers && cpus * pages * PAGE_BYTES <= MAX_LARGE_RING_BYTES;
        let sizes = LARGE_RING_PAGES.into_iter().filter(is_worth).chain(RING_PAGES);
        sizes.map(with_pages).find(Result::is_ok).unwrap_or_else(|| with_pages(SMALLEST_RING_PAGES))
    }

    /// Starts to sample all threads of a running process. Each takes two descriptors for each CPU.
    pub(super) fn attach(&mut self, pid: u32) -> io::Result<()> {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
        let mut known = FxHashSet::default();
        for _ in 0..MAX_ATTACHING_ROUNDS {
            let new: Vec<u32> = inspect::threads(pid).into_iter().filter(|tid| known.insert(*tid)).collect();
            if new.is_empty() {
                break;
            }
            for tid in new {
                // The thread may have ended since.
                for event in self
                    .rings
                    .iter_mut()
                    .map(|ring| ring.attach(tid))
                    .filter(|event| !has_code(event, libc::ESRCH))
                {
                    self.attached.push(event?);
                }
            }
        }
        Ok(())
    }

    /// Sends the events in order of time, until told to stop.
    pub(super) fn serve(mut self, events: &Producer, stop: &AtomicBool) {
        let mut waiting: Vec<Event> = Vec::new();
        let (mut statuses, started) = (Statuses::default(), now());
        loop {
            self.early.retain(|_| now() - started < YOUNG_NANOSECONDS);
            let is_last = stop.load(Ordering::Acquire);
            let settled = if is_last { u64::MAX } else { now() - SETTLING_NANOSECONDS };
            self.rings.iter_mut().for_each(|ring| ring.read_into(&mut waiting));
            waiting.sort_by_key(|event| event.time);
            let mut ready: Vec<Event> =
                waiting.drain(..waiting.partition_point(|event| event.time < settled)).collect();
            statuses.follow(&mut ready);
            events.send(ready);
            if is_last {
                return;
            }
            std::thread::sleep(pause_since(started));
        }
    }
}
