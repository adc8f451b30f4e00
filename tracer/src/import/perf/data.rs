//! perf.data, as a file, from `perf record -o -`, or as the folder of `perf record --threads`.
//!
//! It is read strictly from front to back, so that it can be compressed, piped or cut short. That rules out the
//! crate `linux-perf-data`: it seeks to the tables at a file's end before it gives any record, does not join the
//! files of a folder, and its samples leave out the weight and the data source.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use stridescope_store::Database;

use super::layout::{Fields, Record};
use super::records::{MAX_TABLE_BYTES, Sorter, Stop, next_record, read_bytes};
use super::{Event, SCRIPT_ARGUMENTS};
use crate::import::context::Context;
use crate::import::{Format, ImportError, Input};

pub(in crate::import) const FORMAT: Format = Format { name: "perf-data", score, read };

const MAGIC: &[u8] = b"PERFILE2";
const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";
const PIPE_HEADER_BYTES: u64 = 16;
const FOLDER_FEATURE: u64 = 1 << 24;

fn score(head: &[u8]) -> usize {
    if head.starts_with(MAGIC) || head.starts_with(BIG_ENDIAN_MAGIC) { usize::MAX } else { 0 }
}

impl<F: FnMut(Event)> Sorter<F> {
    /// Takes all that comes before the records, which includes each event's attributes and ids.
    fn add_layouts(&mut self, front: &[u8]) -> Option<()> {
        let section = |place: Fields| {
            let mut rest = Fields(front);
            rest.bytes(place.word_at(0)?)?;
            rest.bytes(place.word_at(1)?)
        };
        let entry_bytes = Fields(front).word_at(2).filter(|bytes| *bytes > 16)? as usize;
        for entry in section(Fields(front.get(24..)?))?.chunks_exact(entry_bytes) {
            let (attributes, ids) = entry.split_at(entry_bytes - 16);
            self.layouts.add(attributes, section(Fields(ids))?)?;
        }
        Some(())
    }

    fn read_file(&mut self, stream: &mut BufReader<&mut Input>, header: &Header) -> Result<(), Stop> {
        self.add_layouts(&read_bytes(stream, header.data_offset)?).ok_or(Stop::Cut)?;
        // A perf that was killed has not filled in the size.
        let mut data =
            stream.by_ref().take(if header.data_bytes == 0 { u64::MAX } else { header.data_bytes });
        self.read_records(&mut data)?;
        if data.limit() > 0 {
            return Err(Stop::Cut);
        }
        let places = read_bytes(stream, 16 * u64::from(header.tables))?;
        let end_of = |place: &[u8]| Some(Fields(place).word_at(0)?.saturating_add(Fields(place).word_at(1)?));
        let end = places.chunks(16).filter_map(end_of).max().unwrap_or(0);
        let rest = std::io::copy(stream, &mut std::io::sink()).map_err(Stop::Unreadable)?;
        if header.data_end() + places.len() as u64 + rest < end { Err(Stop::Cut) } else { Ok(()) }
    }
}

struct Header {
    data_offset: u64,
    data_bytes: u64,
    /// The first bits that say which tables follow the records, and how many do in all.
    features: u64,
    tables: u32,
}

impl Header {
    fn of(head: &[u8]) -> Option<Self> {
        let word = |index| Fields(head).word_at(index);
        let tables = (9..13).map(|index| word(index).map(u64::count_ones)).sum::<Option<u32>>()?;
        Some(Self { data_offset: word(5)?, data_bytes: word(6)?, features: word(9)?, tables })
    }

    fn data_end(&self) -> u64 {
        self.data_offset.saturating_add(self.data_bytes)
    }

    /// The build id of each file that has samples, by path.
    fn build_ids(&self, file: &File) -> Option<Vec<(String, Vec<u8>)>> {
        const BUILD_IDS: u64 = 1 << 2;
        let read_at = |offset: u64, length: u64| {
            let mut bytes = vec![0; length.min(MAX_TABLE_BYTES) as usize];
            file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
        };
        let earlier_tables = u64::from((self.features & (BUILD_IDS - 1)).count_ones());
        let place = read_at(self.data_end().checked_add(16 * earlier_tables)?, 16)
            .filter(|_| self.features & BUILD_IDS != 0)?;
        let table = read_at(Fields(&place).word_at(0)?, Fields(&place).word_at(1)?)?;
        let mut rest = &table[..];
        let entry = |record: Record| {
            Some((Fields(record.body.get(28..)?).text().to_owned(), record.body[4..24].to_vec()))
        };
        Some(std::iter::from_fn(|| next_record(&mut rest).ok()?).filter_map(entry).collect())
    }
}

/// Opens `data.0`, `data.1` and so on, which hold a CPU's records each. Says whether a number is missing.
fn parts_beside(header: &Path) -> std::io::Result<(Vec<BufReader<File>>, bool)> {
    let mut parts = Vec::new();
    for entry in std::fs::read_dir(header.with_file_name("."))? {
        let path = entry?.path();
        let number =
            path.file_name().and_then(|name| name.to_str()?.strip_prefix("data.")?.parse::<usize>().ok());
        parts.extend(number.map(|number| (number, path)));
    }
    parts.sort_unstable();
    let has_gap = parts.last().is_some_and(|(last, _)| *last >= parts.len());
    let files = parts.into_iter().map(|(_, path)| File::open(path).map(BufReader::new));
    Ok((files.collect::<Result<_, _>>()?, has_gap))
}

fn read(mut input: Input, database: Database, context: &mut Context) -> Result<(), ImportError> {
    let print_it = format!("import the output of `perf script {SCRIPT_ARGUMENTS}`");
    if input.head().starts_with(BIG_ENDIAN_MAGIC) {
        return Err(input.unusable(format!("comes from a big-endian machine; {print_it}")));
    } else if !input.head().starts_with(MAGIC) {
        return Err(input.unusable("is not a perf.data file; leave out --format"));
    }
    let is_pipe = Fields(input.head()).word_at(1) == Some(PIPE_HEADER_BYTES);
    let header = Header::of(input.head()).filter(|_| !is_pipe);
    let is_folder = header.as_ref().is_some_and(|header| header.features & FOLDER_FEATURE != 0);
    let parts = input.path.as_deref().filter(|_| is_folder).map(parts_beside).transpose();
    let (parts, lacks_part) =
        parts.map_err(|cause| ImportError::Read { name: input.name.clone(), cause })?.unwrap_or_default();
    let lacks_parts = is_folder && parts.is_empty();
    super::store(input.name.clone(), database, context, |session, recorder, run| {
        let build_ids =
            header.as_ref().zip(input.plain_file.as_ref()).and_then(|(header, file)| header.build_ids(file));
        session.files.build_ids.extend(build_ids.into_iter().flatten());
        let mut sorter = Sorter::new(|event: Event| session.take(event, recorder));
        let stream = &mut BufReader::with_capacity(1 << 16, &mut input);
        let ending = match &header {
            Some(header) => sorter.read_file(stream, header),
            None if is_pipe => {
                read_bytes(stream, PIPE_HEADER_BYTES).and_then(|_| sorter.read_records(stream))
            }
            None => Err(Stop::Cut),
        };
        let ending = ending.and(sorter.merge(parts));
        sorter.release(u64::MAX);
        run.complete = ending.is_ok() && !lacks_part && !sorter.has_damage && !input.was_cut();
        match ending {
            Err(Stop::Unreadable(cause)) => Err(ImportError::Read { name: input.name, cause }),
            Err(Stop::Auxiliary) => Err(input.unusable(format!(
                "holds a hardware trace, as Arm SPE makes, which only perf can decode; {print_it}"
            ))),
            _ if lacks_parts && !session.has_address => Err(input.unusable(
                "has no sample with a data address; if `perf record --threads` made it, import its whole folder, with data.0 and the rest",
            )),
            Err(Stop::Cut) if !session.has_address => Err(input.unusable(
                "is cut short or damaged before its first sample; copy it again, or repeat `perf mem record`",
            )),
            _ => Ok(()),
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::import::perf::records::AUXTRACE;
    use crate::import::testing::{accesses, check_damaged, data_source_of, imported};
    use crate::pass::sampled::Access;

    const FRONT_BYTES: usize = 104 + 128;

    fn bytes_of(words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// With a call chain of `frames` before the weight.
    fn record(access: &Access, frames: usize) -> Vec<u8> {
        let ids = u64::from(access.thread.unwrap()) << 32 | 7;
        let front =
            [access.instruction_address, ids, 5 + access.time.unwrap(), access.data_address, frames as u64];
        let back = [3 << 32 | u64::from(access.latency_cycles.unwrap()), data_source_of(access)];
        let body = [&front[..], &vec![1; frames], &back].concat();
        bytes_of(&[&[(8 * (1 + body.len() as u64)) << 48 | 9], &body[..]].concat())
    }

    fn file(records: &[u8]) -> Vec<u8> {
        let header = [104, 128, 104, 128, FRONT_BYTES as u64, records.len() as u64, 0, 0, 0, 0, 0, 0];
        let mut attributes = [0; 16];
        attributes[3] = 0x100_802f;
        [MAGIC, &bytes_of(&header), &bytes_of(&attributes), records].concat()
    }

    proptest! {
        #![proptest_config(crate::seeded(48))]

        #[test]
        fn recordings_read_back_in_order_and_keep_their_whole_records(mut accesses in accesses(), frames in 0..5usize, seed: u64) {
            accesses.iter_mut().for_each(|access| access.size_bytes = None);
            let mut records: Vec<Vec<u8>> = accesses.iter().map(|access| record(access, frames)).collect();
            let (whole, length) = (file(&records.concat()), records[0].len());
            let kept = length + seed as usize % (length * (records.len() - 1));
            let (run, rows) = imported(&whole[..FRONT_BYTES + kept]).unwrap();
            prop_assert_eq!((run.complete, &rows[..]), (false, &accesses[..kept / length]));

            records.rotate_left(seed as usize % accesses.len());
            let (run, rows) = imported(&file(&records.concat())).unwrap();
            prop_assert_eq!((run.complete, rows), (true, accesses));
            check_damaged(whole, seed);
        }
    }

    #[test]
    fn a_hardware_trace_is_refused_with_the_command_that_decodes_it() {
        let said = imported(&file(&bytes_of(&[8 << 48 | u64::from(AUXTRACE)]))).err().unwrap().to_string();
        assert!(said.contains("Arm SPE") && said.contains("`perf script "), "{said}");
    }
}
