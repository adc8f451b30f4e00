//! `stridescope run` beside Cachegrind with the same cache, as Markdown tables.
//!
//! `cargo bench --bench speed [-- [FOLDER] [NAME...]]`
//!
//! FOLDER holds the cases and their `expected.tsv`. The default is `samples/cases`. NAMEs choose among the cases,
//! `gzip`, `sqlite3`, `python3`, `lackey`, `window` and `growth`. `REPEATS` sets the runs of each tool.

// The tests use the rest of these modules.
#![expect(dead_code)]

#[path = "../tests/e2e/corpus.rs"]
mod corpus;
#[path = "support/mod.rs"]
mod cost;
#[path = "../tests/e2e/support.rs"]
mod support;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use corpus::{Case, cases_in};
use cost::{Cost, STRIDESCOPE, measure, median};
use support::{CACHE, DB, Folder, project_file};

const CACHEGRIND: [&str; 7] = [
    "valgrind",
    "--tool=cachegrind",
    "--cache-sim=yes",
    "--I1=32768,8,64",
    "--D1=49152,12,64",
    "--LL=1048576,16,64",
    "--cachegrind-out-file=cachegrind.out",
];
const DEFAULT_REPEATS: usize = 3;
/// Sizes of the matrix multiply: one that lackey can finish, and two that make 0.3 and 3 billion accesses.
const LACKEY_SIZE: &str = "96";
const GROWTH_SIZES: [&str; 2] = ["422", "909"];

const SQL: &str =
    "CREATE TABLE t AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 100000)
                   SELECT x, x * 7919 % 100003 AS y FROM c;
                   CREATE INDEX by_y ON t (y);
                   SELECT count(*) FROM t AS a JOIN t AS b ON a.x = b.y";
const PYTHON: &str = "n = 100
a = [[(i * j % 7) / 3 for j in range(n)] for i in range(n)]
b = [[sum(a[i][k] * a[k][j] for k in range(n)) for j in range(n)] for i in range(n)]
print(sum(map(sum, b)))";

struct Bench {
    scratch: Folder,
    names: Vec<String>,
    repeats: usize,
}

/// Wall seconds, CPU seconds and peak megabytes.
fn cell(costs: &[Cost]) -> String {
    let of = |part: fn(&Cost) -> f64| median(costs.iter().map(part));
    let (seconds, cpu_seconds) = (of(|cost| cost.seconds), of(|cost| cost.cpu_seconds));
    format!("{seconds:.2} / {cpu_seconds:.2} / {:.0}", of(|cost| cost.peak_bytes as f64 / 1e6))
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| wanted == name)
    }

    fn measure(&self, tool: &[&str], program: &[&str]) -> Result<Cost> {
        measure(&self.scratch.join("."), &[tool, program].concat())
    }

    fn run(&self, backend: &str, program: &[&str]) -> Result<Cost> {
        self.measure(&[STRIDESCOPE, "run", "--backend", backend, "--cache", CACHE, "--"], program)
    }

    /// Of the latest trace, in millions.
    fn accesses(&self) -> Result<f64> {
        let db = rusqlite::Connection::open(self.scratch.join(DB))?;
        Ok(db.query_row("SELECT sum(accesses) / 1e6 FROM processes", [], |row| row.get(0))?)
    }

    /// Prints one row and returns its ratio. The two take turns, so that a busy spell slows both.
    fn compare(&self, name: &str, program: &[&str], with_lackey: bool) -> Result<f64> {
        let [untraced, native] =
            [self.measure(&[], program)?, self.run("native", program)?].map(|it| cell(&[it]));
        let lackey = if with_lackey { cell(&[self.run("lackey", program)?]) } else { String::new() };
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..self.repeats {
            ours.push(self.run("probe", program)?);
            theirs.push(self.measure(&CACHEGRIND, program)?);
        }
        let ratio = median(ours.iter().zip(&theirs).map(|(ours, theirs)| ours.seconds / theirs.seconds));
        let (accesses, ours, theirs) = (self.accesses()?, cell(&ours), cell(&theirs));
        println!(
            "| {name} | {accesses:.0} | {untraced} | {theirs} | {lackey} | {ours} | {native} | {ratio:.2} |"
        );
        Ok(ratio)
    }

    fn compare_cases(&self, folder: &str) -> Result<Vec<f64>> {
        let compare = |case: &Case| {
            let name = case.name().split('.').next().filter(|name| self.wants(name))?;
            Some(self.compare(name, &[&case.build(&self.scratch, None, &[]), "before", &case.size], false))
        };
        cases_in(folder).iter().filter_map(compare).collect()
    }

    fn compare_system_programs(&self) -> Result<Vec<f64>> {
        let numbers: String =
            (0..300_000u64).map(|number| format!("{}\n", number * 7919 % 100_003)).collect();
        std::fs::write(self.scratch.join("numbers"), numbers)?;
        // The first python3 on the path may be a shell script.
        let programs = [
            ("gzip", ["gzip", "-c", "numbers"]),
            ("sqlite3", ["sqlite3", ":memory:", SQL]),
            ("python3", ["/usr/bin/python3", "-c", PYTHON]),
        ];
        let wanted = programs.iter().filter(|(name, _)| self.wants(name));
        wanted.map(|(name, program)| self.compare(name, program, false)).collect()
    }

    /// A short function after a long set-up, beside Valgrind with no tool.
    fn show_window(&self) -> Result<()> {
        let program = self.scratch.build("samples/long_setup.c", &[]);
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..self.repeats {
            ours.push(self.measure(
                &[STRIDESCOPE, "run", "--function", "solve", "--cache", CACHE, "--"],
                &[&program],
            )?);
            theirs.push(self.measure(&["valgrind", "--tool=none"], &[&program])?);
        }
        let ratio = |part: fn(&Cost) -> f64| median(ours.iter().zip(&theirs).map(|(a, b)| part(a) / part(b)));
        let (wall, cpu) = (ratio(|cost| cost.seconds), ratio(|cost| cost.cpu_seconds));
        println!("\n| Program | `valgrind --tool=none` | `run --function solve` | Ratio, wall / CPU |");
        println!("|---|--:|--:|--:|");
        println!("| long_setup | {} | {} | {wall:.2} / {cpu:.2} |", cell(&theirs), cell(&ours));
        Ok(())
    }

    fn show_growth(&self, matmul: &str) -> Result<()> {
        println!(
            "\n| matmul N fixed | Accesses (M) | `run` (s) | ns an access | Tracer's peak (MB) | File (MB) |"
        );
        println!("|--:|--:|--:|--:|--:|--:|");
        for size in GROWTH_SIZES {
            let Cost { seconds, own_peak_bytes, .. } = self.run("probe", &[matmul, size, "fixed"])?;
            let (accesses, file_bytes) = (self.accesses()?, self.scratch.join(DB).metadata()?.len());
            let (each, peak, file) =
                (1e3 * seconds / accesses, own_peak_bytes / 1_000_000, file_bytes as f64 / 1e6);
            println!("| {size} | {accesses:.0} | {seconds:.1} | {each:.1} | {peak} | {file:.1} |");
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
    bench.run("probe", &["true"])?;

    println!("Each cell is wall seconds / CPU seconds / peak MB.\n");
    println!(
        "| Program | Accesses (M) | Untraced | Cachegrind | lackey | probe | native | probe / Cachegrind |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let ratios = [bench.compare_cases(&folder.to_string_lossy())?, bench.compare_system_programs()?].concat();
    ensure!(
        !ratios.is_empty() || ["growth", "lackey", "window"].iter().any(|name| bench.wants(name)),
        "no case or folder is called {}",
        bench.names.join(" or ")
    );
    let matmul = bench.scratch.build("samples/matmul.c", &[]);
    if bench.wants("lackey") {
        bench.compare(&format!("matmul {LACKEY_SIZE}, not in the mean"), &[&matmul, LACKEY_SIZE], true)?;
    }
    if let Some(worst) = ratios.iter().copied().reduce(f64::max) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!("\nEach ratio is the median of {repeats}. Geometric mean {mean:.2}, worst {worst:.2}.");
    }
    if bench.wants("window") {
        bench.show_window()?;
    }
    if bench.wants("growth") {
        bench.show_growth(&matmul)?;
    }
    Ok(())
}
