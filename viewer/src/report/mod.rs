//! The performance report, worded once as a document, and as JSON. Each section is one module.

mod baseline;
mod commands;
mod counters;
mod efficiency;
mod footprint;
pub(crate) mod memory;
mod model;
mod optimization;
pub(crate) mod profile;
pub mod progress;
mod resources;
mod sanity;
mod sizes;
mod stability;
mod summary;
mod system;
mod threads;
mod trend;
mod vectorization;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};
use stridescope_lab::experiment::command_line;
use stridescope_lab::report::Report;
use stridescope_lab::sections::Reported;
use stridescope_store::TraceFile;
use stridescope_store::facts::file_name;
use stridescope_store::study::{Plan, Point, Status};

use crate::document::{Block, Document, Section, Tone};
use crate::units::printable;
use crate::wording::{aside, date, listed, sentence};

#[derive(Clone, Copy)]
struct Context<'a> {
    file: &'a TraceFile,
    report: &'a Report,
}

/// What a section has to say: one sentence, its tone, and the rest.
type Words = (String, Tone, Vec<Block>);

struct Entry<'a> {
    worded: Section,
    status: Status,
    reason: Option<&'a str>,
    was_attempted: bool,
    json: Box<dyn Fn() -> Option<Value> + 'a>,
}

/// In the order of the page.
fn entries(context: Context<'_>) -> Vec<Entry<'_>> {
    let report = context.report;
    let mut all = vec![
        context.entry(
            &report.summary,
            "Summary",
            |_, all| summary::words(context, all),
            |context, _| summary::json(context),
        ),
        context.entry(&report.trend, "Trend", trend::words, fields),
        context.entry(&report.system, "System", system::words, fields),
        context.entry(&report.baseline, "Machine baseline", baseline::words, fields),
        context.entry(&report.sanity, "Sanity", sanity::words, fields),
        context.entry(&report.footprint, "Footprint", footprint::words, fields),
        context.entry(&report.stability, "Stability", stability::words, fields),
        context.entry(&report.optimization, "Optimization", optimization::words, fields),
        context.entry(&report.sizes, "Problem sizes", sizes::words, fields),
        context.entry(&report.threads, "Threads", |_, all| threads::words(context, all, "thread"), fields),
        context.entry(&report.ranks, "Ranks", |_, all| threads::words(context, all, "rank"), fields),
        context.entry(&report.efficiency, "Efficiency", efficiency::words, fields),
        context.entry(&report.model, "Scaling model", model::words, fields),
        context.entry(&report.profile, "Profile", profile::words, fields),
        context.entry(&report.resources, "Resources", resources::words, fields),
        context.entry(&report.counters, "Counters", counters::words, fields),
        context.entry(&report.vectorization, "Vectorization", vectorization::words, fields),
        context.entry(&report.memory, "Memory", memory::words, memory::json),
    ];
    if let [first, others @ ..] = &mut all[..] {
        summary::reconcile(&mut first.worded, others.iter().map(|entry| &entry.worded));
    }
    all
}

/// The JSON of a result that is its own fields.
fn fields<T: Serialize>(_: Context, result: &T) -> Value {
    serde_json::to_value(result).unwrap_or_default()
}

impl<'a> Context<'a> {
    /// A section that went wrong opens with the reason, and then says what it still can.
    fn entry<T>(
        self,
        section: &'a Reported<T>,
        title: &'static str,
        words: impl Fn(Context, &T) -> Words,
        json: impl Fn(Context, &T) -> Value + 'a,
    ) -> Entry<'a> {
        let (name, status, reason) = (section.name, section.status, section.reason.as_deref());
        let (mut conclusion, mut tone, mut blocks) =
            section.result.as_ref().map(|result| words(self, result)).unwrap_or_default();
        if let Some(reason) = reason {
            let opening;
            (opening, tone) =
                if status == Status::Failed { ("Failed", Tone::Bad) } else { ("Unavailable", Tone::Muted) };
            blocks.splice(..0, (!conclusion.is_empty()).then_some(Block::Paragraph(conclusion, Tone::Plain)));
            conclusion = format!("{opening}: {}.", reason.trim_end_matches('.'));
        }
        blocks.extend(self.report.study.as_ref().and_then(|study| commands::details(study, name)));
        let worded = Section { name: name.into(), title: title.into(), conclusion, tone, blocks };
        let json = Box::new(move || Some(json(self, section.result.as_ref()?)));
        Entry { worded, status, reason, was_attempted: section.was_attempted, json }
    }

    /// ` at -O3, size 512, 2 threads`, or nothing.
    fn at(self, point: fn(&Plan) -> Point) -> String {
        let point = self.report.study.as_ref().map(|study| point(&study.plan).to_string());
        point.filter(|point| !point.is_empty()).map_or(String::new(), |point| format!(" at {point}"))
    }

    /// What was studied, in a few words.
    fn subject(self) -> String {
        let Some(study) = &self.report.study else {
            let command = self.file.facts().run.command.first();
            return file_name(command.map_or(&self.file.path().to_string_lossy(), String::as_str)).into();
        };
        let plan = &study.plan;
        let name = match plan.configuration.as_deref().map(|name| name.trim_end_matches(".toml")) {
            Some("stridescope") => plan.folder.to_str(),
            Some(name) => Some(name),
            None => {
                study.imported_from.as_deref().or(plan.run.as_deref().and_then(|run| run.split(' ').next()))
            }
        };
        file_name(name.unwrap_or(&study.host)).trim_matches('\'').into()
    }

    fn subtitle(self) -> String {
        match &self.report.study {
            Some(study) if study.imported_from.is_some() => "Imported from a listing of gprof".into(),
            Some(study) => {
                let subject = match (&study.plan.configuration, &study.plan.run) {
                    (Some(name), _) => format!("From `{name}`"),
                    (None, Some(run)) => format!("`{run}`"),
                    (None, None) => "The machine".into(),
                };
                format!("{subject}{}, on {}, {}", self.at(Plan::reference), study.host, date(&study.started))
            }
            None if self.file.facts().run.command.is_empty() => "From an imported trace".into(),
            None => format!("From a trace of `{}`", command_line(&self.file.facts().run.command)),
        }
    }
}

/// The sections that nobody tried to measure are left out, and named in the summary.
pub(crate) fn document(file: &TraceFile, report: &Report) -> Document {
    let context = Context { file, report };
    let (shown, absent): (Vec<_>, Vec<_>) =
        entries(context).into_iter().partition(|entry| entry.was_attempted);
    let lacking = listed(shown.iter().filter(|entry| entry.reason.is_some()).map(|entry| &entry.worded.name));
    let mut sections: Vec<Section> = shown.into_iter().map(|entry| entry.worded).collect();
    sections[0]
        .blocks
        .extend((!lacking.is_empty()).then(|| aside(format!("Failed or unavailable: {lacking}."))));
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for entry in absent.into_iter().filter(|entry| entry.worded.name != report.trend.name) {
        by_reason.entry(entry.reason.unwrap_or_default()).or_default().push(entry.worded.name);
    }
    let absence = |(reason, names)| aside(format!("Not measured: {}. {}", listed(names), sentence(reason)));
    sections[0].blocks.extend(by_reason.into_iter().map(absence));
    let title = format!("Performance report: {}", context.subject());
    Document { title, subtitle: context.subtitle(), sections }
}

/// One self-contained page.
pub fn html(file: &TraceFile, report: &Report) -> String {
    crate::document::html::page(&document(file, report))
}

/// Each section's conclusion, and what to do first, for the terminal.
pub fn digest(file: &TraceFile, report: &Report) -> String {
    let sections = document(file, report).sections;
    let width = sections.iter().map(|section| section.name.len()).max().unwrap_or(0);
    let line =
        |section: &Section| crate::advice::wrapped(&format!("{:width$} ", section.name), &section.conclusion);
    let actions = summary::actions(Context { file, report }).into_iter().zip(1..);
    let actions: String =
        actions.map(|((_, action), number)| crate::advice::wrapped(&format!("{number}."), &action)).collect();
    let ending = if actions.is_empty() {
        printable(&sections[0].conclusion) + "\n"
    } else {
        format!("What to do first\n{actions}")
    };
    format!("{}\n{ending}", sections[1..].iter().map(line).collect::<String>())
}

/// Keys may be added, but never renamed or removed.
pub fn json(file: &TraceFile, report: &Report) -> Value {
    let (context, study) = (Context { file, report }, report.study.as_ref());
    let section = |entry: Entry| {
        let mut object = Map::from_iter([
            ("status".into(), json!(entry.status)),
            ("reason".into(), json!(entry.reason)),
            ("conclusion".into(), json!(entry.worded.conclusion)),
        ]);
        if let Some(Value::Object(fields)) = (entry.json)() {
            object.extend(fields);
        }
        let commands: Vec<_> = study.iter().flat_map(|study| study.commands_of(&entry.worded.name)).collect();
        object.insert("commands".into(), json!(commands));
        (entry.worded.name, Value::Object(object))
    };
    let mut sections = Map::from_iter(entries(context).into_iter().map(section));
    // These keys are promised even where their section has no result.
    for (name, key, nothing) in [
        (report.threads.name, "parallel_fraction", json!(null)),
        (report.threads.name, "points", json!([])),
        (report.sizes.name, "exponent", json!(null)),
        (report.efficiency.name, "efficiency", json!(null)),
        (report.efficiency.name, "productive_seconds", json!(null)),
        (report.efficiency.name, "lost_seconds", json!(null)),
    ] {
        if sections[name].get(key).is_none() {
            sections[name][key] = nothing;
        }
    }
    json!({
        "complete": study.map_or(file.facts().run.complete, |study| study.complete),
        "started": study.map(|study| &study.started),
        "plan": study.map(|study| &study.plan),
        "sections": sections,
    })
}
