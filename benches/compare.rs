//! `stridescope compare` on two large traces, beside `analyze` on one of them, as a Markdown table.
//!
//! `cargo bench --bench compare [-- NAME...]`
//!
//! NAMEs choose among `cc1` and `python3`. Each pair is one real program at work on two different inputs.

use std::path::Path;

use anyhow::{Context, Result, bail};
use stridescope_analyzer::spread::Spread;
use stridescope_lab::experiment::{Job, Outcome, Repeats, interleave};
use stridescope_store::TraceFile;

const CACHE: &str = "L1=48K:12:64,L2=1M:16:64";
const STRIDESCOPE: &str = env!("CARGO_BIN_EXE_stridescope");
const TARGET_SECONDS: f64 = 5.0;
const PYTHON: &str = "import json, re, sys
words = {str(i * 7919 % 100003): [i, i / 3] for i in range(int(sys.argv[1]))}
print(len(re.findall('[0-9]+', json.dumps(sorted(words.items())))))";

fn job(folder: &Path, words: &[&str]) -> Job {
    let mut job = Job::new(words.iter().copied());
    job.folder = Some(folder.into());
    job
}

fn succeeded(outcome: &Outcome) -> Result<&Outcome> {
    match outcome.failure() {
        Some(failure) => bail!("{failure}; tests/run.sh installs what is needed\n{}", outcome.log()),
        None => Ok(outcome),
    }
}

fn measure(folder: &Path, name: &str, programs: [Vec<&str>; 2]) -> Result<()> {
    let (mut accesses, mut sites) = (Vec::new(), Vec::new());
    for (db, program) in ["a.db", "b.db"].into_iter().zip(programs) {
        succeeded(
            &job(folder, &program).under([STRIDESCOPE, "trace", "--cache", CACHE, "-o", db, "--"]).run()?,
        )?;
        let file = TraceFile::open(&folder.join(db))?;
        accesses.push(format!(
            "{} M",
            file.facts().sites.iter().map(|site| site.accesses).sum::<u64>() / 1_000_000
        ));
        sites.push(format!("{} K", file.facts().sites.len() / 1000));
    }
    let jobs = [
        &["compare", "a.db", "b.db"][..],
        &["compare", "a.db", "b.db", "--json"],
        &["analyze", "b.db", "--json"],
    ]
    .map(|words| job(folder, words).under([STRIDESCOPE]));
    let all = interleave(&jobs, Repeats { warm_ups: 0, timed: 3 }, &mut |_, _| {})?;
    let mut seconds = Vec::new();
    for series in &all {
        series.failed.as_ref().map(succeeded).transpose()?;
        seconds.push(Spread::of(&series.wall_seconds()).context("nothing ran")?.median);
    }
    println!(
        "| {name} | {} | {} | {:.2} s | {:.2} s | {:.2} s | {} MB | {:.2} s | {} |",
        accesses.join(", "),
        sites.join(", "),
        seconds[0],
        all[0].runs[0].cpu_seconds,
        seconds[1],
        all[0].runs[0].peak_bytes / 1_000_000,
        seconds[2],
        if seconds[0].max(seconds[1]) < TARGET_SECONDS { "met" } else { "missed" },
    );
    Ok(())
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    println!(
        "| Program | Accesses | Sites | `compare` | Its CPU time | With `--json` | Peak memory | `analyze` of one | Under 5 s |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|---|");
    if wants("cc1") {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/heat.c");
        succeeded(&job(folder, &["gcc", "-E", source, "-o", "heat.i"]).run()?)?;
        let cc1 = succeeded(&job(folder, &["gcc", "-print-prog-name=cc1"]).run()?)?.stdout.text();
        measure(
            folder,
            "cc1",
            ["-O2", "-O3"].map(|level| vec![cc1.trim(), "-quiet", level, "heat.i", "-o", "heat.s"]),
        )?;
    }
    if wants("python3") {
        // The name on the PATH may be a wrapper script.
        let ask = job(folder, &["python3", "-c", "import sys; print(sys.executable)"]).run()?;
        let python = succeeded(&ask)?.stdout.text();
        measure(folder, "python3", ["8000", "10000"].map(|size| vec![python.trim(), "-c", PYTHON, size]))?;
    }
    Ok(())
}
