//! `fix` on every sample with a known answer, as Markdown: whether it is patched, and how the patched kernel compares with
//! the twin that was made by hand. `cargo bench --bench fix [-- FOLDER [NAME...]]`.

// The tests use the rest of these modules.
#![expect(dead_code)]

mod copies;
#[path = "../tests/e2e/corpus.rs"]
mod corpus;
#[path = "../tests/e2e/support.rs"]
mod support;

use std::time::Instant;

use copies::Copy;
use corpus::{Case, cases, cases_in, list};
use support::{json_of, succeed, text};

const REPEATS: usize = 5;
const LOOP_KINDS: [&str; 4] = ["interchange", "tile", "fuse", "distribute"];
const HARMLESS_KINDS: [&str; 3] = ["trap", "clean", "mirage"];
/// The share of its twin's gain that a patch must reach.
const GOAL: f64 = 0.8;

struct Score {
    is_patched: bool,
    reaches_twin: bool,
    does_harm: bool,
    seconds: f64,
}

fn score(case: &Case) -> Score {
    let copy = Copy::of(case);
    let folder = &copy.folder;
    let started = Instant::now();
    let result = json_of(&mut folder.stridescope(&[
        "fix",
        "--build",
        &copy.build("{exe}"),
        "--run",
        &format!("{{exe}} before {}", case.size),
    ]));
    let (seconds, is_patched) = (started.elapsed().as_secs_f64(), !result["patch"].is_null());
    let with =
        |status: &'static str| list(&result, "changes").iter().filter(move |own| own["status"] == status);
    let faults = with("differs")
        .chain(with("failed"))
        .map(|own| format!(" **{}: {}**", own["status"], own["reason"]))
        .collect::<String>();
    if !is_patched {
        let reason =
            list(&result, "changes").first().map_or("nothing to try", |own| own["reason"].as_str().unwrap());
        println!("| {} | {} | none: {reason}{faults} | | | {seconds:.0} |", case.name(), case.kind);
        return Score { is_patched, reaches_twin: false, does_harm: false, seconds };
    }
    copy.run(&format!("{} && patch -p1 < stridescope.patch && {}", copy.build("old"), copy.build("new")));
    let (mut best, mut outputs) = ([f64::MAX; 3], [const { Vec::new() }; 3]);
    for (number, (program, mode)) in [("./old", "before"), ("./new", "before"), ("./old", "after")]
        .into_iter()
        .enumerate()
        .cycle()
        .take(3 * REPEATS)
    {
        let output = succeed(folder.command(program).args([mode, &case.size]));
        best[number] =
            best[number].min(text(&output.stderr).split_whitespace().last().unwrap().parse().unwrap());
        outputs[number] = output.stdout;
    }
    let [gain, twin] = [best[0] / best[1], best[0] / best[2]];
    let is_same = outputs[0] == outputs[1] || with("kept").any(|own| own["changes_rounding"] == true);
    let kinds = with("kept").map(|own| own["kind"].as_str().unwrap()).collect::<Vec<_>>().join(", ");
    println!("| {} | {} | {kinds}{faults} | {gain:.1} | {twin:.1} | {seconds:.0} |", case.name(), case.kind);
    Score { is_patched, reaches_twin: gain >= GOAL * twin, does_harm: !is_same || gain < 1.0, seconds }
}

fn main() {
    // Cargo adds `--bench`.
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let mut all = arguments
        .first()
        .map_or_else(|| cases_in("samples/unseen").into_iter().chain(cases()).collect(), |own| cases_in(own));
    all.retain(|own: &Case| {
        arguments.len() < 2 || arguments[1..].iter().any(|name| own.name().starts_with(name))
    });
    println!("| Program | Known fix | Patch | Its gain | The twin's | Seconds |\n|---|---|---|--:|--:|--:|");
    let [loops, others] = [&LOOP_KINDS[..], &HARMLESS_KINDS]
        .map(|kinds| Vec::from_iter(all.iter().filter(|own| kinds.contains(&&*own.kind)).map(score)));
    let count = |all: &[Score], is: fn(&Score) -> bool| all.iter().filter(|own| is(own)).count();
    println!(
        "\n{} of {} programs with a loop fix are patched, and {} reach {:.0}% of their twin's gain. Of {} traps and healthy programs, {} are patched.",
        count(&loops, |own| own.is_patched),
        loops.len(),
        count(&loops, |own| own.reaches_twin),
        100.0 * GOAL,
        others.len(),
        count(&others, |own| own.is_patched)
    );
    let (harmful, slowest) = (
        count(&loops, |own| own.does_harm) + count(&others, |own| own.does_harm),
        loops.iter().chain(&others).map(|own| own.seconds).fold(0.0, f64::max),
    );
    println!("{harmful} patches differ or are slower. `fix` took at most {slowest:.0} s.");
}
