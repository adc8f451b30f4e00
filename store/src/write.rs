//! Writes a trace. Everything between two commits is one transaction, so the file is always whole.
//!
//! The facts that it is given name each other by their stored ids, and not by indexes.

use std::error::Error;
use std::num::NonZeroU32;

use rusqlite::Connection;
use rusqlite::types::{ToSqlOutput, ValueRef};

use super::insert::{Column, NEW_ID, insert};
use super::{Output, UNKNOWN_TYPE, WriteError, schema};
use crate::facts::{Array, Function, Location, Measured, Process, Run, ServedBy, Site, SiteRole};

/// Rows per INSERT: SQLite's cost per statement is several times that per row.
const ROWS_PER_INSERT: usize = 100;

/// A stored id.
pub type Id = usize;

/// A row, with stored ids. Array 0 is none.
#[derive(Debug, Clone, Copy, Default)]
pub struct NewRow {
    /// The running process that may yet join a sum, or 0.
    pub process: u32,
    pub time: u64,
    pub address: u64,
    pub site: u32,
    pub array: u32,
    pub thread: u32,
    pub missed_levels: Option<u8>,
    pub latency_cycles: Option<NonZeroU32>,
    pub served_by: Option<ServedBy>,
}

impl NewRow {
    pub const NO_THREAD: u32 = u32::MAX;
}

pub struct Database {
    connection: Connection,
    output: Output,
}

pub struct StoredInstruction<'b> {
    pub address: u64,
    pub bytes: &'b [u8],
    pub text: String,
    pub location: Option<Id>,
    pub in_loop: Option<usize>,
    pub executions: u64,
    pub callee: Option<String>,
}

/// The tracer has 0 for what it does not know, and the file has null.
pub fn known<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// Stores each field of the run under its name.
pub(super) fn put_run(db: &Connection, run: &Run) -> Result<(), Box<dyn Error>> {
    for (key, value) in serde_json::to_value(run)?.as_object().into_iter().flatten() {
        insert(db, "REPLACE INTO run", &[key, &value.to_string()])?;
    }
    Ok(())
}

/// To an unpublished file, it also gives the tables.
pub(super) fn connect(output: &Output) -> Result<Connection, Box<dyn Error>> {
    let mut connection = output.connect()?;
    // Nothing is lost if an unpublished file is torn. Syncing guards only against a power cut.
    let journal = if output.is_published() { "DELETE" } else { "OFF" };
    connection.execute_batch(&format!("PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF"))?;
    connection.set_prepared_statement_cache_capacity(32);
    if !output.is_published() {
        schema::migrate(&mut connection)?;
    }
    Ok(connection)
}

fn begin(output: &Output) -> Result<Connection, WriteError> {
    let begun = connect(output).and_then(|db| Ok(db.execute_batch("BEGIN").map(|()| db)?));
    begun.map_err(|error| WriteError::failed(&output.path, error))
}

impl Database {
    pub fn create(output: Output) -> Result<Self, WriteError> {
        let connection = begin(&output)?;
        Ok(Self { connection, output })
    }

    /// Gives up the trace, and keeps the right to write the file.
    pub fn into_output(self) -> Output {
        self.output
    }

    fn failed(&self, cause: impl ToString) -> WriteError {
        WriteError::failed(&self.output.path, cause)
    }

    pub(super) fn insert(&self, into: &str, row: &[&dyn Column]) -> Result<Id, WriteError> {
        insert(&self.connection, into, row).map_err(|error| self.failed(error))
    }

    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<(), WriteError> {
        let done = self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(values));
        done.map(drop).map_err(|error| self.failed(error))
    }

    /// Forgets what a checkpoint has stored for a process.
    pub(super) fn clear(&self, tables: &[&str], process: u32) -> Result<(), WriteError> {
        tables
            .iter()
            .try_for_each(|table| self.execute(&format!("DELETE FROM {table} WHERE process = ?"), [process]))
    }

    pub fn add_module(&self, path: &str, is_loader: bool) -> Result<Id, WriteError> {
        self.insert("INSERT INTO modules", &[NEW_ID, &path, &is_loader])
    }

    pub fn add_location(&self, location: &Location) -> Result<Id, WriteError> {
        let Location { function, file, line, column, inlined_at } = location;
        self.insert("INSERT INTO locations", &[NEW_ID, function, file, line, column, inlined_at])
    }

    pub fn put_process(
        &self,
        process: &Process,
        parent: Option<u32>,
        counted_in: Option<u32>,
    ) -> Result<(), WriteError> {
        let Process { id, pid, program, accesses, threads, instructions, .. } = process;
        let row: &[&dyn Column] = &[id, pid, &parent, program, accesses, threads, instructions, &counted_in];
        self.insert("REPLACE INTO processes", row).map(drop)
    }

    pub fn put_site(&self, id: u32, site: &Site, innermost_location: Option<Id>) -> Result<(), WriteError> {
        let row: &[&dyn Column] = &[
            &id,
            &site.process,
            &site.instruction_address,
            &if site.lacks_type { UNKNOWN_TYPE } else { site.access_type.name() },
            &site.size_bytes,
            &site.module,
            &site.location,
            &innermost_location,
            &site.accesses,
            &site.tlb_misses,
            &site.stride_bytes,
            &site.rows,
            &(!site.curve.is_empty()).then(|| self.json(&site.curve)).transpose()?,
            &site.role.map(SiteRole::name),
            &site.variable,
        ];
        self.insert("REPLACE INTO sites", row)?;
        for (level, misses) in (1u32..).zip(&site.misses).filter(|(_, misses)| **misses > 0) {
            self.insert("REPLACE INTO site_misses", &[&id, &level, misses])?;
        }
        if let Measured { timed_samples: samples @ 1.., latency_cycles, .. } = &site.measured {
            self.insert("REPLACE INTO site_latencies", &[&id, samples, latency_cycles])?;
        }
        for (level, samples) in site.measured.levels() {
            self.insert("REPLACE INTO site_levels", &[&id, &level.name(), &samples])?;
        }
        for (array, accesses) in &site.arrays {
            self.insert("REPLACE INTO site_arrays", &[&id, array, accesses])?;
        }
        Ok(())
    }

    pub fn put_array(&self, id: u32, array: &Array) -> Result<(), WriteError> {
        let Array { process, kind, name, variable, location, blocks, bytes, remapped_bytes, .. } = array;
        let (first, last) = (&array.first_address, &array.last_address);
        let row: &[&dyn Column] = &[
            &id,
            process,
            &kind.name(),
            name,
            location,
            first,
            last,
            blocks,
            bytes,
            variable,
            remapped_bytes,
            &array.transferred_bytes,
        ];
        self.insert("REPLACE INTO arrays", row).map(drop)
    }

    pub(super) fn json(&self, value: &(impl serde::Serialize + ?Sized)) -> Result<String, WriteError> {
        serde_json::to_string(value).map_err(|error| self.failed(error))
    }

    pub fn clear_functions(&self, process: u32) -> Result<(), WriteError> {
        let sql = "DELETE FROM instructions WHERE function IN (SELECT id FROM functions WHERE process = ?)";
        self.execute(sql, [process])?;
        self.clear(&["functions"], process)
    }

    /// Without its instructions.
    pub fn add_function(&self, function: &Function) -> Result<Id, WriteError> {
        let Function { process, loops, shapes, records, .. } = function;
        let (loops, shapes, records) = (self.json(loops)?, self.json(shapes)?, self.json(records)?);
        self.insert(
            "INSERT INTO functions",
            &[NEW_ID, process, &loops, &shapes, &records, &function.vectorizes],
        )
    }

    pub fn add_instruction(&self, function: Id, instruction: &StoredInstruction) -> Result<(), WriteError> {
        let StoredInstruction { address, bytes, text, location, in_loop, executions, callee } = instruction;
        let row: &[&dyn Column] = &[&function, address, bytes, text, location, in_loop, executions, callee];
        self.insert("INSERT INTO instructions", row).map(drop)
    }

    pub fn put_source_line(&self, file: &str, line: u32, text: &str) -> Result<(), WriteError> {
        self.insert("REPLACE INTO source_lines", &[&file, &line, &text]).map(drop)
    }

    pub fn clear_rows(&self) -> Result<(), WriteError> {
        self.execute("DELETE FROM samples", [])
    }

    pub fn append_rows(&self, samples: &[NewRow]) -> Result<(), WriteError> {
        const PLAIN: &str = "time, data_address, site, array, thread, missed_levels";
        let is_measured = |sample: &NewRow| sample.latency_cycles.is_some() || sample.served_by.is_some();
        let (measured, columns) =
            if samples.iter().any(is_measured) { (", latency_cycles, served_by", 8) } else { ("", 6) };
        let insert = |rows: usize| {
            let row = format!("({})", vec!["?"; columns].join(","));
            // A failure ends the trace, so SQLite need not keep a journal to undo one statement.
            format!("INSERT OR FAIL INTO samples ({PLAIN}{measured}) VALUES {}", vec![row; rows].join(","))
        };
        let values = |sample: &NewRow| {
            let number =
                |value: Option<u32>| value.map_or(ValueRef::Null, |value| ValueRef::Integer(value.into()));
            let all = [
                ValueRef::Integer(sample.time.cast_signed()),
                ValueRef::Integer(sample.address.cast_signed()),
                number(known(sample.site)),
                number(known(sample.array)),
                number(Some(sample.thread).filter(|thread| *thread != NewRow::NO_THREAD)),
                number(sample.missed_levels.map(u32::from)),
                number(sample.latency_cycles.map(u32::from)),
                sample.served_by.map_or(ValueRef::Null, |level| level.name().into()),
            ];
            all.into_iter().take(columns).map(ToSqlOutput::Borrowed)
        };
        let (whole, rest) = samples.split_at(samples.len() - samples.len() % ROWS_PER_INSERT);
        let store = |samples: &[NewRow], rows: usize| -> rusqlite::Result<()> {
            let mut statement = self.connection.prepare_cached(&insert(rows))?;
            for batch in samples.chunks(rows) {
                for (value, place) in batch.iter().flat_map(values).zip(1usize..) {
                    statement.raw_bind_parameter(place, value)?;
                }
                statement.raw_execute()?;
            }
            Ok(())
        };
        store(whole, ROWS_PER_INSERT).and_then(|()| store(rest, 1)).map_err(|error| self.failed(error))
    }

    /// Puts the rows in order of time, and moves them so that no time is negative.
    pub fn sort_rows(&self) -> Result<(), WriteError> {
        let sort = "CREATE TEMP TABLE sorted AS SELECT * FROM samples ORDER BY time, rowid;
                    DELETE FROM samples;
                    INSERT INTO samples SELECT * FROM sorted ORDER BY rowid;
                    UPDATE samples SET time = time - (SELECT min(0, time) FROM sorted WHERE rowid = 1);
                    DROP TABLE sorted";
        self.connection.execute_batch(sort).map_err(|error| self.failed(error))
    }

    pub fn clear_missed_levels(&self) -> Result<(), WriteError> {
        self.execute("UPDATE samples SET missed_levels = NULL WHERE missed_levels NOT NULL", [])
    }

    /// The first commit also puts the file in place of any earlier trace.
    pub fn commit(&mut self, run: &Run) -> Result<(), WriteError> {
        put_run(&self.connection, &run.clone().masked()).map_err(|error| self.failed(error))?;
        self.connection.execute_batch("COMMIT; BEGIN").map_err(|error| self.failed(error))?;
        if !self.output.is_published() {
            self.output.publish()?;
            // The journal's name follows the name that the file was opened under.
            self.connection = begin(&self.output)?;
        }
        Ok(())
    }
}
