//! Writes a trace. Everything between two commits is one transaction, so the file is always whole.

use rusqlite::{Connection, params};

use super::{Output, WriteError, schema};
use crate::facts::{ArrayKind, Record, Run};
use crate::loops::FunctionReport;
use crate::pass::{ArrayReport, ProcessReport, Sample, SiteReport};

/// Rows per INSERT: SQLite's cost per statement is several times that per row.
const ROWS_PER_INSERT: usize = 100;

/// A stored id.
pub(crate) type Id = i64;

pub(crate) struct Database {
    connection: Connection,
    output: Output,
}

/// Where a site's instruction is, as stored ids.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub(crate) module: Option<Id>,
    pub(crate) location: Option<Id>,
    pub(crate) innermost_location: Option<Id>,
}

pub(crate) struct StoredInstruction<'b> {
    pub(crate) address: u64,
    pub(crate) bytes: &'b [u8],
    pub(crate) text: String,
    pub(crate) location: Option<Id>,
    pub(crate) in_loop: Option<usize>,
    pub(crate) executions: u64,
    pub(crate) callee: Option<String>,
}

fn connect(output: &Output) -> Result<Connection, Box<dyn std::error::Error>> {
    let mut connection = Connection::open(output.current_path())?;
    // Nothing is lost if an unpublished file is torn. Syncing guards only against a power cut.
    let journal = if output.is_published() { "DELETE" } else { "OFF" };
    connection.execute_batch(&format!("PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF"))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.busy_timeout(std::time::Duration::from_secs(60))?;
    schema::migrate(&mut connection)?;
    connection.execute_batch("BEGIN")?;
    Ok(connection)
}

impl Database {
    pub(crate) fn create(output: Output) -> Result<Self, WriteError> {
        let connection = connect(&output).map_err(|error| WriteError::failed(&output.path, error))?;
        Ok(Self { connection, output })
    }

    fn failed(&self, cause: impl ToString) -> WriteError {
        WriteError::failed(&self.output.path, cause)
    }

    /// Returns the new row's id.
    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<Id, WriteError> {
        let done = self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(values));
        done.map(|_| self.connection.last_insert_rowid()).map_err(|error| self.failed(error))
    }

    pub(crate) fn add_module(&self, path: &str, is_loader: bool) -> Result<Id, WriteError> {
        self.execute("INSERT INTO modules VALUES (NULL, ?, ?)", params![path, is_loader])
    }

    pub(crate) fn add_location(
        &self,
        frame: &crate::binary::Frame,
        inlined_at: Option<Id>,
    ) -> Result<Id, WriteError> {
        let values =
            params![frame.function.as_deref(), frame.file.as_deref(), frame.line, frame.column, inlined_at];
        self.execute("INSERT INTO locations VALUES (NULL, ?, ?, ?, ?, ?)", values)
    }

    pub(crate) fn put_process(&self, process: &ProcessReport) -> Result<(), WriteError> {
        let ProcessReport { id, pid, parent, program, accesses, threads, instructions, .. } = process;
        let values = params![id, pid, parent, program, *accesses as i64, threads, *instructions as i64];
        self.execute("REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    pub(crate) fn put_site(
        &self,
        process: u32,
        site: &SiteReport,
        position: Position,
    ) -> Result<(), WriteError> {
        let values = params![
            site.id,
            process,
            site.instruction_address.cast_signed(),
            site.access_type.name(),
            site.size_bytes,
            position.module,
            position.location,
            position.innermost_location,
            site.accesses as i64,
            site.tlb_misses as i64,
            site.stride_bytes,
            site.rows.map(u64::cast_signed),
            (!site.curve.is_empty()).then(|| self.json(&site.curve)).transpose()?,
        ];
        self.execute("REPLACE INTO sites VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        for (level, misses) in (1..).zip(&site.misses).filter(|(_, misses)| **misses > 0) {
            self.execute(
                "REPLACE INTO site_misses VALUES (?, ?, ?)",
                params![site.id, level, *misses as i64],
            )?;
        }
        for (array, accesses) in &site.arrays {
            self.execute(
                "REPLACE INTO site_arrays VALUES (?, ?, ?)",
                params![site.id, array, *accesses as i64],
            )?;
        }
        Ok(())
    }

    pub(crate) fn put_array(
        &self,
        process: u32,
        array: &ArrayReport,
        kind: ArrayKind,
        name: &str,
        location: Option<Id>,
    ) -> Result<(), WriteError> {
        let [first, last, blocks, bytes] =
            [array.span.start, array.span.end.wrapping_sub(1), array.blocks, array.peak_bytes]
                .map(u64::cast_signed);
        let values = params![array.id, process, kind.name(), name, location, first, last, blocks, bytes];
        self.execute("REPLACE INTO arrays VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    fn json(&self, value: &(impl serde::Serialize + ?Sized)) -> Result<String, WriteError> {
        serde_json::to_string(value).map_err(|error| self.failed(error))
    }

    pub(crate) fn clear_functions(&self, process: u32) -> Result<(), WriteError> {
        self.execute(
            "DELETE FROM instructions WHERE function IN (SELECT id FROM functions WHERE process = ?)",
            [process],
        )?;
        self.execute("DELETE FROM functions WHERE process = ?", [process]).map(drop)
    }

    pub(crate) fn add_function(
        &self,
        process: u32,
        function: &FunctionReport,
        records: &[Record],
    ) -> Result<Id, WriteError> {
        let values =
            params![process, self.json(function.loops())?, self.json(&function.shapes)?, self.json(records)?];
        self.execute("INSERT INTO functions VALUES (NULL, ?, ?, ?, ?)", values)
    }

    pub(crate) fn add_instruction(
        &self,
        function: Id,
        instruction: &StoredInstruction,
    ) -> Result<(), WriteError> {
        let StoredInstruction { address, bytes, text, location, in_loop, executions, callee } = instruction;
        let in_loop = in_loop.map(|index| index as i64);
        let values = params![
            function,
            address.cast_signed(),
            bytes,
            text,
            location,
            in_loop,
            *executions as i64,
            callee
        ];
        self.execute("INSERT INTO instructions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    pub(crate) fn put_source_line(&self, file: &str, line: u32, text: &str) -> Result<(), WriteError> {
        self.execute("REPLACE INTO source_lines VALUES (?, ?, ?)", params![file, line, text]).map(drop)
    }

    pub(crate) fn clear_rows(&self) -> Result<(), WriteError> {
        self.execute("DELETE FROM samples", []).map(drop)
    }

    pub(crate) fn append_rows(&self, samples: &[Sample]) -> Result<(), WriteError> {
        let insert =
            |rows: usize| format!("INSERT INTO samples VALUES {}", vec!["(?,?,?,?,?,?)"; rows].join(","));
        let values = |sample: &Sample| {
            let known = |id: u32| (id != 0).then_some(i64::from(id));
            let (time, address) = (Some(sample.time as i64), Some(sample.address.cast_signed()));
            [
                time,
                address,
                known(sample.site),
                known(sample.array),
                known(sample.thread),
                Some(sample.missed_levels.into()),
            ]
        };
        let (batches, rest) = samples.as_chunks::<ROWS_PER_INSERT>();
        let (many, one) = (insert(ROWS_PER_INSERT), insert(1));
        for batch in batches {
            self.execute(&many, rusqlite::params_from_iter(batch.iter().flat_map(values)))?;
        }
        rest.iter().try_for_each(|sample| self.execute(&one, values(sample)).map(drop))
    }

    /// The first commit also puts the file in place of any earlier trace.
    pub(crate) fn commit(&mut self, run: &Run) -> Result<(), WriteError> {
        let fields = serde_json::to_value(run).map_err(|error| self.failed(error))?;
        for (key, value) in fields.as_object().into_iter().flatten() {
            self.execute("REPLACE INTO run VALUES (?, ?)", params![key, value.to_string()])?;
        }
        self.connection.execute_batch("COMMIT; BEGIN").map_err(|error| self.failed(error))?;
        if !self.output.is_published() {
            self.output.publish()?;
            // The journal's name follows the name that the file was opened under.
            self.connection = connect(&self.output).map_err(|error| self.failed(error))?;
        }
        Ok(())
    }
}
