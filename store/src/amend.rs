//! Adds to a finished trace what is learnt after its run.

use std::error::Error;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::insert::{Column, NEW_ID, insert};
use super::output::Output;
use super::{Id, WriteError};
use crate::facts::{CodeTime, Facts, Location, Machine, Module, Timer};

/// The change is made in a copy, which then takes the trace's name, since a reader may have the trace open already.
pub(super) fn amend(
    path: &Path,
    change: impl FnOnce(&Connection) -> Result<(), Box<dyn Error>>,
) -> Result<(), WriteError> {
    let mut output = Output::claim(path)?;
    let changed = || {
        output.copy_earlier()?;
        let db = output.connect()?;
        db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
        change(&db)?;
        Ok(db.execute_batch("COMMIT")?)
    };
    changed().map_err(|error: Box<dyn Error>| WriteError::failed(path, error))?;
    output.publish()
}

pub(super) fn warn(db: &Connection, warning: &str) -> rusqlite::Result<()> {
    db.execute("UPDATE run SET value = json_insert(value, '$[#]', ?) WHERE key = 'warnings'", [warning])
        .map(drop)
}

fn put_in_run(db: &Connection, key: &str, value: &impl serde::Serialize) -> Result<(), Box<dyn Error>> {
    Ok(insert(db, "REPLACE INTO run", &[&key, &serde_json::to_string(value)?]).map(drop)?)
}

pub fn add_warning(path: &Path, warning: &str) -> Result<(), WriteError> {
    amend(path, |db| Ok(warn(db, warning)?))
}

pub fn add_machine(path: &Path, machine: &Machine) -> Result<(), WriteError> {
    amend(path, |db| put_in_run(db, "machine", machine))
}

/// Copies another trace's modules and locations, each once.
struct Names<'n> {
    db: &'n Connection,
    facts: &'n Facts,
    locations: FxHashMap<usize, Id>,
}

impl Names<'_> {
    fn module(&self, index: usize) -> rusqlite::Result<Id> {
        let Module { path, is_loader } = &self.facts.modules[index];
        let mut query = self.db.prepare_cached("SELECT id FROM modules WHERE path = ?")?;
        match query.query_row([path], |row| row.get::<_, u32>(0)).optional()? {
            Some(id) => Ok(id as Id),
            None => insert(self.db, "INSERT INTO modules", &[NEW_ID, path, is_loader]),
        }
    }

    fn location(&mut self, index: usize) -> rusqlite::Result<Id> {
        if !self.locations.contains_key(&index) {
            let Location { function, file, line, column, inlined_at } = &self.facts.locations[index];
            let inlined_at = inlined_at.map(|outer| self.location(outer)).transpose()?;
            let row: &[&dyn Column] = &[NEW_ID, function, file, line, column, &inlined_at];
            self.locations.insert(index, insert(self.db, "INSERT INTO locations", row)?);
        }
        Ok(self.locations[&index])
    }
}

/// Each time has the stored id of a process at `path`, and an address in that. Its module and location are `timed`'s.
pub fn add_times(path: &Path, timed: &Facts, timer: &Timer, times: &[CodeTime]) -> Result<(), WriteError> {
    amend(path, |db| {
        let mut names = Names { db, facts: timed, locations: FxHashMap::default() };
        for time in times {
            let CodeTime { process, thread, instruction_address, samples, nanoseconds, .. } = time;
            let module = time.module.map(|index| names.module(index)).transpose()?;
            let location = time.location.map(|index| names.location(index)).transpose()?;
            let row: &[&dyn Column] =
                &[process, thread, instruction_address, &module, &location, samples, nanoseconds];
            insert(db, "INSERT INTO code_times", row)?;
        }
        put_in_run(db, "timed_run", timer)
    })
}
