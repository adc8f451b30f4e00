//! Reads the hot functions, and checks that their loops and shapes fit together.

use rusqlite::Connection;

use super::columns::{Fault, Indexes, count, for_each, json, table, unsigned};
use crate::facts::{Facts, Function, Instruction, Loop, Shape};

pub(super) fn load(
    db: &Connection,
    facts: &mut Facts,
    [processes, locations, sites]: [&Indexes; 3],
) -> Result<(), Fault> {
    let contradiction = || Fault::invalid("its loops contradict each other");
    let functions = table(
        db,
        "process, loops, shapes, records, vectorizes FROM functions",
        &mut facts.functions,
        |row, _| {
            let (loops, mut shapes): (Vec<Loop>, Vec<Shape>) = (json(row, 2)?, json(row, 3)?);
            if loops.iter().enumerate().any(|(index, each)| each.parent >= Some(index)) {
                return Err(contradiction());
            }
            for shape in &mut shapes {
                shape.fits(&loops).then_some(()).ok_or_else(contradiction)?;
                for (_, site) in shape.all_sites_mut() {
                    site.site = sites.of(site.site as i64)?;
                }
            }
            let (process, records) = (processes.at(row, 1)?, json(row, 4)?);
            Ok(Function {
                process,
                instructions: Vec::new(),
                loops,
                records,
                shapes,
                vectorizes: row.get(5)?,
            })
        },
    )?;
    let sql = "SELECT function, address, bytes, location, in_loop, executions, callee FROM instructions ORDER BY 1, 2";
    for_each(db, sql, |row| {
        let function = &mut facts.functions[functions.at(row, 0)?];
        let in_loop = row.get::<_, Option<u32>>(4)?.map(|index| index as usize);
        if in_loop >= Some(function.loops.len()) {
            return Err(contradiction());
        }
        let (address, bytes, location) = (unsigned(row, 1)?, row.get(2)?, locations.optional_at(row, 3)?);
        let (executions, callee) = (count(row, 5)?, row.get(6)?);
        function.instructions.push(Instruction { address, bytes, location, in_loop, executions, callee });
        Ok(())
    })?;
    for_each(db, "SELECT file, line, text FROM source_lines", |row| {
        facts.source_lines.entry(row.get(0)?).or_default().insert(row.get(1)?, row.get(2)?);
        Ok(())
    })
}
