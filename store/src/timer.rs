//! Writes and reads what timer samples add.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::columns::{Fault, Indexes, count, for_each, optional, rows, unsigned};
use super::insert::Column;
use super::{Database, Id, WriteError};
use crate::facts::{CodeTime, Facts, LoopLength, Step};

/// Nine years. Under it, the analyzer's sums cannot overflow.
const MAX_NANOSECONDS: u64 = 1 << 58;

impl Database {
    /// Replaces what a checkpoint stored for the process. Steps are by instruction address and level.
    pub fn put_timer(
        &self,
        process: u32,
        times: &[CodeTime],
        steps: &BTreeMap<(u64, usize), Step>,
        footprints: &[(u64, u64)],
        lengths: &[(u64, LoopLength)],
    ) -> Result<(), WriteError> {
        self.clear(&["code_times", "steps", "footprints", "loop_lengths"], process)?;
        for CodeTime { thread, instruction_address, module, location, samples, nanoseconds, .. } in times {
            let row: &[&dyn Column] =
                &[&process, thread, instruction_address, module, location, samples, nanoseconds];
            self.insert("INSERT INTO code_times", row)?;
        }
        for ((address, level), step) in steps {
            let bytes = if let Step::Bytes(bytes) = step { Some(*bytes) } else { None };
            self.insert("REPLACE INTO steps", &[&process, address, level, &bytes])?;
        }
        for (address, bytes) in footprints {
            self.insert("REPLACE INTO footprints", &[&process, address, bytes])?;
        }
        for (header, LoopLength { iterations, picoseconds }) in lengths {
            self.insert("REPLACE INTO loop_lengths", &[&process, header, iterations, picoseconds])?;
        }
        Ok(())
    }

    pub fn put_load_bias(&self, process: u32, module: Id, bias: u64) -> Result<(), WriteError> {
        self.insert("REPLACE INTO load_biases", &[&process, &module, &bias]).map(drop)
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
    for_each(db, "SELECT process, header_address, iterations, picoseconds FROM loop_lengths", |row| {
        let (iterations, picoseconds) = (count(row, 2)?, optional(row, 3, count)?);
        timing.lengths.insert(key(row)?, LoopLength { iterations, picoseconds });
        Ok(())
    })?;
    for_each(db, "SELECT process, instruction_address, bytes FROM footprints", |row| {
        timing.footprints.insert(key(row)?, count(row, 2)?);
        Ok(())
    })?;
    for_each(db, "SELECT process, module, bias FROM load_biases", |row| {
        facts.load_biases.insert((processes.at(row, 0)?, modules.at(row, 1)?), unsigned(row, 2)?);
        Ok(())
    })?;
    for site in &mut facts.sites {
        site.nanoseconds = by_instruction.remove(&(site.process, site.instruction_address)).unwrap_or(0);
    }
    Ok(())
}
