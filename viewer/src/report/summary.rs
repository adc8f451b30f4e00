//! The few things to do first.

use serde_json::{Value, json};
use stridescope_analyzer::advice::Legality;
use stridescope_analyzer::outputs::Agreement;
use stridescope_lab::report::summary::Action;
use stridescope_lab::sections::optimization::FlagSet;
use stridescope_lab::sections::stability::Verdict;
use stridescope_store::study::Point;

use super::memory::miss_rates;
use super::{Context, Words};
use crate::advice::{gain, short_place};
use crate::agreement;
use crate::document::{Block, Section, Tone};
use crate::units::{bytes, shortened};
use crate::wording::{
    capitalised, code, counted, figure, listed, place, properties, rough_share, sentence, time, warning,
};

/// For a program that prints nothing to compare.
fn proviso(sets: &[FlagSet]) -> &'static str {
    let is_unchecked = sets.iter().any(|set| set.agreement == Agreement::Unchecked);
    if is_unchecked { ", if you find that the results stay the same" } else { "" }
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
            let [found, expected] =
                [&difference.found, &difference.expected].map(|text| match text.as_deref().map(str::trim) {
                    None | Some("") => "nothing".into(),
                    Some(text) => code(&shortened(text, 80), 80),
                });
            let (wrong, right) = (listed(points.iter().map(name)), name(reference));
            let why = format!("{} has {found} instead of {expected}", agreement::line(difference));
            (section, format!("find out why the results with {wrong} differ from those with {right}"), why)
        }
        Action::Repair { section, reason } => (
            section,
            format!("mend what fails in the section {section}"),
            reason.trim_end_matches('.').into(),
        ),
        Action::Regression(ratio) => (
            report.trend.name,
            "find out what has slowed the program down".into(),
            format!("it takes {} longer than in the previous study", rough_share(ratio - 1.0)),
        ),
        Action::Finding(index, saving) => {
            let finding = &report.memory.result.as_ref()?.advice.findings[*index];
            let check = if finding.legality == Legality::Unknown { ", if the code allows it" } else { "" };
            let why = format!(
                "that loop should run {} faster{check}, which would save about {} of the run",
                gain(finding),
                rough_share(*saving)
            );
            (
                report.memory.name,
                format!("at {}, {}", short_place(&finding.place), finding.instruction()),
                why,
            )
        }
        Action::Flags(index, saving) => {
            let sets = &report.optimization.result.as_ref()?.points;
            let (flags, proviso) = (super::optimization::name(&sets[*index]), proviso(sets));
            let why = format!("that took {} less time than the last flag set", rough_share(*saving));
            (report.optimization.name, format!("build with {flags}{proviso}"), why)
        }
        Action::ThreadCount(index, saving) => {
            let threads = counted(report.threads.result.as_ref()?.points[*index].p, "thread");
            let why = format!("that took {} less time than the last count", rough_share(*saving));
            (report.threads.name, format!("run with {threads}"), why)
        }
        Action::SerialPart(parallel) => (
            report.threads.name,
            "look for what the threads do not share".into(),
            format!(
                "{} of the time does not shrink with threads, be it serial code or waiting for memory",
                rough_share(1.0 - parallel)
            ),
        ),
        Action::LostTime(share) => (
            report.efficiency.name,
            "see where the ranks lose time".into(),
            format!("{} of their time is not productive", rough_share(*share)),
        ),
        Action::Waiting(cores) => (
            report.resources.name,
            "find out what the program waits for".into(),
            format!("it computes during only {} of its run", rough_share(*cores)),
        ),
        Action::Vectorize(index) => {
            let scalar = &report.vectorization.result.as_ref()?.loops[*index];
            let why =
                format!("it has {} of the run, and the compiler left it scalar", rough_share(scalar.share?));
            (
                report.vectorization.name,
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
            (report.footprint.name, format!("reorder the members of {}", code(&loose.name, 60)), why)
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
            (report.stability.name, what.into(), why.into())
        }
    })
}

/// Each action's section, and its sentence.
pub(super) fn actions(context: Context) -> Vec<(&'static str, String)> {
    let all = context.report.summary.result.iter().flatten().filter_map(|action| advice(context, action));
    all.map(|(section, what, why)| (section, format!("{}: {why}.", capitalised(&what)))).collect()
}

/// A count of accesses gives way to the measured times of the loops, which the summary has too.
fn hottest(context: Context) -> Option<String> {
    let (profile, facts) = (&context.report.profile.result.as_ref()?.main, context.file.facts());
    let is_outdone = profile.seconds.is_none() && facts.run.cache.is_some() && !facts.timing.code.is_empty();
    super::profile::hottest(profile).filter(|_| !is_outdone)
}

fn glance(context: Context) -> Block {
    let report = context.report;
    let stability = report.stability.result.as_ref().map(|runs| {
        let noise =
            runs.relative_deviation.map_or(String::new(), |noise| format!(" ± {}", rough_share(noise)));
        let count = counted(runs.timing.run_seconds.len(), "run");
        format!("{}{noise}, over {count}", time(runs.timing.seconds))
    });
    let threads = report.threads.result.as_ref().and_then(|threads| {
        let (p, speedup) = threads.widest()?;
        Some(format!("{}x as fast on {} as on one", figure(speedup), counted(p, "thread")))
    });
    let plan = report.study.as_ref().map(|study| &study.plan);
    let exponent = report.sizes.result.as_ref().and_then(|sizes| sizes.exponent);
    properties([
        ("Build", plan.and_then(|plan| Some(code(plan.build.as_ref()?, 300)))),
        ("Run", plan.and_then(|plan| Some(code(plan.run.as_ref()?, 300)))),
        ("Time", stability),
        ("Hottest", hottest(context)),
        ("Growth", exponent.map(|exponent| format!("as size to the power {exponent:.2}"))),
        ("Threads", threads),
        ("Peak memory", report.footprint.result.as_ref().and_then(|all| all.peak_bytes.map(bytes))),
        ("Cache misses", report.memory.result.as_ref().and_then(|memory| miss_rates(context, memory))),
        ("Machine", report.system.result.as_ref().map(super::system::machine)),
    ])
}

pub(super) fn words(context: Context, all: &[Action]) -> Words {
    let run = context.report.memory.result.as_ref().map(|_| &context.file.facts().run);
    let problems = run.map(crate::ending::problems).unwrap_or_default();
    let is_fault = matches!(all.first(), Some(Action::Repair { .. } | Action::WrongResults { .. }));
    let (conclusion, tone) = match all.first().and_then(|first| advice(context, first)) {
        Some((_, what, _)) => (format!("First, {what}."), if is_fault { Tone::Bad } else { Tone::Warning }),
        None if !problems.is_empty() => {
            ("The traced run did not end well, so there is no verdict.".into(), Tone::Bad)
        }
        None => {
            let start =
                hottest(context).map_or(String::new(), |top| format!("; further work would start at {top}"));
            (format!("Nothing that was measured calls for a change{start}."), Tone::Good)
        }
    };
    let items =
        actions(context).into_iter().map(|(section, text)| format!("{text} See the section {section}."));
    let mut blocks = Vec::from_iter((!all.is_empty()).then(|| Block::List(items.collect())));
    if context.report.study.as_ref().is_some_and(|study| !study.complete) {
        blocks.push(warning("This study is unfinished."));
    }
    blocks.extend(problems.iter().map(|text| warning(sentence(text))));
    let glance = glance(context);
    if matches!(&glance, Block::Table(table) if !table.rows.is_empty()) {
        blocks.extend([Block::Heading("At a glance".into()), glance]);
    }
    let advice = context.report.memory.result.iter().map(|memory| &memory.advice);
    blocks.extend(advice.flat_map(|advice| crate::breakdown::page::blocks(context.file.facts(), advice)));
    (conclusion, tone, blocks)
}

/// A summary with no action must still agree with the sections that it sums up.
pub(super) fn reconcile<'s>(summary: &mut Section, others: impl Iterator<Item = &'s Section>) {
    let mut worrying = others.filter(|own| matches!(own.tone, Tone::Warning | Tone::Bad));
    if let Some(first) = worrying.next().filter(|_| summary.tone == Tone::Good) {
        let more = listed(worrying.map(|own| &own.name));
        let more = if more.is_empty() { more } else { format!(" See also {more}.") };
        summary.conclusion = format!("First, see the section {}. {}{more}", first.name, first.conclusion);
        summary.tone = first.tone;
    }
}

pub(super) fn json(context: Context) -> Value {
    let actions =
        actions(context).into_iter().map(|(section, text)| json!({ "section": section, "text": text }));
    json!({ "actions": Value::from_iter(actions) })
}
