//! Recording from the start page.

use std::os::unix::fs::PermissionsExt;

use stridescope_viewer::gui::egui::{Key, Modifiers};

use super::driver::{Driver, MATMUL};
use crate::formats::holding;
use crate::support::{CACHE, DB, Folder, wait_until};

/// Shown once a trace is open.
const OPENED: &str = "Click a finding";

/// The start page, set to work in `folder`.
fn start_page(folder: &Folder) -> Driver {
    std::fs::create_dir_all(folder.join("state")).unwrap();
    let (cache, stridescope) = (env!("CARGO_TARGET_TMPDIR"), env!("CARGO_BIN_EXE_stridescope"));
    folder.script("state/stridescope", &format!(r#"XDG_CACHE_HOME='{cache}' exec '{stridescope}' "$@""#));
    let mut window = Driver::open(folder, &[]);
    window.click(&["Choose…"]);
    window.fill(folder.join("").to_str().unwrap());
    window
}

fn record(window: &mut Driver, command: &str) {
    window.type_into("Command", command);
    window.click(&["Record"]);
}

/// Writes `./waits`, whose processes list themselves in `pids` and never end. `first` is its first line.
pub fn write_endless_script(folder: &Folder, first: &str) {
    let inner = "sh -c 'echo $$ >> pids; echo waiting; while :; do sleep 1; done'";
    folder.script("waits", &format!("{first}\necho $$ >> pids\n{inner}\necho not stopped"));
}

#[track_caller]
pub fn assert_none_is_left(folder: &Folder) {
    for pid in std::fs::read_to_string(folder.join("pids")).unwrap().lines() {
        let status = || std::fs::read_to_string(format!("/proc/{pid}/status"));
        wait_until("the end of a process", || status().map_or(true, |status| status.contains("(zombie)")));
    }
    let analysis = folder.json("analyze", &[]);
    assert!(analysis["complete"] == false && !folder.join("stridescope.db.partial").exists(), "{analysis}");
}

#[test]
fn a_command_is_recorded_opened_and_remembered_without_its_secret() {
    let folder = Folder::new();
    let program = folder.build(MATMUL, &[]);
    folder.script("my run", &format!(r#"printf '<%s>\n' "$N" "$@"; exec {program} "$N""#));
    let mut window = start_page(&folder);
    window.type_into("Function", "multiply*");
    window.type_into("Trace file", "a b.db");
    window.type_into("Other options", &format!("--cache {CACHE}"));
    record(&mut window, r#"N=256 './my run' "a  b" '$HOME;*' --token=hunter22"#);
    window.wait_for("1. Interchange");
    window.text(&["in `multiply*`", "a b.db"]);

    window.press(Modifiers::COMMAND, Key::N);
    window.wait_for("<--token=***");
    for line in ["<256>", "<a  b>", "<$HOME;*>"] {
        window.text(&[line]);
    }
    let settings = folder.join("state/viewer.json");
    let kept = std::fs::read_to_string(&settings).unwrap();
    assert!(kept.contains("--token=***") && !kept.contains("hunter22"), "{kept}");
    assert_eq!(settings.metadata().unwrap().permissions().mode() & 0o077, 0);

    let mut window = Driver::open(&folder, &[]);
    window.press(Modifiers::NONE, Key::Enter);
    window.wait_for("type them again in place of ***");
}

#[test]
fn a_failure_shows_its_cause_and_cure_and_the_next_try_works() {
    let folder = holding("format-2-study");
    let study = std::fs::read(folder.join(DB)).unwrap();
    std::fs::write(folder.join("notes.txt"), "mine").unwrap();
    let mut window = start_page(&folder);
    for (field, text, said) in [
        ("Command", "true", "holds a study, so it is left alone"),
        ("Trace file", "notes.txt", "is not a trace, so it is left alone"),
        ("Command", "./absent", "there is no program ./absent; check its path"),
        ("Command", "true > log", "write sh -c"),
        ("Command", "true \"$HOME\"", "so $ would do nothing"),
        ("Command", "true 'a", "a quote is not closed"),
        ("Command", "A=1", "names no program"),
        ("Command", "sh -c 'echo no input file >&2; exit 3'", "is not a trace"),
        ("Other options", "--every 0", "give a whole number"),
        ("Other options", "touch stray", "touch is not an option"),
        ("Other options", "", "is not a trace"),
        ("Trace file", "new.db", "the program exited with status 3"),
    ] {
        window.type_into(field, text);
        window.click(&["Record"]);
        window.wait_for(said);
    }
    window.wait_for("no input file");
    assert!(std::fs::read(folder.join(DB)).unwrap() == study && !folder.join("stray").exists());
    assert_eq!(std::fs::read_to_string(folder.join("notes.txt")).unwrap(), "mine");
    window.click(&["Open the trace anyway"]);
    window.wait_for(OPENED);

    window.click(&["File"]);
    window.click(&["Record…"]);
    window.type_into("Folder", "/no/such/folder");
    window.click(&["Record"]);
    window.wait_for("cannot work in /no/such/folder");
    std::fs::remove_file(folder.join("state/stridescope")).unwrap();
    window.click(&["Record"]);
    window.wait_for("cannot start the recorder");
}

#[test]
fn stop_reaches_the_children_of_a_script_and_opens_the_trace() {
    for source in ["probe: ", "native: "] {
        let folder = Folder::new();
        // A background job ignores Ctrl-C, and this one has lost its parent too.
        write_endless_script(&folder, "(sleep 600 & echo $! >> pids)");
        let mut window = start_page(&folder);
        window.click(&["Source field"]);
        window.click(&[source]);
        record(&mut window, "./waits");
        window.wait_for("waiting");
        window.press(Modifiers::COMMAND, Key::O);
        window.text(&["stop it before you open another"]);
        window.click(&["Stop"]);
        window.wait_for(OPENED);
        window.text(&["the trace is incomplete"]);
        assert_eq!(window.shows("missed"), source == "probe: ");
        assert_none_is_left(&folder);
    }
}

#[test]
fn a_program_that_ignores_stop_is_killed_by_a_button_or_by_closing_the_window() {
    for closes in [false, true] {
        let folder = Folder::new();
        write_endless_script(&folder, "trap '' INT TERM");
        let mut window = start_page(&folder);
        record(&mut window, "./waits");
        window.wait_for("waiting");
        window.wait_for("accesses recorded");
        if !closes {
            window.click(&["Stop"]);
            window.wait_for("Kill the program");
            window.click(&["Kill the program"]);
            window.wait_for(OPENED);
        }
        window.close();
        assert_none_is_left(&folder);
        assert!(folder.number("SELECT count(*) FROM accesses") > 0);
    }
}

#[test]
fn a_second_run_shows_as_a_stage_and_stopping_it_keeps_the_whole_trace() {
    let folder = Folder::new();
    let mut window = start_page(&folder);
    window.type_into("Other options", "--measure");
    folder.script("twice", "test -e ran && echo $$ > pid && exec sleep 600; : > ran");
    record(&mut window, "./twice");
    window.wait_for("Now timing a second, native run");
    // A shell that is just starting a program loses even a terminal's Ctrl-C.
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    wait_until("the sleep", || {
        read(format!("/proc/{}/comm", read(folder.join("pid")).trim()).into()) == "sleep\n"
    });
    window.click(&["Stop"]);
    window.wait_for(OPENED);
    assert_eq!(folder.json("analyze", &[])["complete"], true);
}
