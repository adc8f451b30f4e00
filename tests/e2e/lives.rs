//! The program `tests/programs/lives.c`, which several topics share.

use crate::support::{Folder, marked_line};

const SOURCE: &str = "tests/programs/lives.c";
pub const PROGRAM: &str = "./lives";
/// The accesses of one call of `work`.
pub const N: i64 = 1000;

/// Static, since lackey is slow to get through the loader.
pub fn built() -> Folder {
    let folder = Folder::new();
    folder.build(SOURCE, &["-static"]);
    folder
}

/// The SQL condition for a site on the line that holds `mark`.
pub fn on_line(mark: &str) -> String {
    let line = marked_line(SOURCE, mark);
    format!("location IN (SELECT id FROM locations WHERE file LIKE '%/lives.c' AND line = {line})")
}

/// How often each process that called `work` did so.
pub fn calls_of_work(folder: &Folder) -> Vec<i64> {
    let sql = format!("SELECT sum(accesses) FROM sites WHERE {} GROUP BY process", on_line("// WORK"));
    let accesses: Vec<i64> = folder.column(&sql);
    assert!(accesses.iter().all(|count| count % N == 0), "{accesses:?}");
    accesses.iter().map(|count| count / N).collect()
}
