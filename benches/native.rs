//! The native source as Markdown tables: its time beside the untraced run's, the times that it finds beside
//! known ones, and its advice beside the probe's.
//!
//! `cargo bench --bench native [-- [overhead] [times] [agreement] [NAME...]]`. NAMEs choose among the samples.

// The tests use the rest of these modules.
#![expect(dead_code)]

#[path = "../tests/e2e/corpus.rs"]
mod corpus;
#[path = "support/mod.rs"]
mod cost;
#[path = "../tests/e2e/support.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use corpus::{Case, cases, list, top_finding};
use cost::median;
use support::{CACHE, Folder, line_of, succeed};

const PARTS: [&str; 3] = ["overhead", "times", "agreement"];
const SAMPLERS: [&str; 2] = ["perf", "ptrace"];
const IRREGULAR_KINDS: [&str; 4] = ["irregular", "prefetch", "allocation", "false-sharing"];
const REPEATS: usize = 7;
const MIN_SECONDS: f64 = 1.0;
/// Source, flags and a size to start from: bound by memory, by arithmetic, and with two threads.
const TIMED: [(&str, &[&str], f64); 3] = [
    ("samples/matmul.c", &["-O3", "-march=native"], 700.0),
    ("samples/mandelbrot.c", &[], 1500.0),
    ("samples/heat.c", &["-fopenmp"], 3000.0),
];

fn native(folder: &Folder, sampler: &str, verb: &str, program: &[&str]) -> Command {
    let mut command = folder.stridescope(&[verb, "--backend", "native", "--cache", CACHE, "--"]);
    command.args(program).env("STRIDESCOPE_SAMPLER", sampler);
    command
}

fn seconds(command: &mut Command) -> f64 {
    let started = Instant::now();
    succeed(command);
    started.elapsed().as_secs_f64()
}

/// The whole of `run` counts, with its analysis. Each traced run is set against the untraced ones on either side
/// of it, since the machine's own speed drifts.
fn overhead(samplers: &[&str]) {
    println!(
        "| Program | Untraced (s) | {} |\n|---|--:|{}",
        samplers.join(" | "),
        "--:|".repeat(samplers.len())
    );
    let mut worst: f64 = 0.0;
    for (source, flags, first_size) in TIMED {
        let folder = Folder::new();
        let program = folder.build(source, flags);
        let untraced = |size: &str| seconds(folder.command(&program).arg(size));
        let sizes = (0..).map(|step| format!("{:.0}", first_size * 1.15f64.powi(step)));
        let size = sizes.into_iter().find(|size| (0..2).all(|_| untraced(size) > 1.2 * MIN_SECONDS)).unwrap();
        let (mut alone, mut ratios) = (vec![untraced(&size)], vec![Vec::new(); samplers.len()]);
        for _ in 0..REPEATS {
            for (ratios, sampler) in ratios.iter_mut().zip(samplers) {
                let traced = seconds(&mut native(&folder, sampler, "run", &[&program, &size]));
                alone.push(untraced(&size));
                ratios.push(2.0 * traced / alone[alone.len() - 2..].iter().sum::<f64>());
            }
        }
        let (alone, ratios): (f64, Vec<f64>) = (median(alone), ratios.into_iter().map(median).collect());
        worst = ratios.iter().copied().fold(worst, f64::max);
        let ratios: Vec<String> = ratios.iter().map(|ratio| format!("{ratio:.2}x")).collect();
        println!("| {} {size} | {alone:.2} | {} |", &program[2..], ratios.join(" | "));
    }
    println!("\nThe worst is {worst:.2}x the untraced time.\n");
}

/// The program spends set amounts of CPU time.
fn times(samplers: &[&str]) {
    const SOURCE: &str = "tests/programs/timed.c";
    const SPINNERS: &str =
        "SELECT sum(nanoseconds) / 1e9 FROM code_times JOIN locations ON locations.id = location
                            WHERE function = 'spin' GROUP BY process, thread";
    let folder = Folder::new();
    let program = folder.build(SOURCE, &[]);
    println!("| Sampler | Code | Spent (s) | Found (s) |\n|---|---|--:|--:|");
    for sampler in samplers {
        let row =
            |code: &str, spent: f64, found: f64| println!("| {sampler} | {code} | {spent:.2} | {found:.2} |");
        for (mode, mark, spent) in
            [("split", "SPIN", 0.45), ("split", "CHASE", 0.15), ("columns", "COLUMNS", 0.3)]
        {
            succeed(&mut native(&folder, sampler, "trace", &[&program, mode]));
            let found =
                line_of(&folder.json("analyze", &[]), SOURCE, &format!("// {mark}"))["seconds"].as_f64();
            row(&mark.to_lowercase(), spent, found.unwrap());
        }
        succeed(&mut native(&folder, sampler, "trace", &[&program, "family"]));
        folder.column(SPINNERS).into_iter().for_each(|found| row("one of four threads", 0.15, found));
    }
    println!();
}

/// The top finding's kind and line.
fn advice(analysis: &Value) -> String {
    let blocked = if list(analysis, "findings").is_empty() { "none" } else { "blocked" };
    top_finding(analysis)
        .map_or(blocked.into(), |top| format!("{} at {}", top["kind"].as_str().unwrap(), top["loop"]["line"]))
}

fn agreement(cases: &[Case], sampler: &str) {
    println!(
        "| Sample | Expected | Probe's advice | Native's advice | Native's legality |\n|---|---|---|---|---|"
    );
    let (mut agreed, mut regular, mut cleared, mut alarms) = (0, 0, 0, 0);
    for case in cases.iter().filter(|case| !IRREGULAR_KINDS.contains(&&*case.kind)) {
        let folder = Folder::new();
        let program = case.build(&folder, None, &[]);
        let probed = advice(&case.analyze(&folder, &program));
        let [sampled, twin] = ["before", "after"].map(|mode| {
            succeed(&mut native(&folder, sampler, "trace", &[&program, mode, &case.size]));
            folder.json("analyze", &[])
        });
        if !["none", "blocked"].contains(&&*probed) {
            (agreed, regular) = (agreed + usize::from(advice(&sampled) == probed), regular + 1);
        }
        cleared += usize::from(case.fault(&sampled).is_some_and(|fault| fault.contains("illegal")));
        // A trap's twin is no fix, and may keep its problem.
        let is_alarm = case.kind != "trap" && advice(&twin) != "none";
        alarms += usize::from(is_alarm);
        alarms += usize::from(case.kind == "clean" && advice(&sampled) != "none");
        let legality = top_finding(&sampled).and_then(|top| top["legality"].as_str()).unwrap_or("");
        let on_twin = if is_alarm { format!(" **twin: {}**", advice(&twin)) } else { String::new() };
        println!(
            "| {} | {} | {probed} | {}{on_twin} | {legality} |",
            case.name(),
            case.kind,
            advice(&sampled)
        );
    }
    println!(
        "\nWith {sampler}, the top finding is the probe's on {agreed} of the {regular} samples that have one."
    );
    println!("Traps cleared: {cleared}. Findings on healthy programs and fixed twins: {alarms}.");
}

fn main() {
    // Cargo adds `--bench`.
    let arguments = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let (parts, names): (Vec<String>, Vec<String>) = arguments.partition(|word| PARTS.contains(&&**word));
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let works = |sampler: &&str| {
        native(&Folder::new(), sampler, "trace", &["true"]).output().unwrap().status.success()
    };
    let samplers: Vec<&str> = SAMPLERS.into_iter().filter(works).collect();
    assert!(!samplers.is_empty(), "the native source does not work here; `stridescope doctor` says why");
    if wants("overhead") && names.is_empty() {
        overhead(&samplers);
    }
    if wants("times") && names.is_empty() {
        times(&samplers);
    }
    if wants("agreement") {
        let mut cases = cases();
        cases.retain(|case| {
            names.is_empty() || names.iter().any(|name| case.name().split('.').next() == Some(name))
        });
        assert!(!cases.is_empty(), "no sample is called {}", names.join(" or "));
        agreement(&cases, samplers[0]);
    }
}
