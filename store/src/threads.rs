//! Writes and reads what is known of threads.

use rusqlite::Connection;

use super::columns::{Fault, Indexes, count, json, rows, unsigned};
use super::insert::Column;
use super::{Database, WriteError};
use crate::facts::{Datum, Facts, ParallelLoop, Race, SharedWrite, ThreadCounts};

impl Database {
    /// Also forgets the process's other facts about threads, which a checkpoint may have stored.
    pub fn put_threads(&self, process: u32, threads: &[ThreadCounts]) -> Result<(), WriteError> {
        self.clear(&["parallel_loops", "shared_writes", "meetings"], process)?;
        for ThreadCounts { number, accesses, instructions, misses, tlb_misses, .. } in threads {
            let misses = self.json(misses)?;
            self.insert(
                "REPLACE INTO threads",
                &[&process, number, accesses, instructions, &misses, tlb_misses],
            )?;
        }
        Ok(())
    }

    pub fn add_parallel_loop(&self, parallel: &ParallelLoop) -> Result<(), WriteError> {
        let ParallelLoop { process, address, location, is_openmp, is_dynamic, runs, occupied, .. } = parallel;
        let shares = &self.json(&parallel.instructions)?;
        let row: &[&dyn Column] =
            &[process, address, location, is_openmp, is_dynamic, runs, occupied, shares];
        self.insert("INSERT INTO parallel_loops", row).map(drop)
    }

    /// For the tables whose rows begin with a process and a place in its data.
    fn add_at(
        &self,
        into: &str,
        process: u32,
        datum: &Datum,
        rest: &[&dyn Column],
    ) -> Result<(), WriteError> {
        let Datum { address, array, offset_bytes, field } = datum;
        let place: &[&dyn Column] = &[&process, address, array, offset_bytes, field];
        self.insert(into, &[place, rest].concat()).map(drop)
    }

    pub fn add_shared_write(&self, process: u32, write: &SharedWrite) -> Result<(), WriteError> {
        let SharedWrite { site, thread, datum, bytes, repeats, is_atomic, overlaps } = write;
        self.add_at(
            "INSERT INTO shared_writes",
            process,
            datum,
            &[site, thread, bytes, repeats, is_atomic, overlaps],
        )
    }

    pub fn add_race(&self, process: u32, race: &Race) -> Result<(), WriteError> {
        let Race { region_address, write_site, read_site, writer, reader, datum } = race;
        self.add_at(
            "INSERT INTO meetings",
            process,
            datum,
            &[region_address, write_site, read_site, writer, reader],
        )
    }
}

pub(super) fn load(
    db: &Connection,
    facts: &mut Facts,
    [processes, locations, sites, arrays]: [&Indexes; 4],
) -> Result<(), Fault> {
    let (levels, found) = (facts.level_names().len(), &mut facts.threading);
    let columns = "process, thread, accesses, instructions, misses, tlb_misses";
    found.threads = rows(db, &format!("SELECT {columns} FROM threads ORDER BY 1, 2"), |row| {
        let misses: Vec<u64> = json(row, 4)?;
        if misses.len() != levels {
            return Err(Fault::invalid("misses in an unknown cache level"));
        }
        let (process, number) = (processes.at(row, 0)?, row.get(1)?);
        let (accesses, instructions, tlb_misses) = (count(row, 2)?, count(row, 3)?, count(row, 5)?);
        Ok(ThreadCounts { process, number, accesses, instructions, misses, tlb_misses })
    })?;
    let columns = "process, address, location, is_openmp, is_dynamic, runs, occupied, instructions";
    found.loops = rows(db, &format!("SELECT {columns} FROM parallel_loops"), |row| {
        Ok(ParallelLoop {
            process: processes.at(row, 0)?,
            address: unsigned(row, 1)?,
            location: locations.optional_at(row, 2)?,
            is_openmp: row.get(3)?,
            is_dynamic: row.get(4)?,
            runs: count(row, 5)?,
            occupied: count(row, 6)?,
            instructions: json(row, 7)?,
        })
    })?;
    let datum = |row: &rusqlite::Row| -> Result<Datum, Fault> {
        let array = arrays.optional_at(row, 1)?;
        Ok(Datum { address: unsigned(row, 0)?, array, offset_bytes: count(row, 2)?, field: row.get(3)? })
    };
    let columns = "address, array, offset, field, site, thread, bytes, repeats, is_atomic, overlaps";
    let sql = format!("SELECT {columns} FROM shared_writes ORDER BY repeats DESC, address, thread");
    found.shared_writes = rows(db, &sql, |row| {
        Ok(SharedWrite {
            datum: datum(row)?,
            site: sites.at(row, 4)?,
            thread: row.get(5)?,
            bytes: unsigned(row, 6)?,
            repeats: count(row, 7)?,
            is_atomic: row.get(8)?,
            overlaps: row.get(9)?,
        })
    })?;
    let columns = "address, array, offset, field, region_address, write_site, read_site, writer, reader";
    found.races = rows(db, &format!("SELECT {columns} FROM meetings ORDER BY process, 5, 6, 7"), |row| {
        Ok(Race {
            datum: datum(row)?,
            region_address: unsigned(row, 4)?,
            write_site: sites.at(row, 5)?,
            read_site: sites.at(row, 6)?,
            writer: row.get(7)?,
            reader: row.get(8)?,
        })
    })?;
    Ok(())
}
