//! What goes wrong under `fix`: each fault drops one change, or stops it with nothing lost.

use serde_json::Value;

use crate::fix::{BUILD, IS_OLD, PATCH, fix, project, slow_while_old, source, state, with_status};
use crate::support::{json_of, succeed, text};

/// The changes with a status, where none may be kept.
fn dropped(build: &str, run: &str, status: &str) -> Vec<Value> {
    let folder = project();
    let result = json_of(&mut fix(&folder, build, run));
    assert!(result["patch"].is_null() && !folder.join(PATCH).exists(), "{result:#}");
    let all = Vec::from_iter(with_status(&result, status).into_iter().cloned());
    assert!(all.len() > 1, "the others go on: {result:#}");
    all
}

#[test]
fn a_failed_build_or_a_crash_drops_a_change_with_its_log() {
    let first = &dropped(&format!("{BUILD} && {{ {IS_OLD} || gcc absent.c; }}"), "./walk", "failed")[0];
    assert!(
        first["reason"] == "the build exited with status 1" && first["log"].to_string().contains("absent.c"),
        "{first}"
    );
    let first = &dropped(BUILD, &format!("./walk; {IS_OLD} || kill -SEGV $$"), "failed")[0];
    assert!(
        first["reason"] == "the run was killed by SIGSEGV" && first["log"].to_string().contains("corner"),
        "{first}"
    );
}

#[test]
fn another_last_digit_or_another_file_drops_a_change() {
    let first = &dropped(
        BUILD,
        &format!("./walk; {IS_OLD} && echo sum 1.000000001 || echo sum 1.000000002"),
        "differs",
    )[0];
    assert_eq!(first["reason"], "line 2 of the output is `sum 1.000000002`, and was `sum 1.000000001`");
    let first = &dropped(BUILD, "./walk; gzip -n < walk.c > out.gz", "differs")[0];
    assert_eq!(first["reason"], "the file out.gz has other bytes");
}

#[test]
fn a_slower_change_is_not_kept_and_a_silent_program_is_unchecked() {
    let folder = project();
    let said =
        text(&succeed(&mut fix(&folder, BUILD, &format!("./walk /dev/null; {IS_OLD} || sleep 0.4"))).stdout);
    assert!(
        said.contains("the results are unchecked") && said.contains("dropped: the program runs 0."),
        "{said}"
    );
    assert!(
        said.starts_with("Where the time goes")
            && said.ends_with("No patch: no change was measured to gain.\n"),
        "{said}"
    );
}

#[test]
fn a_file_that_was_edited_meanwhile_is_left_alone() {
    let folder = project();
    // The path is put together when it runs, so that it does not lead to the copy.
    let mut command = fix(&folder, BUILD, &slow_while_old(r#"./walk; echo // >> "$ORIGINAL""#));
    let output = command.env("ORIGINAL", folder.join("walk.c")).arg("--apply").output().unwrap();
    assert!(
        output.status.code() == Some(2) && text(&output.stderr).contains("walk.c was edited meanwhile"),
        "{output:?}"
    );
    assert!(
        std::fs::read_to_string(folder.join("walk.c")).unwrap().starts_with(&source())
            && folder.join(PATCH).exists()
    );
}

#[test]
fn ctrl_c_writes_the_patch_so_far_and_changes_nothing() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let folder = project();
    let before = state(&folder);
    // Only a trace of the changed program waits.
    let run = slow_while_old(&format!(
        "./walk; if ! {IS_OLD} && grep -q valgrind /proc/$$/maps; then sleep 600; fi"
    ));
    let mut child = fix(&folder, BUILD, &run)
        .arg("--apply")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.ends_with("left] tracing the changed program")));
    succeed(folder.command("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(130) && text(&output.stdout).contains("No file was changed"),
        "{output:?}"
    );
    let mut after = state(&folder);
    assert!(after.remove("./stridescope.patch").is_some() && after == before);
}

#[test]
fn the_time_limit_ends_the_work() {
    let result = json_of(fix(&project(), BUILD, "sleep 600").args(["--time-limit", "2"]));
    assert!(result["patch"].is_null() && result["is_complete"] == false, "{result:#}");
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let (folder, outside) = (project(), crate::support::Folder::new());
    std::fs::write(outside.join("Makefile"), format!("all:\n\ttouch {}\n", folder.join("built").display()))
        .unwrap();
    let before = state(&folder);
    for (build, run, options, cause) in [
        ("gcc ../lib/walk.c", "./a.out", &[][..], "the build exited with status 1, before any change"),
        (BUILD, "./walk; exit 3", &[], "the run exited with status 3, before any change"),
        (BUILD, "{exe}", &[], "--build does not write {exe}"),
        (BUILD, "{ex}", &[], "use {exe}"),
        (BUILD, "./walk", &["-o", "walk.c"], "walk.c is no patch of stridescope's"),
        (&format!("make -C {}", outside.join("").display()), "./walk", &[], "it would build the original"),
    ] {
        let output = fix(&folder, build, run).args(options).output().unwrap();
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(cause),
            "{cause}: {output:?}"
        );
    }
    assert!(state(&folder) == before);
}
