//! Opening, remembering and saving files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stridescope_viewer::gui::egui::{self, Key, Modifiers};

use super::driver::{Driver, matmul};
use crate::support::DB;

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

#[test]
fn a_trace_opens_by_dialog_by_dropping_and_from_the_recent_files() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[]);
    window.text(&["drop it on this window"]);
    window.click(&["Open a trace…"]);
    window.fill(folder.join("").to_str().unwrap());
    window.click(&[DB]);
    window.text(&["1. Interchange"]);
    window.click(&["Light"]);

    let mut window = Driver::open(&folder, &[]);
    window.text(&["Dark"]);
    window.click(&[folder.join(DB).canonicalize().unwrap().to_str().unwrap()]);
    window.text(&["1. Interchange"]);

    let (mut window, odd) = (Driver::open(&folder, &[]), folder.join("it's 100% \"ключ\".db"));
    std::fs::rename(folder.join(DB), &odd).unwrap();
    assert!(!Driver::open(&folder, &[]).shows("Recent"));
    window.0.input_mut().dropped_files.push(Arc::new(Dropped(odd)));
    window.settle();
    window.text(&["1. Interchange"]);
}

#[test]
fn a_bad_file_gives_an_error_in_the_window_and_the_open_trace_stays() {
    let folder = matmul();
    let whole = std::fs::read(folder.join(DB)).unwrap();
    std::fs::write(folder.join("text.db"), "hello").unwrap();
    std::fs::write(folder.join("cut.db"), &whole[..whole.len() / 2]).unwrap();
    for (name, sql) in [
        ("newer.db", "PRAGMA user_version = 999"),
        ("rows.db", "UPDATE samples SET site = -1 WHERE rowid = 7"),
    ] {
        std::fs::write(folder.join(name), &whole).unwrap();
        rusqlite::Connection::open(folder.join(name)).unwrap().execute_batch(sql).unwrap();
    }
    let mut window = Driver::open(&folder, &[DB]);
    for (name, said) in [
        ("text.db", "is not a stridescope trace"),
        ("cut.db", "is damaged"),
        ("newer.db", "upgrade stridescope"),
        ("absent.db", "No such file"),
    ] {
        Driver::open(&folder, &[name]).text(&[name, said]);
        window.press(Modifiers::COMMAND, Key::O);
        window.fill(name);
        window.text(&[name, said]);
        window.text(&["1. Interchange"]);
    }
    let mut window = Driver::open(&folder, &["rows.db"]);
    window.click(&["Timeline"]);
    window.text(&["rows.db is damaged"]);
}

#[test]
fn a_table_is_saved_with_exact_counts_and_nothing_is_replaced_unasked() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Report"]);
    window.click(&["Save By function as CSV"]);
    window.click(&["Save"]);
    let saved = std::fs::read_to_string(folder.join("stridescope-by-function.csv")).unwrap();
    assert!(saved.starts_with("function,accesses,L1 misses,L2 misses\nmultiply"), "{saved}");
    let accesses = saved.lines().skip(1).map(|row| row.rsplit(',').nth(2).unwrap().parse::<u64>().unwrap());
    assert_eq!(accesses.sum::<u64>(), folder.json("analyze", &[])["totals"]["accesses"]);

    window.click(&["Save By array as CSV"]);
    window.fill("missing/arrays.csv");
    window.text(&["cannot write", "choose a writable folder"]);
    window.fill("stridescope-by-function.csv");
    window.text(&["exists; replace it"]);
    assert_eq!(std::fs::read_to_string(folder.join("stridescope-by-function.csv")).unwrap(), saved);
    window.click(&["Replace"]);
    assert!(
        std::fs::read_to_string(folder.join("stridescope-by-function.csv"))
            .unwrap()
            .starts_with("array,size")
    );
}
