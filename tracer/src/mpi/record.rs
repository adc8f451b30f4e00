//! Reads the records that `tracer/mpi/record.h` lays out. The program could have overwritten any of it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use stridescope_program::binary::{Binary, Frame, Lines};
use stridescope_store::facts::{Launch, MpiEvent, MpiInterval, MpiRank, MpiRole, MpiSite};

use crate::c_string::until_nul;

const SLOT_BYTES: u64 = 8 << 20;
const MAX_RECORDS: u64 = 1024;
const MAX_INTERVALS: u64 = 62;
const MAX_SITES: u64 = 4096;
const MAX_EVENTS: u64 = 16384;
/// The wrapper writes to no file that starts otherwise. The number of records follows it.
const MAGIC: &[u8; 16] = b"stridescope-mpi\n";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    numbers: [u64; 8],
    host: [u8; 128],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Site {
    numbers: [u64; 9],
    function: [u8; 32],
    module: [u8; 1024],
}

/// Reads one array after another.
struct Cursor<'f> {
    file: &'f File,
    offset: u64,
}

impl Cursor<'_> {
    fn take<T: Pod>(&mut self, used: u64, room: u64) -> io::Result<Vec<T>> {
        let mut items = vec![T::zeroed(); used.min(room) as usize];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut items), self.offset)?;
        self.offset += room * size_of::<T>() as u64;
        Ok(items)
    }
}

/// Keeps a number within SQLite's.
fn bounded(number: u64) -> u64 {
    number.min(i64::MAX as u64)
}

#[derive(Default)]
struct Names {
    binaries: FxHashMap<Box<OsStr>, Option<Arc<Binary>>>,
    lines: Lines,
}

impl Names {
    /// The innermost frame in the user's code.
    fn frame(&mut self, module: &OsStr, address: u64) -> Option<Frame> {
        let open = || Binary::open(module.as_ref()).map(Arc::new);
        let binary = self.binaries.entry(module.into()).or_insert_with(open).as_ref()?;
        let frames = self.lines.frames(binary, address);
        frames.iter().find(|frame| frame.is_users()).or(frames.last()).cloned()
    }

    fn site(&mut self, site: &Site) -> MpiSite {
        let [address, intervals, calls, sent_bytes, received_bytes, nanoseconds, polling, unlogged, overlap] =
            site.numbers.map(bounded);
        let frame = self.frame(until_nul(&site.module), address).unwrap_or_default();
        MpiSite {
            function: until_nul(&site.function).to_string_lossy().into(),
            caller: frame.function.as_deref().map(String::from),
            file: frame.file.as_deref().map(String::from),
            line: frame.line,
            intervals,
            calls,
            sent_bytes,
            received_bytes,
            nanoseconds,
            polling_nanoseconds: polling,
            unlogged_nanoseconds: unlogged,
            overlap_nanoseconds: overlap,
        }
    }
}

fn read(mut cursor: Cursor, names: &mut Names) -> io::Result<Option<(u32, MpiRank)>> {
    let head: Head = cursor.take(1, 1)?[0];
    let [pid, rank, size, nanoseconds, is_finalized, intervals, sites, events] = head.numbers.map(bounded);
    if rank >= size || size > Launch::MAX_SIZE.into() {
        return Ok(None);
    }
    let intervals: Vec<[u64; 4]> = cursor.take(intervals, MAX_INTERVALS)?;
    let sites: Vec<Site> = cursor.take(sites, MAX_SITES)?;
    let events: Vec<[u64; 6]> = cursor.take(events, MAX_EVENTS)?;
    let known = |site: u64| (site < sites.len() as u64).then_some(site as usize);
    let interval = |numbers: [u64; 4]| {
        let [number, site, entries, nanoseconds] = numbers.map(bounded);
        Some(MpiInterval { number: number as u32, site: known(site)?, entries, nanoseconds })
    };
    let event = |[site, role, channel, posted, entered, returned]: [u64; 6]| {
        let (site, role) = (known(site)?, *MpiRole::ALL.get(role as usize)?);
        Some(MpiEvent { site, role, channel, posted, entered, returned })
    };
    let rank = MpiRank {
        rank: rank as u32,
        size: size as u32,
        host: until_nul(&head.host).to_string_lossy().into(),
        nanoseconds: (nanoseconds > 0).then_some(nanoseconds),
        is_finalized: is_finalized != 0,
        intervals: intervals.into_iter().map_while(interval).collect(),
        sites: sites.iter().map(|site| names.site(site)).collect(),
        events: events.into_iter().filter_map(event).collect(),
    };
    Ok(Some((pid as u32, rank)))
}

/// Makes an empty file ready for the wrapper.
pub(super) fn prepare(file: &File) -> io::Result<()> {
    file.set_len((1 + MAX_RECORDS) * SLOT_BYTES)?;
    file.write_all_at(MAGIC, 0)
}

/// Each rank that ran under this tracer, with its pid, in order of starting.
pub(super) fn read_all(file: &File) -> io::Result<Vec<(u32, MpiRank)>> {
    let (count, mut names) =
        (Cursor { file, offset: MAGIC.len() as u64 }.take::<u64>(1, 1)?[0], Names::default());
    let slots = (1..=count.min(MAX_RECORDS)).map(|slot| Cursor { file, offset: slot * SLOT_BYTES });
    slots.filter_map(|cursor| read(cursor, &mut names).transpose()).collect()
}
