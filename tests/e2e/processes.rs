//! Threads, fork, exec, signal handlers and wrapper scripts.

use std::io::Read;
use std::process::Stdio;

use crate::lives::{self, N, PROGRAM, calls_of_work, on_line};
use crate::support::{BACKENDS, DB, Folder, line_of, succeed, text};

#[test]
fn each_thread_has_its_number_stack_and_first_level_cache() {
    let folder = lives::built();
    for backend in BACKENDS {
        folder.trace(&["--backend", backend, "--every", "1"], &[PROGRAM, "threads"]);
        let rows =
            format!("FROM accesses WHERE site IN (SELECT id FROM sites WHERE {})", on_line("// THREAD"));
        let stores: Vec<String> = folder.column(&format!(
            "SELECT thread || ': ' || count(*) || ' in ' || (SELECT name FROM arrays WHERE id = array)
             {rows} AND access_type = 'store' GROUP BY thread, array"
        ));
        assert_eq!(stores, [2, 3, 4].map(|thread| format!("{thread}: {N} in stack of thread {thread}")));
        // What the main thread wrote is in the shared level, but not in another thread's own.
        let from_shared: Vec<i64> = folder.column(&format!(
            "SELECT sum(missed_levels = 1) {rows} AND access_type = 'load' GROUP BY thread"
        ));
        assert!(from_shared.iter().all(|lines| (lines - N / 8).abs() <= 1), "{backend}: {from_shared:?}");
    }
}

#[test]
fn an_openmp_loop_is_counted_whole() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("samples/heat.c", &["-fopenmp", "-O1"]), "102"]);
    let analysis = folder.json("analyze", &[]);
    let hot = line_of(&analysis, "samples/heat.c", "HOT");
    assert_eq!(hot["function"], "step");
    // Ten steps of five accesses a cell, and a few for each column's set-up.
    assert!((500_000..505_000).contains(&hot["accesses"].as_u64().unwrap()), "{hot}");
    assert_eq!(folder.number("SELECT count(DISTINCT thread) FROM accesses"), 2);
}

#[test]
fn fork_and_exec_each_start_a_process_whose_time_starts_at_zero() {
    let folder = lives::built();
    for backend in BACKENDS {
        for (mode, calls, pids) in [("fork", [3, 1], 2), ("exec", [1, 2], 1)] {
            folder.trace(&["--backend", backend, "--every", "10"], &[PROGRAM, mode]);
            assert_eq!(calls_of_work(&folder), calls, "{backend} {mode}");
            assert_eq!(folder.column::<Option<i64>>("SELECT parent FROM processes"), [None, Some(1)]);
            assert_eq!(folder.number("SELECT count(DISTINCT pid) FROM processes"), pids);
            assert_eq!(folder.column::<i64>("SELECT min(time) FROM accesses GROUP BY process"), [0, 0]);
            assert_eq!(folder.json("analyze", &[])["complete"], true);
        }
    }
}

#[test]
fn a_wrapper_script_is_followed() {
    let folder = lives::built();
    folder.script("wrapper", "./lives | ./lives fork\nexec ./lives");
    for backend in BACKENDS {
        folder.trace(&["--backend", backend], &["./wrapper"]);
        let mut calls = calls_of_work(&folder);
        calls.sort();
        assert_eq!(calls, [1, 2, 2, 3], "{backend}");
        assert_eq!(folder.json("analyze", &[])["complete"], true);
    }
}

#[test]
fn function_includes_a_signal_handler_and_ends_at_a_long_jump() {
    let folder = lives::built();
    for backend in BACKENDS {
        folder.trace(&["--backend", backend, "--function", "interrupted"], &[PROGRAM, "escape"]);
        assert_eq!(calls_of_work(&folder), [1], "{backend}");
    }
}

#[test]
fn a_process_that_is_left_running_is_reported_and_unharmed() {
    let folder = lives::built();
    let runs = BACKENDS.map(|backend| {
        let mut command = folder.stridescope(&["trace", "--backend", backend, "-o", backend]);
        command.args([PROGRAM, "leave-child"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        (backend, command.stderr(Stdio::null()).spawn().unwrap())
    });
    for (backend, mut run) in runs {
        let input = run.stdin.take();
        assert!(run.wait().unwrap().success());
        drop(input);
        let mut printed = String::new();
        run.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        assert_eq!(printed, "survived\n", "{backend}");
        std::fs::rename(folder.join(backend), folder.join(DB)).unwrap();
        let analysis = folder.json("analyze", &[]);
        assert_eq!(analysis["complete"], false);
        assert!(analysis["warnings"].to_string().contains("left processes running"));
    }
}

#[test]
fn a_killed_child_makes_the_trace_incomplete() {
    let folder = lives::built();
    for backend in BACKENDS {
        let script = "./lives endless > fifo & read started < fifo; kill -9 $!; wait";
        _ = nix::unistd::mkfifo(&folder.join("fifo"), nix::sys::stat::Mode::S_IRWXU);
        let said = folder.trace(&["--backend", backend], &["sh", "-c", script]);
        assert!(said.contains("processes was killed"), "{backend}: {said}");
        assert_eq!(folder.json("analyze", &[])["complete"], false);
    }
}

#[test]
fn the_stack_may_be_as_large_as_ulimit_allows() {
    let folder = lives::built();
    folder.script("roomy", "ulimit -s 65536\nexec \"$@\"");
    succeed(&mut folder.stridescope_under("./roomy", &["trace", PROGRAM, "deep-stack"]));
    assert_eq!(calls_of_work(&folder), [2]);
}

#[test]
fn system_programs_give_their_usual_answers_and_a_summary() {
    let count =
        "WITH RECURSIVE c(x) AS (SELECT 1 UNION SELECT x + 1 FROM c WHERE x < 2000) SELECT sum(x) FROM c";
    let hash = "$h{$_} = $_ for 1..2000; $sum += $_ for values %h; print $sum";
    for (program, name) in [(["sqlite3", ":memory:", count], "sqlite3"), (["perl", "-e", hash], "Perl_")] {
        let output = succeed(Folder::new().stridescope(&["run", "--"]).args(program));
        assert_eq!(text(&output.stdout).trim(), "2001000");
        let said = text(&output.stderr);
        assert!(said.contains("Worst lines") && said.contains(name) && !said.contains("warning"), "{said}");
    }
}
