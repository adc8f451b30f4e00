//! What a study's file holds, as plain values.

use serde::{Deserialize, Serialize};

use super::{Plan, Point};
use crate::cache::CacheSpec;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Past {
    pub started: String,
    pub build: Option<String>,
    pub flags: Option<String>,
    pub checksum: Option<u32>,
    pub seconds: Vec<f64>,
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
#[non_exhaustive]
pub struct Measured {
    pub name: String,
    pub status: Status,
    pub reason: Option<String>,
    /// What it found besides its commands, in the form of its module in [`super::sections`].
    pub data: serde_json::Value,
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
#[non_exhaustive]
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

impl Study {
    pub fn section(&self, name: &str) -> Option<&Measured> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn commands_of<'s>(&'s self, section: &str) -> impl Iterator<Item = &'s Command> {
        self.commands.iter().filter(move |command| command.section == section)
    }

    /// The times of a section's timed runs at one point. A failed run is never among them.
    pub fn timings(&self, section: &str, point: &Point) -> Vec<f64> {
        let counts =
            |run: &&Command| run.purpose == Purpose::Timed && run.failure.is_none() && run.point == *point;
        self.commands_of(section).filter(counts).map(|run| run.seconds).collect()
    }

    /// This study as a later one will see it, if it timed its reference point.
    pub fn as_past(&self) -> Option<Past> {
        let point = self.plan.reference();
        let mut timings = self.sections.iter().map(|section| self.timings(&section.name, &point));
        Some(Past {
            seconds: timings.find(|seconds| !seconds.is_empty())?,
            started: self.started.clone(),
            build: self.plan.build.clone(),
            flags: point.flags,
            checksum: self.checksum,
        })
    }
}
