//! Accuracy, time and memory of both clustering methods on planted traces, as Markdown tables.
//!
//! `cargo bench --bench clusters`

#[path = "../analyzer/tests/clusters/planted.rs"]
mod planted;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use stridescope_analyzer::clusters::{self, Method, Options};
use stridescope_store::facts::{Process, Row, Run, Site};
use stridescope_store::{Database, NewRow, Output, TraceFile};

use planted::{Planted, Trace};

const METHODS: [Method; 2] = [Method::Log, Method::Octree];
const SCORED_SEEDS: u64 = 100;
const SCORED_ROWS: u64 = 100_000;
/// The timed trace has the first seed with at least this many boxes, since more boxes take longer.
const TIMED_BOXES: usize = 45;
const TIMED_ROWS: [u64; 3] = [100_000, 1_000_000, 10_000_000];
const REPEATS: usize = 7;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    if let [_, flag, path, method] = &arguments[..]
        && flag == "--measure"
    {
        let method = METHODS.into_iter().find(|known| known.name() == method).context("unknown method")?;
        return measure(Path::new(path), method);
    }
    print_accuracy()?;
    println!();
    print_cost()
}

fn options_for(method: Method) -> Options {
    Options { method, ..Options::default() }
}

fn print_accuracy() -> Result<()> {
    let mut scores = METHODS.map(|_| Vec::new());
    for seed in 0..SCORED_SEEDS {
        let planted = Planted::new(seed, SCORED_ROWS);
        let Trace { facts, rows, .. } = &planted.trace;
        for (method, scores) in METHODS.into_iter().zip(&mut scores) {
            scores.push(planted.score(&clusters::cluster(facts, rows, &options_for(method))?));
        }
    }
    println!("| Method | Traces | Mean F1 | Worst F1 | Planted overlaps found |\n|---|--:|--:|--:|--:|");
    for (method, scores) in METHODS.into_iter().zip(scores) {
        println!(
            "| {} | {SCORED_SEEDS} | {:.3} | {:.3} | {} of {} |",
            method.name(),
            scores.iter().map(|score| score.f1).sum::<f64>() / scores.len() as f64,
            scores.iter().map(|score| score.f1).fold(1.0, f64::min),
            scores.iter().map(|score| score.found_overlaps).sum::<usize>(),
            scores.iter().map(|score| score.planted_overlaps).sum::<usize>(),
        );
    }
    Ok(())
}

fn print_cost() -> Result<()> {
    let seed = (0..).find(|seed| Planted::new(*seed, 0).boxes.len() >= TIMED_BOXES).context("no seed")?;
    println!(
        "| Rows | Method | Read and cluster | Cluster, 1 thread | Cluster, 2 threads | Speed-up | Bytes a row |"
    );
    println!("|--:|---|--:|--:|--:|--:|--:|");
    for rows in TIMED_ROWS {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("planted.db");
        store(&Planted::new(seed, rows).trace, &path)?;
        for method in METHODS {
            // In a process of its own, so that the peak memory is not the generator's.
            let mut child = Command::new(std::env::current_exe()?);
            child.arg("--measure").arg(&path).arg(method.name()).env("RAYON_NUM_THREADS", "2");
            print!("| {rows} | {} ", method.name());
            let output = child.output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            print!("{}", String::from_utf8_lossy(&output.stdout));
        }
    }
    Ok(())
}

/// Prints the measured cells of one line of the table. Each time is the best of its repeats.
fn measure(path: &Path, method: Method) -> Result<()> {
    let options = options_for(method);
    let find = || -> Result<f64> {
        let start = Instant::now();
        clusters::find(&TraceFile::open(path)?, &options)?;
        Ok(start.elapsed().as_secs_f64())
    };
    let mut whole = find()?;
    let peak_bytes = peak_resident_bytes()?;
    for _ in 1..REPEATS {
        whole = whole.min(find()?);
    }
    let file = TraceFile::open(path)?;
    let rows = clusters::load(&file)?;
    let pools = [1, 2].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build());
    let pools = pools.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut best = [f64::MAX; 2];
    for _ in 0..REPEATS {
        for (pool, best) in pools.iter().zip(&mut best) {
            let start = Instant::now();
            pool.install(|| clusters::cluster(file.facts(), &rows, &options))?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    let [one, two] = best;
    let bytes_per_row = peak_bytes / rows.len();
    println!("| {whole:.3} s | {one:.3} s | {two:.3} s | {:.2} | {bytes_per_row} |", one / two);
    Ok(())
}

fn peak_resident_bytes() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<usize>()? * 1024)
}

fn store(trace: &Trace, path: &Path) -> Result<()> {
    let mut db = Database::create(Output::claim(path)?)?;
    db.put_process(&Process { program: "planted".into(), threads: 1, ..Process::default() }, None, None)?;
    for (id, site) in (1..).zip(&trace.facts.sites) {
        db.put_site(id, &Site { instruction_address: site.instruction_address, ..Site::default() }, None)?;
    }
    let stored = |row: &Row| NewRow {
        time: row.time,
        address: row.data_address,
        site: row.site + 1,
        thread: 1,
        missed_levels: Some(0),
        ..NewRow::default()
    };
    db.append_rows(&trace.rows.iter().map(stored).collect::<Vec<_>>())?;
    Ok(db.commit(&Run::default())?)
}
