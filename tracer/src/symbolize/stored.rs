//! The pass's results as the facts that a file holds.

use stridescope_store::facts::{self, CodeTime, Datum, Process, Record, Site};
use stridescope_store::{Id, known};

use super::positions::Position;
use crate::loops::FunctionReport;
use crate::pass::threads::{LoopWork, Race, SharedWrite};
use crate::pass::{ProcessReport, SiteReport, Spot, TimeReport};

pub(super) fn process(report: &ProcessReport) -> Process {
    let ProcessReport { id, pid, accesses, threads, instructions, .. } = *report;
    let (pid, program, instructions) = (known(pid), report.program.clone(), known(instructions));
    Process { id, pid, rank: None, program, accesses, threads, instructions }
}

pub(super) fn site(process: u32, site: &SiteReport, position: Position, variable: Option<&str>) -> Site {
    let SiteReport {
        access_type, lacks_type, role, accesses, tlb_misses, stride_bytes, rows, measured, ..
    } = *site;
    Site {
        process: process as Id,
        instruction_address: known(site.instruction_address),
        size_bytes: known(site.size_bytes),
        module: position.module,
        location: position.location,
        variable: variable.map(String::from),
        misses: site.misses.clone(),
        curve: site.curve.clone(),
        arrays: site.arrays.iter().map(|(array, accesses)| (*array as Id, *accesses)).collect(),
        nanoseconds: 0,
        access_type,
        lacks_type,
        role,
        accesses,
        tlb_misses,
        stride_bytes,
        rows,
        measured,
    }
}

pub(super) fn time(process: u32, time: &TimeReport, Position { module, location, .. }: Position) -> CodeTime {
    let TimeReport { thread, instruction_address, samples, nanoseconds, .. } = *time;
    CodeTime { process: process as Id, thread, instruction_address, module, location, samples, nanoseconds }
}

pub(super) fn function(
    process: u32,
    function: &FunctionReport,
    records: Vec<stridescope_program::binary::Record>,
) -> facts::Function {
    let record = |record: stridescope_program::binary::Record| {
        let fields =
            record.fields.into_iter().map(|(name, offset_bytes)| facts::Field { name, offset_bytes });
        Record { name: record.name, size_bytes: record.size_bytes, fields: fields.collect() }
    };
    facts::Function {
        process: process as Id,
        instructions: Vec::new(),
        loops: function.loops(),
        records: records.into_iter().map(record).collect(),
        shapes: function.shapes.clone(),
        vectorizes: false,
    }
}

pub(super) fn parallel_loop(process: u32, work: &LoopWork, location: Option<Id>) -> facts::ParallelLoop {
    let LoopWork { address, is_openmp, is_dynamic, runs, occupied, .. } = *work;
    let (process, instructions) = (process as Id, work.by_thread.clone().into_iter().collect());
    facts::ParallelLoop { process, address, location, is_openmp, is_dynamic, runs, occupied, instructions }
}

fn datum(address: u64, spot: Spot, field: Option<String>) -> Datum {
    Datum { address, array: known(spot.array as Id), offset_bytes: spot.offset_of(address), field }
}

pub(super) fn shared_write(write: &SharedWrite, field: Option<String>) -> facts::SharedWrite {
    let SharedWrite { site, thread, bytes, repeats, is_atomic, overlaps, spot, .. } = *write;
    let datum = datum(write.address(), spot, field);
    facts::SharedWrite { site: site as Id, thread, datum, bytes, repeats, is_atomic, overlaps }
}

pub(super) fn race(race: &Race, field: Option<String>) -> facts::Race {
    let Race { region_address, writer, reader, address, spot, .. } = *race;
    let (write_site, read_site) = (race.write_site as Id, race.read_site as Id);
    facts::Race { region_address, write_site, read_site, writer, reader, datum: datum(address, spot, field) }
}
