//! Windows of a run under Valgrind: `--skip-calls`, `--calls`, `--delay` and `--duration`.

use serde_json::{Value, json};

use crate::corpus::cases_in;
use crate::support::{BACKENDS, CACHE, DB, Folder, line_of, marked_line, refusal, succeed, text};

const STEPS: &str = "tests/programs/steps.c";
const THROWS: &str = "tests/programs/throwing_steps.cpp";
const PROGRAM: &str = "./steps";
const COLD: &str = "nothing warmed the caches";

fn built(compiler: &str, flags: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.build_with(compiler, STEPS, &[flags, &["-Wno-unknown-pragmas"]].concat());
    folder
}

fn words(options: &str) -> Vec<&str> {
    options.split(' ').collect()
}

/// Traces, and returns the stores on a marked line.
fn stores(folder: &Folder, options: &str, how: &str, mark: &str) -> i64 {
    folder.trace(&words(options), &[PROGRAM, how]);
    folder.number(&format!(
        "SELECT coalesce(sum(accesses), 0) FROM sites JOIN locations ON locations.id = location
         WHERE line = {} AND file LIKE '%steps.c' AND access_type = 'store' AND size = 8",
        marked_line(STEPS, mark)
    ))
}

fn top_finding(folder: &Folder, options: &str, how: &str) -> Value {
    folder.trace(&words(options), &[PROGRAM, how]);
    folder.json("analyze", &[])["findings"][0].clone()
}

#[test]
fn exactly_the_chosen_calls_are_recorded() {
    let folder = built("gcc", &["-static"]);
    for backend in BACKENDS {
        for (how, function, calls, thousands) in [
            ("step", "step", "--skip-calls 2 --calls 2", 3 + 4),
            ("step", "step", "--calls 1", 1),
            ("step", "step", "--skip-calls 4", 5 + 6),
            // Only the outermost call counts.
            ("recur", "recur", "--skip-calls 3 --calls 1", 4),
            ("escape", "escape", "--skip-calls 3 --calls 2", 4 + 5),
            ("thread", "step", "--skip-calls 3 --calls 2", 4 + 5),
            // The child goes on counting.
            ("fork", "step", "--skip-calls 4 --calls 1", 5),
        ] {
            let options = format!("--backend {backend} --function {function} {calls}");
            assert_eq!(stores(&folder, &options, how, "// FILL"), 1000 * thousands, "{options} {how}");
        }
    }
    assert_eq!(
        stores(&folder, "--function touch --skip-calls 30000 --calls 5000", "touch", "// TOUCH"),
        5000
    );
}

#[test]
fn the_calls_of_an_inlined_function_are_counted_or_refused() {
    for (compiler, level) in [("gcc", "-O2"), ("gcc", "-O3"), ("clang", "-O2"), ("clang", "-O0")] {
        let folder = built(compiler, &[level]);
        let options = "--function inlined --skip-calls 3 --calls 2";
        assert_eq!(stores(&folder, options, "inlined", "// INLINED"), 4000 + 5000, "{compiler} {level}");
        let mut tiny = folder.stridescope(&["trace", "--function", "tiny", "--calls", "1", PROGRAM, "tiny"]);
        assert!(refusal(&mut tiny, 125).contains("inlined into `call_tiny`"), "{compiler} {level}");
        let said =
            folder.stridescope(&words("trace --function add --skip-calls 9 ./steps add")).output().unwrap();
        let said = text(&said.stderr);
        assert!(
            said.contains("called only 3 times") || said.contains("inlined into"),
            "{compiler} {level}: {said}"
        );
    }
}

#[test]
fn an_exception_ends_a_call() {
    let folder = Folder::new();
    let program = folder.build(THROWS, &[]);
    folder.trace(&words("--function attempt --skip-calls 3 --calls 2"), &[&program]);
    assert_eq!(line_of(&folder.json("analyze", &[]), THROWS, "// FILL")["accesses"], 4000 + 5000);
}

#[test]
fn measure_times_the_same_calls() {
    let folder = built("gcc", &[]);
    folder.trace(&words("--measure --function columns --skip-calls 100 --calls 1500"), &[PROGRAM, "often"]);
    let analysis = folder.json("analyze", &[]);
    assert_eq!(analysis["time"]["basis"], "measured", "{}", analysis["warnings"]);
    assert_eq!(analysis["hot_loops"][0]["function"], "columns");
}

#[test]
fn a_change_of_storage_is_not_cleared_from_a_part_of_the_run() {
    let case = cases_in("samples/cases").into_iter().find(|case| case.kind == "pad").unwrap();
    let folder = Folder::new();
    folder.trace(&["--function", "*before*"], &[&case.build(&folder, None, &[]), "before", &case.size]);
    let analysis = folder.json("analyze", &[]);
    let pad = analysis["findings"].as_array().unwrap().iter().find(|own| own["kind"] == "pad");
    assert_eq!(pad.unwrap()["legality"], "unknown");
}

#[test]
fn a_regions_workers_are_recorded_with_the_call_that_starts_it() {
    for compiler in ["gcc", "clang"] {
        let folder = built(compiler, &["-fopenmp"]);
        for (options, thousands) in [
            ("--function region", 21),
            ("--function region --skip-calls 3 --calls 2", 4 + 5),
            // The workers' own matches are part of that call.
            ("--function region* --skip-calls 3 --calls 1", 4),
            ("--backend lackey --function region --calls 2", 1 + 2),
        ] {
            assert_eq!(
                stores(&folder, options, "region", "// FILL"),
                2 * 1000 * thousands,
                "{compiler} {options}"
            );
            assert_eq!(
                folder.number("SELECT count(DISTINCT thread) FROM accesses"),
                2,
                "{compiler} {options}"
            );
        }
    }
}

#[test]
fn only_the_window_is_traced_and_a_late_call_still_is() {
    let folder = built("gcc", &[]);
    // The gap alone has 64 million stores, and four times as many instructions.
    for (options, thousands, most_instructions) in [
        ("--function step --skip-calls 3", 4 + 5 + 6, 1_000_000),
        ("--function step --calls 2", 1 + 2, 10_000_000),
        ("--function step", 21, 200_000_000),
    ] {
        assert_eq!(stores(&folder, options, "gaps", "// FILL"), 1000 * thousands, "{options}");
        let instructions = folder.number("SELECT instructions FROM processes");
        assert!(instructions < most_instructions, "{options}: {instructions}");
    }
}

#[test]
fn a_window_has_its_names_its_advice_and_the_programs_own_ending() {
    let folder = built("gcc", &[]);
    let mut run = folder.stridescope(&words("trace --function columns --skip-calls 2 --calls 2 --cache"));
    let output = run.args([CACHE, PROGRAM, "columns", "7"]).output().unwrap();
    assert_eq!((output.status.code(), &*text(&output.stdout)), (Some(7), "ended\n"));
    assert!(
        text(&output.stderr).contains("accesses in calls 3 to 4 of `columns`"),
        "{}",
        text(&output.stderr)
    );

    let analysis = folder.json("analyze", &[]);
    let window = json!({"function": "columns", "skip_calls": 2, "calls": 2, "recorded_calls": 2,
                        "delay_seconds": null, "duration_seconds": null});
    assert_eq!(json!([analysis["complete"], analysis["window"]]), json!([true, window]));
    let name = format!("field (steps.c:{})", marked_line(STEPS, "// FIELD"));
    assert_eq!(line_of(&analysis, STEPS, "// COLUMNS")["array"], name);
    let finding = &analysis["findings"][0];
    assert_eq!(json!([finding["kind"], finding["legality"]]), json!(["interchange", "no-dependence-seen"]));
}

#[test]
fn the_last_skipped_call_warms_the_caches_and_cold_ones_get_a_warning() {
    let folder = built("gcc", &[]);
    let traced = |options: &str| {
        let said = folder.trace(&words(options), &[PROGRAM, "step"]);
        (said, line_of(&folder.json("analyze", &[]), STEPS, "// FILL")["misses"]["L2"].as_i64().unwrap())
    };
    // Call 5 stores to 625 lines, of which call 4 has fetched 500.
    let (said, misses) = traced("--function step --skip-calls 4 --calls 1");
    assert!((125..128).contains(&misses) && !said.contains(COLD), "{misses} {said}");
    let (said, _) = traced("--function step --calls 1");
    assert!(said.contains(COLD) && said.contains("--skip-calls 1"), "{said}");
    let said = folder.trace(&words("--function touch"), &[PROGRAM, "touch"]);
    assert!(!said.contains(COLD), "a long window has few cold misses: {said}");
}

#[test]
fn a_loop_that_the_window_cuts_gets_advice_but_is_never_cleared() {
    let folder = built("gcc", &[]);
    assert_eq!(top_finding(&folder, "--function each_column", "column")["legality"], "no-dependence-seen");
    for (options, how) in [
        ("--function column --skip-calls 100", "column"),
        ("--function column --calls 300", "column"),
        ("--delay 2", "spin"),
        ("--delay 2 --duration 0.5", "spin"),
        ("--function columns --duration 0.5", "spin"),
    ] {
        let finding = top_finding(&folder, options, how);
        assert_eq!(
            json!([finding["kind"], finding["legality"]]),
            json!(["interchange", "unknown"]),
            "{options}"
        );
    }
}

#[test]
fn seconds_choose_the_window_of_a_program_that_sleeps() {
    let folder = built("gcc", &[]);
    // It sleeps for three seconds before calls 3 and 5.
    assert_eq!(stores(&folder, "--delay 2.9 --duration 3", "sleep", "// FILL"), 3000 + 4000);
    let analysis = folder.json("analyze", &[]);
    assert_eq!(json!([analysis["complete"], analysis["window"]["delay_seconds"]]), json!([true, 2.9]));
    let options = "--delay 2.9 --function step --skip-calls 1 --calls 2";
    assert_eq!(stores(&folder, options, "sleep", "// FILL"), 4000 + 5000);
}

#[test]
fn a_window_that_cannot_be_had_gets_the_cause_and_the_cure() {
    let folder = built("gcc", &[]);
    for (options, said) in [
        (
            "--function step --skip-calls 6",
            "called only 6 times, so --skip-calls 6 left nothing to record; give 5 at most",
        ),
        ("--function absent --calls 1", "no function matching `absent`"),
        ("--delay 1000", "ended within the --delay of 1000 s"),
        ("--backend lackey --delay 1", "use --backend probe"),
        ("--measure --duration 1", "--measure cannot time this window"),
    ] {
        let message = refusal(folder.stridescope(&["trace"]).args(words(options)).arg(PROGRAM), 125);
        assert!(message.contains(said) && !folder.join(DB).exists(), "{options}: {message}");
    }
    for options in ["--calls 1", "--skip-calls 1", "--function f --calls 0", "--delay -1", "--duration nan"] {
        let output = folder.stridescope(&["trace"]).args(words(options)).arg(PROGRAM).output().unwrap();
        assert_eq!((output.status.code(), &*output.stdout), (Some(125), &[][..]), "{options}");
    }
    let said = folder.trace(&words("--function step --skip-calls 4 --calls 5"), &[PROGRAM]);
    assert!(said.contains("in calls 5 to 6 of") && said.contains("2 of the 5 calls"), "{said}");
}

#[test]
fn the_gate_judges_like_windows_only() {
    let folder = built("gcc", &[]);
    folder.script("wrapper", "./steps");
    for (name, calls, program) in
        [("a.db", "2", PROGRAM), ("b.db", "2", PROGRAM), ("c.db", "3", PROGRAM), ("d.db", "2", "./wrapper")]
    {
        folder.trace(&["-o", name, "--function", "step", "--skip-calls", "1", "--calls", calls], &[program]);
    }
    let gate = |other| folder.stridescope(&["compare", "a.db", other, "--fail-above", "10"]);
    succeed(&mut gate("b.db"));
    succeed(&mut gate("d.db"));
    let output = gate("c.db").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("only calls 2 to 3 of `step` and c.db only calls 2 to 4"));
}
