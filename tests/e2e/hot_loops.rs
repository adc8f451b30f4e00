//! Each hot loop gets a right verdict, from every source, with or without real times.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};
use stridescope_store::facts::{Machine, Prices};

use crate::formats::holding;
use crate::support::{CACHE, DB, Folder, each, json_of, marked_line, succeed, text};

const PHASES: &str = "tests/programs/two_phases.c";
const ROUNDS: &str = "30000000 96\n";

#[track_caller]
fn loop_at<'a>(analysis: &'a Value, source: &str, mark: &str) -> &'a Value {
    let all = analysis["hot_loops"].as_array().unwrap();
    let found = all.iter().find(|own| own["scope"] == "loop" && own["line"] == marked_line(source, mark));
    found.unwrap_or_else(|| panic!("no loop at {mark} in {all:#?}"))
}

#[track_caller]
fn assert_is_whole(analysis: &Value) {
    let shares: Vec<f64> = serde_json::from_value(each(&analysis["hot_loops"], "share_of_run")).unwrap();
    let rest: f64 = ["smaller_loops", "other_code", "system"]
        .map(|key| analysis["time"][key].as_f64().unwrap())
        .iter()
        .sum();
    assert!(
        shares.is_sorted_by(|a, b| a >= b) && (shares.iter().sum::<f64>() + rest - 1.0).abs() < 1e-6,
        "{shares:?} {rest}"
    );
    assert!(each(&analysis["hot_loops"], "reason").as_array().unwrap().iter().all(|own| own != ""));
}

/// The hot loop's entry from the probe, and from the native source.
#[track_caller]
fn verdicts(name: &str, arguments: &[&str], bound: &str, bottleneck: &str) -> [Value; 2] {
    let (folder, source) = (Folder::new(), format!("tests/programs/{name}.c"));
    let program = folder.build(&source, &["-O3"]);
    ["probe", "native"].map(|backend| {
        folder.trace(&["--backend", backend], &[&[&*program], arguments].concat());
        let analysis = folder.json("analyze", &[]);
        assert_is_whole(&analysis);
        let own = loop_at(&analysis, &source, "// HOT");
        assert_eq!(
            [&own["bound"], &own["bottleneck"], &own["function"]],
            [bound, bottleneck, "main"],
            "{backend}: {own}"
        );
        assert_eq!(
            analysis["hot_loops"].as_array().unwrap().iter().find(|own| own["scope"] != "kernel"),
            Some(own)
        );
        assert_eq!(own["seconds"].is_null(), backend == "probe");
        let printed = text(&succeed(&mut folder.stridescope(&["analyze"])).stdout);
        assert!(printed.lines().nth(2).unwrap().starts_with("Where the time goes"), "{printed}");
        assert!(printed.lines().count() <= 50, "{printed}");
        own.clone()
    })
}

#[test]
fn a_stream_is_bound_by_bandwidth() {
    let [counted, sampled] = verdicts("at_bandwidth_limit", &[], "memory-bandwidth", "streams");
    for own in [&counted, &sampled] {
        assert_eq!(
            json!([own["outcome"], own["vector_share"], own["vector_bits"]]),
            json!(["no-gain", 1.0, 128])
        );
    }
    // Ten passes over three arrays of 8 M doubles, with two operations for each element.
    assert_eq!(counted["flops"], 160_000_000);
    assert!((counted["bytes_from"]["memory"].as_f64().unwrap() / 1.92e9 - 1.0).abs() < 0.01, "{counted}");
}

#[test]
fn a_chain_of_divisions_is_bound_by_compute() {
    for own in verdicts("divide_chain", &["before"], "compute", "a chain of divisions") {
        assert_eq!(json!([own["outcome"], own["vector_share"]]), json!(["no-gain", 0.0]));
    }
}

#[test]
fn a_pointer_chase_is_bound_by_latency() {
    let [counted, sampled] = verdicts("pointer_chase", &[], "memory-latency", "pointer chasing");
    assert_eq!([&counted["outcome"], &sampled["outcome"]], ["finding", "not-analysed"]);
}

#[test]
fn unrolling_calls_rare_paths_and_block_copies_do_not_mislead() {
    const SOURCE: &str = "tests/programs/look_alikes.c";
    let folder = Folder::new();
    let program = folder.build(SOURCE, &["-ftree-vectorize"]);
    for option in ["--measure", "--backend=native"] {
        folder.trace(&[option], &[&program]);
        let analysis = folder.json("analyze", &[]);
        let found = ["// UNROLLED", "// ROOTS", "// COLUMN"]
            .map(|mark| &loop_at(&analysis, SOURCE, mark)["bottleneck"]);
        assert_eq!(found, ["streams", "divisions or roots", "long strides"], "{option}");
        for own in analysis["hot_loops"].as_array().unwrap() {
            assert!(own["function"] != "calling" || own["bottleneck"] == "instruction throughput", "{own}");
            assert!(
                !own["function"].to_string().contains("memmove")
                    && !own["function"].to_string().contains("memcpy")
                    || own["bound"] != "compute" && own["bound"] != "memory-latency",
                "{own}"
            );
        }
        let printed = text(&succeed(&mut folder.stridescope(&["analyze"])).stdout);
        let all = text(&succeed(&mut folder.stridescope(&["analyze", "--all"])).stdout);
        assert!(
            printed.lines().count() <= 62
                && all.contains("\nClusters")
                && printed.contains("--all adds") != printed.contains("\nClusters"),
            "{printed}"
        );
    }
}

#[test]
fn page_faults_get_a_row_where_time_is_measured() {
    let folder = Folder::new();
    folder.trace(&["--backend", "native"], &[&folder.build("tests/programs/at_bandwidth_limit.c", &["-O3"])]);
    let analysis = folder.json("analyze", &[]);
    let kernel =
        analysis["hot_loops"].as_array().unwrap().iter().find(|own| own["bound"] == "kernel").unwrap();
    // 192 MB are first touched, in small pages or in huge ones.
    assert!(
        kernel["page_faults"].as_u64().unwrap() > 90
            && kernel["seconds"] == analysis["timer"]["kernel_seconds"],
        "{kernel}"
    );
}

#[test]
fn a_finding_in_an_accessor_shows_its_loops_and_the_call() {
    const SOURCE: &str = "tests/programs/accessor_hides_loop.c";
    let (folder, call) = (Folder::new(), marked_line(SOURCE, "// HOT"));
    folder.trace(&[], &[&folder.build(SOURCE, &[]), "before"]);
    let finding = &folder.json("analyze", &[])["findings"][0];
    assert_eq!(
        json!([finding["kind"], finding["function"], finding["loop"]["function"], finding["loop"]["line"]]),
        json!(["tile", "set", "turn", call - 2])
    );
    assert_eq!(each(&finding["inlined_calls"], "line"), json!([call]));
    let printed = text(&succeed(&mut folder.stridescope(&["analyze"])).stdout);
    let order = ["| for (long y = 0;", "// HOT", "^ calls `set`", "--> plane.h:", "p.px[y * p.w + x] = v"]
        .map(|part| printed.find(part));
    assert!(order[0].is_some() && order.is_sorted(), "{printed}");
}

#[test]
fn an_openmp_loop_that_ends_in_a_helper_has_its_own_name_and_line() {
    const SOURCE: &str = "tests/programs/omp_loop_misnamed.c";
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build(SOURCE, &["-fopenmp"]), "before"]);
    let analysis = folder.json("analyze", &[]);
    let (finding, hot) = (&analysis["findings"][0], marked_line(SOURCE, "// HOT"));
    assert_eq!(finding["change"], "make `unit` the innermost loop");
    assert_eq!(
        json!([finding["line"], finding["loop"]["line"], finding["loop"]["function"]]),
        json!([hot, hot - 2, "columns"])
    );
    assert_eq!(loop_at(&analysis, SOURCE, "// HOT")["findings"], json!([0]));
}

/// Traces with `--measure`, and returns the program's output and the analysis.
fn measured(folder: &Folder, options: &[&str], arguments: &[&str], is_piped: bool) -> (String, Value) {
    let mut command = folder.stridescope(&["trace", "--measure", "--cache", CACHE]);
    command
        .args(options)
        .arg("--")
        .arg(folder.build(PHASES, &[]))
        .args(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    std::fs::write(folder.join("input"), ROUNDS).unwrap();
    command.stdin(if is_piped {
        Stdio::piped()
    } else {
        std::fs::File::open(folder.join("input")).unwrap().into()
    });
    let mut child = command.spawn().unwrap();
    child.stdin.take().map(|mut pipe| pipe.write_all(ROUNDS.as_bytes())).transpose().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    (text(&output.stdout), folder.json("analyze", &[]))
}

#[test]
fn measure_joins_the_real_times_of_a_second_run() {
    let folder = Folder::new();
    let (printed, analysis) = measured(&folder, &[], &[], true);
    assert_eq!(
        (printed.lines().count(), &analysis["warnings"], &analysis["time"]["basis"]),
        (1, &json!([]), &json!("measured"))
    );
    assert_is_whole(&analysis);
    let [divide, columns] = ["// DIVIDE", "// COLUMNS"].map(|mark| loop_at(&analysis, PHASES, mark));
    assert_eq!([&divide["bottleneck"], &columns["bottleneck"]], ["a chain of divisions", "long strides"]);
    let log = std::fs::read_to_string(folder.join("seconds")).unwrap();
    let own_clock: f64 = log.lines().nth(1).unwrap().parse().unwrap();
    assert!(
        (0.6..1.4).contains(&(columns["seconds"].as_f64().unwrap() / own_clock)),
        "{columns} {own_clock}"
    );
    // The counts are the probe's, and the finding promises no more than its loop took.
    assert_eq!(columns["flops"], 96 * 1100 * 1100);
    let finding = &analysis["findings"][0];
    assert!(
        finding["kind"] == "interchange"
            && finding["share_of_run"].as_f64() <= columns["share_of_run"].as_f64().map(|own| own + 0.02)
    );
    let exported = text(&succeed(&mut folder.stridescope(&["export", DB, "--format", "cachegrind"])).stdout);
    assert!(exported.contains("events: Ns "), "{exported}");
}

#[test]
fn measure_times_only_the_function_that_was_recorded() {
    let (_, analysis) = measured(&Folder::new(), &["--function", "add_columns"], &[], false);
    assert!(
        loop_at(&analysis, PHASES, "// COLUMNS")["share_of_run"].as_f64() > Some(0.9),
        "{}",
        analysis["hot_loops"]
    );
    assert_eq!(analysis["time"]["basis"], "measured");
}

#[test]
fn a_function_s_calls_outside_the_recorded_one_take_no_time() {
    const SOURCE: &str = "tests/programs/look_alikes.c";
    let folder = Folder::new();
    folder.trace(&["--function", "few_roots"], &[&folder.build(SOURCE, &[])]);
    let flops = loop_at(&folder.json("analyze", &[]), SOURCE, "// ROOTS")["flops"].as_f64().unwrap();
    assert!((flops / 100_000.0 - 1.0).abs() < 0.01, "{flops}");
}

#[test]
fn a_second_run_that_fails_or_does_other_work_leaves_the_trace_and_says_so() {
    for (argument, said) in [("fail", "the native run exited with 3"), ("skip", "another path")] {
        let (_, analysis) = measured(&Folder::new(), &[], &[argument], false);
        assert!(analysis["warnings"][0].as_str().unwrap().contains(said), "{}", analysis["warnings"]);
        assert_eq!(
            json!([analysis["complete"], analysis["time"]["basis"], analysis["findings"][0]["kind"]]),
            json!([true, "modelled", "interchange"])
        );
    }
}

#[test]
fn without_measure_the_program_runs_once() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build(PHASES, &[])]);
    assert_eq!(std::fs::read_to_string(folder.join("seconds")).unwrap().lines().count(), 1);
}

#[test]
fn one_sample_does_not_show_that_a_loop_only_computes() {
    let (folder, source) = (Folder::new(), "tests/programs/at_bandwidth_limit.c");
    folder.trace(&["--backend", "native"], &[&folder.build(source, &["-O3"])]);
    let keep_one = "DELETE FROM code_times WHERE nanoseconds < (SELECT max(nanoseconds) FROM code_times);
        UPDATE code_times SET samples = 1; UPDATE functions SET shapes = '[]';
        DELETE FROM footprints; DELETE FROM loop_lengths;";
    succeed(folder.command("sqlite3").args([DB, keep_one]));
    let analysis = folder.json("analyze", &[]);
    let own = loop_at(&analysis, source, "// HOT");
    assert_eq!(json!([own["bound"], own["outcome"]]), json!([null, "not-analysed"]), "{own}");
}

#[test]
fn older_files_and_imports_give_the_verdicts_that_they_can() {
    for (name, outcome) in
        [("format-2", "finding"), ("format-2-ranks", "not-analysed"), ("format-2-hardware", "not-analysed")]
    {
        let analysis = holding(name).json("analyze", &[]);
        assert_is_whole(&analysis);
        let outcomes = each(&analysis["hot_loops"], "outcome");
        assert!(
            outcomes.as_array().unwrap().contains(&json!(outcome)) && analysis["machine"].is_null(),
            "{name}: {outcomes}"
        );
        assert!(analysis["hot_loops"][0]["share_of_bandwidth"].is_null());
    }
    let folder = Folder::new();
    let stream: String =
        (0..40_000).map(|line| format!("I  00401000,4\n L {:08x},8\n", 0x1000_0000 + 64 * line)).collect();
    std::fs::write(folder.join("log"), stream).unwrap();
    succeed(&mut folder.stridescope(&["import", "log"]));
    let only = &folder.json("analyze", &[])["hot_loops"][0];
    assert_eq!(
        json!([only["share_of_run"], only["bound"], only["outcome"]]),
        json!([1.0, "memory-bandwidth", "not-analysed"])
    );
}

/// Gives a trace the limits that this machine's own microbenchmarks find now, however busy it is.
pub fn add_limits(folder: &Folder) -> Value {
    let printed =
        succeed(&mut folder.stridescope(&[stridescope_lab::study::HELPER_COMMAND, "limits"])).stdout;
    stridescope_store::add_machine(&folder.join(DB), &serde_json::from_slice(&printed).unwrap()).unwrap();
    serde_json::from_slice(&printed).unwrap()
}

#[test]
fn with_the_limits_a_loop_has_its_share_of_them_and_the_page_a_roofline() {
    let folder = Folder::new();
    measured(&folder, &[], &[], false);
    let (machine, analysis) = (add_limits(&folder), folder.json("analyze", &[]));
    assert_eq!(analysis["machine"], machine);
    let (own, number) = (loop_at(&analysis, PHASES, "// DIVIDE"), |value: &Value| value.as_f64().unwrap());
    let expected = 60e6 / number(&own["seconds"]) / number(&machine["flops"]);
    assert!((number(&own["share_of_peak"]) / expected - 1.0).abs() < 1e-3, "{own}");
    succeed(&mut folder.stridescope(&["report", DB, "-o", "page.html"]));
    let page = std::fs::read_to_string(folder.join("page.html")).unwrap();
    let legend = format!("two_phases.c:{} (", marked_line(PHASES, "// COLUMNS"));
    assert!(
        ["Where the time goes", "a chain of divisions", "aria-label=\"Roofline\"", &legend]
            .iter()
            .all(|part| page.contains(part))
    );
    assert_eq!(
        json_of(&mut folder.stridescope(&["report", DB]))["sections"]["memory"]["hot_loops"],
        analysis["hot_loops"]
    );
}

#[test]
fn a_gain_follows_the_machine_s_prices_unless_other_caches_are_simulated() {
    const SOURCE: &str = "samples/cases/ic_colnorm.c";
    let folder = Folder::new();
    let program = folder.build(SOURCE, &[]);
    folder.trace(&[], &[&program, "before", "1500"]);
    let typical = folder.json("analyze", &[]);
    assert!(typical["machine"]["prices"].is_null() && typical["findings"][0]["typical_speedup"].is_null());
    let mut machine: Machine = serde_json::from_value(add_limits(&folder)).unwrap();
    let measured = machine.prices.clone().unwrap();
    let [near, .., far] = measured.lines[..] else { panic!("{measured:?}") };
    assert!(far.chased > near.chased && far.chased > far.stream, "{measured:?}");
    let mut finding_at = |long_stride: f64| {
        let mut prices = Prices {
            instructions_per_cycle: 4.0,
            add_cycles: 2.0,
            pages: vec![(1, 0.0)],
            ..measured.clone()
        };
        for own in &mut prices.lines {
            own.each().into_iter().for_each(|cycles| *cycles = 1.0);
            own.long_stride = long_stride;
        }
        machine.prices = Some(prices);
        stridescope_store::add_machine(&folder.join(DB), &machine).unwrap();
        folder.json("analyze", &[])["findings"][0].clone()
    };
    let ([cheap, dear], gain) =
        ([2.0, 30.0].map(&mut finding_at), |own: &Value| own["predicted_speedup"].as_f64().unwrap());
    assert!(
        gain(&cheap) < 1.5 && gain(&dear) > 5.0 && dear["typical_speedup"].is_null(),
        "{cheap:#} {dear:#}"
    );
    let ratio = cheap["typical_speedup"].as_f64().unwrap() / gain(&typical["findings"][0]);
    assert!(cheap["kind"] == "interchange" && (0.9..1.1).contains(&ratio), "{cheap:#}");
    let lose_a_price =
        "UPDATE run SET value = json_remove(value, '$.prices.lines[0].long_run') WHERE key = 'machine'";
    succeed(folder.command("sqlite3").args([DB, lose_a_price]));
    let without = folder.json("analyze", &[]);
    assert!(without["machine"].is_null() && without["findings"][0]["kind"] == "interchange");
}

#[test]
fn limits_are_not_measured_on_a_busy_machine_or_by_ranks() {
    let folder = Folder::new();
    let kept = || {
        let files = std::fs::read_dir(folder.join("cache/stridescope"))
            .into_iter()
            .flatten()
            .map(|file| file.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|own| own == "json")).count()
    };
    let trace = |variables: &[(&str, &str)]| {
        let mut command =
            folder.stridescope(&["trace", "--backend", "native", "-o", "%r.db", "--", "sleep", "0.5"]);
        succeed(command.env("XDG_CACHE_HOME", folder.join("cache")).envs(variables.iter().copied()));
        assert!(json_of(&mut folder.stridescope(&["analyze", "0.db"]))["machine"].is_null() && kept() == 0);
    };
    trace(&[("PMI_RANK", "0"), ("PMI_SIZE", "2")]);
    let cores = std::thread::available_parallelism().unwrap().get();
    let mut hogs =
        Vec::from_iter((0..cores).map(|_| {
            folder.command("timeout").args(["20", "sh", "-c", "while :; do :; done"]).spawn().unwrap()
        }));
    trace(&[]);
    for hog in &mut hogs {
        _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(hog.id() as i32), nix::sys::signal::SIGTERM);
        hog.wait().unwrap();
    }
}
