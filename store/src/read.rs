//! Reads a trace file, checking every reference so that the analyzer can index without fear.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::Connection;
use serde_json::Value;

use super::columns::{
    Fault, Indexes, MAX_COUNT, count, for_each, json, named, optional, rows, table, unsigned,
};
use super::snapshot::Snapshot;
use super::{ReadError, UNKNOWN_TYPE, read_nests};
use crate::facts::{AccessType, Array, Facts, Location, Module, Process, Row, Run, ServedBy, Site};

/// An open trace: its facts in memory, its rows on disk.
pub struct TraceFile {
    path: PathBuf,
    pub(super) snapshot: Arc<Snapshot>,
    facts: Facts,
    row_count: u64,
    has_measurements: bool,
    site_indexes: Indexes,
    array_indexes: Indexes,
}

impl TraceFile {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let file = Self::open_any(path)?;
        file.has_trace()?.then_some(file).ok_or_else(|| ReadError::NoTrace(path.into()))
    }

    /// Also opens a study that traced nothing, whose facts are empty.
    pub fn open_any(path: &Path) -> Result<Self, ReadError> {
        let snapshot = Arc::new(Snapshot::open(path)?);
        let mut file = Self {
            path: path.into(),
            snapshot: snapshot.clone(),
            facts: Facts::default(),
            row_count: 0,
            has_measurements: false,
            site_indexes: Indexes::default(),
            array_indexes: Indexes::default(),
        };
        snapshot.read(|db| file.load(db))?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// For a program that reports success by other exit statuses than 0.
    pub fn accepting(mut self, statuses: &[i32]) -> Self {
        self.facts.run.accepted_statuses = statuses.into();
        self
    }

    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    /// Visits the rows at `positions` (within `0..row_count()`), in stored order: by time within each
    /// process. Several threads can read at once.
    pub fn for_each_row(&self, positions: Range<u64>, mut visit: impl FnMut(Row)) -> Result<(), ReadError> {
        self.with_connection(|db| {
            let measured = if self.has_measurements { ", latency_cycles, served_by" } else { "" };
            let mut query = db.prepare(&format!(
                "SELECT time, data_address, site, array, thread, missed_levels {measured} FROM samples
                 WHERE rowid > ?1 AND rowid <= ?2"
            ))?;
            let mut rows = query.query([positions.start as i64, positions.end as i64])?;
            while let Some(row) = rows.next()? {
                let (latency_cycles, served_by) = match self.has_measurements {
                    true => (row.get(6)?, optional(row, 7, named)?),
                    false => (None, None),
                };
                visit(Row {
                    time: unsigned(row, 0)?,
                    data_address: unsigned(row, 1)?,
                    site: self.site_indexes.at(row, 2)? as u32,
                    array: self.array_indexes.optional_at(row, 3)?.map(|index| index as u32),
                    thread: row.get(4)?,
                    missed_levels: row.get(5)?,
                    latency_cycles,
                    served_by,
                });
            }
            Ok(())
        })
    }

    pub(super) fn with_connection<T>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, ReadError> {
        self.snapshot.read(read)
    }

    fn load(&mut self, db: &Connection) -> Result<(), Fault> {
        let facts = &mut self.facts;
        let run = rows(db, "SELECT key, value FROM run", |row| {
            Ok((row.get::<_, String>(0)?, json::<Value>(row, 1)?))
        })?;
        // Earlier versions stored the secrets.
        facts.run = serde_json::from_value(Value::from_iter(run)).map(Run::masked).map_err(Fault::invalid)?;
        facts.run.machine.take_if(|machine| !machine.is_plausible());
        self.row_count =
            db.query_row_and_then("SELECT coalesce(max(rowid), 0) FROM samples", [], |row| unsigned(row, 0))?;
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        if self.row_count > db.query_row_and_then(sql, [], |row| unsigned(row, 0))? {
            return Err(Fault::invalid("it claims more rows than it can hold"));
        }

        let columns = "pid, program, accesses, threads, instructions FROM processes";
        let processes = table(db, columns, &mut facts.processes, |row, _| {
            let (id, pid, program) = (row.get(0)?, row.get(1)?, row.get(2)?);
            let (accesses, threads, instructions) =
                (count(row, 3)?, row.get(4)?, optional(row, 5, unsigned)?);
            Ok(Process { id, pid, rank: None, program, accesses, threads, instructions })
        })?;
        sum_processes(db, &mut facts.processes, &processes)?;
        let modules = table(db, "path, is_loader FROM modules", &mut facts.modules, |row, _| {
            Ok(Module { path: row.get(1)?, is_loader: row.get(2)? })
        })?;
        // A frame can only refer to an earlier one, so chains of frames end.
        let columns = "function, file, line, column, inlined_at FROM locations";
        let locations = table(db, columns, &mut facts.locations, |row, earlier| {
            let (function, file, line, column) = (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?);
            Ok(Location { function, file, line, column, inlined_at: earlier.optional_at(row, 5)? })
        })?;
        let columns = "process, kind, name, location, first_address, last_address, blocks, bytes, variable, remapped_bytes,
                       transferred_bytes FROM arrays";
        self.array_indexes = table(db, columns, &mut facts.arrays, |row, _| {
            Ok(Array {
                process: processes.at(row, 1)?,
                kind: named(row, 2)?,
                name: row.get(3)?,
                variable: row.get(9)?,
                location: locations.optional_at(row, 4)?,
                first_address: unsigned(row, 5)?,
                last_address: unsigned(row, 6)?,
                blocks: count(row, 7)?,
                // An imported file may claim a mapping of any size.
                bytes: unsigned(row, 8)?.min(MAX_COUNT),
                remapped_bytes: unsigned(row, 10)?.min(MAX_COUNT),
                transferred_bytes: row.get::<_, Option<i64>>(11)?.map(i64::cast_unsigned),
            })
        })?;
        let levels = facts.level_names().len();
        let columns =
            "process, instruction_address, access_type, size, module, location, accesses, tlb_misses,
                       stride, rows, curve, role, variable FROM sites";
        self.site_indexes = table(db, columns, &mut facts.sites, |row, _| {
            let lacks_type = row.get_ref(3)? == UNKNOWN_TYPE.into();
            Ok(Site {
                process: processes.at(row, 1)?,
                instruction_address: optional(row, 2, unsigned)?,
                access_type: if lacks_type { AccessType::default() } else { named(row, 3)? },
                lacks_type,
                size_bytes: row.get(4)?,
                role: optional(row, 12, named)?,
                variable: row.get(13)?,
                module: modules.optional_at(row, 5)?,
                location: locations.optional_at(row, 6)?,
                accesses: count(row, 7)?,
                misses: vec![0; levels],
                tlb_misses: count(row, 8)?,
                curve: optional(row, 11, json)?.unwrap_or_default(),
                stride_bytes: row.get(9)?,
                rows: optional(row, 10, unsigned)?,
                ..Site::default()
            })
        })?;
        super::ranks::load(db, facts, &processes)?;
        super::timer::load(db, facts, [&processes, &modules, &locations])?;
        read_nests::load(db, facts, [&processes, &locations, &self.site_indexes])?;
        super::threads::load(db, facts, [&processes, &locations, &self.site_indexes, &self.array_indexes])?;
        for_each(db, "SELECT site, level, misses FROM site_misses", |row| {
            let site = &mut facts.sites[self.site_indexes.at(row, 0)?];
            let level = (row.get::<_, u32>(1)? as usize).wrapping_sub(1);
            let misses = site.misses.get_mut(level);
            *misses.ok_or_else(|| Fault::invalid("misses in an unknown cache level"))? = count(row, 2)?;
            Ok(())
        })?;
        for_each(db, "SELECT site, samples, cycles FROM site_latencies", |row| {
            let measured = &mut facts.sites[self.site_indexes.at(row, 0)?].measured;
            (measured.timed_samples, measured.latency_cycles) = (count(row, 1)?, count(row, 2)?);
            Ok(())
        })?;
        for_each(db, "SELECT site, served_by, samples FROM site_levels", |row| {
            let measured = &mut facts.sites[self.site_indexes.at(row, 0)?].measured;
            measured.served[named::<ServedBy>(row, 1)? as usize] = count(row, 2)?;
            Ok(())
        })?;
        self.has_measurements = facts.has_measurements();
        for_each(db, "SELECT site, array, accesses FROM site_arrays", |row| {
            let site = &mut facts.sites[self.site_indexes.at(row, 0)?];
            site.arrays.push((self.array_indexes.at(row, 1)?, count(row, 2)?));
            Ok(())
        })?;
        for site in &mut facts.sites {
            site.arrays.sort_unstable_by_key(|(array, accesses)| (Reverse(*accesses), *array));
        }
        Ok(())
    }
}

/// Moves the counts of summed processes to the one that has their sites.
fn sum_processes(db: &Connection, processes: &mut [Process], indexes: &Indexes) -> Result<(), Fault> {
    for_each(db, "SELECT id, counted_in FROM processes WHERE counted_in != id", |row| {
        let both = [indexes.at(row, 0)?, indexes.at(row, 1)?];
        let [own, sum] = processes.get_disjoint_mut(both).map_err(Fault::invalid)?;
        sum.accesses = (sum.accesses + std::mem::take(&mut own.accesses)).min(MAX_COUNT);
        sum.threads = sum.threads.max(own.threads);
        let instructions = own.instructions.as_mut().map_or(0, std::mem::take);
        sum.instructions = sum.instructions.map(|earlier| earlier.saturating_add(instructions));
        Ok(())
    })
}
