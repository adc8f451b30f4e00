//! A crash or a failure at any depth is stored and shown, and gets no verdict. A healthy script is left in peace.

use serde_json::{Value, json};

use crate::lives;
use crate::support::{CACHE, DB, Folder, each, say_skipped, succeed, text};

/// What `trace` printed, and the analysis.
fn traced(folder: &Folder, source: &str, script: &str) -> (String, Value) {
    let (backend, sampler) = source.split_once(' ').unwrap_or((source, ""));
    let mut command =
        folder.stridescope(&["trace", "--cache", CACHE, "--backend", backend, "sh", "-c", script]);
    let output = command.env("STRIDESCOPE_SAMPLER", sampler).output().unwrap();
    (text(&output.stderr), folder.json("analyze", &[]))
}

#[test]
fn a_crash_behind_a_wrapper_is_seen_by_each_source() {
    let folder = lives::built();
    for source in ["probe", "lackey", "native ptrace"] {
        for (ending, signal) in [("crash", 11), ("raise 6", 6)] {
            let (said, found) = traced(&folder, source, &format!("(./lives {ending}; :) | :"));
            assert!(
                said.contains("incomplete") && said.contains(&format!("signal {signal} ")),
                "{source}: {said}"
            );
            assert!(found["complete"] == false && found["exit_code"] == 0, "{source}");
            assert_eq!(each(&found["failed_processes"], "signal"), json!([signal]), "{source}");
        }
    }
}

#[test]
fn a_crash_is_seen_beside_perf_events() {
    let folder = Folder::new();
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split('.').map_while(|part| part.parse().ok()).collect();
    let mut trial = folder.stridescope(&["trace", "--backend", "native", "true"]);
    if version < vec![6, 15] || !trial.env("STRIDESCOPE_SAMPLER", "perf").output().unwrap().status.success() {
        return say_skipped("this needs perf events and Linux 6.15");
    }
    // It crashes once the tracer holds a pidfd for it.
    folder.script(
        "crashes",
        "until grep -qsx \"Pid:.$$\" /proc/$1/fdinfo/*; do sleep 0.1; done; kill -SEGV $$",
    );
    let (_, found) = traced(&folder, "native perf", "timeout 60 ./crashes $PPID | cat");
    assert!(found["complete"] == false && found["failed_processes"][0]["signal"] == 11, "{found}");
}

#[test]
fn a_healthy_script_has_no_failure() {
    let folder = lives::built();
    let script = "./lives raise 13 | :; yes | head -1; grep absent lives; /usr/bin/test -e absent
        sleep 60 & kill $!; wait; (exit 3); ./lives";
    for source in ["probe", "native ptrace"] {
        let (said, found) = traced(&folder, source, script);
        assert!(found["complete"] == true && found["failed_processes"] == json!([]), "{source}: {said}");
    }
}

#[test]
fn a_helper_that_is_told_to_end_as_it_starts_leaves_the_trace_whole_and_a_killed_one_does_not() {
    let folder = lives::built();
    for (signal, is_whole) in [(15, true), (9, false)] {
        let (said, found) = traced(&folder, "probe", &format!("./lives dismiss {signal}"));
        assert_eq!(found["complete"], is_whole, "{said}");
    }
}

#[test]
fn the_gate_refuses_a_crashed_or_failed_run_and_gives_no_verdict() {
    let folder = lives::built();
    folder.build("tests/programs/brood.c", &[]);
    traced(&folder, "probe", "./lives | cat");
    std::fs::rename(folder.join(DB), folder.join("good.db")).unwrap();
    for (script, baseline, cause) in [
        ("./lives crash | cat", "good.db", "(lives) was ended by signal 11"),
        ("./lives raise 15 | cat", "good.db", "(lives) was ended by signal 15"),
        ("./lives exit 101 | cat", "good.db", "(lives) exited with status 101"),
        (
            "for run in 1 2 3 4 5; do ./lives fork; done; ./lives exit 7; :",
            "good.db",
            "(lives) exited with status 7",
        ),
        ("./absent | cat", "good.db", "exited with status 127"),
        ("./lives fork; ./brood 3 -1; :", "good.db", "(brood) exited with status 1"),
        ("./lives exit 2", DB, "the program exited with status 2"),
    ] {
        assert!(traced(&folder, "probe", script).0.contains(cause), "{script}");
        let output = folder.stridescope(&["compare", baseline, DB, "--fail-above", "5"]).output().unwrap();
        let (shown, said) = (text(&output.stdout), text(&output.stderr));
        assert!(output.status.code() == Some(2) && said.contains(cause), "{script}: {said}");
        assert!(shown.contains("no verdict") && !shown.contains("Gate passed"), "{shown}");
        let page = text(&succeed(&mut folder.stridescope(&["report", "-o", "-"])).stdout);
        assert!(page.contains(&cause[4..]) && !page.contains("calls for a change"), "{script}");
    }
    succeed(&mut folder.stridescope(&["compare", DB, DB, "--fail-above", "5", "--accept-status", "2"]));
}

#[test]
fn a_failure_outside_the_chosen_function_still_stops_the_gate() {
    let folder = lives::built();
    folder.build("tests/programs/timed.c", &[]);
    folder.build("tests/programs/brood.c", &[]);
    for (backend, function, first) in
        [("native", "by_columns", "./timed columns"), ("probe", "work", "./lives")]
    {
        let mut trace = folder.stridescope(&["trace", "--backend", backend, "--function", function]);
        succeed(
            trace.args(["sh", "-c", &format!("{first}; ./brood; :")]).env("STRIDESCOPE_SAMPLER", "ptrace"),
        );
        assert_eq!(folder.number("SELECT count(*) FROM processes"), 1, "{backend}");
        assert_eq!(
            each(&folder.json("analyze", &[])["failed_processes"], "exit_code"),
            json!([2]),
            "{backend}"
        );
    }
    let said = text(&folder.stridescope(&["compare", DB, DB, "--fail-above", "5"]).output().unwrap().stderr);
    assert!(said.contains("(brood) exited with status 2"), "{said}");
}

#[test]
fn a_merged_trace_names_the_ranks_that_crashed_or_failed() {
    let folder = lives::built();
    for (rank, script) in ["./lives", "./lives crash | :", "./lives exit 3"].into_iter().enumerate() {
        let mut command = folder.stridescope(&["trace", "-o", "%r.db", "sh", "-c", script]);
        command
            .env("PMI_RANK", rank.to_string())
            .env("PMI_SIZE", "3")
            .env("PMI_JOBID", "1")
            .output()
            .unwrap();
    }
    let said = text(&succeed(&mut folder.stridescope(&["merge", "0.db", "1.db", "2.db"])).stderr);
    assert!(
        said.contains("of rank 1 was ended by signal 11") && said.contains("rank 2 exited with status 3")
    );
    assert_eq!(folder.json("analyze", &[])["complete"], false);
}

#[test]
fn a_variant_that_crashes_behind_a_pipe_cannot_win() {
    let folder = lives::built();
    let mut command =
        folder.stridescope(&["compare", "--json", "--repeats=1", "--flags=work", "--flags=crash"]);
    let output =
        command.args(["--build", "cp lives {exe}", "--run", "{exe} {flags} | cat"]).output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(found["variants"][1]["failure"]["reason"].as_str().unwrap().contains("SIGSEGV"));
    assert_eq!((output.status.code(), &found["fastest"]), (Some(2), &found["variants"][0]["name"]));
}
