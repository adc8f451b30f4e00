//! `stridescope run` against Cachegrind with the same cache, as Markdown tables.
//!
//! `cargo bench --bench speed [-- [FOLDER] [NAME...]]`
//!
//! FOLDER holds the cases and their `expected.tsv`. The default is `samples/cases`. NAMEs
//! choose among the cases, `gzip`, `sqlite3`, `perl` and `growth`. `REPEATS` sets the runs of each tool.

// The tests use the rest of these modules.
#![expect(dead_code)]

#[path = "../tests/e2e/corpus.rs"]
mod corpus;
#[path = "../tests/e2e/support.rs"]
mod support;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use corpus::{Case, cases_in};
use support::{CACHE, Folder, project_file};

const CACHEGRIND: [&str; 6] = [
    "--tool=cachegrind",
    "--cache-sim=yes",
    "--I1=32768,8,64",
    "--D1=49152,12,64",
    "--LL=1048576,16,64",
    "--cachegrind-out-file=cachegrind.out",
];
const STRIDESCOPE: &str = env!("CARGO_BIN_EXE_stridescope");
const DEFAULT_REPEATS: usize = 3;
/// Sizes of the matrix multiply. The rows reach their bound at about 10^9 accesses, so the last two are past it.
const GROWTH_SIZES: [u32; 4] = [180, 380, 780, 1000];

const SQL: &str =
    "CREATE TABLE t AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 100000)
                   SELECT x, x * 7919 % 100003 AS y FROM c;
                   CREATE INDEX by_y ON t (y);
                   SELECT count(*) FROM t AS a JOIN t AS b ON a.x = b.y";
const PERL: &str = "$h{$_ * 7919 % 100003} .= $_ for 1..200000; print length join ',', sort keys %h";

struct Bench {
    scratch: Folder,
    names: Vec<String>,
    repeats: usize,
}

struct Measured {
    seconds: f64,
    peak_bytes: u64,
}

/// The process's own high-water mark. `getrusage` would mix in its children, and so the traced program.
fn peak_bytes_of(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024 * line.split_whitespace().next()?.parse::<u64>().ok()?)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn megabytes(bytes: u64) -> u64 {
    bytes.div_ceil(1_000_000)
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| wanted == name)
    }

    fn measure(&self, command: &mut Command) -> Result<Measured> {
        let log = self.scratch.join("stderr");
        command
            .current_dir(self.scratch.join("."))
            .env("OMP_NUM_THREADS", "2")
            .env("OMP_WAIT_POLICY", "passive");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(std::fs::File::create(&log)?);
        let (started, mut peak_bytes) = (Instant::now(), 0);
        let mut child = command.spawn().with_context(|| format!("{command:?}; tests/run.sh installs it"))?;
        loop {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "{command:?}: {status}\n{}", std::fs::read_to_string(log)?);
                return Ok(Measured { seconds: started.elapsed().as_secs_f64(), peak_bytes });
            }
            peak_bytes = peak_bytes_of(child.id()).unwrap_or(peak_bytes);
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn stridescope(&self, program: &[&str]) -> Result<Measured> {
        self.measure(
            Command::new(STRIDESCOPE).args(["run", "--backend=probe", "--cache", CACHE, "--"]).args(program),
        )
    }

    /// Of the latest trace, in millions.
    fn accesses(&self) -> Result<f64> {
        let db = rusqlite::Connection::open(self.scratch.join("stridescope.db"))?;
        Ok(db.query_row("SELECT sum(accesses) / 1e6 FROM processes", [], |row| row.get(0))?)
    }

    /// Prints one row and returns its ratio. The tools take turns, so that a busy spell slows both.
    fn compare(&self, name: &str, program: &[&str]) -> Result<f64> {
        let (mut ours, mut theirs, mut peak_bytes) = (Vec::new(), Vec::new(), 0);
        for _ in 0..self.repeats {
            let run = self.stridescope(program)?;
            peak_bytes = run.peak_bytes.max(peak_bytes);
            ours.push(run.seconds);
            theirs.push(self.measure(Command::new("valgrind").args(CACHEGRIND).args(program))?.seconds);
        }
        let (ours, theirs, accesses) = (median(ours), median(theirs), self.accesses()?);
        let (ratio, peak) = (ours / theirs, megabytes(peak_bytes));
        println!("| {name} | {accesses:.0} | {ours:.2} | {theirs:.2} | {ratio:.2} | {peak} |");
        Ok(ratio)
    }

    fn compare_cases(&self, folder: &str) -> Result<Vec<f64>> {
        let compare = |case: &Case| {
            let name = case.name().split('.').next().filter(|name| self.wants(name))?;
            Some(self.compare(name, &[&case.build(&self.scratch, None, &[]), "before", &case.size]))
        };
        cases_in(folder).iter().filter_map(compare).collect()
    }

    fn compare_system_programs(&self) -> Result<Vec<f64>> {
        let numbers: String =
            (0..300_000u64).map(|number| format!("{}\n", number * 7919 % 100_003)).collect();
        std::fs::write(self.scratch.join("numbers"), numbers)?;
        let programs = [["gzip", "-c", "numbers"], ["sqlite3", ":memory:", SQL], ["perl", "-e", PERL]];
        let wanted = programs.iter().filter(|program| self.wants(program[0]));
        wanted.map(|program| self.compare(program[0], program)).collect()
    }

    fn show_growth(&self) -> Result<()> {
        let program = self.scratch.build("samples/matmul.c", &[]);
        println!("\n| matmul N fixed | Accesses (M) | Tracer's peak (MB) |\n|--:|--:|--:|");
        for size in GROWTH_SIZES {
            let run = self.stridescope(&[&program, &size.to_string(), "fixed"])?;
            println!("| {size} | {:.0} | {} |", self.accesses()?, megabytes(run.peak_bytes));
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let arguments = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let (folders, names): (Vec<_>, Vec<_>) = arguments.partition(|word| Path::new(word).is_dir());
    let folder = std::fs::canonicalize(folders.first().map_or(project_file("samples/cases"), Into::into))?;
    let repeats = std::env::var("REPEATS").map_or(Ok(DEFAULT_REPEATS), |text| text.parse());
    let repeats =
        repeats.ok().filter(|repeats| *repeats > 0).context("REPEATS must be a number from 1 up")?;
    let bench = Bench { scratch: Folder::new(), names, repeats };
    // The first use compiles the probe.
    bench.stridescope(&["true"])?;

    println!("| Program | Accesses (M) | `run` (s) | Cachegrind (s) | Ratio | Tracer's peak (MB) |");
    println!("|---|--:|--:|--:|--:|--:|");
    let ratios = [bench.compare_cases(&folder.to_string_lossy())?, bench.compare_system_programs()?].concat();
    ensure!(
        !ratios.is_empty() || bench.wants("growth"),
        "no case or folder is called {}",
        bench.names.join(" or ")
    );
    if let Some(worst) = ratios.iter().copied().reduce(f64::max) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("\nWall time, median of {repeats}. Ratio: geometric mean {mean:.2}, worst {worst:.2}.");
    }
    if bench.wants("growth") {
        bench.show_growth()?;
    }
    Ok(())
}
