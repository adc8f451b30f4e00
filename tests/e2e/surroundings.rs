//! Full and read-only disks, missing folders, closed outputs and odd names.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use crate::leftovers::{
    OUT, SOURCES, analysis, assert_tidy, furnished, has_earlier, names_in, put_earlier, watched,
};
use crate::lives::{self, PROGRAM, calls_of_work};
use crate::support::{DB, Folder, project_file, refusal, succeed, text};

/// A folder where `./disk SETUP COMMAND...` runs a command with `out` on a real disk of 4 MiB, which only that
/// command sees. `SETUP` is a shell command, such as `leave BYTES`. Afterwards `out` holds what the disk held.
fn with_small_disk() -> Option<Folder> {
    let folder = furnished(lives::built());
    let inside = "set -e
        leave() { cat /dev/zero >out/filler 2>/dev/null || truncate -s -$1 out/filler; }
        rm -rf kept; cp -a out kept; mount -t tmpfs -o size=4m disk out; cp -a kept/. out
        eval \"$1\"; shift; status=0; \"$@\" || status=$?
        rm -rf kept; cp -a out kept; umount out; rm -rf out kept/filler; mv kept out; exit $status";
    folder.script("inside", inside);
    folder.script("disk", "exec unshare --map-root-user --mount ./inside \"$@\"");
    let trial = folder.command("./disk").args([":", "true"]).output().unwrap();
    if !trial.status.success() {
        crate::support::say_skipped(&format!("no disk can be mounted here: {}", text(&trial.stderr)));
    }
    trial.status.success().then_some(folder)
}

fn on_disk(folder: &Folder, setup: &str, arguments: &str) -> Command {
    let mut command = folder.command("./disk");
    command.args([setup, env!("CARGO_BIN_EXE_stridescope")]).args(arguments.split(' '));
    command.env("TMPDIR", folder.join("tmp"));
    command
}

const READ_ONLY: &str = "mount -o remount,bind,ro out";

#[test]
fn a_full_or_read_only_disk_is_explained_and_every_earlier_file_is_kept() {
    let Some(folder) = with_small_disk() else { return };
    std::fs::write(folder.join("log"), " L 00401000,4\n".repeat(30_000)).unwrap();
    succeed(watched(&folder, &["trace", "--every", "1", "-o", "rank.db", PROGRAM]).env("PMI_RANK", "0"));
    // The second leaves room for the empty tables.
    for setup in ["leave 0", "leave 150K", READ_ONLY] {
        for (arguments, code) in [
            ("run -o out/a.db --backend probe --every 1 ./lives", 125),
            ("import log -o out/a.db --every 1", 2),
            ("merge rank.db -o out/a.db", 2),
        ] {
            let said = refusal(&mut on_disk(&folder, setup, arguments), code);
            assert!(said.contains("cannot write") && said.contains("-o") && said.len() < 200, "{said}");
            assert!(has_earlier(&folder), "{setup}: {arguments}");
            assert_tidy(&folder);
        }
    }
    for setup in ["leave 0", READ_ONLY] {
        std::fs::write(folder.join("out/page"), "earlier").unwrap();
        for (arguments, code) in [
            ("run -o out/a.db --backend native ./lives", 125),
            ("study -o out/a.db --only stability -- true", 2),
            ("study --init -c out/new.toml", 2),
            ("export rank.db --format csv -o out/page", 2),
            ("report out/a.db -o out/page", 2),
            ("compare out/a.db out/a.db --html out/page", 2),
        ] {
            let output = on_disk(&folder, setup, arguments).output().unwrap();
            assert!(
                output.status.code() == Some(code) && text(&output.stderr).contains("cannot write"),
                "{output:?}"
            );
            assert_eq!(std::fs::read(folder.join("out/page")).unwrap(), b"earlier", "{setup}: {arguments}");
        }
        std::fs::remove_file(folder.join("out/page")).unwrap();
        succeed(&mut on_disk(&folder, setup, "analyze out/a.db"));
        assert!(has_earlier(&folder));
        assert_tidy(&folder);
    }
}

#[test]
fn a_killed_runs_trace_is_read_in_a_read_only_folder() {
    let Some(folder) = with_small_disk() else { return };
    let committed = analysis(&folder);
    crate::locks::put_half_written(&folder);
    assert_eq!(crate::support::json_of(&mut on_disk(&folder, READ_ONLY, "analyze out/a.db")), committed);
}

#[test]
fn a_disk_that_fills_during_a_run_keeps_the_last_checkpoint_and_lets_the_program_finish() {
    let Some(folder) = with_small_disk() else { return };
    let wait = "until [ -e out/a.db ]; do :; done";
    folder.script("fills", &format!("{wait}\ncat /dev/zero >out/filler 2>/dev/null\n./lives\necho finished"));
    for source in SOURCES {
        let mut command = on_disk(&folder, "rm out/a.db", "trace -o out/a.db --backend");
        let output = command.args([source, "./fills"]).output().unwrap();
        assert_eq!((output.status.code(), &*text(&output.stdout)), (Some(125), "finished\n"), "{output:?}");
        assert!(text(&output.stderr).contains("disk is full"), "{output:?}");
        let found = analysis(&folder);
        assert!(found["complete"] == false && found["totals"]["rows"].as_u64() > Some(0));
        assert_tidy(&folder);
    }
}

#[test]
fn a_limit_on_the_size_of_files_is_a_failure_to_write() {
    let folder = furnished(lives::built());
    folder.script("limited", "ulimit -f 100\nexec \"$@\"");
    let said = refusal(&mut folder.stridescope_under("./limited", &["trace", "-o", OUT, PROGRAM]), 125);
    assert!(said.contains("cannot write") && has_earlier(&folder), "{said}");
    assert_tidy(&folder);
}

#[test]
fn without_a_home_of_its_own_the_probe_is_kept_in_a_private_temporary_folder() {
    let Some(folder) = with_small_disk() else { return };
    let trace = |setup: &str, home: &str| {
        let mut command = on_disk(&folder, &format!("umask 0; {setup}"), "trace --backend probe ./lives");
        succeed(command.env_remove("XDG_CACHE_HOME").env("HOME", folder.join(home)));
        assert_eq!(calls_of_work(&folder), [2]);
    };
    let cache = "tmp/stridescope-0";
    let mode = |name: &str| std::fs::metadata(folder.join(name)).unwrap().mode() & 0o777;
    // The machine's limits are there too, if it was idle.
    let built =
        || Vec::from_iter(names_in(&folder, cache).into_iter().filter(|own| !own.starts_with("machine-")));
    trace(READ_ONLY, "out");
    let [probe] = &built()[..] else { panic!("the cache holds only the probe") };
    assert_eq!([mode(cache), mode(&format!("{cache}/{probe}"))], [0o700; 2]);

    std::fs::set_permissions(folder.join(cache), PermissionsExt::from_mode(0o755)).unwrap();
    trace(":", "absent");
    assert!(!folder.join("absent").exists() && mode(cache) == 0o700);

    // Others could have put a program into the first, and could point the second elsewhere.
    trace("mkdir -p open/.cache/stridescope", "open");
    trace(
        "mkdir -p linked/.cache; mkdir -m 700 target; ln -s ../../target linked/.cache/stridescope",
        "linked",
    );
    assert!(
        names_in(&folder, "open/.cache/stridescope").is_empty() && names_in(&folder, "target").is_empty()
    );

    let mut with_mpi = on_disk(&folder, "umask 0", "trace --mpi --backend native ./lives");
    succeed(with_mpi.env("XDG_CACHE_HOME", folder.join("open/.cache")).env_remove("HOME"));
    assert!(built()[0].starts_with("mpi-") && built().len() == 2);
}

#[test]
fn a_missing_folder_is_named() {
    let (folder, old) = (furnished(lives::built()), project_file("tests/fixtures/format-2.db"));
    std::fs::write(folder.join("log"), " L 00401000,4\n").unwrap();
    for (arguments, code) in [
        ("run -o absent/a --backend native ./lives", 125),
        ("import log -o absent/a", 2),
        ("merge out/a.db -o absent/a", 2),
        ("study -o absent/a --only stability -- true", 2),
        ("export out/a.db --format csv -o absent/a", 2),
        ("report out/a.db -o absent/a", 2),
        ("compare out/a.db out/a.db --html absent/a", 2),
    ] {
        let said = refusal(watched(&folder, &[]).args(arguments.split(' ')), code);
        assert!(said.contains("absent"), "{said}");
    }
    for (arguments, code) in
        [(&["run", "-o", OUT, PROGRAM][..], 125), (&["analyze", old.to_str().unwrap()], 2)]
    {
        let said = refusal(watched(&folder, arguments).env("TMPDIR", folder.join("absent")), code);
        assert!(said.contains("TMPDIR"), "{said}");
    }
    assert!(has_earlier(&folder) && !folder.join("absent").exists());
    assert_tidy(&folder);
}

const WITHOUT_STREAMS: &str = "exec \"$@\" >&- 2>&- <&-";

fn closed_pipe() -> std::io::PipeWriter {
    let (_, mut writer) = std::io::pipe().unwrap();
    // Another test's child may hold the reading end for a moment.
    crate::support::wait_until("the pipe's closing", || writer.write(b".").is_err());
    writer
}

#[test]
fn a_closed_output_ends_a_command_quietly_and_a_full_one_is_an_error() {
    let folder = furnished(Folder::new());
    folder.script("closed", WITHOUT_STREAMS);
    for arguments in [
        "analyze out/a.db",
        "clusters out/a.db --json",
        "compare out/a.db out/a.db",
        "export out/a.db --format csv",
        "report out/a.db -o -",
        "study --only resources --restart -- true",
        "doctor",
    ] {
        let arguments: Vec<&str> = arguments.split(' ').collect();
        // Without Valgrind and perf, `doctor` is quick.
        let path = if arguments == ["doctor"] { "/absent".into() } else { std::env::var("PATH").unwrap() };
        let mut command = watched(&folder, &arguments);
        let said = text(&succeed(command.env("PATH", &path).stdout(closed_pipe())).stderr);
        assert!(!said.contains("stridescope:"), "{said}");
        let output = command.stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains("cannot write"),
            "{output:?}"
        );
        succeed(folder.stridescope_under("./closed", &arguments).env("PATH", &path));
    }
    assert!(has_earlier(&folder));
    assert_tidy(&folder);
}

#[test]
fn closed_outputs_do_not_harm_a_trace() {
    let folder = furnished(lives::built());
    folder.script("closed", WITHOUT_STREAMS);
    std::fs::write(folder.join("log"), " L 00401000,4\n").unwrap();
    for (arguments, status) in [
        ("run -o out/a.db --backend probe ./lives endless", 141),
        ("run -o out/a.db --backend native ./lives endless", 141),
        ("import log -o out/a.db", 0),
    ] {
        put_earlier(&folder);
        let mut command = watched(&folder, &[]);
        command.args(arguments.split(' ')).stdout(closed_pipe()).stderr(closed_pipe());
        assert_eq!(command.status().unwrap().code(), Some(status), "{arguments}");
        assert!(!has_earlier(&folder) && analysis(&folder)["complete"] == (status == 0));

        put_earlier(&folder);
        succeed(folder.stridescope_under("./closed", &[]).args(arguments.replace(" endless", "").split(' ')));
        assert!(!has_earlier(&folder) && analysis(&folder)["complete"] == true);
        assert_tidy(&folder);
    }
}

#[test]
fn a_program_may_close_every_descriptor_change_folder_fork_and_start_200_threads() {
    let folder = furnished(lives::built());
    for source in SOURCES {
        for (mode, calls, threads) in [(&["wander"][..], &[3, 1][..], 1), (&["crowd", "200"], &[2], 201)] {
            succeed(watched(&folder, &["run", "-o", OUT, "--backend", source, PROGRAM]).args(mode));
            assert_eq!(analysis(&folder)["complete"], true, "{source} {mode:?}");
            assert_tidy(&folder);
            if source == "probe" {
                std::fs::copy(folder.join(OUT), folder.join(DB)).unwrap();
                assert_eq!(calls_of_work(&folder), calls);
                assert_eq!(folder.number("SELECT max(threads) FROM processes"), threads);
            }
        }
    }
}

#[test]
fn names_may_hold_spaces_quotes_percent_signs_and_other_scripts() {
    const ODD: &str = "-a \"b' $c; 5%s ?#* 行列 данные";
    let folder = furnished(Folder::new());
    let source = format!("{ODD}/lives.c");
    let [program, trace, rows, page] =
        ["", ".db", ".csv", ".html"].map(|ending| format!("./{ODD}/{ODD}{ending}"));
    std::fs::create_dir(folder.join(ODD)).unwrap();
    std::fs::copy(project_file("tests/programs/lives.c"), folder.join(&source)).unwrap();
    let mut compiler = folder.command("gcc");
    compiler.current_dir(folder.join(ODD)).args(["-g", "-static", "-pthread", "lives.c", "-o"]);
    succeed(compiler.arg(folder.join(&program)));
    let run = |arguments: &[&str]| succeed(watched(&folder, arguments).env("TMPDIR", folder.join(ODD)));
    let analysis = || serde_json::from_slice(&run(&["analyze", &trace, "--json"]).stdout).unwrap();
    for backend in ["native", "probe"] {
        run(&["run", "--backend", backend, "-o", &trace, &program, "exec", ODD]);
        let found: serde_json::Value = analysis();
        assert_eq!(found["command"], serde_json::json!([program, "exec", ODD]));
        let is_named =
            |line: &serde_json::Value| line["file"].as_str().is_some_and(|file| file.ends_with(&source));
        assert!(backend == "native" || found["lines"].as_array().unwrap().iter().any(is_named));
    }
    run(&["report", &trace]);
    run(&["export", &trace, "--format", "csv", "-o", &rows]);
    let count = analysis()["totals"]["rows"].clone();
    run(&["import", &rows, "-o", &trace]);
    assert_eq!(analysis()["totals"]["rows"], count);
    assert!(folder.join(&page).exists() && names_in(&folder, ODD).len() == 5);
    assert_tidy(&folder);
}
