//! The few things to do first.

use serde_json::{Value, json};
use stridescope_analyzer::advice::Legality;
use stridescope_analyzer::outputs::Agreement;
use stridescope_lab::report::summary::{Action, Summary};
use stridescope_lab::sections::stability::Verdict;
use stridescope_store::study::Point;

use super::{Context, Words};
use crate::advice::{gain, short_place};
use crate::agreement;
use crate::document::{Block, Tone};
use crate::units::{bytes, shortened};
use crate::wording::{capitalised, code, counted, figure, listed, place, properties, rough_share, time};

/// For a program that prints nothing to compare.
fn proviso<'a>(mut agreements: impl Iterator<Item = &'a Agreement>) -> &'static str {
    if agreements.any(|each| *each == Agreement::Unchecked) {
        ", if you find that the results stay the same"
    } else {
        ""
    }
}

/// The section to read, what to do, and why.
fn advice(context: Context, action: &Action) -> Option<(&'static str, String, String)> {
    let report = context.report;
    Some(match action {
        Action::WrongResults { section, points, reference, difference } => {
            let name = |point: &Point| match point.flags.as_deref().map(str::trim) {
                Some("") => "no flags".into(),
                Some(flags) => code(flags, 70),
                None => point.to_string(),
            };
            let quoted = |text: &Option<String>| match text.as_deref().map(str::trim) {
                None | Some("") => "nothing".into(),
                Some(text) => code(&shortened(text, 80), 80),
            };
            (
                section,
                format!(
                    "find out why the results with {} differ from those with {}",
                    listed(points.iter().map(name)),
                    name(reference)
                ),
                format!(
                    "{} has {} instead of {}",
                    agreement::line(difference),
                    quoted(&difference.found),
                    quoted(&difference.expected)
                ),
            )
        }
        Action::Repair { section, reason } => (
            section,
            format!("mend what fails in the section {section}"),
            reason.trim_end_matches('.').into(),
        ),
        Action::Regression(ratio) => (
            "trend",
            "find out what has slowed the program down".into(),
            format!("it takes {} longer than in the previous study", rough_share(ratio - 1.0)),
        ),
        Action::Finding(index, saving) => {
            let finding = &report.memory.result.as_ref()?.advice.findings[*index];
            let check = if finding.legality == Legality::Unknown { ", if the code allows it" } else { "" };
            let why = match finding.has_prediction() {
                true => format!(
                    "that loop should run {} faster{check}, which would save about {} of the run",
                    gain(finding),
                    rough_share(*saving)
                ),
                false => format!(
                    "that loop takes about {} of the run, and its long strides can be avoided{check}",
                    rough_share(finding.share_of_run)
                ),
            };
            ("memory", format!("at {}, {}", short_place(&finding.place), finding.change), why)
        }
        Action::Flags(index, saving) => {
            let sets = &report.optimization.result.as_ref()?.points;
            let flags = super::optimization::name(&sets[*index]);
            (
                "optimization",
                format!("build with {flags}{}", proviso(sets.iter().map(|set| &set.agreement))),
                format!("that took {} less time than the last flag set", rough_share(*saving)),
            )
        }
        Action::ThreadCount(index, saving) => {
            let threads = counted(report.threads.result.as_ref()?.points[*index].p, "thread");
            (
                "threads",
                format!("run with {threads}"),
                format!("that took {} less time than the last count", rough_share(*saving)),
            )
        }
        Action::SerialPart(parallel) => (
            "threads",
            "look for what the threads do not share".into(),
            format!(
                "{} of the time does not shrink with threads, be it serial code or waiting for memory",
                rough_share(1.0 - parallel)
            ),
        ),
        Action::LostTime(share) => (
            "efficiency",
            "see where the ranks lose time".into(),
            format!("{} of their time is not productive", rough_share(*share)),
        ),
        Action::Waiting(cores) => (
            "resources",
            "find out what the program waits for".into(),
            format!("it computes during only {} of its run", rough_share(*cores)),
        ),
        Action::Vectorize(index) => {
            let scalar = &report.vectorization.result.as_ref()?.loops[*index];
            let why =
                format!("it has {} of the run, and the compiler left it scalar", rough_share(scalar.share?));
            (
                "vectorization",
                format!("see whether the loop at {} can be vectorized", place(&scalar.file, scalar.line)),
                why,
            )
        }
        Action::Reorder(index) => {
            let loose = &report.footprint.result.as_ref()?.structs.as_ref()?[*index];
            let why = format!(
                "hot code uses it, and it would shrink from {} to {} bytes",
                loose.size_bytes, loose.reordered_bytes
            );
            ("footprint", format!("reorder the members of {}", code(&loose.name, 60)), why)
        }
        Action::Steady(verdict) => {
            let (what, why) = match verdict {
                Verdict::TooFewRuns => {
                    ("raise `repeats` to 8 or more", "so few runs do not show their noise")
                }
                Verdict::TooShort => {
                    ("study a larger problem", "this one takes hardly longer than starting a process")
                }
                _ => (
                    "repeat the study on a quiet machine",
                    "equal runs differ so much that its times are only rough",
                ),
            };
            ("stability", what.into(), why.into())
        }
    })
}

fn all(context: Context) -> Vec<(&'static str, String, String)> {
    let actions = context.report.summary.result.iter().flat_map(|summary| &summary.actions);
    actions.filter_map(|action| advice(context, action)).collect()
}

pub(super) fn actions(context: Context) -> Vec<String> {
    all(context).into_iter().map(|(_, what, why)| format!("{}: {why}.", capitalised(&what))).collect()
}

fn glance(context: Context) -> Block {
    let report = context.report;
    let stability = report.stability.result.as_ref().map(|runs| {
        let noise =
            runs.relative_deviation.map_or(String::new(), |noise| format!(" ± {}", rough_share(noise)));
        format!(
            "{}{noise}, over {}",
            time(runs.timing.seconds),
            counted(runs.timing.run_seconds.len(), "run")
        )
    });
    let threads = report.threads.result.as_ref().and_then(|threads| {
        let (p, speedup) = threads.widest()?;
        Some(format!("{}x as fast on {} as on one", figure(speedup), counted(p, "thread")))
    });
    let plan = report.study.as_ref().map(|study| &study.plan);
    properties([
        ("Build", plan.and_then(|plan| Some(code(plan.build.as_ref()?, 300)))),
        ("Run", plan.and_then(|plan| Some(code(plan.run.as_ref()?, 300)))),
        ("Time", stability),
        (
            "Hottest",
            report.profile.result.as_ref().and_then(|profiles| super::profile::hottest(&profiles.main)),
        ),
        (
            "Growth",
            report
                .sizes
                .result
                .as_ref()
                .and_then(|sizes| Some(format!("as size to the power {:.2}", sizes.exponent?))),
        ),
        ("Threads", threads),
        (
            "Peak memory",
            report.footprint.result.as_ref().and_then(|footprint| footprint.peak_bytes.map(bytes)),
        ),
        (
            "Cache misses",
            report.memory.result.as_ref().and_then(|memory| super::memory::miss_rates(context, memory)),
        ),
        ("Machine", report.system.result.as_ref().map(super::system::machine)),
    ])
}

pub(super) fn words(context: Context, summary: &Summary) -> Words {
    let all = all(context);
    let run = context.report.memory.result.as_ref().map(|_| &context.file.facts().run);
    let problems = run.map(crate::ending::problems).unwrap_or_default();
    let (conclusion, tone) = match (all.first(), summary.actions.first()) {
        (Some((_, what, _)), Some(Action::Repair { .. } | Action::WrongResults { .. })) => {
            (format!("First, {what}."), Tone::Bad)
        }
        (Some((_, what, _)), _) => (format!("First, {what}."), Tone::Warning),
        (None, _) if !problems.is_empty() => {
            ("The traced run did not end well, so there is no verdict.".into(), Tone::Bad)
        }
        (None, _) => {
            let profile = context.report.profile.result.as_ref();
            let hottest = profile.and_then(|profiles| super::profile::hottest(&profiles.main));
            let start =
                hottest.map_or(String::new(), |function| format!("; further work would start at {function}"));
            (format!("Nothing that was measured calls for a change{start}."), Tone::Good)
        }
    };
    let items = actions(context)
        .into_iter()
        .zip(&all)
        .map(|(action, (section, ..))| format!("{action} See the section {section}."));
    let mut blocks = Vec::from_iter((!all.is_empty()).then(|| Block::List(items.collect())));
    if context.report.study.as_ref().is_some_and(|study| !study.complete) {
        blocks.push(crate::wording::warning("This study is unfinished."));
    }
    blocks
        .extend(problems.iter().map(|text| crate::wording::warning(crate::wording::capitalised(text) + ".")));
    let glance = glance(context);
    if matches!(&glance, Block::Table(table) if !table.rows.is_empty()) {
        blocks.extend([Block::Heading("At a glance".into()), glance]);
    }
    let lacking =
        super::entries(context).into_iter().filter(|entry| entry.was_attempted && entry.reason.is_some());
    let lacking = listed(lacking.map(|entry| entry.name));
    blocks.extend(
        (!lacking.is_empty()).then(|| crate::wording::aside(format!("Failed or unavailable: {lacking}."))),
    );
    (conclusion, tone, blocks)
}

pub(super) fn json(context: Context, _: &Summary) -> Value {
    let actions = all(context).into_iter().zip(actions(context));
    json!({ "actions": Value::from_iter(actions.map(|((section, ..), text)| json!({ "section": section, "text": text }))) })
}
