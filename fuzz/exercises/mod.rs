//! What each fuzz target does with an input. A refusal is fine; a panic, a hang and a leftover file are finds.
//!
//! The end-to-end tests include this module, which keeps it linted and working.

mod edits;

use std::error::Error;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::OnceLock;

use stridescope_analyzer::profile::Profile;
use stridescope_analyzer::threads::Threads;
use stridescope_analyzer::{advice, clusters, compare};
use stridescope_lab::report::Report;
use stridescope_store::TraceFile;
use stridescope_tracer::import::ImportOptions;
use stridescope_viewer as viewer;

type Outcome = Result<(), Box<dyn Error>>;

const TRACES: [&[u8]; 5] = [
    include_bytes!("../../tests/fixtures/format-2.db"),
    include_bytes!("../../tests/fixtures/format-2-hardware.db"),
    include_bytes!("../../tests/fixtures/format-2-ranks.db"),
    include_bytes!("../../tests/fixtures/format-2-study.db"),
    include_bytes!("../../tests/fixtures/format-3.db"),
];

/// Does what each command that reads a trace does.
fn read_everything(path: &Path) -> Outcome {
    let file = TraceFile::open_any(path)?;
    let report = Report::of(&file)?;
    _ = (viewer::report::html(&file, &report), viewer::report::json(&file, &report));
    for format in viewer::export::format_names() {
        _ = viewer::export::export(&file, format, &mut std::io::sink());
    }
    if !file.has_trace()? {
        return Ok(());
    }
    let (facts, threads) = (file.facts(), Threads::of(&file)?);
    let (profile, advice) = (Profile::of(facts), advice::advise(facts));
    _ = (viewer::json::analysis(&file, &profile, &advice), viewer::threads::json(facts, &threads));
    _ = [
        viewer::summary::headline(&file, &profile),
        viewer::advice::findings(facts, &advice, viewer::advice::InFull::NotesToo),
        viewer::breakdown::text(facts, &advice, usize::MAX),
        viewer::threads::summary(facts, &threads),
        viewer::summary::worst_lines(facts, &profile, 6),
        viewer::timing::loops(facts, &advice, &profile, 6),
        viewer::ranks::tables(facts, 6),
        viewer::advice::curves(&advice),
    ];
    _ = viewer::clusters::text(facts, &clusters::find(&file, &clusters::Options::default())?);
    _ = viewer::compare::json(&compare::compare(&[&file, &file]), None);
    Ok(())
}

/// The input is another tool's file. Its length chooses the options.
pub fn import(input: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut options = ImportOptions::new(folder.path().join("input"), folder.path().join("trace.db"));
    options.cache = Some("L1=1K:2:64,L2=4K:4:64".parse()?);
    (options.every, options.is_full) = (NonZeroU64::new(input.len() as u64 % 3), input.len() % 2 == 1);
    std::fs::write(&options.input, input)?;
    let imported = stridescope_tracer::import::import(&options);
    let files = std::fs::read_dir(folder.path())?.count();
    assert_eq!(files, 1 + usize::from(imported.is_ok()), "only a whole trace may be left");
    imported?;
    let file = TraceFile::open_any(&options.output).expect("what was imported opens");
    file.for_each_row(0..file.row_count(), drop).expect("its rows can be read");
    Ok(())
}

/// Keeps a trace's nests and a few hundred of its rows, since the rest only makes each input slow.
fn shrunk(trace: &[u8], path: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    std::fs::write(path, trace)?;
    rusqlite::Connection::open(path)?.execute_batch(
        "CREATE TEMP TABLE kept AS SELECT * FROM samples WHERE rowid % (1 + (SELECT count(*) FROM samples) / 300) = 0;
         DELETE FROM samples;
         INSERT INTO samples SELECT * FROM kept;
         DELETE FROM sites WHERE module IN (SELECT id FROM modules WHERE is_loader) AND id NOT IN (SELECT site FROM kept);
         DELETE FROM site_misses WHERE site NOT IN (SELECT id FROM sites);
         DELETE FROM site_arrays WHERE site NOT IN (SELECT id FROM sites);
         VACUUM",
    )?;
    Ok(std::fs::read(path)?)
}

/// The first byte chooses a trace, and `damage` gets the rest.
fn read_damaged(
    input: &[u8],
    damage: impl FnOnce(&Path, &[u8]) -> Outcome,
    read: fn(&Path) -> Outcome,
) -> Outcome {
    static SHRUNK: [OnceLock<Vec<u8>>; TRACES.len()] = [const { OnceLock::new() }; _];
    let (choice, rest) = input.split_first().ok_or("no input")?;
    let (folder, choice) = (tempfile::tempdir()?, usize::from(*choice) % TRACES.len());
    let path = folder.path().join("trace.db");
    std::fs::write(
        &path,
        SHRUNK[choice].get_or_init(|| shrunk(TRACES[choice], &path).expect("a sound trace")),
    )?;
    damage(&path, rest)?;
    read(&path)
}

fn edit(path: &Path, tables: &str, all: &[u8]) -> Outcome {
    let db = rusqlite::Connection::open(path)?;
    db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    for edit in all.as_chunks().0 {
        // An edit that breaks a constraint is passed over.
        _ = edits::apply(&db, tables, *edit);
    }
    Ok(())
}

/// Every four bytes of input give a position in the file and the byte to put there.
pub fn database_bytes(input: &[u8]) -> Outcome {
    let patch = |path: &Path, patches: &[u8]| -> Outcome {
        let mut bytes = std::fs::read(path)?;
        for &[low, middle, high, byte] in patches.as_chunks().0 {
            let position = u32::from_le_bytes([low, middle, high, 0]) as usize % bytes.len();
            bytes[position] = byte;
        }
        Ok(std::fs::write(path, bytes)?)
    };
    read_damaged(input, patch, read_everything)
}

/// Every eight bytes of input change one value by SQL, so that the file stays a sound database.
pub fn database_values(input: &[u8]) -> Outcome {
    read_damaged(input, |path, all| edit(path, "*", all), read_everything)
}

/// The same, but only in the loops and shapes of the functions, and only for the advice.
pub fn database_nests(input: &[u8]) -> Outcome {
    let advise = |path: &Path| {
        advice::advise(TraceFile::open(path)?.facts());
        Ok(())
    };
    read_damaged(input, |path, all| edit(path, "functions", all), advise)
}

/// The input chooses a program, whose loops are followed and fitted.
#[cfg(fuzzing)]
pub fn control_flow(input: &[u8]) -> usize {
    stridescope_tracer::fuzzing::follow_random_flow(input)
}

/// The input is the words that one process's probe sends.
#[cfg(fuzzing)]
pub fn stream(input: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("trace.db");
    stridescope_tracer::fuzzing::read_stream(input, &path)?;
    Ok(TraceFile::open(&path).map(drop)?)
}

/// With the arguments `--record PROGRAM`, traces the program so that its stream is kept as a seed, and exits.
#[cfg(fuzzing)]
pub fn record_if_asked() {
    if std::env::args().nth(1).is_some_and(|first| first == "--record") {
        let mut options = stridescope_tracer::TraceOptions::new(std::env::args_os().skip(2).collect());
        options.backend = stridescope_tracer::Backend::Probe;
        stridescope_tracer::trace(&options, &mut |_| {}).expect("the probe works");
        std::fs::remove_file(&options.output).expect("the trace is there");
        std::process::exit(0);
    }
}
