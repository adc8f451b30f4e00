//! However a run ends, its status comes back and its file opens.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use nix::sys::signal::Signal;
use rusqlite::{Connection, OpenFlags};

use crate::leftovers::Job;
use crate::lives::{self, N, PROGRAM, calls_of_work, on_line};
use crate::support::{BACKENDS, DB, Folder, refusal, succeed, text, wait_until};

/// A run that never ends by itself.
struct Endless(Job);

impl Endless {
    fn start(folder: &Folder, options: &[&str]) -> Self {
        let mut command = folder.stridescope(&["run"]);
        command.args(options).args([PROGRAM, "endless"]);
        let mut job = Job::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
        let mut greeting = String::new();
        BufReader::new(job.0.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        assert_eq!(greeting, "started\n");
        Self(job)
    }

    /// The tracer's exit code. The output closes only when the program has ended too.
    fn stop(self, signal: Signal) -> Option<i32> {
        let Self(mut job) = self;
        job.send(signal);
        job.0.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
        job.0.wait().unwrap().code()
    }
}

/// Whether the file holds a whole call of `work`. One that is absent or locked does not.
fn has_work(folder: &Folder) -> bool {
    let sql = format!("SELECT sum(accesses) >= {N} FROM sites WHERE {}", on_line("// WORK"));
    let db = Connection::open_with_flags(folder.join(DB), OpenFlags::SQLITE_OPEN_READ_WRITE);
    db.and_then(|db| db.query_row(&sql, [], |row| row.get(0))).unwrap_or(false)
}

#[track_caller]
fn assert_cut_short(folder: &Folder) {
    let analysis = folder.json("analyze", &[]);
    assert_eq!(analysis["complete"], false);
    assert!(analysis["totals"]["rows"].as_u64() > Some(0));
    assert!(has_work(folder));
    assert_eq!(folder.column::<String>("PRAGMA integrity_check"), ["ok"]);
    folder.json("clusters", &[]);
}

#[test]
fn the_program_keeps_its_input_output_and_status() {
    let folder = Folder::new();
    for backend in BACKENDS {
        let mut command = folder.stridescope(&["run", "--backend", backend, "--", "sh", "-c"]);
        command.args([r#"read word; echo "$word|$1"; echo own >&2; exit 42"#, "sh", "--every 1"]);
        let mut run =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        run.stdin.take().unwrap().write_all(b"typed\n").unwrap();
        let output = run.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*text(&output.stdout)), (Some(42), "typed|--every 1\n"));
        assert!(text(&output.stderr).starts_with("own\n"));
        let analysis = folder.json("analyze", &[]);
        assert_eq!((&analysis["exit_code"], &analysis["complete"]), (&42.into(), &true.into()));
    }
}

#[test]
fn a_programs_own_127_is_not_taken_for_a_failure_to_start() {
    let folder = lives::built();
    let output = folder.stridescope(&["trace", PROGRAM, "exit", "127"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert_eq!(folder.json("analyze", &[])["complete"], true);
}

#[test]
fn a_crashed_or_killed_program_leaves_what_it_did() {
    let folder = lives::built();
    for backend in BACKENDS {
        for (ending, signal) in [(&["crash"][..], Signal::SIGSEGV), (&["raise", "9"], Signal::SIGKILL)] {
            let output =
                folder.stridescope(&["run", "--backend", backend, PROGRAM]).args(ending).output().unwrap();
            assert_eq!(output.status.code(), Some(128 + signal as i32));
            assert!(text(&output.stderr).contains(signal.as_str()));
            assert_eq!(folder.json("analyze", &[])["signal"], signal as i32);
            assert_eq!(calls_of_work(&folder), [1]);
            assert_cut_short(&folder);
        }
    }
}

#[test]
fn ctrl_c_and_sigterm_stop_the_program_and_finish_the_file() {
    for backend in BACKENDS {
        let folder = lives::built();
        let run = Endless::start(&folder, &["--backend", backend]);
        assert_eq!(run.stop(Signal::SIGINT), Some(130), "{backend}");
        assert_cut_short(&folder);

        let run = Endless::start(&folder, &["--backend", backend]);
        assert_eq!(run.stop(Signal::SIGTERM), Some(143), "{backend}");
        assert_cut_short(&folder);
    }
}

#[test]
fn a_hangup_under_nohup_does_not_cut_the_trace_short() {
    let folder = Folder::new();
    succeed(&mut folder.stridescope_under("nohup", &["trace", "sh", "-c", "kill -HUP $PPID"]));
    assert_eq!(folder.json("analyze", &[])["complete"], true);
}

#[test]
fn a_killed_tracer_leaves_a_file_that_opens_and_no_program() {
    for options in [["--backend", "probe"], ["--backend", "lackey"], ["--every", "97"]] {
        let folder = lives::built();
        let run = Endless::start(&folder, &options);
        // On a busy machine, the first checkpoint can come before the program has done anything.
        wait_until("a checkpoint with the program's work", || has_work(&folder));
        let said = refusal(&mut folder.stridescope(&["trace", PROGRAM]), 125);
        assert!(said.contains("another run is writing"), "{said}");
        assert_eq!(run.stop(Signal::SIGKILL), None);
        assert_cut_short(&folder);

        folder.trace(&[], &[PROGRAM]);
        assert_eq!(calls_of_work(&folder), [2], "the next run replaces it");
    }
}

#[test]
fn what_valgrind_cannot_run_is_explained_and_the_rest_is_kept() {
    let folder = lives::built();
    for backend in BACKENDS {
        let said = refusal(&mut folder.stridescope(&["run", "--backend", backend, PROGRAM, "avx512"]), 125);
        assert!(said.contains("AVX-512") && said.contains("-march=x86-64-v3"), "{said}");
        assert!(said.contains("--backend native"), "{said}");
        assert_cut_short(&folder);
    }
    let said = refusal(&mut folder.stridescope(&["run", PROGRAM, "crowd", "600"]), 125);
    assert!(said.contains("threads") && said.contains("fewer"), "{said}");
    assert_cut_short(&folder);
}
