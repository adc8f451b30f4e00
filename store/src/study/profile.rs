//! The data of the section `profile`, which is also all that an imported listing holds.

use serde::{Deserialize, Serialize};

/// Only code with this share of the time is quoted, since a report is made to be passed on.
pub const MIN_QUOTED_SHARE: f64 = 0.01;

pub const SECTION: &str = "profile";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profiles {
    pub perf: Option<Profile>,
    pub gprof: Option<Profile>,
    /// Why one of them is missing.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Of CPU time, over all threads.
    pub seconds: f64,
    pub samples: Option<u64>,
    pub functions: Vec<Function>,
    pub calls: Vec<Call>,
    /// Hottest first.
    pub lines: Vec<LineTime>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub self_seconds: f64,
    /// With what it called.
    pub total_seconds: Option<f64>,
    pub calls: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub caller: String,
    pub callee: String,
    pub seconds: Option<f64>,
    pub count: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LineTime {
    pub file: String,
    pub line: u32,
    pub function: Option<String>,
    pub seconds: f64,
    pub text: Option<String>,
    /// Only for the hottest few.
    pub assembly: Vec<InstructionTime>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InstructionTime {
    /// In the file, before loading.
    pub address: u64,
    pub bytes: u8,
    pub text: String,
    /// Absent for a neighbour that belongs to another line.
    pub seconds: Option<f64>,
}
