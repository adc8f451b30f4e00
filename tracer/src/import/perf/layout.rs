//! The records of a perf.data file, as `perf_event_open(2)` lays them out.

use perf_event_open_sys::bindings::{
    self as sys, PERF_RECORD_COMM as COMM, PERF_RECORD_EXIT as EXIT, PERF_RECORD_FORK as FORK,
    PERF_RECORD_LOST as LOST, PERF_RECORD_MMAP as MMAP, PERF_RECORD_MMAP2 as MMAP2,
    PERF_RECORD_SAMPLE as SAMPLE,
};
use rustc_hash::FxHashMap;

use super::files::Identity;
use super::{Event, Map, MemorySample};

/// The bits of `sample_type`.
mod has {
    pub(super) use perf_event_open_sys::bindings::{
        PERF_SAMPLE_ADDR as ADDR, PERF_SAMPLE_BRANCH_STACK as BRANCH_STACK,
        PERF_SAMPLE_CALLCHAIN as CALLCHAIN, PERF_SAMPLE_CPU as CPU, PERF_SAMPLE_DATA_SRC as DATA_SRC,
        PERF_SAMPLE_ID as ID, PERF_SAMPLE_IDENTIFIER as IDENTIFIER, PERF_SAMPLE_IP as IP,
        PERF_SAMPLE_PERIOD as PERIOD, PERF_SAMPLE_RAW as RAW, PERF_SAMPLE_READ as READ,
        PERF_SAMPLE_REGS_USER as REGS_USER, PERF_SAMPLE_STACK_USER as STACK_USER,
        PERF_SAMPLE_STREAM_ID as STREAM_ID, PERF_SAMPLE_TID as TID, PERF_SAMPLE_TIME as TIME,
        PERF_SAMPLE_WEIGHT as WEIGHT, PERF_SAMPLE_WEIGHT_STRUCT as WEIGHT_STRUCT,
    };
}

/// Little-endian fields, read from the front.
#[derive(Clone, Copy)]
pub(super) struct Fields<'b>(pub(super) &'b [u8]);

impl<'b> Fields<'b> {
    pub(super) fn bytes(&mut self, length: u64) -> Option<&'b [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    pub(super) fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.bytes(4)?.try_into().ok()?))
    }

    pub(super) fn u64(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes(8)?.try_into().ok()?))
    }

    fn skip_words(&mut self, count: u64) -> Option<()> {
        self.bytes(count.checked_mul(8)?).map(drop)
    }

    pub(super) fn word_at(mut self, index: u64) -> Option<u64> {
        self.skip_words(index)?;
        self.u64()
    }

    /// Up to its first zero, and up to anything that is not UTF-8.
    pub(super) fn text(self) -> &'b str {
        let bytes = self.0.split(|byte| *byte == 0).next().unwrap_or_default();
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

pub(super) struct Record {
    pub(super) kind: u32,
    pub(super) flags: u16,
    pub(super) body: Vec<u8>,
}

/// What one event's records hold.
#[derive(Clone, Copy, PartialEq)]
struct Layout {
    sample_type: u64,
    read_format: u64,
    /// Whether the other records end with a sample's time and ids.
    has_trailer: bool,
    branch_type: u64,
    user_registers: u64,
}

impl Layout {
    fn count(&self, fields: u32) -> u64 {
        (self.sample_type & u64::from(fields)).count_ones().into()
    }

    /// Passes over the fields between the period and the weight.
    fn skip_payload(&self, fields: &mut Fields) -> Option<()> {
        let bits = |value: u64, mask: u32| u64::from((value & u64::from(mask)).count_ones());
        if self.count(has::READ) > 0 {
            let members = if bits(self.read_format, sys::PERF_FORMAT_GROUP) > 0 { fields.u64()? } else { 1 };
            let times = sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING;
            let member_words = 1 + bits(self.read_format, sys::PERF_FORMAT_ID | sys::PERF_FORMAT_LOST);
            fields.skip_words(bits(self.read_format, times))?;
            fields.skip_words(members.checked_mul(member_words)?)?;
        }
        if self.count(has::CALLCHAIN) > 0 {
            let frames = fields.u64()?;
            fields.skip_words(frames)?;
        }
        if self.count(has::RAW) > 0 {
            let length = fields.u32()?;
            fields.bytes(length.into())?;
        }
        if self.count(has::BRANCH_STACK) > 0 {
            let branches = fields.u64()?;
            fields.skip_words(bits(self.branch_type, sys::PERF_SAMPLE_BRANCH_HW_INDEX))?;
            let branch_words = 3 + bits(self.branch_type, sys::PERF_SAMPLE_BRANCH_COUNTERS);
            fields.skip_words(branches.checked_mul(branch_words)?)?;
        }
        if self.count(has::REGS_USER) > 0 && fields.u64()? != 0 {
            fields.skip_words(self.user_registers.count_ones().into())?;
        }
        if self.count(has::STACK_USER) > 0 {
            let length = fields.u64()?;
            fields.bytes(length)?;
            fields.skip_words((length > 0).into())?;
        }
        Some(())
    }

    fn sample(&self, mut fields: Fields) -> Option<MemorySample<'static>> {
        let take = |fields: &mut Fields, field| {
            if self.count(field) > 0 { fields.u64().map(Some) } else { Some(None) }
        };
        take(&mut fields, has::IDENTIFIER)?;
        let (ip, ids) = (take(&mut fields, has::IP)?, take(&mut fields, has::TID)?);
        let (time, address) = (take(&mut fields, has::TIME)?, take(&mut fields, has::ADDR)?);
        fields.skip_words(self.count(has::ID | has::STREAM_ID | has::CPU | has::PERIOD))?;
        self.skip_payload(&mut fields)?;
        Some(MemorySample {
            pid: ids.map(|ids| ids as u32),
            tid: ids.map(|ids| (ids >> 32) as u32),
            time: time.map(|time| time % (1 << 62)),
            instruction_address: ip.unwrap_or(0),
            data_address: address.unwrap_or(0),
            weight: take(&mut fields, has::WEIGHT | has::WEIGHT_STRUCT)?.unwrap_or(0),
            data_source: take(&mut fields, has::DATA_SRC)?.unwrap_or(0),
            ..MemorySample::default()
        })
    }
}

/// The layouts of a recording's events.
#[derive(Default)]
pub(super) struct Layouts {
    first: Option<Layout>,
    by_id: FxHashMap<u64, Layout>,
}

impl Layouts {
    /// Takes a `perf_event_attr`, and the ids of the event's records.
    pub(super) fn add(&mut self, attributes: &[u8], ids: &[u8]) -> Option<()> {
        let word = |index| Fields(attributes).word_at(index);
        let layout = Layout {
            sample_type: word(3)?,
            read_format: word(4)?,
            has_trailer: word(5)? & 1 << 18 != 0,
            branch_type: word(9).unwrap_or(0),
            user_registers: word(10).unwrap_or(0),
        };
        self.first.get_or_insert(layout);
        self.by_id.extend(ids.as_chunks().0.iter().map(|id| (u64::from_le_bytes(*id), layout)));
        Some(())
    }

    /// All events have their id in the same place.
    fn of(&self, record: &Record) -> Option<Layout> {
        let (first, words) = (self.first?, record.body.len() as u64 / 8);
        let index = match (first.count(has::IDENTIFIER) > 0, record.kind == SAMPLE) {
            (true, true) => 0,
            (true, false) => words.wrapping_sub(1),
            (false, true) => first.count(has::IP | has::TID | has::TIME | has::ADDR),
            (false, false) => words.wrapping_sub(first.count(has::ID | has::STREAM_ID | has::CPU)),
        };
        let id = Fields(&record.body).word_at(index).filter(|_| first.count(has::IDENTIFIER | has::ID) > 0);
        Some(id.and_then(|id| self.by_id.get(&id).copied()).unwrap_or(first))
    }

    /// `None` for a kind of record that is not read, and 0 for one without a time.
    pub(super) fn time(&self, record: &Record) -> Option<u64> {
        let layout = self
            .of(record)
            .filter(|_| [MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2].contains(&record.kind))?;
        let from_end = layout.count(has::TIME | has::ID | has::STREAM_ID | has::CPU | has::IDENTIFIER);
        let index = match record.kind {
            SAMPLE => Some(layout.count(has::IDENTIFIER | has::IP | has::TID)),
            _ => (record.body.len() as u64 / 8).checked_sub(from_end).filter(|_| layout.has_trailer),
        };
        let index = index.filter(|_| layout.count(has::TIME) > 0);
        Some(index.and_then(|at| Fields(&record.body).word_at(at)).unwrap_or(0))
    }

    /// `None` if the record is too short for its fields.
    pub(super) fn event<'r>(&self, record: &'r Record) -> Option<Event<'r>> {
        // Each kind gives these two flags its own meaning.
        let (flag_13, flag_14) = (record.flags & 1 << 13 != 0, record.flags & 1 << 14 != 0);
        let mut fields = Fields(&record.body);
        Some(match record.kind {
            SAMPLE => Event::Sample(self.of(record)?.sample(fields)?),
            LOST => Event::Lost(fields.word_at(1)?),
            COMM => {
                Event::Name { pid: fields.u32()?, tid: fields.u32()?, name: fields.text(), is_exec: flag_13 }
            }
            EXIT => Event::Exit { pid: fields.u32()? },
            FORK => Event::Fork { pid: fields.u32()?, parent_pid: fields.u32()?, tid: fields.u32()? },
            MMAP | MMAP2 => {
                let (pid, start, length, file_offset) =
                    (fields.u64()? as u32, fields.u64()?, fields.u64()?, fields.u64()?);
                let (mut identity, mut is_code) = (Identity::Unknown, !flag_13);
                if record.kind == MMAP2 {
                    let file = fields.bytes(24)?;
                    identity = match flag_14 {
                        true => Identity::BuildId(file[4..].get(..file[0].into())?.to_vec()),
                        false => Identity::Inode {
                            number: Fields(file).word_at(1)?,
                            generation: Fields(file).word_at(2)?,
                        },
                    };
                    is_code = fields.u64()? & nix::libc::PROT_EXEC as u64 != 0;
                }
                let range = start..start.saturating_add(length);
                Event::Map(Map { pid, range, file_offset, is_code, name: fields.text(), identity })
            }
            _ => Event::Other,
        })
    }
}
