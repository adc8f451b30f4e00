//! Network file systems' locks, and files that change while they are read.

use std::io::Read;
use std::process::{Command, Stdio};

use rusqlite::Connection;

use crate::leftovers::{
    Job, OUT, analysis, assert_tidy, furnished, has_earlier, names_in, put_earlier, watched,
};
use crate::lives;
use crate::support::{Folder, json_of, project_file, refusal, succeed, text, wait_until};

const KINDS: [&str; 3] = ["nfs", "enosys", "enolck"];

fn with_mock() -> Folder {
    let folder = furnished(lives::built());
    folder.build("tests/programs/odd_locks.c", &["-shared", "-fPIC"]);
    folder
}

fn under(folder: &Folder, kind: &str, arguments: &str) -> Command {
    let mut command = watched(folder, &arguments.split(' ').collect::<Vec<_>>());
    command.env("LD_PRELOAD", folder.join("odd_locks")).env("LOCKS", kind);
    command
}

fn import_rows(folder: &Folder, address: &str) {
    std::fs::write(folder.join("log"), format!(" L {address},4\n").repeat(70_000)).unwrap();
    succeed(&mut watched(folder, &["import", "log", "--every", "1", "-o", OUT]));
}

#[test]
fn every_command_works_with_odd_locks_or_none() {
    let folder = with_mock();
    std::fs::write(folder.join("log"), " L 00401000,4\n").unwrap();
    std::fs::copy(project_file("tests/fixtures/format-2.db"), folder.join("old.db")).unwrap();
    for kind in KINDS {
        succeed(under(&folder, kind, "trace -o rank.db ./lives").env("PMI_RANK", "0"));
        for writer in [
            "run -o out/a.db --backend native ./lives",
            "import log -o out/a.db",
            "study -o out/a.db --only memory -- ./lives",
            "merge rank.db -o out/a.db",
        ] {
            put_earlier(&folder);
            succeed(&mut under(&folder, kind, writer));
            let found = json_of(&mut under(&folder, kind, "analyze out/a.db"));
            assert!(!has_earlier(&folder) && found["complete"] == true, "{kind}: {writer}");
        }
        for reader in [
            "clusters out/a.db",
            "export out/a.db --format csv",
            "report old.db -o -",
            "compare rank.db out/a.db",
        ] {
            assert!(!succeed(&mut under(&folder, kind, reader)).stdout.is_empty(), "{kind}: {reader}");
        }
        assert_tidy(&folder);
    }
}

#[test]
fn a_growing_trace_can_be_read_and_a_second_run_is_refused_wherever_locks_exist() {
    let folder = with_mock();
    for kind in KINDS {
        put_earlier(&folder);
        // With --every, a transaction is open nearly all the time.
        let mut first = under(&folder, kind, "trace -o out/a.db --every 997 ./lives endless");
        let mut job = Job::start(first.stdout(Stdio::null()).stderr(Stdio::null()));
        wait_until("a checkpoint", || !has_earlier(&folder));
        assert_eq!(json_of(&mut under(&folder, kind, "analyze out/a.db"))["complete"], false);
        if kind == "nfs" {
            let said = refusal(&mut under(&folder, kind, "trace -o out/a.db true"), 125);
            assert!(said.contains("another run is writing"), "{said}");
        }
        job.send(nix::sys::signal::SIGTERM);
        assert_eq!(job.wait(), 143);
        let db = Connection::open(folder.join(OUT)).unwrap();
        assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
        assert_tidy(&folder);
    }
}

#[test]
fn an_export_keeps_to_its_trace_when_another_takes_the_name() {
    let folder = furnished(Folder::new());
    import_rows(&folder, "00401000");
    let arguments = ["export", OUT, "--format", "csv"];
    let whole = succeed(&mut watched(&folder, &arguments)).stdout;
    let mut job = Job::start(watched(&folder, &arguments).stdout(Stdio::piped()));
    let (mut pipe, mut exported) = (job.0.stdout.take().unwrap(), vec![0]);
    pipe.read_exact(&mut exported).unwrap();
    import_rows(&folder, "00802000");
    pipe.read_to_end(&mut exported).unwrap();
    assert!(job.wait() == 0 && exported == whole);
}

#[test]
fn what_is_added_to_a_finished_trace_does_not_disturb_its_reader() {
    let folder = furnished(Folder::new());
    import_rows(&folder, "00401000");
    let mut job = Job::start(watched(&folder, &["export", OUT, "--format", "csv"]).stdout(Stdio::piped()));
    let mut pipe = job.0.stdout.take().unwrap();
    pipe.read_exact(&mut [0]).unwrap();
    stridescope_store::add_warning(&folder.join(OUT), "learnt late").unwrap();
    pipe.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(job.wait(), 0);
    assert!(analysis(&folder)["warnings"].to_string().contains("learnt late"));
    assert_tidy(&folder);
}

#[test]
fn a_file_that_is_overwritten_in_place_is_not_called_damaged() {
    let folder = furnished(Folder::new());
    import_rows(&folder, "00401000");
    let mut export = watched(&folder, &["export", OUT, "--format", "csv"]);
    let mut export = export.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    export.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    put_earlier(&folder);
    let output = export.wait_with_output().unwrap();
    assert!(output.status.code() == Some(2) && text(&output.stderr).contains("was changed while"));
}

/// Leaves at [`OUT`] what a kill in mid-write does: changed pages, and the journal that undoes them.
pub fn put_half_written(folder: &Folder) {
    std::fs::copy(folder.join(OUT), folder.join("live.db")).unwrap();
    let db = Connection::open(folder.join("live.db")).unwrap();
    db.execute_batch("PRAGMA synchronous = OFF; BEGIN; DELETE FROM samples; DELETE FROM run").unwrap();
    db.cache_flush().unwrap();
    for ending in ["", "-journal"] {
        std::fs::copy(folder.join(&format!("live.db{ending}")), folder.join(&format!("{OUT}{ending}")))
            .unwrap();
    }
    assert!(!has_earlier(folder));
}

#[test]
fn without_locks_a_half_written_trace_is_read_as_last_committed_and_left_to_its_writer() {
    let folder = with_mock();
    let committed = analysis(&folder);
    put_half_written(&folder);
    assert_eq!(json_of(&mut under(&folder, "enolck", "analyze out/a.db")), committed);
    assert_eq!(names_in(&folder, "out"), ["a.db", "a.db-journal"]);
    assert_eq!(analysis(&folder), committed);
    assert_tidy(&folder);
}
