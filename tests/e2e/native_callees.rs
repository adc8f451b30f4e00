//! Under the native source, `--function` keeps what a match calls, and the OpenMP workers of its regions.

use serde_json::Value;

use crate::native::{analysis, samplers, seconds_in};
use crate::support::Folder;

const SOURCE: &str = "tests/programs/callees.c";
/// What the program spends inside the match, on each thread.
const SECONDS: f64 = 0.3;

/// Only the work inside the match is there, and most of its CPU time.
#[track_caller]
pub fn assert_has_only_the_wanted(found: &Value, seconds: f64, case: &str) {
    let [wanted, unwanted] = ["wanted", "unwanted"].map(|function| seconds_in(found, function));
    // Callers beyond the copy of the stack are read a moment late, so a sample at a change of them may stray.
    let stray = if case.contains("deep") || case.contains("large") { 0.01 * seconds } else { 0.0 };
    assert!(
        (0.65..1.3).contains(&(wanted / seconds)) && unwanted <= stray,
        "{case}: {wanted} {unwanted} {}",
        found["warnings"]
    );
}

fn check(compiler: &str, flags: &[&str], cases: &[&[&str]], threads: f64) {
    let folder = Folder::new();
    let program = folder.build_with(compiler, SOURCE, flags);
    for sampler in samplers() {
        for case in cases {
            let found = analysis(&folder, sampler, &[&["--function", "solve*", &program], *case].concat());
            assert_has_only_the_wanted(&found, threads * SECONDS, &format!("{compiler} {sampler} {case:?}"));
            assert!(found["timer"]["kernel_seconds"].is_null());
        }
    }
}

#[test]
fn callees_count_without_frame_pointers_and_under_inlined_or_vanished_callers() {
    let cases: [&[&str]; 6] =
        [&["plain"], &["plain", "inlined"], &["plain", "tail"], &["realigned"], &["handler"], &["callback"]];
    check("gcc", &["-fomit-frame-pointer"], &cases, 1.0);
    check("gcc", &["-static", "-fno-asynchronous-unwind-tables"], &[&["callback"]], 1.0);
}

#[test]
fn callers_beyond_the_copy_of_the_stack_are_found() {
    check("gcc", &[], &[&["large"], &["deep"]], 1.0);
}

#[test]
fn the_workers_of_a_region_count_only_when_a_match_starts_it() {
    for compiler in ["gcc", "clang"] {
        check(compiler, &["-fopenmp"], &[&["region"], &["tasks"]], 2.0);
    }
}

#[test]
fn libraries_are_unwound_and_code_that_cannot_be_gets_a_warning() {
    let folder = Folder::new();
    let program = folder.build(SOURCE, &[]);
    let warns = |found: &Value| found["warnings"].to_string().contains("the callers are unknown");
    for sampler in samplers() {
        let found = analysis(&folder, sampler, &["--function", "solve", &program, "library"]);
        let seconds = found["totals"]["seconds"].as_f64().unwrap();
        assert!(
            (0.65..1.3).contains(&(seconds / SECONDS)) && !warns(&found),
            "{sampler}: {seconds} {}",
            found["warnings"]
        );
        assert!(seconds_in(&found, "library") < seconds / 2.0, "most of it is in `pow`");

        let found = analysis(&folder, sampler, &["--function", "wanted", &program, "hidden"]);
        assert_has_only_the_wanted(&found, SECONDS, sampler);
        assert!(warns(&found), "{sampler}: {}", found["warnings"]);
    }
}

#[test]
fn measure_times_a_callee_only_where_the_match_calls_it() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/shared_callee.c", &[]);
    folder.trace(&["--function", "solve", "--measure"], &[&program]);
    let found = folder.json("analyze", &[]);
    let log = std::fs::read_to_string(folder.join("seconds")).unwrap();
    let (own_clock, measured): (f64, _) = (log.trim().parse().unwrap(), &found["hot_loops"][0]);
    assert!(
        measured["function"] == "divide" && found["time"]["basis"] == "measured",
        "{measured} {}",
        found["warnings"]
    );
    assert!(
        (0.65..1.3).contains(&(measured["seconds"].as_f64().unwrap() / own_clock)),
        "{measured} {own_clock}"
    );
}
