//! Clusters and overlaps, as terminal text and as JSON.

mod json;
pub(crate) mod names;
mod text;

pub use json::{agreement_json, json};
pub use text::{agreement_text, summary, text};
pub(crate) use text::{users, when, why_empty};
