//! A full study of each ready configuration in `samples/`, as a Markdown table.
//!
//! `cargo bench --bench study [-- NAME...]`
//!
//! It fails if a study takes three minutes, if a section fails, or if a study's own cost grows faster than its
//! number of runs. The pages are left in `target/tmp`.

// The tests use the rest of this module.
#![expect(dead_code)]

#[path = "../tests/e2e/support.rs"]
mod support;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use support::{DB, Folder, project_file, succeed};

const SAMPLES: [&str; 3] = ["matmul", "heat", "mandelbrot"];
const LIMIT_SECONDS: f64 = 180.0;
const MAX_GROWTH: f64 = 20.0;

/// Prints the sample's row, and returns what is wrong with its study.
fn measure(name: &str) -> Result<Vec<String>> {
    let folder = Folder::new();
    for file in ["c", "toml"].map(|ending| format!("{name}.{ending}")) {
        std::fs::copy(project_file("samples").join(&file), folder.join(&file))?;
    }
    let started = Instant::now();
    let mut study = folder.stridescope(&["study", "-c", &format!("{name}.toml")]);
    succeed(study.env_remove("OMP_NUM_THREADS").env_remove("OMP_WAIT_POLICY"));
    let (seconds, started) = (started.elapsed().as_secs_f64(), Instant::now());
    let page = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.html"));
    succeed(folder.stridescope(&["report", DB, "-o"]).arg(&page));
    let report_seconds = started.elapsed().as_secs_f64();

    let report = folder.json("report", &[]);
    let sections = report["sections"].as_object().context("the report has no sections")?;
    let with = |status: &'static str| {
        sections.iter().filter(move |(name, section)| *name != "trend" && section["status"] == status)
    };
    let figure = |value: &Value| value.as_f64().map_or("-".into(), |value| format!("{value:.2}"));
    let commands = sections.values().flat_map(|section| section["commands"].as_array()).flatten();
    println!(
        "| {name} | {seconds:.0} s | {} | {} of {} | {} | {} | {} | {report_seconds:.1} s | {} KiB |",
        commands.filter(|command| command["purpose"] == "timed").count(),
        with("ok").count(),
        sections.len() - 1,
        figure(&sections["sizes"]["exponent"]),
        figure(&sections["threads"]["parallel_fraction"]),
        sections["memory"]["findings"][0]["kind"].as_str().unwrap_or("none"),
        page.metadata()?.len() >> 10,
    );
    let slow = (seconds >= LIMIT_SECONDS).then(|| format!("{name} took {seconds:.0} s"));
    Ok(with("failed")
        .map(|(section, result)| format!("{name}, {section}: {}", result["reason"]))
        .chain(slow)
        .collect())
}

/// How many times as long a study of a trivial program takes with ten times the sizes.
fn growth_of_own_cost() -> Result<f64> {
    let seconds = |count: u32| -> Result<f64> {
        let (folder, sizes) = (Folder::new(), Vec::from_iter(1..=count));
        std::fs::write(
            folder.join("stridescope.toml"),
            format!("run = 'true {{size}}'\nsizes = {sizes:?}\nrepeats = 2"),
        )?;
        let started = Instant::now();
        succeed(&mut folder.stridescope(&["study", "--only", "sizes"]));
        Ok(started.elapsed().as_secs_f64())
    };
    Ok(seconds(400)? / seconds(40)?)
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!(
        "| Sample | Study | Timed runs | Sections ok | Exponent | Parallel fraction | First finding | Report | Page |"
    );
    println!("|---|--:|--:|--:|--:|--:|---|--:|--:|");
    let mut faults = Vec::new();
    for name in
        SAMPLES.into_iter().filter(|name| names.is_empty() || names.iter().any(|wanted| wanted == name))
    {
        faults.extend(measure(name)?);
    }
    let growth = growth_of_own_cost()?;
    println!("\nTen times the sizes take {growth:.1} times as long.");
    faults.extend((growth >= MAX_GROWTH).then(|| "a study's own cost grows faster than its runs".into()));
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
