//! The native source records only the calls or the seconds that were asked for, and the program runs on.

use serde_json::Value;

use crate::native::{native, samplers};
use crate::native_callees::assert_has_only_the_wanted;
use crate::support::{DB, Folder, succeed, text};

const SOURCE: &str = "tests/programs/counted.c";
const PROGRAM: &str = "./counted";
const TWO_CALLS: [&str; 4] = ["--skip-calls", "200", "--calls", "2"];

fn built() -> Folder {
    let folder = Folder::new();
    folder.build(SOURCE, &["-fopenmp", "-ldl"]);
    folder
}

#[track_caller]
fn phase(folder: &Folder, sampler: &str, arguments: &[&str]) -> Value {
    let output = native(folder, sampler, arguments).output().unwrap();
    assert_eq!(
        (output.status.code(), &*text(&output.stdout)),
        (
            Some(3),
            "done
"
        ),
        "{}",
        text(&output.stderr)
    );
    let found = folder.json("analyze", &[]);
    assert!(found["complete"] == true && found["timer"]["sampler"] == sampler);
    assert!(found["timer"]["kernel_seconds"].is_null() && found["timer"]["page_faults"].is_null());
    found
}

#[test]
fn outermost_calls_are_counted_exactly() {
    let folder = built();
    for sampler in samplers() {
        for (mode, threads) in
            [("plain", 1.0), ("recursive", 1.0), ("escaping", 1.0), ("threaded", 1.0), ("region", 2.0)]
        {
            let found = phase(
                &folder,
                sampler,
                &[&["--function", "advance_once"], &TWO_CALLS[..], &[PROGRAM, mode]].concat(),
            );
            assert_has_only_the_wanted(&found, 0.2 * threads, &format!("{sampler} {mode}"));
        }
    }
}

#[test]
fn calls_are_counted_behind_a_script_and_in_a_library_that_is_loaded_late() {
    let folder = Folder::new();
    let library = folder.build(SOURCE, &["-DLIBRARY", "-shared", "-fPIC"]);
    std::fs::rename(folder.join(&library), folder.join("library")).unwrap();
    folder.build(SOURCE, &["-ldl"]);
    for sampler in samplers() {
        let command = ["sh", "-c", "./counted loaded; exit $?"];
        let found = phase(
            &folder,
            sampler,
            &[&["--function", "advance_in_library"], &TWO_CALLS[..], &command].concat(),
        );
        assert_has_only_the_wanted(&found, 0.2, sampler);
    }
}

#[test]
fn each_process_counts_its_own_calls_and_a_child_goes_on_from_its_parent_s() {
    let folder = built();
    for sampler in samplers() {
        let command = ["sh", "-c", "./counted plain >/dev/null; ./counted forking"];
        let found =
            phase(&folder, sampler, &[&["--function", "advance_once"], &TWO_CALLS[..], &command].concat());
        assert_has_only_the_wanted(&found, 0.4, sampler);
    }
}

#[test]
fn a_hot_loop_beside_a_breakpoint_gets_a_warning() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/neighbours.c", &["-fopenmp"]);
    for (function, mode, warns) in [("kernel", "own", false), ("neighbour", "other", true)] {
        let found = phase(&folder, samplers()[0], &["--function", function, "--calls", "3", &program, mode]);
        assert_eq!(
            found["warnings"].to_string().contains("with a breakpoint"),
            warns,
            "{}",
            found["warnings"]
        );
    }
}

#[test]
fn calls_that_exceptions_end_are_counted() {
    let folder = Folder::new();
    folder.build_with("g++", SOURCE, &["-ldl"]);
    let arguments = [&["--function", "advance_once"], &TWO_CALLS[..], &[PROGRAM, "escaping"]].concat();
    assert_has_only_the_wanted(&phase(&folder, samplers()[0], &arguments), 0.2, "C++");
}

#[test]
fn a_window_may_stay_open_to_the_end() {
    let folder = built();
    for sampler in samplers() {
        let skipping = ["--function", "advance_once", "--skip-calls", "202"];
        for (calls, is_short) in [(&[][..], false), (&["--calls", "99"], true)] {
            let found = phase(&folder, sampler, &[&skipping, calls, &[PROGRAM, "plain"]].concat());
            let seconds = ["wanted", "unwanted"].map(|function| crate::native::seconds_in(&found, function));
            assert!(seconds[0] == 0.0 && seconds[1] > 0.0, "{sampler}: {seconds:?}");
            assert_eq!(found["warnings"].to_string().contains("ended after 98 of the 99 calls"), is_short);
        }
    }
}

#[test]
fn delay_and_duration_keep_the_seconds_between_them() {
    let folder = built();
    for sampler in samplers() {
        let found = phase(&folder, sampler, &["--delay", "1.9", "--duration", "3", PROGRAM, "timed"]);
        assert_has_only_the_wanted(&found, 0.2, sampler);
        assert_eq!(found["timer"]["wall_seconds"], 3.0);
    }
}

#[test]
fn a_window_that_cannot_open_is_explained() {
    let folder = built();
    for sampler in samplers() {
        for (options, cause, has_run) in [
            (&["--delay", "1000"][..], "within the --delay of 1000 s; give a shorter", true),
            (&["--function", "advance_once", "--skip-calls", "300"], "which were 300; skip fewer", true),
            (&["--function", "absent", "--calls", "1"], "no function matching `absent` was called", true),
            (&["--function", "advance_inline", "--calls", "1"], "it is inlined into `main`; mark it", false),
            (&["--function", "*", "--calls", "1"], "the CPU can watch 3; give a narrower", false),
        ] {
            let output = native(&folder, sampler, &[options, &[PROGRAM, "plain"]].concat()).output().unwrap();
            let said = text(&output.stderr);
            assert!(output.status.code() == Some(125) && said.contains(cause), "{sampler}: {said}");
            assert_eq!(
                (text(&output.stdout) == "done\n", folder.join(DB).exists()),
                (has_run, false),
                "{said}"
            );
        }
    }
}

#[test]
fn without_ptrace_calls_cannot_be_counted() {
    if samplers()[0] != "perf" {
        return;
    }
    let folder = built();
    // A process has only one tracer, and the outer trace follows children.
    let inner = [env!("CARGO_BIN_EXE_stridescope"), "trace", "-o", "inner.db", "--backend", "native"];
    let command = [
        &["env", "STRIDESCOPE_SAMPLER=perf"],
        &inner[..],
        &["--function", "advance_once", "--calls", "1", PROGRAM, "plain"],
    ];
    let said = text(&native(&folder, "ptrace", &command.concat()).output().unwrap().stderr);
    assert!(said.contains("counting calls needs ptrace"), "{said}");
}

#[test]
fn a_process_left_behind_keeps_no_breakpoint() {
    let folder = built();
    let script =
        "./counted plain; (until [ -e go ]; do sleep 0.1; done) | ./counted waiting > survived 2>&1 & exit 0";
    for sampler in samplers() {
        let options = [
            "--function",
            "advance_once",
            "--calls",
            "1000",
            "sh",
            "-c",
            &format!("exec >/dev/null 2>&1; {script}"),
        ];
        succeed(&mut native(&folder, sampler, &options));
        std::fs::write(folder.join("go"), "").unwrap();
        crate::support::wait_until("its end", || {
            std::fs::read(folder.join("survived")).unwrap() == b"done\n"
        });
        std::fs::remove_file(folder.join("go")).unwrap();
    }
}
