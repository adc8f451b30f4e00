//! The commands, flags, columns and JSON keys that scripts rely on. More may come; none of these may go.

use serde_json::Value;
use stridescope_analyzer::advice::{Kind, Legality};

use crate::formats::holding;
use crate::support::{DB, Folder, succeed, text};

const TRACE_OPTIONS: &[&str] = &[
    "-o a.%r.%p.db",
    "--every 7",
    "--function a*",
    "--function a --skip-calls 2 --calls 1",
    "--delay 0.5 --duration 2",
    "--mpi",
    "--measure",
    "--backend auto",
    "--backend probe",
    "--backend lackey",
    "--backend perf-mem",
    "--backend native",
    "--cache L1=48K:12:64,L2=1M:16:64",
];
const COMMANDS: [(&str, &[&str]); 14] = [
    ("run", TRACE_OPTIONS),
    ("run", &["--view"]),
    ("trace", TRACE_OPTIONS),
    ("import file", &["-o a.db", "--format csv", "--exe program", "--every 7", "--cache L1=48K:12:64"]),
    ("analyze a.db", &["--json", "--diff"]),
    ("fix --build make --run ./a", &["-o a.patch", "--apply", "--json"]),
    ("clusters a.db", &["--method log", "--method octree", "--json"]),
    ("view a.db b.db", &["--tab findings", "--tab loops", "--screenshot a.png"]),
    ("compare a.db b.db c.db", &["--json", "--fail-above 2"]),
    ("study", &["-c stridescope.toml", "-o a.db", "--only threads,sizes,efficiency"]),
    ("report a.db", &["-o a.html", "--json"]),
    ("merge a.db b.db", &["-o c.db"]),
    ("export a.db", &["--format csv", "--format cachegrind", "--format dot", "-o file"]),
    ("doctor", &[""]),
];

#[test]
fn every_command_takes_its_flags() {
    let folder = Folder::new();
    // The words before `--help` are parsed, and nothing is run.
    let is_accepted = |words: String| {
        folder
            .stridescope(&[])
            .args(words.split_whitespace())
            .arg("--help")
            .output()
            .unwrap()
            .status
            .success()
    };
    for (command, options) in COMMANDS {
        options
            .iter()
            .for_each(|option| assert!(is_accepted(format!("{command} {option}")), "{command} {option}"));
        assert!(!is_accepted(format!("{command} --absent")), "{command}");
    }
    assert!(!is_accepted("run --backend absent".into()));
}

type Form = fn(&Value) -> bool;

/// Checks the keys of the object at `place` against their forms.
#[track_caller]
fn check(all: &Value, place: &str, keys: &[(&str, Form)]) {
    let object = all.pointer(place).unwrap_or_else(|| panic!("{place} is missing from {all:#}"));
    for (names, has_form) in keys {
        for name in names.split(' ') {
            assert!(object.get(name).is_some_and(has_form), "{place}/{name} in {object:#}");
        }
    }
}

fn is_pair(value: &Value, of: Form) -> bool {
    value.as_array().is_some_and(|pair| pair.len() == 2 && pair.iter().all(of))
}

fn is_address_range(value: &Value) -> bool {
    is_pair(value, |address| address.as_str().is_some_and(|text| text.starts_with("0x")))
}

fn is_count_by_level(value: &Value) -> bool {
    value["L1"].is_u64() && value["L2"].is_u64()
}

#[test]
fn analyze_has_its_keys() {
    let all = holding("format-2").json("analyze", &[]);
    check(&all, "", &[("complete", Value::is_boolean), ("lines findings notes", Value::is_array)]);
    check(&all, "/totals", &[("accesses rows", Value::is_u64), ("misses", is_count_by_level)]);
    check(
        &all,
        "/lines/0",
        &[
            ("file function", Value::is_string),
            ("line accesses", Value::is_u64),
            ("misses", is_count_by_level),
        ],
    );
    check(
        &all,
        "/hot_loops/0",
        &[("file function bound outcome reason", Value::is_string), ("line share_of_run", Value::is_number)],
    );
    let findings = all["findings"].as_array().unwrap();
    let interchange = findings.iter().position(|finding| finding["kind"] == "interchange").unwrap();
    check(
        &all,
        &format!("/findings/{interchange}"),
        &[
            ("file function legality", Value::is_string),
            ("line", Value::is_u64),
            ("predicted_speedup", Value::is_number),
            ("misses_before misses_after", is_count_by_level),
        ],
    );
    check(&holding("format-2-hardware").json("analyze", &[]), "/totals", &[("misses", Value::is_null)]);
}

#[test]
fn findings_keep_the_names_of_their_kinds_and_legalities() {
    use Kind::*;
    let kinds =
        [Interchange, Tile, Fuse, Distribute, Hoist, Unswitch, Unroll, Pad, Layout, FalseSharing, Irregular];
    assert_eq!(
        kinds.map(Kind::name).join(" "),
        "interchange tile fuse distribute hoist unswitch unroll pad layout false-sharing irregular"
    );
    assert_eq!(
        [Transpose, Reuse, Prefetch, Allocation, Contract].map(Kind::name),
        ["transpose", "reuse", "prefetch", "allocation", "contract"]
    );
    let legalities = [Legality::NoDependenceSeen, Legality::Blocked, Legality::Unknown];
    assert_eq!(legalities.map(Legality::name), ["no-dependence-seen", "blocked", "unknown"]);
}

#[test]
fn clusters_has_its_keys() {
    for method in ["log", "octree"] {
        let all = holding("format-2-ranks").json("clusters", &["--method", method]);
        assert_eq!(all["method"], method);
        check(
            &all,
            "/clusters/0",
            &[
                ("time", |range| is_pair(range, Value::is_u64)),
                ("instructions data", is_address_range),
                ("rows", Value::is_u64),
                ("density", Value::is_number),
            ],
        );
        check(&all, "/overlaps/0", &[("data", is_address_range), ("clusters", |all| all[1].is_u64())]);
    }
}

#[test]
fn compare_has_its_keys() {
    let all = holding("format-2").json("compare", &[DB]);
    check(
        &all,
        "/functions/0",
        &[
            ("name", Value::is_string),
            ("accesses", |each| is_pair(each, Value::is_u64)),
            ("misses", |levels| is_pair(&levels["L1"], Value::is_u64)),
        ],
    );
    check(
        &all,
        "/findings/0",
        &[
            ("kind file", Value::is_string),
            ("line", Value::is_u64),
            ("present", |each| is_pair(each, Value::is_boolean)),
        ],
    );
}

#[test]
fn report_has_its_keys() {
    let all = holding("format-2-study").json("report", &[]);
    for (name, section) in all["sections"].as_object().unwrap() {
        let status = section["status"].as_str().unwrap();
        assert!(
            ["ok", "unavailable", "failed"].contains(&status) && section.get("reason").is_some(),
            "{name}"
        );
    }
    check(&all, "/sections/threads", &[("parallel_fraction", Value::is_number)]);
    check(
        &all,
        "/sections/threads/points/1",
        &[("p seconds speedup efficiency karp_flatt", Value::is_number)],
    );
    check(&all, "/sections/sizes", &[("exponent", Value::is_number)]);
    check(&all, "/sections/efficiency", &[("efficiency productive_seconds lost_seconds", Value::is_number)]);
}

#[test]
fn the_accesses_view_and_the_csv_share_their_columns() {
    const COLUMNS: &str = "time,instruction_address,data_address,access_type,size,thread,process";
    let exported = succeed(&mut holding("format-2").stridescope(&["export", DB, "--format", "csv"])).stdout;
    assert!(text(&exported).starts_with(COLUMNS));
    let folder = Folder::new();
    std::fs::write(folder.join("rows.csv"), &exported).unwrap();
    succeed(&mut folder.stridescope(&["import", "rows.csv"]));
    assert_eq!(folder.column::<i64>(&format!("SELECT {COLUMNS} FROM accesses"))[0], 0);
}
