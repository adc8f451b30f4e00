//! `--every`, `--function` and `--cache`, and the `accesses` view that they shape.

use crate::support::{BACKENDS, DB, Folder, line_of, marked_line, succeed, text};

const PAIR: &str = "tests/programs/pair.c";
/// The length of its arrays.
const N: i64 = 10_000;

/// Static, since lackey is slow to get through the loader.
fn with_pair() -> (Folder, String) {
    let folder = Folder::new();
    let program = folder.build(PAIR, &["-static"]);
    (folder, program)
}

#[test]
fn every_keeps_exactly_the_multiples() {
    const ROWS: &str = "SELECT json_array(time, instruction_address, data_address) FROM accesses";
    let (folder, program) = with_pair();
    folder.trace(&["--every", "1", "--function", "outer"], &[&program]);
    let all: Vec<String> = folder.column(ROWS);
    assert_eq!(folder.json("analyze", &[])["totals"]["accesses"], all.len());
    for every in [7, 4099] {
        folder.trace(&["--every", &every.to_string(), "--function", "outer"], &[&program]);
        assert_eq!(folder.column::<String>(ROWS), Vec::from_iter(all.iter().step_by(every).cloned()));
    }
}

#[test]
fn the_accesses_view_holds_the_programs_own_addresses() {
    let (folder, program) = with_pair();
    let symbols = text(&succeed(folder.command("nm").arg(&program)).stdout);
    let other = symbols.lines().find_map(|line| line.strip_suffix(" B other")).unwrap();
    let other = i64::from_str_radix(other, 16).unwrap();
    for backend in BACKENDS {
        folder.trace(&["--backend", backend, "--every", "1", "--function", "fill_inlined"], &[&program]);
        let as_written = format!(
            "SELECT count(*) FROM accesses WHERE data_address = {other} + 8 * time AND access_type = 'store'
             AND size = 8 AND thread = 1 AND process = 1 AND instruction_address > 0"
        );
        assert_eq!(folder.number(&as_written), N, "{backend}");
        assert_eq!(folder.number("SELECT count(*) FROM accesses"), N, "{backend}");
    }
    assert!(folder.number("PRAGMA user_version") >= 2);
}

#[test]
fn the_default_step_adapts_and_covers_the_run_evenly() {
    let (folder, program) = with_pair();
    folder.trace(&[], &[&program, "0"]);
    let totals = &folder.json("analyze", &[])["totals"];
    assert_eq!(totals["rows"], totals["accesses"], "a short run is stored whole");

    assert!(!folder.trace(&[], &[&program, "1000"]).contains("warning"));
    let accesses = folder.number("SELECT accesses FROM processes");
    let tenths: Vec<i64> =
        folder.column(&format!("SELECT count(*) FROM accesses GROUP BY time * 10 / {accesses}"));
    let rows: i64 = tenths.iter().sum();
    assert!(accesses > 2000 * N && (1 << 15..=1 << 16).contains(&rows), "{rows} of {accesses}");
    assert!(tenths.iter().all(|tenth| (10 * tenth - rows).abs() < rows / 100), "{tenths:?}");
    let left = folder.number("SELECT count(*) FROM accesses JOIN arrays ON id = array WHERE name = 'left'");
    assert!((2 * left - rows).abs() < rows / 20, "both loads are seen: {left} of {rows}");
}

#[test]
fn an_aliasing_step_gets_a_warning_whose_cure_works() {
    let (folder, program) = with_pair();
    let said = folder.trace(&["--every", "100"], &[&program, "20"]);
    assert!(said.contains("aliasing"), "{said}");
    let better = said.split_once("Use --every ").unwrap().1.split(',').next().unwrap();
    assert!(!folder.trace(&["--every", better], &[&program, "20"]).contains("warning"));
}

#[test]
fn function_records_its_callees_only_while_it_is_on_the_stack() {
    let (folder, program) = with_pair();
    for backend in BACKENDS {
        folder.trace(&["--backend", backend, "--function", "out?r"], &[&program]);
        let analysis = folder.json("analyze", &[]);
        assert_eq!(line_of(&analysis, PAIR, "PAIR")["accesses"], 2 * N, "one of its two calls");
        assert_eq!(line_of(&analysis, PAIR, "OUTER")["accesses"], 1);
        let total = analysis["totals"]["accesses"].as_i64().unwrap();
        assert!(total < 2 * N + 10, "{backend}: {total}");
    }
}

#[test]
fn function_finds_an_inlined_copy() {
    let (folder, program) = with_pair();
    folder.trace(&["--function", "fill_*"], &[&program]);
    let analysis = folder.json("analyze", &[]);
    assert_eq!(analysis["lines"][0]["line"], marked_line(PAIR, "INLINED"));
    assert_eq!(analysis["lines"][0]["function"], "fill_inlined");
    assert_eq!(analysis["totals"]["accesses"], N);
}

#[test]
fn a_function_that_never_ran_is_an_error() {
    let (folder, program) = with_pair();
    let output = folder.stridescope(&["trace", "--function", "absent", &program]).output().unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert!(text(&output.stderr).contains("no function matching `absent`"));
    assert!(!folder.join(DB).exists());
}

#[test]
fn misses_follow_the_cache_that_is_given() {
    let folder = Folder::new();
    // Aligned arrays fill whole lines.
    let program = folder.build(PAIR, &["-malign-data=cacheline"]);
    succeed(&mut folder.stridescope(&[
        "trace",
        "--cache",
        "near=4K:4:32,mid=8K:8:64,far=1M:16:64",
        &program,
    ]));
    let analysis = folder.json("analyze", &[]);
    // Two sweeps over two arrays, of which only the last level keeps anything.
    let bytes = 2 * 8 * N;
    let expected = serde_json::json!({"near": 2 * bytes / 32, "mid": 2 * bytes / 64, "far": bytes / 64});
    assert_eq!(line_of(&analysis, PAIR, "PAIR")["misses"], expected);
    assert_eq!(line_of(&analysis, PAIR, "PAIR")["stride"], 8);
}
