//! `compare --build`: from source to verdict.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::{CACHE, Folder, each, json_of, project_file, refusal, succeed, text, wait_until};

const BUILD: &str = "gcc -g {flags} source.c -o {exe}";

/// A folder with `source.c`, and with a folder for temporary files whose name needs quoting.
fn project(source: &str) -> Folder {
    let folder = Folder::new();
    std::fs::copy(project_file(source), folder.join("source.c")).unwrap();
    std::fs::create_dir(folder.join("it's 100%p $tmp")).unwrap();
    folder
}

fn compare(folder: &Folder, build: &str, flag_sets: &[&str]) -> Command {
    let mut command = folder.stridescope(&["compare", "--cache", CACHE, "--repeats", "3", "--build", build]);
    command
        .args(flag_sets.iter().flat_map(|flags| ["--flags", flags]))
        .env("TMPDIR", folder.join("it's 100%p $tmp"));
    command
}

fn is_tidy(folder: &Folder) -> bool {
    std::fs::read_dir(folder.join("it's 100%p $tmp")).unwrap().next().is_none()
}

#[test]
fn compilers_and_flags_are_built_apart_timed_in_turn_and_traced() {
    let folder = project("tests/programs/rewrites.c");
    let mut command =
        compare(&folder, "{compiler} -g {flags} source.c -o {exe}", &["-O0", "-O2 -DQUALIFIER=restrict"]);
    // clang would take the `%` in that folder's name for a pattern.
    command.env_remove("TMPDIR");
    command.args(["--compiler", "gcc", "--variant", "clang -O2", "--keep", "kept"]);
    let found = json_of(command.args(["--run", "echo {dir} >> order; {exe} 20000"]));
    let names = json!(["gcc -O0", "gcc -O2 -DQUALIFIER=restrict", "clang -O2"]);
    assert_eq!((each(&found["variants"], "name"), each(&found["traces"], "name")), (names.clone(), names));
    assert_eq!(each(&found["variants"], "output"), json!(["reference", "agrees", "agrees"]));
    assert_eq!(found["variants"][2]["seconds"].as_array().unwrap().len(), 3);
    assert!(
        found["totals"]["accesses"][1].as_u64().unwrap()
            < found["totals"]["accesses"][0].as_u64().unwrap() / 2
    );
    let order = std::fs::read_to_string(folder.join("order")).unwrap();
    // The warm-up, three timed rounds, and the traces.
    assert_eq!(order.lines().filter_map(|line| line.chars().last()).collect::<String>(), "123231312123123");
    assert!(
        std::fs::read_to_string(folder.join("kept/3/build.log"))
            .unwrap()
            .starts_with("$ clang -g -O2 source.c")
    );
    succeed(&mut folder.stridescope(&["compare", "kept/1/trace.db", "kept/3/trace.db"]));
    assert!(refusal(&mut command, 2).contains("kept is not empty"));
}

#[test]
fn wrong_and_failing_variants_are_shown_and_the_others_go_on() {
    let folder = project("tests/programs/verdicts.c");
    let flag_sets = ["", "-DBROKEN", "-DCRASH", "-DERROR=1e-3", "-DERROR=1e-9"];
    let found = json_of(&mut compare(&folder, BUILD, &flag_sets));
    let variants = &found["variants"];
    assert_eq!(each(variants, "failure/stage"), json!([null, "build", "run", null, null]));
    assert_eq!(each(variants, "output"), json!(["reference", null, null, "differs", "agrees"]));
    assert_eq!(
        (&variants[3]["difference"]["line"], &variants[3]["difference"]["found"]),
        (&json!(2), &json!("result 2.502500000000"))
    );
    assert!(found["fastest"] != "-DERROR=1e-3" && found["traces"].as_array().unwrap().len() == 3);

    let gated = compare(&folder, BUILD, &flag_sets[..4]).args(["--fail-above", "50"]).output().unwrap();
    let said = text(&gated.stdout);
    for part in [
        "this variant does not build",
        "SIGABRT",
        "about to give up",
        "first differs on line 2",
        "Gate failed",
    ] {
        assert!(said.contains(part), "{part}: {said}");
    }
    assert_eq!(gated.status.code(), Some(1));
    for option in [["--tolerance", "0.01"], ["--ignore", "result"]] {
        let lenient = json_of(compare(&folder, BUILD, &["", "-DERROR=1e-3"]).args(option));
        assert_eq!(lenient["variants"][1]["output"], "agrees");
    }
    let alone = compare(&folder, BUILD, &["", "-DBROKEN"]).output().unwrap();
    assert!(
        alone.status.code() == Some(2) && text(&alone.stdout).contains("does not build") && is_tidy(&folder)
    );
}

#[test]
fn ctrl_c_leaves_no_process_and_no_file() {
    let folder = project("tests/programs/verdicts.c");
    let mut command = compare(&folder, BUILD, &["-DHANG", ""]);
    // Tests that a script runs in the background inherit an ignored SIGINT.
    // SAFETY: the closure makes one system call, and installs no handler.
    unsafe { command.pre_exec(|| Ok(signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?)) };
    let mut child = command.args(["--run", "{exe} | cat"]).stderr(Stdio::null()).spawn().unwrap();
    let started = || std::fs::read_to_string(folder.join("started")).unwrap_or_default();
    wait_until("the program's start", || started().ends_with('\n'));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let command_line = format!("/proc/{}/cmdline", started().trim());
    wait_until("the program's end", || std::fs::read(&command_line).unwrap_or_default().is_empty());
    assert!(is_tidy(&folder));
}

#[test]
fn a_plan_that_cannot_work_is_refused_before_any_build() {
    let folder = project("tests/programs/verdicts.c");
    for (build, flag_sets, cure) in [
        (BUILD, &["-O2"][..], "two variants"),
        ("gcc {flag} source.c -o {exe}", &["-O1", "-O2"], "use {flags}"),
        ("gcc source.c -o {exe}", &["-O1", "-O2"], "no command uses it"),
        ("gcc {flags} source.c", &["-O1", "-O2"], "overwrite each other"),
        ("{compiler} {flags} source.c -o {exe}", &["-O1", "-O2"], "give --compiler"),
        (BUILD, &["-O1", "-DX='"], "quote"),
    ] {
        assert!(refusal(&mut compare(&folder, build, flag_sets), 2).contains(cure), "{cure}");
    }
    assert!(is_tidy(&folder));
}
