//! Appends one file's tables to the merged ones, with its ids moved past those that are there.

use std::collections::BTreeMap;
use std::error::Error;

use rusqlite::{Connection, params};

use crate::TraceFile;
use crate::facts::Shape;

/// The tables to copy. A test fails until a new table is here or among those left out.
const COPIED: &[&str] = &[
    "processes",
    "process_ranks",
    "modules",
    "locations",
    "sites",
    "site_misses",
    "site_latencies",
    "site_levels",
    "arrays",
    "site_arrays",
    "functions",
    "instructions",
    "source_lines",
    "samples",
    "code_times",
    "steps",
    "loop_lengths",
    "footprints",
    "load_biases",
    "threads",
    "parallel_loops",
    "shared_writes",
    "meetings",
    "mpi_ranks",
    "mpi_calls",
    "mpi_intervals",
    "mpi_events",
];

/// The table whose ids an integer column holds, going by the column's name or its last word.
fn referred_table(table: &'static str, column: &str) -> Option<&'static str> {
    Some(match (column, column.rsplit('_').next()?) {
        ("id", _) => table,
        ("call_site", _) => return None,
        ("parent" | "counted_in", _) | (_, "process") => "processes",
        ("inlined_at", _) | (_, "location") => "locations",
        (_, "module") => "modules",
        (_, "site") => "sites",
        (_, "array") => "arrays",
        (_, "function") => "functions",
        _ => return None,
    })
}

/// Each column's name, and the table that it refers to.
fn columns(db: &Connection, table: &'static str) -> rusqlite::Result<Vec<(String, Option<&'static str>)>> {
    let mut query = db.prepare_cached("SELECT name, type = 'INTEGER' FROM pragma_table_info(?, 'main')")?;
    let column = |row: &rusqlite::Row| {
        let (name, is_integer): (String, bool) = (row.get(0)?, row.get(1)?);
        let referred = referred_table(table, &name).filter(|_| is_integer);
        Ok((name, referred))
    };
    query.query_map([table], column)?.collect()
}

/// A shape names its sites inside JSON.
fn move_shapes(db: &Connection, function_offset: i64, site_offset: i64) -> Result<(), Box<dyn Error>> {
    let mut query = db.prepare("SELECT id, shapes FROM input.functions")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let mut shapes: Vec<Shape> = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
        shapes
            .iter_mut()
            .flat_map(Shape::all_sites_mut)
            .for_each(|(_, each)| each.site += site_offset as usize);
        let values = params![serde_json::to_string(&shapes)?, row.get::<_, i64>(0)?, function_offset];
        db.execute("UPDATE main.functions SET shapes = ? WHERE id = ? + ?", values)?;
    }
    Ok(())
}

/// The file is attached as `input`.
pub(super) fn append(db: &Connection, file: &TraceFile) -> Result<(), Box<dyn Error>> {
    db.execute_batch("BEGIN")?;
    let tables =
        COPIED.iter().map(|table| Ok((*table, columns(db, table)?))).collect::<rusqlite::Result<Vec<_>>>()?;
    let mut offsets: BTreeMap<&str, i64> = BTreeMap::new();
    for (table, _) in tables.iter().filter(|(_, columns)| columns.iter().any(|(name, _)| name == "id")) {
        let last =
            db.query_row(&format!("SELECT coalesce(max(id), 0) FROM main.{table}"), [], |row| row.get(0))?;
        offsets.insert(table, last);
    }
    for (table, columns) in &tables {
        let value = |(name, referred): &(String, Option<&str>)| match referred {
            Some(referred) => format!("\"{name}\" + {}", offsets[referred]),
            None => format!("\"{name}\""),
        };
        let values = columns.iter().map(value).collect::<Vec<_>>().join(", ");
        // The ranks share their source.
        let verb = if *table == "source_lines" { "INSERT OR IGNORE" } else { "INSERT" };
        db.execute(&format!("{verb} INTO main.{table} SELECT {values} FROM input.{table}"), [])?;
    }
    move_shapes(db, offsets["functions"], offsets["sites"])?;
    if let Some(rank) = file.facts().run.launch.as_ref().and_then(|launch| launch.rank) {
        let sql = "INSERT OR IGNORE INTO main.process_ranks SELECT id + ?, ? FROM input.processes";
        db.execute(sql, params![offsets["processes"], rank])?;
    }
    Ok(db.execute_batch("COMMIT; DETACH input")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `run` is written anew, and a study belongs to no rank.
    const LEFT_OUT: [&str; 4] = ["run", "study", "study_sections", "study_commands"];

    #[test]
    fn every_table_of_the_schema_is_merged() {
        let mut db = Connection::open_in_memory().unwrap();
        crate::schema::migrate(&mut db).unwrap();
        let mut query =
            db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name").unwrap();
        let tables: Vec<String> =
            query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let mut known = [COPIED, &LEFT_OUT].concat();
        known.sort_unstable();
        assert_eq!(tables, known, "add the new table to COPIED, and check `referred_table` for its columns");
        for table in COPIED.iter().filter(|table| **table != "source_lines") {
            let columns = columns(&db, table).unwrap();
            let is_kept_apart = columns.iter().any(|(name, referred)| referred.is_some() || name == "rank");
            assert!(is_kept_apart, "nothing in {table} tells one rank's rows from another's");
        }
    }
}
