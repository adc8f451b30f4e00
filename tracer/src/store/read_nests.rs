//! Reads the hot functions, and checks that their loops and shapes fit together.

use rusqlite::Connection;
use serde::de::DeserializeOwned;

use super::read::{Fault, Indexes, count, for_each, table, unsigned};
use crate::facts::{Facts, Function, Instruction, Loop, Shape};

/// No run is this long. Under it, the analyzer's sums and products cannot overflow.
const MAX_COUNT: u64 = 1 << 48;

pub(super) fn json<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<T, Fault> {
    serde_json::from_str(row.get_ref(column)?.as_str().map_err(Fault::invalid)?).map_err(Fault::invalid)
}

/// `None` if a shape contradicts its function's loops.
fn check(shape: &Shape, loops: &[Loop]) -> Option<()> {
    let mut depths: Vec<Option<usize>> = vec![None; loops.len()];
    for (position, runs) in shape.loops.iter().enumerate() {
        let parent = loops.get(runs.index)?.parent;
        let outer = if position == 0 { 0 } else { depths[parent?]? };
        let is_sound = (1..=runs.iterations).contains(&runs.runs)
            && (runs.fewest_iterations..=runs.iterations).contains(&runs.most_iterations)
            && runs.iterations < MAX_COUNT
            && runs.sampled_runs.iter().all(|(counters, _)| counters.len() == outer);
        depths[runs.index].replace(outer + 1).is_none().then_some(()).filter(|()| is_sound)?;
    }
    for site in &shape.sites {
        let depth = (*depths.get(site.in_loop)?)?;
        let is_sound = site.formula.as_ref().is_none_or(|formula| {
            formula.coefficients.len() == depth
                && formula.table.as_ref().is_none_or(|(level, table)| *level < depth && !table.is_empty())
        });
        (is_sound && site.accesses < MAX_COUNT && site.lowest_address <= site.highest_address)
            .then_some(())?;
    }
    (!shape.loops.is_empty()).then_some(())
}

pub(super) fn load(
    db: &Connection,
    facts: &mut Facts,
    [processes, locations, sites]: [&Indexes; 3],
) -> Result<(), Fault> {
    let contradiction = || Fault::invalid("its loops contradict each other");
    let functions =
        table(db, "process, loops, shapes, records FROM functions", &mut facts.functions, |row, _| {
            let (loops, mut shapes): (Vec<Loop>, Vec<Shape>) = (json(row, 2)?, json(row, 3)?);
            if loops.iter().enumerate().any(|(index, each)| each.parent >= Some(index)) {
                return Err(contradiction());
            }
            for shape in &mut shapes {
                check(shape, &loops).ok_or_else(contradiction)?;
                for site in &mut shape.sites {
                    site.site = sites.of(site.site as i64)?;
                }
            }
            Ok(Function {
                process: processes.of(row.get(1)?)?,
                instructions: Vec::new(),
                loops,
                records: json(row, 4)?,
                shapes,
            })
        })?;
    let sql = "SELECT function, address, bytes, location, in_loop, executions, callee FROM instructions ORDER BY 1, 2";
    for_each(db, sql, |row| {
        let function = &mut facts.functions[functions.of(row.get(0)?)?];
        let in_loop = row.get::<_, Option<u32>>(4)?.map(|index| index as usize);
        if in_loop >= Some(function.loops.len()) {
            return Err(contradiction());
        }
        let (address, bytes, location) =
            (unsigned(row, 1)?, row.get(2)?, locations.of_optional(row.get(3)?)?);
        function.instructions.push(Instruction {
            address,
            bytes,
            location,
            in_loop,
            executions: count(row, 5)?,
            callee: row.get(6)?,
        });
        Ok(())
    })?;
    for_each(db, "SELECT file, line, text FROM source_lines", |row| {
        facts.source_lines.entry(row.get(0)?).or_default().insert(row.get(1)?, row.get(2)?);
        Ok(())
    })
}
