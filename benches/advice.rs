//! The advice on every sample with a known answer, as Markdown: whether it is right, its predicted gain
//! beside the gains measured natively of its twin and of its own patch, and its predicted misses beside the fixed twin's.
//!
//! `cargo bench --bench advice [-- FOLDER | -- COMPILER LEVEL]`. The unseen programs come first, then those that the
//! rules were developed with. With `gcc -O3` or `clang -O2`, only the verdicts on the latter are given.

// The tests use the rest of these modules.
#![expect(dead_code)]

mod copies;
#[path = "../tests/e2e/corpus.rs"]
mod corpus;
#[path = "../tests/e2e/support.rs"]
mod support;

use std::time::Instant;

use copies::Copy;
use corpus::{Case, cases, cases_in, list, miss_ratios, top_finding};
use support::{Folder, succeed, text};

/// Where memory is shared with other machines, the best of fewer runs still varies by tens of percent.
const REPEATS: usize = 7;
/// Their twins are no fix, or a small one.
const UNTIMED_KINDS: [&str; 5] = ["trap", "clean", "hoist", "unswitch", "unroll"];

/// Silence is right where the twin gains less on this machine.
const MIN_GAIN: f64 = 1.2;

/// With this machine's own caches and prices, as a user gets it.
fn traced(folder: &Folder, arguments: &[&str]) -> serde_json::Value {
    succeed(folder.stridescope(&["trace"]).args(arguments));
    let analysis = folder.json("analyze", &[]);
    assert!(analysis["machine"]["prices"].is_object(), "the machine is too busy to measure; run this alone");
    analysis
}

/// Of two programs with their modes. They take turns, and each one's best time counts.
fn measured_gain(case: &Case, folder: &Folder, [old, new]: [[&str; 2]; 2]) -> f64 {
    let seconds = |[program, mode]: [&str; 2]| {
        let log = text(&succeed(folder.command(program).args([mode, &case.size])).stderr);
        log.split_whitespace()
            .last()
            .and_then(|seconds| seconds.parse::<f64>().ok())
            .expect("the kernel's time")
    };
    let best = |(before, after): (f64, f64), _| (before.min(seconds(old)), after.min(seconds(new)));
    let (before, after) = (0..REPEATS).fold((f64::MAX, f64::MAX), best);
    before / after
}

/// Of the patch that makes all its cleared findings' changes, if there is one. NaN if it does not build.
fn patched_gain(case: &Case) -> Option<f64> {
    let copy = Copy::of(case);
    copy.run(&copy.build("old"));
    traced(&copy.folder, &["--", "./old", "before", &case.size]);
    let patch = succeed(&mut copy.folder.stridescope(&["analyze", "--diff"])).stdout;
    (!patch.is_empty()).then_some(())?;
    std::fs::write(copy.folder.join("patch"), patch).unwrap();
    copy.run(&format!("patch -p1 < patch && ({} || true)", copy.build("new")));
    Some(match copy.folder.join("new").exists() {
        true => measured_gain(case, &copy.folder, [["./old", "before"], ["./new", "before"]]),
        false => f64::NAN,
    })
}

/// The twin's gain says nothing of another change, so the plan of its kind stands in if that was priced too.
fn like_twin<'a>(case: &Case, top: &'a serde_json::Value) -> &'a serde_json::Value {
    [top].into_iter().chain(list(top, "alternatives")).find(|own| own["kind"] == case.kind).unwrap_or(top)
}

fn score_build(family: &str, level: &str) {
    let (mut right, mut all) = (0, 0);
    for case in cases() {
        let compiler = match (family, case.name().rsplit('.').next()) {
            ("clang", Some("c")) => "clang",
            ("clang", Some("cpp")) => "clang++",
            ("gcc", Some("c")) => "gcc",
            ("gcc", Some("cpp")) => "g++",
            ("gcc", Some("f90")) => "gfortran",
            _ => continue,
        };
        let folder = Folder::new();
        let fault = case.fault(&case.analyze(&folder, &case.build(&folder, Some(compiler), &[level])));
        fault.iter().for_each(|fault| println!("{}: {fault}", case.name()));
        (right, all) = (right + usize::from(fault.is_none()), all + 1);
    }
    println!("{family} {level}: {right} of {all} right.");
}

fn score(cases: &[Case]) {
    succeed(&mut Folder::new().stridescope(&["doctor"]));
    println!(
        "| Program | Advice | Predicted gain | Measured gain | Within 1.5x | Its patch | L1 misses | L2 misses |\n|---|---|--:|--:|---|--:|--:|--:|"
    );
    let (mut right, mut close, mut timed, mut slowest) = (0, 0, 0, 0.0f64);
    let mut patches = Vec::new();
    for case in cases {
        let folder = Folder::new();
        let program = case.build(&folder, None, &[]);
        let analysis = traced(&folder, &["--", &program, "before", &case.size]);
        let started = Instant::now();
        folder.json("analyze", &[]);
        slowest = slowest.max(started.elapsed().as_secs_f64());
        let fault = case.fault(&analysis);
        if UNTIMED_KINDS.contains(&case.kind.as_str()) && fault.is_none() {
            right += 1;
            continue;
        }
        let (top, measured) = (
            top_finding(&analysis),
            measured_gain(case, &folder, [[&program, "before"], [&program, "after"]]),
        );
        let fault = fault.filter(|_| top.is_some() || measured >= MIN_GAIN);
        right += usize::from(fault.is_none());
        let advice =
            fault.unwrap_or_else(|| top.and_then(|top| top["kind"].as_str()).unwrap_or("none").into());
        let predicted = top.and_then(|top| like_twin(case, top)["predicted_speedup"].as_f64()).unwrap_or(1.0);
        let is_close = (1.0 / 1.5..=1.5).contains(&(predicted / measured));
        (close, timed) = (close + usize::from(is_close), timed + 1);
        let ratios = top.map(|top| {
            miss_ratios(
                top,
                like_twin(case, top),
                &traced(&folder, &["--function", "*after*", "--", &program, "after", &case.size]),
            )
            .map(|ratio| format!("{ratio:.2}"))
        });
        let (misses, verdict) = (
            ratios.map_or("- | -".into(), |ratios| ratios.join(" | ")),
            if is_close { "yes" } else { "**no**" },
        );
        let patched = patched_gain(case);
        patches.extend(patched);
        let patched = patched.map_or("-".into(), |gain| format!("{gain:.1}").replace("NaN", "**no build**"));
        println!(
            "| {} | {advice} | {predicted:.1} | {measured:.1} | {verdict} | {patched} | {misses} |",
            case.name()
        );
    }
    println!(
        "\n{right} of {} programs advised rightly; {close} of {timed} gains within 1.5x; {} of {} patches are slower and {} do not build; `analyze` took at most {slowest:.2} s.\n",
        cases.len(),
        patches.iter().filter(|gain| **gain < 1.0).count(),
        patches.len(),
        patches.iter().filter(|gain| gain.is_nan()).count()
    );
}

fn main() {
    // Cargo adds `--bench`.
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match &arguments[..] {
        [family, level] => score_build(family, level),
        [folder] => score(&cases_in(folder)),
        _ => [cases_in("samples/unseen"), cases()].iter().for_each(|cases| score(cases)),
    }
}
