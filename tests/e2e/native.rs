//! What the native source measures and advises, with each of its samplers, and when `auto` chooses it.

use std::process::Command;

use serde_json::Value;

use crate::corpus::list;
use crate::support::{CACHE, Folder, line_of, marked_line, refusal, succeed, text};

pub const SOURCE: &str = "tests/programs/timed.c";
pub const PROGRAM: &str = "./timed";

pub fn built(flags: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.build(SOURCE, flags);
    folder
}

pub fn native(folder: &Folder, sampler: &str, arguments: &[&str]) -> Command {
    let mut command = folder.stridescope(&["trace", "--backend", "native", "--cache", CACHE]);
    command.args(arguments).env("STRIDESCOPE_SAMPLER", sampler);
    command
}

/// ptrace, and perf events where this machine allows them.
pub fn samplers() -> Vec<&'static str> {
    let said = text(&native(&Folder::new(), "perf", &["true"]).output().unwrap().stderr);
    if said.contains("asks for perf events") {
        crate::support::say_skipped(&format!("for perf events: {said}"));
        return vec!["ptrace"];
    }
    vec!["perf", "ptrace"]
}

pub fn analysis(folder: &Folder, sampler: &str, arguments: &[&str]) -> Value {
    succeed(&mut native(folder, sampler, arguments));
    let analysis = folder.json("analyze", &[]);
    assert_eq!(analysis["timer"]["sampler"], sampler);
    analysis
}

/// The CPU time in a function's own code.
pub fn seconds_in(analysis: &Value, function: &str) -> f64 {
    let lines = list(analysis, "lines").iter().filter(|line| line["function"] == function);
    lines.filter_map(|line| line["seconds"].as_f64()).sum()
}

fn seconds_at(analysis: &Value, mark: &str) -> f64 {
    line_of(analysis, SOURCE, mark)["seconds"].as_f64().unwrap()
}

#[test]
fn lines_are_ranked_by_time_and_get_only_true_addresses() {
    let folder = built(&[]);
    for sampler in samplers() {
        let found = analysis(&folder, sampler, &[PROGRAM, "split"]);
        let (spin, chase) = (seconds_at(&found, "// SPIN"), seconds_at(&found, "// CHASE"));
        assert!(spin > chase && chase > 0.0, "{sampler}: {spin} {chase}");
        assert_eq!(found["lines"][0]["line"], marked_line(SOURCE, "// SPIN"));
        assert_eq!(found["lines"][0]["accesses"], 0, "time counts without any access");
        assert!(found["timer"]["wall_seconds"].as_f64().unwrap() >= 0.59);
        assert!(found["totals"]["misses"].is_null() && found["totals"]["tlb_misses"].is_null());

        // The load overwrites its own address, so most samples come too late for it.
        assert!(found["timer"]["unknown_addresses"].as_u64().unwrap() > 5);
        let strays = format!(
            "SELECT count(*) FROM accesses JOIN sites ON sites.id = site JOIN locations ON locations.id = sites.location
             LEFT JOIN arrays ON arrays.id = array
             WHERE line = {} AND (name IS NOT 'nodes' OR (data_address - first_address) % 64 != 0)",
            marked_line(SOURCE, "// CHASE")
        );
        assert_eq!(folder.number(&strays), 0);
    }
}

#[test]
fn a_column_walk_gets_its_stride_its_loops_and_an_interchange_with_a_modelled_gain() {
    for flags in [&[][..], &["-O0"], &["-O3", "-funroll-loops", "-static"]] {
        let folder = built(flags);
        for sampler in samplers() {
            let found = analysis(&folder, sampler, &[PROGRAM, "columns"]);
            let [finding] = list(&found, "findings") else { panic!("{flags:?} {sampler}: {found:#}") };
            assert_eq!(
                [&finding["kind"], &finding["legality"]],
                ["interchange", "no-dependence-seen"],
                "{finding}"
            );
            assert_eq!(finding["change"], "make `j` the innermost loop");
            assert_eq!(
                (&finding["line"], &finding["array"]),
                (&marked_line(SOURCE, "// COLUMNS").into(), &"x (grid)".into())
            );
            assert!(finding["symptom"].as_str().unwrap().starts_with("steps 12000 bytes"), "{finding}");
            let misses = ["misses_before", "misses_after"].map(|key| finding[key]["L1"].as_u64().unwrap());
            assert!(
                misses[0] > 7 * misses[1] && finding["predicted_speedup"].as_f64() > Some(1.0),
                "{finding}"
            );
            let outer = &found["loops"][0];
            assert_eq!(
                (&outer["line"], &outer["variable"]),
                (&marked_line(SOURCE, "// OUTER").into(), &"j".into())
            );
            assert!(outer["seconds"].as_f64().unwrap() >= seconds_at(&found, "// COLUMNS"));
            if flags.is_empty() {
                let inner = &found["loops"][1];
                assert_eq!(inner["line"], marked_line(SOURCE, "// INNER"));
                assert_eq!(inner["iterations"], 1500);
                assert_eq!(line_of(&found, SOURCE, "// COLUMNS")["stride"], 12_000);
                assert!(!list(&folder.json("clusters", &[]), "clusters").is_empty());
            }
        }
        std::fs::remove_file(folder.join(PROGRAM)).unwrap();
        let report = text(&succeed(&mut folder.stridescope(&["analyze"])).stdout);
        assert!(report.contains("x[i * n + j] += 1;") && report.contains("Slowest loops"), "{report}");
        assert!(report.contains("modelled, from samples") && !report.contains("missed"), "{report}");
    }
}

#[test]
fn healthy_loops_get_no_advice_a_transpose_no_interchange_and_a_carried_value_a_block() {
    let (folder, sampler) = (built(&[]), samplers()[0]);
    let findings = |mode| {
        let found = analysis(&folder, sampler, &[PROGRAM, mode]);
        list(&found, "findings")
            .iter()
            .map(|each| format!("{} {}", each["kind"], each["legality"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(findings("healthy"), [""; 0]);
    // Whether the tiling is a finding or a note depends on the measured time.
    let found = analysis(&folder, sampler, &[PROGRAM, "transpose"]);
    let all =
        list(&found, "findings").iter().chain(list(&found, "notes")).filter(|own| own["kind"] != "unroll");
    let all = Vec::from_iter(all.map(|each| format!("{} {}", each["kind"], each["legality"])));
    assert_eq!(all, [r#""tile" "no-dependence-seen""#]);
    assert_eq!(findings("stencil"), [r#""interchange" "no-dependence-seen""#]);
    let symptom = folder.json("analyze", &[])["findings"][0]["symptom"].to_string();
    assert!(symptom.contains("steps 12000 bytes"), "a stencil is not taken for an unrolled loop: {symptom}");
    assert_eq!(findings("carry"), [r#""interchange" "blocked""#]);
}

#[test]
fn every_thread_and_process_is_timed() {
    let folder = built(&[]);
    for sampler in samplers() {
        assert_eq!(analysis(&folder, sampler, &["sh", "-c", "./timed family; exit"])["complete"], true);
        let spinners: Vec<String> = folder.column(
            "SELECT program FROM code_times JOIN locations ON locations.id = location JOIN processes ON processes.id = process
             WHERE function = 'spin' GROUP BY process, thread",
        );
        assert_eq!(spinners, ["timed"; 4], "{sampler}: two threads, a fork and an exec");
    }
}

#[test]
fn function_and_every_narrow_what_is_stored() {
    let (folder, sampler) = (built(&[]), samplers()[0]);
    let found = analysis(&folder, sampler, &["--function", "by_col*", "--every", "7", PROGRAM, "healthy"]);
    assert!(list(&found, "lines").iter().all(|line| line["function"] == "by_columns"));
    assert_eq!(found["totals"]["rows"], found["totals"]["accesses"].as_u64().unwrap().div_ceil(7));
    let said = refusal(&mut native(&folder, sampler, &["--function", "absent", PROGRAM, "spin"]), 125);
    assert!(said.contains("no sample fell in a function matching `absent`"), "{said}");
    assert_eq!(folder.json("analyze", &[]), found, "the earlier trace stays");
}

#[test]
fn auto_goes_native_for_avx512_and_runs_the_program_once() {
    const WIDE: &str = "tests/programs/wide.c";
    if !std::fs::read_to_string("/proc/cpuinfo").unwrap().contains("avx512f") {
        return crate::support::say_skipped("this CPU lacks AVX-512");
    }
    let folder = Folder::new();
    for linking in ["-pie", "-static"] {
        let program = folder.build(WIDE, &["-O3", "-mavx512f", linking]);
        let output = succeed(&mut folder.stridescope(&["trace", &program, "long"]));
        assert_eq!(text(&output.stdout), "./wide\n");
        let said = text(&output.stderr);
        assert!(said.starts_with("warning: using --backend native") && said.contains("AVX-512"), "{said}");
        assert_eq!(line_of(&folder.json("analyze", &[]), WIDE, "// VECTOR")["stride"], 64);
        assert!(folder.number("SELECT count(*) FROM accesses WHERE size = 64") > 20);
    }
    for dispatch in ["-DCLONES", "-DASK"] {
        folder.trace(&[], &[&folder.build(WIDE, &["-O3", "-static", dispatch])]);
        assert_eq!(folder.json("analyze", &[])["source"], "probe", "{dispatch}");
    }
}
