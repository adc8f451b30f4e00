//! Writes and reads what timer samples add.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::columns::{Fault, Indexes, count, for_each, rows, unsigned};
use super::insert::Column;
use super::{Database, WriteError};
use crate::facts::{CodeTime, Facts, Step};

/// Nine years. Under it, the analyzer's sums cannot overflow.
const MAX_NANOSECONDS: u64 = 1 << 58;

impl Database {
    /// Replaces what a checkpoint stored for the process. Steps are by instruction address and level.
    pub fn put_timer(
        &self,
        process: u32,
        times: &[CodeTime],
        steps: &BTreeMap<(u64, usize), Step>,
        iterations: &[(u64, u64)],
    ) -> Result<(), WriteError> {
        self.clear(&["code_times", "steps", "loop_lengths"], process)?;
        for CodeTime { thread, instruction_address, module, location, samples, nanoseconds, .. } in times {
            let row: &[&dyn Column] =
                &[&process, thread, instruction_address, module, location, samples, nanoseconds];
            self.insert("INSERT INTO code_times", row)?;
        }
        for ((address, level), step) in steps {
            let bytes = if let Step::Bytes(bytes) = step { Some(*bytes) } else { None };
            self.insert("REPLACE INTO steps", &[&process, address, level, &bytes])?;
        }
        for (header, iterations) in iterations {
            self.insert("REPLACE INTO loop_lengths", &[&process, header, iterations])?;
        }
        Ok(())
    }
}

pub(super) fn load(
    db: &Connection,
    facts: &mut Facts,
    [processes, modules, locations]: [&Indexes; 3],
) -> Result<(), Fault> {
    let key = |row: &rusqlite::Row| Ok::<_, Fault>((processes.at(row, 0)?, unsigned(row, 1)?));
    let (timing, mut total) = (&mut facts.timing, 0);
    let mut by_instruction: FxHashMap<_, u64> = FxHashMap::default();
    let sql =
        "SELECT process, instruction_address, thread, module, location, samples, nanoseconds FROM code_times";
    timing.code = rows(db, sql, |row| {
        let ((process, instruction_address), samples, nanoseconds) =
            (key(row)?, count(row, 5)?, count(row, 6)?);
        total += nanoseconds.max(samples);
        if total > MAX_NANOSECONDS {
            return Err(Fault::invalid("its times are impossibly long"));
        }
        *by_instruction.entry((process, Some(instruction_address))).or_default() += nanoseconds;
        let (module, location) = (modules.optional_at(row, 3)?, locations.optional_at(row, 4)?);
        let thread = row.get(2)?;
        Ok(CodeTime { process, thread, instruction_address, module, location, samples, nanoseconds })
    })?;
    for_each(db, "SELECT process, instruction_address, level, bytes FROM steps", |row| {
        let step = timing.steps.entry(key(row)?).or_default().get_mut(row.get::<_, u32>(2)? as usize);
        *step.ok_or_else(|| Fault::invalid("a step of an unknown loop"))? =
            Some(row.get::<_, Option<i64>>(3)?.map_or(Step::NextPointer, Step::Bytes));
        Ok(())
    })?;
    for_each(db, "SELECT process, header_address, iterations FROM loop_lengths", |row| {
        timing.iterations.insert(key(row)?, count(row, 2)?);
        Ok(())
    })?;
    for site in &mut facts.sites {
        site.nanoseconds = by_instruction.remove(&(site.process, site.instruction_address)).unwrap_or(0);
    }
    Ok(())
}
