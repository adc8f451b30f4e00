//! What a study's file holds, as plain values.

mod cut;
mod masking;
mod plan;
pub mod profile;
mod tables;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stridescope_cache::CacheSpec;

pub use cut::{Cut, clipped};
pub use plan::{DERIVED_SECTIONS, Plan, Point, Target};
pub use tables::{StudyWriter, timestamp};

/// Enough to tell which numbers vary by themselves.
const PAST_OUTPUTS: usize = 3;
/// What is stored of the output of a run that only repeats another.
pub const SHORT_OUTPUT_BYTES: usize = 2 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Study {
    pub plan: Plan,
    /// In UTC, as `2031-01-31T09:05:00.250Z`.
    pub started: String,
    pub host: String,
    /// How many threads could run at once.
    pub processors: u32,
    /// The machine's own caches.
    pub cache: Option<CacheSpec>,
    /// Of the program, so that a study never resumes on a changed one.
    pub checksum: Option<u32>,
    /// Likewise of its libraries, and of the input files that its command names.
    pub inputs: BTreeMap<String, String>,
    /// False until the last section has been measured.
    pub complete: bool,
    /// The profiler's listing that it was imported from.
    pub imported_from: Option<String>,
    /// Earlier studies of the same thing, oldest first.
    pub past: Vec<Past>,
    /// The finished sections.
    #[serde(skip)]
    pub sections: Vec<Measured>,
    /// In the order in which they ran.
    #[serde(skip)]
    pub commands: Vec<Command>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Past {
    pub started: String,
    pub build: Option<String>,
    pub flags: Option<String>,
    pub checksum: Option<u32>,
    pub seconds: Vec<f64>,
    /// What its first timed runs printed. Only the latest of the past studies keeps that.
    #[serde(default)]
    pub outputs: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// A tool or a setting is missing.
    #[default]
    Unavailable,
    /// A build or a run went wrong.
    Failed,
}

/// How one section's measuring ended.
#[derive(Debug, Clone, Default)]
pub struct Measured {
    pub name: String,
    pub status: Status,
    pub reason: Option<String>,
    /// What it found besides its commands, in the form of its section.
    pub data: serde_json::Value,
}

impl Measured {
    /// The data in its section's type. A section that ended early may have stored none.
    pub fn read<D: DeserializeOwned + Default>(&self) -> serde_json::Result<D> {
        if self.data.is_null() { Ok(D::default()) } else { D::deserialize(&self.data) }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Build,
    /// A run for its output.
    Check,
    WarmUp,
    Timed,
    /// Another tool, or the program under one.
    #[default]
    Tool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Command {
    #[serde(skip)]
    pub section: String,
    pub purpose: Purpose,
    pub point: Point,
    /// As one would type it in the configuration's folder.
    pub command: String,
    /// To follow a subject: `exited with status 1`.
    pub failure: Option<String>,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

/// The timed runs of some sections, by their points. A failed run is never among them.
#[derive(Debug)]
pub struct Runs<'s>(FxHashMap<&'s Point, Vec<&'s Command>>);

impl<'s> Runs<'s> {
    pub fn at(&self, point: &Point) -> &[&'s Command] {
        self.0.get(point).map_or(&[], Vec::as_slice)
    }

    pub fn seconds(&self, point: &Point) -> Vec<f64> {
        self.at(point).iter().map(|run| run.seconds).collect()
    }

    pub fn outputs(&self, point: &Point) -> Vec<&'s str> {
        self.at(point).iter().map(|run| run.stdout.as_str()).collect()
    }
}

impl Study {
    pub fn section(&self, name: &str) -> Option<&Measured> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn commands_of<'s>(&'s self, section: &str) -> impl Iterator<Item = &'s Command> {
        self.commands.iter().filter(move |command| command.section == section)
    }

    pub fn runs(&self, sections: &[&str]) -> Runs<'_> {
        let mut runs = Runs(FxHashMap::default());
        for run in &self.commands {
            if run.purpose == Purpose::Timed && run.failure.is_none() && sections.contains(&&*run.section) {
                runs.0.entry(&run.point).or_default().push(run);
            }
        }
        runs
    }

    /// This study as a later one will see it, if it timed its reference point.
    pub fn as_past(&self) -> Option<Past> {
        let point = self.plan.reference();
        let mut sections = self.sections.iter().map(|section| self.runs(&[&section.name]));
        let runs = sections.find(|runs| !runs.at(&point).is_empty())?;
        let outputs = runs.outputs(&point).into_iter().take(PAST_OUTPUTS);
        Some(Past {
            seconds: runs.seconds(&point),
            outputs: outputs.map(|output| clipped(output.into(), SHORT_OUTPUT_BYTES)).collect(),
            started: self.started.clone(),
            build: self.plan.build.clone(),
            flags: point.flags,
            checksum: self.checksum,
        })
    }
}
