//! A file of each format version opens whole.
//!
//! A stridescope that wrote the version made each `tests/fixtures/format-*.db`, and printed the JSON beside it.
//! Neither is ever made again. The JSON holds no advice, which may change from release to release.
//! The latencies in `format-2-hardware.db` are made up.

use serde_json::Value;
use stridescope_store::TraceFile;
use stridescope_store::facts::Function;

use crate::support::{DB, Folder, project_file, succeed, text};

const TRACES: [(&str, i64); 8] = [
    ("format-2", 2),
    ("format-2-hardware", 2),
    ("format-2-ranks", 2),
    ("format-3", 3),
    ("format-4", 4),
    ("format-5", 5),
    ("format-6", 6),
    ("format-6-native", 6),
];
const STUDY: &str = "format-2-study";

fn fixture(name: &str, ending: &str) -> Vec<u8> {
    std::fs::read(project_file(&format!("tests/fixtures/{name}.{ending}"))).unwrap()
}

/// A folder with the fixture as its [`DB`].
pub fn holding(name: &str) -> Folder {
    let folder = Folder::new();
    std::fs::write(folder.join(DB), fixture(name, "db")).unwrap();
    folder
}

/// Objects may have gained keys.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(key, then)| assert_keeps(&now[key], then, &format!("{place}/{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, place));
        }
        (Value::Number(now), Value::Number(then)) if then.is_f64() => {
            let [now, then] = [now, then].map(|number| number.as_f64().unwrap());
            assert!((now - then).abs() <= 1e-9 * then.abs(), "{place}: {now} was {then}");
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// All that advice is made from is read.
#[track_caller]
fn assert_keeps_its_loops(folder: &Folder) {
    let file = TraceFile::open(&folder.join(DB)).unwrap();
    let check = |stored: &str, length: fn(&Function) -> usize| {
        let read: usize = file.facts().functions.iter().map(length).sum();
        assert_eq!(read as i64, folder.number(&format!("SELECT count(*) FROM {stored}")), "{stored}");
    };
    check("instructions", |function| function.instructions.len());
    check("functions, json_each(loops)", |function| function.loops.len());
    check("functions, json_each(shapes)", |function| function.shapes.len());
    check("functions, json_each(records)", |function| function.records.len());
}

#[track_caller]
fn assert_has_the_keys_of_advice(analysis: &Value, name: &str) {
    let findings = analysis["findings"].as_array().unwrap();
    // Each program walks down columns, but the fixtures of samples have no shapes to advise on.
    assert_eq!(findings.is_empty(), analysis["source"] != "probe", "{name}");
    for key in ["kind", "line", "array", "legality", "misses_before"] {
        assert!(findings.iter().all(|finding| finding.get(key).is_some()), "{name}: {key}");
    }
}

#[test]
fn each_trace_keeps_its_rows_totals_and_loops_and_is_not_changed() {
    for (name, version) in TRACES {
        let folder = holding(name);
        assert_eq!(folder.number("PRAGMA user_version"), version);
        let then: Value = serde_json::from_slice(&fixture(name, "json")).unwrap();
        let now = folder.json("analyze", &[]);
        for key in ["complete", "command", "cache", "every", "miss_ratio_curves", "totals"] {
            assert_keeps(&now[key], &then[key], &format!("{name}/{key}"));
        }
        assert_keeps(&now["lines"][0], &then["lines"][0], &format!("{name}/lines"));
        for key in ["threads", "ranks", "mpi", "timer"].into_iter().filter(|key| then.get(key).is_some()) {
            assert_keeps(&now[key], &then[key], &format!("{name}/{key}"));
        }
        assert_keeps_its_loops(&folder);
        assert_has_the_keys_of_advice(&now, name);

        let exported = text(&succeed(&mut folder.stridescope(&["export", DB, "--format", "csv"])).stdout);
        let stored: Vec<String> = folder.column(
            "SELECT printf('%d,0x%x,0x%x,%s,%d,%d,%d,', time, instruction_address, data_address, access_type, size, thread, process)
             FROM accesses",
        );
        assert!(exported.lines().count() == stored.len() + 1 && then["totals"]["rows"] == stored.len());
        for (line, row) in exported.lines().skip(1).zip(&stored) {
            assert!(format!("{line},").starts_with(row), "{name}: {line} is not {row}");
        }
        assert!(std::fs::read(folder.join(DB)).unwrap() == fixture(name, "db"));
    }
}

#[test]
fn the_study_keeps_its_measurements() {
    let then = serde_json::from_slice(&fixture(STUDY, "json")).unwrap();
    assert_keeps(&holding(STUDY).json("report", &[]), &then, STUDY);
}

#[test]
fn together_the_fixtures_fill_every_table_of_a_new_trace() {
    let new = Folder::new();
    std::fs::write(new.join("log"), " L 00401000,4\n").unwrap();
    succeed(&mut new.stridescope(&["import", "log"]));
    let version = new.number("PRAGMA user_version");
    let names = TRACES.map(|(name, _)| name).into_iter().chain([STUDY]);
    let all: Vec<Folder> = names.map(holding).collect();
    assert!(all.iter().any(|folder| folder.number("PRAGMA user_version") == version), "none has {version}");
    const TABLES: &str = "SELECT name FROM sqlite_schema WHERE type = 'table'";
    for table in new.column::<String>(TABLES) {
        let fills = |folder: &Folder| {
            folder.column::<String>(TABLES).contains(&table)
                && folder.number(&format!("SELECT count(*) FROM {table}")) > 0
        };
        assert!(all.iter().any(fills), "no fixture has a row in {table}");
    }
}
