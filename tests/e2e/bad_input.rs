//! Mistakes on the command line get their cause and cure, and harm no file.

use std::os::unix::fs::PermissionsExt;

use crate::lives::{self, PROGRAM, calls_of_work};
use crate::support::{BACKENDS, DB, Folder, refusal, succeed, text};

#[test]
fn a_program_that_cannot_start_exits_as_in_a_shell() {
    let folder = lives::built();
    std::fs::write(folder.join("notes"), "text").unwrap();
    folder.script("privileged", "");
    std::fs::set_permissions(folder.join("privileged"), PermissionsExt::from_mode(0o4700)).unwrap();
    folder.script("orphan", "");
    std::fs::write(folder.join("orphan"), "#!/no/such/shell\n").unwrap();
    for backend in BACKENDS {
        for (program, code, words) in [
            ("./absent", 127, "there is no program ./absent"),
            ("lives", 127, "write ./lives"),
            ("./notes", 126, "chmod"),
            ("./", 126, "is a folder"),
            ("./privileged", 126, "gains privileges"),
            ("./orphan", 126, "cannot be started"),
        ] {
            let said = refusal(&mut folder.stridescope(&["run", "--backend", backend, program]), code);
            assert!(said.contains(words), "{backend}: {said}");
        }
    }
    assert!(!folder.join(DB).exists() && !folder.join("stridescope.db.partial").exists());
}

#[test]
fn a_privileged_program_in_a_script_gets_a_warning() {
    let folder = lives::built();
    std::fs::set_permissions(folder.join(PROGRAM), PermissionsExt::from_mode(0o4700)).unwrap();
    let said = folder.trace(&[], &["sh", "-c", "./lives; true"]);
    assert!(said.contains("warning: ./lives gains privileges"), "{said}");
}

#[test]
fn a_malformed_option_is_refused_before_the_program_runs() {
    let folder = Folder::new();
    for (option, value, words) in [
        ("--cache", "48K", "has no `=`"),
        ("--cache", "L1=48K:12", "three numbers"),
        ("--cache", "L1=lots:12:64", "not a byte count"),
        ("--cache", "L1=48K:0:64", "positive"),
        ("--cache", "L1=48K:12:48", "power of two"),
        ("--cache", "L1=48K:7:64", "not a multiple"),
        ("--cache", "L1=999999G:8:64", "more than"),
        ("--cache", "", "NAME=SIZE:WAYS:LINE"),
        ("--every", "0", "from 1 up"),
        ("--backend", "guess", "lackey"),
    ] {
        let output = folder.stridescope(&["trace", option, value, "touch", "ran"]).output().unwrap();
        let said = text(&output.stderr);
        assert_eq!(output.status.code(), Some(125), "{said}");
        assert!(said.lines().take(2).any(|line| line.contains(words)), "{said}");
    }
    assert!(!folder.join("ran").exists());
}

#[test]
fn a_file_that_is_not_a_trace_is_never_replaced() {
    let folder = Folder::new();
    std::fs::write(folder.join("thesis"), "years of work").unwrap();
    rusqlite::Connection::open(folder.join("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE accesses (time)")
        .unwrap();
    std::os::unix::fs::symlink("thesis", folder.join("link")).unwrap();
    for name in ["thesis", "other.db", "link"] {
        let before = std::fs::read(folder.join(name)).unwrap();
        let said = refusal(&mut folder.stridescope(&["trace", "-o", name, "touch", "ran"]), 125);
        assert!(said.contains("is not a trace"), "{said}");
        assert!(refusal(&mut folder.stridescope(&["analyze", name]), 2).contains("not a stridescope trace"));
        assert_eq!(std::fs::read(folder.join(name)).unwrap(), before);
    }
    let said = refusal(&mut folder.stridescope(&["trace", "-o", "absent/a.db", "touch", "ran"]), 125);
    assert!(said.contains("cannot write absent/a.db"), "{said}");
    assert!(!folder.join("ran").exists());

    refusal(&mut folder.stridescope(&["trace", "-o", "own", "sh", "-c", "echo result > own"]), 125);
    assert_eq!(std::fs::read(folder.join("own")).unwrap(), b"result\n", "nor one that the program wrote");
}

#[test]
fn an_earlier_trace_is_replaced_only_by_one_with_data() {
    let folder = lives::built();
    folder.trace(&[], &[PROGRAM]);
    let earlier = std::fs::read(folder.join(DB)).unwrap();
    for backend in BACKENDS {
        refusal(&mut folder.stridescope(&["trace", "--backend", backend, "./absent"]), 127);
        refusal(
            &mut folder.stridescope(&["trace", "--backend", backend, "--function", "absent", PROGRAM]),
            125,
        );
        assert!(std::fs::read(folder.join(DB)).unwrap() == earlier);
    }
    folder.trace(&[], &[PROGRAM, "fork"]);
    assert_eq!(calls_of_work(&folder), [3, 1]);
}

#[test]
fn the_output_name_takes_the_rank() {
    let folder = lives::built();
    succeed(folder.stridescope(&["trace", "-o", "rank %r.db", PROGRAM]).env("PMI_RANK", "3"));
    succeed(&mut folder.stridescope(&["analyze", "rank 3.db"]));
}

#[test]
fn a_missing_damaged_older_or_newer_trace_is_explained() {
    let folder = lives::built();
    let analyze = || refusal(&mut folder.stridescope(&["analyze", DB]), 2);
    assert!(analyze().contains("cannot open"));
    folder.trace(&[], &[PROGRAM]);
    let whole = std::fs::read(folder.join(DB)).unwrap();
    rusqlite::Connection::open(folder.join(DB)).unwrap().pragma_update(None, "user_version", 999).unwrap();
    assert!(analyze().contains("upgrade stridescope"));
    rusqlite::Connection::open(folder.join(DB)).unwrap().pragma_update(None, "user_version", 1).unwrap();
    assert!(analyze().contains("has format version 1, which this stridescope does not read"));
    std::fs::write(folder.join(DB), &whole[..whole.len() / 2]).unwrap();
    assert!(analyze().contains("is damaged"));
}
